import json
import shutil

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import convoy
from convoy.bilateral.components import Estimator
from convoy.experiment.storage import reader, writer
from tests.support.experiments import (  # noqa: F401
    PLUGIN_SOURCE,
    isolated_registry,
    make_negotiation_document,
    unregister_user_strategies,
    write_text_file,
)


def replay_rows(results, run):
    return convoy.ConvoyModel([results.run(run)]).build_result_table()


def test_rows_are_sorted_by_point_repeat_and_agent(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "FLUSH_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(reader, "ROWS_PER_BATCH", 10)
    convoy.run(make_negotiation_document(sweep={"rounds": [3]}), tmp_path)
    rows = convoy.run(make_negotiation_document(sweep={"rounds": [20, 3]}, repeats=12), tmp_path)
    expected_order = [
        (rounds, repeat, agent_name)
        for rounds in (20, 3)
        for repeat in range(12)
        for agent_name in ("walker", "agent")
    ]
    assert list(zip(rows.rounds, rows["repeat"], rows.agent, strict=True)) == expected_order
    batches = list(convoy.Results(tmp_path).batches(["utility", "run"]))
    assert len(batches) > 1
    assert {tuple(batch.column_names) for batch in batches} == {("utility", "run")}
    assert sum(len(batch["run"].unique()) for batch in batches) == 24
    assert_frame_equal(convoy.load_results(tmp_path, ["utility"]), rows[["utility"]])
    with pytest.raises(convoy.InputError, match="did you mean 'utility'"):
        convoy.load_results(tmp_path, ["utilty"])


def test_results_replay_without_input_files(tmp_path, shared):
    shutil.copytree(shared / "data/genius/2011/Car", domain_directory := tmp_path / "car")
    domain = {
        "file": domain_directory / "adg.xml",
        "profiles": [domain_directory / "adg_deal.xml", domain_directory / "adg_deal2.xml"],
    }
    run = convoy.run(make_negotiation_document(domain=domain), tmp_path / "out").run.iloc[-1]
    shutil.rmtree(domain_directory)
    results = convoy.Results(tmp_path / "out")
    assert replay_rows(results, run).equals(results.read_run_rows(run))


def test_results_load_without_plugin_and_replay_with_plugin(tmp_path, caplog):
    convoy.load_plugin(plugin := write_text_file(tmp_path / "plugin.py", PLUGIN_SOURCE))
    scenario = convoy.load_scenario(
        make_negotiation_document(
            "noisy-threshold", sweep={"negotiators.agent.accept.threshold": [0.5, 1]}
        )
    )
    rows = convoy.run(scenario, tmp_path / "out", workers=0)
    unregister_user_strategies()
    write_text_file(plugin, "raise SystemExit('opening results ran the plugin')")
    results = convoy.Results(tmp_path / "out")
    for stored_point, original_point in zip(results.scenario.points, scenario.points, strict=True):
        assert (stored_point.id, stored_point.labels, stored_point.columns) == (
            original_point.id,
            original_point.labels,
            original_point.columns,
        )
        assert (
            stored_point.negotiation_game.negotiators[1].strategy_label
            == original_point.negotiation_game.negotiators[1].strategy_label
        )
    with pytest.raises(convoy.InputError, match="no negotiator accept strategy 'noisy-threshold'"):
        convoy.load_scenario(make_negotiation_document("noisy-threshold"))
    run = rows.run[2]
    with pytest.raises(convoy.InputError, match=r"add --plugin .*plugin\.py"):
        results.run(run)
    convoy.load_plugin(write_text_file(plugin, PLUGIN_SOURCE))
    assert replay_rows(results, run).equals(results.read_run_rows(run))
    assert "has changed" not in caplog.text
    convoy.load_plugin(write_text_file(plugin, PLUGIN_SOURCE.replace("0.1", "0.2")))
    results.run(run)
    assert "'noisy-threshold' has changed" in caplog.text


def test_manifest_stores_python_classes_instances_and_estimators(tmp_path):
    class Next(convoy.NegotiatorAccept):
        tokens: tuple[str, ...] = ()

        def accepts(self, me, offer):
            return len(me.received) > len(self.tokens)

    class FailingEstimator(Estimator):
        def forecast(self, me):
            raise ValueError("forecast failed")

    values = [
        Next,
        Next(tokens=("a", "b")),
        "next",
        {"name": "optimal-stopping", "estimator": FailingEstimator},
    ]
    rows = convoy.run(
        make_negotiation_document(sweep={"negotiators.agent.accept": values}), tmp_path, workers=0
    )
    results = convoy.Results(tmp_path)
    labels = [
        point.negotiation_game.negotiators[1].strategy_label for point in results.scenario.points
    ]
    assert labels == list(rows.query("agent == 'agent'").strategy.unique())
    for run in rows.run[[0, 10, 20]]:
        assert replay_rows(results, run).equals(results.read_run_rows(run))
    command = rows.error.iloc[-1].rpartition("defined: ")[2]
    assert "forecast failed" in eval(command).error[0]


@pytest.mark.parametrize("run", ["", "unknown-0", "{}-5", "{}--1", "{}-x", "{}-" + "9" * 5000])
def test_results_reject_unknown_run_id(tmp_path, run):
    point_id = convoy.run(make_negotiation_document(), tmp_path).run[0].removesuffix("-0")
    with pytest.raises(convoy.InputError, match=f"such as {point_id}-0"):
        convoy.Results(tmp_path).run(run.format(point_id))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[:100], "corrupt"),
        (lambda text: "[" * 100_000, "corrupt"),
        (lambda text: json.dumps(json.loads(text) | {"points": {}}), "corrupt"),
        (lambda text: json.dumps(json.loads(text) | {"format": 99}), "newer convoy"),
    ],
)
def test_load_results_rejects_invalid_manifest(tmp_path, edit, message):
    convoy.run(make_negotiation_document(), tmp_path)
    write_text_file(tmp_path / "manifest.json", edit((tmp_path / "manifest.json").read_text()))
    with pytest.raises(convoy.InputError, match=f"manifest.json: .*{message}"):
        convoy.load_results(tmp_path)


def test_resume_recomputes_deleted_corrupt_file(tmp_path):
    rows = convoy.run(make_negotiation_document(), tmp_path)
    (path := convoy.Results(tmp_path).list_files()[0]).write_bytes(b"PAR1")
    with pytest.raises(convoy.InputError, match=f"{path.name}.*delete the file"):
        convoy.load_results(tmp_path)
    path.unlink()
    assert_frame_equal(convoy.run(make_negotiation_document(), tmp_path), rows)
    assert len(pd.read_parquet(tmp_path / "runs")) == len(rows)
