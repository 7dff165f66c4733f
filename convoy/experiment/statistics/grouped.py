"""The public statistics of result rows: means, rates, differences and tournament tables.

A group's rows of one repeat are averaged into one observation, whether they are a crowd's members
or the runs at several sweep points. `error` rows are counted and never averaged. For a group with
identical observations, the interval and the p-value are NaN.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from convoy.experiment.columns import FINISHED_OUTCOMES, get_sign
from convoy.experiment.statistics.inference import (
    SampleArray,
    compare_with_leaders,
    compute_paired_differences,
    estimate_mean,
    estimate_rate,
)
from convoy.experiment.statistics.row_groups import (
    ColumnNames,
    GroupedRows,
    group_row_indices,
    normalize_column_names,
)
from convoy.experiment.statistics.samples import detect_stochastic_groups
from convoy.experiment.statistics.tournament import (
    RANKING_MEASURES,
    SamplingUnit,
    Tournament,
    list_role_columns,
    list_scenario_columns,
)
from convoy.scenario.tournament import ROLE_KEY_PREFIX
from convoy.settings.errors import InputError, format_suggestion


def means(runs: pd.DataFrame, value: str = "utility", by: ColumnNames = ()) -> pd.DataFrame:
    """Estimate the mean of a column in each group, with Student's 95% confidence interval.

    Args:
        runs: Result rows, as returned by `convoy.run` or `convoy.load_results`.
        value: The name of a numeric column.
        by: The column or columns that define the groups. By default, all rows are one group.

    Returns:
        A row per group, with the columns `by`, `mean`, the interval's bounds `low` and `high`,
        `repeats` (the number of observations) and `errors` (the number of `error` rows). If only
        deals have `value`, the mean is over deals, and the column `deal_rate` is added.

    Raises:
        InputError: `runs` lacks a required column, or the column `value` is not numeric.
    """
    groups = GroupedRows(runs, by, [value])
    table = groups.build_table(estimate_mean(groups.compute_column_samples(value)))
    if (deal_samples := groups.compute_deal_samples(value)) is not None:
        table["deal_rate"] = estimate_mean(deal_samples)["mean"]
    return table


def rates(runs: pd.DataFrame, outcome: str = "deal", by: ColumnNames = ()) -> pd.DataFrame:
    """Estimate the fraction of each group's rows with an outcome, with a 95% confidence interval.

    The interval is Wilson's if every observation is 0 or 1, and otherwise Student's, clipped to
    the range from 0 to 1.

    Args:
        runs: Result rows, as returned by `convoy.run` or `convoy.load_results`.
        outcome: `"deal"`, `"conflict"` or `"missed"`.
        by: The column or columns that define the groups. By default, all rows are one group.

    Returns:
        A row per group, with the columns `by`, `mean` (the rate), the interval's bounds `low` and
        `high`, `repeats` (the number of observations) and `errors` (the number of `error` rows).

    Raises:
        InputError: `outcome` is unknown, or `runs` lacks a required column.
    """
    if outcome not in FINISHED_OUTCOMES:
        suggestion = format_suggestion(outcome, FINISHED_OUTCOMES)
        raise InputError(f"unknown outcome '{outcome}'; {suggestion}")
    groups = GroupedRows(runs, by, ["outcome"])
    is_stochastic = detect_stochastic_groups(groups.compute_column_samples, runs.columns)
    samples = groups.compute_samples(runs["outcome"] == outcome)
    return groups.build_table(estimate_rate(samples, is_stochastic))


def differences(
    runs: pd.DataFrame,
    between: str,
    subject: Hashable = None,
    value: str = "utility",
    by: ColumnNames = (),
    *,
    higher_is_better: bool | None = None,
) -> pd.DataFrame:
    """Compare one value of a column with each of its other values, paired by repeat.

    A pair is excluded if either of its observations has an `error` row.

    Args:
        runs: Result rows, as returned by `convoy.run` or `convoy.load_results`.
        between: The column whose values are compared, such as a swept strategy.
        subject: The value of `between` to compare. By default, each group's leader: the value
            with the best mean. The correction then counts every ordered pair of values.
        value: The name of the numeric column to measure.
        by: The column or columns that define the groups. By default, all rows are one group.
        higher_is_better: The direction of the test. By default, the test is that an explicit
            `subject` is higher, or that the leader is better, which is lower for a distance or a
            time.

    Returns:
        A row per group and compared value, with the columns `by`, `subject`, `other`,
        `difference` (`subject` minus `other`), the bounds `low` and `high` of its two-sided 95%
        interval, `repeats`, the one-tailed t-test's `p`, and `p_corrected` by Holm's method over
        the whole table. If only deals have `value`, the columns `subject_deal_rate` and
        `other_deal_rate` are added.

    Raises:
        InputError: `runs` lacks a required column, the column `value` is not numeric, or the
            column `between` does not contain `subject`.
    """
    by = normalize_column_names(by)
    groups = GroupedRows(runs, [*by, between], [value])
    samples = np.where(groups.count_errors() > 0, np.nan, groups.compute_column_samples(value))
    labels = groups.keys[between]
    row_sets = group_row_indices(groups.keys, by)
    if subject is None:
        table = compare_with_leaders(samples, row_sets, get_sign(value, higher_is_better))
        subject_indices = table.pop("leader_index").tolist()
        comparison_indices = table.pop("comparison_index").tolist()
    else:
        is_subject = (labels == subject).fillna(False).tolist()
        if not any(is_subject):
            suggestion = format_suggestion(subject, map(str, labels.unique()))
            raise InputError(f"subject {subject!r} is not in column '{between}'; {suggestion}")
        pairs = [
            (subject_index, comparison_index)
            for row_set in row_sets
            for subject_index in row_set
            if is_subject[subject_index]
            for comparison_index in row_set
            if comparison_index != subject_index
        ]
        subject_indices = [index for index, _ in pairs]
        comparison_indices = [index for _, index in pairs]
        table = compute_paired_differences(
            samples,
            subject_indices,
            comparison_indices,
            sign=-1 if higher_is_better is False else 1,
        )
    if (deal_samples := groups.compute_deal_samples(value)) is not None:
        deal_rates = estimate_mean(deal_samples)["mean"].to_numpy()
        table["subject_deal_rate"] = deal_rates[subject_indices]
        table["other_deal_rate"] = deal_rates[comparison_indices]
    keys = groups.keys[by].iloc[comparison_indices].reset_index(drop=True)
    keys = keys.assign(
        subject=labels.iloc[subject_indices].array, other=labels.iloc[comparison_indices].array
    )
    return pd.concat([keys, table], axis=1)


def ranking(
    runs: pd.DataFrame,
    value: str = "utility",
    *,
    higher_is_better: bool | None = None,
    self_play: bool = True,
    sampling_unit: SamplingUnit | None = None,
) -> pd.DataFrame:
    """Rank a tournament's entrants by the mean of a column.

    Every scenario has the same weight, and so has every role, opponent and sweep point in it.

    Args:
        runs: The result rows of a scenario with `[tournament.entrants]`.
        value: The name of a numeric column.
        higher_is_better: The direction of the ranking. By default, distances and times rank the
            lowest mean first, and other columns the highest.
        self_play: Whether the runs in which an entrant meets itself count.
        sampling_unit: `"scenario"` for intervals that generalize to similar scenarios, or
            `"repeat"` to treat the scenarios as fixed. By default, `"scenario"` if the runs
            cover several.

    Returns:
        A row per entrant, best first, with the columns `rank`, `entrant`, `mean`, the bounds `low`
        and `high` of its 95% interval, `repeats`, `scenarios` (if they are the sampling unit),
        `behind` (the gap to the leader) and `p_corrected` (Holm's corrected p-value of that gap).
        Then follow `utility`, `advantage`, `deal_rate`, `welfare` and `pareto_distance`, if `runs`
        has them and they are not `value`, each with the bounds `NAME_low` and `NAME_high`. A column
        that only deals have is averaged over deals.

    Raises:
        InputError: `runs` is not from a tournament or lacks a required column, the column `value`
            is not numeric, or `self_play` or `sampling_unit` does not apply to `runs`.
    """
    groups = _group_tournament_rows(runs, value)
    measures: dict[str, SampleArray] = {}
    for name in RANKING_MEASURES:
        if name == "deal_rate":
            if (deal_samples := groups.compute_deal_samples(value)) is not None:
                measures[name] = deal_samples
            elif "outcome" in runs:
                measures[name] = groups.compute_samples(runs["outcome"] == "deal")
        elif name != value and name in runs and runs[name].notna().any():
            measures[name] = groups.compute_column_samples(name)
    return Tournament(groups.keys, self_play, sampling_unit).rank_entrants(
        groups.compute_column_samples(value), measures, get_sign(value, higher_is_better)
    )


def find_best_responses(
    runs: pd.DataFrame,
    value: str = "utility",
    *,
    higher_is_better: bool | None = None,
    self_play: bool = True,
    sampling_unit: SamplingUnit | None = None,
) -> pd.DataFrame:
    """Find the entrant with the best mean against each opponent of a tournament, over both roles.

    Args:
        runs: The result rows of a scenario with `[tournament.entrants]`.
        value: The name of a numeric column.
        higher_is_better: As for `ranking`.
        self_play: Whether an entrant can be the best response to itself.
        sampling_unit: As for `ranking`.

    Returns:
        A row per opponent, with the columns `opponent`, `best_response`, its `mean` with the
        bounds `low` and `high` of the 95% interval, `runner_up`, the `margin` over the runner-up,
        and `p_corrected` (Holm's corrected p-value of that margin). No rows if a role is fixed.

    Raises:
        InputError: As for `ranking`.
    """
    groups = _group_tournament_rows(runs, value)
    return Tournament(groups.keys, self_play, sampling_unit).find_best_responses(
        groups.compute_column_samples(value), get_sign(value, higher_is_better)
    )


def _group_tournament_rows(runs: pd.DataFrame, value: str) -> GroupedRows:
    """Group `runs` by sweep point and agent."""
    role_columns = list_role_columns(runs)
    if not role_columns or "run" not in runs:
        raise InputError(
            f"runs is not a tournament's result: expected the columns run and "
            f"{ROLE_KEY_PREFIX}NAME; add [tournament.entrants] to the scenario"
        )
    runs = runs.assign(point=runs["run"].str.replace(r"-\d+$", "", regex=True))
    by = ["point", "agent", *role_columns, *list_scenario_columns(runs)]
    return GroupedRows(runs, by, [value])
