"""The best deal of two travellers on any map: a convex relaxation, then local searches."""

import math

import numpy as np

from convoy.jit import Matrix, Vector, jit_eager, jit_inline, jit_lazy
from convoy.settings.games import Box, Point
from convoy.spatial.optimum.ellipsoid import evaluate_deal, find_waypoint, is_visible, search_ball
from convoy.spatial.optimum.problem import (
    Deal,
    DealProblem,
    compute_convoy_unit_cost,
    compute_max_objective,
    compute_tolerance,
    is_pruned_by_bound,
    make_deal,
    make_missing_deal,
)
from convoy.terrain.map import Map
from convoy.terrain.visibility.ray_casting import compute_distance, interpolate_point

#: The number of grid cells along the longer side of the search region.
GRID_CELL_COUNT = 16
#: The number of samples on the forest edges in the search region, and again on the wall edges.
EDGE_SAMPLE_COUNT = 96
#: The radius of a local search, in grid cells.
SEARCH_RADIUS_CELLS = 2.0
#: The weight of a cost above its limit, when seeds are ranked.
EXCESS_PENALTY = 2.0


def find_best_deal(terrain: Map, problem: DealProblem) -> Deal | None:
    """Return the deal with the lowest objective within both cost limits, or None if none exists."""
    graphs = terrain.solo_router.packed_graph, terrain.convoy_router.packed_graph
    deal, is_final = _solve_relaxation(*graphs, terrain.bounds, problem)
    if not is_final:
        deal = _search_among_obstacles(terrain, problem)
    has_convoy = math.dist(deal.join, deal.split) > 1000 * terrain.epsilon  # False for NaN
    return deal if has_convoy else None


def _search_among_obstacles(terrain: Map, problem: DealProblem) -> Deal:
    region = _compute_search_region(problem, terrain.bounds)
    if region.left >= region.right or region.bottom >= region.top:
        return make_missing_deal()
    spacing = region.size / GRID_CELL_COUNT
    edges = terrain.solo_router.find_boundary_edges(
        region.add_margin(SEARCH_RADIUS_CELLS * spacing)
    )
    # Inset the edges as the router does, so that a point on an edge is on its free side.
    dx, dy = (edges[:, 2:] - edges[:, :2]).T
    edges = (
        edges + np.column_stack([dy, -dx, dy, -dx]) * terrain.epsilon / np.hypot(dx, dy)[:, None]
    )
    graphs = terrain.solo_router.packed_graph, terrain.convoy_router.packed_graph
    return _search_region(*graphs, edges, region, spacing, 100 * terrain.epsilon, problem)


@jit_lazy
def solve_relaxation(
    solo_graph: Vector, convoy_graph: Vector, bounds: Box, problem: DealProblem
) -> tuple[Deal, bool]:
    """Return the best deal with straight routes, and whether it is also the best on the map.

    No route is shorter than a straight one, so the result is final if it is missing or if no
    obstacle blocks it.
    """
    if is_pruned_by_bound(problem):
        return make_missing_deal(), True
    first, second, _ = problem
    centre, radius = interpolate_point(first.position, second.destination, 0.5), 0.0
    for point in (first.position, first.destination, second.position, second.destination):
        radius = max(radius, compute_distance(centre, point))
    # Projecting both points on the endpoints' convex hull lengthens no straight route, so the ball
    # contains an optimum. For the same reason, clipping to `bounds` raises no cost.
    no_edges, max_objective = np.empty((0, 4)), compute_max_objective(problem)
    # Trying the first participant's own trip makes the result exact if the trips are identical.
    own_trip_deal = evaluate_deal(
        solo_graph, convoy_graph, np.bool_(False), problem, first.position, first.destination
    )[0]
    if own_trip_deal.first_cost > first.max_cost or own_trip_deal.second_cost > second.max_cost:
        own_trip_deal = make_missing_deal()
    deal = search_ball(
        solo_graph,
        convoy_graph,
        no_edges,
        np.bool_(False),
        problem,
        centre,
        centre,
        1.5 * radius,
        min(max_objective, own_trip_deal.objective),
    )
    if deal.objective == math.inf:
        deal = own_trip_deal
    if deal.objective == math.inf:
        return deal, True
    join, split = _clip_point(deal.join, bounds), _clip_point(deal.split, bounds)
    is_final = is_visible(convoy_graph, join, split)
    for participant in (first, second):
        is_final &= is_visible(solo_graph, participant.position, join)
        is_final &= is_visible(solo_graph, participant.destination, split)
    deal = evaluate_deal(solo_graph, convoy_graph, np.bool_(False), problem, join, split)[0]
    return deal, is_final


@jit_inline
def _clip_point(point: Point, bounds: Box) -> Point:
    x, y = point
    return min(max(x, bounds.left), bounds.right), min(max(y, bounds.bottom), bounds.top)


def _compute_search_region(problem: DealProblem, bounds: Box) -> Box:
    """Return the part of `bounds` around the two ellipses that the cost limits allow."""
    left, bottom, right, top = bounds
    for participant in (problem.first, problem.second):
        (x, y), (end_x, end_y) = participant.position, participant.destination
        min_unit_cost = min(compute_convoy_unit_cost(problem), 1 / participant.speed)
        max_length = (participant.max_cost - participant.start_time) / min_unit_cost
        width = math.sqrt(max(max_length**2 - (end_y - y) ** 2, 0.0))
        height = math.sqrt(max(max_length**2 - (end_x - x) ** 2, 0.0))
        left, right = max(left, (x + end_x - width) / 2), min(right, (x + end_x + width) / 2)
        bottom, top = max(bottom, (y + end_y - height) / 2), min(top, (y + end_y + height) / 2)
    return Box(left, bottom, right, top)


@jit_lazy
def _clip_edges(edges: Matrix, region: Box) -> Matrix:
    """Return the parts of `edges` that lie in `region`."""
    clipped_edges, count = np.empty((len(edges), 4)), 0
    for edge in range(len(edges)):
        start, end = (edges[edge, 0], edges[edge, 1]), (edges[edge, 2], edges[edge, 3])
        low, high = 0.0, 1.0
        for axis in range(2):
            entry_fraction = (region[axis] - start[axis]) / (end[axis] - start[axis])
            exit_fraction = (region[axis + 2] - start[axis]) / (end[axis] - start[axis])
            low, high = (
                max(low, min(entry_fraction, exit_fraction)),
                min(high, max(entry_fraction, exit_fraction)),
            )
        if low < high:
            clipped_edges[count, 0], clipped_edges[count, 1] = interpolate_point(start, end, low)
            clipped_edges[count, 2], clipped_edges[count, 3] = interpolate_point(start, end, high)
            count += 1
    return clipped_edges[:count]


@jit_lazy
def _sample_points(
    convoy_graph: Vector,
    edges: Matrix,
    region: Box,
    spacing: float,
    offset: float,
    problem: DealProblem,
) -> list[Point]:
    """Return the four endpoints, a grid over `region`, and points `offset` outside `edges`."""
    first, second, _ = problem
    points = [first.position, second.position, first.destination, second.destination]
    width, height = region.right - region.left, region.top - region.bottom
    column_count, row_count = math.ceil(width / spacing), math.ceil(height / spacing)
    for column in range(column_count):
        for row in range(row_count):
            x = region.left + (column + 0.5) * width / column_count
            points.append((x, region.bottom + (row + 0.5) * height / row_count))
    # Forests have their own sample count, so that a small forest among many walls is not missed.
    edge_kinds, total_lengths = np.empty(len(edges), np.int64), np.zeros(2)
    for edge in range(len(edges)):
        outside_point = _offset_from_edge(edges, edge, 0.5, offset)
        is_forest = is_visible(
            convoy_graph, outside_point, _offset_from_edge(edges, edge, 0.5, -offset)
        )
        edge_kinds[edge] = is_forest
        total_lengths[edge_kinds[edge]] += _compute_edge_length(edges, edge)
    next_positions = np.zeros(2)
    for edge in range(len(edges)):
        kind, length = edge_kinds[edge], _compute_edge_length(edges, edge)
        step = total_lengths[kind] / EDGE_SAMPLE_COUNT
        while next_positions[kind] + step / 2 < length:
            fraction = (next_positions[kind] + step / 2) / length
            points.append(_offset_from_edge(edges, edge, fraction, offset))
            next_positions[kind] += step
        next_positions[kind] -= length
    return points


@jit_inline
def _compute_edge_length(edges: Matrix, edge: int) -> float:
    return compute_distance((edges[edge, 0], edges[edge, 1]), (edges[edge, 2], edges[edge, 3]))


@jit_inline
def _offset_from_edge(edges: Matrix, edge: int, fraction: float, offset: float) -> Point:
    """Return the point at `fraction` of an edge, moved by `offset` toward free space."""
    dx, dy = edges[edge, 2] - edges[edge, 0], edges[edge, 3] - edges[edge, 1]
    scale = offset / _compute_edge_length(edges, edge)
    return edges[edge, 0] + fraction * dx - scale * dy, edges[edge, 1] + fraction * dy + scale * dx


@jit_lazy
def _find_seeds(
    solo_graph: Vector,
    convoy_graph: Vector,
    points: list[Point],
    slack: float,
    problem: DealProblem,
) -> Matrix:
    """Pair each point with its best split point, and with its best join point.

    Return rows of the penalized objective, the join index and the split index. A row's objective
    is infinite if every pair exceeds a cost limit by more than `slack`.
    """
    first, second, convoy_saving = problem
    unit_cost = compute_convoy_unit_cost(problem)
    # If open ground gives no saving or costs the faster participant more, a deal needs a forest.
    requires_forest = convoy_saving == 0 or unit_cost * max(first.speed, second.speed) > 1
    min_unit_cost = min(unit_cost, 1 / first.speed, 1 / second.speed)
    count = len(points)
    join_times, remaining_lengths = np.full(count, -math.inf), np.empty((count, 2))
    is_join, is_split = np.full(count, True), np.full(count, True)
    for index, point in enumerate(points):
        for participant_index, participant in enumerate((first, second)):
            position, destination, speed, start_time, max_cost, _ = participant
            budget = max_cost + slack - start_time
            distance_from_position, distance_to_destination = (
                compute_distance(position, point),
                compute_distance(point, destination),
            )
            is_join[index] &= (
                distance_from_position / speed + min_unit_cost * distance_to_destination <= budget
            )
            is_split[index] &= (
                min_unit_cost * distance_from_position + distance_to_destination / speed <= budget
            )
            if is_join[index]:
                length = find_waypoint(solo_graph, position, point)[1]
                join_times[index] = max(join_times[index], start_time + length / speed)
                is_join[index] = (
                    join_times[index] + min_unit_cost * distance_to_destination <= max_cost + slack
                )
            if is_split[index]:
                remaining_lengths[index, participant_index] = find_waypoint(
                    solo_graph, destination, point
                )[1]
                length = remaining_lengths[index, participant_index]
                is_split[index] = min_unit_cost * distance_from_position + length / speed <= budget
    seeds, split_indices = np.full((2 * count, 3), math.inf), np.flatnonzero(is_split)
    for join_index in np.flatnonzero(is_join):
        join, join_time = points[join_index], join_times[join_index]
        for split_index in split_indices:
            split, rows = points[split_index], (join_index, count + split_index)
            lengths = remaining_lengths[split_index, 0], remaining_lengths[split_index, 1]
            deal = make_deal(
                problem, join, join_time, split, compute_distance(join, split), lengths
            )
            if _compute_penalized_objective(problem, deal, slack) >= max(
                seeds[rows[0], 0], seeds[rows[1], 0]
            ) or (requires_forest and is_visible(solo_graph, join, split)):
                continue
            convoy_length = find_waypoint(convoy_graph, join, split)[1]
            deal = make_deal(problem, join, join_time, split, convoy_length, lengths)
            objective = _compute_penalized_objective(problem, deal, slack)
            for row in rows:
                if objective < seeds[row, 0]:
                    seeds[row, 0], seeds[row, 1], seeds[row, 2] = objective, join_index, split_index
    return seeds


@jit_inline
def _compute_penalized_objective(problem: DealProblem, deal: Deal, max_excess: float) -> float:
    excess = max(
        deal.first_cost - problem.first.max_cost, deal.second_cost - problem.second.max_cost, 0.0
    )
    return deal.objective + EXCESS_PENALTY * excess if excess <= max_excess else math.inf


@jit_lazy
def _is_near_any_seed(
    solo_graph: Vector, seeds: list[tuple[Point, Point]], join: Point, split: Point, radius: float
) -> bool:
    for seed_join, seed_split in seeds:
        if (
            max(compute_distance(seed_join, join), compute_distance(seed_split, split)) < radius
            and is_visible(solo_graph, seed_join, join)
            and is_visible(solo_graph, seed_split, split)
        ):
            return True
    return False


@jit_eager
def _search_region(
    solo_graph: Vector,
    convoy_graph: Vector,
    edges: Matrix,
    region: Box,
    spacing: float,
    edge_offset: float,
    problem: DealProblem,
) -> Deal:
    """Return the best deal of local searches from seeds that cover `region`."""
    best_deal, max_objective = make_missing_deal(), compute_max_objective(problem)
    points = _sample_points(
        convoy_graph, _clip_edges(edges, region), region, spacing, edge_offset, problem
    )
    slack = spacing / min(problem.first.speed, problem.second.speed)
    seeds = _find_seeds(solo_graph, convoy_graph, points, slack, problem)
    tolerance, searched_seeds = compute_tolerance(problem), [(points[0], points[0])][:0]
    for _ in range(len(seeds)):
        row = np.argmin(seeds[:, 0])
        if seeds[row, 0] == math.inf:
            break
        seeds[row, 0] = math.inf
        join, split = points[int(seeds[row, 1])], points[int(seeds[row, 2])]
        if _is_near_any_seed(solo_graph, searched_seeds, join, split, spacing / 2):
            continue
        searched_seeds.append((join, split))
        # A cut can be invalid across an obstacle, so each improvement restarts the search, and
        # smaller balls then confirm the local optimum.
        radius, has_improved = SEARCH_RADIUS_CELLS * spacing, False
        while radius > spacing / 1000:
            deal = search_ball(
                solo_graph,
                convoy_graph,
                edges,
                np.bool_(True),
                problem,
                join,
                split,
                radius,
                max_objective,
            )
            if deal.objective < max_objective - tolerance:
                best_deal, max_objective, has_improved = deal, deal.objective, True
                join, split = deal.join, deal.split
            else:
                radius = radius / 4 if has_improved else 0.0
    return best_deal


_solve_relaxation = jit_eager(solve_relaxation)
