"""Extracts the blocking edges and convex corners from a free-space polygon."""

import numpy as np
import shapely
from numpy.typing import NDArray

from convoy.jit import Indices, Matrix

MAX_MITRE_RATIO = 1e4


class FreeSpaceBoundary:
    """The vertices of all boundary rings, oriented with free space on the left.

    Obstacles that touch must share a vertex, which is listed once per obstacle.
    """

    def __init__(self, free_space: shapely.Geometry, epsilon: float) -> None:
        self.epsilon = epsilon
        polygons = shapely.get_parts(shapely.orient_polygons(shapely.normalize(free_space)))
        rings, polygon_indices = shapely.get_rings(polygons, return_index=True)
        vertices, ring_indices = self._extract_distinct_vertices(rings)
        self.vertices: Matrix = vertices
        #: The connected region of free space on the left of the edge that leaves each vertex.
        self.region_indices = polygon_indices[ring_indices]
        ring_ends = np.flatnonzero(np.diff(ring_indices, append=-1)) + 1
        self.next_vertex: Indices = np.arange(1, len(self.vertices) + 1)
        self.next_vertex[ring_ends - 1] = np.concatenate([[0], ring_ends])[:-1]
        #: The unit direction of the edge that leaves each vertex.
        self.outgoing_directions = _normalize_vectors(
            self.vertices[self.next_vertex] - self.vertices
        )
        #: The next coincident vertex counterclockwise, or the same index if there is none.
        self.next_coincident_vertex: Indices = np.arange(len(self.vertices))
        self._relink_contact_vertices()
        #: The reversed unit direction of the edge that ends at each vertex.
        self.incoming_reverse_directions = -self.outgoing_directions[np.argsort(self.next_vertex)]
        #: The vertices at which obstacles touch.
        self.contact_vertices = np.flatnonzero(
            self.next_coincident_vertex != np.arange(len(self.vertices))
        )

    def _extract_distinct_vertices(self, rings: NDArray[np.object_]) -> tuple[Matrix, Indices]:
        """Return the vertices and ring indices, without repeated vertices and collapsed rings."""
        points, ring_indices = shapely.get_coordinates(rings, return_index=True)
        is_distinct = (np.diff(ring_indices) == 0) & (
            np.hypot(*np.diff(points, axis=0).T) > self.epsilon / 8
        )
        points, ring_indices = points[1:][is_distinct], ring_indices[1:][is_distinct]
        has_area = np.bincount(ring_indices)[ring_indices] > 2
        return points[has_area], ring_indices[has_area]

    def _relink_contact_vertices(self) -> None:
        """Relink the edges at each contact point, so that each vertex belongs to one obstacle."""
        previous_vertex = np.argsort(self.next_vertex)
        angles = np.arctan2(self.outgoing_directions[:, 1], self.outgoing_directions[:, 0])
        order = np.lexsort([angles, *self.vertices.T])
        starts_group = np.diff(self.vertices[order], axis=0, prepend=np.nan, append=np.nan).any(
            axis=1
        )
        group_starts = np.flatnonzero(starts_group)
        for group in np.flatnonzero(np.diff(group_starts) > 1):
            outgoing = order[group_starts[group] : group_starts[group + 1]]
            incoming = previous_vertex[outgoing]
            clockwise_angles = (angles[outgoing, None] - angles[incoming] - np.pi) % (2 * np.pi)
            self.next_vertex[incoming[clockwise_angles.argmin(axis=1)]] = outgoing
            self.next_coincident_vertex[outgoing] = np.roll(outgoing, -1)

    def compute_inward_normals(self) -> Matrix:
        """Return each edge's unit normal, pointing into the obstacle."""
        return np.column_stack([self.outgoing_directions[:, 1], -self.outgoing_directions[:, 0]])

    def compute_blocking_edges(self) -> Matrix:
        """Return the edges inset by `epsilon`, plus edges that close the gaps at contact points."""
        outgoing_normals, incoming_normals = (
            self.compute_inward_normals(),
            np.column_stack(
                [-self.incoming_reverse_directions[:, 1], self.incoming_reverse_directions[:, 0]]
            ),
        )
        mitre_divisor = np.maximum(
            1 + (outgoing_normals * incoming_normals).sum(axis=1), 2 / MAX_MITRE_RATIO**2
        )
        inset_vertices = (
            self.vertices
            + self.epsilon * (outgoing_normals + incoming_normals) / mitre_divisor[:, None]
        )
        contact_edges = np.hstack([inset_vertices, inset_vertices[self.next_coincident_vertex]])[
            self.contact_vertices
        ]
        return np.concatenate(
            [np.hstack([inset_vertices, inset_vertices[self.next_vertex]]), contact_edges]
        )

    def compute_convex_corners(self) -> Matrix:
        """Return the rows of `VisibilityGraph.corners`, in an order independent of the map's scale.

        Obstacles that touch form one corner if the free-space angle exceeds 180 degrees.
        """
        reverse_directions = self.incoming_reverse_directions[self.next_coincident_vertex]
        is_convex = (
            self.outgoing_directions[:, 0] * reverse_directions[:, 1]
            - self.outgoing_directions[:, 1] * reverse_directions[:, 0]
            < 0
        )
        corners = np.column_stack(
            [self.vertices, reverse_directions, self.outgoing_directions, self.region_indices]
        )[is_convex]
        sort_keys = np.round(corners[:, :2] / (1000 * self.epsilon) + 0.37)
        return np.ascontiguousarray(corners[np.lexsort(sort_keys.T[::-1])])


def _normalize_vectors(vectors: Matrix) -> Matrix:
    unit_vectors: Matrix = vectors / np.hypot(*vectors.T)[:, None]
    return unit_vectors
