"""The layout of `VisibilityGraph.cache`: memoized results and scratch space in one float array.

Every entry is a function of the map alone, so no result depends on what is cached. Kernels hold the
global interpreter lock and keep no state between calls, so threads can share a cache.
"""

import math
from typing import NamedTuple

from convoy.jit import Vector, jit_inline

#: A map has a table of all corner-to-corner path lengths if the table fits in this size.
MAX_TABLE_BYTES = 96 * 2**20
TABLE_BLOCK_SIZE = 64
MAX_CORNER_LINK_BYTES = 64 * 2**20
MAX_POINT_SLOT_COUNT = 2**14
LINKS_PER_POINT_SLOT = 16
MAX_BEAM_COUNT = 2048

#: A link is two floats: a corner's index, and the distance to that corner.
LINK_SIZE = 2
#: A slot of the point hash table holds x, y, and the start and end offsets of the point's links.
POINT_SLOT_SIZE = 4

#: The offsets of the counters.
CORNER_LINKS_USED, POINT_LINKS_USED, REACHED_COUNT, HEAP_SIZE, CAST_ID, SEARCH_ID = range(6)
COUNTER_COUNT = 6


class CacheLayout(NamedTuple):
    """The offset of each section. Unless noted, a section has one float per corner."""

    #: The current search: each corner's path length, predecessor and heap row.
    distances: int
    predecessors: int
    heap_rows: int
    #: The corners with a finite entry in `distances`.
    reached_corners: int
    #: Equal to the `SEARCH_ID` counter at the corners that end the current search.
    goal_marks: int
    #: Two floats per corner: a priority and a corner index.
    heap: int
    #: The path lengths from a point, as derived from `table`.
    table_distances: int
    #: The corners that the current beam cast found, and marks that are equal to `CAST_ID` there.
    cast_corners: int
    cast_marks: int
    #: Two lists of `MAX_BEAM_COUNT` slope intervals.
    beams: int
    #: Two floats per corner: the start and end offsets of its links, or 0 if they are not cached.
    corner_link_ranges: int
    point_slots: int
    point_links: int
    #: Whether each row of `table` has been computed.
    table_row_flags: int
    #: `TABLE_BLOCK_SIZE` floats per corner: the rows of `table` that are being computed.
    table_block: int
    table: int
    #: This section extends to the end of the cache.
    corner_links: int


@jit_inline
def compute_layout(corner_count: int, table_row_count: int) -> CacheLayout:
    slot_count = min(16 * corner_count + 1, MAX_POINT_SLOT_COUNT)
    beams = COUNTER_COUNT + 10 * corner_count
    corner_link_ranges = beams + 4 * MAX_BEAM_COUNT
    point_slots = corner_link_ranges + 2 * corner_count
    point_links = point_slots + POINT_SLOT_SIZE * slot_count
    table_row_flags = point_links + LINK_SIZE * (
        LINKS_PER_POINT_SLOT * slot_count + 2 * corner_count
    )
    return CacheLayout(
        distances=COUNTER_COUNT,
        predecessors=COUNTER_COUNT + corner_count,
        heap_rows=COUNTER_COUNT + 2 * corner_count,
        reached_corners=COUNTER_COUNT + 3 * corner_count,
        goal_marks=COUNTER_COUNT + 4 * corner_count,
        heap=COUNTER_COUNT + 5 * corner_count,
        table_distances=COUNTER_COUNT + 7 * corner_count,
        cast_corners=COUNTER_COUNT + 8 * corner_count,
        cast_marks=COUNTER_COUNT + 9 * corner_count,
        beams=beams,
        corner_link_ranges=corner_link_ranges,
        point_slots=point_slots,
        point_links=point_links,
        table_row_flags=table_row_flags,
        table_block=table_row_flags + table_row_count,
        table=table_row_flags + table_row_count * (1 + TABLE_BLOCK_SIZE),
        corner_links=table_row_flags + table_row_count * (1 + TABLE_BLOCK_SIZE + corner_count),
    )


def compute_table_row_count(corner_count: int) -> int:
    """Return `corner_count` if the table fits in `MAX_TABLE_BYTES`, otherwise 0."""
    return corner_count if 8 * corner_count**2 <= MAX_TABLE_BYTES else 0


def compute_cache_length(corner_count: int, table_row_count: int) -> int:
    layout = compute_layout.py_func(corner_count, table_row_count)  # type: ignore[attr-defined]
    link_capacity = min(LINK_SIZE * corner_count**2, MAX_CORNER_LINK_BYTES // 8)
    return int(layout.corner_links) + link_capacity + LINK_SIZE * corner_count


def initialize_cache(zeroed_cache: Vector, corner_count: int) -> None:
    """Set `CacheLayout.distances` to infinity. Other pages stay unmapped until first use."""
    zeroed_cache[COUNTER_COUNT : COUNTER_COUNT + corner_count] = math.inf
