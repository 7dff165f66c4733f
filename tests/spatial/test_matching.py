"""Partner matching in games with more than two travellers."""

import convoy
from tests.support.spatial import (
    assert_spatial_invariants,
    load_spatial_scenario,
    run_to_dataframe,
    run_until_settled,
)


def load_crowd_scenario(**overrides):
    settings = {f"travellers.hikers.{key}": value for key, value in overrides.items()}
    return load_spatial_scenario("crowd", **{"travellers.hikers.count": 120} | settings)


def test_matching_is_symmetric_and_exclusive():
    model = run_until_settled(load_crowd_scenario())
    assert_spatial_invariants(model)
    deals = model.results().query("outcome == 'deal'")
    partners = dict(zip(deals.member, deals.partner_member, strict=True))
    assert len(partners) > 80
    assert all(partners[partner] == member for member, partner in partners.items())


def test_matching_retries_with_distinct_partners():
    game = run_until_settled(
        load_crowd_scenario(selfishness=0.9, partner={"name": "random", "attempts": 3})
    ).spatial_games[0]
    assert max(traveller.session_count for traveller in game.agents) == 3
    assert any(
        traveller.session_count > 1 and traveller.outcome == "deal" for traveller in game.agents
    )
    for traveller in game.agents:
        assert len(game.matcher.previous_partners[traveller]) == traveller.session_count


class NoPartnerSelector(convoy.PartnerChoice):
    def choose(self, me, neighbours):
        distances = [neighbour.distance for neighbour in neighbours]
        assert distances == sorted(distances)
        assert distances[-1] <= 50 + 1e-9


def test_partner_choice_receives_sorted_neighbours_in_range():
    frame = run_to_dataframe(load_crowd_scenario(partner=NoPartnerSelector, count=30))
    assert set(frame.offers) == set(frame.saving) == {0}


def test_negotiation_starts_when_pair_enters_range():
    traveller_a, traveller_b = {"source": [20, 60], "destination": [580, 60]}, {"source": [20, 140]}
    shared_settings = {"offers": "uc", "selfishness": 0}
    scenario = load_spatial_scenario(
        "forest",
        traveller_a | shared_settings,
        traveller_b | shared_settings | {"destination": [580, 140]},
        **{"channel.range": 60},
    )
    first_event = run_until_settled(scenario).spatial_games[0].event_log.events[0]
    assert 40 < first_event.time < 60


def test_crowd_example_runs(shared):
    frame = convoy.run(shared / "examples/crowd.toml")
    assert len(frame) == 1000
    assert (frame.outcome == "deal").mean() > 0.5
    assert frame.arrival.notna().all()
