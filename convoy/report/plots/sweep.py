"""Selects and creates the charts of a sweep, according to its keys."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Final, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from convoy.experiment.statistics.inference import estimate_mean, pool_samples
from convoy.experiment.statistics.row_groups import group_row_indices
from convoy.report.aggregation import TRAVELLER_KIND, AgentKindSummary
from convoy.report.plots.charts import (
    MAX_TICK_COUNT,
    draw_dot_plot,
    draw_heatmap,
    draw_line_with_band,
    format_axis_as_percent,
)
from convoy.report.plots.style import FIGURE_WIDTH_INCHES, PALETTE, create_subplots, escape_label
from convoy.report.strategy_notes import append_notes, get_strategy_notes
from convoy.report.summary_tables import get_swept_agents, is_tournament
from convoy.report.sweep_keys import (
    format_key_list,
    is_numeric_key,
    shorten_sweep_key,
    sort_sweep_values,
)
from convoy.report.tournament_tables import build_ranking_table

MAX_PLOTTED_AGENT_COUNT: Final = 3
MAX_DOT_PLOT_ROW_COUNT: Final = 24
MAX_PLOTTED_ENTRANT_COUNT: Final = 48
MAX_EFFECT_PANEL_COUNT: Final = 6
#: Every `Chart.name`, so that a new report can delete the stale charts of an earlier report.
CHART_NAMES: Final = ("lines", "ranking", "grid", "effects")
_METRIC_TITLES: Final = {"utility": "utility", "saving": "saving", "deal": "deal rate"}


class Chart(NamedTuple):
    name: str
    figure: Figure
    caption: str


def create_sweep_charts(summary: AgentKindSummary) -> Iterator[Chart]:
    if is_tournament(summary):
        yield from _create_tournament_charts(summary)
        return
    if not summary.keys:
        if len(summary.cells) > 1:  # a ranking needs at least two cells
            yield _create_ranking_chart(summary, summary.cells)
        return
    cells = pd.concat(
        summary.cells[summary.cells["agent"] == name]
        for name in get_swept_agents(summary)[:MAX_PLOTTED_AGENT_COUNT]
    )
    keys = sorted(summary.keys, key=lambda key: -cells[key].nunique())
    x_key = next((key for key in keys if is_numeric_key(key, cells[key])), None)
    series_keys = [key for key in summary.keys if key != x_key]
    if x_key and len(group_row_indices(cells, series_keys)) <= len(PALETTE):
        yield _create_line_chart(summary, cells, x_key, series_keys)
    elif len(keys) == 1 or (not x_key and len(cells) <= MAX_DOT_PLOT_ROW_COUNT):
        yield _create_ranking_chart(summary, cells)
    else:
        yield _create_heatmap_chart(summary, cells, *keys[:2])
        if len(keys) > 2:
            yield _create_main_effects_chart(summary, cells, summary.keys[:MAX_EFFECT_PANEL_COUNT])


def _create_line_chart(
    summary: AgentKindSummary, cells: pd.DataFrame, x_key: str, series_keys: list[str]
) -> Chart:
    estimates_by_metric, agents = _estimate_metrics(summary), list(cells["agent"].unique())
    metric_count = len(estimates_by_metric)
    size = FIGURE_WIDTH_INCHES, 0.7 + 1.9 * len(agents) + 0.4 * bool(series_keys)
    figure, panels = create_subplots(len(agents), metric_count, size, sharex=True)
    cells_by_series = [cells.iloc[indices] for indices in group_row_indices(cells, series_keys)]
    if len(series_keys) == 1:
        (series_key,) = series_keys
        order = sort_sweep_values(series_key, cells[series_key])
        cells_by_series.sort(key=lambda series: order.index(series[series_key].iloc[0]))
    labels = [max(_format_cell_labels(series, series_keys), key=len) for series in cells_by_series]
    for axes, (agent, metric) in zip(panels, product(agents, estimates_by_metric), strict=True):
        for series_index, series in enumerate(cells_by_series):
            agent_cells = series[series["agent"] == agent]
            draw_line_with_band(
                axes,
                agent_cells[x_key].to_numpy(float),
                estimates_by_metric[metric].loc[agent_cells.index],
                series_index,
                labels[series_index],
                len(labels),
            )
        axes.set_title(f"{escape_label(agent, 20)}: {_METRIC_TITLES[metric]}", loc="left")
        if metric == "deal":
            format_axis_as_percent(axes, "y")
    for axes in panels[-metric_count:]:
        axes.set_xlabel(escape_label(shorten_sweep_key(x_key), 32))
    if labels[0] or series_keys:
        column_count = max(1, min(len(labels), 100 // (max(map(len, labels)) + 8)))
        title = escape_label(", ".join(map(shorten_sweep_key, series_keys)), 100)
        figure.legend(
            handles=panels[0].lines, loc="outside lower center", ncols=column_count, title=title
        )
    caption = f"Means against {shorten_sweep_key(x_key)}, in bands of their 95% intervals."
    return Chart("lines", figure, caption)


def _create_ranking_chart(summary: AgentKindSummary, cells: pd.DataFrame) -> Chart:
    estimates_by_metric = _estimate_metrics(summary)
    labels_include_agent = cells["agent"].nunique() > 1 or not summary.keys
    label_columns = ["agent"] * labels_include_agent + summary.keys
    mean_utilities = estimates_by_metric["utility"]["mean"].loc[cells.index]
    order = mean_utilities.sort_values(ascending=False, kind="stable").index
    top_cells = cells.loc[order[:MAX_DOT_PLOT_ROW_COUNT]]
    size = FIGURE_WIDTH_INCHES, 0.8 + 0.26 * len(top_cells)
    figure, panels = create_subplots(1, len(estimates_by_metric), size, sharey=True)
    first_agent = top_cells["agent"].iloc[0]
    title_prefix = "" if labels_include_agent else f"{escape_label(first_agent, 14)}: "
    labels = _format_cell_labels(top_cells, label_columns).tolist()
    for axes, (metric, estimates) in zip(panels, estimates_by_metric.items(), strict=True):
        draw_dot_plot(axes, labels, estimates.loc[top_cells.index])
        axes.set_title(title_prefix + _METRIC_TITLES[metric], loc="left")
    format_axis_as_percent(panels[-1], "x")
    caption = f"Means and their 95% intervals, by {format_key_list(label_columns)}."
    if len(top_cells) < len(cells):
        caption += f" These are the best {len(top_cells)} of {len(cells):,}."
    return Chart("ranking", figure, caption)


def _create_heatmap_chart(
    summary: AgentKindSummary, cells: pd.DataFrame, x_key: str, y_key: str
) -> Chart:
    agents, means = list(cells["agent"].unique()), summary.estimate_metric("utility")["mean"]
    figure, panels = create_subplots(len(agents), 1, (FIGURE_WIDTH_INCHES, 3.6 * len(agents)))
    averaged_keys = [key for key in summary.keys if key not in (x_key, y_key)]
    suffix = f", averaged over {format_key_list(averaged_keys)}" if averaged_keys else ""
    for axes, agent in zip(panels, agents, strict=True):
        agent_cells = cells[cells["agent"] == agent]
        grid = _pivot_means(agent_cells, means, x_key, y_key).rename(
            index=_format_value_labels(agent_cells, y_key),
            columns=_format_value_labels(agent_cells, x_key),
        )
        grid = grid.rename_axis(index=shorten_sweep_key(y_key), columns=shorten_sweep_key(x_key))
        draw_heatmap(axes, grid, "utility")
        axes.set_title(f"{escape_label(agent, 20)}: utility{escape_label(suffix, 55)}", loc="left")
    return Chart("grid", figure, f"Mean utility by {format_key_list([x_key, y_key])}{suffix}.")


def _create_main_effects_chart(
    summary: AgentKindSummary, cells: pd.DataFrame, keys: list[str]
) -> Chart:
    agent, samples = cells["agent"].iloc[0], summary.compute_samples("utility")
    cells = cells[cells["agent"] == agent]
    utility_label, row_count = f"utility to {escape_label(agent, 20)}", math.ceil(len(keys) / 2)
    figure, panels = create_subplots(row_count, 2, (FIGURE_WIDTH_INCHES, 2.6 * row_count))
    for axes, key in zip(panels, keys, strict=False):
        row_sets = [cells.index[indices] for indices in group_row_indices(cells, [key])]
        estimates = estimate_mean(np.array([pool_samples(samples[rows]) for rows in row_sets]))
        values = cells.loc[[rows[0] for rows in row_sets], key]
        if is_numeric_key(key, values):
            draw_line_with_band(axes, values.to_numpy(float), estimates, 0)
            axes.set(xlabel=escape_label(shorten_sweep_key(key), 40), ylabel=utility_label)
        else:
            top_estimates = estimates.sort_values("mean", ascending=False).head(MAX_TICK_COUNT)
            labels = values.map(_format_value_labels(cells, key)).iloc[top_estimates.index]
            draw_dot_plot(axes, labels.tolist(), top_estimates, max_label_length=26)
            axes.set(xlabel=utility_label, title=escape_label(shorten_sweep_key(key), 30))
    for axes in panels[len(keys) :]:
        axes.remove()
    caption = f"The utility of {agent} against each key, averaged over the others: 95% intervals."
    return Chart("effects", figure, caption)


def _create_tournament_charts(summary: AgentKindSummary) -> Iterator[Chart]:
    ranking = build_ranking_table(summary).frame
    entrants = ranking["entrant"]
    labels = dict(zip(entrants, append_notes(entrants, ranking["note"]), strict=True))
    top_rows = ranking.head(MAX_PLOTTED_ENTRANT_COUNT).rename(
        columns={"utility": "mean", "utility_low": "low", "utility_high": "high"}
    )
    figure, (axes,) = create_subplots(size=(FIGURE_WIDTH_INCHES, 0.8 + 0.26 * len(top_rows)))
    draw_dot_plot(axes, [labels[entrant] for entrant in top_rows["entrant"]], top_rows)
    axes.set_xlabel("utility")
    yield Chart("ranking", figure, "Each entrant's mean utility, with its 95% interval.")

    pairings = summary.tournament.estimate_pairings(summary.compute_samples("utility"))
    if not pairings.empty:
        grid = _pivot_means(pairings, pairings["mean"], "opponent", "entrant")
        grid = grid.reindex(index=list(labels)[::-1], columns=list(labels)).rename(index=labels)
        size = FIGURE_WIDTH_INCHES, min(7, 1.6 + 0.36 * len(labels))
        figure, (axes,) = create_subplots(size=size)
        draw_heatmap(axes, grid, "entrant's utility", max_tick_count=MAX_PLOTTED_ENTRANT_COUNT)
        caption = "Each entrant's mean utility against each opponent, over both roles."
        yield Chart("grid", figure, caption)


def _estimate_metrics(summary: AgentKindSummary) -> dict[str, pd.DataFrame]:
    metrics = ["utility", *["saving"] * (summary.kind == TRAVELLER_KIND), "deal"]
    return {metric: summary.estimate_metric(metric) for metric in metrics}


def _pivot_means(
    cells: pd.DataFrame, means: pd.Series[float], x_key: str, y_key: str
) -> pd.DataFrame:
    grid = means.loc[cells.index].groupby([cells[y_key], cells[x_key]]).mean().unstack()
    return grid.reindex(
        index=sort_sweep_values(y_key, cells[y_key]), columns=sort_sweep_values(x_key, cells[x_key])
    )


def _format_cell_labels(cells: pd.DataFrame, keys: Sequence[str]) -> pd.Series[str]:
    labels = [", ".join(row) for row in cells[list(keys)].to_numpy().tolist()]
    return append_notes(pd.Series(labels, cells.index, object), get_strategy_notes(cells))


def _format_value_labels(cells: pd.DataFrame, key: str) -> dict[str, str]:
    """Map each value of `key` to its label, omitting a strategy note that all values have."""
    notes = get_strategy_notes(cells).groupby(cells[key]).min()
    notes = notes.where(notes != notes.min(), "")
    return dict(zip(notes.index, append_notes(notes.index.to_series(), notes), strict=True))
