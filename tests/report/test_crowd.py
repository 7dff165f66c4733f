"""A crowd's tables and figures."""

import math

import numpy as np
import pandas as pd
import pytest

import convoy
from convoy.cli import main
from convoy.report.crowd import estimate_ratio
from convoy.report.plots.data.status import list_status_intervals
from convoy.report.plots.single_run import create_trajectory_figure
from convoy.report.replay_output import build_replay_table
from tests.support.spatial import run_until_settled

TRUCK = {
    "source": {"x": [0, 100], "y": [100, 300]},
    "destination": {"x": [500, 600], "y": [100, 300]},
    "offers": "uc",
    "move": "stand-still",
    "selfishness": 0.5,
}
FLEET = {
    "repeats": 3,
    "map": {"size": [600, 400], "convoy_saving": 0.2},
    "travellers": {f"truck{index}": TRUCK for index in range(20)},
}


@pytest.fixture(scope="module")
def results_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fleet")
    convoy.run(FLEET | {"sweep": {"map.convoy_saving": [0.3, 0.2]}}, directory, workers=0)
    return directory


def test_report_gives_totals_and_share_of_optimum_and_pools_names(results_directory):
    html = convoy.write_report(results_directory, optimum=True).read_text()
    crowd_table, traveller_table, group_table = (
        pd.read_csv(results_directory / "tables" / f"{name}.csv")
        for name in ("crowd", "travellers", "traveller-groups")
    )
    key = "map.convoy_saving"
    savings = convoy.load_results(results_directory).groupby(key).saving
    optimum = convoy.compute_optimum(convoy.Results(results_directory).scenario).groupby(key).saving
    assert crowd_table[key].tolist() == [0.2, 0.3]
    for column, expected in {
        "total_saving": savings.sum() / 3,
        "worse_than_alone": savings.agg(lambda values: (values < 0).mean()),
        "optimum": optimum.sum() / 3,
        "share_of_optimum": savings.sum() / optimum.sum(),
    }.items():
        assert crowd_table[column].tolist() == pytest.approx(expected.tolist())
        # Identical repeats have no confidence interval.
        assert (crowd_table[f"{column}_high"] > crowd_table[column]).any()
    assert crowd_table.worse_than_alone.max() > 0
    assert len(traveller_table) == 40
    assert group_table.agent.tolist() == ["truck0 and 19 more"] * 2
    assert group_table.saving.tolist() == pytest.approx(savings.mean().tolist())
    assert "truck7" not in html.partition("<summary>The scenario")[0]


def test_report_command_prints_optimum_only_on_request(results_directory, capsys):
    for options in [], ["--optimum"]:
        main(["report", str(results_directory), *options])
        output = capsys.readouterr().out
        assert "worse than alone" in output
        assert ("share of optimum" in output) == bool(options)
        assert "truck7" not in output


def test_run_command_rejects_optimum_past_limit_before_running(tmp_path, capsys):
    options = ["--out", str(tmp_path / "out"), "--set", "travellers.hikers.count=6000"]
    with pytest.raises(SystemExit, match="2"):
        main(["run", "crowd", "--optimum", *options])
    assert "limit of the optimum" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_replay_table_groups_crowd_by_outcome(results_directory):
    replay = convoy.replay(results_directory, convoy.load_results(results_directory).run[0])
    frame = build_replay_table(replay).frame
    assert frame.agents.sum() == 20 > len(frame)
    total_saving = sum(row["saving"] for row in replay.rows)
    assert (frame.agents * frame.saving).sum() == pytest.approx(total_saving)


def test_estimate_ratio_allows_zero_and_missing_denominators():
    numerators = np.array([[0, 1, 5, np.nan], [1, 2, 3, 4]])
    estimates = estimate_ratio(numerators, np.array([[0, 4, 8, np.nan], [0, 0, 0, 0]]))
    # The residuals from the ratio 0.5 are 0, -1 and 1, and Student's t for 3 samples is 4.303.
    expected = [0.5, 0.5 + 4.303 / math.sqrt(3) / 4]
    assert estimates.loc[0, ["mean", "high"]].tolist() == pytest.approx(expected, rel=1e-3)
    assert math.isnan(estimates["mean"][1])


def test_crowd_figure_shows_statuses_and_no_names():
    (game,) = run_until_settled(convoy.load_scenario(FLEET | {"repeats": 1})).games
    (legend,) = create_trajectory_figure([game]).legends
    labels = {text.get_text() for text in legend.get_texts()}
    assert labels >= {"negotiating", "joining", "in convoy", "source", "destination"}
    assert not any("truck" in label for label in labels)
    for traveller, intervals in zip(game.agents, list_status_intervals(game), strict=True):
        starts, ends, _ = zip(*intervals, strict=True)
        assert (*starts, traveller.arrival_time) == (0, *ends)
        deal = traveller.deal
        expected = [(deal.join_time, deal.split_time)] if deal else []
        convoy_times = [interval[:2] for interval in intervals if interval.status == "in convoy"]
        assert np.ravel(convoy_times) == pytest.approx(np.ravel(expected))
