"""Groups a DataFrame of result rows, and computes each group's samples from its columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from convoy.experiment.columns import DEAL_ONLY_COLUMNS, ERROR_OUTCOME
from convoy.experiment.statistics.inference import SampleArray
from convoy.experiment.statistics.samples import IndexArray, SampleAccumulator
from convoy.settings.errors import InputError, format_suggestion

ColumnNames = str | Sequence[str]


class GroupedRows:
    """Assigns each row to a group, in order of first appearance, and to an independent sample."""

    def __init__(
        self, runs: pd.DataFrame, by: ColumnNames, required_columns: Sequence[str] = ()
    ) -> None:
        by = normalize_column_names(by)
        for name in (*by, *required_columns, "repeat"):
            if name not in runs:
                raise InputError(
                    f"runs has no column '{name}'; {format_suggestion(name, runs.columns)}"
                )
        self._runs = runs
        self._group_indices = compute_group_indices(runs, by)
        first_row_indices = np.unique(self._group_indices, return_index=True)[1]
        #: The values of the columns `by`, with a row per group.
        self.keys = runs[by].iloc[first_row_indices].reset_index(drop=True)
        is_seed_pooled = "seed" in runs and "seed" not in by
        self._sample_indices = compute_group_indices(
            runs, ["repeat", "seed"] if is_seed_pooled else ["repeat"]
        )
        self._error_mask = np.zeros(len(runs), bool)
        if "outcome" in runs:
            self._error_mask = (runs["outcome"] == ERROR_OUTCOME).to_numpy(bool, na_value=False)

    def compute_samples(self, series: pd.Series[float] | pd.Series[bool]) -> SampleArray:
        """Return the samples of `series`, excluding nulls and `error` rows."""
        values = series.to_numpy(float, na_value=np.nan)
        accumulator = self._accumulate_rows(~(self._error_mask | np.isnan(values)), value=values)
        return accumulator.compute_samples("value", np.arange(len(self.keys)))

    def compute_column_samples(self, column: str) -> SampleArray:
        try:
            series = self._runs[column].astype(float)
        except TypeError, ValueError:
            raise InputError(
                f"column '{column}' has dtype {self._runs[column].dtype}; expected a numeric column"
            ) from None
        return self.compute_samples(series)

    def compute_deal_samples(self, column: str) -> SampleArray | None:
        """Return the samples of the deal rate if only deals have `column`, else None.

        A column that the user derived qualifies if it is null in every conflict.
        """
        runs = self._runs
        has_value = runs[column].notna()
        if column not in DEAL_ONLY_COLUMNS:
            if "outcome" not in runs or not has_value.any():
                return None
            is_conflict = runs["outcome"].isin(["conflict"])
            if "kind" in runs:
                is_conflict &= runs["kind"].isin(runs["kind"][has_value].unique())
            if not is_conflict.any() or has_value[is_conflict].any():
                return None
        is_deal = (runs["outcome"].isin(["deal"]) if "outcome" in runs else has_value).astype(float)
        if "kind" in runs:  # exclude the deals of a game that lacks `column`
            kind = DEAL_ONLY_COLUMNS.get(column)
            kinds = [kind] if kind else runs["kind"][has_value].unique().tolist()
            is_deal = is_deal.where(runs["kind"].isin(kinds))
        return self.compute_samples(is_deal)

    def count_errors(self) -> IndexArray:
        """Return the number of `error` rows per group and sample."""
        return self._accumulate_rows(self._error_mask).row_counts

    def build_table(self, estimates: pd.DataFrame) -> pd.DataFrame:
        """Return `estimates` with the group keys and the column `errors`."""
        error_counts = self.count_errors().sum(axis=1, dtype=int)
        return pd.concat([self.keys, estimates.assign(errors=error_counts)], axis=1)

    def _accumulate_rows(self, row_mask: np.ndarray, **columns: np.ndarray) -> SampleAccumulator:
        accumulator = SampleAccumulator(len(self.keys), self._sample_indices.max(initial=-1) + 1)
        accumulator.add_rows(
            self._group_indices, self._sample_indices, columns, row_mask, len(row_mask)
        )
        return accumulator


def group_row_indices(table: pd.DataFrame, by: Sequence[str]) -> list[list[int]]:
    """Return the row indices of each group, with the groups in order of first appearance."""
    indices_by_group: dict[int, list[int]] = {}
    for row_index, group_index in enumerate(compute_group_indices(table, by).tolist()):
        indices_by_group.setdefault(group_index, []).append(row_index)
    return list(indices_by_group.values())


def normalize_column_names(by: ColumnNames) -> list[str]:
    return [by] if isinstance(by, str) else list(dict.fromkeys(by))


def compute_group_indices(table: pd.DataFrame, by: Sequence[str]) -> np.ndarray:
    if not by:
        return np.zeros(len(table), int)
    columns = list(by)
    return (
        table[columns].groupby(columns, sort=False, dropna=False, observed=True).ngroup().to_numpy()
    )
