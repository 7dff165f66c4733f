"""GENIUS's XML domains and additive profiles, with the utilities that GENIUS computes.

Many competition files have a bare `&` or no space between attributes, so an HTML parser reads them.
That parser never fetches or expands a declared entity, and gives names in lower case.
"""

import re
from html.parser import HTMLParser
from typing import cast
from xml.etree.ElementTree import Element, SubElement

from convoy.formats.profile_fields import build_unique_mapping, get_number
from convoy.settings.domain import Domain, Issue, Profile, validate_bounds
from convoy.settings.errors import InputError, error_context
from convoy.settings.profile_validation import align_evaluations, build_profile
from convoy.settings.strictness import raise_if_strict

MAX_XML_DEPTH = 100
MAX_XML_TAG_COUNT = 200_000
#: In GENIUS, an issue whose maximum evaluation is below this contributes 0 to every outcome.
MIN_NORMALIZER = 1e-5


class _TreeBuilder(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.open_elements = [Element("")]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if len(self.open_elements) > MAX_XML_DEPTH:
            raise InputError(
                f"line {self.lineno}: tags nest more than {MAX_XML_DEPTH} deep; close each tag"
            )
        with error_context(f"line {self.lineno}"):
            # Unescaped quotes in a description yield stray attributes without a value.
            attributes = build_unique_mapping(pair for pair in attrs if pair[1] is not None)
        self.open_elements.append(
            SubElement(self.open_elements[-1], tag, cast(dict[str, str], attributes))
        )

    def handle_endtag(self, tag: str) -> None:
        for depth in range(len(self.open_elements) - 1, 0, -1):
            if self.open_elements[depth].tag == tag:
                del self.open_elements[depth:]
                return


def parse_xml_element(text: str, name: str) -> Element | None:
    """Return the first element with the tag `name` in `text`, which need not be well-formed."""
    if text.count("<") > MAX_XML_TAG_COUNT:
        raise InputError(
            f"the file is over the limit of {MAX_XML_TAG_COUNT:,} tags; use fewer values"
        )
    builder = _TreeBuilder()
    try:
        # Not followed by `close`, whose time grows with the square of an unfinished tag's length.
        builder.feed(text)
    except InputError:
        raise
    except AssertionError, ValueError:  # an unknown declaration, or an overlong character reference
        raise InputError(f"line {builder.lineno}: the text is not XML; fix the syntax") from None
    element = builder.open_elements[0].find(f".//{name}")
    # A truncated file could otherwise lose its discount factor without an error.
    if element in builder.open_elements:
        raise InputError(f"the file ends before </{name}>; use a complete copy of the file")
    return element


def parse_utility_space(text: str) -> Element:
    space = parse_xml_element(text, "utility_space")
    if space is None:
        raise InputError(
            "the file has no <utility_space>; specify a GENIUS XML, GeniusWeb JSON or NegoLog "
            "JSON file"
        )
    for function in space.findall(".//similarity_function"):
        function.clear()  # its <item> and <weight> tags are not part of the profile
    return space


def contains_profile(space: Element) -> bool:
    return space.find(".//weight") is not None


def validate_additive(space: Element) -> None:
    markers = {_get_space_type(space), *(tag.tag for tag in space.iter())}
    if markers & {"nonlinear", "constraint", "ufun", "hyperrectangle"}:
        raise InputError("the utilities are nonlinear; use a profile with additive utilities")


def read_domain(space: Element) -> Domain:
    name = next(space.iter("objective"), space).get("name", "")
    return Domain(name, tuple(_read_issue(*item) for item in _index_issue_tags(space).items()))


def read_profile(space: Element, domain: Domain | None) -> Profile:
    validate_additive(space)
    if not contains_profile(space):
        raise InputError("the file has no weights and is not a profile; specify a profile file")
    if domain is None:
        raise InputError("a GENIUS profile needs its domain file; specify the domain file")
    tags, weights = _index_issue_tags(space), _read_weights(space)
    domain_issues = {
        position if issue.index is None else issue.index: issue
        for position, issue in enumerate(domain.issues, 1)
    }
    domain_indices = {issue.name: index for index, issue in domain_issues.items()}
    for index, tag in tags.items():
        name = tag.get("name", "")
        if index not in domain_issues:
            raise_if_strict(
                f"the domain has no issue '{name}' with index {index}; "
                "remove the issue, or use the matching domain"
            )
        elif name != domain_issues[index].name and name in domain_indices:
            raise_if_strict(
                f"issue '{name}' has index {index}, but index {domain_indices[name]} in the "
                "domain; use the domain's index for the issue and its weight"
            )
    issues = []
    for index, issue in domain_issues.items():
        if index not in tags or index not in weights:
            missing = "weight" if index in tags else "<issue>"
            raise InputError(
                f"issue '{issue.name}' has no {missing} with index {index}; add the tag"
            )
        issues.append((weights[index], _read_evaluations(issue, tags[index])))
    # An <objective> groups issues, and may have a weight, which does not affect the utility.
    objective_indices = {tag.get("index", "").strip() for tag in space.iter("objective")}
    for index in sorted(weights.keys() - tags.keys()):
        if weights[index] and str(index) not in objective_indices:
            raise_if_strict(f"<weight> has index {index}, which no issue has; remove the weight")
    uncertain = _get_space_type(space) == "uncertain"
    reservation = _read_parameter(space, "reservation", 0.0, ignored_pattern=r"\s*")
    # GENIUS reads a discount outside (0, 1] as 1. Competition files rely on that, with "0" or "s".
    discount = _read_parameter(space, "discount_factor", 1.0, r"(?i)(?!.*(nan|inf))\D*")
    discount = discount if 0 < discount <= 1 else 1.0
    return build_profile(domain, issues, reservation, discount, uncertain=uncertain)


def _get_space_type(space: Element) -> str:
    return space.get("type", "").strip().casefold()


def _index_issue_tags(space: Element) -> dict[int, Element]:
    tags: dict[int, Element] = {}
    for tag in space.iter("issue"):
        context = f"issue '{tag.get('name', '')}'"
        if tag.find(".//issue") is not None:
            raise InputError(f"{context} has no </issue>; add the closing tag")
        index = _get_integer(tag, "index", context)
        if tags.setdefault(index, tag) is not tag:
            raise InputError(f"two issues have index {index}; give each a unique index")
    return tags


def _read_weights(space: Element) -> dict[int, float]:
    weights: dict[int, float] = {}
    for tag in space.iter("weight"):
        index = _get_integer(tag, "index", "a weight")
        weight = get_number(tag.attrib, "value", f"the weight with index {index}")
        if weights.get(index, weight) != weight:
            raise_if_strict(f"the weight with index {index} is given twice; remove the duplicate")
        weights[index] = weight
    return weights


def _get_issue_type(tag: Element, context: str) -> str:
    issue_type = (tag.get("type") or tag.get("vtype") or "discrete").strip().casefold()
    if issue_type not in ("discrete", "integer"):
        description = "real-valued" if issue_type == "real" else f"of type '{issue_type}'"
        raise InputError(f"{context} is {description}; use an integer or a discrete issue")
    return issue_type


def _list_items(tag: Element) -> list[tuple[str, Element]]:
    return [(item.get("value", "").strip(), item) for item in tag.iter("item")]


def _read_issue(index: int, tag: Element) -> Issue:
    name = tag.get("name", f"issue {index}")
    context = f"issue '{name}'"
    if _get_issue_type(tag, context) == "discrete":
        return Issue(name, tuple(value for value, _ in _list_items(tag)), index)
    return Issue(name, _read_range(tag, context), index)


def _read_range(tag: Element, context: str) -> range:
    bounds = tag if "lowerbound" in tag.attrib else next(tag.iter("range"), tag)
    lower, upper = (_get_integer(bounds, key, context) for key in ("lowerbound", "upperbound"))
    with error_context(context):
        validate_bounds(lowerbound=lower, upperbound=upper)
    return range(lower, upper + 1)


def _read_evaluations(issue: Issue, tag: Element) -> list[float]:
    context = f"issue '{issue.name}'"
    issue_type = _get_issue_type(tag, context)
    if (issue_type == "integer") != isinstance(issue.values, range):
        raise InputError(
            f"{context} is {issue_type} in the profile but not in the domain; use the matching "
            "domain"
        )
    if isinstance(issue.values, range):
        return _read_linear_evaluations(issue.values, tag, context)
    pairs = [
        (value, get_number(item.attrib, "evaluation", f"value '{value}' of {context}"))
        for value, item in _list_items(tag)
        if "evaluation" in item.attrib
    ]
    evaluations = align_evaluations(issue, pairs)
    maximum = max(dict(pairs).values())
    return [value / maximum if maximum >= MIN_NORMALIZER else 0.0 for value in evaluations]


def _read_linear_evaluations(values: range, tag: Element, context: str) -> list[float]:
    evaluator = tag.find("evaluator")
    if evaluator is None:
        return [0.0] * len(values)
    if (function_type := evaluator.get("ftype", "linear").casefold()) != "linear":
        raise InputError(f"{context} has a nonlinear ('{function_type}') evaluator; use 'linear'")
    bounds = _read_range(tag, context)
    if (bounds[0], bounds[-1]) != (values[0], values[-1]):
        raise_if_strict(
            f"{context} has lowerbound = {bounds[0]} and upperbound = {bounds[-1]}, but ranges "
            "from "
            f"{values[0]} to {values[-1]} in the domain; use the domain's bounds"
        )
    offset, slope = (get_number(evaluator.attrib, key, context) for key in ("offset", "slope"))
    return [min(max(offset + slope * (value - bounds[0]), 0.0), 1.0) for value in values]


def _read_parameter(space: Element, name: str, default: float, ignored_pattern: str) -> float:
    """Return the value of tag `name`, or `default` if absent or matching `ignored_pattern`."""
    texts = [tag.get("value") for tag in space.iter(name)]
    if len(set(texts)) > 1:
        raise_if_strict(f"<{name}> is given twice, with different values; remove the duplicate")
    if not texts:
        return default
    if re.search(r"\d", texts[0] or ""):
        return get_number({"value": texts[0]}, "value", f"<{name}>")
    if texts[0] is None or not re.fullmatch(ignored_pattern, texts[0]):
        problem = "no value" if texts[0] is None else f"value '{texts[0][:40]}'"
        raise_if_strict(f'<{name}> has {problem}; give a finite number, such as value="0.5"')
    return default


def _get_integer(tag: Element, attribute: str, context: str) -> int:
    if not (number := get_number(tag.attrib, attribute, context)).is_integer():
        raise InputError(f"{context} has {attribute} {number}; give an integer")
    return int(number)
