"""Line-of-sight tests on a rectilinear grid of obstacle edges."""

import math
from typing import NamedTuple

from convoy.jit import Indices, Matrix, Vector, jit_inline
from convoy.settings.games import Point
from convoy.terrain.visibility.cache_layout import CacheLayout, compute_layout

#: The column of `VisibilityGraph.corners` that holds the region index.
REGION_COLUMN = 6


class VisibilityGraph(NamedTuple):
    """The free space of a map, as arrays and scalars that numba kernels accept."""

    #: Rows of (x1, y1, x2, y2). Edges are inset by `epsilon` into the obstacles, so a segment can
    #: follow an obstacle's edge or touch a corner without a degenerate intersection test.
    edges: Matrix
    #: The grid in compressed sparse row layout. The edges of cell k are
    #: `grid_cells[grid_cells[k] : grid_cells[k + 1]]`, and its corners are listed at k plus the
    #: cell count.
    grid_cells: Indices
    #: The x coordinates of the `column_count + 1` vertical lines, then the y of the horizontal.
    grid_lines: Vector
    #: The convex corners: x, y, the unit directions of the two incident edges, and the index of the
    #: connected region of free space.
    corners: Matrix
    #: The graph's edges and path lengths, computed on demand. See `cache_layout`.
    cache: Vector
    column_count: int
    row_count: int
    #: The number of corners if the cache has a table of all path lengths, otherwise 0.
    table_row_count: int
    epsilon: float


@jit_inline
def get_cache_layout(graph: VisibilityGraph) -> CacheLayout:
    return compute_layout(len(graph.corners), graph.table_row_count)


@jit_inline
def is_in_grid(graph: VisibilityGraph, point: Point) -> bool:
    lines, first_y_line = graph.grid_lines, graph.column_count + 1
    return bool(
        lines[0] <= point[0] < lines[first_y_line - 1]
        and lines[first_y_line] <= point[1] < lines[first_y_line + graph.row_count]
    )


@jit_inline
def find_interval(lines: Vector, first_line: int, interval_count: int, coordinate: float) -> int:
    """Return the index of the column or row that contains `coordinate`, by binary search."""
    index = 0
    while interval_count > 1:
        half = interval_count >> 1
        index += half * (lines[first_line + index + half] <= coordinate)
        interval_count -= half
    return index


@jit_inline
def compute_distance(start: Point, end: Point) -> float:
    return math.sqrt((start[0] - end[0]) ** 2 + (start[1] - end[1]) ** 2)


@jit_inline
def interpolate_point(start: Point, end: Point, fraction: float) -> Point:
    return start[0] + (end[0] - start[0]) * fraction, start[1] + (end[1] - start[1]) * fraction


@jit_inline
def find_first_intersection(graph: VisibilityGraph, start: Point, end: Point) -> float:
    """Return the fraction of the segment before the first obstacle, or infinity if unblocked."""
    (x, y), dx, dy = start, end[0] - start[0], end[1] - start[1]
    if not (is_in_grid(graph, start) and math.isfinite(dx + dy)):
        return 0.0
    edges, cells, lines = graph.edges, graph.grid_cells, graph.grid_lines
    first_y_line = graph.column_count + 1
    column = find_interval(lines, 0, graph.column_count, x)
    row = find_interval(lines, first_y_line, graph.row_count, y)
    min_fraction = hit_fraction = math.inf
    while True:
        cell = row * graph.column_count + column
        for slot in range(cells[cell], cells[cell + 1]):
            edge = cells[slot]
            px, py = edges[edge, 0] - x, edges[edge, 1] - y
            qx, qy = edges[edge, 2] - x, edges[edge, 3] - y
            p_orientation, q_orientation = dx * py - dy * px, dx * qy - dy * qx
            # Adjacent edges compute the same sign for their shared vertex, so a segment cannot pass
            # between them.
            if (p_orientation > 0) != (q_orientation > 0):
                fraction = (px * qy - py * qx) / (q_orientation - p_orientation)
                if 0 <= fraction <= 1 and fraction < min_fraction:
                    min_fraction = fraction
                    inset_fraction = (
                        graph.epsilon
                        * compute_distance((px, py), (qx, qy))
                        / abs(q_orientation - p_orientation)
                    )
                    hit_fraction = max(fraction - inset_fraction, 0.0)
        if graph.column_count * graph.row_count == 1:
            return hit_fraction
        column_exit = (lines[column + (dx > 0)] - x) / dx if dx else 2.0
        row_exit = (lines[first_y_line + row + (dy > 0)] - y) / dy if dy else 2.0
        if min(column_exit, row_exit) >= min(min_fraction, 1.0):
            return hit_fraction
        if column_exit < row_exit:
            column += 1 if dx > 0 else -1
        else:
            row += 1 if dy > 0 else -1
        if not (0 <= column < graph.column_count and 0 <= row < graph.row_count):
            return hit_fraction


@jit_inline
def has_line_of_sight(graph: VisibilityGraph, start: Point, end: Point) -> bool:
    return find_first_intersection(graph, start, end) > 1


@jit_inline
def get_corner_point(graph: VisibilityGraph, corner: int) -> Point:
    return graph.corners[corner, 0], graph.corners[corner, 1]


@jit_inline
def is_tangent(graph: VisibilityGraph, corner: int, point: Point) -> bool:
    """Return whether the line from `point` through `corner` has the obstacle entirely on one side.

    This is necessary for a shortest path from `point` to turn at `corner`.
    """
    corners = graph.corners
    dx, dy = corners[corner, 0] - point[0], corners[corner, 1] - point[1]
    first_cross_product = dx * corners[corner, 3] - dy * corners[corner, 2]
    second_cross_product = dx * corners[corner, 5] - dy * corners[corner, 4]
    tolerance = 16 * graph.epsilon + 1e-6 * (abs(dx) + abs(dy))
    return bool(
        min(first_cross_product, second_cross_product) >= -tolerance
        or max(first_cross_product, second_cross_product) <= tolerance
    )
