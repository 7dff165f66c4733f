"""Benchmarks the runner and result storage: overhead, memory and parallel speedup."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import psutil
import tomli_w

import convoy
from benchmarks.timing import Measurement, measure_cpu_seconds, measure_negmas_round

RUN_PY = Path(__file__).parents[2] / "run.py"


class RejectAllAcceptor(convoy.NegotiatorAccept):
    def accepts(self, me: Any, offer: int) -> bool:
        return bool(me.utilities[offer] > 1)


def make_negotiation_document(
    repeats: int, rounds: int = 100, accept: Any = "next"
) -> dict[str, Any]:
    negotiator = {"offers": "boulware", "accept": accept}
    return {
        "repeats": repeats,
        "rounds": rounds,
        "domain": {"pie": True},
        "negotiators": {"A": negotiator, "B": negotiator},
    }


def collect_measurements() -> Iterator[Measurement]:
    convoy.run(make_negotiation_document(1))
    with TemporaryDirectory() as directory:
        for measure_group in (measure_overheads, measure_parallel_speedup, measure_memory_scaling):
            yield from measure_group(Path(directory))


def measure_total_cpu_seconds(job: Callable[[], object]) -> float:
    """Return the CPU time of `job` in this process and in its child processes."""
    initial_child_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return (
        measure_cpu_seconds(job)
        + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        - initial_child_seconds
    )


def measure_overheads(directory: Path) -> Iterator[Measurement]:
    measure_negmas_round(negotiation_count=1)
    rounds = float(convoy.run(make_negotiation_document(1))["offers"][0]) / 2
    costs = {}
    for run_count in (2_000, 20_000):
        job = partial(convoy.run, make_negotiation_document(run_count), directory / str(run_count))
        costs[run_count] = (
            measure_cpu_seconds(job),
            measure_cpu_seconds(job),
            measure_cpu_seconds(partial(convoy.load_results, job.args[1])),
        )
    storage_speedup = measure_negmas_round() / (costs[20_000][0] / 20_000 / rounds)
    yield Measurement(
        "Boulware rounds stored in a directory, per NegMAS round", storage_speedup, "×"
    )
    for name, base_value, scaled_value in zip(
        ("Running", "Resuming", "Loading"), *costs.values(), strict=True
    ):
        yield Measurement(f"{name} ten times the runs", scaled_value / base_value, "×")
    sweeps = [
        {"negotiators.A.cost": [index / 1e6 for index in range(count)]} for count in (200, 2000)
    ]
    base_value, scaled_value = (
        measure_cpu_seconds(
            partial(
                convoy.run,
                make_negotiation_document(1) | {"sweep": sweep},
                directory / f"sweep{index}",
            )
        )
        for index, sweep in enumerate(sweeps)
    )
    yield Measurement("Running ten times the sweep points", scaled_value / base_value, "×")
    startup_seconds, total_seconds = (
        measure_total_cpu_seconds(
            partial(convoy.run, make_negotiation_document(run_count, accept=RejectAllAcceptor))
        )
        for run_count in (1, 20_000)
    )
    yield Measurement("Starting a worker for a user's class", startup_seconds, "s")
    custom_class_speedup = measure_negmas_round() / (total_seconds / 20_000 / 100)
    yield Measurement(
        "Rounds of a user's class, including worker startup, per NegMAS round",
        custom_class_speedup,
        "×",
    )
    yield Measurement(
        "Checking a user's class",
        measure_total_cpu_seconds(partial(convoy.check_strategy, RejectAllAcceptor)),
        "s",
    )


def measure_parallel_speedup(directory: Path) -> Iterator[Measurement]:
    def measure_cpu_and_wall_seconds(workers: int) -> tuple[float, float]:
        job = partial(
            convoy.run, make_negotiation_document(80_000, 1000), mkdtemp(dir=directory), workers
        )
        start = time.perf_counter()
        return measure_total_cpu_seconds(job), time.perf_counter() - start

    trials = [
        (measure_cpu_and_wall_seconds(1)[1], *measure_cpu_and_wall_seconds(2)) for _ in range(5)
    ]
    speedups = [serial_seconds / parallel_seconds for serial_seconds, _, parallel_seconds in trials]
    title = f"Two workers against one (trials from {min(speedups):.2f} to {max(speedups):.2f})"
    yield Measurement(title, median(speedups), "×")
    yield Measurement(
        "CPU utilization of two workers, in cores",
        median(cpu_seconds / parallel_seconds for _, cpu_seconds, parallel_seconds in trials),
        "",
    )


def measure_memory_scaling(directory: Path) -> Iterator[Measurement]:
    base_value, scaled_value = (
        measure_peak_memory(directory, run_count) for run_count in (100_000, 1_000_000)
    )
    yield Measurement("Largest process of `convoy run`, 100,000 runs", base_value, "MB")
    yield Measurement("Largest process of `convoy run`, 1,000,000 runs", scaled_value, "MB")
    yield Measurement("Peak memory ratio at ten times the runs", scaled_value / base_value, "×")


def measure_peak_memory(directory: Path, run_count: int) -> float:
    """Return the peak RSS in MB of the command or any worker, sampled at 100 Hz."""
    (scenario_path := directory / f"{run_count}.toml").write_text(
        tomli_w.dumps(make_negotiation_document(run_count, rounds=5))
    )
    command = [sys.executable, str(RUN_PY), "run", str(scenario_path), "--workers", "2"]
    peak_bytes = 0
    with psutil.Popen(command, cwd=directory, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                resident_sizes = [
                    sampled_process.memory_info().rss
                    for sampled_process in (process, *process.children())
                ]
                peak_bytes = max(peak_bytes, *resident_sizes)
            time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak_bytes / 1e6
