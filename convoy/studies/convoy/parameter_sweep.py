"""Figure 4: utility over selfishness and optimism, on random trips (section 7.4)."""

from collections.abc import Iterator
from itertools import product
from typing import Final

import pandas as pd

from convoy.experiment.statistics.grouped import differences, means, rates
from convoy.studies.claims import (
    EVALUATION_SEED,
    Claim,
    StudyArtifact,
    StudyOptions,
    StudyResult,
    evaluate_claim,
    format_estimate,
)
from convoy.studies.convoy.figures import create_utility_figure
from convoy.studies.convoy.paired_trips import (
    REFERENCE_OPPONENT,
    PairedTripRunner,
    TravellerPair,
    make_mcs_config,
    make_traveller_config,
)

CLAIM_SOURCE: Final = "Figure 4"
REPEATS: Final = 1000
SELFISHNESS_VALUES: Final = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
OPTIMISM_VALUES: Final = (0.0, 0.5, 1.0)
PLOTTED_STRATEGIES: Final = {"MCS": make_mcs_config(), "PF": "pf"}
UNPLOTTED_STRATEGIES: Final = {
    "ET": "et",
    "UC": "uc",
    "full information (clairvoyant)": "full-information",
}
GROUP_COLUMNS: Final = ["strategy", "optimism", "selfishness"]
#: Numeric bounds for the paper's "the same", "only moderately", "almost all" and "a large rise".
EQUIVALENCE_MARGIN: Final = 0.02
MAX_OPTIMISM_EFFECT: Final = 0.05
MIN_CONFLICT_RATE: Final = 0.9
MIN_CONFLICT_RATE_INCREASE: Final = 0.1


def add_results(result: StudyResult, options: StudyOptions) -> None:
    rows = run_parameter_sweep(
        PairedTripRunner(EVALUATION_SEED, options.scale_repeats(REPEATS), options.workers)
    )
    reference_rows = rows[rows["opponent_optimism"] == 1]
    plotted_rows = reference_rows[reference_rows["strategy"].isin(PLOTTED_STRATEGIES)]
    table = means(plotted_rows, by=GROUP_COLUMNS).drop(columns="errors")
    opponent = "against MCS with λ = 0.6 and γ = 1"
    result.artifacts += [
        StudyArtifact("figure-4", f"MCS and PF {opponent}.", create_utility_figure(table), table),
        StudyArtifact(
            "all-strategies",
            f"The mean utility of each strategy with γ = 1, {opponent}, on the same trips.",
            table=means(reference_rows[reference_rows["optimism"] == 1], by=GROUP_COLUMNS).drop(
                columns="errors"
            ),
        ),
    ]
    result.claims += [
        *_compare_strategies(plotted_rows),
        *_check_optimism_effects(plotted_rows[plotted_rows["selfishness"] < 1]),
        _check_pessimist_conflict_rate(rows),
        check_optimal_selfishness(plotted_rows[plotted_rows["strategy"] == "PF"]),
        _check_pessimist_guarantee(plotted_rows[plotted_rows["optimism"] == 0]),
    ]


def run_parameter_sweep(runner: PairedTripRunner) -> pd.DataFrame:
    """Return A's rows, labelled with `GROUP_COLUMNS` and `opponent_optimism`."""
    settings = [
        *product(PLOTTED_STRATEGIES, OPTIMISM_VALUES, SELFISHNESS_VALUES, [1.0]),
        *product(UNPLOTTED_STRATEGIES, [1.0], SELFISHNESS_VALUES, [1.0]),
        *product(["MCS"], [0.0], SELFISHNESS_VALUES[:-1], [0.0]),
    ]
    offers = {**PLOTTED_STRATEGIES, **UNPLOTTED_STRATEGIES}
    pairs = [
        TravellerPair(
            make_traveller_config(offers[name], selfishness, optimism),
            {**REFERENCE_OPPONENT, "optimism": opponent_optimism},
        )
        for name, optimism, selfishness, opponent_optimism in settings
    ]
    rows = runner.run_pairs(pairs).join(
        pd.DataFrame(settings, columns=[*GROUP_COLUMNS, "opponent_optimism"])
    )
    rows = rows[rows["agent"] == "A"].reset_index(drop=True)
    return rows.assign(conflict=rows["outcome"] == "conflict")


def _compare_strategies(rows: pd.DataFrame) -> Iterator[Claim]:
    is_fully_selfish = rows["selfishness"] == 1
    advantages = differences(
        rows[~is_fully_selfish], "strategy", "PF", by=GROUP_COLUMNS[1:]
    ).sort_values("difference")
    measured = (
        f"over {len(advantages)} settings, "
        f"the difference is from {format_estimate(advantages.iloc[0])} "
        f"to {format_estimate(advantages.iloc[-1])}"
    )
    yield evaluate_claim(
        CLAIM_SOURCE,
        "PF beats MCS at every λ below 1 and every γ",
        measured,
        advantages,
        lower_bound=0,
    )

    utility_difference = differences(rows[is_fully_selfish], "strategy", "PF")
    claim = f"At λ = 1 the two earn the same (within {EQUIVALENCE_MARGIN})"
    yield evaluate_claim(
        CLAIM_SOURCE,
        claim,
        f"PF − MCS is {format_estimate(utility_difference.iloc[0])}",
        utility_difference,
        -EQUIVALENCE_MARGIN,
        EQUIVALENCE_MARGIN,
    )

    conflict_rates = rates(rows[is_fully_selfish], "conflict")
    claim = f"At λ = 1 almost all negotiations end in conflict (over {MIN_CONFLICT_RATE:.0%})"
    yield evaluate_claim(
        CLAIM_SOURCE,
        claim,
        format_estimate(conflict_rates.iloc[0], ".1%"),
        conflict_rates,
        lower_bound=MIN_CONFLICT_RATE,
    )


def _check_optimism_effects(rows: pd.DataFrame) -> Iterator[Claim]:
    def compute_optimism_effects(strategy: str) -> tuple[str, pd.DataFrame]:
        table = differences(rows[rows["strategy"] == strategy], "optimism", 1.0)
        descriptions = (
            f"{format_estimate(row)} against γ = {row['other']:g}" for _, row in table.iterrows()
        )
        return f"over λ below 1, γ = 1 earns {' and '.join(descriptions)}", table

    claim = f"PF is only moderately sensitive to γ (within {MAX_OPTIMISM_EFFECT})"
    yield evaluate_claim(
        CLAIM_SOURCE,
        claim,
        *compute_optimism_effects("PF"),
        -MAX_OPTIMISM_EFFECT,
        MAX_OPTIMISM_EFFECT,
    )
    yield evaluate_claim(
        CLAIM_SOURCE,
        "MCS earns less the more optimistic it is",
        *compute_optimism_effects("MCS"),
        upper_bound=0,
    )


def _check_pessimist_conflict_rate(rows: pd.DataFrame) -> Claim:
    rows = rows[(rows["strategy"] == "MCS") & (rows["optimism"] == 0) & (rows["selfishness"] < 1)]
    rate_increase = differences(rows, "opponent_optimism", 0.0, "conflict")
    one_pessimist_rate, two_pessimist_rate = means(rows, "conflict", "opponent_optimism")["mean"]
    claim = (
        "Two pessimists have far more conflicts than one "
        f"(by {MIN_CONFLICT_RATE_INCREASE:.0%} of runs)"
    )
    measured = (
        f"for MCS, from {one_pessimist_rate:.1%} to {two_pessimist_rate:.1%}: "
        f"{format_estimate(rate_increase.iloc[0], '.1%')}"
    )
    return evaluate_claim(
        CLAIM_SOURCE, claim, measured, rate_increase, lower_bound=MIN_CONFLICT_RATE_INCREASE
    )


def check_optimal_selfishness(rows: pd.DataFrame) -> Claim:
    advantages = differences(rows, "selfishness", 0.4)
    smallest_advantages = advantages.nsmallest(2, "difference")
    descriptions = (
        f"λ = {row['other']:g} by {format_estimate(row)}"
        for _, row in smallest_advantages.iterrows()
    )
    measured = f"over all γ, λ = 0.4 exceeds {' and '.join(descriptions)}"
    return evaluate_claim(
        CLAIM_SOURCE, "PF does best at λ = 0.4", measured, advantages, lower_bound=0
    )


def _check_pessimist_guarantee(rows: pd.DataFrame) -> Claim:
    late_count = int((rows["saving"] < 0).sum())
    claim = "A pessimist never arrives later than without negotiating"
    return Claim(
        "Section 3", claim, f"later in {late_count} of {len(rows):,} runs", late_count == 0
    )
