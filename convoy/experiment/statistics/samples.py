"""Aggregates result rows into samples, for both the statistics functions and the report.

A sample is the mean of one group's rows in one repeat. Those rows use the same random draws, so
together they are one independent observation.
"""

from collections.abc import Callable, Container, Mapping
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from convoy.experiment.statistics.inference import SampleArray, has_variation

IndexArray = NDArray[np.integer[Any]]

#: A group is stochastic if one of these columns varies between its repeats.
_VARIATION_COLUMNS: Final = ("utility", "offers")


class SampleAccumulator:
    """Sums and row counts per group and sample. Its size is independent of the number of rows.

    To limit memory, integer sums start at one byte and are widened on demand, and zeros are never
    written, so that the operating system does not allocate all-zero pages.
    """

    def __init__(self, group_count: int, sample_count: int) -> None:
        self.row_counts: NDArray[Any] = np.zeros((group_count, sample_count), np.uint8)
        self._sums: dict[str, NDArray[Any]] = {}

    def add_rows(
        self,
        group_indices: IndexArray,
        sample_indices: IndexArray,
        columns: Mapping[str, NDArray[Any]],
        row_mask: NDArray[np.bool_],
        max_rows_per_sample: int,
    ) -> None:
        """Add the rows that `row_mask` selects. All rows of one sample must be in one call.

        `columns` holds floats, booleans or non-negative integers. `max_rows_per_sample` bounds the
        integer sums, which determines their dtype.
        """
        shape = self.row_counts.shape
        flat_indices = group_indices.astype(np.intp, copy=False) * shape[1] + sample_indices

        def add_values(sums: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
            if sums.dtype.kind != "f":
                max_sum = int(values.max(initial=0)) * max_rows_per_sample
                dtype = np.promote_types(sums.dtype, np.min_scalar_type(max_sum))
                sums = sums.astype(dtype, copy=False)
            mask = row_mask & (values != 0)
            np.add.at(sums.ravel(), flat_indices[mask], values[mask].astype(sums.dtype, copy=False))
            return sums

        self.row_counts = add_values(self.row_counts, row_mask)
        for name, values in columns.items():
            if name not in self._sums:
                self._sums[name] = np.zeros(shape, float if values.dtype.kind == "f" else np.uint8)
            self._sums[name] = add_values(self._sums[name], values)

    @np.errstate(invalid="ignore")
    def compute_samples(
        self, column: str, group_indices: IndexArray, sample_count: int | None = None
    ) -> SampleArray:
        """Return the first `sample_count` samples of each group. A sample with no rows is NaN."""
        # Indexing with an array makes a copy, so the in-place division leaves the sums intact.
        samples = self._sums[column][group_indices, :sample_count].astype(float, copy=False)
        samples /= self.row_counts[group_indices, :sample_count]
        return samples


def detect_stochastic_groups(
    compute_samples: Callable[[str], SampleArray], available_columns: Container[str]
) -> NDArray[np.bool_]:
    """Return the `is_stochastic` mask of `estimate_rate`, which broadcasts over the groups."""
    is_stochastic = np.zeros(1, bool)
    for column in _VARIATION_COLUMNS:
        if column in available_columns:
            is_stochastic = is_stochastic | has_variation(compute_samples(column))
    return is_stochastic
