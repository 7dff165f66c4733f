"""Lower bounds on the continuation value, each the estimated value of one simple policy.

The advantage of waiting one round shrinks as the deadline grows, but the network's error does not.
Where offers change slowly, that error would dominate, and the first underestimate would end the
negotiation. The bounds are computed relative to the offers, so they resolve a small advantage.

Utilities are fractions of the maximum utility. A bound that does not apply is minus infinity.
"""

import math

from convoy.bilateral.adaptive.domain_encoding import DomainEncoding
from convoy.bilateral.adaptive.features import EpisodeParameters
from convoy.bilateral.adaptive.offer_history import ROW_RECEIVED_COUNT, ROW_UTILITY
from convoy.jit import Matrix, jit_eager_no_refcount, jit_inline

#: The standard errors subtracted from the slope. The count is high because the test is repeated at
#: every observation, and because a single step in the utilities gives correlated residuals.
SLOPE_STANDARD_ERROR_COUNT = 8.0
#: The effective sample size below which the slope's standard error is unreliable.
MIN_EFFECTIVE_SAMPLE_SIZE = 4.0
#: The observations in the second, local fit, which follows a curved trend.
LOCAL_WINDOW_SIZE = 8
#: An outcome offered n times in a row changes in the next round with this probability over n.
CHANGE_HAZARD_SCALE = 0.1
#: With fewer remaining offers, a change may be unrecoverable, so the repetition bound is unused.
MIN_REMAINING_OFFER_COUNT = 10


@jit_inline
def _fit_conservative_trend(
    observations: Matrix, start_index: int, latest_index: int
) -> tuple[float, float]:
    """Return the level at `latest_index` and the slope per round of a lower confidence line.

    The fit is by least squares, weighted by the fourth power of each observation's time. The slope
    is 0 if there are too few observations.
    """
    received_count = observations[ROW_RECEIVED_COUNT, latest_index]
    utility = observations[ROW_UTILITY, latest_index]
    weight_sum = squared_weight_sum = lag_sum = squared_lag_sum = 0.0
    excess_sum = squared_excess_sum = lag_excess_sum = 0.0
    for index in range(start_index, latest_index + 1):
        squared_time = observations[ROW_RECEIVED_COUNT, index] ** 2
        weight = squared_time * squared_time
        lag = received_count - observations[ROW_RECEIVED_COUNT, index]
        excess = observations[ROW_UTILITY, index] - utility
        weight_sum += weight
        squared_weight_sum += weight * weight
        lag_sum += weight * lag
        squared_lag_sum += weight * lag * lag
        excess_sum += weight * excess
        squared_excess_sum += weight * excess * excess
        lag_excess_sum += weight * lag * excess
    sample_size = weight_sum**2 / squared_weight_sum
    if sample_size < MIN_EFFECTIVE_SAMPLE_SIZE:
        return utility, 0.0
    mean_lag, mean_excess = lag_sum / weight_sum, excess_sum / weight_sum
    lag_variance = squared_lag_sum / weight_sum - mean_lag**2
    slope = (mean_lag * mean_excess - lag_excess_sum / weight_sum) / lag_variance
    residual_variance = squared_excess_sum / weight_sum - mean_excess**2 - slope**2 * lag_variance
    slope -= SLOPE_STANDARD_ERROR_COUNT * math.sqrt(
        max(residual_variance, 0.0) / ((sample_size - 2) * lag_variance)
    )
    return utility + mean_excess + slope * mean_lag, slope


@jit_eager_no_refcount
def compute_trend_bound(
    observations: Matrix, latest_index: int, rounds: int, round_discount: float, cost: float
) -> float:
    """Return the value of waiting for the best round on a significantly rising linear trend."""
    remaining_offers = rounds - int(observations[ROW_RECEIVED_COUNT, latest_index])
    bound = -math.inf
    for window_size in (latest_index + 1, LOCAL_WINDOW_SIZE):
        start_index = max(latest_index + 1 - window_size, 0)
        level, slope = _fit_conservative_trend(observations, start_index, latest_index)
        # The payoff is unimodal in the horizon, so a grid that ends at 1 detects any gain.
        horizon = remaining_offers if slope > 0 else 0
        while horizon:
            expected_utility = min(level + slope * horizon, 1.0)
            bound = max(bound, round_discount**horizon * expected_utility - cost * horizon)
            horizon //= 2
    return bound


def compute_repetition_bound(
    encoding: DomainEncoding,
    parameters: EpisodeParameters,
    received_count: int,
    run_length: int,
    utility: float,
) -> float:
    """Return the value of waiting one round on an outcome offered `run_length` times in a row.

    The offer either stays available or changes. The value after a change falls linearly with time,
    from one standard deviation above the domain's mean utility to one below it.
    """
    if run_length < 2 or parameters.rounds - received_count < MIN_REMAINING_OFFER_COUNT:
        return -math.inf
    time = received_count / (parameters.rounds + 1)
    value_after_change = min(encoding.mean_utility + (1 - 2 * time) * encoding.utility_std, 1.0)
    stopping_value = max(utility, parameters.reservation)
    expected_gain = CHANGE_HAZARD_SCALE / run_length * (value_after_change - stopping_value)
    return parameters.round_discount * (stopping_value + expected_gain) - parameters.cost
