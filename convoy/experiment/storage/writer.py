"""Writes a results directory atomically, so that it is readable at any time."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from convoy.experiment.storage.manifest import MANIFEST_FILENAME, Manifest, read_manifest
from convoy.experiment.storage.reader import (
    FAILED_PREFIX,
    FINISHED_PREFIX,
    ROWS_PER_BATCH,
    RUNS_DIRECTORY_NAME,
    Results,
)
from convoy.experiment.storage.resume import read_completed_mask
from convoy.settings.errors import InputError
from convoy.settings.result_dtypes import add_pandas_metadata
from convoy.settings.scenario import Scenario

FLUSH_INTERVAL_SECONDS = 1.5
#: Parquet readers skip names that begin with a dot.
_LOCK_FILENAME, _TEMPORARY_FILENAME = ".lock", ".unfinished"


class ResultWriter:
    """Adds immutable files to a directory that this process has locked."""

    def __init__(self, output_directory: Path, scenario: Scenario, manifest: Manifest) -> None:
        self.output_directory = output_directory
        self.completed_mask = read_completed_mask(output_directory, scenario, manifest)
        self._write_atomically(output_directory / MANIFEST_FILENAME, manifest.to_json().encode())
        (output_directory / RUNS_DIRECTORY_NAME).mkdir(exist_ok=True)
        # Failed runs are deleted before the retry, so that no run is stored twice.
        for path in Results(output_directory).list_files(FAILED_PREFIX):
            path.unlink()
        self._file_numbers = count(1)
        self._buffered_tables: dict[str, list[pa.Table]] = {}
        self._buffered_row_count = 0
        self._flush_time = time.monotonic()

    def add_rows(self, rows: pa.Table, failed: bool) -> None:
        self._buffered_tables.setdefault(FAILED_PREFIX if failed else FINISHED_PREFIX, []).append(
            rows
        )
        self._buffered_row_count += len(rows)

    def flush_if_due(self) -> None:
        is_due = time.monotonic() - self._flush_time >= FLUSH_INTERVAL_SECONDS
        if is_due or self._buffered_row_count >= ROWS_PER_BATCH:
            self.flush_rows()

    def flush_rows(self) -> None:
        # Clear the buffer first: Ctrl-C during a write may lose rows, but cannot duplicate them.
        buffered_tables, self._buffered_tables, self._buffered_row_count = (
            self._buffered_tables,
            {},
            0,
        )
        self._flush_time = time.monotonic()
        for prefix, tables in buffered_tables.items():
            data = pa.BufferOutputStream()
            pq.write_table(add_pandas_metadata(pa.concat_tables(tables)), data, compression="zstd")
            paths = (
                self.output_directory / RUNS_DIRECTORY_NAME / f"{prefix}-{number:06}.parquet"
                for number in self._file_numbers
            )
            self._write_atomically(
                next(path for path in paths if not path.exists()), data.getvalue()
            )

    def _write_atomically(self, path: Path, data: bytes) -> None:
        temporary_path = self.output_directory / _TEMPORARY_FILENAME
        with _translate_os_errors(self.output_directory):
            try:
                with temporary_path.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                temporary_path.replace(path)
            finally:
                temporary_path.unlink(missing_ok=True)


@contextmanager
def open_result_writer(
    output_directory: Path, scenario: Scenario, manifest: Manifest, fresh: bool
) -> Iterator[ResultWriter]:
    """Lock `output_directory` and yield its writer. Buffered rows are flushed on any exit."""
    with _translate_os_errors(output_directory):
        if fresh and (output_directory / MANIFEST_FILENAME).exists():
            _archive_directory(output_directory)
        # Also checked before locking, so that no lock file is created in a rejected directory.
        read_completed_mask(output_directory, scenario, manifest)
        output_directory.mkdir(parents=True, exist_ok=True)
        lock = _acquire_lock(output_directory)
    try:
        with _translate_os_errors(output_directory):
            writer = ResultWriter(output_directory, scenario, manifest)
        try:
            yield writer
        finally:
            writer.flush_rows()
    finally:
        lock.release()


def _acquire_lock(output_directory: Path) -> FileLock:
    """Lock the directory. The operating system releases the lock if the process exits."""
    lock = FileLock(output_directory / _LOCK_FILENAME)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"{output_directory}: another process is writing to the directory; "
            "wait for it to exit, or set --out to another directory"
        ) from None
    return lock


def _archive_directory(output_directory: Path) -> None:
    read_manifest(output_directory)  # raises unless convoy wrote the directory
    _acquire_lock(output_directory).release()
    resolved_path = output_directory.resolve()
    if Path.cwd().is_relative_to(resolved_path):
        raise InputError(
            f"{output_directory}: --fresh cannot rename the working directory or its ancestors; "
            "run the command from outside it"
        )
    candidates = (
        resolved_path.with_name(f"{resolved_path.name}.old-{number}") for number in count(1)
    )
    archive_path = resolved_path.rename(next(path for path in candidates if not path.exists()))
    resolved_path.mkdir()
    logging.getLogger("convoy").warning("The earlier results are now in %s", archive_path)


@contextmanager
def _translate_os_errors(output_directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot write to output directory '{output_directory}': {error.strerror}. "
            "Free disk space or fix the permissions and rerun the command to resume, "
            "or set --out to another directory"
        ) from None
