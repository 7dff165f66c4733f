"""A tournament's ranking and best responses in the report, as CSV and LaTeX."""

import pandas as pd
import pyarrow.parquet as pq
import pytest

import convoy
from convoy.cli import main
from convoy.experiment.storage.reader import Results
from convoy.report.aggregation import ResultAggregator
from convoy.report.latex import write_latex_table
from convoy.report.table_format import ReportTable
from convoy.report.tournament_tables import build_ranking_table
from tests.experiment.test_tournament import make_tournament_document


@pytest.fixture
def results_directory(tmp_path):
    document = make_tournament_document(
        repeats=2, domain={"generate": {"size": 30}}, sweep={"domain.generate.seed": [1, 2, 3]}
    )
    document["negotiators"]["A"] = {"reservation": 0.5}
    convoy.run(document, tmp_path / "results")
    return tmp_path / "results"


def test_report_tables_equal_the_python_tables(results_directory, capsys):
    main(["report", str(results_directory), "--no-self-play"])
    assert "each of the 3 scenarios" in capsys.readouterr().out
    runs, tables = convoy.load_results(results_directory), results_directory / "tables"
    for name, function in (
        ("ranking", convoy.ranking),
        ("best-responses", convoy.find_best_responses),
    ):
        expected = function(runs, self_play=False)
        table = pd.read_csv(tables / f"{name}.csv")
        table = table.rename(
            columns={"utility": "mean", "utility_low": "low", "utility_high": "high"}
        )
        table = table.rename(columns=lambda column: column.replace("deal", "deal_rate"))
        pd.testing.assert_frame_equal(table[expected.columns], expected, check_dtype=False)
        assert f"{expected['mean'][0]:.3f} $\\pm$" in (tables / f"{name}.tex").read_text()
    assert "self-play excluded" in (results_directory / "report.html").read_text()


def test_ranking_table_omits_a_column_that_older_results_lack(results_directory):
    for path in Results(results_directory).list_files():
        pq.write_table(pq.read_table(path).drop_columns(["advantage", "agreement_values"]), path)
    (summary,) = ResultAggregator(Results(results_directory)).kind_summaries
    columns = build_ranking_table(summary).visible_columns
    assert "welfare" in columns
    assert "advantage" not in columns


def test_latex_table_typesets_names_literally(tmp_path):
    names = [r"[a]\input{b} 5% & #$_^~", "*a--b<|>"]
    frame = pd.DataFrame({"x.a_b": names, "utility": [-0.5, 1], "utility_low": [-0.6, None]})
    write_latex_table(ReportTable("", "", frame.assign(utility_high=-0.4)), tmp_path / "table.tex")
    assert (tmp_path / "table.tex").read_text().splitlines()[1:] == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"x.a\_b & utility \\",
        r"\midrule",
        r"{[}a]\textbackslash{}input\{b\} 5\% \& \#\$\_\textasciicircum{}\textasciitilde{}"
        r" & $-$0.500 $\pm$ 0.100 \\",
        r"{*}a-{}-b\textless{}\textbar{}\textgreater{} & 1.000 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
