"""The schema of a scenario file."""
