"""Particle filter kernels: the prediction and sensor models, and resampling (section 6.1)."""

import math
from typing import Annotated, Any, Final

import numba
import numpy as np
from numpy.typing import NDArray

from convoy.jit import Indices, Matrix, Vector, jit_eager, jit_eager_no_refcount, jit_inline
from convoy.settings.games import Point
from convoy.spatial.costs import compute_deal_cost
from convoy.spatial.opponent_model.prior import (
    LATENT_COUNT,
    LATENT_DESTINATION_DISTANCE,
    LATENT_SLACK,
    LATENT_SOURCE_ANGLE,
    STAND_STILL_OPTIMISM,
    STRATEGY_ET,
    STRATEGY_MCS,
    STRATEGY_UC,
    FirstObservation,
    ParticleArray,
    initialize_particle,
    update_particle_route,
)
from convoy.terrain.visibility.ray_casting import (
    VisibilityGraph,
    compute_distance,
    has_line_of_sight,
    interpolate_point,
)
from convoy.terrain.visibility.shortest_paths import compute_path_length, find_next_waypoint

_OFFER_DTYPE: Final = np.dtype(
    [
        (field, float)
        for field in ("join_x", "join_y", "join_time", "split_x", "split_y", "split_time")
    ]
)
#: A received offer; the own offer that the opponent rejected, and its convoy speed (infinite if no
#: offer was sent); and the likelihood ratio of the received points, MCS to other strategies.
OBSERVATION_DTYPE: Final = np.dtype(
    [
        ("offer_time", float),
        ("opponent_offer", _OFFER_DTYPE),
        ("own_offer", _OFFER_DTYPE),
        ("own_convoy_speed", float),
        ("mcs_likelihood_ratio", float),
    ]
)
ObservationArray = Annotated[NDArray[np.void], numba.from_dtype(OBSERVATION_DTYPE)[::1]]

#: The likelihood of an offer from a particle that would have accepted or quit instead.
MIN_LIKELIHOOD: Final = 0.02
#: The expected error of a meeting time, as a fraction of the time to travel the span.
TIMING_ERROR_SCALE: Final = 5e-5
#: The maximum distance between an ET offer's utility and λ, when λ is the binding constraint.
ET_UTILITY_MARGIN: Final = 0.08
#: The width of the utility range of an offer from an unknown strategy.
DEFAULT_UTILITY_SPREAD: Final = 0.3
#: The latent variables that a proposal perturbs. Those that determine the trip are oversampled.
PROPOSAL_LATENT_INDICES: Final = (
    *range(LATENT_COUNT),
    *(LATENT_DESTINATION_DISTANCE, LATENT_SLACK, LATENT_SOURCE_ANGLE) * 3,
)


@jit_inline
def _advance_particle(
    solo_graph: VisibilityGraph, particle: Any, target: Point, time: float
) -> None:
    """Advance `particle` to `time` with a single blended step of the meta-strategy."""
    step_length = (time - particle.time) * particle.speed
    position, waypoint = (particle.x, particle.y), (particle.waypoint_x, particle.waypoint_y)
    if particle.optimism != STAND_STILL_OPTIMISM and step_length > 0:
        target = find_next_waypoint(solo_graph, position, target)[0]
        optimistic_point = interpolate_point(
            position, target, step_length / max(compute_distance(position, target), step_length)
        )
        pessimistic_point = interpolate_point(
            position,
            waypoint,
            step_length / max(compute_distance(position, waypoint), step_length),
        )
        if has_line_of_sight(
            solo_graph,
            position,
            interpolate_point(pessimistic_point, optimistic_point, particle.optimism),
        ):
            position = interpolate_point(pessimistic_point, optimistic_point, particle.optimism)
    (particle.x, particle.y), particle.time = position, time
    particle.conflict_cost = (
        time
        + (compute_distance(position, waypoint) + particle.length_after_waypoint) / particle.speed
    )
    if compute_distance(position, waypoint) < step_length:
        update_particle_route(solo_graph, particle)


@jit_inline
def _evaluate_offer(
    solo_graph: VisibilityGraph, particle: Any, offer: Any, convoy_saving: float
) -> tuple[float, float]:
    """Return the utility of `offer` for `particle`, and the particle's slack at the join point."""
    position, destination = (
        (particle.x, particle.y),
        (particle.destination_x, particle.destination_y),
    )
    remaining_time = (
        compute_path_length(solo_graph, (offer.split_x, offer.split_y), destination)
        / particle.speed
    )
    cost = compute_deal_cost(offer.join_time, offer.split_time, remaining_time, convoy_saving)
    arrival_time = (
        particle.time
        + compute_path_length(solo_graph, position, (offer.join_x, offer.join_y)) / particle.speed
    )
    max_gain = particle.conflict_cost - particle.best_cost
    utility = (
        (particle.conflict_cost - cost) / max_gain if max_gain > 100 * solo_graph.epsilon else -1.0
    )
    return (utility if utility > -1 else -1.0), offer.join_time - arrival_time


@jit_inline
def _constrain_selfishness(particle: Any, lower_bound: float, upper_bound: float) -> float:
    """Intersect the particle's λ interval with [`lower_bound`, `upper_bound`].

    Return the prior probability of the intersection, at least `MIN_LIKELIHOOD`.
    """
    new_min, new_max = (
        max(particle.min_selfishness, lower_bound),
        min(particle.max_selfishness, upper_bound),
    )
    probability = max(new_max - new_min, 0.0) / (
        particle.max_selfishness - particle.min_selfishness
    )
    if new_max < new_min + 1e-3:  # the interval is empty, so assume that the opponent changed λ
        new_max = min(max(new_max, 1e-3), 1.0)
        new_min = max(min(new_min, new_max - 0.1), 0.0)
    particle.min_selfishness, particle.max_selfishness = new_min, new_max
    return float(max(probability, MIN_LIKELIHOOD))


@jit_inline
def _compute_slack_density(slack: float, zero_slack_probability: float) -> float:
    """Return the density of `slack` under a mixture of zero slack and exponential slack."""
    # The broad Cauchy component guides Metropolis proposals toward the narrow component.
    narrow_scale, broad_scale = TIMING_ERROR_SCALE, 30 * TIMING_ERROR_SCALE
    zero_slack_density = (
        narrow_scale / (narrow_scale**2 + slack**2) + broad_scale / (broad_scale**2 + slack**2)
    ) / (2 * math.pi)
    positive_slack_density = 30 * math.exp(-30 * slack) if slack > -TIMING_ERROR_SCALE else 0.0
    return (
        zero_slack_probability * zero_slack_density
        + (1 - zero_slack_probability) * positive_slack_density
        + 1e-6
    )


@jit_inline
def _apply_observation(
    solo_graph: VisibilityGraph,
    first_observation: FirstObservation,
    observations: ObservationArray,
    observation_index: int,
    particle: Any,
) -> None:
    """Advance `particle` to the observation's offer time, and update its log-likelihood."""
    observation, previous_offer = (
        observations[observation_index],
        observations[max(observation_index - 1, 0)].opponent_offer,
    )
    _advance_particle(
        solo_graph, particle, (previous_offer.join_x, previous_offer.join_y), observation.offer_time
    )
    lower_bound, likelihood = 0.0, 1.0
    if observation.own_convoy_speed <= particle.speed * (1 + 1e-6):
        rejected_utility, slack = _evaluate_offer(
            solo_graph, particle, observation.own_offer, first_observation.convoy_saving
        )
        lower_bound = rejected_utility - 0.002 if slack >= 0 else 0.0
    utility, slack = _evaluate_offer(
        solo_graph, particle, observation.opponent_offer, first_observation.convoy_saving
    )
    slack -= first_observation.offer_binding_time
    if observation_index == 0:
        particle.slack = slack if particle.strategy_type == STRATEGY_MCS else 0.0
    else:
        slack_residual = (slack - particle.slack) * particle.speed / first_observation.span
        likelihood *= _compute_slack_density(
            slack_residual, 0.98 if particle.strategy_type == STRATEGY_MCS else 0.6
        )
    if particle.strategy_type == STRATEGY_MCS:
        likelihood *= observation.mcs_likelihood_ratio
    elif particle.strategy_type == STRATEGY_UC:
        band_width = particle.concession + 0.01
        utility_residual = (
            utility - 1 + (observation_index + 0.5) * particle.concession
        ) / band_width
        likelihood *= (
            math.exp(-(utility_residual**2)) * DEFAULT_UTILITY_SPREAD / band_width + MIN_LIKELIHOOD
            if observation_index
            else 1.0
        )
    elif particle.strategy_type == STRATEGY_ET and lower_bound > 0:
        lower_bound = max(lower_bound, utility - ET_UTILITY_MARGIN)
        likelihood *= DEFAULT_UTILITY_SPREAD / ET_UTILITY_MARGIN
    likelihood *= _constrain_selfishness(particle, lower_bound, utility + 0.002)
    particle.log_likelihood += math.log(likelihood) if utility > -0.1 else -20.0


@jit_inline
def _replay_observations(
    solo_graph: VisibilityGraph,
    convoy_graph: VisibilityGraph,
    first_observation: FirstObservation,
    observations: ObservationArray,
    latent_uniforms: Vector,
    particle: Any,
) -> None:
    initialize_particle(solo_graph, convoy_graph, first_observation, latent_uniforms, particle)
    for observation_index in range(len(observations)):
        _apply_observation(solo_graph, first_observation, observations, observation_index, particle)


@jit_eager_no_refcount
def update_weights(
    solo_graph: VisibilityGraph,
    convoy_graph: VisibilityGraph,
    first_observation: FirstObservation,
    observations: ObservationArray,
    latent_uniforms: Matrix,
    particles: ParticleArray,
    weights: Vector,
) -> float:
    """Apply the last of `observations` to `weights`, and return the effective sample size."""
    observation_index, total_weight = len(observations) - 1, 0.0
    for index in range(len(particles)):
        particle = particles[index]
        previous_log_likelihood = particle.log_likelihood if observation_index else 0.0
        if observation_index == 0:
            initialize_particle(
                solo_graph, convoy_graph, first_observation, latent_uniforms[index], particle
            )
        _apply_observation(solo_graph, first_observation, observations, observation_index, particle)
        weights[index] *= math.exp(particle.log_likelihood - previous_log_likelihood)
        total_weight += weights[index]
    squared_weight_sum = 0.0
    for index in range(len(particles)):
        weights[index] /= total_weight
        squared_weight_sum += weights[index] ** 2
    return 1 / squared_weight_sum


@jit_eager
def resample_stratified(weights: Vector, draws: Vector) -> Indices:
    """Return one particle index from each of `len(draws)` equal strata of cumulative weight."""
    sampled_indices = np.empty(len(draws), np.int64)
    index, cumulative_weight = 0, weights[0]
    for stratum in range(len(draws)):
        while (
            cumulative_weight < (stratum + draws[stratum]) / len(draws) and index < len(weights) - 1
        ):
            index += 1
            cumulative_weight += weights[index]
        sampled_indices[stratum] = index
    return sampled_indices


@jit_eager_no_refcount
def rejuvenate_particles(
    solo_graph: VisibilityGraph,
    convoy_graph: VisibilityGraph,
    first_observation: FirstObservation,
    observations: ObservationArray,
    latent_uniforms: Matrix,
    particles: ParticleArray,
    proposal_buffer: ParticleArray,
    draws: Matrix,
) -> None:
    """Apply the paper's noise ξ, which diversifies the duplicates created by resampling.

    Each particle uses a row of four `draws` to perturb one latent variable. The Metropolis
    acceptance rule preserves the posterior distribution.
    """
    proposal = proposal_buffer[0]
    for index in range(len(particles)):
        index_draw, scale_draw, offset_draw, acceptance_draw = (
            draws[index, 0],
            draws[index, 1],
            draws[index, 2],
            draws[index, 3],
        )
        latent_index = PROPOSAL_LATENT_INDICES[int(index_draw * len(PROPOSAL_LATENT_INDICES))]
        previous_value = latent_uniforms[index, latent_index]
        proposal_width = (
            1.0 if latent_index == LATENT_DESTINATION_DISTANCE else min(2 * 0.01**scale_draw, 1.0)
        )
        latent_uniforms[index, latent_index] = (
            previous_value + 1 + (offset_draw - 0.5) * proposal_width
        ) % 1
        _replay_observations(
            solo_graph,
            convoy_graph,
            first_observation,
            observations,
            latent_uniforms[index],
            proposal,
        )
        if acceptance_draw < math.exp(proposal.log_likelihood - particles[index].log_likelihood):
            particles[index] = proposal
        else:
            latent_uniforms[index, latent_index] = previous_value
