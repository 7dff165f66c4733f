"""A bounded encoding of a domain, in which each issue value belongs to a level.

A level is one value, or in a large issue a group of values with similar own scores. An opponent
model estimates one loss per level: the utility that the opponent loses relative to its best
value of that issue. The loss of an outcome is the sum over its levels.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray

from convoy.domain.utility_index import UtilityIndex
from convoy.jit import Indices, Vector, jit_eager, jit_inline
from convoy.settings.cache import cache_by_size

Vector32 = Annotated[NDArray[np.float32], numba.float32[::1]]
Matrix32 = Annotated[NDArray[np.float32], numba.float32[:, ::1]]
IndexMatrix = Annotated[NDArray[np.int64], numba.int64[:, ::1]]

#: The number of hypotheses about the opponent over which the planner averages.
SAMPLE_COUNT = 96
#: The issues share this many levels, within the two limits per issue.
TARGET_LEVEL_COUNT = 128
MIN_ISSUE_LEVEL_LIMIT, MAX_ISSUE_LEVEL_LIMIT = 12, 64
#: An issue with this many values and monotonic scores is assumed to be a quantity, such as a price.
MIN_ORDERED_VALUE_COUNT = 5
#: The assumed error of a point estimate: fractions of the loss, and of the mean issue weight.
RELATIVE_LOSS_DEVIATION, MIN_LOSS_DEVIATION = 0.35, 0.05


class ValueLevels(NamedTuple):
    #: Issue i has the levels from `level_starts[i]` to `level_starts[i + 1]`, by ascending score.
    level_starts: Indices
    #: Likewise for the entries of `value_levels`, which holds the level of each value.
    value_starts: Indices
    value_levels: Indices
    #: The term that each level's best value adds to an outcome index, and that value's own score.
    index_terms: Indices
    scores: Vector
    #: Per issue: 1 if it is a quantity, otherwise 0.
    ordered_flags: Indices
    #: Fixed standard normal variates, with a row per level and a column per sample.
    normals: Matrix32


@cache_by_size(weak_first_argument=True)
def get_value_levels(preferences: UtilityIndex) -> ValueLevels:
    issue_scores = [np.frombuffer(packed) for packed in preferences.profile.packed_scores]
    level_limit = TARGET_LEVEL_COUNT // max(sum(len(scores) > 1 for scores in issue_scores), 1)
    level_limit = min(max(level_limit, MIN_ISSUE_LEVEL_LIMIT), MAX_ISSUE_LEVEL_LIMIT)
    level_starts, value_levels, index_terms, level_scores, ordered_flags = [0], [], [], [], []
    stride = preferences.profile.domain.size
    for scores in issue_scores:
        value_count, level_count = len(scores), min(len(scores), level_limit)
        stride //= value_count
        order = np.argsort(scores, kind="stable")
        rank_levels = np.arange(value_count) * level_count // value_count
        value_levels.append(np.empty(value_count, np.int64))
        value_levels[-1][order] = level_starts[-1] + rank_levels
        best_values = order[np.searchsorted(rank_levels, np.arange(level_count), "right") - 1]
        index_terms.append(best_values * stride)
        level_scores.append(scores[best_values])
        level_starts.append(level_starts[-1] + level_count)
        steps = np.diff(scores)
        is_monotonic = (steps > 0).all() or (steps < 0).all()
        ordered_flags.append(is_monotonic and value_count >= MIN_ORDERED_VALUE_COUNT)
    normals = np.random.default_rng(0).standard_normal((level_starts[-1], SAMPLE_COUNT // 2))
    return ValueLevels(
        np.array(level_starts),
        np.cumsum([0, *map(len, issue_scores)]),
        np.concatenate(value_levels),
        np.concatenate(index_terms),
        np.concatenate(level_scores),
        np.array(ordered_flags, np.int64),
        np.stack([normals, -normals], axis=2).reshape(len(normals), -1).astype(np.float32),
    )


@jit_inline
def decode_levels(levels: ValueLevels, outcome: int, outcome_levels: Indices) -> None:
    """Write the level of each issue of `outcome` to `outcome_levels`."""
    remainder = np.uint32(outcome)
    for issue in range(len(outcome_levels) - 1, -1, -1):
        start = levels.value_starts[issue]
        value_count = np.uint32(levels.value_starts[issue + 1] - start)
        outcome_levels[issue] = levels.value_levels[start + np.int64(remainder % value_count)]
        remainder = np.uint32(remainder // value_count)


@jit_eager
def encode_outcomes(levels: ValueLevels, outcomes: Indices) -> IndexMatrix:
    """Return the levels of `outcomes`, with a row per outcome and a column per issue."""
    outcome_levels = np.empty((len(outcomes), len(levels.ordered_flags)), np.int64)
    for row in range(len(outcomes)):
        decode_levels(levels, outcomes[row], outcome_levels[row])
    return outcome_levels


def convert_losses_to_utilities(
    levels: ValueLevels, losses: Vector, outcomes: Sequence[int]
) -> Vector:
    """Return the utilities of `outcomes`, scaled so that the domain spans 0 to 1.

    If all outcomes have the same loss, every utility is 1.
    """
    indices = np.array(outcomes, np.int64)
    outcome_count = np.diff(levels.value_starts).prod()
    if indices.ndim != 1 or ((indices < 0) | (indices >= outcome_count)).any():
        raise ValueError(f"outcomes must be a sequence of indices from 0 to {outcome_count - 1}")
    min_loss = np.minimum.reduceat(losses, levels.level_starts[:-1]).sum()
    loss_range = np.maximum.reduceat(losses, levels.level_starts[:-1]).sum() - min_loss
    outcome_losses = losses[encode_outcomes(levels, indices)].sum(axis=1)
    utilities: Vector = (1 - (outcome_losses - min_loss) / (loss_range or 1)).clip(0, 1)
    return utilities


def sample_additive_losses(
    levels: ValueLevels, reference_outcome: int, estimate_utilities: Callable[[Indices], ArrayLike]
) -> Matrix32:
    """Return samples around the losses that a point estimate implies.

    Each level's loss is measured by substituting that level into `reference_outcome`.
    """
    starts, level_counts = levels.level_starts[:-1], np.diff(levels.level_starts)
    reference_levels = encode_outcomes(levels, np.array([reference_outcome]))[0]
    reference_terms = levels.index_terms[reference_levels]
    outcomes = reference_terms.sum() - reference_terms.repeat(level_counts) + levels.index_terms
    utilities = np.asarray(estimate_utilities(outcomes), float)
    if utilities.shape != outcomes.shape or not np.isfinite(utilities).all():
        raise ValueError(
            f"estimate_utilities returned {utilities!r}; expected {len(outcomes)} finite numbers"
        )
    losses = np.maximum.reduceat(utilities, starts).repeat(level_counts) - utilities
    losses /= np.maximum.reduceat(losses, starts).sum() or 1
    deviations = RELATIVE_LOSS_DEVIATION * losses + MIN_LOSS_DEVIATION / len(starts)
    samples = losses[:, None] + deviations[:, None] * levels.normals
    return np.asarray(samples.clip(min=0), np.float32)


@jit_inline
def sum_losses(level_losses: Matrix32, outcome_levels: Indices, result: Vector32) -> None:
    """Write each sample's loss of the outcome with `outcome_levels` to `result`."""
    for sample in range(SAMPLE_COUNT):
        result[sample] = 0
    for level in outcome_levels:
        for sample in range(SAMPLE_COUNT):
            result[sample] += level_losses[level, sample]
