"""Deal costs, meeting times and movement steps, shared by all traveller strategies."""

import math

from convoy.jit import Vector, jit_eager, jit_eager_no_refcount, jit_inline
from convoy.settings.games import Point
from convoy.terrain.map import Map
from convoy.terrain.visibility.packed_graph import unpack_graph
from convoy.terrain.visibility.ray_casting import (
    VisibilityGraph,
    find_first_intersection,
    has_line_of_sight,
    interpolate_point,
)
from convoy.terrain.visibility.shortest_paths import (
    advance_along_path,
    compute_path_length,
    find_shortest_path,
)


@jit_inline
def compute_deal_cost(
    join_time: float, split_time: float, remaining_time: float, convoy_saving: float
) -> float:
    """Return the arrival time minus `convoy_saving` times the time spent in convoy.

    `remaining_time` is the travel time from the split point to the destination.
    """
    return split_time + remaining_time - convoy_saving * (split_time - join_time)


@jit_inline
def compute_cost_at_split(join_time: float, convoy_time: float, convoy_saving: float) -> float:
    """Return the deal cost without the remaining time after the split point.

    The cost is linear in `convoy_time`, so search loops compute the coefficient only once.
    """
    return join_time + compute_deal_cost(0.0, 1.0, 0.0, convoy_saving) * convoy_time


def compute_earliest_meeting_time[T: (float, Vector)](
    route_length: T, speed: float, current_time: float, offer_binding_time: float
) -> T:
    """Return the earliest meeting time that a traveller can offer at `route_length` away."""
    return route_length / speed + (current_time + offer_binding_time)


@jit_eager_no_refcount
def compute_offer_cost(
    packed_solo_graph: Vector,
    packed_convoy_graph: Vector,
    position: Point,
    destination: Point,
    join: Point,
    join_time: float,
    split: Point,
    split_time: float,
    current_time: float,
    speed: float,
    convoy_saving: float,
    tolerance: float,
) -> float:
    """Return equation 1 with route lengths as distances, or infinity for an infeasible offer."""
    solo_graph, convoy_graph = unpack_graph(packed_solo_graph), unpack_graph(packed_convoy_graph)
    can_join_in_time = (
        current_time + compute_path_length(solo_graph, position, join) / speed
        <= join_time + tolerance
    )
    if (
        can_join_in_time
        and join_time + compute_path_length(convoy_graph, join, split) / speed
        <= split_time + tolerance
    ):
        cost = compute_deal_cost(
            join_time,
            split_time,
            compute_path_length(solo_graph, split, destination) / speed,
            convoy_saving,
        )
        if math.isfinite(cost):
            return cost
    return math.inf


@jit_eager_no_refcount
def compute_blended_step(
    packed_solo_graph: Vector,
    position: Point,
    target: Point,
    destination: Point,
    optimism: float,
    step_length: float,
) -> tuple[Point, float]:
    """Return the position after one step, and the remaining solo route length.

    The step is `optimism` times a step toward `target` plus `1 - optimism` times a step toward
    `destination`. If the blend intersects an obstacle, the step with the larger weight is used.
    """
    solo_graph = unpack_graph(packed_solo_graph)
    optimistic_point = (
        advance_along_path(solo_graph, position, target, step_length) if optimism > 0 else position
    )
    pessimistic_point = (
        advance_along_path(solo_graph, position, destination, step_length)
        if optimism < 1
        else position
    )
    point = optimistic_point if optimism >= 0.5 else pessimistic_point
    if 0 < optimism < 1 and has_line_of_sight(
        solo_graph, position, interpolate_point(pessimistic_point, optimistic_point, optimism)
    ):
        point = interpolate_point(pessimistic_point, optimistic_point, optimism)
    return point, compute_path_length(solo_graph, point, destination)


@jit_eager
def find_forest_entry(
    solo_graph: VisibilityGraph, convoy_graph: VisibilityGraph, start: Point, end: Point
) -> Point:
    """Return the first point where the convoy route enters a forest, or `start` if none exists."""
    waypoints = find_shortest_path(convoy_graph, start, end)
    for segment_index in range(len(waypoints) - 1):
        segment_start, segment_end = (
            (waypoints[segment_index, 0], waypoints[segment_index, 1]),
            (waypoints[segment_index + 1, 0], waypoints[segment_index + 1, 1]),
        )
        fraction = find_first_intersection(solo_graph, segment_start, segment_end)
        if fraction <= 1:
            return interpolate_point(segment_start, segment_end, fraction)
    return start


def find_ideal_points(
    terrain: Map, convoy_saving: float, start: Point, end: Point
) -> tuple[Point, Point]:
    """Return the join and split point of the best possible convoy from `start` to `end`."""
    if convoy_saving:
        return start, end
    graphs = terrain.solo_router.graph, terrain.convoy_router.graph
    return find_forest_entry(*graphs, start, end), find_forest_entry(*graphs, end, start)
