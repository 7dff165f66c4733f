"""Random maps with degenerate geometry, and a brute-force shortest-path reference."""

import numpy as np
import shapely
from scipy.sparse.csgraph import shortest_path

from convoy.settings.games import Box, MapSettings
from convoy.terrain.map import Map

MAP_SIZE = 8
#: Buffering by this distance closes the contact points between obstacles, but no real gap.
OBSTACLE_BUFFER = 1e-6


def build_test_map(walls=(), forests=(), bounds=(0, 0, MAP_SIZE, MAP_SIZE)):
    wkb_groups = (tuple(polygon.wkb for polygon in group) for group in (walls, forests))
    return Map(MapSettings(Box(*map(float, bounds)), *wkb_groups))


def make_random_obstacle(rng):
    """Integer coordinates on a small grid make shared vertices, edges and T-junctions common."""
    x, y = rng.integers(-1, MAP_SIZE, 2)
    width, height = rng.integers(1, 4, 2)
    kind = rng.choice(["box", "triangle", "concave", "ring", "sliver"])
    if kind == "box":
        return shapely.box(x, y, x + width, y + height)
    if kind == "ring":
        hole = shapely.Polygon([(x + 1, y + 1), (x + 3, y + 1), (x + width, y + height + 1)])
        return shapely.box(x, y, x + 4, y + 4).difference(hole)
    if kind == "sliver":
        return shapely.Polygon([(x, y), (x + width, y + height), (x + width, y + height + 2**-7)])
    while True:
        polygon = shapely.Polygon(
            np.add(rng.integers(0, 4, (3 if kind == "triangle" else 6, 2)), (x, y))
        )
        if polygon.is_valid:
            return polygon


def sample_query_points(rng, obstacles):
    """Return uniform points, grid points, obstacle vertices and edge midpoints."""
    vertices = shapely.get_coordinates(obstacles)
    edge_indices = rng.integers(len(vertices) - 1, size=6)
    midpoints = (vertices[edge_indices] + vertices[edge_indices + 1]) / 2
    uniform_points, grid_points = (
        rng.uniform(0, MAP_SIZE, (4, 2)),
        rng.integers(0, MAP_SIZE + 1, (5, 2)),
    )
    return np.concatenate([uniform_points, grid_points, vertices[edge_indices], midpoints])


def compute_reference_free_space(obstacles):
    buffered = shapely.buffer(obstacles, OBSTACLE_BUFFER, join_style="mitre", mitre_limit=2)
    map_polygon = shapely.box(
        OBSTACLE_BUFFER, OBSTACLE_BUFFER, MAP_SIZE - OBSTACLE_BUFFER, MAP_SIZE - OBSTACLE_BUFFER
    )
    return map_polygon.difference(shapely.union_all(buffered))


def sample_adjacent_regions(free_space, point):
    """Return one point per free-space region adjacent to `point`: several at a contact point."""
    neighbourhood = free_space.intersection(shapely.Point(point).buffer(1e-3, quad_segs=2))
    return [
        region.point_on_surface().coords[0]
        for region in shapely.get_parts(neighbourhood)
        if region.area
    ]


def compute_reference_distances(free_space, points):
    """Return pairwise distances of `points` on the complete visibility graph of all vertices."""
    nodes = np.concatenate([points, shapely.get_coordinates(free_space)])
    sources, targets = np.triu_indices(len(nodes), 1)
    lines = shapely.linestrings(np.stack([nodes[sources], nodes[targets]], axis=1))
    shapely.prepare(free_space)
    is_visible = shapely.covers(free_space, lines)
    edge_weights = np.zeros((len(nodes), len(nodes)))
    edge_weights[sources[is_visible], targets[is_visible]] = (
        shapely.length(lines[is_visible]) + 1e-7
    )
    return shortest_path(edge_weights, directed=False, indices=range(len(points)))[:, : len(points)]
