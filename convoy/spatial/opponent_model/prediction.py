"""The deal that each particle would prefer, among those that both travellers accept."""

from typing import Any, NamedTuple

import numpy as np

from convoy.jit import Matrix, Vector, jit_eager, jit_inline
from convoy.spatial.offer_search import CandidateSet, find_best_deal
from convoy.spatial.opponent_model.prior import ParticleArray
from convoy.terrain.visibility.ray_casting import compute_distance

DEAL_JOIN_INDEX, DEAL_SPLIT_INDEX, DEAL_MEETING_TIME = range(3)


class OpponentRouteEstimate(NamedTuple):
    """Approximate opponent route lengths to the points of a `CandidateSet`.

    A particle's route length is its Euclidean distance plus the detour of the highest-weight
    particle. Exact routes for all particles would take ten times as long.
    """

    join_detours: Vector
    split_detours: Vector
    #: The opponent's earliest departure time, including an error margin.
    departure_time: float


@jit_inline
def estimate_arrival_time(
    particle: Any, candidates: CandidateSet, route_estimate: OpponentRouteEstimate, join_index: int
) -> float:
    length = compute_distance(
        (particle.x, particle.y), (candidates.joins[join_index, 0], candidates.joins[join_index, 1])
    )
    return float(
        route_estimate.departure_time
        + (length + route_estimate.join_detours[join_index]) * (1 / particle.speed)
    )


@jit_inline
def estimate_remaining_time(
    particle: Any, candidates: CandidateSet, route_estimate: OpponentRouteEstimate, split_index: int
) -> float:
    destination = particle.destination_x, particle.destination_y
    length = compute_distance(
        destination, (candidates.splits[split_index, 0], candidates.splits[split_index, 1])
    )
    return float((length + route_estimate.split_detours[split_index]) * (1 / particle.speed))


@jit_inline
def interpolate_selfishness(particle: Any, quantile: float) -> float:
    min_selfishness, max_selfishness = particle.min_selfishness, particle.max_selfishness
    return float(min_selfishness + quantile * (max_selfishness - min_selfishness))


@jit_inline
def compute_max_acceptable_cost(particle: Any, quantile: float) -> float:
    """Return the maximum cost that `particle` accepts, with λ at `quantile` of its interval."""
    max_gain = particle.conflict_cost - particle.best_cost
    return float(particle.conflict_cost - interpolate_selfishness(particle, quantile) * max_gain)


@jit_eager
def find_best_deals(
    candidates: CandidateSet,
    route_estimate: OpponentRouteEstimate,
    particles: ParticleArray,
    quantiles: Vector,
) -> Matrix:
    """Return the result of `find_best_deal` for each particle, in `DEAL_*` columns."""
    deals = np.empty((len(particles), 3))
    arrival_times, remaining_times = (
        np.empty(len(candidates.joins)),
        np.empty(len(candidates.splits)),
    )
    for row in range(len(particles)):
        particle = particles[row]
        for join_index in range(len(arrival_times)):
            arrival_times[join_index] = estimate_arrival_time(
                particle, candidates, route_estimate, join_index
            )
        for split_index in range(len(remaining_times)):
            remaining_times[split_index] = estimate_remaining_time(
                particle, candidates, route_estimate, split_index
            )
        deal = find_best_deal(
            candidates,
            arrival_times,
            remaining_times,
            compute_max_acceptable_cost(particle, quantiles[row]),
        )
        (
            deals[row, DEAL_JOIN_INDEX],
            deals[row, DEAL_SPLIT_INDEX],
            deals[row, DEAL_MEETING_TIME],
        ) = deal
    return deals
