"""The built-in models of the opponent's preferences."""

from collections.abc import Sequence

lazy import numpy as np
lazy from numpy.typing import NDArray

from convoy.bilateral.components import OpponentModel
from convoy.settings.components import parameter
lazy from convoy.bilateral.opponent_model.regression import (
    TREND_TERM_COUNT,
    sample_posterior,
    update_posterior,
)
lazy from convoy.bilateral.opponent_model.value_levels import (
    convert_losses_to_utilities,
    encode_outcomes,
    get_value_levels,
)
lazy from convoy.bilateral.state import NegotiatorState


class OppositeModel(OpponentModel):
    """Learns nothing: assumes that the opponent's preferences are the reverse of the agent's."""

    name = "opposite"

    def estimate_utilities(
        self, me: NegotiatorState, outcomes: Sequence[int]
    ) -> NDArray[np.float64]:
        levels = get_value_levels(me.preferences)
        return convert_losses_to_utilities(levels, levels.scores, outcomes)


class FrequencyModel(OpponentModel):
    """Assumes that the values which the opponent offers most often are its best."""

    name = "frequency"
    decay: float = parameter(
        3.0,
        "An offer at time t counts exp(−decay × t) times, as early offers are best",
        ge=0,
        le=100,
    )

    def start(self, me: NegotiatorState) -> None:
        self.levels = get_value_levels(me.preferences)
        self.counts = np.zeros(len(self.levels.scores))
        self.counted_offer_count = 0

    def estimate_utilities(
        self, me: NegotiatorState, outcomes: Sequence[int]
    ) -> NDArray[np.float64]:
        start, stop = self.counted_offer_count, len(me.received)
        if start < stop:
            weights = np.exp(-self.decay * np.arange(start, stop) / me.rounds)
            offer_levels = encode_outcomes(self.levels, np.array(me.received[start:], np.int64))
            np.add.at(self.counts, offer_levels, weights[:, None])
            self.counted_offer_count = stop
        # If offers are drawn in proportion to exp(β × utility), log frequencies are utilities.
        return convert_losses_to_utilities(self.levels, -np.log1p(self.counts), outcomes)


class BayesianModel(OpponentModel):
    """Infers the utility function under which the opponent's offers follow a smooth concession."""

    name = "bayesian"

    def start(self, me: NegotiatorState) -> None:
        self.levels = get_value_levels(me.preferences)
        state_size = len(self.levels.scores) + TREND_TERM_COUNT
        self.mean, self.covariance = np.zeros(state_size), np.zeros((state_size, state_size))
        self.fitted_offer_count = 0

    def estimate_utilities(
        self, me: NegotiatorState, outcomes: Sequence[int]
    ) -> NDArray[np.float64]:
        self._fit_new_offers(me)
        return convert_losses_to_utilities(self.levels, self.mean[:-TREND_TERM_COUNT], outcomes)

    def sample_losses(self, me: NegotiatorState) -> NDArray[np.float32]:
        if type(self).estimate_utilities is not BayesianModel.estimate_utilities:
            return super().sample_losses(me)  # a subclass has replaced the posterior mean
        self._fit_new_offers(me)
        return sample_posterior(self.levels.normals, self.mean, self.covariance)

    def _fit_new_offers(self, me: NegotiatorState) -> None:
        """Fit the offers in one batch, which is faster than a kernel call in each `update`."""
        start = self.fitted_offer_count
        if start < len(me.received):
            offers = np.array(me.received[max(start - 1, 0) :], np.int64)
            update_posterior(self.levels, offers, start, me.rounds, self.mean, self.covariance)
            self.fitted_offer_count = len(me.received)
