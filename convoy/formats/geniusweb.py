"""GeniusWeb's JSON domains and linear additive profiles."""

from decimal import Decimal
from typing import Any

from convoy.formats.json_profile import read_value_utilities, read_weights
from convoy.formats.profile_fields import (
    JsonObject,
    convert_to_text,
    get_fraction,
    get_number,
    get_object,
)
from convoy.settings.domain import Domain, Issue, Profile, validate_bounds
from convoy.settings.errors import InputError, error_context
from convoy.settings.profile_validation import (
    ValueIndex,
    WeightedEvaluations,
    build_profile,
    validate_issue_names,
    validate_same_domain,
)
from convoy.settings.strictness import raise_if_strict

ADDITIVE_TYPE = "LinearAdditiveUtilitySpace"
MAX_STEP_COUNT = 100_000
WEIGHT_SUM_TOLERANCE = 1e-3
RANGE_KEYS = ("low", "high", "step")


def contains_profile(document: JsonObject) -> bool:
    return "issuesValues" not in document


def validate_additive(document: JsonObject) -> None:
    if contains_profile(document):
        _get_utility_space(document)


def read_domain(document: JsonObject) -> Domain:
    if contains_profile(document):
        document = get_object(_get_utility_space(document), "domain")
    domain_name = convert_to_text(document.get("name", ""), "the domain's name")
    value_sets = get_object(document, "issuesValues")
    issues: tuple[Issue, ...] = ()
    for name in value_sets:
        values = _read_values(get_object(value_sets, name), f"issue '{name}'")
        issues += (Issue(convert_to_text(name, "an issue's name"), values),)
        Domain(domain_name, issues)  # enforces the outcome limit before the next range is expanded
    return Domain(domain_name, issues)


def read_profile(document: JsonObject, domain: Domain | None) -> Profile:
    if not contains_profile(document):
        raise InputError("the file has no weights and is not a profile; specify a profile file")
    space, embedded_domain = _get_utility_space(document), read_domain(document)
    domain = domain or embedded_domain
    validate_same_domain(domain, embedded_domain)
    utilities = get_object(space, "issueUtilities")
    with error_context("issueUtilities"):
        validate_issue_names(domain, utilities)
    weights = read_weights(space, domain, WEIGHT_SUM_TOLERANCE)
    issues = [
        (weight, _read_evaluations(issue, get_object(utilities, issue.name)))
        for issue, weight in zip(domain.issues, weights, strict=True)
    ]
    reservation = 0.0
    if space.get("reservationBid") is not None:
        with error_context("reservationBid"):
            bid = get_object(get_object(space, "reservationBid"), "issuevalues")
            reservation = _evaluate_bid(bid, domain, issues)
    return build_profile(domain, issues, reservation)


def _get_utility_space(document: JsonObject) -> JsonObject:
    if ADDITIVE_TYPE in document:
        return get_object(document, ADDITIVE_TYPE)
    if len(document) != 1:
        raise InputError(
            f"the file has none of the keys '{ADDITIVE_TYPE}' and 'issuesValues' (GeniusWeb) or "
            "'issues' (NegoLog); specify a profile or domain file"
        )
    (profile_type,) = document
    if profile_type.endswith("PartialOrdering"):
        raise InputError(
            f"the profile is a partial ordering of bids ('{profile_type}'), which has preference "
            f"uncertainty and no utilities; use a {ADDITIVE_TYPE}"
        )
    raise InputError(
        f"the utilities are nonlinear or unknown ('{profile_type}'); use a {ADDITIVE_TYPE}"
    )


def _read_values(value_set: JsonObject, context: str) -> tuple[str, ...] | range:
    if isinstance(values := value_set.get("values"), list):
        texts = [convert_to_text(value, f"a value of {context}") for value in values]
        # Equal numbers, such as 1 and 1.0, get the same text, so `Issue` reports the duplicate.
        text_by_value = dict(zip(values, texts, strict=True))
        return tuple(text_by_value[value] for value in values)
    bounds: Any = value_set.get("range")
    if isinstance(bounds, list) and len(bounds) == len(RANGE_KEYS):  # GeniusWeb 1's notation
        bounds = dict(zip(RANGE_KEYS, bounds, strict=True))
    if not isinstance(bounds, dict):
        raise InputError(f"{context} needs a list of 'values', or a 'range' of low, high and step")
    low, high, step = (Decimal(str(get_number(bounds, key, context))) for key in RANGE_KEYS)
    with error_context(context):
        validate_bounds(low=float(low), high=float(high))
    if step <= 0 or (high - low) / step > MAX_STEP_COUNT:
        raise InputError(
            f"{context} is real-valued, or has over {MAX_STEP_COUNT:,} steps; increase step"
        )
    if low % 1 == step % 1 == 0:
        return range(int(low), int(low) + int(high - low) + 1, int(step))
    return tuple(str(low + step * index) for index in range(int((high - low) // step) + 1))


def _read_evaluations(issue: Issue, wrapper: JsonObject) -> list[float]:
    """`wrapper` has one key, a type name that differs between GeniusWeb versions."""
    context = f"issue '{issue.name}'"
    if len(wrapper) > 1:
        raise_if_strict(
            f"{context} has {len(wrapper)} entries in issueUtilities; give exactly one entry"
        )
    fields = get_object(wrapper, next(iter(wrapper), "DiscreteValueSetUtilities"))
    if "lowValue" not in fields:
        return read_value_utilities(issue, get_object(fields, "valueUtilities"))
    low, high = (get_number(fields, key, context) for key in ("lowValue", "highValue"))
    with error_context(context):
        validate_bounds(lowValue=low, highValue=high)
    low_utility, high_utility = (
        get_fraction(fields, key, context) for key in ("lowUtility", "highUtility")
    )
    slope = (high_utility - low_utility) / (high - low) if high - low > 1e-300 else 0.0
    evaluations = []
    for value in issue.values:
        number = get_number({"value": value}, "value", context)
        if not low <= number <= high:
            raise_if_strict(
                f"{context} has no evaluation for value '{value}', which is outside "
                f"lowValue = {low:g} to highValue = {high:g}; cover the domain's range"
            )
        utility = max(low_utility + slope * (number - low), 0.0)
        evaluations.append(utility if low <= number <= high else 0.0)
    return evaluations


def _evaluate_bid(bid: JsonObject, domain: Domain, issues: list[WeightedEvaluations]) -> float:
    """Return the utility of `bid`. An issue that `bid` omits contributes 0."""
    validate_issue_names(domain, bid)
    utility = 0.0
    for issue, (weight, evaluations) in zip(domain.issues, issues, strict=True):
        if bid.get(issue.name) is not None:
            value = convert_to_text(bid[issue.name], f"the value of '{issue.name}'")
            if (index := ValueIndex(issue).find_index(value)) is None:
                raise InputError(f"'{value}' is not a value of '{issue.name}'; use a domain value")
            utility += weight * evaluations[index]
    return min(utility, 1.0)
