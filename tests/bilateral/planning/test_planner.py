"""The default negotiator in whole negotiations."""

import copy
import pickle

import pytest

import convoy
from convoy.studies.negotiator.generated_domains import sample_domain
from tests.support.domains import make_scripted_negotiator, run_negotiation
from tests.support.negative_domain import make_negative_utility_document

PIE = {"pie": True}
DISCOUNTED = {"discount": 0.5, "reservation": 0.25}


def make_opponent(offers):
    return {"offers": offers, "accept": "next"}


def run_game(opener, responder, domain, rounds=100):
    negotiators = {"opener": opener, "responder": responder}
    scenario = convoy.load_scenario(
        {"rounds": rounds, "domain": domain, "negotiators": negotiators}
    )
    model = convoy.ConvoyModel(scenario, record_events=False)
    model.run_model()
    (game,) = model.negotiation_games
    assert game.error is None, game.error
    return game


def load_genius_domain(shared, name):
    document = {
        "domain": {"directory": str(shared / "data/genius/2013"), "include": [name]},
        "negotiators": {"opener": {}, "responder": {}},
    }
    (table,) = convoy.load_scenario(document).document["sweep"]["domain"]
    return table


def assert_offers_reach_best_received(me):
    for index, offer in enumerate(me.sent):
        earlier_offers = me.received[: index + (not me.opens)]
        floor = max((me.utilities[received] for received in earlier_offers), default=-1e9)
        assert me.utilities[offer] >= max(floor, me.reservation - 1e-12)


@pytest.mark.parametrize("keys", [{}, DISCOUNTED, {"reservation": 0.5}, {"cost": 0.005}])
def test_planner_agrees_with_itself_near_the_pareto_front(keys):
    distances = []
    for seed in range(30):
        game = run_game(keys, keys, sample_domain(seed, 5000))
        first, second = (agent.me.preferences.utilities for agent in game.agents)
        reservation = keys.get("reservation", 0)
        if ((first > reservation) & (second > reservation)).any():
            deal = game.agents[0].deal
            assert deal is not None, seed
            distances.append(game.outcome_space.compute_distances(first[deal], second[deal])[0])
    assert sum(distances) / len(distances) < 0.01


@pytest.mark.parametrize("offers", ["random", "conceder", "tit-for-tat", "planner"])
@pytest.mark.parametrize("keys", [{}, DISCOUNTED])
def test_planner_never_offers_less_than_the_best_received_offer(offers, keys):
    opponent = {"offers": offers, "accept": "never"}
    for seed in range(8):
        domain = sample_domain(seed, 5000)
        assert_offers_reach_best_received(run_game(keys, opponent, domain).agents[0].me)
        assert_offers_reach_best_received(run_game(opponent, keys, domain).agents[1].me)


@pytest.mark.parametrize("keys", [{}, DISCOUNTED])
def test_planner_decisions_do_not_depend_on_the_opponents_private_state(keys):
    """The opponent's offers are fixed, while its profile and its parameters change."""
    domain = sample_domain(6, 5000)
    opponent = {"offers": {"name": "linear", "min": 0.7, "band": 0.05}, "accept": "never"}
    original_opponent, original_agent = run_game(opponent, keys, domain).agents

    class ReplayingBidder(convoy.NegotiatorOffers):
        def propose(self, me):
            return original_opponent.me.sent[len(me.sent)]

    for issue in domain["issues"].values():
        issue["evaluations"]["opener"].reverse()
        issue["weights"]["opener"] = 1
    opponent = {"offers": ReplayingBidder, "accept": "never", "reservation": 0.9, "discount": 0.1}
    other_opponent, agent = run_game(opponent, keys, domain).agents
    assert list(other_opponent.me.utilities) != list(original_opponent.me.utilities)
    assert len(set(agent.me.sent)) > 2
    assert (agent.me.sent, agent.deal) == (original_agent.me.sent, original_agent.deal)
    assert not any(component.clairvoyant for component in agent.components)


@pytest.mark.parametrize("rounds", [100, 1000, 10_000])
def test_planner_waits_for_a_linear_opponent_on_the_pie(rounds):
    assert run_game(make_opponent("linear"), {}, PIE, rounds).agents[1].compute_payoff() > 0.97
    assert run_game({}, make_opponent("linear"), PIE, rounds).agents[0].compute_payoff() > 0.97


@pytest.mark.parametrize(
    ("name", "offers", "rounds", "role"),
    [
        ("Laptop", "conceder", 100, 1),
        *(("HouseKeeping", "linear", rounds, role) for rounds in (100, 1000) for role in (0, 1)),
    ],
)
def test_planner_matches_next_against_conceding_opponents(shared, name, offers, rounds, role):
    domain, payoffs = load_genius_domain(shared, name), []
    for table in ({}, make_opponent("boulware")):
        tables = [make_opponent(offers)] * 2
        tables[role] = table
        payoffs.append(run_game(*tables, domain, rounds).agents[role].compute_payoff())
    assert payoffs[0] >= 0.95 * payoffs[1]


@pytest.mark.parametrize("offers", ["hardliner", "random", "tit-for-tat"])
def test_planner_does_not_undercut_a_rejected_offer_on_wholesaler(shared, offers):
    game = run_game(
        {"offers": offers, "accept": "never"}, {}, load_genius_domain(shared, "Wholesaler")
    )
    assert_offers_reach_best_received(game.agents[1].me)


@pytest.mark.parametrize("rounds", [1, 2, 5])
def test_planner_accepts_an_offer_rather_than_returning_it(rounds):
    _, agent = run_negotiation(make_scripted_negotiator(*[9] * rounds), {}, rounds)
    assert agent.deal == 1
    assert 1 not in agent.me.sent


def test_planner_accepts_its_best_outcome_immediately():
    _, agent = run_negotiation(make_scripted_negotiator(10), {}, 50)
    assert (agent.deal, agent.me.sent) == (0, [])


@pytest.mark.parametrize(("reservation", "expected_deal"), [(0.3, 7), (0.31, None)])
def test_planner_accepts_the_last_offer_if_it_reaches_the_reservation(reservation, expected_deal):
    opponent = {"offers": make_scripted_negotiator(3)["offers"], "accept": "never"}
    issue = {"range": [0, 10], "evaluations": {"opener": [1, 0], "responder": [0, 1]}}
    game = run_game({"reservation": reservation}, opponent, {"issues": {"x": issue}}, 1)
    assert game.agents[0].deal == expected_deal


def test_planner_walks_away_from_a_hardliner_only_if_waiting_costs():
    opponent = {"offers": "hardliner", "accept": "never"}
    agent_with_cost = run_game(opponent, {"reservation": 0.5, "cost": 0.02}, PIE).agents[1]
    assert agent_with_cost.reason == "walked away"
    assert len(agent_with_cost.me.received) < 20
    assert len(run_game(opponent, {"reservation": 0.5}, PIE).agents[1].me.sent) == 100


@pytest.mark.parametrize("role", [0, 1])
def test_planner_walks_away_from_a_stalemate_after_ten_rounds_of_cost(role):
    tables = [make_opponent("hardliner")] * 2
    tables[role] = {"reservation": 0.3, "cost": 0.005}
    agent = run_game(*tables, PIE).agents[role]
    assert agent.reason == "walked away"
    assert agent.compute_payoff() == pytest.approx(0.3 - 10 * 0.005, abs=0.005)


@pytest.mark.parametrize("offers", ["boulware", "linear", "conceder"])
def test_planner_agrees_with_an_opponent_whose_reservation_is_higher(offers):
    agent = run_game(make_opponent(offers) | {"reservation": 0.4}, {}, PIE).agents[1]
    assert agent.deal is not None
    assert 0.5 <= agent.compute_payoff() <= 0.6 + 1e-9


@pytest.mark.parametrize("rounds", [1, 2, 3, 30])
@pytest.mark.parametrize(
    "keys", [{}, {"discount": 1e-300}, {"cost": 1e6}, {"reservation": 1}, {"discount": 0.99}]
)
@pytest.mark.parametrize(
    "domain",
    [
        PIE,
        {"generate": {"size": 997}},
        {"issues": {"x": {"values": ["only"], "evaluations": {"opener": [1], "responder": [1]}}}},
    ],
)
def test_planner_handles_extreme_settings(domain, keys, rounds):
    for agent in run_game(keys, keys, domain, rounds).agents:
        assert_offers_reach_best_received(agent.me)
        if agent.deal is not None:
            assert agent.me.utilities[agent.deal] >= agent.me.reservation - 1e-12


def test_planner_rejects_negative_utilities(tmp_path):
    domain = make_negative_utility_document(tmp_path)["domain"]
    assert run_game({}, {}, domain).agents[0].deal == 1
    assert run_game(make_opponent("hardliner"), {}, domain).agents[1].deal is None


def test_planner_continues_identically_in_a_copied_model():
    negotiators = {"opener": {}, "responder": {"opponent_model": "frequency"}}
    document = {"rounds": 30, "domain": sample_domain(5, 5000), "negotiators": negotiators}
    model = convoy.ConvoyModel(convoy.load_scenario(document))
    for _ in range(10):
        model.step()
    copies = copy.deepcopy(model), pickle.loads(pickle.dumps(model))
    assert model.running
    expected = model.results()
    assert all(model_copy.results().equals(expected) for model_copy in copies)


def test_perfect_estimator_predicts_the_planners_offers():
    agent_table = {"offers": "hardliner", "accept": {"estimator": "perfect"}}
    opponent = {"offers": "planner", "accept": "never", "opponent_model": "frequency"}
    domain = sample_domain(5, 5000)
    passive_agent = run_game(opponent, agent_table | {"accept": "never"}, domain, 30).agents[1]
    best_utility = max(passive_agent.me.utilities[offer] for offer in passive_agent.me.received)
    assert run_game(opponent, agent_table, domain, 30).agents[1].compute_payoff() == best_utility
