"""Features of repeated offers, which occur when few outcomes are near the opponent's target."""

import math

from convoy.bilateral.adaptive.domain_encoding import DomainEncoding
from convoy.bilateral.adaptive.offer_history import (
    ROW_FIRST_OCCURRENCE,
    ROW_LAST_OCCURRENCE,
    ROW_RECEIVED_COUNT,
    ROW_UTILITY,
)
from convoy.bilateral.adaptive.trend_features import FeatureTuple, compute_recency_weight
from convoy.jit import Matrix, jit_inline


@jit_inline
def compute_repetition_rates(
    observations: Matrix, latest_index: int, exponent: float
) -> FeatureTuple:
    """Return weighted rates of new offers, recurring offers and offers equal to the latest.

    The first two are returned as square roots.
    """
    weight_sum = new_weight = recurring_weight = latest_outcome_weight = 0.0
    for index in range(1, latest_index + 1):
        weight = compute_recency_weight(observations, index, latest_index, exponent)
        first_occurrence = observations[ROW_FIRST_OCCURRENCE, index]
        weight_sum += weight
        new_weight += weight * (first_occurrence == index)
        recurring_weight += weight * (
            first_occurrence != index
            and first_occurrence != observations[ROW_FIRST_OCCURRENCE, index - 1]
        )
        latest_outcome_weight += weight * (
            first_occurrence == observations[ROW_FIRST_OCCURRENCE, latest_index]
        )
    weight_sum = max(weight_sum, 1.0)
    return (
        math.sqrt(new_weight / weight_sum),
        math.sqrt(recurring_weight / weight_sum),
        latest_outcome_weight / weight_sum,
    )


@jit_inline
def compute_lifetime_features(observations: Matrix, latest_index: int, rounds: int) -> FeatureTuple:
    """Return features of the outcomes' first and last occurrences, relative to the time scale."""
    received_count, first_occurrence = (
        observations[ROW_RECEIVED_COUNT, latest_index],
        int(observations[ROW_FIRST_OCCURRENCE, latest_index]),
    )
    run_start = latest_index
    while run_start and observations[ROW_FIRST_OCCURRENCE, run_start - 1] == first_occurrence:
        run_start -= 1
    first_change_round, last_new_index, best_index = received_count, 0, 0
    lifetime_sum = distinct_count = 0.0
    for index in range(latest_index + 1):
        if observations[ROW_FIRST_OCCURRENCE, index] == index:
            first_change_round = (
                observations[ROW_RECEIVED_COUNT, index]
                if distinct_count == 1
                else first_change_round
            )
            distinct_count += 1
            last_new_index = index
            lifetime_sum += (
                observations[ROW_RECEIVED_COUNT, int(observations[ROW_LAST_OCCURRENCE, index])]
                - observations[ROW_RECEIVED_COUNT, index]
            )
            best_index = (
                index
                if observations[ROW_UTILITY, index] > observations[ROW_UTILITY, best_index]
                else best_index
            )
    age = received_count - observations[ROW_RECEIVED_COUNT, first_occurrence]
    mean_lifetime = lifetime_sum / distinct_count
    return (
        math.log(distinct_count),
        1 / distinct_count,
        1.0 * (first_occurrence == latest_index),
        1 / (latest_index - run_start + 1),
        observations[ROW_RECEIVED_COUNT, run_start] / received_count,
        age / received_count,
        age / (age + mean_lifetime + 1),
        mean_lifetime / (mean_lifetime + rounds - received_count + 1),
        first_change_round / received_count,
        observations[ROW_RECEIVED_COUNT, last_new_index] / received_count,
        observations[ROW_RECEIVED_COUNT, int(observations[ROW_LAST_OCCURRENCE, 0])]
        / received_count,
        observations[ROW_RECEIVED_COUNT, int(observations[ROW_LAST_OCCURRENCE, best_index])]
        / received_count,
    )


@jit_inline
def compute_unseen_outcome_features(
    observations: Matrix, encoding: DomainEncoding, latest_index: int
) -> FeatureTuple:
    """Return statistics of the outcomes not yet offered, relative to the latest offer."""
    utility = observations[ROW_UTILITY, latest_index]
    outcomes_per_quantile = encoding.outcome_count / len(encoding.utility_quantiles)
    unseen_count, excess_sum = (
        encoding.outcome_count,
        (encoding.mean_utility - utility) * encoding.outcome_count,
    )
    better_count = gain_sum = 0.0
    for quantile in encoding.utility_quantiles:
        better_count += outcomes_per_quantile * (quantile > utility)
        gain_sum += outcomes_per_quantile * max(quantile - utility, 0.0)
    for index in range(latest_index + 1):
        if observations[ROW_FIRST_OCCURRENCE, index] == index:
            excess = observations[ROW_UTILITY, index] - utility
            unseen_count -= 1
            excess_sum -= excess
            better_count -= excess > 0
            gain_sum -= max(excess, 0.0)
    divisor = max(unseen_count, 1.0)
    better_fraction = min(max(better_count, 0.0) / divisor, 1.0)
    return (
        math.sqrt(1 - unseen_count / encoding.outcome_count),
        excess_sum / divisor,
        math.sqrt(better_fraction),
        math.sqrt(min(max(gain_sum, 0.0) / divisor, 1.0)),
    )
