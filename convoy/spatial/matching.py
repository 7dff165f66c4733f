"""Partner matching. A traveller has one session at a time, and at most one per partner."""

import math
from operator import itemgetter

import numpy as np
lazy from scipy.spatial import KDTree

from convoy.spatial.agent import Traveller
from convoy.spatial.components import Neighbour, PartnerRanking

#: The number of steps between matching rounds.
MATCHING_INTERVAL_STEPS = 4
#: The maximum number of neighbours passed to `PartnerChoice.choose`.
MAX_NEIGHBOUR_COUNT = 8
#: The number of neighbours passed to `PartnerRanking.estimate_gains`.
RANKED_NEIGHBOUR_COUNT = 48
#: The exponential backoff after a search without a candidate, and its limit in matching rounds.
BACKOFF_FACTOR, MAX_SEARCH_INTERVAL = 8, 32

Pair = tuple[Traveller, Traveller]


class PartnerMatcher:
    def __init__(self, travellers: list[Traveller], channel_range: float | None) -> None:
        self.channel_range = math.inf if channel_range is None else channel_range
        self.unmatched_travellers = travellers
        self.previous_partners: dict[Traveller, set[Traveller]] = {
            traveller: set() for traveller in travellers
        }
        self.max_attempts = len(travellers) - 1
        self._released_travellers: list[Traveller] = []
        self._round_index = -1
        #: A traveller takes part in the rounds whose index is a multiple of its interval.
        self._search_intervals = dict.fromkeys(travellers, 1)

    @property
    def pending_count(self) -> int:
        return len(self.unmatched_travellers) + len(self._released_travellers)

    def release_traveller(self, traveller: Traveller) -> None:
        """Requeue `traveller` after a session, unless it has a deal or no attempts remain.

        The traveller skips one matching round, so that the scheduler holds no event of the old
        session when the next session starts.
        """
        if traveller.deal is None and self._has_attempts_left(traveller):
            self._released_travellers.append(traveller)

    def match_pairs(self, time: float) -> list[Pair]:
        """Return the new pairs at `time`, each as (opener, responder)."""
        self._round_index += 1
        eligible, inactive = [], []
        for traveller in self.unmatched_travellers:
            if self._round_index % self._search_intervals[traveller]:
                inactive.append(traveller)
                continue
            traveller.advance_to_time(time)
            if traveller.me.time == time and traveller.me.can_gain_from_convoy():
                eligible.append(traveller)
        matching_round = _MatchingRound(self, eligible)
        if len(eligible) > 1:
            matching_round.pair_travellers()
        for traveller in matching_round.travellers_without_candidates:
            interval = min(BACKOFF_FACTOR * self._search_intervals[traveller], MAX_SEARCH_INTERVAL)
            self._search_intervals[traveller] = interval
        for traveller, gain in matching_round.alternative_gains.items():
            traveller.me.alternative_gain = gain if self._has_attempts_left(traveller) else 0.0
        unmatched = [
            traveller for traveller in eligible if traveller not in matching_round.partners
        ]
        self.unmatched_travellers = unmatched + inactive + self._released_travellers
        self._released_travellers = []
        return matching_round.pairs

    def _has_attempts_left(self, traveller: Traveller) -> bool:
        max_attempts = min(traveller.partner_selector.attempts, self.max_attempts)
        return len(self.previous_partners[traveller]) < max_attempts


class _MatchingRound:
    """Pairs the travellers that rank their neighbours, then lets each other one choose in turn."""

    def __init__(self, matcher: PartnerMatcher, travellers: list[Traveller]) -> None:
        self.matcher, self.travellers = matcher, travellers
        self.pairs: list[Pair] = []
        self.partners: dict[Traveller, Traveller] = {}
        #: For each paired traveller that ranks, the estimated gain with its best other neighbour.
        self.alternative_gains: dict[Traveller, float] = {}
        self.travellers_without_candidates: list[Traveller] = []
        self._headings: dict[Traveller, tuple[float, float]] = {}

    def pair_travellers(self) -> None:
        # With a single possible partner, there is nothing to rank and nothing to lose by trying.
        rankings = {
            index: traveller.partner_selector
            for index, traveller in enumerate(self.travellers)
            if self.matcher.max_attempts > 1
            and isinstance(traveller.partner_selector, PartnerRanking)
        }
        neighbour_count = RANKED_NEIGHBOUR_COUNT if rankings else MAX_NEIGHBOUR_COUNT
        neighbour_rows = self._find_neighbours(neighbour_count)
        if rankings:
            self._pair_by_gain(rankings, neighbour_rows)
        for index, traveller in enumerate(self.travellers):
            if index not in rankings and traveller not in self.partners:
                self._pair_by_choice(traveller, neighbour_rows[index])

    def _find_neighbours(self, count: int) -> list[list[int]]:
        """Return, per traveller, the indices of the travellers in range, sorted by distance."""
        travellers, channel_range = self.travellers, self.matcher.channel_range
        positions = [traveller.me.position for traveller in travellers]
        if len(travellers) == 2:  # building a KDTree takes as long as a whole negotiation
            return [[1], [0]] if math.dist(*positions) <= channel_range else [[], []]
        previous_partners = self.matcher.previous_partners
        excluded_count = 1 + max(len(previous_partners[traveller]) for traveller in travellers)
        # KDTree.query excludes a neighbour exactly at the bound, and squares the bound.
        distance_bound = channel_range * (1 + 1e-12) + 1e-150
        tree = KDTree(np.array(positions))
        query_count = min(count + excluded_count, len(travellers))
        indices = np.asarray(
            tree.query(tree.data, query_count, distance_upper_bound=distance_bound)[1]
        )
        row_lengths = (indices < len(travellers)).sum(axis=1).tolist()
        return [row[:length] for row, length in zip(indices.tolist(), row_lengths, strict=True)]

    def _pair_by_gain(
        self, rankings: dict[int, PartnerRanking], neighbour_rows: list[list[int]]
    ) -> None:
        """Pair greedily, in descending order of the choosing traveller's estimated gain."""
        travellers, partners = self.travellers, self.partners
        observations = np.array(
            [(*traveller.me.position, *self._get_heading(traveller)) for traveller in travellers]
        )
        candidates: dict[Traveller, list[tuple[float, Traveller, Traveller]]] = {}
        for index, ranking in rankings.items():
            traveller, row = travellers[index], neighbour_rows[index]
            previous_partners = self.matcher.previous_partners[traveller]
            gains = ranking.estimate_gains(
                traveller.me, self._headings[traveller], observations.take(row, 0)
            )
            candidates[traveller] = [
                (gain, traveller, travellers[other])
                for other, gain in zip(row, gains.tolist(), strict=True)
                if gain > 0 and other != index and travellers[other] not in previous_partners
            ]
            if not candidates[traveller]:
                self.travellers_without_candidates.append(traveller)
        edges = [edge for row_edges in candidates.values() for edge in row_edges]
        for _, traveller, candidate in sorted(edges, key=itemgetter(0), reverse=True):
            if traveller not in partners and candidate not in partners:
                self._add_pair(traveller, candidate)
        for traveller, partner in partners.items():
            self.alternative_gains[traveller] = max(
                (gain for gain, _, other in candidates.get(traveller, ()) if other is not partner),
                default=0.0,
            )

    def _pair_by_choice(self, traveller: Traveller, neighbour_indices: list[int]) -> None:
        previous_partners = self.matcher.previous_partners[traveller]
        available = [
            candidate
            for candidate in map(self.travellers.__getitem__, neighbour_indices)
            if candidate is not traveller
            and candidate not in self.partners
            and candidate not in previous_partners
        ][:MAX_NEIGHBOUR_COUNT]
        if not available:
            return
        neighbours = [self._observe_neighbour(traveller, candidate) for candidate in available]
        selected = traveller.partner_selector.choose(traveller.me, neighbours.copy())
        if selected is None:
            return
        if selected not in neighbours:
            raise ValueError(f"choose returned {selected!r}; return one of the neighbours or None")
        self._add_pair(traveller, available[neighbours.index(selected)])

    def _add_pair(self, opener: Traveller, responder: Traveller) -> None:
        self.pairs.append((opener, responder))
        for traveller, partner in (opener, responder), (responder, opener):
            self.partners[traveller] = partner
            self.matcher.previous_partners[traveller].add(partner)
            me = traveller.me
            me.partner_position, me.partner_heading = (
                partner.me.position,
                self._get_heading(partner),
            )
            me.alternative_gain = 0.0

    def _observe_neighbour(self, observer: Traveller, traveller: Traveller) -> Neighbour:
        position, heading = traveller.me.position, self._get_heading(traveller)
        distance = math.dist(observer.me.position, position)
        return Neighbour(traveller.name, traveller.member, distance, position, heading)

    def _get_heading(self, traveller: Traveller) -> tuple[float, float]:
        if traveller not in self._headings:
            self._headings[traveller] = traveller.compute_heading()
        return self._headings[traveller]
