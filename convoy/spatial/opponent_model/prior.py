"""The particle record, which is one hypothesis about the opponent, and its prior distribution.

A particle is a deterministic function of latent variables that are uniform on [0, 1) under the
prior, and of the opponent's first offer. Conditioning on that offer avoids sampling trips that are
inconsistent with the offer.
"""

import math
from typing import Annotated, Any, Final, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from convoy.jit import Vector, jit_inline
from convoy.settings.games import Point
from convoy.terrain.visibility.ray_casting import (
    VisibilityGraph,
    find_first_intersection,
    interpolate_point,
)
from convoy.terrain.visibility.shortest_paths import compute_path_length, find_next_waypoint

PARTICLE_DTYPE: Final = np.dtype(
    [
        (field, float)
        for group in (
            "strategy_type speed optimism slack concession",
            "source_x source_y destination_x destination_y best_cost",
            # The state at the last offer, including the next waypoint of the solo route.
            "time x y waypoint_x waypoint_y length_after_waypoint conflict_cost",
            # λ is uniform on this interval, which each observation can narrow.
            "min_selfishness max_selfishness",
            "log_likelihood",
        )
        for field in group.split()
    ]
)
ParticleArray = Annotated[NDArray[np.void], numba.from_dtype(PARTICLE_DTYPE)[::1]]

#: Opponent strategy types. `STRATEGY_UNKNOWN` assumes only that offers have a utility of at least
#: λ.
STRATEGY_MCS, STRATEGY_ET, STRATEGY_UC, STRATEGY_UNKNOWN = range(4)
(
    LATENT_STRATEGY,
    LATENT_OPTIMISM,
    LATENT_SLACK,
    LATENT_DESTINATION_DISTANCE,
    LATENT_IDEAL_FIRST_OFFER,
    LATENT_SOURCE_ANGLE,
    LATENT_DESTINATION_ANGLE,
    LATENT_SPEED,
    LATENT_CONCESSION_RATE,
) = range(9)
LATENT_COUNT: Final = 9
STAND_STILL_OPTIMISM: Final = -1.0


class FirstObservation(NamedTuple):
    """The opponent's first offer, and the constants that all particles share."""

    join: Point
    join_time: float
    split: Point
    #: The angles, in radians, that extend the convoy route beyond its join and split points.
    source_angle: float
    destination_angle: float
    #: A lower bound on the opponent's speed, which is exact if `is_speed_exact`.
    min_speed: float
    is_speed_exact: bool
    opponent_opens: bool
    negotiation_start_time: float
    turn: float
    offer_binding_time: float
    convoy_saving: float
    #: The observing traveller's length scale.
    span: float
    #: The maximum distance from `split` to the opponent's destination.
    max_destination_distance: float


@jit_inline
def _rescale_latent(latent_uniforms: Vector, latent_index: int, threshold: float) -> float:
    """Map a latent variable to 0 up to `threshold`, and linearly to 1 above `threshold`."""
    return max(float(latent_uniforms[latent_index]) - threshold, 0.0) / (1 - threshold)


@jit_inline
def _cast_ray(
    solo_graph: VisibilityGraph, start: Point, angle: float, distance: float
) -> tuple[Point, bool]:
    """Return the point at `distance` in direction `angle`, and whether an obstacle is nearer.

    If one is, the point is just before the obstacle.
    """
    end = start[0] + distance * math.cos(angle), start[1] + distance * math.sin(angle)
    fraction = find_first_intersection(solo_graph, start, end)
    return interpolate_point(start, end, min(0.999 * fraction, 1.0)), fraction <= 1


@jit_inline
def _initialize_strategy(
    first_observation: FirstObservation, latent_uniforms: Vector, particle: Any
) -> None:
    strategy_draw, optimism_draw = (
        latent_uniforms[LATENT_STRATEGY],
        latent_uniforms[LATENT_OPTIMISM],
    )
    particle.strategy_type = (
        STRATEGY_MCS
        if strategy_draw < 0.4
        else STRATEGY_ET
        if strategy_draw < 0.55
        else STRATEGY_UC
        if strategy_draw < 0.75
        else STRATEGY_UNKNOWN
    )
    particle.speed = first_observation.min_speed * (
        1
        if first_observation.is_speed_exact
        else 1 + _rescale_latent(latent_uniforms, LATENT_SPEED, 0.6)
    )
    particle.concession = 0.01 * 25 ** latent_uniforms[LATENT_CONCESSION_RATE]
    if optimism_draw < 0.05:
        particle.optimism = STAND_STILL_OPTIMISM
    elif optimism_draw < 0.4:
        particle.optimism = 0.0 if optimism_draw < 0.2 else 0.5
    else:
        particle.optimism = 1 - _rescale_latent(latent_uniforms, LATENT_OPTIMISM, 0.75)
    particle.min_selfishness, particle.max_selfishness = 0.0, 1.0
    particle.slack = 0.0


@jit_inline
def initialize_particle(
    solo_graph: VisibilityGraph,
    convoy_graph: VisibilityGraph,
    first_observation: FirstObservation,
    latent_uniforms: Vector,
    particle: Any,
) -> None:
    """Set `particle` to the state that `latent_uniforms` encode, at the negotiation's start."""
    _initialize_strategy(first_observation, latent_uniforms, particle)
    # As responders, ET and UC adapt even their first offer to the opener's offer.
    is_ideal_offer = latent_uniforms[LATENT_IDEAL_FIRST_OFFER] < 0.9 and (
        first_observation.opponent_opens
        or particle.strategy_type in (STRATEGY_MCS, STRATEGY_UNKNOWN)
    )
    slack = 0.0
    if particle.strategy_type == STRATEGY_MCS or not is_ideal_offer:
        slack_quantile = _rescale_latent(
            latent_uniforms, LATENT_SLACK, 0.25 if particle.strategy_type == STRATEGY_MCS else 0.5
        )
        slack = -math.log1p(-slack_quantile) * first_observation.span / 40 / particle.speed
    source_distance = (
        first_observation.join_time
        - first_observation.negotiation_start_time
        - first_observation.offer_binding_time
        - slack
    ) * particle.speed
    source, destination = first_observation.join, first_observation.split
    particle.log_likelihood = 0.0

    # With a convoy saving, the ideal offer joins at the source and splits at the destination.
    if not (is_ideal_offer and first_observation.convoy_saving):
        angle_range = 0.0 if is_ideal_offer else math.pi
        angle = (
            first_observation.source_angle
            + angle_range * (2 * latent_uniforms[LATENT_SOURCE_ANGLE] - 1) ** 3
        )
        source, is_blocked = _cast_ray(solo_graph, source, angle, max(source_distance, 0.0))
        if is_blocked or source_distance < -particle.speed * first_observation.turn:
            particle.log_likelihood = -4.0
        angle = (
            first_observation.destination_angle
            + angle_range * (2 * latent_uniforms[LATENT_DESTINATION_ANGLE] - 1) ** 3
        )
        distance = (
            latent_uniforms[LATENT_DESTINATION_DISTANCE]
            * first_observation.max_destination_distance
        )
        destination = _cast_ray(solo_graph, destination, angle, distance)[0]
    particle.source_x, particle.source_y = particle.x, particle.y = source
    particle.destination_x, particle.destination_y = destination
    particle.time = first_observation.negotiation_start_time
    ideal_length = (1 - first_observation.convoy_saving) * compute_path_length(
        convoy_graph, source, destination
    )
    particle.best_cost = first_observation.negotiation_start_time + ideal_length / particle.speed
    update_particle_route(solo_graph, particle)


@jit_inline
def update_particle_route(solo_graph: VisibilityGraph, particle: Any) -> None:
    position, destination = (
        (particle.x, particle.y),
        (particle.destination_x, particle.destination_y),
    )
    waypoint, length = find_next_waypoint(solo_graph, position, destination)
    particle.waypoint_x, particle.waypoint_y = waypoint
    particle.length_after_waypoint = length - math.hypot(
        waypoint[0] - position[0], waypoint[1] - position[1]
    )
    particle.conflict_cost = particle.time + length / particle.speed
