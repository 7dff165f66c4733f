"""Figure 2: the effect of movement on the offer pool (section 7.2)."""

from collections.abc import Iterator
from typing import Final

import pandas as pd

from convoy.studies.claims import Claim, StudyArtifact, StudyResult
from convoy.studies.convoy.figures import create_offer_pool_figure
from convoy.studies.convoy.paired_trips import make_mcs_config
from convoy.studies.convoy.traced_runs import EXAMPLE_CASES, record_pool_utilities

CLAIM_SOURCE: Final = "Figure 2"
PESSIMIST_CASE, OPTIMIST_CASE = "b", "a"
CALIBRATED_VARIANT, EXTENDED_VARIANT = "calibrated", "extended"
#: The calibrated negotiations are too short to show the pools' limits. In the extended variant,
#: both travellers concede very slowly, and continue while their next offer is rational.
VARIANT_OVERRIDES: Final = {
    CALIBRATED_VARIANT: {},
    EXTENDED_VARIANT: {
        "rounds": 150,
        **{f"travellers.{agent}.offers": make_mcs_config(pace=0.01, slack=0) for agent in "AB"},
        **{f"travellers.{agent}.selfishness": 0 for agent in "AB"},
    },
}
MIN_OPTIMIST_BEST_UTILITY, EMPTY_POOL_FRACTION = 0.99, 0.01


def add_results(result: StudyResult) -> None:
    pools_by_variant = {
        variant: {
            case: record_pool_utilities(case, overrides) for case in (PESSIMIST_CASE, OPTIMIST_CASE)
        }
        for variant, overrides in VARIANT_OVERRIDES.items()
    }
    table = pd.DataFrame(
        [
            (
                variant,
                EXAMPLE_CASES[case].optimism,
                turn,
                len(individual),
                len(joint),
                individual.max(initial=0),
            )
            for variant, cases in pools_by_variant.items()
            for case, turns in cases.items()
            for turn, (individual, joint) in enumerate(turns, 1)
        ],
        columns=[
            "variant",
            "optimism",
            "turn",
            "individual_pool_size",
            "joint_pool_size",
            "max_utility",
        ],
    )
    caption = (
        "The offers that are feasible and rational for A, and for both (the supervisor's pool), "
        "over A's turns. Above are cases (b) and (a) of Figure 1. Below, the same travellers "
        "have pace 0.01, slack 0 and λ = 0, which extends the negotiation."
    )
    result.artifacts.append(
        StudyArtifact("figure-2", caption, create_offer_pool_figure(pools_by_variant), table)
    )
    result.claims += _evaluate_claims(table)


def _evaluate_claims(table: pd.DataFrame) -> Iterator[Claim]:
    def select_series(
        column: str, optimism: int, variant: str = CALIBRATED_VARIANT
    ) -> pd.Series[float]:
        return table[column][(table["variant"] == variant) & (table["optimism"] == optimism)]

    for claim, values, format_spec in (
        ("A pessimist's pool shrinks at every turn", select_series("individual_pool_size", 0), ","),
        (
            "An optimist's pool shrinks at every turn too",
            select_series("individual_pool_size", 1),
            ",",
        ),
        (
            "The best utility in a pessimist's pool falls at every turn",
            select_series("max_utility", 0),
            ".3f",
        ),
    ):
        decrease_count, step_count = int((values.diff() < 0).sum()), len(values) - 1
        endpoints = f"from {values.iloc[0]:{format_spec}} to {values.iloc[-1]:{format_spec}}"
        yield Claim(
            CLAIM_SOURCE,
            claim,
            f"{endpoints}, falling in {decrease_count} of {step_count}",
            decrease_count == step_count,
        )

    min_best_utility = select_series("max_utility", 1).min()
    claim = (
        f"The best utility in an optimist's pool stays near 1 (over {MIN_OPTIMIST_BEST_UTILITY})"
    )
    yield Claim(
        CLAIM_SOURCE,
        claim,
        f"at least {min_best_utility:.3f}",
        bool(min_best_utility > MIN_OPTIMIST_BEST_UTILITY),
    )

    pessimist_slope, optimist_slope = (
        select_series("joint_pool_size", optimism).diff().mean() for optimism in (0, 1)
    )
    claim = "The supervisor's pool retains more offers with an optimist"
    measured = (
        f"{optimist_slope:+.0f} offers a turn, against {pessimist_slope:+.0f} with a pessimist"
    )
    yield Claim(CLAIM_SOURCE, claim, measured, bool(optimist_slope > pessimist_slope))

    calibrated_sizes, extended_sizes = (
        select_series("joint_pool_size", 0, variant).to_numpy() for variant in VARIANT_OVERRIDES
    )
    claim = (
        "With a pessimist, the supervisor's pool eventually empties "
        f"(to under {EMPTY_POOL_FRACTION:.0%})"
    )
    measured = (
        f"{calibrated_sizes[-1]:,} of {calibrated_sizes[0]:,} offers are left when A quits; "
        f"{extended_sizes.min():,} by turn {extended_sizes.argmin() + 1} "
        "in the extended negotiation"
    )
    yield Claim(
        CLAIM_SOURCE,
        claim,
        measured,
        bool(extended_sizes.min() < EMPTY_POOL_FRACTION * extended_sizes[0]),
    )
