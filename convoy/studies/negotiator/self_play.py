"""Measures how often and how efficiently the default negotiator agrees with itself."""

import pandas as pd

from convoy.studies.claims import StudyArtifact, StudyOptions, StudyResult
from convoy.studies.negotiator.matchups import DEFAULT, SETTINGS, StudyDomain, run_pairs
from convoy.studies.negotiator.regret import ROUND_COUNTS

#: The last setting keeps each profile's discount and reservation value.
SELF_PLAY_SETTINGS = {**SETTINGS, "as in the profiles": {}}


def add_results(result: StudyResult, domains: list[StudyDomain], options: StudyOptions) -> None:
    frames, agents = [], {DEFAULT: dict[str, object]()}
    for setting, keys in SELF_PLAY_SETTINGS.items():
        if feasible_domains := [
            domain for domain in domains if _has_deal(domain, keys.get("reservation"))
        ]:
            frames += [
                run_pairs(feasible_domains, agents, agents, options, rounds, {setting: keys})
                for rounds in ROUND_COUNTS
            ]
    rows = pd.concat(frames).assign(is_deal=lambda rows: rows["outcome"] == "deal")
    table = rows.groupby(["setting", "rounds"], sort=False).agg(
        scenarios=("domain", "nunique"),
        deal_rate=("is_deal", "mean"),
        pareto_distance=("pareto_distance", "mean"),
        utility=("utility", "mean"),
    )
    caption = "The default against itself, where an outcome is above both reservation values."
    result.artifacts.append(StudyArtifact("self-play", caption, table=table.reset_index()))
    result.notes.append(
        f"Against itself it agrees in {rows['is_deal'].mean():.1%} of {len(rows) // 2} games, "
        f"at a mean distance of {rows['pareto_distance'].mean():.4f} from the Pareto front."
    )


def _has_deal(domain: StudyDomain, reservation: float | None) -> bool:
    first_mask, second_mask = (
        profile.utilities() > (profile.reservation if reservation is None else reservation) + 1e-9
        for profile in domain.profiles
    )
    return bool((first_mask & second_mask).any())
