"""The public functions that run an experiment and load its results."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from convoy.experiment.execution.failures import FailureCollector
from convoy.experiment.options import DEFAULT_TIME_LIMIT, ExecutionOptions
from convoy.experiment.storage.manifest import Manifest
from convoy.experiment.storage.reader import Results, sort_rows
from convoy.experiment.storage.writer import open_result_writer
from convoy.scenario.loader import ScenarioSource, load_scenario
from convoy.scenario.plugins import load_entry_point_plugins
from convoy.settings.result_dtypes import convert_to_dataframe
from convoy.settings.scenario import Scenario
lazy from convoy.experiment.execution.runner import ExperimentRunner

logger = logging.getLogger("convoy")


def run(
    scenario: ScenarioSource,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = 1,
    *,
    scheduler: str | None = None,
    time_limit: float = DEFAULT_TIME_LIMIT,
    fresh: bool = False,
) -> pd.DataFrame:
    """Execute every run of a scenario. Failed runs are logged, and have the outcome `error`.

    Args:
        scenario: A file path, a built-in scenario's name, a dict or a loaded scenario.
        out: The results directory. Rows are stored there as runs finish, and repeating the call
            resumes the experiment. None stores nothing.
        workers: The number of cores to use. None uses all cores. 0 runs user-defined strategies
            in the calling process, for a debugger, where `time_limit` does not apply.
        scheduler: The address of a Dask scheduler that executes the runs.
        time_limit: The maximum duration of one call of a third-party strategy, in seconds.
        fresh: Whether to rename existing results in `out` to `<out>.old-N` and start again.

    Returns:
        One row per agent per run, ordered by sweep point, repeat and agent.

    Raises:
        InputError: If the scenario or an option is invalid, a strategy cannot be pickled, the
            cluster fails, or `out` is locked, unwritable or contains a different experiment.
        TypeError: If `out` is a dict.
    """
    if isinstance(out, dict):
        raise TypeError(
            "out must be a directory path, not a dict; "
            "to override scenario keys, call convoy.load_scenario(file, overrides)"
        )
    options = ExecutionOptions(workers, scheduler, time_limit)
    load_entry_point_plugins()
    scenario = load_scenario(scenario)
    if out is None:
        sink, failures = MemorySink(scenario), FailureCollector()
        ExperimentRunner(scenario, sink, options, failures).run_pending_batches()
        table = sort_rows(pa.concat_tables(sink.tables), (point.id for point in scenario.points))
    else:
        failures = run_to_directory(scenario, Path(out), options, fresh=fresh)
        table = Results(out).read_table()
    if failures:
        logger.warning("%s", failures)
    return convert_to_dataframe(table)


def run_to_directory(
    scenario: Scenario, output_directory: Path, options: ExecutionOptions, *, fresh: bool = False
) -> FailureCollector:
    """Execute the runs that `output_directory` lacks, with a bounded number of rows in memory."""
    manifest = Manifest.from_scenario(scenario)
    failures = FailureCollector(output_directory, manifest)
    try:
        with open_result_writer(output_directory, scenario, manifest, fresh) as writer:
            if stored_count := np.count_nonzero(writer.completed_mask):
                logger.info(
                    "%s has %s of %s runs.",
                    output_directory,
                    f"{stored_count:,}",
                    f"{writer.completed_mask.size:,}",
                )
            ExperimentRunner(scenario, writer, options, failures).run_pending_batches()
    except KeyboardInterrupt as interrupt:
        command = "the same command, without --fresh," if fresh else "the same command"
        interrupt.add_note(f"The finished runs are in {output_directory}. Run {command} to resume.")
        raise
    return failures


def load_results(
    directory: str | os.PathLike[str], columns: Sequence[str] | None = None
) -> pd.DataFrame:
    """Load the rows of a results directory. Logs a warning if runs are missing.

    Args:
        directory: A directory written by `convoy run` or `convoy.run`.
        columns: The columns to read. None reads all columns.

    Returns:
        One row per agent per stored run, ordered by sweep point, repeat and agent.

    Raises:
        InputError: If `directory` is not a results directory, a file in it is corrupt or has a
            newer format, or a column does not exist.
    """
    return convert_to_dataframe(Results(directory).read_table(columns))


class MemorySink:
    """A `ResultSink` for an experiment without an output directory."""

    def __init__(self, scenario: Scenario) -> None:
        self.completed_mask = np.zeros((len(scenario.points), scenario.repeats), bool)
        self.tables: list[pa.Table] = []

    def add_rows(self, rows: pa.Table, failed: bool) -> None:
        self.tables.append(rows)

    def flush_if_due(self) -> None:
        pass
