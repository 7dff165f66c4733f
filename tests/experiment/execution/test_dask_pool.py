import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest
from pandas.testing import assert_frame_equal

import convoy
from convoy.experiment.execution import dask_pool
from convoy.experiment.execution.batch import Batch
from convoy.experiment.versions import get_engine_versions
from tests.support.experiments import (  # noqa: F401
    PLUGIN_SOURCE,
    is_process_alive,
    isolated_registry,
    make_negotiation_document,
    wait_until,
    write_text_file,
)

DOMAIN_TEMPLATE = """<negotiation_template><utility_space><objective name="root">
<issue index="1" name="price" type="discrete">{}</issue>
<weight index="1" value="1"/></objective></utility_space></negotiation_template>"""
LOOPBACK_ARGUMENTS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def build_profile_xml(evaluations):
    items = (
        f'<item index="{index}" value="p{index}" evaluation="{evaluation}"/>'
        for index, evaluation in enumerate(evaluations, 1)
    )
    return DOMAIN_TEMPLATE.format("".join(items))


@pytest.fixture
def dask_cluster(tmp_path):
    """The address of a loopback scheduler, and its two worker processes."""
    pytest.importorskip("distributed")
    (cluster_directory := tmp_path / "cluster").mkdir()
    with ExitStack() as stack:

        def start_dask_process(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK_ARGUMENTS]
            environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(cluster_directory)}
            process = subprocess.Popen(
                command, cwd=cluster_directory, env=environment, stderr=subprocess.DEVNULL
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return psutil.Process(process.pid)

        scheduler_file = cluster_directory / "scheduler.json"
        start_dask_process("scheduler", "--port", "0", "--scheduler-file", scheduler_file)
        wait_until(
            lambda: scheduler_file.exists() and scheduler_file.read_text().rstrip().endswith("}")
        )
        address = json.loads(scheduler_file.read_text())["address"]
        yield (
            address,
            [
                start_dask_process("worker", address, "--nthreads", "1", "--no-nanny")
                for _ in range(2)
            ],
        )


def test_run_rows_match_on_local_workers_and_cluster_with_killed_worker(tmp_path, dask_cluster):
    address, workers = dask_cluster
    files = {"d.xml": range(1, 31), "a.xml": range(1, 31), "b.xml": range(30, 0, -1)}
    paths = [
        write_text_file(tmp_path / name, build_profile_xml(evaluations))
        for name, evaluations in files.items()
    ]
    convoy.load_plugin(plugin := write_text_file(tmp_path / "plugin.py", PLUGIN_SOURCE))
    scenario = convoy.load_scenario(
        make_negotiation_document(
            {"name": "noisy-threshold", "delay_seconds": 0.01},
            repeats=150,
            domain={"file": paths[0], "profiles": paths[1:]},
            sweep={"negotiators.agent.accept.threshold": [0.6, 0.9]},
        )
    )
    for path in (*paths, plugin):
        path.unlink()
    with ThreadPoolExecutor() as executor:
        cluster_future = executor.submit(convoy.run, scenario, tmp_path / "out", scheduler=address)
        local_futures = [executor.submit(convoy.run, scenario, workers=count) for count in (1, 2)]
        orphan_processes = wait_until(lambda: cluster_future.done() or workers[0].children())
        wait_until(lambda: cluster_future.done() or any(tmp_path.glob("out/runs/*")))
        assert not cluster_future.done(), cluster_future.exception()
        workers[0].kill()
        rows = cluster_future.result()
    assert rows.error.isna().all()
    assert rows.utility.nunique() > 10
    for future in local_futures:
        assert_frame_equal(rows, future.result(), check_exact=True)
    wait_until(
        lambda: not any(map(is_process_alive, [*orphan_processes, *workers[1].children()])),
        timeout_seconds=30,
    )
    assert is_process_alive(workers[1])


def test_dask_worker_rejects_version_mismatch():
    with pytest.raises(
        convoy.InputError, match=r"numpy is .* on a Dask worker and 99 on the client"
    ):
        dask_pool._run_batch_on_dask_worker(
            None, get_engine_versions() | {"numpy": "99"}, Batch([])
        )


def test_run_reports_unreachable_scheduler(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(dask_pool, "CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        with pytest.raises(convoy.InputError, match="cannot connect"):
            convoy.run(
                make_negotiation_document(),
                scheduler=f"tcp://127.0.0.1:{unlistening_socket.getsockname()[1]}",
            )
