"""Backward induction over sampled opponents, which yields both the offers and the thresholds.

Turn r is the agent's move after r received offers. A stage is a turn at which the plan chooses an
offer. A sampled opponent keeps its preferences and its limits for the whole plan, so repeating a
rejected offer gains nothing unless that sample has conceded since.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from convoy.bilateral.opponent_model.value_levels import SAMPLE_COUNT, Matrix32, Vector32
from convoy.jit import Indices, Matrix, Vector, jit_inline, jit_lazy

#: Payoffs are compared as 32-bit integers, whose sums vectorize and are the same on every CPU.
PAYOFF_SCALE = 2**14
MAX_WEIGHT = 256
#: The relative weight of a sample that accepted at an earlier stage in the previous pass.
TERMINATED_SAMPLE_WEIGHT = 0.05
PASS_COUNT = 2
#: An offer must add this much expected utility to be planned.
MIN_GAIN = 0.0002
NO_CANDIDATE = -1


class Stages(NamedTuple):
    """Per stage: the terms of the payoff, and what each sampled opponent does."""

    #: The discount factor of the agent's answer, and that of its counter-offer.
    answer_discounts: Vector
    offer_discounts: Vector
    #: The cost that accrues from the first stage to this one.
    costs: Vector
    #: The greatest loss that each sample accepts.
    limits: Matrix32
    #: The agent's utility of stopping: the better of the sample's offer and the reservation value.
    stopping_utilities: Matrix


class Candidates(NamedTuple):
    """The outcomes that the plan may offer."""

    utilities: Vector
    #: A row per candidate and a column per sample.
    losses: Matrix32
    #: The probability that the opponent accepts the candidate although the samples reject it.
    residual_probabilities: Vector


@jit_inline
def _select_candidate(
    candidates: Candidates,
    candidate_count: int,
    residual_probabilities: Vector,
    limits: Vector32,
    weights: NDArray[np.int32],
    weighted_payoffs: NDArray[np.int32],
) -> tuple[int, float]:
    """Return the candidate that adds the most expected utility, and its residual gain."""
    total_weight = total_payoff = np.int32(0)
    for sample in range(SAMPLE_COUNT):
        total_weight = np.int32(total_weight + weights[sample])
        total_payoff = np.int32(total_payoff + weighted_payoffs[sample])
    scale = 1 / (PAYOFF_SCALE * total_weight)
    choice, best_gain, best_residual_gain = NO_CANDIDATE, MIN_GAIN, 0.0
    for candidate in range(candidate_count):
        accepting_weight = forgone_payoff = np.int32(0)
        for sample in range(SAMPLE_COUNT):
            mask = -np.int32(candidates.losses[candidate, sample] <= limits[sample])
            accepting_weight = np.int32(accepting_weight + (weights[sample] & mask))
            forgone_payoff = np.int32(forgone_payoff + (weighted_payoffs[sample] & mask))
        utility = candidates.utilities[candidate]
        gain = (utility * PAYOFF_SCALE * accepting_weight - forgone_payoff) * scale
        rejecting_gain = utility - total_payoff * scale - gain
        residual_gain = residual_probabilities[candidate] * max(rejecting_gain, 0.0)
        gain += residual_gain
        if gain > best_gain:
            choice, best_gain, best_residual_gain = candidate, gain, residual_gain
    return choice, best_residual_gain


@jit_lazy
def plan_stages(
    stages: Stages,
    first_offer_stage: int,
    candidates: Candidates,
    weights: Vector32,
    final_payoffs: Vector,
) -> tuple[Indices, Vector]:
    """Return each stage's candidate index, and the undiscounted value of rejecting at that stage.

    Before `first_offer_stage` only candidate 0 may be offered. `final_payoffs` is each sample's
    payoff if it rejects every offer. The first pass assumes that every sample reaches every stage.
    Each later pass takes the samples that reach a stage from the previous pass.
    """
    stage_count = len(stages.costs)
    choices, values = np.empty(stage_count, np.int64), np.empty(stage_count)
    last_stages = np.full(SAMPLE_COUNT, stage_count, np.int32)
    next_last_stages = np.empty(SAMPLE_COUNT, np.int32)
    stage_weights = np.empty(SAMPLE_COUNT, np.int32)
    weighted_payoffs = np.empty(SAMPLE_COUNT, np.int32)
    for pass_index in range(PASS_COUNT):
        payoffs, residual_probabilities = (
            final_payoffs.copy(),
            candidates.residual_probabilities.copy(),
        )
        next_last_stages[:] = stage_count
        for stage in range(stage_count - 1, -1, -1):
            discount, cost = stages.offer_discounts[stage], stages.costs[stage]
            answer_discount, limits = stages.answer_discounts[stage], stages.limits[stage]
            scale = PAYOFF_SCALE / max(discount, 1e-300)
            for sample in range(SAMPLE_COUNT):
                factor = 1.0 if last_stages[sample] >= stage else TERMINATED_SAMPLE_WEIGHT
                weight = np.int32(MAX_WEIGHT * factor * weights[sample] + 1)
                scaled_payoff = (payoffs[sample] + cost) * scale
                payoff = np.int32(min(max(scaled_payoff, -2.0 * PAYOFF_SCALE), PAYOFF_SCALE))
                stage_weights[sample], weighted_payoffs[sample] = weight, weight * payoff
            choice, residual_gain = _select_candidate(
                candidates,
                len(candidates.utilities) if stage >= first_offer_stage else 1,
                residual_probabilities,
                limits,
                stage_weights,
                weighted_payoffs,
            )
            choices[stage] = choice
            if choice != NO_CANDIDATE:
                residual_probabilities[choice] = 0.0
                offer_payoff = discount * candidates.utilities[choice] - cost
                for sample in range(SAMPLE_COUNT):
                    is_accepted = candidates.losses[choice, sample] <= limits[sample]
                    payoffs[sample] = offer_payoff if is_accepted else payoffs[sample]
                    next_last_stages[sample] = stage if is_accepted else next_last_stages[sample]
            if pass_index == PASS_COUNT - 1:
                payoff_sum, weight_sum = 0.0, 0
                for sample in range(SAMPLE_COUNT):
                    payoff_sum += stage_weights[sample] * payoffs[sample]
                    weight_sum += stage_weights[sample]
                values[stage] = (payoff_sum / weight_sum + cost) / answer_discount + residual_gain
            # By a later stage the agent has seen more offers, so it stops sample by sample.
            for sample in range(SAMPLE_COUNT):
                stopping_payoff = answer_discount * stages.stopping_utilities[stage, sample] - cost
                payoffs[sample] = max(payoffs[sample], stopping_payoff)
        last_stages, next_last_stages = next_last_stages, last_stages
    return choices, values
