import copy
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import shapely

from convoy.terrain.visibility import cache_layout
from convoy.terrain.visibility.grid import MAX_MEAN_CELLS_PER_EDGE
from convoy.terrain.visibility.packed_graph import (
    advance_along_packed_path,
    compute_packed_path_length,
)
from convoy.terrain.visibility.ray_casting import get_cache_layout
from tests.support.maps import build_test_map

COURTYARD_POINT = 4.0, 4.0


def build_town_router(side_count=8, margin=3):
    """Return a router for a lattice of squares, which has many ties, and one closed courtyard."""
    walls = [
        shapely.box(3 * x, 3 * y, 3 * x + 2, 3 * y + 2)
        for x, y in np.ndindex(side_count, side_count)
    ]
    hole = shapely.Polygon([(3.2, 3.2), (4.8, 3.2), (4.8, 4.2), (4.2, 4.2), (3.2, 4.8)])
    walls[side_count + 1] -= hole
    bounds = -margin, -margin, 3 * side_count + margin, 3 * side_count + margin
    return build_test_map(walls, bounds=bounds).solo_router


def sample_street_points(seed, point_count):
    rng = np.random.default_rng(seed)
    return 3 * rng.integers(0, 8, (point_count, 2)) - rng.choice([0, 0.25, 0.5], (point_count, 2))


def count_cached_corners(graph):
    layout = get_cache_layout(graph)
    return np.count_nonzero(graph.cache[layout.corner_link_ranges : layout.point_slots : 2])


def run_queries(router, points):
    start, end = map(tuple, points[:2].tolist())
    return (
        router.find_route(start, end),
        router.compute_route_length(start, end),
        advance_along_packed_path(router.packed_graph, start, end, 7.0),
        router.compute_distance_matrix(points[:2], points, 20.0).tolist(),
    )


@pytest.mark.usefixtures("search_method")
@pytest.mark.parametrize("max_length", [0.0, 9.1, math.inf])
def test_compute_distance_matrix_matches_routes_up_to_max_length(max_length):
    router, points = build_town_router(), np.vstack([sample_street_points(0, 25), COURTYARD_POINT])
    endpoints = list(map(tuple, points.tolist()))
    expected = np.array([[router.find_route(a, b).length for b in endpoints] for a in endpoints])
    assert np.isinf(expected[-1, :-1]).all()
    expected[expected > max_length] = math.inf
    assert router.compute_distance_matrix(points, points, max_length) == pytest.approx(expected)
    assert router.compute_distance_matrix(points[:5], points, max_length) == pytest.approx(
        expected[:5]
    )
    targets = router.build_target_set(points)
    assert router.compute_target_lengths(targets, endpoints[3], max_length) == pytest.approx(
        expected[3]
    )


def test_compute_distance_matrix_accepts_empty_point_sets():
    router, points, empty = build_town_router(), sample_street_points(0, 3), np.empty((0, 2))
    assert router.compute_distance_matrix(points, empty).shape == (3, 0)
    assert router.compute_distance_matrix(empty, points).shape == (0, 3)


@pytest.mark.usefixtures("search_method")
def test_router_results_are_independent_of_cache_state_and_threads(monkeypatch):
    queries = [sample_street_points(seed, 6) for seed in range(30)]
    expected = [run_queries(build_town_router(), points) for points in queries]
    monkeypatch.setattr(cache_layout, "MAX_CORNER_LINK_BYTES", 20_000)
    router = build_town_router()
    # These points overflow the cache of point links several times.
    router.build_target_set(np.random.default_rng(0).uniform(-3, 0, (20_000, 2)))
    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(lambda points: run_queries(router, points), queries[::-1] * 2))
    assert results == expected[::-1] * 2
    assert count_cached_corners(router.graph) < len(router.graph.corners)


def test_router_caches_links_only_for_searched_corners():
    router = build_town_router(side_count=40)
    assert count_cached_corners(router.graph) == 0
    assert router.find_route((2.5, 1.0), (5.5, 1.0)).length == pytest.approx(2 + math.sqrt(5))
    assert router.compute_route_length(COURTYARD_POINT, (2.5, 1.0)) == math.inf
    assert router.compute_route_length((2.5, 1.0), COURTYARD_POINT) == math.inf
    points = np.array([(2.5, 1.0), (5.5, 1.0), COURTYARD_POINT])
    assert np.isfinite(router.compute_distance_matrix(points, points)).sum() == 5
    assert 0 < count_cached_corners(router.graph) < 30


def test_grid_adapts_to_obstacle_density_in_wide_bounds():
    graph = build_town_router(side_count=20, margin=3000).graph
    cell_count = graph.column_count * graph.row_count
    assert cell_count < 2 * len(graph.edges)
    assert np.diff(graph.grid_cells[: cell_count + 1]).max() <= 16


def test_grid_size_is_proportional_to_edge_count_with_long_edges():
    walls = [shapely.Polygon([(x, 0), (x + 0.5, 0), (x + 2000, 2000 + x)]) for x in range(400)]
    walls += [shapely.box(-9, y, -8, y + 1) for y in range(0, 2400, 6)]
    graph = build_test_map(walls, bounds=(-10, -10, 3000, 3000)).solo_router.graph
    entry_count = np.ptp(graph.grid_cells[: graph.column_count * graph.row_count + 1])
    assert entry_count <= (MAX_MEAN_CELLS_PER_EDGE + 4) * len(graph.edges)


@pytest.mark.parametrize("seed", range(5))
def test_find_boundary_edges_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    router = build_town_router()
    vertices = router.boundary.vertices
    edges = np.hstack([vertices, vertices[router.boundary.next_vertex]])
    lines = shapely.linestrings(edges.reshape(-1, 2, 2))
    for x, y, width, height in rng.integers([-12, -12, 1, 1], [56, 56, 20, 20], (40, 4)) / 2:
        box = x, y, x + width, y + height
        expected = edges[shapely.intersects(lines, shapely.box(*box))]
        assert router.find_boundary_edges(box).tolist() == expected.tolist()


def test_packed_graph_is_copied_without_cache():
    packed, endpoints = build_town_router().packed_graph, ((2.5, 1.0), (20.5, 16.0))
    expected = compute_packed_path_length(packed, *endpoints)
    data = pickle.dumps(packed)
    assert len(data) < packed.nbytes / 20
    assert compute_packed_path_length(pickle.loads(data), *endpoints) == expected
    assert copy.deepcopy(packed) is packed
