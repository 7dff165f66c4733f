"""Local worker processes, each controlled by one thread of the parent process."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from io import BufferedReader
from typing import Any, Protocol, cast

from convoy.experiment.execution.batch import Batch, BatchFailure, WorkerResponse
from convoy.experiment.execution.job import Job
from convoy.experiment.execution.watchdog import TIMEOUT_LOG_PREFIX, format_timeout_message
from convoy.experiment.execution.worker import PIPE_BUFFER_BYTES
from convoy.settings.errors import InputError

_WORKER_COMMAND = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from convoy.experiment.execution.worker import run_worker; "
    "run_worker(int(sys.argv[1]))"
)
#: Each worker has one core, and idle BLAS threads would busy-wait on the remaining cores.
_SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)


class WorkerPool(Protocol):
    @property
    def capacity(self) -> int:
        """The number of batches that can run concurrently."""

    def submit_batch(self, batch: Batch) -> Future[WorkerResponse]: ...

    def close(self) -> None: ...


class WorkerProcess:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._is_initialized = False
        self.process = subprocess.Popen(
            [sys.executable, "-u", "-c", _WORKER_COMMAND, str(os.getpid()), *map(str, sys.path)],
            bufsize=PIPE_BUFFER_BYTES,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_SINGLE_THREAD_ENVIRONMENT | dict(os.environ),
            start_new_session=True,  # only the parent receives Ctrl-C, and flushes its rows
        )

    def run_batch(self, batch: Batch) -> WorkerResponse:
        if not self._is_initialized:
            if isinstance(failure := self._send_request(self._job), BatchFailure):
                if self.process.returncode < 0 and not batch.is_retry:  # external signal
                    return failure
                raise InputError(f"a worker could not load the experiment:\n{failure.reason}")
            self._is_initialized = True
        return cast(WorkerResponse, self._send_request(batch))

    def _send_request(self, request: Job | Batch) -> Any:
        """Send `request` to the worker and return its unpickled response.

        Output without a pickle header is a crash log, and is returned as a `BatchFailure`.
        """
        request_pipe, response_pipe = self.process.stdin, cast(BufferedReader, self.process.stdout)
        assert request_pipe is not None
        with suppress(OSError):
            pickle.dump(request, request_pipe)
            request_pipe.flush()
        if response_pipe.peek(1).startswith(pickle.PROTO):
            with suppress(EOFError, pickle.UnpicklingError):
                return pickle.load(response_pipe)
            self.process.kill()
        crash_log = response_pipe.read().decode(errors="replace")
        self.close()
        return BatchFailure(f"{crash_log}{self._describe_exit(crash_log)}")

    def _describe_exit(self, crash_log: str) -> str:
        status = self.process.returncode
        if self._job.time_limit and crash_log.startswith(TIMEOUT_LOG_PREFIX):
            return format_timeout_message(self._job.time_limit)
        cause = (
            f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"status {status}"
        )
        return f"The process ended with {cause}."

    def close(self) -> None:
        with suppress(OSError), self.process:  # closes the pipes and waits
            pass


class WorkerGroup:
    """Assigns a worker process to each calling thread, and replaces workers that have exited."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._workers: dict[int, WorkerProcess] = {}
        self._lock = threading.Lock()
        self._is_stopped = False

    def run_batch(self, batch: Batch) -> WorkerResponse:
        with self._lock:
            if self._is_stopped:
                return BatchFailure("The experiment was stopped.")
            worker = self._workers.get(thread_id := threading.get_ident())
            if worker is None or worker.process.returncode is not None:
                worker = self._workers[thread_id] = WorkerProcess(self._job)
        return worker.run_batch(batch)

    def stop_workers(self) -> None:
        with self._lock:
            self._is_stopped = True
            for worker in self._workers.values():
                worker.process.kill()
            for worker in self._workers.values():
                worker.close()


class ProcessPool:
    """Starts a worker only when a batch is submitted and no worker is idle."""

    def __init__(self, job: Job, capacity: int) -> None:
        self.capacity = capacity
        self._worker_group = WorkerGroup(job)
        self._executor = ThreadPoolExecutor(capacity)

    def submit_batch(self, batch: Batch) -> Future[WorkerResponse]:
        return self._executor.submit(self._worker_group.run_batch, batch)

    def close(self) -> None:
        self._worker_group.stop_workers()
        self._executor.shutdown(cancel_futures=True)
