"""MiCRO, the benchmark strategy of de Jonge (IJCAI 2022).

Let m and n be the numbers of distinct offers sent and received. If m ≤ n, MiCRO concedes to its
(m + 1)-th best outcome. Otherwise it repeats one of its m best outcomes at random. It accepts an
offer that is at least as good as the worst outcome that it is willing to propose.
"""

from convoy.bilateral.components import NegotiatorAccept, NegotiatorOffers
lazy from convoy.bilateral.state import NegotiatorState

#: A utility is a sum of floats, so equal utilities can differ by rounding error.
UTILITY_TOLERANCE = 1e-12


class _ConcessionCounter:
    """Counts both agents' distinct offers, reading each offer once."""

    def __init__(self, me: NegotiatorState) -> None:
        self.distinct_sent: set[int] = set()
        self.distinct_received: set[int] = set()
        self.sent_count = self.received_count = 0
        irrational_count = me.preferences.ascending.searchsorted(me.reservation - UTILITY_TOLERANCE)
        self.rational_count = me.domain.size - int(irrational_count)

    def count_proposable_outcomes(self, me: NegotiatorState) -> int:
        """Return m + 1 if m ≤ n and else m, limited to the outcomes that reach the reservation."""
        self.distinct_sent.update(me.sent[self.sent_count :])
        self.distinct_received.update(me.received[self.received_count :])
        self.sent_count, self.received_count = len(me.sent), len(me.received)
        distinct_count = len(self.distinct_sent)
        may_concede = distinct_count <= len(self.distinct_received)
        return min(distinct_count + may_concede, self.rational_count)


class MicroBidder(NegotiatorOffers):
    """Concedes one outcome for each distinct offer received, after de Jonge."""

    name = "micro"

    def start(self, me: NegotiatorState) -> None:
        self.counter = _ConcessionCounter(me)

    def propose(self, me: NegotiatorState) -> int | None:
        rank = self.counter.count_proposable_outcomes(me)
        if not rank:
            return None
        if rank == len(self.counter.distinct_sent):
            rank = 1 + int(self.rng.random() * rank)
        return me.preferences.order.item(-rank)


class MicroAcceptor(NegotiatorAccept):
    """Accepts an offer that reaches the worst outcome that `micro` is willing to propose."""

    name = "micro"

    def start(self, me: NegotiatorState) -> None:
        self.counter = _ConcessionCounter(me)

    def accepts(self, me: NegotiatorState, offer: int) -> bool:
        return me.utilities[offer] >= self.get_acceptance_threshold(me)[1] - UTILITY_TOLERANCE

    def get_acceptance_threshold(self, me: NegotiatorState) -> tuple[str, float]:
        if rank := self.counter.count_proposable_outcomes(me):
            return "its lowest offer", me.preferences.ascending.item(-rank)
        return "its reservation value", me.reservation
