"""The best-deal problem of two travellers whose states are both known.

The variables are the join and split points. Waiting and slow travel only add cost, so the convoy
forms at the later arrival time and moves at the lower speed.
"""

import math
from typing import NamedTuple

from convoy.jit import jit_inline
from convoy.settings.games import Point
from convoy.spatial.costs import compute_deal_cost
from convoy.terrain.visibility.ray_casting import compute_distance

#: The tolerance of the objective, as a fraction of the weighted cost budgets.
RELATIVE_TOLERANCE = 1e-7


class DealParticipant(NamedTuple):
    position: Point
    destination: Point
    speed: float
    #: The time at which the traveller can leave `position`.
    start_time: float
    max_cost: float
    #: The coefficient of the traveller's cost in the objective, which is minimized.
    weight: float


class DealProblem(NamedTuple):
    first: DealParticipant
    second: DealParticipant
    convoy_saving: float


class Deal(NamedTuple):
    join: Point
    join_time: float
    split: Point
    split_time: float
    first_cost: float
    second_cost: float
    #: The weighted sum of the costs. It is infinite if a search found no deal.
    objective: float


@jit_inline
def make_missing_deal() -> Deal:
    point = math.nan, math.nan
    return Deal(point, math.nan, point, math.nan, math.inf, math.inf, math.inf)


@jit_inline
def make_deal(
    problem: DealProblem,
    join: Point,
    join_time: float,
    split: Point,
    convoy_length: float,
    remaining_lengths: tuple[float, float],
) -> Deal:
    """Return the deal with these route lengths. Its costs may exceed the participants' limits."""
    first, second, convoy_saving = problem
    split_time = join_time + convoy_length / min(first.speed, second.speed)
    cost_at_split = compute_deal_cost(join_time, split_time, 0.0, convoy_saving)
    first_cost = cost_at_split + remaining_lengths[0] / first.speed
    second_cost = cost_at_split + remaining_lengths[1] / second.speed
    objective = first.weight * first_cost + second.weight * second_cost
    return Deal(join, join_time, split, split_time, first_cost, second_cost, objective)


@jit_inline
def compute_convoy_unit_cost(problem: DealProblem) -> float:
    """Return each participant's cost per unit of length in convoy."""
    return (1 - problem.convoy_saving) / min(problem.first.speed, problem.second.speed)


@jit_inline
def compute_max_objective(problem: DealProblem) -> float:
    first, second, _ = problem
    return first.weight * first.max_cost + second.weight * second.max_cost


@jit_inline
def compute_tolerance(problem: DealProblem) -> float:
    """Return the absolute tolerance of the objective."""
    first, second, _ = problem
    return RELATIVE_TOLERANCE * (
        first.weight * (first.max_cost - first.start_time)
        + second.weight * (second.max_cost - second.start_time)
    )


@jit_inline
def is_pruned_by_bound(problem: DealProblem) -> bool:
    """Return whether a closed-form lower bound shows that no deal improves on the cost limits."""
    first, second, _ = problem
    convoy_unit_cost = compute_convoy_unit_cost(problem)
    # A deal contains a path from each position to the other participant's destination.
    min_unit_cost = min(convoy_unit_cost, 1 / first.speed, 1 / second.speed)
    for start, end in ((first, second), (second, first)):
        length = compute_distance(start.position, end.destination)
        if start.start_time + min_unit_cost * length > end.max_cost:
            return True
    # Project each trajectory on its own trip. A unit of convoy length then advances the two
    # participants by at most the norm of the sum of their gradients, and costs 2 convoy units.
    gradient_x = gradient_y = straight_time = budget = 0.0
    for participant in (first, second):
        (x, y), (end_x, end_y) = participant.position, participant.destination
        length = compute_distance(participant.position, participant.destination)
        if length > 0:
            gradient_x += (end_x - x) / length / participant.speed
            gradient_y += (end_y - y) / length / participant.speed
        straight_time += length / participant.speed
        budget += participant.max_cost - participant.start_time
    gradient_norm = math.hypot(gradient_x, gradient_y)
    if gradient_norm > 2 * convoy_unit_cost * (1 + RELATIVE_TOLERANCE):
        return 2 * convoy_unit_cost / gradient_norm * straight_time > budget
    return straight_time >= budget * (1 - RELATIVE_TOLERANCE)
