"""The stopping recurrence, against published values, closed forms and brute force."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

import convoy
from convoy.stopping.fixed_threshold import compute_fixed_threshold_value, find_best_fixed_threshold
from convoy.stopping.recurrence import Intervals, Normals, Samples, Spread, compute_prefix_sums
from tests.support.scenarios import get_error_message

PUBLISHED_ROUND_COUNTS = [1, 2, 3, 4, 5, 10, 100, 200]
UTILITIES = st.integers(0, 10).map(lambda tenths: tenths / 10)


def test_thresholds_uniform_match_figure_3():
    published = [0.5, 0.625, 0.6953, 0.7417, 0.7751, 0.8611, 0.9812, 0.9903]
    values = convoy.thresholds(rounds=200)
    assert values[PUBLISHED_ROUND_COUNTS].round(4).tolist() == published
    assert values[1:] == pytest.approx((1 + values[:-1] ** 2) / 2)


def test_thresholds_england_match_figure_3(shared):
    directory = shared / "data/genius/2010/EnglandZimbabwe"
    england_profile = convoy.load_profile(
        directory / "England.xml", directory / "EnglandZimbabwe_domain.xml"
    )
    published = [0.5734, 0.6449, 0.6855, 0.7134, 0.7344, 0.7953, 0.9338, 0.9586]
    assert (
        convoy.thresholds(england_profile.utilities(), rounds=200)[PUBLISHED_ROUND_COUNTS]
        .round(4)
        .tolist()
        == published
    )


def compute_brute_force_value(offers, received_count, cost, discount, reservation):
    """Return the maximum expected utility after `received_count` offers, discounted to that step.

    Enumerates every policy, which maps each round and offer to accept, walk away or wait.
    """
    rounds = len(offers)
    discount_factors = discount ** ((np.arange(rounds + 1) - received_count) / (rounds + 1))
    remaining_offers = offers[received_count:]
    max_value = reservation
    for policy in product(
        *(
            product(("accept", "walk away", "wait"), repeat=len(samples))
            for samples in remaining_offers
        )
    ):
        payoffs = []
        for draws in product(*(range(len(samples)) for samples in remaining_offers)):
            actions = [policy[index][draw] for index, draw in enumerate(draws)]
            final_index = next(
                (index for index, action in enumerate(actions) if action != "wait"),
                len(actions) - 1,
            )
            value = (
                remaining_offers[final_index][draws[final_index]]
                if actions[final_index] == "accept"
                else reservation
            )
            payoffs.append(
                discount_factors[received_count + final_index + 1] * value
                - cost * (final_index + 1) * discount ** (-received_count / (rounds + 1))
            )
        max_value = max(max_value, sum(payoffs) / len(payoffs))
    return max_value


@settings(max_examples=50)
@given(
    offers=st.lists(st.tuples(UTILITIES, UTILITIES), min_size=1, max_size=3),
    cost=st.sampled_from([0, 0.02, 0.15]),
    discount=st.sampled_from([1, 0.8, 0.2]),
    reservation=st.sampled_from([0, 0.3, 0.6]),
)
def test_thresholds_match_brute_force(offers, cost, discount, reservation):
    rounds = len(offers)
    forecast = Samples(np.array(offers), np.ones((1, 2)))
    actual = convoy.thresholds(
        forecast, rounds, cost=cost, discount=discount, reservation=reservation
    )
    expected = [
        compute_brute_force_value(offers, k, cost, discount, reservation) for k in range(rounds)
    ]
    assert actual[::-1] == pytest.approx([*expected, reservation], abs=1e-12)


def test_intervals_follow_proposition_4_1():
    # From the last offer backwards, the continuation value is below, inside, above and below the
    # interval.
    forecast = Intervals(np.array([0.8, 0.1, 0.2, 0.2]), np.array([1.0, 0.3, 1.0, 0.6]))
    assert convoy.thresholds(forecast, 4) == pytest.approx([0, 0.4, 0.625, 0.625, 0.9])


def test_thresholds_with_perfect_information_equal_max_remaining_offer():
    offers = np.array([0.2, 0.9, 0.4, 0.6, 0.1])
    assert convoy.thresholds(Intervals(offers, offers), 5).tolist() == [0, 0.1, 0.6, 0.6, 0.9, 0.9]


@given(st.lists(UTILITIES, min_size=1, max_size=8), UTILITIES, UTILITIES, UTILITIES)
def test_spread_uses_outcomes_in_interval_or_nearest_outcome(
    utilities, first_bound, second_bound, floor
):
    ascending, (low, high) = (
        np.sort(utilities),
        sorted([first_bound * 0.99, second_bound * 0.99 + 0.004]),
    )
    distances = np.maximum(np.maximum(low - ascending, ascending - high), 0)
    expected_utilities = (
        ascending[distances == 0] if (distances == 0).any() else ascending[[distances.argmin()]]
    )
    forecast = Spread(ascending, compute_prefix_sums(ascending), np.array([low]), np.array([high]))
    actual = convoy.thresholds(forecast, 1, reservation=floor)[1]
    assert actual == pytest.approx(np.maximum(expected_utilities, floor).mean())


def test_normals_weight_outcomes_by_density_without_underflow():
    levels, counts = np.array([0.2, 0.5, 0.6]), np.array([1.0, 3.0, 2.0])

    def compute_value(mean, deviation):
        forecast = Normals(levels, counts, np.array([mean]), np.array([deviation]))
        return convoy.thresholds(forecast, 1, reservation=0.3)[1]

    weights = counts * norm.pdf(levels, 0.4, 0.15)
    assert compute_value(0.4, 0.15) == pytest.approx(np.average([0.3, 0.5, 0.6], weights=weights))
    assert compute_value(1.0, 0.001) == pytest.approx(0.6)


@pytest.mark.parametrize(
    ("rounds", "expected_threshold", "expected_value"), [(2, 0.333, 0.593), (100, 0.948, 0.969)]
)
def test_find_best_fixed_threshold_matches_section_3_4(rounds, expected_threshold, expected_value):
    threshold = find_best_fixed_threshold(rounds)
    assert (round(threshold, 3), round(compute_fixed_threshold_value(threshold, rounds), 3)) == (
        expected_threshold,
        expected_value,
    )


@pytest.mark.parametrize(
    "arguments",
    [
        {"rounds": -1},
        {"rounds": 2.5},
        {"rounds": 10**9},
        {"cost": -1},
        {"discount": 0},
        {"reservation": float("nan")},
        {"utilities": []},
        {"utilities": [0.5, float("inf")]},
        {"utilities": ["high"]},
    ],
    ids=str,
)
def test_thresholds_error_names_invalid_argument(arguments):
    assert get_error_message(convoy.thresholds, **arguments).startswith(
        f"{next(iter(arguments))}: "
    )
