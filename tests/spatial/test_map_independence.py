"""Results depend on the trips and the obstacles near them, and not on the rest of the map."""

import numpy as np
import pytest

from tests.support.spatial import load_spatial_scenario, make_star_polygon, run_to_dataframe

#: Each bidder's keys, with the default traveller first.
TRAVELLER_KEYS = [{}, *({"offers": name} for name in ("mcs", "et", "uc", "pf", "full-information"))]
ROAD_WALLS = [
    [[0, 5.05], [44.95, 5.05], [44.95, 45.05], [100, 45.05], [100, 50], [0, 50]],
    [[0, 0], [100, 0], [100, 44.95], [45.05, 44.95], [45.05, 4.95], [0, 4.95]],
]


def make_pair_document(map_table, trip_a, trip_b):
    travellers = {
        name: {"source": source, "destination": destination}
        for name, (source, destination) in (("A", trip_a), ("B", trip_b))
    }
    return {"map": map_table, "travellers": travellers}


def compute_mean_utilities(document, keys, **overrides):
    frame = run_to_dataframe(load_spatial_scenario(document, keys, keys, **overrides))
    return frame.groupby("agent").utility.mean().to_numpy()


def make_forest_document(seed, margin):
    """Return random trips past a forest, with `margin` more map and obstacles on every side."""
    rng = np.random.default_rng(seed)
    shapes = [("forest", make_star_polygon(rng, 300, 200, 190))]
    for angle in np.arange(20 if margin else 0) * np.pi / 10:
        distance = rng.uniform(1000, margin)
        polygon = make_star_polygon(rng, distance * np.cos(angle), distance * np.sin(angle), 150)
        shapes.append((rng.choice(["forest", "wall"]), polygon))
    source, destination = (
        {"x": [margin + x, margin + x + 80], "y": [margin + 150, margin + 250]} for x in (20, 500)
    )
    map_table = {
        "size": [600 + 2 * margin, 400 + 2 * margin],
        "convoy_saving": 0.1 * (seed % 2),
        "obstacles": [{"terrain": kind, "polygon": polygon + margin} for kind, polygon in shapes],
    }
    return make_pair_document(map_table, *[(source, destination)] * 2) | {"seed": seed}


@pytest.mark.parametrize("keys", TRAVELLER_KEYS, ids=str)
@pytest.mark.parametrize("seed", range(2))
def test_mean_utility_ignores_distant_obstacles_and_wider_bounds(seed, keys):
    expected, actual = (
        compute_mean_utilities(make_forest_document(seed, margin), keys, repeats=40, rounds=100)
        for margin in (0, 30_000)
    )
    assert expected.mean() > 0.1
    assert actual == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("keys", TRAVELLER_KEYS, ids=str)
def test_travellers_form_convoy_on_narrow_road(keys):
    obstacles = [{"terrain": "wall", "polygon": polygon} for polygon in ROAD_WALLS]
    map_table = {"size": [100, 50], "convoy_saving": 0.1, "obstacles": obstacles}
    document = make_pair_document(map_table, ([5, 5], [95, 45]), ([5.2, 5], [94, 45]))
    assert compute_mean_utilities(document, keys).min() > 0.8


@pytest.mark.parametrize("keys", TRAVELLER_KEYS, ids=str)
def test_short_parallel_trips_form_convoy_on_large_open_map(keys):
    trips = ([10, 20], [40, 20]), ([10, 20.2], [40, 20.2])
    expected, actual = (
        compute_mean_utilities(
            make_pair_document({"size": [size, size], "convoy_saving": 0.1}, *trips), keys
        )
        for size in (50, 500)
    )
    # The smaller map's border clips the farthest particles of `pf`.
    assert actual == pytest.approx(expected, abs=0.02)
    assert actual.min() > 0.78


def test_full_information_earns_ideal_utility_on_identical_trips():
    trip = [13.7, 21.9], [41.3, 37.1]
    document = make_pair_document({"size": [500, 500], "convoy_saving": 0.1}, trip, trip)
    assert compute_mean_utilities(document, {"offers": "full-information"}) == pytest.approx([1, 1])
