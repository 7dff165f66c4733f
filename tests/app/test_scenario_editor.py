"""The scenario catalog, the form fields and the TOML export."""

import dataclasses
import shutil
from pathlib import Path

import pytest

import convoy
from convoy.app import scenario_editor
from convoy.app.form_fields import FormField, build_form_sections
from convoy.app.scenario_editor import (
    AGENT_SCHEMAS,
    REPEAT_KEY_PATH,
    build_scenario_catalog,
    get_strategy_roles,
)
from convoy.model import ConvoyModel
from convoy.scenario.loader import list_builtin_scenarios
from convoy.scenario.registry import get_component_registry
from convoy.settings.errors import InputError


def open_scenario(source=None, run_id=None):
    return next(iter(build_scenario_catalog(source and Path(source), run_id).values()))()


def get_fields(editable):
    return {
        field.key_path: field for _, fields in build_form_sections(editable) for field in fields
    }


def compute_utilities(editable):
    return ConvoyModel([editable.build_run()]).results().utility.tolist()


@pytest.mark.parametrize("name", list_builtin_scenarios())
def test_editable_scenario_matches_sweep_point_and_fields_round_trip(name):
    editable = open_scenario(name)
    editable = editable.select_sweep_point(len(editable.scenario.points) - 1)
    point, expected_point = editable.build_run().point, editable.scenario.points[-1]
    assert (point.seed, point.spatial_game, point.negotiation_game) == (
        expected_point.seed,
        expected_point.spatial_game,
        expected_point.negotiation_game,
    )
    for key_path, field in get_fields(editable).items():
        assert field.parse_input(field.to_input_spec()["value"]) == field.value, key_path


def test_builtin_strategies_accept_default_field_values(tmp_path):
    path = tmp_path / "both.toml"
    spatial_toml = list_builtin_scenarios()["forest"].read_text().partition("[sweep]")[0]
    # The default negotiator rejects the opponent model `none`.
    negotiators_toml = '[negotiators.a]\noffers = "boulware"\n[negotiators.b]\n'
    path.write_text(f"{spatial_toml}[domain]\npie = true\n{negotiators_toml}")
    initial_scenario = open_scenario(path)
    strategy_key_paths = [
        key_path
        for key_path in get_fields(initial_scenario)
        if key_path[-1] == "name" and key_path[1] in ("A", "a") and len(key_path) == 4
    ]
    assert len(strategy_key_paths) == sum(map(len, map(get_strategy_roles, AGENT_SCHEMAS)))
    for key_path in strategy_key_paths:
        for name, component_class in get_component_registry()[
            f"{key_path[0][:-1]} {key_path[2]}"
        ].items():
            editable = initial_scenario.replace_value(key_path, name)
            strategy_fields = [
                field for path, field in get_fields(editable).items() if path[:3] == key_path[:3]
            ]
            assert name in strategy_fields[0].choices
            assert [field.label for field in strategy_fields[1:]] == [
                parameter.name
                for parameter in dataclasses.fields(component_class)
                if not parameter.metadata.get("alias_of")
            ]
            if component_class.is_builtin() and all(
                field.value is not None for field in strategy_fields
            ):
                for field in strategy_fields[1:]:
                    editable = editable.replace_value(
                        field.key_path, field.parse_input(field.to_input_spec()["value"])
                    )
                editable.build_run()


@pytest.mark.parametrize(
    ("raw_value", "expected"),
    [("0.5", 0.5), (" .5 ", 0.5), (3, 3), ("", None), ("adaptive", "adaptive"), ("0,5", "0,5")],
)
def test_parse_input_reads_toml_values(raw_value, expected):
    assert FormField(("key",), "key", 1).parse_input(raw_value) == expected


@pytest.mark.parametrize("repeat", [-1, 0.5, "x", True, 10**9])
def test_build_run_rejects_invalid_repeat(repeat):
    with pytest.raises(InputError, match="repeat: expected an integer"):
        open_scenario().replace_value(REPEAT_KEY_PATH, repeat).build_run()


def test_replace_value_with_none_restores_default():
    editable = open_scenario().replace_value(("travellers", "A", "selfishness"), None)
    assert editable.build_run().point.spatial_game.travellers[0].selfishness == 0.4


def test_catalog_requires_directory_and_run_id_together(tmp_path):
    with pytest.raises(InputError, match="add --run ID"):
        build_scenario_catalog(tmp_path)
    with pytest.raises(InputError, match="requires a results directory"):
        build_scenario_catalog(None, "abc-0")


@pytest.fixture
def valley_path(tmp_path, monkeypatch):
    """The relative path of a scenario that references a map file."""
    monkeypatch.setattr(scenario_editor, "user_data_path", lambda name: tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    Path("inputs é").mkdir()
    for path in list_builtin_scenarios()["valley"].parent.glob("valley.*"):
        shutil.copy(path, "inputs é")
    return Path("inputs é/valley.toml")


def compute_exported_utilities(editable, monkeypatch):
    text = scenario_editor.export_scenario_toml(editable)
    Path("download").mkdir()
    monkeypatch.chdir("download")
    Path("saved.toml").write_text(text)
    return convoy.run("saved.toml").utility.tolist()[-2:]


def test_export_runs_from_any_directory_and_ends_with_selected_repeat(valley_path, monkeypatch):
    editable = (
        open_scenario(valley_path)
        .replace_value(REPEAT_KEY_PATH, 2)
        .replace_value(("channel", "loss"), 0.3)
    )
    assert compute_exported_utilities(editable, monkeypatch) == compute_utilities(editable)
    assert not Path("../data").exists()


def test_export_uses_loaded_map_after_file_changes(valley_path, monkeypatch):
    editable = open_scenario(valley_path)
    valley_path.with_suffix(".geojson").write_text("{}")
    assert compute_exported_utilities(editable, monkeypatch) == compute_utilities(editable)


def test_stored_run_opens_and_exports_after_input_deletion(valley_path, monkeypatch):
    rows = convoy.run(convoy.load_scenario(valley_path, {"repeats": 2}), out="results").tail(2)
    shutil.rmtree(valley_path.parent)
    editable = open_scenario("results", rows.run.iloc[0])
    assert compute_utilities(editable) == rows.utility.tolist()
    assert compute_exported_utilities(editable, monkeypatch) == rows.utility.tolist()


def test_strategy_field_displays_resolved_default():
    key_path = ("travellers", "A", "move", "name")
    assert get_fields(open_scenario())[key_path].value == "optimism"
    editable = open_scenario().replace_value(("travellers", "A", "optimism"), "adaptive")
    assert get_fields(editable)[key_path].value == "adaptive"


def test_replace_value_edits_one_role_in_self_play():
    editable = open_scenario("tournament").replace_value(
        ("negotiators", "opener", "offers", "band"), 0.2
    )
    negotiators = editable.build_run().point.negotiation_game.negotiators
    assert [dict(negotiator.offers.parameters)["band"] for negotiator in negotiators] == [0.2, 0.03]
