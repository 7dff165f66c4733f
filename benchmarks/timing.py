"""Single-core CPU timing, interleaved with the NegMAS baseline."""

import gc
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

#: Third-party domains and maps, and the scenario files that the benchmarks use.
SHARED_DIRECTORY = Path(__file__).parents[2] / "shared"
ENGLAND_ZIMBABWE_DIRECTORY = SHARED_DIRECTORY / "data/genius/2010/EnglandZimbabwe"


class Measurement(NamedTuple):
    name: str
    value: float
    unit: str


def measure_cpu_seconds(job: Callable[[], object]) -> float:
    """Return the CPU time of `job`, which depends less on system load than wall-clock time."""
    gc.collect()
    start = time.process_time()
    job()
    return time.process_time() - start


@cache
def _load_negmas_scenario(directory: Path) -> Any:
    from negmas import Scenario

    return Scenario.from_genius_folder(directory, ignore_discount=True)


def measure_negmas_round(
    directory: Path = ENGLAND_ZIMBABWE_DIRECTORY,
    profile_names: tuple[str, str] = ("England", "Zimbabwe"),
    negotiation_count: int = 10,
) -> float:
    """Return the CPU seconds per round of two `AspirationNegotiator`s with `n_steps=100`."""
    from negmas import AspirationNegotiator, SAOMechanism

    scenario = _load_negmas_scenario(directory)
    ufuns = [ufun for ufun in scenario.ufuns if ufun.name in profile_names]
    round_counts = []

    def run_negotiations() -> None:
        for _ in range(negotiation_count):
            mechanism = SAOMechanism(outcome_space=scenario.outcome_space, n_steps=100)
            for ufun in ufuns:
                mechanism.add(AspirationNegotiator(), ufun=ufun)
            round_counts.append(mechanism.run().step)

    return measure_cpu_seconds(run_negotiations) / sum(round_counts)


def measure_in_negmas_rounds(
    job: Callable[[], object], operation_count: float, trial_count: int = 5
) -> float:
    """Return the median cost of one of `job`'s operations in NegMAS rounds, after a warm-up."""
    job()
    measure_negmas_round(negotiation_count=1)
    return median(
        measure_cpu_seconds(job) / operation_count / measure_negmas_round()
        for _ in range(trial_count)
    )
