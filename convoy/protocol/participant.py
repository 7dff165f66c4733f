"""The interface between a negotiation session and the strategy of one participant."""

from collections.abc import Callable
from typing import Any

from convoy.settings.components import Component


class AgentState[OfferT]:
    """The part of `me` that is common to both games: the current negotiation."""

    __slots__ = ("end_reason", "opens", "planned_offer", "received", "rounds", "sent")

    #: Whether this agent makes the first offer.
    opens: bool
    #: The maximum number of offers that each participant may send.
    rounds: int
    #: Its own offers and the opponent's, oldest first.
    sent: list[OfferT]
    received: list[OfferT]
    #: Its next offer, if that was computed before its turn.
    planned_offer: OfferT | None
    #: Why the negotiation ended, as in the result column `reason`. None until it ends.
    end_reason: str | None

    def reset_history(self, opens: bool) -> None:
        """Clear the offer history for a new negotiation."""
        self.opens = opens
        self.planned_offer = self.end_reason = None
        self.sent = []
        self.received = []

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.sent)} sent, {len(self.received)} received>"


def reject_offer(me: Any, offer: Any) -> bool:
    """The acceptance function of a participant that never accepts."""
    return False


class Participant:
    """The strategy and state of one agent in a session. It has no reference to its opponent.

    Args:
        label: The name by which events refer to it.
        me: The state that its strategy may read.
        propose: Returns the next offer given `me`, or None to quit.
        accepts: Returns True, False or `WALK_AWAY` given `me` and an offer.
        components: The strategy components to notify when a session starts and ends.
    """

    def __init__(
        self,
        label: str,
        me: Any,
        propose: Callable[[Any], Any],
        accepts: Callable[[Any, Any], object] = reject_offer,
        components: tuple[Component[Any], ...] = (),
    ) -> None:
        self.label = label
        self.me = me
        self.propose = propose
        self.accepts = accepts
        self.components = components

    def on_session_start(self, opens: bool) -> None:
        """Reset the per-session state. `opens` is whether it makes the first offer."""
        self.me.reset_history(opens)

    def start_components(self, opponent: Participant) -> None:
        """Start each component. Only a clairvoyant one is given `opponent`."""
        for component in self.components:
            if component.clairvoyant:
                component.reveal_opponent(opponent)
            component.start(self.me)

    def on_session_end(self, deal: Any) -> None:
        """Notify each component of the agreed offer, or of None."""
        for component in self.components:
            component.end(self.me, deal)

    def is_offer_feasible(self, offer: Any) -> bool:
        """Return whether `offer` is still feasible for this participant."""
        return True

    def evaluate_utility(self, offer: Any) -> float:
        """Return the current utility of `offer`. Called only for observers."""
        raise NotImplementedError

    def explain_response(self, offer: Any) -> tuple[str | None, float | None]:
        """Return the `explanation` and `threshold` of the `OfferAnswered` event for `offer`."""
        raise NotImplementedError
