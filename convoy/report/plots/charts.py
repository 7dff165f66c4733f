"""Draws line charts, dot plots and heat maps of estimated means."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from convoy.report.plots.style import (
    HEATMAP_COLORMAP,
    MARKERS,
    TEXT_COLOR,
    apply_plot_style,
    escape_label,
    get_palette_color,
)

MAX_TICK_COUNT = 12
#: In a heat map with more rows or columns, the cells are too small for text.
MAX_ANNOTATED_SIDE_LENGTH = 14
#: The minimum ratio of the largest to the smallest x value for a logarithmic axis.
LOG_SCALE_MIN_RATIO = 50
LABEL_LINE_HEIGHT_INCHES = 0.135
MAX_LABEL_LINE_COUNT = 3


@apply_plot_style()
def draw_line_with_band(
    axes: Axes,
    x_values: np.ndarray,
    estimates: pd.DataFrame,
    series_index: int,
    label: str = "",
    series_count: int = 1,
) -> None:
    """Plot the column `mean` against `x_values`, with a band from `low` to `high`.

    `series_index` selects the colour and the marker. The band's opacity falls with `series_count`.
    """
    order = np.argsort(x_values)
    x_values, estimates = x_values[order], estimates.iloc[order]
    color = get_palette_color(series_index)
    marker = MARKERS[series_index % len(MARKERS)] if len(x_values) <= 25 else ""
    axes.plot(
        x_values, estimates["mean"], marker=marker, color=color, label=escape_label(label, 70)
    )
    lows, highs = (estimates[bound].fillna(estimates["mean"]) for bound in ("low", "high"))
    opacity = min(0.15, 0.35 / series_count)
    axes.fill_between(x_values, lows, highs, color=color, alpha=opacity, linewidth=0)
    if _needs_log_scale(x_values):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.minorticks_off()
    else:
        is_integer = bool((x_values == x_values.round()).all())
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=is_integer))


@apply_plot_style()
def draw_dot_plot(
    axes: Axes, labels: Sequence[str], estimates: pd.DataFrame, max_label_length: int = 48
) -> None:
    """Plot each row's `mean` and its interval from `low` to `high`, with the first row on top."""
    y_positions, color = np.arange(len(estimates)), get_palette_color(0)
    axes.hlines(y_positions, estimates["low"], estimates["high"], color, linewidth=2, alpha=0.45)
    axes.plot(estimates["mean"], y_positions, "o", color=color, markersize=5, clip_on=False)
    axes.set_yticks(y_positions, _wrap_labels(axes, labels, max_label_length))
    axes.set_ylim(len(estimates) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=4)


@apply_plot_style()
def draw_heatmap(
    axes: Axes, grid: pd.DataFrame, colorbar_label: str, max_tick_count: int = MAX_TICK_COUNT
) -> None:
    """Plot `grid`. Its index and columns are the tick labels, and their names label the axes."""
    values = grid.to_numpy(float)
    image = axes.imshow(
        values, HEATMAP_COLORMAP, aspect="auto", origin="lower", interpolation="nearest"
    )
    for axis, labels in ((axes.xaxis, grid.columns), (axes.yaxis, grid.index)):
        stride = math.ceil(len(labels) / max_tick_count)
        axis.set_ticks(range(0, len(labels), stride), _wrap_labels(axes, labels[::stride], 32))
        axis.set_label_text(escape_label(labels.name))
    if sum(len(label.get_text()) for label in axes.get_xticklabels()) > 45:
        for label in axes.get_xticklabels():
            label.set(rotation=30, horizontalalignment="right", rotation_mode="anchor")
    axes.grid(False)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    colorbar = axes.figure.colorbar(image, ax=axes, label=colorbar_label, aspect=30)
    colorbar.ax.spines[:].set_visible(False)
    if max(values.shape) <= MAX_ANNOTATED_SIDE_LENGTH:
        for row, column in np.argwhere(~np.isnan(values)):
            value = values[row, column]
            color = TEXT_COLOR if np.asarray(image.norm(value)) > 0.6 else "white"
            axes.text(column, row, f"{value:z.2f}", ha="center", va="center", size=8, color=color)


def format_axis_as_percent(axes: Axes, axis_name: Literal["x", "y"]) -> None:
    """Label an axis of fractions from 0% to 100%."""
    axes.set(**{f"{axis_name}lim": (-0.03, 1.03), f"{axis_name}ticks": (0, 0.5, 1)})
    (axes.xaxis if axis_name == "x" else axes.yaxis).set_major_formatter(PercentFormatter(1))


def _needs_log_scale(sorted_values: np.ndarray) -> bool:
    if len(sorted_values) <= 2:
        return False
    minimum, maximum = sorted_values[0], sorted_values[-1]
    has_wide_range = minimum > 0 and maximum >= LOG_SCALE_MIN_RATIO * minimum
    return bool(has_wide_range and np.median(sorted_values) < maximum / 4)


def _wrap_labels(axes: Axes, labels: Iterable[str], max_line_length: int) -> list[str]:
    """Wrap each label to the lines that fit the height of `axes`, and truncate any excess."""
    token_lists = [re.split(r"(?<= )|(?<! )(?=\()", str(label)) for label in labels]
    label_height_inches = axes.bbox.height / axes.figure.dpi / max(len(token_lists), 1)
    max_line_count = min(int(label_height_inches / LABEL_LINE_HEIGHT_INCHES), MAX_LABEL_LINE_COUNT)
    wrapped_labels = []
    for first_token, *remaining_tokens in token_lists:
        lines = [first_token]
        for token in remaining_tokens:
            if len(lines[-1] + token) > max_line_length and len(lines) < max_line_count:
                lines.append("")
            lines[-1] += token
        wrapped_labels.append(
            "\n".join(escape_label(line.rstrip(), max_line_length) for line in lines)
        )
    return wrapped_labels
