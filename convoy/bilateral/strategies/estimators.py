"""Forecasts of the opponent's offers, for optimal stopping.

Every module here is found on its own, and names NumPy and numba only in `lazy` imports.
"""

from pathlib import Path
from typing import ClassVar

from convoy.bilateral.adaptive.concession_adjustment import adjust_for_own_concessions
from convoy.bilateral.components import Estimator
lazy from convoy.bilateral.adaptive.value_function import ValueEstimator
lazy from convoy.bilateral.agent import Negotiator
lazy from convoy.bilateral.gaussian_process import get_windowed_regression
lazy from convoy.bilateral.rollout import compute_slot_utility_ranges
lazy from convoy.bilateral.state import NegotiatorState
lazy from convoy.jit import Vector
lazy from convoy.stopping.recurrence import Forecast

# The estimator that learns the opponent as it goes. Its workings are in `bilateral/adaptive`.


class AdaptiveEstimator(Estimator):
    """Learns the opponent's tastes and pace from its offers, and says what waiting is worth."""

    name = "adaptive"
    #: Made by `python -m training`.
    weights: ClassVar[Path] = Path(__file__).parents[1] / "adaptive" / "weights.npz"

    def start(self, me: NegotiatorState) -> None:
        self.value_estimator = ValueEstimator(me, self.weights)

    def forecast(self, me: NegotiatorState) -> float:
        waiting = self.value_estimator.estimate_continuation_value(me)
        return (
            adjust_for_own_concessions(me, waiting)
            if me.concedes and me.remaining_offers
            else waiting
        )

    def get_forecast_ranges(self, me: NegotiatorState) -> list[tuple[float, float]] | None:
        return self.value_estimator.get_forecast_ranges(me) if me.received else None


# Gaussian process regression on the best offer of each window of time (section 4.2.2).


class GPREstimator(Estimator):
    """Refits as each window closes, and until the first expects any outcome."""

    def start(self, me: NegotiatorState) -> None:
        self.regression = get_windowed_regression(me.rounds)
        self.window_maxima: list[float] = []

    def forecast(self, me: NegotiatorState) -> Forecast | None:
        heard = len(me.received)
        opened = self.regression.window_start_by_end.get(heard)
        if opened is None:
            return (
                me.preferences.build_random_outcome_forecast(me.remaining_offers)
                if heard == 1
                else None
            )
        self.window_maxima.append(max(map(me.utilities.__getitem__, me.received[opened:])))
        return self.build_forecast(me, *self.regression.predict_utilities(self.window_maxima))

    def build_forecast(self, me: NegotiatorState, mean: Vector, deviation: Vector) -> Forecast:
        raise NotImplementedError


class GaussianGPREstimator(GPREstimator):
    """Expects outcomes near the regression's mean, which overrates most opponents."""

    name = "gpr-gaussian"

    def build_forecast(self, me: NegotiatorState, mean: Vector, deviation: Vector) -> Forecast:
        return me.preferences.build_normal_forecast(mean, deviation)


class UniformGPREstimator(GPREstimator):
    """Expects any outcome up to the regression's μ + 2σ."""

    name = "gpr-uniform"

    def build_forecast(self, me: NegotiatorState, mean: Vector, deviation: Vector) -> Forecast:
        return me.preferences.build_range_forecast(0 * deviation, (mean + 2 * deviation).clip(0, 1))


# The clairvoyant estimator (section 4.2.1).


class PerfectEstimator(Estimator):
    """Is shown the least and the most that the opponent will offer in each slot of time."""

    name = "perfect"
    #: Set by `optimal-stopping`. None is one slot a round.
    slots: int | None = None

    @property
    def clairvoyant(self) -> bool:
        return True

    def reveal_opponent(self, opponent: Negotiator) -> None:
        self.opponent = opponent

    def forecast(self, me: NegotiatorState) -> Forecast | None:
        if len(me.received) > 1:
            return None

        low, high = compute_slot_utility_ranges(me, self.opponent, self.slots or me.rounds)
        return me.preferences.build_range_forecast(low[1:], high[1:])


# Estimators for an opponent whose offers do not change with time (section 3).


class UniformUtilityEstimator(Estimator):
    """Expects utilities spread evenly from 0 to 1 (Proposition 3.1)."""

    name = "uniform"

    def forecast(self, me: NegotiatorState) -> Forecast | None:
        return (
            me.preferences.build_uniform_forecast(me.remaining_offers)
            if len(me.received) == 1
            else None
        )


class UniformOutcomeEstimator(Estimator):
    """Expects any outcome of the domain, each as likely as the next (section 3.2)."""

    name = "outcomes"

    def forecast(self, me: NegotiatorState) -> Forecast | None:
        return (
            me.preferences.build_random_outcome_forecast(me.remaining_offers)
            if len(me.received) == 1
            else None
        )
