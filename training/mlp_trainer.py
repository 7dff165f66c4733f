"""A ReLU multilayer perceptron, trained with Muon for hidden weights and Adam for the rest."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from convoy.bilateral.adaptive.mlp import MLPWeights
from training.episodes import Float32Matrix

#: The output scale factor, which keeps the weights of all layers at a similar magnitude.
OUTPUT_SCALE = 0.2
WARMUP_STEPS = 100
WEIGHT_DECAY = 0.03


def _orthogonalize_gradient(gradient: Float32Matrix) -> Float32Matrix:
    """Orthogonalize `gradient` by Newton–Schulz iteration, and scale it like an Adam update."""
    update: Float32Matrix = gradient / np.linalg.norm(gradient)
    for _ in range(4):
        gram = update.T @ update
        update = 3.4445 * update + update @ (2.0315 * gram @ gram - 4.775 * gram)
    return 0.2 * math.sqrt(len(update)) * update


class MLPTrainer:
    def __init__(
        self,
        rng: Generator,
        sample_features: Float32Matrix,
        widths: Sequence[int],
        masked_features: Sequence[int] = (),
    ) -> None:
        """Fit the input scaling to `sample_features`, and zero the `masked_features` columns."""
        self.input_mean, self.input_scale = (
            sample_features.mean(axis=0),
            1 / (sample_features.std(axis=0) + 1e-3),
        )
        self.input_scale[list(masked_features)] = 0
        self.layer_widths = (sample_features.shape[1], *widths)
        self.weights = [
            rng.normal(0, shape[0] ** -0.5, shape).astype(np.float32)
            for shape in pairwise(self.layer_widths)
        ]
        self.biases = [np.zeros(width, np.float32) for width in widths]
        self.moments = [(0 * parameter, 0 * parameter) for parameter in self.weights + self.biases]
        self.step_count = 0

    def standardize_features(self, features: Float32Matrix) -> Float32Matrix:
        inputs: Float32Matrix = (features - self.input_mean) * self.input_scale
        return inputs

    def _compute_activations(self, inputs: Float32Matrix) -> list[Float32Matrix]:
        layers = [inputs]
        for weights, biases in zip(self.weights, self.biases, strict=True):
            layer = layers[-1] @ weights
            layer += biases
            if weights is not self.weights[-1]:
                layer *= layer > 0
            layers.append(layer)
        return layers

    def predict_outputs(self, features: Float32Matrix) -> Float32Matrix:
        blocks = np.array_split(features, len(features) // 512 + 1)
        outputs = [
            self._compute_activations(self.standardize_features(block))[-1] for block in blocks
        ]
        return OUTPUT_SCALE * np.concatenate(outputs)

    def apply_gradient_step(
        self,
        inputs: Float32Matrix,
        loss_gradient: Callable[[Float32Matrix], Float32Matrix],
        learning_rate: float,
    ) -> None:
        """Update the parameters on standardized `inputs`, with `loss_gradient(outputs)`."""
        *layers, outputs = self._compute_activations(inputs)
        error = loss_gradient(OUTPUT_SCALE * outputs) / len(inputs)
        weight_gradients: list[NDArray[np.floating]] = []
        bias_gradients: list[NDArray[np.floating]] = []
        for layer_index in reversed(range(len(layers))):
            weight_gradients.insert(0, layers[layer_index].T @ error)
            bias_gradients.insert(0, np.ones(len(error), np.float32) @ error)
            if layer_index:
                error = error @ self.weights[layer_index].T
                error *= layers[layer_index] > 0
        self.step_count += 1
        learning_rate *= min(self.step_count / WARMUP_STEPS, 1)
        parameters, gradients = self.weights + self.biases, weight_gradients + bias_gradients
        for index, (first_moment, second_moment) in enumerate(self.moments):
            parameter, gradient = parameters[index], gradients[index]
            # The epsilons keep inactive units out of the slow denormal range.
            first_moment += 0.1 * (gradient + 1e-15 - first_moment)
            if index < len(self.weights) - 1:
                parameter -= learning_rate * (
                    _orthogonalize_gradient(first_moment + 0.11 * gradient)
                    + WEIGHT_DECAY * parameter
                )
            else:
                second_moment += 0.005 * (gradient**2 + 1e-16 - second_moment)
                parameter -= learning_rate * first_moment / np.sqrt(second_moment)

    def export_weights(self) -> MLPWeights:
        """Return the network in its stored format, with the input and output scaling folded in."""
        weights, biases = list(self.weights), list(self.biases)
        weights[0] = weights[0] * self.input_scale[:, None]
        biases[0] = biases[0] - self.input_mean @ weights[0]
        weights[-1], biases[-1] = OUTPUT_SCALE * weights[-1], OUTPUT_SCALE * biases[-1]
        layers = [np.vstack(layer).ravel() for layer in zip(biases, weights, strict=True)]
        return MLPWeights(np.array(self.layer_widths), np.concatenate(layers))
