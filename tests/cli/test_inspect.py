"""`convoy inspect` on scenarios, domains, profiles and maps."""

import io

import pytest

from convoy.scenario.loader import list_builtin_scenarios
from tests.cli.test_report_commands import cli  # noqa: F401
from tests.support.domains import GENIUS_DOMAIN_XML, GENIUS_PROFILE_XML, GENIUSWEB_PROFILE_JSON
from tests.support.map_files import FOREST, SUFFIXES, build_frame, build_wall, write_frame
from tests.support.scenarios import write_scenario_file

# ruff: noqa: F811


@pytest.fixture(autouse=True)
def domain_files(tmp_path):
    write_scenario_file(tmp_path, GENIUS_DOMAIN_XML, "domain.XML")
    write_scenario_file(tmp_path, GENIUS_PROFILE_XML, "buyer.xml")
    write_scenario_file(
        tmp_path, GENIUS_PROFILE_XML.replace('"1.0" slope="-0.5"', '"0" slope="0.5"'), "seller.xml"
    )
    write_scenario_file(tmp_path, GENIUSWEB_PROFILE_JSON, "web.json")


def test_inspect_describes_a_scenario_without_writing_files(cli, tmp_path):
    initial_paths = set(tmp_path.iterdir())
    status, stdout, _ = cli("inspect", "forest")
    assert status == 0
    assert "6 runs: 6 sweep points × 1 repeat" in stdout
    assert "1 forest, 4 vertices, 29.2% of the area" in stdout
    assert "costs 520.156 alone, and 400.000 in an ideal convoy" in stdout
    assert set(tmp_path.iterdir()) == initial_paths


@pytest.mark.parametrize("name", list_builtin_scenarios())
def test_inspect_describes_each_builtin_scenario(cli, name):
    status, stdout, _ = cli("inspect", name)
    assert status == 0
    assert "travellers, at most" in stdout or "Nash point" in stdout


def test_inspect_describes_the_outcome_space_for_any_file_order(cli, tmp_path):
    _, stdout, _ = cli("inspect", "buyer.xml", "domain.XML", "seller.xml", "--out", "figures")
    assert "Domain 'café': 6 outcomes, 2 issues" in stdout
    assert (
        "Nash point: 0.7000 and 0.7000, together 1.4000\n    drink: café & milk; price: 3" in stdout
    )
    assert "Opposition: 0.4243" in stdout
    assert (tmp_path / "figures/outcomes.png").is_file()


@pytest.mark.parametrize("filename", ["buyer.xml", "web.json"])
def test_inspect_describes_a_profile_without_a_domain_file(cli, filename):
    assert "utility 0.1000 to 1.0000, mean 0.5500; reservation 0.4" in cli("inspect", filename)[1]


def test_inspect_detects_a_map_with_a_json_suffix(cli, tmp_path):
    valley = list_builtin_scenarios()["valley"].with_suffix(".geojson").read_bytes()
    write_scenario_file(tmp_path, valley, "valley.json")
    status, stdout, _ = cli("inspect", "valley.json", "--walls", "natural=water", "--forests", "*")
    assert status == 0
    assert "metres east and north" in stdout
    assert "forests, " in stdout


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_inspect_describes_each_map_format(cli, tmp_path, suffix):
    write_frame(tmp_path / f"map{suffix}", build_frame(build_wall(FOREST)))
    status, stdout, _ = cli("inspect", f"map{suffix}")
    assert status == 0
    assert "1 wall" in stdout


def test_inspect_escapes_control_characters(cli, tmp_path):
    write_scenario_file(
        tmp_path, GENIUS_DOMAIN_XML.replace("tea", "\x1b[2J[bold]"), "control-characters.xml"
    )
    assert r"\x1b[2J[bold]" in cli("inspect", "control-characters.xml")[1]


def test_inspect_escapes_characters_outside_the_output_encoding(cli, monkeypatch):
    monkeypatch.setattr("sys.stdout", stream := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert cli("inspect", "domain.XML")[0] == 0
    stream.flush()
    assert rb"Domain 'caf\xe9'" in stream.buffer.getvalue()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("buyr.xml", "did you mean 'buyer.xml'?"),
        ("forest buyer.xml", "only a domain takes additional files"),
        ("domain.XML domain.XML", "expected one domain file"),
        ("buyer.xml --planar", "apply only to a map file"),
        ("buyer.xml --out figures", "requires exactly two profiles"),
        ("buyer.xml seller.xml --out web.json", "cannot write to 'web.json'"),
    ],
)
def test_inspect_rejects_invalid_arguments(cli, arguments, message):
    status, _, stderr = cli("inspect", *arguments.split())
    assert status == 2
    assert message in stderr
