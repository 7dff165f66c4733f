"""The edges of the visibility graph, computed on demand and cached.

A point's links lead to the visible corners at which a shortest path from the point can turn. A
corner's links are those that are tangent at both ends. A full section of the cache is cleared.
"""

import numpy as np

from convoy.jit import Vector, jit_inline, jit_ir_inline, jit_no_refcount
from convoy.settings.games import Point
from convoy.terrain.visibility.beam_casting import cast_beams
from convoy.terrain.visibility.cache_layout import (
    CORNER_LINKS_USED,
    LINK_SIZE,
    POINT_LINKS_USED,
    POINT_SLOT_SIZE,
)
from convoy.terrain.visibility.ray_casting import (
    REGION_COLUMN,
    VisibilityGraph,
    compute_distance,
    get_cache_layout,
    get_corner_point,
    has_line_of_sight,
    is_in_grid,
    is_tangent,
)

NO_CORNER = -1

#: The start and end offsets of a list of links.
type LinkRange = tuple[int, int]


@jit_no_refcount
def _write_links(graph: VisibilityGraph, point: Point, own_corner: int, offset: int) -> int:
    """Write the links of `point` at `offset` of the cache, and return their end offset."""
    cache, cast_corners = graph.cache, get_cache_layout(graph).cast_corners
    for index in range(cast_beams(graph, point)):
        corner = int(cache[cast_corners + index])
        corner_point = get_corner_point(graph, corner)
        if (
            corner != own_corner
            and is_tangent(graph, corner, point)
            and (own_corner == NO_CORNER or is_tangent(graph, own_corner, corner_point))
            and has_line_of_sight(graph, point, corner_point)
        ):
            cache[offset], cache[offset + 1] = corner, compute_distance(point, corner_point)
            offset += LINK_SIZE
    return offset


@jit_ir_inline
def get_corner_links(graph: VisibilityGraph, corner: int) -> LinkRange:
    """Return the links of `corner`, which are valid until the next call."""
    cache, layout = graph.cache, get_cache_layout(graph)
    slot = layout.corner_link_ranges + 2 * corner
    if not cache[slot]:
        start = layout.corner_links + int(cache[CORNER_LINKS_USED])
        if start + LINK_SIZE * len(graph.corners) > len(cache):
            start = layout.corner_links
            for offset in range(layout.corner_link_ranges, layout.point_slots):
                cache[offset] = 0
        end = _write_links(graph, get_corner_point(graph, corner), corner, start)
        cache[slot], cache[slot + 1] = start, end
        cache[CORNER_LINKS_USED] = end - layout.corner_links
    return int(cache[slot]), int(cache[slot + 1])


@jit_inline
def reserve_point_links(graph: VisibilityGraph) -> None:
    """Ensure capacity for two calls of `get_point_links`. This invalidates its earlier results."""
    cache, layout = graph.cache, get_cache_layout(graph)
    capacity = layout.table_row_flags - layout.point_links
    if cache[POINT_LINKS_USED] + 2 * LINK_SIZE * len(graph.corners) > capacity:
        cache[POINT_LINKS_USED] = 0
        for offset in range(layout.point_slots, layout.point_links):
            cache[offset] = 0


@jit_no_refcount
def get_point_links(graph: VisibilityGraph, point: Point) -> LinkRange:
    """Return the links of `point`. Call `reserve_point_links` first."""
    if not is_in_grid(graph, point):
        return 0, 0
    cache, layout = graph.cache, get_cache_layout(graph)
    # Irrational weights spread the points of a lattice over the slots.
    key = int(abs(point[0] * 0.7548776662 + point[1] * 0.5698402910) / graph.epsilon)
    slot_count = (layout.point_links - layout.point_slots) // POINT_SLOT_SIZE
    slot = layout.point_slots + POINT_SLOT_SIZE * (key % slot_count)
    if not (cache[slot + 2] and cache[slot] == point[0] and cache[slot + 1] == point[1]):
        start = layout.point_links + int(cache[POINT_LINKS_USED])
        # A literal argument would make numba compile a second copy of the kernel.
        end = _write_links(graph, point, np.int64(NO_CORNER), start)  # type: ignore[arg-type]
        cache[slot], cache[slot + 1] = point
        cache[slot + 2], cache[slot + 3] = start, end
        cache[POINT_LINKS_USED] = end - layout.point_links
    return int(cache[slot + 2]), int(cache[slot + 3])


@jit_inline
def has_common_region(
    graph: VisibilityGraph, links: LinkRange, other_array: Vector, other_links: LinkRange
) -> bool:
    """Return whether `links` in the cache and `other_links` in `other_array` reach one region.

    Without this test, a search for a point in an enclosed region would visit the whole graph.
    """
    for link in range(links[0], links[1], LINK_SIZE):
        region = graph.corners[int(graph.cache[link]), REGION_COLUMN]
        for other_link in range(other_links[0], other_links[1], LINK_SIZE):
            if graph.corners[int(other_array[other_link]), REGION_COLUMN] == region:
                return True
    return False
