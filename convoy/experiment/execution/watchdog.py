"""Enforces the time limit on each strategy call in a worker, with no per-call overhead.

A thread samples the main thread's stack. Each call has one frame object, so a frame that persists
is a call that has not returned, however many runs share the model. A timeout has three stages:

1. A signal raises `StrategyInterrupt` in the call. This ends loops and sleeps, and fails one game.
2. If the frame persists, the call is in C code or has caught the exception, and the process exits.
3. If the call holds the GIL, which blocks the sampling thread, faulthandler exits the process.
"""

import faulthandler
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterable
from types import FrameType
from typing import BinaryIO

from convoy.experiment.components import ComponentClass, is_third_party
from convoy.protocol.scheduler import StrategyInterrupt

INTERRUPT_GRACE_SECONDS = 1.0
#: Added to the time limit, so that CPU contention or a long compiler pass causes no timeout.
FAULTHANDLER_GRACE_SECONDS = 5.0
#: The start of faulthandler's timeout report.
TIMEOUT_LOG_PREFIX = "Timeout"
#: The minimum time limit of a call that imports or compiles, which happens once per process.
LOADING_TIME_LIMIT = 120
_LOADER_MODULES = ("importlib._bootstrap", "numba.core.dispatcher")


def format_timeout_message(time_limit: float) -> str:
    return (
        f"One call of a strategy exceeded the time limit of {time_limit:g} s. "
        "To allow longer calls, increase --time-limit."
    )


class Watchdog:
    def __init__(
        self, component_classes: Iterable[ComponentClass], time_limit: float, crash_log: BinaryIO
    ) -> None:
        self._component_classes = set(filter(is_third_party, component_classes))
        self._user_modules = {
            component_class.__module__
            for component_class in self._component_classes
            if not component_class.is_builtin()
        }
        self._time_limit = time_limit
        self._crash_log = crash_log
        self._main_thread_id = threading.get_ident()
        self._timed_out_frame: FrameType | None = None
        if sys.platform != "win32":
            signal.signal(signal.SIGALRM, self._handle_alarm)
        threading.Thread(target=self._monitor_main_thread, daemon=True).start()

    def _monitor_main_thread(self) -> None:
        call_frame, elapsed_seconds = None, 0.0
        poll_interval = min(0.25, self._time_limit / 4)
        while True:
            hard_timeout = self._time_limit + FAULTHANDLER_GRACE_SECONDS
            faulthandler.dump_traceback_later(hard_timeout, exit=True, file=self._crash_log)
            time.sleep(poll_interval)
            top_frame = sys._current_frames()[self._main_thread_id]
            current_frame, is_loading = self._find_strategy_frame(top_frame)
            if current_frame is None or current_frame is not call_frame:
                call_frame, elapsed_seconds = current_frame, 0.0
                continue
            # Summing intervals instead of reading the clock excludes system suspension.
            elapsed_seconds += poll_interval * (
                min(1, self._time_limit / LOADING_TIME_LIMIT) if is_loading else 1
            )
            if elapsed_seconds > self._time_limit + INTERRUPT_GRACE_SECONDS:
                self._exit_process(top_frame)
            if (
                elapsed_seconds > self._time_limit
                and self._timed_out_frame is not call_frame
                and sys.platform != "win32"
            ):
                self._timed_out_frame = call_frame
                signal.pthread_kill(self._main_thread_id, signal.SIGALRM)

    def _handle_alarm(self, signal_number: int, top_frame: FrameType | None) -> None:
        if (
            self._timed_out_frame is not None
            and self._find_strategy_frame(top_frame)[0] is self._timed_out_frame
        ):
            raise StrategyInterrupt(format_timeout_message(self._time_limit))

    def _exit_process(self, top_frame: FrameType) -> None:
        self._crash_log.write(
            f"{TIMEOUT_LOG_PREFIX}\n{''.join(traceback.format_stack(top_frame))}".encode()
        )
        self._crash_log.flush()
        os._exit(1)

    def _find_strategy_frame(self, frame: FrameType | None) -> tuple[FrameType | None, bool]:
        """Return the outermost third-party frame, and whether an import or JIT is in progress."""
        call_frame, is_loading = None, False
        while frame is not None:
            code, module = frame.f_code, frame.f_globals.get("__name__")
            is_loading |= module in _LOADER_MODULES
            # A static method is identified by its module, and an inherited method by `self`.
            receiver = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
            if (module in self._user_modules and frame.f_back) or type(
                receiver
            ) in self._component_classes:
                call_frame = frame
            frame = frame.f_back
        return call_frame, is_loading
