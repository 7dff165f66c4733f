"""The decisions, thresholds and forecasts of the `adaptive` estimator."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import convoy
from convoy.bilateral.adaptive.features import get_observation_schedule
from convoy.bilateral.adaptive.offer_history import GROUP_OFFER_COUNT
from convoy.bilateral.strategies.optimal_stopping import OptimalStoppingAcceptor
from convoy.studies.stopping.evaluation import make_stopping_agent
from tests.support.domains import ZERO_SUM_DOMAIN, make_scripted_negotiator, run_negotiation

ADAPTIVE_AGENT = make_stopping_agent("adaptive")
RANDOM_AGENT = {"offers": "random", "accept": "never"}
GENERATED_DOMAIN = {"generate": {"size": 360, "seed": 7}}


def make_conceder(**bidder_parameters):
    return {
        "offers": {"name": "time-dependent", "band": 0.025} | bidder_parameters,
        "accept": "never",
    }


def record_decisions(opponent, rounds, domain=ZERO_SUM_DOMAIN, **payoff_settings):
    """Return (answer, threshold, forecast) per offer, and the state. The agent never accepts."""
    decisions = []

    class RecordingAcceptor(convoy.NegotiatorAccept):
        def start(self, me):
            self.delegate = OptimalStoppingAcceptor(estimator="adaptive")
            self.delegate.seed_stream = self.seed_stream
            self.delegate.start(me)

        def accepts(self, me, offer):
            answer = self.delegate.accepts(me, offer)
            decisions.append(
                (
                    answer,
                    self.delegate.get_acceptance_threshold(me)[1],
                    self.delegate.get_forecast_ranges(me),
                )
            )
            return False

    _, agent = run_negotiation(
        opponent,
        {"offers": "hardliner", "accept": RecordingAcceptor} | payoff_settings,
        rounds,
        domain,
    )
    return decisions, agent.me


def compute_mean_utilities(
    opponent, estimators, rounds, repeats, domain=GENERATED_DOMAIN, **payoff_settings
):
    sweep = {"negotiators.B": [make_stopping_agent(name) | payoff_settings for name in estimators]}
    document = {"repeats": repeats, "rounds": rounds, "domain": domain, "sweep": sweep}
    runs = convoy.run(document | {"negotiators": {"A": opponent, "B": {}}}).query("agent == 'B'")
    assert "error" not in set(runs.outcome)
    return runs.groupby("negotiators.B", sort=False).utility.mean().tolist()


def test_optimal_stopping_defaults_to_adaptive_and_is_not_clairvoyant():
    _, agent = run_negotiation(RANDOM_AGENT, {"accept": "optimal-stopping"}, 5)
    assert agent.acceptor.estimator.name == "adaptive"
    assert not agent.acceptor.clairvoyant


@settings(max_examples=15)
@given(st.lists(st.integers(0, 10), min_size=1, max_size=12))
def test_adaptive_ignores_future_offers(past_offers):
    low_future_decisions, high_future_decisions = (
        record_decisions(
            make_scripted_negotiator(*past_offers, *[future_offer] * 4), len(past_offers) + 4
        )[0]
        for future_offer in (0, 10)
    )
    assert low_future_decisions[: len(past_offers)] == high_future_decisions[: len(past_offers)]
    assert low_future_decisions != high_future_decisions


def test_adaptive_ignores_private_state_of_opponent():
    opponent = make_scripted_negotiator(0, 1, 1, 3, 2, 5, 4, 6)
    modified_domain = {
        "issues": {"x": {"range": [0, 10], "evaluations": {"A": [1, 0.3], "B": [1, 0]}}}
    }
    private_settings = {"reservation": 0.7, "discount": 0.2, "cost": 0.1}
    assert (
        record_decisions(opponent, 8)[0]
        == record_decisions(opponent | private_settings, 8, modified_domain)[0]
    )


@settings(max_examples=60)
@given(
    rounds=st.sampled_from([1, 2, 3, 10, 101, 102, 230]),
    discount=st.sampled_from([1, 0.9, 0.3, 1e-9]),
    reservation=st.sampled_from([0, 0.4, 0.95, 1]),
    cost=st.sampled_from([0, 0, 0.01, 50]),
    opponent=st.sampled_from([RANDOM_AGENT, make_conceder(e=0), make_conceder(e=2)]),
    domain=st.sampled_from([ZERO_SUM_DOMAIN, GENERATED_DOMAIN]),
)
def test_adaptive_thresholds_stay_within_payoff_bounds(
    rounds, discount, reservation, cost, opponent, domain
):
    payoff_settings = {"discount": discount, "reservation": reservation, "cost": cost}
    decisions, me = record_decisions(opponent, rounds, domain, **payoff_settings)
    answers, thresholds, forecasts = zip(*decisions, strict=True)
    max_threshold = max(discount ** (1 / (rounds + 1)) - cost, reservation)
    assert len(thresholds) == rounds
    assert reservation <= min(thresholds) <= max(thresholds) <= max_threshold + 1e-9
    assert thresholds[-1] == reservation
    if discount == 1 and not cost:
        assert convoy.WALK_AWAY not in answers
    for received_count, forecast_ranges in enumerate(forecasts, 1):
        assert len(forecast_ranges or ()) == rounds - received_count
        assert all(
            me.preferences.min_utility <= low <= high <= 1 for low, high in forecast_ranges or ()
        )


@pytest.mark.parametrize(
    "evaluations", [[[0, 0, 0]], [[1]], [[1, 1], [1]], [[1, 2]] * 16, [list(range(300)), [5, 1]]]
)
def test_adaptive_accepts_last_offer_on_degenerate_domains(evaluations):
    issues = {
        str(index): {
            "values": list(range(len(scores))),
            "evaluations": {"A": scores[::-1], "B": scores},
        }
        for index, scores in enumerate(evaluations)
    }
    decisions, _ = record_decisions(RANDOM_AGENT, 20, {"issues": issues})
    assert np.isfinite([threshold for _, threshold, _ in decisions]).all()
    assert decisions[-1][0] is True


def test_unscheduled_observation_updates_threshold_but_not_history():
    schedule = get_observation_schedule(1000)
    unscheduled_round = schedule[60] + 1
    offers = [1] * 1000
    offers[unscheduled_round - 1] = 10
    decisions, _ = record_decisions(make_scripted_negotiator(*offers), 1000)
    assert decisions[unscheduled_round - 1][1] != decisions[unscheduled_round - 2][1]
    _, agent = run_negotiation(make_scripted_negotiator(*offers), ADAPTIVE_AGENT, 1000)
    assert len(agent.me.received) == unscheduled_round
    history = agent.acceptor.estimator.value_estimator.history
    assert history.group_statistics[GROUP_OFFER_COUNT].sum() == 61


def test_adaptive_walks_away_from_hardliner_under_discount():
    _, agent = run_negotiation(
        make_conceder(e=0), ADAPTIVE_AGENT | {"reservation": 0.8, "discount": 0.2}, 100
    )
    assert agent.reason == "walked away"
    assert len(agent.me.received) <= 5


@pytest.mark.parametrize("rounds", [10, 100])
@pytest.mark.parametrize("domain", [{"pie": True}, GENERATED_DOMAIN], ids=["pie", "generated"])
def test_adaptive_is_near_optimal_against_random_bidder(domain, rounds):
    adaptive_utility, optimal_utility = compute_mean_utilities(
        RANDOM_AGENT, ["adaptive", "outcomes"], rounds, 600, domain
    )
    assert adaptive_utility > optimal_utility - 0.01


@pytest.mark.parametrize(
    "payoff_settings", [{}, {"discount": 0.6}, {"reservation": 0.6, "cost": 0.002}]
)
def test_adaptive_outperforms_gpr_uniform_against_conceders(payoff_settings):
    utility_differences = [
        np.subtract(
            *compute_mean_utilities(
                make_conceder(**bidder_parameters),
                ["adaptive", "gpr-uniform"],
                40,
                4,
                domain,
                **payoff_settings,
            )
        )
        for bidder_parameters in ({"e": 0.5, "min": 0.8}, {"e": 2, "min": 0.25})
        for domain in ({"generate": {"size": 240, "seed": seed}} for seed in range(30))
    ]
    assert np.mean(utility_differences) > 0.005


def test_forecast_ranges_cover_about_80_percent_of_offers():
    coverage_flags = []
    for seed in range(30):
        domain = {"generate": {"size": 240, "seed": seed}}
        decisions, me = record_decisions(make_conceder(e=1, min=seed / 33), 30, domain)
        for (low, high), offer in zip(decisions[9][2], me.received[10:], strict=True):
            coverage_flags.append(low <= me.utilities[offer] <= high)
    assert 0.7 < np.mean(coverage_flags) < 0.9


def test_custom_estimator_can_return_continuation_value():
    class ConstantEstimator(convoy.Estimator):
        def forecast(self, me):
            return 0.6

    for offers, expected_payoff in [((5, 6, 9), 0.6), ((5, 4, 1), 0.1)]:
        opponent = make_scripted_negotiator(*offers)
        _, agent = run_negotiation(opponent, make_stopping_agent(ConstantEstimator), 3)
        assert agent.compute_payoff() == pytest.approx(expected_payoff)
    high_reservation_agent = make_stopping_agent(ConstantEstimator) | {"reservation": 0.7}
    assert (
        run_negotiation(make_scripted_negotiator(5, 9, 9), high_reservation_agent, 3)[1].reason
        == "walked away"
    )


@pytest.mark.parametrize("offers", ["boulware", "linear", "conceder"])
def test_adaptive_acceptors_split_pie_evenly(offers):
    negotiator = ADAPTIVE_AGENT | {"offers": offers}
    for agent in run_negotiation(negotiator, negotiator, 100, {"pie": True}):
        assert agent.compute_payoff() == pytest.approx(0.5, abs=0.03)


def test_adaptive_is_no_worse_than_gpr_uniform_against_tit_for_tat():
    sweep = {
        "negotiators.B.accept.estimator": ["adaptive", "gpr-uniform"],
        "domain.generate.seed": list(range(100, 160)),
    }
    negotiators = {
        "A": {"offers": "tit-for-tat", "accept": "next"},
        "B": ADAPTIVE_AGENT | {"offers": "boulware"},
    }
    runs = convoy.run({"domain": GENERATED_DOMAIN, "negotiators": negotiators, "sweep": sweep})
    adaptive_utility, baseline_utility = (
        runs.query("agent == 'B'").groupby(next(iter(sweep))).utility.mean()
    )
    assert adaptive_utility >= baseline_utility
