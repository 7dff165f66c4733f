"""The best deal of two known trips, compared with closed forms and with exhaustive search."""

import math

import numpy as np
import pytest
import shapely

import convoy
from convoy.model import ConvoyModel
from convoy.spatial.best_deal import DealTraveller, find_optimal_deal
from convoy.spatial.offer import Offer
from tests.support.maps import build_test_map
from tests.support.spatial import make_random_document

OPEN_GROUND = build_test_map(bounds=(-500, -500, 500, 500))


def make_rational_traveller(position, destination):
    return DealTraveller(position, destination, 0.0, 1.0, math.dist(position, destination))


def test_optimal_deal_of_identical_trips_covers_the_whole_trip():
    traveller = make_rational_traveller((3.0, 4.0), (33.0, 44.0))
    deal = find_optimal_deal(OPEN_GROUND, 0.1, traveller, traveller)
    assert (deal.join, deal.split) == ((3, 4), (33, 44))
    assert deal.costs == pytest.approx((45, 45))


@pytest.mark.parametrize("gap", [0.2, 5.0, 20.0])
def test_optimal_deal_of_parallel_trips_matches_closed_form(gap):
    """Each traveller approaches the midline at the angle whose cosine is 1 − saving."""
    travellers = (make_rational_traveller((0.0, y), (100.0, y)) for y in (0.0, gap))
    deal = find_optimal_deal(OPEN_GROUND, 0.1, *travellers, first_weight=0.5)
    assert sum(deal.costs) / 2 == pytest.approx(90 + gap * math.sqrt(1 - 0.9**2), abs=1e-5)


@pytest.mark.parametrize(("position", "destination"), [((0, 24), (100, 24)), ((100, 0), (0, 0))])
def test_optimal_deal_is_none_if_every_convoy_harms_a_traveller(position, destination):
    first = make_rational_traveller((0.0, 0.0), (100.0, 0.0))
    second = make_rational_traveller(tuple(map(float, position)), tuple(map(float, destination)))
    assert find_optimal_deal(OPEN_GROUND, 0.1, first, second) is None


def test_optimal_deal_lies_between_candidate_points_on_forest_edge():
    terrain = build_test_map(forests=[shapely.box(200, 25, 400, 375)], bounds=(0, 0, 600, 400))
    travellers = (DealTraveller((100.0, y), (500.0, y), 0.0, 1.0, 500.0) for y in (150.0, 253.0))
    deal = find_optimal_deal(terrain, 0.0, *travellers, first_weight=0.5)
    assert sum(deal.costs) / 2 == pytest.approx(200 + 2 * math.hypot(100, 51.5), abs=1e-3)


def search_exhaustively(states, travellers, first_weight):
    """Return the least weighted cost over a dense set of points, or infinity."""
    terrain, saving = states[0].map, states[0].convoy_saving
    boundary_lines = shapely.segmentize(terrain.solo_router.free_space.boundary, 8)
    grid = np.mgrid[5:600:20, 85:320:20].reshape(2, -1).T
    points = np.concatenate([shapely.get_coordinates(boundary_lines), grid])
    points = points[(points[:, 1] > 40) & (points[:, 1] < 360)]
    arrival_times, remaining_times = (
        terrain.solo_router.compute_distance_matrix(
            np.array([traveller[index] for traveller in travellers]), points
        )
        / [[traveller.speed] for traveller in travellers]
        for index in (0, 1)
    )
    lengths = terrain.convoy_router.compute_distance_matrix(points, points)
    lengths[lengths < 1e-6] = math.inf
    convoy_costs = (1 - saving) * lengths / min(traveller.speed for traveller in travellers)
    costs = arrival_times.max(axis=0)[:, None] + convoy_costs + remaining_times[:, None]
    is_acceptable = (costs[0] <= travellers[0].max_cost) & (costs[1] <= travellers[1].max_cost)
    return np.dot((first_weight, 1 - first_weight), costs[:, is_acceptable]).min(initial=math.inf)


def compare_with_exhaustive_search(seed, first_weight):
    """Return the excess over exhaustive search as a fraction of the solo cost, or None."""
    game = ConvoyModel(convoy.load_scenario(make_random_document(seed))).spatial_games[0]
    states = [traveller.me for traveller in game.agents]
    travellers = [
        DealTraveller(me.position, me.destination, 0.0, me.speed, me.convert_utility_to_cost(0.2))
        for me in states
    ]
    deal = find_optimal_deal(game.map, states[0].convoy_saving, *travellers, first_weight)
    expected = search_exhaustively(states, travellers, first_weight)
    if deal is None:
        assert expected == math.inf
        return None
    for me, traveller, cost in zip(states, travellers, deal.costs, strict=True):
        assert me.cost(Offer(*deal[:4])) == pytest.approx(cost)
        assert cost <= traveller.max_cost
    objective = np.dot((first_weight, 1 - first_weight), deal.costs)
    return (objective - expected) / states[0].conflict_cost


@pytest.mark.parametrize("first_weight", [1.0, 0.5])
def test_optimal_deal_is_feasible_and_no_worse_than_exhaustive_search(first_weight):
    excesses = [compare_with_exhaustive_search(seed, first_weight) for seed in range(12)]
    deal_excesses = [excess for excess in excesses if excess is not None]
    assert 3 < len(deal_excesses) < 12
    assert max(deal_excesses) < 1e-6
