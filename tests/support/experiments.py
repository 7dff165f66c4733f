"""Small experiment scenarios, and helpers that inspect their directories and processes."""

import sys
import time
from pathlib import Path

import psutil
import pytest

from convoy.scenario.plugins import PLUGIN_SOURCES
from convoy.scenario.registry import get_component_registry

RUN_SCRIPT_PATH = Path(__file__).parents[2] / "run.py"

#: A randomized acceptor. `delay_seconds` delays each run, so that a test can interrupt it.
PLUGIN_SOURCE = """
import time

import convoy


class NoisyThresholdAcceptor(convoy.NegotiatorAccept):
    name = "noisy-threshold"
    threshold: float = 0.7
    delay_seconds: float = 0.0

    def start(self, me):
        time.sleep(self.delay_seconds)
        self.sampled_threshold = self.threshold + self.rng.uniform(-0.1, 0.1)

    def accepts(self, me, offer):
        return me.utilities[offer] >= self.sampled_threshold
"""


def make_negotiation_document(accept="next", **overrides):
    negotiators = {
        "walker": {"offers": "random", "accept": "never"},
        "agent": {"offers": "linear", "accept": accept},
    }
    return {
        "repeats": 5,
        "rounds": 10,
        "domain": {"pie": True},
        "negotiators": negotiators,
    } | overrides


def write_text_file(path, text):
    path.write_text(text)
    return path


def snapshot_directory(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def wait_until(condition, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"condition is still false after {timeout_seconds} s"
        time.sleep(0.02)
    return value


def is_process_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def unregister_user_strategies():
    PLUGIN_SOURCES.clear()
    for classes_by_name in get_component_registry().values():
        for name in [
            name
            for name, component_class in classes_by_name.items()
            if not component_class.is_builtin()
        ]:
            del classes_by_name[name]


@pytest.fixture(autouse=True)
def isolated_registry(monkeypatch):
    """Remove the strategies that a test registers, and restore the registry afterwards."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
    saved_registry = {
        role: dict(classes_by_name) for role, classes_by_name in get_component_registry().items()
    }
    unregister_user_strategies()
    yield
    unregister_user_strategies()
    for role, classes_by_name in saved_registry.items():
        get_component_registry()[role].update(classes_by_name)
