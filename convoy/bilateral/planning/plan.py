"""Builds one plan: samples the opponents, builds the stages, and runs the induction."""

import math
from typing import NamedTuple

import numpy as np

from convoy.bilateral.opponent_model.value_levels import (
    SAMPLE_COUNT,
    Matrix32,
    ValueLevels,
)
from convoy.bilateral.planning.acceptance import condition_on_rejections, infer_limits
from convoy.bilateral.planning.candidates import evaluate_candidates, find_candidates
from convoy.bilateral.planning.concession import (
    NORMALS,
    RANDOM_ACCEPTANCE_ROW,
    RETRACTION_ROW,
    UNIFORMS,
    AcceptanceLimits,
    compute_curves,
)
from convoy.bilateral.planning.induction import NO_CANDIDATE, Stages, plan_stages
from convoy.jit import Indices, Vector, jit_eager, jit_lazy

MAX_STAGE_COUNT = 17
#: The number of the agent's latest offers on whose rejection the samples are conditioned.
MAX_REJECTION_COUNT = 48
#: Each stage rotates the samples' normal variates by this many positions, to decorrelate them.
NOISE_STRIDE = 37
#: The fraction of the recent offers' standard deviation that future offers are assumed to have.
NOISE_FACTOR = 0.7
#: The probability that the opponent accepts at random, which is modelled as half of the time.
RANDOM_ACCEPTANCE_PROBABILITY = 0.3
#: The probability that the opponent rejects an outcome that it has offered.
RETRACTION_PROBABILITY = 0.02
#: The agent's utility of the opponent's next offers is estimated from this many recent offers.
RECENT_OFFER_COUNT = 8
#: The fraction of its own concession that the opponent's offers transfer to the agent, relative to
#: the line from its first offer to the median outcome.
TRANSFER_FRACTION = 0.7


class PlanSettings(NamedTuple):
    rounds: int
    opens: bool
    #: The first turn at which the plan may concede.
    first_offer_turn: int
    reservation: float
    #: The utility that the plan assigns to ending without an agreement.
    conflict_utility: float
    discount: float
    cost: float


@jit_lazy
def _build_stages(
    turns: Indices,
    limits: AcceptanceLimits,
    utilities: Vector,
    received: Indices,
    transfer_slope: float,
    max_utility: float,
    settings: PlanSettings,
) -> tuple[Stages, Vector]:
    """Return the stages at `turns`, and each sample's payoff if it rejects every offer."""
    rounds, stage_count, current_turn = settings.rounds, len(turns), len(received)
    reservation, conflict_utility = settings.reservation, settings.conflict_utility
    recent_count = min(current_turn, RECENT_OFFER_COUNT)
    mean = square_mean = 0.0
    for offer in received[-recent_count:]:
        utility = max(utilities[offer], -1.0)
        mean, square_mean = mean + utility / recent_count, square_mean + utility**2 / recent_count
    deviation = math.sqrt(max(square_mean - mean**2, 0.0))
    stages = Stages(
        np.empty(stage_count),
        np.empty(stage_count),
        np.empty(stage_count),
        np.empty((stage_count, SAMPLE_COUNT), np.float32),
        np.empty((stage_count, SAMPLE_COUNT)),
    )
    round_discount = settings.discount ** (1 / (rounds + 1))
    current_curves, curves = np.empty(SAMPLE_COUNT, np.float32), np.empty(SAMPLE_COUNT, np.float32)
    compute_curves(limits, current_turn, rounds, current_curves)
    for stage, turn in enumerate(turns):
        discount = round_discount ** (turn - current_turn)
        stages.answer_discounts[stage] = discount
        stages.offer_discounts[stage] = discount * round_discount if settings.opens else discount
        stages.costs[stage] = settings.cost * (turn - current_turn)
        compute_curves(limits, turn, rounds, curves)
        normals = NORMALS[stage * NOISE_STRIDE % SAMPLE_COUNT :]
        for sample in range(SAMPLE_COUNT):
            max_loss = limits.max_losses[sample]
            limit = min(curves[sample], max_loss)
            accepts_randomly = (
                UNIFORMS[RANDOM_ACCEPTANCE_ROW, sample] < RANDOM_ACCEPTANCE_PROBABILITY
            )
            stages.limits[stage, sample] = (
                -np.inf if accepts_randomly & (normals[sample] > 0) else limit
            )
            if turn >= limits.full_concession_turns[sample]:
                stages.limits[stage, sample] = max_loss
            gain = transfer_slope * max(limit - current_curves[sample], np.float32(0))
            utility = mean + gain + NOISE_FACTOR * deviation * normals[sample]
            utility = min(utility, max_utility)
            is_rational = utility >= reservation
            stages.stopping_utilities[stage, sample] = utility if is_rational else conflict_utility
    final_discount = round_discount ** (rounds - current_turn)
    final_cost = settings.cost * (rounds - current_turn)
    final_payoffs = np.empty(SAMPLE_COUNT)
    for sample in range(SAMPLE_COUNT):
        # The opener answers one more offer after its own last offer.
        utility = stages.stopping_utilities[-1, sample] if settings.opens else conflict_utility
        final_payoffs[sample] = final_discount * utility - final_cost
    return stages, final_payoffs


@jit_eager
def compute_plan(
    levels: ValueLevels,
    level_losses: Matrix32,
    utilities: Vector,
    ascending: Vector,
    best_outcome: int,
    best_received_offer: int,
    received: Indices,
    rejected: Indices,
    has_retracted: bool,
    settings: PlanSettings,
) -> tuple[Indices, Indices, Vector]:
    """Return each stage's turn, its offer or `NO_CANDIDATE`, and the value of rejecting there.

    `received` must not be empty, and the agent must have an offer left. `rejected` holds its own
    latest offers, of which the last preceded `received[-1]`.
    """
    current_turn, rounds = len(received), settings.rounds
    mean_losses = np.empty(len(level_losses))
    for level in range(len(level_losses)):
        loss_sum = np.int32(0)  # a fixed-point sum vectorizes
        for sample in range(SAMPLE_COUNT):
            loss_sum = np.int32(
                loss_sum + np.int32(level_losses[level, sample] * np.float32(2**20))
            )
        mean_losses[level] = loss_sum / 2**20 / SAMPLE_COUNT
    limits, mean_loss = infer_limits(
        levels, mean_losses, level_losses, ascending, received, settings.reservation, rounds
    )
    weights = condition_on_rejections(
        levels, mean_losses, level_losses, limits, rejected, current_turn - 1, rounds
    )
    min_utility = max(utilities[best_received_offer], settings.reservation - 1e-12)
    max_concession = max(ascending[-1] - min_utility, 0.0) + 1e-12
    outcomes = find_candidates(
        levels, mean_losses, level_losses, best_outcome, best_received_offer, max_concession
    )
    candidates = evaluate_candidates(
        levels, mean_losses, level_losses, outcomes, utilities, min_utility, rejected
    )
    for index, outcome in enumerate(outcomes[:2]):
        if (
            outcome == best_received_offer
            and utilities[outcome] >= min_utility
            and not has_retracted
        ):
            for sample in range(SAMPLE_COUNT):
                accepts_own_offer = UNIFORMS[RETRACTION_ROW, sample] > RETRACTION_PROBABILITY
                candidates.losses[index, sample] = -1.0e9 if accepts_own_offer else np.inf

    # The stages are dense at the current turn and at the deadline.
    turn_count = rounds - current_turn + (not settings.opens)
    turns = np.empty(min(turn_count, MAX_STAGE_COUNT), np.int64)
    for stage in range(len(turns)):
        fraction = stage / max(len(turns) - 1, 1)
        skipped_count = (turn_count - len(turns)) * fraction**2 * (3 - 2 * fraction)
        turns[stage] = current_turn + stage + int(skipped_count + 0.5)
    median_utility = ascending[len(ascending) // 2]
    transfer_slope = (median_utility - utilities[received[0]]) / max(mean_loss, 0.1)
    stages, final_payoffs = _build_stages(
        turns,
        limits,
        utilities,
        received,
        TRANSFER_FRACTION * min(max(transfer_slope, 0.0), 1.0),
        ascending[-1],
        settings,
    )
    first_offer_stage = 0
    for turn in turns:
        if turn < settings.first_offer_turn:
            first_offer_stage += 1
    offers, values = plan_stages(stages, first_offer_stage, candidates, weights, final_payoffs)
    for stage, choice in enumerate(offers):
        if choice != NO_CANDIDATE:
            offers[stage] = outcomes[choice]
    return turns, offers, values
