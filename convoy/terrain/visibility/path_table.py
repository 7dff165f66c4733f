"""The corner-to-corner path lengths of a smaller map, computed on demand in blocks of rows."""

import math

import numpy as np

from convoy.jit import Vector, jit_inline, jit_ir_inline, jit_no_refcount
from convoy.terrain.visibility.cache_layout import LINK_SIZE, TABLE_BLOCK_SIZE
from convoy.terrain.visibility.links import get_corner_links
from convoy.terrain.visibility.ray_casting import VisibilityGraph, get_cache_layout


@jit_ir_inline
def get_table_row(graph: VisibilityGraph, corner: int) -> int:
    """Return the cache offset of the path lengths from `corner` to every corner."""
    layout = get_cache_layout(graph)
    if not graph.cache[layout.table_row_flags + corner]:
        _compute_table_block(graph, corner - corner % TABLE_BLOCK_SIZE)
    return layout.table + corner * len(graph.corners)


@jit_inline
def _relax_link(cache: Vector, source: int, target: int, length: float, margin: float) -> bool:
    """Relax one link for a whole block. Return whether a length decreased by over `margin`."""
    has_improved = False
    for lane in range(TABLE_BLOCK_SIZE):
        # Unsigned indices need no check for negative values, so the loop is vectorized.
        old_length = cache[np.uint64(target) + np.uint64(lane)]
        new_length = cache[np.uint64(source) + np.uint64(lane)] + length
        has_improved |= new_length < old_length - margin
        cache[np.uint64(target) + np.uint64(lane)] = min(old_length, new_length)
    return has_improved


@jit_no_refcount
def _compute_table_block(graph: VisibilityGraph, first_row: int) -> None:
    """Run Bellman-Ford for all rows of a block at once, which is faster than Dijkstra for each."""
    cache, layout, corner_count = graph.cache, get_cache_layout(graph), len(graph.corners)
    block, row_count = layout.table_block, min(TABLE_BLOCK_SIZE, corner_count - first_row)
    # No search is in progress, so its sections hold a circular queue and the queued flags.
    queue, is_queued = layout.heap, layout.heap_rows
    for corner in range(corner_count):
        cache[is_queued + corner] = 0
    for offset in range(block, layout.table):
        cache[offset] = math.inf
    for lane in range(row_count):
        cache[block + (first_row + lane) * TABLE_BLOCK_SIZE + lane] = 0
        cache[queue + lane], cache[is_queued + first_row + lane] = first_row + lane, 1
    head, tail = 0, row_count
    while head < tail:
        corner = int(cache[queue + head % corner_count])
        cache[is_queued + corner] = 0
        head += 1
        links, source = get_corner_links(graph, corner), block + corner * TABLE_BLOCK_SIZE
        for link in range(links[0], links[1], LINK_SIZE):
            neighbour = int(cache[link])
            target = block + neighbour * TABLE_BLOCK_SIZE
            has_improved = _relax_link(cache, source, target, cache[link + 1], graph.epsilon / 1000)
            if has_improved and not cache[is_queued + neighbour]:
                cache[queue + tail % corner_count], cache[is_queued + neighbour] = neighbour, 1
                tail += 1
    for lane in range(row_count):
        row = layout.table + (first_row + lane) * corner_count
        for corner in range(corner_count):
            cache[row + corner] = cache[block + corner * TABLE_BLOCK_SIZE + lane]
        cache[layout.table_row_flags + first_row + lane] = 1
