"""Formats session events as the lines of a transcript."""

import math
from collections.abc import Iterator

from convoy.protocol.events import MessageSent, OfferAnswered, OfferMade, SessionEnded, SessionEvent
from convoy.protocol.game import Game
from convoy.protocol.messages import ACCEPTED, PARTNER_ACCEPTED, PARTNER_QUIT, MessageKind, Response


class TranscriptFilter:
    """Selects the events that have a transcript line. It must receive a game's events in order."""

    def __init__(self) -> None:
        #: The earliest arrival step of the final message's copies, by sender and recipient.
        self._arrival_steps: dict[tuple[str, str], float] = {}

    def accepts_event(self, event: SessionEvent) -> bool:
        """Return False for an event that another line implies, or that has no effect."""
        if isinstance(event, MessageSent):
            if event.kind is not MessageKind.OFFER and self._is_redundant_copy(event):
                return False
            return event.attempt > 1 or event.arrival_step is None
        if isinstance(event, SessionEnded):
            return event.reason != ACCEPTED
        return isinstance(event, OfferMade | OfferAnswered)

    def _is_redundant_copy(self, event: MessageSent) -> bool:
        """Record a copy of a final message, and return whether an earlier copy arrives no later.

        No reply acknowledges a final message, so its sender uses all of its attempts.
        """
        link = event.agent, event.partner
        earliest_step = self._arrival_steps[link] if event.attempt > 1 else math.inf
        arrival_step = math.inf if event.arrival_step is None else event.arrival_step
        self._arrival_steps[link] = min(earliest_step, arrival_step)
        return earliest_step < math.inf and earliest_step <= arrival_step


def generate_transcript(game: Game) -> Iterator[tuple[SessionEvent, str]]:
    """Yield each recorded event of `game` that has a transcript line, with that line."""
    events = game.event_log.events if game.event_log else ()
    for event in filter(TranscriptFilter().accepts_event, events):
        yield event, f"{event.agent} {format_action(event, game)}"


def format_action(event: SessionEvent, game: Game) -> str:
    """Return the transcript line of an event of `game`, without the leading agent label."""
    match event:
        case OfferMade():
            offer = game.agents[0].format_offer(event.offer)
            return f"offers {offer} (utility {event.utility:.2f} for itself)"
        case OfferAnswered():
            verb = "accepts" if event.response is Response.ACCEPT else "rejects"
            return f"{verb}: {_format_explanation(event)}"
        case MessageSent(attempt=1):
            return f"sends its {event.kind} message: lost"
        case MessageSent():
            suffix = ": lost" if event.arrival_step is None else ""
            return f"resends its {event.kind} message (attempt {event.attempt}){suffix}"
        case SessionEnded() if event.reason in (PARTNER_ACCEPTED, PARTNER_QUIT):
            return f"is notified that its {event.reason}"
        case SessionEnded():
            return f"quits: {event.reason}"
    raise ValueError(f"{event!r} has no transcript line")


def _format_explanation(event: OfferAnswered) -> str:
    """Compare the utility with the threshold, with enough digits to show a difference."""
    utility, name, threshold = event.utility, event.explanation, event.threshold
    if threshold is None:
        return name or f"utility {utility:.2f}"
    if utility >= threshold - 1e-9:
        return f"utility {utility:.2f} ≥ {name} {threshold:.2f}"
    digits = next((n for n in range(2, 9) if round(utility, n) < round(threshold, n)), 9)
    return f"utility {utility:.{digits}f} < {name} {threshold:.{digits}f}"
