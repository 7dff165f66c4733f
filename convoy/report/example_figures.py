"""Figures of an experiment's first runs.

The figures are drawn when the experiment runs, because its strategies' code may be unavailable
later. A report includes a figure only if the digest in the PNG file matches the stored rows.
"""

import json
import logging
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, Final

from PIL import Image

from convoy.experiment.storage.reader import (
    FINISHED_PREFIX,
    Results,
    get_point_indices,
    read_rows,
    sort_rows,
)
from convoy.report.aggregation import NEGOTIATOR_KIND, TRAVELLER_KIND
from convoy.report.output_paths import FIGURES_DIRECTORY, remove_figure
from convoy.report.plots.style import save_figure
lazy from convoy.experiment.replay import Replay
lazy from convoy.report.plots.single_run import (
    create_offer_history_figure,
    create_trajectory_figure,
)

#: Each kind of agent -> the file stem of its figure.
EXAMPLE_FIGURE_NAMES: Final = {TRAVELLER_KIND: "paths", NEGOTIATOR_KIND: "offers"}
#: A sweep with one repeat and at most this many points gets a trajectory panel for every point.
MAX_PANEL_COUNT: Final = 6
#: The PNG text field that maps each drawn run's id to the digest of its rows.
_DIGEST_METADATA_KEY: Final = "Comment"

logger = logging.getLogger("convoy")


def write_example_figures(results: Results) -> None:
    """Replay the first runs and save their figures. This executes users' strategies."""
    stems = {
        kind: results.directory / FIGURES_DIRECTORY / name
        for kind, name in EXAMPLE_FIGURE_NAMES.items()
    }
    for stem in stems.values():
        remove_figure(stem)
    replays = _replay_first_runs(results)
    if spatial_games := [game for replay in replays for game in replay.model.spatial_games]:
        figure = create_trajectory_figure(spatial_games)
        save_figure(figure, stems[TRAVELLER_KIND], _build_digest_metadata(replays))
    if replays and (negotiation_games := replays[0].model.negotiation_games):
        figure = create_offer_history_figure(negotiation_games[0])
        save_figure(figure, stems[NEGOTIATOR_KIND], _build_digest_metadata(replays[:1]))


def find_example_figure(results: Results, kind: str) -> Path | None:
    """Return the path of `kind`'s figure, if the file exists and matches the stored rows."""
    path = results.directory / FIGURES_DIRECTORY / f"{EXAMPLE_FIGURE_NAMES[kind]}.png"
    with suppress(OSError, KeyError, TypeError, ValueError), Image.open(path) as image:
        digests = dict(json.loads(image.info[_DIGEST_METADATA_KEY]))
        if all(
            _hash_rows(results.read_run_rows(run_id).to_pylist()) == digest
            for run_id, digest in digests.items()
        ):
            return path
    return None


def _replay_first_runs(results: Results) -> list[Replay]:
    """Return the replays that reproduce their stored rows. A crowd gets only one replay."""
    replays = []
    for run_id in _find_first_run_ids(results):
        replay = Replay.from_run(results.run(run_id), results.read_run_rows(run_id).to_pylist())
        if replay.differences:
            logger.warning(
                "Run %s is not reproducible (%s), so its figure is skipped. A strategy must take "
                "its random numbers from self.rng and keep no state between runs.",
                run_id,
                replay.differences[0],
            )
            continue
        replays.append(replay)
        traveller_count = sum(len(game.agents) for game in replay.model.spatial_games)
        if not 0 < traveller_count <= MAX_PANEL_COUNT:
            break
    return replays


def _find_first_run_ids(results: Results) -> list[str]:
    """Return the first finished runs in sweep order, regardless of their order of completion."""
    points, repeat_count = results.manifest.points, results.manifest.repeats
    run_count = MAX_PANEL_COUNT if repeat_count == 1 and len(points) <= MAX_PANEL_COUNT else 1
    sort_keys: dict[str, tuple[int, int]] = {}
    for path in results.list_files(FINISHED_PREFIX):
        rows = read_rows(path, ["run", "repeat"]).group_by(["run", "repeat"]).aggregate([])
        rows = sort_rows(rows, points).slice(0, run_count)
        indices = zip(
            get_point_indices(rows, points).to_pylist(), rows["repeat"].to_pylist(), strict=True
        )
        sort_keys |= dict(zip(rows["run"].to_pylist(), indices, strict=True))
    return sorted(sort_keys, key=sort_keys.__getitem__)[:run_count]


def _build_digest_metadata(replays: Iterable[Replay]) -> dict[str, str]:
    digests = {replay.run.id: _hash_rows(replay.stored_rows) for replay in replays}
    return {_DIGEST_METADATA_KEY: json.dumps(digests)}


def _hash_rows(rows: list[dict[str, Any]]) -> str:
    return sha256(json.dumps(rows, sort_keys=True).encode()).hexdigest()
