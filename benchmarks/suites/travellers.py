"""Benchmarks complete spatial negotiations, including travel, mainly against MCS."""

from collections.abc import Iterator
from typing import Any

import convoy
from benchmarks.timing import SHARED_DIRECTORY, Measurement, measure_in_negmas_rounds

EXAMPLE_SCENARIO_PATH = SHARED_DIRECTORY / "examples/random-forests.toml"
MCS = {"offers": {"name": "mcs", "slack": 20}}
CONVOY_AGENT = {"offers": "foresight", "optimism": "adaptive", "selfishness": 0}
#: Traveller A's configuration and the repeat count, which is higher for the fastest strategies.
STRATEGY_CASES: dict[str, tuple[dict[str, Any], int]] = {
    "MCS": (MCS, 2000),
    "UC": ({"offers": "uc"}, 2000),
    "ET": ({"offers": "et"}, 400),
    "PF": ({"offers": "pf"}, 400),
    "full information": ({"offers": "full-information"}, 400),
    "the convoy agent": (CONVOY_AGENT, 400),
}


def load_benchmark_scenario(source: Any, traveller_a: dict[str, Any], **root_overrides: Any) -> Any:
    traveller_overrides = {f"travellers.A.{key}": value for key, value in traveller_a.items()}
    return convoy.load_scenario(
        source, {"sweep": {}, "seed": 2024, **traveller_overrides, **root_overrides}
    )


def measure_batch_cost(scenario: Any, trial_count: int = 5) -> float:
    return measure_in_negmas_rounds(
        lambda: convoy.run(scenario, workers=1), scenario.repeats, trial_count
    )


def measure_particle_filter_offer(particle_count: int) -> float:
    """Return the cost per offer, because more particles also lengthen the negotiation."""
    scenario = load_benchmark_scenario(
        EXAMPLE_SCENARIO_PATH, {"offers": {"name": "pf", "particles": particle_count}}, repeats=100
    )
    return measure_batch_cost(scenario) / float(convoy.run(scenario, workers=1)["offers"].mean())


def collect_measurements() -> Iterator[Measurement]:
    for name, (traveller_a, repeats) in STRATEGY_CASES.items():
        cost = measure_batch_cost(
            load_benchmark_scenario(EXAMPLE_SCENARIO_PATH, traveller_a, repeats=repeats), 9
        )
        yield Measurement(f"A negotiation and its travel: {name}", cost, "NegMAS rounds")
    base_cost = measure_batch_cost(
        load_benchmark_scenario(EXAMPLE_SCENARIO_PATH, {"offers": "uc"}, repeats=2000), 3
    )
    scaled_cost = measure_batch_cost(
        load_benchmark_scenario(EXAMPLE_SCENARIO_PATH, {"offers": "uc"}, repeats=20_000), 1
    )
    yield Measurement(
        "UC: cost of a run among 20,000, over that among 2,000", scaled_cost / base_cost, "×"
    )
    cost_ratio = measure_particle_filter_offer(2000) / measure_particle_filter_offer(200)
    yield Measurement(
        "PF: cost of an offer with 2,000 particles, over that with 200", cost_ratio, "×"
    )
    for source in ("woods", "platoon", "radio"):
        for offers in ("uc", "pf"):
            channel_overrides = (
                {"channel": {"latency": 0.8, "loss": 0.2}} if source == "radio" else {}
            )
            cost = measure_batch_cost(
                load_benchmark_scenario(
                    source,
                    {"offers": offers},
                    repeats=200,
                    **{"travellers.B.offers": "uc"},
                    **channel_overrides,
                ),
                3,
            )
            yield Measurement(f"{offers.upper()} against UC on `{source}`", cost, "NegMAS rounds")
    for source in ("random-forests", "woods", "valley", "platoon", "radio"):
        for opponent_name, opponent in (("itself", CONVOY_AGENT), ("UC", {"offers": "uc"})):
            overrides = {f"travellers.B.{key}": value for key, value in opponent.items()}
            cost = measure_batch_cost(
                load_benchmark_scenario(source, CONVOY_AGENT, repeats=200, **overrides), 3
            )
            name = f"The convoy agent against {opponent_name} on `{source}`"
            yield Measurement(name, cost, "NegMAS rounds")
    forest_scenario = load_benchmark_scenario("forest", {})
    model = convoy.ConvoyModel(forest_scenario)
    model.run_model()
    cost = measure_in_negmas_rounds(
        lambda: convoy.ConvoyModel(forest_scenario).run_model(), model.clock
    )
    yield Measurement("One `model.step()` of case (a), stepped to arrival", cost, "NegMAS rounds")
