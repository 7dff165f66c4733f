"""The candidate join and split points of a trip."""

import math

import numpy as np
import pytest
import shapely
from shapely import box

from convoy.terrain.candidate_points import (
    MAX_EDGE_POINT_COUNT,
    MIN_EDGE_POINT_COUNT,
    DealRegion,
    sample_candidate_points,
)
from tests.support.maps import MAP_SIZE, build_test_map, make_random_obstacle

PAPER_FOREST = box(200, 25, 400, 375)
PAPER_REGION = DealRegion((100.0, 150.0), (500.0, 150.0), 520.156, 0.0)


def sample_points(terrain, region, partner_points=None):
    """Return the points of `region` other than its start."""
    span = 1.5 * math.dist(region.start, region.end)
    points = sample_candidate_points(terrain, region, span, [region.start], partner_points)
    return points[(points != region.start).any(axis=1)]


def test_candidate_points_of_paper_trip_are_multiples_of_five_in_its_ellipse():
    terrain = build_test_map(forests=[PAPER_FOREST], bounds=(0, 0, 600, 400))
    expected = {
        (x, y)
        for x in range(200, 401, 5)
        for y in range(25, 376, 5)
        if (x in (200, 400) or y in (25, 375))
        and math.dist((x, y), (100, 150)) + math.dist((x, y), (500, 150)) <= 520.156
    }
    points = sample_points(terrain, PAPER_REGION)
    assert sorted(map(tuple, points.round(9).tolist())) == sorted(expected)


@pytest.mark.parametrize("convoy_saving", [0.0, 0.1])
def test_candidate_points_ignore_distant_forests_and_bounds(convoy_saving):
    distant_forests = [box(x, 2000, x + 70, 2090) for x in range(-3000, 3000, 100)]
    small_map = build_test_map(forests=[PAPER_FOREST], bounds=(0, 0, 600, 400))
    large_map = build_test_map(
        forests=[PAPER_FOREST, *distant_forests], bounds=(-9e4, -9e4, 9e4, 9e4)
    )
    region = PAPER_REGION._replace(convoy_saving=convoy_saving)
    assert sample_points(large_map, region) == pytest.approx(sample_points(small_map, region))


@pytest.mark.parametrize("scale", [1e-6, 0.1, 1e7])
@pytest.mark.parametrize("seed", range(4))
def test_candidate_points_scale_with_the_map(seed, scale):
    rng = np.random.default_rng(seed)
    forests = [make_random_obstacle(rng) for _ in range(4)]

    def sample_scaled_points(factor):
        terrain = build_test_map(
            forests=shapely.transform(forests, lambda vertices: vertices * factor),
            bounds=np.multiply((-3, -3, MAP_SIZE + 5, MAP_SIZE + 5), factor),
        )
        region = DealRegion(
            (-2.0 * factor, 3.3 * factor), (12.5 * factor, 4.1 * factor), 17.0 * factor, 0.1
        )
        return sample_points(terrain, region) / factor

    assert sample_scaled_points(scale) == pytest.approx(sample_scaled_points(1.0))


@pytest.mark.parametrize("seed", range(6))
def test_candidate_points_without_saving_are_valid_positions_on_forest_edges(seed):
    rng = np.random.default_rng(seed)
    walls, forests = ([make_random_obstacle(rng) for _ in range(count)] for count in (2, 4))
    terrain = build_test_map(walls, forests)
    points = sample_points(terrain, DealRegion((0.1, 4.1), (7.9, 4.1), 20.0, 0.0))
    assert len(points) >= MIN_EDGE_POINT_COUNT - 5
    assert shapely.dwithin(shapely.union_all(forests).boundary, shapely.points(points), 1e-9).all()
    for point in points.tolist():
        terrain.validate_position(tuple(point))


@pytest.mark.parametrize(
    ("forests", "expected_count"),
    [
        ([box(300, 149.5, 301, 150.5)], MIN_EDGE_POINT_COUNT),
        ([box(x, 100, x + 1, 200) for x in range(200, 400, 2)], MAX_EDGE_POINT_COUNT),
    ],
)
def test_candidate_point_count_is_bounded(forests, expected_count):
    terrain = build_test_map(forests=forests, bounds=(0, 0, 600, 400))
    assert len(sample_points(terrain, PAPER_REGION)) == expected_count


def test_candidate_points_exclude_wall_edges():
    terrain = build_test_map([PAPER_FOREST], bounds=(0, 0, 600, 400))
    assert len(sample_points(terrain, PAPER_REGION)) == 0


def test_candidate_points_with_saving_include_own_route_and_partner_points():
    terrain = build_test_map(bounds=(0, 0, 600, 400))
    region = PAPER_REGION._replace(max_length=400.0, convoy_saving=0.1)
    points = sample_points(terrain, region, ((100.0, 152.0), (499.0, 149.0)))
    for expected in ((300, 150), (500, 150), (100, 152), (102, 151), (499, 149)):
        assert np.hypot(*(points - expected).T).min() < 1e-9
    assert len(np.unique(points.round(6), axis=0)) == len(points)
