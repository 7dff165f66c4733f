"""The typed events that a model emits, and the observers that receive them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from convoy.protocol.messages import MessageKind as MessageKind
from convoy.protocol.messages import Response as Response


@dataclass(frozen=True, slots=True)
class Event:
    """The fields that every event has."""

    #: The run's id, as in the result column `run`.
    run: str
    #: The model step in which the event occurred, from 0.
    step: int
    #: The game's simulation time.
    time: float
    #: The label of the acting agent: its name, followed by its member index if it has `count`.
    agent: str


@dataclass(frozen=True, slots=True)
class SessionEvent(Event):
    """An event of a negotiation session."""

    #: The label of the session's other participant.
    partner: str


@dataclass(frozen=True, slots=True)
class SessionStarted(SessionEvent):
    """`agent` and `partner` start to negotiate. `agent` makes the first offer."""


@dataclass(frozen=True, slots=True)
class OfferMade(SessionEvent):
    """`agent` makes an offer."""

    offer: Any
    #: The offer's utility to `agent`.
    utility: float


@dataclass(frozen=True, slots=True)
class OfferAnswered(SessionEvent):
    """`agent` receives an offer and responds to it."""

    offer: Any
    #: The offer's utility to `agent`.
    utility: float
    response: Response
    #: The utility that the offer had to reach, if the acceptor reports one.
    threshold: float | None
    #: The name of `threshold` or, without a threshold, the reason for the response, if known.
    explanation: str | None


@dataclass(frozen=True, slots=True)
class MessageSent(SessionEvent):
    """`agent` transmits one copy of a message. A lossy channel retransmits until it is answered."""

    kind: MessageKind
    #: Counts the messages of `agent` in the session, from 1. Equal for all copies of a message.
    sequence_number: int
    offer: Any
    #: 1 for the first transmission, and higher for a retransmission.
    attempt: int
    #: The step in which this copy arrives, or None if it is lost.
    arrival_step: int | None


@dataclass(frozen=True, slots=True)
class SessionEnded(SessionEvent):
    """The session ends for `agent`. Over a slow channel it may end later for `partner`."""

    #: As in the result column `reason`.
    reason: str
    #: The offer that `agent` has agreed to, or None.
    deal: Any


@dataclass(frozen=True, slots=True)
class TravellerMoved(Event):
    """`agent` reaches `position` at `time`, by the shortest route from its previous position.

    After its last session a traveller follows a trajectory that its deal determines, with no event.
    """

    #: The traveller's Mesa `unique_id`.
    unique_id: int
    position: tuple[float, float]


class Observer(Protocol):
    """Any object that receives a model's events."""

    def on_event(self, event: Event) -> None:
        """Handle `event`. An exception ends the event's game with `error` rows."""


class Clock:
    """The step counter that a model's games share."""

    __slots__ = ("step",)

    def __init__(self) -> None:
        #: The number of completed steps.
        self.step = 0


class EventPublisher:
    """Timestamps one game's events and passes them to its observers.

    Emitters test `observers` first, so an unobserved game constructs no event.
    """

    __slots__ = ("clock", "observers", "run_id", "turn")

    def __init__(
        self, run_id: str, clock: Clock, turn: float, observers: Iterable[Observer] = ()
    ) -> None:
        self.run_id = run_id
        self.clock = clock
        #: The simulation time that one step takes.
        self.turn = turn
        self.observers = list(observers)

    def publish_event(self, event: Event) -> None:
        for observer in self.observers:
            observer.on_event(event)
