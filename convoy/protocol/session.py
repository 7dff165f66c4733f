"""A negotiation by alternating offers. This is the only implementation of turn-taking."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from convoy.protocol.events import (
    Clock,
    EventPublisher,
    MessageSent,
    OfferAnswered,
    OfferMade,
    SessionEnded,
    SessionStarted,
)
from convoy.protocol.messages import (
    ACCEPTED,
    DEADLINE,
    LATE_ACCEPTANCE,
    NO_OFFER,
    PARTNER_ACCEPTED,
    PARTNER_QUIT,
    WALKED_AWAY,
    Message,
    MessageKind,
    Response,
    parse_response,
)
from convoy.protocol.participant import Participant

#: Messages that have arrived and await delivery, each with its session.
type DeliveryQueue = list[tuple[NegotiationSession, Message]]


class SessionResult(NamedTuple):
    """How a session ended for one participant."""

    #: The offer that the participant has agreed to, or None.
    deal: Any
    reason: str


class Connection(Protocol):
    """One session's access to an imperfect channel."""

    def send_message(self, message: Message) -> None:
        """Transmit `message`. If it arrives, append it to the session's `delivery_queue`."""


class NegotiationSession:
    """Owns the participants, the turn and the result of one negotiation.

    Args:
        participants: The opener, then the responder.
        rounds: The maximum number of offers that each participant may send.
        publisher: Receives the session's events. By default there is no observer.
        delivery_queue: The queue from which the caller passes messages to `deliver_message`.
        on_error: Called by the scheduler with any exception that a strategy raises. By default it
            raises the exception again.
    """

    __slots__ = (
        "connection",
        "delivery_queue",
        "is_confirmed",
        "observers",
        "on_error",
        "participants",
        "proposer_index",
        "publisher",
        "results",
        "rounds",
    )

    def __init__(
        self,
        participants: tuple[Participant, Participant],
        rounds: int,
        publisher: EventPublisher | None = None,
        delivery_queue: DeliveryQueue | None = None,
        on_error: Callable[[BaseException], None] | None = None,
    ) -> None:
        self.participants = participants
        self.rounds = rounds
        self.publisher = publisher or EventPublisher("", Clock(), 1.0)
        self.observers = self.publisher.observers
        self.delivery_queue = [] if delivery_queue is None else delivery_queue
        self.on_error = on_error or _raise_error
        #: None on a perfect channel.
        self.connection: Connection | None = None
        #: The index of the participant that makes the next offer.
        self.proposer_index = 0
        #: Each participant's result, or None while the session is open for it.
        self.results: list[SessionResult | None] = [None, None]
        #: Whether both participants recorded the same deal. False if the acceptance was lost.
        self.is_confirmed = False

    def __repr__(self) -> str:
        labels = " and ".join(repr(participant.label) for participant in self.participants)
        return f"<NegotiationSession of {labels}: results={self.results}>"

    def start_negotiation(self) -> None:
        """Reset both participants, then start their components."""
        opener, responder = self.participants
        opener.on_session_start(True)
        responder.on_session_start(False)
        if self.observers:
            self.publisher.publish_event(SessionStarted(*self._get_event_header(0)))
        opener.start_components(responder)
        responder.start_components(opener)

    def take_turn(self) -> bool:
        """Let the proposer send its next offer, or quit.

        Returns:
            Whether the next turn is due. That is so if the channel is perfect and the recipient
            has rejected the offer. On an imperfect channel, `deliver_message` reports it.
        """
        return bool(take_turns([self], ()))

    def _send_offer(self, message: Message) -> bool:
        if self.observers:
            utility = self.participants[message.sender].evaluate_utility(message.offer)
            header = self._get_event_header(message.sender)
            self.publisher.publish_event(OfferMade(*header, message.offer, utility))
        if self.connection is not None:
            self.connection.send_message(message)
            return False
        self.publish_transmission(message, 1, self.publisher.clock.step)
        return self.deliver_message(message)

    def deliver_message(self, message: Message) -> bool:
        """Pass `message` to its recipient, and return whether the next turn is due."""
        kind, _, recipient, _, offer = message
        if self.results[recipient] is not None:
            return False
        participant = self.participants[recipient]
        if kind is MessageKind.OFFER:
            participant.me.received.append(offer)
            return self._apply_answer(recipient, offer, participant.accepts(participant.me, offer))
        if kind is MessageKind.QUIT:
            self.record_result(recipient, None, PARTNER_QUIT)
        elif participant.is_offer_feasible(offer):
            self.is_confirmed = True
            self.record_result(recipient, offer, PARTNER_ACCEPTED)
        else:
            self.record_result(recipient, None, LATE_ACCEPTANCE)
        return False

    def _apply_answer(self, index: int, offer: Any, answer: object) -> bool:
        response = parse_response(answer)
        if self.observers:
            responder = self.participants[index]
            explanation, threshold = responder.explain_response(offer)
            fields = offer, responder.evaluate_utility(offer), response, threshold, explanation
            self.publisher.publish_event(OfferAnswered(*self._get_event_header(index), *fields))
        if response is Response.REJECT:
            self.proposer_index = index
            return True
        if response is Response.ACCEPT:
            self._send_final_message(index, MessageKind.ACCEPT, offer, ACCEPTED)
        else:
            self.quit_negotiation(index, WALKED_AWAY)
        return False

    def quit_negotiation(self, index: int, reason: str) -> None:
        """End the session with no deal for participant `index`, and notify the other."""
        self._send_final_message(index, MessageKind.QUIT, None, reason)

    def _send_final_message(self, index: int, kind: MessageKind, deal: Any, reason: str) -> None:
        message = Message(kind, index, 1 - index, len(self.participants[index].me.sent) + 1, deal)
        self.record_result(index, deal, reason)
        if self.connection is not None:
            self.connection.send_message(message)
        else:
            self.delivery_queue.append((self, message))
            self.publish_transmission(message, 1, self.publisher.clock.step)

    def record_result(self, index: int, deal: Any, reason: str) -> None:
        """Record the result of participant `index`, without a message to the other."""
        self.results[index] = SessionResult(deal, reason)
        if self.observers:
            self.publisher.publish_event(SessionEnded(*self._get_event_header(index), reason, deal))
        participant = self.participants[index]
        participant.me.end_reason = reason
        participant.on_session_end(deal)

    def abort_negotiation(self) -> None:
        """End the session after an error, without calling any strategy or observer."""
        self.results = [result or SessionResult(None, "error") for result in self.results]

    def publish_transmission(
        self, message: Message, attempt: int, arrival_step: int | None
    ) -> None:
        """Emit the `MessageSent` event for one copy of `message`."""
        if self.observers:
            kind, sender, _, sequence_number, offer = message
            fields = kind, sequence_number, offer, attempt, arrival_step
            self.publisher.publish_event(MessageSent(*self._get_event_header(sender), *fields))

    def _get_event_header(self, index: int) -> tuple[str, int, float, str, str]:
        publisher, participants = self.publisher, self.participants
        step = publisher.clock.step
        agent, partner = participants[index].label, participants[1 - index].label
        return publisher.run_id, step, step * publisher.turn, agent, partner


def take_turns(
    sessions: list[NegotiationSession], handled_errors: tuple[type[BaseException], ...]
) -> list[NegotiationSession]:
    """Take a turn in each of `sessions`, and return those in which the next turn is due.

    An exception in `handled_errors` is passed to its session's `on_error`. The loop body runs once
    per offer, so the path for a perfect, unobserved channel makes no call except to the strategies.
    """
    ready_sessions = []
    for session in sessions:
        sender, results = session.proposer_index, session.results
        if results[sender] is not None:
            continue
        try:
            proposer = session.participants[sender]
            me = proposer.me
            sent = me.sent
            if len(sent) == session.rounds:
                session.quit_negotiation(sender, DEADLINE)
                continue
            offer = me.planned_offer
            if offer is None:
                propose = proposer.propose
                offer = propose(me)
                if offer is None:
                    session.quit_negotiation(sender, NO_OFFER)
                    continue
            else:
                me.planned_offer = None
            sent.append(offer)
            recipient = 1 - sender
            if session.observers or session.connection is not None or results[recipient]:
                message = Message(MessageKind.OFFER, sender, recipient, len(sent), offer)
                if session._send_offer(message):
                    ready_sessions.append(session)
                continue
            responder = session.participants[recipient]
            me = responder.me
            me.received.append(offer)
            accepts = responder.accepts
            answer = accepts(me, offer)
            if answer is False:
                session.proposer_index = recipient
                ready_sessions.append(session)
            elif session._apply_answer(recipient, offer, answer):
                ready_sessions.append(session)
        except handled_errors as error:
            session.on_error(error)
    return ready_sessions


def _raise_error(error: BaseException) -> None:
    raise error
