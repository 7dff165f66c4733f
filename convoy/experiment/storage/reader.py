"""Reads a results directory, without executing user code or reading files outside it."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from convoy.experiment.components import ComponentClass, list_component_classes
from convoy.experiment.fingerprint import Fingerprint
from convoy.experiment.storage.manifest import (
    MANIFEST_FILENAME,
    Manifest,
    StoredStrategy,
    format_strategy_key,
    read_manifest,
)
from convoy.experiment.storage.rebuild import (
    find_loaded_class,
    make_not_loaded_error,
    rebuild_scenario,
)
from convoy.experiment.versions import get_engine_versions
from convoy.settings.errors import InputError, format_suggestion
from convoy.settings.result_dtypes import add_pandas_metadata
from convoy.settings.scenario import Run, Scenario
lazy from convoy.experiment.error_rows import build_error_rows

RUNS_DIRECTORY_NAME = "runs"
#: File name prefixes. Runs with an `error` row are stored separately, so that they can be retried.
FINISHED_PREFIX, FAILED_PREFIX = "finished", "failed"
ROWS_PER_BATCH = 50_000
#: A sync tool or a file manager adds a prefix or a suffix to the name of a copy.
_FILE_KIND_PATTERN = re.compile(f"({FINISHED_PREFIX}|{FAILED_PREFIX})-")

logger = logging.getLogger("convoy")


class Results:
    """A reader for a results directory. Each read includes the runs stored at that time.

    Args:
        directory: A directory written by `convoy run` or `convoy.run`.

    Attributes:
        directory: The directory's path.
        manifest: The content of manifest.json at construction.

    Raises:
        InputError: If the manifest is missing, unreadable, corrupt or of a newer format.
    """

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.directory = Path(directory)
        self.manifest = read_manifest(self.directory)

    @cached_property
    def scenario(self) -> Scenario:
        """The stored scenario. User-defined strategies have names and parameters, but no code."""
        return rebuild_scenario(self.manifest, str(self.directory / MANIFEST_FILENAME), {})

    def list_files(self, prefix: str = "") -> list[Path]:
        """List the Parquet files in order of precedence.

        A run may be in several files. Finished runs precede failed runs, which a retry supersedes,
        and an original precedes its copies, whose names are longer.

        Args:
            prefix: "finished" or "failed" to list only those files, or "" for all files.

        Returns:
            The file paths.
        """
        paths = (self.directory / RUNS_DIRECTORY_NAME).glob("[!._]*.parquet")
        return sorted(
            (path for path in paths if not prefix or _get_file_kind(path) == prefix),
            key=lambda path: (_get_file_kind(path) != FINISHED_PREFIX, len(path.name), path.name),
        )

    def has_column(self, name: str) -> bool:
        """Check for a column, which results of an earlier version may lack.

        Args:
            name: The column name.

        Returns:
            Whether the stored rows have the column. False if no run is stored.
        """
        return any(name in read_rows(path, None).column_names for path in self.list_files()[:1])

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Stream the rows in bounded memory. Finally log a warning if runs are missing.

        Args:
            columns: The columns to read. None reads all columns.

        Yields:
            Arrow tables. Each run appears once, with contiguous rows in agent order. The order of
            runs is unspecified.

        Raises:
            InputError: If a file is unreadable or a column does not exist.
        """
        read_columns = None if columns is None else list(dict.fromkeys(["run", "repeat", *columns]))
        deduplicator = _RunDeduplicator(self.manifest)
        buffered_tables: list[pa.Table] = []
        row_count = 0
        for path in self.list_files():
            table = deduplicator.drop_seen_runs(read_rows(path, read_columns))
            if not len(table):
                continue
            buffered_tables.append(table.select(columns) if columns else table)
            row_count += len(buffered_tables[-1])
            if row_count >= ROWS_PER_BATCH:
                yield _concatenate_tables(buffered_tables)
                buffered_tables, row_count = [], 0
        if buffered_tables:
            yield _concatenate_tables(buffered_tables)
        if missing_count := deduplicator.count_missing_runs():
            logger.warning(
                "%s: the experiment is unfinished, with %s of %s runs missing. "
                "Rerun the experiment to resume.",
                self.directory,
                f"{missing_count:,}",
                f"{len(self.manifest.points) * self.manifest.repeats:,}",
            )

    def read_table(self, columns: Sequence[str] | None = None) -> pa.Table:
        """Read all rows into memory.

        Args:
            columns: The columns to read. None reads all columns.

        Returns:
            An Arrow table, ordered by sweep point, repeat and agent.

        Raises:
            InputError: If a file is unreadable or a column does not exist.
        """
        read_columns = None if columns is None else list(dict.fromkeys(["run", "repeat", *columns]))
        if batches := list(self.batches(read_columns)):
            table = sort_rows(_concatenate_tables(batches), self.manifest.points)
        else:
            table = build_error_rows(next(self.scenario.iter_runs()), "").slice(0, 0)
        return table if columns is None else table.select(columns)

    def read_run_rows(self, run_id: str) -> pa.Table:
        """Read the rows of one run.

        Args:
            run_id: An id from the column `run`.

        Returns:
            An Arrow table with one row per agent.

        Raises:
            InputError: If the run is not stored or a file is unreadable.
        """
        for path in self.list_files():
            if pc.any(mask := pc.equal(read_rows(path, ["run"])["run"], run_id)).as_py():
                return read_rows(path, None).filter(mask)
        raise InputError(
            f"{self.directory}: run '{run_id}' is not stored; expected an id from the column `run`"
        )

    def run(self, run_id: str) -> Run:
        """Rebuild a run. Log a warning if its code or libraries have changed.

        Args:
            run_id: An id from the column `run`.

        Returns:
            The run, for `ConvoyModel([run])`.

        Raises:
            InputError: If `run_id` is unknown, or a user-defined strategy of the run is not loaded.
        """
        point_id, _, repeat = run_id.strip().casefold().partition("-")
        point_ids = list(self.manifest.points)
        is_integer = repeat.isdecimal() and len(repeat) < 20
        if point_id not in point_ids or not is_integer or int(repeat) >= self.manifest.repeats:
            raise InputError(
                f"{self.directory}: the experiment has no run '{run_id}'; "
                f"expected an id from the column `run`, such as {point_ids[0]}-0"
            )
        if self.manifest.versions | get_engine_versions() != self.manifest.versions:
            logger.warning(
                "This run was stored by a different version of convoy or its libraries. "
                "The replay may differ."
            )
        point_index = point_ids.index(point_id)
        scenario = self.scenario
        loaded_classes: dict[str, ComponentClass] = {}
        # A placeholder hides its nested components, which appear once its class is loaded.
        while keys := [
            key
            for key in map(
                format_strategy_key, list_component_classes([scenario.points[point_index]])
            )
            if key in self.manifest.strategies and key not in loaded_classes
        ]:
            loaded_classes |= {
                key: _get_loaded_class(self.manifest.strategies[key]) for key in keys
            }
            scenario = rebuild_scenario(self.manifest, scenario.origin, loaded_classes)
        return Run(scenario.points[point_index], int(repeat))


def _get_loaded_class(stored_strategy: StoredStrategy) -> ComponentClass:
    if (component_class := find_loaded_class(stored_strategy)) is None:
        raise make_not_loaded_error(stored_strategy)
    if Fingerprint(component_class).hash != stored_strategy.fingerprint:
        logger.warning(
            "'%s' has changed since this run. The replay may differ.", stored_strategy.name
        )
    return component_class


class _RunDeduplicator:
    """Records which runs have been read, in one byte per run of the manifest."""

    def __init__(self, manifest: Manifest) -> None:
        self._point_ids = list(manifest.points)
        self._seen = np.zeros((len(manifest.points), manifest.repeats), bool)
        #: Runs that another process added by extending the experiment after `manifest` was read.
        self._seen_unlisted: set[str] = set()

    def drop_seen_runs(self, table: pa.Table) -> pa.Table:
        """Return the rows of `table` whose run was in no earlier table."""
        point_indices = get_point_indices(table, self._point_ids).fill_null(-1).to_numpy()
        repeats = table["repeat"].to_numpy()
        is_listed = (point_indices >= 0) & (repeats >= 0) & (repeats < self._seen.shape[1])
        indices = point_indices[is_listed], repeats[is_listed]
        unlisted_ids = table["run"].filter(~is_listed).to_pylist()
        is_new = np.empty(len(table), bool)
        is_new[is_listed] = ~self._seen[indices]
        is_new[~is_listed] = [run_id not in self._seen_unlisted for run_id in unlisted_ids]
        self._seen[indices] = True
        self._seen_unlisted.update(unlisted_ids)
        return table if is_new.all() else table.filter(is_new)

    def count_missing_runs(self) -> int:
        return self._seen.size - int(np.count_nonzero(self._seen))


def _get_file_kind(path: Path) -> str | None:
    return match[1] if (match := _FILE_KIND_PATTERN.search(path.name)) else None


def read_rows(path: Path, columns: Sequence[str] | None) -> pa.Table:
    try:
        with pq.ParquetFile(path) as file:
            stored_columns = file.schema_arrow.names
            for name in set(columns or ()) - set(stored_columns):
                raise InputError(
                    f"{path}: no column '{name}'; {format_suggestion(name, stored_columns)}"
                )
            table = file.read(use_threads=False, columns=columns)
            return table.select(columns or stored_columns).replace_schema_metadata()
    except (OSError, pa.ArrowException) as error:
        raise InputError(
            f"{path}: cannot read the file ({error}); "
            "delete the file and rerun the experiment "
            "to recompute its runs"
        ) from None


def _concatenate_tables(tables: list[pa.Table]) -> pa.Table:
    """Match columns by name, because the order of sweep keys may change on resuming."""
    return add_pandas_metadata(pa.concat_tables(tables, promote_options="default"))


def get_point_indices(table: pa.Table, point_ids: Iterable[str]) -> pa.ChunkedArray:
    """Return the index in `point_ids` of each row's sweep point, or null if it is absent."""
    row_point_ids = pc.list_element(pc.split_pattern(table["run"], "-"), 0)
    return pc.index_in(row_point_ids, pa.array(list(point_ids)))


def sort_rows(table: pa.Table, point_ids: Iterable[str]) -> pa.Table:
    keys = pa.table({"point": get_point_indices(table, point_ids), "repeat": table["repeat"]})
    return table.take(pc.sort_indices(keys, [("point", "ascending"), ("repeat", "ascending")]))
