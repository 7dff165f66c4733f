"""The default traveller's bidder, acceptor and mover, which share one plan."""

from convoy.settings.components import Component, parameter
from convoy.settings.games import Point
from convoy.spatial.components import TravellerAccept, TravellerMove, TravellerOffers
from convoy.spatial.offer import Offer
from convoy.spatial.strategies.opponent_models import MAX_PARTICLE_COUNT, TripModel
lazy from convoy.spatial.opponent_model.planning import LookaheadPlanner
lazy from convoy.spatial.state import TravellerState

#: The maximum detour during a negotiation, as a fraction of the plan's expected gain.
MAX_DETOUR_FRACTION = 0.2


class LookaheadComponent(Component["TravellerState"]):
    required_opponent_model = TripModel
    particles: int = parameter(
        200, "Sets `particles` of the opponent model", ge=10, le=MAX_PARTICLE_COUNT
    )

    def get_model(self, me: TravellerState) -> TripModel:
        assert isinstance(me.opponent_model, TripModel)
        return me.opponent_model

    def get_planner(self, me: TravellerState) -> LookaheadPlanner:
        return self.get_model(me).get_planner(me)


class LookaheadBidder(LookaheadComponent, TravellerOffers):
    """Makes the first offer of the offer sequence with the highest expected utility."""

    name = "foresight"

    def start(self, me: TravellerState) -> None:
        self.get_model(me).is_plan_followed = True

    def propose(self, me: TravellerState) -> Offer | None:
        planner = self.get_planner(me)
        return planner.build_next_offer() if me.received else planner.build_opening_offer()


class LookaheadAcceptor(LookaheadComponent, TravellerAccept):
    """Accepts an offer that reaches λ, the outside option and the continuation value."""

    name = "optimal-stopping"

    def accepts(self, me: TravellerState, offer: Offer) -> bool:
        planner = self.get_planner(me)
        max_gain = max(me.conflict_cost - me.best_cost, me.tolerance)
        self.threshold = planner.min_gain / max_gain
        # A cooperative counter-offer already is the proposed division.
        is_final = planner.estimate.is_cooperative and bool(me.sent)
        cost = me.cost(offer) - me.tolerance
        if not is_final and cost <= me.convert_utility_to_cost(self.threshold):
            continuation_gain = (
                planner.get_plan().expected_gain
                if self.get_model(me).is_plan_followed
                else planner.compute_waiting_gain()
            )
            self.threshold = max(self.threshold, continuation_gain / max_gain)
        return cost <= me.convert_utility_to_cost(self.threshold)

    def get_acceptance_threshold(self, me: TravellerState) -> tuple[str, float]:
        return "threshold", self.threshold


class AdaptiveMovement(LookaheadComponent, TravellerMove):
    """Moves toward the planned join point, with γ equal to the probability of a deal."""

    name = "adaptive"
    uses_optimism = False

    def start(self, me: TravellerState) -> None:
        self.initial_conflict_cost = me.conflict_cost

    def steer(self, me: TravellerState) -> tuple[Point, float]:
        planner = self.get_planner(me)
        # A cooperative opponent expects the solo route.
        if not me.received or planner.estimate.is_cooperative:
            return me.destination, 0.0
        plan = planner.get_plan()
        detour = me.conflict_cost - self.initial_conflict_cost
        is_within_detour_limit = detour < MAX_DETOUR_FRACTION * plan.expected_gain
        return planner.join, plan.deal_probability if is_within_detour_limit else 0.0
