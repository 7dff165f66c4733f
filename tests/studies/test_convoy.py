import math

import numpy as np
import pandas as pd
import pytest

from convoy.experiment.statistics.grouped import means
from convoy.studies.claims import evaluate_claim, format_estimate
from convoy.studies.convoy import parameter_sweep
from convoy.studies.convoy.paired_trips import (
    REFERENCE_OPPONENT,
    PairedTripRunner,
    TravellerPair,
    make_traveller_config,
)
from tests.support.spatial import load_spatial_scenario, run_and_select_agent
from tests.support.studies import run_reproduce_command


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    return run_reproduce_command("convoy", 0.01, tmp_path_factory.mktemp("study"))


def test_report_includes_four_figures_and_calibration_note(output_directory):
    report_html = (output_directory / "report.html").read_text()
    assert "slack = 20 are our calibration" in report_html
    for figure_number in range(1, 5):
        assert f'src="figure-{figure_number}.png"' in report_html
        assert (output_directory / f"figure-{figure_number}.pdf").read_bytes().startswith(b"%PDF")


def test_figure_1_matches_section_7_1_arrivals(output_directory):
    table = pd.read_csv(output_directory / "figure-1.csv")
    expected_arrivals = [429.0, 446.663, 520.156, 530.013, 524.867, 524.791, 444.388, 440.812]
    assert table.arrival.tolist() == pytest.approx(expected_arrivals, abs=1e-3)
    assert table.offers[::2].tolist() == [31, 42, 24, 48]


def test_joint_pool_is_smaller_than_individual_pool(output_directory):
    table = pd.read_csv(output_directory / "figure-2.csv")
    assert (table.joint_pool_size < table.individual_pool_size).all()
    assert table.max_utility[table.turn == 1].tolist() == pytest.approx([1] * 4)


def test_deterministic_claims_have_expected_verdicts(output_directory):
    claims = pd.read_csv(output_directory / "claims.csv").query(
        "source in ('Figure 1', 'Figure 2')"
    )
    assert set(claims.verdict) == {"holds", "does not hold"}
    failed_claims = claims.claim[claims.verdict == "does not hold"]
    expected_phrases = [
        "slack 0",
        "marginally",
        "gain utility",
        "worse than conflict",
        "optimist's pool",
    ]
    assert all(
        phrase in claim for phrase, claim in zip(expected_phrases, failed_claims, strict=True)
    )


@pytest.mark.parametrize(
    ("intervals", "verdict"),
    [
        ([(0.1, 0.2), (0.3, 0.9)], "holds"),
        ([(0.1, 0.2), (-0.1, 0.2)], "undecided"),
        ([(0.9, 1.1)], "undecided"),
        ([(math.nan, math.nan)], "undecided"),
        ([], "undecided"),
        ([(-0.1, 0.2), (-0.3, -0.1)], "does not hold"),
        ([(1.1, 1.2)], "does not hold"),
    ],
)
def test_evaluate_claim_compares_entire_intervals_with_bounds(intervals, verdict):
    table = pd.DataFrame(intervals, columns=["low", "high"])
    assert evaluate_claim("", "", "", table, lower_bound=0, upper_bound=1).verdict == verdict


def test_format_estimate_formats_value_and_optional_interval():
    difference_row = pd.Series({"difference": 0.1, "low": -0.00001, "high": 0.2})
    assert format_estimate(difference_row) == "+0.100 (+0.000 to +0.200)"
    assert (
        format_estimate(pd.Series({"mean": 1, "low": math.nan, "high": math.nan}), ".0%") == "100%"
    )


def test_check_optimal_selfishness_depends_on_utilities():
    rows = parameter_sweep.run_parameter_sweep(PairedTripRunner(1, 2, 1)).query(
        "repeat == 0 and strategy == 'PF'"
    )
    rows = pd.concat([rows.assign(repeat=repeat) for repeat in range(20)], ignore_index=True)
    noise = np.random.default_rng(0).normal(0, 0.01, len(rows))
    for best_selfishness, expected_holds in ((0.4, True), (0.6, False)):
        synthetic_rows = rows.assign(utility=noise - (rows.selfishness - best_selfishness).abs())
        assert parameter_sweep.check_optimal_selfishness(synthetic_rows).holds is expected_holds


def test_run_pairs_matches_separate_runs_and_applies_roles():
    uc_config, et_config = make_traveller_config("uc", 0.2, 1), make_traveller_config("et", 0.4, 0)
    rows = PairedTripRunner(5, 20, 1).run_pairs(
        [
            TravellerPair(uc_config),
            TravellerPair(et_config),
            TravellerPair(uc_config, REFERENCE_OPPONENT, False),
        ]
    )
    for index, config in enumerate((uc_config, et_config)):
        expected_rows = run_and_select_agent(
            "A", load_spatial_scenario("random-forests", config, seed=5, repeats=20)
        )
        assert (
            rows.loc[index].query("agent == 'A'").utility.tolist() == expected_rows.utility.tolist()
        )
    assert rows.loc[2].agent.iloc[0] == "B"
    assert means(rows.loc[2])["mean"][0] != means(rows.loc[0])["mean"][0]
