"""The disjoint pairs of a fleet whose best deals have the greatest total saving."""

import math
from typing import NamedTuple

import numpy as np
import rustworkx

from convoy.jit import Indices, Matrix, Vector, jit_eager, jit_inline
from convoy.settings.errors import InputError
from convoy.settings.games import Box
from convoy.spatial.optimum.multistart import find_best_deal, solve_relaxation
from convoy.spatial.optimum.problem import (
    RELATIVE_TOLERANCE,
    Deal,
    DealParticipant,
    DealProblem,
    is_pruned_by_bound,
)
from convoy.spatial.trip_sampling import Trip
from convoy.terrain.map import Map

#: The limits on the pairs that remain after pruning, and on those that need a search among
#: obstacles, which is a hundred times slower.
MAX_CANDIDATE_PAIR_COUNT = 1_000_000
MAX_OBSTRUCTED_PAIR_COUNT = 20_000
#: The relative margin on a solo cost, so that rounding excludes no deal with a saving of exactly 0.
COST_MARGIN = RELATIVE_TOLERANCE / 100
#: The integer weight of the greatest saving, because the matching algorithm requires integers.
MAX_EDGE_WEIGHT = 2**48

Pair = tuple[int, int]


class MatchedPair(NamedTuple):
    first_index: int
    second_index: int
    deal: Deal


class Fleet(NamedTuple):
    """Everything that determines the optimum of a run."""

    terrain: Map
    convoy_saving: float
    trips: tuple[Trip, ...]
    speeds: tuple[float, ...]

    def build_matrix(self) -> Matrix:
        """Return rows of the source, the destination, the speed and the solo cost."""
        rows = [
            (*trip.source, *trip.destination, speed, trip.solo_length / speed)
            for trip, speed in zip(self.trips, self.speeds, strict=True)
        ]
        return np.array(rows, float)


def find_optimal_pairs(fleet: Fleet) -> list[MatchedPair]:
    """Return the matching with the greatest total saving, among individually rational deals.

    Raises:
        InputError: The number of pairs to search exceeds a limit.
    """
    matrix, convoy_saving = fleet.build_matrix(), float(fleet.convoy_saving)

    def find_deal(pair: Pair) -> Deal | None:
        return find_best_deal(fleet.terrain, _make_problem(matrix, *pair, convoy_saving))

    objectives, obstructed_pairs = screen_pairs(fleet)
    deals = {pair: deal for pair in obstructed_pairs if (deal := find_deal(pair))}
    objectives |= {pair: deal.objective for pair, deal in deals.items()}
    solo_costs, savings = matrix[:, 5].tolist(), {}
    for (first, second), objective in objectives.items():
        solo_cost = solo_costs[first] + solo_costs[second]
        if objective < solo_cost * (1 - RELATIVE_TOLERANCE):
            savings[first, second] = solo_cost - objective
    return [
        MatchedPair(*pair, deal)
        for pair in _match_pairs(len(matrix), savings)
        if (deal := deals.get(pair) or find_deal(pair))
    ]


def screen_pairs(fleet: Fleet) -> tuple[dict[Pair, float], list[Pair]]:
    """Return the total costs of the unobstructed deals, and the pairs that need a longer search.

    Raises:
        InputError: The number of pairs to search exceeds a limit.
    """
    terrain, matrix, convoy_saving = fleet.terrain, fleet.build_matrix(), float(fleet.convoy_saving)
    graphs = terrain.solo_router.packed_graph, terrain.convoy_router.packed_graph
    candidates = [_list_candidates(matrix, first, convoy_saving) for first in range(len(matrix))]
    _check_pair_count(sum(map(len, candidates)), MAX_CANDIDATE_PAIR_COUNT, "could gain")
    objectives, obstructed_pairs = {}, []
    for first, partners in enumerate(candidates):
        values = _solve_relaxations(*graphs, terrain.bounds, matrix, first, partners, convoy_saving)
        for second, objective in zip(partners.tolist(), values.tolist(), strict=True):
            if math.isnan(objective):
                obstructed_pairs.append((first, second))
            elif objective < math.inf:
                objectives[first, second] = objective
        _check_pair_count(
            len(obstructed_pairs), MAX_OBSTRUCTED_PAIR_COUNT, "could gain among obstacles"
        )
    return objectives, obstructed_pairs


def _check_pair_count(count: int, max_count: int, condition: str) -> None:
    if count > max_count:
        raise InputError(
            f"more than {max_count:,} pairs of travellers {condition}, which is the limit of the "
            "optimum; lower the travellers' count"
        )


def _match_pairs(node_count: int, savings: dict[Pair, float]) -> list[Pair]:
    """Return a maximum-weight matching, as sorted pairs of ascending indices."""
    graph: rustworkx.PyGraph[int, int] = rustworkx.PyGraph()
    graph.add_nodes_from(range(node_count))
    scale = MAX_EDGE_WEIGHT / max(savings.values(), default=1)
    graph.add_edges_from([(*pair, round(saving * scale)) for pair, saving in savings.items()])
    matching = rustworkx.max_weight_matching(graph, weight_fn=int)
    return sorted((min(pair), max(pair)) for pair in matching)


@jit_inline
def _make_participant(matrix: Matrix, row: int) -> DealParticipant:
    source, destination = (matrix[row, 0], matrix[row, 1]), (matrix[row, 2], matrix[row, 3])
    max_cost = matrix[row, 5] * (1 + COST_MARGIN)
    return DealParticipant(source, destination, matrix[row, 4], 0.0, max_cost, 1.0)


@jit_inline
def _make_problem(matrix: Matrix, first: int, second: int, convoy_saving: float) -> DealProblem:
    return DealProblem(
        _make_participant(matrix, first), _make_participant(matrix, second), convoy_saving
    )


@jit_eager
def _list_candidates(matrix: Matrix, first: int, convoy_saving: float) -> Indices:
    """Return the rows after `first` that the closed-form bound allows as its partner."""
    partners = [0][:0]
    for second in range(first + 1, len(matrix)):
        if not is_pruned_by_bound(_make_problem(matrix, first, second, convoy_saving)):
            partners.append(second)
    return np.array(partners)


@jit_eager
def _solve_relaxations(
    solo_graph: Vector,
    convoy_graph: Vector,
    bounds: Box,
    matrix: Matrix,
    first: int,
    partners: Indices,
    convoy_saving: float,
) -> Vector:
    """Return the objective of `first` with each of `partners`, or NaN if it is not final."""
    objectives = np.empty(len(partners))
    for index, second in enumerate(partners):
        problem = _make_problem(matrix, first, second, convoy_saving)
        deal, is_final = solve_relaxation(solo_graph, convoy_graph, bounds, problem)
        objectives[index] = deal.objective if is_final else math.nan
    return objectives
