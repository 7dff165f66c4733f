"""Selects the outcomes that a plan may offer: those near the estimated Pareto front."""

import numpy as np

from convoy.bilateral.opponent_model.value_levels import (
    SAMPLE_COUNT,
    Matrix32,
    ValueLevels,
    decode_levels,
    sum_losses,
)
from convoy.bilateral.planning.induction import Candidates
from convoy.jit import Indices, Vector, jit_lazy

MAX_CANDIDATE_COUNT = 40
#: The number of sampled opponents whose fronts are searched, after that of the mean opponent.
SAMPLED_FRONT_COUNT = 4
#: A front has at most one outcome in each of this many intervals of the agent's own utility.
UTILITY_BIN_COUNT = 20
#: The samples are few, so an untried outcome that they all reject may still be accepted: with
#: this probability at a loss of 0, and half of it at `RESIDUAL_HALF_LOSS`.
RESIDUAL_PROBABILITY = 0.05
RESIDUAL_HALF_LOSS = 0.25


@jit_lazy
def find_candidates(
    levels: ValueLevels,
    mean_losses: Vector,
    sampled_losses: Matrix32,
    best_outcome: int,
    best_received_offer: int,
    max_concession: float,
) -> Indices:
    """Return distinct outcomes, of which the first is `best_outcome`.

    Each front is a knapsack recurrence over the issues, so its cost does not depend on the number
    of outcomes. The scores of a front's outcomes are within `max_concession` of the maximum.
    """
    candidates = np.empty(MAX_CANDIDATE_COUNT, np.int64)
    candidates[0], candidates[1] = best_outcome, best_received_offer
    count = 1 + (best_outcome != best_received_offer)
    # Row 0 is the front over the issues so far. Row 1 collects its extensions by bin.
    concessions = np.empty((2, UTILITY_BIN_COUNT + 1))
    losses = np.empty((2, UTILITY_BIN_COUNT + 1))
    outcomes = np.empty((2, UTILITY_BIN_COUNT + 1), np.int64)
    bins_per_utility = UTILITY_BIN_COUNT / max(max_concession, 1e-9)
    for front_index in range(SAMPLED_FRONT_COUNT + 1):
        bin_offset = front_index / (SAMPLED_FRONT_COUNT + 1)
        concessions[0, 0], losses[0, 0], outcomes[0, 0], front_size = 0.0, 0.0, 0, 1
        for issue in range(len(levels.ordered_flags)):
            start, stop = levels.level_starts[issue], levels.level_starts[issue + 1]
            min_level_loss = np.inf
            for index in range(UTILITY_BIN_COUNT + 1):
                losses[1, index] = np.inf
            for level in range(stop - 1, start - 1, -1):
                loss = sampled_losses[level, 2 * front_index] if front_index else mean_losses[level]
                if loss >= min_level_loss:
                    continue
                min_level_loss = loss
                level_concession = levels.scores[stop - 1] - levels.scores[level]
                for point in range(front_size):
                    concession = concessions[0, point] + level_concession
                    if concession > max_concession:
                        break
                    index = int(concession * bins_per_utility + bin_offset)
                    if losses[0, point] + loss < losses[1, index]:
                        concessions[1, index], losses[1, index] = (
                            concession,
                            losses[0, point] + loss,
                        )
                        outcomes[1, index] = outcomes[0, point] + levels.index_terms[level]
            front_size, min_loss = 0, np.inf
            for index in range(UTILITY_BIN_COUNT + 1):
                if losses[1, index] < min_loss:
                    losses[0, front_size] = min_loss = losses[1, index]
                    concessions[0, front_size] = concessions[1, index]
                    outcomes[0, front_size] = outcomes[1, index]
                    front_size += 1
        for point in range(front_size):
            is_new = count < MAX_CANDIDATE_COUNT
            for index in range(count):
                is_new &= candidates[index] != outcomes[0, point]
            if is_new:
                candidates[count] = outcomes[0, point]
                count += 1
    return candidates[:count]


@jit_lazy
def evaluate_candidates(
    levels: ValueLevels,
    mean_losses: Vector,
    level_losses: Matrix32,
    outcomes: Indices,
    utilities: Vector,
    min_utility: float,
    rejected: Indices,
) -> Candidates:
    """Return the `outcomes` as candidates. No sample accepts one that is below `min_utility`."""
    count, outcome_levels = len(outcomes), np.empty(len(levels.ordered_flags), np.int64)
    candidates = Candidates(
        np.empty(count), np.empty((count, SAMPLE_COUNT), np.float32), np.zeros(count)
    )
    for index, outcome in enumerate(outcomes):
        candidates.utilities[index] = utilities[outcome]
        if utilities[outcome] < min_utility:
            candidates.losses[index] = np.inf
            continue
        decode_levels(levels, outcome, outcome_levels)
        sum_losses(level_losses, outcome_levels, candidates.losses[index])
        mean_loss, is_rejected = 0.0, False
        for level in outcome_levels:
            mean_loss += mean_losses[level]
        for rejected_index in range(len(rejected)):
            is_rejected |= rejected[rejected_index] == outcome
        if not is_rejected:
            divisor = 1 + (mean_loss / RESIDUAL_HALF_LOSS) ** 4
            candidates.residual_probabilities[index] = RESIDUAL_PROBABILITY / divisor
    return candidates
