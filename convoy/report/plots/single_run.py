"""Figures and GIF animations of single runs: trajectories, offer history and outcome space."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from convoy.report.plots.data.spatial import get_map_axis_labels, is_crowd
from convoy.report.plots.data.status import (
    STATUS_COLORS,
    find_status,
    format_crowd_totals,
    list_status_intervals,
)
from convoy.report.plots.negotiation import draw_negotiation_trace, draw_offer_history
from convoy.report.plots.style import (
    FIGURE_WIDTH_INCHES,
    apply_plot_style,
    create_subplots,
    escape_label,
    get_palette_color,
)
from convoy.report.plots.trajectories import add_marker_legend_entries, draw_trajectories
from convoy.report.sweep_keys import shorten_sweep_key
lazy from convoy.bilateral.game import NegotiationGame
lazy from convoy.protocol.game import Game
lazy from convoy.spatial.game import SpatialGame

MAX_LEGEND_ENTRY_COUNT, MAX_LEGEND_COLUMN_COUNT = 18, 6
ANIMATION_FRAME_COUNT = 60
FRAME_DURATION_MS, LAST_FRAME_DURATION_MS = 80, 1500


@apply_plot_style()
def create_trajectory_figure(games: Sequence[SpatialGame], title_suffix: str = "") -> Figure:
    """Return a figure with a trajectory panel for each of `games`."""
    column_count = min(len(games), 2)
    row_count = math.ceil(len(games) / column_count)
    left, bottom, right, top = games[0].map.bounds
    aspect_ratio = min(max((top - bottom) / (right - left), 0.2), 0.9)
    panel_height = aspect_ratio * (FIGURE_WIDTH_INCHES / column_count - 0.5)
    figure_size = FIGURE_WIDTH_INCHES, 0.5 + row_count * (panel_height + 0.8)
    figure, panels = create_subplots(row_count, column_count, figure_size)
    for axes, game in zip(panels, games, strict=False):
        draw_trajectories(axes, game, legend=False)
        add_marker_legend_entries(axes, game)
        x_label, y_label = get_map_axis_labels(game.map)
        axes.set(xlabel=x_label, ylabel=y_label)
        title = _format_game_title(game, 100 // column_count, title_suffix)
        if len(game.agents) > 2:
            title += f"\n{format_crowd_totals(game)}"
        axes.set_title(title, loc="left", size=8)
    for axes in panels[len(games) :]:
        axes.remove()
    _add_shared_legend(figure)
    return figure


@apply_plot_style()
def create_offer_history_figure(game: NegotiationGame, title_suffix: str = "") -> Figure:
    """Return a figure with an offer-history panel for each negotiator of `game`."""
    assert game.event_log is not None
    figure, panels = create_subplots(1, 2, (FIGURE_WIDTH_INCHES, 3.3))
    for axes, negotiator in zip(panels, game.agents, strict=True):
        draw_offer_history(axes, game.event_log, negotiator.label)
        axes.set_title(escape_label(negotiator.settings.strategy_label, 52), loc="left", size=8)
    figure.suptitle(_format_game_title(game, 100, title_suffix), size=8, x=0.01, ha="left")
    _add_shared_legend(figure)
    return figure


@apply_plot_style()
def create_outcome_space_figure(game: NegotiationGame, title_suffix: str = "") -> Figure:
    figure, (axes,) = create_subplots(size=(5.2, 5.4))
    draw_negotiation_trace(axes, game)
    axes.set_title(_format_game_title(game, 72, title_suffix), loc="left", size=8)
    return figure


def _format_game_title(game: Game, max_length: int, suffix: str) -> str:
    """Return a line with the sweep values that apply to `game`, and a line with its outcome."""
    excluded_prefix = "negotiators." if game.kind == "traveller" else "travellers."
    sweep_values = ", ".join(
        f"{shorten_sweep_key(key)} = {label}"
        for key, label in game.run.point.labels.items()
        if not key.startswith(excluded_prefix)
    )
    outcomes = [agent.outcome for agent in game.agents]
    summary = " and ".join(dict.fromkeys(outcomes))
    if len(outcomes) > 2:
        summary = f"{outcomes.count('deal'):,} of {len(outcomes):,} in convoys"
    lines = escape_label(sweep_values, max_length), f"run {game.run.id}: {summary}{suffix}"
    return "\n".join(filter(None, lines))


def _add_shared_legend(figure: Figure) -> None:
    handles_by_label: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        handles_by_label |= dict(zip(labels, handles, strict=True))
    labels = list(handles_by_label)[-MAX_LEGEND_ENTRY_COUNT:]
    row_count = max(math.ceil(len(labels) / MAX_LEGEND_COLUMN_COUNT), 1)
    figure.legend(
        [handles_by_label[label] for label in labels],
        labels,
        loc="outside lower center",
        ncols=math.ceil(len(labels) / row_count),
    )


@apply_plot_style()
def animate_trajectories(game: SpatialGame, path: Path, title_suffix: str = "") -> Path:
    """Write a GIF of the travellers' positions at uniform time intervals to `path`."""
    figure = create_trajectory_figure([game], title_suffix)
    (axes,) = figure.axes
    for collection in axes.collections:
        collection.set_alpha(0.12 if is_crowd(game) else 0.3)
    for line in axes.lines if is_crowd(game) else ():
        line.set_alpha(0.2)
    markers = _add_position_markers(axes, game)
    trajectories = list(map(game.get_trajectory, game.agents))
    status_intervals = list_status_intervals(game)
    time_label = axes.text(0.99, 0.015, "", transform=axes.transAxes, ha="right", va="bottom")
    end_time = game.last_arrival_time

    def update_artists(progress: float) -> None:
        time = progress * end_time
        positions = np.array([trajectory.get_position_at(time) for trajectory in trajectories])
        if is_crowd(game):
            keys = np.array([find_status(intervals, time) for intervals in status_intervals])
        else:
            keys = np.array([traveller.label for traveller in game.agents])
        for key, marker in markers.items():
            marker.set_data(positions[keys == key].T)
        time_label.set_text(f"time {time:.4g}")

    return _write_gif(figure, [*markers.values(), time_label], update_artists, path)


def _add_position_markers(axes: Axes, game: SpatialGame) -> dict[str, Line2D]:
    """Return an empty marker series for each status in a crowd, or else for each traveller."""
    styles: dict[str, tuple[str, float]]
    if is_crowd(game):
        size = 5 if len(game.agents) <= 300 else 3
        styles = {status: (color, size) for status, color in STATUS_COLORS.items()}
    else:
        styles = {
            traveller.label: (get_palette_color(index), max(12 - 4 * index, 7))
            for index, traveller in enumerate(game.agents)
        }
    return {
        key: axes.plot([], [], "o", color=color, ms=size, mec="white", mew=0.1 * size)[0]
        for key, (color, size) in styles.items()
    }


@apply_plot_style()
def animate_offer_history(game: NegotiationGame, path: Path, title_suffix: str = "") -> Path:
    """Write a GIF that adds the offers in round order to `path`."""
    figure = create_offer_history_figure(game, title_suffix)
    points_by_line = {
        line: np.array(line.get_xydata()) for axes in figure.axes for line in axes.lines
    }
    last_round = max((points[-1, 0] for points in points_by_line.values()), default=1)

    def update_artists(progress: float) -> None:
        for line, points in points_by_line.items():
            line.set_data(points[points[:, 0] <= progress * last_round].T)

    return _write_gif(figure, list(points_by_line), update_artists, path)


def _write_gif(
    figure: Figure,
    animated_artists: Sequence[Artist],
    update_artists: Callable[[float], None],
    path: Path,
) -> Path:
    """Render the background once, and blit `animated_artists` for each progress in [0, 1]."""
    figure.set_dpi(110)
    canvas: Any = FigureCanvasAgg(figure)
    for artist in animated_artists:
        artist.set_animated(True)
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)
    frames = []
    for progress in np.linspace(0, 1, ANIMATION_FRAME_COUNT):
        canvas.restore_region(background)
        update_artists(progress)
        for artist in animated_artists:
            figure.draw_artist(artist)
        frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    # Some colours occur only in the first frames, such as that of negotiating travellers.
    samples = np.vstack([np.asarray(frames[index]) for index in (0, len(frames) // 2, -1)])
    palette = Image.fromarray(samples).quantize(method=Image.Quantize.FASTOCTREE)
    frames = [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
    durations = [FRAME_DURATION_MS] * (len(frames) - 1) + [LAST_FRAME_DURATION_MS]
    frames[0].save(
        path, save_all=True, append_images=frames[1:], duration=durations, loop=0, optimize=False
    )
    return path
