"""Random, time-dependent and tit-for-tat bidding strategies."""

from convoy.bilateral.components import NegotiatorOffers, PrecomputedBidder
from convoy.settings.components import parameter
lazy from convoy.bilateral.concession_schedule import ConcessionSchedule, get_concession_schedule
lazy from convoy.bilateral.state import NegotiatorState


class RandomBidder(PrecomputedBidder):
    """Offers uniformly random outcomes."""

    name = "random"

    def generate_offers(self, me: NegotiatorState) -> list[int]:
        offers: list[int] = self.rng.integers(me.domain.size, size=me.rounds + 1).tolist()
        return offers


class TimeDependentBidder(PrecomputedBidder):
    """Targets utility min + (max − min)(1 − t^(1/e)), after Faratin, Sierra and Jennings."""

    name = "time-dependent"
    e: float = parameter(1.0, "Concession exponent: 0 never, below 1 late, above 1 early", ge=0)
    min: float | None = parameter(
        None,
        "Final target utility; by default the reservation value or the worst outcome",
        ge=0,
        le=1,
    )
    band: float = parameter(
        0.0, "Maximum distance of a sampled offer from the target utility", ge=0, le=1
    )

    @property
    def concedes(self) -> bool:
        return self.e > 0

    def generate_offers(self, me: NegotiatorState) -> list[int]:
        schedule = self.get_schedule(me)
        return schedule.deterministic_offers or schedule.sample_offers(self.rng)

    def get_schedule(self, me: NegotiatorState) -> ConcessionSchedule:
        final_target = (
            max(me.reservation, me.preferences.min_utility) if self.min is None else self.min
        )
        min_utility = me.reservation if final_target >= me.reservation else 0.0
        return get_concession_schedule(
            me.preferences, me.rounds, self.e, final_target, self.band, min_utility
        )


class HardlinerBidder(TimeDependentBidder):
    """Always offers its best outcome."""

    name = "hardliner"
    e: float = parameter(0.0, "Concession exponent", ge=0)


class BoulwareBidder(TimeDependentBidder):
    """Concedes late, with GENIUS's e."""

    name = "boulware"
    e: float = parameter(0.2, "Concession exponent", ge=0)


class LinearBidder(TimeDependentBidder):
    """Concedes at a constant rate."""

    name = "linear"


class ConcederBidder(TimeDependentBidder):
    """Concedes early."""

    name = "conceder"
    e: float = parameter(2.0, "Concession exponent", ge=0)


class TitForTatBidder(NegotiatorOffers):
    """Concedes the utility gained since the opponent's first offer, after Faratin et al."""

    name = "tit-for-tat"
    goodwill: float = parameter(
        0.02, "Unconditional concession, which prevents deadlock in self-play", ge=0, le=1
    )
    min: float | None = parameter(
        None,
        "Minimum target utility; by default the reservation value or the worst outcome",
        ge=0,
        le=1,
    )

    def start(self, me: NegotiatorState) -> None:
        self.current_offer = me.preferences.order.item(-1)
        self.best_received_utility = -1.0
        self.received_count = 0

    def propose(self, me: NegotiatorState) -> int:
        if me.sent:
            utilities = me.utilities
            best_new_utility = max(
                [utilities[offer] for offer in me.received[self.received_count :]], default=-1.0
            )
            self.received_count = len(me.received)
            if best_new_utility > self.best_received_utility:
                self.best_received_utility = best_new_utility
                utility_gain = best_new_utility - utilities[me.received[0]]
                min_target = me.reservation if self.min is None else self.min
                target_utility = max(
                    me.preferences.max_utility - utility_gain - self.goodwill, min_target
                )
                # Rounding up keeps the offer's utility at or above `target_utility`.
                self.current_offer = me.preferences.find_outcome_at_least(target_utility)
        return self.current_offer
