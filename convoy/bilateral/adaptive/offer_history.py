"""The recorded observations of offers: at most a few hundred, for any deadline."""

from typing import NamedTuple

import numpy as np

from convoy.bilateral.adaptive.domain_encoding import DomainEncoding
from convoy.jit import Matrix, jit_inline

#: The rows of `OfferHistory.observations`. The peak utility is the maximum since the previous
#: observation. The occurrences are the first and last observation indices of the same outcome. The
#: distances are the fractions of issues that differ from the first or the previous observation.
(
    ROW_RECEIVED_COUNT,
    ROW_OFFER,
    ROW_UTILITY,
    ROW_PEAK_UTILITY,
    ROW_FIRST_OCCURRENCE,
    ROW_LAST_OCCURRENCE,
    ROW_DISTANCE_FROM_FIRST,
    ROW_DISTANCE_FROM_PREVIOUS,
) = range(8)
#: The rows of `OfferHistory.group_statistics`: a group's offer count, its recency-weighted offer
#: count, and the 1-based indices of its first and last observations.
GROUP_OFFER_COUNT, GROUP_WEIGHTED_COUNT, GROUP_FIRST_SEEN, GROUP_LAST_SEEN = range(4)


class OfferHistory(NamedTuple):
    #: One column per observation.
    observations: Matrix
    #: A column for each group of values.
    group_statistics: Matrix


def create_empty_history(encoding: DomainEncoding, observation_count: int) -> OfferHistory:
    return OfferHistory(np.zeros((8, observation_count)), np.zeros((4, len(encoding.group_scores))))


@jit_inline
def record_observation(
    history: OfferHistory,
    encoding: DomainEncoding,
    observation_index: int,
    received_count: int,
    offer: int,
    utility: float,
    peak_utility: float,
) -> None:
    """Write `offer` to column `observation_index` (0-based) of `history.observations`.

    `received_count` is the number of offers received, including `offer`.
    """
    observations, group_statistics = history
    observations[ROW_RECEIVED_COUNT, observation_index] = received_count
    observations[ROW_OFFER, observation_index] = offer
    observations[ROW_UTILITY, observation_index] = utility
    observations[ROW_PEAK_UTILITY, observation_index] = peak_utility
    first_occurrence = 0
    while observations[ROW_OFFER, first_occurrence] != offer:
        first_occurrence += 1
    observations[ROW_FIRST_OCCURRENCE, observation_index] = first_occurrence
    observations[ROW_LAST_OCCURRENCE, first_occurrence] = observation_index
    value_offset = changes_from_first = changes_from_previous = 0
    for value_count in encoding.issue_sizes:
        group = encoding.value_groups[value_offset + offer % value_count]
        offer //= value_count
        value_offset += value_count
        if group_statistics[GROUP_OFFER_COUNT, group] == 0:
            group_statistics[GROUP_FIRST_SEEN, group] = observation_index + 1
        changes_from_first += group_statistics[GROUP_FIRST_SEEN, group] != 1
        changes_from_previous += group_statistics[GROUP_LAST_SEEN, group] != observation_index
        group_statistics[GROUP_OFFER_COUNT, group] += 1
        group_statistics[GROUP_WEIGHTED_COUNT, group] += float(received_count) ** 3
        group_statistics[GROUP_LAST_SEEN, group] = observation_index + 1
    observations[ROW_DISTANCE_FROM_FIRST, observation_index] = changes_from_first / len(
        encoding.issue_sizes
    )
    observations[ROW_DISTANCE_FROM_PREVIOUS, observation_index] = changes_from_previous / len(
        encoding.issue_sizes
    )
