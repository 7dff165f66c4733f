"""Benchmarks the `adaptive` estimator: complete runs and cold compilation."""

import os
import subprocess
import sys
from collections.abc import Iterator
from tempfile import TemporaryDirectory

from benchmarks.suites.negotiators import (
    CONCEDER,
    GENIUS_DIRECTORY,
    count_rounds,
    make_negotiation_scenario,
    measure_run_cost,
)
from benchmarks.timing import Measurement
from convoy.studies.stopping.anac_domains import load_anac_domains
from convoy.studies.stopping.evaluation import make_stopping_agent

COMPILE_TIMING_SCRIPT = """
import time, convoy.bilateral.state, convoy.stopping.recurrence
convoy.thresholds([0, 1], 2)
start = time.process_time()
import convoy.bilateral.adaptive.value_function
print(time.process_time() - start)
"""


def measure_compile_seconds() -> float:
    with TemporaryDirectory() as cache_directory:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache_directory}
        command = [sys.executable, "-c", COMPILE_TIMING_SCRIPT]
        return float(subprocess.check_output(command, env=environment, stderr=subprocess.DEVNULL))


def collect_measurements() -> Iterator[Measurement]:
    for name, domain in load_anac_domains(GENIUS_DIRECTORY).items():
        scenario = make_negotiation_scenario(
            domain.domain_configs[0], CONCEDER, make_stopping_agent("adaptive"), 300
        )
        mean_round_count = count_rounds(scenario) / scenario.repeats
        title = f"A 100-round run with `adaptive` on {name} (mean length {mean_round_count:.0f})"
        yield Measurement(title, measure_run_cost(scenario), "NegMAS rounds")
    yield Measurement("Cold compilation of the kernels", measure_compile_seconds(), "s")
