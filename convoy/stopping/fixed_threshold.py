"""The baseline for optimal stopping: one constant threshold for the whole negotiation."""

from scipy.optimize import minimize_scalar


def compute_fixed_threshold_value(threshold: float, rounds: int) -> float:
    """Return the expected utility for `rounds` offers, each uniform on [0, 1] (equation 7)."""
    return (1 - threshold**rounds) * (threshold + 1) / 2


def find_best_fixed_threshold(rounds: int) -> float:
    optimum = minimize_scalar(
        lambda threshold: -compute_fixed_threshold_value(float(threshold), rounds),
        bounds=(0, 1),
        options={"xatol": 1e-10},
    )
    return float(optimum.x)
