"""Lookahead planning along the Pareto frontier: the next offer, and the value of continuing."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from convoy.jit import Matrix, Vector, jit_eager
from convoy.settings.games import Point
from convoy.spatial.offer import Offer
from convoy.spatial.opponent_model.frontier import (
    JOIN_TIME,
    JOIN_X,
    JOIN_Y,
    OPPONENT_COST,
    OWN_COST,
    RemainingTrip,
    trace_frontier,
)
from convoy.spatial.opponent_model.trip_estimate import TripEstimate, mark_meeting_time

#: The concessions at which the frontier is traced, and those to which it is interpolated.
TRACED_CONCESSIONS, PLANNED_CONCESSIONS = np.linspace(0, 1, 9), np.linspace(0, 1, 49)
#: The maximum number of offers in a plan, and in a negotiation.
PLANNING_HORIZON, MAX_OFFER_COUNT = 12, 20
MAX_COOPERATIVE_OFFER_COUNT = 2
#: The fraction of negotiation time that adds to a deal's cost; the remainder is useful travel.
DELAY_COST_FRACTION = 0.3
#: The assumed minimum decrease per offer in the opponent's utility of its own offers.
MIN_UTILITY_DECREASE = 0.04
#: The quantile function of the opponent's λ. Negative values allow for an error in its trip.
SELFISHNESS_PRIOR = {0.0: -0.5, 0.1: 0.0, 0.9: 0.7, 1.0: 1.0}
#: The fraction of the estimated gain with another neighbour that a deal must reach.
OUTSIDE_OPTION_FRACTION = 0.5
#: The minimum fraction of a cooperative deal's total gain that each traveller receives.
MIN_GAIN_FRACTION = 0.1


class Plan(NamedTuple):
    #: The concession of the next offer, or None to quit.
    concession: float | None
    #: The expected cost saving from continuing, and the probability of a deal.
    expected_gain: float
    deal_probability: float


NO_PLAN = Plan(None, 0.0, 0.0)


@cache
def get_selfishness_hypotheses(count: int) -> Vector:
    """Return `count` equally probable values of the opponent's λ, in ascending order."""
    quantiles = (np.arange(count) + 0.5) / count
    return np.interp(quantiles, list(SELFISHNESS_PRIOR), list(SELFISHNESS_PRIOR.values()))


@jit_eager
def optimize_offer_sequence(
    gains: Vector,
    accepting_counts: Vector,
    active_counts: Vector,
    excluded_count: float,
    delay_cost: float,
) -> tuple[int, float, float]:
    """Find the best sequence of offers by backward induction.

    The hypotheses for λ are in ascending order. The first `excluded_count` are excluded, the first
    `accepting_counts[offer]` accept that offer, and the first `active_counts[turn]` have not quit
    by that turn. An offer accepted in a turn is worth `gains[offer] - turn * delay_cost`.

    Returns:
        The first offer's index (−1 if none has a positive value), the sequence's gain summed over
        the hypotheses, and the number of hypotheses that accept an offer of the sequence.
    """
    # State 0 precedes any offer, and state `offer + 1` follows the rejection of `offer`.
    state_count, first_offer = len(gains) + 1, -1
    values, deal_counts = np.zeros(state_count), np.zeros(state_count)
    for turn in range(len(active_counts) - 1, -1, -1):
        for state in range(state_count if turn else 1):
            rejected_count = max(accepting_counts[state - 1] if state else 0.0, excluded_count)
            best_value, best_deal_count, first_offer = 0.0, 0.0, -1
            for offer in range(state, len(gains)):
                count = min(accepting_counts[offer], active_counts[turn]) - rejected_count
                value = count * (gains[offer] - turn * delay_cost) + values[offer + 1]
                if count > 0 and value > best_value * (1 + 1e-9):
                    best_value, first_offer = value, offer
                    best_deal_count = count + deal_counts[offer + 1]
            values[state], deal_counts[state] = best_value, best_deal_count
    return first_offer, values[0], deal_counts[0]


class LookaheadPlanner:
    """One negotiation's decisions, given an estimate of the opponent's trip.

    Args:
        estimate: The opponent's trip, which the caller keeps up to date.
        hypothesis_count: The number of hypotheses for the opponent's λ.
        alternative_gain: The estimated gain with the best other neighbour.
    """

    def __init__(
        self, estimate: TripEstimate, hypothesis_count: int, alternative_gain: float
    ) -> None:
        self.estimate, self.me = estimate, estimate.me
        self._hypotheses = get_selfishness_hypotheses(hypothesis_count)
        self._outside_option = OUTSIDE_OPTION_FRACTION * alternative_gain
        self._delay_cost = DELAY_COST_FRACTION * (2 * self.me.turn + self.me.wait)
        #: The join point of the latest plan.
        self.join: Point = self.me.ideal_places[0]
        self._plan, self._planned_offer_count = NO_PLAN, 0
        self._has_made_last_offer = False

    @property
    def min_gain(self) -> float:
        """The smallest acceptable cost saving: the larger of λ and the outside option."""
        me = self.me
        return max(me.selfishness * (me.conflict_cost - me.best_cost), self._outside_option)

    def get_plan(self) -> Plan:
        """Return the plan after the last received offer. It is computed once per offer."""
        if self._planned_offer_count != len(self.me.received):
            self._planned_offer_count, self._plan = len(self.me.received), self._compute_plan()
        return self._plan

    def build_opening_offer(self) -> Offer | None:
        """Return the best offer that the opponent can reach, or else the ideal offer."""
        own_trip = self._predict_own_trip()
        return self.build_offer(0.0) or self._build_offer(0.0, own_trip, [own_trip])

    def build_offer(self, concession: float) -> Offer | None:
        """Return the frontier's offer at `concession`, or None if its gain is below `min_gain`."""
        return self._build_offer(concession, self._predict_own_trip(), self._predict_trips())

    def build_next_offer(self) -> Offer | None:
        """Return the first offer of the plan, or None to quit."""
        plan = self.get_plan()
        if plan.concession is None:
            return None
        self._has_made_last_offer = not plan.deal_probability
        # The plan interpolates, and is one step old, so its offer can be just below `min_gain`.
        return self.build_offer(plan.concession) or self.build_offer(0.8 * plan.concession)

    def compute_waiting_gain(self) -> float:
        """Return the expected gain from the opponent's future offers, extrapolated linearly."""
        me = self.me
        if len(me.received) < 2 or not self.get_plan().deal_probability:
            return 0.0
        previous_gain, gain = (me.conflict_cost - me.cost(offer) for offer in me.received[-2:])
        active_counts = self._predict_active_counts() - self._count_excluded_hypotheses()
        if not (math.isfinite(previous_gain) and active_counts[0] > 0):
            return 0.0
        turns = np.arange(1, len(active_counts))
        gains = np.minimum(gain + (gain - previous_gain) * turns, self.get_plan().expected_gain)
        return float(np.max(gains * active_counts[1:] / active_counts[0], initial=0.0))

    def _predict_own_trip(self) -> RemainingTrip:
        # Following the solo route while an offer binds makes a rejected offer cost nothing.
        me = self.me
        position = me.position
        if me.wait:
            position = me.toward(position, me.destination, me.wait * me.speed)
        return RemainingTrip(position, me.destination, me.time + me.wait, me.speed)

    def _predict_trips(self) -> list[RemainingTrip]:
        return self.estimate.predict_trips(self.me.time + self.me.wait / 2)

    def _trace_frontier(
        self, concessions: Vector, own_trip: RemainingTrip, trips: list[RemainingTrip]
    ) -> Matrix:
        me = self.me
        farthest_trip = max(trips, key=lambda trip: math.dist(trip.position, self.join))
        graphs = me.map.solo_router.graph, me.map.convoy_router.graph
        return trace_frontier(*graphs, own_trip, farthest_trip, me.convoy_saving, concessions)

    def _build_offer(
        self, concession: float, own_trip: RemainingTrip, trips: list[RemainingTrip]
    ) -> Offer | None:
        me = self.me
        deal = self._trace_frontier(np.array([concession]), own_trip, trips)[0].tolist()
        max_cost = me.conflict_cost - max(self.min_gain, 2 * me.tolerance) + me.tolerance / 2
        if deal[OWN_COST] > max_cost:
            return None
        join_x, join_y, arrival_time, split_x, split_y, convoy_time, _, _ = deal
        join, split = (join_x, join_y), (split_x, split_y)
        # The frontier allows for only the farthest of several trips, by straight-line distance.
        for trip in trips if len(trips) > 1 else ():
            length = me.map.solo_router.compute_route_length(trip.position, join)
            arrival_time = max(arrival_time, trip.departure_time + length / trip.speed)
        if arrival_time == math.inf:
            return None
        # The mark delays the meeting slightly, which a λ of 1 does not allow.
        for time in mark_meeting_time(arrival_time, me.turn), arrival_time:
            offer = Offer(join, time, split, time + convoy_time, me.time, me.time + me.wait / 2)
            if deal[OWN_COST] + time - deal[JOIN_TIME] <= max_cost:
                return offer
        return None

    def _compute_plan(self) -> Plan:
        me, estimate = self.me, self.estimate
        max_count = MAX_COOPERATIVE_OFFER_COUNT if estimate.is_cooperative else MAX_OFFER_COUNT
        remaining_count = min(max_count, me.rounds) - len(me.sent)
        if remaining_count <= 0 or self._has_made_last_offer:
            return NO_PLAN
        trips = self._predict_own_trip(), self._predict_trips()
        if estimate.is_cooperative:
            # The deal with the largest total gain usually suffices, without the whole frontier.
            deal = self._trace_frontier(np.array([0.5]), *trips)
            gain = me.conflict_cost - deal.item(0, OWN_COST)
            total_gain = gain + estimate.conflict_cost - deal.item(0, OPPONENT_COST)
            if self.min_gain + self._delay_cost <= gain <= (1 - MIN_GAIN_FRACTION) * total_gain:
                return Plan(0.5, gain - self._delay_cost, 1.0)
            if me.convoy_saving and not total_gain > self.min_gain:
                return NO_PLAN
        deals = self._trace_frontier(TRACED_CONCESSIONS, *trips)
        if not np.isfinite(deals).all():
            return NO_PLAN
        self.join = deals.item(0, JOIN_X), deals.item(0, JOIN_Y)
        own_costs, opponent_costs = (
            np.interp(PLANNED_CONCESSIONS, TRACED_CONCESSIONS, deals[:, column])
            for column in (OWN_COST, OPPONENT_COST)
        )
        gains = me.conflict_cost - own_costs
        (indices,) = np.nonzero(gains >= self.min_gain + self._delay_cost / 2)
        if not len(indices):
            return NO_PLAN
        gains, opponent_costs = gains[indices], opponent_costs[indices]
        index, expected_gain, probability = (
            self._select_cooperative_offer(gains, estimate.conflict_cost - opponent_costs)
            if estimate.is_cooperative
            else self._select_competitive_offer(gains, opponent_costs, remaining_count)
        )
        if index >= 0:
            return Plan(PLANNED_CONCESSIONS.item(indices[index]), expected_gain, probability)
        if estimate.is_cooperative and me.convoy_saving:
            return NO_PLAN  # the opponent has revealed its destination, so the estimate is valid
        # The estimate may be wrong, and the largest concession costs nothing on the solo route.
        index = int((opponent_costs <= opponent_costs.min() + me.tolerance).argmax())
        return Plan(PLANNED_CONCESSIONS.item(indices[index]), 0.0, 0.0)

    def _select_cooperative_offer(
        self, gains: Vector, opponent_gains: Vector
    ) -> tuple[int, float, float]:
        """Select the largest total gain of which the opponent gets `MIN_GAIN_FRACTION`."""
        total_gains = gains + opponent_gains
        total_gains[opponent_gains < MIN_GAIN_FRACTION * np.abs(total_gains)] = -math.inf
        if total_gains.max() == -math.inf:
            return -1, 0.0, 0.0
        # Totals are compared within a tolerance, and a tie goes to the more equal division.
        is_best = total_gains >= total_gains.max() - self.me.tolerance
        inequalities = np.where(is_best, np.abs(gains - opponent_gains), math.inf)
        index = int((inequalities <= inequalities.min() + self.me.tolerance).argmax())
        return index, gains.item(index) - self._delay_cost, 1.0

    def _select_competitive_offer(
        self, gains: Vector, opponent_costs: Vector, remaining_count: int
    ) -> tuple[int, float, float]:
        active_counts = self._predict_active_counts()[:remaining_count]
        excluded_count = self._count_excluded_hypotheses()
        index, gain_sum, deal_count = optimize_offer_sequence(
            gains - self._outside_option,
            self._count_accepting_hypotheses(opponent_costs),
            active_counts,
            excluded_count,
            self._delay_cost,
        )
        count = max(active_counts.item(0) - excluded_count, 1.0)
        return index, self._outside_option + gain_sum / count, deal_count / count

    def _get_opponent_max_gain(self) -> float:
        # The opponent negotiates, so an estimate that leaves it almost nothing to gain is wrong.
        estimate, me = self.estimate, self.me
        min_value = 0.2 * (me.conflict_cost - me.best_cost)
        return max(estimate.conflict_cost - estimate.best_cost, min_value, me.tolerance)

    def _count_accepting_hypotheses(self, opponent_costs: Vector) -> Vector:
        utilities = 1 - (opponent_costs - self.estimate.best_cost) / self._get_opponent_max_gain()
        return self._hypotheses.searchsorted(utilities).astype(float)

    def _count_excluded_hypotheses(self) -> float:
        """Count the hypotheses that would have accepted an offer that the opponent rejected."""
        me, estimate = self.me, self.estimate
        # The opening offer precedes any information on the opponent's speed.
        offers = me.sent[me.opens and estimate.speed < me.speed :]
        min_cost = min(map(estimate.compute_cost, offers[-2:]), default=math.inf)
        return self._count_accepting_hypotheses(np.array([min_cost])).item()

    def _predict_active_counts(self) -> Vector:
        """Count, for each future turn, the hypotheses that have not quit."""
        costs = [cost for cost in self.estimate.offer_costs if math.isfinite(cost)]
        costs = costs or [self.estimate.best_cost]
        increase = max(
            (costs[-1] - costs[0]) / max(len(costs) - 1, 1),
            MIN_UTILITY_DECREASE * self._get_opponent_max_gain(),
        )
        return self._count_accepting_hypotheses(max(costs) + increase * np.arange(PLANNING_HORIZON))
