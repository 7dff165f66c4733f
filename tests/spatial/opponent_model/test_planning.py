"""The kernels of the lookahead planner, against exhaustive or numerical search."""

import math
from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import minimize

from convoy.spatial.opponent_model.frontier import (
    JOIN_X,
    JOIN_Y,
    OPPONENT_COST,
    OWN_COST,
    SPLIT_X,
    SPLIT_Y,
    RemainingTrip,
    trace_frontier,
)
from convoy.spatial.opponent_model.planning import optimize_offer_sequence
from convoy.spatial.opponent_model.trip_estimate import is_marked_meeting_time, mark_meeting_time
from convoy.terrain.map import get_map
from tests.support.spatial import load_spatial_scenario


@pytest.mark.parametrize("seed", range(20))
def test_optimize_offer_sequence_matches_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    gains, accepting_counts = -np.sort(-rng.random(7)), np.sort(rng.integers(30, size=7)) * 1.0
    active_counts, excluded_count, delay_cost = -np.sort(-rng.integers(30, size=3)) * 1.0, 4, 0.05

    def compute_total_gain(sequence):
        total_gain = 0
        for hypothesis in range(excluded_count, 30):
            turns = (
                turn
                for turn, offer in enumerate(sequence)
                if hypothesis < min(accepting_counts[offer], active_counts[turn])
            )
            if (turn := next(turns, None)) is not None:
                total_gain += gains[sequence[turn]] - turn * delay_cost
        return total_gain

    sequences = [sequence for size in range(4) for sequence in combinations(range(7), size)]
    first_offer, total_gain, _ = optimize_offer_sequence(
        gains, accepting_counts, active_counts, excluded_count, delay_cost
    )
    assert total_gain == pytest.approx(max(map(compute_total_gain, sequences)))
    first_offers = (first_offer,) if first_offer >= 0 else ()
    continuations = [sequence for sequence in sequences if sequence[:1] == first_offers]
    assert total_gain == pytest.approx(max(map(compute_total_gain, continuations)))


@pytest.mark.parametrize("seed", range(8))
def test_trace_frontier_matches_numerical_optimum_on_open_ground(seed):
    rng = np.random.default_rng(seed)
    sources, destinations = rng.uniform(40, 60, (2, 2)), rng.uniform((250, 40), (280, 70), (2, 2))
    trips = [
        RemainingTrip(tuple(source), tuple(destination), 0.0, 1.0)
        for source, destination in zip(sources.tolist(), destinations.tolist(), strict=True)
    ]

    def compute_total_cost(values):
        join, split = values[:2], values[2:]
        shared_cost = max(math.dist(source, join) for source in sources)
        shared_cost += 0.9 * math.dist(join, split)
        return 2 * shared_cost + sum(math.dist(split, point) for point in destinations)

    graph = get_map(load_spatial_scenario("platoon").points[0].spatial_game.map).solo_router.graph
    (deal,) = trace_frontier(graph, graph, *trips, 0.1, np.array([0.5]))
    total_cost = deal[OWN_COST] + deal[OPPONENT_COST]
    assert total_cost == pytest.approx(compute_total_cost(deal[[JOIN_X, JOIN_Y, SPLIT_X, SPLIT_Y]]))
    initial_values = np.concatenate([sources.mean(axis=0), destinations.mean(axis=0)])
    optimum = minimize(compute_total_cost, initial_values, method="Nelder-Mead")
    assert total_cost <= optimum.fun + 0.05


def test_mark_meeting_time_is_recognized_and_delays_less_than_one_slot():
    for time in np.random.default_rng(0).uniform(0, 1000, 200).tolist():
        marked_time = mark_meeting_time(time, 0.4)
        assert 0 <= marked_time - time <= 0.4 / 64
        assert is_marked_meeting_time(marked_time, 0.4)
        assert not is_marked_meeting_time(time, 0.4)
