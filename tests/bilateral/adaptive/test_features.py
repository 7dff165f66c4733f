"""Compares each feature kernel with a direct NumPy calculation."""

import numpy as np
import pytest

from convoy.bilateral.adaptive.domain_encoding import MAX_GROUPS_PER_ISSUE, get_domain_encoding
from convoy.bilateral.adaptive.features import get_observation_schedule
from convoy.bilateral.adaptive.frequency_features import compute_predictive_moments
from convoy.bilateral.adaptive.offer_history import (
    GROUP_OFFER_COUNT,
    create_empty_history,
    record_observation,
)
from convoy.bilateral.adaptive.repetition_features import (
    compute_repetition_rates,
    compute_unseen_outcome_features,
)
from convoy.bilateral.adaptive.trend_features import compute_trend_features
from convoy.domain.generator import generate_domain
from convoy.domain.utility_index import UtilityIndex
from convoy.settings.domain import build_pie_profiles

PREFERENCES = UtilityIndex(generate_domain(60, seed=3)[0])
UTILITIES = PREFERENCES.utilities / PREFERENCES.max_utility
OFFERS = [7, 7, 31, 59, 7, 12, 31, 40]
LATEST_INDEX = len(OFFERS) - 1
OFFER_UTILITIES = UTILITIES[OFFERS]


@pytest.fixture(scope="module")
def history():
    history = create_empty_history(get_domain_encoding(PREFERENCES), len(OFFERS))
    for index, offer in enumerate(OFFERS):
        record_observation(
            history,
            get_domain_encoding(PREFERENCES),
            index,
            index + 1,
            offer,
            OFFER_UTILITIES[index],
            OFFER_UTILITIES[index],
        )
    return history


def test_predictive_moments_match_outcome_enumeration(history):
    sizes = [len(issue.values) for issue in PREFERENCES.profile.domain.issues]
    probabilities = np.ones(1)
    for size, values in zip(sizes, np.unravel_index(OFFERS, sizes), strict=True):
        counts = np.bincount(values, minlength=size) + 0.5 / size
        probabilities = np.outer(probabilities, counts / counts.sum()).ravel()
    mean = probabilities @ UTILITIES
    variance, third_moment = (probabilities @ (UTILITIES - mean) ** power for power in (2, 3))
    expected = mean - UTILITIES.mean(), variance**0.5, third_moment / (variance + 1e-3)
    actual = compute_predictive_moments(
        history.group_statistics[GROUP_OFFER_COUNT], get_domain_encoding(PREFERENCES), 1.0, 0.5, 1.0
    )
    assert actual == pytest.approx((*expected, np.log(probabilities @ probabilities)))


def test_trend_features_match_weighted_mean_and_ridge_regression(history):
    times = np.arange(1, LATEST_INDEX + 2) / (LATEST_INDEX + 1)
    moments = np.cov(times, OFFER_UTILITIES, aweights=times**2, bias=True)
    mean, deviation, _, slope, *_ = compute_trend_features(history.observations, LATEST_INDEX, 2.0)
    assert mean == pytest.approx(
        np.average(OFFER_UTILITIES, weights=times**2) - OFFER_UTILITIES[-1]
    )
    assert deviation == pytest.approx(moments[1, 1] ** 0.5)
    assert slope == pytest.approx(moments[0, 1] / (moments[0, 0] + 0.002))


def test_repetition_rates_count_new_and_recurring_offers(history):
    new_rate_root, recurrence_rate_root, latest_outcome_rate = compute_repetition_rates(
        history.observations, LATEST_INDEX, 0.0
    )
    assert (new_rate_root**2, recurrence_rate_root**2, latest_outcome_rate) == pytest.approx(
        (4 / 7, 2 / 7, 1 / 7)
    )


def test_unseen_outcome_features_exclude_received_offers(history):
    excess = np.delete(UTILITIES, OFFERS) - OFFER_UTILITIES[-1]
    expected = (5 / 60) ** 0.5, excess.mean(), (excess > 0).mean() ** 0.5
    actual = compute_unseen_outcome_features(
        history.observations, get_domain_encoding(PREFERENCES), LATEST_INDEX
    )
    assert actual == pytest.approx((*expected, excess.clip(0).mean() ** 0.5))


def test_history_size_is_bounded_for_any_deadline_and_domain():
    assert get_observation_schedule(100) == tuple(range(1, 100))
    for rounds in (101, 1000, 10**7):
        schedule = get_observation_schedule(rounds)
        assert (schedule[0], schedule[-1]) == (1, rounds - 1)
        assert len(schedule) < 300
    assert (
        len(get_domain_encoding(UtilityIndex(build_pie_profiles()[0])).group_scores)
        == MAX_GROUPS_PER_ISSUE
    )
