"""Plots of Figures 1 to 4 of "Acting while negotiating"."""

from collections.abc import Mapping, Sequence
from typing import Any, Final

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from convoy.jit import Vector
from convoy.report.plots.charts import draw_line_with_band
from convoy.report.plots.style import (
    FIGURE_WIDTH_INCHES,
    MUTED_COLOR,
    TEXT_COLOR,
    apply_plot_style,
    create_subplots,
    get_palette_color,
)
from convoy.report.plots.trajectories import draw_map, draw_trajectories
from convoy.studies.convoy.traced_runs import (
    EXAMPLE_CASES,
    FilterSnapshot,
    PoolUtilities,
    TracedRun,
)

CALIBRATION_NOTE: Final = "turn = 0.4 and slack = 20 are our calibration; the paper gives neither."
UTILITY_BIN_EDGES: Final = np.linspace(0, 1, 21)
MAX_HISTOGRAM_LINE_COUNT: Final = 12
INFEASIBLE_PARTICLE_COLOR: Final = "#aab2bd"


@apply_plot_style()
def create_case_figure(cases: Mapping[str, TracedRun]) -> Figure:
    """Plot Figure 1: the trajectories in each example case."""
    figure, panels = create_subplots(2, 2, (FIGURE_WIDTH_INCHES, 5.5), sharex=True, sharey=True)
    for axes, (name, case) in zip(panels, cases.items(), strict=True):
        selfishness, optimism, _ = EXAMPLE_CASES[name]
        draw_trajectories(axes, case.spatial_game, legend=False)
        axes.set_title(f"({name}) λ = {selfishness:g}, γ = {optimism:g}: {case.outcome_summary}")
        arrivals = (f"{agent} arrives {time:.1f}" for agent, time in case.rows.arrival.items())
        axes.text(594, 10, "\n".join(arrivals), fontsize=6.5, ha="right")
    return _add_legend_and_calibration_note(figure, panels, 5)


@apply_plot_style()
def create_offer_pool_figure(
    pools_by_variant: Mapping[str, Mapping[str, Sequence[PoolUtilities]]],
) -> Figure:
    """Plot Figure 2, with one row per variant and one column per case."""
    figure, panels = create_subplots(
        len(pools_by_variant), 2, (FIGURE_WIDTH_INCHES, 5.2), sharex=True, sharey=True
    )
    cells = [
        (variant, *case) for variant, cases in pools_by_variant.items() for case in cases.items()
    ]
    for axes, letter, (variant, name, turns) in zip(panels, "abcd", cells, strict=True):
        _draw_histograms(
            axes, [turn.individual for turn in turns], "A's pool", get_palette_color(0)
        )
        _draw_histograms(axes, [turn.joint for turn in turns], "supervisor's pool", TEXT_COLOR)
        axes.set_title(
            f"({letter}) γ = {EXAMPLE_CASES[name].optimism:g}, {variant}: {len(turns)} turns"
        )
        axes.set(xlabel="utility to A", ylabel="offers per bin of 0.05", xlim=(0, 1))
        axes.label_outer()
    panels[0].set_ylim(0, None)
    return _add_legend_and_calibration_note(figure, panels, 2)


def _draw_histograms(axes: Axes, turns: Sequence[Vector], label: str, color: str) -> None:
    def draw_histogram(utilities: Vector, **style: Any) -> None:
        counts, _ = np.histogram(utilities.clip(0, 1), UTILITY_BIN_EDGES)
        axes.plot(
            (UTILITY_BIN_EDGES[1:] + UTILITY_BIN_EDGES[:-1]) / 2,
            counts,
            color=color,
            clip_on=False,
            **style,
        )

    for utilities in turns[:: 1 + len(turns) // MAX_HISTOGRAM_LINE_COUNT]:
        draw_histogram(utilities, alpha=0.3, lw=0.6)
    draw_histogram(turns[0], ls=(0, (3, 2)), lw=1.2, label=f"{label}, first turn")
    draw_histogram(turns[-1], lw=1.4, label=f"{label}, last turn")


@apply_plot_style()
def create_particle_figure(snapshots: Sequence[FilterSnapshot], run: TracedRun) -> Figure:
    """Plot Figure 3: PF's first, middle and last particle sets, and the trajectories."""
    snapshot_indices = sorted({0, len(snapshots) // 2, len(snapshots) - 1})
    figure, panels = create_subplots(2, 2, (FIGURE_WIDTH_INCHES, 5.7), sharex=True, sharey=True)
    for axes, snapshot_index in zip(panels, snapshot_indices, strict=False):
        draw_map(axes, run.spatial_game.map)
        _draw_particles(axes, snapshots[snapshot_index])
    for axes in panels[len(snapshot_indices) : -1]:
        axes.set_visible(False)
    draw_trajectories(panels[-1], run.spatial_game, legend=False)
    panels[-1].set_title(f"Trajectories: {run.outcome_summary}")
    return _add_legend_and_calibration_note(figure, panels, 4)


def _draw_particles(axes: Axes, snapshot: FilterSnapshot) -> None:
    particles = snapshot.particles
    is_selected, is_infeasible = (
        particles.cluster_labels == particles.selected_cluster,
        particles.cluster_labels < 0,
    )
    groups: tuple[tuple[Any, str, dict[str, Any]], ...] = (
        (
            is_infeasible,
            "particle with no deal",
            {"fc": "none", "ec": INFEASIBLE_PARTICLE_COLOR, "lw": 0.5},
        ),
        (~is_selected & ~is_infeasible, "other clusters", {"fc": MUTED_COLOR, "lw": 0}),
        (is_selected, "selected cluster", {"fc": "black", "lw": 0}),
    )
    for mask, label, style in groups:
        points = np.concatenate([particles.positions[mask], particles.destinations[mask]])
        axes.scatter(points[:, 0], points[:, 1], s=7, label=label, zorder=3, **style)
    mean_position, mean_destination = (
        np.average(points[is_selected], 0, particles.weights[is_selected])
        for points in (particles.positions, particles.destinations)
    )
    cluster_route = np.array(
        [mean_position, snapshot.offer.join, snapshot.offer.split, mean_destination]
    )
    axes.plot(*cluster_route.T, "--", color="black", lw=1, label="cluster mean and offer", zorder=4)
    true_points = np.array([snapshot.opponent_position, snapshot.opponent_destination])
    axes.plot(
        *true_points.T,
        "+",
        color=get_palette_color(1),
        ms=13,
        mew=1.3,
        label="B's position and destination",
        zorder=5,
    )
    axes.plot(*snapshot.agent_position, "o", color=get_palette_color(0), ms=6, label="A's position")
    axes.set_title(f"Particles at offer {snapshot.offer_number}")


@apply_plot_style()
def create_utility_figure(table: pd.DataFrame) -> Figure:
    """Plot Figure 4 from A's mean utilities by strategy, optimism and selfishness."""
    figure, panels = create_subplots(1, 2, (FIGURE_WIDTH_INCHES, 3.3), sharey=True)
    for axes, (strategy, curves) in zip(panels, table.groupby("strategy"), strict=True):
        for color_index, (optimism, curve) in enumerate(curves.groupby("optimism")):
            draw_line_with_band(
                axes, curve["selfishness"].to_numpy(), curve, color_index, f"γ = {optimism:g}"
            )
        axes.set(title=f"A is {strategy!s}", xlabel="A's selfishness λ")
        axes.set_xticks(curves["selfishness"].unique())
    panels[0].set_ylabel(f"A's mean utility on {table['repeats'].max():,} trips (95% band)")
    return _add_legend_and_calibration_note(figure, panels, 3)


def _add_legend_and_calibration_note(
    figure: Figure, panels: Sequence[Axes], column_count: int
) -> Figure:
    """Add a shared legend, and `CALIBRATION_NOTE` so that a copied figure retains the caveat."""
    handles_by_label: dict[str, Artist] = {}
    for axes in panels:
        handles, labels = axes.get_legend_handles_labels()
        handles_by_label |= dict(zip(labels, handles, strict=True))
    figure.legend(
        handles_by_label.values(),
        handles_by_label.keys(),
        loc="outside upper center",
        ncols=column_count,
    )
    figure.supxlabel(CALIBRATION_NOTE, fontsize=7, color=MUTED_COLOR)
    return figure
