"""Exact shortest paths between two points, through the convex corners.

At least one endpoint must be in free space, because no edge separates two points in one obstacle.
"""

import math

import numpy as np

from convoy.jit import Matrix, jit_ir_inline, jit_lazy, jit_no_refcount
from convoy.settings.games import Point
from convoy.terrain.visibility.cache_layout import LINK_SIZE, SEARCH_ID
from convoy.terrain.visibility.graph_search import (
    continue_search,
    quantize_length,
    start_search,
)
from convoy.terrain.visibility.links import (
    NO_CORNER,
    get_point_links,
    has_common_region,
    reserve_point_links,
)
from convoy.terrain.visibility.path_table import get_table_row
from convoy.terrain.visibility.ray_casting import (
    VisibilityGraph,
    compute_distance,
    get_cache_layout,
    get_corner_point,
    has_line_of_sight,
    interpolate_point,
)


@jit_no_refcount
def _run_a_star(graph: VisibilityGraph, start: Point, goal: Point) -> int:
    """Return the path's last corner or `NO_CORNER`. The cache holds distances and predecessors."""
    cache, goal_box = graph.cache, (goal[0], goal[1], goal[0], goal[1])
    reserve_point_links(graph)
    start_links, goal_links = get_point_links(graph, start), get_point_links(graph, goal)
    if not has_common_region(graph, start_links, cache, goal_links):
        return NO_CORNER
    start_search(graph, start_links, goal_box)
    for link in range(goal_links[0], goal_links[1], LINK_SIZE):
        cache[get_cache_layout(graph).goal_marks + int(cache[link])] = cache[SEARCH_ID]
    return continue_search(graph, goal_box, math.inf)


@jit_ir_inline
def _look_up_first_corner(
    graph: VisibilityGraph, start: Point, end: Point, min_distance: float
) -> tuple[int, float]:
    """Return the path's first corner and its length, from the table of path lengths.

    Only corners over `min_distance` from `start` qualify. The lowest index wins a tie, as in A*.
    """
    cache = graph.cache
    reserve_point_links(graph)
    start_links, end_links = get_point_links(graph, start), get_point_links(graph, end)
    best_corner, best_length, best_priority = NO_CORNER, math.inf, math.inf
    for end_link in range(end_links[0], end_links[1], LINK_SIZE):
        row = get_table_row(graph, int(cache[end_link]))
        for link in range(start_links[0], start_links[1], LINK_SIZE):
            corner, distance = int(cache[link]), cache[link + 1]
            length = cache[end_link + 1] + cache[row + corner] + distance
            if length < best_length + graph.epsilon and distance > min_distance:
                priority = quantize_length(graph, length)
                if (priority, corner) < (best_priority, best_corner):
                    best_corner, best_length, best_priority = corner, length, priority
    return best_corner, best_length


@jit_ir_inline
def find_next_waypoint(graph: VisibilityGraph, start: Point, end: Point) -> tuple[Point, float]:
    """Return the first waypoint after `start`, and the path length (infinite if unreachable)."""
    if has_line_of_sight(graph, start, end):
        return end, compute_distance(start, end)
    return _search_next_waypoint(graph, start, end)


@jit_no_refcount
def _search_next_waypoint(graph: VisibilityGraph, start: Point, end: Point) -> tuple[Point, float]:
    """Return the result of `find_next_waypoint`, skipping corners within `epsilon` of `start`."""
    if graph.table_row_count:
        return _look_up_next_waypoint(graph, start, end)
    cache, layout = graph.cache, get_cache_layout(graph)
    corner = _run_a_star(graph, end, start)
    if corner == NO_CORNER:
        return start, math.inf
    length = cache[layout.distances + corner] + compute_distance(
        start, get_corner_point(graph, corner)
    )
    while compute_distance(start, get_corner_point(graph, corner)) <= graph.epsilon:
        corner = int(cache[layout.predecessors + corner])
        if corner == NO_CORNER:
            return end, length
    return get_corner_point(graph, corner), length


@jit_ir_inline
def _look_up_next_waypoint(graph: VisibilityGraph, start: Point, end: Point) -> tuple[Point, float]:
    point, min_distance = start, 0.0
    while True:
        corner, length = _look_up_first_corner(graph, point, end, min_distance)
        if corner == NO_CORNER:
            return start, math.inf
        waypoint = get_corner_point(graph, corner)
        if compute_distance(point, waypoint) > graph.epsilon:
            return waypoint, length
        if has_line_of_sight(graph, waypoint, end):
            return end, length
        point, min_distance = waypoint, graph.epsilon


@jit_ir_inline
def compute_path_length(graph: VisibilityGraph, start: Point, end: Point) -> float:
    return find_next_waypoint(graph, start, end)[1]


@jit_ir_inline
def advance_along_path(graph: VisibilityGraph, start: Point, end: Point, length: float) -> Point:
    """Return the point at distance `length` along the path, or `start` if there is no path."""
    while True:
        waypoint, path_length = find_next_waypoint(graph, start, end)
        if path_length == math.inf:
            return start
        if path_length <= length + graph.epsilon:
            return end
        segment_length = compute_distance(start, waypoint)
        if length <= segment_length:
            return interpolate_point(start, waypoint, length / segment_length)
        start, length = waypoint, length - segment_length


@jit_lazy
def find_shortest_path(graph: VisibilityGraph, start: Point, end: Point) -> Matrix:
    """Return one (x, y) row per endpoint and waypoint, or no rows if there is no path."""
    points = [start]
    if not has_line_of_sight(graph, start, end):
        corner = _run_a_star(graph, end, start)
        if corner == NO_CORNER:
            return np.empty((0, 2))
        while corner != NO_CORNER:
            points.append(get_corner_point(graph, corner))
            corner = int(graph.cache[get_cache_layout(graph).predecessors + corner])
    points.append(end)
    coordinates = np.empty((len(points), 2))
    for index, point in enumerate(points):
        coordinates[index, 0], coordinates[index, 1] = point
    return coordinates
