"""The evaluation's statistics. Every interval is at 95%, and paired by repeat."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from convoy.experiment.statistics.grouped import differences, means
from convoy.experiment.statistics.inference import estimate_mean


def format_mean_utilities(
    rows: pd.DataFrame, name: str, group_columns: Sequence[str]
) -> pd.Series[str]:
    table = means(rows[rows["name"] == name], by=group_columns).set_index(list(group_columns))
    return table["mean"].map("{:.3f}".format).set_axis(table.index.map(_format_label))


def format_paired_differences(
    rows: pd.DataFrame, subject: str, baseline: str, group_columns: Sequence[str]
) -> pd.Series[str]:
    table = differences(
        rows[rows["name"].isin([subject, baseline])], "name", subject, by=group_columns
    )
    table = table.set_index(list(group_columns))
    return _format_intervals(table["difference"], table["high"], "+.4f")


def compute_gap_fractions(
    rows: pd.DataFrame,
    gain_pair: tuple[str, str],
    gap_pair: tuple[str, str],
    group_columns: Sequence[str],
) -> pd.DataFrame:
    """Return the ratio of two utility differences per group, and the average over groups.

    `gain_pair` (numerator) and `gap_pair` (denominator) are (baseline, agent) names. By the delta
    method, a ratio of means has the error of (gain − ratio × gap) / mean gap.
    """
    utility = rows.pivot_table("utility", ["name", *group_columns], "repeat")
    gain, gap = (
        utility.loc[agent] - utility.loc[baseline] for baseline, agent in (gain_pair, gap_pair)
    )
    mean_gap = gap.to_numpy().mean(axis=1, keepdims=True)
    ratio = gain.to_numpy().mean(axis=1, keepdims=True) / mean_gap
    samples = ratio + (gain.to_numpy() - ratio * gap.to_numpy()) / mean_gap
    names = [*gain.index.map(_format_label), "average"]
    return estimate_mean(np.vstack([samples, samples.mean(axis=0)])).set_axis(names)


def format_percentages(table: pd.DataFrame) -> pd.Series[str]:
    return _format_intervals(table["mean"], table["high"], ".1%")


def format_markdown_table(columns: Mapping[str, pd.Series[str]]) -> str:
    table = pd.concat(columns, axis=1).fillna("")
    lines = [["", *map(str, table.columns)], ["---"] * (1 + len(table.columns))]
    lines += [[str(key), *row] for key, row in table.iterrows()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _format_label(key: object) -> str:
    return ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _format_intervals(
    estimates: pd.Series[float], upper_bounds: pd.Series[float], format_spec: str
) -> pd.Series[str]:
    """Format each mean with its interval. A sample with zero variance has no interval."""
    cells = [
        format(mean, format_spec)
        + ("" if np.isnan(high) else f" ± {high - mean:{format_spec.lstrip('+')}}")
        for mean, high in zip(estimates, upper_bounds, strict=True)
    ]
    return pd.Series(cells, estimates.index.map(_format_label))
