"""A profile's precomputed, sorted utilities, so that no decision scans the domain."""

import copyreg
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convoy.settings.cache import cache_by_size, estimate_bytes
from convoy.settings.domain import Profile
lazy from convoy.jit import Vector
lazy from convoy.stopping.recurrence import (
    Forecast,
    Intervals,
    Normals,
    Spread,
    compute_prefix_sums,
)

#: The number of equal-width utility bins into which a `Normals` forecast merges outcomes.
UTILITY_BIN_COUNT = 256
#: The size limit of the `UtilityIndex` cache. `BatchScheduler` groups runs so that their domains
#: fit within this limit.
MAX_UTILITY_INDEX_CACHE_BYTES = 128 * 2**20
#: `utilities`, `order`, `ascending` and `prefix_sums` each hold 8 bytes per outcome.
BYTES_PER_OUTCOME = 32
#: The size of `utility_bins`, and the headers of the objects and arrays.
FIXED_BYTES = 8192


def _reduce_memoryview(view: memoryview) -> tuple[Any, ...]:
    return memoryview, (np.asarray(view),)


# A strategy may store `me.utilities` or a slice of it, and must remain copyable and picklable.
copyreg.pickle(memoryview, _reduce_memoryview)


class UtilityIndex:
    """The utilities of a profile, exposed to strategies as `me.preferences`.

    All runs with the same profile share one instance, so the arrays are read-only.
    """

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.utilities = profile.utilities()
        self.utilities.flags.writeable = False
        #: A view of `utilities`. Indexing it returns a Python float in half the time.
        self.utility_view = memoryview(self.utilities)
        self.min_utility = float(self.utilities.min())
        self.max_utility = float(self.utilities.max())

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the profile. A copy shares the cached arrays."""
        return get_utility_index, (self.profile,)

    @cached_property
    def order(self) -> NDArray[np.intp]:
        """The outcome indices, sorted by ascending utility."""
        order = np.argsort(self.utilities, kind="stable")
        order.flags.writeable = False
        return order

    @cached_property
    def ascending(self) -> NDArray[np.float64]:
        """The utilities of the outcomes in `order`."""
        ascending = self.utilities[self.order]
        ascending.flags.writeable = False
        return ascending

    @cached_property
    def prefix_sums(self) -> Vector:
        prefix_sums = compute_prefix_sums(self.ascending)
        prefix_sums.flags.writeable = False
        return prefix_sums

    @cached_property
    def utility_bins(self) -> tuple[Vector, Vector]:
        """The mean utility and outcome count of each non-empty utility bin."""
        bin_indices = (self.utilities.clip(min=0) * UTILITY_BIN_COUNT).astype(np.intp)
        counts = np.bincount(bin_indices).astype(float)
        is_nonempty = counts > 0
        return np.bincount(bin_indices, self.utilities)[is_nonempty] / counts[is_nonempty], counts[
            is_nonempty
        ]

    def find_outcome_at_least(self, utility: float) -> int:
        """Return the worst outcome with at least `utility`, or the best if there is none."""
        index = min(int(self.ascending.searchsorted(utility - 1e-12)), len(self.order) - 1)
        return self.order.item(index)

    def build_range_forecast(self, low: Vector, high: Vector) -> Forecast:
        """Forecast offer k as uniform over the outcomes in [`low[k]`, `high[k]`] (Algorithm 2)."""
        return Spread(self.ascending, self.prefix_sums, low, high)

    def build_normal_forecast(self, mean: Vector, deviation: Vector) -> Forecast:
        """Forecast each offer as an outcome weighted by a normal density (Algorithm 2)."""
        return Normals(*self.utility_bins, mean, deviation)

    def build_random_outcome_forecast(self, offer_count: int) -> Forecast:
        return self.build_range_forecast(
            np.full(offer_count, self.min_utility), np.full(offer_count, self.max_utility)
        )

    def build_uniform_forecast(self, offer_count: int) -> Forecast:
        return Intervals(np.zeros(offer_count), np.ones(offer_count))


def estimate_utility_index_bytes(profile: Profile) -> int:
    """Return the size of `UtilityIndex(profile)` once all its lazy arrays are computed."""
    return BYTES_PER_OUTCOME * profile.domain.size + FIXED_BYTES + estimate_bytes(profile)


def get_utility_index(profile: Profile) -> UtilityIndex:
    """Return the cached index. Profiles that differ only in reservation or discount share it."""
    return _build_utility_index(profile.utility_function)


@cache_by_size(
    MAX_UTILITY_INDEX_CACHE_BYTES,
    get_size=lambda utility_index: estimate_utility_index_bytes(utility_index.profile),
)
def _build_utility_index(profile: Profile) -> UtilityIndex:
    return UtilityIndex(profile)
