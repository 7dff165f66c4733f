"""Matplotlib plots of a map and of the trajectories of a spatial game."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from convoy.report.plots.data.spatial import (
    build_terrain_layers,
    find_convoy_route,
    find_solo_route,
    get_map_axis_labels,
    is_crowd,
    locate_lost_messages,
    slice_trajectory,
)
from convoy.report.plots.data.status import (
    STATUS_COLORS,
    STATUS_IN_CONVOY,
    STATUS_JOINING,
    STATUS_NEGOTIATING,
    STATUS_SOLO,
    list_savings,
    list_status_intervals,
)
from convoy.report.plots.style import (
    DEAL_COLOR,
    MAP_BACKGROUND_COLOR,
    MUTED_COLOR,
    PALETTE,
    TEXT_COLOR,
    apply_plot_style,
    escape_label,
    get_palette_color,
)
lazy from convoy.settings.games import Point
lazy from convoy.spatial.game import SpatialGame
lazy from convoy.spatial.trip_sampling import Trip
lazy from convoy.terrain.map import Map

#: The line width and opacity of each status in a crowd of 200, in drawing order.
_CROWD_LINE_STYLES = {
    STATUS_SOLO: (0.35, 0.45),
    STATUS_IN_CONVOY: (0.9, 0.7),
    STATUS_JOINING: (0.7, 0.8),
    STATUS_NEGOTIATING: (0.9, 0.9),
}


@apply_plot_style()
def draw_map(axes: Axes, terrain_map: Map) -> None:
    """Draw the forests and walls to scale, with the map bounds as the axis limits."""
    for layer in build_terrain_layers(terrain_map):
        path = Path.make_compound_path(*(Path(ring, closed=True) for ring in layer.rings))
        axes.add_artist(PathPatch(path, fc=layer.fill_color, ec=layer.edge_color, lw=0.7, zorder=1))
    left, bottom, right, top = terrain_map.bounds
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", facecolor=MAP_BACKGROUND_COLOR)
    axes.grid(False)
    axes.spines[:].set_visible(True)
    axes.locator_params(nbins=6)
    if terrain_map.settings.projection:
        x_label, y_label = get_map_axis_labels(terrain_map)
        axes.set(xlabel=x_label, ylabel=y_label)


@apply_plot_style()
def draw_trajectories(axes: Axes, game: SpatialGame, *, legend: bool = True) -> None:
    """Draw the map and each traveller's trajectory. The model of `game` must have finished.

    With `legend=False` the artists keep their labels, for a figure-level legend.
    """
    draw_map(axes, game.map)
    if is_crowd(game):
        _draw_crowd(axes, game)
    else:
        _draw_individuals(axes, game)
    if legend:
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=6, columnspacing=1.2)


def _draw_individuals(axes: Axes, game: SpatialGame) -> None:
    for index, traveller in enumerate(game.agents):
        # Widths decrease, so that the overlapping trajectories of partners both remain visible.
        width, color = max(2.2 - 0.8 * index, 1.0), get_palette_color(index)
        polylines = [game.get_trajectory(traveller).points]
        _draw_polylines(axes, polylines, escape_label(traveller.label), color, width, 1, zorder=4)
        _draw_endpoints(axes, traveller.trip, color)
    deals = dict.fromkeys(agent.deal for agent in game.agents if agent.deal and agent.is_confirmed)
    convoy_routes = [find_convoy_route(game, deal) for deal in deals]
    solo_routes = [find_solo_route(game, traveller) for traveller in game.agents]
    _draw_polylines(axes, solo_routes, "solo route", TEXT_COLOR, 0.7, ls=(0, (2, 3)), zorder=2)
    _draw_polylines(axes, convoy_routes, "in convoy", DEAL_COLOR, 7, zorder=3, capstyle="round")
    _draw_negotiation_markers(axes, game)


def _draw_crowd(axes: Axes, game: SpatialGame) -> None:
    """Draw trajectories coloured by status, from a dot at the source to an arrowhead."""
    # Lines and markers shrink as the crowd grows, which keeps their total area about constant.
    scale = min(max((200 / len(game.agents)) ** 0.4, 0.4), 1.8)
    polylines_by_status = defaultdict(list)
    for traveller, intervals in zip(game.agents, list_status_intervals(game), strict=True):
        for start_time, end_time, status in intervals:
            polylines_by_status[status].append(
                slice_trajectory(game, traveller, start_time, end_time)
            )
    for status, (width, alpha) in _CROWD_LINE_STYLES.items():
        if polylines := polylines_by_status[status]:
            color = STATUS_COLORS[status]
            _draw_polylines(axes, polylines, "", color, width * scale, alpha, zorder=4)
            axes.plot([], [], color=color, lw=2, label=status)
    sources = np.array([traveller.trip.source for traveller in game.agents])
    is_worse_off = np.array(list_savings(game)) < 0
    for mask, marker, color, label in (
        (~is_worse_off, "o", TEXT_COLOR, "source"),
        (is_worse_off, "X", PALETTE[1], "source, worse than alone"),
    ):
        if mask.any():
            size = (2.2 if marker == "o" else 3.6) * scale
            axes.plot(*sources[mask].T, marker, color=color, ms=size, mew=0, zorder=6)
            axes.plot([], [], marker, color=color, ms=6, mew=0, label=label)
    trajectories = [game.get_trajectory(traveller).points for traveller in game.agents]
    _draw_arrowheads(axes, trajectories, 1, MUTED_COLOR, 0.055 * scale)
    axes.plot([], [], ">", color=MUTED_COLOR, ms=5, label="destination")
    _draw_arrowheads(axes, polylines_by_status[STATUS_IN_CONVOY], 0.5, PALETTE[4], 0.07 * scale)


def _draw_arrowheads(
    axes: Axes,
    polylines: Sequence[Sequence[Point]],
    fraction: float,
    color: str,
    length_inches: float,
) -> None:
    """Draw the direction of each of `polylines` at `fraction` of its length."""
    lines = np.array(
        [shapely.LineString(points) for points in polylines if len(points) > 1], object
    )
    lines = lines[shapely.length(lines) > 0]
    tails, tips = (
        shapely.get_coordinates(shapely.line_interpolate_point(lines, position, normalized=True))
        for position in (fraction - 1e-3, fraction)
    )
    directions = (tips - tails) / np.hypot(*(tips - tails).T)[:, None]
    axes.quiver(
        *tips.T,
        *directions.T,
        units="inches",
        scale_units="inches",
        scale=1 / length_inches,
        width=length_inches / 5,  # a head is 5 widths long, so no shaft remains
        headwidth=3.5,
        pivot="tip",
        color=color,
        zorder=5,
    )


@apply_plot_style()
def add_marker_legend_entries(axes: Axes, game: SpatialGame) -> None:
    """Add legend entries for the endpoints and terrain, which `draw_trajectories` omits."""
    if not is_crowd(game):
        axes.plot([], [], "o", color=MUTED_COLOR, ms=7, label="source")
        axes.plot([], [], "s", color=MUTED_COLOR, mfc="white", mew=1.5, ms=6, label="destination")
    for layer in build_terrain_layers(game.map):
        axes.plot([], [], "s", color=layer.fill_color, ms=9, label=layer.label)


def _draw_polylines(
    axes: Axes,
    polylines: Sequence[Sequence[Point]],
    label: str,
    color: str,
    width: float,
    alpha: float = 0.6,
    **style: Any,
) -> None:
    if polylines:
        segments = list(map(np.array, polylines))
        collection = LineCollection(segments, color=color, lw=width, label=label)
        collection.set(alpha=alpha, **style)
        axes.add_collection(collection, autolim=False)


def _draw_endpoints(axes: Axes, trip: Trip, color: str) -> None:
    style: dict[str, Any] = {"color": color, "zorder": 6, "clip_on": False}
    axes.plot(*trip.source, "o", ms=8, **style)
    axes.plot(*trip.destination, "s", mfc="white", mew=1.5, ms=6, **style)


def _draw_negotiation_markers(axes: Axes, game: SpatialGame) -> None:
    """Mark the lost messages, the ends of negotiations and the join points of unconfirmed deals."""
    end_positions = [agent.me.position for agent in game.agents if agent.session_count]
    join_points = [
        agent.deal.join for agent in game.agents if agent.deal and not agent.is_confirmed
    ]
    outline: dict[str, Any] = {"mec": "white", "mew": 0.6}
    for points, marker, label, style in (
        (locate_lost_messages(game), "x", "lost message", {"mew": 0.8}),
        (end_positions, "D", "negotiation ends", outline),
        (join_points, "P", "partner absent", outline | {"ms": 8}),
    ):
        if points:
            marker_style: dict[str, Any] = {"color": TEXT_COLOR, "ms": 5, "zorder": 7} | style
            axes.plot(*np.transpose(points), marker, label=label, **marker_style)
