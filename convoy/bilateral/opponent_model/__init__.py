"""The numeric code of the built-in opponent models."""
