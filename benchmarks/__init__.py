"""Benchmarks against NegMAS, Mesa and extremitypathfinder.

Usage: `python -m benchmarks [SUITE ...]`.
"""
