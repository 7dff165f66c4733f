"""Exact offer and response sequences of each bidder and acceptor."""

import pytest

import convoy
from tests.support.domains import ZERO_SUM_DOMAIN, make_scripted_negotiator, run_negotiation

NEVER_ACCEPTING_HARDLINER = {"offers": "hardliner", "accept": "never"}


def collect_offers(strategy, rounds=4, opponent=NEVER_ACCEPTING_HARDLINER, **settings):
    agent, _ = run_negotiation(
        {"offers": strategy, "accept": "never", **settings}, opponent, rounds
    )
    return agent.me.sent


@pytest.mark.parametrize(
    ("strategy", "expected_offers"),
    [
        ("hardliner", [10, 10, 10, 10]),
        ("boulware", [10, 10, 9, 7]),
        ("linear", [8, 6, 4, 2]),
        ("conceder", [6, 4, 2, 1]),
        ({"name": "time-dependent", "e": 1, "min": 0.5}, [9, 8, 7, 6]),
    ],
    ids=str,
)
def test_time_dependent_bidder_follows_concession_curve(strategy, expected_offers):
    assert collect_offers(strategy) == expected_offers


def test_time_dependent_bidder_stops_at_reservation_value():
    assert collect_offers("conceder", 30, reservation=0.62)[-1] == 7


def test_time_dependent_bidder_samples_within_band():
    assert set(collect_offers({"name": "hardliner", "band": 0.25}, 60)) == {8, 9, 10}


def test_random_bidder_offers_every_outcome():
    assert set(collect_offers("random", 200)) == set(range(11))


def test_tit_for_tat_reciprocates_concessions():
    opponent = {"offers": "linear", "accept": "never"}  # offers 2, 4, 6, 8
    assert collect_offers("tit-for-tat", opponent=opponent) == [10, 10, 8, 6]
    assert collect_offers("tit-for-tat", opponent=opponent, reservation=0.7) == [10, 10, 8, 7]
    assert collect_offers("tit-for-tat") == [10] * 4


@pytest.mark.parametrize(
    ("agent", "accepted_round"),
    [
        ({"accept": "never"}, None),
        ({"accept": {"name": "constant", "threshold": 0.6}}, 2),
        ({"accept": "constant"}, None),
        ({"accept": {"name": "time", "after": 0.35}}, 3),
        ({"accept": {"name": "time", "after": 1}}, 7),
        ({"accept": {"name": "time", "after": 0}, "reservation": 0.55}, 2),
        ({"accept": "next", "offers": "linear"}, 5),
        ({"accept": "next"}, None),
        ({"accept": {"name": "combi", "after": 0.35}}, 5),
        ({"accept": {"name": "combi", "after": 0.35}, "reservation": 0.55}, None),
    ],
    ids=str,
)
def test_acceptor_accepts_in_expected_round(agent, accepted_round):
    _, negotiator = run_negotiation(
        make_scripted_negotiator(1, 6, 2, 3, 4, 5, 1), NEVER_ACCEPTING_HARDLINER | agent, 7
    )
    assert (len(negotiator.me.received) if negotiator.outcome == "deal" else None) == accepted_round


def test_no_deal_pays_discounted_reservation_value():
    opener, second_mover = run_negotiation(
        NEVER_ACCEPTING_HARDLINER | {"reservation": 0.4, "discount": 0.5},
        NEVER_ACCEPTING_HARDLINER,
        3,
    )
    assert [len(negotiator.me.received) for negotiator in (opener, second_mover)] == [3, 3]
    assert opener.compute_payoff() == pytest.approx(0.4 * 0.5 ** (3 / 4))


def test_result_row_contains_agreement_and_distances():
    issue = {"values": list("abcd"), "evaluations": {"A": [10, 7, 4, 0], "B": [0, 8, 4, 10]}}
    negotiators = {
        "A": {"offers": {"name": "linear", "min": 0}},
        "B": {"accept": {"name": "time", "after": 0}},
    }
    runs = convoy.run({"rounds": 1, "domain": {"issues": {"x": issue}}, "negotiators": negotiators})
    expected = {"agreement": 2, "utility": 0.4, "welfare": 0.8, "opposition": 0.13**0.5}
    expected |= dict.fromkeys(["pareto_distance", "nash_distance", "kalai_distance"], 0.5)
    assert runs.iloc[0][list(expected)].to_dict() == pytest.approx(expected)


def test_result_rows_are_independent_of_batching():
    negotiators = {"A": {"offers": {"name": "linear", "band": 0.2}}, "B": {"offers": "random"}}
    document = {"repeats": 6, "rounds": 12, "domain": ZERO_SUM_DOMAIN, "negotiators": negotiators}
    scenario = convoy.load_scenario(document)
    batched_utilities = convoy.run(scenario).utility.tolist()
    individual_utilities = [
        utility
        for run in scenario.iter_runs()
        for utility in convoy.ConvoyModel([run]).results().utility
    ]
    assert batched_utilities == individual_utilities
    assert len(set(batched_utilities)) > 2
