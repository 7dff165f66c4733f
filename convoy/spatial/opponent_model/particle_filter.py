"""The particle filter over the opponent's state, shared by a traveller's components."""

import math
from typing import Any, NamedTuple

import numpy as np

from convoy.jit import Indices, Matrix, Vector
from convoy.settings.games import Point
from convoy.spatial.offer import Offer
from convoy.spatial.offer_pool import OfferPool
from convoy.spatial.offer_search import CandidateSet
from convoy.spatial.opponent_model.filter_steps import (
    OBSERVATION_DTYPE,
    ObservationArray,
    rejuvenate_particles,
    resample_stratified,
    update_weights,
)
from convoy.spatial.opponent_model.prediction import OpponentRouteEstimate
from convoy.spatial.opponent_model.prior import LATENT_COUNT, PARTICLE_DTYPE, FirstObservation
from convoy.spatial.trip_state import TripState
from convoy.terrain.candidate_points import POINTS_PER_SPAN
from convoy.terrain.visibility.ray_casting import VisibilityGraph

#: Rejuvenation replays all observations, so it stops after this offer count to keep cost linear.
MAX_REJUVENATION_OFFERS = 30
#: The number of Metropolis steps per particle after resampling.
REJUVENATION_SWEEP_COUNT = 2
#: The margin on the opponent's arrival time, in meeting time steps: 1 for the paper's trips.
ARRIVAL_MARGIN_FRACTION = 1 / 5
#: Under the prior, the opponent's destination is within this fraction of the span of its first
#: split point, or as far from it as the traveller's own destination if that is farther.
DESTINATION_SPAN_FRACTION = 0.3


class ParticleSnapshot(NamedTuple):
    """A copy of the particles for visualization."""

    positions: Matrix
    destinations: Matrix
    weights: Vector
    #: Each particle's cluster (−1 if the particle allows no deal), and the selected cluster.
    cluster_labels: Indices
    selected_cluster: int


class ParticleFilter:
    first_observation: FirstObservation

    def __init__(
        self, me: TripState, pool: OfferPool, rng: np.random.Generator, particle_count: int
    ) -> None:
        self.me = me
        self.pool = pool
        self.rng = rng
        self.latent_uniforms = rng.random((particle_count, LATENT_COUNT))
        self.particles = np.empty(particle_count, PARTICLE_DTYPE)
        self.weights = np.full(particle_count, 1 / particle_count)
        self.received_count = 0
        #: The maximum distance that the opponent moved its join and split point in one offer.
        self.max_concession_distances = [0.0, 0.0]
        #: The cluster labels and the selected cluster, if computed since the last offer.
        self.clustering: tuple[Indices, int] | None = None
        self._observations = np.empty(8, OBSERVATION_DTYPE)
        self._proposal_buffer = np.empty(1, PARTICLE_DTYPE)

    def process_new_offers(self) -> None:
        me = self.me
        while self.received_count < len(me.received):
            if self.received_count == 0:
                self.first_observation = _build_first_observation(me)
            if self.received_count == len(self._observations):
                self._observations = np.concatenate([self._observations, self._observations])
            self._observations[self.received_count] = self._build_observation(self.received_count)
            self.received_count += 1
            self.clustering = None
            graphs = me.map.solo_router.graph, me.map.convoy_router.graph
            model_inputs = (
                *graphs,
                self.first_observation,
                self._observations[: self.received_count],
            )
            particle_count = len(self.weights)
            effective_count = update_weights(
                *model_inputs, self.latent_uniforms, self.particles, self.weights
            )
            if effective_count < particle_count / 2:
                self._resample_particles(model_inputs)

    def _resample_particles(
        self,
        model_inputs: tuple[VisibilityGraph, VisibilityGraph, FirstObservation, ObservationArray],
    ) -> None:
        particle_count = len(self.weights)
        sampled_indices = self.sample_indices(particle_count)
        self.latent_uniforms = self.latent_uniforms.take(sampled_indices, 0)
        self.particles = self.particles.take(sampled_indices)
        self.weights.fill(1 / particle_count)
        if self.received_count <= MAX_REJUVENATION_OFFERS:
            for _ in range(REJUVENATION_SWEEP_COUNT):
                draws = self.rng.random((particle_count, 4))
                rejuvenate_particles(
                    *model_inputs,
                    self.latent_uniforms,
                    self.particles,
                    self._proposal_buffer,
                    draws,
                )

    def _build_observation(self, offer_index: int) -> tuple[Any, ...]:
        me = self.me
        opponent_offer = me.received[offer_index]
        if offer_index == 0 and not me.opens:
            return (
                opponent_offer.made,
                _flatten_offer(opponent_offer),
                _flatten_offer(opponent_offer),
                math.inf,
                1.0,
            )
        own_offer = me.sent[offer_index if me.opens else offer_index - 1]
        duration = max(own_offer.split_time - own_offer.join_time, me.tolerance)
        speed = (
            me.map.convoy_router.compute_route_length(own_offer.join, own_offer.split) / duration
        )
        mcs_likelihood_ratio = (
            self._compute_mcs_likelihood_ratio(
                me.received[offer_index - 1], opponent_offer, own_offer
            )
            if offer_index
            else 1.0
        )
        return (
            opponent_offer.made,
            _flatten_offer(opponent_offer),
            _flatten_offer(own_offer),
            speed,
            mcs_likelihood_ratio,
        )

    def _compute_mcs_likelihood_ratio(
        self, previous_offer: Offer, new_offer: Offer, own_offer: Offer
    ) -> float:
        """Return the likelihood ratio, MCS to other strategies, of the points in `new_offer`.

        MCS moves the points of `previous_offer` toward those of `own_offer` at a constant pace.
        """
        me = self.me
        deviation = 0.0
        for endpoint_index, field in enumerate(("join", "split")):
            start, point, target = (
                getattr(offer, field) for offer in (previous_offer, new_offer, own_offer)
            )
            self.max_concession_distances[endpoint_index] = max(
                self.max_concession_distances[endpoint_index],
                me.map.solo_router.compute_route_length(start, point),
            )
            deviation += math.dist(
                point, me.toward(start, target, self.max_concession_distances[endpoint_index])
            )
        return 5 * math.exp(-((10 * POINTS_PER_SPAN * deviation / me.span) ** 2)) + 0.001

    def sample_indices(self, count: int) -> Indices:
        return resample_stratified(self.weights, self.rng.random(count))

    def sample_quantiles(self, count: int) -> Vector:
        """Return `count` quantiles for the λ intervals, from a golden-ratio sequence in [0, 1)."""
        return (self.rng.random() + np.arange(count) * 0.6180339887498949) % 1

    def estimate_opponent_routes(self, candidates: CandidateSet) -> OpponentRouteEstimate:
        me = self.me
        max_weight_particle = self.particles[self.weights.round(9).argmax()]
        point = max_weight_particle["x"], max_weight_particle["y"]
        destination = max_weight_particle["destination_x"], max_weight_particle["destination_y"]
        join_detours = self.pool.compute_detours(point, candidates.join_indices)
        split_detours = self.pool.compute_detours(destination, candidates.split_indices)
        margin = ARRIVAL_MARGIN_FRACTION * self.pool.meeting_time_step
        return OpponentRouteEstimate(join_detours, split_detours, me.time + me.wait / 2 + margin)

    def take_snapshot(self) -> ParticleSnapshot | None:
        if not self.received_count:
            return None
        particles = self.particles
        positions = np.column_stack([particles["x"], particles["y"]])
        destinations = np.column_stack([particles["destination_x"], particles["destination_y"]])
        cluster_labels, selected_cluster = self.clustering or (
            np.zeros(len(particles), np.int64),
            -1,
        )
        return ParticleSnapshot(
            positions, destinations, self.weights.copy(), cluster_labels, selected_cluster
        )


def _flatten_offer(offer: Offer) -> tuple[float, ...]:
    return *offer.join, offer.join_time, *offer.split, offer.split_time


def _build_first_observation(me: TripState) -> FirstObservation:
    first_offer = me.received[0]
    route = me.map.convoy_router.find_route(first_offer.join, first_offer.split)
    duration = first_offer.split_time - first_offer.join_time
    speed = route.length / duration if route.length > 1000 * me.map.epsilon else me.speed
    # A responder's convoy speed is capped by the opener's, so it may be only a lower bound.
    is_speed_exact = not me.opens or speed < me.speed * (1 - 1e-6)
    return FirstObservation(
        first_offer.join,
        first_offer.join_time,
        first_offer.split,
        _compute_angle(route.places[1], route.places[0]),
        _compute_angle(route.places[-2], route.places[-1]),
        speed,
        is_speed_exact,
        not me.opens,
        me.negotiation_start_time,
        me.turn,
        me.wait,
        me.convoy_saving,
        me.span,
        max(DESTINATION_SPAN_FRACTION * me.span, math.dist(first_offer.split, me.destination)),
    )


def _compute_angle(start: Point, end: Point) -> float:
    return math.atan2(end[1] - start[1], end[0] - start[0])
