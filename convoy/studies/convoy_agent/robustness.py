"""Evaluates the default traveller on every shipped map, and over slow and lossy channels."""

from typing import Any, Final

import pandas as pd

from convoy.experiment.api import run
from convoy.experiment.statistics.grouped import means
from convoy.scenario.loader import load_scenario
from convoy.studies.claims import (
    EVALUATION_SEED,
    StudyArtifact,
    StudyOptions,
    StudyResult,
    evaluate_claim,
    format_estimate,
)

MAP_SCENARIOS: Final = ("random-forests", "woods", "valley", "platoon")
OPPONENT_BIDDERS: Final = ("uc", "mcs")
CLAIRVOYANT_CONFIG: Final = {"offers": "full-information", "selfishness": 0, "optimism": 0}
LATENCY_TURNS, LOSSES = (0, 10, 30, 100), (0.0, 0.6)
MAP_REPEATS, CHANNEL_REPEATS = 200, 200


def add_results(result: StudyResult, options: StudyOptions) -> None:
    map_table = pd.DataFrame(
        compare_with_clairvoyant(scenario_name, bidder, options)
        for scenario_name in MAP_SCENARIOS
        for bidder in OPPONENT_BIDDERS
    )
    channel_table = measure_channel_utilities(options)
    result.artifacts += [
        StudyArtifact(
            "maps",
            "Mean utility of the agent and of the clairvoyant baseline, as openers.",
            table=map_table,
        ),
        StudyArtifact(
            "channels",
            "The agent's mean utility on `radio`, against itself and against UC.",
            table=channel_table,
        ),
    ]
    worst_row = channel_table.sort_values("mean").iloc[0]
    measured = f"the lowest mean is {format_estimate(worst_row)}"
    claim = "The agent's mean utility is positive at every latency and loss"
    result.claims.append(evaluate_claim("Channels", claim, measured, channel_table, lower_bound=0))


def compare_with_clairvoyant(
    scenario_name: str, opponent_bidder: str, options: StudyOptions
) -> dict[str, Any]:
    """Return a table row. The opponent has the paper's default λ and γ."""
    travellers = load_scenario(scenario_name).document["travellers"]
    trips = {
        name: {key: table[key] for key in ("source", "destination", "speed") if key in table}
        for name, table in travellers.items()
    }

    def compute_mean_utility(traveller_config: dict[str, Any]) -> float:
        overrides = {
            "travellers": {
                "A": trips["A"] | traveller_config,
                "B": trips["B"] | {"offers": opponent_bidder},
            },
            "sweep": {},
            "seed": EVALUATION_SEED,
            "repeats": options.scale_repeats(MAP_REPEATS),
        }
        rows = run(load_scenario(scenario_name, overrides), workers=options.workers)
        return float(rows.loc[rows["agent"] == "A", "utility"].mean(skipna=False))

    agent_utility = compute_mean_utility({})
    clairvoyant_utility = compute_mean_utility(CLAIRVOYANT_CONFIG)
    return {
        "scenario": scenario_name,
        "opponent": opponent_bidder,
        "agent": agent_utility,
        "clairvoyant": clairvoyant_utility,
        "ratio": agent_utility / clairvoyant_utility if clairvoyant_utility else None,
    }


def measure_channel_utilities(options: StudyOptions) -> pd.DataFrame:
    turn = load_scenario("radio").document["turn"]
    sweep = {
        "travellers.B.offers": ["foresight", "uc"],
        "channel.latency": [turn_count * turn for turn_count in LATENCY_TURNS],
        "channel.loss": list(LOSSES),
    }
    repeats = options.scale_repeats(CHANNEL_REPEATS)
    overrides = {"sweep": sweep, "seed": EVALUATION_SEED, "repeats": repeats}
    rows = run(load_scenario("radio", overrides), workers=options.workers)
    return means(rows[rows["agent"] == "A"], by=list(sweep))
