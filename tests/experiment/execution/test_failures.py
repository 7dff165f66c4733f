import shlex
from concurrent.futures import ThreadPoolExecutor

from pandas.testing import assert_frame_equal

import convoy
from convoy.experiment.execution.batch import Batch
from convoy.experiment.execution.job import Job
from convoy.experiment.execution.process_pool import WorkerProcess
from tests.support.experiments import isolated_registry, make_negotiation_document, write_text_file  # noqa: F401

FAULTY_PLUGIN_SOURCE = """
import ctypes, os, re, sys, time

import convoy
import convoy.experiment.execution.watchdog

convoy.experiment.execution.watchdog.FAULTHANDLER_GRACE_SECONDS = 2.5


def loop_forever():
    while True:
        pass


def ignore_interrupts():
    while True:
        try:
            time.sleep(100)
        except BaseException:
            pass


FAULTS = {
    "none": lambda: None,
    "raise": lambda: 1 / 0,
    "exit": sys.exit,
    "loop": loop_forever,
    "sleep": lambda: time.sleep(1000),
    "os_exit": lambda: os._exit(7),
    "crash": lambda: ctypes.string_at(0),
    "ignore_interrupts": ignore_interrupts,
    "hold_gil": lambda: ctypes.PyDLL(None).sleep(1000),
}


class FaultyAcceptor(convoy.NegotiatorAccept):
    name = "faulty"
    faults: tuple[str, ...] = ()

    def accepts(self, me, offer):
        print("stdout must not corrupt the response pipe", end="")
        repeat = self.seed_stream[1]
        if repeat < len(self.faults):
            FAULTS[self.faults[repeat]]()
        return me.utilities[offer] > 0.8
"""


def make_faulty_document(*faults):
    return make_negotiation_document({"name": "faulty", "faults": faults}, repeats=30)


def test_run_isolates_each_fault_to_one_run(tmp_path, caplog):
    convoy.load_plugin(plugin := write_text_file(tmp_path / "my plugin.py", FAULTY_PLUGIN_SOURCE))
    output_directory = tmp_path / "it's $here"
    scenario = make_faulty_document(
        "none", "raise", "exit", "os_exit", *["none"] * 20, "loop", "sleep"
    )
    rows = convoy.run(scenario, output_directory, time_limit=0.4).drop(columns="strategy")
    errors = rows.query("outcome == 'error' and agent == 'agent'").set_index("repeat")
    assert list(errors.index) == [1, 2, 3, 24, 25]
    assert '"raise": lambda: 1 / 0' in errors.error[1]
    assert "SystemExit" in errors.error[2]
    assert "ended with status 7" in errors.error[3]
    assert "in loop_forever" in errors.error[24]
    assert "time limit of 0.4 s" in errors.error[25]
    for run, error in zip(errors.run, errors.error, strict=True):
        command = shlex.split(error.rpartition("Replay command: ")[2])
        assert command == ["convoy", "replay", str(output_directory), run, "--plugin", str(plugin)]
    assert "5 runs failed" in caplog.text
    is_finished = rows.outcome != "error"
    expected = convoy.run(make_faulty_document(), workers=0).drop(columns="strategy")
    assert_frame_equal(
        rows[is_finished], expected[is_finished], check_dtype=False, check_exact=True
    )


def test_worker_reports_stack_on_crash_or_uninterruptible_hang(tmp_path):
    convoy.load_plugin(write_text_file(tmp_path / "plugin.py", FAULTY_PLUGIN_SOURCE))
    job = Job.from_points(
        convoy.load_scenario(make_faulty_document("crash", "ignore_interrupts", "hold_gil")).points,
        time_limit=0.2,
    )
    with ThreadPoolExecutor() as executor:
        crash, ignored_interrupt, gil_hang = executor.map(
            lambda repeat: WorkerProcess(job).run_batch(Batch([(0, repeat)])), range(3)
        )
    assert "Segmentation fault" in crash.reason
    assert "time limit of 0.2 s" in ignored_interrupt.reason
    assert "time limit of 0.2 s" in gil_hang.reason
    assert all("in accepts" in failure.reason for failure in (crash, ignored_interrupt, gil_hang))


def test_run_isolates_exception_raised_outside_a_turn():
    class LateFailureAcceptor(convoy.NegotiatorAccept):
        has_responded = False

        @property
        def clairvoyant(self):
            return self.has_responded and 1 / (self.seed_stream[1] - 3) == 0

        def accepts(self, me, offer):
            self.has_responded = True
            return True

    rows = convoy.run(make_negotiation_document(LateFailureAcceptor, repeats=20), workers=0)
    assert set(rows.query("outcome == 'error'")["repeat"]) == {3}
    assert "ZeroDivisionError" in rows.error[6]
