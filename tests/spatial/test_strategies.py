"""The traveller strategies, compared with the paper's cases and reference mean utilities."""

import math

import pytest

import convoy
from convoy.model import ConvoyModel
from convoy.protocol.events import OfferMade
from convoy.protocol.transcript import generate_transcript
from convoy.spatial.opponent_model.planning import MAX_OFFER_COUNT
from tests.support.spatial import (
    CONVOY_AGENT_CONFIG,
    MCS_CONFIG,
    load_spatial_scenario,
    run_and_select_agent,
    run_to_dataframe,
    run_until_settled,
)

#: A's (λ, γ) -> A's reason, A's offer count, the agreed (join y, t_m), and both arrival times.
PAPER_CASES = {
    (0.6, 1): ("partner accepted", 31, (180, 124.597), (429.000, 446.663)),
    (0.6, 0): ("no offer left", 42, None, (520.156, 530.013)),
    (0.8, 1): ("no offer left", 24, None, (524.867, 524.791)),
    (0.2, 0): ("accepted", 48, (204, 130.740), (444.388, 440.812)),
}


def assert_paper_cases(frame):
    runs = frame.groupby(["travellers.A.selfishness", "travellers.A.optimism"])
    for case, (reason, offers, expected_join, arrivals) in PAPER_CASES.items():
        run = runs.get_group(case)
        traveller_a = run.iloc[0]
        assert (traveller_a.reason, traveller_a.offers) == (reason, offers)
        assert list(run.arrival) == pytest.approx(arrivals, abs=1e-3)
        assert list(run.solo_arrival) == pytest.approx([520.156] * 2, abs=1e-3)
        assert traveller_a.outcome == ("deal" if expected_join else "conflict")
        if expected_join:
            assert (traveller_a.join_y, traveller_a.join_time) == pytest.approx(
                expected_join, abs=1e-3
            )


def test_shipped_scenario_reproduces_paper_cases():
    assert_paper_cases(convoy.run("forest"))


def test_example_file_reproduces_paper_cases(shared):
    assert_paper_cases(convoy.run(shared / "examples/forest.toml"))


def test_transcript_of_case_a_ends_with_reason():
    transcript = generate_transcript(
        run_until_settled(load_spatial_scenario("forest")).spatial_games[0]
    )
    assert [line for _, line in transcript][-4:] == [
        "A rejects: the join point is unreachable by the join time",
        "A offers to join at (200, 180) at time 124.6 and split at (400, 180) "
        "(utility 0.77 for itself)",
        "B accepts: utility 0.63 ≥ selfishness 0.60",
        "A is notified that its partner accepted",
    ]


def collect_offers_of_a(scenario):
    return run_until_settled(scenario).spatial_games[0].event_log.select_events(OfferMade, "A")


class AlwaysRejectAcceptor(convoy.TravellerAccept):
    def accepts(self, me, offer):
        return False


class IdealOfferBidder(convoy.TravellerOffers):
    def propose(self, me):
        return me.ideal_offer()


NON_CONCEDING_CONFIG = {
    "offers": IdealOfferBidder,
    "accept": AlwaysRejectAcceptor,
    "selfishness": 0,
}


def test_mcs_concedes_along_forest_boundary():
    traveller_a = {
        "offers": {"name": "mcs", "pace": [200, 0]},
        "selfishness": 0,
        "accept": AlwaysRejectAcceptor,
    }
    traveller_a |= {"source": [190, 200], "destination": [410, 200]}
    traveller_b = NON_CONCEDING_CONFIG | {"source": [300, 390], "destination": [300, 10]}
    scenario = load_spatial_scenario("forest", traveller_a, traveller_b)
    traveller = ConvoyModel(scenario).spatial_games[0].agents[0]
    traveller.me.sent.append(traveller.me.ideal_offer())
    traveller.me.received.append(traveller.partner.me.ideal_offer())
    second_offer = traveller.bidder.propose(traveller.me)
    assert (*second_offer.join, *second_offer.split) == pytest.approx((225, 375, 400, 200))


def test_mcs_quits_with_zero_pace():
    zero_pace_settings = {"offers": {"name": "mcs", "pace": 0}}
    assert list(
        run_to_dataframe(
            load_spatial_scenario("forest", zero_pace_settings, NON_CONCEDING_CONFIG)
        ).offers
    ) == [2, 2]


def test_uc_concedes_through_closed_bands_to_selfishness():
    uc_settings = {
        "offers": {"name": "uc", "concession": 0.1},
        "selfishness": 0.55,
        "accept": AlwaysRejectAcceptor,
    }
    utilities = [
        event.utility
        for event in collect_offers_of_a(
            load_spatial_scenario("forest", uc_settings, NON_CONCEDING_CONFIG)
        )
    ]
    bands = [(0.9, 1), (0.8, 0.9), (0.7, 0.8), (0.6, 0.7), (0.55, 0.6)]
    assert len(utilities) == len(bands)
    for utility, (min_utility, max_utility) in zip(utilities, bands, strict=True):
        assert min_utility - 1e-9 <= utility <= max_utility + 1e-9


def test_et_concedes_to_selfishness_until_deadline():
    et_settings = {"offers": "et", "selfishness": 0.8, "accept": AlwaysRejectAcceptor}
    scenario = load_spatial_scenario("forest", et_settings, NON_CONCEDING_CONFIG, rounds=5)
    assert [round(event.utility, 1) for event in collect_offers_of_a(scenario)] == [
        1,
        0.8,
        0.8,
        0.8,
        0.8,
    ]
    assert run_and_select_agent("A", scenario).reason[0] == "deadline"


@pytest.mark.parametrize("offers", ["mcs", "et", "uc", "pf", "foresight"])
def test_fully_selfish_travellers_agree_on_shared_ideal(offers):
    shared_settings = {
        "offers": offers,
        "selfishness": 1,
        "source": [100, 150],
        "destination": [500, 150],
    }
    assert list(
        run_to_dataframe(load_spatial_scenario("forest", shared_settings, shared_settings)).utility
    ) == pytest.approx([1, 1])


def test_only_full_information_is_marked_clairvoyant():
    frame = run_to_dataframe(
        load_spatial_scenario("forest", {"offers": "full-information"}, CONVOY_AGENT_CONFIG)
    )
    assert list(frame.clairvoyant) == [True, False]


@pytest.mark.parametrize(
    ("offers", "selfishness", "expected_mean"),
    [
        (MCS_CONFIG, 0.4, 0.160),
        ("et", 0.4, 0.237),
        ("uc", 0.4, 0.287),
        ("full-information", 0, 0.467),
    ],
)
def test_section_7_4_matches_reference_means(offers, selfishness, expected_mean):
    traveller_a = {"offers": offers, "selfishness": selfishness}
    utility = run_and_select_agent(
        "A", load_spatial_scenario("random-forests", traveller_a, repeats=1000, seed=7)
    ).utility
    assert abs(utility.mean() - expected_mean) < 2.5 * math.hypot(utility.sem(), 0.02)


@pytest.mark.parametrize(("slack", "min_difference"), [(20, 0.14), (10, 0.1), (0, 0.1)])
def test_pf_outperforms_mcs_for_any_slack(slack, min_difference):
    traveller_b = {"offers": {"name": "mcs", "slack": slack}}
    pf_utilities, mcs_utilities = (
        run_and_select_agent(
            "A",
            load_spatial_scenario(
                "random-forests", {"offers": offers}, traveller_b, repeats=400, seed=7
            ),
        ).utility
        for offers in ("pf", MCS_CONFIG)
    )
    assert (pf_utilities - mcs_utilities).mean() >= min_difference


def test_pf_reaches_deal_in_case_c():
    frame = run_and_select_agent(
        "A", load_spatial_scenario("forest", {"offers": "pf", "selfishness": 0.8}, repeats=200)
    )
    assert (frame.outcome == "deal").mean() >= 0.9


def test_convoy_agent_doubles_best_mcs_utility():
    frame = run_and_select_agent(
        "A", load_spatial_scenario("random-forests", CONVOY_AGENT_CONFIG, repeats=1000, seed=7)
    )
    assert frame.utility.mean() >= 0.42


def test_convoy_agent_quits_against_non_conceding_opponent():
    opponent_settings = {"offers": "et", "speed": 1.1}
    runs = list(
        load_spatial_scenario(
            "random-forests", CONVOY_AGENT_CONFIG, opponent_settings, seed=101, repeats=260
        ).iter_runs()
    )
    frame = (
        ConvoyModel([runs[104], runs[259]], record_events=False, step_to_arrival=False)
        .results()
        .query("agent == 'A'")
    )
    assert frame.offers.between(2, 2 * MAX_OFFER_COUNT).all()
    assert frame.utility.min() > -0.05


WIDE_TRIP_BOXES = {
    "source": {"x": [20, 170], "y": [30, 570]},
    "destination": {"x": [740, 880], "y": [30, 570]},
}


@pytest.mark.parametrize("role", ["A", "B"])
@pytest.mark.parametrize(
    ("source", "shared_settings"),
    [
        ("random-forests", {}),
        ("woods", WIDE_TRIP_BOXES | {"selfishness": 0.7}),
        ("platoon", {}),
        ("platoon", {"selfishness": 0.5}),
    ],
)
def test_strategies_reach_deals_on_all_map_types(source, shared_settings, role):
    def count_deals(offers):
        traveller_settings = [shared_settings | {"offers": offers}, shared_settings][
            :: 1 if role == "A" else -1
        ]
        return (
            run_and_select_agent(
                "A", load_spatial_scenario(source, *traveller_settings, repeats=60)
            ).outcome
            == "deal"
        ).sum()

    assert min(count_deals("uc"), count_deals("pf")) >= count_deals("full-information") / 2 > 0
    assert (
        min(count_deals({"name": "mcs", "slack": 5}), count_deals("et"), count_deals("foresight"))
        > 0
    )


def test_decisions_depend_only_on_observable_information():
    """Opponents that share only their first six offers receive identical responses."""
    script = (
        run_until_settled(load_spatial_scenario("forest", {"accept": AlwaysRejectAcceptor}))
        .spatial_games[0]
        .agents[1]
        .me.sent
    )

    class ScriptedBidder(convoy.TravellerOffers):
        late_offer_delay: float = 0

        def propose(self, me):
            offer = script[len(me.sent)]
            delay = self.late_offer_delay if len(me.sent) >= 6 else 0
            return offer._replace(
                join_time=offer.join_time + delay, split_time=offer.split_time + delay
            )

    def record_decisions(traveller_a, late_offer_delay, **private_settings):
        traveller_b = {
            "offers": {"name": ScriptedBidder, "late_offer_delay": late_offer_delay},
            "accept": AlwaysRejectAcceptor,
        } | private_settings
        model = ConvoyModel(
            load_spatial_scenario("forest", traveller_a | {"selfishness": 0.7}, traveller_b)
        )
        for _ in range(13):
            model.step()
        me = model.spatial_games[0].agents[0].me
        assert 4 <= len(me.received) <= 6
        events = model.spatial_games[0].event_log.events
        return [event for event in events if event.agent == "A"], me.position

    alternative_settings = {
        "source": [120, 260],
        "destination": [560, 230],
        "speed": 1.1,
        "optimism": 0.3,
    }
    # The convoy agent also sees the opponent's position and heading, so those stay the same.
    for traveller_a, visible_settings in (
        (CONVOY_AGENT_CONFIG, {"source": [100, 250]}),
        ({"offers": "pf"}, {}),
    ):
        assert record_decisions(traveller_a, 0) == record_decisions(
            traveller_a, 9, selfishness=0.1, **alternative_settings | visible_settings
        )
    clairvoyant_settings = {"offers": "full-information"}
    assert record_decisions(clairvoyant_settings, 0) != record_decisions(
        clairvoyant_settings, 9, selfishness=0.1, **alternative_settings
    )


@pytest.mark.parametrize("offers", ["uc", MCS_CONFIG, "pf"])
def test_defaults_are_robust_to_oversized_map(offers):
    document = dict(load_spatial_scenario("forest").document)
    del document["turn"]
    shared_settings = {"offers": offers, "selfishness": 0.4, "optimism": 0.5}
    frame = run_to_dataframe(
        load_spatial_scenario(
            document, shared_settings, shared_settings, **{"map.size": [20_000, 20_000]}
        )
    )
    assert frame.utility.min() > 0.4
