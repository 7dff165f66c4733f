"""Benchmarks loading scenario and map files, at a base size and at ten times that size."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import geopandas
import numpy as np
import tomli_w

import convoy
from benchmarks.synthetic_maps import (
    GRID_CELL_SIZE,
    clear_map_caches,
    generate_obstacles,
    write_synthetic_map,
)
from benchmarks.timing import Measurement, measure_cpu_seconds

Job = Callable[[], object]
TRIP = {"source": [0, 0], "destination": [5 * GRID_CELL_SIZE, 5 * GRID_CELL_SIZE]}


def make_scenario_job(directory: Path, vertex_count: int = 100, **tables: Any) -> Job:
    corners = generate_obstacles(vertex_count)
    obstacles = [{"terrain": "forest", "polygon": polygon} for polygon in corners.tolist()]
    map_table = {"size": [float(corners.max()) + GRID_CELL_SIZE] * 2, "obstacles": obstacles}
    path = directory / "scenario.toml"
    path.write_text(
        tomli_w.dumps({"map": map_table, "travellers": {"A": TRIP, "B": TRIP}} | tables)
    )
    return lambda: convoy.load_scenario(path)


def make_sweep_job(directory: Path, point_count: int, vertex_count: int = 100) -> Job:
    values = np.linspace(0, 1, point_count // 10).tolist()
    sweep = {"travellers.A.selfishness": values, "seed": list(range(10))}
    return make_scenario_job(directory, vertex_count, sweep=sweep)


def make_named_travellers_job(directory: Path, traveller_count: int) -> Job:
    return make_scenario_job(
        directory, travellers={f"T{index}": TRIP for index in range(traveller_count)}
    )


def make_map_job(directory: Path, vertex_count: int, planar: bool, suffix: str = "") -> Job:
    """Return a job that loads a synthetic map in the format of `suffix` (default GeoJSON)."""
    path = write_synthetic_map(directory, vertex_count, planar=planar)
    if suffix:
        frame, path = geopandas.read_file(path), path.with_suffix(suffix)
        frame.to_file(path)
    return lambda: convoy.load_map(path, planar)


JOBS: dict[str, tuple[int, Callable[[Path, int], Job]]] = {
    "A sweep of {:,} points": (1000, make_sweep_job),
    "A sweep of {:,} points on 2,000 vertices": (
        1000,
        lambda directory, size: make_sweep_job(directory, size, 2000),
    ),
    "A scenario with {:,} named travellers": (500, make_named_travellers_job),
    "Planar GeoJSON of {:,} vertices": (
        2000,
        lambda directory, size: make_map_job(directory, size, True),
    ),
    "GeoJSON in degrees, of {:,} vertices": (
        2000,
        lambda directory, size: make_map_job(directory, size, False),
    ),
    "GeoPackage of {:,} vertices": (
        2000,
        lambda directory, size: make_map_job(directory, size, False, ".gpkg"),
    ),
    "Shapefile of {:,} vertices": (
        2000,
        lambda directory, size: make_map_job(directory, size, False, ".shp"),
    ),
}


def measure_uncached_load(job: Job) -> float:
    clear_map_caches()
    return measure_cpu_seconds(job)


def collect_measurements() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as temporary_directory:
        for title, (size, make_job) in JOBS.items():
            base_seconds, scaled_seconds = (
                median(map(measure_uncached_load, [make_job(Path(temporary_directory), count)] * 3))
                for count in (size, 10 * size)
            )
            yield Measurement(title.format(size), base_seconds * 1e3, "ms")
            yield Measurement(
                f"{title.format(10 * size)}, time ratio", scaled_seconds / base_seconds, "×"
            )
