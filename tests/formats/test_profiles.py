"""GENIUS and GeniusWeb files: competition data, and variants in encoding and syntax."""

import csv
import json

import pytest

import convoy
from tests.support.domains import (
    EXPECTED_UTILITIES,
    GENIUS_DOMAIN_XML,
    GENIUS_PROFILE_XML,
    GENIUSWEB_DOMAIN,
    GENIUSWEB_PROFILE_JSON,
)
from tests.support.scenarios import get_error_message, write_scenario_file


def load_profile_text(directory, profile=GENIUS_PROFILE_XML, domain=GENIUS_DOMAIN_XML):
    domain_path = domain and write_scenario_file(directory, domain, "the domain.xml")
    return convoy.load_profile(write_scenario_file(directory, profile, "préférences"), domain_path)


def build_file_scenario(directory, domain, *profiles, **extra_keys):
    files = {"file": directory / domain, "profiles": [directory / name for name in profiles]}
    return {
        "domain": files,
        "negotiators": {"A": {"accept": "next"}, "B": {"accept": "next"}},
    } | extra_keys


def test_load_profile_matches_genius_on_competition_files(shared):
    directory = shared / "data/genius"
    rows = list(csv.DictReader((directory / "expected.csv").read_text().splitlines()))
    assert len(rows) > 100
    for row in rows:
        profile = convoy.load_profile(directory / row["profile"], directory / row["domain"])
        utilities = profile.utilities()
        statistics = utilities.size, utilities.min(), utilities.mean(), utilities.max()
        expected = [float(value) for value in list(row.values())[2:]]
        assert [*statistics, profile.reservation, profile.discount] == pytest.approx(
            expected, abs=1e-6
        ), row["profile"]


def test_load_profile_rejects_missing_evaluations(shared):
    stem = shared / "data/genius/2015/group10-building_construction/building_construction"
    for number in range(1, 11):
        with pytest.raises(convoy.InputError, match=r"issue '.+' has no evaluation for value '.+'"):
            convoy.load_profile(f"{stem}_util{number}.xml", f"{stem}.xml")


def test_load_profile_reports_nonlinear_utilities_before_domain_size(shared):
    directory, domain = shared / "data/genius/2014/10issues", "10issues-domain.xml"
    assert "nonlinear" in get_error_message(
        convoy.load_profile, directory / "profile-1.xml", directory / domain
    )
    document = build_file_scenario(directory, domain, "profile-1.xml", "profile-2.xml")
    assert "nonlinear" in get_error_message(convoy.load_scenario, document)


def test_run_accepts_millions_of_integer_outcomes(shared):
    directory = shared / "data/genius/2016/AgentHp2"
    files = "energy_grid_domain.xml", "consumer.xml", "provider.xml"
    scenario = convoy.load_scenario(build_file_scenario(directory, *files))
    assert scenario.points[0].negotiation_game.negotiators[0].profile.domain.size == 5_764_801
    assert convoy.run(scenario).outcome.tolist() == ["deal", "deal"]


def add_similarity_functions(text):
    nested_tags = '<item value="x" evaluation="99"/><weight index="1" value="7"/>'
    return text.replace("</objective>", "</issue>").replace(
        "</issue>", f"<similarity_function>{nested_tags}</similarity_function></issue>"
    )


TEXT_VARIANTS = {
    "unchanged": lambda text: text,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "Windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "bare ampersand": lambda text: text.replace("&amp;", "&"),
    "combining accents": lambda text: text.replace("é", "e\u0301"),
    "character references": lambda text: text.replace("é", "&#233;"),
    "no space between attributes": lambda text: text.replace('" ', '"'),
    "single quotes": lambda text: text.replace('"', "'"),
    "upper case": lambda text: text.replace("issue", "ISSUE").replace("discrete", "Discrete"),
    "empty tags": lambda text: text.replace("> </item>", "/>"),
    "unclosed items": lambda text: text.replace("</item>", ""),
    "1.0 for 1": lambda text: text.replace('"2"', '"2.0"'),
    "comments": lambda text: text.replace("</issue>", '<!-- <item value="x"/> --></issue>'),
    "similarity functions": add_similarity_functions,
}


@pytest.mark.parametrize("transform", TEXT_VARIANTS.values(), ids=TEXT_VARIANTS)
def test_genius_reader_accepts_text_variant(tmp_path, transform):
    for profile in (
        load_profile_text(tmp_path, transform(GENIUS_PROFILE_XML)),
        load_profile_text(tmp_path, GENIUS_PROFILE_XML, transform(GENIUS_DOMAIN_XML)),
    ):
        assert profile.utilities() == pytest.approx(EXPECTED_UTILITIES)
        assert (profile.reservation, profile.discount) == (0.4, 0.9)
        assert profile.domain.values(4) == {"drink": "café & milk", "price": 3}


@pytest.mark.parametrize(
    ("old", "new", "utilities"),
    [
        ('1" value="0.4"', '1" value="0.8"', [0.8, 0.5, 0.2, 1, 1, 0.8]),
        ('slope="-0.5"', 'slope="-0.75"', [0.7, 0.25, 0.1, 1, 0.55, 0.4]),
        ('evaluation="', 'evaluation="0" was="', [0.6, 0.3, 0, 0.6, 0.3, 0]),
    ],
    ids=[
        "unnormalized weights with capped sum",
        "clipped linear evaluator",
        "an all-zero issue adds 0",
    ],
)
def test_genius_reader_computes_genius_utilities(tmp_path, old, new, utilities):
    assert load_profile_text(
        tmp_path, GENIUS_PROFILE_XML.replace(old, new)
    ).utilities() == pytest.approx(utilities)


@pytest.mark.parametrize("discount", ["0", "1.5", "-1", "s", ""])
def test_genius_reader_treats_invalid_discount_as_1(tmp_path, discount):
    assert (
        load_profile_text(tmp_path, GENIUS_PROFILE_XML.replace('"0.9"', f'"{discount}"')).discount
        == 1
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('type="integer"', 'type="real"', "issue 'price' is real-valued"),
        ('"linear"', '"triangular"', "issue 'price' has a nonlinear"),
        ('"tea"', '"chai"', "issue 'drink' has no evaluation for value 'tea'"),
        ('"8"', '"NaN"', "has evaluation 'NaN'"),
        ('"0.6"', '"-0.6"', "the weight of issue 'price' is negative"),
        ('"0.9"', '"0,9"', "<discount_factor> has value '0,9'"),
        ('<weight index="2"', '<weight index="3"', "issue 'price' has no weight"),
        ('index="2" name', 'index="1" name', "two issues have index 1"),
        ("</issue>", "", "issue 'drink' has no </issue>"),
        ("</utility_space>", "", "the file ends before </utility_space>"),
        ("</objective>", "<!--", "the file ends before </utility_space>"),
        ("weight", "wait", "is not a profile"),
        ("utility_space", "html", "the file has no <utility_space>"),
    ],
)
def test_genius_reader_reports_file_and_cause(tmp_path, old, new, message):
    actual_message = get_error_message(
        load_profile_text, tmp_path, GENIUS_PROFILE_XML.replace(old, new)
    )
    assert "préférences: " in actual_message
    assert message in actual_message


def test_genius_reader_requires_domain_file(tmp_path):
    assert "needs its domain file" in get_error_message(
        load_profile_text, tmp_path, GENIUS_PROFILE_XML, None
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "domain",
    [None, json.dumps(GENIUSWEB_DOMAIN), GENIUS_DOMAIN_XML],
    ids=["embedded", "json", "xml"],
)
def test_geniusweb_reader_computes_utilities_in_each_encoding(tmp_path, encoding, domain):
    profile = load_profile_text(tmp_path, GENIUSWEB_PROFILE_JSON.encode(encoding), domain)
    assert profile.utilities() == pytest.approx(EXPECTED_UTILITIES)
    assert profile.reservation == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("LinearAdditive", "SumOfGroups", "nonlinear"),
        ('"step": 1', '"step": 0', "issue 'price' is real-valued"),
        ('"tea": 0.25', '"tea": NaN', "'tea' of issue 'drink' has number 'nan'"),
        ('"tea": 0.25', '"tea": 25', "give a number from 0 to 1"),
        ('"tea": 0.25', '"tea": 0.25, "tea": 0.5', "'tea' is given twice"),
        ('"price": 0.6', '"price": 0.1', "the weights sum to 0.5"),
        ('"drink": "tea"', '"drink": "rum"', "'rum' is not a value of 'drink'"),
        ('["tea"', '["\\ud800"', "a value of issue 'drink' is not text"),
        ("}}}}", "}}},}", "not valid JSON"),
    ],
)
def test_geniusweb_reader_reports_cause(tmp_path, old, new, message):
    assert message in get_error_message(
        load_profile_text, tmp_path, GENIUSWEB_PROFILE_JSON.replace(old, new), None
    )


def test_inline_domain_matches_file_domain():
    drink = {"values": ["tea", "café"], "evaluations": {"A": [2, 8], "B": [1, 0]}}
    price = {"range": [2, 4], "evaluations": {"A": [1, 0], "B": [0, 1]}}
    issues = {
        "drink": drink | {"weights": {"A": 2, "B": 1}},
        "price": price | {"weights": {"A": 3, "B": 1}},
    }
    scenario = convoy.load_scenario(
        {"domain": {"issues": issues}, "negotiators": {"A": {}, "B": {}}}
    )
    assert scenario.points[0].negotiation_game.negotiators[0].profile.utilities() == pytest.approx(
        EXPECTED_UTILITIES
    )
