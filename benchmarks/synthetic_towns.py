"""Generates towns that resemble an OpenStreetMap export, for the large-map benchmarks.

Blocks are added outward from the centre, so a larger town contains every smaller town.
"""

import json
from collections.abc import Iterator
from itertools import count, pairwise
from pathlib import Path

import numpy as np

from benchmarks.synthetic_maps import DEGREES_PER_METRE

BLOCK_METRES = 90
TOWN_CENTRE = np.array([10.0, 60.0])
#: The fraction of a block's side that is street, at each end.
STREET_FRACTION = 0.07
TOWN_SELECTORS = {"walls": ["building"], "forests": ["leisure=park"]}

#: The tags and the rings of an area, in the unit square of its block.
type Area = tuple[dict[str, str], list[list[tuple[float, float]]]]


def get_junction_metres(column: int, row: int) -> np.ndarray:
    """Return the position of a street junction, which is always in free space."""
    rng = np.random.default_rng([column % 2**16, row % 2**16])
    x, y = np.add((column, row), rng.uniform(-0.2, 0.2, 2))
    return BLOCK_METRES * np.array([0.9 * x - 0.4 * y, 0.4 * x + 0.9 * y])


def convert_to_degrees(metres: np.ndarray) -> np.ndarray:
    return np.round(TOWN_CENTRE + metres * DEGREES_PER_METRE, 7)


def write_town(directory: Path, vertex_count: int) -> Path:
    """Write a GeoJSON town in longitude and latitude, with at most `vertex_count` vertices."""
    features, remaining_count = [], vertex_count
    for tags, rings in _generate_areas():
        remaining_count -= sum(map(len, rings))
        if remaining_count < 0:
            break
        coordinates = [convert_to_degrees(np.vstack([ring, ring[0]])).tolist() for ring in rings]
        features.append(
            {
                "type": "Feature",
                "properties": {"@id": f"way/{len(features)}", **tags},
                "geometry": {"type": "Polygon", "coordinates": coordinates},
            }
        )
    path = directory / f"town-{vertex_count}.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def _generate_areas() -> Iterator[tuple[dict[str, str], list[np.ndarray]]]:
    """Yield the tags and the rings in metres of each area."""
    for radius in count():
        for column, row in np.ndindex(2 * radius + 1, 2 * radius + 1):
            if max(abs(column - radius), abs(row - radius)) == radius:
                yield from _generate_block(column - radius, row - radius)


def _generate_block(column: int, row: int) -> Iterator[tuple[dict[str, str], list[np.ndarray]]]:
    rng = np.random.default_rng([column % 2**16, row % 2**16, 1])
    junctions = np.array([get_junction_metres(column + x, row + y) for x, y in np.ndindex(2, 2)])
    generators = _generate_terraces, _generate_houses, _generate_school, _generate_park
    for tags, rings in generators[rng.choice(4, p=[0.4, 0.42, 0.08, 0.1])](rng):
        rings_in_metres = []
        for ring in rings:
            u, v = STREET_FRACTION + (1 - 2 * STREET_FRACTION) * np.transpose(ring)
            weights = np.column_stack([(1 - u) * (1 - v), (1 - u) * v, u * (1 - v), u * v])
            rings_in_metres.append(weights @ junctions)
        yield tags, rings_in_metres


def _build_rectangle(
    left: float, bottom: float, right: float, top: float
) -> list[tuple[float, float]]:
    return [(left, bottom), (right, bottom), (right, top), (left, top)]


def _generate_terraces(rng: np.random.Generator) -> Iterator[Area]:
    """Yield touching buildings of different depths around a courtyard, which may have a gate."""
    gate_index = rng.integers(8)
    for side in range(4):
        for index, (start, end) in enumerate(pairwise(np.linspace(0, 0.8, 5).tolist())):
            if side or index != gate_index:
                ring = _build_rectangle(start, 0, end, rng.uniform(0.1, 0.18) if index else 0.2)
                for _ in range(side):
                    ring = [(1 - v, u) for u, v in ring]
                yield {"building": "terrace"}, [ring]


def _generate_houses(rng: np.random.Generator) -> Iterator[Area]:
    """Yield detached L-shaped buildings."""
    for cell in np.ndindex(3, 3):
        (left, bottom), (x, y), (right, top) = (
            cell + rng.uniform([[0], [0.4], [0.7]], [[0.3], [0.6], [0.95]], (3, 2))
        ) / 3
        ring = [(left, bottom), (right, bottom), (right, y), (x, y), (x, top), (left, top)]
        yield {"building": "house"}, [ring]


def _generate_school(rng: np.random.Generator) -> Iterator[Area]:
    """Yield one building with a hole."""
    hole = _build_rectangle(*rng.uniform(0.2, 0.4, 2), *rng.uniform(0.6, 0.8, 2))
    yield {"building": "school"}, [_build_rectangle(0, 0, 1, 1), hole[::-1]]


def _generate_park(rng: np.random.Generator) -> Iterator[Area]:
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    x, y = 0.5 + rng.uniform(0.42, 0.5, 16) * np.array([np.cos(angles), np.sin(angles)])
    yield {"leisure": "park"}, [list(zip(x, y, strict=True))]
