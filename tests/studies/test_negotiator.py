"""`convoy reproduce negotiator`, and its league table."""

import pandas as pd
import pytest

from convoy.cli import main
from convoy.studies.claims import StudyOptions, StudyResult
from convoy.studies.negotiator import leagues, regret
from convoy.studies.negotiator.matchups import StudyDomain, run_both_roles


def test_reproduce_negotiator_writes_the_tables(tmp_path):
    options = ["--effort", "0.1", "--workers", "0", "--no-finalists", "--out", str(tmp_path)]
    main(["reproduce", "negotiator", *options])
    table = pd.read_csv(tmp_path / "regret.csv")
    assert table["rounds"].tolist() == [20, 100, 1000] * 2
    assert table["ratio"].between(0.9, 1.1).all()
    ablation = pd.read_csv(tmp_path / "ablation.csv", index_col="player")
    assert ablation.index.tolist() == ["default", *regret.VARIANTS]
    assert ablation.loc["default"].tolist() == pytest.approx(
        table.query("rounds == 100")["ratio"].tolist()
    )
    assert (pd.read_csv(tmp_path / "self-play.csv")["deal_rate"] == 1).all()
    assert "The leagues are omitted" in (tmp_path / "report.html").read_text()


def test_run_both_roles_labels_each_row_with_its_player():
    players = {
        "firm": {"offers": "hardliner", "accept": "never"},
        "soft": {"offers": "hardliner", "accept": {"name": "time", "after": 0}},
    }
    opponents = {"soft opponent": players["soft"]}
    domain = StudyDomain({"name": "pie", "pie": True}, ())
    rows = run_both_roles([domain], players, opponents, StudyOptions(workers=0), 5)
    utilities = rows.query("setting == 'no discount'").set_index(["player", "agent"])["utility"]
    assert utilities.to_dict() == {
        ("firm", "opener"): 1,
        ("soft", "opener"): 1,
        ("firm", "responder"): 1,
        ("soft", "responder"): 0,
    }


def test_league_reports_the_margin_over_the_best_opponent():
    rows = pd.DataFrame(
        [
            ("no discount", domain, player, "other", "deal", utility + offset)
            for domain, offset in (("a", -0.1), ("b", 0.1))
            for player, utility in (("default", 0.6), ("second", 0.5), ("third", 0.2))
        ],
        columns=["setting", "domain", "player", "opponent", "outcome", "utility"],
    )
    result = StudyResult("")
    leagues.add_results(result, "League", rows)
    assert result.claims[0].measured.startswith("+20.0% against second")
    assert result.artifacts[0].table["player"].tolist() == ["default", "second", "third"]
