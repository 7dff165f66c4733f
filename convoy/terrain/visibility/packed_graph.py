"""A `VisibilityGraph` packed into one array, for the calls that Python makes in every step.

Unboxing the graph's fields separately takes longer than finding a straight path.
"""

from typing import Any, Self, SupportsIndex

import numpy as np

from convoy.jit import Matrix, Vector, jit_eager_no_refcount, jit_inline
from convoy.settings.games import Point
from convoy.terrain.visibility.cache_layout import (
    compute_cache_length,
    compute_table_row_count,
    initialize_cache,
)
from convoy.terrain.visibility.grid import Grid
from convoy.terrain.visibility.ray_casting import REGION_COLUMN, VisibilityGraph
from convoy.terrain.visibility.shortest_paths import advance_along_path, compute_path_length

#: The header holds the graph's four scalars, then the end offsets of its four constant arrays.
HEADER_LENGTH = 8
CORNER_ROW_LENGTH = REGION_COLUMN + 1


class PackedGraph(np.ndarray[Any, np.dtype[np.float64]]):
    """The header, the constant arrays and the cache. Copying a model does not copy the cache."""

    def __deepcopy__(self, memo: dict[int, Any] | None) -> Self:
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return _append_cache, (np.asarray(self)[: int(self[HEADER_LENGTH - 1])],)


def pack_graph(edges: Matrix, grid: Grid, corners: Matrix, epsilon: float) -> PackedGraph:
    lines = np.concatenate([grid.x_lines, grid.y_lines])
    arrays = [array.ravel().view(np.float64) for array in (edges, grid.cells, lines, corners)]
    scalars = (
        len(grid.x_lines) - 1,
        len(grid.y_lines) - 1,
        compute_table_row_count(len(corners)),
        epsilon,
    )
    end_offsets = HEADER_LENGTH + np.cumsum(list(map(len, arrays)))
    return _append_cache(np.concatenate([scalars, end_offsets, *arrays]))


def _append_cache(constants: Vector) -> PackedGraph:
    graph = unpack_graph.py_func(constants)  # type: ignore[attr-defined]
    corner_count = len(graph.corners)
    packed = np.zeros(len(constants) + compute_cache_length(corner_count, graph.table_row_count))
    packed[: len(constants)] = constants
    initialize_cache(packed[len(constants) :], corner_count)
    return packed.view(PackedGraph)


@jit_inline
def unpack_graph(packed: Vector) -> VisibilityGraph:
    cells_start, lines_start = int(packed[4]), int(packed[5])
    corners_start, cache_start = int(packed[6]), int(packed[7])
    return VisibilityGraph(
        edges=packed[HEADER_LENGTH:cells_start].reshape(((cells_start - HEADER_LENGTH) // 4, 4)),
        grid_cells=packed[cells_start:lines_start].view(np.int64),
        grid_lines=packed[lines_start:corners_start],
        corners=packed[corners_start:cache_start].reshape(
            ((cache_start - corners_start) // CORNER_ROW_LENGTH, CORNER_ROW_LENGTH)
        ),
        cache=packed[cache_start:],
        column_count=int(packed[0]),
        row_count=int(packed[1]),
        table_row_count=int(packed[2]),
        epsilon=float(packed[3]),
    )


@jit_eager_no_refcount
def compute_packed_path_length(graph: Vector, start: Point, end: Point) -> float:
    return compute_path_length(unpack_graph(graph), start, end)


@jit_eager_no_refcount
def advance_along_packed_path(graph: Vector, start: Point, end: Point, length: float) -> Point:
    return advance_along_path(unpack_graph(graph), start, end, length)
