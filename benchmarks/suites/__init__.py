"""Benchmark suites. Each module defines the generator function `collect_measurements`."""
