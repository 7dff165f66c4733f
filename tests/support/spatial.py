"""Scenario builders and invariant checks for tests of the spatial game."""

import math
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
import shapely

import convoy
from convoy.model import ConvoyModel

MCS_CONFIG = {"name": "mcs", "slack": 20}
BIDDING_STRATEGIES = [MCS_CONFIG, "et", "uc", "pf", "foresight", "full-information"]
CONVOY_AGENT_CONFIG = {
    "offers": "foresight",
    "accept": "optimal-stopping",
    "optimism": "adaptive",
    "selfishness": 0,
}


def load_spatial_scenario(source, traveller_a=None, traveller_b=None, **top_level_overrides):
    """Load `source` without its sweep, with overrides for A, for B and for top-level keys."""
    overrides = {"sweep": {}, **top_level_overrides}
    for name, traveller_overrides in (("A", traveller_a), ("B", traveller_b)):
        overrides |= {
            f"travellers.{name}.{key}": value for key, value in (traveller_overrides or {}).items()
        }
    return convoy.load_scenario(source, overrides)


def run_to_dataframe(scenario):
    frame = ConvoyModel(scenario.iter_runs(), record_events=False, step_to_arrival=False).results()
    assert frame.error.isna().all(), frame.error.dropna().iloc[0]
    return frame


def run_and_select_agent(agent, scenario):
    frame = run_to_dataframe(scenario)
    return frame[frame.agent == agent].reset_index(drop=True)


def run_until_settled(scenario):
    """Return a model with recorded events, stepped until every negotiation has ended."""
    model = ConvoyModel(scenario.iter_runs(), step_to_arrival=False)
    model.run_model()
    return model


def make_star_polygon(rng, x, y, radius):
    angles = (np.arange(9) + rng.random(9) * 0.8) * 2 * math.pi / 9
    radii = radius * rng.uniform(0.4, 1, 9)
    return np.column_stack([x + 0.6 * radii * np.cos(angles), y + radii * np.sin(angles)])


def make_random_document(seed, scale=1.0, *, channel=False, crowd=False):
    """Return a scenario with concave obstacles that may overlap each other and the bounds."""
    rng = np.random.default_rng(seed)
    shapes = [("forest", make_star_polygon(rng, rng.uniform(230, 370), rng.uniform(160, 240), 220))]
    for terrain in rng.choice(["forest", "wall"], rng.integers(4)):
        shapes.append(
            (terrain, make_star_polygon(rng, rng.uniform(120, 480), rng.uniform(50, 350), 60))
        )

    def make_traveller_table():
        offers = BIDDING_STRATEGIES[rng.integers(len(BIDDING_STRATEGIES))]
        table = {
            "source": {"x": [10 * scale, 90 * scale], "y": [120 * scale, 280 * scale]},
            "destination": {"x": [510 * scale, 590 * scale], "y": [120 * scale, 280 * scale]},
            "speed": rng.choice([1, 1, rng.uniform(0.8, 1.25)]),
            "offers": {"name": "mcs", "slack": 15 * scale} if offers is MCS_CONFIG else offers,
            "accept": rng.choice(["selfishness", "selfishness", "optimal-stopping"]),
            "selfishness": rng.choice([0, rng.uniform(0, 0.7)]),
            "count": rng.integers(2, 5) if crowd else 1,
        }
        optimism_settings = [
            {"optimism": optimism} for optimism in (0, 1, rng.random(), "adaptive")
        ]
        return table | [*optimism_settings, {"move": "stand-still"}][rng.integers(5)]

    document = {
        "seed": seed,
        "repeats": 2,
        "rounds": 40,
        "map": {
            "size": [600 * scale, 400 * scale],
            "obstacles": [
                {"terrain": terrain, "polygon": polygon * scale} for terrain, polygon in shapes
            ],
            "convoy_saving": rng.choice([0, 0, 0, 0.1]),
        },
        "travellers": {"A": make_traveller_table(), "B": make_traveller_table()},
    }
    if channel:
        document["channel"] = {
            "latency": rng.choice([0, rng.uniform(0, 3)]) * scale,
            "jitter": rng.choice([0, rng.uniform(0, 3)]) * scale,
            "loss": rng.choice([0, 0.2, 0.6, 0.9, 1], p=[0.2, 0.3, 0.25, 0.2, 0.05]),
            "range": rng.choice([1e6, rng.uniform(30, 120)]) * scale,
        }
    return document


def assert_spatial_invariants(model):
    """Check the trajectories and deals of a model with recorded events, using shapely."""
    for game in model.spatial_games:
        assert game.error is None, game.error
        terrain = game.map
        tolerance = terrain.size * 1e-8
        walls = shapely.union_all(terrain.walls).buffer(-tolerance)
        forests = shapely.union_all(terrain.forests + terrain.walls).buffer(-tolerance)
        map_area = shapely.box(*terrain.bounds).buffer(tolerance)
        for traveller in game.agents:
            assert not traveller.is_negotiating
            _assert_valid_trajectory(game, traveller, walls, forests, map_area, tolerance)
            if traveller.deal is not None:
                _assert_valid_deal(traveller, tolerance)


def _assert_valid_trajectory(game, traveller, walls, forests, map_area, tolerance):
    trajectory, deal = game.get_trajectory(traveller), traveller.deal
    assert (trajectory.times[0], trajectory.points[0]) == (0, traveller.trip.source)
    assert trajectory.points[-1] == traveller.trip.destination
    assert trajectory.times[-1] == pytest.approx(traveller.arrival_time, rel=1e-8)
    convoy_interval = (deal.join_time, deal.split_time) if traveller.outcome == "deal" else (0, -1)
    time_tolerance = tolerance / traveller.me.speed
    for (start_time, start_point), (end_time, end_point) in pairwise(
        zip(trajectory.times, trajectory.points, strict=True)
    ):
        assert (
            math.dist(start_point, end_point)
            <= traveller.me.speed * (end_time - start_time) + tolerance
        )
        segment = shapely.LineString([start_point, end_point])
        is_in_convoy = (
            convoy_interval[0] - time_tolerance <= start_time
            and end_time <= convoy_interval[1] + time_tolerance
        )
        assert not segment.intersects(walls if is_in_convoy else forests)
        assert start_point == end_point or map_area.contains(segment)


def _assert_valid_deal(traveller, tolerance):
    deal, partner = traveller.deal, traveller.partner
    if traveller.reason == "accepted":
        assert deal is traveller.offer_histories[-1][-1], "expected the latest offer"
        assert deal.made <= traveller.me.time <= deal.accept_by + traveller.me.turn / 2
    assert math.dist(traveller.get_position_at(deal.join_time), deal.join) <= tolerance
    if traveller.outcome == "missed":
        assert partner.deal is None or partner.partner is not traveller
        return
    assert (partner.deal, partner.outcome, partner.partner) == (deal, "deal", traveller)
    for time in np.linspace(deal.join_time, deal.split_time, 9):
        assert (
            math.dist(traveller.get_position_at(time), partner.get_position_at(time)) <= tolerance
        )


def run_in_separate_models(scenario):
    return pa.concat_tables(
        ConvoyModel([run], record_events=False, step_to_arrival=False).build_result_table()
        for run in scenario.iter_runs()
    )
