"""Benchmarks the cost per default truck, by fleet size and by map."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import shapely

import convoy
from benchmarks.timing import SHARED_DIRECTORY, Measurement, measure_in_negmas_rounds
from convoy.studies.convoy_agent.fleets import FLEET_FACTORIES, make_uniform_fleet

FOREST_COUNT = 25


def write_iron_harvest_with_forests(directory: Path) -> Path:
    """Write Iron Harvest with its largest inner obstacles as forests, and return the path."""
    document = json.loads((SHARED_DIRECTORY / "data/maps/iron-harvest.geojson").read_text())
    areas = [shapely.geometry.shape(feature["geometry"]).area for feature in document["features"]]
    for index in np.argsort(areas)[::-1][1 : 1 + FOREST_COUNT]:
        document["features"][index]["properties"]["terrain"] = "forest"
    path = directory / "iron-harvest-forests.geojson"
    path.write_text(json.dumps(document))
    return path


def make_iron_harvest_fleet(directory: Path, convoy_saving: float) -> dict[str, Any]:
    box = {"x": [-90, 90], "y": [-90, 90]}
    path = str(write_iron_harvest_with_forests(directory))
    return {
        "map": {"file": path, "planar": True, "convoy_saving": convoy_saving},
        "travellers": {"trucks": {"count": 200, "source": box, "destination": box}},
    }


def measure_truck_cost(document: dict[str, Any]) -> float:
    scenario = convoy.load_scenario(document)
    truck_count = sum(table.count for table in scenario.points[0].spatial_game.travellers)
    return measure_in_negmas_rounds(lambda: convoy.run(scenario, workers=1), truck_count, 3)


def collect_measurements() -> Iterator[Measurement]:
    for trips, make_fleet in FLEET_FACTORIES.items():
        small_cost, large_cost = (
            measure_truck_cost(make_fleet(1, truck_count, {})) for truck_count in (200, 2000)
        )
        yield Measurement(f"A truck among 200, {trips}", small_cost, "NegMAS rounds")
        yield Measurement(f"A truck among 2,000 over 200, {trips}", large_cost / small_cost, "×")
    open_ground_cost = measure_truck_cost(make_uniform_fleet(1, 200, {}))
    with tempfile.TemporaryDirectory() as directory:
        for convoy_saving in (0, 0.1):
            cost = measure_truck_cost(make_iron_harvest_fleet(Path(directory), convoy_saving))
            name = f"A truck on Iron Harvest over open ground, saving {convoy_saving}"
            yield Measurement(name, cost / open_ground_cost, "×")
