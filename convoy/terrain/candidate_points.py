"""Candidate join and split points of one trip, from the region where a convoy could lower its cost.

The points depend only on the trip and on the obstacles in that region, never on the map's bounds.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from convoy.jit import Matrix, jit_eager, jit_inline
from convoy.settings.cache import cache_by_size
from convoy.settings.games import Point
from convoy.terrain.map import Map

#: The spacing on forest edges is the trip's span divided by this count: 5 for the paper's trips.
POINTS_PER_SPAN = 120
#: The spacing changes if it would put a count outside this range on the region's forest edges.
MIN_EDGE_POINT_COUNT, MAX_EDGE_POINT_COUNT = 60, 200
#: Distances from a route's endpoint, as fractions of the route's length. They are geometric,
#: because the best meeting point is about as far from the endpoint as the partner is.
ROUTE_FRACTIONS = tuple(0.5 * 0.75**exponent for exponent in range(14))
#: Offsets perpendicular to the route, as fractions of the distance from the endpoint.
LATERAL_FRACTIONS = (0.0, -0.2, 0.2, -0.5, 0.5)
#: The two axes of the grid between an endpoint and the partner's, in units of their distance:
#: toward the partner's endpoint, and along the route.
PARTNER_FRACTIONS = (0.0, 0.25, 0.5, 0.75, 1.0)
ADVANCE_FRACTIONS = (0.0, 0.25, 0.5, 1.0, 2.0)
#: Points closer than this multiple of `Map.epsilon` are duplicates.
DUPLICATE_EPSILONS = 1000


class DealRegion(NamedTuple):
    """The points where a convoy could form or split, judged by straight-line distances."""

    start: Point
    end: Point
    #: The limit on the solo length plus 1 − `convoy_saving` times the length in convoy.
    max_length: float
    convoy_saving: float


def sample_candidate_points(
    terrain: Map,
    region: DealRegion,
    span: float,
    required_points: Sequence[Point],
    partner_points: tuple[Point, Point] | None,
    merge_distance: float = 0.0,
) -> Matrix:
    """Return distinct points of `region`, one (x, y) per row. Some may be inside obstacles.

    Args:
        terrain: The map.
        region: The trip and its cost limit.
        span: The trip's length scale, from `compute_span`.
        required_points: Points to include, even if they are outside `region`.
        partner_points: The join and split point that the partner prefers, if known.
        merge_distance: The Manhattan distance within which an edge point replaces a required point.
    """
    tolerance = DUPLICATE_EPSILONS * terrain.epsilon
    points = _sample_forest_edges(
        _get_forest_edges(terrain), region, span / POINTS_PER_SPAN, tolerance
    )
    points = append_distinct_points(
        points, np.array(required_points, float), max(merge_distance, tolerance)
    )
    if not region.convoy_saving:  # only a forest crossing lowers the cost, so its edges suffice
        return points
    start, end = region.start, region.end
    convoy_route = terrain.convoy_router.find_route(start, end).places
    routes = [(convoy_route, len(LATERAL_FRACTIONS), partner_points or (start, end))]
    if terrain.forests:
        routes.append((terrain.solo_router.find_route(start, end).places, 1, (start, end)))
    for waypoints, lateral_count, (join, split) in routes:
        for ordered_waypoints, partner_point in ((waypoints, join), (waypoints[::-1], split)):
            route_points = _sample_near_route_start(
                np.array(ordered_waypoints, float), region, lateral_count, partner_point
            )
            points = append_distinct_points(points, route_points, tolerance)
    return points


@cache_by_size(weak_first_argument=True)
def _get_forest_edges(terrain: Map) -> Matrix:
    """Return the edges between free space and a forest, in boundary order.

    A row is x1, y1, x2, y2, and 1 if obstacles touch at (x1, y1), where no convoy can form.
    """
    if not terrain.forests:
        return np.empty((0, 5))
    boundary = terrain.solo_router.boundary
    starts, ends = boundary.vertices, boundary.vertices[boundary.next_vertex]
    interior_points = (starts + ends) / 2 + 10 * terrain.epsilon * boundary.compute_inward_normals()
    is_forest_edge = shapely.contains_xy(terrain.convoy_router.free_space, *interior_points.T)
    is_contact = np.zeros(len(starts))
    is_contact[boundary.contact_vertices] = 1
    return np.ascontiguousarray(np.column_stack([starts, ends, is_contact])[is_forest_edge])


@jit_inline
def _compute_length(dx: float, dy: float) -> float:
    return math.sqrt(dx * dx + dy * dy)


@jit_inline
def _is_in_region(region: DealRegion, x: float, y: float) -> bool:
    start_distance = _compute_length(x - region.start[0], y - region.start[1])
    end_distance = _compute_length(x - region.end[0], y - region.end[1])
    saving = region.convoy_saving * max(start_distance, end_distance)
    return start_distance + end_distance - saving <= region.max_length * (1 + 1e-9)


@jit_inline
def _clip_edge(region: DealRegion, edges: Matrix, edge: int) -> tuple[float, float]:
    """Return the interval of fractions of `edge` inside the ellipse that encloses `region`."""
    (start_x, start_y), (end_x, end_y) = region.start, region.end
    semi_major_axis = region.max_length / (1 - region.convoy_saving) / 2
    # In units of the semi-major axis, with the foci at ±f, the ellipse is
    # |p|² − (p·f)² ≤ 1 − |f|².
    scale = 1 / semi_major_axis
    focus_x, focus_y = (end_x - start_x) / 2 * scale, (end_y - start_y) / 2 * scale
    x = (edges[edge, 0] - (start_x + end_x) / 2) * scale
    y = (edges[edge, 1] - (start_y + end_y) / 2) * scale
    dx, dy = (edges[edge, 2] - edges[edge, 0]) * scale, (edges[edge, 3] - edges[edge, 1]) * scale
    projection, direction_projection = x * focus_x + y * focus_y, dx * focus_x + dy * focus_y
    quadratic = dx * dx + dy * dy - direction_projection**2
    half_linear = x * dx + y * dy - projection * direction_projection
    constant = x * x + y * y - projection**2 - 1 + focus_x**2 + focus_y**2
    discriminant = half_linear**2 - quadratic * constant
    if not (discriminant > 0 and focus_x**2 + focus_y**2 < 1 - 1e-9):
        return 0.0, 0.0
    root = math.sqrt(discriminant)
    return max((-half_linear - root) / quadratic, 0.0), min((root - half_linear) / quadratic, 1.0)


@jit_eager
def _sample_forest_edges(
    edges: Matrix, region: DealRegion, spacing: float, tolerance: float
) -> Matrix:
    """Return points at equal arc lengths on the parts of `edges` that are in `region`."""
    total_length, edge_count = 0.0, 0
    for edge in range(len(edges)):
        low, high = _clip_edge(region, edges, edge)
        if low < high:
            dx, dy = edges[edge, 2] - edges[edge, 0], edges[edge, 3] - edges[edge, 1]
            total_length += (high - low) * _compute_length(dx, dy)
            edge_count += 1
    spacing = min(
        max(spacing, total_length / MAX_EDGE_POINT_COUNT), total_length / MIN_EDGE_POINT_COUNT
    )
    points, point_count = np.empty((MAX_EDGE_POINT_COUNT + 2 * edge_count, 2)), 0
    # `offset` is the arc length from an edge's first vertex to its first point. It carries over
    # between the region's edges, so that short edges and small forests share points.
    offset = 0.0
    for edge in range(len(edges) if total_length > tolerance else 0):
        low, high = _clip_edge(region, edges, edge)
        if low >= high:
            continue
        dx, dy = edges[edge, 2] - edges[edge, 0], edges[edge, 3] - edges[edge, 1]
        length = _compute_length(dx, dy)
        first_index = max(math.ceil((low * length - offset) / spacing - 1e-6), 0)
        for index in range(first_index, math.ceil((high * length - offset) / spacing - 1e-6)):
            distance = max(offset + index * spacing, 0.0)
            x, y = edges[edge, 0] + dx * distance / length, edges[edge, 1] + dy * distance / length
            if _is_in_region(region, x, y) and not (edges[edge, 4] and distance <= tolerance):
                points[point_count, 0], points[point_count, 1] = x, y
                point_count += 1
        offset += math.ceil((length - offset) / spacing - 1e-6) * spacing - length
    return points[:point_count]


@jit_inline
def _locate_on_route(waypoints: Matrix, distance: float) -> tuple[Point, Point]:
    """Return the point at `distance` along the route, and the route's unit direction there."""
    for index in range(len(waypoints) - 1):
        x, y = waypoints[index, 0], waypoints[index, 1]
        dx, dy = waypoints[index + 1, 0] - x, waypoints[index + 1, 1] - y
        length = _compute_length(dx, dy)
        if length > 0 and distance <= length * (1 + 1e-9):
            dx, dy = dx / length, dy / length
            return (x + dx * distance, y + dy * distance), (dx, dy)
        distance -= length
    return (waypoints[-1, 0], waypoints[-1, 1]), (0.0, 0.0)


@jit_eager
def _sample_near_route_start(
    waypoints: Matrix, region: DealRegion, lateral_count: int, partner_point: Point
) -> Matrix:
    """Return points of `region` in a cone around the route, and a grid up to `partner_point`."""
    route_length = 0.0
    for index in range(len(waypoints) - 1):
        route_length += _compute_length(
            waypoints[index + 1, 0] - waypoints[index, 0],
            waypoints[index + 1, 1] - waypoints[index, 1],
        )
    samples = []
    for route_fraction in ROUTE_FRACTIONS:
        distance = route_fraction * route_length
        (x, y), (dx, dy) = _locate_on_route(waypoints, distance)
        for index in range(lateral_count):
            offset = LATERAL_FRACTIONS[index] * distance
            samples.append((x - dy * offset, y + dx * offset))
    dx, dy = partner_point[0] - waypoints[0, 0], partner_point[1] - waypoints[0, 1]
    for advance_fraction in ADVANCE_FRACTIONS:
        x, y = _locate_on_route(waypoints, advance_fraction * _compute_length(dx, dy))[0]
        for fraction in PARTNER_FRACTIONS:
            samples.append((x + fraction * dx, y + fraction * dy))
    points, point_count = np.empty((len(samples), 2)), 0
    for x, y in samples:
        if _is_in_region(region, x, y):
            points[point_count, 0], points[point_count, 1] = x, y
            point_count += 1
    return points[:point_count]


@jit_eager
def append_distinct_points(points: Matrix, new_points: Matrix, tolerance: float) -> Matrix:
    """Return `points` and each of `new_points` that no earlier row equals within `tolerance`."""
    result, point_count = np.empty((len(points) + len(new_points), 2)), len(points)
    for index in range(len(points)):
        result[index, 0], result[index, 1] = points[index, 0], points[index, 1]
    for new_index in range(len(new_points)):
        x, y = new_points[new_index, 0], new_points[new_index, 1]
        is_duplicate = False
        for index in range(point_count):
            is_duplicate |= abs(result[index, 0] - x) + abs(result[index, 1] - y) <= tolerance
        if not is_duplicate:
            result[point_count, 0], result[point_count, 1] = x, y
            point_count += 1
    return result[:point_count]
