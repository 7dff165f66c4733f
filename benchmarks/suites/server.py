"""Benchmarks the visual server's frame rate and latency in Chromium."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomli_w

from benchmarks.timing import Measurement
from convoy import load_scenario
from tests.support.browser import BrowserTab, launch_chromium, start_server

#: Starts playback and returns the rate of painted frames in which the map changed. Counting ends
#: at step `stepCount`, when playback stops, or when no map element matches `selector`.
FRAME_COUNTER_SCRIPT = """([stepCount, selector]) => new Promise(resolve => {
    const controls = document.querySelector(".playback-controls");
    const map = document.querySelector(".map .marks");
    let hasChanged = false, frameCount = 0, startTime;
    new MutationObserver(() => hasChanged = true).observe(map, {childList: true});
    function countFrame(time) {
        const element = map.querySelector(selector);
        if (hasChanged && element) startTime ? frameCount++ : startTime = time;
        hasChanged = false;
        const isStopped = !element || controls.dataset.busy === "false";
        if (controls.dataset.step >= stepCount || (startTime && isStopped)) {
            resolve(1000 * frameCount / (time - startTime));
        } else {
            requestAnimationFrame(countFrame);
        }
    }
    controls.querySelector(".play").click();
    requestAnimationFrame(countFrame);
})"""


def make_particle_filter_document(particle_count: int) -> dict[str, Any]:
    """B concedes so slowly that A's particles stay on the map for dozens of steps."""
    forest = {"terrain": "forest", "polygon": [[200, 25], [400, 25], [400, 375], [200, 375]]}
    pf_config = {"name": "pf", "particles": particle_count, "threshold": 0}
    traveller_a = {
        "source": [90, 130],
        "destination": [510, 170],
        "offers": pf_config,
        "selfishness": 0,
    }
    slow_mcs_config = {"name": "mcs", "pace": 0.1}
    traveller_b = {
        "source": [70, 280],
        "destination": [520, 260],
        "offers": slow_mcs_config,
        "selfishness": 0.9,
    }
    map_table = {"size": [600, 400], "obstacles": [forest]}
    return {"turn": 0.05, "map": map_table, "travellers": {"A": traveller_a, "B": traveller_b}}


def make_negotiation_document(rounds: int) -> dict[str, Any]:
    negotiators = {"buyer": {}, "seller": {}}
    return {
        "rounds": rounds,
        "domain": {"generate": {"size": 50 * rounds}},
        "negotiators": negotiators,
    }


def measure_frame_rate(tab: BrowserTab, step_count: int, selector: str) -> float:
    """Measure an unrecorded run, to include model steps. Frames must match `selector`."""
    tab.set_speed(20)
    tab.click_button("Step")
    tab.wait_for_step(1)
    frame_rate = float(tab.page.evaluate(FRAME_COUNTER_SCRIPT, [step_count, selector]))
    tab.click_button("Reset")
    tab.wait_for_step(0)
    return frame_rate


def measure_seek_to_end(tab: BrowserTab) -> float:
    start = time.perf_counter()
    tab.click_button("Jump to the end")
    tab.read_results()
    elapsed_seconds = time.perf_counter() - start
    tab.click_button("Reset")
    tab.wait_for_step(0)
    return elapsed_seconds


def collect_measurements() -> Iterator[Measurement]:
    cases = [
        (
            "two travellers with 200 particles",
            make_particle_filter_document(200),
            100,
            ".particles",
        ),
        (
            "two travellers with 2,000 particles",
            make_particle_filter_document(2000),
            100,
            ".particles",
        ),
        ("a crowd of 1,000", 1000, 100, ".traveller"),
        ("a crowd of 10,000", 10_000, 20, ".traveller"),
        ("negotiators with 100 rounds", make_negotiation_document(100), 100, "path"),
        ("negotiators with 1,000 rounds", make_negotiation_document(1000), 100, "path"),
    ]
    with tempfile.TemporaryDirectory() as temporary_directory, launch_chromium() as context:
        scenario_path = Path(temporary_directory, "case.toml")
        scenario_path.write_text(tomli_w.dumps(make_particle_filter_document(200)))
        start = time.perf_counter()
        with start_server(Path(temporary_directory), scenario_path) as server:
            tab = BrowserTab(context, server.url)
            yield Measurement(
                "From the command to the first frame", time.perf_counter() - start, "s"
            )
            measure_seek_to_end(tab)  # Warm-up: compiles the particle filter's kernels.
            for name, document_or_crowd_size, step_count, selector in cases:
                tab.page.close()
                scenario_path.write_text(
                    tomli_w.dumps(
                        _make_crowd_document(document_or_crowd_size)
                        if isinstance(document_or_crowd_size, int)
                        else document_or_crowd_size
                    )
                )
                tab = BrowserTab(context, server.url)
                frame_rate = measure_frame_rate(tab, step_count, selector)
                yield Measurement(f"Play, {name} (20 requested)", frame_rate, "frames/s")
                yield Measurement(f"Jump to the end, {name}", measure_seek_to_end(tab), "s")


def _make_crowd_document(traveller_count: int) -> dict[str, Any]:
    return dict(load_scenario("crowd", {"travellers.hikers.count": traveller_count}).document)
