"""Compares fleets on open ground with the central optimum."""

from collections.abc import Callable
from typing import Any, Final

import numpy as np
import pandas as pd

from convoy.experiment.api import run
from convoy.experiment.optimum import compute_optimum
from convoy.studies.claims import EVALUATION_SEED, StudyArtifact, StudyOptions, StudyResult

MAP_SIZE, TRUCK_COUNT, FLEET_COUNT = 500, 200, 10
DEPOT_COUNT, DEPOT_SCATTER = 6, 5
#: A truck has a loss if its cost exceeds its solo time by more than this fraction.
LOSS_THRESHOLD: Final = 0.002
FLEET_CONFIGS: Final[dict[str, dict[str, Any]]] = {
    "default": {},
    "default, nearest partner": {"partner": "nearest"},
    "UC": {"offers": "uc"},
}
_MAP: Final = {"size": [MAP_SIZE, MAP_SIZE], "convoy_saving": 0.1}


def make_uniform_fleet(seed: int, truck_count: int, config: dict[str, Any]) -> dict[str, Any]:
    """Return a scenario whose sources and destinations are uniform on the map."""
    box = {"x": [0, MAP_SIZE], "y": [0, MAP_SIZE]}
    trucks = {"count": truck_count, "source": box, "destination": box} | config
    return {"seed": seed, "map": _MAP, "travellers": {"trucks": trucks}}


def make_depot_fleet(seed: int, truck_count: int, config: dict[str, Any]) -> dict[str, Any]:
    """Return a scenario whose trips join two random depots, with normal scatter at both ends."""
    rng = np.random.default_rng(seed)
    depots = rng.uniform(0, MAP_SIZE, (DEPOT_COUNT, 2))
    travellers = {}
    for index in range(truck_count):
        endpoints = rng.normal(rng.choice(depots, 2, replace=False), DEPOT_SCATTER)
        source, destination = endpoints.clip(0, MAP_SIZE).tolist()
        travellers[f"truck {index}"] = {"source": source, "destination": destination} | config
    return {"map": _MAP, "travellers": travellers}


FLEET_FACTORIES: Final[dict[str, Callable[[int, int, dict[str, Any]], dict[str, Any]]]] = {
    "depots": make_depot_fleet,
    "uniform": make_uniform_fleet,
}


def add_results(result: StudyResult, options: StudyOptions) -> None:
    seeds = range(EVALUATION_SEED, EVALUATION_SEED + options.scale_repeats(FLEET_COUNT))
    truck_count = max(min(TRUCK_COUNT, options.scale_repeats(TRUCK_COUNT)), 20)
    records = []
    for trips, make_fleet in FLEET_FACTORIES.items():
        for seed in seeds:
            optimal_saving = compute_optimum(make_fleet(seed, truck_count, {}))["saving"].sum()
            for fleet, config in FLEET_CONFIGS.items():
                rows = run(make_fleet(seed, truck_count, config), workers=options.workers)
                has_loss = rows["saving"] < -LOSS_THRESHOLD * rows["solo_arrival"]
                records.append(
                    {
                        "trips": trips,
                        "fleet": fleet,
                        "optimum_share": rows["saving"].sum() / (optimal_saving or np.nan),
                        "loser_share": has_loss.mean(),
                    }
                )
    table = (
        pd.DataFrame(records)
        .groupby(["trips", "fleet"], sort=False, as_index=False)
        .agg(
            optimum_share=("optimum_share", "mean"),
            min_optimum_share=("optimum_share", "min"),
            loser_share=("loser_share", "mean"),
        )
    )
    caption = (
        f"The saving of {len(seeds)} fleets of {truck_count} trucks as a share of the central "
        f"optimum, and the share of trucks that lose over {LOSS_THRESHOLD:.1%} of their solo time."
    )
    result.artifacts.append(StudyArtifact("fleets", caption, table=table))
