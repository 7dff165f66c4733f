"""The information available to a negotiator's components."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from convoy.domain.utility_index import get_utility_index
from convoy.protocol.participant import AgentState
from convoy.settings.games import NegotiatorSettings


class NegotiatorState(AgentState[int]):
    """The `me` argument of a negotiator's components. An offer is an outcome index."""

    __slots__ = (
        "concedes",
        "cost",
        "discount",
        "domain",
        "opponent_model",
        "preferences",
        "propose_function",
        "reservation",
        "utilities",
    )

    propose_function: Callable[[NegotiatorState], int | None]
    #: Whether the negotiator's bidder may concede from its first offer.
    concedes: bool

    def __init__(self, settings: NegotiatorSettings, rounds: int) -> None:
        self.rounds = rounds
        self.domain = settings.profile.domain
        self.preferences = get_utility_index(settings.profile)
        #: The negotiator's undiscounted utility of each outcome.
        self.utilities = cast(Sequence[float], self.preferences.utility_view)
        self.reservation = settings.reservation
        self.discount = settings.discount
        #: The cost per received offer.
        self.cost = settings.cost
        #: The negotiator's `OpponentModel`, or None. The type's module imports this one.
        self.opponent_model: Any = None

    def __getstate__(self) -> dict[str, Any]:
        """Omit `utilities`, so that a copy shares the cached array."""
        _, attributes = cast(tuple[None, dict[str, Any]], object.__getstate__(self))
        del attributes["utilities"]
        return attributes

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            setattr(self, name, value)
        self.utilities = cast(Sequence[float], self.preferences.utility_view)

    @property
    def remaining_offers(self) -> int:
        """j: the maximum number of offers that the opponent can still send."""
        return self.rounds - len(self.received)

    @property
    def answer_time(self) -> float:
        """t = k / (N + 1), where k is the number of received offers."""
        return len(self.received) / (self.rounds + 1)

    @property
    def offer_time(self) -> float:
        """t = k / (N + 1), where the negotiator's next offer is its k-th."""
        return (len(self.sent) + 1) / (self.rounds + 1)

    def next_offer(self) -> int | None:
        """Preview the counter-offer. The result is cached until the offer is sent.

        Returns:
            The outcome index that follows a rejection, or None if the bidder would quit.
        """
        offer = self.planned_offer
        if offer is None:
            propose_offer = self.propose_function
            offer = self.planned_offer = propose_offer(self)
        return offer
