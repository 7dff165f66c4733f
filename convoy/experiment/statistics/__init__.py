"""Confidence intervals, paired tests and rankings of result rows."""
