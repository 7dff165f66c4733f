"""An estimate of the opponent's trip, from its observed position and heading, and its offers."""

import math

from convoy.settings.games import Point
from convoy.spatial.costs import compute_blended_step, compute_deal_cost
from convoy.spatial.offer import Offer
from convoy.spatial.opponent_model.frontier import RemainingTrip, cast_solo_ray
from convoy.spatial.optimism import find_optimistic_target
from convoy.spatial.trip_state import TripState
from convoy.terrain.visibility.packed_graph import compute_packed_path_length

#: The hypotheses for the opponent's γ. None stands still, which is assumed only on evidence.
OPTIMISM_HYPOTHESES = (0.0, 0.5, 1.0, None)
#: The largest error of a meeting time that supports a hypothesis, in turns.
TIMING_TOLERANCE = 0.02
#: The margin for an error in the position: in turns, and per unit of negotiation time.
MARGIN_TURNS, MARGIN_RATE = 0.5, 0.05
#: The assumed distance from the forest exit to the destination, over the distance to that exit.
FINAL_LEG_FRACTION = 0.3
#: A cooperative offer's meeting time is `turn * (n + PHASE) / SLOTS_PER_TURN` for an integer n.
SLOTS_PER_TURN, PHASE = 64, 0.382


def mark_meeting_time(time: float, turn: float) -> float:
    """Return the first meeting time from `time` on that identifies a cooperative offer."""
    return (math.ceil(time / turn * SLOTS_PER_TURN - PHASE) + PHASE) * turn / SLOTS_PER_TURN


def is_marked_meeting_time(time: float, turn: float) -> bool:
    """Return whether `time` is a result of `mark_meeting_time`."""
    return math.isfinite(time) and abs((time / turn * SLOTS_PER_TURN) % 1 - PHASE) < 1e-6


class TripEstimate:
    """The opponent's position, speed and destination in one negotiation.

    Args:
        me: The state of the estimating traveller.
        position: The opponent's position at the start of the negotiation.
        heading: The unit vector of the opponent's solo route there.
    """

    def __init__(self, me: TripState, position: Point, heading: Point) -> None:
        self.me = me
        self.initial_position, self.heading = position, heading
        #: Both are those of `me` until the first offer. `speed` may be only a lower bound.
        self.speed, self.destination = me.speed, me.destination
        #: Whether the opponent marked its first offer: it plans as `me` does.
        self.is_cooperative = False
        #: The opponent's cost for an ideal convoy, and for the solo route.
        self.best_cost = self.conflict_cost = math.nan
        #: The opponent's cost for each of its offers.
        self.offer_costs: list[float] = []
        self._graph = me.map.solo_router.packed_graph
        self._solo_target = self._cast_ray(position, heading, me.span)
        #: The join and split points of the opponent's last offer.
        self._offered_points = position, position
        #: The position at `_time` under each hypothesis, and the slack that the last offer implies.
        self._time = me.negotiation_start_time
        self._positions = dict.fromkeys(OPTIMISM_HYPOTHESES, position)
        self._slacks = dict.fromkeys(OPTIMISM_HYPOTHESES, 0.0)
        self._plausible_hypotheses: list[float | None] = [0.0]

    def observe_offer(self, offer: Offer) -> None:
        """Update the estimate with the opponent's next offer."""
        is_first = not self.offer_costs
        if is_first:
            self.is_cooperative = is_marked_meeting_time(offer.join_time, self.me.turn)
            self._offered_points = offer.join, offer.split
            if not self.is_cooperative:
                self._plausible_hypotheses = list(OPTIMISM_HYPOTHESES[:-1])
        previous_speed = self.speed
        self._update_speed(offer, is_first)
        if is_first:
            self.destination = self._estimate_destination(offer.split)
        if is_first or self.speed != previous_speed:
            self._update_cost_range()
        if not self.is_cooperative:
            self._update_positions(offer)
        self.offer_costs.append(self.compute_cost(offer))

    def predict_trips(self, time: float) -> list[RemainingTrip]:
        """Return the opponent's remaining trip at `time`, under each plausible hypothesis."""
        me, departure_time = self.me, time
        if self.offer_costs and not self.is_cooperative:
            elapsed_time = time - me.negotiation_start_time
            departure_time += MARGIN_TURNS * me.turn + MARGIN_RATE * elapsed_time
        positions = (self._predict_position(value, time) for value in self._plausible_hypotheses)
        return [
            RemainingTrip(position, self.destination, departure_time, self.speed)
            for position in positions
        ]

    def compute_cost(self, offer: Offer) -> float:
        """Return the opponent's cost for `offer`, assuming that the offer is feasible."""
        length = compute_packed_path_length(self._graph, offer.split, self.destination)
        formula = compute_deal_cost.py_func  # type: ignore[attr-defined]
        return float(
            formula(offer.join_time, offer.split_time, length / self.speed, self.me.convoy_saving)
        )

    def _cast_ray(self, start: Point, direction: Point, length: float) -> Point:
        return cast_solo_ray(self.me.map.solo_router.graph, start, direction, length)

    def _update_speed(self, offer: Offer, is_first: bool) -> None:
        me = self.me
        length = me.map.convoy_router.compute_route_length(offer.join, offer.split)
        duration = offer.split_time - offer.join_time
        if 1000 * me.map.epsilon < length < math.inf and 0 < duration < math.inf:
            self._apply_speed_estimate(length / duration, is_first)
        # A responder offers the slower of the two speeds, so only its timing shows a higher one.
        time_until_join = offer.join_time - me.negotiation_start_time
        if me.opens and me.turn < time_until_join < math.inf:
            length = compute_packed_path_length(self._graph, self.initial_position, offer.join)
            self._apply_speed_estimate(length / time_until_join, False)

    def _apply_speed_estimate(self, speed: float, may_decrease: bool) -> None:
        is_different = speed < math.inf and not math.isclose(speed, self.speed, rel_tol=1e-7)
        if is_different and (may_decrease or speed > self.speed):
            self.speed = speed

    def _estimate_destination(self, split: Point) -> Point:
        me, start = self.me, self.initial_position
        route = me.map.convoy_router.find_route(start, split)
        if not route.places or math.dist(*route.places[-2:]) <= me.map.epsilon:
            return self._solo_target
        if not me.convoy_saving:
            (x, y), length = route.places[-2], math.dist(*route.places[-2:])
            direction = (split[0] - x) / length, (split[1] - y) / length
            return self._cast_ray(split, direction, FINAL_LEG_FRACTION * route.length)
        if compute_packed_path_length(self._graph, start, split) > math.dist(start, split):
            return split
        # The destination is straight ahead. An efficient split leaves the convoy's direction at an
        # angle whose cosine is 1 − `convoy_saving`.
        (x, y), (heading_x, heading_y) = (split[0] - start[0], split[1] - start[1]), self.heading
        cotangent = (1 - me.convoy_saving) / math.sqrt(1 - (1 - me.convoy_saving) ** 2)
        length = x * heading_x + y * heading_y + cotangent * abs(x * heading_y - y * heading_x)
        destination = self._cast_ray(start, self.heading, length)
        return destination if math.dist(start, destination) >= 0.999 * length > 0 else split

    def _update_cost_range(self) -> None:
        me, endpoints = self.me, (self.initial_position, self.destination)
        convoy_length = me.map.convoy_router.compute_route_length(*endpoints)
        solo_length = compute_packed_path_length(self._graph, *endpoints)
        start_time = me.negotiation_start_time
        self.best_cost = start_time + (1 - me.convoy_saving) * convoy_length / self.speed
        self.conflict_cost = start_time + solo_length / self.speed

    def _predict_position(self, optimism: float | None, time: float) -> Point:
        position = self._positions[optimism]
        if optimism is None or time <= self._time:
            return position
        target = position
        if optimism:
            target = find_optimistic_target(self.me, position, *self._offered_points)
        length = (time - self._time) * self.speed
        return compute_blended_step(
            self._graph, position, target, self._solo_target, optimism, length
        )[0]

    def _update_positions(self, offer: Offer) -> None:
        """Keep the hypotheses under which the slack of `offer` is zero or unchanged."""
        me, supported_hypotheses = self.me, []
        for optimism in OPTIMISM_HYPOTHESES:
            self._positions[optimism] = position = self._predict_position(optimism, offer.made)
            travel_time = compute_packed_path_length(self._graph, position, offer.join) / self.speed
            slack = offer.join_time - offer.made - me.wait - travel_time
            if min(abs(slack), abs(slack - self._slacks[optimism])) < TIMING_TOLERANCE * me.turn:
                supported_hypotheses.append(optimism)
            self._slacks[optimism] = slack
        previous_hypotheses = self._plausible_hypotheses
        confirmed_hypotheses = [
            optimism for optimism in supported_hypotheses if optimism in previous_hypotheses
        ]
        self._plausible_hypotheses = (
            confirmed_hypotheses or supported_hypotheses or previous_hypotheses
        )
        self._time, self._offered_points = offer.made, (offer.join, offer.split)
