"""Optimal stopping: the backward recurrence, and the forecasts of the remaining offers.

With discount factors d, outside options o and a cost C for each offer (Baarslag and Hindriks,
equations 2 and 3, and the extensions that they leave open):

    w_n = o_n,    w_k = max(o_k, E max(d_(k+1) X_(k+1), w_(k+1)) − C)

A forecast gives the distribution of each remaining offer X. Its `compute_expected_max` method
returns E max(X, floor), and is compiled into the recurrence.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload
from numpy.typing import ArrayLike, NDArray

from convoy.jit import Matrix, Vector, jit_lazy
from convoy.settings.errors import InputError

#: An offer within this tolerance of its threshold is accepted, so rounding prevents no agreement.
ACCEPTANCE_TOLERANCE = 1e-12
MAX_ROUND_COUNT = 10_000_000


class Samples(NamedTuple):
    """A forecast in which each offer has a discrete distribution.

    Attributes:
        utilities: A float array with one row per offer and one column per sample. A utility of
            −inf represents an offer that is never made.
        weights: The relative probability of each sample, in the shape of `utilities`. A single
            row applies to every offer.
    """

    utilities: Matrix
    weights: Matrix

    def compute_expected_max(self, offer_index: int, floor: float) -> float:
        """Return E max(X, `floor`), where X is the utility of offer `offer_index` (0-based)."""
        utilities = self.utilities[offer_index]
        weights = self.weights[min(offer_index, len(self.weights) - 1)]
        excess_sum = weight_sum = 0.0
        for sample in range(len(utilities)):
            excess_sum += weights[sample] * max(utilities[sample] - floor, 0.0)
            weight_sum += weights[sample]
        return floor + excess_sum / weight_sum if weight_sum > 0 else floor

    def get_utility_ranges(self) -> tuple[Vector, Vector]:
        """Return the lower and upper utility bounds of each offer, for display."""
        possible_utilities = np.where(self.weights > 0, self.utilities, np.nan)
        return np.fmin.reduce(possible_utilities, axis=1), np.fmax.reduce(
            possible_utilities, axis=1
        )


class Intervals(NamedTuple):
    """A forecast in which each offer is uniform on an interval (Proposition 4.1).

    Attributes:
        low: A float array with the minimum utility of each offer.
        high: A float array with the maximum utility of each offer.
    """

    low: Vector
    high: Vector

    def compute_expected_max(self, offer_index: int, floor: float) -> float:
        """Return E max(X, `floor`), where X is the utility of offer `offer_index` (0-based)."""
        low, high = float(self.low[offer_index]), float(self.high[offer_index])
        if floor >= high:
            return floor
        if floor <= low:
            return (low + high) / 2
        return floor + (high - floor) ** 2 / (high - low) / 2

    def get_utility_ranges(self) -> tuple[Vector, Vector]:
        """Return the lower and upper utility bounds of each offer, for display."""
        return self.low, self.high


class Spread(NamedTuple):
    """A forecast in which each offer is uniform over the outcomes in a utility interval.

    If the interval contains no outcome, the offer is the nearest outcome.

    Attributes:
        ascending: The utilities of all outcomes, sorted.
        prefix_sums: The result of `compute_prefix_sums(ascending)`.
        low: The lower bound of each offer's interval.
        high: The upper bound of each offer's interval.
    """

    ascending: Vector
    prefix_sums: Vector
    low: Vector
    high: Vector

    def compute_expected_max(self, offer_index: int, floor: float) -> float:
        """Return E max(X, `floor`), where X is the utility of offer `offer_index` (0-based)."""
        ascending, low, high = self.ascending, self.low[offer_index], self.high[offer_index]
        start = _count_below(ascending, low - ACCEPTANCE_TOLERANCE)
        stop = _count_below(ascending, high + ACCEPTANCE_TOLERANCE)
        if start >= stop:
            nearest_below, nearest_above = (
                ascending[max(start - 1, 0)],
                ascending[min(start, len(ascending) - 1)],
            )
            return max(
                floor,
                float(
                    nearest_below if low - nearest_below < nearest_above - high else nearest_above
                ),
            )
        floor_index = min(max(_count_below(ascending, floor), start), stop)
        excess_sum = (
            self.prefix_sums[stop] - self.prefix_sums[floor_index] - floor * (stop - floor_index)
        )
        # The rounding error of a sum of millions of utilities exceeds `ACCEPTANCE_TOLERANCE`.
        mean = min(floor + excess_sum / (stop - start), ascending[stop - 1])
        return max(floor, float(mean))

    def get_utility_ranges(self) -> tuple[Vector, Vector]:
        """Return the lower and upper utility bounds of each offer, for display."""
        return self.low, self.high


class Normals(NamedTuple):
    """A forecast in which outcomes are weighted by a normal density at their utilities.

    Attributes:
        levels: The distinct utilities of the outcomes.
        counts: The number of outcomes at each of `levels`.
        mean: The mean of each offer's normal distribution.
        deviation: The standard deviation of each offer's normal distribution.
    """

    levels: Vector
    counts: Vector
    mean: Vector
    deviation: Vector

    def compute_expected_max(self, offer_index: int, floor: float) -> float:
        """Return E max(X, `floor`), where X is the utility of offer `offer_index` (0-based)."""
        mean, twice_variance = self.mean[offer_index], 2 * self.deviation[offer_index] ** 2
        # Densities are divided by the nearest level's density, to prevent underflow.
        min_squared_distance = math.inf
        for level in self.levels:
            min_squared_distance = min(min_squared_distance, (level - mean) ** 2)
        excess_sum = weight_sum = 0.0
        for index in range(len(self.levels)):
            exponent = ((self.levels[index] - mean) ** 2 - min_squared_distance) / twice_variance
            if exponent < 40:
                weight = self.counts[index] * math.exp(-exponent)
                excess_sum += weight * max(self.levels[index] - floor, 0.0)
                weight_sum += weight
        return floor + excess_sum / weight_sum

    def get_utility_ranges(self) -> tuple[Vector, Vector]:
        """Return each offer's mean ± 2 standard deviations, clipped to [0, 1], for display."""
        half_width = 2 * self.deviation
        return np.clip(self.mean - half_width, 0, 1), np.clip(self.mean + half_width, 0, 1)


Forecast = Samples | Intervals | Spread | Normals


@jit_lazy
def _count_below(ascending: Vector, value: float) -> int:
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) // 2
        if ascending[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


def _compute_expected_max(self: Forecast, offer_index: int, floor: float) -> float:
    return self.compute_expected_max(offer_index, floor)


@overload(_compute_expected_max, strict=False)  # type: ignore[untyped-decorator]
def _overload_expected_max(self: Any, offer_index: Any, floor: Any) -> Any:
    return self.instance_class.compute_expected_max


@jit_lazy
def compute_continuation_values(
    forecast: Forecast, discounts: Vector, outside_options: Vector, cost: float
) -> tuple[Vector, NDArray[np.bool_]]:
    """Return the acceptance thresholds, and whether to walk away after a rejection, at each step.

    For a forecast of n offers, `discounts`, `outside_options` and both results have n + 1 entries,
    and index 0 is the current step. `outside_options` and the thresholds are undiscounted, like the
    offers. Other kernels may call this function.
    """
    offer_count = len(outside_options) - 1
    continuation_values = np.empty(offer_count + 1)
    walk_away = np.empty(offer_count + 1, np.bool_)
    continuation_values[offer_count], walk_away[offer_count] = outside_options[offer_count], False
    for step in range(offer_count - 1, -1, -1):
        discounted_expected_max = discounts[step + 1] * _compute_expected_max(
            forecast, step, continuation_values[step + 1]
        )
        waiting_value = (discounted_expected_max - cost) / discounts[step]
        continuation_values[step] = max(waiting_value, outside_options[step])
        walk_away[step] = outside_options[step] > waiting_value + ACCEPTANCE_TOLERANCE
    return continuation_values, walk_away


def compute_prefix_sums(ascending: Vector) -> Vector:
    """Return an array whose entry i is the sum of `ascending[:i]`."""
    return np.concatenate(([0.0], np.cumsum(ascending)))


def compute_discount_factors(discount: float, rounds: int) -> Vector:
    """Return d_k = discount^(k / (rounds + 1)), for k from 0 to `rounds`."""
    return np.power(float(discount), np.arange(rounds + 1) / (rounds + 1))


def thresholds(
    utilities: ArrayLike | Forecast | None = None,
    rounds: int = 100,
    *,
    cost: float = 0.0,
    discount: float = 1.0,
    reservation: float = 0.0,
) -> Vector:
    """Compute the optimal acceptance thresholds v_0 … v_rounds.

    Args:
        utilities: The distribution of the offers. A sequence lists equally likely utilities, None
            means uniform on [0, 1] (Proposition 3.1), and a forecast from this module gives each
            offer a separate distribution.
        rounds: The number of offers, from 0 to 10,000,000.
        cost: The utility paid for each offer, at least 0.
        discount: The discount factor at the deadline, above 0 and at most 1.
        reservation: The utility of ending without an agreement.

    Returns:
        An array of `rounds + 1` thresholds. With j offers remaining, accept an offer whose utility
        is at least v_j. The last entry is the expected utility of the negotiation. If v_j equals
        `reservation`, continuing is no better than walking away.

    Raises:
        InputError: An argument is out of range, `utilities` is not a non-empty sequence of finite
            numbers, or the length of a forecast differs from `rounds`.
    """
    _validate_range("rounds", rounds, 0, MAX_ROUND_COUNT)
    _validate_range("cost", cost, 0, 1e12)
    _validate_range("discount", discount, 1e-300, 1)
    _validate_range("reservation", reservation, -1e12, 1e12)
    if rounds != int(rounds):
        raise InputError(f"rounds: {rounds} is not allowed; give an integer")
    rounds = int(rounds)
    outside_options = np.full(rounds + 1, float(reservation))
    forecast = _convert_to_forecast(utilities, rounds)
    continuation_values, _ = compute_continuation_values(
        forecast, compute_discount_factors(discount, rounds), outside_options, float(cost)
    )
    return continuation_values[::-1].copy()


def _validate_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{name}: {value} is not allowed; give a number from {low:g} to {high:g}")


def _convert_to_forecast(utilities: ArrayLike | Forecast | None, rounds: int) -> Forecast:
    if utilities is None:
        return Intervals(np.zeros(rounds), np.ones(rounds))
    if isinstance(utilities, Forecast):
        if (offer_count := len(utilities.get_utility_ranges()[0])) != rounds:
            raise InputError(
                f"rounds: the forecast has {offer_count} offers, but rounds={rounds}; "
                f"set rounds={offer_count}"
            )
        return utilities
    try:
        values = np.asarray(utilities, dtype=float)
    except TypeError, ValueError:
        values = np.empty(0)
    if values.ndim != 1 or not values.size or not np.isfinite(values).all():
        raise InputError("utilities: give a flat list of finite numbers, one for each outcome")
    values = np.sort(values)
    low, high = np.full(rounds, values[0]), np.full(rounds, values[-1])
    return Spread(values, compute_prefix_sums(values), low, high)
