import csv
import math

import numpy as np
import pytest
import shapely
from shapely import Polygon, box

import convoy
from convoy.terrain.visibility.packed_graph import advance_along_packed_path
from tests.support.maps import (
    MAP_SIZE,
    build_test_map,
    compute_reference_distances,
    compute_reference_free_space,
    make_random_obstacle,
    sample_adjacent_regions,
    sample_query_points,
)

pytestmark = pytest.mark.usefixtures("search_method")

#: (scale, offset) pairs. Most introduce rounding that moves a vertex off an edge that it touches.
COORDINATE_TRANSFORMS = [(1, 0), (0.1, 0), (1e-7, 0), (3.3e8, 0), (1.7, 5e6 + 0.1), (0.013, -777.7)]


@pytest.mark.parametrize("name", ["arena", "iron-harvest"])
def test_route_matches_published_lengths(shared, name):
    terrain = convoy.load_map(shared / f"data/maps/{name}.geojson", planar=True)
    _, *rows = csv.reader((shared / f"data/maps/{name}-routes.csv").read_text().splitlines())
    rows = np.array(rows, float)
    assert len(rows) > 100
    lengths = [terrain.route(row[:2], row[2:4]).length for row in rows]
    assert lengths == pytest.approx(rows[:, 4], abs=1e-4)
    router = terrain.solo_router
    lengths = [router.compute_route_length(tuple(row[:2]), tuple(row[2:4])) for row in rows]
    assert lengths == pytest.approx(rows[:, 4], abs=1e-4)
    matrix = router.compute_distance_matrix(rows[:, :2], rows[:, 2:4])
    assert matrix.diagonal() == pytest.approx(rows[:, 4], abs=1e-4)


@pytest.mark.parametrize("seed", [*range(50), 127, 867])
def test_router_matches_brute_force_at_any_scale(seed):
    rng = np.random.default_rng(seed)
    obstacles = [make_random_obstacle(rng) for _ in range(rng.integers(1, 10))]
    free_space, points = (
        compute_reference_free_space(obstacles),
        sample_query_points(rng, obstacles),
    )
    adjacent_regions = [sample_adjacent_regions(free_space, point) for point in points]
    region_counts = np.array([len(regions) for regions in adjacent_regions])
    expected = compute_reference_distances(
        free_space,
        np.reshape([regions[0] for regions in adjacent_regions if len(regions) == 1], (-1, 2)),
    )
    for scale, offset in COORDINATE_TRANSFORMS:
        transformed = shapely.transform(
            obstacles, lambda vertices, scale=scale, offset=offset: vertices * scale + offset
        )
        router = build_test_map(
            transformed, bounds=np.array([0, 0, MAP_SIZE, MAP_SIZE]) * scale + offset
        ).solo_router
        transformed_points = points * scale + offset
        assert [router.is_in_free_space(point) for point in transformed_points] == list(
            region_counts > 0
        )
        assert list(router.is_contact_point(transformed_points)) == list(region_counts > 1)
        endpoints = list(map(tuple, transformed_points[region_counts == 1].tolist()))
        lengths = [
            router.compute_route_length(start, end) / scale
            for start in endpoints
            for end in endpoints
        ]
        assert lengths == pytest.approx(expected.ravel(), abs=3e-3)
        matrix = router.compute_distance_matrix(endpoints, endpoints) / scale
        assert matrix == pytest.approx(expected, abs=3e-3)


@pytest.mark.parametrize("seed", range(20))
def test_route_and_interpolated_point_stay_in_free_space(seed):
    rng = np.random.default_rng(seed)
    walls, forests = ([make_random_obstacle(rng) for _ in range(3)] for _ in range(2))
    terrain = build_test_map(walls, forests)
    for in_convoy, obstacles in ((False, walls + forests), (True, walls)):
        router, obstacle_interior = (
            terrain.get_router(in_convoy),
            shapely.union_all(obstacles).buffer(-1e-8),
        )
        endpoints = [
            tuple(point)
            for point in rng.uniform(0, MAP_SIZE, (8, 2))
            if router.is_in_free_space(point)
        ]
        for end in endpoints[1:]:
            points, length = terrain.route(endpoints[0], end, convoy=in_convoy)
            assert length == pytest.approx(router.compute_route_length(end, endpoints[0]))
            if points:
                line = shapely.LineString(points)
                assert (points[0], points[-1]) == (endpoints[0], end)
                assert not line.intersects(obstacle_interior)
                interpolated = advance_along_packed_path(
                    router.packed_graph, endpoints[0], end, length / 3
                )
                assert interpolated == pytest.approx(line.interpolate(length / 3).coords[0])


def test_route_avoids_contact_point_between_obstacles():
    terrain = build_test_map([box(2, 2, 4, 4)], [box(4, 4, 6, 6)])
    assert terrain.route((3, 5), (5, 3)).length == pytest.approx(4 + 2 * math.sqrt(2))
    assert terrain.route((3, 5), (5, 3), convoy=True).length == pytest.approx(math.sqrt(8))


def test_route_follows_edge_touched_by_hole():
    ring = Polygon(box(1, 1, 7, 5).exterior, [[(3, 2), (5, 2), (4, 5)]])
    terrain = build_test_map([ring])
    assert terrain.route((0, 5), (8, 5)) == ([(0, 5), (8, 5)], 8)
    assert terrain.route((4, 3), (4, 6)) == ([], math.inf)


@pytest.mark.parametrize("width", [1e-3, 1e-6, 1e-9])
def test_route_resolves_thin_wall_and_thin_gap(width):
    detour_route = build_test_map([box(4, 0, 4 + width, 7)]).route((1, 3), (7, 3))
    assert detour_route.length == pytest.approx(10, abs=1e-3)
    gap_route = build_test_map([box(3, 0, 5, 4), box(3, 4 + width, 5, 8)]).route((0, 0), (8, 8))
    assert gap_route.length == pytest.approx(12, abs=1e-3)


@pytest.mark.parametrize(
    ("point", "message"),
    [
        ((3, 3), "inside a wall"),
        ((5, 5), "inside a forest"),
        ((4, 4), "two obstacles touch at the point"),
        ((9, 1), "outside the map"),
        ((math.nan, 1), "outside the map"),
        ((math.inf, 1), "outside the map"),
    ],
)
def test_route_rejects_endpoint_outside_free_space(point, message):
    terrain = build_test_map([box(2, 2, 4, 4)], [box(4, 4, 6, 6)])
    for endpoints in ((point, (1, 1)), ((1, 1), point)):
        with pytest.raises(convoy.InputError, match=message):
            terrain.route(*endpoints)


def test_route_through_full_map_forest_requires_convoy():
    terrain = build_test_map(forests=[box(-1, -1, 9, 9)])
    assert terrain.route((1, 1), (4, 5), convoy=True).length == 5
    with pytest.raises(convoy.InputError, match="inside a forest"):
        terrain.route((1, 1), (4, 5))
