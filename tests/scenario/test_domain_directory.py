"""`domain.directory`: finding scenarios, and storing, resuming and replaying their runs."""

import json
import shutil

import pytest

import convoy
from tests.support.domains import GENIUS_DOMAIN_XML, GENIUS_PROFILE_XML, GENIUSWEB_PROFILE_JSON

SELLER_XML = GENIUS_PROFILE_XML.replace('offset="1.0" slope="-0.5"', 'offset="0" slope="0.5"')
THIRD_XML = GENIUS_PROFILE_XML.replace('evaluation="2"', 'evaluation="9"')
GENIUS_FILES = {"domain.xml": GENIUS_DOMAIN_XML, "a.xml": GENIUS_PROFILE_XML, "b.xml": SELLER_XML}


def mark_uncertain(text):
    return text.replace("<utility_space>", '<utility_space type="UNCERTAIN">')


def format_negolog_profile(first_utility):
    issues = {"x": {"left": first_utility, "right": 1 - first_utility}}
    return json.dumps({"reservationValue": 0, "issueWeights": {"x": 1}, "issues": issues})


def write_files(directory, files):
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (directory / name).write_text(text)


def make_document(directory, **domain_keys):
    negotiator = {"offers": "linear", "accept": "next"}
    return {
        "rounds": 5,
        "domain": {"directory": str(directory), **domain_keys},
        "negotiators": {"A": negotiator, "B": negotiator},
    }


def list_names(directory, **domain_keys):
    scenario = convoy.load_scenario(make_document(directory, **domain_keys))
    return [point.labels["domain"] for point in scenario.points]


def test_directory_finds_nested_scenarios_of_each_format(tmp_path, caplog):
    write_files(tmp_path / "2013" / "cafe", GENIUS_FILES | {"._a.xml": "\0", "notes.txt": "x"})
    web_profiles = dict.fromkeys(["profileA.json", "profileB.json"], GENIUSWEB_PROFILE_JSON)
    write_files(tmp_path / "domain10", web_profiles | {"specials.json": '{"size": 6}'})
    write_files(tmp_path / "domain9", {f"{i}.json": format_negolog_profile(i) for i in (0, 1)})
    assert list_names(tmp_path) == ["2013/cafe", "domain9", "domain10"]
    assert "'specials.json'" in caplog.text
    assert list_names(tmp_path, include=["DOMAIN*"], exclude=["domain9/"]) == ["domain10"]
    assert list_names(tmp_path / "domain9") == ["domain9"]


def test_directory_run_matches_the_standalone_scenario(tmp_path):
    write_files(tmp_path / "cafe", GENIUS_FILES)
    document = make_document(tmp_path) | {"sweep": {"negotiators.A.offers": ["random", "linear"]}}
    files = [str(tmp_path / "cafe" / name) for name in GENIUS_FILES]
    expected = convoy.run(document | {"domain": {"file": files[0], "profiles": files[1:]}})
    runs = convoy.run(document)
    assert set(runs.domain) == {"cafe"}
    assert runs.drop(columns=["run", "domain"]).equals(expected.drop(columns="run"))


def test_directory_pairs_all_profiles_and_reports_copies(tmp_path, caplog):
    copies = {"a copy.xml": GENIUS_PROFILE_XML, "b10.xml": mark_uncertain(SELLER_XML)}
    write_files(tmp_path / "cafe", GENIUS_FILES | {"c.xml": THIRD_XML} | copies)
    assert list_names(tmp_path) == ["cafe:a+b", "cafe:a+c", "cafe:b+c"]
    assert "'cafe/a copy.xml', 'cafe/b10.xml'" in caplog.text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (GENIUS_FILES | {"b.xml": mark_uncertain(SELLER_XML)}, "full_information = true"),
        (GENIUS_FILES | {"b.xml": SELLER_XML.replace("<weight", "<ufun/><weight")}, "nonlinear"),
        (GENIUS_FILES | {"b.xml": SELLER_XML[:200]}, "the file ends before"),
        (GENIUS_FILES | {"b.xml": ""}, "needs 2 profiles, but has 1; .* other/b.xml"),
        (GENIUS_FILES | {"other.xml": GENIUS_DOMAIN_XML}, "are domain files"),
        ({"a.xml": GENIUS_PROFILE_XML, "b.xml": SELLER_XML}, "needs its domain file"),
        ({"a.yml": "type: LinearAdditiveUtilityFunction"}, "YAML format is not supported"),
    ],
)
def test_directory_rejects_an_unsupported_scenario_until_excluded(tmp_path, files, message):
    write_files(tmp_path / "valid", GENIUS_FILES)
    write_files(tmp_path / "other", files)
    with pytest.raises(convoy.InputError, match=rf'(?s){message}.*exclude = \["other"\]'):
        list_names(tmp_path)
    assert list_names(tmp_path, exclude=["other"]) == ["valid"]


def test_directory_runs_uncertain_profiles_with_full_information(tmp_path):
    write_files(tmp_path / "cafe", GENIUS_FILES | {"b.xml": mark_uncertain(SELLER_XML)})
    assert list_names(tmp_path, full_information=True) == ["cafe"]


def test_directory_follows_a_symbolic_link_once(tmp_path):
    write_files(tmp_path / "source", GENIUS_FILES)
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "linked").symlink_to(tmp_path / "source")
    (tmp_path / "set" / "loop").symlink_to(tmp_path / "set")
    assert list_names(tmp_path / "set") == ["linked"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"domain.exclude": ["caffe"]}, "matches no path; did you mean 'cafe'"),
        ({"domain.exclude": ["cafe"]}, "has no scenario"),
        ({"domain.directory": "missing"}, "cannot read 'missing'"),
        ({"domain.pie": True}, "domain.pie: domain.directory is also set"),
        ({"sweep.domain.directory": ["a", "b"]}, "already sweeps the domain"),
    ],
)
def test_directory_rejects_invalid_settings(tmp_path, overrides, message):
    write_files(tmp_path / "cafe", GENIUS_FILES)
    with pytest.raises(convoy.InputError, match=message):
        convoy.load_scenario(make_document(tmp_path), overrides)


def test_loaded_directory_keeps_its_scenarios_under_a_new_sweep(tmp_path):
    write_files(tmp_path / "cafe", GENIUS_FILES)
    loaded = convoy.load_scenario(make_document(tmp_path))
    scenario = convoy.load_scenario(loaded, {"sweep": {"rounds": [2]}})
    assert [point.labels for point in scenario.points] == [{"domain": "cafe", "rounds": "2"}]


def test_directory_results_extend_and_replay_without_the_directory(tmp_path):
    directory, results = tmp_path / "scenarios", tmp_path / "results"
    write_files(directory / "second", GENIUS_FILES)
    first_runs = convoy.run(make_document(directory), results)
    write_files(directory / "first", GENIUS_FILES | {"b.xml": THIRD_XML})
    runs = convoy.run(make_document(directory), results)
    assert runs.domain.tolist() == ["first", "first", "second", "second"]
    assert runs[2:].reset_index(drop=True).equals(first_runs)
    (directory / "first" / "a.xml").rename(directory / "first" / "z.xml")  # swaps the roles
    with pytest.raises(convoy.InputError, match=r"domain 'first'\.profiles was"):
        convoy.run(make_document(directory), results)
    shutil.rmtree(directory)
    assert [convoy.replay(results, run).differences for run in runs.run.unique()] == [[], []]


def test_competition_directories_give_their_published_scenarios(shared):
    genius = shared / "data" / "genius"
    assert list_names(genius / "2010") == ["EnglandZimbabwe", "ItexvsCypress", "Travel"]
    assert list_names(shared / "data" / "geniusweb") == ["domain00", "domain01"]
    assert len(convoy.load_scenario(shared / "examples" / "league.toml").points) == 18 * 4 * 4
