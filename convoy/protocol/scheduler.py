"""Steps all the sessions and channels of a model, and confines each error to its own game."""

from typing import Final

from convoy.protocol.channel import LossyChannel
from convoy.protocol.events import Clock
from convoy.protocol.session import DeliveryQueue, NegotiationSession, take_turns


class StrategyInterrupt(BaseException):
    """Raised asynchronously in a strategy call. `except Exception` does not catch it."""


#: The exceptions that end one game with `error` rows. `KeyboardInterrupt` stops the whole model.
GAME_ERRORS: Final = (Exception, SystemExit, StrategyInterrupt)


class Scheduler:
    """In each step, every session that is ready takes a turn, and due messages are delivered."""

    def __init__(self) -> None:
        self.clock = Clock()
        #: The sessions that take a turn in the next step.
        self.ready_sessions: list[NegotiationSession] = []
        self.delivery_queue: DeliveryQueue = []
        self.active_channels: list[LossyChannel] = []

    @property
    def has_pending_work(self) -> bool:
        return bool(self.ready_sessions or self.active_channels)

    def step(self) -> None:
        self.ready_sessions = ready_sessions = take_turns(self.ready_sessions, GAME_ERRORS)
        if self.active_channels:
            self._step_channels()
        # The queue grows during iteration: a reply with no latency is delivered in the same step.
        for session, message in self.delivery_queue:
            try:
                if session.deliver_message(message):
                    ready_sessions.append(session)
            except GAME_ERRORS as error:
                session.on_error(error)
        self.delivery_queue.clear()
        self.clock.step += 1

    def _step_channels(self) -> None:
        for channel in self.active_channels:
            try:
                channel.step()
            except GAME_ERRORS as error:
                channel.on_error(error)
        self.active_channels = [channel for channel in self.active_channels if channel.is_active]
