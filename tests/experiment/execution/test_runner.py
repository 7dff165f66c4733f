import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import convoy
from convoy.experiment.execution import autoscaler, batch, process_pool
from convoy.experiment.execution.batch import Batch, BatchResult
from convoy.experiment.execution.batch_scheduler import BatchScheduler
from convoy.experiment.options import ExecutionOptions
from tests.support.experiments import isolated_registry, make_negotiation_document, write_text_file  # noqa: F401

SCRIPT = """
import functools
lazy from statistics import fmean

import convoy

print("the script ran")
BASE_THRESHOLD = 0.8

class ScriptAcceptor(convoy.NegotiatorAccept):
    @functools.cached_property
    def threshold(self):
        return fmean([BASE_THRESHOLD, self.rng.random()])

    def accepts(self, me, offer):
        return me.utilities[offer] > self.threshold

scenario = {scenario}
scenario["negotiators"]["agent"]["accept"] = ScriptAcceptor
rows = convoy.run(scenario, "out", workers=2)
assert rows.error.isna().all() and rows.equals(convoy.run(scenario, workers=0))
scenario["repeats"] += 1
assert len(convoy.run(scenario, "out", workers=0)) == len(rows) + 2
"""


@pytest.fixture
def worker_responses(monkeypatch):
    """The responses that worker processes have returned."""
    responses, run_batch = [], process_pool.WorkerProcess.run_batch

    def record_response(self, batch):
        responses.append(run_batch(self, batch))
        return responses[-1]

    monkeypatch.setattr(process_pool.WorkerProcess, "run_batch", record_response)
    return responses


def test_small_job_starts_no_worker(worker_responses):
    assert len(convoy.run(make_negotiation_document(repeats=100), workers=8)) == 200
    assert worker_responses == []


@pytest.fixture
def poll_autoscaler(monkeypatch):
    """A function that advances a fake clock, and returns the target worker count for 8 cores."""
    state = SimpleNamespace(seconds=0.0, completed_count=0)
    monkeypatch.setattr(autoscaler, "time", SimpleNamespace(monotonic=lambda: state.seconds))
    points = convoy.load_scenario(make_negotiation_document()).points
    scaler = autoscaler.WorkerAutoscaler(points, ExecutionOptions(8))

    def advance_clock(seconds, run_count, pending_count):
        state.seconds += seconds
        state.completed_count += run_count
        return scaler.update_worker_count(state.completed_count, pending_count)

    return advance_clock


@pytest.mark.parametrize(("pending_count", "expected"), [(100, 0), (500, 2), (10**6, 7)])
def test_autoscaler_scales_with_remaining_work(poll_autoscaler, pending_count, expected):
    for compile_seconds in (1, 30, 5):
        assert poll_autoscaler(compile_seconds, 0, pending_count) == 0
    worker_counts = [poll_autoscaler(0.03, 3, pending_count) for _ in range(60)]
    assert worker_counts[-1] == max(worker_counts) == expected


def test_autoscaler_starts_workers_during_long_first_run(poll_autoscaler):
    assert [poll_autoscaler(0.03, 0, 20) for _ in range(30)][-1] == 7


def test_run_rows_match_with_and_without_worker(worker_responses, monkeypatch):
    scenario = make_negotiation_document(
        repeats=300, sweep={"rounds": [5, 20], "channel.loss": [0, 0.2]}
    )
    expected = convoy.run(scenario)
    monkeypatch.setattr(autoscaler, "OUTLIER_COUNT", 0)
    monkeypatch.setattr(autoscaler, "POLL_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(autoscaler, "MIN_MEASUREMENT_SECONDS", 1e-9)
    monkeypatch.setattr(autoscaler, "WORKER_STARTUP_SECONDS", 1e-9)
    assert_frame_equal(convoy.run(scenario, workers=2), expected, check_exact=True)
    assert sum(response.decompress_result().finished_count for response in worker_responses) > 0


def test_compressed_result_round_trips_within_one_pipe_buffer():
    points = convoy.load_scenario(make_negotiation_document()).points
    result = batch.run_batch(points, Batch([(0, repeat) for repeat in range(500)]))
    response = batch.CompressedResult.from_result(result)
    assert response.decompress_result() == result
    assert len(response.data) < 2**16 < sum(table.nbytes for table in result.tables)


def test_script_class_runs_without_main_guard(tmp_path):
    script = write_text_file(
        tmp_path / "script.py", SCRIPT.format(scenario=make_negotiation_document())
    )
    process = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert (process.returncode, process.stdout, process.stderr) == (0, "the script ran\n", "")


def test_run_rejects_unpicklable_strategy(tmp_path):
    class UnpicklableAcceptor(convoy.NegotiatorAccept):
        lock = threading.Lock()

    with pytest.raises(convoy.InputError, match=r"cannot be sent.*separate module"):
        convoy.run(make_negotiation_document(UnpicklableAcceptor), tmp_path)


def test_isolated_component_gets_one_model_per_run():
    active_instances = []

    class IsolatedAcceptor(convoy.NegotiatorAccept):
        wrapped_distribution = "pytest"

        def start(self, me):
            active_instances.append(self)

        def accepts(self, me, offer):
            return active_instances == [self]

        def end(self, me, deal):
            active_instances.remove(self)

    assert set(
        convoy.run(make_negotiation_document(IsolatedAcceptor, repeats=40), workers=0).offers
    ) == {1}


def test_batch_timeout_requeues_unfinished_runs(monkeypatch):
    class SlowAcceptor(convoy.NegotiatorAccept):
        delay_seconds: float = 0

        def accepts(self, me, offer):
            time.sleep(self.delay_seconds)
            return len(me.received) == 3

    monkeypatch.setattr(batch, "MAX_BATCH_SECONDS", 0.03)
    scenario = make_negotiation_document(
        SlowAcceptor, repeats=17, sweep={"negotiators.agent.accept.delay_seconds": [0, 0.003]}
    )
    points = convoy.load_scenario(scenario).points
    assert batch.run_batch(points, Batch([(1, repeat) for repeat in range(17)])).finished_count == 0
    rows = convoy.run(scenario, workers=0)
    assert (len(rows), rows.run.nunique()) == (68, 34)


@pytest.mark.parametrize(("seconds_per_run", "expected_size"), [(10, 1), (0.01, 50), (1e-4, 4864)])
def test_batch_size_converges_to_target_duration(seconds_per_run, expected_size):
    scheduler = BatchScheduler(
        convoy.load_scenario(make_negotiation_document()).points, np.zeros((1, 100_000), bool)
    )
    for _ in range(6):
        next_batch = scheduler.pop_batch()
        scheduler.record_result(
            next_batch,
            BatchResult([], len(next_batch.run_keys), len(next_batch.run_keys) * seconds_per_run),
        )
    assert len(scheduler.pop_batch().run_keys) == expected_size


@pytest.mark.parametrize("option", [{"workers": -1}, {"workers": 10**6}, {"time_limit": np.nan}])
def test_run_rejects_invalid_option(option):
    with pytest.raises(convoy.InputError, match="is not allowed"):
        convoy.run(make_negotiation_document(), **option)
