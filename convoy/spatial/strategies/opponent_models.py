"""The built-in opponent models of a traveller."""

lazy import numpy as np

from convoy.settings.components import parameter
from convoy.spatial.components import TravellerOpponentModel
from convoy.spatial.offer import Offer
lazy from convoy.spatial.opponent_model.particle_filter import ParticleFilter, ParticleSnapshot
lazy from convoy.spatial.opponent_model.planning import LookaheadPlanner
lazy from convoy.spatial.opponent_model.trip_estimate import TripEstimate
lazy from convoy.spatial.state import TravellerState

MAX_PARTICLE_COUNT = 100_000


class EmptyModel(TravellerOpponentModel):
    """Learns nothing. The default if no component reads an opponent model."""

    name = "none"


class TripModel(TravellerOpponentModel):
    """Estimates the opponent's trip and λ from its position, its heading and its offers."""

    name = "trip"
    particles: int = parameter(
        200, "Number of hypotheses about the opponent", ge=10, le=MAX_PARTICLE_COUNT
    )

    def start(self, me: TravellerState) -> None:
        #: Whether the bidder makes the planned offers, so that the acceptor may assume them.
        self.is_plan_followed = False
        self._planner: LookaheadPlanner | None = None

    def update(self, me: TravellerState, offer: Offer) -> None:
        if self._planner is not None:
            self._planner.estimate.observe_offer(offer)

    def get_planner(self, me: TravellerState) -> LookaheadPlanner:
        """Return this negotiation's planner, whose `estimate` is the opponent's trip."""
        if self._planner is None:
            estimate = TripEstimate(me, me.partner_position, me.partner_heading)
            for offer in me.received:
                estimate.observe_offer(offer)
            self._planner = LookaheadPlanner(estimate, self.particles, me.alternative_gain)
        return self._planner

    def take_snapshot(self, me: TravellerState) -> ParticleSnapshot | None:
        if not me.received:
            return None
        trips = self.get_planner(me).estimate.predict_trips(me.time)
        return ParticleSnapshot(
            np.array([trip.position for trip in trips]),
            np.array([trip.destination for trip in trips]),
            np.full(len(trips), 1 / len(trips)),
            np.zeros(len(trips), np.int64),
            -1,
        )


class ParticleFilterModel(TripModel):
    """Adds the paper's particle filter, which uses only the offers, to the `trip` model."""

    name = "particle-filter"

    def start(self, me: TravellerState) -> None:
        super().start(me)
        self.particle_filter = ParticleFilter(me, me.pool, self.rng, self.particles)

    def update(self, me: TravellerState, offer: Offer) -> None:
        super().update(me, offer)
        self.particle_filter.process_new_offers()

    def take_snapshot(self, me: TravellerState) -> ParticleSnapshot | None:
        return self.particle_filter.take_snapshot()
