"""Confidence intervals and paired tests on sample arrays.

A sample array has a row per group and a column per repeat, with NaN for a missing sample. The
repeat is the unit of independence: all rows and sweep points of a repeat use the same random draws.

An array with the axes (group, scenario, repeat) has the scenario as its sampling unit instead.
"""

from collections.abc import Sequence
from typing import Any, Final, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri, stdtr, stdtrit

SampleArray = NDArray[np.float64]

CONFIDENCE_LEVEL: Final = 0.95
#: Samples within this relative tolerance differ only by rounding error.
_RELATIVE_TOLERANCE: Final = 1e-12
#: Variances are computed in chunks of this many values, which bounds the temporary memory.
_VARIANCE_CHUNK_SIZE: Final = 100_000


class _Moments(NamedTuple):
    repeat_counts: NDArray[np.int64]
    means: SampleArray
    #: NaN for a group with identical samples, which give no estimate of the variance.
    standard_errors: SampleArray
    degrees_of_freedom: NDArray[Any]


def has_variation(samples: SampleArray) -> NDArray[np.bool_]:
    """Return, for each group, whether its samples differ by more than rounding error."""
    maxima = np.fmax.reduce(samples, axis=1, initial=np.nan)
    minima = np.fmin.reduce(samples, axis=1, initial=np.nan)
    mask: NDArray[np.bool_] = maxima - minima > _RELATIVE_TOLERANCE * np.fmax(np.abs(maxima), 1)
    return mask


@np.errstate(invalid="ignore", divide="ignore")
def _compute_moments(samples: SampleArray) -> _Moments:
    if samples.ndim == 3:
        return _compute_scenario_moments(samples)
    is_present = ~np.isnan(samples)
    repeat_counts = is_present.sum(axis=1)
    means = samples.sum(axis=1, where=is_present) / repeat_counts
    chunks = np.array_split(samples, 1 + samples.size // _VARIANCE_CHUNK_SIZE, axis=1)
    sums_of_squares = sum(np.nansum(np.square(chunk - means[:, None]), axis=1) for chunk in chunks)
    standard_errors = np.sqrt(sums_of_squares / (repeat_counts - 1) / repeat_counts)
    standard_errors = np.where(has_variation(samples), standard_errors, np.nan)
    return _Moments(repeat_counts, means, standard_errors, repeat_counts - 1)


@np.errstate(invalid="ignore", divide="ignore")
def _compute_scenario_moments(samples: SampleArray) -> _Moments:
    """Treat scenarios and repeats as crossed random effects.

    A repeat uses the same seed in every scenario, so its effect does not average out over
    scenarios. The variance of the mean is that of the scenario means, plus the mean covariance
    between two scenarios' means. The degrees of freedom are Satterthwaite's.
    """
    is_present = ~np.isnan(samples)
    repeat_counts = is_present.any(axis=1).sum(axis=1)
    scenario_means = samples.sum(axis=2, where=is_present) / is_present.sum(axis=2)
    scenario_counts, means, standard_errors, scenario_degrees = _compute_moments(scenario_means)
    deviations = np.where(is_present, samples - scenario_means[:, :, None], 0)
    cross_products = np.square(deviations.sum(axis=1)) - np.square(deviations).sum(axis=1)
    repeat_degrees = np.maximum(repeat_counts - 1, 1)
    pair_counts = scenario_counts * scenario_degrees
    covariances = cross_products.sum(axis=1) / (pair_counts * repeat_counts * repeat_degrees)
    covariances = np.maximum(covariances, 0)
    variances = np.nan_to_num(standard_errors) ** 2 + covariances
    degrees_of_freedom = variances**2 / (
        (variances - covariances) ** 2 / scenario_degrees + covariances**2 / repeat_degrees
    )
    has_variance = np.sqrt(variances) > _RELATIVE_TOLERANCE
    standard_errors = np.where(has_variance, np.sqrt(variances), np.nan)
    return _Moments(repeat_counts, means, standard_errors, degrees_of_freedom)


def estimate_mean(samples: SampleArray) -> pd.DataFrame:
    """Return each group's `mean`, Student's interval from `low` to `high`, and `repeats`.

    Samples by scenario add the column `scenarios`.
    """
    repeat_counts, means, standard_errors, degrees_of_freedom = _compute_moments(samples)
    margins = stdtrit(degrees_of_freedom, (1 + CONFIDENCE_LEVEL) / 2) * standard_errors
    table = pd.DataFrame(
        {"mean": means, "low": means - margins, "high": means + margins, "repeats": repeat_counts}
    )
    if samples.ndim == 3:
        table["scenarios"] = (~np.isnan(samples)).any(axis=2).sum(axis=1)
    return table


def estimate_rate(samples: SampleArray, is_stochastic: NDArray[np.bool_]) -> pd.DataFrame:
    """Return the columns of `estimate_mean` for samples that are fractions from 0 to 1.

    A group whose samples are all 0 or 1 gets Wilson's interval, which is also valid near 0 and 1.
    If those samples are identical, the group gets an interval only where `is_stochastic` is true.
    """
    table = estimate_mean(samples)
    rates, repeat_counts = table["mean"].to_numpy(), np.maximum(table["repeats"].to_numpy(), 1)
    is_binary = ~((samples > 0) & (samples < 1)).any(axis=1)
    uses_wilson = is_binary & (is_stochastic | has_variation(samples))
    weights = ndtri((1 + CONFIDENCE_LEVEL) / 2) ** 2 / repeat_counts
    margins = np.sqrt(weights * rates * (1 - rates) + weights**2 / 4)
    for bound, sign in (("low", -1), ("high", 1)):
        wilson_bounds = ((rates + weights / 2 + sign * margins) / (1 + weights)).round(15)
        table[bound] = np.where(uses_wilson, wilson_bounds, table[bound]).clip(0, 1)
    return table


def pool_samples(samples: SampleArray) -> SampleArray:
    """Pool all rows of `samples` into one, as `pool_sample_groups` does."""
    pooled_samples: SampleArray = pool_sample_groups(samples, np.zeros(len(samples), int), 1)[0]
    return pooled_samples


@np.errstate(invalid="ignore", divide="ignore")
def pool_sample_groups(
    samples: SampleArray, pool_indices: NDArray[Any], pool_count: int
) -> SampleArray:
    """Pool the rows with equal `pool_indices` into a row whose mean weights them equally.

    With no missing sample, a pooled row holds each repeat's mean. Otherwise each repeat contributes
    its deviations from the rows' means, weighted as in those means, which gives the cluster-robust
    standard error.
    """

    def sum_by_pool(values: NDArray[Any]) -> SampleArray:
        sums = np.zeros((pool_count, values.shape[1]))
        np.add.at(sums, pool_indices, values)
        return sums

    is_present = ~np.isnan(samples)
    repeat_counts = is_present.sum(axis=1, keepdims=True)
    means = samples.sum(axis=1, where=is_present, keepdims=True) / repeat_counts
    repeat_mask = sum_by_pool(is_present) > 0
    offsets = sum_by_pool(np.nan_to_num((samples - means) / repeat_counts, copy=False))
    totals = sum_by_pool(np.nan_to_num(means)) + offsets * repeat_mask.sum(axis=1, keepdims=True)
    return np.where(repeat_mask, totals / sum_by_pool(repeat_counts > 0), np.nan)


def compute_paired_differences(
    samples: SampleArray,
    subject_indices: Sequence[int],
    comparison_indices: Sequence[int],
    family_size: int = 0,
    sign: int = 1,
) -> pd.DataFrame:
    """Return each subject minus its comparison group, with a one-tailed paired t-test.

    The alternative hypothesis is that the subject is higher, or lower with `sign=-1`.
    `family_size` is the number of tests from which these tests were selected, if that is larger.
    """
    differences = (
        samples[np.array(subject_indices, int)] - samples[np.array(comparison_indices, int)]
    )
    _, means, standard_errors, degrees_of_freedom = _compute_moments(differences)
    p_values = stdtr(degrees_of_freedom, -sign * means / standard_errors).astype(float)
    table = estimate_mean(differences).rename(columns={"mean": "difference"})
    return table.assign(p=p_values, p_corrected=apply_holm_correction(p_values, family_size))


def compare_with_leaders(
    samples: SampleArray, row_sets: Sequence[Sequence[int]], sign: int = 1
) -> pd.DataFrame:
    """Compare the leader of each set of rows with the remaining rows of that set.

    The leader has the highest mean, or the lowest with `sign=-1`. It is selected from the data, so
    the correction counts every ordered pair in every set. The columns `leader_index` and
    `comparison_index` index the rows of `samples`.
    """
    scores = np.nan_to_num(sign * _compute_moments(samples).means, nan=-np.inf)
    rankings = [sorted(row_set, key=lambda index: -scores[index]) for row_set in row_sets]
    leader_indices = [ranking[0] for ranking in rankings for _ in ranking[1:]]
    comparison_indices = [index for ranking in rankings for index in ranking[1:]]
    family_size = sum(len(row_set) * (len(row_set) - 1) for row_set in row_sets)
    table = compute_paired_differences(
        samples, leader_indices, comparison_indices, family_size, sign
    )
    return table.assign(
        leader_index=np.array(leader_indices, int),
        comparison_index=np.array(comparison_indices, int),
    )


def apply_holm_correction(p_values: SampleArray, family_size: int = 0) -> SampleArray:
    """Return Holm's adjusted p-values, which bound the family-wise error rate. NaN stays NaN."""
    order = np.argsort(p_values)
    multipliers = max(family_size, len(p_values)) - np.arange(len(p_values))
    corrected = np.empty(len(p_values))
    corrected[order] = np.minimum(np.maximum.accumulate(multipliers * p_values[order]), 1)
    return corrected
