"""Shortest path lengths from any position to a fixed set of points."""

import math
from typing import NamedTuple

import numpy as np

from convoy.jit import (
    Indices,
    Matrix,
    Vector,
    jit_eager,
    jit_inline,
    jit_ir_inline,
    jit_no_refcount,
)
from convoy.settings.games import Point
from convoy.terrain.visibility.cache_layout import HEAP_SIZE, LINK_SIZE
from convoy.terrain.visibility.graph_search import continue_search, start_search
from convoy.terrain.visibility.links import (
    LinkRange,
    get_point_links,
    has_common_region,
    reserve_point_links,
)
from convoy.terrain.visibility.path_table import get_table_row
from convoy.terrain.visibility.ray_casting import (
    VisibilityGraph,
    compute_distance,
    get_cache_layout,
    has_line_of_sight,
)

#: The factor by which a search's radius grows until it contains the paths to all targets.
RADIUS_GROWTH_FACTOR = 1.15


class TargetSet(NamedTuple):
    """Points that are prepared for repeated queries on one graph."""

    points: Matrix
    #: The links of point k are `links[link_offsets[k] : link_offsets[k + 1]]`.
    link_offsets: Indices
    links: Vector
    #: The half-open range of the corner indices in `links`.
    first_corner: int
    end_corner: int


@jit_eager
def build_target_set(graph: VisibilityGraph, points: Matrix) -> TargetSet:
    offsets, links = np.empty(len(points) + 1, np.int64), np.empty(4 * LINK_SIZE * len(points))
    offsets[0], first_corner, end_corner = 0, len(graph.corners), 0
    for index in range(len(points)):
        reserve_point_links(graph)
        start, end = get_point_links(graph, (points[index, 0], points[index, 1]))
        size = offsets[index]
        offsets[index + 1] = size + end - start
        if offsets[index + 1] > len(links):
            old_links, links = links, np.empty(2 * offsets[index + 1])
            for offset in range(size):
                links[offset] = old_links[offset]
        for link in range(start, end, LINK_SIZE):
            corner = int(graph.cache[link])
            links[size], links[size + 1] = corner, graph.cache[link + 1]
            size += LINK_SIZE
            first_corner, end_corner = min(first_corner, corner), max(end_corner, corner + 1)
    return TargetSet(points, offsets, links[: offsets[-1]], first_corner, end_corner)


@jit_ir_inline
def compute_target_lengths(
    graph: VisibilityGraph, targets: TargetSet, start: Point, max_lengths: Vector
) -> Vector:
    """Return the path length to each target, or infinity if it exceeds its `max_lengths` entry.

    If `max_lengths` is shorter than the targets, so is the result.
    """
    lengths, occluded_indices = np.empty(len(max_lengths)), np.empty(len(max_lengths), np.int64)
    _fill_lengths(graph, targets, start, max_lengths, lengths, occluded_indices)
    return lengths


@jit_no_refcount
def _fill_lengths(
    graph: VisibilityGraph,
    targets: TargetSet,
    start: Point,
    max_lengths: Vector,
    lengths: Vector,
    occluded_indices: Indices,
) -> None:
    occluded_count = 0
    for index in range(len(lengths)):
        point = targets.points[index, 0], targets.points[index, 1]
        lengths[index], straight_length = math.inf, compute_distance(start, point)
        if straight_length <= max_lengths[index]:
            if has_line_of_sight(graph, start, point):
                lengths[index] = straight_length
            else:
                occluded_indices[occluded_count] = index
                occluded_count += 1
    if not occluded_count:
        return
    reserve_point_links(graph)
    links, layout = get_point_links(graph, start), get_cache_layout(graph)
    if graph.table_row_count:
        _combine_table_rows(graph, targets, links)
    else:
        _search_targets(
            graph, targets, start, links, max_lengths, occluded_indices[:occluded_count]
        )
    distances = layout.table_distances if graph.table_row_count else layout.distances
    for index in occluded_indices[:occluded_count]:
        length = _compute_length_via_links(graph, targets, index, distances)
        if length <= max_lengths[index]:
            lengths[index] = length


@jit_inline
def _compute_length_via_links(
    graph: VisibilityGraph, targets: TargetSet, index: int, distances: int
) -> float:
    """Return the length to target `index`, given the corners' lengths at the offset `distances`."""
    length, links = math.inf, targets.links
    for link in range(targets.link_offsets[index], targets.link_offsets[index + 1], LINK_SIZE):
        length = min(length, graph.cache[distances + int(links[link])] + links[link + 1])
    return length


@jit_ir_inline
def _combine_table_rows(graph: VisibilityGraph, targets: TargetSet, links: LinkRange) -> None:
    """Fill `table_distances` with the path lengths from the point that has `links`."""
    cache, offset = graph.cache, get_cache_layout(graph).table_distances
    distances = cache[offset + targets.first_corner : offset + targets.end_corner]
    for column in range(len(distances)):
        distances[column] = math.inf
    for link in range(links[0], links[1], LINK_SIZE):
        row = cache[get_table_row(graph, int(cache[link])) + targets.first_corner :]
        link_length = cache[link + 1]
        for column in range(len(distances)):
            distances[column] = min(distances[column], link_length + row[column])


@jit_ir_inline
def _search_targets(
    graph: VisibilityGraph,
    targets: TargetSet,
    start: Point,
    links: LinkRange,
    max_lengths: Vector,
    indices: Indices,
) -> None:
    """Search until the path to each of `indices` is final, or exceeds its `max_lengths` entry."""
    offsets, distances = targets.link_offsets, get_cache_layout(graph).distances
    box = math.inf, math.inf, -math.inf, -math.inf
    for index in indices:
        x, y = targets.points[index, 0], targets.points[index, 1]
        box = min(box[0], x), min(box[1], y), max(box[2], x), max(box[3], y)
    start_search(graph, links, box)
    radius = 0.0
    for index in indices:
        if not has_common_region(graph, links, targets.links, (offsets[index], offsets[index + 1])):
            continue
        straight_length = compute_distance(
            start, (targets.points[index, 0], targets.points[index, 1])
        )
        while graph.cache[HEAP_SIZE]:
            upper_bound = min(
                _compute_length_via_links(graph, targets, index, distances), max_lengths[index]
            )
            if upper_bound <= radius:
                break
            radius = min(
                max(radius * RADIUS_GROWTH_FACTOR, straight_length, graph.epsilon), upper_bound
            )
            continue_search(graph, box, radius)


@jit_eager
def compute_distance_matrix(
    graph: VisibilityGraph,
    sources: Matrix,
    targets: TargetSet,
    max_length: float,
    is_symmetric: bool,
) -> Matrix:
    """Return the path lengths, one row per source. If `is_symmetric`, sources are the targets."""
    matrix = np.empty((len(sources), len(targets.points)))
    max_lengths = np.empty(len(targets.points))
    for column in range(len(max_lengths)):
        max_lengths[column] = max_length
    for row in range(len(sources)):
        lengths = compute_target_lengths(
            graph,
            targets,
            (sources[row, 0], sources[row, 1]),
            max_lengths[: row + 1 if is_symmetric else len(max_lengths)],
        )
        for column in range(len(lengths)):
            matrix[row, column] = lengths[column]
            if is_symmetric:
                matrix[column, row] = lengths[column]
    return matrix
