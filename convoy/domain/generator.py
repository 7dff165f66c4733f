"""Generates random domains with a requested size and opposition."""

import numpy as np

from convoy.domain.pareto import OutcomeSpace
from convoy.settings.cache import cache_by_size
from convoy.settings.domain import Domain, Issue, Profile, build_additive_profile
from convoy.settings.errors import InputError
from convoy.settings.seeding import derive_seed

#: The maximum difference between the generated and the requested opposition.
OPPOSITION_TOLERANCE = 0.01
MAX_GENERATION_ATTEMPTS = 40
TARGET_VALUES_PER_ISSUE = 8


@cache_by_size()
def generate_domain(size: int, opposition: float = 0.3, seed: int = 0) -> tuple[Profile, Profile]:
    """Return two additive profiles over exactly `size` outcomes, each with maximum utility 1."""
    rng = np.random.default_rng(derive_seed((seed, "domain", size)))
    nearest_opposition = np.inf
    for _ in range(MAX_GENERATION_ATTEMPTS):
        profile_parameters = _ProfileParameters(_sample_domain(size, rng), rng)
        low, high = 0.0, 1.0
        for _ in range(12):
            conflict = (low + high) / 2
            profiles = profile_parameters.build_profiles(conflict)
            actual_opposition = OutcomeSpace(*profiles).opposition
            if abs(actual_opposition - opposition) <= OPPOSITION_TOLERANCE:
                return profiles
            nearest_opposition = (
                actual_opposition
                if abs(actual_opposition - opposition) < abs(nearest_opposition - opposition)
                else nearest_opposition
            )
            low, high = (conflict, high) if actual_opposition < opposition else (low, conflict)
    raise InputError(
        f"no domain of {size:,} outcomes was found with opposition {opposition:g}; "
        f"the nearest opposition was {nearest_opposition:.2f}; use that value or another size"
    )


def _compute_prime_factors(number: int) -> list[int]:
    factors, factor = [], 2
    while factor * factor <= number:
        if number % factor:
            factor += 1
        else:
            factors.append(factor)
            number //= factor
    return [*factors, number]


def _sample_domain(size: int, rng: np.random.Generator) -> Domain:
    value_counts: list[int] = []
    for factor in rng.permutation(_compute_prime_factors(size)).tolist():
        eligible_indices = [
            index
            for index, value_count in enumerate(value_counts)
            if value_count * factor <= TARGET_VALUES_PER_ISSUE
        ]
        if eligible_indices and rng.random() < 0.8:
            value_counts[eligible_indices[0]] *= factor
        else:
            value_counts.append(factor)
    issues = (
        Issue(f"issue {index}", range(1, value_count + 1))
        for index, value_count in enumerate(value_counts, 1)
    )
    return Domain("generated", tuple(issues), max_value_count=size)


class _ProfileParameters:
    """The random parameters of a pair of profiles."""

    def __init__(self, domain: Domain, rng: np.random.Generator) -> None:
        self.domain = domain
        self.weights = rng.dirichlet(np.full(len(domain.issues), 2.0), size=2)
        self.raw_evaluations = [rng.random((2, len(issue.values))) for issue in domain.issues]
        self.min_evaluations = rng.uniform(0, 0.4, (len(domain.issues), 2, 1))

    def build_profiles(self, conflict: float) -> tuple[Profile, Profile]:
        """Return profiles that range from aligned (`conflict` = 0) to opposed (`conflict` = 1)."""
        # A correlation of -1 would make every outcome Pareto-optimal, so the limit is -0.8.
        correlation = max(1 - 3 * conflict, -0.8)
        # Above conflict = 0.5, an exponent lowers the utility of compromises for both profiles.
        log_exponent = max(conflict - 0.5, 0) * 2
        independence = 1 - abs(correlation)
        weights = (
            self.weights[0],
            independence * self.weights[1] + abs(correlation) * self.weights[0],
        )
        evaluations = []
        for (first_raw, second_raw), min_evaluation in zip(
            self.raw_evaluations, self.min_evaluations, strict=True
        ):
            evaluation_pair = np.array(
                [first_raw, independence * second_raw + correlation * first_raw]
            )
            evaluation_pair = (
                evaluation_pair - evaluation_pair.min(axis=1, keepdims=True)
            ) / np.ptp(evaluation_pair, axis=1, keepdims=True)
            min_evaluation = min_evaluation * (1 - log_exponent)
            evaluations.append(
                min_evaluation + (1 - min_evaluation) * evaluation_pair ** (10**log_exponent)
            )
        first_profile, second_profile = (
            build_additive_profile(
                self.domain,
                zip(
                    weights[profile_index],
                    [evaluation_pair[profile_index] for evaluation_pair in evaluations],
                    strict=True,
                ),
            )
            for profile_index in (0, 1)
        )
        return first_profile, second_profile
