"""Validation shared by every source of profiles: scenario tables and all file formats."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal, InvalidOperation

from convoy.settings.domain import Domain, Issue, Profile, build_additive_profile
from convoy.settings.errors import InputError, format_suggestion
from convoy.settings.strictness import raise_if_strict

#: Negative evaluations can give negative utilities. The estimators compute in single precision.
MIN_UTILITY = -1e6

#: An issue's weight, and the evaluation of each of its values in the domain's order.
WeightedEvaluations = tuple[float, list[float]]


def build_profile(
    domain: Domain,
    issues: Sequence[WeightedEvaluations],
    reservation: float = 0.0,
    discount: float = 1.0,
    *,
    uncertain: bool = False,
) -> Profile:
    """Return the additive profile, or raise `InputError` for a weight or utility out of range."""
    if not 0 <= reservation <= 1:
        raise_if_strict(f"the reservation value is {reservation:g}, but must be from 0 to 1")
    for issue, (weight, _) in zip(domain.issues, issues, strict=True):
        if weight < 0:
            raise InputError(
                f"the weight of issue '{issue.name}' is negative ({weight:g}); give 0 or more"
            )
    if not any(weight for weight, _ in issues):
        raise_if_strict("all weights are 0; give at least one issue a positive weight")
    if (min_utility := sum(weight * min(values) for weight, values in issues)) < MIN_UTILITY:
        raise InputError(
            f"the minimum utility is {min_utility:g}, below the limit of {MIN_UTILITY:g}; "
            "raise the negative evaluations"
        )
    return replace(
        build_additive_profile(domain, issues, reservation, discount), uncertain=uncertain
    )


def validate_issue_names(domain: Domain, names: Iterable[str]) -> None:
    """Raise `InputError` for the first of `names` that is not an issue of `domain`."""
    known_names = [issue.name for issue in domain.issues]
    for name in names:
        if name not in known_names:
            raise_if_strict(
                f"the domain has no issue '{name}'; {format_suggestion(name, known_names)}"
            )


def validate_same_domain(expected: Domain, actual: Domain) -> None:
    """Raise `InputError` unless both have the same issues and values, in any order."""
    validate_issue_names(expected, (issue.name for issue in actual.issues))
    actual_values = {issue.name: issue.values for issue in actual.issues}
    for issue in expected.issues:
        if issue.name not in actual_values:
            raise InputError(f"issue '{issue.name}' of the domain is missing; add the issue")
        if actual_values[issue.name] != issue.values:
            values = enumerate(actual_values[issue.name])
            align_evaluations(issue, ((str(value), index) for index, value in values))


def align_evaluations(issue: Issue, evaluations: Iterable[tuple[str, float]]) -> list[float]:
    """Order `(value, evaluation)` pairs as `issue.values`.

    Raises `InputError` for a missing value, an unknown value, or two evaluations of one value.
    """
    value_index = ValueIndex(issue)
    aligned: dict[int, float] = {}
    unknown_values = []
    for value, evaluation in evaluations:
        if (index := value_index.find_index(value)) is None:
            unknown_values.append(value)
            continue
        if aligned.get(index, evaluation) != evaluation:
            raise_if_strict(
                f"value '{value}' of issue '{issue.name}' is given twice; remove the duplicate"
            )
        aligned[index] = evaluation
    unknown_message = (
        f"has value '{unknown_values[0]}', which the domain lacks" if unknown_values else ""
    )
    for index, expected_value in enumerate(issue.values):
        if index not in aligned:
            raise InputError(
                f"issue '{issue.name}' has no evaluation for value '{expected_value}'"
                + (
                    f", and {unknown_message}; use the domain's values"
                    if unknown_message
                    else "; add an evaluation"
                )
            )
    if unknown_message:
        raise_if_strict(
            f"issue '{issue.name}' {unknown_message}; remove the value, or use the matching domain"
        )
    return [aligned[index] for index in range(len(aligned))]


class ValueIndex:
    """Looks up an issue's values by text, or else by numeric equality: '0.5' finds '0.50'."""

    def __init__(self, issue: Issue) -> None:
        self._by_text = {str(value): index for index, value in enumerate(issue.values)}
        self._by_number = {
            number: index
            for text, index in self._by_text.items()
            if (number := _parse_decimal(text)) is not None
        }

    def find_index(self, value: str) -> int | None:
        if value in self._by_text:
            return self._by_text[value]
        number = _parse_decimal(value)
        return None if number is None else self._by_number.get(number)


def _parse_decimal(text: str) -> Decimal | None:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return number if number.is_finite() else None
