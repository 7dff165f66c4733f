"""The network's input features, shared by training and inference.

An observation is a received offer at which the features are computed.
"""

import math
from typing import NamedTuple

import numpy as np

from convoy.bilateral.adaptive.domain_encoding import DomainEncoding, get_utility_scale
from convoy.bilateral.adaptive.frequency_features import compute_value_frequency_features
from convoy.bilateral.adaptive.mlp import Float32Vector
from convoy.bilateral.adaptive.offer_history import OfferHistory, record_observation
from convoy.bilateral.adaptive.repetition_features import (
    compute_lifetime_features,
    compute_repetition_rates,
    compute_unseen_outcome_features,
)
from convoy.bilateral.adaptive.trend_features import (
    FeatureTuple,
    compute_peak_features,
    compute_trend_features,
)
from convoy.domain.utility_index import UtilityIndex
from convoy.jit import Vector, jit_inline
from convoy.settings.cache import cache_by_size
from convoy.stopping.recurrence import compute_continuation_values, compute_discount_factors

#: The number of features in each group, in the order of `extract_features`.
FEATURE_GROUP_SIZES = {
    "time": 12,
    "random_baseline": 2,
    "trend": 43,
    "repetition": 22,
    "value_frequency": 22,
    "domain": 9,
}
FEATURE_COUNT = sum(FEATURE_GROUP_SIZES.values())
#: Round counts are capped at this value, because longer negotiations are rare in training.
MAX_ENCODED_ROUND_COUNT = 10_000


class EpisodeParameters(NamedTuple):
    """The parameters of one negotiation. Utilities are fractions of the maximum utility."""

    rounds: int
    reservation: float
    #: The discount factor of one round.
    round_discount: float
    cost: float
    #: The optimal threshold against a random bidder, indexed by the number of received offers.
    random_opponent_thresholds: Vector


@cache_by_size(weak_first_argument=True)
def get_episode_parameters(
    preferences: UtilityIndex, rounds: int, reservation: float, discount: float, cost: float
) -> EpisodeParameters:
    utility_scale, outside_options = (
        get_utility_scale(preferences),
        np.full(rounds + 1, float(reservation)),
    )
    discounts = compute_discount_factors(discount, rounds)
    random_thresholds, _ = compute_continuation_values(
        preferences.build_random_outcome_forecast(rounds), discounts, outside_options, float(cost)
    )
    return EpisodeParameters(
        rounds,
        reservation / utility_scale,
        discounts.item(1),
        cost / utility_scale,
        random_thresholds / utility_scale,
    )


@cache_by_size()
def get_observation_schedule(rounds: int) -> tuple[int, ...]:
    """Return the received offer counts at which to record an observation.

    Up to 100 rounds, every offer is observed except the last, whose threshold is the reservation
    value. Longer negotiations have one observation per 1% of the rounds, and more near the start
    and the end.
    """
    schedule, received_count = [], 1
    while received_count < rounds:
        schedule.append(received_count)
        received_count += 1 + min(
            received_count // 8, (rounds - received_count) // 8, (rounds - 1) // 100
        )
    return tuple(schedule)


def clip_continuation_value(value: float, parameters: EpisodeParameters) -> float:
    """Clip `value` between the reservation value and the maximum utility, one round later."""
    clipped_value = max(
        min(value + parameters.cost, parameters.round_discount),
        parameters.round_discount * parameters.reservation,
    )
    return clipped_value - parameters.cost


@jit_inline
def _compute_time_features(
    parameters: EpisodeParameters, received_count: int, utility: float
) -> FeatureTuple:
    """Return the `time` and `random_baseline` feature groups."""
    remaining_offers = max(parameters.rounds - received_count, 1)
    remaining_time = remaining_offers / (parameters.rounds + 1)
    return (
        1 - remaining_time,
        math.log(max(remaining_time, 1 / MAX_ENCODED_ROUND_COUNT)),
        math.log(min(received_count, MAX_ENCODED_ROUND_COUNT)),
        math.log(min(remaining_offers, MAX_ENCODED_ROUND_COUNT)),
        1 / received_count,
        1 / remaining_offers,
        min(parameters.reservation, 1.0),
        min(max(parameters.reservation - utility, 0.0), 1.0),
        math.sqrt(1 - parameters.round_discount**remaining_offers),
        math.sqrt(1 - parameters.round_discount),
        math.sqrt(min(parameters.cost * remaining_offers, 2.0)),
        math.sqrt(min(parameters.cost, 0.2)),
        min(parameters.random_opponent_thresholds[received_count], 1.0) - utility,
        math.tanh(20 * (parameters.random_opponent_thresholds[received_count] - utility)),
    )


@jit_inline
def extract_features(
    history: OfferHistory,
    encoding: DomainEncoding,
    parameters: EpisodeParameters,
    observation_index: int,
    received_count: int,
    offer: int,
    utility: float,
    peak_utility: float,
    features: Float32Vector,
) -> None:
    """Record `offer` in `history`, and write the feature vector to the start of `features`."""
    record_observation(
        history, encoding, observation_index, received_count, offer, utility, peak_utility
    )
    observations = history.observations
    # The exponents are floats, because numba compiles one specialization per integer literal.
    offer_features = (
        _compute_time_features(parameters, received_count, utility)
        + compute_peak_features(observations, observation_index, parameters.rounds - received_count)
        + compute_trend_features(observations, observation_index, 0.0)
        + compute_trend_features(observations, observation_index, 2.0)
        + compute_trend_features(observations, observation_index, 8.0)
        + compute_repetition_rates(observations, observation_index, 2.0)
        + compute_repetition_rates(observations, observation_index, 8.0)
        + compute_lifetime_features(observations, observation_index, parameters.rounds)
        + compute_unseen_outcome_features(observations, encoding, observation_index)
        + compute_value_frequency_features(history, encoding, observation_index, received_count)
    )
    for index in range(len(offer_features)):
        features[index] = offer_features[index]
    for index in range(len(encoding.domain_features)):
        features[len(offer_features) + index] = encoding.domain_features[index]
