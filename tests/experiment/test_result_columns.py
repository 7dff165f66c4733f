"""The dtypes of result columns, their sort direction, and the columns that only deals have."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import convoy
from convoy.cli import main
from convoy.report.replay_output import build_replay_table
from tests.support.experiments import isolated_registry, make_negotiation_document  # noqa: F401

FORMAT_1_DIRECTORY = Path(__file__).parents[1] / "fixtures/format-1"
EXPECTED_DTYPES = (
    dict.fromkeys(["agreement", "offers", "negotiations", "partner_member"], "Int64")
    | dict.fromkeys(["rational", "clairvoyant", "baseline_rational"], "boolean")
    | dict.fromkeys(["repeat", "member", "rounds"], "int64")
)


class ValueErrorAcceptor(convoy.NegotiatorAccept):
    def accepts(self, me, offer):
        raise ValueError("expected failure")


class AlwaysAcceptAcceptor(convoy.NegotiatorAccept):
    def accepts(self, me, offer):
        return True


@pytest.mark.parametrize("accept", [AlwaysAcceptAcceptor, "never", ValueErrorAcceptor])
def test_dtypes_do_not_depend_on_outcomes(tmp_path, accept):
    scenario = convoy.load_scenario(make_negotiation_document(accept, sweep={"rounds": [3]}))
    for frame in (
        convoy.run(scenario, workers=0),
        convoy.run(scenario, tmp_path, workers=0),
        convoy.load_results(tmp_path),
        next(convoy.Results(tmp_path).batches()).to_pandas(),
        pd.read_parquet(tmp_path / "runs"),
        convoy.ConvoyModel(scenario).results(),
    ):
        assert frame.dtypes[list(EXPECTED_DTYPES)].astype(str).to_dict() == EXPECTED_DTYPES


def test_agreement_indexes_utilities_in_a_batch_with_conflicts():
    sweep = {"negotiators.agent.accept": ["next", "never"]}
    scenario = convoy.load_scenario(make_negotiation_document(sweep=sweep))
    utilities = scenario.points[0].negotiation_game.negotiators[1].profile.utilities()
    runs = convoy.run(scenario).query("agent == 'agent'")
    deals = runs[runs.outcome == "deal"]
    assert 0 < len(deals) < len(runs)
    assert utilities[deals.agreement].tolist() == deals.utility.tolist()
    for row in deals.iloc[0], next(deals.itertuples()), next(deals.iterrows())[1]:
        assert utilities[row.agreement] == row.utility
    assert "." not in runs.agreement.to_csv()


def test_replay_table_shows_integers_beside_error_rows(tmp_path):
    document = dict(convoy.load_scenario("forest", {"sweep": {}}).document)
    run_id = convoy.run(
        document | make_negotiation_document(ValueErrorAcceptor, repeats=1), tmp_path, workers=0
    ).run[0]
    table = build_replay_table(convoy.replay(tmp_path, run_id))
    offers = [row[table.visible_columns.index("offers")][0] for row in table.format_cells(4)]
    assert offers[0].isdecimal()
    assert offers[2:] == ["–", "–"]


def make_tournament_rows():
    """Two entrants play role A. `near` has smaller distances, and a conflict in one repeat."""
    distances = {"near": [0.1, 0.2, 0.3, None], "far": [0.5, 0.7, 0.6, 0.6]}
    return pd.DataFrame(
        {
            "run": f"{entrant}-{repeat}",
            "repeat": repeat,
            "agent": "A",
            "kind": "negotiator",
            "tournament.roles.A": entrant,
            "outcome": "conflict" if distance is None else "deal",
            "utility": 1 - (distance or 1),
            "pareto_distance": distance,
        }
        for entrant, values in distances.items()
        for repeat, distance in enumerate(values)
    )


@pytest.mark.parametrize("column", ["pareto_distance", "nash_distance", "kalai_distance", "detour"])
def test_ranking_puts_the_lowest_distance_first(column):
    runs = make_tournament_rows().rename(columns={"pareto_distance": column})
    table = convoy.ranking(runs, column)
    assert table.entrant.tolist() == ["near", "far"]
    assert table["mean"].tolist() == pytest.approx([0.2, 0.6])
    assert table.deal_rate.tolist() == pytest.approx([0.75, 1])
    assert table.behind[1] == pytest.approx(0.4)
    assert table.p_corrected[1] < 0.05
    assert convoy.ranking(runs, column, higher_is_better=True).entrant[0] == "far"


def test_differences_takes_the_lowest_distance_as_the_leader():
    runs, between = make_tournament_rows(), "tournament.roles.A"
    (row,) = convoy.differences(runs, between, value="pareto_distance").itertuples()
    assert (row.subject, row.subject_deal_rate, row.other_deal_rate) == ("near", 0.75, 1)
    assert row.difference == pytest.approx(-0.4)
    assert row.p < 0.05
    for higher_is_better, expected in (None, 1 - row.p), (False, row.p):
        table = convoy.differences(
            runs, between, "near", "pareto_distance", higher_is_better=higher_is_better
        )
        assert table.p[0] == pytest.approx(expected)


def test_means_adds_the_deal_rate_of_the_game_that_has_the_column():
    runs = make_tournament_rows()
    travellers = runs.assign(kind="traveller", outcome="conflict", pareto_distance=float("nan"))
    runs = pd.concat([runs, travellers]).eval("squared = pareto_distance ** 2")
    for column in "pareto_distance", "squared":
        assert convoy.means(runs, column, "tournament.roles.A").deal_rate.tolist() == [0.75, 1]
    assert "deal_rate" not in convoy.means(runs, "utility")


def test_rational_compares_the_undiscounted_deal_with_the_reservation_value(tmp_path, capsys):
    overrides = {"negotiators.agent.reservation": 0.5, "negotiators.agent.discount": 0.01}
    sweep = {"negotiators.agent.accept": [AlwaysAcceptAcceptor, "never"]}
    scenario = convoy.load_scenario(make_negotiation_document(repeats=20, sweep=sweep), overrides)
    runs = convoy.run(scenario, tmp_path, workers=0)
    assert runs.rational.isna().equals(runs.outcome != "deal")
    deals = runs.query("agent == 'agent' and outcome == 'deal'")
    utilities = (
        scenario.points[0].negotiation_game.negotiators[1].profile.utilities()[deals.agreement]
    )
    assert deals.rational.tolist() == (utilities >= 0.5).tolist()
    irrational_count = (utilities < 0.5).sum()
    assert 0 < irrational_count < 20
    main(["report", str(tmp_path)])
    summary = pd.read_csv(tmp_path / "tables/negotiators.csv")
    assert summary.irrational.tolist() == [irrational_count, 0, 0, 0]
    assert "irrational deals" in capsys.readouterr().out
    assert ">irrational deals</th>" in (tmp_path / "report.html").read_text()


def test_report_ranking_counts_irrational_deals_per_entrant(tmp_path):
    entrants = {
        "accept-all": {"offers": "hardliner", "accept": AlwaysAcceptAcceptor, "reservation": 0.5},
        "reject-all": {"offers": "hardliner", "accept": "never"},
    }
    document = make_negotiation_document(
        negotiators={"A": {}, "B": {}}, tournament={"entrants": entrants}
    )
    convoy.run(document, tmp_path, workers=0)
    convoy.write_report(tmp_path)
    table = pd.read_csv(tmp_path / "tables/ranking.csv", index_col="entrant")
    assert table.irrational.to_dict() == {"reject-all": 0, "accept-all": 15}
    assert table.deal.to_dict() == {"reject-all": 0.5, "accept-all": 1}


def test_results_without_the_rational_column_load_and_report(tmp_path):
    directory = shutil.copytree(FORMAT_1_DIRECTORY, tmp_path / "results")
    assert convoy.load_results(directory).agreement.dtype == "Int64"
    convoy.write_report(directory)
    summary = pd.read_csv(directory / "tables/negotiators.csv")
    assert "utility" in summary
    assert "irrational" not in summary
