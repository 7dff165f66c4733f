"""A results directory stores every file of its map."""

import pickle
import shutil
from pathlib import Path

import pandas as pd
import pytest

import convoy
from convoy.app import scenario_editor
from convoy.app.scenario_editor import EditableScenario
from tests.support.map_files import FOREST, build_feature, build_frame, build_scenario, write_frame
from tests.support.scenarios import get_error_message

FRAME = build_frame(build_feature(FOREST, terrain="forest")).to_crs(32632)
ENDPOINTS = [556_000, 6_656_500], [560_000, 6_656_500]


def get_map_settings(scenario):
    return scenario.points[0].spatial_game.map


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".zip", None])
def test_results_resume_replay_and_export_without_source(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(scenario_editor, "user_data_path", lambda name: tmp_path / "data")
    (source_directory := tmp_path / "source").mkdir()
    file = write_frame(source_directory / f"map{suffix}", FRAME) if suffix else FRAME
    document = build_scenario(file, *ENDPOINTS)
    scenario = pickle.loads(pickle.dumps(convoy.load_scenario(document)))
    convoy.run(scenario, out=tmp_path / "results")
    rows = convoy.run(document | {"repeats": 2}, out=tmp_path / "results")
    assert list(rows.outcome) == ["deal"] * 4
    shutil.rmtree(source_directory)

    stored_scenario = convoy.Results(tmp_path / "results").scenario
    pd.testing.assert_frame_equal(convoy.run(stored_scenario), rows)
    (export_path := tmp_path / "exported.toml").write_text(
        scenario_editor.export_scenario_toml(EditableScenario.from_scenario(stored_scenario, None))
    )
    assert get_map_settings(convoy.load_scenario(export_path)) == get_map_settings(scenario)


def test_resume_rejects_changed_sidecar(tmp_path):
    document = build_scenario(write_frame(tmp_path / "map.shp", FRAME), *ENDPOINTS)
    convoy.run(document, out=tmp_path / "results")
    (tmp_path / "map.cpg").unlink()
    assert "map.cpg' has changed" in get_error_message(
        convoy.run, document, out=tmp_path / "results"
    )


def test_run_sweeps_geodataframes_on_workers():
    sweep = {"map.file": [FRAME, FRAME.assign(terrain="wall")]}
    rows = convoy.run(build_scenario(FRAME, *ENDPOINTS) | {"sweep": sweep}, workers=2)
    assert list(rows.outcome == "deal") == [True, True, False, False]


def test_format_1_results_replay_with_format_1_map_rules():
    """The stored map has a `bbox` in degrees, a wall with `building = 0` and clockwise rings."""
    directory = Path(__file__).parents[2] / "fixtures/format-1-map"
    expected = convoy.load_results(directory)
    actual = convoy.run(convoy.Results(directory).scenario)
    # The offers differ from the stored ones, because the candidate points now follow the trip.
    columns = ["run", "strategy", "outcome", "solo_arrival", "best_saving"]
    pd.testing.assert_frame_equal(actual[columns], expected[columns])
