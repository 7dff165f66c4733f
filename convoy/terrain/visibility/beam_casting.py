"""Finds the corners that may be visible from a point, in time proportional to the visible area.

A beam is an interval of slopes. Four 90-degree beams start at the point and traverse the grid strip
by strip, and each edge removes the slopes that it occludes.
"""

import math

import numpy as np

from convoy.jit import Vector, jit_inline, jit_ir_inline, jit_no_refcount
from convoy.settings.games import Point
from convoy.terrain.visibility.cache_layout import CAST_ID, MAX_BEAM_COUNT
from convoy.terrain.visibility.ray_casting import VisibilityGraph, find_interval, get_cache_layout


@jit_ir_inline
def cast_beams(graph: VisibilityGraph, point: Point) -> int:
    """Write a superset of the corners visible from `point` to `cast_corners`; return their count.

    `point` must be in the grid.
    """
    if graph.column_count * graph.row_count == 1:
        for corner in range(len(graph.corners)):
            graph.cache[get_cache_layout(graph).cast_corners + corner] = corner
        return len(graph.corners)
    graph.cache[CAST_ID] += 1
    # A literal would make numba compile a second copy of `_cast_beam`.
    found_count = int(np.int64(0))
    for quadrant in range(4):
        found_count = _cast_beam(graph, point, quadrant % 2, 1 if quadrant < 2 else -1, found_count)
    return found_count


@jit_no_refcount
def _cast_beam(graph: VisibilityGraph, point: Point, axis: int, sign: int, found_count: int) -> int:
    """Append the corners in the beam along `axis` in direction `sign` (±1); return the count."""
    cells, corners, lines, cache = graph.grid_cells, graph.corners, graph.grid_lines, graph.cache
    layout, cross_axis = get_cache_layout(graph), 1 - axis
    cell_counts, strides = (graph.column_count, graph.row_count), (1, graph.column_count)
    first_line, first_cross_line = axis * (cell_counts[0] + 1), cross_axis * (cell_counts[0] + 1)
    axial_origin, cross_origin = point[axis], point[cross_axis]
    strip_count, cross_count = cell_counts[axis], cell_counts[cross_axis]
    strip = find_interval(lines, first_line, strip_count, axial_origin)
    cross_index = find_interval(lines, first_cross_line, cross_count, cross_origin)
    beams, next_beams = layout.beams, layout.beams + 2 * MAX_BEAM_COUNT
    cache[beams], cache[beams + 1] = -1.0, 1.0
    beams_end, near_distance = beams + 2, 0.0
    while beams < beams_end and 0 <= strip < strip_count:
        far_distance = sign * (lines[first_line + strip + (sign > 0)] - axial_origin)
        next_end = next_beams
        for beam in range(beams, beams_end, 2):
            low, high = cache[beam], cache[beam + 1]
            if low >= high:
                continue
            first_interval = next_end
            cache[next_end], cache[next_end + 1] = low, high
            next_end += 2
            # The remaining beams of this strip each need one entry of `next_beams`.
            max_end = next_beams + 2 * MAX_BEAM_COUNT - (beams_end - beam)
            min_cross = cross_origin + min(low * near_distance, low * far_distance) - graph.epsilon
            max_cross = (
                cross_origin + max(high * near_distance, high * far_distance) + graph.epsilon
            )
            while cross_index > 0 and lines[first_cross_line + cross_index] > min_cross:
                cross_index -= 1
            while (
                cross_index < cross_count and lines[first_cross_line + cross_index + 1] < min_cross
            ):
                cross_index += 1
            while cross_index < cross_count and lines[first_cross_line + cross_index] <= max_cross:
                cell = strip * strides[axis] + cross_index * strides[cross_axis]
                cross_index += 1
                corner_cell = cell + graph.column_count * graph.row_count
                for slot in range(cells[corner_cell], cells[corner_cell + 1]):
                    corner = cells[slot]
                    axial_offset = sign * (corners[corner, axis] - axial_origin)
                    cross_offset = corners[corner, cross_axis] - cross_origin
                    if (
                        low * axial_offset <= cross_offset <= high * axial_offset
                        and cache[layout.cast_marks + corner] != cache[CAST_ID]
                    ):
                        cache[layout.cast_marks + corner] = cache[CAST_ID]
                        cache[layout.cast_corners + found_count] = corner
                        found_count += 1
                for slot in range(cells[cell], cells[cell + 1]):
                    occluded_slopes = _compute_occluded_slopes(
                        graph, cells[slot], point, axis, sign, far_distance
                    )
                    if occluded_slopes[0] < high and occluded_slopes[1] > low:
                        next_end = _subtract_interval(
                            cache, first_interval, next_end, max_end, occluded_slopes
                        )
        beams, beams_end, next_beams = next_beams, next_end, beams
        strip, near_distance = strip + sign, far_distance
    return found_count


@jit_inline
def _subtract_interval(
    cache: Vector, start: int, end: int, max_end: int, occluded_slopes: tuple[float, float]
) -> int:
    """Remove `occluded_slopes` from the beams in `cache[start:end]`, and return the new `end`.

    At `max_end` a beam is not split, which only adds corners to the result.
    """
    for beam in range(start, end, 2):
        low, high = cache[beam], cache[beam + 1]
        if occluded_slopes[0] < high and occluded_slopes[1] > low:
            if occluded_slopes[0] <= low:
                cache[beam] = occluded_slopes[1]
            elif occluded_slopes[1] >= high:
                cache[beam + 1] = occluded_slopes[0]
            elif end < max_end:
                cache[beam + 1], cache[end], cache[end + 1] = (
                    occluded_slopes[0],
                    occluded_slopes[1],
                    high,
                )
                end += 2
    return end


@jit_inline
def _compute_occluded_slopes(
    graph: VisibilityGraph, edge: int, point: Point, axis: int, sign: int, far_distance: float
) -> tuple[float, float]:
    """Return the interval of slopes that `edge` occludes within `far_distance` along `axis`."""
    edges, cross_axis = graph.edges, 1 - axis
    p = sign * (edges[edge, axis] - point[axis]), edges[edge, cross_axis] - point[cross_axis]
    q = (
        sign * (edges[edge, 2 + axis] - point[axis]),
        edges[edge, 2 + cross_axis] - point[cross_axis],
    )
    if p[0] > q[0]:
        p, q = q, p
    if p[0] > far_distance or min(q[0], far_distance) <= 0:
        return math.inf, math.inf
    # Adjacent edges compute the same slope for their shared vertex, so a beam cannot pass between
    # them.
    p_slope = p[1] / p[0] if p[0] > 0 else math.copysign(math.inf, p[1] * q[0] - q[1] * p[0])
    q_slope = q[1] / q[0]
    if q[0] > far_distance:
        q_slope = (p[1] + (q[1] - p[1]) * (far_distance - p[0]) / (q[0] - p[0])) / far_distance
    return min(p_slope, q_slope), max(p_slope, q_slope)
