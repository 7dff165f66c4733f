"""Bayesian linear regression of the opponent's losses, as a Kalman filter.

The model of the opponent's offer at time t is

    Σ loss[level] = Σ coefficient[b] × t^TREND_EXPONENTS[b] + noise

The state is the losses, followed by the coefficients. The prior is centred on the first offer,
which is assumed to be near the opponent's best outcome.
"""

import math

import numpy as np

from convoy.bilateral.opponent_model.value_levels import (
    SAMPLE_COUNT,
    Matrix32,
    ValueLevels,
    decode_levels,
)
from convoy.jit import Indices, Matrix, Vector, jit_eager, jit_inline, jit_lazy

#: The constant, and t to the powers 1/2, 1, 2, 5 and 15.
TREND_TERM_COUNT = 6
TREND_MEAN = 0.08
TREND_DEVIATION = 0.3
OFFSET_DEVIATION = 0.02
#: The next five are fractions of an issue's weight. The prior loss of a value that is not in the
#: first offer rises by `OPPOSITION_SLOPE` from the agent's worst value to its best.
MEAN_LOSS = 0.55
OPPOSITION_SLOPE = 0.2
VALUE_DEVIATION = 0.25
ORDERED_VALUE_DEVIATION = 0.06
FIRST_VALUE_DEVIATION = 0.04
#: The relative standard deviation of an issue's weight.
WEIGHT_DEVIATION = 0.45
#: The standard deviation of the mean loss of all outcomes, which fixes the scale.
SCALE_DEVIATION = 0.02
#: The standard deviation of an offer's loss around the trend.
OFFER_DEVIATION = 0.08
#: Offer k is used if k is a multiple of 1 + k // `DENSE_OFFER_COUNT`.
DENSE_OFFER_COUNT = 128


@jit_inline
def _apply_observation(
    mean: Vector, covariance: Matrix, cross_covariance: Vector, residual: float, variance: float
) -> None:
    for row in range(len(mean)):
        gain = cross_covariance[row] / variance
        mean[row] += gain * residual
        for column in range(len(mean)):
            covariance[row, column] -= gain * cross_covariance[column]


@jit_lazy
def _set_prior(
    levels: ValueLevels, first_levels: Indices, mean: Vector, covariance: Matrix
) -> None:
    starts, level_count = levels.level_starts, len(levels.scores)
    variable_issue_count = 0
    for issue in range(len(first_levels)):
        variable_issue_count += starts[issue + 1] - starts[issue] > 1
    weight = 1 / max(variable_issue_count, 1)
    frequencies = np.zeros(len(mean))
    for issue, first_level in enumerate(first_levels):
        start, stop = starts[issue], starts[issue + 1]
        for level in range(start, stop):
            frequencies[level] = 1 / (stop - start)
            if level == first_level:
                deviation = FIRST_VALUE_DEVIATION
            elif levels.ordered_flags[issue]:
                distance = abs(level - first_level) / (stop - start - 1)
                mean[level], deviation = weight * distance, ORDERED_VALUE_DEVIATION
            else:
                rank = (level - start) / (stop - start - 1)
                mean[level] = weight * (MEAN_LOSS + OPPOSITION_SLOPE * (rank - 0.5))
                deviation = VALUE_DEVIATION
            covariance[level, level] = (weight * deviation) ** 2
        for row in range(start, stop):
            for column in range(start, stop):
                covariance[row, column] += WEIGHT_DEVIATION**2 * mean[row] * mean[column]
    covariance[level_count, level_count] = OFFSET_DEVIATION**2
    for term in range(level_count + 1, len(mean)):
        mean[term], covariance[term, term] = TREND_MEAN, TREND_DEVIATION**2
    cross_covariance, variance = np.zeros(len(mean)), SCALE_DEVIATION**2
    for row in range(level_count):
        for column in range(level_count):
            cross_covariance[row] += covariance[row, column] * frequencies[column]
        variance += cross_covariance[row] * frequencies[row]
    _apply_observation(mean, covariance, cross_covariance, 0.0, variance)


@jit_eager
def update_posterior(
    levels: ValueLevels,
    offers: Indices,
    first_offer_index: int,
    rounds: int,
    mean: Vector,
    covariance: Matrix,
) -> None:
    """Condition `mean` and `covariance` on new offers. Both are zero before the first offer.

    Unless `first_offer_index` is 0, `offers` starts with the offer before that index.
    """
    level_count = len(levels.scores)
    offer_levels = np.empty(len(levels.ordered_flags), np.int64)
    cross_covariance = np.empty(len(mean))
    start = min(first_offer_index, 1)
    for index in range(start, len(offers)):
        offer, offer_index = offers[index], first_offer_index + index - start
        is_repeat = index > 0 and offer == offers[index - 1]
        if is_repeat or offer_index % (1 + offer_index // DENSE_OFFER_COUNT):
            continue
        decode_levels(levels, offer, offer_levels)
        if offer_index == 0:
            _set_prior(levels, offer_levels, mean, covariance)
        time = (offer_index + 1) / (rounds + 1)
        trend_terms = (1.0, math.sqrt(time), time, time**2, time**5, time**15)
        cross_covariance[:] = 0.0
        residual, variance = 0.0, OFFER_DEVIATION**2
        for level in offer_levels:
            residual -= mean[level]
            for column in range(len(mean)):
                cross_covariance[column] += covariance[level, column]
        for term in range(TREND_TERM_COUNT):
            row, factor = level_count + term, trend_terms[term]
            residual += factor * mean[row]
            for column in range(len(mean)):
                cross_covariance[column] -= factor * covariance[row, column]
        for level in offer_levels:
            variance += cross_covariance[level]
        for term in range(TREND_TERM_COUNT):
            variance -= trend_terms[term] * cross_covariance[level_count + term]
        _apply_observation(mean, covariance, cross_covariance, residual, variance)


@jit_inline
def _add_correlated_noise(covariance: Matrix, normals: Matrix32, losses: Matrix32) -> None:
    """Add noise with `covariance`, which is overwritten, and clip `losses` at 0.

    Pivots are taken from the last row up, so that each inner loop starts at 0 and vectorizes.
    """
    for pivot in range(len(losses) - 1, -1, -1):
        inverse_deviation = 1 / math.sqrt(max(covariance[pivot, pivot], 1e-12))
        pivot_row, pivot_normals = covariance[pivot], normals[pivot]
        for row in range(pivot + 1):
            factor, row_losses = pivot_row[row] * inverse_deviation, losses[row]
            for sample in range(SAMPLE_COUNT):
                row_losses[sample] += np.float32(factor) * pivot_normals[sample]
            gain = factor * inverse_deviation
            for column in range(row + 1 if row < pivot else 0):
                covariance[row, column] -= gain * pivot_row[column]
        for sample in range(SAMPLE_COUNT):
            losses[pivot, sample] = max(losses[pivot, sample], np.float32(0))


@jit_eager
def sample_posterior(normals: Matrix32, mean: Vector, covariance: Matrix) -> Matrix32:
    """Return samples of the losses, with a row per level, through a Cholesky factorization."""
    level_count = len(normals)
    remainder = np.empty((level_count, level_count))
    losses = np.empty((level_count, SAMPLE_COUNT), np.float32)
    for row in range(level_count):
        for column in range(level_count):
            remainder[row, column] = covariance[row, column]
        for sample in range(SAMPLE_COUNT):
            losses[row, sample] = mean[row]
    _add_correlated_noise(remainder, normals, losses)
    return losses
