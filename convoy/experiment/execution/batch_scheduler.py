"""Partitions the pending runs into batches of about `TARGET_BATCH_SECONDS`."""

from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from convoy.domain.utility_index import MAX_UTILITY_INDEX_CACHE_BYTES, estimate_utility_index_bytes
from convoy.experiment.components import iter_component_specs
from convoy.experiment.execution.batch import MAX_RUNS_PER_MODEL, Batch, BatchResult, count_agents
from convoy.settings.scenario import SweepPoint

TARGET_BATCH_SECONDS = 0.5
MAX_BATCH_ROW_COUNT = 20_000
#: A batch is at most this many times as large as the last timed batch.
MAX_BATCH_GROWTH_FACTOR = 16
_REPEAT_CHUNK_SIZE = 4096


@dataclass
class _RunGroup:
    """Pending runs with similar expected durations."""

    run_keys: Iterator[tuple[int, int]]
    max_batch_size: int
    batch_size: int = 1


class BatchScheduler:
    def __init__(self, points: Sequence[SweepPoint], completed_mask: NDArray[np.bool_]) -> None:
        #: The number of runs that are neither completed nor in flight.
        self.pending_count = completed_mask.size - int(np.count_nonzero(completed_mask))
        indices_by_key: dict[Hashable, list[int]] = {}
        for domain_group_index, point_indices in enumerate(_group_by_domain(points)):
            for index in point_indices:
                indices_by_key.setdefault(
                    (domain_group_index, _get_cost_key(points[index])), []
                ).append(index)
        self._groups_by_point: dict[int, _RunGroup] = {}
        self._queue: deque[_RunGroup] = deque()
        for point_indices in indices_by_key.values():
            group = _RunGroup(
                _iter_pending_runs(point_indices, completed_mask),
                max(1, MAX_BATCH_ROW_COUNT // count_agents(points[point_indices[0]])),
            )
            self._groups_by_point |= dict.fromkeys(point_indices, group)
            self._queue.append(group)
        self._retry_queue: deque[Batch] = deque()

    def pop_batch(self) -> Batch:
        """Remove and return the next batch. Requires `pending_count > 0`."""
        batch = self._retry_queue.popleft() if self._retry_queue else self._build_batch()
        self.pending_count -= len(batch.run_keys)
        return batch

    def _build_batch(self) -> Batch:
        while not (run_keys := list(islice(self._queue[0].run_keys, self._queue[0].batch_size))):
            self._queue.popleft()
        return Batch(run_keys)

    def record_result(self, batch: Batch, result: BatchResult) -> None:
        """Update the batch size from the elapsed time, and requeue the unfinished runs."""
        group = self._groups_by_point[batch.run_keys[0][0]]
        target_size = (
            result.finished_count * TARGET_BATCH_SECONDS / max(result.elapsed_seconds, 1e-6)
        )
        group.batch_size = max(
            1,
            min(
                int(target_size),
                MAX_BATCH_GROWTH_FACTOR * len(batch.run_keys),
                group.max_batch_size,
            ),
        )
        if group.batch_size > MAX_RUNS_PER_MODEL:
            group.batch_size -= group.batch_size % MAX_RUNS_PER_MODEL
        if unfinished_keys := batch.run_keys[result.finished_count :]:
            group.run_keys = chain(unfinished_keys, group.run_keys)
            self._queue.appendleft(group)
            self.pending_count += len(unfinished_keys)

    def split_failed_batch(self, batch: Batch) -> None:
        """Requeue `batch` as smaller batches, to isolate the run that caused the failure."""
        batch_size = 1 if len(batch.run_keys) <= MAX_RUNS_PER_MODEL else MAX_RUNS_PER_MODEL // 2
        starts = range(0, len(batch.run_keys), batch_size)
        self._retry_queue.extend(
            Batch(batch.run_keys[start : start + batch_size], is_retry=True) for start in starts
        )
        self.pending_count += len(batch.run_keys)


def _group_by_domain(points: Sequence[SweepPoint]) -> list[list[int]]:
    """Partition the indices of `points` into groups whose profiles fit in the `UtilityIndex` cache.

    A batch never spans two groups, which bounds the memory of a model. Groups run one after
    another, so a tournament does not sort a domain's outcomes again for every pairing. A pair of
    profiles that exceeds the cache is a group by itself.
    """
    groups: list[list[int]] = [[]]
    group_by_profiles: dict[Hashable, list[int]] = {}
    group_bytes = 0
    for index, point in enumerate(points):
        negotiators = point.negotiation_game.negotiators if point.negotiation_game else ()
        profiles = [negotiator.profile for negotiator in negotiators]
        key = frozenset(profile.packed_scores for profile in profiles)
        if key not in group_by_profiles:
            byte_count = sum(map(estimate_utility_index_bytes, profiles))
            if group_bytes and group_bytes + byte_count > MAX_UTILITY_INDEX_CACHE_BYTES:
                groups.append([])
                group_bytes = 0
            group_bytes += byte_count
            group_by_profiles[key] = groups[-1]
        group_by_profiles[key].append(index)
    return groups


def _get_cost_key(point: SweepPoint) -> Hashable:
    """Return a key that is equal for sweep points with similar expected run durations."""
    strategies = [
        (
            spec.component_class,
            *(value for _, value in spec.parameters if isinstance(value, str)),
        )
        for spec in iter_component_specs(point)
    ]
    rounds = [
        game.rounds.bit_length() for game in (point.spatial_game, point.negotiation_game) if game
    ]
    return (*strategies, *rounds, count_agents(point).bit_length())


def _iter_pending_runs(
    point_indices: list[int], completed_mask: NDArray[np.bool_]
) -> Iterator[tuple[int, int]]:
    for index in point_indices:
        for start in range(0, completed_mask.shape[1], _REPEAT_CHUNK_SIZE):
            repeats = start + np.flatnonzero(
                ~completed_mask[index, start : start + _REPEAT_CHUNK_SIZE]
            )
            yield from ((index, repeat) for repeat in repeats.tolist())
