"""Profile files that must be rejected, and notations that must be accepted, in each format."""

import csv
import json

import pytest

import convoy
from convoy.settings.strictness import relax_profile_checks
from tests.support.domains import (
    EXPECTED_UTILITIES,
    GENIUS_DOMAIN_XML,
    GENIUS_PROFILE_XML,
    GENIUSWEB_PROFILE_JSON,
)
from tests.support.scenarios import get_error_message, write_scenario_file

NEGOLOG_PROFILE = json.dumps(
    {
        "reservationValue": 0.4,
        "issueWeights": {"drink": 0.4, "price": 0.6},
        "issues": {"drink": {"tea": 0.25, "café & milk": 1}, "price": {"2": 1, "3": 0.5, "4": 0}},
    }
)
UNCERTAIN_PROFILE = GENIUS_PROFILE_XML.replace(
    "<utility_space>", '<utility_space type="UNCERTAIN">'
)
NEGMAS_PROFILE = "name: buyer\nreserved_value: 0.2\ntype: LinearAdditiveUtilityFunction\n"
EXTRA_ISSUE = '<issue index="3" name="cake"><item value="no" evaluation="1"/></issue></objective>'
EXTRA_VALUE = '<item value="rum" evaluation="16"/><item index="2"'


def load_profile_text(directory, profile, domain=None):
    domain_path = domain and write_scenario_file(directory, domain, "domain")
    return convoy.load_profile(write_scenario_file(directory, profile, "profile"), domain_path)


def build_scenario(directory, first, second, domain=GENIUS_DOMAIN_XML, **domain_keys):
    table = {
        "profiles": [
            write_scenario_file(directory, first, "first"),
            write_scenario_file(directory, second, "second"),
        ]
    }
    if domain:
        table["file"] = write_scenario_file(directory, domain, "domain")
    negotiators = {"A": {"accept": "next"}, "B": {"accept": "next"}}
    return {"rounds": 10, "domain": table | domain_keys, "negotiators": negotiators}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('reservation value="0.4"', 'reservation value="45"', "reservation value is 45"),
        ('reservation value="0.4"', 'reservation value="-0.1"', "reservation value is -0.1"),
        ('reservation value="0.4"', 'reservation value="NaN"', "<reservation> has value 'NaN'"),
        ('reservation value="0.4"', 'reservation value="high"', "<reservation> has value 'high'"),
        ('<reservation value="0.4">', "<reservation>0.4", "<reservation> has no value"),
        ("</objective>", '</objective><reservation value="0"/>', "<reservation> is given twice"),
        ('"0.9"', '"Infinity"', "<discount_factor> has value 'Infinity'"),
        ("</objective>", EXTRA_ISSUE, "the domain has no issue 'cake'"),
        ('<item index="2"', EXTRA_VALUE, "has value 'rum', which the domain lacks"),
        ('"tea"', '"chai"', "has value 'chai', which the domain lacks"),
        ('<item index="2"', EXTRA_VALUE.replace("rum", "tea"), "'tea' of issue 'drink' is given"),
        ('evaluation="8"', 'evaluation="8" evaluation="1"', "'evaluation' is given twice"),
        ("</objective>", '<weight index="1" value="0.1"/></objective>', "index 1 is given twice"),
        ("</objective>", '<weight index="7" value="0.1"/></objective>', "index 7, which no issue"),
        ('"> </weight>', 'e-999"> </weight>', "all weights are 0"),
        ('upperbound="4"', 'upperbound="9"', "ranges from 2 to 4 in the domain"),
        ('upperbound="4"', 'upperbound="1"', "lowerbound = 2 is greater than upperbound = 1"),
        ('evaluation="2"', 'evaluation="-1e12"', "the minimum utility is"),
    ],
)
def test_genius_reader_rejects_invalid_profile(tmp_path, old, new, message):
    assert message in get_error_message(
        load_profile_text, tmp_path, GENIUS_PROFILE_XML.replace(old, new), GENIUS_DOMAIN_XML
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("café &amp; milk", "tea", "'tea' is listed twice"),
        ('name="price"', 'name="drink"', "'drink' is listed twice"),
        ('upperbound="4"', 'upperbound="1"', "lowerbound = 2 is greater than upperbound = 1"),
    ],
)
def test_genius_reader_rejects_invalid_domain(tmp_path, old, new, message):
    assert message in get_error_message(
        load_profile_text, tmp_path, GENIUS_PROFILE_XML, GENIUS_DOMAIN_XML.replace(old, new)
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"high": 4', '"high": 1', "low = 2 is greater than high = 1"),
        ('"lowValue": 2', '"lowValue": 5', "lowValue = 5 is greater than highValue = 4"),
        ('"highValue": 4', '"highValue": 3', "no evaluation for value '4'"),
        ('["tea"', '["tea", "tea"', "'tea' is listed twice"),
        ('["tea"', '[1, 1.0, "tea"', "'1.0' is listed twice"),
        ('"tea": 0.25', '"tea": 0.25, "rum": 1', "has value 'rum', which the domain lacks"),
        ('"price": 0.6', '"price": 0.6, "cake": 0', "issueWeights: the domain has no issue 'cake'"),
        ('"issueUtilities": {', '"issueUtilities": {"cake": {}, ', "has no issue 'cake'"),
        ('"price": 3', '"prize": 3', "reservationBid: the domain has no issue 'prize'"),
        ('{"low": 2, "high": 4, "step": 1}', "[2, 4]", "a 'range' of low, high and step"),
        ("LinearAdditiveUtilitySpace", "DefaultPartialOrdering", "preference uncertainty"),
    ],
)
def test_geniusweb_reader_rejects_invalid_profile(tmp_path, old, new, message):
    assert message in get_error_message(
        load_profile_text, tmp_path, GENIUSWEB_PROFILE_JSON.replace(old, new)
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('{"low": 2, "high": 4, "step": 1}', '["2", "4", "1"]'),
        ('{"low": 2, "high": 4, "step": 1}', "[2.0, 4, 1]"),
        ('{"range": {"low": 2, "high": 4, "step": 1}}', '{"values": [2.0, 3.0, 4.0]}'),
        ('"price": 3', '"price": "3.00"'),
        ('"lowValue": 2', '"lowValue": "2"'),
    ],
)
@pytest.mark.parametrize("domain", [None, GENIUS_DOMAIN_XML], ids=["embedded", "xml"])
def test_geniusweb_reader_compares_numbers_by_value(tmp_path, old, new, domain):
    profile = load_profile_text(tmp_path, GENIUSWEB_PROFILE_JSON.replace(old, new), domain)
    assert profile.utilities() == pytest.approx(EXPECTED_UTILITIES)
    assert profile.reservation == pytest.approx(0.4)


@pytest.mark.parametrize(
    "domain", [None, GENIUS_DOMAIN_XML, GENIUSWEB_PROFILE_JSON], ids=["embedded", "xml", "json"]
)
def test_negolog_reader_computes_utilities(tmp_path, domain):
    profile = load_profile_text(tmp_path, NEGOLOG_PROFILE, domain)
    assert profile.utilities() == pytest.approx(EXPECTED_UTILITIES)
    assert profile.reservation == 0.4


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('Value": 0.4', 'Value": 45', "the reservation value is 45"),
        ('{"reservation', '// buyer\n{"reservation', "the file is not valid JSON"),
        ('Value": 0.4', 'Value": NaN', "has reservationValue 'nan'"),
        ("reservationValue", "reservation", "has no reservationValue"),
        ('"price": 0.6', '"price": 0.1', "the weights sum to 0.5"),
        ('"price": 0.6', '"price": 0.6, "cake": 0', "the domain has no issue 'cake'"),
        (', "price": 0.6', "", "'price' of issueWeights has no number"),
        ('"tea": 0.25', '"tea": 25', "give a number from 0 to 1"),
        ('"tea": 0.25', '"tea": 0.25, "tea": 1', "'tea' is given twice"),
    ],
)
def test_negolog_reader_rejects_invalid_profile(tmp_path, old, new, message):
    assert message in get_error_message(
        load_profile_text, tmp_path, NEGOLOG_PROFILE.replace(old, new)
    )


@pytest.mark.parametrize(
    "profile", [GENIUSWEB_PROFILE_JSON, NEGOLOG_PROFILE], ids=["geniusweb", "negolog"]
)
@pytest.mark.parametrize(("old", "new"), [("tea", "chai"), ("drink", "beverage")])
def test_scenario_rejects_profiles_of_different_domains(tmp_path, profile, old, new):
    document = build_scenario(tmp_path, profile, profile.replace(old, new), domain=None)
    assert f"'{new}'" in get_error_message(convoy.load_scenario, document)


def test_scenario_rejects_reversed_range():
    issue = {"range": [4, 2], "evaluations": {"A": [0, 1], "B": [1, 0]}}
    document = {"domain": {"issues": {"price": issue}}, "negotiators": {"A": {}, "B": {}}}
    assert "lowest = 4 is greater than highest = 2" in get_error_message(
        convoy.load_scenario, document
    )


def test_genius_reader_ignores_issue_without_positive_evaluation(tmp_path):
    profile = load_profile_text(
        tmp_path, GENIUS_PROFILE_XML.replace('evaluation="', 'evaluation="-'), GENIUS_DOMAIN_XML
    )
    assert profile.utilities() == pytest.approx([0.6, 0.3, 0, 0.6, 0.3, 0])


@pytest.mark.parametrize("evaluation", [-20, -1e7])
def test_run_accepts_negative_utilities(tmp_path, evaluation):
    profile = GENIUS_PROFILE_XML.replace('evaluation="2"', f'evaluation="{evaluation}"')
    minimum = load_profile_text(tmp_path, profile, GENIUS_DOMAIN_XML).utilities().min()
    assert minimum == pytest.approx(0.4 * evaluation / 8)
    document = build_scenario(tmp_path, GENIUS_PROFILE_XML, profile) | {"repeats": 5}
    document["negotiators"] = {"A": {"offers": "random", "accept": "never"}, "B": {}}
    estimators = ["adaptive", "outcomes", "gpr-uniform", "gpr-gaussian", "perfect"]
    acceptors = [{"name": "optimal-stopping", "estimator": name} for name in estimators]
    rows = convoy.run(document | {"sweep": {"negotiators.B.accept": acceptors}}, workers=0)
    assert rows.error.isna().all()
    assert (rows[rows.agent == "B"].utility >= 0.4 * 0.9).all()


def test_uncertain_profile_requires_full_information(tmp_path):
    profile = load_profile_text(tmp_path, UNCERTAIN_PROFILE, GENIUS_DOMAIN_XML)
    assert profile.uncertain
    assert profile.utilities() == pytest.approx(EXPECTED_UTILITIES)
    document = build_scenario(tmp_path, GENIUS_PROFILE_XML, UNCERTAIN_PROFILE)
    sweep = {"sweep": {"domain.full_information": [True, False]}}
    tournament = {"tournament": {"entrants": {"x": {}, "y": {"offers": "linear"}}}}
    for extra_keys in ({}, sweep, tournament):
        message = get_error_message(convoy.run, document | extra_keys)
        assert "second: the profile has preference uncertainty" in message
        assert "domain.full_information = true" in message
    document["domain"]["full_information"] = True
    assert convoy.run(document, workers=0).outcome.tolist() == ["deal", "deal"]


def test_load_profile_marks_uncertain_competition_files(shared):
    directory = shared / "data/genius"
    flags = set()
    for row in csv.DictReader((directory / "expected.csv").read_text().splitlines()):
        path = directory / row["profile"]
        profile = convoy.load_profile(path, directory / row["domain"])
        assert profile.uncertain == (b'type="UNCERTAIN"' in path.read_bytes())
        flags.add(profile.uncertain)
    assert flags == {False, True}


@pytest.mark.parametrize(
    ("profile", "utilities"),
    [
        (UNCERTAIN_PROFILE, EXPECTED_UTILITIES),
        (
            GENIUS_PROFILE_XML.replace('reservation value="0.4"', 'reservation value="45"'),
            EXPECTED_UTILITIES,
        ),
        (GENIUS_PROFILE_XML.replace("</objective>", EXTRA_ISSUE), EXPECTED_UTILITIES),
        (
            GENIUS_PROFILE_XML.replace('<item index="2"', EXTRA_VALUE),
            [0.65, 0.35, 0.05, 0.8, 0.5, 0.2],
        ),
        (GENIUSWEB_PROFILE_JSON.replace('"lowValue": 2', '"lowValue": 5'), [0.1] * 3 + [0.4] * 3),
    ],
    ids=["uncertain", "reservation", "extra issue", "extra value", "reversed range"],
)
def test_relaxed_checks_give_format_1_utilities(tmp_path, profile, utilities):
    document = build_scenario(tmp_path, profile, GENIUS_PROFILE_XML)
    with relax_profile_checks():
        scenario = convoy.load_scenario(document)
    assert scenario.points[0].negotiation_game.negotiators[0].profile.utilities() == pytest.approx(
        utilities
    )
    assert "first: " in get_error_message(convoy.load_scenario, document)


def test_negmas_yaml_is_rejected_by_format_name(tmp_path):
    assert "NegMAS YAML" in get_error_message(load_profile_text, tmp_path, NEGMAS_PROFILE)
    document = build_scenario(tmp_path, NEGMAS_PROFILE, NEGMAS_PROFILE, domain=None)
    assert "NegMAS YAML" in get_error_message(convoy.load_scenario, document)
    domain = "name: shop\r\ntype: DiscreteCartesianOutcomeSpace\r\n"
    assert "NegMAS YAML" in get_error_message(
        load_profile_text, tmp_path, GENIUS_PROFILE_XML, domain
    )


def test_genius_profile_rejects_issue_with_index_of_another_issue(tmp_path):
    items = '<item value="yes" evaluation="1"/><item value="no" evaluation="0"/>'
    for file_name, issue_names in {"domain": ("car", "gym"), "profile": ("gym", "car")}.items():
        tags = "".join(
            f'<issue index="{index}" name="{name}">{items}</issue>'
            f'<weight index="{index}" value="0.5"/>'
            for index, name in enumerate(issue_names, 1)
        )
        (tmp_path / file_name).write_text(f"<utility_space>{tags}</utility_space>")
    with pytest.raises(convoy.InputError, match="'gym' has index 1, but index 2 in the domain"):
        convoy.load_profile(tmp_path / "profile", tmp_path / "domain")
