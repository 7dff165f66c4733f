"""Benchmarks map preprocessing and routing against extremitypathfinder, and their scaling."""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import shapely
from extremitypathfinder import PolygonEnvironment

import convoy
from benchmarks.synthetic_maps import GRID_CELL_SIZE, clear_map_caches, write_synthetic_map
from benchmarks.synthetic_towns import (
    TOWN_SELECTORS,
    convert_to_degrees,
    get_junction_metres,
    write_town,
)
from benchmarks.timing import SHARED_DIRECTORY, Measurement, measure_cpu_seconds

IRON_HARVEST_PATH = SHARED_DIRECTORY / "data/maps/iron-harvest.geojson"


def load_and_preprocess_map(path: Path) -> Any:
    """Load the map at `path` with cold caches, and build its solo router."""
    clear_map_caches()
    terrain = convoy.load_map(path, planar=True)
    terrain.get_router(convoy=False)
    return terrain


def measure_route_seconds(terrain: Any, endpoints: list) -> float:
    return median(
        measure_cpu_seconds(lambda: [terrain.route(*pair) for pair in endpoints]) for _ in range(5)
    ) / len(endpoints)


def measure_extremitypathfinder(free_space: Any, endpoints: list) -> dict[str, Any]:
    """Time extremitypathfinder on the largest polygon of `free_space`, which has all routes."""
    largest_polygon = max(shapely.get_parts(shapely.orient_polygons(free_space)), key=shapely.area)
    rings = [ring.coords[:-1] for ring in shapely.get_rings(largest_polygon)]
    # Warm up on a small map, to exclude compilation time.
    warmup_environment = PolygonEnvironment()
    warmup_environment.store([(0, 0), (9, 0), (9, 9), (0, 9)], [[(3, 3), (3, 6), (6, 6), (6, 3)]])
    warmup_environment.find_shortest_path((1, 4), (8, 4))
    environment, routes = PolygonEnvironment(), []
    preprocessing_seconds = measure_cpu_seconds(lambda: environment.store(rings[0], rings[1:]))
    routing_seconds = measure_cpu_seconds(
        lambda: routes.extend(
            environment.find_shortest_path(*pair, verify=False) for pair in endpoints
        )
    )
    return {
        "preprocess": preprocessing_seconds,
        "route": routing_seconds / len(endpoints),
        "lengths": [route[1] for route in routes],
    }


def compare_with_extremitypathfinder() -> Iterator[Measurement]:
    routes_path = IRON_HARVEST_PATH.with_name("iron-harvest-routes.csv")
    published_routes = np.loadtxt(routes_path, delimiter=",", skiprows=1)[::4]
    endpoints = published_routes[:, :4].reshape(-1, 2, 2).tolist()
    terrain = load_and_preprocess_map(IRON_HARVEST_PATH)
    preprocessing_seconds = median(
        measure_cpu_seconds(lambda: load_and_preprocess_map(IRON_HARVEST_PATH)) for _ in range(5)
    )
    route_seconds = measure_route_seconds(terrain, endpoints)
    baseline = measure_extremitypathfinder(terrain.solo_router.free_space, endpoints)
    yield Measurement("Iron Harvest: load and preprocess", preprocessing_seconds, "s")
    yield Measurement(
        "Iron Harvest: extremitypathfinder's preprocessing", baseline["preprocess"], "s"
    )
    yield Measurement("Preprocessing speedup", baseline["preprocess"] / preprocessing_seconds, "×")
    yield Measurement("Iron Harvest: a route", route_seconds * 1e3, "ms")
    yield Measurement("Iron Harvest: extremitypathfinder's route", baseline["route"] * 1e3, "ms")
    yield Measurement("Routing speedup", baseline["route"] / route_seconds, "×")
    route_lengths = [terrain.route(*pair).length for pair in endpoints]
    for library, lengths in (
        ("convoy", route_lengths),
        ("extremitypathfinder", baseline["lengths"]),
    ):
        is_correct = np.abs(np.array(lengths, float) - published_routes[:, 4]) <= 1e-3
        yield Measurement(
            f"Fraction of {library} routes with the published length", 100 * is_correct.mean(), "%"
        )


def measure_wide_bounds(directory: Path) -> Iterator[Measurement]:
    """Time the same routes from cold caches, in tight bounds and in bounds 100 times wider."""
    path = write_synthetic_map(directory, 2000, planar=True)
    side = 23 * GRID_CELL_SIZE
    endpoints = (np.random.default_rng(1).integers(23, size=(100, 2, 2)) * GRID_CELL_SIZE).tolist()

    def load_and_route(margin: float) -> None:
        clear_map_caches()
        terrain = convoy.load_map(path, True, bounds=[-margin] * 2 + [side + margin] * 2)
        for pair in endpoints:
            terrain.route(*pair)

    tight_seconds, wide_seconds = np.median(
        [
            [measure_cpu_seconds(partial(load_and_route, margin)) for margin in (1, 49.5 * side)]
            for _ in range(5)
        ],
        axis=0,
    )
    yield Measurement("2,000 vertices: load and 100 routes", tight_seconds * 1e3, "ms")
    yield Measurement("The same in bounds 100 times wider", wide_seconds / tight_seconds, "×")


def load_town_and_route(path: Path, radius: int) -> None:
    """Find 40 solo and convoy routes between junctions within `radius` blocks of the centre."""
    terrain = convoy.load_map(path, **TOWN_SELECTORS)
    for pair in np.random.default_rng(1).integers(-radius, radius + 1, (40, 2, 2)).tolist():
        start, end = (convert_to_degrees(get_junction_metres(*junction)) for junction in pair)
        for in_convoy in (False, True):
            terrain.route(start, end, convoy=in_convoy)


def measure_town_in_process(warmup_path: Path, path: Path) -> tuple[float, float]:
    """Return the CPU seconds and the growth of the peak memory in MB. Needs a new process."""

    def read_peak_megabytes() -> float:
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024

    load_town_and_route(warmup_path, 1)
    base_megabytes = read_peak_megabytes()
    seconds = measure_cpu_seconds(lambda: load_town_and_route(path, 8))
    return seconds, read_peak_megabytes() - base_megabytes


def measure_town_scaling(directory: Path) -> Iterator[Measurement]:
    paths = [write_town(directory, vertex_count) for vertex_count in (2000, 20_000, 200_000)]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as executor:
        base_values, scaled_values = executor.map(
            partial(measure_town_in_process, paths[0]), paths[1:]
        )
    for name, unit, base_value, value in zip(
        ("time", "memory"), ("s", "MB"), base_values, scaled_values, strict=True
    ):
        yield Measurement(f"Town of 20,000 vertices: {name}", base_value, unit)
        yield Measurement(f"Town of 200,000 vertices: {name}", value, unit)
        yield Measurement(f"Ten times the vertices: {name}", value / base_value, "×")


def measure_town_rejection(directory: Path) -> Iterator[Measurement]:
    path, start = write_town(directory, 201_000), time.process_time()
    try:
        convoy.load_map(path, **TOWN_SELECTORS)
    except convoy.InputError:
        yield Measurement("Refusing a town of 201,000 vertices", time.process_time() - start, "s")
    else:
        raise AssertionError("a town over the vertex limit was accepted")


def measure_town_runs(directory: Path) -> Iterator[Measurement]:
    """Time one run of two default travellers across each town, from the file to their arrival."""

    def run_town(path: Path, radius: int) -> None:
        travellers = {
            name: {
                "source": convert_to_degrees(get_junction_metres(-radius, row)).tolist(),
                "destination": convert_to_degrees(get_junction_metres(radius, row)).tolist(),
                "speed": 1.4,
            }
            for row, name in enumerate("AB")
        }
        document = {
            "map": {"file": str(path), "convoy_saving": 0.2, **TOWN_SELECTORS},
            "travellers": travellers,
        }
        runs = convoy.run(document, workers=0)
        if (runs.outcome == "error").any():
            raise AssertionError(f"a run on {path.name} failed")

    run_town(write_town(directory, 2000), 1)
    for vertex_count in (35_000, 43_000):
        seconds = measure_cpu_seconds(partial(run_town, write_town(directory, vertex_count), 8))
        yield Measurement(f"Town of {vertex_count:,} vertices: load and run a pair", seconds, "s")


def collect_measurements() -> Iterator[Measurement]:
    yield from compare_with_extremitypathfinder()
    with tempfile.TemporaryDirectory() as directory:
        for measure_group in (
            measure_wide_bounds,
            measure_town_scaling,
            measure_town_rejection,
            measure_town_runs,
        ):
            yield from measure_group(Path(directory))
