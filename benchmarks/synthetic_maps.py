"""Generates maps of any size for the map loading and routing benchmarks."""

import json
import math
from pathlib import Path

import numpy as np
import shapely

from convoy.formats.maps.loader import parse_map
from convoy.formats.maps.reader import read_dataset
from convoy.scenario.schema.map import build_inline_map_settings
from convoy.terrain.map import get_map

GRID_CELL_SIZE = 20
#: Degrees of longitude and latitude in a metre, at 60° north.
DEGREES_PER_METRE = np.array([1.8e-5, 0.9e-5])


def clear_map_caches() -> None:
    """Clear the caches so that the next load parses and preprocesses the map again."""
    for cached_function in (parse_map, read_dataset, build_inline_map_settings, get_map):
        cached_function.cache_clear()


def generate_obstacles(vertex_count: int) -> np.ndarray:
    """Return the corners of one randomly rotated rectangle per grid cell.

    The corners of the cells stay in free space, so they are valid route endpoints.
    """
    obstacle_count = vertex_count // 4
    rng = np.random.default_rng(0)
    centers = (
        np.column_stack(np.divmod(np.arange(obstacle_count), math.ceil(obstacle_count**0.5))) + 0.5
    ) * GRID_CELL_SIZE
    angles = rng.uniform(0, np.pi, (obstacle_count, 1)) + np.array(
        [-0.6, 0.6, np.pi - 0.6, np.pi + 0.6]
    )
    corner_offsets = np.stack([np.cos(angles), np.sin(angles)], axis=-1) * rng.uniform(
        6, 9, (obstacle_count, 1, 1)
    )
    return centers[:, None] + corner_offsets


def write_synthetic_map(directory: Path, vertex_count: int, *, planar: bool) -> Path:
    """Write a GeoJSON map and return its path. One obstacle in ten is forest, the rest walls."""
    corners = (
        generate_obstacles(vertex_count)
        if planar
        else generate_obstacles(vertex_count) * DEGREES_PER_METRE + np.array([10, 60])
    )
    features = [
        {
            "type": "Feature",
            "properties": {"terrain": "wall" if index % 10 else "forest"},
            "geometry": polygon.__geo_interface__,
        }
        for index, polygon in enumerate(shapely.polygons(corners))
    ]
    path = directory / f"synthetic-{vertex_count}-{planar}.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path
