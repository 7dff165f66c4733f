"""A negotiator's profile, encoded as arrays for feature extraction."""

import math
from typing import NamedTuple

import numpy as np

from convoy.domain.utility_index import UtilityIndex
from convoy.jit import Indices, Vector
from convoy.settings.cache import cache_by_size

#: An issue with more values than this has them merged into groups of similar utility.
MAX_GROUPS_PER_ISSUE = 24
QUANTILE_COUNT = 64
#: The size feature is capped at this count, because larger domains are rare in training.
MAX_ENCODED_OUTCOME_COUNT = 300_000


class DomainEncoding(NamedTuple):
    """Utilities are fractions of the maximum utility. Issues are in reverse order."""

    #: The number of values of each issue, and the group index of every value, issue by issue.
    issue_sizes: Indices
    value_groups: Indices
    #: Issue i has the groups from `group_offsets[i]` up to `group_offsets[i + 1]`.
    group_offsets: Indices
    #: Each group's contribution to the utility, relative to its issue's mean.
    group_scores: Vector
    #: Utilities at evenly spaced ranks, ascending. For a small domain, all utilities.
    utility_quantiles: Vector
    #: The network inputs that describe the domain.
    domain_features: Vector
    mean_utility: float
    utility_std: float
    outcome_count: float


def get_utility_scale(preferences: UtilityIndex) -> float:
    """Return the divisor that normalizes the maximum utility to 1."""
    return preferences.max_utility if preferences.max_utility > 0 else 1.0


def _group_values(scores: Vector) -> tuple[Indices, Vector]:
    if len(scores) <= MAX_GROUPS_PER_ISSUE:
        return np.arange(len(scores)), scores
    groups = np.empty(len(scores), np.int64)
    groups[np.argsort(scores, kind="stable")] = (
        np.arange(len(scores)) * MAX_GROUPS_PER_ISSUE // len(scores)
    )
    return groups, np.bincount(groups, scores) / np.bincount(groups)


@cache_by_size(weak_first_argument=True)
def get_domain_encoding(preferences: UtilityIndex) -> DomainEncoding:
    utility_scale, sorted_utilities = get_utility_scale(preferences), preferences.ascending
    issue_scores = [
        np.frombuffer(packed_scores) / utility_scale
        for packed_scores in reversed(preferences.profile.packed_scores)
    ]
    # Single-valued issues offer no choice, so they must not affect the features.
    issue_scores = [scores - scores.mean() for scores in issue_scores if len(scores) > 1] or [
        np.zeros(1)
    ]
    groups, scores = zip(*map(_group_values, issue_scores), strict=True)
    group_offsets = np.cumsum([0, *map(len, scores)])
    outcome_count, mean_utility = (
        len(sorted_utilities),
        float(sorted_utilities.mean()) / utility_scale,
    )
    utility_std = float(sorted_utilities.std()) / utility_scale
    ranks = (
        np.linspace(0, outcome_count - 1, min(outcome_count, QUANTILE_COUNT))
        .round()
        .astype(np.intp)
    )
    quantiles = sorted_utilities[ranks] / utility_scale
    domain_features = (
        math.log(min(outcome_count, MAX_ENCODED_OUTCOME_COUNT)),
        outcome_count**-0.5,
        math.log(min(len(issue_scores), 10)),
        len(issue_scores) == 1,
        mean_utility,
        utility_std,
        quantiles[0],
        quantiles[len(quantiles) // 2],
        max(np.ptp(issue) for issue in issue_scores),
    )
    return DomainEncoding(
        np.array([len(issue) for issue in issue_scores]),
        np.concatenate(
            [
                group + group_offset
                for group, group_offset in zip(groups, group_offsets, strict=False)
            ]
        ),
        group_offsets,
        np.concatenate(scores),
        quantiles,
        np.array(domain_features),
        mean_utility,
        utility_std,
        float(outcome_count),
    )
