"""The default command, `report`, `replay`, `list`, and the summary that `run` prints."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import convoy
from convoy.cli import main
from convoy.scenario.loader import list_builtin_scenarios
from tests.support.experiments import (  # noqa: F401
    PLUGIN_SOURCE,
    RUN_SCRIPT_PATH,
    isolated_registry,
    make_negotiation_document,
    snapshot_directory,
    unregister_user_strategies,
    write_text_file,
)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def invoke_main(*arguments):
        status = 0
        try:
            main(arguments)
        except SystemExit as system_exit:
            status = system_exit.code
        return status, *capsys.readouterr()

    return invoke_main


def test_default_command_runs_both_games_and_prints_the_report_path(cli):
    status, stdout, _ = cli()
    assert status == 0
    report_path = Path(stdout.rpartition("Report:")[2].split()[0])
    assert report_path.read_text().count("<img") == 4
    # Each kind's table has only that kind's sweep key: 3 and 2 values, for two agents each.
    assert [stdout.count(f"\n{name} ") for name in ("A", "B", "buyer", "seller")] == [3, 3, 2, 2]
    program, *arguments = shlex.split(stdout.rpartition("One run:")[2])
    assert (program, arguments[0]) == ("convoy", "replay")
    assert convoy.replay(*arguments[1:]).differences == []


def test_default_command_reuses_its_directory_until_the_version_changes(cli, monkeypatch):
    directories = []
    monkeypatch.setattr("convoy.cli.commands.default.report_experiment", directories.append)
    assert cli()[0] == cli()[0] == 0
    path = directories[0] / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["versions"]["convoy"] = "0.0.1"
    path.write_text(json.dumps(manifest))
    snapshot = snapshot_directory(directories[0])
    assert cli()[0] == 0
    assert [directory.name for directory in directories] == ["demo", "demo", "demo-2"]
    assert snapshot_directory(directories[0]) == snapshot


def test_run_prints_and_writes_a_tournament_ranking(cli):
    _, stdout, _ = cli("run", "tournament", "--set", "repeats=2", "--workers", "1")
    leader = convoy.ranking(convoy.load_results("results/tournament")).iloc[0]
    assert f"1 {leader.entrant} {leader['mean']:.3f}" in " ".join(stdout.split())
    for name in ("tables/ranking.csv", "figures/negotiators-grid.pdf", "figures/offers.png"):
        assert Path("results/tournament", name).exists()


def test_replay_writes_transcript_figures_and_animations(cli):
    run_id = convoy.run(convoy.load_scenario("demo", {"repeats": 1}), out="out").run[0]
    status, stdout, _ = cli("replay", "out", run_id.upper(), "--animate")
    assert status == 0
    assert "same as the stored" in stdout
    assert "buyer accepts: utility" in stdout
    directory = Path("out/replays", run_id)
    assert "A offers to join at" in (directory / "transcript.txt").read_text()
    assert {path.stem for path in directory.glob("*.pdf")} == {"paths", "offers", "outcomes"}
    for name in ("paths", "offers"):
        with Image.open(directory / f"{name}.gif") as animation:
            assert animation.n_frames > 5


def test_replay_requires_the_plugin_and_reports_differing_rows(cli, tmp_path):
    convoy.load_plugin(write_text_file(tmp_path / "plugin.py", PLUGIN_SOURCE))
    run_id = convoy.run(make_negotiation_document("noisy-threshold"), out="out", workers=0).run[0]
    assert convoy.replay("out", run_id).differences == []
    unregister_user_strategies()
    status, _, stderr = cli("replay", "out", run_id)
    assert (status, "--plugin" in stderr) == (2, True)
    write_text_file(
        tmp_path / "plugin.py", PLUGIN_SOURCE.replace(">= self.sampled_threshold", "> 1")
    )
    status, _, stderr = cli("replay", "out", run_id, "--plugin", "plugin.py")
    assert status == 1
    assert "outcome is 'conflict', and was 'deal'" in stderr


def test_replay_prints_the_traceback_of_a_failed_run(cli, tmp_path):
    convoy.load_plugin(
        write_text_file(
            tmp_path / "plugin.py", PLUGIN_SOURCE.replace(">= self.sampled_threshold", "/ 0")
        )
    )
    run_id = convoy.run(make_negotiation_document("noisy-threshold"), out="out", workers=0).run[0]
    status, stdout, stderr = cli("replay", "out", run_id)
    assert status == 1
    assert "walker offers" in stdout
    assert stderr.count("ZeroDivisionError") == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "missing"], "not a results directory"),
        (["report", "out", "--out", "out/manifest.json"], "cannot write to 'out/manifest.json'"),
        (["replay", "out", "../x"], "has no run"),
    ],
)
def test_report_and_replay_reject_invalid_paths(cli, arguments, message):
    convoy.run(make_negotiation_document(), out="out")
    status, _, stderr = cli(*arguments)
    assert (status, message in stderr) == (2, True)


def test_list_prints_scenarios_and_strategies_without_heavy_imports(tmp_path):
    plugin = write_text_file(tmp_path / "plugin.py", PLUGIN_SOURCE)
    command = [sys.executable, "-X", "importtime", RUN_SCRIPT_PATH, "list", "--plugin", plugin]
    process = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    output = " ".join(process.stdout.split())
    for name, path in list_builtin_scenarios().items():
        comment = path.read_text().splitlines()[0]
        assert comment.startswith("# ")
        assert " ".join([name, *comment[2:].split()]) in output
    assert "noisy-threshold threshold = 0.7 delay_seconds = 0" in output
    assert "slack = 0 (≥ 0): Time" in output
    imported_modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert not imported_modules & {"matplotlib", "mesa", "numba", "numpy", "pandas"}


def test_report_refuses_to_overwrite_the_report_of_different_results(cli):
    for name in ("first", "second"):
        convoy.run(make_negotiation_document(sweep={"rounds": [3, 4]}), out=name)
    assert [cli("report", "first", "--out", "paper")[0] for _ in range(2)] == [0, 0]
    snapshot = snapshot_directory(Path("paper"))
    status, _, stderr = cli("report", "second", "--out", "paper")
    assert (status, "not generated from 'second'" in stderr) == (2, True)
    assert snapshot_directory(Path("paper")) == snapshot


def test_report_is_written_when_stdout_is_closed(tmp_path):
    convoy.run(make_negotiation_document(), out=tmp_path)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, RUN_SCRIPT_PATH, "report", tmp_path], **pipes
    ) as process:
        process.stdout.close()
        assert b"Traceback" not in process.stderr.read()
    assert (tmp_path / "report.html").exists()


def test_run_reports_that_no_agent_made_an_offer(cli):
    settings = "repeats=1", "sweep={}", "sweep.travellers.A.speed=[2,3]", "channel.range=.5"
    status, stdout, stderr = cli("run", "woods", *(f"--set={setting}" for setting in settings))
    assert status == 0
    assert "No traveller made an offer" in stdout
    assert "turn" not in stderr
