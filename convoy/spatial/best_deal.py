"""The best deal of two travellers whose trips are both known, over continuous points.

On open ground the problem is convex, and the ellipsoid method solves it. Among obstacles it is
only locally convex, so the method starts from the best pairs of candidate points.
"""

import math
from typing import NamedTuple

import numpy as np

from convoy.jit import Matrix, Vector, jit_eager, jit_inline, jit_lazy
from convoy.settings.games import Point, compute_span
from convoy.spatial.costs import compute_cost_at_split, find_ideal_points
from convoy.terrain.candidate_points import (
    DUPLICATE_EPSILONS,
    POINTS_PER_SPAN,
    DealRegion,
    sample_candidate_points,
)
from convoy.terrain.map import Map
from convoy.terrain.visibility.ray_casting import (
    VisibilityGraph,
    compute_distance,
    find_first_intersection,
    interpolate_point,
)
from convoy.terrain.visibility.shortest_paths import find_next_waypoint

#: The unknowns are the join point's x and y, then the split point's.
DIMENSION = 4
MAX_ITERATION_COUNT = 1000
#: The search ends when it can improve by at most the time to travel this fraction of the span.
#: The points, and so the cost of a traveller with weight 0, converge only as its square root.
RELATIVE_ACCURACY = 1e-14
#: The radii of successive searches, as fractions of the span. The second search finds what the
#: first has cut off, where obstacles make the costs non-convex.
RADIUS_FRACTIONS: tuple[float, ...] = (1.0, 0.04)
#: The weights of the cost above `max_cost` when choosing a starting pair of candidate points. The
#: first prefers any acceptable pair. The second finds a better pair that is almost acceptable.
VIOLATION_WEIGHTS = (1e3, 1.0)


class DealTraveller(NamedTuple):
    """One traveller's trip, and the highest cost that it accepts."""

    position: Point
    destination: Point
    #: The earliest time at which the traveller can leave `position`.
    departure_time: float
    speed: float
    max_cost: float


class BestDeal(NamedTuple):
    join: Point
    join_time: float
    split: Point
    split_time: float
    #: The costs of the first and the second traveller.
    costs: tuple[float, float]


class _Problem(NamedTuple):
    first: DealTraveller
    second: DealTraveller
    first_weight: float
    convoy_saving: float
    convoy_speed: float
    span: float
    min_convoy_length: float


def find_optimal_deal(
    terrain: Map,
    convoy_saving: float,
    first: DealTraveller,
    second: DealTraveller,
    first_weight: float = 1.0,
) -> BestDeal | None:
    """Return the deal with the least weighted cost that is within both travellers' `max_cost`.

    Args:
        terrain: The map.
        convoy_saving: The fraction of the time in convoy that does not count as cost.
        first: One traveller.
        second: The other traveller.
        first_weight: The weight of the first traveller's cost. The second's is 1 − `first_weight`.

    Returns:
        The deal, or None if the travellers accept no convoy of positive length.
    """
    convoy_speed = min(first.speed, second.speed)
    min_cost_per_length = min(
        (1 - convoy_saving) / convoy_speed, 1 / max(first.speed, second.speed)
    )
    for start_trip in (first, second):
        for end_trip in (first, second):  # a deal links each position to each destination
            min_cost = min_cost_per_length * math.dist(start_trip.position, end_trip.destination)
            if start_trip.departure_time + min_cost > end_trip.max_cost * (1 + 1e-12):
                return None
    span = compute_span(
        *(
            router.compute_route_length(first.position, first.destination)
            for router in (terrain.convoy_router, terrain.solo_router)
        )
    )
    min_convoy_length = DUPLICATE_EPSILONS * terrain.epsilon
    problem = _Problem(
        first, second, float(first_weight), convoy_saving, convoy_speed, span, min_convoy_length
    )
    max_length = (first.max_cost - first.departure_time) * first.speed
    region = DealRegion(first.position, first.destination, max_length, convoy_saving)
    if terrain.walls or terrain.forests:
        starts, radius_fractions = _select_starts(terrain, problem, region), RADIUS_FRACTIONS
    else:
        starts, radius_fractions = [(first.position, first.destination)], RADIUS_FRACTIONS[:1]
    (x, y), radius = first.position, max_length / (1 - convoy_saving)
    edges = terrain.solo_router.find_boundary_edges(
        (x - radius, y - radius, x + radius, y + radius)
    )
    graphs = terrain.solo_router.graph, terrain.convoy_router.graph
    best_deal, min_objective = None, math.inf
    for join, split in starts:
        for fraction in radius_fractions:
            deal, objective = _refine_deal(*graphs, edges, problem, join, split, fraction * span)
            join, split = deal.join, deal.split
            if objective < min_objective - 10 * RELATIVE_ACCURACY * span / convoy_speed:
                best_deal, min_objective = deal, objective
    return best_deal


def _select_starts(
    terrain: Map, problem: _Problem, region: DealRegion
) -> list[tuple[Point, Point]]:
    """Return the best pair of candidate points for each of `VIOLATION_WEIGHTS`."""
    travellers = first, second = problem.first, problem.second
    solo_router, convoy_router = terrain.solo_router, terrain.convoy_router
    ideal_points = [
        point
        for traveller in travellers
        for point in find_ideal_points(terrain, problem.convoy_saving, *traveller[:2])
    ]
    points = sample_candidate_points(
        terrain, region, problem.span, ideal_points, (second.position, second.destination)
    )
    max_length = max(
        (traveller.max_cost - traveller.departure_time) * traveller.speed
        for traveller in travellers
    ) / (1 - problem.convoy_saving)
    endpoints = np.array([first.position, second.position, first.destination, second.destination])
    speeds = np.array([[first.speed], [second.speed]] * 2)
    times = solo_router.compute_distance_matrix(endpoints, points, max_length) / speeds
    meeting_times = np.maximum(times[0] + first.departure_time, times[1] + second.departure_time)

    # Keep the points that could be in a deal after moving by a few times their spacing.
    margin = 4 * problem.span / POINTS_PER_SPAN / problem.convoy_speed
    convoy_cost_per_length = (1 - problem.convoy_saving) / problem.convoy_speed
    min_cost_per_length = min(convoy_cost_per_length, 1 / speeds.max())
    min_costs = min_cost_per_length * np.linalg.norm(points - endpoints[:, None], axis=2)
    departure_times = np.array([[first.departure_time], [second.departure_time]])
    max_costs = np.array([[first.max_cost], [second.max_cost]])
    is_join = (meeting_times + min_costs[2:] <= max_costs + margin).all(axis=0)
    min_split_costs = (departure_times + min_costs[:2]).max(axis=0)
    is_split = (min_split_costs + times[2:] <= max_costs + margin).all(axis=0)
    joins, splits = points[is_join], points[is_split]
    lengths = convoy_router.compute_distance_matrix(joins, splits, max_length)
    rows, columns = np.nonzero((lengths > problem.min_convoy_length) & (lengths < math.inf))
    if not len(rows):
        return []
    costs = (
        meeting_times[is_join][rows]
        + convoy_cost_per_length * lengths[rows, columns]
        + times[2:, is_split][:, columns]
    )
    objectives = problem.first_weight * costs[0] + (1 - problem.first_weight) * costs[1]
    violations = np.maximum(costs - max_costs, 0).max(axis=0)
    starts = {}
    for weight in VIOLATION_WEIGHTS:
        scores = objectives + weight * violations
        index = np.argmax(scores <= scores.min() + 1e-6 * margin)  # rounding breaks no tie
        starts[index] = tuple(joins[rows[index]].tolist()), tuple(splits[columns[index]].tolist())
    return list(starts.values())


@jit_lazy
def _compute_length_and_gradient(
    graph: VisibilityGraph, point: Point, target: Point
) -> tuple[float, float, float]:
    """Return the route length from `point` to `target`, and its gradient at `point`."""
    waypoint, length = find_next_waypoint(graph, point, target)
    distance = compute_distance(point, waypoint)
    if distance <= graph.epsilon:
        return length, 0.0, 0.0
    return length, (point[0] - waypoint[0]) / distance, (point[1] - waypoint[1]) / distance


@jit_lazy
def _evaluate_deal(
    solo_graph: VisibilityGraph,
    convoy_graph: VisibilityGraph,
    problem: _Problem,
    join: Point,
    split: Point,
    gradients: Matrix,
) -> BestDeal:
    """Return the deal at the earliest meeting time, and write each cost's subgradient to a row."""
    travellers = problem.first, problem.second
    join_time, time_dx, time_dy = -math.inf, 0.0, 0.0
    for traveller in travellers:
        length, dx, dy = _compute_length_and_gradient(solo_graph, join, traveller.position)
        arrival_time = traveller.departure_time + length / traveller.speed
        if arrival_time > join_time * (1 + 1e-13):
            time_dx, time_dy = dx / traveller.speed, dy / traveller.speed
        join_time = max(join_time, arrival_time)
    convoy_length, join_dx, join_dy = _compute_length_and_gradient(convoy_graph, join, split)
    _, split_dx, split_dy = _compute_length_and_gradient(convoy_graph, split, join)
    convoy_time = convoy_length / problem.convoy_speed
    cost_per_length = compute_cost_at_split(0.0, 1 / problem.convoy_speed, problem.convoy_saving)
    cost_at_split = compute_cost_at_split(join_time, convoy_time, problem.convoy_saving)
    first_cost = second_cost = 0.0
    for row in range(2):
        traveller = travellers[row]
        length, dx, dy = _compute_length_and_gradient(solo_graph, split, traveller.destination)
        first_cost, second_cost = second_cost, cost_at_split + length / traveller.speed
        gradients[row, 0] = time_dx + cost_per_length * join_dx
        gradients[row, 1] = time_dy + cost_per_length * join_dy
        gradients[row, 2] = dx / traveller.speed + cost_per_length * split_dx
        gradients[row, 3] = dy / traveller.speed + cost_per_length * split_dy
    return BestDeal(join, join_time, split, join_time + convoy_time, (first_cost, second_cost))


@jit_lazy
def _find_obstacle_cut(
    solo_graph: VisibilityGraph, edges: Matrix, start: Point, end: Point
) -> tuple[float, float, float]:
    """Return the inward normal of the edge that blocks the segment, and the depth of `end`.

    The depth is −1 if the segment is unblocked.
    """
    fraction = find_first_intersection(solo_graph, start, end)
    if fraction > 1:
        return 0.0, 0.0, -1.0
    hit_x, hit_y = interpolate_point(start, end, fraction)
    segment_length = compute_distance(start, end)
    # The segment's direction is the cut if the obstacle is outside the box of `edges`.
    cut = (end[0] - start[0]) / segment_length, (end[1] - start[1]) / segment_length, 0.0
    tolerance = DUPLICATE_EPSILONS * solo_graph.epsilon
    for edge in range(len(edges)):
        x, y = edges[edge, 0], edges[edge, 1]
        dx, dy = edges[edge, 2] - x, edges[edge, 3] - y
        if abs((hit_x - x) * dy - (hit_y - y) * dx) <= tolerance * (abs(dx) + abs(dy)):
            length = math.sqrt(dx * dx + dy * dy)
            offset = ((hit_x - x) * dx + (hit_y - y) * dy) / length
            depth = ((end[0] - x) * dy - (end[1] - y) * dx) / length
            if -tolerance <= offset <= length + tolerance and depth > cut[2]:
                cut = dy / length, -dx / length, depth
    return cut


@jit_inline
def _cut_ellipsoid(
    centre: Vector, axes: Matrix, gradient: Vector, depth: float, direction: Vector
) -> float:
    """Shrink {`centre` + `axes` u : |u| ≤ 1} around its part with `gradient`·(x − centre) ≤ −depth.

    Return the range of `gradient`·(x − centre) before the cut, or 0 if no part remains.
    `direction` is a buffer.
    """
    extent = 0.0
    for column in range(DIMENSION):
        direction[column] = 0.0
        for row in range(DIMENSION):
            direction[column] += axes[row, column] * gradient[row]
        extent += direction[column] ** 2
    extent = math.sqrt(extent)
    if not depth < extent:
        return 0.0
    relative_depth = depth / extent
    step = (1 + DIMENSION * relative_depth) / (DIMENSION + 1)
    parallel_scale = 1 - step
    transverse_scale = DIMENSION * math.sqrt((1 - relative_depth**2) / (DIMENSION**2 - 1))
    for row in range(DIMENSION):
        displacement = 0.0
        for column in range(DIMENSION):
            displacement += axes[row, column] * direction[column] / extent
        centre[row] -= step * displacement
        for column in range(DIMENSION):
            axes[row, column] = transverse_scale * axes[row, column] + (
                (parallel_scale - transverse_scale) * displacement * direction[column] / extent
            )
    return extent


@jit_eager
def _refine_deal(
    solo_graph: VisibilityGraph,
    convoy_graph: VisibilityGraph,
    edges: Matrix,
    problem: _Problem,
    join: Point,
    split: Point,
    radius: float,
) -> tuple[BestDeal, float]:
    """Run the ellipsoid method with deep cuts in a ball around `join` and `split`.

    Return the best acceptable deal and its weighted cost, or the start and infinity. Each new point
    must be visible from the best one so far, which keeps it in free space.
    """
    centre, axes = np.empty(DIMENSION), np.empty((DIMENSION, DIMENSION))
    centre[0], centre[1], centre[2], centre[3] = join[0], join[1], split[0], split[1]
    for row in range(DIMENSION):
        for column in range(DIMENSION):
            axes[row, column] = radius if row == column else 0.0
    gradients, gradient, buffer = np.empty((2, DIMENSION)), np.empty(DIMENSION), np.empty(DIMENSION)
    best_deal, min_objective = BestDeal(join, 0.0, split, 0.0, (0.0, 0.0)), math.inf
    accuracy = RELATIVE_ACCURACY * problem.span / problem.convoy_speed
    for _ in range(MAX_ITERATION_COUNT):
        join, split = (centre[0], centre[1]), (centre[2], centre[3])
        join_cut = _find_obstacle_cut(solo_graph, edges, best_deal.join, join)
        split_cut = _find_obstacle_cut(solo_graph, edges, best_deal.split, split)
        min_extent = 0.0
        if join_cut[2] >= 0:
            gradient[0], gradient[1], depth = join_cut
            gradient[2] = gradient[3] = 0.0
        elif split_cut[2] >= 0:
            gradient[2], gradient[3], depth = split_cut
            gradient[0] = gradient[1] = 0.0
        else:
            deal = _evaluate_deal(solo_graph, convoy_graph, problem, join, split, gradients)
            first_cost, second_cost = deal.costs
            if first_cost > problem.first.max_cost:
                weight, depth = 1.0, first_cost - problem.first.max_cost
            elif second_cost > problem.second.max_cost:
                weight, depth = 0.0, second_cost - problem.second.max_cost
            else:
                weight, min_extent = problem.first_weight, accuracy
                objective = weight * first_cost + (1 - weight) * second_cost
                is_convoy = compute_distance(join, split) > problem.min_convoy_length
                if is_convoy and objective < min_objective - accuracy / 10:
                    best_deal, min_objective = deal, objective
                depth = max(objective - min_objective, 0.0)
            for row in range(DIMENSION):
                gradient[row] = weight * gradients[0, row] + (1 - weight) * gradients[1, row]
        if _cut_ellipsoid(centre, axes, gradient, depth, buffer) <= min_extent:
            break
    return best_deal, min_objective
