"""Fitted policy iteration: run the network's policy, then fit the network to the returns."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from rich.progress import track

from convoy.bilateral.adaptive.mlp import FORECAST_HORIZONS, OUTPUT_COUNT
from convoy.jit import Vector, jit_lazy
from training.episodes import EpisodeBatch, Float32Matrix, build_episode_batch, sample_episodes
from training.mlp_trainer import MLPTrainer

LAYER_WIDTHS = (128, 80, 40, OUTPUT_COUNT)
#: The λ of TD(λ), compounded over an episode: the fraction of the first return that comes from the
#: terminal payoff rather than from bootstrapping. A fixed λ per observation fails in long episodes.
EPISODE_TD_LAMBDA = 0.25
#: The temperature, in utility, and the weight of the logistic decision loss.
DECISION_LOSS_SCALE = 0.015
DECISION_LOSS_WEIGHT = 1.0
#: The forecast quantiles, and the weight of their loss.
FORECAST_QUANTILES = np.repeat(np.array([0.1, 0.9], np.float32), len(FORECAST_HORIZONS))
QUANTILE_LOSS_WEIGHT = 0.02
DOMAINS_PER_BATCH = 130
SAMPLES_PER_EPISODE = 18
REPLAY_BUFFER_SIZE = 1_200_000
MINIBATCH_SIZE = 1536
GRADIENT_STEPS_PER_BATCH = 110
LEARNING_RATE = 5e-3


class TrainingBatch(NamedTuple):
    inputs: Float32Matrix
    #: The stopping payoff, the continuation return, and the offer utility at each horizon. All are
    #: relative to the latest offer's utility.
    targets: Float32Matrix


@jit_lazy
def compute_td_returns(
    batch: EpisodeBatch, values: Vector, td_lambda: float
) -> tuple[Vector, Vector, Vector]:
    """Return stopping payoffs and continuation returns per observation, and payoffs per episode.

    `values` are the network's predictions per observation. An episode's payoff is valued at its
    first offer. The control variates of future offers are subtracted. The unscheduled observations
    of negotiations beyond 100 rounds are not simulated.
    """
    _, offer_indices, utilities, control_variates, episode_ends, episode_parameters = batch
    stopping_payoffs, continuation_returns, payoffs = (
        np.empty(len(values)),
        np.empty(len(values)),
        np.empty(len(episode_ends)),
    )
    observation_index = len(values) - 1
    for episode_index in range(len(episode_ends) - 1, -1, -1):
        reservation, round_discount, cost = episode_parameters[episode_index]
        has_delay_cost = round_discount < 1 or cost > 0
        episode_start = episode_ends[episode_index - 1] if episode_index else 0
        step_lambda = td_lambda ** (1 / min(episode_ends[episode_index] - episode_start, 100))
        episode_return = max(utilities[episode_ends[episode_index] - 1], reservation)
        for offer_index in range(episode_ends[episode_index] - 2, episode_start - 1, -1):
            episode_return = (
                round_discount * (episode_return - control_variates[offer_index + 1]) - cost
            )
            stopping_payoff = max(utilities[offer_index], reservation)
            value = min(values[observation_index], round_discount * max(1.0, reservation) - cost)
            if offer_index == offer_indices[observation_index]:
                stopping_payoffs[observation_index], continuation_returns[observation_index] = (
                    stopping_payoff,
                    episode_return,
                )
                episode_return = step_lambda * episode_return + (1 - step_lambda) * value
                observation_index -= 1
            if stopping_payoff >= value and (
                has_delay_cost or utilities[offer_index] >= reservation
            ):
                episode_return = stopping_payoff
        payoffs[episode_index] = episode_return
    return stopping_payoffs, continuation_returns, payoffs


def compute_loss_gradient(targets: Float32Matrix, outputs: Float32Matrix) -> Float32Matrix:
    """Return the gradient of the loss with respect to `outputs`.

    The value loss is the squared error plus a logistic decision loss, weighted by the absolute
    advantage of continuing. Both terms favour the correct decision, and the logistic term
    emphasizes near-ties. The quantile outputs use the pinball loss.
    """
    stopping_payoff, continuation_return, value = targets[:, 0], targets[:, 1], outputs[:, 0]
    advantage = continuation_return - stopping_payoff
    continue_probability = 0.5 + 0.5 * np.tanh(
        (value - stopping_payoff) / (2 * DECISION_LOSS_SCALE)
    )
    gradient = np.empty_like(outputs)
    gradient[:, 0] = (
        value
        - continuation_return
        + DECISION_LOSS_WEIGHT * np.abs(advantage) * (continue_probability - (advantage > 0))
    )
    gradient[:, 1:] = QUANTILE_LOSS_WEIGHT * (
        (outputs[:, 1:] > np.tile(targets[:, 2:], 2)) - FORECAST_QUANTILES
    )
    return gradient


def _build_training_batch(
    rng: Generator, trainer: MLPTrainer, batch: EpisodeBatch
) -> TrainingBatch:
    utilities = batch.utilities[batch.offer_indices]
    values = utilities + trainer.predict_outputs(batch.features)[:, 0]
    stopping_payoffs, continuation_returns, _ = compute_td_returns(batch, values, EPISODE_TD_LAMBDA)
    # Observations within an episode are correlated, so subsample them and favour near-ties.
    episode_indices = np.searchsorted(batch.episode_ends, batch.offer_indices, "right")
    sampling_weights = 0.3 + 1.7 * (np.abs(values - stopping_payoffs) < 0.06)
    sample_mask = (
        rng.random(len(episode_indices))
        < sampling_weights * SAMPLES_PER_EPISODE / np.bincount(episode_indices)[episode_indices]
    )
    next_indices, last_indices = (
        batch.offer_indices[sample_mask] + 1,
        batch.episode_ends[episode_indices[sample_mask]] - 1,
    )
    horizon_indices = next_indices + np.outer(
        FORECAST_HORIZONS, last_indices - next_indices
    ).round().astype(np.intp)
    targets = (
        np.vstack(
            [
                stopping_payoffs[sample_mask],
                continuation_returns[sample_mask],
                batch.utilities[horizon_indices],
            ]
        )
        - utilities[sample_mask]
    )
    return TrainingBatch(
        trainer.standardize_features(batch.features[sample_mask]), targets.T.astype(np.float32)
    )


class FittedPolicyIteration:
    """One network in training, with its replay buffer."""

    def __init__(
        self,
        rng: Generator,
        sample_features: Float32Matrix,
        batch_count: int,
        masked_features: Sequence[int],
    ) -> None:
        self.rng, self.batch_count = rng, batch_count
        self.trainer = MLPTrainer(rng, sample_features, LAYER_WIDTHS, masked_features)
        widths = sample_features.shape[1], 2 + len(FORECAST_HORIZONS)
        self.replay_buffer = TrainingBatch(
            *(np.empty((REPLAY_BUFFER_SIZE, width), np.float32) for width in widths)
        )
        self.stored_count = 0

    def train_on_batch(self, batch: EpisodeBatch) -> None:
        training_batch = _build_training_batch(self.rng, self.trainer, batch)
        buffer_indices = (
            self.stored_count + np.arange(len(training_batch.inputs))
        ) % REPLAY_BUFFER_SIZE
        for buffer_array, new_rows in zip(self.replay_buffer, training_batch, strict=True):
            buffer_array[buffer_indices] = new_rows
        self.stored_count += len(buffer_indices)
        # Early samples come from a poor policy, so only the most recent half is used.
        oldest_index = max(self.stored_count - REPLAY_BUFFER_SIZE, self.stored_count // 2)
        for _ in range(GRADIENT_STEPS_PER_BATCH):
            sample_indices = (
                self.rng.integers(oldest_index, self.stored_count, MINIBATCH_SIZE)
                % REPLAY_BUFFER_SIZE
            )
            inputs, targets = (
                buffer_array.take(sample_indices, axis=0) for buffer_array in self.replay_buffer
            )
            learning_rate = LEARNING_RATE * (
                1 - self.trainer.step_count / GRADIENT_STEPS_PER_BATCH / self.batch_count
            )
            self.trainer.apply_gradient_step(
                inputs, partial(compute_loss_gradient, targets), learning_rate
            )


def train_networks(
    masked_features_by_path: Mapping[Path, Sequence[int]], batch_count: int, seed: int
) -> None:
    """Train one network per path on the same episodes, with that path's features masked."""
    episode_rng = np.random.default_rng([seed, 0])
    sample_features = build_episode_batch(sample_episodes(episode_rng, DOMAINS_PER_BATCH)).features
    training_runs = {
        weights_path: FittedPolicyIteration(
            np.random.default_rng([seed, 1]), sample_features, batch_count, masked_features
        )
        for weights_path, masked_features in masked_features_by_path.items()
    }
    for _ in track(range(batch_count), "Training"):
        batch = build_episode_batch(sample_episodes(episode_rng, DOMAINS_PER_BATCH))
        for weights_path, training_run in training_runs.items():
            training_run.train_on_batch(batch)
            widths, parameters = training_run.trainer.export_weights()
            np.savez(weights_path, widths=widths, numbers=parameters)
