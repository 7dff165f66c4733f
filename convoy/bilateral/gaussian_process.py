"""Gaussian process regression of offer utility on time.

The hyperparameters are fixed, because the regression estimators serve as baselines.
"""

from itertools import pairwise

import numpy as np

from convoy.jit import Matrix, Vector
from convoy.settings.cache import cache_by_size

#: The Matérn 3/2 kernel's length scale, and the standard deviations of signal and noise.
KERNEL_LENGTH_SCALE = 1.0
SIGNAL_STD = 0.05
NOISE_STD = 0.01
#: The number of time windows. The best offer of each window is one observation.
WINDOW_COUNT = 10
#: The prior mean is a line from the first window's best offer to this utility at the deadline.
PRIOR_FINAL_MEAN = 0.9


def _compute_covariance(row_times: Vector, column_times: Vector) -> Matrix:
    distance = np.sqrt(3) * np.abs(row_times[:, None] - column_times) / KERNEL_LENGTH_SCALE
    covariance: Matrix = SIGNAL_STD**2 * (1 + distance) * np.exp(-distance)
    return covariance


def fit_gaussian_process(observed_times: Vector, future_times: Vector) -> tuple[Matrix, Vector]:
    """Return a gain matrix and the predictive standard deviation at each of `future_times`.

    The posterior mean is the prior mean + gain @ (observations − their prior mean). Neither result
    depends on the observations, so one fit serves every run with the same deadline.
    """
    cross_covariance = _compute_covariance(future_times, observed_times)
    gain = np.linalg.solve(
        _compute_covariance(observed_times, observed_times)
        + NOISE_STD**2 * np.eye(len(observed_times)),
        cross_covariance.T,
    ).T
    variance = SIGNAL_STD**2 + NOISE_STD**2 - (gain * cross_covariance).sum(axis=1)
    return np.ascontiguousarray(gain, dtype=np.float64), np.sqrt(variance)


class WindowedRegression:
    """The precomputed terms of the regression, which depend only on `rounds`."""

    def __init__(self, rounds: int) -> None:
        edges = sorted({-(-window * rounds // WINDOW_COUNT) for window in range(WINDOW_COUNT + 1)})
        #: Maps the received offer count at a window's end to the count at its start.
        self.window_start_by_end = {
            window_end: window_start for window_start, window_end in pairwise(edges)
        }
        times = np.arange(1, rounds + 1) / (rounds + 1)
        window_centers = np.array(
            [times[window_start:window_end].mean() for window_start, window_end in pairwise(edges)]
        )
        self._fits = []
        for window_count, window_end in enumerate(edges[1:], 1):
            observed_times, future_times = window_centers[:window_count], times[window_end:]
            gain, standard_deviation = fit_gaussian_process(observed_times, future_times)
            # The prior mean, y₁ (1 − t) + PRIOR_FINAL_MEAN t, is linear in y₁, so its y₁ term
            # is added to the gain.
            offset = PRIOR_FINAL_MEAN * (future_times - gain @ observed_times)
            gain[:, 0] += 1 - future_times - gain @ (1 - observed_times)
            self._fits.append((gain, offset, standard_deviation))

    def predict_utilities(self, window_maxima: list[float]) -> tuple[Vector, Vector]:
        """Return μ and σ of each remaining offer, from each completed window's best utility."""
        gain, offset, standard_deviation = self._fits[len(window_maxima) - 1]
        return gain.dot(window_maxima) + offset, standard_deviation


@cache_by_size()
def get_windowed_regression(rounds: int) -> WindowedRegression:
    return WindowedRegression(rounds)
