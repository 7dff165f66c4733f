"""The traveller agent, which enforces speed, obstacles and binding offers on any strategy."""

import math
from contextlib import suppress
from typing import Any, Final

from mesa.experimental.continuous_space import ContinuousSpaceAgent

from convoy.protocol.agent import NegotiatingAgent
from convoy.protocol.events import EventPublisher, TravellerMoved
from convoy.settings.games import Point, TravellerSettings
from convoy.settings.scenario import Run
from convoy.spatial.components import PartnerChoice, TravellerAccept, TravellerMove, TravellerOffers
from convoy.spatial.costs import compute_blended_step
from convoy.spatial.offer import Offer
from convoy.spatial.state import TravellerState
from convoy.spatial.trajectory import Trajectory
from convoy.spatial.trip_sampling import Trip
from convoy.terrain.visibility.packed_graph import compute_packed_path_length

NOTHING_TO_GAIN: Final = "nothing to gain"
NO_PARTNER: Final = "no partner"
ARRIVED: Final = "arrived"


class Traveller(NegotiatingAgent, ContinuousSpaceAgent):  # type: ignore[misc]
    """A Mesa agent that negotiates and moves.

    `me` holds the state at the last simulated step. `plan_trajectory` gives later positions.
    """

    me: TravellerState

    def __init__(
        self,
        model: Any,
        run: Run,
        settings: TravellerSettings,
        member: int,
        me: TravellerState,
        trip: Trip,
        publisher: EventPublisher,
    ) -> None:
        ContinuousSpaceAgent.__init__(self, model.space, model)
        self.settings = settings
        self.trip = trip
        self._publisher = publisher
        self._solo_graph = me.map.solo_router.packed_graph
        name = settings.name
        seed_stream = (run.point.seed, run.repeat, "traveller", name, member)
        self.bidder: TravellerOffers = settings.offers.create_component((*seed_stream, "offers"))
        self.acceptor: TravellerAccept = settings.accept.create_component((*seed_stream, "accept"))
        self.movement_strategy: TravellerMove = settings.move.create_component(
            (*seed_stream, "move")
        )
        self.partner_selector: PartnerChoice = settings.partner.create_component(
            (*seed_stream, "partner")
        )
        me.opponent_model = settings.opponent_model.create_component(
            (*seed_stream, "opponent_model")
        )
        components = (
            me.opponent_model,
            self.bidder,
            self.acceptor,
            self.movement_strategy,
            self.partner_selector,
        )
        label = f"{name} {member}" if settings.count > 1 else name
        NegotiatingAgent.__init__(
            self, name, member, label, me, self._propose_offer, self._respond_to_offer, components
        )
        self.default_reason = NO_PARTNER if me.can_gain_from_convoy() else NOTHING_TO_GAIN
        self._has_builtin_bidder = self.bidder.is_builtin()
        self._has_builtin_movement = self.movement_strategy.is_builtin()
        self._pending_offer: Offer | None = None
        #: The cache key `(me.time, is_confirmed)` and the result of `plan_trajectory`.
        self._trajectory_cache: tuple[object, Trajectory] | None = None

    def on_session_start(self, opens: bool) -> None:
        super().on_session_start(opens)
        self._pending_offer = None
        self.me.reset_for_negotiation()

    def on_session_end(self, deal: Offer | None) -> None:
        self._trajectory_cache = None
        super().on_session_end(deal)

    def _propose_offer(self, me: TravellerState) -> Offer | None:
        offer = self.bidder.propose(me)
        if offer is None:
            return None
        if not self._has_builtin_bidder:
            offer = self._normalize_offer(offer)
        cost = me.cost(offer)
        if cost > me.convert_utility_to_cost(me.selfishness) + me.tolerance or cost > 1e300:
            return None
        self._pending_offer = offer
        return offer

    def _normalize_offer(self, offer: Offer) -> Offer:
        """Validate a third-party bidder's `offer`, and set `made` and `accept_by`."""
        if not isinstance(offer, Offer):
            raise TypeError(f"propose returned {offer!r}; return me.offer(join, split) or None")
        me = self.me
        (join_x, join_y), (split_x, split_y) = map(float, offer.join), map(float, offer.split)
        join_time, split_time = float(offer.join_time), float(offer.split_time)
        if any(map(math.isnan, (join_x, join_y, split_x, split_y, join_time, split_time))):
            raise ValueError(f"propose returned {offer!r}; expected no NaN coordinate or time")
        return Offer(
            (join_x, join_y),
            join_time,
            (split_x, split_y),
            split_time,
            me.time,
            me.time + me.wait / 2,
        )

    def _respond_to_offer(self, me: TravellerState, offer: Offer) -> object:
        self._pending_offer = None
        if me.convoy_speed < me.speed or len(me.received) == 1:
            me.infer_convoy_speed(offer)
        me.opponent_model.update(me, offer)
        if self._is_expired(offer) or not self.is_offer_feasible(offer):
            return False
        return self.acceptor.accepts(me, offer)

    def _is_expired(self, offer: Offer) -> bool:
        return self.me.time > offer.accept_by + self.me.turn / 2

    def is_offer_feasible(self, offer: Offer) -> bool:
        return self.me.cost(offer) < math.inf

    def move_one_step(self, time: float) -> None:
        """Move for one step of a negotiation. `time` is the end of the step."""
        me = self.me
        step_length = me.speed * me.turn
        binding_offer = self._pending_offer
        if binding_offer is not None and time > binding_offer.made + me.wait + me.turn / 2:
            binding_offer = None
        if binding_offer is None and me.conflict_cost <= time:
            assert self.session is not None
            self.session.quit_negotiation(self.participant_index, ARRIVED)
            return
        steering = self.movement_strategy.steer(me)
        if not self._has_builtin_movement:
            steering = _normalize_steering(steering)
        target, optimism = steering or (me.position, 1.0)
        if not 0 <= optimism <= 1:
            raise ValueError(f"me.optimism is {optimism!r}; expected a number from 0 to 1")
        graph, position, destination = self._solo_graph, me.position, me.destination
        point, remaining_length = compute_blended_step(
            graph, position, target, destination, optimism, step_length
        )
        if binding_offer is not None:
            slack = (
                binding_offer.join_time
                - time
                - compute_packed_path_length(graph, point, binding_offer.join) / me.speed
            )
            if slack < -me.tolerance / 4:
                point, remaining_length = compute_blended_step(
                    graph, position, binding_offer.join, destination, 1.0, step_length
                )
        self._set_position(point, time)
        me.conflict_cost = time + remaining_length / me.speed

    def advance_to_time(self, time: float) -> None:
        """Advance `me` to `time` along the solo route, which applies between negotiations."""
        me = self.me
        if me.time < time < me.conflict_cost:
            self._set_position(
                me.toward(me.position, me.destination, (time - me.time) * me.speed), time
            )

    def compute_heading(self) -> Point:
        """Return the unit vector along which the solo route leaves `me.position`."""
        me = self.me
        x, y = me.toward(me.position, me.destination, me.speed * me.turn)
        length = math.dist((x, y), me.position) or 1.0
        return (x - me.position[0]) / length, (y - me.position[1]) / length

    def _set_position(self, point: Point, time: float) -> None:
        self.me.position, self.me.time = point, time
        publisher = self._publisher
        if publisher.observers:
            header = publisher.run_id, publisher.clock.step - 1, time, self.label
            publisher.publish_event(TravellerMoved(*header, self.unique_id, point))

    def plan_trajectory(self) -> Trajectory:
        """Return the trajectory from `me.position` to the destination, given the current deal."""
        me, session = self.me, self.session
        cache_key = me.time, session is not None and session.is_confirmed
        if self._trajectory_cache is None or self._trajectory_cache[0] != cache_key:
            trajectory, deal = Trajectory(me.time, me.position), self.deal
            if deal is not None:
                trajectory.append_route(me.map.solo_router, deal.join, me.speed)
                trajectory.append_wait(deal.join_time)
                if self.is_confirmed:
                    trajectory.append_timed_route(me.map.convoy_router, deal.split, deal.split_time)
            trajectory.append_route(me.map.solo_router, me.destination, me.speed)
            self._trajectory_cache = cache_key, trajectory
        return self._trajectory_cache[1]

    def get_position_at(self, time: float) -> Point:
        """Return the position at `time`, which must be at least `me.time`."""
        return (
            self.me.position
            if time == self.me.time
            else self.plan_trajectory().get_position_at(time)
        )

    @property
    def game_time(self) -> float:
        """The simulation time of the traveller's game."""
        return self._publisher.clock.step * self._publisher.turn

    @property
    def arrival_time(self) -> float:
        """The end time of the planned trajectory."""
        me = self.me
        deal: Offer | None = self.deal
        if deal is None:
            return me.conflict_cost
        time, point = deal.join_time, deal.join
        if self.is_confirmed:
            time, point = deal.split_time, deal.split
        return time + compute_packed_path_length(self._solo_graph, point, me.destination) / me.speed

    def evaluate_utility(self, offer: Offer) -> float:
        return self.me.utility(offer)

    def format_offer(self, offer: Offer) -> str:
        points = (f"({x:.4g}, {y:.4g})" for x, y in (offer.join, offer.split))
        return "to join at {} at time {time:.4g} and split at {}".format(
            *points, time=offer.join_time
        )

    def explain_response(self, offer: Offer) -> tuple[str | None, float | None]:
        me = self.me
        if self._is_expired(offer):
            return "the offer has expired", None
        if me.time + me.travel_time(offer.join) > offer.join_time + me.tolerance:
            return "the join point is unreachable by the join time", None
        if not self.is_offer_feasible(offer):
            return "the convoy is too fast, or no solo route leaves the split point", None
        return self.acceptor.get_acceptance_threshold(me) or (None, None)


def _normalize_steering(steering: Any) -> tuple[Point, float] | None:
    """Validate the result of a third-party `steer` method, and convert it to floats."""
    if steering is None:
        return None
    with suppress(TypeError, ValueError):
        (x, y), fraction = steering
        if 0 <= fraction <= 1 and math.isfinite(x + y):
            return (float(x), float(y)), float(fraction)
    raise ValueError(
        f"steer returned {steering!r}; expected a finite point and a fraction from 0 to 1, or None"
    )
