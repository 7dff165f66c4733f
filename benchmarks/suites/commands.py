"""Benchmarks the wall-clock time of each command in a fresh installation."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from compileall import compile_dir
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp

from benchmarks.timing import ENGLAND_ZIMBABWE_DIRECTORY, SHARED_DIRECTORY, Measurement

REPOSITORY_ROOT = Path(__file__).parents[2]
MISSPELT_KEY_SCENARIO = "repeat = 3\n[domain]\npie = true\n[negotiators.A]\n[negotiators.B]\n"
STUDY_ARGUMENTS = (
    ["convoy"],
    ["convoy-agent"],
    ["stopping", "--no-finalists"],
    ["stopping", "--no-finalists", "--genius", str(SHARED_DIRECTORY / "data/genius")],
)


class Installation:
    """A copy of the package in the state after `pip install`: bytecode but no numba cache."""

    def __init__(self, root_directory: Path) -> None:
        self.root_directory, self.install_directory = root_directory, root_directory / "installed"
        for directory in ("convoy", "scenarios"):
            shutil.copytree(REPOSITORY_ROOT / directory, self.install_directory / directory)
        shutil.copy(REPOSITORY_ROOT / "run.py", self.install_directory)
        compile_dir(self.install_directory, quiet=1)

    def get_modification_times(self) -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in self.install_directory.rglob("*")}

    def time_command(
        self, *arguments: object, expected_status: int = 0, working_directory: str | None = None
    ) -> float:
        environment = {
            "NUMBA_CACHE_DIR": str(self.root_directory / "cache"),
            "PYTHONPATH": str(self.install_directory),
        }
        command = [sys.executable, self.install_directory / "run.py", *map(str, arguments)]
        start = time.perf_counter()
        process = subprocess.run(
            command,
            cwd=working_directory or mkdtemp(dir=self.root_directory),
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        if process.returncode != expected_status:
            raise RuntimeError(
                f"{command} exited with {process.returncode}, expected {expected_status}:\n"
                f"{process.stderr}"
            )
        return time.perf_counter() - start

    def measure_median_seconds(self, *arguments: object, expected_status: int = 0) -> float:
        return median(
            self.time_command(*arguments, expected_status=expected_status) for _ in range(5)
        )


def collect_measurements() -> Iterator[Measurement]:
    with TemporaryDirectory() as temporary_directory:
        installation = Installation(Path(temporary_directory))
        initial_times = installation.get_modification_times()
        (misspelt_path := Path(temporary_directory, "misspelt.toml")).write_text(
            MISSPELT_KEY_SCENARIO
        )
        yield Measurement("`--help`", installation.measure_median_seconds("--help"), "s")
        yield Measurement(
            "A misspelt key",
            installation.measure_median_seconds("run", misspelt_path, expected_status=2),
            "s",
        )
        yield Measurement("No command, with a cold cache", installation.time_command(), "s")
        yield Measurement("No command", installation.measure_median_seconds(), "s")
        yield Measurement("`list`", installation.measure_median_seconds("list"), "s")
        yield Measurement(
            "`inspect` of a scenario", installation.measure_median_seconds("inspect", "forest"), "s"
        )
        profile_path = ENGLAND_ZIMBABWE_DIRECTORY / "England.xml"
        yield Measurement(
            "`inspect` of a profile",
            installation.measure_median_seconds("inspect", profile_path),
            "s",
        )
        yield Measurement("`run forest`", installation.measure_median_seconds("run", "forest"), "s")
        installation.time_command(working_directory=temporary_directory)
        report_seconds = installation.measure_median_seconds(
            "report", Path(temporary_directory, "results/demo")
        )
        yield Measurement("`report` on the demo", report_seconds, "s")
        for study_arguments in STUDY_ARGUMENTS:
            title = f"`reproduce {' '.join(study_arguments[:3])}`"
            yield Measurement(title, installation.time_command("reproduce", *study_arguments), "s")
        changed_count = len(installation.get_modification_times().items() ^ initial_times.items())
        yield Measurement("Files written in the installation", changed_count, "")
