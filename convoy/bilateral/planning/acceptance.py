"""Infers what each sampled opponent accepts, from the offers that it has made and rejected."""

import numpy as np

from convoy.bilateral.opponent_model.value_levels import (
    SAMPLE_COUNT,
    Matrix32,
    ValueLevels,
    Vector32,
    decode_levels,
    sum_losses,
)
from convoy.bilateral.planning.concession import (
    MAX_FULL_CONCESSION_TURN_COUNT,
    AcceptanceLimits,
    add_margins,
    compute_curves,
    sample_acceptance_limits,
)
from convoy.jit import Indices, Vector, jit_lazy

#: The concession curve is fitted to at most this many evenly spaced offers.
MAX_FITTED_OFFER_COUNT = 32
#: A rejection is ignored if a later rejected offer had a loss that is lower by this much.
UNINFORMATIVE_LOSS_GAP = 0.2
MAX_INFORMATIVE_REJECTION_COUNT = 16


@jit_lazy
def infer_limits(
    levels: ValueLevels,
    mean_losses: Vector,
    level_losses: Matrix32,
    ascending: Vector,
    received: Indices,
    own_reservation: float,
    rounds: int,
) -> tuple[AcceptanceLimits, float]:
    """Return the sampled limits, and the estimated loss of the mean outcome."""
    outcome_levels = np.empty(len(levels.ordered_flags), np.int64)
    count = min(len(received), MAX_FITTED_OFFER_COUNT)
    times, losses = np.empty(count), np.zeros(count)
    for index in range(count):
        offer_index = (index + 1) * len(received) // count - 1
        times[index] = (offer_index + 1) / (rounds + 1)
        decode_levels(levels, received[offer_index], outcome_levels)
        for offer_level in outcome_levels:
            losses[index] += mean_losses[offer_level]
    loss_range = mean_loss = 0.0
    sampled_ranges = np.zeros(SAMPLE_COUNT, np.float32)
    issue_ranges = np.empty(SAMPLE_COUNT, np.float32)
    for issue in range(len(outcome_levels)):
        start, stop = levels.level_starts[issue], levels.level_starts[issue + 1]
        issue_ranges[:] = issue_range = 0.0
        for level in range(start, stop):
            issue_range = max(issue_range, mean_losses[level])
            mean_loss += mean_losses[level] / (stop - start)
            for sample in range(SAMPLE_COUNT):
                issue_ranges[sample] = max(issue_ranges[sample], level_losses[level, sample])
        loss_range += issue_range
        for sample in range(SAMPLE_COUNT):
            sampled_ranges[sample] += issue_ranges[sample]
    # The opponent's utilities are assumed to be spaced and bounded like the agent's own.
    utility_range = max(ascending[-1] - ascending[0], 1e-9)
    gap_count = min(3, len(ascending) - 1)
    gap = (ascending[-1] - ascending[-1 - gap_count]) / max(gap_count, 1) / utility_range
    reservation = min(max((own_reservation - ascending[0]) / utility_range, 0.0), 1.0)
    limits = sample_acceptance_limits(
        times,
        losses,
        loss_range,
        sampled_ranges,
        gap / 2,
        reservation,
        rounds,
    )
    return limits, mean_loss


@jit_lazy
def condition_on_rejections(
    levels: ValueLevels,
    mean_losses: Vector,
    level_losses: Matrix32,
    limits: AcceptanceLimits,
    rejected: Indices,
    last_turn: int,
    rounds: int,
) -> Vector32:
    """Add margins that agree with the `rejected` offers to `limits`, and return the weights."""
    outcome_levels = np.empty(len(levels.ordered_flags), np.int64)
    losses, curves = np.empty(SAMPLE_COUNT, np.float32), np.empty(SAMPLE_COUNT, np.float32)
    max_margins = np.full(SAMPLE_COUNT, np.inf, np.float32)
    weights, min_mean_loss = np.ones(SAMPLE_COUNT, np.float32), np.inf
    informative_count = 0
    for age in range(len(rejected)):
        if informative_count == MAX_INFORMATIVE_REJECTION_COUNT:
            break
        offer, turn, is_repeated = rejected[-1 - age], last_turn - age, False
        for later_index in range(len(rejected) - age, len(rejected)):
            is_repeated |= rejected[later_index] == offer
        if is_repeated:
            continue
        decode_levels(levels, offer, outcome_levels)
        mean_loss = 0.0
        for level in outcome_levels:
            mean_loss += mean_losses[level]
        if mean_loss > min_mean_loss + UNINFORMATIVE_LOSS_GAP:
            continue
        min_mean_loss, informative_count = min(min_mean_loss, mean_loss), informative_count + 1
        sum_losses(level_losses, outcome_levels, losses)
        compute_curves(limits, turn, rounds, curves)
        for sample in range(SAMPLE_COUNT):
            max_margins[sample] = min(max_margins[sample], losses[sample] - curves[sample])
        if turn >= rounds - MAX_FULL_CONCESSION_TURN_COUNT:
            for sample in range(SAMPLE_COUNT):
                has_fully_conceded = limits.full_concession_turns[sample] <= turn
                if has_fully_conceded and losses[sample] <= limits.max_losses[sample]:
                    weights[sample], limits.full_concession_turns[sample] = 0.0, rounds + 1
    add_margins(limits, max_margins, weights)
    weights /= max(weights.max(), np.float32(1e-30))
    return weights
