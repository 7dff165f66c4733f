"""The default traveller: its defaults, its negotiations and its behaviour in a fleet."""

import math

import pytest

import convoy
from convoy.model import ConvoyModel
from convoy.settings.errors import InputError
from tests.support.spatial import (
    assert_spatial_invariants,
    load_spatial_scenario,
    run_and_select_agent,
    run_to_dataframe,
    run_until_settled,
)

AGENT_LABEL = "foresight / optimal-stopping / adaptive"
PAPER_LABEL = "uc / selfishness / optimism"


class AlwaysRejectAcceptor(convoy.TravellerAccept):
    def accepts(self, me, offer):
        return False


class OfferRecordingModel(convoy.TravellerOpponentModel):
    def start(self, me):
        self.offers = []

    def update(self, me, offer):
        self.offers.append(offer)


def load_open_ground(traveller_a=None, traveller_b=None, **overrides):
    """Return two parallel trips of length 300 that are 10 apart, with a saving of 10%."""
    travellers = {
        "A": {"source": [50, 100], "destination": [350, 100]} | (traveller_a or {}),
        "B": {"source": [50, 110], "destination": [350, 110]} | (traveller_b or {}),
    }
    document = {"map": {"size": [400, 400], "convoy_saving": 0.1}, "travellers": travellers}
    return convoy.load_scenario(document, overrides)


def resolve_settings(**keys):
    return load_open_ground(keys).points[0].spatial_game.travellers[0]


@pytest.mark.parametrize(
    ("keys", "label", "selfishness", "partner", "opponent_model"),
    [
        ({}, AGENT_LABEL, 0, "heading", "trip"),
        ({"offers": "foresight"}, AGENT_LABEL, 0, "heading", "trip"),
        ({"selfishness": 0.3}, AGENT_LABEL, 0.3, "heading", "trip"),
        ({"partner": "nearest"}, AGENT_LABEL, 0, "nearest", "trip"),
        ({"optimism": 1}, "foresight / optimal-stopping / optimism", 0, "heading", "trip"),
        ({"offers": "uc"}, PAPER_LABEL, 0.4, "nearest", "none"),
        ({"offers": "pf"}, "pf / selfishness / optimism", 0.4, "nearest", "particle-filter"),
        (
            {"offers": "pf", "optimism": "adaptive"},
            "pf / selfishness / adaptive",
            0.4,
            "nearest",
            "particle-filter",
        ),
        (
            {"accept": AlwaysRejectAcceptor},
            "uc / AlwaysRejectAcceptor / optimism",
            0.4,
            "nearest",
            "none",
        ),
    ],
)
def test_defaults_follow_given_keys(keys, label, selfishness, partner, opponent_model):
    settings = resolve_settings(**keys)
    assert (settings.strategy_label, settings.selfishness) == (label, selfishness)
    assert (settings.partner.name, settings.opponent_model.name) == (partner, opponent_model)


@pytest.mark.parametrize(
    ("keys", "label"),
    [
        ({"offers": {"name": "pf", "particles": 50}}, "particle-filter(particles=50)"),
        ({"accept": {"particles": 50}}, "trip(particles=50)"),
        ({"offers": {"particles": 50}, "opponent_model": {"particles": 70}}, "trip(particles=70)"),
    ],
)
def test_particles_parameter_reaches_opponent_model(keys, label):
    assert resolve_settings(**keys).opponent_model.label == label


def test_incompatible_opponent_model_is_rejected():
    with pytest.raises(InputError, match="opponent_model: 'pf' requires 'particle-filter'"):
        resolve_settings(offers="pf", opponent_model="trip")


def test_opponent_model_is_updated_once_per_received_offer():
    keys = {"offers": "mcs", "accept": AlwaysRejectAcceptor, "opponent_model": OfferRecordingModel}
    me = run_until_settled(load_open_ground(keys, {"offers": "mcs"})).agents[0].me
    assert me.opponent_model.offers == me.received != []


def test_two_defaults_reach_closed_form_optimum_in_two_offers():
    frame = run_to_dataframe(load_open_ground())
    # Each traveller covers half of the lateral distance twice, at the best angle.
    optimal_saving = 0.1 * 300 - 10 * math.sqrt(1 - 0.9**2)
    assert frame.saving.tolist() == pytest.approx([optimal_saving] * 2, rel=0.005)
    assert frame.offers.tolist() == [2, 2]


def test_two_defaults_end_negotiation_without_loss_if_no_deal_is_rational():
    frame = run_to_dataframe(load_open_ground(None, {"destination": [50, 390]}))
    assert frame.offers.tolist() == [1, 1]
    assert frame.saving.tolist() == [0, 0]


def test_two_defaults_agree_on_narrow_road(shared):
    assert convoy.run(shared / "examples/narrow-road.toml").utility.min() > 0.95


@pytest.mark.parametrize("latency_turns", [0, 30, 100])
def test_two_defaults_never_lose_under_latency(latency_turns):
    scenario = load_spatial_scenario("radio", repeats=20, channel={"latency": 0.4 * latency_turns})
    model = run_until_settled(scenario)
    assert_spatial_invariants(model)
    utilities = model.results().utility
    assert utilities.min() >= 0
    assert utilities.mean() > 0


@pytest.mark.parametrize("source", ["random-forests", "platoon"])
@pytest.mark.parametrize("opponent_offers", ["uc", "mcs"])
def test_default_earns_nearly_as_much_as_clairvoyant(source, opponent_offers):
    def compute_mean_utility(offers):
        player = {"offers": offers, "selfishness": 0, "optimism": 0}
        scenario = load_spatial_scenario(source, player, {"offers": opponent_offers}, repeats=30)
        return run_and_select_agent("A", scenario).utility.mean()

    assert compute_mean_utility("foresight") > 0.9 * compute_mean_utility("full-information") > 0


def test_opening_offer_ignores_partner_destination_speed_and_selfishness():
    def get_opening_offer(traveller_b):
        model = ConvoyModel(load_open_ground(None, traveller_b, turn=0.2))
        model.step()
        return model.agents[0].me.sent[0]

    reference = get_opening_offer({})
    private_settings = {"destination": [200, 110], "speed": 0.8, "selfishness": 0.5}
    assert get_opening_offer(private_settings) == reference
    assert get_opening_offer({"source": [50, 120], "destination": [350, 120]}) != reference


@pytest.mark.parametrize("optimism", [0.5, 1])
def test_optimistic_traveller_keeps_moving_on_open_ground(optimism):
    keys = {"offers": "et", "accept": AlwaysRejectAcceptor, "selfishness": 0, "optimism": optimism}
    slow_conceder = keys | {"offers": {"name": "mcs", "pace": 0.01}}
    model = ConvoyModel(load_open_ground(slow_conceder, slow_conceder, turn=0.2))
    for _ in range(20):
        model.step()
    me = model.agents[0].me
    assert me.time == pytest.approx(4)
    assert me.position[0] - me.source[0] == pytest.approx(4, rel=0.01)


def test_heading_selector_prefers_aligned_neighbour_to_nearest():
    trips = {
        "east": ([50, 100], [350, 100]),
        "north": ([51, 100], [51, 390]),
        "east too": ([50, 115], [350, 115]),
    }
    travellers = {
        name: {"source": source, "destination": destination}
        for name, (source, destination) in trips.items()
    }
    frame = run_to_dataframe(load_open_ground(travellers=travellers))
    assert frame.partner.fillna("").tolist() == ["east too", "", "east"]
    assert frame.negotiations.tolist() == [1, 0, 1]


def test_default_fleet_approaches_optimum_without_negative_savings():
    scenario = convoy.load_scenario("fleet", {"repeats": 1})
    model = run_until_settled(scenario)
    assert_spatial_invariants(model)
    savings = model.results().saving
    assert savings.min() >= 0
    assert 0.7 < savings.sum() / convoy.compute_optimum(scenario).saving.sum() <= 1
