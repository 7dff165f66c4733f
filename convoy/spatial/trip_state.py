"""A traveller's position, clock and cost model, without the offer pool and opponent model."""

import math
from collections.abc import Sequence

from convoy.protocol.participant import AgentState
from convoy.settings.games import Point, SpatialGameSettings, TravellerSettings, compute_span
from convoy.spatial.costs import (
    compute_earliest_meeting_time,
    compute_offer_cost,
    find_ideal_points,
)
from convoy.spatial.offer import Offer
from convoy.spatial.trip_sampling import Trip
from convoy.terrain.map import Map
from convoy.terrain.visibility.packed_graph import (
    advance_along_packed_path,
    compute_packed_path_length,
)


class TripState(AgentState[Offer]):
    """A traveller's private state. A strategy may set `selfishness` and `optimism` at any time."""

    __slots__ = (
        "_convoy_graph",
        "_convoy_length",
        "_solo_graph",
        "best_cost",
        "conflict_cost",
        "convoy_saving",
        "convoy_speed",
        "destination",
        "ideal_places",
        "initial_max_gain",
        "map",
        "negotiation_start_length",
        "negotiation_start_position",
        "negotiation_start_time",
        "optimism",
        "position",
        "selfishness",
        "source",
        "span",
        "speed",
        "time",
        "tolerance",
        "turn",
        "wait",
    )

    #: The join and split points of the ideal route at the start of this negotiation.
    ideal_places: tuple[Point, Point]
    #: The minimum of `speed` and the opponent's speed as inferred from offers (section 5.2).
    convoy_speed: float

    def __init__(
        self,
        game_settings: SpatialGameSettings,
        traveller_settings: TravellerSettings,
        terrain: Map,
        trip: Trip,
        offer_binding_time: float,
    ) -> None:
        self.map = terrain
        self._solo_graph = terrain.solo_router.packed_graph
        self._convoy_graph = terrain.convoy_router.packed_graph
        self.convoy_saving = game_settings.convoy_saving
        self.rounds = game_settings.rounds
        self.turn = game_settings.turn
        #: The duration for which an offer binds its sender: 0 unless the channel is slow or lossy.
        self.wait = offer_binding_time
        self.source = self.position = trip.source
        self.destination = trip.destination
        self.speed = traveller_settings.speed
        #: The length scale of the default pace, meeting time step and arrival margin.
        self.span = compute_span(trip.ideal_length / (1 - self.convoy_saving), trip.solo_length)
        #: λ, the minimum utility to offer or accept, and γ, the weight of a step toward the join
        #: point.
        self.selfishness, self.optimism = (
            traveller_settings.selfishness,
            traveller_settings.optimism,
        )
        self.time = 0.0
        #: A position, and the result of `get_convoy_length` there.
        self._convoy_length: tuple[Point | None, float] = None, math.nan
        #: The time, the position and the solo route length at the start of this negotiation.
        self.negotiation_start_time = 0.0
        self.negotiation_start_position = trip.source
        self.negotiation_start_length = trip.solo_length
        #: C_conflict, the solo cost from the current state, and C_best, the ideal cost at time 0.
        self.conflict_cost, self.best_cost = (
            trip.solo_length / traveller_settings.speed,
            trip.ideal_length / traveller_settings.speed,
        )
        self.initial_max_gain = self.conflict_cost - self.best_cost
        #: The absolute tolerance for comparing times and costs.
        self.tolerance = 20 * terrain.epsilon / traveller_settings.speed

    def reset_for_negotiation(self) -> None:
        self.negotiation_start_time = self.time
        self.negotiation_start_position = self.position
        self.negotiation_start_length = (self.conflict_cost - self.time) * self.speed
        self.convoy_speed = self.speed
        self.ideal_places = find_ideal_points(
            self.map, self.convoy_saving, self.position, self.destination
        )

    def infer_convoy_speed(self, offer: Offer) -> None:
        """Update `convoy_speed`. Offers bind, so the speed in `offer` is feasible."""
        length = compute_packed_path_length(self._convoy_graph, offer.join, offer.split)
        duration = offer.split_time - offer.join_time
        if length > 1000 * self.map.epsilon and duration > 0:
            is_at_own_speed = duration <= length / self.speed + self.tolerance
            inferred_speed = self.speed if is_at_own_speed else length / duration
            self.convoy_speed = (
                inferred_speed
                if len(self.received) == 1
                else max(inferred_speed, self.convoy_speed)
            )

    def cost(self, offer: Offer) -> float:
        """Return the cost of `offer` (equation 1).

        Args:
            offer: The offer to evaluate from the current position and time.

        Returns:
            The cost, or infinity if a point is unreachable by its time at `speed`.
        """
        join, join_time, split, split_time, _, _ = offer
        return compute_offer_cost(
            self._solo_graph,
            self._convoy_graph,
            self.position,
            self.destination,
            join,
            join_time,
            split,
            split_time,
            self.time,
            self.speed,
            self.convoy_saving,
            self.tolerance,
        )

    def convert_utility_to_cost(self, utility: float) -> float:
        """Return the cost that corresponds to `utility` at the current `conflict_cost`."""
        return self.conflict_cost - utility * (self.conflict_cost - self.best_cost)

    def utility(self, offer: Offer) -> float:
        """Return the utility of `offer` (equation 2).

        Args:
            offer: The offer to evaluate from the current position and time.

        Returns:
            The utility: 0 at `conflict_cost`, 1 at `best_cost`, and −∞ if `offer` is infeasible.
        """
        max_gain = self.conflict_cost - self.best_cost
        return (self.conflict_cost - self.cost(offer)) / max(max_gain, self.tolerance)

    def reaches(self, offer: Offer, utility: float) -> bool:
        """Compare the utility of `offer` with a threshold.

        Args:
            offer: The offer to evaluate.
            utility: The threshold.

        Returns:
            Whether the offer's utility is at least `utility`, within `tolerance`.
        """
        return self.cost(offer) <= self.convert_utility_to_cost(utility) + self.tolerance

    def get_convoy_length(self) -> float:
        """Return the length of the convoy route from `position` to `destination`."""
        if self._convoy_length[0] != self.position:
            length = compute_packed_path_length(self._convoy_graph, self.position, self.destination)
            self._convoy_length = self.position, length
        return self._convoy_length[1]

    def can_gain_from_convoy(self) -> bool:
        """Return whether an ideal convoy from `position` saves cost and satisfies `selfishness`."""
        length = self.get_convoy_length()
        cost = self.time + length * (1 - self.convoy_saving) / self.speed
        satisfies_selfishness = (
            cost <= self.convert_utility_to_cost(self.selfishness) + self.tolerance
        )
        return satisfies_selfishness and cost < self.conflict_cost - 10 * self.tolerance

    def travel_time(self, place: Sequence[float]) -> float:
        """Return the solo travel time from `position` to a point.

        Args:
            place: The (x, y) point to travel to.

        Returns:
            The route length divided by `speed`, or infinity if no route exists.
        """
        return (
            compute_packed_path_length(self._solo_graph, self.position, (place[0], place[1]))
            / self.speed
        )

    def toward(self, start: Point, end: Point, length: float) -> Point:
        """Advance along the solo route from `start` to `end`.

        Args:
            start: The first point of the route.
            end: The last point of the route.
            length: The distance to advance.

        Returns:
            The point at distance `length` along the route, or `end` if the route is shorter.
        """
        return advance_along_packed_path(self._solo_graph, start, end, length)

    def offer(
        self,
        join: Sequence[float],
        split: Sequence[float],
        slack: float = 0.0,
        not_before: float = -math.inf,
    ) -> Offer:
        """Build an offer with the earliest feasible meeting time.

        Args:
            join: The point where the convoy forms.
            split: The point where the convoy splits.
            slack: The time added to the earliest meeting time.
            not_before: A lower bound on the meeting time.

        Returns:
            An offer in which the convoy travels at `convoy_speed`.
        """
        join, split = (join[0], join[1]), (split[0], split[1])
        current_time, offer_binding_time = self.time, self.wait
        route_length = compute_packed_path_length(self._solo_graph, self.position, join)
        join_time = (
            compute_earliest_meeting_time(
                route_length, self.speed, current_time, offer_binding_time
            )
            + slack
        )
        if join_time < not_before:
            join_time = not_before
        split_time = (
            join_time
            + compute_packed_path_length(self._convoy_graph, join, split) / self.convoy_speed
        )
        # tuple.__new__ avoids the overhead of Offer's Python-level constructor.
        return tuple.__new__(
            Offer,
            (
                join,
                join_time,
                split,
                split_time,
                current_time,
                current_time + offer_binding_time / 2,
            ),
        )

    def ideal_offer(self, slack: float = 0.0) -> Offer:
        """Build the offer that joins and splits at `ideal_places`.

        Args:
            slack: The time added to the earliest meeting time.

        Returns:
            The offer with the highest utility for this traveller, if `slack` is 0.
        """
        return self.offer(*self.ideal_places, slack)
