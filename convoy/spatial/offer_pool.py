"""The offer pool: every pair of candidate points, at several meeting times (section 5.3)."""

import numpy as np

from convoy.jit import Indices, Matrix, Vector
from convoy.settings.games import Point
from convoy.spatial.costs import compute_deal_cost, compute_earliest_meeting_time, find_ideal_points
from convoy.spatial.offer import Offer
from convoy.spatial.offer_search import (
    MEETING_TIME_COUNT,
    CandidateSet,
    compute_straight_lengths,
    convert_to_convoy_times,
    find_most_similar_candidate,
    select_candidates,
)
from convoy.spatial.pool_points import PoolPoints
from convoy.spatial.trip_state import TripState
from convoy.terrain.candidate_points import POINTS_PER_SPAN, DealRegion, sample_candidate_points

#: The region exceeds the rational deals at the start of a negotiation by this fraction of the
#: maximum gain, because more deals are rational once a traveller has left its solo route.
REGION_MARGIN_FRACTION = 0.25
#: Consecutive meeting times differ by at most this fraction of the maximum gain.
MAX_TIME_STEP_FRACTION = 1 / 12
#: The limit of a search for the opponent's routes, in spans.
MAX_OPPONENT_SPANS = 3


class OfferPool:
    """One traveller's offer pool. Every query uses the current position and time of `me`.

    The points are a function of the trip, the negotiation's start and the received offers. They do
    not depend on when the pool is queried, so observing a traveller does not change its offers.
    """

    _points: PoolPoints

    def __init__(self, me: TripState) -> None:
        self.me = me
        #: The interval between consecutive meeting times.
        self.meeting_time_step = min(
            me.span / POINTS_PER_SPAN / me.speed, MAX_TIME_STEP_FRACTION * me.initial_max_gain
        )
        #: The inputs of `_points`: the negotiation's start time, first offer and last offer.
        self._points_key: tuple[float, Offer | None] | None = None
        self._last_offer: Offer | None = None

    @property
    def places(self) -> PoolPoints:
        """The current candidate points."""
        me = self.me
        received = me.received
        first_offer = received[0] if received and me.convoy_saving else None
        last_offer = received[-1] if received else None
        key = me.negotiation_start_time if me.convoy_saving else 0.0, first_offer
        if key != self._points_key:
            self._points = self._build_points(first_offer)
            self._points_key, self._last_offer = key, None
        if last_offer is not self._last_offer:
            self._points.set_offered_points(
                (last_offer.join, last_offer.split) if last_offer else np.empty((0, 2))
            )
            self._last_offer = last_offer
        return self._points

    def _build_points(self, first_offer: Offer | None) -> PoolPoints:
        me = self.me
        margin = REGION_MARGIN_FRACTION * me.initial_max_gain * me.speed
        start, solo_length = me.negotiation_start_position, me.negotiation_start_length
        if not me.convoy_saving:
            # All negotiations of a trip reuse the points on forest edges and their route lengths.
            start, solo_length = me.source, (me.best_cost + me.initial_max_gain) * me.speed
        region = DealRegion(start, me.destination, solo_length + margin, me.convoy_saving)
        partner_points = (first_offer.join, first_offer.split) if first_offer else None
        ideal_points = find_ideal_points(me.map, me.convoy_saving, region.start, region.end)
        # The paper's pool is the regular points on the forest's edge. An ideal point is added only
        # if none is within `merge_distance`, as at a narrow forest between walls.
        merge_distance = 0.75 * me.span / POINTS_PER_SPAN
        coordinates = sample_candidate_points(
            me.map, region, me.span, ideal_points, partner_points, merge_distance
        )
        return PoolPoints(me.map, region, coordinates)

    def compute_detours(self, point: Point, indices: Indices) -> Vector:
        """Return solo route length minus Euclidean distance, from `point` to each of `indices`."""
        points = self.places
        lengths = points.compute_solo_lengths(point, MAX_OPPONENT_SPANS * self.me.span)
        euclidean_distances = np.hypot(*(points.coordinates.take(indices, 0) - point).T)
        detours: Vector = lengths.take(indices) - euclidean_distances
        return detours

    def get_candidate_set(self, utility: float, convoy_speed: float | None = None) -> CandidateSet:
        """Return the join and split points that can occur in an offer of at least `utility`."""
        me, points = self.me, self.places
        max_cost = me.convert_utility_to_cost(utility) + me.tolerance / 2
        joins, splits, join_indices, split_indices = select_candidates(
            points.coordinates,
            points.compute_join_lengths(me.position, (max_cost - me.time) * me.speed),
            points.remaining_lengths,
            me.position,
            me.destination,
            me.time,
            me.wait,
            me.speed,
            me.convoy_saving,
            max_cost,
        )
        convoy_times = (
            points.compute_convoy_lengths(join_indices, split_indices)
            if me.map.walls
            else compute_straight_lengths(joins, splits)
        )
        convert_to_convoy_times(
            convoy_times,
            joins,
            splits,
            me.map.epsilon,
            convoy_speed or me.convoy_speed,
            me.convoy_saving,
            max_cost,
        )
        return CandidateSet(
            joins, splits, join_indices, split_indices, convoy_times, me.convoy_saving, max_cost
        )

    def build_offer(
        self, candidates: CandidateSet, join_index: int, split_index: int, join_time: float
    ) -> Offer | None:
        """Return the offer for a search result, or None if `join_index` is negative."""
        if join_index < 0:
            return None
        me, joins, splits = self.me, candidates.joins, candidates.splits
        return Offer(
            (joins.item(join_index, 0), joins.item(join_index, 1)),
            join_time,
            (splits.item(split_index, 0), splits.item(split_index, 1)),
            join_time + candidates.convoy_times.item(join_index, split_index),
            me.time,
            me.time + me.wait / 2,
        )

    def find_most_similar_offer(
        self, candidates: CandidateSet, offer: Offer, min_utility: float, max_utility: float
    ) -> Offer | None:
        """Return the candidate nearest to `offer` within the closed utility interval."""
        me = self.me
        cost_range = (
            me.convert_utility_to_cost(max_utility) - me.tolerance / 2,
            me.convert_utility_to_cost(min_utility) + me.tolerance / 2,
        )
        join_index, split_index, slack = find_most_similar_candidate(
            candidates, *offer[:4], *cost_range, self.meeting_time_step, me.speed
        )
        return (
            self.build_offer(
                candidates, join_index, split_index, candidates.joins.item(join_index, 2) + slack
            )
            if join_index >= 0
            else None
        )

    def utilities(self, opponent: TripState | None = None) -> Vector:
        """Return the utility of each feasible, individually rational offer (section 7.2).

        The points of the opponent's last offer are excluded, so that turns are comparable.

        Args:
            opponent: The opponent's `me`. If passed, only offers that are feasible and rational for
                both travellers are included: the paper's supervisor's pool.

        Returns:
            An array with this traveller's utility of each offer.
        """
        me = self.me
        candidates = self.get_candidate_set(0, min(me.speed, opponent.speed) if opponent else None)
        meeting_times = (
            candidates.joins[:, 2, None, None]
            + np.arange(MEETING_TIME_COUNT) * self.meeting_time_step
        )
        split_times = meeting_times + np.minimum(candidates.convoy_times, 1e300)[:, :, None]

        def compute_costs(remaining_times: Vector) -> Matrix:
            formula = compute_deal_cost.py_func  # type: ignore[attr-defined]
            return np.asarray(
                formula(meeting_times, split_times, remaining_times[:, None], me.convoy_saving)
            )

        own_costs = compute_costs(candidates.splits[:, 2])
        mask = own_costs <= candidates.max_cost
        mask[candidates.join_indices >= self.places.fixed_count] = False
        mask[:, candidates.split_indices >= self.places.fixed_count] = False
        if opponent is not None:
            max_length = (opponent.conflict_cost - opponent.time) * opponent.speed
            lengths, remaining_lengths = (
                self.places.compute_solo_lengths(point, max_length)
                for point in (opponent.position, opponent.destination)
            )
            arrival_times = compute_earliest_meeting_time(
                lengths[candidates.join_indices], opponent.speed, opponent.time, opponent.wait
            )
            mask &= arrival_times[:, None, None] <= meeting_times + opponent.tolerance
            remaining_times = remaining_lengths[candidates.split_indices] / opponent.speed
            mask &= compute_costs(remaining_times) <= opponent.conflict_cost
        return (me.conflict_cost - own_costs[mask]) / max(
            me.conflict_cost - me.best_cost, me.tolerance
        )
