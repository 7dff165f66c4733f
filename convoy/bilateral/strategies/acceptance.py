"""The simple acceptance conditions of Baarslag, Hindriks and Jonker.

No condition accepts less than the reservation value.
"""

from collections import deque

from convoy.bilateral.components import NegotiatorAccept
from convoy.settings.components import parameter
lazy from convoy.bilateral.state import NegotiatorState


class NeverAcceptor(NegotiatorAccept):
    """Rejects every offer, so that a run measures only the opponent's acceptance."""

    name = "never"

    def accepts(self, me: NegotiatorState, offer: int) -> bool:
        return False


class NextOfferAcceptor(NegotiatorAccept):
    """Accepts an offer with at least the utility of the agent's next offer."""

    name = "next"

    def accepts(self, me: NegotiatorState, offer: int) -> bool:
        next_offer = me.next_offer()
        utility = me.utilities[offer]
        return (
            next_offer is None or utility >= me.utilities[next_offer]
        ) and utility >= me.reservation

    def get_acceptance_threshold(self, me: NegotiatorState) -> tuple[str, float]:
        next_offer = me.next_offer()
        return _apply_reservation_floor(
            me, "its next offer", -1 if next_offer is None else me.utilities[next_offer]
        )


class ConstantThresholdAcceptor(NegotiatorAccept):
    """Accepts an offer that reaches a fixed utility (α in equation 7)."""

    name = "constant"
    threshold: float = parameter(0.8, "The utility that an offer must reach", ge=0, le=1)

    def accepts(self, me: NegotiatorState, offer: int) -> bool:
        return me.utilities[offer] >= max(self.threshold - 1e-12, me.reservation)

    def get_acceptance_threshold(self, me: NegotiatorState) -> tuple[str, float]:
        return _apply_reservation_floor(me, "its threshold", self.threshold)


class TimeAcceptor(NegotiatorAccept):
    """Accepts any offer from time `after` on, and always the last offer."""

    name = "time"
    after: float = parameter(0.99, "The time, from 0 to 1; at 1, only the last offer", ge=0, le=1)

    def accepts(self, me: NegotiatorState, offer: int) -> bool:
        return _has_reached_time(me, self.after) and me.utilities[offer] >= me.reservation

    def get_acceptance_threshold(self, me: NegotiatorState) -> tuple[str, float] | None:
        return _apply_reservation_floor(me, "", -1) if _has_reached_time(me, self.after) else None


class CombiAcceptor(NextOfferAcceptor):
    """Like `next`; from time `after` on, also accepts the best of the last N + 1 − k offers."""

    name = "combi"
    after: float = parameter(
        0.7, "The time, from 0 to 1, from which recent offers are compared", ge=0, le=1
    )

    def start(self, me: NegotiatorState) -> None:
        #: A monotonic queue: the round and utility of each offer in the window that exceeds all
        #: later offers.
        self.window_maxima: deque[tuple[int, float]] = deque()

    def accepts(self, me: NegotiatorState, offer: int) -> bool:
        window_maxima, utility, received_count = (
            self.window_maxima,
            me.utilities[offer],
            len(me.received),
        )
        while window_maxima and window_maxima[-1][1] <= utility:
            window_maxima.pop()
        window_maxima.append((received_count, utility))
        while window_maxima[0][0] < received_count - me.remaining_offers:
            window_maxima.popleft()
        is_window_maximum = (
            len(window_maxima) == 1
            and _has_reached_time(me, self.after)
            and utility >= me.reservation
        )
        return is_window_maximum or super().accepts(me, offer)

    def get_acceptance_threshold(self, me: NegotiatorState) -> tuple[str, float]:
        next_threshold = super().get_acceptance_threshold(me)
        recent_threshold = _apply_reservation_floor(
            me, "the best recent offer", self.window_maxima[0][1]
        )
        if _has_reached_time(me, self.after) and recent_threshold[1] < next_threshold[1]:
            return recent_threshold
        return next_threshold


def _has_reached_time(me: NegotiatorState, start_time: float) -> bool:
    return me.answer_time >= start_time or not me.remaining_offers


def _apply_reservation_floor(
    me: NegotiatorState, label: str, threshold: float
) -> tuple[str, float]:
    return (
        (label, threshold)
        if threshold >= me.reservation
        else ("its reservation value", me.reservation)
    )
