"""Writes and reads a results directory."""
