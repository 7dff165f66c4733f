"""Acceptance thresholds, computed from a negotiator's latest forecast."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np

from convoy.bilateral.state import NegotiatorState
from convoy.jit import Vector
from convoy.settings.cache import cache_by_size
from convoy.stopping.recurrence import ACCEPTANCE_TOLERANCE as ACCEPTANCE_TOLERANCE
from convoy.stopping.recurrence import (
    Forecast,
    Samples,
    compute_continuation_values,
    compute_discount_factors,
)


@cache_by_size()
def _get_discounts_and_outside_options(
    rounds: int, discount: float, reservation: float
) -> tuple[Vector, Vector]:
    return compute_discount_factors(discount, rounds), np.full(rounds + 1, float(reservation))


class StoppingPolicy:
    #: Per offer, starting at offer `received_count_at_update`: the utility required to accept, and
    #: whether to walk away from an offer below that utility.
    thresholds: Sequence[float] = ()
    walk_away_flags: Sequence[bool] = ()
    received_count_at_update = 0
    forecast: Forecast | None = None

    def __init__(self, me: NegotiatorState) -> None:
        self.discounts, self.outside_options = _get_discounts_and_outside_options(
            me.rounds, me.discount, me.reservation
        )

    def update_thresholds(self, me: NegotiatorState, forecast: Forecast | float) -> None:
        self.received_count_at_update = received_count = len(me.received)
        if not isinstance(forecast, tuple):
            is_number = type(forecast) in (float, int) or isinstance(forecast, np.number)
            if not is_number or math.isnan(forecast):
                raise TypeError(
                    f"forecast returned {forecast!r}; expected a forecast, a utility or None"
                )
            continuation_value = float(forecast) if me.remaining_offers else me.reservation
            self.thresholds = (max(continuation_value, me.reservation),)
            self.walk_away_flags = (me.reservation > continuation_value + ACCEPTANCE_TOLERANCE,)
            return
        # Compiled code has no bounds checks, and would read past the end of a short forecast.
        forecast_length = len(forecast.utilities if isinstance(forecast, Samples) else forecast[-1])
        if forecast_length != me.remaining_offers:
            raise ValueError(
                f"forecast returned distributions for {forecast_length} offers; expected "
                f"me.remaining_offers = {me.remaining_offers}"
            )
        self.forecast = forecast
        thresholds, walk_away_flags = compute_continuation_values(
            forecast,
            self.discounts[received_count:],
            self.outside_options[received_count:],
            float(me.cost),
        )
        if math.isnan(thresholds[0]):
            raise ValueError("forecast returned a distribution that contains NaN")
        # A memoryview returns Python scalars, and converts only the elements that are read.
        self.thresholds = cast(Sequence[float], thresholds.data)
        self.walk_away_flags = cast(Sequence[bool], walk_away_flags.data)

    def get_forecast_ranges(self, me: NegotiatorState) -> list[tuple[float, float]] | None:
        if self.forecast is None:
            return None
        low, high = self.forecast.get_utility_ranges()
        ranges = list(zip(low.tolist(), high.tolist(), strict=True))
        return ranges[len(me.received) - self.received_count_at_update :]
