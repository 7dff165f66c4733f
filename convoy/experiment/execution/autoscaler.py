"""Chooses the number of worker processes from the measured throughput."""

import time
from collections import deque
from collections.abc import Sequence

from convoy.experiment.components import is_third_party, list_component_classes
from convoy.experiment.execution.batch import POLL_INTERVAL_SECONDS
from convoy.experiment.options import ExecutionOptions
from convoy.settings.scenario import SweepPoint

#: The approximate start-up time of a worker, and so the minimum work that justifies starting it.
WORKER_STARTUP_SECONDS = 2.0
MIN_MEASUREMENT_SECONDS = 0.4
SAMPLE_WINDOW_SIZE = 100
#: Importing or compiling a kernel blocks polling once, so the longest intervals are discarded.
OUTLIER_COUNT = 8


class WorkerAutoscaler:
    """Built-in strategies run in the calling process, plus workers if enough work remains.

    Third-party strategies may hang or crash, so they run only in workers.
    """

    def __init__(self, points: Sequence[SweepPoint], options: ExecutionOptions) -> None:
        is_local = options.scheduler is None
        has_third_party = any(map(is_third_party, list_component_classes(points)))
        self.runs_in_process = is_local and not (options.core_count and has_third_party)
        self.max_worker_count = max(0, options.core_count - self.runs_in_process) if is_local else 1
        self._worker_count = 0 if self.runs_in_process else 1
        #: (seconds, runs completed) for each recent polling interval.
        self._samples: deque[tuple[float, int]] = deque(maxlen=SAMPLE_WINDOW_SIZE)
        # The start-up of the first worker is excluded from the measurement.
        self._sample_time = time.monotonic() + self._worker_count * WORKER_STARTUP_SECONDS
        self._completed_count = 0

    def update_worker_count(self, completed_count: int, pending_count: int) -> int:
        """Sample the throughput, and return the target worker count, which never decreases.

        `completed_count` excludes runs that were stored before the runner started.
        """
        now = time.monotonic()
        interval = now - self._sample_time
        if self._worker_count < self.max_worker_count and interval >= POLL_INTERVAL_SECONDS:
            self._samples.append((interval, completed_count - self._completed_count))
            self._sample_time, self._completed_count = now, completed_count
            remaining_seconds = pending_count * self._estimate_seconds_per_run()
            target_count = int(remaining_seconds / WORKER_STARTUP_SECONDS)
            self._worker_count = max(self._worker_count, min(target_count, self.max_worker_count))
        return self._worker_count

    def _estimate_seconds_per_run(self) -> float:
        """Return 0 until the samples cover `MIN_MEASUREMENT_SECONDS`."""
        intervals, run_counts = zip(*self._samples, strict=True)
        measured_seconds: float = sum(sorted(intervals, reverse=True)[OUTLIER_COUNT:])
        if measured_seconds < MIN_MEASUREMENT_SECONDS:
            return 0.0
        # If no run has completed, the current run is assumed to be half complete.
        return measured_seconds / float(sum(run_counts) or 0.5)
