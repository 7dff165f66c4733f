"""Negotiation domains and the additive preference profiles over them."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from json.encoder import encode_basestring

lazy import numpy as np
lazy from numpy.typing import NDArray

from convoy.settings.errors import InputError, format_suggestion
from convoy.settings.strictness import raise_if_strict

PIE_OUTCOME_COUNT = 100_001
MAX_OUTCOME_COUNT = 20_000_000
MAX_VALUES_PER_ISSUE = 1_000_000
MAX_ISSUE_COUNT = 100


def validate_bounds(**bounds: float) -> None:
    """Raise `InputError` if a range is reversed. Pass both bounds by their names in the input."""
    (lower_name, lower), (upper_name, upper) = bounds.items()
    if lower > upper:
        raise_if_strict(
            f"{lower_name} = {lower:.15g} is greater than {upper_name} = {upper:.15g}; swap them"
        )


def _validate_unique(names: Iterable[str], context: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise_if_strict(f"{context}: '{name}' is listed twice; remove or rename the duplicate")


@dataclass(frozen=True)
class Issue:
    """One negotiated attribute of a domain.

    Attributes:
        name: The issue's name, unique within the domain.
        values: The possible values, as strings or a range of integers.
        index: The index by which GENIUS profiles refer to the issue, if any.
    """

    name: str
    values: tuple[str, ...] | range
    index: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.values, range):
            _validate_unique(self.values, f"values of issue '{self.name}'")

    def get_value_index(self, value: str | int) -> int:
        """Return the index of `value` in `values`, or raise `InputError`."""
        text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
        if isinstance(self.values, range):
            with suppress(ValueError):
                return self.values.index(int(text))
            hint = f"use an integer from {self.values[0]} to {self.values[-1]}"
        else:
            for candidate in (str(value), text):
                with suppress(ValueError):
                    return self.values.index(candidate)
            hint = format_suggestion(value, self.values)
        raise InputError(f"issue '{self.name}' has no value '{value}'; {hint}")


@dataclass(frozen=True)
class Domain:
    """The issues of a negotiation, which define its outcomes.

    An outcome assigns one value to each issue. It is encoded as a mixed-radix integer from 0 to
    `size - 1`, in which the last issue is the least significant digit.

    Attributes:
        name: The domain's name.
        issues: The issues, in encoding order.

    Raises:
        InputError: An issue name is duplicated, or the number of issues, values or outcomes is
            out of range.
    """

    name: str
    issues: tuple[Issue, ...]
    #: The limit per issue. A generated domain has a higher limit, because each prime factor of its
    #: size must fit in one issue.
    max_value_count: int = field(default=MAX_VALUES_PER_ISSUE, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not 0 < len(self.issues) <= MAX_ISSUE_COUNT:
            raise InputError(
                f"the domain has {len(self.issues):,} issues; "
                f"the count must be from 1 to {MAX_ISSUE_COUNT}"
            )
        _validate_unique((issue.name for issue in self.issues), "the domain's issues")
        size = 1
        for issue in self.issues:
            if not 0 < len(issue.values) <= self.max_value_count:
                raise InputError(
                    f"issue '{issue.name}' has {len(issue.values):,} values; "
                    f"the count must be from 1 to {self.max_value_count:,}"
                )
            if (size := size * len(issue.values)) > MAX_OUTCOME_COUNT:
                raise InputError(
                    f"the domain is over the limit of {MAX_OUTCOME_COUNT:,} outcomes; "
                    "use fewer issues or values"
                )

    def __hash__(self) -> int:
        """Hash in constant time, because every run uses its domain as a cache key."""
        return self.size

    @cached_property
    def size(self) -> int:
        """The number of outcomes."""
        return math.prod(len(issue.values) for issue in self.issues)

    def decode_outcome(self, outcome: int) -> tuple[str | int, ...]:
        """Return the value of each issue in `outcome`, in the order of `issues`."""
        issue_values: list[str | int] = []
        for issue in reversed(self.issues):
            outcome, index = divmod(outcome, len(issue.values))
            issue_values.append(issue.values[index])
        return tuple(reversed(issue_values))

    def values(self, outcome: int) -> dict[str, str | int]:
        """Decode an outcome into issue values.

        Args:
            outcome: The outcome index, from 0 to `size - 1`.

        Returns:
            A mapping from each issue's name to its value in `outcome`.
        """
        return dict(
            zip((issue.name for issue in self.issues), self.decode_outcome(outcome), strict=True)
        )

    def get_outcome_index(self, values: Mapping[str, str | int]) -> int:
        """Encode issue values as an outcome. This is the inverse of `values`.

        Args:
            values: A mapping from each issue's name to its value. A number matches its text.

        Returns:
            The outcome index, from 0 to `size - 1`.

        Raises:
            InputError: An issue is missing or unknown, or a value is not in its issue.
        """
        names = [issue.name for issue in self.issues]
        for name in values:
            if name not in names:
                raise InputError(f"there is no issue '{name}'; {format_suggestion(name, names)}")
        outcome = 0
        for issue in self.issues:
            if issue.name not in values:
                raise InputError(f"issue '{issue.name}' has no value; give a value for every issue")
            outcome = outcome * len(issue.values) + issue.get_value_index(values[issue.name])
        return outcome

    def format_outcome_json(self, outcome: int) -> str:
        """Return `values(outcome)` as JSON, several times faster than `json.dumps`."""
        members = []
        for prefix, values, value_count in self._json_fields:
            outcome, index = divmod(outcome, value_count)
            value = values[index]
            members.append(f"{prefix}{encode_basestring(value) if type(value) is str else value}")
        members.reverse()
        return f"{{{', '.join(members)}}}"

    @cached_property
    def _json_fields(self) -> list[tuple[str, tuple[str, ...] | range, int]]:
        return [
            (f"{encode_basestring(issue.name)}: ", issue.values, len(issue.values))
            for issue in reversed(self.issues)
        ]


@dataclass(frozen=True)
class Profile:
    """One negotiator's additive utility function, as returned by `load_profile`.

    Attributes:
        domain: The domain on which the utilities are defined.
        packed_scores: For each issue, the utility contribution of each value, as packed doubles.
            `bytes` caches its hash, so a cache lookup costs the same for any domain size.
        reservation: The utility of ending without an agreement.
        discount: The discount factor at the deadline. 1 means no discounting.
        uncertain: Whether the file declares preference uncertainty. `packed_scores` holds the
            true utilities in either case.
    """

    domain: Domain
    packed_scores: tuple[bytes, ...]
    reservation: float = 0.0
    discount: float = 1.0
    uncertain: bool = field(default=False, kw_only=True)

    @cached_property
    def utility_function(self) -> Profile:
        """This profile with the defaults of all fields that `utilities` does not depend on."""
        return replace(self, reservation=0.0, discount=1.0, uncertain=False)

    def utilities(self) -> NDArray[np.float64]:
        """Compute the undiscounted utility of every outcome.

        Returns:
            A new array of length `domain.size`, indexed by outcome and capped at 1.
        """
        utilities = np.zeros(1)
        for scores in self.packed_scores:
            utilities = np.add.outer(utilities, np.frombuffer(scores)).ravel()
        return np.minimum(utilities, 1.0, out=utilities)


def build_additive_profile(
    domain: Domain,
    issues: Iterable[tuple[float, Iterable[float]]],
    reservation: float = 0.0,
    discount: float = 1.0,
) -> Profile:
    """Build a profile from `issues`, which holds one (weight, evaluations) pair per issue."""
    scores = (array("d", [weight * value for value in values]) for weight, values in issues)
    return Profile(domain, tuple(map(array.tobytes, scores)), reservation, discount)


def build_pie_profiles() -> tuple[Profile, Profile]:
    """Build the split-the-pie profiles, which match the continuous game to four digits."""
    domain = Domain("pie", (Issue("slices for the opener", range(PIE_OUTCOME_COUNT)),))
    fractions = np.linspace(0, 1, PIE_OUTCOME_COUNT)
    return Profile(domain, (fractions.tobytes(),)), Profile(domain, (fractions[::-1].tobytes(),))
