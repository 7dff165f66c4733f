"""Validation of the values that users' components return."""

import math

import numpy as np
import pytest

import convoy
from convoy.stopping.recurrence import Intervals

SCENARIOS = {"negotiators": ("job-offer", "candidate"), "travellers": ("forest", "B")}


def run_component(agent_kind, key, base, method_name, function, agent_name=None):
    """Run a shipped scenario with one custom component, and return its agent's row."""
    scenario_name, default_agent_name = SCENARIOS[agent_kind]
    agent_name = agent_name or default_agent_name
    component = type("Custom", (base,), {method_name: staticmethod(function)})
    if base is convoy.Estimator:
        component = {"name": "optimal-stopping", "estimator": component}
    overrides = {"sweep": {}, f"{agent_kind}.{agent_name}.{key}": component}
    model = convoy.ConvoyModel(convoy.load_scenario(scenario_name, overrides))
    return model.results().set_index("agent").loc[agent_name]


def run_acceptor(agent_kind, value):
    base = convoy.TravellerAccept if agent_kind == "travellers" else convoy.NegotiatorAccept
    return run_component(agent_kind, "accept", base, "accepts", lambda me, offer: value)


@pytest.mark.parametrize("agent_kind", SCENARIOS)
@pytest.mark.parametrize("value", ["reject", "quit", None, 0, 1, 0.3, [], np.array([True])])
def test_acceptor_non_boolean_gives_error_row(agent_kind, value):
    row = run_acceptor(agent_kind, value)
    assert row.outcome == "error"
    assert f"accepts returned {value!r}" in row.error


@pytest.mark.parametrize("agent_kind", SCENARIOS)
def test_acceptor_numpy_boolean_equals_python_boolean(agent_kind):
    for value in (True, False):
        row = run_acceptor(agent_kind, np.bool_(value))
        assert row.equals(run_acceptor(agent_kind, value))
        assert (row.reason == "accepted") == value


@pytest.mark.parametrize("agent_kind", SCENARIOS)
def test_acceptor_walk_away_ends_negotiation(agent_kind):
    row = run_acceptor(agent_kind, convoy.WALK_AWAY)
    assert (row.outcome, row.reason) == ("conflict", "walked away")


@pytest.mark.parametrize("value", [True, False, 1.0, "1", -1, 10**9])
def test_negotiator_bidder_invalid_index_gives_error_row(value):
    base = convoy.NegotiatorOffers
    row = run_component("negotiators", "offers", base, "propose", lambda me: value)
    assert f"propose returned {value!r}" in row.error


def test_traveller_bidder_nan_gives_error_row():
    def propose(me):
        return me.ideal_offer(slack=math.nan)

    row = run_component("travellers", "offers", convoy.TravellerOffers, "propose", propose)
    assert "expected no NaN" in row.error


@pytest.mark.parametrize("value", [False, 0, (), (5, 5), ((math.nan, 5), 1), ((5, 5), 2)])
def test_mover_invalid_steering_gives_error_row(value):
    row = run_component("travellers", "move", convoy.TravellerMove, "steer", lambda me: value)
    assert f"steer returned {value!r}" in row.error


@pytest.mark.parametrize("value", [math.nan, True, "high", None])
def test_estimator_invalid_forecast_gives_error_row(value):
    row = run_component("negotiators", "accept", convoy.Estimator, "forecast", lambda me: value)
    assert f"forecast returned {value!r}" in row.error


def test_estimator_nan_distribution_gives_error_row():
    def forecast(me):
        return Intervals(np.zeros(me.remaining_offers), np.full(me.remaining_offers, math.nan))

    row = run_component("negotiators", "accept", convoy.Estimator, "forecast", forecast)
    assert "contains NaN" in row.error


@pytest.mark.parametrize("value", [[], ["A"], {}, 0, "A"])
def test_partner_selector_invalid_neighbour_gives_error_row(value):
    def choose(me, neighbours):
        return value

    row = run_component("travellers", "partner", convoy.PartnerChoice, "choose", choose, "A")
    assert f"choose returned {value!r}" in row.error
