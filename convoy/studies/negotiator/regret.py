"""Compares the default negotiator, and variants of it, with the best simple player in hindsight."""

import pandas as pd

from convoy.studies.claims import (
    StudyArtifact,
    StudyOptions,
    StudyResult,
    evaluate_claim,
    format_estimate,
)
from convoy.studies.negotiator.matchups import (
    DEFAULT,
    AgentTables,
    StudyDomain,
    estimate_over_domains,
    run_both_roles,
)

ROUND_COUNTS = (20, 100, 1000)
ABLATION_ROUND_COUNT = 100
_BIDDERS = ("hardliner", "boulware", "linear", "conceder")
OPPONENTS: AgentTables = {
    **{name: {"offers": name, "accept": "next"} for name in (*_BIDDERS, "tit-for-tat")},
    "banded": {
        "offers": {"name": "time-dependent", "e": 0.5, "min": 0.5, "band": 0.05},
        "accept": "combi",
    },
}
SIMPLE_PLAYERS: AgentTables = {
    f"{offers} / {accept}": {"offers": offers, "accept": accept}
    for offers in _BIDDERS
    for accept in ("next", "time")
}
#: Each replaces one or more of the default's components.
VARIANTS: AgentTables = {
    "frequency model": {"opponent_model": "frequency"},
    "opposite model": {"opponent_model": "opposite"},
    "planner / next": {"offers": "planner", "accept": "next"},
    "planner / optimal-stopping": {"offers": "planner", "accept": "optimal-stopping"},
    "boulware / planner": {"offers": "boulware", "accept": "planner"},
    "boulware / optimal-stopping": {"offers": "boulware", "accept": "optimal-stopping"},
}
_GAME_COLUMNS = ["setting", "rounds", "domain", "opponent", "agent"]


def add_results(result: StudyResult, domains: list[StudyDomain], options: StudyOptions) -> None:
    frames = []
    for rounds in ROUND_COUNTS:
        players = {
            DEFAULT: {},
            **SIMPLE_PLAYERS,
            **(VARIANTS if rounds == ABLATION_ROUND_COUNT else {}),
        }
        frames.append(run_both_roles(domains, players, OPPONENTS, options, rounds))
    utilities = pd.concat(frames).pivot(index=_GAME_COLUMNS, columns="player", values="utility")
    utilities["best"] = utilities[list(SIMPLE_PLAYERS)].max(axis=1)
    regret = _compare_with_best(utilities, ["setting", "rounds"])
    overall_ratio = utilities[DEFAULT].mean() / utilities["best"].mean()
    baseline = utilities[list(SIMPLE_PLAYERS)].mean().idxmax()
    differences = (utilities[DEFAULT] - utilities[baseline]).groupby("domain").mean()
    estimate = estimate_over_domains(differences.to_frame().T)
    measured = (
        f"{format_estimate(estimate.iloc[0])} more than {baseline}. It earns {overall_ratio:.1%} "
        f"of the best in hindsight, and at least {regret['ratio'].min():.1%} in each row"
    )
    claim = "The default earns more than each simple player"
    result.claims.append(evaluate_claim("Regret", claim, measured, estimate, lower_bound=0))
    ablation_utilities = utilities.query(f"rounds == {ABLATION_ROUND_COUNT}")
    ablation = ablation_utilities[[DEFAULT, *VARIANTS]].groupby("setting").mean()
    ablation = ablation.div(ablation_utilities["best"].groupby("setting").mean(), axis=0)
    worst_games = utilities.assign(regret=utilities["best"] - utilities[DEFAULT])
    worst_games = worst_games.sort_values("regret", ascending=False).head(20)
    result.artifacts += [
        StudyArtifact(
            "regret",
            "Mean utility of the default, and of the best of eight simple players in each game.",
            table=regret,
        ),
        StudyArtifact(
            "regret-by-opponent",
            "The same, by opponent.",
            table=_compare_with_best(utilities, ["setting", "opponent"]),
        ),
        StudyArtifact(
            "worst-games",
            "The games in which the default is furthest behind the best simple player.",
            table=worst_games[[DEFAULT, "best", "regret"]].reset_index(),
        ),
        StudyArtifact(
            "ablation",
            f"The ratio to that best in {ABLATION_ROUND_COUNT} rounds, with components replaced.",
            table=ablation.T.reset_index().rename_axis(columns=None),
        ),
    ]


def _compare_with_best(utilities: pd.DataFrame, group_columns: list[str]) -> pd.DataFrame:
    table = utilities[[DEFAULT, "best"]].groupby(group_columns).mean().rename_axis(columns=None)
    return table.assign(ratio=table[DEFAULT] / table["best"]).reset_index()
