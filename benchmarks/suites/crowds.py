"""Benchmarks the cost per traveller and step in a crowd against Mesa's Boids example."""

import math
import tomllib
from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import Any

import numpy as np
from mesa.examples.basic.boid_flockers.model import BoidFlockers, BoidsScenario

import convoy
from benchmarks.timing import SHARED_DIRECTORY, Measurement, measure_cpu_seconds

#: Nearly all travellers negotiate during these initial steps, so they are the most expensive.
PEAK_LOAD_STEP_COUNT = 50


def load_crowd_scenario(traveller_count: int) -> Any:
    """Load the crowd example, scaled so that the density equals that of its 1,000 travellers."""
    document = tomllib.loads((SHARED_DIRECTORY / "examples/crowd.toml").read_text())
    scale = math.sqrt(traveller_count / 1000)
    map_table, walker_table = document["map"], document["travellers"]["walkers"]
    for table, keys in (
        (map_table, ["size"]),
        (map_table["obstacles"][0], ["polygon"]),
        (walker_table["source"], "xy"),
        (walker_table["destination"], "xy"),
    ):
        for key in keys:
            table[key] = np.multiply(table[key], scale)
    walker_table["count"] = traveller_count
    return convoy.load_scenario(document)


def measure_agent_step(model: Any, agent_count: int, step_count: int) -> float:
    return (
        measure_cpu_seconds(lambda: [model.step() for _ in range(step_count)])
        / agent_count
        / step_count
    )


def measure_boid_step() -> float:
    return measure_agent_step(BoidFlockers(BoidsScenario(population_size=400)), 400, 20)


def measure_peak_load_step(traveller_count: int, traced: bool) -> float:
    return measure_agent_step(
        convoy.ConvoyModel(
            load_crowd_scenario(traveller_count), record_events=traced, step_to_arrival=traced
        ),
        traveller_count,
        PEAK_LOAD_STEP_COUNT,
    )


def measure_full_run_step(traveller_count: int) -> float:
    """Return the CPU seconds of `convoy.run`, divided by all travellers' steps until arrival."""
    scenario, frames = load_crowd_scenario(traveller_count), []
    cpu_seconds = measure_cpu_seconds(lambda: frames.append(convoy.run(scenario, workers=1)))
    return float(cpu_seconds / (frames[0].arrival.sum() / scenario.points[0].spatial_game.turn))


def collect_measurements() -> Iterator[Measurement]:
    convoy.run(load_crowd_scenario(100), workers=1)
    cost_functions = {
        f"in a batch, first {PEAK_LOAD_STEP_COUNT} steps": partial(
            measure_peak_load_step, traced=False
        ),
        f"with events recorded, first {PEAK_LOAD_STEP_COUNT} steps": partial(
            measure_peak_load_step, traced=True
        ),
        "through `convoy.run`, to arrival": measure_full_run_step,
    }
    for name, measure_cost in cost_functions.items():
        trials = [(measure_cost(1000), measure_cost(10_000), measure_boid_step()) for _ in range(7)]
        scaling_ratio = median(large_cost / small_cost for small_cost, large_cost, _ in trials)
        boid_ratio = median(large_cost / boid_cost for _, large_cost, boid_cost in trials)
        yield Measurement(f"10,000 travellers over 1,000, {name}", scaling_ratio, "×")
        yield Measurement(f"10,000 travellers over a boid, {name}", boid_ratio, "×")
