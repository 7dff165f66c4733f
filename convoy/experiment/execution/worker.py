"""The entry point of a worker process, which reads a `Job` and then responds to each `Batch`.

A worker is a new interpreter that never imports the user's script. A script therefore needs no
`__main__` guard, and the worker inherits no thread or lock state, unlike a forked process.
"""

import ctypes
import faulthandler
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from typing import BinaryIO
lazy import fcntl

#: The default maximum on Linux. A response of up to this size needs one read in the parent.
PIPE_BUFFER_BYTES = 2**20
_PR_SET_PDEATHSIG = 1


def run_worker(parent_pid: int) -> None:
    _exit_with_parent(parent_pid)
    # Reserve the pipes for the parent, and redirect a strategy's output to standard error.
    request_pipe, response_pipe = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if sys.platform == "linux":
        with suppress(PermissionError):  # the pipe quota of the user is exhausted
            fcntl.fcntl(response_pipe, fcntl.F_SETPIPE_SZ, PIPE_BUFFER_BYTES)
    faulthandler.enable(response_pipe, all_threads=False)
    try:
        _serve_requests(request_pipe, response_pipe)
    except EOFError, BrokenPipeError:
        pass
    except BaseException:
        response_pipe.write(traceback.format_exc().encode(errors="replace"))
        response_pipe.flush()
    os._exit(1)


def _serve_requests(request_pipe: BinaryIO, response_pipe: BinaryIO) -> None:
    # Imported here, so that an import error is reported to the parent as a crash log.
    from convoy.experiment.components import list_component_classes
    from convoy.experiment.execution.batch import (
        BatchResult,
        CompressedResult,
        WorkerResponse,
        run_batch,
    )
    from convoy.experiment.execution.watchdog import Watchdog

    job = pickle.load(request_pipe)
    points = job.load_points()
    if job.time_limit:
        Watchdog(list_component_classes(points), job.time_limit, response_pipe)
    response: WorkerResponse | None = None  # None acknowledges the job
    while True:
        response_pipe.write(pickle.dumps(response))
        response_pipe.flush()
        result = run_batch(points, pickle.load(request_pipe))
        response = (
            CompressedResult.from_result(result) if isinstance(result, BatchResult) else result
        )


def _exit_with_parent(parent_pid: int) -> None:
    if sys.platform == "linux":  # effective even while the worker is blocked in C code
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    def poll_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.5)
        os._exit(1)

    # On Windows, a worker exits after its current batch, when it finds its pipe closed.
    if sys.platform != "win32":
        threading.Thread(target=poll_parent, daemon=True).start()
