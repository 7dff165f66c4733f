"""Random `[domain]` tables that vary more than those of `domain.generate`."""

import math
from typing import Any

import numpy as np

AGENT_NAMES = ("opener", "responder")
MAX_ISSUE_COUNT = 8


def sample_domain(seed: int, max_size: int) -> dict[str, Any]:
    """Return a domain of 3 to `max_size` outcomes, with skewed weights and random opposition."""
    rng = np.random.default_rng(seed)
    value_counts = _sample_value_counts(rng, max_size)
    concentration = rng.choice([1.0, 3.0, 8.0])
    weights = rng.dirichlet(np.full(len(value_counts), concentration), size=2) + 0.01
    opposition_probability, max_floor = rng.uniform(0.2, 1.0), rng.choice([0.1, 0.4, 0.4, 0.7])
    issues = {}
    for index, value_count in enumerate(value_counts):
        is_opposed = rng.random() < opposition_probability or len(value_counts) <= 2
        if rng.random() < 0.2:
            evaluations = np.tile(np.linspace(0, 1, value_count), (2, 1))
            evaluations[1] = 1 - evaluations[0] if is_opposed else evaluations[0]
        else:
            evaluations = rng.random((2, value_count))
            evaluations[1] -= is_opposed * rng.uniform(0.3, 2) * evaluations[0]
            evaluations -= evaluations.min(axis=1, keepdims=True)
            evaluations /= evaluations.max(axis=1, keepdims=True)
            evaluations **= math.exp(rng.normal(0.1, 0.4))
        floors = rng.uniform(0, max_floor, (2, 1))
        evaluations = floors + (1 - floors) * evaluations
        issues[f"issue {index + 1}"] = {
            "values": [f"value {value + 1}" for value in range(value_count)],
            "weights": dict(zip(AGENT_NAMES, weights[:, index].tolist(), strict=True)),
            "evaluations": dict(zip(AGENT_NAMES, evaluations.tolist(), strict=True)),
        }
    return {"issues": issues}


def _sample_value_counts(rng: np.random.Generator, max_size: int) -> list[int]:
    while True:
        issue_count = rng.integers(1, MAX_ISSUE_COUNT + 1)
        max_value_count = rng.choice([4, 5, 7, 9]) if issue_count > 1 else 14
        value_counts: list[int] = rng.integers(2, max_value_count + 1, issue_count).tolist()
        if 3 <= math.prod(value_counts) <= max_size:
            return value_counts
