"""The free space of one travel mode (solo or convoy), and shortest routes through it."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from convoy.jit import Matrix, Vector, jit_eager
from convoy.settings.games import Box, Point
from convoy.settings.gc_tuning import raise_gc_threshold
from convoy.terrain.polygons import make_valid_polygons
from convoy.terrain.vertex_snapping import merge_close_vertices, snap_vertices
from convoy.terrain.visibility import shortest_paths, target_sets
from convoy.terrain.visibility.boundary import MAX_MITRE_RATIO, FreeSpaceBoundary
from convoy.terrain.visibility.grid import build_grid, find_nearby_edges, intersects_box
from convoy.terrain.visibility.packed_graph import (
    compute_packed_path_length,
    pack_graph,
    unpack_graph,
)
from convoy.terrain.visibility.ray_casting import VisibilityGraph
from convoy.terrain.visibility.target_sets import TargetSet

_find_shortest_path = jit_eager(shortest_paths.find_shortest_path)
_compute_target_lengths = jit_eager(target_sets.compute_target_lengths)


class Route(NamedTuple):
    """A shortest route, as returned by `Map.route`.

    Attributes:
        places: The (x, y) of the start, each waypoint and the end. Empty if there is no route.
        length: The total length. Infinite if there is no route.
    """

    places: list[Point]
    length: float


class VisibilityRouter:
    def __init__(self, bounds: Box, obstacles: list[BaseGeometry], epsilon: float) -> None:
        self.free_space = _compute_free_space(bounds, obstacles, epsilon / 4)
        shapely.prepare(self.free_space)
        self.boundary = FreeSpaceBoundary(self.free_space, epsilon)
        self._contact_points = shapely.multipoints(
            self.boundary.vertices[self.boundary.contact_vertices]
        )
        shapely.prepare(self._contact_points)
        edges = self.boundary.compute_blocking_edges()
        corners = self.boundary.compute_convex_corners()
        self._grid = build_grid(bounds, edges, corners[:, :2], epsilon)
        self.packed_graph = pack_graph(edges, self._grid, corners, epsilon)
        #: Views of `packed_graph`, so both share one cache.
        self.graph: VisibilityGraph = unpack_graph.py_func(np.asarray(self.packed_graph))  # type: ignore[attr-defined]

    def is_in_free_space(self, point: Point) -> bool:
        return bool(
            shapely.intersects_xy(self.free_space, *point)
            or shapely.dwithin(self.free_space, shapely.Point(point), self.graph.epsilon / 2)
        )

    def is_contact_point(self, points: Point | Matrix) -> Any:
        """Return whether obstacles touch at each of `points`, which makes its region ambiguous."""
        return shapely.dwithin(
            self._contact_points, shapely.points(points), 1e3 * self.graph.epsilon
        )

    def compute_route_length(self, start: Point, end: Point) -> float:
        return compute_packed_path_length(self.packed_graph, start, end)

    def find_route(self, start: Point, end: Point) -> Route:
        """Return the shortest route. At least one of `start` and `end` must be in free space."""
        points = list(map(tuple, _find_shortest_path(self.graph, start, end).tolist()))
        return Route(
            points, sum(math.dist(*segment) for segment in pairwise(points)) if points else math.inf
        )

    def build_target_set(self, points: Matrix) -> TargetSet:
        """Prepare `points` for repeated calls of `compute_target_lengths` on this router."""
        return target_sets.build_target_set(self.graph, _copy_points(points))

    def compute_target_lengths(
        self, targets: TargetSet, start: Point, max_length: float | Vector = math.inf
    ) -> Vector:
        """Return the route length from `start` to each target, or infinity beyond `max_length`."""
        max_lengths = np.full(len(targets.points), max_length, float)
        return _compute_target_lengths(self.graph, targets, start, max_lengths)

    def compute_distance_matrix(
        self, sources: Matrix, targets: Matrix, max_length: float = math.inf
    ) -> Matrix:
        """Return the route lengths, one row per source, with infinity beyond `max_length`."""
        return target_sets.compute_distance_matrix(
            self.graph,
            _copy_points(sources),
            self.build_target_set(targets),
            max_length,
            sources is targets,
        )

    def find_boundary_edges(self, box: tuple[float, float, float, float]) -> Matrix:
        """Return (x1, y1, x2, y2) of each boundary edge that intersects `box`, in boundary order.

        Free space is on the left of each edge.
        """
        vertices = self.boundary.vertices
        # Blocking edge k is boundary edge k, inset by at most this margin.
        indices = find_nearby_edges(
            self._grid, Box(*box).add_margin(2 * MAX_MITRE_RATIO * self.graph.epsilon)
        )
        indices = indices[indices < len(vertices)]
        edges = np.hstack([vertices[indices], vertices[self.boundary.next_vertex[indices]]])
        return edges[intersects_box(edges, box)]


def _copy_points(points: Matrix) -> Matrix:
    """Return `points` with the type and memory layout that eager kernels require."""
    return np.array(points, float, order="C").reshape(-1, 2)


@raise_gc_threshold()
def _compute_free_space(bounds: Box, obstacles: list[BaseGeometry], snap_tolerance: float) -> Any:
    polygons = shapely.get_parts([shapely.box(*bounds), *obstacles])
    polygons = snap_vertices(
        merge_close_vertices(polygons, snap_tolerance), snap_tolerance, within_same_ring=True
    )
    map_polygon, *_ = make_valid_polygons(polygons[:1])
    regions = shapely.get_parts(
        map_polygon.difference(shapely.disjoint_subset_union_all(make_valid_polygons(polygons[1:])))
    )
    # Three edges that cross at one point can leave a sliver of free space, which is dropped.
    return shapely.MultiPolygon(
        list(regions[shapely.area(regions) > snap_tolerance * shapely.length(regions)])
    )
