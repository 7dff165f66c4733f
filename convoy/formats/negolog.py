"""NegoLog's JSON profiles, each of which also defines its domain."""

from convoy.formats.json_profile import read_value_utilities, read_weights
from convoy.formats.profile_fields import JsonObject, convert_to_text, get_number, get_object
from convoy.settings.domain import Domain, Issue, Profile
from convoy.settings.profile_validation import build_profile, validate_same_domain

#: NegoLog does not check the sum of the weights, so each may be rounded to two decimals.
MAX_WEIGHT_ROUNDING_ERROR = 0.005


def matches_format(document: JsonObject) -> bool:
    return not document.keys().isdisjoint({"issues", "reservationValue"})


def contains_profile(document: JsonObject) -> bool:
    return True


def validate_additive(document: JsonObject) -> None:
    """The format has additive profiles only."""


def read_domain(document: JsonObject) -> Domain:
    utilities = get_object(document, "issues")
    issues = []
    for name in utilities:
        context = f"a value of issue '{name}'"
        values = tuple(convert_to_text(value, context) for value in get_object(utilities, name))
        issues.append(Issue(convert_to_text(name, "an issue's name"), values))
    return Domain("", tuple(issues))


def read_profile(document: JsonObject, domain: Domain | None) -> Profile:
    embedded_domain = read_domain(document)
    domain = domain or embedded_domain
    validate_same_domain(domain, embedded_domain)
    weights = read_weights(document, domain, MAX_WEIGHT_ROUNDING_ERROR * len(domain.issues) + 1e-9)
    issues = [
        (weight, read_value_utilities(issue, document["issues"][issue.name]))
        for issue, weight in zip(domain.issues, weights, strict=True)
    ]
    return build_profile(domain, issues, get_number(document, "reservationValue", "the profile"))
