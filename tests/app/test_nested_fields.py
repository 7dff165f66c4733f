"""The form fields of nested components, and scenarios from `domain.directory`."""

import shutil

import pytest

import convoy
from convoy.app.scenario_editor import EditableScenario, export_scenario_toml
from convoy.bilateral.strategies.estimators import PerfectEstimator
from tests.app.test_scenario_editor import compute_utilities, get_fields, open_scenario
from tests.scenario import test_domain_directory as directories
from tests.scenario.test_nested_components import make_document

ACCEPT_PATH = ("negotiators", "B", "accept")
NAME_PATH, SLOTS_PATH = (*ACCEPT_PATH, "estimator", "name"), (*ACCEPT_PATH, "estimator", "slots")


def open_acceptor(**parameters):
    scenario = convoy.load_scenario(make_document({"name": "optimal-stopping"} | parameters))
    return EditableScenario.from_scenario(scenario, None)


def get_acceptor_label(editable):
    return editable.build_run().point.negotiation_game.negotiators[1].accept.label


def test_nested_component_has_a_selector_and_its_own_fields():
    editable = open_acceptor()
    assert get_fields(editable)[NAME_PATH].value == "adaptive"
    assert not any(path[-1] == "slots" for path in get_fields(editable))
    editable = editable.replace_value(NAME_PATH, "perfect").replace_value(SLOTS_PATH, 3)
    assert get_fields(editable)[SLOTS_PATH].value == 3
    assert get_acceptor_label(editable) == "optimal-stopping(estimator=perfect(slots=3))"
    editable = editable.replace_value(NAME_PATH, "uniform")
    assert get_acceptor_label(editable) == "optimal-stopping(estimator=uniform)"


@pytest.mark.parametrize(
    ("parameters", "key_path"),
    [
        ({"estimator": PerfectEstimator(slots=2)}, SLOTS_PATH),
        ({"estimator": "perfect", "slots": 2}, (*ACCEPT_PATH, "slots")),
    ],
)
def test_slots_field_has_the_key_path_of_the_scenario(parameters, key_path):
    assert get_fields(open_acceptor(**parameters))[key_path].value == 2


def test_stored_run_of_a_directory_opens_and_exports(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    directories.write_files(tmp_path / "set" / "cafe", directories.GENIUS_FILES)
    entrants = {"x": {"cost": 0.01}, "y": {"cost": 0.02}}
    document = directories.make_document(tmp_path / "set")
    runs = convoy.run(
        document | {"tournament": {"entrants": entrants, "self_play": False}}, tmp_path / "results"
    )
    shutil.rmtree(tmp_path / "set")
    editable = open_scenario(tmp_path / "results", runs.run[2])
    assert compute_utilities(editable) == runs.utility[2:].tolist()
    (tmp_path / "export.toml").write_text(export_scenario_toml(editable))
    assert convoy.run(tmp_path / "export.toml").utility.tolist() == runs.utility[2:].tolist()
