"""The best deal of two trips, against closed forms and brute force."""

import math

import numpy as np
import pytest
import shapely

from convoy.settings.games import Box, MapSettings
from convoy.spatial.optimum.multistart import find_best_deal
from convoy.spatial.optimum.problem import DealParticipant, DealProblem
from convoy.terrain.map import get_map
from tests.support.brute_force_deals import compute_savings, find_best_total_saving
from tests.support.spatial import make_star_polygon


def make_map(walls=(), forests=(), bounds=(0, 0, 600, 400)):
    layers = (tuple(polygon.wkb for polygon in layer) for layer in (walls, forests))
    return get_map(MapSettings(Box(*map(float, bounds)), *layers))


def compute_best_savings(terrain, convoy_saving, trips, weights=(1, 1)):
    """Return the savings of the best deal, recomputed from its points, or zeros without a deal."""
    participants = [
        DealParticipant(source, end, speed, 0, terrain.route(source, end).length / speed, weight)
        for (source, end, speed), weight in zip(trips, weights, strict=True)
    ]
    deal = find_best_deal(terrain, DealProblem(*participants, convoy_saving))
    if deal is None:
        return [0, 0]
    savings = compute_savings(terrain, convoy_saving, trips, deal.join, deal.split)
    costs = [
        participant.max_cost - saving
        for participant, saving in zip(participants, savings, strict=True)
    ]
    assert costs == pytest.approx([deal.first_cost, deal.second_cost], abs=1e-6)
    assert min(savings) >= -1e-6
    return savings


def make_random_case(seed, obstacle_count):
    """Return a map, a convoy saving and two trips. Half of the cases have unequal speeds."""
    rng = np.random.default_rng(seed)
    polygons = [
        shapely.Polygon(make_star_polygon(rng, *rng.uniform((100, 60), (500, 340)), radius))
        for radius in rng.uniform(40, 170, obstacle_count)
    ]
    wall_count = rng.integers(obstacle_count // 2 + 1)
    terrain, trips = make_map(polygons[:wall_count], polygons[wall_count:]), []
    for _ in range(50):
        source, end = (tuple(rng.uniform((x, 100), (x + 120, 300))) for x in (0, 480))
        is_free = terrain.solo_router.is_in_free_space(source)
        if is_free and terrain.solo_router.compute_route_length(source, end) < math.inf:
            trips.append((source, end, rng.uniform(0.9, 1.1) if seed % 2 else 1.0))
        if len(trips) == 2:
            convoy_saving = rng.choice([0, 0.1, 0.3] if obstacle_count else [0.2, 0.4])
            return terrain, float(convoy_saving), trips
    return make_random_case(seed + 1000, obstacle_count)  # the obstacles divide the map


@pytest.mark.parametrize("speeds", [(1, 1), (1, 1.05), (2.1, 2)])
def test_best_deal_of_identical_trips_covers_the_whole_route(speeds):
    trips = [((0, 0), (400, 300), speed) for speed in speeds]
    expected = [500 / speed - 0.9 * 500 / min(speeds) for speed in speeds]
    assert compute_best_savings(make_map(), 0.1, trips) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("gap", [0.2, 20, 80, 120])
@pytest.mark.parametrize("bounds", [(0, 0, 600, 400), (-1e5, -1e5, 1e5, 1e5)])
def test_best_deal_of_parallel_trips_matches_closed_form(gap, bounds):
    # Each approach makes an angle with cosine 0.9 with the convoy's route.
    expected = max(0.1 * 400 - gap * math.sqrt(1 - 0.9**2), 0)
    trips = [((100, y), (500, y), 1) for y in (100, 100 + gap)]
    total = sum(compute_best_savings(make_map(bounds=bounds), 0.1, trips))
    assert 2 * expected - 1e-7 * 800 <= total <= 2 * expected + 1e-9


def test_best_deal_is_missing_if_only_the_total_gains():
    # Together they would gain 50 - 25, but the faster traveller would lose 25 of that.
    trips = [((0, 0), (400, 300), speed) for speed in (1, 500 / 425)]
    assert compute_best_savings(make_map(), 0.1, trips) == [0, 0]


def test_best_deal_gives_zero_saving_to_participant_with_zero_weight():
    trips = [((100, y), (500, y), 1) for y in (100, 160)]
    own_saving, other_saving = compute_best_savings(make_map(), 0.1, trips, (1, 0))
    assert own_saving > compute_best_savings(make_map(), 0.1, trips)[0] + 1
    assert other_saving == pytest.approx(0, abs=1e-3)


def test_best_deal_across_rectangular_forest_matches_closed_form():
    terrain = make_map(forests=[shapely.box(200, 25, 400, 375)])
    trips = [((100, y), (500, y), 1) for y in (150, 250)]
    expected = 2 * math.hypot(100, 125) - 2 * math.hypot(100, 50)
    assert sum(compute_best_savings(terrain, 0, trips)) == pytest.approx(2 * expected, abs=2e-4)


def test_best_deal_around_wall_covers_the_whole_route():
    terrain = make_map(walls=[shapely.box(200, 25, 400, 375)])
    expected = 0.1 * (200 + 2 * math.hypot(100, 125))
    savings = compute_best_savings(terrain, 0.1, [((100, 150), (500, 150), 1)] * 2)
    assert savings == pytest.approx([expected] * 2, abs=1e-4)


@pytest.mark.parametrize("obstacle_count", [0, 2, 6])
@pytest.mark.parametrize("seed", range(4))
def test_best_deal_is_at_least_brute_force(seed, obstacle_count):
    case = terrain, _, trips = make_random_case(seed, obstacle_count)
    solo_time = sum(terrain.route(source, end).length / speed for source, end, speed in trips)
    expected = find_best_total_saving(*case, start_count=2)
    assert sum(compute_best_savings(*case)) >= expected - 1e-6 * solo_time
