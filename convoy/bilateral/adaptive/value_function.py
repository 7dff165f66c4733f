"""Online estimation of a negotiator's continuation value, as offers arrive."""

from pathlib import Path

import numpy as np

from convoy.bilateral.adaptive.domain_encoding import (
    DomainEncoding,
    get_domain_encoding,
    get_utility_scale,
)
from convoy.bilateral.adaptive.features import (
    EpisodeParameters,
    clip_continuation_value,
    extract_features,
    get_episode_parameters,
    get_observation_schedule,
)
from convoy.bilateral.adaptive.lower_bounds import compute_repetition_bound, compute_trend_bound
from convoy.bilateral.adaptive.mlp import (
    FORECAST_HORIZONS,
    OUTPUT_COUNT,
    Float32Vector,
    MLPWeights,
    load_mlp_weights,
    run_forward_pass,
)
from convoy.bilateral.adaptive.offer_history import OfferHistory, create_empty_history
from convoy.bilateral.state import NegotiatorState
from convoy.jit import jit_eager
from convoy.stopping.recurrence import ACCEPTANCE_TOLERANCE


@jit_eager
def predict_continuation_value(
    history: OfferHistory,
    encoding: DomainEncoding,
    parameters: EpisodeParameters,
    network: MLPWeights,
    activations: Float32Vector,
    observation_index: int,
    received_count: int,
    offer: int,
    utility: float,
    peak_utility: float,
) -> float:
    """Record `offer` in `history`, and return the network's normalized continuation value."""
    extract_features(
        history,
        encoding,
        parameters,
        observation_index,
        received_count,
        offer,
        utility,
        peak_utility,
        activations,
    )
    run_forward_pass(network, activations)
    return utility + float(activations[len(activations) - OUTPUT_COUNT])


class ValueEstimator:
    def __init__(self, me: NegotiatorState, weights_path: Path, use_lower_bounds: bool) -> None:
        self.use_lower_bounds = use_lower_bounds
        self.utility_scale = get_utility_scale(me.preferences)
        self.observation_schedule = get_observation_schedule(me.rounds)
        self.episode_parameters = get_episode_parameters(
            me.preferences, me.rounds, me.reservation, me.discount, me.cost
        )
        encoding, network = get_domain_encoding(me.preferences), load_mlp_weights(weights_path)
        self.encoding = encoding
        self.activations = np.zeros(network.layer_widths.sum(), np.float32)
        self.history = create_empty_history(encoding, len(self.observation_schedule))
        self.kernel_arguments = encoding, self.episode_parameters, network, self.activations
        #: The number of recorded observations.
        self.observation_count = 0
        #: The normalized offer utility and the continuation value at the latest prediction.
        self.last_utility = self.continuation_value = 0.0
        self.peak_utility = 0.0
        #: The latest offer, and the received count at which its consecutive run began.
        self.last_offer, self.run_start = -1, 0

    def estimate_continuation_value(self, me: NegotiatorState) -> float:
        """Return the expected utility of rejecting the latest offer. Call once per offer."""
        received_count, offer, observation_index = (
            len(me.received),
            me.received[-1],
            self.observation_count,
        )
        utility = me.utilities[offer] / self.utility_scale
        self.peak_utility = max(self.peak_utility, utility)
        if offer != self.last_offer:
            self.last_offer, self.run_start = offer, received_count
        if observation_index == len(self.observation_schedule):
            return self.continuation_value
        history, peak_utility = self.history, self.peak_utility
        if received_count >= self.observation_schedule[observation_index]:
            self.observation_count, self.peak_utility = observation_index + 1, 0.0
        elif me.utilities[offer] >= self.continuation_value:
            # Acceptance requires a current threshold. This unscheduled observation is of an
            # unusually good offer and would bias the history, so it is recorded in a copy.
            history = OfferHistory(history.observations.copy(), history.group_statistics.copy())
        else:
            return self.continuation_value
        predicted_value = predict_continuation_value(
            history,
            *self.kernel_arguments,
            observation_index,
            received_count,
            offer,
            utility,
            peak_utility,
        )
        self.last_utility = utility
        parameters = self.episode_parameters
        # The bounds can change only a decision to stop, so they are skipped otherwise.
        stopping_value = max(utility, parameters.reservation) + ACCEPTANCE_TOLERANCE
        if predicted_value <= stopping_value and self.use_lower_bounds:
            trend_bound = compute_trend_bound(
                history.observations,
                observation_index,
                parameters.rounds,
                parameters.round_discount,
                parameters.cost,
            )
            repetition_bound = compute_repetition_bound(
                self.encoding,
                parameters,
                received_count,
                received_count - self.run_start + 1,
                utility,
            )
            predicted_value = max(predicted_value, trend_bound, repetition_bound)
        clipped_value = clip_continuation_value(predicted_value, parameters)
        self.continuation_value = clipped_value * self.utility_scale
        return self.continuation_value

    def get_forecast_ranges(self, me: NegotiatorState) -> list[tuple[float, float]]:
        """Return the 10% and 90% utility quantiles of each remaining offer."""
        offsets = self.activations[1 - OUTPUT_COUNT :].reshape(2, -1)
        quantiles = (self.last_utility + offsets) * self.utility_scale
        quantiles = np.sort(quantiles, axis=0).clip(
            me.preferences.min_utility, me.preferences.max_utility
        )
        low, high = (
            np.interp(np.linspace(0, 1, me.remaining_offers), FORECAST_HORIZONS, horizon_values)
            for horizon_values in quantiles
        )
        return list(zip(low.tolist(), high.tolist(), strict=True))
