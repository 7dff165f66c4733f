"""Execution options of an experiment. No option changes the rows of a finished run."""

import os
from dataclasses import dataclass

from convoy.settings.errors import InputError

DEFAULT_TIME_LIMIT = 30.0
MAX_TIME_LIMIT = 1_000_000
MAX_WORKER_COUNT = 1024


@dataclass(frozen=True)
class ExecutionOptions:
    #: None uses every core. 0 runs all strategies in the calling process, with no time limit.
    workers: int | None = None
    scheduler: str | None = None
    #: The maximum duration of one call of a third-party strategy, in seconds.
    time_limit: float = DEFAULT_TIME_LIMIT

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers not in range(MAX_WORKER_COUNT + 1):
            raise InputError(
                f"workers: {self.workers!r} is not allowed; expected 0 to {MAX_WORKER_COUNT}"
            )
        if self.scheduler is not None and not self.scheduler.strip():
            raise InputError(
                "scheduler: an empty address is not allowed; set an address or omit the option"
            )
        if not 0 < self.time_limit <= MAX_TIME_LIMIT:
            raise InputError(
                f"time limit: {self.time_limit:g} is not allowed; "
                f"expected seconds above 0 and up to {MAX_TIME_LIMIT:,}"
            )

    @property
    def core_count(self) -> int:
        if self.workers is not None:
            return int(self.workers)
        return os.process_cpu_count() or 1
