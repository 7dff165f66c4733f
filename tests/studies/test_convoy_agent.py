import numpy as np
import pandas as pd
import pytest

from convoy.studies.claims import EVALUATION_SEED
from convoy.studies.convoy.paired_trips import REFERENCE_OPPONENT, PairedTripRunner
from convoy.studies.convoy_agent import ablation, tuning
from convoy.studies.convoy_agent.matchups import (
    ABLATIONS,
    AGENT_COMPONENTS,
    CONVOY_AGENT_LABEL,
    OPPONENTS,
    PF_LABEL,
    PLAYER_CONFIGS,
    RESPONDER_ROLE,
    SELF_PLAY,
    Matchup,
    run_traveller_matchups,
)
from tests.support.spatial import CONVOY_AGENT_CONFIG, load_spatial_scenario, run_and_select_agent
from tests.support.studies import run_reproduce_command


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    return run_reproduce_command("convoy-agent", 0.005, tmp_path_factory.mktemp("study"))


def test_strategy_table_matches_default_agent_on_shipped_scenario(output_directory):
    table = pd.read_csv(output_directory / "strategies.csv", index_col="player")
    expected_rows = run_and_select_agent(
        "A",
        load_spatial_scenario(
            "random-forests",
            CONVOY_AGENT_CONFIG,
            REFERENCE_OPPONENT,
            seed=EVALUATION_SEED,
            repeats=15,
        ),
    )
    assert table["mean"][CONVOY_AGENT_LABEL] == pytest.approx(expected_rows.utility.mean())
    baselines = table.drop(CONVOY_AGENT_LABEL)
    assert baselines.advantage.tolist() == pytest.approx(
        (table["mean"][CONVOY_AGENT_LABEL] - baselines["mean"]).tolist()
    )


def test_tournament_covers_every_opponent_with_separate_trips_per_role(output_directory):
    table = pd.read_csv(output_directory / "tournament.csv")
    assert table.opponent.tolist() == [*OPPONENTS, SELF_PLAY]
    assert table.difference.tolist() == pytest.approx(
        (table[CONVOY_AGENT_LABEL] - table[PF_LABEL]).tolist()
    )
    role_groups = pd.read_csv(output_directory / "roles.csv").groupby("opponent", sort=False)
    assert role_groups.repeats.sum().tolist() == table.repeats[:-1].tolist()
    assert role_groups.difference.mean().tolist() == pytest.approx(table.difference[:-1].tolist())


def test_compute_component_contributions_recovers_additive_effects():
    contributions = {"foresight": 0.1, "optimal-stopping": 0.02, "adaptive": -0.004}
    rows = pd.DataFrame(
        {
            "player": name,
            "repeat": repeat,
            "utility": trip_utility + contributions.get(PLAYER_CONFIGS[name].get(key), 0),
        }
        for name in (CONVOY_AGENT_LABEL, PF_LABEL, *ABLATIONS)
        for repeat, trip_utility in enumerate([0.1, 0.5])
        for key in AGENT_COMPONENTS
    )
    table = ablation.compute_component_contributions(
        rows.groupby(["player", "repeat"], as_index=False).sum()
    )
    assert table.difference.tolist() == pytest.approx(table.component.map(contributions).tolist())
    assert len(table) == 6


def test_load_tuned_parameters_covers_baselines_but_not_convoy_agent():
    assert tuning.TUNING_SEED < EVALUATION_SEED
    assert tuning.load_tuned_parameters([Matchup(CONVOY_AGENT_LABEL)]) == {
        Matchup(CONVOY_AGENT_LABEL): {}
    }
    for matchup, parameters in tuning.load_tuned_parameters(tuning.TUNED_MATCHUPS).items():
        assert (
            parameters.keys() == tuning.SEARCH_GRID.keys() - PLAYER_CONFIGS[matchup.player].keys()
        )


def test_find_best_parameters_reproduces_stored_parameters():
    matchup = Matchup("UC")
    best_parameters = tuning.find_best_parameters(
        matchup, PairedTripRunner(tuning.TUNING_SEED, tuning.TUNING_REPEATS, 1)
    )
    assert tuning.load_tuned_parameters([matchup]) == {matchup: best_parameters}


def test_run_traveller_matchups_includes_opponent_rows_only_in_self_play():
    parameters = {"selfishness": 0.4, "optimism": 1}
    matchups = [Matchup("UC", "ET", RESPONDER_ROLE), Matchup("UC", SELF_PLAY)]
    rows = run_traveller_matchups(PairedTripRunner(1, 3, 1), dict.fromkeys(matchups, parameters))
    agents = rows.groupby("opponent").agent.agg("".join)
    assert agents.to_dict() == {"ET": "AAA", SELF_PLAY: "ABABAB"}
    assert np.isfinite(rows.utility).all()
