"""`convoy run`: runs the experiment in a scenario file."""

import re
import sys
import tomllib
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from convoy.experiment.options import DEFAULT_TIME_LIMIT, ExecutionOptions
from convoy.settings.errors import InputError
lazy from convoy.cli.output import report_experiment
lazy from convoy.experiment.api import run_to_directory
lazy from convoy.experiment.optimum import check_optimum_limits
lazy from convoy.scenario.loader import load_scenario

EXIT_RUNS_FAILED = 1


def run_command(
    file: str,
    /,
    *,
    out: Path | None = None,
    workers: int | None = None,
    seed: int | None = None,
    settings: Annotated[list[str] | None, Parameter(name="--set", json_list=False)] = None,
    scheduler: str | None = None,
    time_limit: float = DEFAULT_TIME_LIMIT,
    fresh: bool = False,
    self_play: Annotated[bool | None, Parameter(negative="--no-self-play")] = None,
    optimum: bool = False,
) -> int:
    """Run a scenario. The same command resumes it and retries failed runs.

    Parameters
    ----------
    file
        A scenario file, or a built-in scenario's name.
    out
        The results directory. By default, results/NAME, where NAME is the scenario's name.
    workers
        The number of cores to use. By default, all.
    seed
        Overrides the scenario's seed.
    settings
        KEY=VALUE, such as travellers.A.speed=2; repeatable.
    scheduler
        The address of a Dask scheduler to run on.
    time_limit
        The timeout for one call of a user-defined strategy, in seconds.
    fresh
        Move the existing results to a backup directory and restart the experiment.
    self_play
        Overrides tournament.self_play: whether each entrant also plays against itself.
    optimum
        Also compute the central optimum, and report the travellers' share of it.
    """
    options = ExecutionOptions(workers, scheduler, time_limit)
    overrides = dict(map(_parse_override, settings or ()))
    if seed is not None:
        overrides["seed"] = seed
    if self_play is not None:
        overrides["tournament.self_play"] = self_play
    scenario = load_scenario(file, overrides)
    if optimum:
        check_optimum_limits(scenario)

    output_directory = out or Path("results", Path(file).stem)
    failures = run_to_directory(scenario, output_directory, options, fresh=fresh)
    report_experiment(output_directory, optimum=optimum)
    if failures:
        print(f"\n{failures}", file=sys.stderr)
    return EXIT_RUNS_FAILED if failures else 0


def _parse_override(text: str) -> tuple[str, Any]:
    """Parse `KEY=VALUE`. VALUE is TOML, or else an unquoted string such as a strategy's name."""
    key, separator, value = (token.strip() for token in text.partition("="))
    if not key or not separator:
        raise InputError(f"--set {text}: expected KEY=VALUE, such as --set repeats=100")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except ValueError, RecursionError:
        if value.startswith(("[", "{")):
            raise InputError(
                f"--set {text}: the value is not valid TOML; put its strings in double quotes "
                "and the whole setting in single quotes"
            ) from None
        return key, float(value) if re.fullmatch(r"-?(\.\d+|\d+\.)", value) else value
