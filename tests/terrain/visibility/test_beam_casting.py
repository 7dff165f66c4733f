import math

import numpy as np
import pytest
import shapely

from convoy.terrain.visibility.beam_casting import cast_beams
from convoy.terrain.visibility.cache_layout import MAX_BEAM_COUNT
from convoy.terrain.visibility.links import get_point_links
from convoy.terrain.visibility.ray_casting import get_cache_layout, has_line_of_sight
from tests.support.maps import MAP_SIZE, build_test_map, make_random_obstacle, sample_query_points
from tests.terrain.visibility.test_shortest_paths import COORDINATE_TRANSFORMS


def find_visible_vertices(graph, point):
    corner_count = cast_beams(graph, point)
    return graph.cache[get_cache_layout(graph).cast_corners :][:corner_count].astype(int)


def find_visible_corners_by_brute_force(graph, point):
    """Both directions are tested, as only a ray from a contact point resolves its tiny edges."""
    return {
        index
        for index, corner in enumerate(map(tuple, graph.corners[:, :2].tolist()))
        if has_line_of_sight(graph, point, corner) and has_line_of_sight(graph, corner, point)
    }


@pytest.mark.parametrize("seed", range(12))
def test_cast_beams_includes_every_visible_corner(seed):
    rng = np.random.default_rng(seed)
    shifts = rng.integers(0, 2 * MAP_SIZE, (30, 2))
    obstacles = [shapely.transform(make_random_obstacle(rng), shift.__add__) for shift in shifts]
    points = sample_query_points(rng, obstacles)
    for scale, offset in COORDINATE_TRANSFORMS:
        transformed = shapely.transform(
            obstacles, lambda vertices, scale=scale, offset=offset: vertices * scale + offset
        )
        graph = build_test_map(
            transformed, bounds=np.array([0, 0, 3, 3]) * MAP_SIZE * scale + offset
        ).solo_router.graph
        assert graph.column_count > 4
        viewpoints = np.concatenate([points * scale + offset, graph.corners[::4, :2]])
        for point in map(tuple, viewpoints.tolist()):
            assert find_visible_corners_by_brute_force(graph, point) <= set(
                find_visible_vertices(graph, point)
            )


def test_cast_beams_excludes_corners_outside_enclosure():
    obstacles = [shapely.box(x, y, x + 1, y + 1) for x in range(10, 98, 4) for y in range(1, 98, 4)]
    enclosure = shapely.box(1, 1, 8, 8).difference(shapely.box(2, 2, 7, 7))
    graph = build_test_map(
        [*obstacles, enclosure, shapely.box(4, 4, 5, 5)], bounds=(0, 0, 100, 100)
    ).solo_router.graph
    assert len(graph.corners) > 2000
    assert 3 <= len(find_visible_vertices(graph, (3.0, 2.5))) <= 12


@pytest.mark.parametrize("point", [(math.nan, 1.0), (1.0, math.inf), (-1e300, 1.0), (1.0, 500.0)])
def test_get_point_links_is_empty_outside_map(point):
    obstacles = [shapely.box(x, 4, x + 1, 5) for x in range(1, 40, 2)]
    graph = build_test_map(obstacles, bounds=(0, 0, 50, 50)).solo_router.graph
    assert get_point_links(graph, point) == (0, 0)


def test_cast_beams_includes_every_visible_corner_beyond_beam_capacity():
    angles = np.linspace(-0.7, 0.7, MAX_BEAM_COUNT + 500)
    obstacles = [
        shapely.box(x, y, x + 0.01, y + 0.01)
        for radius in (100, 150)
        for x, y in radius * np.column_stack([np.cos(angles), np.sin(angles + radius / 1e6)])
    ]
    graph = build_test_map(obstacles, bounds=(-1, -200, 200, 200)).solo_router.graph
    expected = find_visible_corners_by_brute_force(graph, (0.0, 0.0))
    assert len(expected) > 4 * MAX_BEAM_COUNT
    assert expected <= set(find_visible_vertices(graph, (0.0, 0.0)))
