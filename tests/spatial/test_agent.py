"""Costs, movement and results, and the constraints that a traveller enforces on strategies."""

import math

import mesa
import pytest
from mesa.experimental.continuous_space import ContinuousSpace

import convoy
from convoy import Offer
from convoy.model import ConvoyModel
from tests.support.spatial import (
    assert_spatial_invariants,
    load_spatial_scenario,
    run_and_select_agent,
    run_to_dataframe,
    run_until_settled,
)

SOLO_COST = 200 + 2 * math.hypot(100, 125)
MIDPOINT_OFFER_COST = 200 + 2 * math.hypot(100, 50)


def create_traveller_state(**overrides):
    return ConvoyModel(load_spatial_scenario("forest", **overrides)).spatial_games[0].agents[0].me


def test_cost_and_utility_match_equations_1_and_2():
    me = create_traveller_state()
    assert (me.conflict_cost, me.best_cost) == pytest.approx((SOLO_COST, 400))
    midpoint_offer = me.offer((200, 200), (400, 200))
    assert me.cost(midpoint_offer) == pytest.approx(MIDPOINT_OFFER_COST)
    assert me.utility(midpoint_offer) == pytest.approx(
        (SOLO_COST - MIDPOINT_OFFER_COST) / (SOLO_COST - 400)
    )
    assert me.utility(me.ideal_offer()) == pytest.approx(1)


def test_travel_time_follows_route_around_forest():
    assert create_traveller_state().travel_time((300, 25)) == pytest.approx(
        math.hypot(100, 125) + 100
    )


@pytest.mark.parametrize(
    "offer",
    [
        Offer((200, 150), 99, (400, 150), 400),
        Offer((200, 150), 100, (400, 150), 299),
        Offer((250, 150), 900, (400, 150), 2000),
        Offer((200, 150), 100, (350, 150), 400),
        Offer((-5, 150), 900, (400, 150), 2000),
        Offer((200, 150), 100, (700, 150), 2000),
        Offer((math.nan, 150), 900, (400, 150), 2000),
        Offer((200, 150), math.nan, (400, 150), 2000),
        Offer((200, 150), math.inf, (400, 150), math.inf),
        Offer((200, 150), 100, (1e300, 150), 1e305),
    ],
)
def test_cost_is_infinite_for_infeasible_offer(offer):
    assert create_traveller_state().cost(offer) == math.inf


def test_convoy_saving_applies_only_to_convoy_time():
    me = create_traveller_state(**{"map.convoy_saving": 0.1})
    assert me.best_cost == pytest.approx(360)
    assert me.cost(me.offer((200, 150), (400, 150), slack=5)) == pytest.approx(405 - 20)


@pytest.mark.parametrize(("speed_a", "speed_b"), [(1, 0.9), (0.9, 1)])
def test_convoy_speed_is_minimum_speed_after_one_exchange(speed_a, speed_b):
    traveller_settings = ({"speed": speed, "selfishness": 0} for speed in (speed_a, speed_b))
    for traveller in (
        run_until_settled(load_spatial_scenario("forest", *traveller_settings))
        .spatial_games[0]
        .agents
    ):
        offer = traveller.me.sent[1]
        assert math.dist(offer.join, offer.split) / (offer.split_time - offer.join_time) == (
            pytest.approx(0.9)
        )


def test_stand_still_detour_equals_negotiation_time():
    traveller_a = run_and_select_agent(
        "A", load_spatial_scenario("forest", {"move": "stand-still", "selfishness": 0.8})
    ).iloc[0]
    assert traveller_a.outcome == "conflict"
    assert (
        traveller_a.detour
        == pytest.approx(traveller_a.offers * 0.4)
        == pytest.approx(traveller_a.arrival - SOLO_COST)
    )


def test_traveller_without_gain_skips_negotiation():
    frame = run_to_dataframe(load_spatial_scenario("forest", {"destination": [100, 300]}))
    assert list(frame.reason) == ["nothing to gain", "no partner"]
    assert list(frame.utility) == list(frame.offers) == [0, 0]
    assert list(frame.arrival) == pytest.approx([150, SOLO_COST])


def test_traveller_may_start_at_destination():
    assert (
        run_and_select_agent(
            "A", load_spatial_scenario("forest", {"destination": [100, 150]})
        ).arrival[0]
        == 0
    )


class DecreasingSelfishnessMovement(convoy.TravellerMove):
    def steer(self, me):
        me.selfishness -= 0.01
        return me.ideal_places[0], me.optimism


def test_strategy_may_change_selfishness_during_run():
    assert (
        run_and_select_agent("A", load_spatial_scenario("forest", {"selfishness": 0.8})).outcome[0]
        == "conflict"
    )
    assert (
        run_and_select_agent(
            "A",
            load_spatial_scenario(
                "forest", {"selfishness": 0.8, "move": DecreasingSelfishnessMovement}
            ),
        ).outcome[0]
        == "deal"
    )


class AlwaysAcceptAcceptor(convoy.TravellerAccept):
    def accepts(self, me, offer):
        return True


class DelayedAcceptor(convoy.TravellerAccept):
    rejection_count: int = 0

    def accepts(self, me, offer):
        return len(me.received) > self.rejection_count


class FixedOfferBidder(convoy.TravellerOffers):
    slack: float = 0

    def propose(self, me):
        me.selfishness = -1e6
        return me.offer([200, 200], [400, 200], self.slack)


class IntoForestMovement(convoy.TravellerMove):
    def steer(self, me):
        return (300, 200), 0.7


def test_traveller_enforces_movement_constraints():
    model = run_until_settled(
        load_spatial_scenario(
            "forest", {"move": IntoForestMovement}, {"accept": AlwaysAcceptAcceptor}
        )
    )
    assert_spatial_invariants(model)
    assert model.spatial_games[0].agents[1].outcome == "deal"
    assert len(model.spatial_games[0].agents[1].me.received) > 1


def test_deal_can_be_pragmatic_but_not_baseline_rational():
    traveller_a = {
        "offers": FixedOfferBidder,
        "accept": {"name": DelayedAcceptor, "rejection_count": 999},
        "move": "stand-still",
    }
    traveller_b = traveller_a | {"accept": {"name": DelayedAcceptor, "rejection_count": 150}}
    frame = run_to_dataframe(load_spatial_scenario("forest", traveller_a, traveller_b))
    assert list(frame.pragmatic_rational) == [True, True]
    assert list(frame.baseline_rational) == [False, False]
    assert list(frame.saving) == pytest.approx([SOLO_COST - MIDPOINT_OFFER_COST - 120] * 2)


def test_negotiation_ends_on_arrival():
    shared_settings = {
        "offers": FixedOfferBidder,
        "accept": {"name": DelayedAcceptor, "rejection_count": 9999},
        "optimism": 0,
    }
    model = run_until_settled(
        load_spatial_scenario("forest", shared_settings, shared_settings | {"optimism": 1})
    )
    assert_spatial_invariants(model)
    frame = model.results()
    assert list(frame.reason) == ["arrived", "partner quit"]
    assert frame.arrival[0] == pytest.approx(SOLO_COST)


class InvalidOfferBidder(convoy.TravellerOffers):
    def propose(self, me):
        return (200, 150)


def test_invalid_offer_fails_only_its_run():
    scenario = load_spatial_scenario(
        "forest", sweep={"travellers.A.offers": [InvalidOfferBidder, "uc"]}
    )
    frame = ConvoyModel(scenario.iter_runs()).results()
    assert list(frame.outcome) == ["error", "error", "deal", "deal"]
    assert "return me.offer(join, split) or None" in frame.error[0]


def test_mesa_space_tracks_traveller_positions():
    model = ConvoyModel(load_spatial_scenario("forest"))
    assert isinstance(model, mesa.Model)
    assert isinstance(model.space, ContinuousSpace)
    traveller_a, traveller_b = model.agents
    assert list(traveller_a.position) == [100, 150]
    while model.spatial_games[0].time < 200:
        model.step()
    assert 200 < traveller_a.position[0] < 400
    assert list(traveller_a.position) == pytest.approx(list(traveller_b.position))
    model.run_model()
    assert model.space.agent_positions.tolist() == [[500, 150], [500, 250]]
    assert model.spatial_games[0].time == pytest.approx(446.663, abs=0.4)
