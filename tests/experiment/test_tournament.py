"""Tournament scenarios and their ranking."""

from itertools import product

import pytest

import convoy

ENTRANTS = {
    "soft": {"offers": "conceder", "accept": "next"},
    "hard": {"offers": "hardliner", "accept": "next"},
    "random": {"offers": "random", "accept": "next"},
}


def make_tournament_document(entrants=ENTRANTS, **overrides):
    document = {
        "repeats": 8,
        "rounds": 6,
        "domain": {"pie": True},
        "negotiators": {"A": {}, "B": {}},
    }
    return document | {"tournament": {"entrants": entrants}} | overrides


def test_tournament_pairing_matches_the_standalone_scenario():
    runs = convoy.run(make_tournament_document())
    pairings = dict(list(runs.groupby(["tournament.roles.A", "tournament.roles.B"])))
    assert set(pairings) == set(product(ENTRANTS, repeat=2))
    for (first_entrant, second_entrant), rows in pairings.items():
        standalone_document = make_tournament_document(
            negotiators={"A": ENTRANTS[first_entrant], "B": ENTRANTS[second_entrant]}
        )
        del standalone_document["tournament"]
        assert rows.utility.tolist() == convoy.run(standalone_document).utility.tolist()


def test_ranking_orders_by_mean_utility_over_both_roles():
    runs = convoy.run(make_tournament_document(sweep={"rounds": [3, 6]}))
    entrant = runs["tournament.roles.A"].where(runs.agent == "A", runs["tournament.roles.B"])
    expected = convoy.means(runs.assign(entrant=entrant), by="entrant")
    expected = expected.sort_values("mean", ascending=False)
    table = convoy.ranking(runs.sample(frac=1, random_state=0))
    assert table["rank"].tolist() == [1, 2, 3]
    assert table.entrant.tolist() == expected.entrant.tolist()
    for column in ("mean", "low", "high", "repeats"):
        assert table[column].tolist() == pytest.approx(expected[column].tolist(), nan_ok=True)
    assert table.behind[2] == pytest.approx(table["mean"][0] - table["mean"][2])


def test_ranking_gives_tied_entrants_the_same_rank():
    runs = convoy.run(
        make_tournament_document({"first": ENTRANTS["random"], "second": ENTRANTS["random"]})
    )
    assert convoy.ranking(runs)["rank"].tolist() == [1, 1]


def test_tournament_applies_entrant_keys_to_travellers():
    entrants = {
        "cooperative": {"selfishness": 0.1},
        "selfish": {"selfishness": 0.9, "offers": "et"},
    }
    scenario = convoy.load_scenario("radio", {"sweep": {}, "tournament.entrants": entrants})
    travellers = [point.spatial_game.travellers for point in scenario.points]
    assert [(first.selfishness, second.selfishness) for first, second in travellers] == [
        *product([0.1, 0.9], repeat=2)
    ]


def test_tournament_does_not_sweep_a_fixed_role():
    scenario = convoy.load_scenario(make_tournament_document(), {"tournament.roles.B": "soft"})
    assert [point.labels for point in scenario.points] == [
        {"tournament.roles.A": name} for name in ENTRANTS
    ]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"tournament.entrants.soft.offers": "conceeder"}, "entrants.soft.offers: .*'conceder'"),
        ({"tournament.entrants.hard.ofers": "linear"}, "entrants.hard.ofers: .*'offers'"),
        ({"tournament.entrant": {}}, "tournament.entrant: .*'entrants'"),
        ({"tournament.entrants": {"single": {}}}, "two or more"),
        ({"tournament.entrants": ["linear"]}, "should be a table"),
        ({"negotiators.A.offers": "linear"}, "A.offers: the entrant 'soft' also sets this key"),
        (
            {"sweep.negotiators.A.accept": ["next"]},
            "A.accept: the entrant 'soft' also sets this key",
        ),
        ({"negotiators": {"A": {}}}, "two roles"),
        ({"negotiators": {"A.1": {}, "B": {}}}, "dot in its name"),
        ({"tournament.roles.A": "sfot"}, "did you mean 'soft'"),
        ({"tournament.roles.C": "soft"}, "no such agent"),
    ],
)
def test_tournament_rejects_invalid_settings(overrides, message):
    with pytest.raises(convoy.InputError, match=message):
        convoy.load_scenario(make_tournament_document(), overrides)
