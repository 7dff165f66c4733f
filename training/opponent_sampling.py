"""Offer sequences of synthetic opponents that neither react nor accept."""

import math

import numpy as np
from numpy.random import Generator

from convoy.bilateral.concession_schedule import ConcessionSchedule
from convoy.domain.utility_index import UtilityIndex
from convoy.jit import Indices

RANDOM_OPPONENT_FRACTION = 0.1
#: The fraction that sample among all outcomes above their target, as many ANAC agents do.
SATISFICING_OPPONENT_FRACTION = 0.1


def _sample_concession_schedule(
    rng: Generator, opponent_preferences: UtilityIndex, rounds: int
) -> ConcessionSchedule:
    standard_exponent = (0.0, 0.0, 0.2, 0.5, 0.5, 1.0, 1.0, 2.0, 2.0)[rng.integers(9)]
    exponent = standard_exponent if rng.random() < 0.75 else math.exp(rng.normal(-0.4, 1.1))
    final_target = (
        rng.uniform(0.65, 0.95) if rng.random() < 0.57 else max(rng.uniform(-0.15, 0.65), 0)
    )
    band = 0.025 if rng.random() < 0.68 else (0.0, rng.uniform(0, 0.06))[rng.integers(2)]
    return ConcessionSchedule(opponent_preferences, rounds, exponent, final_target, band, 0.0)


def _sample_indices(
    rng: Generator, start_indices: Indices, stop_indices: Indices | int, shape: tuple[int, ...]
) -> Indices:
    return start_indices + (rng.random(shape) * (stop_indices - start_indices)).astype(np.int64)


def sample_opponent_offers(
    rng: Generator,
    preferences: UtilityIndex,
    opponent_preferences: UtilityIndex,
    rounds: int,
    sequence_count: int,
) -> Indices:
    """Sample one opponent, and return `sequence_count` rows of its offers."""
    shape = sequence_count, rounds
    mixture_draw, outcome_count = rng.random(), len(opponent_preferences.utilities)
    if mixture_draw < RANDOM_OPPONENT_FRACTION:
        return rng.integers(outcome_count, size=shape)
    schedule = _sample_concession_schedule(rng, opponent_preferences, rounds)
    start_indices, stop_indices = schedule.start_indices[:rounds], schedule.stop_indices[:rounds]
    if mixture_draw > RANDOM_OPPONENT_FRACTION + SATISFICING_OPPONENT_FRACTION:
        return opponent_preferences.order[_sample_indices(rng, start_indices, stop_indices, shape)]
    if rng.random() < 0.25:  # the target is low from the first round
        start_indices = np.minimum(start_indices, start_indices[rng.integers(rounds)])
    # Simulate opponent modelling: offer the sampled candidate that is best for the agent.
    candidates = opponent_preferences.order[
        _sample_indices(rng, start_indices, outcome_count, ((1, 1, 2, 5)[rng.integers(4)], *shape))
    ]
    best_candidates: Indices = np.take_along_axis(
        candidates, preferences.utilities[candidates].argmax(axis=0)[None], 0
    )[0]
    return best_candidates
