"""Snaps polygons that touch within a tolerance, so that they share vertices exactly.

Otherwise rounding leaves a gap between a vertex and a sloping edge, and a route can pass through.
"""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

PolygonArray = NDArray[np.object_]

#: Limits peak memory: a shapely point uses over ten times the memory of its coordinates.
_POINT_BATCH_SIZE = 2**15


def merge_close_vertices(polygons: PolygonArray, snap_tolerance: float) -> PolygonArray:
    """Replace each vertex with the lowest-index vertex within `snap_tolerance`."""
    points = shapely.get_coordinates(polygons)
    point_geometries = np.asarray(shapely.points(points))
    vertex_indices, neighbour_indices = shapely.STRtree(point_geometries).query(
        point_geometries, "dwithin", snap_tolerance
    )
    representatives = np.arange(len(points))
    np.minimum.at(representatives, vertex_indices, neighbour_indices)
    return shapely.transform(polygons, lambda _: points[representatives])


def snap_vertices(
    polygons: PolygonArray, snap_tolerance: float, *, within_same_ring: bool
) -> PolygonArray:
    """Insert into each edge the vertices within `snap_tolerance`. The result may be invalid.

    With `within_same_ring`, a polygon thinner than `snap_tolerance` collapses.
    """
    rings, polygon_indices = shapely.get_rings(polygons, return_index=True)
    points, ring_indices = shapely.get_coordinates(rings, return_index=True)
    edge_starts, edges = extract_ring_edges(points, ring_indices)
    vertex_indices, edge_indices = _find_nearby_geometries(points, edges, snap_tolerance)
    del edges
    start_indices = edge_starts[edge_indices]
    edge_vectors = points[start_indices + 1] - points[start_indices]
    fractions = ((points[vertex_indices] - points[start_indices]) * edge_vectors).sum(axis=1) / (
        edge_vectors * edge_vectors
    ).sum(axis=1)
    is_inserted = (
        (fractions > 0)
        & (fractions < 1)
        & (within_same_ring | (ring_indices[vertex_indices] != ring_indices[start_indices]))
    )
    all_indices = np.arange(len(points))
    predecessors = np.concatenate([all_indices, start_indices[is_inserted]])
    order = np.lexsort([np.concatenate([0 * all_indices, fractions[is_inserted]]), predecessors])
    points = points[np.concatenate([all_indices, vertex_indices[is_inserted]])[order]]
    rings = np.asarray(shapely.linearrings(points, indices=ring_indices[predecessors[order]]))
    return np.asarray(shapely.polygons(rings, indices=polygon_indices))


def _find_nearby_geometries(
    points: NDArray[np.float64], geometries: NDArray[np.object_], distance: float
) -> NDArray[np.int64]:
    """Return two rows: the index of a point, and the index of a geometry within `distance`."""
    tree, pairs = shapely.STRtree(geometries), [np.empty((2, 0), np.int64)]
    for start in range(0, len(points), _POINT_BATCH_SIZE):
        batch = shapely.points(points[start : start + _POINT_BATCH_SIZE])
        pairs.append(tree.query(batch, "dwithin", distance) + np.array([[start], [0]]))
    return np.hstack(pairs)


def extract_ring_edges(
    points: NDArray[np.float64], ring_indices: NDArray[np.int64]
) -> tuple[Any, Any]:
    """Return the start index in `points` of each non-degenerate edge, and the line strings."""
    edge_starts = np.flatnonzero(
        (ring_indices[:-1] == ring_indices[1:]) & (points[:-1] != points[1:]).any(axis=1)
    )
    return edge_starts, shapely.linestrings(
        np.stack([points[edge_starts], points[edge_starts + 1]], axis=1)
    )
