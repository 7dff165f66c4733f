"""The selfishness and optimism meta-strategy (Algorithm 1), and standing still (section 3)."""

from convoy.settings.games import Point
from convoy.spatial.components import TravellerAccept, TravellerMove
from convoy.spatial.offer import Offer
lazy from convoy.spatial.optimism import find_optimistic_target
lazy from convoy.spatial.state import TravellerState


class SelfishnessAcceptor(TravellerAccept):
    """Accepts any offer whose utility is at least λ."""

    name = "selfishness"

    def accepts(self, me: TravellerState, offer: Offer) -> bool:
        return me.reaches(offer, me.selfishness)

    def get_acceptance_threshold(self, me: TravellerState) -> tuple[str, float]:
        return "selfishness", me.selfishness


class OptimismMovement(TravellerMove):
    """Moves γ of each step toward the last offered join point, and 1 − γ along the solo route."""

    name = "optimism"

    def steer(self, me: TravellerState) -> tuple[Point, float]:
        join, split = (me.sent[-1].join, me.sent[-1].split) if me.sent else me.ideal_places
        if me.convoy_saving:
            join = find_optimistic_target(me, me.position, join, split)
        return join, me.optimism


class StandStillMovement(TravellerMove):
    """Stays at the current position until the negotiation ends."""

    name = "stand-still"
    uses_optimism = False

    def steer(self, me: TravellerState) -> None:
        return None
