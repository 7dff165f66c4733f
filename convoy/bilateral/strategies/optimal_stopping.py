"""Acceptance by optimal stopping."""

from typing import cast

from convoy.bilateral.components import WALK_AWAY, Estimator, NegotiatorAccept
from convoy.bilateral.strategies.estimators import PerfectEstimator
from convoy.protocol.messages import Response
from convoy.settings.components import find_component_class, parameter
from convoy.settings.errors import InputError
lazy from convoy.bilateral.state import NegotiatorState
lazy from convoy.bilateral.stopping_policy import ACCEPTANCE_TOLERANCE, StoppingPolicy

DEFAULT_ESTIMATOR = "adaptive"


class OptimalStoppingAcceptor(NegotiatorAccept):
    """Accepts an offer that reaches the continuation value, after Baarslag and Hindriks."""

    name = "optimal-stopping"
    estimator: Estimator = parameter(
        DEFAULT_ESTIMATOR, "The estimator that forecasts the remaining offers"
    )
    slots: int | None = parameter(
        None, "Short for `estimator.slots`", alias_of="estimator.slots", ge=1, le=10**9
    )

    def __post_init__(self) -> None:
        if isinstance(self.estimator, str | type):  # constructed directly, not from a scenario
            self.estimator = cast(Estimator, find_component_class(Estimator.role, self.estimator)())
        if self.slots is None:
            return
        if not isinstance(self.estimator, PerfectEstimator):
            raise InputError(
                f'slots = {self.slots}: only estimator = "perfect" has slots; '
                "set that estimator, or remove slots"
            )
        if self.estimator.slots not in (None, self.slots):
            raise InputError(
                f"slots = {self.slots} conflicts with estimator.slots = {self.estimator.slots}; "
                "remove either key"
            )
        self.estimator.slots = self.slots

    def start(self, me: NegotiatorState) -> None:
        self.tolerance = ACCEPTANCE_TOLERANCE
        self.policy = StoppingPolicy(me)
        super().start(me)

    def accepts(self, me: NegotiatorState, offer: int) -> bool | Response:
        policy = self.policy
        forecast = self.estimator.forecast(me)
        if forecast is not None:
            policy.update_thresholds(me, forecast)
        elif not policy.received_count_at_update:
            raise TypeError("forecast returned None for the first offer; expected a forecast")
        threshold_index = len(me.received) - policy.received_count_at_update
        if me.utilities[offer] >= policy.thresholds[threshold_index] - self.tolerance:
            return True
        return WALK_AWAY if policy.walk_away_flags[threshold_index] else False

    def get_acceptance_threshold(self, me: NegotiatorState) -> tuple[str, float]:
        threshold_index = len(me.received) - self.policy.received_count_at_update
        uses_reservation = self.policy.walk_away_flags[threshold_index] or not me.remaining_offers
        label = "its reservation value" if uses_reservation else "the value of waiting"
        return label, self.policy.thresholds[threshold_index]

    def get_forecast_ranges(self, me: NegotiatorState) -> list[tuple[float, float]] | None:
        ranges = self.estimator.get_forecast_ranges(me)
        return ranges or self.policy.get_forecast_ranges(me)
