"""Profile files through the command line, and in stored results."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import convoy
from convoy.cli import main
from convoy.settings.strictness import relax_profile_checks
from tests.formats.test_profile_validation import (
    NEGMAS_PROFILE,
    NEGOLOG_PROFILE,
    UNCERTAIN_PROFILE,
    build_scenario,
)
from tests.support.domains import GENIUS_PROFILE_XML
from tests.support.scenarios import write_scenario_file


@pytest.mark.parametrize("command", ["inspect", "run"])
def test_command_rejects_negmas_yaml_by_format_name(tmp_path, capsys, command):
    with pytest.raises(SystemExit, match="2"):
        main([command, str(write_scenario_file(tmp_path, NEGMAS_PROFILE, "buyer.yml"))])
    assert "NegMAS YAML" in capsys.readouterr().err


def test_inspect_reads_negolog_profile_with_issue_named_type(tmp_path, capsys):
    path = write_scenario_file(tmp_path, NEGOLOG_PROFILE.replace("drink", "type"), "buyer.json")
    main(["inspect", str(path)])
    assert "utility 0.1000 to 1.0000" in capsys.readouterr().out


def test_replay_accepts_format_1_results_of_uncertain_profile(tmp_path):
    with relax_profile_checks():
        scenario = convoy.load_scenario(
            build_scenario(tmp_path, GENIUS_PROFILE_XML, UNCERTAIN_PROFILE)
        )
    rows = convoy.run(scenario, out=tmp_path / "results", workers=0)
    for path in (tmp_path / "results").rglob("*.parquet"):
        table = pq.read_table(path).drop_columns(["rational", "nash_distance"])
        pq.write_table(table.append_column("nash_distance", pa.array([0.5, 0.5])), path)
    assert convoy.replay(tmp_path / "results", rows.run[0]).differences == []
