"""Figures 4 and 5: every agent against the random walker (section 3.3)."""

from typing import Any

import pandas as pd

from convoy.stopping.recurrence import thresholds
from convoy.studies.claims import Claim, StudyArtifact, StudyOptions, StudyResult
from convoy.studies.stopping.anac_domains import AnacDomain
from convoy.studies.stopping.evaluation import (
    ANAC_FINALISTS,
    TIME_DEPENDENT_AGENTS,
    check_advantage_over_finalists,
    check_significant_advantage,
    compute_mean_utilities,
    compute_paired_differences,
    create_score_figure,
    format_smallest_difference,
    make_stopping_agent,
    run_matchups,
)

OPTIMAL_STOPPING_LABEL = "Optimal stopping"
REPEATS = 5000
FINALIST_REPEATS = 200
#: Coarser than the built-in pie, because some finalists enumerate all outcomes in every round.
PIE_SLICE_COUNT = 1000
PIE_DOMAIN = {
    "issues": {
        "slices": {
            "range": [0, PIE_SLICE_COUNT],
            "evaluations": {"opponent": [1, 0], "agent": [0, 1]},
        }
    }
}


def add_results(
    result: StudyResult, options: StudyOptions, anac_domain: AnacDomain, include_finalists: bool
) -> None:
    anac_label = "England–Zimbabwe" if anac_domain.is_original else "a generated domain"
    for figure_number, domain_label, domain, utilities in (
        (
            4,
            "the pie",
            PIE_DOMAIN,
            [slice_count / PIE_SLICE_COUNT for slice_count in range(PIE_SLICE_COUNT + 1)],
        ),
        (5, anac_label, anac_domain.domain_configs[0], anac_domain.profiles[1].utilities()),
    ):
        source = f"Figure {figure_number}"
        rows = run_against_random_opponent(source, domain, options, include_finalists)
        table = compute_mean_utilities(rows)
        caption = f"Against the random walker on {domain_label}, with 95% intervals."
        result.artifacts.append(
            StudyArtifact(
                f"figure-{figure_number}",
                caption,
                create_score_figure(table, [OPTIMAL_STOPPING_LABEL]),
                table,
            )
        )
        result.claims.append(
            _check_theoretical_value(source, table, thresholds(utilities, 100).tolist())
        )
        result.claims += evaluate_comparison_claims(source, rows, include_finalists)


def run_against_random_opponent(
    log_label: str, domain: dict[str, Any], options: StudyOptions, include_finalists: bool
) -> pd.DataFrame:
    negotiators = {"opponent": {"offers": "random", "accept": "never"}, "agent": {}}
    document = {"domain": domain, "negotiators": negotiators}
    agents = {OPTIMAL_STOPPING_LABEL: make_stopping_agent("outcomes"), **TIME_DEPENDENT_AGENTS}
    rows = [run_matchups(log_label, agents, document, options.scale_repeats(REPEATS), options)]
    if include_finalists:
        rows.append(
            run_matchups(
                log_label,
                ANAC_FINALISTS,
                document,
                options.scale_repeats(FINALIST_REPEATS),
                options,
            )
        )
    return pd.concat(rows, ignore_index=True)


def _check_theoretical_value(
    source: str, table: pd.DataFrame, theoretical_values: list[float]
) -> Claim:
    stopping_rows = table[table["name"] == OPTIMAL_STOPPING_LABEL].to_dict("records")
    measured = "; ".join(
        f"N = {row['rounds']}: {row['mean']:.4f} ± {row['high'] - row['mean']:.4f} "
        f"against {theoretical_values[row['rounds']]:.4f}"
        for row in stopping_rows
    )
    # 1.5 half-widths of a 95% interval are about three standard errors.
    holds = all(
        abs(row["mean"] - theoretical_values[row["rounds"]]) <= 1.5 * (row["high"] - row["mean"])
        for row in stopping_rows
    )
    return Claim(source, "Optimal stopping earns the theoretical value", measured, holds)


def evaluate_comparison_claims(
    source: str, rows: pd.DataFrame, include_finalists: bool
) -> list[Claim]:
    tactic_differences = compute_paired_differences(
        rows, OPTIMAL_STOPPING_LABEL, list(TIME_DEPENDENT_AGENTS)
    )
    finalist_differences = (
        compute_paired_differences(rows, OPTIMAL_STOPPING_LABEL, list(ANAC_FINALISTS))
        if include_finalists
        else None
    )
    claims = [
        check_significant_advantage(
            source,
            "Optimal stopping significantly beats the time-dependent tactics",
            tactic_differences,
        ),
        check_advantage_over_finalists(
            source, "Optimal stopping significantly beats every ANAC finalist", finalist_differences
        ),
    ]
    if finalist_differences is not None:
        better_count = int((finalist_differences["high"] < 0).sum())
        measured = (
            f"{better_count} of {len(finalist_differences)} are better beyond sampling error; "
            f"{format_smallest_difference(finalist_differences)}"
        )
        claims.append(Claim(source, "No finalist does better", measured, better_count == 0))
    return claims
