"""Copies that sync tools and file managers leave in `runs/`, and missing runs."""

import os
import shutil

import pytest
from pandas.testing import assert_frame_equal

import convoy
from convoy.cli import main
from convoy.report.aggregation import ResultAggregator
from tests.support.experiments import isolated_registry, make_negotiation_document  # noqa: F401

COPY_NAMES = [
    "{} (1).parquet",
    "{} 2.parquet",
    "{} (conflicted copy 2027-01-05).parquet",
    "{}.sync-conflict-20270105-101500-ABCDEFG.parquet",
    "Copy of {}.parquet",
]


def copy_row_files(directory):
    for path in list((directory / "runs").iterdir()):
        for name in COPY_NAMES:
            shutil.copy(path, path.with_name(name.format(path.stem)))
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7")


def test_readers_count_a_copied_run_once(tmp_path, capsys):
    expected = convoy.run(make_negotiation_document(), tmp_path)
    convoy.write_report(tmp_path)
    expected_csv = (tmp_path / "tables/negotiators.csv").read_bytes()
    copy_row_files(tmp_path)
    assert_frame_equal(convoy.load_results(tmp_path), expected)
    assert sum(map(len, convoy.Results(tmp_path).batches(["utility"]))) == 10
    main(["report", str(tmp_path)])
    assert "\n5 runs." in capsys.readouterr().out
    assert (tmp_path / "tables/negotiators.csv").read_bytes() == expected_csv
    assert convoy.replay(tmp_path, expected.run[0]).differences == []
    assert_frame_equal(
        convoy.run(make_negotiation_document(repeats=7), tmp_path),
        convoy.run(make_negotiation_document(repeats=7)),
    )


@pytest.mark.parametrize("name", COPY_NAMES)
def test_resume_uses_copy_of_deleted_file(tmp_path, name):
    expected = convoy.run(make_negotiation_document(), tmp_path)
    copies = {
        path.rename(path.with_name(name.format(path.stem)))
        for path in convoy.Results(tmp_path).list_files()
    }
    assert_frame_equal(convoy.run(make_negotiation_document(), tmp_path), expected)
    assert set((tmp_path / "runs").iterdir()) == copies


def test_load_results_merges_files_that_overlap_partially(tmp_path):
    convoy.run(make_negotiation_document(repeats=3), tmp_path / "a")
    expected = convoy.run(make_negotiation_document(repeats=6), tmp_path / "b")
    for path in (tmp_path / "a/runs").iterdir():
        shutil.copy(path, tmp_path / "b/runs" / path.name.replace("-0", "-"))
    assert_frame_equal(convoy.load_results(tmp_path / "b"), expected)


def test_finished_run_supersedes_a_restored_failed_file(tmp_path, monkeypatch):
    class FlakyAcceptor(convoy.NegotiatorAccept):
        def accepts(self, me, offer):
            return bool(os.environ["CONVOY_TEST_ANSWER"])

    directory = tmp_path / "out"
    convoy.run(make_negotiation_document(FlakyAcceptor), directory, workers=0)
    copy_row_files(directory)
    assert ResultAggregator(convoy.Results(directory)).failed_run_count == 5
    shutil.copytree(directory / "runs", tmp_path / "backup")
    monkeypatch.setenv("CONVOY_TEST_ANSWER", "yes")
    expected = convoy.run(make_negotiation_document(FlakyAcceptor), directory, workers=0)
    assert set(expected.outcome) == {"deal"}
    shutil.copytree(tmp_path / "backup", directory / "runs", dirs_exist_ok=True)
    assert_frame_equal(convoy.load_results(directory), expected)
    aggregator = ResultAggregator(convoy.Results(directory))
    assert (aggregator.run_count, aggregator.failed_run_count, aggregator.find_first_error()) == (
        5,
        0,
        None,
    )
    assert convoy.replay(directory, expected.run[0]).differences == []


def test_readers_report_the_number_of_missing_runs(tmp_path, caplog, capsys):
    convoy.run(make_negotiation_document(repeats=3), tmp_path)
    initial_paths = set(convoy.Results(tmp_path).list_files())
    convoy.run(make_negotiation_document(repeats=5), tmp_path)
    assert "missing" not in caplog.text
    for path in set(convoy.Results(tmp_path).list_files()) - initial_paths:
        path.unlink()
    copy_row_files(tmp_path)
    assert len(convoy.load_results(tmp_path)) == 6
    assert "2 of 5 runs missing" in caplog.text
    main(["report", str(tmp_path)])
    assert "2 of 5 runs missing" in capsys.readouterr().err
    assert "with 2 missing" in (tmp_path / "report.html").read_text()
