import html

import pandas as pd
import pytest

from convoy.studies import stopping
from convoy.studies.claims import Claim, StudyOptions, StudyResult
from convoy.studies.report_writer import write_study_report
from convoy.studies.stopping import random_opponent, time_dependent_opponents
from convoy.studies.stopping.anac_domains import load_anac_domains
from convoy.studies.stopping.evaluation import (
    ANAC_FINALISTS,
    TIME_DEPENDENT_AGENTS,
    check_significant_advantage,
    compute_mean_utilities,
    compute_paired_differences,
)
from tests.cli.test_report_commands import cli  # noqa: F401

# ruff: noqa: F811

#: Mean utilities of section 4.3 at 10 rounds from an independent implementation, descending.
REFERENCE_UTILITIES = {
    "Perfect estimates, full slots": 0.542,
    "Perfect estimates, one slot": 0.528,
    "Told the true distributions": 0.524,
    "Uniform GPR": 0.496,
    "Combi from t = 0.5": 0.485,
    "Gaussian GPR": 0.457,
    "Boulware": 0.451,
    "Last offer only": 0.444,
}


def test_reproduce_writes_all_figures_and_notes_without_genius_or_negmas(
    cli, tmp_path, monkeypatch
):
    monkeypatch.setattr(stopping, "is_negmas_installed", lambda: False)
    exit_status, stdout, _ = cli("reproduce", "stopping", "--effort", "0.01", "--workers", "1")
    assert exit_status == 0
    output_directory = tmp_path / "results/reproduce-stopping"
    report_html = html.unescape((output_directory / "report.html").read_text())
    for phrase in ("generated domains", "finalists are omitted, since they need NegMAS"):
        assert phrase in report_html
        assert phrase in stdout
    assert {path.stem for path in output_directory.glob("*.png")} == {
        f"figure-{figure_number}" for figure_number in range(1, 7)
    }
    sizes = pd.read_csv(output_directory / "table-1.csv").outcomes.tolist()
    assert sizes == [15625, 3024, 576, 3, 180, 188160]
    verdicts = pd.read_csv(output_directory / "claims.csv").groupby("claim").verdict.first()
    assert verdicts["The recurrence is chaotic"] == "does not hold"
    assert verdicts["The eight uniform thresholds, from 0.5 to 0.9903"] == "holds"
    assert verdicts["The scenarios' sizes"] == "not tested"
    assert verdicts["Optimal stopping significantly beats every ANAC finalist"] == "not tested"


def test_run_against_time_dependent_matches_reference_utilities(shared, monkeypatch):
    monkeypatch.setattr("convoy.studies.stopping.evaluation.ROUNDS", (10,))
    agents = {
        name: (time_dependent_opponents.STOPPING_AGENTS | time_dependent_opponents.BASELINES)[name]
        for name in REFERENCE_UTILITIES
    }
    rows = time_dependent_opponents.run_against_time_dependent(
        agents, load_anac_domains(shared / "data/genius"), 20, StudyOptions()
    )
    table = compute_mean_utilities(rows)
    assert table.name.tolist() == list(REFERENCE_UTILITIES)
    assert table["mean"].tolist() == pytest.approx(list(REFERENCE_UTILITIES.values()), abs=0.01)


def test_finalists_are_labelled_and_compared_on_small_domains_only(monkeypatch):
    pytest.importorskip("negmas")
    finalist_name = "IAMhaggler (third-party port)"
    monkeypatch.setattr(
        time_dependent_opponents, "ANAC_FINALISTS", {finalist_name: ANAC_FINALISTS[finalist_name]}
    )
    monkeypatch.setattr(time_dependent_opponents, "_add_domain_table", lambda *arguments: None)
    monkeypatch.setattr("convoy.studies.stopping.evaluation.ROUNDS", (10,))
    domains = {name: load_anac_domains(None)[name] for name in ("Itex–Cypress", "Amsterdam")}
    time_dependent_opponents.add_results(
        result := StudyResult(""), StudyOptions(0, effort=0.01), domains, include_finalists=True
    )
    builtin_means, all_means = (
        artifact.table.set_index("name")["mean"] for artifact in result.artifacts
    )
    assert set(all_means.index) - set(builtin_means.index) == {finalist_name}
    assert all_means["Uniform GPR"] != builtin_means["Uniform GPR"]
    assert "skip Amsterdam" in result.notes[0]
    assert finalist_name in result.claims[-1].measured


def make_result_rows(advantage):
    """Return rows in which optimal stopping exceeds every other agent by `advantage`."""
    names = [random_opponent.OPTIMAL_STOPPING_LABEL, *TIME_DEPENDENT_AGENTS, *ANAC_FINALISTS]
    return pd.DataFrame(
        {
            "rounds": 10,
            "repeat": repeat,
            "name": name,
            "utility": 0.5
            + (advantage + 0.01 * (-1) ** repeat)
            * (name == random_opponent.OPTIMAL_STOPPING_LABEL),
        }
        for name in names
        for repeat in range(20)
    )


@pytest.mark.parametrize(
    ("advantage", "verdicts"), [(0.1, [True] * 3), (0, [False, None, True]), (-0.1, [False] * 3)]
)
def test_evaluate_comparison_claims_depends_on_advantage(advantage, verdicts):
    claims = random_opponent.evaluate_comparison_claims(
        "Figure 4", make_result_rows(advantage), include_finalists=True
    )
    assert [claim.holds for claim in claims] == verdicts
    assert claims[1].undecided == (advantage == 0)
    assert "(third-party port)" in claims[-1].measured


def test_check_significant_advantage_fails_if_all_baseline_runs_failed():
    rows = make_result_rows(0.1).assign(outcome="deal")
    rows.loc[rows.name == "Linear", ["outcome", "utility"]] = "error", None
    assert not check_significant_advantage(
        "",
        "",
        compute_paired_differences(
            rows, random_opponent.OPTIMAL_STOPPING_LABEL, list(TIME_DEPENDENT_AGENTS)
        ),
    ).holds


def test_write_study_report_escapes_html(tmp_path):
    result = StudyResult("<b>", ["<script>"], [Claim("<i>", "a & b", "<img>", True)])
    report_html = write_study_report(result, tmp_path).read_text()
    assert not any(tag in report_html for tag in ("<b>", "<script>", "<i>", "<img>"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--genius nowhere", "directory 'nowhere' does not exist"),
        ("--genius .", "has ADG's files"),
        ("--effort 0", "must be greater than 0"),
        ("--effort nan", "must be greater than 0"),
    ],
)
def test_reproduce_rejects_invalid_option(cli, arguments, message):
    exit_status, _, stderr = cli("reproduce", "stopping", *arguments.split())
    assert exit_status == 2
    assert message in stderr
