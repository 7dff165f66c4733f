"""The default negotiator's bidder and acceptor, which follow one shared plan."""

from convoy.bilateral.components import WALK_AWAY, NegotiatorAccept, NegotiatorOffers
from convoy.protocol.messages import Response
lazy from convoy.bilateral.planning.planner import Planner
lazy from convoy.bilateral.state import NegotiatorState


class PlannerBidder(NegotiatorOffers):
    """Plans offers that are good for both sides, by backward induction over sampled opponents."""

    name = "planner"
    uses_opponent_model = True

    def start(self, me: NegotiatorState) -> None:
        self.planner = Planner(me)

    def propose(self, me: NegotiatorState) -> int | None:
        planner = self.planner
        if planner.turn != len(me.received):
            planner.advance_turn(me)
        offer = planner.offer
        return offer if me.utilities[offer] >= planner.min_utility else None


class PlannerAcceptor(NegotiatorAccept):
    """Accepts or walks away when that is worth at least the rest of the `planner` bidder's plan."""

    name = "planner"
    uses_opponent_model = True

    def link_bidder(self, bidder: NegotiatorOffers) -> None:
        self.bidder = bidder

    def start(self, me: NegotiatorState) -> None:
        bidder = self.bidder
        self.planner = bidder.planner if isinstance(bidder, PlannerBidder) else Planner(me)

    def accepts(self, me: NegotiatorState, offer: int) -> bool | Response:
        planner = self.planner
        if planner.turn != len(me.received):
            planner.advance_turn(me)
        value, utility = planner.continuation_value, me.utilities[offer]
        if utility >= value - planner.tolerance and utility >= planner.min_utility:
            return True
        return WALK_AWAY if value < planner.conflict_utility - planner.tolerance else False

    def get_acceptance_threshold(self, me: NegotiatorState) -> tuple[str, float]:
        value = self.planner.continuation_value
        if value > me.reservation:
            return "the value of its plan", value
        return "its reservation value", me.reservation
