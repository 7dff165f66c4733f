"""Benchmarks statistics, reports and replays."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import convoy
from benchmarks.timing import Measurement, measure_cpu_seconds
from convoy.cli import main
from convoy.experiment.api import run_to_directory
from convoy.experiment.options import ExecutionOptions

#: A child's `ru_maxrss` includes the parent's peak, so the child reads `VmHWM` instead.
PEAK_MEMORY_SCRIPT = """
import sys, convoy
convoy.write_report(sys.argv[1])
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def make_sweep_document(repeats: int, point_count: int = 10) -> dict[str, Any]:
    return {
        "repeats": repeats,
        "rounds": 1,
        "domain": {"pie": True},
        "negotiators": {"A": {"offers": "random", "accept": "never"}, "B": {"offers": "random"}},
        "sweep": {
            "negotiators.B.accept": ["next", "never"],
            "negotiators.B.reservation": [step / point_count for step in range(point_count // 2)],
        },
    }


def collect_measurements() -> Iterator[Measurement]:
    with TemporaryDirectory() as directory:
        for measure_group in (measure_statistics, measure_reports, measure_replays):
            yield from measure_group(Path(directory))


def build_scaling_measurements(
    name: str, base_seconds: float, scaled_seconds: float
) -> Iterator[Measurement]:
    yield Measurement(name, base_seconds, "s")
    yield Measurement(f"{name}, at ten times the size", scaled_seconds / base_seconds, "times")


def measure_statistics(directory: Path) -> Iterator[Measurement]:
    small_runs, large_runs = (
        convoy.run(make_sweep_document(repeats)) for repeats in (1000, 10_000)
    )
    group_columns = ["agent", "negotiators.B.reservation"]
    for name, compute_statistic in {
        "means": partial(convoy.means, by=group_columns),
        "rates": partial(convoy.rates, by=group_columns),
        "differences": partial(
            convoy.differences, between="negotiators.B.accept", by=group_columns
        ),
    }.items():
        compute_statistic(small_runs)
        durations = (
            median(measure_cpu_seconds(partial(compute_statistic, runs)) for _ in range(3))
            for runs in (small_runs, large_runs)
        )
        yield from build_scaling_measurements(f"{name} of 10,000 runs", *durations)
    tournaments = [
        convoy.run(convoy.load_scenario("tournament", {"repeats": repeats}))
        for repeats in (20, 200)
    ]
    convoy.ranking(tournaments[0])
    yield from build_scaling_measurements(
        "ranking", *(measure_cpu_seconds(partial(convoy.ranking, runs)) for runs in tournaments)
    )


def measure_reports(directory: Path) -> Iterator[Measurement]:
    def measure_report(repeats: int, point_count: int) -> float:
        output_directory = directory / f"{repeats}x{point_count}"

        run_to_directory(
            convoy.load_scenario(make_sweep_document(repeats, point_count)),
            output_directory,
            ExecutionOptions(),
        )
        return measure_cpu_seconds(partial(convoy.write_report, output_directory))

    measure_report(1, 10)
    yield from build_scaling_measurements(
        "report on 100,000 runs", measure_report(10_000, 10), measure_report(100_000, 10)
    )
    yield from build_scaling_measurements(
        "report on 500 sweep points", measure_report(5, 500), measure_report(5, 5000)
    )
    command = [sys.executable, "-c", PEAK_MEMORY_SCRIPT, str(directory / "100000x10")]
    peak_megabytes = int(subprocess.run(command, check=True, capture_output=True).stdout) / 1024
    yield Measurement("peak memory of a report on a million runs", peak_megabytes, "MB")


def measure_replays(directory: Path) -> Iterator[Measurement]:
    def measure_replay(name: str, key: str, size: int) -> float:
        output_directory = directory / f"{name}-{size}"
        scenario = convoy.load_scenario(name, {key: size, "sweep": {}, "repeats": 1})
        run_id = convoy.run(scenario, output_directory).run[0]
        with redirect_stdout(StringIO()):
            return measure_cpu_seconds(
                partial(main, ["replay", str(output_directory), run_id, "--animate"])
            )

    crowd_seconds = (
        measure_replay("crowd", "travellers.hikers.count", size) for size in (100, 1000)
    )
    yield from build_scaling_measurements("replay of 100 travellers, animated", *crowd_seconds)
    demo_seconds = (measure_replay("demo", "rounds", size) for size in (100, 1000))
    yield from build_scaling_measurements("replay of both games, animated", *demo_seconds)
