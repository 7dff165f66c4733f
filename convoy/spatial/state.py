"""The `me` argument of a traveller's strategies: the trip state, offer pool and opponent model."""

from typing import Any

from convoy.settings.games import Point, SpatialGameSettings, TravellerSettings
from convoy.spatial.trip_sampling import Trip
from convoy.spatial.trip_state import TripState
from convoy.terrain.map import Map

# This module compiles kernels on import, and not every strategy needs it.
lazy from convoy.spatial.offer_pool import OfferPool


class TravellerState(TripState):
    """A `TripState` with the objects that a traveller's components share."""

    __slots__ = (
        "_pool",
        "alternative_gain",
        "opponent_model",
        "partner_heading",
        "partner_position",
    )

    #: The traveller's `TravellerOpponentModel`.
    opponent_model: Any
    #: The partner's position and unit heading at the start of this negotiation.
    partner_position: Point
    partner_heading: Point
    #: The estimated cost saving with the best other neighbour, or 0 if there is no estimate.
    alternative_gain: float

    def __init__(
        self,
        game_settings: SpatialGameSettings,
        traveller_settings: TravellerSettings,
        terrain: Map,
        trip: Trip,
        offer_binding_time: float,
    ) -> None:
        super().__init__(game_settings, traveller_settings, terrain, trip, offer_binding_time)
        self._pool: OfferPool | None = None

    @property
    def pool(self) -> OfferPool:
        """The offers at the candidate points of this trip."""
        if self._pool is None:
            self._pool = OfferPool(self)
        return self._pool
