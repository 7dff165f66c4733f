"""Synthetic domains that vary in size, structure and opposition as hand-written domains do."""

import math

import numpy as np
from numpy.random import Generator

from convoy.jit import Matrix
from convoy.settings.domain import Domain, Issue, Profile, build_additive_profile

MAX_TRAINING_OUTCOME_COUNT = 400_000
ISSUE_COUNT_PROBABILITIES = np.array([10, 7, 17, 18, 18, 15, 8, 5, 1, 1]) / 100
VALUE_COUNT_PROBABILITIES = np.array([12, 22, 25, 20, 8, 5, 3, 2, 3]) / 100


def _sample_issue_sizes(rng: Generator) -> list[int]:
    issue_count = 1 + rng.choice(len(ISSUE_COUNT_PROBABILITIES), p=ISSUE_COUNT_PROBABILITIES)
    if issue_count == 1:
        return [int(rng.integers(2, 13) if rng.random() < 0.6 else 10 ** rng.uniform(1, 5.2))]
    while True:
        issue_sizes = 2 + rng.choice(
            len(VALUE_COUNT_PROBABILITIES), issue_count, p=VALUE_COUNT_PROBABILITIES
        )
        if rng.random() < 0.15:
            issue_sizes[:] = issue_sizes[0]
        elif rng.random() < 0.08:
            issue_sizes[0] = rng.integers(10, 60)
        if math.prod(issue_sizes.tolist()) <= MAX_TRAINING_OUTCOME_COUNT:
            return [int(size) for size in issue_sizes]


def _sample_evaluations(
    rng: Generator, value_count: int, correlation: float, shape_parameters: Matrix
) -> Matrix:
    """Return one row of evaluations per negotiator, each with a maximum of 1."""
    base_noise, independent_noise = rng.standard_normal((2, value_count))
    latent_scores = np.array(
        [base_noise, correlation * base_noise + math.sqrt(1 - correlation**2) * independent_noise]
    )
    even_probability, min_evaluation, exponent, resolution = shape_parameters.T[:, :, None]
    ranks = latent_scores.argsort().argsort() / (value_count - 1)
    random_scores = np.take_along_axis(
        np.sort(rng.random((2, value_count))), latent_scores.argsort().argsort(), 1
    )
    raw_scores = np.where(rng.random() < even_probability, ranks, random_scores) ** exponent
    values = min_evaluation + (1 - min_evaluation) * raw_scores / raw_scores.max(
        axis=1, keepdims=True
    )
    rounded_values: Matrix = np.ceil(values * resolution - 1e-9) / resolution
    return rounded_values


def _sample_shape_parameters(rng: Generator) -> list[float]:
    """Sample the probability of even spacing, the minimum, the exponent and the resolution."""
    return [
        (0.0, 0.5, 1.0)[rng.integers(3)],
        (0.0, rng.uniform(0, 0.35), rng.uniform(0, 0.35), rng.uniform(0, 0.7))[rng.integers(4)],
        1.0 if rng.random() < 0.5 else math.exp(rng.normal(0.2, 0.55)),
        (5, 10, 10, 20, 100, 1e6, 1e6, 1e6)[rng.integers(8)],
    ]


def _sample_correlations(rng: Generator, issue_count: int) -> list[float]:
    """Sample each issue's preference correlation, from −1 (opposite rankings) to 1 (identical)."""
    mixture_draw = rng.random()
    if mixture_draw < 0.2:
        return [0.0] * issue_count
    if mixture_draw < 0.35:
        return [-1.0 if rng.random() < 0.6 else rng.uniform(-1, -0.6)] * issue_count
    if mixture_draw < 0.6:
        return [
            float(correlation)
            for correlation in np.clip(rng.normal(rng.uniform(-0.9, 0.7), 0.4, issue_count), -1, 1)
        ]
    probabilities = rng.dirichlet([1.5, 1.5, 0.8])
    return [
        float(correlation)
        for correlation in rng.choice([-1.0, 0.0, 1.0], issue_count, p=probabilities)
    ]


def sample_profiles(rng: Generator) -> tuple[Profile, Profile]:
    issue_sizes = _sample_issue_sizes(rng)
    domain = Domain(
        "synthetic", tuple(Issue(str(index), range(size)) for index, size in enumerate(issue_sizes))
    )
    shape_parameters = np.array(
        [_sample_shape_parameters(rng)] * 2
        if rng.random() < 0.6
        else [_sample_shape_parameters(rng), _sample_shape_parameters(rng)]
    )
    correlations = _sample_correlations(rng, len(issue_sizes))
    if len(issue_sizes) == 1 and rng.random() < 0.5:  # a single issue is usually zero-sum
        correlations = [-1.0]
    if issue_sizes[0] > 100 and rng.random() < 0.6:  # split the pie
        shape_parameters[:], correlations = (1, 0, 1, 1e6), [-1.0]
    evaluations = [
        _sample_evaluations(rng, *issue, shape_parameters)
        for issue in zip(issue_sizes, correlations, strict=True)
    ]
    weights = rng.dirichlet(np.full(len(issue_sizes), 10 ** rng.uniform(0.1, 1.2)), 2)
    if rng.random() < 0.15:
        weights[1] = weights[0]
    first_profile, second_profile = (
        build_additive_profile(
            domain,
            zip(
                weights[negotiator_index],
                [issue_evaluations[negotiator_index] for issue_evaluations in evaluations],
                strict=True,
            ),
        )
        for negotiator_index in (0, 1)
    )
    return first_profile, second_profile
