import tomllib
from fractions import Fraction

import numpy as np
import pytest
import shapely

import convoy
from convoy.scenario.loader import list_builtin_scenarios
from convoy.settings.stored_defaults import use_stored_defaults
from tests.support.scenarios import SCENARIO_TOML, get_error_message, write_scenario_file

DOCUMENT = tomllib.loads(SCENARIO_TOML)


def load_single_point(source, overrides=None):
    (point,) = convoy.load_scenario(source, overrides).points
    return point.id, point.seed, point.spatial_game, point.negotiation_game


def load_sweep_points(sweep_values, overrides=None):
    return convoy.load_scenario(DOCUMENT | {"sweep": sweep_values}, overrides).points


@pytest.mark.parametrize("name", list_builtin_scenarios())
def test_builtin_scenario_loads_by_name_and_has_description(name):
    assert convoy.load_scenario(name.upper()).points
    assert list_builtin_scenarios()[name].read_text().startswith("# ")


def test_load_scenario_applies_defaults():
    document = {key: value for key, value in DOCUMENT.items() if key not in ("seed", "turn")}
    _, seed, spatial_game, negotiation_game = load_single_point(document, {"travellers.A.speed": 2})
    second_traveller = spatial_game.travellers[1]
    assert (seed, spatial_game.rounds, negotiation_game.rounds) == (0, 1000, 100)
    assert spatial_game.turn == negotiation_game.turn == 60 / 1500 / 2
    assert (second_traveller.speed, second_traveller.selfishness, second_traveller.optimism) == (
        1,
        0,
        0.5,
    )
    assert second_traveller.strategy_label == "foresight / optimal-stopping / adaptive"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SCENARIO_TOML,
        SCENARIO_TOML.replace("\n", "\r\n"),
        SCENARIO_TOML.replace('"mcs"', '" MCS"').replace('"forest"', '"Forest"'),
        SCENARIO_TOML.replace("seed = 1", "seed = 1.0").replace("speed = 1", "speed = 1.0"),
        SCENARIO_TOML.replace("[20, 37]]", "[20, 37], [20, 3]]"),
        SCENARIO_TOML.replace("x = [9, 11]", "x = [11, 9]"),
    ],
    ids=["byte-order mark", "CRLF", "letter case", "decimals", "closed ring", "reversed box"],
)
def test_load_scenario_accepts_text_variant(tmp_path, text):
    assert load_single_point(
        write_scenario_file(tmp_path, text, "mon étude.toml")
    ) == load_single_point(DOCUMENT)


def test_load_scenario_normalizes_python_values():
    overrides = {
        "map.size": np.array([60, 40]),
        "map.obstacles.0.polygon": shapely.Polygon(
            [(20, 3, 1), (40, 3, 1), (40, 37, 1), (20, 37, 1)]
        ),
        "travellers.A.source": shapely.Point(10, 15),
        "travellers.B.source": shapely.box(9, 24, 11, 26),
        "seed": np.int64(1),
        "turn": Fraction(1, 2),
    }
    assert load_single_point(DOCUMENT, overrides) == load_single_point(DOCUMENT)


def test_shapely_obstacle_preserves_polygons_holes_and_precision():
    ring = shapely.Point(30, 20).buffer(9).difference(shapely.Point(30, 20).buffer(1 / 3))
    shape = shapely.MultiPolygon([ring, shapely.box(30, 1, 31, 2)])
    forests = load_single_point(DOCUMENT, {"map.obstacles.0.polygon": shape})[2].map.forests
    assert shapely.MultiPolygon(list(shapely.from_wkb(forests))).equals_exact(shape, 1e-14)


@pytest.mark.parametrize(
    ("key", "shape", "message"),
    [
        ("map.obstacles.0.polygon", shapely.LineString([(0, 0), (1, 1)]), "or a shapely Polygon"),
        ("map.obstacles.0.polygon", "POLYGON ((0 0, 1", "not well-known text"),
        ("map.obstacles.0.polygon", shapely.Polygon(), "the polygon must have vertices"),
        ("travellers.A.source", shapely.Point(9, 9).buffer(1), "nor an axis-aligned rectangle"),
    ],
)
def test_load_scenario_rejects_invalid_geometry(key, shape, message):
    assert message in get_error_message(convoy.load_scenario, DOCUMENT, {key: shape})


def test_sweep_expands_quoted_and_nested_keys_to_all_combinations():
    points = load_sweep_points({"travellers.A.speed": [1, 2], "rounds": [5, 6, 7]})
    actual = [
        (point.spatial_game.travellers[0].speed, point.negotiation_game.rounds) for point in points
    ]
    assert actual == [(speed, rounds) for speed in (1, 2) for rounds in (5, 6, 7)]
    nested_points = load_sweep_points({"travellers": {"A": {"speed": [1, 2]}}, "rounds": [5, 6, 7]})
    assert [point.id for point in nested_points] == [point.id for point in points]


def test_point_id_depends_only_on_swept_values():
    (single_point,) = load_sweep_points({"travellers.A.offers": ["UC"], "turn": [1]})
    points = load_sweep_points({"turn": [2, 1.0], "travellers.A.offers": ["et", {"name": "uc"}]})
    assert [point.id == single_point.id for point in points] == [False, False, False, True]


@pytest.mark.parametrize(
    ("key", "value", "column"),
    [
        ("travellers.A.selfishness", 1, ("float64", 1.0)),
        ("rounds", 5.0, ("int64", 5)),
        ("channel.range", 5, ("float64", 5.0)),
        ("travellers.A.offers.slack", 1, ("float64", 1.0)),
        ("travellers.A.offers", {"name": "MCS", "slack": 1.0}, ("string", "mcs(slack=1)")),
        ("travellers.A.source", [9.0, 15], ("string", "[9, 15]")),
        ("travellers.A.source.0", 9, ("float64", 9.0)),
        ("travellers.B.source.x.0", 8, ("float64", 8.0)),
        ("map.obstacles.0.terrain", "Wall", ("string", "wall")),
    ],
)
def test_sweep_column_type_depends_on_key(key, value, column):
    (point,) = load_sweep_points({key: [value]})
    assert point.columns == {key: column}
    assert type(point.columns[key][1]) is type(column[1])


def test_sweep_column_is_numeric_with_adaptive_optimism():
    key = "travellers.A.optimism"
    fixed, adaptive = (point.columns for point in load_sweep_points({key: [1, "Adaptive"]}))
    assert fixed == {key: ("float64", 1), f"{key}.adaptive": ("bool", False)}
    assert np.isnan(adaptive[key][1])
    assert adaptive[f"{key}.adaptive"] == ("bool", True)


@pytest.mark.parametrize(
    "sweep_values",
    [
        {"map.obstacles.1.terrain": ["wall", "forest"]},
        {"map.obstacles": [DOCUMENT["map"]["obstacles"], []]},
        {"map": [DOCUMENT["map"], {"size": [60, 40]}]},
    ],
)
def test_sweep_changes_obstacles(sweep_values):
    assert [len(point.spatial_game.map.walls) for point in load_sweep_points(sweep_values)] == [
        1,
        0,
    ]


def test_override_removes_key_from_sweep():
    points = load_sweep_points({"rounds": [5, 6], "seed": [1, 2]}, {"rounds": 9, "sweep.seed": [3]})
    assert [(point.labels, point.spatial_game.rounds) for point in points] == [({"seed": "3"}, 9)]


def test_override_in_swept_table_applies_to_every_point():
    sweep_values = {"travellers.A.offers": [{"name": "mcs", "pace": 1}, "mcs"]}
    points = load_sweep_points(sweep_values, {"travellers.A.offers.slack": 3})
    labels = [point.spatial_game.travellers[0].offers.label for point in points]
    assert labels == ["mcs(pace=1, slack=3)", "mcs(slack=3)"]


@pytest.mark.parametrize("name", ["Dr. Ü", "A.speed", "=1+1", "[bold]", "0", "旅人"])
def test_sweep_accepts_special_characters_in_agent_name(name):
    document = DOCUMENT | {"negotiators": {name: {}, "Q": {}}}
    rows = convoy.run(document | {"sweep": {f"negotiators.{name}.cost": [0, 0.01]}})
    assert sorted(rows[rows.agent == name][f"negotiators.{name}.cost"]) == [0, 0.01]


def test_load_scenario_does_not_mutate_document():
    document = DOCUMENT | {"sweep": {"map.convoy_saving": [0, 0.1]}}
    scenario = convoy.load_scenario(document, {"travellers.A.speed": 2})
    assert document == tomllib.loads(SCENARIO_TOML) | {"sweep": {"map.convoy_saving": [0, 0.1]}}
    assert scenario.document["map"] == DOCUMENT["map"]


def test_format_1_scenario_gets_format_1_traveller_defaults():
    with use_stored_defaults(1):
        overrides = {"travellers.A.offers": {"concession": 0.02}}
        travellers = load_single_point(DOCUMENT, overrides)[2].travellers
    assert [traveller.strategy_label for traveller in travellers] == [
        "uc(concession=0.02) / selfishness / optimism",
        "uc / selfishness / optimism",
    ]
    assert (travellers[1].selfishness, travellers[1].partner.name) == (0.4, "nearest")
