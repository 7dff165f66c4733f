"""The deep-cut ellipsoid method over the four coordinates of a deal's join and split points.

Costs are non-differentiable where the arrival times are equal, and the optimum usually lies there,
so pattern and gradient searches stall. A cutting-plane method needs only subgradients. On a convex
problem, an empty ellipsoid proves that no better deal exists.
"""

import math

import numpy as np

from convoy.jit import Matrix, Vector, jit_inline, jit_lazy
from convoy.settings.games import Point
from convoy.spatial.optimum.problem import (
    Deal,
    DealProblem,
    compute_convoy_unit_cost,
    compute_tolerance,
    make_deal,
    make_missing_deal,
)
from convoy.terrain.visibility.packed_graph import unpack_graph
from convoy.terrain.visibility.ray_casting import compute_distance, has_line_of_sight
from convoy.terrain.visibility.shortest_paths import find_next_waypoint

DIMENSION_COUNT = 4
#: Each cut removes at least 11% of the volume, so this count shrinks the mean radius by 1e-26.
MAX_CUT_COUNT = 2000

Gradient = tuple[float, float, float, float]


@jit_inline
def find_waypoint(packed_graph: Vector, start: Point, end: Point) -> tuple[Point, float]:
    """Call `find_next_waypoint`. A kernel that counts references must not unpack a graph itself."""
    return find_next_waypoint(unpack_graph(packed_graph), start, end)


@jit_inline
def is_visible(packed_graph: Vector, start: Point, end: Point) -> bool:
    return has_line_of_sight(unpack_graph(packed_graph), start, end)


@jit_inline
def _compute_length_and_gradient(
    packed_graph: Vector, use_obstacles: np.bool_, start: Point, end: Point
) -> tuple[float, Point]:
    """Return the route length, and its gradient with respect to `start`."""
    if use_obstacles:
        waypoint, length = find_waypoint(packed_graph, start, end)
    else:
        waypoint, length = end, compute_distance(start, end)
    distance = compute_distance(start, waypoint)
    scale = 1 / distance if distance > 0 else 0.0
    return length, ((start[0] - waypoint[0]) * scale, (start[1] - waypoint[1]) * scale)


@jit_lazy
def evaluate_deal(
    solo_graph: Vector,
    convoy_graph: Vector,
    use_obstacles: np.bool_,
    problem: DealProblem,
    join: Point,
    split: Point,
) -> tuple[Deal, Gradient, Gradient]:
    """Return the deal at `join` and `split`, and a subgradient of each participant's cost."""
    first, second, _ = problem
    join_time, time_gradient = -math.inf, (0.0, 0.0)
    for participant in (first, second):
        length, (x, y) = _compute_length_and_gradient(
            solo_graph, use_obstacles, join, participant.position
        )
        arrival_time = participant.start_time + length / participant.speed
        if arrival_time > join_time:
            join_time, time_gradient = arrival_time, (x / participant.speed, y / participant.speed)
    convoy_length, join_gradient = _compute_length_and_gradient(
        convoy_graph, use_obstacles, join, split
    )
    _, split_gradient = _compute_length_and_gradient(convoy_graph, use_obstacles, split, join)
    first_length, first_leg_gradient = _compute_length_and_gradient(
        solo_graph, use_obstacles, split, first.destination
    )
    second_length, second_leg_gradient = _compute_length_and_gradient(
        solo_graph, use_obstacles, split, second.destination
    )
    unit_cost = compute_convoy_unit_cost(problem)
    join_x = time_gradient[0] + unit_cost * join_gradient[0]
    join_y = time_gradient[1] + unit_cost * join_gradient[1]
    x, y = unit_cost * split_gradient[0], unit_cost * split_gradient[1]
    return (
        make_deal(problem, join, join_time, split, convoy_length, (first_length, second_length)),
        (
            join_x,
            join_y,
            x + first_leg_gradient[0] / first.speed,
            y + first_leg_gradient[1] / first.speed,
        ),
        (
            join_x,
            join_y,
            x + second_leg_gradient[0] / second.speed,
            y + second_leg_gradient[1] / second.speed,
        ),
    )


@jit_lazy
def search_ball(
    solo_graph: Vector,
    convoy_graph: Vector,
    edges: Matrix,
    use_obstacles: np.bool_,
    problem: DealProblem,
    join: Point,
    split: Point,
    radius: float,
    max_objective: float,
) -> Deal:
    """Return the best deal below `max_objective` within `radius` of (`join`, `split`).

    Without `use_obstacles`, routes are straight, the problem is convex and the result is within
    `compute_tolerance` of the optimum. With it, the search is local: `join` and `split` must be in
    free space, and each point stays on the near side of any of `edges` that would occlude it.
    """
    first, second, _ = problem
    tolerance = compute_tolerance(problem)
    # The ellipsoid is {centre + axes @ u : |u| <= 1}. Unlike axes @ axes.T, this factor cannot
    # become indefinite through rounding.
    centre = np.array([join[0], join[1], split[0], split[1]])
    axes = np.zeros((DIMENSION_COUNT, DIMENSION_COUNT))
    for index in range(DIMENSION_COUNT):
        axes[index, index] = radius
    best_deal = make_missing_deal()
    for _ in range(MAX_CUT_COUNT):
        trial_join, trial_split = (centre[0], centre[1]), (centre[2], centre[3])
        if use_obstacles and not is_visible(solo_graph, join, trial_join):
            (x, y), excess = _find_separating_edge(edges, join, trial_join)
            depth, direction = _normalize_cut(axes, (x, y, 0.0, 0.0), excess)
        elif use_obstacles and not is_visible(solo_graph, split, trial_split):
            (x, y), excess = _find_separating_edge(edges, split, trial_split)
            depth, direction = _normalize_cut(axes, (0.0, 0.0, x, y), excess)
        else:
            deal, first_gradient, second_gradient = evaluate_deal(
                solo_graph, convoy_graph, use_obstacles, problem, trial_join, trial_split
            )
            first_excess = deal.first_cost - first.max_cost
            second_excess = deal.second_cost - second.max_cost
            if max(first_excess, second_excess) <= 0 and deal.objective < max_objective:
                best_deal, max_objective = deal, deal.objective
                join, split = trial_join, trial_split
            gradient = (
                first.weight * first_gradient[0] + second.weight * second_gradient[0],
                first.weight * first_gradient[1] + second.weight * second_gradient[1],
                first.weight * first_gradient[2] + second.weight * second_gradient[2],
                first.weight * first_gradient[3] + second.weight * second_gradient[3],
            )
            depth, direction = _normalize_cut(
                axes, gradient, deal.objective - max_objective + tolerance
            )
            if max(first_excess, second_excess) > 0:
                if first_excess > second_excess:
                    limit_cut = _normalize_cut(axes, first_gradient, first_excess)
                else:
                    limit_cut = _normalize_cut(axes, second_gradient, second_excess)
                if not depth >= limit_cut[0]:
                    depth, direction = limit_cut
        if not depth < 1:
            break
        _apply_cut(centre, axes, direction, depth)
    return best_deal


@jit_inline
def _normalize_cut(axes: Matrix, gradient: Gradient, excess: float) -> tuple[float, Gradient]:
    """Return the depth and the unit normal of a cut, in the coordinates of the unit ball.

    The cut keeps the points with `gradient @ (point - centre) + excess <= 0`.
    """
    a = b = c = d = 0.0
    for row in range(DIMENSION_COUNT):
        a += axes[row, 0] * gradient[row]
        b += axes[row, 1] * gradient[row]
        c += axes[row, 2] * gradient[row]
        d += axes[row, 3] * gradient[row]
    scale = 1 / math.sqrt(a * a + b * b + c * c + d * d)
    return excess * scale, (a * scale, b * scale, c * scale, d * scale)


@jit_inline
def _apply_cut(centre: Vector, axes: Matrix, direction: Gradient, depth: float) -> None:
    """Replace the ellipsoid with the smallest one that contains the part that the cut keeps."""
    count = DIMENSION_COUNT
    shift = (1 + count * depth) / (count + 1)
    normal_scale = count * (1 - depth) / (count + 1)
    tangent_scale = count * math.sqrt((1 - depth * depth) / (count * count - 1))
    for row in range(count):
        offset = 0.0
        for column in range(count):
            offset += axes[row, column] * direction[column]
        centre[row] -= shift * offset
        for column in range(count):
            axes[row, column] *= tangent_scale
            axes[row, column] += (normal_scale - tangent_scale) * offset * direction[column]


@jit_inline
def _find_separating_edge(edges: Matrix, start: Point, end: Point) -> tuple[Point, float]:
    """Return the normal of the first edge from `start` to `end`, and the excess of `end` over it.

    If the obstacle is not in `edges`, the cut passes through `end`, normal to the segment.
    """
    dx, dy = end[0] - start[0], end[1] - start[1]
    normal, excess, min_fraction = (dx, dy), 0.0, 1.0
    for edge in range(len(edges)):
        px, py = edges[edge, 0] - start[0], edges[edge, 1] - start[1]
        qx, qy = edges[edge, 2] - start[0], edges[edge, 3] - start[1]
        p_orientation, q_orientation = dx * py - dy * px, dx * qy - dy * qx
        if (p_orientation > 0) != (q_orientation > 0):
            orientation_change = q_orientation - p_orientation
            fraction = (px * qy - py * qx) / orientation_change
            if 0 <= fraction <= min_fraction:
                sign = math.copysign(1.0, orientation_change)
                normal, min_fraction = (sign * (qy - py), sign * (px - qx)), fraction
                excess = (1 - fraction) * abs(orientation_change)
    return normal, excess
