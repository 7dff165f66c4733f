"""Experiment execution, result storage and statistics."""
