"""Experiments that are interrupted by signals or a full disk, and then resumed."""

import os
import random
import resource
import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest
import tomli_w
from pandas.testing import assert_frame_equal

import convoy
from tests.support.experiments import (  # noqa: F401
    PLUGIN_SOURCE,
    RUN_SCRIPT_PATH,
    is_process_alive,
    isolated_registry,
    make_negotiation_document,
    wait_until,
    write_text_file,
)

#: The number of SIGKILL interruptions. Increase it for a manual stress test.
KILL_COUNT = int(os.environ.get("CONVOY_KILLS", 2))
#: `DELAY_SECONDS` is set only for the subprocess, so that it is interrupted before it finishes.
SLOW_PLUGIN_SOURCE = PLUGIN_SOURCE.replace("import time", "import os, time").replace(
    "self.delay_seconds", 'float(os.environ.get("DELAY_SECONDS", 0))'
)


def count_stored_rows(directory):
    if not (directory / "runs").exists():
        return 0
    rows = pd.read_parquet(directory / "runs")
    assert rows.empty or not rows.duplicated(["run", "agent"]).any()
    return len(rows)


def test_resume_after_signals_matches_uninterrupted_run(tmp_path):
    scenario = make_negotiation_document(
        "noisy-threshold", repeats=1000 * (1 + KILL_COUNT), sweep={"rounds": [5, 10]}
    )
    write_text_file(tmp_path / "sweep.toml", tomli_w.dumps(scenario))
    plugin = write_text_file(tmp_path / "plugin.py", SLOW_PLUGIN_SOURCE)
    output_directory = tmp_path / "results/sweep"
    command = [
        sys.executable,
        RUN_SCRIPT_PATH,
        "run",
        "sweep.toml",
        "--plugin",
        plugin,
        "--workers",
        "2",
    ]
    delay_rng = random.Random(1)
    for signal_number in [signal.SIGINT] + [signal.SIGKILL] * KILL_COUNT:
        previous_count = count_stored_rows(output_directory)
        with subprocess.Popen(
            command,
            cwd=tmp_path,
            env=os.environ | {"DELAY_SECONDS": "0.01"},
            stderr=subprocess.PIPE,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            try:
                wait_until(
                    lambda previous_count=previous_count: (
                        count_stored_rows(output_directory) > previous_count
                    )
                )
                time.sleep(delay_rng.uniform(0, 1.5))
                workers = psutil.Process(process.pid).children()
            finally:
                os.killpg(process.pid, signal_number)
            assert workers
            wait_until(
                lambda workers=workers: not any(map(is_process_alive, workers)), timeout_seconds=20
            )
            message = process.stderr.read().decode()
        if signal_number == signal.SIGINT:
            assert process.returncode == 130
            assert "Run the same command to resume" in message
            assert "Traceback" not in message
    assert 0 < count_stored_rows(output_directory) < 4 * scenario["repeats"]
    convoy.load_plugin(plugin)
    resumed = convoy.run(scenario, output_directory, workers=0)
    assert_frame_equal(resumed, convoy.run(scenario, workers=0), check_exact=True)
    assert count_stored_rows(output_directory) == len(resumed)


def test_full_disk_preserves_stored_rows(tmp_path):
    convoy.run(make_negotiation_document(), tmp_path)
    extended_document = make_negotiation_document(repeats=3000)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        with pytest.raises(convoy.InputError, match=r"cannot write to output.*Free disk space"):
            convoy.run(extended_document, tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert count_stored_rows(tmp_path) == 10
    assert_frame_equal(
        convoy.run(extended_document, tmp_path), convoy.run(extended_document), check_exact=True
    )


def test_keyboard_interrupt_flushes_buffered_rows(tmp_path):
    class InterruptingAcceptor(convoy.NegotiatorAccept):
        def accepts(self, me, offer):
            if self.seed_stream[1] == 50:
                raise KeyboardInterrupt
            return True

    with pytest.raises(KeyboardInterrupt):
        convoy.run(
            make_negotiation_document(InterruptingAcceptor, repeats=100), tmp_path, workers=0
        )
    assert count_stored_rows(tmp_path) >= 2
