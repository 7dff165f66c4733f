import os
import shutil

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import convoy
from convoy.experiment.execution import runner
from convoy.experiment.storage.manifest import Manifest
from convoy.experiment.storage.writer import open_result_writer
from convoy.experiment.versions import get_engine_versions
from tests.support.experiments import (  # noqa: F401
    PLUGIN_SOURCE,
    isolated_registry,
    make_negotiation_document,
    snapshot_directory,
    write_text_file,
)

SWEEP = {"rounds": [5, 10], "negotiators.agent.offers": ["linear", "conceder"]}


@pytest.fixture
def executed_run_ids(monkeypatch):
    """The ids of the runs executed in this process."""
    run_ids, run_batch = [], runner.run_batch

    def record_batch(points, batch, poll_callback):
        run_ids.extend(
            f"{points[point_index].id}-{repeat}" for point_index, repeat in batch.run_keys
        )
        return run_batch(points, batch, poll_callback)

    monkeypatch.setattr(runner, "run_batch", record_batch)
    return run_ids


def assert_rejected(scenario, directory, message):
    snapshot = snapshot_directory(directory)
    with pytest.raises(convoy.InputError, match=message):
        convoy.run(scenario, directory, workers=0)
    assert snapshot_directory(directory) == snapshot


def test_resume_executes_only_new_repeats_and_sweep_values(tmp_path, executed_run_ids):
    initial_rows = convoy.run(make_negotiation_document(sweep=SWEEP), tmp_path)
    executed_run_ids.clear()
    sweep = {"negotiators.agent.offers": ["boulware", "linear", "conceder"], "rounds": [5, 7, 10.0]}
    extended_document = make_negotiation_document(sweep=sweep, repeats=8)
    extended_rows = convoy.run(extended_document, tmp_path)
    assert sorted(executed_run_ids) == sorted(set(extended_rows.run) - set(initial_rows.run))
    assert_frame_equal(extended_rows, convoy.run(extended_document), check_like=True)
    assert len(pd.read_parquet(tmp_path / "runs")) == 9 * 8 * 2
    executed_run_ids.clear()
    convoy.run(extended_document, tmp_path)
    assert executed_run_ids == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed was 0 and is now 1.*--fresh.*--out"),
        ({"repeats": 4}, "repeats has decreased from 5 to 4"),
        ({"accept": "never"}, "negotiators.agent.accept was next and is now never"),
        ({"channel": {"loss": 0.5}}, "channel was not set"),
        ({"sweep": SWEEP | {"rounds": [5]}}, "the sweep no longer has rounds = 10"),
        ({"sweep": SWEEP | {"seed": [0]}}, "the sweep keys were"),
        (
            {"negotiators": dict(reversed(make_negotiation_document()["negotiators"].items()))},
            "order of negotiators has changed",
        ),
    ],
)
def test_resume_rejects_changed_scenario(tmp_path, change, message):
    convoy.run(make_negotiation_document(sweep=SWEEP), tmp_path)
    (tmp_path / ".lock").unlink(missing_ok=True)
    assert_rejected(make_negotiation_document(**{"sweep": SWEEP} | change), tmp_path, message)


def test_resume_rejects_changed_input_file(tmp_path, shared):
    shutil.copytree(shared / "data/genius/2011/Car", domain_directory := tmp_path / "car")
    domain = {
        "file": domain_directory / "adg.xml",
        "profiles": [domain_directory / "adg_deal.xml", domain_directory / "adg_deal2.xml"],
    }
    convoy.run(make_negotiation_document(domain=domain), tmp_path / "out")
    shutil.copy(domain_directory / "adg_deal2.xml", domain_directory / "adg_deal.xml")
    assert_rejected(
        make_negotiation_document(domain=domain), tmp_path / "out", "adg_deal.xml' has changed"
    )


def test_resume_rejects_changed_library_version(tmp_path, monkeypatch):
    convoy.run(make_negotiation_document(), tmp_path)
    monkeypatch.setitem(get_engine_versions(), "numpy", "99")
    assert_rejected(make_negotiation_document(), tmp_path, "numpy was .* and is now 99")


@pytest.mark.parametrize("edited_filename", ["plugin.py", "plugin_constants.py"])
def test_resume_rejects_changed_plugin_or_imported_module(tmp_path, edited_filename):
    write_text_file(tmp_path / "plugin_constants.py", "LOW = 0.1\n")
    plugin = write_text_file(
        tmp_path / "plugin.py",
        f"{PLUGIN_SOURCE}\ndef import_constants():\n    import plugin_constants\n",
    )
    convoy.load_plugin(plugin)
    convoy.run(make_negotiation_document("noisy-threshold"), tmp_path / "out", workers=0)
    write_text_file(
        tmp_path / edited_filename, (tmp_path / edited_filename).read_text().replace("0.1", "0.2")
    )
    convoy.load_plugin(plugin)
    assert_rejected(
        make_negotiation_document("noisy-threshold"),
        tmp_path / "out",
        "noisy-threshold in .*plugin.py has changed",
    )


def test_resume_ignores_plugin_line_endings(tmp_path, executed_run_ids):
    convoy.load_plugin(plugin := write_text_file(tmp_path / "plugin.py", PLUGIN_SOURCE))
    convoy.run(make_negotiation_document("noisy-threshold"), tmp_path / "out", workers=0)
    write_text_file(plugin, PLUGIN_SOURCE.replace("\n", "\r\n"))
    convoy.load_plugin(plugin)
    convoy.run(make_negotiation_document("noisy-threshold"), tmp_path / "out", workers=0)
    assert len(executed_run_ids) == 5


def test_resume_accepts_changed_strategy_without_finished_runs(tmp_path, executed_run_ids):
    plugin = write_text_file(
        tmp_path / "plugin.py",
        PLUGIN_SOURCE.replace("self.sampled_threshold\n", "self.undefined\n"),
    )
    scenario = make_negotiation_document(
        sweep={"negotiators.agent.accept": ["next", "noisy-threshold"]}
    )
    convoy.load_plugin(plugin)
    assert (convoy.run(scenario, tmp_path / "out", workers=0).outcome == "error").sum() == 10
    convoy.load_plugin(write_text_file(plugin, PLUGIN_SOURCE))
    executed_run_ids.clear()
    assert convoy.run(scenario, tmp_path / "out", workers=0).error.isna().all()
    assert len(executed_run_ids) == 5


def test_resume_retries_failed_runs_without_duplicates(tmp_path, executed_run_ids, monkeypatch):
    class FlakyAcceptor(convoy.NegotiatorAccept):
        def accepts(self, me, offer):
            if self.rng.random() < float(os.getenv("FLAKINESS")):
                raise OSError("the service is down")
            return True

    scenario = make_negotiation_document(FlakyAcceptor, repeats=40)
    monkeypatch.setenv("FLAKINESS", "0.5")
    failed_run_ids = set(convoy.run(scenario, tmp_path, workers=0).query("outcome == 'error'").run)
    assert 10 < len(failed_run_ids) < 30
    executed_run_ids.clear()
    monkeypatch.setenv("FLAKINESS", "0")
    rows = convoy.run(scenario, tmp_path, workers=0)
    assert sorted(executed_run_ids) == sorted(failed_run_ids)
    assert_frame_equal(rows, convoy.run(scenario, workers=0))
    assert len(pd.read_parquet(tmp_path / "runs")) == 80


def test_run_rejects_locked_directory(tmp_path):
    scenario = convoy.load_scenario(make_negotiation_document())
    with open_result_writer(tmp_path, scenario, Manifest.from_scenario(scenario), fresh=False):
        assert pd.read_parquet(tmp_path / "runs").empty
        assert list(convoy.load_results(tmp_path)) == list(convoy.run(scenario))
        assert_rejected(scenario, tmp_path, "another process is writing")
        with pytest.raises(convoy.InputError, match="another process is writing"):
            convoy.run(scenario, tmp_path, fresh=True)


@pytest.mark.parametrize(
    ("name", "message"), [("a.txt", "unrelated files"), ("manifest.json", "not a convoy manifest")]
)
def test_run_rejects_unrelated_directory_even_with_fresh(tmp_path, name, message):
    write_text_file(tmp_path / name, "{}")
    assert_rejected(make_negotiation_document(), tmp_path, message)
    with pytest.raises(convoy.InputError, match=message):
        convoy.run(make_negotiation_document(), tmp_path, fresh=True)
    assert snapshot_directory(tmp_path) == {tmp_path / name: b"{}"}


def test_fresh_archives_previous_results(tmp_path):
    rows = [
        convoy.run(make_negotiation_document(seed=seed), tmp_path / "out", fresh=True)
        for seed in range(3)
    ]
    for frame, name in zip(rows, ["out.old-1", "out.old-2", "out"], strict=True):
        assert_frame_equal(frame, convoy.load_results(tmp_path / name))
