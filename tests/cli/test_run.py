"""`convoy run`, `convoy check` and the global options."""

import subprocess
import sys

import pytest
import tomli_w

import convoy
from convoy.cli import main
from tests.support.experiments import (  # noqa: F401
    PLUGIN_SOURCE,
    RUN_SCRIPT_PATH,
    isolated_registry,
    make_negotiation_document,
    write_text_file,
)

HEAVY_MODULES = {"matplotlib", "mesa", "numba", "pandas", "pyarrow"}


@pytest.fixture
def reported_directories(tmp_path, monkeypatch):
    directories = []
    monkeypatch.setattr(
        "convoy.cli.commands.run.report_experiment",
        lambda directory, optimum: directories.append(directory),
    )
    monkeypatch.chdir(tmp_path)
    write_text_file(tmp_path / "pie.toml", tomli_w.dumps(make_negotiation_document()))
    write_text_file(tmp_path / "plugin.py", PLUGIN_SOURCE)
    return directories


def get_exit_status(command_line):
    try:
        main(command_line.split())
    except SystemExit as system_exit:
        return system_exit.code
    return 0


@pytest.mark.parametrize(
    "command_line",
    [
        "--plugin plugin.py run pie.toml",
        "run --plugin=plugin.py pie.toml",
        "run pie.toml --plugin plugin.py",
    ],
)
def test_run_applies_overrides_with_the_plugin_option_in_any_position(
    reported_directories, command_line
):
    settings = (
        "--set negotiators.agent.accept=noisy-threshold --set sweep.rounds=[3,4] --set repeats=2"
    )
    assert get_exit_status(f"{command_line} {settings} --seed 7 --workers 0") == 0
    scenario = make_negotiation_document(
        "noisy-threshold", repeats=2, seed=7, sweep={"rounds": [3, 4]}
    )
    assert [str(directory) for directory in reported_directories] == ["results/pie"]
    assert convoy.load_results("results/pie").equals(convoy.run(scenario, workers=0))


def test_run_counts_failed_runs_and_exits_with_status_1(reported_directories, tmp_path, capsys):
    write_text_file(
        tmp_path / "plugin.py", PLUGIN_SOURCE.replace("self.sampled_threshold\n", "self.treshold\n")
    )
    command_line = (
        "run pie.toml --plugin plugin.py --set negotiators.agent.accept=noisy-threshold --workers 0"
    )
    assert get_exit_status(command_line) == 1
    message = capsys.readouterr().err
    assert "5 runs failed" in message
    assert f"convoy replay {tmp_path}/results/pie " in message
    assert reported_directories


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("run pie.tml", "did you mean 'pie.toml'"),
        ("run pie.toml --set repeat=3", "did you mean 'repeats'"),
        ("run pie.toml --set repeats", "KEY=VALUE"),
        ("run pie.toml --set sweep.rounds=[1,", "not valid TOML"),
        ("run pie.toml --workers many", "--workers"),
        ("run pie.toml --time-limit 0", "time limit"),
        ("run pie.toml --out plugin.py", "plugin.py"),
        ("run pie.toml --plugin plugn.py", "did you mean 'plugin.py'"),
        ("rnu pie.toml", "rnu"),
        ("check", "no strategy to check"),
    ],
)
def test_invalid_input_prints_one_line_and_exits_with_status_2(
    reported_directories, tmp_path, capsys, command_line, message
):
    assert get_exit_status(command_line) == 2
    (error_line,) = capsys.readouterr().err.splitlines()
    assert message in error_line
    assert not (tmp_path / "results").exists()


def test_check_reports_passing_and_failing_strategies(reported_directories, tmp_path, capsys):
    blocking_source = (
        "class BlockingAcceptor(NoisyThresholdAcceptor):\n"
        '    name = "blocking"\n    delay_seconds: float = 99\n'
    )
    write_text_file(tmp_path / "plugin.py", PLUGIN_SOURCE + blocking_source)
    assert get_exit_status("check plugin.py --time-limit 0.3") == 1
    stdout = capsys.readouterr().out
    assert "passed  negotiator accept 'noisy-threshold'" in stdout
    assert "FAILED  negotiator accept 'blocking'" in stdout
    assert "time limit of 0.3 s" in stdout


@pytest.mark.parametrize("command_line", ["--help", "run pie.toml --set repeat=3"])
def test_help_and_validation_errors_import_no_heavy_module(reported_directories, command_line):
    command = [sys.executable, "-X", "importtime", RUN_SCRIPT_PATH, *command_line.split()]
    log_entries = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    imported_modules = {entry.rpartition("|")[2].strip() for entry in log_entries}
    assert "cyclopts" in imported_modules
    assert not imported_modules & HEAVY_MODULES


def test_version_option_prints_the_package_version(capsys):
    assert get_exit_status("--version") == 0
    assert capsys.readouterr().out.strip() == convoy.__version__
