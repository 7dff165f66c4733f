"""Tunes λ and γ of each baseline, for each opponent and role.

The search takes longer than the tournament, so its result is stored in `tuned_baselines.csv`.
`python -m convoy.studies.convoy_agent.tuning` regenerates that file.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Final

import pandas as pd

from convoy.studies.convoy.paired_trips import PairedTripRunner, TravellerConfig
from convoy.studies.convoy_agent.matchups import (
    ABLATIONS,
    BASELINES,
    CONVOY_AGENT_LABEL,
    INITIATOR_ROLE,
    PF_LABEL,
    PLAYER_CONFIGS,
    RESPONDER_ROLE,
    SELF_PLAY,
    Matchup,
    list_matchups,
    run_traveller_matchups,
)

TUNED_BASELINES_PATH: Final = Path(__file__).with_name("tuned_baselines.csv")
TUNING_SEED, TUNING_REPEATS = 2000, 300
#: Coordinate search: first over λ at γ = 0.5, then over γ at the best λ.
SEARCH_GRID: Final = {
    "selfishness": (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7),
    "optimism": (0.0, 0.5, 1.0),
}
TUNED_MATCHUPS: Final = dict.fromkeys(
    [
        *map(Matchup, BASELINES | ABLATIONS),
        *list_matchups(PF_LABEL, INITIATOR_ROLE),
        *list_matchups(PF_LABEL, RESPONDER_ROLE),
        Matchup(PF_LABEL, SELF_PLAY),
    ]
).keys()


def find_best_parameters(matchup: Matchup, runner: PairedTripRunner) -> TravellerConfig:
    utility_cache: dict[tuple[float, ...], float] = {}

    def compute_mean_utility(parameters: dict[str, float]) -> float:
        if (values := tuple(parameters.values())) not in utility_cache:
            utility_cache[values] = run_traveller_matchups(runner, {matchup: parameters})[
                "utility"
            ].mean()
        return utility_cache[values]

    best_parameters = {"selfishness": 0.0, "optimism": 0.5}
    for key, values in SEARCH_GRID.items():
        if key not in PLAYER_CONFIGS[matchup.player]:
            best_parameters = max(
                (best_parameters | {key: value} for value in values), key=compute_mean_utility
            )
    return {
        key: value
        for key, value in best_parameters.items()
        if key not in PLAYER_CONFIGS[matchup.player]
    }


def load_tuned_parameters(matchups: Iterable[Matchup]) -> dict[Matchup, TravellerConfig]:
    """Read each matchup's λ and γ. The convoy agent is not tuned, so its parameters are empty."""
    tuned_parameters: dict[Matchup, TravellerConfig] = {}
    for row in pd.read_csv(TUNED_BASELINES_PATH).to_dict("records"):
        parameters = {key: row[key] for key in SEARCH_GRID if pd.notna(row[key])}
        tuned_parameters[Matchup(row["player"], row["opponent"], row["role"])] = parameters
    return {
        matchup: {} if matchup.player == CONVOY_AGENT_LABEL else tuned_parameters[matchup]
        for matchup in matchups
    }


if __name__ == "__main__":
    runner = PairedTripRunner(TUNING_SEED, TUNING_REPEATS, workers=1)
    records = (
        {**matchup._asdict(), **find_best_parameters(matchup, runner)} for matchup in TUNED_MATCHUPS
    )
    pd.DataFrame(records).to_csv(TUNED_BASELINES_PATH, index=False)
