"""A* over the convex corners.

The heuristic is the distance to a box: one point, or the extent of several targets. A search resets
only the corners that the previous one reached, so its cost is independent of the map's size.
"""

import math

import numpy as np

from convoy.jit import jit_inline, jit_no_refcount
from convoy.terrain.visibility.binary_heap import pop_min_item, sift_up
from convoy.terrain.visibility.cache_layout import HEAP_SIZE, LINK_SIZE, REACHED_COUNT, SEARCH_ID
from convoy.terrain.visibility.links import NO_CORNER, LinkRange, get_corner_links
from convoy.terrain.visibility.ray_casting import (
    VisibilityGraph,
    get_cache_layout,
    get_corner_point,
)

#: The heap row of a corner whose distance is final.
SETTLED = -1

#: Left, bottom, right and top.
type GoalBox = tuple[float, float, float, float]


@jit_inline
def quantize_length(graph: VisibilityGraph, length: float) -> float:
    """Return `length` in whole units of `epsilon`, so that rounding errors break no tie."""
    return float(np.floor(length / graph.epsilon + 0.37))


@jit_inline
def _relax_links(
    graph: VisibilityGraph, links: LinkRange, predecessor: int, distance: float, box: GoalBox
) -> None:
    cache, layout = graph.cache, get_cache_layout(graph)
    for link in range(links[0], links[1], LINK_SIZE):
        corner, new_distance = int(cache[link]), distance + cache[link + 1]
        old_distance = cache[layout.distances + corner]
        # The margin keeps rounding errors from adding a collinear corner to the path.
        if new_distance >= old_distance - graph.epsilon / 16:
            continue
        row = int(cache[layout.heap_rows + corner])
        if old_distance == math.inf:
            row = int(cache[HEAP_SIZE])
            cache[HEAP_SIZE] += 1
            cache[layout.reached_corners + int(cache[REACHED_COUNT])] = corner
            cache[REACHED_COUNT] += 1
        elif row == SETTLED:
            continue
        cache[layout.distances + corner] = new_distance
        cache[layout.predecessors + corner] = predecessor
        x, y = get_corner_point(graph, corner)
        dx, dy = max(box[0] - x, x - box[2], 0.0), max(box[1] - y, y - box[3], 0.0)
        priority = quantize_length(graph, new_distance + math.sqrt(dx * dx + dy * dy))
        sift_up(cache, layout.heap, layout.heap_rows, row, (priority, float(corner)))


@jit_no_refcount
def start_search(graph: VisibilityGraph, links: LinkRange, box: GoalBox) -> None:
    """Discard the previous search, and queue the corners of `links`."""
    cache, layout = graph.cache, get_cache_layout(graph)
    for index in range(int(cache[REACHED_COUNT])):
        cache[layout.distances + int(cache[layout.reached_corners + index])] = math.inf
    cache[REACHED_COUNT] = cache[HEAP_SIZE] = 0
    cache[SEARCH_ID] += 1
    _relax_links(graph, links, NO_CORNER, 0.0, box)


@jit_no_refcount
def continue_search(graph: VisibilityGraph, box: GoalBox, max_estimate: float) -> int:
    """Settle the corners up to `max_estimate`. Return the first goal corner, or `NO_CORNER`."""
    cache, layout = graph.cache, get_cache_layout(graph)
    max_priority = quantize_length(graph, max_estimate) + 1
    while cache[HEAP_SIZE] and cache[layout.heap] <= max_priority:
        corner = pop_min_item(cache, layout.heap, layout.heap_rows, int(cache[HEAP_SIZE]))
        cache[HEAP_SIZE] -= 1
        cache[layout.heap_rows + corner] = SETTLED
        if cache[layout.goal_marks + corner] == cache[SEARCH_ID]:
            return corner
        links = get_corner_links(graph, corner)
        _relax_links(graph, links, corner, cache[layout.distances + corner], box)
    return NO_CORNER
