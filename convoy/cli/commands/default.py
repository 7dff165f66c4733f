"""`convoy` with no command: runs a short built-in experiment with both kinds of agent."""

import gc
import os
import sys
from itertools import count
from pathlib import Path
from tempfile import mkdtemp

from convoy.settings.errors import InputError
from convoy.settings.scenario import Scenario
lazy from convoy.cli.output import report_experiment
lazy from convoy.experiment.api import run_to_directory
lazy from convoy.experiment.options import ExecutionOptions
lazy from convoy.experiment.storage.manifest import Manifest
lazy from convoy.experiment.storage.resume import read_completed_mask
lazy from convoy.scenario.loader import list_builtin_scenarios, load_scenario

DEMO_SCENARIO_NAME = "demo"
EXIT_RUNS_FAILED = 1


def run_command() -> int:
    """Negotiation in physical time. With no command, runs a short experiment."""
    # Garbage collection during imports and at exit would take a quarter of this command's time.
    gc.disable()
    try:
        return _run_demo()
    finally:
        gc.freeze()
        gc.enable()


def _run_demo() -> int:
    scenario = load_scenario(list_builtin_scenarios()[DEMO_SCENARIO_NAME])
    output_directory = _select_output_directory(scenario)
    print(
        f"Running the scenario '{DEMO_SCENARIO_NAME}'. `convoy list` shows all scenarios.\n",
        flush=True,
    )
    failures = run_to_directory(scenario, output_directory, ExecutionOptions(workers=1))
    report_experiment(output_directory)
    if failures:
        print(f"\n{failures}", file=sys.stderr)
    return EXIT_RUNS_FAILED if failures else 0


def _select_output_directory(scenario: Scenario) -> Path:
    """Return the first of demo, demo-2, … that does not exist or that `scenario` can resume.

    The demo therefore never fails because of earlier results, and never moves them.
    """
    parent_directory = Path("results")
    existing_ancestor = parent_directory if parent_directory.exists() else Path()
    if not (existing_ancestor.is_dir() and os.access(existing_ancestor, os.W_OK)):
        parent_directory = Path(mkdtemp(prefix="convoy-"))
    manifest = Manifest.from_scenario(scenario)
    for suffix in count(1):
        name = DEMO_SCENARIO_NAME if suffix == 1 else f"{DEMO_SCENARIO_NAME}-{suffix}"
        output_directory = parent_directory / name
        if not output_directory.exists():
            break
        try:
            read_completed_mask(output_directory, scenario, manifest)
        except InputError, OSError:
            continue
        if os.access(output_directory, os.W_OK):
            break
    return output_directory
