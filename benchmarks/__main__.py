"""Runs the named suites, or all of them, and prints a Markdown table."""

import os
import sys
from importlib import import_module

from benchmarks.timing import Measurement
from convoy.settings.discovery import list_submodules


def format_table_row(measurement: Measurement) -> str:
    value = f"{float(f'{measurement.value:.3g}'):,g}"
    return f"| {measurement.name} | {value} {measurement.unit} |"


def main() -> None:
    # Idle BLAS threads spin, and their CPU time would be added to the job under measurement.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    suite_names = list_submodules("benchmarks.suites")
    if unknown_names := set(sys.argv[1:]) - set(suite_names):
        sys.exit(f"unknown suite '{unknown_names.pop()}'; expected one of: {' '.join(suite_names)}")
    for suite_name in sys.argv[1:] or suite_names:
        print(f"\n### {suite_name}\n\n| Measurement | Value |\n|---|---|", flush=True)
        for measurement in import_module(f"benchmarks.suites.{suite_name}").collect_measurements():
            print(format_table_row(measurement), flush=True)


if __name__ == "__main__":
    main()
