"""Loading and validation of scenarios."""
