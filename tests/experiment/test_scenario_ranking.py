"""Rankings and best responses over many scenarios, with and without self-play."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import convoy
from convoy.experiment.statistics.inference import compare_with_leaders, estimate_mean
from tests.experiment.test_tournament import make_tournament_document

#: (entrant, opponent) -> utility, before the scenario's effects.
PAYOFFS = {("x", "x"): 0.1, ("x", "y"): 0.6, ("y", "x"): 0.3, ("y", "y"): 0.5}
#: Scenario name -> the utility that it adds for x and for y.
EFFECTS = {"a": (0.0, 0.1), "b": (0.1, 0.1), "c": (0.2, 0.3), "d": (0.3, 0.3)}


def make_rows(effects=EFFECTS, repeat_count=1):
    return pd.DataFrame(
        {
            "run": f"{name}{first}{second}-{repeat}",
            "repeat": repeat,
            "agent": agent,
            "tournament.roles.A": first,
            "tournament.roles.B": second,
            "domain": name,
            "outcome": "deal",
            "utility": PAYOFFS[pairing] + effects[name]["xy".index(pairing[0])],
        }
        for name, first, second, repeat in product(effects, "xy", "xy", range(repeat_count))
        for agent, pairing in (("A", (first, second)), ("B", (second, first)))
    )


@pytest.mark.parametrize("repeat_count", [1, 3])
def test_ranking_of_deterministic_entrants_is_a_t_test_over_scenarios(repeat_count):
    table = convoy.ranking(make_rows(repeat_count=repeat_count))
    x_means, y_means = np.add(list(EFFECTS.values()), [0.35, 0.4]).T
    assert table.entrant.tolist() == ["y", "x"]
    assert table.scenarios.tolist() == [4, 4]
    interval = stats.ttest_1samp(y_means, 0).confidence_interval()
    assert (table.low[0], table.high[0]) == pytest.approx(interval)
    expected_p = 2 * stats.ttest_rel(y_means, x_means, alternative="greater").pvalue
    assert table.p_corrected[1] == pytest.approx(expected_p)


def test_ranking_treats_scenarios_as_fixed_on_request():
    table = convoy.ranking(make_rows(repeat_count=3), sampling_unit="repeat")
    assert table["mean"].tolist() == pytest.approx([0.6, 0.5])
    assert table.low.isna().all()
    with pytest.raises(convoy.InputError, match="two or more scenarios"):
        convoy.ranking(make_rows({"a": (0, 0)}), sampling_unit="scenario")


def test_ranking_counts_the_profile_pairs_of_a_directory_as_one_scenario():
    effects = {"a:p+q": (0, 0), "a:p+r": (0.1, 0), "a:q+r": (0.2, 0), "b": (0.3, 0)}
    leader = convoy.ranking(make_rows(effects)).iloc[0]
    assert (leader.entrant, leader.scenarios) == ("x", 2)
    assert leader["mean"] == pytest.approx(0.35 + (0.1 + 0.3) / 2)


def test_ranking_excludes_self_play():
    table = convoy.ranking(make_rows(), self_play=False)
    assert table.entrant.tolist() == ["x", "y"]
    assert table["mean"].tolist() == pytest.approx([0.75, 0.5])


def test_find_best_responses_gives_the_leader_against_each_opponent():
    table = convoy.find_best_responses(make_rows()).set_index("opponent")
    assert table.best_response.to_dict() == {"x": "y", "y": "x"}
    assert table["mean"].to_dict() == pytest.approx({"x": 0.5, "y": 0.75})
    assert table.margin.to_dict() == pytest.approx({"x": 0.25, "y": 0.05})
    assert convoy.find_best_responses(make_rows(), self_play=False).margin.isna().all()


def test_scenario_without_self_play_ranks_like_the_filtered_rows(tmp_path):
    document = make_tournament_document(repeats=2)
    overrides = {"tournament.self_play": False}
    runs = convoy.run(convoy.load_scenario(document, overrides), tmp_path)
    all_runs = convoy.run(document, tmp_path)  # adds only the self-play runs
    assert (runs.run.nunique(), all_runs.run.nunique()) == (6 * 2, 9 * 2)
    pd.testing.assert_frame_equal(convoy.ranking(runs), convoy.ranking(all_runs, self_play=False))
    table = convoy.ranking(all_runs).set_index("entrant")
    entrants = all_runs["tournament.roles.A"].where(
        all_runs.agent == "A", all_runs["tournament.roles.B"]
    )
    expected = all_runs.assign(deal_rate=all_runs.outcome == "deal").groupby(entrants)
    for column in ("advantage", "deal_rate", "welfare"):
        assert table[column].to_dict() == pytest.approx(expected[column].mean().to_dict())


def test_self_play_with_a_fixed_role_is_excluded_only_by_the_scenario():
    document = make_tournament_document(repeats=1)
    overrides = {"tournament.roles.B": "soft", "tournament.self_play": False}
    runs = convoy.run(convoy.load_scenario(document, overrides))
    assert set(convoy.ranking(runs).entrant) == {"hard", "random"}
    assert convoy.find_best_responses(runs).empty
    with pytest.raises(convoy.InputError, match="fixed role"):
        convoy.ranking(runs, self_play=False)


@pytest.mark.parametrize(
    ("repeat_count", "seed_deviation"), [(1, 0), (5, 0), (5, 0.02), (10, 0.15)]
)
def test_scenario_interval_covers_the_true_mean(repeat_count, seed_deviation):
    rng, count = np.random.default_rng(0), 10_000
    samples = (
        rng.normal(0, 0.1, (count, 18, 1))
        + rng.normal(0, seed_deviation, (count, 1, repeat_count))
        + rng.normal(0, 0.05, (count, 18, repeat_count))
    )
    table = estimate_mean(samples)
    coverage = ((table.low < 0) & (table.high > 0)).mean()
    assert 0.94 <= coverage <= 0.96


def test_scenario_test_rarely_separates_equal_entrants():
    rng, count = np.random.default_rng(0), 400
    samples = rng.normal(0, 0.2, (count, 1, 18, 1)) + rng.normal(0, 0.05, (count, 4, 18, 1))
    smallest_p_values = [
        compare_with_leaders(scores, [range(4)]).p_corrected.min() for scores in samples
    ]
    assert 0.005 < np.mean(np.array(smallest_p_values) < 0.05) <= 0.06
