"""The candidate outcomes of a time-dependent bidder in each round."""

import weakref

import numpy as np
from numpy.typing import NDArray

from convoy.domain.utility_index import UtilityIndex
from convoy.settings.cache import cache_by_size


class ConcessionSchedule:
    """Round k's candidates are `sorted_outcomes[start_indices[k] : stop_indices[k]]`."""

    def __init__(
        self,
        preferences: UtilityIndex,
        rounds: int,
        e: float,
        final_target: float,
        band: float,
        min_utility: float,
    ) -> None:
        """Concede to `final_target` with exponent `e`. Candidates are within `band` of a target.

        Outcomes below `min_utility` are excluded, unless no outcome reaches `min_utility`.
        """
        # A cached schedule must not keep the arrays of an evicted profile alive.
        self._preferences_reference = weakref.ref(preferences)
        utilities = preferences.ascending
        times = np.arange(1, rounds + 2) / (rounds + 1)
        concession_fractions = times ** (1 / e) if e else np.zeros_like(times)
        target_utilities = final_target + (preferences.max_utility - final_target) * (
            1 - concession_fractions
        )
        upper_indices = np.minimum(np.searchsorted(utilities, target_utilities), len(utilities) - 1)
        lower_indices = np.maximum(upper_indices - 1, 0)
        nearest_indices = np.where(
            target_utilities - utilities[lower_indices]
            < utilities[upper_indices] - target_utilities,
            lower_indices,
            upper_indices,
        )
        self.start_indices, self.stop_indices = nearest_indices, nearest_indices + 1
        if band:
            self.start_indices = np.minimum(
                self.start_indices, np.searchsorted(utilities, target_utilities - band)
            )
            self.stop_indices = np.maximum(
                self.stop_indices, np.searchsorted(utilities, target_utilities + band, "right")
            )
        min_index = min(int(np.searchsorted(utilities, min_utility)), len(utilities) - 1)
        self.start_indices, self.stop_indices = (
            np.maximum(self.start_indices, min_index),
            np.maximum(self.stop_indices, min_index + 1),
        )
        #: The offer of each round, if every round has exactly one candidate.
        self.deterministic_offers: list[int] | None = None
        if (self.stop_indices - self.start_indices == 1).all():
            self.deterministic_offers = self.sorted_outcomes[self.start_indices].tolist()

    @property
    def sorted_outcomes(self) -> NDArray[np.intp]:
        """`preferences.order`. The caller must keep `preferences` alive."""
        preferences = self._preferences_reference()
        assert preferences is not None
        return preferences.order

    def sample_offers(self, rng: np.random.Generator) -> list[int]:
        offsets = (
            rng.random(len(self.start_indices)) * (self.stop_indices - self.start_indices)
        ).astype(np.intp)
        offers: list[int] = self.sorted_outcomes[self.start_indices + offsets].tolist()
        return offers


@cache_by_size(weak_first_argument=True)
def get_concession_schedule(
    preferences: UtilityIndex,
    rounds: int,
    e: float,
    final_target: float,
    band: float,
    min_utility: float,
) -> ConcessionSchedule:
    return ConcessionSchedule(preferences, rounds, e, final_target, band, min_utility)
