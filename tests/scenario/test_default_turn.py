from pathlib import Path

import pytest

import convoy
from convoy.app.scenario_editor import EditableScenario, build_scenario_catalog

SPEED_KEY = "travellers.A.speed"
DOCUMENT = {
    "map": {"size": [600, 400]},
    "travellers": {
        "A": {"source": [100, 150], "destination": [500, 150], "offers": "mcs"},
        "B": {"source": [100, 250], "destination": [500, 250], "offers": "mcs"},
    },
}
TRAVELLER = DOCUMENT["travellers"]["A"]
SHORT_TRIPS = {"travellers.A.destination": [200, 150], "travellers.B.destination": [200, 250]}
ENTRANTS = {"tournament.entrants": {"slow": {}, "fast": {"speed": 4}}}
STORED_SWEEP = Path(__file__).parents[1] / "fixtures/format-1-speed-sweep"


def get_turns(scenario):
    return [point.spatial_game.turn for point in scenario.points]


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({f"sweep.{SPEED_KEY}": [0.5, 2, 40]}, 0.4),
        ({f"sweep.{SPEED_KEY}": [2, 4], "sweep.travellers.B.speed": [2, 4]}, 0.4),
        ({"travellers.B.speed": 2, f"sweep.{SPEED_KEY}": [1, 4]}, 0.2),
        ({"sweep.travellers.A": [TRAVELLER | {"speed": speed} for speed in (2, 4)]}, 0.4),
        ({"sweep.travellers.A": [TRAVELLER], SPEED_KEY: 4}, 0.1),
        ({f"sweep.{SPEED_KEY}": [1, 2], SPEED_KEY: 4}, 0.1),
        ({f"sweep.{SPEED_KEY}": [1, 2], "turn": 3}, 3),
        (ENTRANTS, 0.1),
        (ENTRANTS | {"sweep.tournament.entrants.fast.speed": [2, 8]}, 0.1),
        (ENTRANTS | {"tournament.roles": {"A": "slow", "B": "slow"}, "sweep.seed": [1]}, 0.4),
        (SHORT_TRIPS | {"sweep.travellers.A.source": [[100, 150], [10, 150]]}, 0.1),
        ({"sweep.map.size": [[600, 400], [900, 400]]}, 0.4),
    ],
)
def test_default_turn_is_constant_within_a_sweep(overrides, expected):
    turns = get_turns(convoy.load_scenario(DOCUMENT, overrides))
    assert turns == pytest.approx([expected] * len(turns))


def test_default_turn_ignores_the_map():
    sweep = {"map": [{"size": [600, 400]}, {"size": [9e6, 4e6]}], SPEED_KEY: [1, 2]}
    scenario = convoy.load_scenario({"travellers": DOCUMENT["travellers"], "sweep": sweep})
    assert get_turns(scenario) == pytest.approx([0.4] * 4)


def test_default_turn_uses_each_points_trips_if_only_the_sweep_has_them():
    travellers = DOCUMENT["travellers"] | {"A": {"source": [0, 150], "offers": "mcs"}}
    sweep = {"travellers.A.destination": [[500, 150], [600, 150]]}
    scenario = convoy.load_scenario(DOCUMENT | {"travellers": travellers, "sweep": sweep})
    assert get_turns(scenario) == pytest.approx([0.5, 0.6])


def test_default_turn_is_one_if_no_traveller_moves():
    overrides = {"travellers.A.destination": [100, 150], "travellers.B.destination": [100, 250]}
    assert get_turns(convoy.load_scenario(DOCUMENT, overrides)) == [1]


def test_default_turn_is_rejected_if_too_long_for_all_swept_speeds():
    sweep = {SPEED_KEY: [30, 50], "travellers.B.speed": [30, 50]}
    with pytest.raises(convoy.InputError, match=r"turn: .* at speed 30 .* in 50 steps"):
        convoy.load_scenario(DOCUMENT | {"sweep": sweep})


def test_speed_sweep_extends_and_replays_with_the_same_turn(tmp_path, caplog):
    convoy.run(DOCUMENT | {"sweep": {SPEED_KEY: [2]}}, tmp_path)
    extended = DOCUMENT | {"sweep": {SPEED_KEY: [4, 2]}}
    runs = convoy.run(extended, tmp_path)
    assert runs.equals(convoy.run(extended | {"turn": 0.4}))
    assert "turn" not in caplog.text
    assert convoy.replay(tmp_path, runs.run[0]).differences == []


def test_editable_scenario_keeps_the_turn_of_its_sweep_point():
    scenario = convoy.load_scenario(DOCUMENT | {"sweep": {SPEED_KEY: [1, 4]}})
    editable_scenarios = [EditableScenario.from_scenario(scenario, None, point) for point in (0, 1)]
    assert [editable.build_run().point.spatial_game.turn for editable in editable_scenarios] == [
        0.4,
        0.4,
    ]
    assert "turn" not in editable_scenarios[0].document


def test_stored_sweep_without_turns_replays_with_its_original_turns(tmp_path):
    expected = pytest.approx([500 / 1500 / speed for speed in (1, 1.25, 1.5)])
    scenario = convoy.Results(STORED_SWEEP).scenario
    assert get_turns(scenario) == expected
    run_ids = convoy.load_results(STORED_SWEEP).run.unique()
    stored_rows = convoy.load_results(STORED_SWEEP)
    # The default pace of convoy 0.1.0 was 1/300 of the map.
    overrides = {f"travellers.{name}.offers": {"name": "mcs", "pace": 500 / 300} for name in "AB"}
    rows = convoy.run(
        convoy.load_scenario(scenario.document, overrides, stored_turns=get_turns(scenario))
    )
    assert sorted(rows.arrival) == pytest.approx(sorted(stored_rows.arrival))
    editable_scenarios = [
        next(iter(build_scenario_catalog(STORED_SWEEP, run_id).values()))()
        for run_id in run_ids[::2]
    ]
    assert [
        editable.build_run().point.spatial_game.turn for editable in editable_scenarios
    ] == expected

    convoy.run(scenario, tmp_path)
    assert get_turns(convoy.Results(tmp_path).scenario) == expected
    with pytest.raises(convoy.InputError, match=r"turn was 0\.333333 and is now 0\.380033"):
        convoy.run(scenario.document, tmp_path)
