"""Infers how far the opponent concedes, and samples its acceptance limit over time.

The loss of the opponent's offer at time t is modelled as offset + extent × t^exponent + noise. A
grid of exponents and extents has a posterior. A complete conceder reaches its reservation value at
the deadline, and a partial one stops at its extent.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from convoy.bilateral.opponent_model.value_levels import SAMPLE_COUNT, Vector32
from convoy.jit import Vector, jit_inline, jit_lazy

#: The exponents are those of `compute_powers`.
EXPONENT_COUNT = 5
EXPONENT_PRIOR = np.array([0.15, 0.25, 0.15, 0.3, 0.15])
#: Fractions of the opponent's utility range. The first `PARTIAL_EXTENT_COUNT` are partial.
EXTENTS = np.array([0.0, 0.04, 0.08, 0.13, 0.2, 0.3, 0.42, 0.45, 0.6, 0.8, 1.0])
PARTIAL_EXTENT_COUNT = 7
COMPLETE_PROBABILITY = 0.3
OFFSET_DEVIATION = 0.04
MIN_NOISE_DEVIATION = 0.03
#: Errors in the estimated losses are correlated, so the offers count as at most this many.
MAX_EFFECTIVE_OFFER_COUNT = 24
#: The opponent accepts a loss above that of its mean offer, by this multiple of the offers'
#: standard deviation plus a margin. The margin has a Pareto tail on each side of 0.
MARGIN_PER_DEVIATION = 0.7
NEGATIVE_MARGIN_PROBABILITY = 0.35
NEGATIVE_MARGIN_SCALE = 0.04
POSITIVE_MARGIN_SCALE = 0.12
#: The probability that it accepts anything above its reservation value with 0, 1 and up to 4 of
#: its own offers left.
LAST_TURN_CONCESSION_PROBABILITY = 0.42
SECOND_LAST_TURN_CONCESSION_PROBABILITY = 0.35
EARLY_CONCESSION_PROBABILITY = 0.08
MAX_FULL_CONCESSION_TURN_COUNT = 4
#: The probability that its reservation value is unrelated to the agent's own, and then uniform
#: between 0 and `MAX_UNRELATED_RESERVATION`.
UNRELATED_RESERVATION_PROBABILITY = 0.5
MAX_UNRELATED_RESERVATION = 0.6

#: Fixed Latin hypercube variates, with a row per use and a column per sample.
UNIFORMS = np.random.default_rng(1).permuted(
    np.tile((np.arange(SAMPLE_COUNT) + 0.5) / SAMPLE_COUNT, (7, 1)), axis=1
)
NORMALS = np.tile([NormalDist().inv_cdf(variate) for variate in UNIFORMS[-1]], 2)
MARGIN_ROW, FULL_CONCESSION_ROW, RESERVATION_ROW, RESERVATION_KIND_ROW, RETRACTION_ROW = range(5)
RANDOM_ACCEPTANCE_ROW = 5


class AcceptanceLimits(NamedTuple):
    """Per sample, the greatest loss that the opponent accepts: base + extent × t^exponent."""

    bases: Vector32
    extents: Vector32
    exponent_indices: NDArray[np.int32]
    #: The loss at its reservation value, and the turn from which it accepts that loss.
    max_losses: Vector32
    full_concession_turns: NDArray[np.int32]


@jit_inline
def compute_powers(time: float) -> tuple[float, float, float, float, float]:
    return math.sqrt(time), time, time**2, time**5, time**16


@jit_inline
def compute_curves(limits: AcceptanceLimits, turn: int, rounds: int, result: Vector32) -> None:
    """Write base + extent × t^exponent for the answer that follows the opponent's offer `turn`."""
    powers = compute_powers((turn + 1) / (rounds + 1))
    for sample in range(SAMPLE_COUNT):
        index = limits.exponent_indices[sample]
        power = np.float32(powers[0]) if index == 0 else np.float32(powers[1])
        power = np.float32(powers[2]) if index == 2 else power
        power = np.float32(powers[3]) if index == 3 else power
        power = np.float32(powers[4]) if index == 4 else power
        result[sample] = limits.bases[sample] + limits.extents[sample] * power


@jit_inline
def add_margins(limits: AcceptanceLimits, max_margins: Vector32, weights: Vector32) -> None:
    """Draw each margin below its maximum, and scale its weight by the probability of that range."""
    negative_mass, positive_mass = NEGATIVE_MARGIN_PROBABILITY, 1 - NEGATIVE_MARGIN_PROBABILITY
    for sample in range(SAMPLE_COUNT):
        bound = max_margins[sample]
        if bound < 0:
            probability = negative_mass / (1 - bound / NEGATIVE_MARGIN_SCALE) ** 2
        else:
            probability = 1 - positive_mass / (1 + bound / POSITIVE_MARGIN_SCALE) ** 2
        quantile = probability * UNIFORMS[MARGIN_ROW, sample]
        if quantile < negative_mass:
            margin = NEGATIVE_MARGIN_SCALE * (1 - math.sqrt(negative_mass / quantile))
        else:
            margin = POSITIVE_MARGIN_SCALE * (math.sqrt(positive_mass / (1 - quantile)) - 1)
        limits.bases[sample] += margin
        weights[sample] *= probability


@jit_lazy
def _compute_curve_posterior(
    times: Vector, losses: Vector, loss_range: float, resolution: float
) -> tuple[Vector, Vector, float]:
    """Return each grid point's probability and offset, and the best fit's residual deviation."""
    count, loss_sum, loss_square_sum = len(times), 0.0, 0.0
    power_sums = np.zeros((EXPONENT_COUNT, 3))
    for index in range(count):
        loss = losses[index]
        loss_sum, loss_square_sum = loss_sum + loss, loss_square_sum + loss**2
        for exponent_index, power in enumerate(compute_powers(times[index])):
            power_sums[exponent_index, 0] += power
            power_sums[exponent_index, 1] += power**2
            power_sums[exponent_index, 2] += power * loss
    point_count = EXPONENT_COUNT * len(EXTENTS)
    offsets, variances = np.empty(point_count), np.empty(point_count)
    min_variance = np.inf
    for point in range(point_count):
        sums, extent = power_sums[point // len(EXTENTS)], EXTENTS[point % len(EXTENTS)] * loss_range
        offsets[point] = (loss_sum - extent * sums[0]) / count
        square_sum = loss_square_sum - 2 * extent * sums[2] + extent**2 * sums[1]
        variances[point] = max(square_sum / count - offsets[point] ** 2, 0.0)
        min_variance = min(min_variance, variances[point])
    noise_variance = min_variance + MIN_NOISE_DEVIATION**2 + resolution**2
    mean_variance = noise_variance / min(count, MAX_EFFECTIVE_OFFER_COUNT)
    offset_variance = OFFSET_DEVIATION**2 + min_variance
    probabilities, min_deviance = np.empty(point_count), np.inf
    for point in range(point_count):
        probabilities[point] = variances[point] / mean_variance + offsets[point] ** 2 / (
            offset_variance + mean_variance
        )
        min_deviance = min(min_deviance, probabilities[point])
        offsets[point] *= offset_variance / (offset_variance + mean_variance)
    total = 0.0
    for point in range(point_count):
        if point % len(EXTENTS) < PARTIAL_EXTENT_COUNT:
            prior = (1 - COMPLETE_PROBABILITY) / PARTIAL_EXTENT_COUNT
        else:
            prior = COMPLETE_PROBABILITY / (len(EXTENTS) - PARTIAL_EXTENT_COUNT)
        prior *= EXPONENT_PRIOR[point // len(EXTENTS)]
        probabilities[point] = prior * math.exp((min_deviance - probabilities[point]) / 2)
        total += probabilities[point]
    for point in range(point_count):
        probabilities[point] /= total
    return probabilities, offsets, math.sqrt(min_variance)


@jit_lazy
def sample_acceptance_limits(
    times: Vector,
    losses: Vector,
    loss_range: float,
    sampled_ranges: Vector32,
    resolution: float,
    own_reservation: float,
    rounds: int,
) -> AcceptanceLimits:
    """Sample the limits, given the estimated `losses` of the offers received at `times`.

    `loss_range` is the estimated loss of the opponent's worst outcome, and `sampled_ranges` has
    that of each sample. `resolution` is the typical utility gap between adjacent outcomes.
    """
    probabilities, offsets, deviation = _compute_curve_posterior(
        times, losses, loss_range, resolution
    )
    limits = AcceptanceLimits(
        np.empty(SAMPLE_COUNT, np.float32),
        np.empty(SAMPLE_COUNT, np.float32),
        np.empty(SAMPLE_COUNT, np.int32),
        np.empty(SAMPLE_COUNT, np.float32),
        np.empty(SAMPLE_COUNT, np.int32),
    )
    powers = compute_powers(times[-1])
    point, cumulative_probability = 0, probabilities[0]
    for sample in range(SAMPLE_COUNT):
        while cumulative_probability < (sample + 0.5) / SAMPLE_COUNT:
            point += 1
            cumulative_probability += probabilities[point]
        exponent_index, extent_index = divmod(point, len(EXTENTS))
        power, extent = powers[exponent_index], EXTENTS[extent_index] * loss_range
        current_limit = offsets[point] + extent * power + MARGIN_PER_DEVIATION * deviation
        reservation = own_reservation * (0.5 + 0.75 * UNIFORMS[RESERVATION_ROW, sample])
        if UNIFORMS[RESERVATION_KIND_ROW, sample] < UNRELATED_RESERVATION_PROBABILITY:
            reservation = MAX_UNRELATED_RESERVATION * UNIFORMS[RESERVATION_ROW, sample]
        max_loss = sampled_ranges[sample] * (1.001 - reservation)
        is_complete = extent_index >= PARTIAL_EXTENT_COUNT
        if is_complete:
            extent = max(max_loss - current_limit, 0.0) / (1 - power)
        limits.bases[sample], limits.extents[sample] = current_limit - extent * power, extent
        limits.exponent_indices[sample] = exponent_index
        limits.max_losses[sample] = max(max_loss, current_limit)
        variate = UNIFORMS[FULL_CONCESSION_ROW, sample]
        limits.full_concession_turns[sample] = (
            rounds
            + 1
            - (variate < LAST_TURN_CONCESSION_PROBABILITY or is_complete)
            - (variate < SECOND_LAST_TURN_CONCESSION_PROBABILITY)
            - min(MAX_FULL_CONCESSION_TURN_COUNT - 1, rounds // 10)
            * (variate < EARLY_CONCESSION_PROBABILITY)
        )
    return limits
