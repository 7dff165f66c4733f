"""One agent's offer and threshold series, extracted from session events."""

import math
from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

from convoy.protocol.events import OfferAnswered, OfferMade, SessionEnded, SessionEvent
from convoy.protocol.messages import PARTNER_ACCEPTED, Response
from convoy.settings.games import Point

#: The padding at each end of a utility axis, as a fraction of the data range.
UTILITY_AXIS_PADDING = 0.04


class OfferSeries(NamedTuple):
    """Points (round or time, utility to the agent)."""

    sent: list[Point]
    #: The acceptance threshold for each received offer, if the acceptor reports one.
    thresholds: list[Point]
    received: list[Point]
    #: The sent or received offers that were accepted.
    accepted: list[Point]

    @property
    def min_utility(self) -> float:
        """The minimum finite value in any series, or 0 if there is none."""
        return min((utility for _, utility in chain(*self) if math.isfinite(utility)), default=0.0)


def extract_offer_series(
    events: Iterable[SessionEvent], agent_label: str, *, by_time: bool = False
) -> OfferSeries:
    """Return the series of `agent_label`, by 1-based round or, if `by_time`, by simulation time."""
    sent, thresholds, received, accepted = series = OfferSeries([], [], [], [])
    for event in events:
        if event.agent != agent_label:
            continue
        if isinstance(event, OfferMade):
            sent.append((event.time if by_time else len(sent) + 1, event.utility))
        elif isinstance(event, OfferAnswered):
            x = event.time if by_time else len(received) + 1
            received.append((x, event.utility))
            if event.threshold is not None:
                thresholds.append((x, event.threshold))
            if event.response is Response.ACCEPT:
                accepted.append(received[-1])
        elif isinstance(event, SessionEnded) and event.reason == PARTNER_ACCEPTED:
            accepted.append(sent[-1])
    return series


def get_deal(event: SessionEvent | None) -> Any:
    """Return the offer that the agent of `event` has agreed to by that event, or None."""
    if isinstance(event, OfferAnswered) and event.response is Response.ACCEPT:
        return event.offer
    return event.deal if isinstance(event, SessionEnded) else None


def compute_utility_limits(*utilities: float) -> tuple[float, float]:
    """Return padded axis limits that cover [0, 1] and any negative value in `utilities`."""
    minimum = min(0.0, *utilities)
    padding = UTILITY_AXIS_PADDING * (1 - minimum)
    return minimum - padding, 1 + padding
