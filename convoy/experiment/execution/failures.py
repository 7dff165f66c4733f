"""Counts failed runs, and appends replay instructions to their error messages."""

import os
import shlex
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from convoy.experiment.storage.manifest import Manifest

_join_command = subprocess.list2cmdline if os.name == "nt" else shlex.join


class FailureCollector:
    """Counts failed runs. An instance is falsy if no run has failed."""

    def __init__(
        self, output_directory: Path | None = None, manifest: Manifest | None = None
    ) -> None:
        self.failed_run_count = 0
        self.first_error = ""
        self._output_directory = (
            None if output_directory is None else str(output_directory.absolute())
        )
        self._plugin_paths = (
            [strategy.file for strategy in manifest.strategies.values()] if manifest else []
        )

    def __bool__(self) -> bool:
        return self.failed_run_count > 0

    def __str__(self) -> str:
        summary = (
            "1 run failed"
            if self.failed_run_count == 1
            else f"{self.failed_run_count:,} runs failed. First error"
        )
        return f"{summary}:\n\n{self.first_error}"

    def split_failed_rows(self, rows: pa.Table) -> tuple[pa.Table, pa.Table]:
        """Return the rows of finished runs, and the rows of failed runs with replay hints."""
        errors = rows["error"]
        if errors.null_count == len(rows):
            return rows, rows.slice(0, 0)
        failed_ids = pc.unique(rows["run"].filter(errors.is_valid()))
        is_failed = pc.is_in(rows["run"], failed_ids)
        failed_rows = rows.filter(is_failed)
        messages = [
            error and f"{error.rstrip()}\n\n{self._format_replay_hint(run_id)}"
            for run_id, error in zip(
                failed_rows["run"].to_pylist(), failed_rows["error"].to_pylist(), strict=True
            )
        ]
        self.failed_run_count += len(failed_ids)
        self.first_error = self.first_error or next(filter(None, messages))
        failed_rows = failed_rows.set_column(
            failed_rows.column_names.index("error"), "error", pa.array(messages, pa.string())
        )
        return rows.filter(pc.invert(is_failed)), failed_rows

    def _format_replay_hint(self, run_id: str) -> str:
        if self._output_directory is None:
            return f"To replay run {run_id}, store the results with out=DIRECTORY."
        if None in self._plugin_paths:
            model_expression = (
                f"convoy.ConvoyModel([convoy.Results({self._output_directory!r}).run({run_id!r})])"
            )
            return f"Replay where the strategy class is defined: {model_expression}.results()"
        plugin_arguments = [
            argument
            for path in dict.fromkeys(self._plugin_paths)
            for argument in ("--plugin", str(path))
        ]
        return "Replay command: " + _join_command(
            ["convoy", "replay", self._output_directory, run_id, *plugin_arguments]
        )
