"""The fields that GeniusWeb and NegoLog profiles share: `issueWeights` and utilities by value."""

from convoy.formats.profile_fields import JsonObject, get_fraction, get_object
from convoy.settings.domain import Domain, Issue
from convoy.settings.errors import InputError, error_context
from convoy.settings.profile_validation import align_evaluations, validate_issue_names


def read_weights(profile: JsonObject, domain: Domain, tolerance: float) -> list[float]:
    """Return `issueWeights` in the order of `domain`. The sum must be 1 within `tolerance`."""
    fields = get_object(profile, "issueWeights")
    with error_context("issueWeights"):
        validate_issue_names(domain, fields)
    weights = [get_fraction(fields, issue.name, "issueWeights") for issue in domain.issues]
    if abs((total := sum(weights)) - 1) > tolerance:
        raise InputError(f"issueWeights: the weights sum to {total:g}; the sum must be 1")
    return weights


def read_value_utilities(issue: Issue, utilities: JsonObject) -> list[float]:
    """Return `utilities`, which maps value to utility, in the order of `issue.values`."""
    context = f"issue '{issue.name}'"
    return align_evaluations(
        issue, ((value, get_fraction(utilities, value, context)) for value in utilities)
    )
