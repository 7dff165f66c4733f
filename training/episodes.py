"""Simulated negotiations, with their features and the data for computing returns."""

from bisect import bisect
from collections.abc import Iterable, Iterator
from typing import Annotated, NamedTuple

import numba
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from convoy.bilateral.adaptive.domain_encoding import (
    DomainEncoding,
    get_domain_encoding,
    get_utility_scale,
)
from convoy.bilateral.adaptive.features import (
    FEATURE_COUNT,
    MAX_ENCODED_ROUND_COUNT,
    EpisodeParameters,
    extract_features,
    get_episode_parameters,
    get_observation_schedule,
)
from convoy.bilateral.adaptive.offer_history import OfferHistory, create_empty_history
from convoy.domain.utility_index import UtilityIndex
from convoy.jit import Indices, Matrix, Vector, jit_eager
from convoy.stopping.recurrence import Samples, compute_continuation_values
from training.domain_sampling import sample_profiles
from training.opponent_sampling import sample_opponent_offers

Float32Matrix = Annotated[NDArray[np.float32], numba.float32[:, ::1]]

EPISODES_PER_PROFILE = 12
#: The number of resampled offer sequences per episode, which estimate the control variate.
CONTROL_VARIATE_SAMPLE_COUNT = 16
#: The bin edges of the deadline distribution, and the cumulative probability of each bin.
DEADLINE_BIN_EDGES = (2, 8, 14, 80, 125, 1000, MAX_ENCODED_ROUND_COUNT)
DEADLINE_CUMULATIVE_PROBABILITIES = (0.06, 0.5, 0.64, 0.95, 0.992)


class Episode(NamedTuple):
    domain_encoding: DomainEncoding
    parameters: EpisodeParameters
    offers: Indices
    utilities: Vector
    #: The utilities of the resampled offer sequences, with one row per round.
    resampled_utilities: Matrix


class EpisodeBatch(NamedTuple):
    """Concatenated episodes."""

    #: Per observation: the features, and the offer's index in `utilities`.
    features: Float32Matrix
    offer_indices: Indices
    #: Per offer.
    utilities: Vector
    control_variates: Vector
    #: Per episode: the end index in `utilities`, and (reservation, round discount, cost).
    episode_ends: Indices
    episode_parameters: Matrix


def build_episode(preferences: UtilityIndex, offers: Indices, *payoff_parameters: float) -> Episode:
    """Build an episode from `offers[0]`. The remaining rows are resampled offer sequences.

    `payoff_parameters` are the reservation value, the discount and the cost.
    """
    parameters = get_episode_parameters(preferences, offers.shape[1], *payoff_parameters)
    utilities = preferences.utilities[offers] / get_utility_scale(preferences)
    return Episode(
        get_domain_encoding(preferences),
        parameters,
        offers[0].copy(),
        utilities[0],
        utilities[1:].T.copy(),
    )


def _sample_round_count(rng: Generator) -> int:
    bin_index = bisect(DEADLINE_CUMULATIVE_PROBABILITIES, rng.random())
    low, high = DEADLINE_BIN_EDGES[bin_index : bin_index + 2]
    return int(low * (high / low) ** rng.random())


def _sample_payoff_parameters(rng: Generator, rounds: int) -> tuple[float, float, float]:
    """Sample a reservation value, a discount and a cost."""
    if rng.random() < 0.72:
        return 0.0, 1.0, 0.0
    reservation = rng.uniform(0, 0.9) if rng.random() < 0.6 else 0.0
    discount = 1 - rng.random() ** 1.5 if rng.random() < 0.6 else 1.0
    cost = 10 ** rng.uniform(-2, 0.5) / rounds if rng.random() < 0.3 else 0.0
    return reservation, discount, cost


def sample_episodes(rng: Generator, domain_count: int) -> Iterator[Episode]:
    for _ in range(domain_count):
        first_preferences, second_preferences = map(UtilityIndex, sample_profiles(rng))
        for preferences, opponent_preferences in [
            (first_preferences, second_preferences),
            (second_preferences, first_preferences),
        ] * EPISODES_PER_PROFILE:
            rounds = _sample_round_count(rng)
            offers = sample_opponent_offers(
                rng, preferences, opponent_preferences, rounds, 1 + CONTROL_VARIATE_SAMPLE_COUNT
            )
            yield build_episode(preferences, offers, *_sample_payoff_parameters(rng, rounds))


@jit_eager
def compute_control_variates(episode: Episode) -> Vector:
    """Return each offer's value minus its expectation under the opponent's true distribution.

    The result has zero mean for any history. Subtracting it from a payoff therefore preserves the
    mean and reduces the variance.
    """
    parameters, resampled_utilities = episode.parameters, episode.resampled_utilities
    discounts = np.power(parameters.round_discount, np.arange(parameters.rounds + 1))
    outside_options = np.full(parameters.rounds + 1, parameters.reservation)
    forecast = Samples(resampled_utilities, np.ones((1, resampled_utilities.shape[1])))
    thresholds = compute_continuation_values(forecast, discounts, outside_options, parameters.cost)[
        0
    ][1:]
    control_variates = np.maximum(episode.utilities, thresholds)
    for offer_index in range(parameters.rounds):
        for utility in resampled_utilities[offer_index]:
            control_variates[offer_index] -= (
                max(utility, thresholds[offer_index]) / resampled_utilities.shape[1]
            )
    return control_variates


@jit_eager
def _extract_episode_features(
    episode: Episode, history: OfferHistory, schedule: Indices, features: Float32Matrix
) -> None:
    previous_count = 0
    for observation_index, received_count in enumerate(schedule):
        offer, utility = episode.offers[received_count - 1], episode.utilities[received_count - 1]
        peak_utility = episode.utilities[previous_count:received_count].max()
        extract_features(
            history,
            episode.domain_encoding,
            episode.parameters,
            observation_index,
            received_count,
            offer,
            utility,
            peak_utility,
            features[observation_index],
        )
        previous_count = received_count


def build_episode_batch(episodes: Iterable[Episode]) -> EpisodeBatch:
    features, offer_indices, utilities, control_variates, episode_ends, payoff_parameters = (
        [],
        [],
        [],
        [],
        [0],
        [],
    )
    for episode in episodes:
        parameters, schedule = (
            episode.parameters,
            np.array(get_observation_schedule(episode.parameters.rounds)),
        )
        features.append(np.empty((len(schedule), FEATURE_COUNT), np.float32))
        _extract_episode_features(
            episode,
            create_empty_history(episode.domain_encoding, len(schedule)),
            schedule,
            features[-1],
        )
        offer_indices.append(episode_ends[-1] + schedule - 1)
        utilities.append(episode.utilities)
        control_variates.append(compute_control_variates(episode))
        episode_ends.append(episode_ends[-1] + parameters.rounds)
        payoff_parameters.append(
            (parameters.reservation, parameters.round_discount, parameters.cost)
        )
    return EpisodeBatch(
        np.concatenate(features),
        np.concatenate(offer_indices),
        np.concatenate(utilities),
        np.concatenate(control_variates),
        np.array(episode_ends[1:]),
        np.array(payoff_parameters),
    )
