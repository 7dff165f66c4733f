"""The statistics of result rows, against SciPy and analytic values."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import convoy
from convoy.experiment.statistics.inference import (
    apply_holm_correction,
    compare_with_leaders,
    estimate_mean,
    pool_samples,
)
from convoy.experiment.statistics.samples import SampleAccumulator
from tests.support.experiments import make_negotiation_document


def make_rows(outcome="deal", **groups):
    return pd.concat(
        pd.DataFrame({"group": name, "repeat": range(len(values)), "utility": values})
        for name, values in groups.items()
    ).assign(outcome=outcome)


def compute_coverage(table, true_value):
    return ((table.low <= true_value) & (true_value <= table.high)).mean()


def test_intervals_cover_the_analytic_value_in_95_percent_of_trials():
    # Against two uniform offers, the optimal rule has expected utility 0.625.
    # 4σ of 1,000 trials is 0.028.
    document = make_negotiation_document(
        {"name": "optimal-stopping", "estimator": "uniform"}, rounds=2, repeats=30_000
    )
    document["negotiators"]["agent"]["offers"] = "hardliner"
    runs = convoy.run(document).query("agent == 'agent'")
    runs = runs.assign(trial=runs.repeat // 30, repeat=runs.repeat % 30)
    assert compute_coverage(convoy.means(runs, by="trial"), 0.625) == pytest.approx(0.95, abs=0.02)
    # The rule accepts the first offer with probability 0.5.
    first_offer_runs = runs.assign(outcome=np.where(runs.offers == 1, "deal", "conflict"))
    assert compute_coverage(convoy.rates(first_offer_runs, by="trial"), 0.5) == pytest.approx(
        0.95, abs=0.02
    )


def test_means_uses_students_interval():
    values = [0.1, 0.5, 0.4, 0.9]
    (row,) = convoy.means(make_rows(a=values)).itertuples()
    assert (row.low, row.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


@pytest.mark.parametrize("deal_count", [0, 1, 7, 20])
def test_rates_uses_wilsons_interval(deal_count):
    runs = make_rows(
        ["deal"] * deal_count + ["conflict"] * (20 - deal_count), a=np.linspace(0, 1, 20)
    )
    (row,) = convoy.rates(runs).itertuples()
    wilson = stats.binomtest(deal_count, 20).proportion_ci(method="wilson")
    assert (row.mean, row.low, row.high) == pytest.approx((deal_count / 20, *wilson))


@pytest.mark.parametrize("repeats", [1, 3, 500])
def test_identical_repeats_give_no_interval_or_p_value(repeats):
    runs = make_rows(a=[0.1 + 0.2] * repeats, b=[0.1] * repeats)
    for table in convoy.means(runs, by="group"), convoy.rates(runs, by="group"):
        assert table[["low", "high"]].isna().all(axis=None)
    comparison = convoy.differences(runs, "group").iloc[0]
    assert comparison.difference == pytest.approx(0.2)
    assert comparison[["low", "high", "p", "p_corrected"]].isna().all()


def test_statistics_average_the_rows_of_a_repeat():
    runs = make_rows(["deal", "conflict", "deal"], a=[0.2, 0.0, 0.7])
    for statistic in convoy.means, convoy.rates:
        pd.testing.assert_frame_equal(statistic(pd.concat([runs] * 1000)), statistic(runs))


def test_means_treats_swept_seeds_as_independent_samples():
    runs = pd.DataFrame({"seed": [1, 2, 3], "repeat": 0, "utility": [0.1, 0.2, 0.6]})
    assert convoy.means(runs).repeats[0] == 3


def test_statistics_count_and_exclude_error_rows():
    runs = make_rows(["deal", "error", "conflict"], a=[1.0, 9.0, 0.0])
    for statistic in convoy.means, convoy.rates:
        assert statistic(runs).loc[0, ["mean", "repeats", "errors"]].tolist() == [0.5, 2, 1]


def test_means_puts_null_keys_in_a_separate_group():
    runs = make_rows(a=[1.0, 3.0], b=[5.0, 7.0]).assign(optimism=[0.5, 0.5, np.nan, np.nan])
    assert convoy.means(runs, by="optimism")["mean"].tolist() == [2, 6]


def test_differences_pairs_by_repeat_for_any_row_order():
    a_values, b_values, c_values = np.random.default_rng(0).normal(
        [[0.4], [0], [0.3]], 0.5, (3, 12)
    ) + np.arange(12)
    runs = make_rows(a=a_values, b=b_values, c=c_values).sample(frac=1, random_state=0)
    table = convoy.differences(runs, "group", "a").set_index("other")
    for name, values in ("b", b_values), ("c", c_values):
        expected = stats.ttest_rel(a_values, values, alternative="greater")
        assert table.p[name] == pytest.approx(expected.pvalue)
        assert table.low[name] == pytest.approx(
            stats.ttest_rel(a_values, values).confidence_interval()[0]
        )
    assert table.p_corrected["b"] == pytest.approx(2 * table.p["b"])


def test_differences_excludes_pairs_with_an_error():
    runs = make_rows(["deal", "deal", "error"] + ["deal"] * 3, a=[2, 4, np.nan], b=[1, 1, 100])
    comparison = convoy.differences(runs, "group", "a").iloc[0]
    assert (comparison.difference, comparison.repeats) == (2, 2)


def test_holm_correction_matches_a_manual_calculation():
    corrected = apply_holm_correction(np.array([0.04, np.nan, 0.01, 0.012, 0.9]))
    assert corrected == pytest.approx([0.12, np.nan, 0.05, 0.05, 1], nan_ok=True)


def test_compare_with_leaders_bounds_the_family_wise_error_rate():
    trials = np.random.default_rng(1).normal(size=(400, 5, 10))
    tables = [compare_with_leaders(samples, [range(5)]) for samples in trials]
    assert np.mean([table.p.min() < 0.05 for table in tables]) > 0.3
    assert np.mean([table.p_corrected.min() < 0.05 for table in tables]) < 0.07


def test_pool_samples_keeps_coverage_with_missing_repeats():
    generator = np.random.default_rng(2)
    samples = generator.normal(size=(2000, 1, 40)) + generator.normal([[0], [10]], 1, (2000, 2, 40))
    samples[:, 1, 20:] = np.nan
    table = estimate_mean(np.array([pool_samples(trial) for trial in samples]))
    assert compute_coverage(table, 5) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize(
    ("compute_statistic", "message"),
    [
        (lambda runs: convoy.means(runs, "utilty"), "did you mean 'utility'"),
        (lambda runs: convoy.means(runs, "group"), "expected a numeric column"),
        (lambda runs: convoy.rates(runs, "deals"), "did you mean 'deal'"),
        (
            lambda runs: convoy.differences(runs, "group", "z"),
            "subject 'z' is not in column 'group'",
        ),
        (convoy.ranking, "not a tournament"),
    ],
)
def test_statistics_reject_invalid_arguments(compute_statistic, message):
    with pytest.raises(convoy.InputError, match=message):
        compute_statistic(make_rows(a=[1.0]))


def test_sample_accumulator_widens_integer_sums_between_batches():
    accumulator = SampleAccumulator(group_count=2, sample_count=2)
    for sample_index, row_count in enumerate([2, 300]):
        accumulator.add_rows(
            np.ones(row_count, int),
            np.full(row_count, sample_index),
            {"offers": np.arange(row_count)},
            np.ones(row_count, bool),
            row_count,
        )
    samples = accumulator.compute_samples("offers", np.arange(2))
    np.testing.assert_array_equal(samples, [[np.nan, np.nan], [0.5, 149.5]])
