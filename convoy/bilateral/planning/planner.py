"""Keeps one negotiator's plan current, and reads its offers and thresholds from that plan."""

import math

import numpy as np

from convoy.bilateral.opponent_model.value_levels import get_value_levels
from convoy.bilateral.planning.induction import NO_CANDIDATE
from convoy.bilateral.planning.plan import MAX_REJECTION_COUNT, PlanSettings, compute_plan
from convoy.bilateral.state import NegotiatorState
from convoy.settings.errors import InputError
from convoy.stopping.recurrence import ACCEPTANCE_TOLERANCE

#: A plan expires after this fraction of the remaining rounds, or once waiting has cost
#: `REPLAN_PAYOFF_FRACTION` of the payoff.
REPLAN_REMAINING_FRACTION = 0.4
REPLAN_PAYOFF_FRACTION = 0.05
#: The agent plans no concession before the last `FINAL_TURN_COUNT` turns, if waiting for them
#: costs at most `MAX_CONCESSION_DELAY_COST` of the payoff.
FINAL_TURN_COUNT = 16
MAX_CONCESSION_DELAY_COST = 0.03
#: Its first offer is its best outcome, from which opponents measure its concessions, unless a
#: round costs more than this.
MAX_OPENING_COST = 0.05
#: Without a planned offer, it enumerates its best outcomes, which prompts a reciprocating
#: opponent to concede. They span this fraction of the gap from its maximum to the plan's value.
FALLBACK_FRACTION = 0.4
#: The plan values a conflict at this fraction of the reservation value, so that the agent keeps
#: searching for an agreement whose gain is small.
CONFLICT_FRACTION = 0.75
#: The plan expects the next offers to reveal the opponent, so it always waits for them. A stalemate
#: ends that wait, after at least this waiting cost and this number of received offers.
MIN_STALEMATE_COST = 0.05
MIN_STALEMATE_OFFER_COUNT = 5


class Planner:
    """The plan that a `planner` bidder and acceptor share. It depends only on the offer history."""

    def __init__(self, me: NegotiatorState) -> None:
        if me.opponent_model is None:
            raise InputError('planner requires an opponent model; set opponent_model = "bayesian"')
        self.levels = get_value_levels(me.preferences)
        self.tolerance = ACCEPTANCE_TOLERANCE
        #: The least utility that it offers or accepts.
        self.min_utility = me.reservation - ACCEPTANCE_TOLERANCE
        self.conflict_utility = CONFLICT_FRACTION * me.reservation
        waiting_cost = me.cost - math.log(me.discount) / me.rounds
        self.max_plan_duration = REPLAN_PAYOFF_FRACTION / waiting_cost if waiting_cost else math.inf
        self.min_stalemate_turn = max(
            MIN_STALEMATE_COST / waiting_cost if waiting_cost else math.inf,
            MIN_STALEMATE_OFFER_COUNT,
        )
        first_offer_turn = 0
        if not me.opens and me.rounds > 2 and waiting_cost <= MAX_OPENING_COST:
            first_offer_turn = 2
        delay_turn_count = me.rounds - FINAL_TURN_COUNT
        if delay_turn_count * waiting_cost <= MAX_CONCESSION_DELAY_COST:
            first_offer_turn = max(first_offer_turn, delay_turn_count)
        self.settings = PlanSettings(
            me.rounds,
            me.opens,
            first_offer_turn,
            float(me.reservation),
            self.conflict_utility,
            float(me.discount),
            float(me.cost),
        )
        #: The number of received offers that have been processed.
        self.turn = 0
        #: The offer at `turn`, and the expected utility of making it rather than stopping.
        self.offer = self.best_outcome = me.preferences.order.item(-1)
        self.continuation_value = math.inf
        self.best_received_offer, self.best_received_utility = -1, -math.inf
        #: Whether the opponent has rejected an outcome that it had offered.
        self.has_retracted = False
        self.stage_turns: list[int] = []
        self.stage_offers: list[int] = []
        self.stage_values: list[float] = []
        self.stage = self.next_stage_turn = self.expiry_turn = 0
        #: The rank, from the best, of the next fallback offer, and its utility.
        self.fallback_rank, self.fallback_utility = 0, math.inf
        self.min_fallback_utility = math.inf
        self._advance_fallback_rank(me)

    def advance_turn(self, me: NegotiatorState) -> None:
        """Process the latest received offer, and set `offer` and `continuation_value`."""
        self.turn = turn = len(me.received)
        offer = me.received[-1]
        utility = me.utilities[offer]
        if self.offer == self.best_received_offer != offer and me.sent[-1] == self.offer:
            self.has_retracted = True
        if utility > self.best_received_utility:
            self.best_received_offer, self.best_received_utility = offer, utility
        if utility < self.min_utility:
            utility = self.conflict_utility
        if turn >= self.expiry_turn or utility >= self.continuation_value:
            self._recompute_plan(me)
        elif turn >= self.next_stage_turn:
            # The agent stops only on a plan that includes the latest offer.
            if self.stage_values[self.stage + 1] <= utility:
                self._recompute_plan(me)
            else:
                self._enter_stage(me, self.stage + 1)
        elif self.fallback_utility >= self.min_fallback_utility:
            self._select_fallback_offer(me)
        if me.utilities[self.offer] < self.best_received_utility:
            self.offer = self.best_received_offer
        if turn >= self.min_stalemate_turn and self._is_stalemate(me):
            self.continuation_value = -math.inf

    def _is_stalemate(self, me: NegotiatorState) -> bool:
        """Return whether the opponent has not conceded, and waiting for the deadline is a loss.

        An agreement at the deadline is valued midway between the reservation value and the maximum.
        """
        best_utility = self.best_received_utility
        if best_utility >= self.min_utility or best_utility > me.utilities[me.received[0]]:
            return False
        remaining_count = me.rounds - self.turn
        utility = (me.reservation + me.preferences.max_utility) / 2
        payoff = me.discount ** (remaining_count / me.rounds) * utility - me.cost * remaining_count
        return bool(payoff < me.reservation)

    def _recompute_plan(self, me: NegotiatorState) -> None:
        turn, preferences = self.turn, me.preferences
        remaining_count = me.rounds - turn
        if (me.opens and not remaining_count) or preferences.max_utility < self.min_utility:
            self.continuation_value = -math.inf if remaining_count else me.reservation
            return
        # The kernel does not check its arguments, and a subclass may override `sample_losses`.
        losses = np.ascontiguousarray(me.opponent_model.sample_losses(me), np.float32)
        if losses.shape != self.levels.normals.shape:
            raise ValueError(
                f"sample_losses returned shape {losses.shape}; expected {self.levels.normals.shape}"
            )
        turns, offers, values = compute_plan(
            self.levels,
            losses,
            preferences.utilities,
            preferences.ascending,
            self.best_outcome,
            self.best_received_offer,
            np.array(me.received),
            np.array(me.sent[-MAX_REJECTION_COUNT:], np.int64),
            self.has_retracted,
            self.settings,
        )
        self.stage_turns = [*turns.tolist(), me.rounds + 1]
        self.stage_offers, self.stage_values = offers.tolist(), values.tolist()
        duration = REPLAN_REMAINING_FRACTION * remaining_count
        if self.max_plan_duration < remaining_count:
            duration = min(duration, self.max_plan_duration, turn)
        self.expiry_turn = turn + max(int(duration), 1)
        if turn < self.settings.first_offer_turn:
            self.expiry_turn = self.settings.first_offer_turn
        self._enter_stage(me, 0)

    def _enter_stage(self, me: NegotiatorState, stage: int) -> None:
        self.stage, self.next_stage_turn = stage, self.stage_turns[stage + 1]
        self.continuation_value = value = self.stage_values[stage]
        offer, max_utility = self.stage_offers[stage], me.preferences.max_utility
        if offer != NO_CANDIDATE and self.turn >= self.settings.first_offer_turn:
            self.offer, self.min_fallback_utility = offer, me.utilities[offer]
            if offer == self.best_received_offer:  # accepting it is better than offering it back
                self.continuation_value = min(value, self.best_received_utility)
            return
        self.offer = self.best_outcome
        self.min_fallback_utility = max_utility - FALLBACK_FRACTION * (
            max_utility - max(value, me.reservation)
        )
        if self.fallback_utility >= self.min_fallback_utility and me.sent:
            self._select_fallback_offer(me)

    def _select_fallback_offer(self, me: NegotiatorState) -> None:
        self.offer = me.preferences.order.item(-1 - self.fallback_rank)
        self._advance_fallback_rank(me)

    def _advance_fallback_rank(self, me: NegotiatorState) -> None:
        self.fallback_rank = rank = self.fallback_rank + 1
        ascending = me.preferences.ascending
        self.fallback_utility = ascending.item(-1 - rank) if rank < len(ascending) else -math.inf
