"""A crowd's totals, and the pooling of a crowd whose travellers are named separately."""

from dataclasses import dataclass, fields
from typing import Final

import numpy as np
import pandas as pd

from convoy.experiment.statistics.inference import (
    SampleArray,
    estimate_mean,
    estimate_rate,
    has_variation,
)
from convoy.experiment.statistics.row_groups import group_row_indices
from convoy.report.aggregation import TRAVELLER_KIND, AgentKindSummary
from convoy.report.table_format import ReportTable, rename_estimate_columns

#: With more names than this, tables and charts show groups of travellers.
MAX_LISTED_NAME_COUNT: Final = 12


@dataclass(frozen=True)
class PooledSummary(AgentKindSummary):
    """A summary in which each cell pools several cells of `source`."""

    source: AgentKindSummary
    #: For each cell, the indices of its cells in `source`.
    row_sets: list[list[int]]

    @property
    def agent_names(self) -> list[str]:
        return list(self.cells["agent"].unique())

    def compute_samples(self, metric: str) -> SampleArray:
        totals = _sum_samples(self.source, metric, self.row_sets)
        samples: SampleArray = totals / self.cells["members"].to_numpy()[:, None]
        return samples


def pool_travellers(summary: AgentKindSummary) -> AgentKindSummary:
    """Group a long list of names by strategy. A traveller with a swept key stays separate."""
    if summary.kind != TRAVELLER_KIND or len(summary.agent_names) <= MAX_LISTED_NAME_COUNT:
        return summary
    cells, swept_names = summary.cells, set(map(summary.find_agent_for_key, summary.keys))
    unswept_cells = cells[~cells["agent"].isin(swept_names)].drop_duplicates("agent")
    groups = [list(names) for _, names in unswept_cells.groupby("strategy", sort=False)["agent"]]
    if len(groups) > MAX_LISTED_NAME_COUNT:
        groups = [list(unswept_cells["agent"])]
    labels = {
        name: f"{names[0]} and {len(names) - 1:,} more"
        for names in groups
        if len(names) > 1
        for name in names
    }
    cells = cells.assign(agent=[labels.get(name, name) for name in cells["agent"]])
    row_sets = list(map(list, group_row_indices(cells, ["agent", "point"])))
    pooled_cells = cells.iloc[[indices[0] for indices in row_sets]].reset_index(drop=True)
    members = [cells.iloc[indices] for indices in row_sets]
    pooled_cells["members"] = [group["members"].sum() for group in members]
    pooled_cells["clairvoyant"] = [bool(group["clairvoyant"].any()) for group in members]
    pooled_cells.loc[[group["strategy"].nunique() > 1 for group in members], "strategy"] = "various"
    values = {field.name: getattr(summary, field.name) for field in fields(summary)}
    values["cells"] = pooled_cells
    return PooledSummary(**values, source=summary, row_sets=row_sets)


def has_crowd_table(summary: AgentKindSummary) -> bool:
    return summary.kind == TRAVELLER_KIND and (
        summary.optimal_totals is not None
        or summary.cells.groupby("point")["members"].sum().max() > 2
    )


def build_crowd_table(summary: AgentKindSummary) -> ReportTable:
    """Return the totals over all travellers of a run, for each sweep point."""
    row_sets = list(map(list, group_row_indices(summary.cells, ["point"])))
    cells = summary.cells.iloc[[indices[0] for indices in row_sets]].reset_index(drop=True)
    traveller_counts = np.array([summary.cells["members"].iloc[rows].sum() for rows in row_sets])
    total_savings = _sum_samples(summary, "saving", row_sets)
    is_stochastic = has_variation(total_savings)

    def estimate_fraction(metric: str) -> pd.DataFrame:
        fractions = _sum_samples(summary, metric, row_sets) / traveller_counts[:, None]
        return estimate_rate(fractions, is_stochastic)

    estimates = {
        "in_convoys": estimate_fraction("deal"),
        "total_saving": estimate_mean(total_savings),
        "worse_than_alone": estimate_fraction("worse_than_alone"),
    }
    caption = (
        "The fraction of all travellers that join a convoy, their total saving, and the fraction "
        "with a negative saving."
    )
    if summary.optimal_totals is not None:
        optimal_totals = summary.optimal_totals[cells["point"], : total_savings.shape[1]]
        optimal_totals = np.where(np.isnan(total_savings), np.nan, optimal_totals)
        estimates["optimum"] = estimate_mean(optimal_totals)
        estimates["share_of_optimum"] = estimate_ratio(total_savings, optimal_totals)
        caption += (
            " The optimum is the greatest total saving of any pairing that harms no traveller. The "
            "share is the ratio of the two means."
        )
    columns = [
        cells[summary.keys].assign(travellers=traveller_counts),
        *(rename_estimate_columns(name, estimate) for name, estimate in estimates.items()),
        estimates["total_saving"][["repeats"]],
    ]
    return ReportTable("crowd", "The crowd", pd.concat(columns, axis=1), caption)


def estimate_ratio(numerators: SampleArray, denominators: SampleArray) -> pd.DataFrame:
    """Return the columns of `estimate_mean` for a ratio of means, by the delta method.

    Unlike a mean of ratios, it is defined if some denominators are 0. It is NaN if all are.
    """
    numerator_means, denominator_means = (
        estimate_mean(samples)[["mean"]].to_numpy() for samples in (numerators, denominators)
    )
    denominator_means = np.where(denominator_means > 0, denominator_means, np.nan)
    ratios = numerator_means / denominator_means
    return estimate_mean(ratios + (numerators - ratios * denominators) / denominator_means)


def _sum_samples(summary: AgentKindSummary, metric: str, row_sets: list[list[int]]) -> SampleArray:
    """Return the sum of `metric` over the travellers of each set of cells, per repeat."""
    totals = summary.compute_samples(metric) * summary.cells["members"].to_numpy()[:, None]
    return np.array([totals[indices].sum(axis=0) for indices in row_sets])
