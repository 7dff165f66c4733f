"""Executes batches on a Dask cluster.

Each Dask thread controls a subprocess, as a thread of `ProcessPool` does. A strategy that hangs
or crashes therefore cannot terminate a Dask worker or leave state in it.
"""

import logging
import threading
import time
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary, finalize

lazy from distributed.utils import silence_logging_cmgr

from convoy.experiment.execution.batch import Batch, WorkerResponse
from convoy.experiment.execution.job import Job
from convoy.experiment.execution.process_pool import WorkerGroup
from convoy.experiment.versions import get_engine_versions
from convoy.settings.errors import InputError

CONNECT_TIMEOUT_SECONDS = 10
#: The subprocesses of each job in this Dask worker.
_WORKER_GROUPS: WeakKeyDictionary[Job, WorkerGroup] = WeakKeyDictionary()
_WORKER_GROUPS_LOCK = threading.Lock()


class DaskPool:
    def __init__(self, job: Job, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError('--scheduler requires Dask; run: pip install ".[dask]"') from None
        self._address = address
        try:
            self._client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"--scheduler {address}: cannot connect ({error}); "
                "use the address that `dask scheduler` prints"
            ) from None
        # A task's result, unlike scattered data, is recomputed if its Dask worker exits.
        self._job = self._client.submit(partial(replace, job), pure=False)
        self._thread_count, self._refresh_time = self._count_threads(), time.monotonic()
        if not self._thread_count:
            logging.getLogger("convoy").warning("Waiting for a Dask worker to join %s", address)

    @property
    def capacity(self) -> int:
        """The cluster's thread count, refreshed each second because workers join and leave."""
        if time.monotonic() - self._refresh_time > 1:
            self._thread_count, self._refresh_time = self._count_threads(), time.monotonic()
        return max(1, self._thread_count)

    def _count_threads(self) -> int:
        try:
            return sum(self._client.nthreads().values())
        except Exception as error:
            raise self._make_cluster_error(error) from error

    def _make_cluster_error(self, error: BaseException) -> InputError:
        return InputError(
            f"--scheduler {self._address}: the cluster failed ({type(error).__name__}: {error}); "
            "restore the cluster and rerun the command to resume"
        )

    def submit_batch(self, batch: Batch) -> Future[WorkerResponse]:
        future: Future[WorkerResponse] = Future()

        def copy_task_result(task: Any) -> None:
            try:
                future.set_result(task.result())
            except InputError as error:
                future.set_exception(error)
            except BaseException as error:
                future.set_exception(self._make_cluster_error(error))

        # Dask would scan each run key of a plain argument for task references.
        task_function = partial(
            _run_batch_on_dask_worker, client_versions=get_engine_versions(), batch=batch
        )
        try:
            self._client.submit(task_function, self._job, pure=False).add_done_callback(
                copy_task_result
            )
        except Exception as error:
            raise self._make_cluster_error(error) from error
        return future

    def close(self) -> None:
        # Closing a disconnected client logs an irrelevant traceback.
        with silence_logging_cmgr(logging.CRITICAL):
            self._client.close()


def _run_batch_on_dask_worker(
    job: Job, client_versions: dict[str, str], batch: Batch
) -> WorkerResponse:
    for name, worker_version in get_engine_versions().items():
        if client_versions.get(name) != worker_version:
            raise InputError(
                f"--scheduler: {name} is {worker_version[:12]} on a Dask worker and "
                f"{client_versions.get(name, '')[:12]} on the client; "
                "install the same version on every machine"
            )
    with _WORKER_GROUPS_LOCK:
        if job not in _WORKER_GROUPS:
            # Dask releases `job` when its client exits, even by SIGKILL, which runs the finalizer.
            _WORKER_GROUPS[job] = WorkerGroup(replace(job))
            finalize(job, _WORKER_GROUPS[job].stop_workers)
    return _WORKER_GROUPS[job].run_batch(batch)
