"""Executes a batch of runs, in the calling process or in a worker."""

import gc
import pickle
import time
import traceback
from collections.abc import Callable, Sequence
from compression import zstd
from typing import NamedTuple, cast

import pyarrow as pa

from convoy.experiment.components import list_component_classes, requires_isolation
from convoy.model import ConvoyModel
from convoy.protocol.game import Game
from convoy.settings.gc_tuning import raise_gc_threshold
from convoy.settings.scenario import Run, SweepPoint

MAX_RUNS_PER_MODEL = 256
#: Agents × rounds in one model, which bounds its memory.
MAX_AGENT_ROUNDS_PER_MODEL = 2_000_000
#: A batch's rows are stored only when it ends, so a batch is interrupted after this time.
MAX_BATCH_SECONDS = 3.0
POLL_INTERVAL_SECONDS = 0.02


class Batch(NamedTuple):
    #: (sweep point index, repeat) of each run.
    run_keys: list[tuple[int, int]]
    #: Whether the runs come from a batch that failed.
    is_retry: bool = False


class BatchResult(NamedTuple):
    """The rows of the first `finished_count` runs of a batch."""

    tables: list[pa.Table]
    finished_count: int
    elapsed_seconds: float


class BatchFailure(NamedTuple):
    """The worker process exited, or the model raised an exception outside any game."""

    reason: str


class CompressedResult(NamedTuple):
    """A `BatchResult` in transit from a worker.

    A worker is idle until its thread in the parent has read its response, and that thread waits
    about 5 ms for the GIL after each pipe read and each Arrow call. A compressed response needs
    few reads, and the runner's thread deserializes it.
    """

    data: bytes

    @classmethod
    def from_result(cls, result: BatchResult) -> CompressedResult:
        return cls(zstd.compress(pickle.dumps(result), level=1))

    def decompress_result(self) -> BatchResult:
        return cast(BatchResult, pickle.loads(zstd.decompress(self.data)))


WorkerResponse = CompressedResult | BatchFailure


class _BatchTimeout(BaseException):
    pass


class _PollCallbackError(BaseException):
    """Wraps an exception of `poll_callback`, so that it is not reported as a `BatchFailure`."""


class _BatchTimer:
    """Calls `poll_callback` periodically while a model runs, and enforces `MAX_BATCH_SECONDS`."""

    def __init__(self, poll_callback: Callable[[], None]) -> None:
        self._poll_callback = poll_callback
        self._start_time = self._next_poll_time = time.monotonic()
        self._error_count = 0

    @property
    def is_expired(self) -> bool:
        return time.monotonic() - self._start_time > MAX_BATCH_SECONDS

    def check_timers(self, model: ConvoyModel) -> None:
        if time.monotonic() < self._next_poll_time:
            return
        try:
            self._poll_callback()
        except Exception as error:
            raise _PollCallbackError(error) from None
        self._next_poll_time = time.monotonic() + POLL_INTERVAL_SECONDS
        if self.is_expired and len(model.runs) > 1:
            # A new error may be a strategy timeout, which rerunning the batch would repeat.
            error_count = sum(game.error is not None for game in model.games)
            if error_count <= self._error_count:
                raise _BatchTimeout
            self._error_count, self._start_time = error_count, time.monotonic()


class _BatchModel(ConvoyModel):
    """Runs to completion on construction, and checks the timers after each step."""

    def __init__(self, runs: Sequence[Run], timer: _BatchTimer) -> None:
        self._timer = timer
        super().__init__(runs, record_events=False, step_to_arrival=False)
        while self.running:
            self.step()
            timer.check_timers(self)

    def _start_game(self, game: Game) -> None:
        """Also check the timers, because starting the games can dominate the run time."""
        super()._start_game(game)
        self._timer.check_timers(self)

    def extract_table(self) -> pa.Table:
        """Return the rows and clear the agents, which frees memory faster than the GC does."""
        table = self.build_result_table()
        for agent in self.agents:
            vars(agent).clear()
        return table


def run_batch(
    points: Sequence[SweepPoint], batch: Batch, poll_callback: Callable[[], None] = lambda: None
) -> BatchResult | BatchFailure:
    """Execute the runs of `batch` in order, until `MAX_BATCH_SECONDS` have elapsed.

    `poll_callback` is called between model steps, about every `POLL_INTERVAL_SECONDS`.
    """
    runs = [Run(points[index], repeat) for index, repeat in batch.run_keys]
    runs_per_model = min(
        compute_runs_per_model(points[index]) for index in {index for index, _ in batch.run_keys}
    )
    start_time, timer = time.monotonic(), _BatchTimer(poll_callback)
    tables: list[pa.Table] = []
    finished_count = 0
    try:
        while finished_count < len(runs) and not (finished_count and timer.is_expired):
            model_runs = runs[finished_count : finished_count + runs_per_model]
            with raise_gc_threshold():
                tables.append(_BatchModel(model_runs, timer).extract_table())
                gc.collect(1)  # the model's objects are still in the young generations
            finished_count += len(model_runs)
    except _BatchTimeout:
        pass
    except _PollCallbackError as wrapper:
        raise wrapper.args[0] from None
    except Exception:
        return BatchFailure(traceback.format_exc())
    return BatchResult(tables, finished_count, time.monotonic() - start_time)


def count_agents(point: SweepPoint) -> int:
    traveller_count = (
        sum(traveller.count for traveller in point.spatial_game.travellers)
        if point.spatial_game
        else 0
    )
    return traveller_count + (2 if point.negotiation_game else 0)


def compute_runs_per_model(point: SweepPoint) -> int:
    if any(map(requires_isolation, list_component_classes([point]))):
        return 1
    rounds = max(game.rounds for game in (point.spatial_game, point.negotiation_game) if game)
    # Travellers have a larger working set, and a step slows once it exceeds the CPU cache.
    max_run_count = MAX_RUNS_PER_MODEL // 2 if point.spatial_game else MAX_RUNS_PER_MODEL
    return max(
        1,
        min(max_run_count, MAX_AGENT_ROUNDS_PER_MODEL // (count_agents(point) * max(rounds, 200))),
    )
