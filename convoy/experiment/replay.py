"""Re-executes a stored run, and compares the result with its stored rows."""

import math
import os
from dataclasses import dataclass
from typing import Any

from convoy.experiment.storage.reader import Results
from convoy.model import ConvoyModel
from convoy.protocol.transcript import generate_transcript
from convoy.settings.scenario import Run

ResultRow = dict[str, Any]


@dataclass(frozen=True)
class Replay:
    """A re-executed run and its stored rows.

    Attributes:
        model: The finished model. Its `games` have recorded their events.
        rows: The replay's result rows, as one dict per agent.
        stored_rows: The rows of the same run in the results directory.
    """

    model: ConvoyModel
    rows: list[ResultRow]
    stored_rows: list[ResultRow]

    @classmethod
    def from_run(cls, run: Run, stored_rows: list[ResultRow]) -> Replay:
        """Execute `run` in the calling process, with no time limit.

        Args:
            run: The run, as returned by `Results.run`.
            stored_rows: The rows to compare with.

        Returns:
            The finished replay.
        """
        model = ConvoyModel([run], step_to_arrival=False)
        return cls(model, model.build_result_table().to_pylist(), stored_rows)

    @property
    def run(self) -> Run:
        """The replayed run: its id, sweep point and repeat."""
        return self.model.runs[0]

    @property
    def transcript(self) -> list[str]:
        """The transcript lines of each game in order, each prefixed with its step number."""
        return [
            f"{event.step:>5}  {line}"
            for game in self.model.games
            for event, line in generate_transcript(game)
        ]

    @property
    def differences(self) -> list[str]:
        """One message per value that differs from `stored_rows`. `error` is not compared."""
        if len(self.rows) != len(self.stored_rows):
            return [f"row count is {len(self.rows):,}, and was {len(self.stored_rows):,}"]
        return [
            f"{replayed['agent']}: {column} is {replayed[column]!r}, and was {stored[column]!r}"
            for replayed, stored in zip(self.rows, self.stored_rows, strict=True)
            for column in stored
            if column in replayed
            and _is_comparable(column, stored)
            and not _is_equal(replayed[column], stored[column])
        ]


def replay(directory: str | os.PathLike[str], run: str) -> Replay:
    """Re-execute a stored run in the calling process, with no time limit.

    Args:
        directory: A results directory.
        run: A run id from the column `run`.

    Returns:
        The replay, with its model, transcript and differences from the stored rows.

    Raises:
        InputError: If `directory` is not a results directory, `run` is not stored, or a
            user-defined strategy of the run is not loaded.
        TypeError: If `run` is not a string.
    """
    if not isinstance(run, str):
        raise TypeError(f"run={run!r}: expected an id from the column `run`, such as rows.run[0]")
    results = Results(directory)
    stored_run = results.run(run)
    return Replay.from_run(stored_run, results.read_run_rows(stored_run.id).to_pylist())


def find_first_error(rows: list[ResultRow]) -> str | None:
    return next((row["error"] for row in rows if row["error"]), None)


def _is_comparable(column: str, stored_row: ResultRow) -> bool:
    """Format-1 rows, which lack `rational`, have a Nash point that ignores reservation values."""
    return column != "error" and (column != "nash_distance" or "rational" in stored_row)


def _is_equal(replayed: Any, stored: Any) -> bool:
    """Compare floats with a tolerance, because rounding differs between processors."""
    if isinstance(replayed, float) and isinstance(stored, float):
        return math.isclose(replayed, stored, abs_tol=1e-12) or (
            math.isnan(replayed) and math.isnan(stored)
        )
    return bool(replayed == stored)
