"""An approximate Pareto frontier of two trips, from a few dozen route queries.

A join or split point is a junction of three routes. On open ground the least-cost junction is a
weighted Fermat point, which has a closed form. Among obstacles, that point is mapped onto the
convoy route and stops where the route enters a forest. The costs of the resulting deals are exact.
"""

import math
from typing import NamedTuple

import numpy as np

from convoy.jit import Matrix, Vector, jit_eager, jit_inline, jit_lazy
from convoy.settings.games import Point
from convoy.spatial.costs import compute_deal_cost
from convoy.terrain.visibility.ray_casting import (
    VisibilityGraph,
    compute_distance,
    find_first_intersection,
    interpolate_point,
)
from convoy.terrain.visibility.shortest_paths import (
    compute_path_length,
    find_shortest_path,
)

JOIN_X, JOIN_Y, JOIN_TIME, SPLIT_X, SPLIT_Y, CONVOY_TIME, OWN_COST, OPPONENT_COST = range(8)
#: The iterations of each phase of the search for the join point.
BISECTION_COUNT, INTERPOLATION_COUNT = 3, 2


class RemainingTrip(NamedTuple):
    position: Point
    destination: Point
    #: The time at which the traveller can leave `position`.
    departure_time: float
    speed: float


@jit_inline
def _compute_corner_products(corner: Point, first: Point, second: Point) -> tuple[float, float]:
    """Return the dot product and the absolute cross product of a triangle's sides at `corner`."""
    ax, ay = first[0] - corner[0], first[1] - corner[1]
    bx, by = second[0] - corner[0], second[1] - corner[1]
    return ax * bx + ay * by, abs(ax * by - ay * bx)


@jit_inline
def _compute_barycentric_weight(
    points: tuple[Point, Point, Point], weights: tuple[float, float, float]
) -> float:
    """Return the Fermat point's coordinate for `points[0]`, or infinity if it is that vertex."""
    own, first, second = weights
    dot, cross = _compute_corner_products(points[0], points[1], points[2])
    length_product = math.hypot(dot, cross)
    weight_dot = (first**2 + second**2 - own**2) / 2
    if length_product == 0 or weight_dot + first * second * dot / length_product <= 1e-9 * own**2:
        return math.inf
    weight_cross = math.sqrt(max((first * second) ** 2 - weight_dot**2, 0.0))
    return 1 / (dot * weight_cross + weight_dot * cross)


@jit_inline
def locate_fermat_point(
    first: Point, second: Point, trunk_end: Point, weights: tuple[float, float, float]
) -> tuple[float, float]:
    """Locate the point that minimizes the sum of its distances to three points, times `weights`.

    Return a fraction of the segment from `first` to `second`, and a distance from there toward
    `trunk_end`. The distance is infinite if the point is `trunk_end`.
    """
    a, b, c = weights
    if c >= (a + b) * (1 - 1e-9):
        return b / (a + b), math.inf
    first_weight = _compute_barycentric_weight((first, second, trunk_end), (a, b, c))
    if first_weight == math.inf:
        return 0.0, 0.0
    second_weight = _compute_barycentric_weight((second, trunk_end, first), (b, c, a))
    if second_weight == math.inf:
        return 1.0, 0.0
    trunk_weight = _compute_barycentric_weight((trunk_end, first, second), (c, a, b))
    if trunk_weight == math.inf:
        return b / (a + b), math.inf
    fraction = second_weight / (first_weight + second_weight)
    trunk_length = compute_distance(interpolate_point(first, second, fraction), trunk_end)
    return fraction, trunk_length * trunk_weight / (first_weight + second_weight + trunk_weight)


@jit_lazy
def _find_junction(
    solo_graph: VisibilityGraph,
    convoy_graph: VisibilityGraph,
    branch_route: Matrix,
    trunk_end: Point,
    weights: tuple[float, float, float],
) -> tuple[Point, float]:
    """Return the junction of the ends of `branch_route`, and its convoy length to `trunk_end`."""
    first, second = _get_point(branch_route, 0), _get_point(branch_route, len(branch_route) - 1)
    fraction, distance = locate_fermat_point(first, second, trunk_end, weights)
    start = _advance_along_route(branch_route, fraction * _compute_route_length(branch_route))
    route = find_shortest_path(convoy_graph, start, trunk_end)
    if not len(route):
        return start, math.inf
    length = 0.0
    for index in range(len(route) - 1):
        segment = _get_point(route, index), _get_point(route, index + 1)
        free_fraction = find_first_intersection(solo_graph, *segment) if length < distance else 0.0
        length += min(free_fraction, 1.0) * compute_distance(*segment)
        if free_fraction <= 1:
            break
    length = min(length, distance)
    return _advance_along_route(route, length), _compute_route_length(route) - length


@jit_inline
def _get_point(route: Matrix, index: int) -> Point:
    return route[index, 0], route[index, 1]


@jit_inline
def _compute_route_length(route: Matrix) -> float:
    length = 0.0
    for index in range(len(route) - 1):
        length += compute_distance(_get_point(route, index), _get_point(route, index + 1))
    return length


@jit_inline
def _advance_along_route(route: Matrix, length: float) -> Point:
    for index in range(len(route) - 1):
        start, end = _get_point(route, index), _get_point(route, index + 1)
        segment_length = compute_distance(start, end)
        if length < segment_length:
            return interpolate_point(start, end, length / segment_length)
        length -= segment_length
    return _get_point(route, len(route) - 1)


@jit_inline
def _compute_junction_weights(
    own: RemainingTrip, opponent: RemainingTrip, convoy_saving: float, concession: float
) -> tuple[float, float, float]:
    # Within half of `convoy_saving` of 0 or 1, the junction is a branch's end. The junction
    # moves fastest next to those limits, which the cosine offsets.
    weight = 0.5 + (0.5 - 0.45 * convoy_saving) * math.cos(math.pi * concession)
    convoy_weight = (1 - convoy_saving) / min(own.speed, opponent.speed)
    return weight / own.speed, (1 - weight) / opponent.speed, convoy_weight


@jit_lazy
def _compute_arrival_time(solo_graph: VisibilityGraph, trip: RemainingTrip, point: Point) -> float:
    return trip.departure_time + compute_path_length(solo_graph, trip.position, point) / trip.speed


@jit_lazy
def _find_join(
    solo_graph: VisibilityGraph,
    convoy_graph: VisibilityGraph,
    own: RemainingTrip,
    opponent: RemainingTrip,
    branch_route: Matrix,
    split: Point,
    convoy_saving: float,
) -> tuple[Point, float]:
    """Return the join point and the meeting time that minimize the cost up to `split`.

    The meeting time is the later arrival, so the search brackets the point of equal times. It
    bisects the junction's weight first. The junction jumps if one traveller is behind the other,
    so the last iterations interpolate between the ends of the bracket instead.
    """
    best_join, best_time, best_cost = own.position, math.inf, math.inf
    # At the bracket's early end `own` arrives first, and at its late end `opponent` does.
    early_concession, early_join, early_delay = 0.0, own.position, 0.0
    late_concession, late_join, late_delay = 1.0, own.position, math.inf
    for iteration in range(2 + BISECTION_COUNT + INTERPOLATION_COUNT):
        concession = iteration if iteration < 2 else (early_concession + late_concession) / 2
        weights = _compute_junction_weights(own, opponent, convoy_saving, concession)
        if iteration < 2 + BISECTION_COUNT:
            join, length = _find_junction(solo_graph, convoy_graph, branch_route, split, weights)
        else:
            fraction = early_delay / (early_delay - late_delay)
            join = interpolate_point(early_join, late_join, fraction)
            length = compute_path_length(convoy_graph, join, split)
        own_time = _compute_arrival_time(solo_graph, own, join)
        opponent_time = _compute_arrival_time(solo_graph, opponent, join)
        time, delay = max(own_time, opponent_time), own_time - opponent_time
        if time + weights[2] * length < best_cost * (1 - 1e-9):
            best_join, best_time, best_cost = join, time, time + weights[2] * length
        if delay < 0:
            early_concession, early_join, early_delay = concession, join, delay
        else:
            late_concession, late_join, late_delay = concession, join, delay
        is_simultaneous = abs(delay) * own.speed <= solo_graph.epsilon
        if is_simultaneous or time == math.inf or early_concession == late_concession:
            break
    return best_join, best_time


@jit_eager
def trace_frontier(
    solo_graph: VisibilityGraph,
    convoy_graph: VisibilityGraph,
    own: RemainingTrip,
    opponent: RemainingTrip,
    convoy_saving: float,
    concessions: Vector,
) -> Matrix:
    """Return a deal for each of `concessions`, in the columns `JOIN_X` to `OPPONENT_COST`.

    A concession of 0 minimizes the cost of `own`, 0.5 the total cost, and 1 the cost of
    `opponent`. All deals share the join point of the middle one. Every value is infinite if no
    solo route connects the two positions, or the two destinations.
    """
    deals = np.full((len(concessions), 8), math.inf)
    source_route = find_shortest_path(solo_graph, own.position, opponent.position)
    destination_route = find_shortest_path(solo_graph, own.destination, opponent.destination)
    if not (len(source_route) and len(destination_route)):
        return deals
    graphs, convoy_speed = (solo_graph, convoy_graph), min(own.speed, opponent.speed)
    midpoint = _advance_along_route(source_route, _compute_route_length(source_route) / 2)
    weights = _compute_junction_weights(own, opponent, convoy_saving, concessions[len(deals) // 2])
    split, _ = _find_junction(*graphs, destination_route, midpoint, weights)
    join, join_time = _find_join(*graphs, own, opponent, source_route, split, convoy_saving)
    for row in range(len(deals) if join_time < math.inf else 0):
        weights = _compute_junction_weights(own, opponent, convoy_saving, concessions[row])
        split, length = _find_junction(*graphs, destination_route, join, weights)
        deals[row, JOIN_X], deals[row, JOIN_Y] = join
        deals[row, JOIN_TIME] = join_time
        deals[row, SPLIT_X], deals[row, SPLIT_Y] = split
        deals[row, CONVOY_TIME] = convoy_time = length / convoy_speed
        for column, trip in ((OWN_COST, own), (OPPONENT_COST, opponent)):
            remaining_time = compute_path_length(solo_graph, split, trip.destination) / trip.speed
            deals[row, column] = compute_deal_cost(
                join_time, join_time + convoy_time, remaining_time, convoy_saving
            )
    return deals


@jit_eager
def cast_solo_ray(
    solo_graph: VisibilityGraph, start: Point, direction: Point, length: float
) -> Point:
    """Return the point `length` along the unit vector `direction`, or just before an obstacle."""
    end = start[0] + length * direction[0], start[1] + length * direction[1]
    fraction = find_first_intersection(solo_graph, start, end)
    return end if fraction > 1 else interpolate_point(start, end, 0.99 * fraction)
