"""Compiled searches over the offers at a trip's candidate points."""

import math
from typing import NamedTuple

import numpy as np

from convoy.jit import Indices, Matrix, Vector, jit_eager, jit_inline, jit_lazy
from convoy.settings.games import Point
from convoy.spatial.costs import (
    compute_cost_at_split,
    compute_deal_cost,
    compute_earliest_meeting_time,
)
from convoy.terrain.visibility.ray_casting import compute_distance

#: The number of meeting times per join point: the earliest time and six later times.
MEETING_TIME_COUNT = 7
#: The relative improvement required to replace the best candidate, so rounding breaks no tie.
TIE_TOLERANCE = 1e-9

_compute_earliest_meeting_time = jit_inline(compute_earliest_meeting_time)


class CandidateSet(NamedTuple):
    """The join and split points that can occur in an offer with a cost of at most `max_cost`."""

    #: Rows of x, y, the earliest meeting time, and the latest meeting time within `max_cost`.
    joins: Matrix
    #: Rows of x, y and the remaining time to the destination.
    splits: Matrix
    #: The index of each row of `joins` and `splits` in the pool's points.
    join_indices: Indices
    split_indices: Indices
    #: The convoy's travel time from each join point to each split point.
    convoy_times: Matrix
    convoy_saving: float
    max_cost: float


@jit_eager
def compute_max_join_lengths(
    points: Matrix, destination: Point, max_length: float, convoy_saving: float
) -> Vector:
    """Return `max_length` minus each point's cost of a straight-line convoy to `destination`."""
    max_lengths = np.empty(len(points))
    for index in range(len(points)):
        distance = compute_distance((points[index, 0], points[index, 1]), destination)
        max_lengths[index] = max_length * (1 + TIE_TOLERANCE) - (1 - convoy_saving) * distance
    return max_lengths


@jit_eager
def select_candidates(
    points: Matrix,
    lengths: Vector,
    remaining_lengths: Vector,
    position: Point,
    destination: Point,
    current_time: float,
    offer_binding_time: float,
    speed: float,
    convoy_saving: float,
    max_cost: float,
) -> tuple[Matrix, Matrix, Indices, Indices]:
    """Return the first four fields of a `CandidateSet`, without the latest meeting times.

    `lengths` and `remaining_lengths` are the solo route lengths from `position` and to
    `destination`. A point qualifies if its cost with a straight-line convoy is within `max_cost`.
    """
    min_cost_per_length = (1 - convoy_saving) / speed
    joins, splits = np.empty((len(points), 4)), np.empty((len(points), 3))
    join_indices, split_indices = np.empty(len(points), np.int64), np.empty(len(points), np.int64)
    join_count = split_count = 0
    for index in range(len(points)):
        x, y = points[index, 0], points[index, 1]
        earliest_time = _compute_earliest_meeting_time(
            lengths[index], speed, current_time, offer_binding_time
        )
        if earliest_time + min_cost_per_length * compute_distance((x, y), destination) <= max_cost:
            joins[join_count, 0], joins[join_count, 1], joins[join_count, 2] = x, y, earliest_time
            join_indices[join_count] = index
            join_count += 1
        remaining_time = remaining_lengths[index] / speed
        min_cost_at_split = current_time + min_cost_per_length * compute_distance(position, (x, y))
        if min_cost_at_split + remaining_time <= max_cost:
            splits[split_count, 0], splits[split_count, 1] = x, y
            splits[split_count, 2] = remaining_time
            split_indices[split_count] = index
            split_count += 1
    return (
        joins[:join_count],
        splits[:split_count],
        join_indices[:join_count],
        split_indices[:split_count],
    )


@jit_eager
def compute_straight_lengths(joins: Matrix, splits: Matrix) -> Matrix:
    """Return the Euclidean distance from each join point to each split point."""
    # Contiguous coordinates let the inner loop vectorize.
    lengths, coordinates = np.empty((len(joins), len(splits))), np.empty((2, len(splits)))
    for column in range(len(splits)):
        coordinates[0, column], coordinates[1, column] = splits[column, 0], splits[column, 1]
    for row in range(len(joins)):
        join = joins[row, 0], joins[row, 1]
        for column in range(len(splits)):
            lengths[row, column] = compute_distance(
                join, (coordinates[0, column], coordinates[1, column])
            )
    return lengths


@jit_eager
def convert_to_convoy_times(
    convoy_lengths: Matrix,
    joins: Matrix,
    splits: Matrix,
    min_convoy_length: float,
    convoy_speed: float,
    convoy_saving: float,
    max_cost: float,
) -> None:
    """Convert `convoy_lengths` to times in place, and write the latest meeting times to `joins`.

    A length of at most `min_convoy_length` is no convoy, and gets an infinite time.
    """
    inverse_speed = 1 / convoy_speed
    for row in range(len(joins)):
        min_cost = math.inf
        for column in range(len(splits)):
            length = convoy_lengths[row, column]
            convoy_time = length * inverse_speed if length > min_convoy_length else math.inf
            convoy_lengths[row, column] = convoy_time
            cost = compute_cost_at_split(0.0, convoy_time, convoy_saving) + splits[column, 2]
            min_cost = cost if cost < min_cost else min_cost
        joins[row, 3] = max_cost - min_cost + 1e-13 * abs(max_cost)


@jit_eager
def find_most_similar_candidate(
    candidates: CandidateSet,
    join: Point,
    join_time: float,
    split: Point,
    split_time: float,
    min_cost: float,
    max_cost: float,
    meeting_time_step: float,
    speed: float,
) -> tuple[int, int, float]:
    """Minimize equation 3 over the candidates with a cost in [`min_cost`, `max_cost`].

    Return the join index, split index and slack; the indices are −1 if no candidate qualifies. Time
    differences are multiplied by `speed`, so the result does not depend on units.
    """
    joins, splits, convoy_times = candidates.joins, candidates.splits, candidates.convoy_times
    split_squared_distances = np.empty(len(splits))
    for column in range(len(splits)):
        split_squared_distances[column] = (splits[column, 0] - split[0]) ** 2 + (
            splits[column, 1] - split[1]
        ) ** 2
    best_candidate, distance_bound = (-1, -1, 0.0), math.inf
    for row in range(len(joins)):
        join_squared_distance = (joins[row, 0] - join[0]) ** 2 + (joins[row, 1] - join[1]) ** 2
        earliest_time = joins[row, 2]
        min_time_difference = max(
            earliest_time - join_time,
            join_time - earliest_time - (MEETING_TIME_COUNT - 1) * meeting_time_step,
            0.0,
        )
        if (
            join_squared_distance + (speed * min_time_difference) ** 2 >= distance_bound
            or earliest_time > joins[row, 3]
        ):
            continue
        for column in range(len(splits)):
            spatial_distance, convoy_time = (
                join_squared_distance + split_squared_distances[column],
                convoy_times[row, column],
            )
            cost = compute_deal_cost(
                earliest_time,
                earliest_time + convoy_time,
                splits[column, 2],
                candidates.convoy_saving,
            )
            if (
                spatial_distance >= distance_bound
                or not min_cost - (MEETING_TIME_COUNT - 1) * meeting_time_step <= cost <= max_cost
            ):
                continue
            for step in range(MEETING_TIME_COUNT):
                slack = step * meeting_time_step
                time_differences = (
                    earliest_time + slack - join_time,
                    earliest_time + slack + convoy_time - split_time,
                )
                total_distance = spatial_distance + speed**2 * (
                    time_differences[0] ** 2 + time_differences[1] ** 2
                )
                if total_distance < distance_bound and min_cost <= cost + slack <= max_cost:
                    best_candidate, distance_bound = (
                        (row, column, slack),
                        total_distance * (1 - TIE_TOLERANCE),
                    )
    return best_candidate


@jit_lazy
def find_best_deal(
    candidates: CandidateSet,
    opponent_arrival_times: Vector,
    opponent_remaining_times: Vector,
    opponent_max_cost: float,
) -> tuple[int, int, float]:
    """Return the join index, split index and meeting time of the opponent's best mutual deal.

    The indices are −1 if no deal is within both cost limits. `opponent_arrival_times` is aligned
    with `candidates.joins`, and `opponent_remaining_times` with `candidates.splits`. The optimal
    meeting time is the later arrival time, and for each split point the same join point minimizes
    both travellers' costs.
    """
    joins, splits, convoy_times = candidates.joins, candidates.splits, candidates.convoy_times
    convoy_saving = candidates.convoy_saving
    min_costs_at_split = np.full(len(splits), math.inf)
    for row in range(len(joins)):
        meeting_time, row_times = max(joins[row, 2], opponent_arrival_times[row]), convoy_times[row]
        for column in range(len(splits) if meeting_time <= joins[row, 3] else 0):
            cost = compute_cost_at_split(meeting_time, row_times[column], convoy_saving)
            min_costs_at_split[column] = (
                cost if cost < min_costs_at_split[column] else min_costs_at_split[column]
            )
    split_index, cost_bound = -1, math.inf
    for column in range(len(splits)):
        own_cost, opponent_cost = (
            min_costs_at_split[column] + splits[column, 2],
            min_costs_at_split[column] + opponent_remaining_times[column],
        )
        if (
            own_cost <= candidates.max_cost
            and opponent_cost <= opponent_max_cost
            and opponent_cost < cost_bound
        ):
            split_index, cost_bound = column, opponent_cost * (1 - TIE_TOLERANCE)
    for row in range(len(joins) if split_index >= 0 else 0):
        meeting_time = max(joins[row, 2], opponent_arrival_times[row])
        cost = compute_cost_at_split(meeting_time, convoy_times[row, split_index], convoy_saving)
        if cost <= min_costs_at_split[split_index] * (1 + 1e-13):
            return row, split_index, meeting_time
    return -1, -1, math.nan
