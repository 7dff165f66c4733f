"""Domain files that exceed a limit, or are randomly corrupted."""

import json
import re
from contextlib import suppress

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import convoy
from convoy.formats.profiles import parse_domain, parse_profile
from tests.support.domains import GENIUS_DOMAIN_XML, GENIUS_PROFILE_XML, GENIUSWEB_PROFILE_JSON
from tests.support.scenarios import (
    get_error_message,
    get_errors_under_resource_limits,
    write_scenario_file,
)


def build_integer_domain_xml(issue_count, upper):
    issue = '<issue index="{}" type="integer" lowerbound="1" upperbound="{}"/>'
    issues = "".join(issue.format(index, upper) for index in range(issue_count))
    return f"<utility_space>{issues}</utility_space>"


def build_range_domain_json(issue_count, high, step):
    issue = {"range": {"low": 0, "high": high, "step": step}}
    return json.dumps({"issuesValues": {str(index): issue for index in range(issue_count)}})


EXPONENTIAL_ENTITIES = "".join(
    f'<!ENTITY e{index + 1} "{f"&e{index};" * 10}">' for index in range(12)
)
OVER_LIMIT_CASES = [
    (" " * 5_000_001, "over the limit of 5 MB"),
    ("<a>" * 100_000, "nest more than 100 deep"),
    ("<a/>" * 1_000_000, "over the limit of 200,000 tags"),
    ("<a>" * 99 + "</b>" * 1_000_000, "over the limit of 200,000 tags"),
    ("<utility_space>" + "<a " * 190_000, "the file ends before"),
    ("<utility_space>" + "<!--" * 190_000, "the file ends before"),
    ("<utility_space>" + "<a b='" * 190_000, "the file ends before"),
    (f'<utility_space><a b="&#{"9" * 10**6};"/></utility_space>', "the text is not XML"),
    (
        f'<!DOCTYPE a [<!ENTITY e0 "ha">{EXPONENTIAL_ENTITIES}]><a b="&e12;">&e12;</a>',
        "no <utility_space>",
    ),
    (build_integer_domain_xml(1, 10**14), "100,000,000,000,000 values"),
    (build_integer_domain_xml(50, 10**6), "over the limit of 20,000,000 outcomes"),
    (build_integer_domain_xml(2000, 1), "2,000 issues"),
    ('{"a":' * 900_000, "nest too deep"),
    (build_range_domain_json(1, 1, 1e-300), "over 100,000 steps"),
    (build_range_domain_json(1000, 1, 1e-5), "over the limit of 20,000,000 outcomes"),
    (build_range_domain_json(1000, 0, 1), "the count must be from 1 to 100"),
]


def test_load_scenario_rejects_over_limit_domain_with_bounded_resources(tmp_path):
    write_scenario_file(tmp_path, GENIUS_PROFILE_XML, "profile.xml")
    scenarios = []
    for index, (text, _) in enumerate(OVER_LIMIT_CASES):
        write_scenario_file(tmp_path, text, f"{index}.xml")
        table = f'[domain]\nfile = "{index}.xml"\nprofiles = ["profile.xml", "profile.xml"]\n'
        scenarios.append(
            write_scenario_file(
                tmp_path, f"negotiators = {{A = {{}}, B = {{}}}}\n{table}", f"{index}.toml"
            )
        )
    for actual_message, (_, message) in zip(
        get_errors_under_resource_limits(scenarios), OVER_LIMIT_CASES, strict=True
    ):
        assert message in actual_message


def test_parse_domain_does_not_fetch_or_expand_entities(tmp_path):
    external_uri = write_scenario_file(tmp_path, "fetched", "outside.txt").as_uri()
    doctype = (
        f'<!DOCTYPE a [<!ENTITY file SYSTEM "{external_uri}">'
        f'<!ENTITY e0 "ha">{EXPONENTIAL_ENTITIES}]>'
    )
    text = doctype + GENIUS_DOMAIN_XML.replace('"tea"', '"&file; &e12;"')
    assert parse_domain(text.encode(), "").issues[0].values[0] == "&file; &e12;"


def test_load_profile_suggests_closest_file_name(tmp_path):
    write_scenario_file(tmp_path, GENIUS_PROFILE_XML, "England.xml")
    assert "did you mean 'England.xml'?" in get_error_message(
        convoy.load_profile, tmp_path / "Englnd.xml"
    )


REPLACEMENT_TOKENS = [
    *("", "0", "-1", "3", "0.5", "1e308", "1e-320", "9" * 5000, "nan", "Infinity", "null", "true"),
    *('"', "<", ">", "</", "<![", "<!--", "<?", "&#0;", "\0", "{}", "[]", '"x"', "\\udc00"),
    *("issue", "item", "weight", "range", "integer", "discrete", "values", "lowValue"),
]


@st.composite
def corrupt_text(draw, text):
    tokens = re.findall(r"[\w.-]+|\W", text)
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, len(tokens)))
        stop = start + draw(st.sampled_from([0, 1, 1, 1, 3, 20]))
        tokens[start:stop] = [draw(st.sampled_from(REPLACEMENT_TOKENS))]
    return "".join(tokens).encode()


@settings(max_examples=300)
@given(
    st.tuples(corrupt_text(GENIUS_PROFILE_XML), corrupt_text(GENIUS_DOMAIN_XML))
    | st.tuples(corrupt_text(GENIUSWEB_PROFILE_JSON), st.none())
)
def test_parse_profile_rejects_corrupt_file_or_returns_valid_utilities(files):
    data, domain_data = files
    with suppress(convoy.InputError):
        profile = parse_profile(data, "", domain_data and parse_domain(domain_data, ""))
        utilities = profile.utilities()
        assert len(utilities) == profile.domain.size
        assert (np.isfinite(utilities) & (utilities <= 1)).all()
        assert utilities.min() >= 0 or b'evaluation="-' in data
        assert 0 <= profile.reservation <= 1
        assert 0 < profile.discount <= 1
