"""A spatial index of edges and corners: a grid whose lines are quantiles of the vertices.

Cells are small where obstacles are dense, so empty space in the map's bounds adds no cost.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from convoy.jit import Indices, Matrix, Vector
from convoy.settings.games import Box

#: Up to this edge count, testing every edge is faster than traversing a grid.
MAX_EDGES_WITHOUT_GRID = 24
#: Long edges make the grid coarser, so that its size stays proportional to the edge count.
MAX_MEAN_CELLS_PER_EDGE = 12


class Grid(NamedTuple):
    x_lines: Vector
    y_lines: Vector
    #: See `VisibilityGraph.grid_cells`.
    cells: Indices


def build_grid(bounds: Box, edges: Matrix, corner_points: Matrix, epsilon: float) -> Grid:
    """Index `corner_points`, and each of `edges` in every cell within `epsilon` of that edge."""
    x_lines, y_lines = _choose_lines(bounds.add_margin(bounds.size / 1000 + 10 * epsilon), edges)
    column_count, row_count = len(x_lines) - 1, len(y_lines) - 1
    x1, y1, x2, y2 = edges.T
    edge_indices, columns = _list_intervals(x_lines, x1, x2, epsilon)
    x1, y1, x2, y2 = edges[edge_indices].T
    with np.errstate(divide="ignore", invalid="ignore"):
        fractions = (
            np.stack([x_lines[columns] - epsilon, x_lines[columns + 1] + epsilon]) - x1
        ) / (x2 - x1)
    fractions = np.where(x1 == x2, [[0.0], [1.0]], fractions.clip(0, 1))
    entry_y, exit_y = y1 + fractions * (y2 - y1)
    segment_indices, rows = _list_intervals(y_lines, entry_y, exit_y, epsilon)
    corner_rows = row_count + _find_intervals(y_lines, corner_points[:, 1])
    list_indices = np.concatenate(
        [
            rows * column_count + columns[segment_indices],
            corner_rows * column_count + _find_intervals(x_lines, corner_points[:, 0]),
        ]
    )
    items = np.concatenate([edge_indices[segment_indices], np.arange(len(corner_points))])
    return Grid(x_lines, y_lines, _pack_lists(list_indices, items, 2 * column_count * row_count))


def find_nearby_edges(grid: Grid, box: Box) -> Indices:
    """Return the sorted indices of the edges in the cells that intersect `box`."""
    first_column, last_column = _find_intervals(grid.x_lines, np.array(box[::2]))
    first_row, last_row = _find_intervals(grid.y_lines, np.array(box[1::2]))
    row_starts = np.arange(first_row, last_row + 1) * (len(grid.x_lines) - 1)
    _, slots = _expand_ranges(
        grid.cells[row_starts + first_column], grid.cells[row_starts + last_column + 1]
    )
    return np.unique(grid.cells[slots])


def intersects_box(edges: Matrix, box: tuple[float, float, float, float]) -> NDArray[np.bool_]:
    """Return whether each of `edges` intersects `box`, by the separating axis test."""
    starts, ends = edges[:, :2], edges[:, 2:]
    lows = np.maximum(np.minimum(starts, ends), box[:2])
    highs = np.minimum(np.maximum(starts, ends), box[2:])
    normals = (ends - starts)[:, ::-1] * (1, -1)
    offsets = np.stack([(lows - starts) * normals, (highs - starts) * normals])
    crosses_line = (offsets.min(axis=0).sum(axis=1) <= 0) & (offsets.max(axis=0).sum(axis=1) >= 0)
    return np.asarray((lows <= highs).all(axis=1) & crosses_line)


def _choose_lines(extent: Box, edges: Matrix) -> tuple[Vector, Vector]:
    """Return the x and y lines of a grid with about one cell per edge."""
    if len(edges) <= MAX_EDGES_WITHOUT_GRID:
        return np.array(extent[::2], float), np.array(extent[1::2], float)
    x, y = np.sort(edges[:, :2], axis=0).T
    decile = len(edges) // 10
    width, height = (values[-1 - decile] - values[decile] + 1e-9 * extent.size for values in (x, y))
    column_count = min(max(math.sqrt(len(edges) * width / height), 1), len(edges))
    row_count = len(edges) / column_count
    while True:
        x_lines = _compute_quantile_lines(x, math.ceil(column_count), *extent[::2])
        y_lines = _compute_quantile_lines(y, math.ceil(row_count), *extent[1::2])
        crossing_count = sum(
            np.abs(np.diff(_find_intervals(lines, edges[:, axis::2]))).sum()
            for axis, lines in enumerate((x_lines, y_lines))
        )
        if crossing_count <= MAX_MEAN_CELLS_PER_EDGE * len(edges):
            return x_lines, y_lines
        column_count, row_count = column_count / 2, row_count / 2


def _compute_quantile_lines(
    sorted_values: Vector, interval_count: int, low: float, high: float
) -> Vector:
    indices = np.arange(1, interval_count) * len(sorted_values) // interval_count
    return np.unique([low, *sorted_values[indices].clip(low, high), high])


def _find_intervals(lines: Vector, coordinates: NDArray[np.float64]) -> Indices:
    """Return the column or row of each of `coordinates`, or the nearest if it is outside."""
    return np.searchsorted(lines[1:-1], coordinates, "right")


def _list_intervals(
    lines: Vector, starts: Vector, ends: Vector, margin: float
) -> tuple[Indices, Indices]:
    """Return the pairs of a range's index and a column or row within `margin` of that range."""
    return _expand_ranges(
        _find_intervals(lines, np.minimum(starts, ends) - margin),
        _find_intervals(lines, np.maximum(starts, ends) + margin) + 1,
    )


def _expand_ranges(starts: Indices, ends: Indices) -> tuple[Indices, Indices]:
    """Return the pairs of an index k and an integer in `range(starts[k], ends[k])`."""
    counts = np.maximum(ends - starts, 0)
    indices = np.repeat(np.arange(len(counts)), counts)
    return indices, np.arange(len(indices)) + (starts + counts - np.cumsum(counts))[indices]


def _pack_lists(list_indices: Indices, items: Indices, list_count: int) -> Indices:
    """Group `items` by `list_indices` in one array: `list_count + 1` offsets, then the items."""
    counts = np.bincount(list_indices, minlength=list_count)
    offsets = np.cumsum(np.concatenate([[list_count + 1], counts]))
    return np.concatenate([offsets, items[np.argsort(list_indices, kind="stable")]], dtype=np.int64)
