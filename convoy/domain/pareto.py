"""The outcome space: its Pareto front, its Nash and Kalai points, and distances from them.

As in GENIUS, these use undiscounted utilities, and only the Nash point uses reservation values.
"""

import math
from bisect import bisect_left, bisect_right
from copy import copy
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from convoy.settings.cache import cache_by_size
from convoy.settings.domain import Profile

#: Above this point count, dominated points are filtered out before sorting.
MAX_UNFILTERED_POINT_COUNT = 100_000


class UtilityPoint(NamedTuple):
    #: None for the disagreement point, whose utilities are the reservation values.
    outcome: int | None
    first_utility: float
    second_utility: float

    @property
    def welfare(self) -> float:
        return self.first_utility + self.second_utility


def _find_nondominated(utilities: NDArray[np.float64]) -> NDArray[np.intp]:
    """Return the Pareto-optimal column indices by ascending first utility, without duplicates."""
    first_utilities, second_utilities = utilities.round(
        12
    )  # equal sums may differ in their last bit
    if len(first_utilities) <= MAX_UNFILTERED_POINT_COUNT:
        order = np.lexsort((-second_utilities, -first_utilities))
    else:
        # A point that the front of a sample strictly dominates cannot be on the front.
        sample = np.arange(0, len(first_utilities), 64)
        sample = sample[_find_nondominated(utilities[:, sample])]
        lower_bounds = np.append(second_utilities[sample], -np.inf)[
            np.searchsorted(first_utilities[sample], first_utilities)
        ]
        candidates = np.flatnonzero(second_utilities >= lower_bounds)
        order = candidates[
            np.lexsort((-second_utilities[candidates], -first_utilities[candidates]))
        ]
    running_max = np.maximum.accumulate(second_utilities[order])
    front_indices: NDArray[np.intp] = order[np.diff(running_max, prepend=-np.inf) > 0][::-1]
    return front_indices


def compute_pareto_front(
    first_profile: Profile, second_profile: Profile
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Return the Pareto-optimal outcomes, and one row of their utilities per profile.

    Utilities are additive, so every prefix of a Pareto-optimal outcome is Pareto-optimal on its
    issues. Pruning after each issue avoids enumerating the domain.
    """
    outcomes, utilities = np.zeros(1, np.intp), np.zeros((2, 1))
    for scores in zip(first_profile.packed_scores, second_profile.packed_scores, strict=True):
        issue_scores = np.array([np.frombuffer(packed) for packed in scores])
        value_indices = _find_nondominated(issue_scores)
        outcomes = np.add.outer(outcomes * issue_scores.shape[1], value_indices).ravel()
        utilities = (utilities[:, :, None] + issue_scores[:, None, value_indices]).reshape(2, -1)
        front_indices = _find_nondominated(utilities)
        outcomes, utilities = outcomes[front_indices], utilities[:, front_indices]
    # Utilities are capped at 1 only here, because a later issue may have negative scores.
    utilities = np.minimum(utilities, 1)
    front_indices = _find_nondominated(utilities)
    return outcomes[front_indices], utilities[:, front_indices]


class OutcomeSpace:
    """The Pareto front of two profiles, with the Nash, Kalai and maximum-welfare points."""

    def __init__(self, first_profile: Profile, second_profile: Profile) -> None:
        self.pareto_outcomes, self.pareto_utilities = compute_pareto_front(
            first_profile, second_profile
        )
        first_utilities, second_utilities = self.pareto_utilities
        self.nash_point = self.find_nash_point(
            first_profile.reservation, second_profile.reservation
        )
        #: The Pareto-optimal point with the smallest difference between the utilities.
        self.kalai_point = self._get_front_point(
            np.argmin(np.abs(first_utilities - second_utilities))
        )
        # In a zero-sum domain all points tie on welfare, and the utility product breaks the tie.
        is_max_welfare = (
            first_utilities + second_utilities >= (first_utilities + second_utilities).max() - 1e-12
        )
        self.max_welfare_point = self._get_front_point(
            np.argmax(np.where(is_max_welfare, first_utilities * second_utilities, -np.inf))
        )
        #: The distance from the Kalai point to (1, 1).
        self.opposition = math.dist(self.kalai_point[1:], (1, 1))
        self._first_utilities, self._second_utilities = (
            first_utilities.copy().data,
            second_utilities.copy().data,
        )

    def find_nash_point(self, first_reservation: float, second_reservation: float) -> UtilityPoint:
        """Return the point of the front that maximizes the product of gains over reservation.

        If no outcome reaches both reservation values, return the disagreement point.
        """
        first_gain = self.pareto_utilities[0] - first_reservation
        second_gain = self.pareto_utilities[1] - second_reservation
        is_rational = np.minimum(first_gain, second_gain) >= -1e-12
        if not is_rational.any():
            return UtilityPoint(None, first_reservation, second_reservation)
        return self._get_front_point(
            np.argmax(np.where(is_rational, first_gain * second_gain, -np.inf))
        )

    def _get_front_point(self, index: np.intp) -> UtilityPoint:
        return UtilityPoint(
            int(self.pareto_outcomes[index]), *self.pareto_utilities[:, index].tolist()
        )

    def compute_distances(
        self, first_utility: float, second_utility: float
    ) -> tuple[float, float, float]:
        """Return the distances from a utility pair to the front, the Nash and the Kalai point."""
        utility_pair = first_utility, second_utility
        nash_distance, kalai_distance = (
            math.dist(utility_pair, self.nash_point[1:]),
            math.dist(utility_pair, self.kalai_point[1:]),
        )
        return (
            self._compute_front_distance(first_utility, second_utility),
            nash_distance,
            kalai_distance,
        )

    def _compute_front_distance(self, first_utility: float, second_utility: float) -> float:
        # The distance to any one point bounds the index range that contains the nearest point.
        first_utilities, second_utilities = self._first_utilities, self._second_utilities
        pivot_index = min(
            bisect_left(first_utilities, first_utility - 1e-12), len(first_utilities) - 1
        )
        search_radius = math.hypot(
            first_utilities[pivot_index] - first_utility,
            second_utilities[pivot_index] - second_utility,
        )
        if search_radius < 1e-11:
            return 0.0
        start_index = min(bisect_left(first_utilities, first_utility - search_radius), pivot_index)
        stop_index = max(
            bisect_right(first_utilities, first_utility + search_radius), pivot_index + 1
        )
        first_candidates, second_candidates = self.pareto_utilities[:, start_index:stop_index]
        return float(
            np.hypot(first_candidates - first_utility, second_candidates - second_utility).min()
        )


@cache_by_size()
def get_outcome_space(first_profile: Profile, second_profile: Profile) -> OutcomeSpace:
    """Return the cached `OutcomeSpace`. All reservation values share one computed front."""
    space = copy(_build_base_space(first_profile.utility_function, second_profile.utility_function))
    space.nash_point = space.find_nash_point(first_profile.reservation, second_profile.reservation)
    return space


@cache_by_size()
def _build_base_space(first_profile: Profile, second_profile: Profile) -> OutcomeSpace:
    return OutcomeSpace(first_profile, second_profile)
