"""Features of the received offers' utilities: moments, slopes and maxima."""

import math

from convoy.bilateral.adaptive.offer_history import (
    ROW_DISTANCE_FROM_FIRST,
    ROW_DISTANCE_FROM_PREVIOUS,
    ROW_PEAK_UTILITY,
    ROW_RECEIVED_COUNT,
    ROW_UTILITY,
)
from convoy.jit import Matrix, jit_inline

FeatureTuple = tuple[float, ...]


@jit_inline
def compute_recency_weight(
    observations: Matrix, index: int, latest_index: int, exponent: float
) -> float:
    """Return the time ratio of two observations, raised to `exponent` (0, 2 or 8).

    A ratio makes the decay independent of the deadline.
    """
    time_ratio: float = (
        observations[ROW_RECEIVED_COUNT, index] / observations[ROW_RECEIVED_COUNT, latest_index]
    )
    squared_ratio = time_ratio * time_ratio
    return (
        1.0
        if exponent == 0
        else squared_ratio
        if exponent == 2
        else (squared_ratio * squared_ratio) ** 2
    )


@jit_inline
def compute_trend_features(
    observations: Matrix, latest_index: int, exponent: float
) -> FeatureTuple:
    """Return weighted moments of the utilities relative to the latest, and slopes over time."""
    weight_sum = excess_sum = squared_excess_sum = gain_sum = better_weight = 0.0
    age_sum = squared_age_sum = age_excess_sum = 0.0
    distance_sum = age_distance_sum = step_distance_sum = 0.0
    for index in range(latest_index + 1):
        weight = compute_recency_weight(observations, index, latest_index, exponent)
        excess = observations[ROW_UTILITY, index] - observations[ROW_UTILITY, latest_index]
        age = (
            1
            - observations[ROW_RECEIVED_COUNT, index]
            / observations[ROW_RECEIVED_COUNT, latest_index]
        )
        weight_sum += weight
        excess_sum += weight * excess
        squared_excess_sum += weight * excess**2
        gain_sum += weight * max(excess, 0.0)
        better_weight += weight * (excess > 0)
        age_sum += weight * age
        squared_age_sum += weight * age**2
        age_excess_sum += weight * age * excess
        distance_sum += weight * observations[ROW_DISTANCE_FROM_FIRST, index]
        age_distance_sum += weight * age * observations[ROW_DISTANCE_FROM_FIRST, index]
        step_distance_sum += weight * observations[ROW_DISTANCE_FROM_PREVIOUS, index]
    mean_excess, mean_age, mean_distance = (
        excess_sum / weight_sum,
        age_sum / weight_sum,
        distance_sum / weight_sum,
    )
    age_variance = squared_age_sum / weight_sum - mean_age**2 + 0.002
    slope = (mean_age * mean_excess - age_excess_sum / weight_sum) / age_variance
    standard_deviation = math.sqrt(max(squared_excess_sum / weight_sum - mean_excess**2, 0.0))
    residual_std = math.sqrt(max(standard_deviation**2 - slope**2 * age_variance, 0.0))
    distance_slope = (mean_age * mean_distance - age_distance_sum / weight_sum) / age_variance
    return (
        mean_excess,
        standard_deviation,
        residual_std,
        slope,
        math.sqrt(gain_sum / weight_sum),
        better_weight / weight_sum,
        mean_distance,
        distance_slope,
        step_distance_sum / weight_sum,
    )


@jit_inline
def compute_peak_features(
    observations: Matrix, latest_index: int, remaining_offers: int
) -> FeatureTuple:
    """Return maxima over several windows and recent utilities, relative to the latest utility."""
    received_count, utility = (
        observations[ROW_RECEIVED_COUNT, latest_index],
        observations[ROW_UTILITY, latest_index],
    )
    max_utility = last_half_max = last_fifth_max = remaining_window_max = observations[
        ROW_PEAK_UTILITY, max(latest_index - 1, 0)
    ]
    second_max_utility, min_utility, max_utility_round = (
        0.0,
        utility,
        observations[ROW_RECEIVED_COUNT, max(latest_index - 1, 0)],
    )
    for index in range(latest_index - 2, -1, -1):
        peak_utility, age = (
            observations[ROW_PEAK_UTILITY, index],
            received_count - observations[ROW_RECEIVED_COUNT, index],
        )
        second_max_utility = max(second_max_utility, min(peak_utility, max_utility))
        min_utility = min(min_utility, peak_utility)
        if peak_utility > max_utility:
            max_utility, max_utility_round = peak_utility, observations[ROW_RECEIVED_COUNT, index]
        last_half_max = max_utility if 2 * age <= received_count else last_half_max
        last_fifth_max = max_utility if 5 * age <= received_count else last_fifth_max
        remaining_window_max = max_utility if age <= remaining_offers else remaining_window_max
    return (
        utility,
        max_utility - utility,
        math.tanh(50 * (max_utility - utility)),
        second_max_utility - utility if latest_index > 1 else 0.0,
        last_half_max - utility,
        last_fifth_max - utility,
        remaining_window_max - utility,
        min_utility - utility,
        max_utility_round / received_count,
        observations[ROW_PEAK_UTILITY, latest_index] - utility,
        observations[ROW_UTILITY, 0] - utility,
        observations[ROW_UTILITY, max(latest_index - 1, 0)] - utility,
        observations[ROW_UTILITY, max(latest_index - 2, 0)] - utility,
        observations[ROW_UTILITY, max(latest_index - 3, 0)] - utility,
        observations[ROW_DISTANCE_FROM_FIRST, latest_index],
        observations[ROW_DISTANCE_FROM_PREVIOUS, latest_index],
    )
