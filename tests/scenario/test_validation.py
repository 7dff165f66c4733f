import copy
import datetime
import json
import math
import random
import tomllib

import numpy as np
import pytest

import convoy
from tests.support.scenarios import (
    SCENARIO_TOML,
    get_error_message,
    get_errors_under_resource_limits,
    write_scenario_file,
)

BOW_TIE = [[20, 3], [40, 37], [40, 3], [20, 37]]
INVALID_VALUE_MESSAGE = "the file is not valid TOML: Invalid value"
INVALID_OVERRIDES = [
    ("repeat", 2, "repeat: unknown key; did you mean 'repeats'?"),
    ("travellers.A.selfishnes", 1, "travellers.A.selfishnes: unknown key; did you mean 'selfi"),
    ("travellers.A.Speed", 1, "travellers.A.Speed: unknown key; did you mean 'speed'?"),
    ("travellers.A.offers.slak", 1, "travellers.A.offers.slak: unknown key; did you mean 'slack'"),
    ("travellers.A.offers", "mcss", "travellers.A.offers: there is no traveller offers strategy"),
    ("travellers.a.speed", 1, "travellers.a.speed: there is no agent 'a'; did you mean 'A'?"),
    (
        "travellers.A.selfishness",
        7,
        "travellers.A.selfishness: 7 is not allowed; the value should be l",
    ),
    ("travellers.A.optimism", "high", "travellers.A.optimism: high is not allowed; give a number"),
    *[
        (
            "travellers.A.speed",
            speed,
            f"travellers.A.speed: {formatted_speed} is not allowed; the value should be",
        )
        for speed, formatted_speed in [
            *[(0, "0"), (-1, "-1"), (math.nan, "nan"), (math.inf, "inf"), (1e300, "1e+300")],
            *[(1e-200, "1e-200"), (True, "true"), ("1", "'1'"), (10**5000, "inf")],
        ]
    ],
    ("travellers.A.speed", 1e-9, "travellers.A.speed: the trip would take over 1,000,000"),
    ("travellers.A.source", [5, 5], "travellers.A.source: the point is inside a wall; move it"),
    ("travellers.A.source", [30, 9], "travellers.A.source: the point is inside a forest; move it"),
    (
        "travellers.A.destination",
        [61, 9],
        "travellers.A.destination: the point is outside the map; move",
    ),
    ("travellers.A.source", [1, math.nan], "travellers.A.source: [1, nan] is not allowed; give"),
    ("travellers.A.source", [1, 2, 3], "travellers.A.source: give a point [x, y] or a box"),
    (
        "travellers.B.source",
        {"x": [1, 2]},
        "travellers.B.source.y: the key is missing; add the key",
    ),
    (
        "travellers.B.source.x",
        [25, 30],
        "travellers.B.source: too few samples (0 of 3000, expected 3)",
    ),
    ("travellers.A.count", 100_000, "travellers: the count is 100,001; give from 2 to 100,000"),
    (
        "travellers.A.count",
        1.5,
        "travellers.A.count: 1.5 is not allowed; the value should be an integer",
    ),
    ("map.size", [1e12, 1], "map.size: the map's shorter side is 1,"),
    ("map.size", [60], "map.size.1: the list is too short; add a value"),
    ("map", {}, "map: size and file are both missing; set size, such as [600, 400], or file"),
    ("map", {"file": "none.geojson"}, "map.file: there is no file"),
    ("map.file", "a.geojson", "map.size: the key conflicts with map.file; remove size"),
    ("map.walls", "building", "map.walls: the key requires map.file; remove the key"),
    (
        "map.obstacles.0.polygon",
        BOW_TIE,
        "map.obstacles.0.polygon: the polygon self-intersects at (30, 20);",
    ),
    (
        "map.obstacles.0.polygon",
        [[1, 1], [2, 2], [3, 3]],
        "map.obstacles.0.polygon: the polygon's vertices are collinear",
    ),
    ("map.obstacles.0.holes", [[[1, 1], [2, 1], [2, 2]]], "map.obstacles.0.polygon: the hole at"),
    (
        "map.obstacles.0.terrain",
        "lake",
        "map.obstacles.0.terrain: 'lake' is not allowed; the value sho",
    ),
    (
        "map.obstacles.0.polygon",
        [[20, 0], [40, 0], [40, 40], [20, 40]],
        "travellers.A.destination: (50.0, 15.0) cannot be reached alone from the source (10.0,",
    ),
    ("draw.min_detour", 99, "travellers.A.destination: the trip cannot save 99 in a convoy; lower"),
    (
        "channel.loss",
        20,
        "channel.loss: 20 is not allowed; the value should be less than or equal to 1",
    ),
    (
        "channel.latency",
        1e6,
        "channel.latency: latency + jitter = 1e+06 is over the limit of 10,000 turns",
    ),
    ("rounds", 10**7, "rounds: 10000000 is not allowed; the value should be less than or equal to"),
    ("seed", -1, "seed: -1 is not allowed; the value should be greater than or equal to 0"),
    ("negotiators", {"P": {}}, "negotiators: the count is 1; give exactly two"),
    ("negotiators", {"P": {}, " ": {}}, "negotiators. : a name needs 1 to 100 visible characters"),
    ("negotiators", {"P": {}, "\x1b[2J": {}}, "negotiators.\\x1b[2J: a name needs 1 to 100"),
    ("sweep.rounds", 5, "sweep.rounds: give a list of at least one value"),
    ("sweep.rounds", [5, 5.0], "sweep: rounds = 5 occurs twice; remove the duplicate value"),
    (
        "sweep.rounds",
        [5, 0],
        "rounds: 0 is not allowed; the value should be greater than or equal to 1",
    ),
    (
        "sweep.repeats",
        [1, 2],
        "sweep.repeats: the key cannot be swept; set the key outside [sweep]",
    ),
    ("sweep.rounds", range(10**12), "a list is over the limit of 1,000,000 values; remove values"),
]


@pytest.mark.parametrize(
    ("key", "value", "message"), INVALID_OVERRIDES, ids=[case[2] for case in INVALID_OVERRIDES]
)
def test_load_scenario_reports_file_key_and_fix_in_one_line(tmp_path, key, value, message):
    path = write_scenario_file(tmp_path)
    text = get_error_message(convoy.load_scenario, path, {key: value})
    assert text.startswith(f"{path}: {message}")
    assert "; " in text or ": give " in text
    assert text.isprintable()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the scenario has no agents; add"),
        ("seed = 1\nseed = 2\n", "the file is not valid TOML: Cannot overwrite a value (at line 2"),
        ("seed =\xa01", rf"{INVALID_VALUE_MESSAGE} (at line 1, column 7), in 'seed =\xa01'"),
        (
            "\r\na = \u201cb\r\n",
            rf"{INVALID_VALUE_MESSAGE} (at line 2, column 5), in 'a = \u201cb'",
        ),
        ("seed = " + "9" * 5000, "the file is not valid TOML"),
        ("seed = 0x" + "f" * 5000, "seed: inf is not allowed"),
        ("seed = 2020-01-01", "seed: "),
        (SCENARIO_TOML.encode("utf-16"), "the file is not UTF-8 text; save the file as UTF-8"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_load_scenario_rejects_malformed_file(tmp_path, content, message):
    path = write_scenario_file(tmp_path, content)
    assert get_error_message(convoy.load_scenario, path).startswith(f"{path}: {message}")


def test_load_scenario_rejects_unknown_source(tmp_path):
    write_scenario_file(tmp_path)
    assert "did you mean 'study.toml'?" in get_error_message(
        convoy.load_scenario, tmp_path / "stdy.toml"
    )
    assert "did you mean 'forest'?" in get_error_message(convoy.load_scenario, "forrest")
    assert "specify a readable file" in get_error_message(convoy.load_scenario, tmp_path)
    assert "no such scenario" in get_error_message(convoy.load_scenario, "x" * 5000)


def test_sweep_rejects_element_merged_by_validation(tmp_path):
    overrides = {"travellers.A.offers.pace": [2, 2], "sweep.travellers.A.offers.pace.0": [2, 1]}
    assert "cannot be swept alone" in get_error_message(
        convoy.load_scenario, write_scenario_file(tmp_path), overrides
    )


def test_load_scenario_rejects_over_limit_with_bounded_resources(tmp_path):
    angles = np.linspace(0, 6, 200_001)
    circle = json.dumps(np.column_stack([np.cos(angles), np.sin(angles)]).round(5).tolist())
    sweep_values = list(range(1, 101))
    files = {
        "over the limit of 5 MB": "#" * 5_000_001,
        "nest more than 20 deep; flatten": "a = " + "[" * 100_000,
        "nest more than 20": "a." * 1_000_000 + "a = 1",
        "tables nest": "[" + '"a" . ' * 500_000 + "a]",
        "1,000,000 combinations are over": f"[sweep]\nseed={sweep_values}\nrounds={sweep_values}\n"
        f"turn={sweep_values}",
        "over 100,000,000 runs": f"repeats = 10_000_000\n{SCENARIO_TOML}"
        f"[sweep]\nseed = {sweep_values}",
        "200,005 vertices, over the limit of 200,000": SCENARIO_TOML.replace(
            "[[2, 2], [8, 2], [8, 8], [2, 8]]", circle
        ),
    }
    paths = [
        write_scenario_file(tmp_path, text, f"{index}.toml")
        for index, text in enumerate(files.values())
    ]
    for expected, message in zip(files, get_errors_under_resource_limits(paths), strict=True):
        assert expected in message


EDGE_CASE_VALUES = [
    *[math.nan, math.inf, 0, -1, 0.5, 1e-320, 1e-11, 1e12, 10**400, 2**63, True, None, 1j],
    *["", "x", "a.b", "\x00", "\ud800", "POLYGON EMPTY", "POINT EMPTY", "POINT (nan 1)", b"x"],
    *[[], {}, [[]], [1], [0, 0], [1e12, 1e-12], {"name": []}, {1, 2}, np.ndarray, object()],
    datetime.date(2020, 1, 1),
]


def iterate_key_paths(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in items:
        yield (*path, str(key))
        if isinstance(item, dict | list):
            yield from iterate_key_paths(item, (*path, str(key)))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("prefix", ["", "sweep."])
def test_load_scenario_rejects_or_runs_edge_case_value_at_any_key(prefix):
    document = tomllib.loads(SCENARIO_TOML)
    rng, accepted_count = random.Random(0), 0
    for path in iterate_key_paths(document):
        for value in rng.sample(EDGE_CASE_VALUES, 16):
            overrides = {prefix + ".".join(path): [value] if prefix else copy.copy(value)}
            try:
                scenario = convoy.load_scenario(document, overrides)
            except convoy.InputError as error:
                message = str(error)
            else:
                convoy.ConvoyModel(scenario).step()
                message, accepted_count = "", accepted_count + 1
            assert message.isprintable()
    assert accepted_count > 20
