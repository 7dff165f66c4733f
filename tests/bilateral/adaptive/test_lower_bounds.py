"""The lower bounds that keep the `adaptive` estimator from stopping early at long deadlines."""

import math

import numpy as np
import pytest

from convoy.bilateral.adaptive.domain_encoding import get_domain_encoding
from convoy.bilateral.adaptive.features import EpisodeParameters
from convoy.bilateral.adaptive.lower_bounds import compute_repetition_bound, compute_trend_bound
from convoy.bilateral.adaptive.offer_history import ROW_RECEIVED_COUNT, ROW_UTILITY
from convoy.studies.stopping.evaluation import make_stopping_agent
from tests.support.domains import make_scripted_negotiator, run_negotiation

ADAPTIVE_AGENT = make_stopping_agent("adaptive")
PIE_DOMAIN = {"pie": True}


def compute_bound_from_utilities(utilities, rounds=100, round_discount=1.0, cost=0.0):
    observations = np.zeros((8, len(utilities)))
    observations[ROW_RECEIVED_COUNT] = np.arange(1, len(utilities) + 1)
    observations[ROW_UTILITY] = utilities
    return compute_trend_bound(observations, len(utilities) - 1, rounds, round_discount, cost)


@pytest.mark.parametrize(
    ("slope", "round_discount", "cost", "expected_bound"),
    [
        (0.008, 1.0, 0.0, 0.8),
        (0.008, 1.0, 0.002, 0.8 - 60 * 0.002),
        (0.008, 0.999, 0.0, 0.8 * 0.999**60),
        (0.008, 0.5, 0.0, 0.5 * 41 * 0.008),
        (0.02, 1.0, 0.0, 1.0),
    ],
)
def test_trend_bound_extrapolates_exact_line(slope, round_discount, cost, expected_bound):
    bound = compute_bound_from_utilities(slope * np.arange(1, 41), 100, round_discount, cost)
    assert bound == pytest.approx(expected_bound, abs=1e-6)


@pytest.mark.parametrize(
    "utilities",
    [[0.1, 0.2, 0.3], [0.4] * 40, np.linspace(0.9, 0.1, 40)]
    + [[0.2] * (40 - length) + [0.8] * length for length in (1, 4, 8, 20)],
    ids=["short", "constant", "falling", "step-1", "step-4", "step-8", "step-20"],
)
def test_trend_bound_is_absent_without_significant_rise(utilities):
    assert compute_bound_from_utilities(utilities) == -math.inf


def test_trend_bound_is_rare_for_random_offers():
    sequences = np.random.default_rng(0).random((50, 99))
    finite_count = sum(
        math.isfinite(compute_bound_from_utilities(utilities[:length]))
        for utilities in sequences
        for length in range(1, 100)
    )
    assert finite_count <= 2


def test_repetition_bound_matches_closed_form():
    _, agent = run_negotiation(make_scripted_negotiator(5), ADAPTIVE_AGENT, 1)
    encoding = get_domain_encoding(agent.me.preferences)
    parameters = EpisodeParameters(99, 0.3, 0.99, 0.001, np.zeros(0))
    # The utilities 0, 0.1, ..., 1 have mean 0.5 and variance 0.1. The time is 0.25.
    value_after_change = 0.5 + 0.5 * math.sqrt(0.1)
    for utility, stopping_value in ((0.4, 0.4), (0.1, 0.3)):
        assert compute_repetition_bound(encoding, parameters, 25, 5, utility) == pytest.approx(
            0.99 * (0.98 * stopping_value + 0.02 * value_after_change) - 0.001
        )
    assert compute_repetition_bound(encoding, parameters, 25, 1, 0.4) == -math.inf
    assert compute_repetition_bound(encoding, parameters, 90, 5, 0.4) == -math.inf


@pytest.mark.parametrize("rounds", [10, 100, 1_000, 10_000])
@pytest.mark.parametrize("accept", ["never", "next"])
def test_adaptive_earns_last_offer_of_linear_opponent_on_pie(accept, rounds):
    opponent = {"offers": "linear", "accept": accept}
    _, agent = run_negotiation(opponent, ADAPTIVE_AGENT, rounds, PIE_DOMAIN)
    assert agent.compute_payoff() == pytest.approx(rounds / (rounds + 1), abs=1e-4)


@pytest.mark.parametrize("rounds", [100, 1_000, 10_000])
@pytest.mark.parametrize(("offers", "exponent"), [("boulware", 5), ("conceder", 0.5)])
def test_adaptive_follows_curved_concession_on_pie(offers, exponent, rounds):
    opponent = {"offers": offers, "accept": "never"}
    _, agent = run_negotiation(opponent, ADAPTIVE_AGENT, rounds, PIE_DOMAIN)
    assert agent.compute_payoff() == pytest.approx((rounds / (rounds + 1)) ** exponent, abs=2e-3)


@pytest.mark.parametrize("rounds", [100, 1_000, 10_000])
def test_adaptive_waits_through_repeated_opening_offer_under_discount(rounds):
    opening_count = rounds // 20
    opponent = make_scripted_negotiator(*[3] * opening_count, *[10] * (rounds - opening_count))
    _, agent = run_negotiation(opponent, ADAPTIVE_AGENT | {"discount": 0.5}, rounds)
    assert agent.compute_payoff() == pytest.approx(0.5 ** ((opening_count + 1) / (rounds + 1)))


@pytest.mark.parametrize("rounds", [100, 1_000, 10_000])
def test_adaptive_limits_discount_loss_against_hardliner(rounds):
    opponent = make_scripted_negotiator(*[5] * rounds)
    _, agent = run_negotiation(opponent, ADAPTIVE_AGENT | {"discount": 0.25}, rounds)
    assert agent.compute_payoff() == pytest.approx(0.5, abs=0.1 * math.sqrt(0.1) + 0.5 / rounds)
