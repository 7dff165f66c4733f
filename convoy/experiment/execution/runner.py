"""Distributes an experiment's batches to the calling process, local workers or a Dask cluster."""

from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from convoy.experiment.error_rows import build_error_rows
from convoy.experiment.execution.autoscaler import WorkerAutoscaler
from convoy.experiment.execution.batch import (
    POLL_INTERVAL_SECONDS,
    Batch,
    BatchResult,
    CompressedResult,
    WorkerResponse,
    run_batch,
)
from convoy.experiment.execution.batch_scheduler import BatchScheduler
from convoy.experiment.execution.dask_pool import DaskPool
from convoy.experiment.execution.failures import FailureCollector
from convoy.experiment.execution.job import Job
from convoy.experiment.execution.process_pool import ProcessPool, WorkerPool
from convoy.experiment.execution.progress import ProgressBar
from convoy.experiment.options import ExecutionOptions
from convoy.settings.scenario import Run, Scenario


class ResultSink(Protocol):
    """The destination of result rows."""

    #: `[point_index, repeat]` is True if the run was stored before the runner started.
    completed_mask: NDArray[np.bool_]

    def add_rows(self, rows: pa.Table, failed: bool) -> None: ...

    def flush_if_due(self) -> None: ...


class ExperimentRunner:
    """Executes the runs that `sink` lacks, and adds their rows to it."""

    def __init__(
        self,
        scenario: Scenario,
        sink: ResultSink,
        options: ExecutionOptions,
        failures: FailureCollector,
    ):
        self._points = scenario.points
        self._sink = sink
        self._options = options
        self._failures = failures
        self._scheduler = BatchScheduler(scenario.points, sink.completed_mask)
        self._completed_count = 0
        self._resumed_count = sink.completed_mask.size - self._scheduler.pending_count
        self._progress_bar = ProgressBar(sink.completed_mask.size, self._resumed_count)
        self._autoscaler = WorkerAutoscaler(scenario.points, options)
        self._pool: WorkerPool | None = None
        self._in_flight: dict[Future[WorkerResponse], Batch] = {}

    def run_pending_batches(self) -> None:
        try:
            while self._scheduler.pending_count or self._in_flight:
                if self._autoscaler.runs_in_process and self._scheduler.pending_count:
                    batch = self._scheduler.pop_batch()
                    self._handle_result(batch, run_batch(self._points, batch, self._poll_workers))
                else:
                    self._poll_workers()
                    wait(self._in_flight, POLL_INTERVAL_SECONDS, FIRST_COMPLETED)
        finally:
            if self._pool is not None:
                self._pool.close()
            self._progress_bar.close()

    def _poll_workers(self) -> None:
        """Collect finished batches, submit new batches, flush the sink and show the progress."""
        for future in [future for future in self._in_flight if future.done()]:
            self._handle_result(self._in_flight.pop(future), future.result())
        worker_count = self._autoscaler.update_worker_count(
            self._completed_count, self._scheduler.pending_count
        )
        if worker_count and self._scheduler.pending_count:
            self._pool = self._pool or self._start_pool()
            in_flight_limit = self._compute_in_flight_limit(worker_count, self._pool.capacity)
            while self._scheduler.pending_count and len(self._in_flight) < in_flight_limit:
                batch = self._scheduler.pop_batch()
                self._in_flight[self._pool.submit_batch(batch)] = batch
        self._sink.flush_if_due()
        self._progress_bar.update_counts(
            self._resumed_count + self._completed_count, self._failures.failed_run_count
        )

    def _compute_in_flight_limit(self, worker_count: int, capacity: int) -> int:
        if worker_count < self._autoscaler.max_worker_count:
            return worker_count  # the pool would start a worker for each additional batch
        # A queued batch per worker avoids idle time, but unbalances the load near the end.
        max_size = max((len(batch.run_keys) for batch in self._in_flight.values()), default=1)
        return 2 * capacity if self._scheduler.pending_count > 2 * capacity * max_size else capacity

    def _start_pool(self) -> WorkerPool:
        job = Job.from_points(self._points, self._options.time_limit)
        if self._options.scheduler is not None:
            return DaskPool(job, self._options.scheduler)
        return ProcessPool(job, self._autoscaler.max_worker_count)

    def _handle_result(self, batch: Batch, result: BatchResult | WorkerResponse) -> None:
        if isinstance(result, CompressedResult):
            result = result.decompress_result()
        if isinstance(result, BatchResult):
            self._scheduler.record_result(batch, result)
            self._store_tables(result.tables, result.finished_count)
        elif batch.is_retry and len(batch.run_keys) == 1:
            point_index, repeat = batch.run_keys[0]
            run = Run(self._points[point_index], repeat)
            self._store_tables([build_error_rows(run, result.reason)], run_count=1)
        else:
            self._scheduler.split_failed_batch(batch)

    def _store_tables(self, tables: list[pa.Table], run_count: int) -> None:
        for table in tables:
            finished_rows, failed_rows = self._failures.split_failed_rows(table)
            if len(finished_rows):
                self._sink.add_rows(finished_rows, failed=False)
            if len(failed_rows):
                self._sink.add_rows(failed_rows, failed=True)
        self._completed_count += run_count
