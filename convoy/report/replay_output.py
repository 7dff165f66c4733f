"""The output of a replay: its transcript, figures, animations and table of rows."""

from collections.abc import Iterator
from pathlib import Path

from convoy.experiment.replay import Replay
from convoy.report.crowd import MAX_LISTED_NAME_COUNT
from convoy.report.output_paths import open_output_directory, remove_figure
from convoy.report.plots.single_run import (
    animate_offer_history,
    animate_trajectories,
    create_offer_history_figure,
    create_outcome_space_figure,
    create_trajectory_figure,
)
from convoy.report.plots.style import save_figure
from convoy.report.table_format import ReportTable
from convoy.report.text import escape_control_characters
from convoy.scenario.domain_directory import DOMAIN_KEY

MISMATCH_TITLE_SUFFIX = " (differs from the stored run)"


def write_replay(replay: Replay, output_directory: Path, animate: bool = False) -> list[Path]:
    """Write the replay's files and return their paths.

    A failed game gets its transcript up to the failure, and no figure.
    """
    transcript_path = output_directory / "transcript.txt"
    with open_output_directory(output_directory):
        # An earlier replay may have written figures that this replay does not overwrite.
        for name in ("paths", "offers", "outcomes"):
            remove_figure(output_directory / name)
            (output_directory / f"{name}.gif").unlink(missing_ok=True)
        lines = (f"{escape_control_characters(line)}\n" for line in replay.transcript)
        transcript_path.write_text("".join(lines))
        return [transcript_path, *_write_figures(replay, output_directory, animate)]


def _write_figures(replay: Replay, directory: Path, animate: bool) -> Iterator[Path]:
    title_suffix = MISMATCH_TITLE_SUFFIX if replay.differences else ""
    for spatial_game in (game for game in replay.model.spatial_games if not game.error):
        figure = create_trajectory_figure([spatial_game], title_suffix)
        yield save_figure(figure, directory / "paths")
        if animate:
            yield animate_trajectories(spatial_game, directory / "paths.gif", title_suffix)
    for negotiation_game in (game for game in replay.model.negotiation_games if not game.error):
        figure = create_offer_history_figure(negotiation_game, title_suffix)
        yield save_figure(figure, directory / "offers")
        figure = create_outcome_space_figure(negotiation_game, title_suffix)
        yield save_figure(figure, directory / "outcomes")
        if animate:
            yield animate_offer_history(negotiation_game, directory / "offers.gif", title_suffix)


def build_replay_table(replay: Replay) -> ReportTable:
    columns = ["agent", "member", "strategy", "outcome", "reason", "offers", "utility", "saving"]
    frame = replay.model.results()[[*columns, "advantage"]].dropna(axis=1, how="all")
    if len(frame) > MAX_LISTED_NAME_COUNT:
        groups = frame.groupby(["strategy", "outcome", "reason"], dropna=False)
        means = groups[list(frame.filter(["offers", "utility", "saving"]))].mean().astype(float)
        frame = groups.size().to_frame("agents").join(means).reset_index()
        return ReportTable("rows", f"Run {replay.run.id}: means by outcome", frame)
    hidden_columns = [] if frame["member"].any() else ["member"]
    title = f"Run {replay.run.id}"
    if domain_name := replay.run.point.labels.get(DOMAIN_KEY):
        title += f", on {escape_control_characters(domain_name)}"
    return ReportTable("rows", title, frame, hidden_columns=hidden_columns)
