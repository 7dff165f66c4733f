"""A named agent of a game, and its view of the sessions in which it participates."""

from collections.abc import Callable
from typing import Any

from convoy.protocol.participant import Participant
from convoy.protocol.session import NegotiationSession
from convoy.settings.components import Component


class NegotiatingAgent(Participant):
    """The base of both games' agents. Its deal, reason and outcome are read from its session.

    Args:
        name: The name of its table in the scenario.
        member: Its index among the agents of that table.
        label: The name by which events refer to it.
        me: See `Participant`, as for `propose`, `accepts` and `components`.
    """

    #: The value of `reason` until a session has ended.
    default_reason: str | None = None

    def __init__(
        self,
        name: str,
        member: int,
        label: str,
        me: Any,
        propose: Callable[[Any], Any],
        accepts: Callable[[Any, Any], object],
        components: tuple[Component[Any], ...],
    ) -> None:
        Participant.__init__(self, label, me, propose, accepts, components)
        self.name = name
        self.member = member
        me.reset_history(opens=False)
        #: Its current or latest session, and its index in that session's `participants`.
        self.session: NegotiationSession | None = None
        self.participant_index = 0
        self.is_negotiating = False
        #: Both participants' offers in each of its sessions. Earlier sessions are not kept:
        #: they would link a crowd into a chain too deep to pickle.
        self.offer_histories: list[list[Any]] = []

    def __repr__(self) -> str:
        state = "negotiating" if self.is_negotiating else f"{self.outcome}, {self.reason}"
        return f"<{type(self).__name__} {self.label!r}: {state}>"

    __str__ = __repr__

    def join_session(self, session: NegotiationSession, participant_index: int) -> None:
        self.session, self.participant_index = session, participant_index
        self.is_negotiating = True

    def on_session_end(self, deal: Any) -> None:
        self.is_negotiating = False
        super().on_session_end(deal)

    @property
    def partner(self) -> Any:
        """The other participant of `session`, or None."""
        return self.session and self.session.participants[1 - self.participant_index]

    @property
    def deal(self) -> Any:
        """The offer that it has agreed to, or None."""
        result = self.session and self.session.results[self.participant_index]
        return result and result.deal

    @property
    def is_confirmed(self) -> bool:
        """Whether its partner has recorded the same deal."""
        return self.session is not None and self.session.is_confirmed

    @property
    def reason(self) -> str | None:
        """The result column `reason`."""
        result = self.session and self.session.results[self.participant_index]
        return result.reason if result else self.default_reason

    @property
    def outcome(self) -> str:
        """The result column `outcome`."""
        if self.is_confirmed:
            return "deal"
        return "conflict" if self.deal is None else "missed"

    @property
    def session_count(self) -> int:
        return len(self.offer_histories) // 2

    def format_offer(self, offer: Any) -> str:
        """Return `offer` as text for a transcript."""
        raise NotImplementedError
