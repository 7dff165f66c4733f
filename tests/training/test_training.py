"""Training and evaluation of the `adaptive` estimator's network."""

import numpy as np
import pandas as pd
import pytest

from convoy.bilateral.adaptive.features import FEATURE_COUNT
from convoy.bilateral.adaptive.mlp import OUTPUT_COUNT, load_mlp_weights, run_forward_pass
from convoy.bilateral.strategies.estimators import AdaptiveEstimator
from convoy.domain.generator import generate_domain
from convoy.domain.utility_index import UtilityIndex
from convoy.studies.stopping.evaluation import make_stopping_agent
from tests.support.domains import run_negotiation
from training import evaluation, policy_iteration
from training.episodes import (
    build_episode,
    build_episode_batch,
    compute_control_variates,
    sample_episodes,
)
from training.evaluation_domains import list_additional_domains, load_paper_domains
from training.evaluation_tables import compute_gap_fractions
from training.mlp_trainer import MLPTrainer


def compute_outputs(network, features):
    activations = np.zeros((len(features), network.layer_widths.sum()), np.float32)
    activations[:, :FEATURE_COUNT] = features
    for row in activations:
        run_forward_pass(network, row)
    return activations[:, -OUTPUT_COUNT:]


def test_export_weights_preserves_predictions():
    rng = np.random.default_rng(0)
    features = build_episode_batch(sample_episodes(rng, 2)).features
    trainer = MLPTrainer(rng, features, policy_iteration.LAYER_WIDTHS)
    for _ in range(30):
        trainer.apply_gradient_step(
            trainer.standardize_features(features[:64]), lambda outputs: outputs - 1, 0.01
        )
    assert compute_outputs(trainer.export_weights(), features) == pytest.approx(
        trainer.predict_outputs(features), abs=2e-4
    )


@pytest.mark.parametrize("rounds", [2, 10, 100])
@pytest.mark.parametrize(
    "payoff_parameters", [(0.0, 1.0, 0.0), (0.5, 0.7, 0.0), (0.3, 1.0, 0.01)], ids=str
)
def test_td_returns_match_model_payoff(rounds, payoff_parameters):
    opponent = {"offers": {"name": "linear", "band": 0.05}, "accept": "never"}
    domain = {"generate": {"size": 120}}
    payoff_settings = dict(zip(("reservation", "discount", "cost"), payoff_parameters, strict=True))
    bidder, agent = run_negotiation(
        opponent,
        make_stopping_agent(evaluation.NetworkOnlyEstimator) | payoff_settings,
        rounds,
        domain,
    )
    offers = np.array([bidder.bidder.offers[:rounds]] * 2)
    batch = build_episode_batch([build_episode(agent.me.preferences, offers, *payoff_parameters)])
    relative_values = compute_outputs(load_mlp_weights(AdaptiveEstimator.weights), batch.features)[
        :, 0
    ]
    (payoff,) = policy_iteration.compute_td_returns(
        batch, batch.utilities[batch.offer_indices] + relative_values, 1.0
    )[2]
    assert batch.episode_parameters[0, 1] * payoff - payoff_parameters[2] == pytest.approx(
        agent.compute_payoff()
    )


def test_control_variates_have_zero_mean_and_reduce_variance():
    rng, preferences = np.random.default_rng(0), UtilityIndex(generate_domain(120)[0])
    episodes = [
        build_episode(preferences, rng.integers(120, size=(17, 4)), 0.0, 1.0, 0.0)
        for _ in range(2000)
    ]
    control_variates = np.array([compute_control_variates(episode) for episode in episodes])
    last_utilities = [episode.utilities[-1] for episode in episodes]
    assert (
        abs(control_variates.mean(axis=0)) < 3 * control_variates.std(axis=0) / len(episodes) ** 0.5
    ).all()
    assert np.std(last_utilities - control_variates[:, -1]) < 0.3 * np.std(last_utilities)


@pytest.fixture
def short_training(monkeypatch):
    monkeypatch.setattr(policy_iteration, "DOMAINS_PER_BATCH", 3)
    monkeypatch.setattr(policy_iteration, "GRADIENT_STEPS_PER_BATCH", 3)
    monkeypatch.setattr(policy_iteration, "REPLAY_BUFFER_SIZE", 1500)


def test_train_networks_is_reproducible_and_zeroes_masked_features(short_training, tmp_path):
    first_path, same_seed_path, different_seed_path, masked_path = (
        tmp_path / f"{name}.npz" for name in "abcd"
    )
    policy_iteration.train_networks({first_path: (), masked_path: range(5)}, 3, seed=1)
    policy_iteration.train_networks({same_seed_path: ()}, 3, seed=1)
    policy_iteration.train_networks({different_seed_path: ()}, 3, seed=2)
    assert (
        first_path.read_bytes() == same_seed_path.read_bytes() != different_seed_path.read_bytes()
    )
    widths, parameters = load_mlp_weights(masked_path)
    assert not parameters[widths[1] : 6 * widths[1]].any()
    assert widths.tolist() == load_mlp_weights(AdaptiveEstimator.weights).layer_widths.tolist()


def test_gap_fractions_average_ratios_of_means():
    utilities = {"baseline": [1, 1, 2, 2], "evaluated": [2, 2, 2, 3], "oracle": [2, 4, 4, 4]}
    rows = pd.DataFrame(utilities).assign(row=list("aabb"), repeat=[0, 1, 0, 1])
    rows = rows.melt(["row", "repeat"], var_name="name", value_name="utility")
    table = compute_gap_fractions(rows, ("baseline", "evaluated"), ("baseline", "oracle"), ["row"])
    assert table["mean"].to_dict() == {"a": 0.5, "b": 0.25, "average": 0.375}
    assert (table["high"] - table["mean"]).tolist()[:2] == pytest.approx([12.706 / 4] * 2, 1e-3)


def test_evaluation_commands_print_complete_tables(shared, short_training, monkeypatch, capsys):
    genius_directory = shared / "data/genius"
    assert (
        len(load_paper_domains(genius_directory)),
        len(list_additional_domains(genius_directory)),
    ) == (12, 46)
    monkeypatch.setattr(
        evaluation, "load_paper_domains", lambda _: load_paper_domains(genius_directory, 200)[-1:]
    )
    monkeypatch.setattr(
        evaluation,
        "list_additional_domains",
        lambda _: list_additional_domains(genius_directory)[8:9],
    )
    evaluation.evaluate_gap(genius_directory, repeats=2)
    evaluation.evaluate_deadlines(domains=2)
    evaluation.evaluate_random_opponent(genius_directory, repeats=2)
    evaluation.evaluate_reactive_opponents(genius_directory, finalists=False)
    evaluation.evaluate_ablations(batches=1, domains=1, repeats=1)
    stdout = capsys.readouterr().out
    assert stdout.count("|\n") == (2 + 9) + (2 + 8) + (2 + 6) + (2 + 4) + (2 + 5)
    assert "failed" not in stdout
    assert "nan" not in stdout
