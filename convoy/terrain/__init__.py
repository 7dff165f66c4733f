"""Polygonal obstacles and exact shortest routes among them."""
