"""A convoy profile as a NegMAS utility function."""

from copy import copy
from typing import Any

import numpy as np
from negmas import make_issue, make_os
from negmas.preferences import LinearAdditiveUtilityFunction
from negmas.preferences.inv_ufun import PresortingInverseUtilityFunction

from convoy.bilateral.negmas_random import IsolatedRandomState
from convoy.settings.cache import cache_by_size
from convoy.settings.domain import Issue, Profile

Outcome = tuple[Any, ...]

#: Approximate memory of a prototype and its inverter. Each outcome is a tuple with one pointer per
#: issue, and each issue value has an entry in two dictionaries.
PROTOTYPE_BASE_BYTES = 16_384
BYTES_PER_OUTCOME = 128
BYTES_PER_POINTER = 8
BYTES_PER_ISSUE_VALUE = 256


def _convert_issue(issue: Issue) -> Any:
    values = issue.values
    is_contiguous = isinstance(values, range) and values.step == 1
    return make_issue((values[0], values[-1]) if is_contiguous else list(values), issue.name)


class ProfileUtilityFunction(LinearAdditiveUtilityFunction):  # type: ignore[misc]
    """Evaluates to exactly `profile.utilities()`, and exposes the additive weights and values."""

    def __init__(self, profile: Profile, reservation: float, discount: float) -> None:
        self._arguments = profile, reservation, discount
        self._domain, self._utilities = profile.domain, profile.utilities()
        #: For each issue, the term that each value adds to an outcome's index.
        self._index_offsets: list[dict[Any, int]] = []
        value_tables, weights, stride = [], [], profile.domain.size
        for issue, packed_scores in zip(profile.domain.issues, profile.packed_scores, strict=True):
            scores = np.frombuffer(packed_scores)
            weights.append(float(scores.max()))
            normalized_scores = (scores / (weights[-1] or 1)).tolist()
            value_tables.append(dict(zip(issue.values, normalized_scores, strict=True)))
            stride //= len(scores)
            self._index_offsets.append(
                {value: index * stride for index, value in enumerate(issue.values)}
            )
        issues = [_convert_issue(issue) for issue in profile.domain.issues]
        outcome_space = make_os(issues, name="domain")
        super().__init__(
            value_tables,
            weights,
            outcome_space=outcome_space,
            reserved_value=reservation,
            name="profile",
        )
        self.discount_factor = discount

    def encode_outcome(self, outcome: Outcome) -> int:
        """Return the index of `outcome`. Raises `ValueError` if it is not in the domain."""
        try:
            pairs = zip(self._index_offsets, outcome, strict=True)
            return sum(offsets[value] for offsets, value in pairs)
        except KeyError, TypeError, ValueError:
            raise ValueError(f"outcome {outcome!r} is not in the domain") from None

    def decode_outcome(self, index: int) -> Outcome:
        return self._domain.decode_outcome(index)

    def find_best_index(self) -> int:
        return int(self._utilities.argmax())

    def estimate_bytes(self) -> int:
        """Estimate the memory in use once an inverter has sorted the outcomes."""
        issues = self._domain.issues
        outcome_bytes = self._domain.size * (BYTES_PER_OUTCOME + BYTES_PER_POINTER * len(issues))
        value_bytes = BYTES_PER_ISSUE_VALUE * sum(len(issue.values) for issue in issues)
        return PROTOTYPE_BASE_BYTES + outcome_bytes + value_bytes

    def eval(self, offer: Outcome | None) -> float:
        if offer is None:
            return float(self.reserved_value)
        return self._utilities.item(self.encode_outcome(offer))

    def restore_inverse_from_cache(self, inverter: Any) -> bool:
        """NegMAS's hook in `inverter.init()`: reuse the outcomes, which take seconds to sort.

        An inverter has a cursor, so each negotiator gets a copy of the prototype's state.
        """
        prototype = _get_prototype(*self._arguments)
        if (
            self is prototype
            or type(inverter) is not PresortingInverseUtilityFunction
            or self.reserved_value != prototype.reserved_value
            or self._constraints
            or inverter.max_cache_size < self._domain.size  # the inverter samples at random
        ):
            return False
        cached_inverter = prototype.invert(
            PresortingInverseUtilityFunction,
            levels=inverter.levels,
            max_cache_size=inverter.max_cache_size,
            rational_only=inverter.rational_only,
            eps=inverter._eps,
            rel_eps=inverter._rel_eps,
            clamp_tolerance=inverter._clamp_tolerance,
        )
        vars(inverter).update(
            vars(cached_inverter), _ufun=self, outcomes=list(cached_inverter.outcomes)
        )
        return True


@cache_by_size(get_size=ProfileUtilityFunction.estimate_bytes)
def _get_prototype(profile: Profile, reservation: float, discount: float) -> ProfileUtilityFunction:
    """Return the cached instance, which is copied and never passed to a negotiator."""
    # NegMAS's constructors draw from `random`. A cache miss must not advance a negotiator's state.
    with IsolatedRandomState(0).activate_generators():
        return ProfileUtilityFunction(profile, reservation, discount)


def create_utility_function(
    profile: Profile, reservation: float, discount: float
) -> ProfileUtilityFunction:
    """Return a utility function for one negotiator. NegMAS stores per-negotiator state on it."""
    utility_function = copy(_get_prototype(profile, reservation, discount))
    utility_function.forget_inverter()
    utility_function._cached_extreme_outcomes = utility_function._cached_minmax = None
    for name, value in vars(utility_function).items():
        if isinstance(value, list):
            setattr(utility_function, name, list(value))
    return utility_function
