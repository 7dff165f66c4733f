"""The validated, immutable settings of a run. Heavy libraries are imported lazily."""
