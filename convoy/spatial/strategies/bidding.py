"""The paper's bidding strategies (sections 5.3 and 6), and a full-information baseline."""

import math
from typing import Any

from convoy.settings.components import parameter
from convoy.spatial.components import TravellerOffers
from convoy.spatial.offer import Offer
from convoy.spatial.strategies.opponent_models import MAX_PARTICLE_COUNT, ParticleFilterModel
lazy from convoy.spatial.best_deal import DealTraveller, find_optimal_deal
lazy from convoy.spatial.opponent_model.clustering import select_cluster_offer
lazy from convoy.spatial.state import TravellerState

#: The default pace is `me.span` divided by this value, which is 2 for the paper's trips.
DEFAULT_PACE_DIVISOR = 300
#: Among equally good deals, `full-information` selects the best for the opponent. Otherwise
#: rounding would select one, and results would depend on units.
OPPONENT_COST_WEIGHT = 1e-4


def _parse_pace(value: Any) -> float | tuple[float, ...]:
    paces = value if isinstance(value, list | tuple) and len(value) == 2 else [value]
    if not all(type(pace) in (int, float) and 0 <= pace < math.inf for pace in paces):
        raise ValueError(
            "expected a distance of 0 or more, or two: [join distance, split distance]"
        )
    return float(paces[0]) if len(set(paces)) == 1 else tuple(map(float, paces))


class MonotonicConcessionBidder(TravellerOffers):
    """Opens with the ideal offer, then moves both points toward the opponent's at a fixed pace."""

    name = "mcs"
    pace: float | tuple[float, float] | None = parameter(
        None,
        "Distance that each offer moves the join and split points; by default 1/300 of the span",
        check=_parse_pace,
    )
    slack: float = parameter(0.0, "Time added to the earliest meeting time", ge=0)

    def start(self, me: TravellerState) -> None:
        pace = me.span / DEFAULT_PACE_DIVISOR if self.pace is None else self.pace
        self.concession_distances = pace if isinstance(pace, tuple) else (pace, pace)

    def propose(self, me: TravellerState) -> Offer | None:
        if not me.sent:
            return me.ideal_offer(self.slack)
        own_offer, opponent_offer = me.sent[-1], me.received[-1]
        join = me.toward(own_offer.join, opponent_offer.join, self.concession_distances[0])
        split = me.toward(own_offer.split, opponent_offer.split, self.concession_distances[1])
        if (
            math.dist(join, own_offer.join) + math.dist(split, own_offer.split)
            <= 10 * me.map.epsilon
        ):
            return None
        return me.offer(join, split, self.slack)


class ExhaustiveTryBidder(TravellerOffers):
    """Makes the offer most similar to the opponent's last, with utility at least λ (equation 3)."""

    name = "et"

    def propose(self, me: TravellerState) -> Offer | None:
        if not me.received:
            return me.ideal_offer()
        candidates = me.pool.get_candidate_set(me.selfishness)
        return me.pool.find_most_similar_offer(candidates, me.received[-1], me.selfishness, 1)


class UniformConcessionBidder(TravellerOffers):
    """Exhaustive Try within a utility band that decreases with each offer (Algorithm 2)."""

    name = "uc"
    concession: float = parameter(0.05, "α: the width of each band of utility", ge=0.001, le=1)

    def start(self, me: TravellerState) -> None:
        self.used_band_count = 0

    def propose(self, me: TravellerState) -> Offer | None:
        if not me.received:
            self.used_band_count = 1
            return me.ideal_offer()
        pool, opponent_offer = me.pool, me.received[-1]
        candidates, search_count = None, 0
        while True:
            max_utility = 1 - self.used_band_count * self.concession
            if self.used_band_count and max_utility <= me.selfishness + 1e-9:
                return None
            self.used_band_count += 1
            min_utility = max(max_utility - self.concession, me.selfishness)
            if candidates is None or search_count == 1:
                # The first band is rarely empty. If so, the remaining bands share one candidate
                # set.
                candidates = pool.get_candidate_set(me.selfishness if search_count else min_utility)
            search_count += 1
            if offer := pool.find_most_similar_offer(
                candidates, opponent_offer, min_utility, max_utility
            ):
                return offer


class FullInformationBidder(TravellerOffers):
    """Reads the opponent's state, and makes the best offer that the opponent would accept."""

    name = "full-information"

    @property
    def clairvoyant(self) -> bool:
        return True

    def reveal_opponent(self, opponent: Any) -> None:
        self.opponent: TravellerState = opponent.me

    def propose(self, me: TravellerState) -> Offer | None:
        # Either traveller may move away from the join point while the offer is in transit.
        own_traveller, opponent_traveller = (
            DealTraveller(
                state.position,
                state.destination,
                state.time + state.wait,
                state.speed,
                state.convert_utility_to_cost(state.selfishness) + state.tolerance / 2,
            )
            for state in (me, self.opponent)
        )
        deal = find_optimal_deal(
            me.map, me.convoy_saving, own_traveller, opponent_traveller, 1 - OPPONENT_COST_WEIGHT
        )
        return deal and Offer(*deal[:4], me.time, me.time + me.wait / 2)


class ParticleFilterBidder(TravellerOffers):
    """Estimates the opponent's state, and offers the best deal for the opponent (Algorithm 3)."""

    name = "pf"
    required_opponent_model = ParticleFilterModel
    particles: int = parameter(200, "Number of particles", ge=10, le=MAX_PARTICLE_COUNT)
    clusters: int = parameter(3, "Number of k-means clusters", ge=1, le=10)
    threshold: float = parameter(
        0.01, "Quit if the probability of a deal is at most this value", ge=0, le=1
    )

    def propose(self, me: TravellerState) -> Offer | None:
        if not me.sent:
            return me.ideal_offer()

        return select_cluster_offer(
            me.opponent_model.particle_filter, self.clusters, self.threshold
        )
