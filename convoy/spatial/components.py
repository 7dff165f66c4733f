"""Base classes of the five components of a traveller's strategy."""

from typing import NamedTuple

from convoy.protocol.messages import Response
from convoy.settings.components import Component, parameter
from convoy.settings.games import Point
from convoy.spatial.offer import Offer
lazy from convoy.jit import Matrix, Vector
lazy from convoy.spatial.state import TravellerState


class TravellerOpponentModel(Component["TravellerState"]):
    """Base class of a traveller's belief about its partner, read as `me.opponent_model`.

    A subclass resets its state in `start`, which precedes that of the other components.
    """

    role = "traveller opponent_model"

    def update(self, me: TravellerState, offer: Offer) -> None:
        """Observe an offer. Called once per received offer, before the acceptor answers it.

        Args:
            me: The traveller's state. The opponent has rejected every offer in `me.sent`.
            offer: The offer, which is already in `me.received[-1]`. It may be infeasible.
        """


class TravellerOffers(Component["TravellerState"]):
    """Base class of a traveller's bidding strategy. Subclasses implement `propose`."""

    role = "traveller offers"

    def propose(self, me: TravellerState) -> Offer | None:
        """Return the next offer.

        Args:
            me: The traveller's state.

        Returns:
            An offer, or None to quit. An offer with a utility below `me.selfishness` also quits.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method propose(self, me)")


class TravellerAccept(Component["TravellerState"]):
    """Base class of a traveller's acceptance strategy. Subclasses implement `accepts`."""

    role = "traveller accept"

    def accepts(self, me: TravellerState, offer: Offer) -> bool | Response:
        """Decide whether to accept `offer`.

        Args:
            me: The traveller's state.
            offer: The opponent's latest offer. Expired and infeasible offers are rejected without a
                call to this method.

        Returns:
            True to accept, False to reject, or `WALK_AWAY` to end the negotiation.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method accepts(self, me, offer)")

    def get_acceptance_threshold(self, me: TravellerState) -> tuple[str, float] | None:
        """Return the utility threshold applied to the last offer, for transcripts.

        Args:
            me: The traveller's state.

        Returns:
            The threshold's name and value, or None if the strategy has no threshold.
        """
        return None


class TravellerMove(Component["TravellerState"]):
    """Base class of a traveller's movement strategy. Subclasses implement `steer`."""

    role = "traveller move"
    #: False if the strategy ignores `me.optimism`, which `convoy inspect` then omits.
    uses_optimism = True

    def steer(self, me: TravellerState) -> tuple[Point, float] | None:
        """Choose the direction of the next step. Called only during a negotiation.

        Args:
            me: The traveller's state.

        Returns:
            A target point and the fraction γ of the step that moves toward the target, or None to
            stand still. The fraction 1 − γ follows the solo route.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method steer(self, me)")


class Neighbour(NamedTuple):
    """What a traveller can see of a candidate partner.

    Args:
        name: The name of its table in the scenario.
        member: Its index among the travellers of that table.
        distance: The Euclidean distance to it.
        position: Its (x, y) position.
        heading: The unit vector along which it moves.
    """

    name: str
    member: int
    distance: float
    position: Point
    heading: Point


class PartnerChoice(Component["TravellerState"]):
    """Base class of a traveller's partner selection strategy. Subclasses implement `choose`."""

    role = "traveller partner"
    attempts: int = parameter(10, "Maximum number of negotiation partners", ge=1, le=100)

    def choose(self, me: TravellerState, neighbours: list[Neighbour]) -> Neighbour | None:
        """Select the next negotiation partner.

        Args:
            me: The traveller's state.
            neighbours: The unmatched travellers in channel range, sorted by distance. Previous
                partners are excluded.

        Returns:
            An element of `neighbours`, or None to skip this matching round.
        """
        raise NotImplementedError(
            f"{type(self).__name__} needs a method choose(self, me, neighbours)"
        )


class PartnerRanking(PartnerChoice):
    """A partner selection in which the travellers with the best prospects are paired first."""

    def choose(self, me: TravellerState, neighbours: list[Neighbour]) -> Neighbour:
        """Select the only other traveller. In a crowd, `estimate_gains` is called instead."""
        return neighbours[0]

    def estimate_gains(self, me: TravellerState, heading: Point, neighbours: Matrix) -> Vector:
        """Estimate the cost that a convoy with each neighbour would save this traveller.

        Args:
            me: The traveller's state.
            heading: The unit vector along which it moves.
            neighbours: A row of x, y and the heading's x and y for each traveller nearby.

        Returns:
            One gain per row. Only a neighbour with a positive gain is invited.
        """
        raise NotImplementedError
