"""The report's aggregation, tables, charts and HTML page."""

import csv
import shutil

import pandas as pd
import pytest
from bs4 import BeautifulSoup

import convoy
from convoy.cli.output import print_table, report_experiment
from convoy.experiment.storage.reader import Results
from convoy.report import summary_tables
from convoy.report.aggregation import ResultAggregator
from convoy.report.plots.sweep import create_sweep_charts
from convoy.report.strategy_notes import get_strategy_notes
from convoy.report.sweep_keys import is_numeric_key
from convoy.report.table_format import ReportTable
from tests.support.experiments import (  # noqa: F401
    PLUGIN_SOURCE,
    isolated_registry,
    make_negotiation_document,
    unregister_user_strategies,
    write_text_file,
)


def run_and_aggregate(scenario, directory):
    convoy.run(scenario, out=directory, workers=0)
    return ResultAggregator(Results(directory))


def parse_report(directory):
    return BeautifulSoup((directory / "report.html").read_text(), "html.parser")


def read_csv_cells(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [cell for row in csv.reader(file) for cell in row]


class RaisingAccept(convoy.NegotiatorAccept):
    def accepts(self, me, offer):
        if me.utilities[offer] < 0.2:
            raise ValueError("<b>too low</b>")
        return True


def test_summary_table_matches_the_public_statistics(tmp_path, monkeypatch):
    monkeypatch.setattr("convoy.experiment.storage.reader.ROWS_PER_BATCH", 1)
    key = "negotiators.agent.accept"
    for repeats in (10, 40):
        aggregator = run_and_aggregate(
            make_negotiation_document(repeats=repeats, sweep={key: ["next", RaisingAccept]}),
            tmp_path,
        )
    runs = convoy.load_results(tmp_path)
    table = summary_tables.build_summary_table(aggregator.kind_summaries[0]).frame.set_index(
        ["agent", key]
    )
    assert aggregator.failed_run_count == runs[runs.outcome == "error"].run.nunique() > 0
    for name, statistic in ("utility", convoy.means), ("deal", convoy.rates):
        expected = statistic(runs, by=["agent", key]).set_index(["agent", key]).loc[table.index]
        actual = table[[name, f"{name}_low", f"{name}_high", "repeats", "errors"]]
        assert actual.to_numpy() == pytest.approx(expected.to_numpy())
    convoy.write_report(tmp_path)
    assert "ValueError: <b>too low</b>" in parse_report(tmp_path).pre.text


def test_report_escapes_user_supplied_names(tmp_path, capsys):
    names = ["<script>alert(1)</script>", "=1+1", r"$x^$ \$", "_[red]"]
    for index, (first_name, second_name) in enumerate([names[:2], names[2:]]):
        directory = tmp_path / str(index)
        negotiators = {first_name: {"offers": "random"}, second_name: {"accept": "next"}}
        sweep = {f"negotiators.{second_name}.offers": ["linear", "random"], "rounds": [3, 5]}
        run_and_aggregate(
            make_negotiation_document(negotiators=negotiators, sweep=sweep), directory
        )
        report_experiment(directory)
        assert (directory / "figures/offers.pdf").exists()
    assert not parse_report(tmp_path / "0").find_all("script")
    assert {"=1+1", names[0]} <= {cell.text for cell in parse_report(tmp_path / "0").find_all("td")}
    csv_cells = [cell for path in tmp_path.glob("0/tables/*.csv") for cell in read_csv_cells(path)]
    assert "'=1+1" in csv_cells
    assert not [cell for cell in csv_cells if cell.startswith("=")]
    assert "\n_[red] " in capsys.readouterr().out


def test_format_cells_escapes_control_characters():
    table = ReportTable("t", "T", pd.DataFrame({"entrant": ["a\x1b[2J\nb"]}))
    assert table.format_cells(1) == [[(r"a\x1b[2J\nb", "")]]


def test_write_csv_escapes_formulas_but_not_numbers(tmp_path):
    labels = ["+A1", "-A1", "@SUM(1)", " =1", "\t1", "-0.5", "é;=1"]
    ReportTable("t", "T", pd.DataFrame({"label": labels})).write_csv(tmp_path / "t.csv")
    assert (
        read_csv_cells(tmp_path / "t.csv")[1:] == [f"'{label}" for label in labels[:5]] + labels[5:]
    )
    assert '"é;=1"' in (tmp_path / "t.csv").read_text()


@pytest.mark.parametrize(
    ("sweep", "expected_names"),
    [
        ({}, ["ranking"]),
        ({"rounds": [4], "seed": [1, 2]}, ["ranking"]),
        ({"rounds": [50, 1, 4], "negotiators.agent.accept": ["next", "never"]}, ["lines"]),
        ({"rounds": list(range(1, 10)), "seed": list(range(9))}, ["grid"]),
        (
            {"rounds": [1, 2], "seed": [1, 2], "negotiators.agent.accept": ["next", "never"]}
            | {"negotiators.agent.cost": [0, 0.1], "negotiators.agent.discount": [1, 0.5]},
            ["grid", "effects"],
        ),
    ],
)
def test_chart_types_depend_on_the_sweep_keys(tmp_path, sweep, expected_names):
    (summary,) = run_and_aggregate(
        make_negotiation_document(repeats=2, sweep=sweep), tmp_path
    ).kind_summaries
    assert [chart.name for chart in create_sweep_charts(summary)] == expected_names


def test_line_chart_sorts_means_by_numeric_key(tmp_path):
    (summary,) = run_and_aggregate(
        make_negotiation_document(sweep={"rounds": [10, 9, 100]}), tmp_path
    ).kind_summaries
    (line,) = next(create_sweep_charts(summary)).figure.axes[0].lines
    means = (
        convoy.load_results(tmp_path).query("agent == 'walker'").groupby("rounds").utility.mean()
    )
    assert line.get_xdata().tolist() == [9, 10, 100]
    assert list(line.get_ydata()) == pytest.approx(means.tolist())


def test_report_lists_the_swept_strategy_first_with_untruncated_labels(tmp_path):
    accept_specs = [
        {"name": "optimal-stopping", "estimator": "perfect", "slots": slot_count}
        for slot_count in (1, 2)
    ]
    accept_specs.append("next")
    sweep = {"negotiators.walker.cost": [0.2, 0, 0.1], "negotiators.agent.accept": accept_specs}
    (summary,) = run_and_aggregate(
        make_negotiation_document(repeats=2, sweep=sweep | {"seed": [1, 2, 3, 4, 5]}), tmp_path
    ).kind_summaries
    table = summary_tables.build_summary_table(summary).frame
    assert table.agent.unique().tolist() == ["agent", "walker"]
    assert table["negotiators.walker.cost"].unique().tolist() == ["0", "0.1", "0.2"]
    _, effects = create_sweep_charts(summary)
    labels = effects.figure.axes[1].get_yticklabels()
    assert {"".join(label.get_text().split()) for label in labels} == {"next"} | {
        f"optimal-stopping(estimator=perfect,slots={slot_count})(clairvoyant)"
        for slot_count in (1, 2)
    }


def test_print_table_aligns_values_with_and_without_intervals(capsys):
    means = {"utility": [0.5, 0.25], "utility_low": [0.4, None], "utility_high": [0.6, None]}
    print_table(ReportTable("t", "T", pd.DataFrame(means)))
    first_row, second_row = capsys.readouterr().out.splitlines()[3:5]
    assert first_row.index("0.500 ± 0.100") == second_row.index("0.250")


@pytest.mark.parametrize("labels", [["007", "7"], ["nan", "1"], ["1e3", "2"], ["0.5", "adaptive"]])
def test_is_numeric_key_rejects_names_that_resemble_numbers(labels):
    assert not is_numeric_key("key", labels)


def test_strategy_notes_mark_clairvoyant_strategies(tmp_path):
    accept_specs = ["next", {"name": "optimal-stopping", "estimator": "perfect"}]
    (summary,) = run_and_aggregate(
        make_negotiation_document(sweep={"negotiators.agent.accept": accept_specs}), tmp_path
    ).kind_summaries
    table = summary_tables.build_summary_table(summary)
    assert table.frame["note"].tolist() == ["", "clairvoyant", "", ""]
    assert summary_tables.build_footnotes([table])[0].startswith("clairvoyant")
    ticks = next(create_sweep_charts(summary)).figure.axes[0].get_yticklabels()
    assert sum(tick.get_text().endswith("(clairvoyant)") for tick in ticks) == 1


def test_strategy_notes_mark_negmas_strategies():
    pytest.importorskip("negmas")
    scenario = convoy.load_scenario(make_negotiation_document("negmas:AspirationNegotiator"))
    strategies = [
        negotiator.strategy_label for negotiator in scenario.points[0].negotiation_game.negotiators
    ]
    frame = pd.DataFrame({"strategy": strategies, "clairvoyant": False})
    assert get_strategy_notes(frame).tolist() == ["", "third-party"]


def test_crowd_table_has_convoy_rate_and_total_saving(tmp_path):
    group = {"count": 3, "source": {"x": [30, 60], "y": [200, 300]}, "destination": [700, 250]}
    overrides = {
        "travellers": {"hikers": group | {"count": 12}, "small_group": group},
        "repeats": 3,
    }
    (summary,) = run_and_aggregate(
        convoy.load_scenario("crowd", overrides), tmp_path
    ).kind_summaries
    runs, crowd = (
        convoy.load_results(tmp_path),
        summary_tables.build_primary_tables(summary)[0].frame.iloc[0],
    )
    assert (crowd.travellers, crowd.repeats) == (15, 3)
    assert crowd.in_convoys == pytest.approx((runs.outcome == "deal").mean())
    assert crowd.total_saving == pytest.approx(runs.saving.sum() / 3)
    assert crowd.total_saving > 0


def test_aggregator_sums_counts_above_255(tmp_path):
    scenario = convoy.load_scenario("crowd", {"travellers.hikers.count": 300, "repeats": 1})
    (summary,) = run_and_aggregate(scenario, tmp_path).kind_summaries
    runs = convoy.load_results(tmp_path)
    assert runs.offers.sum() > 255
    assert summary.compute_samples("offers").item() == pytest.approx(runs.offers.mean())
    assert summary.compute_samples("deal").item() == pytest.approx((runs.outcome == "deal").mean())


def test_write_report_needs_no_plugin_and_omits_a_stale_figure(tmp_path, monkeypatch):
    convoy.load_plugin(write_text_file(tmp_path / "plugin.py", PLUGIN_SOURCE))
    directory = tmp_path / "out"
    run_and_aggregate(make_negotiation_document("noisy-threshold"), directory)
    report_experiment(directory)
    unregister_user_strategies()
    (tmp_path / "plugin.py").unlink()
    with monkeypatch.context() as patch:
        patch.delattr(convoy.ConvoyModel, "step")
        patch.delattr(convoy.ConvoyModel, "build_result_table")
        convoy.write_report(directory, tmp_path / "output")
    images = parse_report(tmp_path / "output").select("[src], [href]")
    assert [image["src"][:15] for image in images] == ["data:image/png;"] * 2
    shutil.rmtree(directory / "runs")
    run_and_aggregate(make_negotiation_document(seed=1), directory)
    convoy.write_report(directory)
    assert len(parse_report(directory).find_all("img")) == 1


def test_example_figure_is_skipped_for_an_irreproducible_run(tmp_path, caplog):
    thresholds = iter([0.0] * 5 + [2.0])

    class StatefulAccept(convoy.NegotiatorAccept):
        def start(self, me):
            self.threshold = next(thresholds)

        def accepts(self, me, offer):
            return me.utilities[offer] >= self.threshold

    run_and_aggregate(make_negotiation_document(StatefulAccept), tmp_path)
    report_experiment(tmp_path)
    assert "is not reproducible" in caplog.text
    assert not list(tmp_path.glob("figures/offers.*"))


def test_write_report_flags_missing_runs_and_removes_stale_charts(tmp_path):
    run_and_aggregate(make_negotiation_document(sweep={"rounds": [3]}), tmp_path)
    convoy.write_report(tmp_path)
    for repeats in (5, 6):
        run_and_aggregate(
            make_negotiation_document(sweep={"rounds": [3, 4]}, repeats=repeats), tmp_path
        )
    Results(tmp_path).list_files()[-1].unlink()
    convoy.write_report(tmp_path)
    assert "10 of its 12 runs" in " ".join(parse_report(tmp_path).text.split())
    assert {path.stem for path in (tmp_path / "figures").iterdir()} == {"negotiators-lines"}


def test_report_is_written_when_all_runs_failed(tmp_path):
    class UnimplementedAccept(convoy.NegotiatorAccept):
        pass

    run_and_aggregate(
        make_negotiation_document(UnimplementedAccept, sweep={"rounds": [2, 3]}), tmp_path
    )
    report_experiment(tmp_path)
    assert "10 of the runs failed" in parse_report(tmp_path).text
