"""The multilayer perceptron that maps features to a continuation value and forecast quantiles."""

from pathlib import Path
from typing import Annotated, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from convoy.jit import Indices, jit_inline
from convoy.settings.cache import cache_by_size

Float32Vector = Annotated[NDArray[np.float32], numba.float32[::1]]

#: The offers with predicted quantiles: the next, the one halfway to the deadline, and the last.
FORECAST_HORIZONS = (0.0, 0.5, 1.0)
#: The continuation value, then the lower quantile at each horizon, then the upper quantile at each
#: horizon. All are relative to the latest offer's utility.
OUTPUT_COUNT = 1 + 2 * len(FORECAST_HORIZONS)


class MLPWeights(NamedTuple):
    #: The number of units in each layer, from input to output.
    layer_widths: Indices
    #: For each layer: the biases, then one row of weights per input.
    flat_parameters: Float32Vector


@cache_by_size()
def load_mlp_weights(path: Path) -> MLPWeights:
    with np.load(path, allow_pickle=False) as archive:
        return MLPWeights(archive["widths"].astype(np.int64), archive["numbers"].astype(np.float32))


@jit_inline
def run_forward_pass(network: MLPWeights, activations: Float32Vector) -> None:
    """Fill in `activations`, the concatenation of all layers, from its input layer."""
    widths, parameters = network
    input_offset = parameter_offset = 0
    for layer_index in range(1, len(widths)):
        input_count, width = widths[layer_index - 1], widths[layer_index]
        outputs = activations[input_offset + input_count : input_offset + input_count + width]
        for output_index in range(width):
            outputs[output_index] = parameters[parameter_offset + output_index]
        for input_index in range(input_count):
            parameter_offset += width
            activation = activations[input_offset + input_index]
            # Hidden units use ReLU, so about half of them are skipped.
            if activation > 0 or layer_index == 1:
                weights = parameters[parameter_offset : parameter_offset + width]
                for output_index in range(width):
                    outputs[output_index] += activation * weights[output_index]
        input_offset += input_count
        parameter_offset += width
