"""A channel with latency, jitter, loss and range, and retransmission over it.

A session receives each message at most once and in order, or else times out. The state diagram is
in docs/protocol.md.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from random import Random
from typing import Any

from convoy.protocol.events import Clock
from convoy.protocol.messages import RESPONSE_TIMEOUT, Message, MessageKind
from convoy.protocol.session import NegotiationSession
from convoy.settings.games import ChannelSettings

MAX_ATTEMPTS = 60
#: The maximum number of attempts that an offer's expiry time allows for.
MAX_ATTEMPTS_BEFORE_EXPIRY = 8


def _count_attempts(loss: float, failure_probability: float, max_attempts: int) -> int:
    """Return the smallest n for which `loss` ** n ≤ `failure_probability`, up to `max_attempts`."""
    attempts = range(1, max_attempts)
    return next((count for count in attempts if loss**count <= failure_probability), max_attempts)


def _convert_to_steps(delay: float, turn: float) -> int:
    # The tolerance keeps a latency of exactly three turns from rounding up to four.
    return math.ceil(delay / turn - 1e-9)


class Link:
    """The transmission state of one direction of one session."""

    __slots__ = (
        "connection",
        "first_attempt_step",
        "last_attempt_step",
        "last_sequence_number",
        "message",
        "recipient",
        "timeout_step",
    )

    #: The sender's latest message, and the step in which it was first transmitted.
    message: Message
    first_attempt_step: int

    def __init__(self, connection: LossyConnection, recipient: int) -> None:
        self.connection = connection
        self.recipient = recipient
        #: The sequence number of the latest message delivered.
        self.last_sequence_number = 0
        #: The last step in which `message` is retransmitted.
        self.last_attempt_step = -1
        #: The step in which the recipient stops waiting for a message.
        self.timeout_step = math.inf


class LossyConnection:
    """One session's two links."""

    __slots__ = ("channel", "links", "session")

    def __init__(self, channel: LossyChannel, session: NegotiationSession) -> None:
        self.channel = channel
        self.session = session
        #: Indexed by sender.
        self.links = Link(self, 1), Link(self, 0)

    def send_message(self, message: Message) -> None:
        """Transmit `message` now, and schedule its retransmissions."""
        channel, link = self.channel, self.links[message.sender]
        link.message = message
        link.first_attempt_step = step = channel.clock.step
        link.last_attempt_step = step + channel.max_attempts - 1
        if message.kind is MessageKind.OFFER:
            self.links[message.recipient].timeout_step = step + 2 * channel.max_delay_steps + 1
        channel.transmit_message(link)

    def receive_message(self, message: Message) -> None:
        """Queue `message` for delivery, unless it is a duplicate or its recipient has left."""
        link, session = self.links[message.sender], self.session
        is_new = message.sequence_number > link.last_sequence_number
        if is_new and session.results[message.recipient] is None:
            link.last_sequence_number = message.sequence_number
            link.timeout_step = math.inf
            # A reply acknowledges the recipient's own last message.
            self.links[message.recipient].last_attempt_step = -1
            session.delivery_queue.append((session, message))


class LossyChannel:
    """One game's channel.

    Args:
        settings: The latency, jitter and loss probability.
        clock: The model's step counter.
        turn: The simulation time that one step takes.
        seed: Seeds the channel's own generator, so that other games cannot affect it.
        on_error: Called by the scheduler with any exception that `step` raises.
        is_in_range: Returns whether a sender can reach a recipient now. By default it always can.
    """

    def __init__(
        self,
        settings: ChannelSettings,
        clock: Clock,
        turn: float,
        seed: int,
        on_error: Callable[[BaseException], None],
        is_in_range: Callable[[Any, Any], bool] | None = None,
    ) -> None:
        self.settings = settings
        self.clock = clock
        self.turn = turn
        self.on_error = on_error
        self._is_in_range = is_in_range
        self._rng = Random(seed)
        delay_steps = _convert_to_steps(settings.latency + settings.jitter, turn)
        #: A message is transmitted once per step until it is answered, at most this many times.
        self.max_attempts = _count_attempts(settings.loss, 1e-9, MAX_ATTEMPTS)
        #: The steps from the first attempt to the latest possible arrival of the last.
        self.max_delay_steps = delay_steps + self.max_attempts - 1
        #: The steps within which all but 0.2% of messages arrive.
        self.expiry_steps = (
            delay_steps + _count_attempts(settings.loss, 2e-3, MAX_ATTEMPTS_BEFORE_EXPIRY) - 1
        )
        #: The copies in transit, by arrival step.
        self._in_transit: dict[int, list[tuple[LossyConnection, Message]]] = defaultdict(list)
        self._links: list[Link] = []

    @property
    def is_active(self) -> bool:
        """Whether a message is in transit, awaited or due for retransmission."""
        return bool(self._links or self._in_transit)

    def connect_session(self, session: NegotiationSession) -> None:
        """Route the messages of `session` through this channel."""
        session.connection = connection = LossyConnection(self, session)
        connection.links[0].timeout_step = self.clock.step + self.max_delay_steps
        self._links += connection.links

    def transmit_message(self, link: Link) -> None:
        """Transmit one copy of the latest message of `link`."""
        connection, message, step = link.connection, link.message, self.clock.step
        delay_steps = self._sample_delay(connection.session, message)
        attempt = step - link.first_attempt_step + 1
        arrival_step = None if delay_steps is None else step + delay_steps
        connection.session.publish_transmission(message, attempt, arrival_step)
        if arrival_step == step:
            connection.receive_message(message)
        elif arrival_step is not None:
            self._in_transit[arrival_step].append((connection, message))

    def _sample_delay(self, session: NegotiationSession, message: Message) -> int | None:
        """Return the delay of one copy in steps, or None if it is lost."""
        settings, participants = self.settings, session.participants
        if settings.loss and self._rng.random() < settings.loss:
            return None
        sender, recipient = participants[message.sender], participants[message.recipient]
        if self._is_in_range is not None and not self._is_in_range(sender, recipient):
            return None
        return _convert_to_steps(settings.latency + settings.jitter * self._rng.random(), self.turn)

    def step(self) -> None:
        """Process the arrivals, the retransmissions and the timeouts of the current step."""
        step = self.clock.step
        for connection, message in self._in_transit.pop(step, ()):
            connection.receive_message(message)
        for link in self._links:
            if step <= link.last_attempt_step and step > link.first_attempt_step:
                self.transmit_message(link)
        for link in self._links:
            if step >= link.timeout_step:
                session = link.connection.session
                if session.results[link.recipient] is None:
                    session.record_result(link.recipient, None, RESPONSE_TIMEOUT)
        # A link outlives its session for as long as it retransmits the final message.
        self._links = [
            link
            for link in self._links
            if None in link.connection.session.results or step < link.last_attempt_step
        ]

    def discard_messages(self) -> None:
        """Discard all links and all messages in transit."""
        self._links = []
        self._in_transit.clear()
