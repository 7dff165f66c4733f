"""Exact shortest paths among polygons, on a visibility graph."""
