"""Matplotlib plots of a bilateral negotiation: its offer history and its outcome space."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from convoy.bilateral.game import NegotiationGame
from convoy.protocol.event_log import EventLog
from convoy.report.plots.data.offers import compute_utility_limits, extract_offer_series
from convoy.report.plots.data.outcome_space import (
    MAX_PLOTTED_OUTCOME_COUNT,
    ProfilePair,
    build_outcome_space_data,
    downsample_evenly,
    extract_offer_trace,
    get_utility_pairs,
)
from convoy.report.plots.style import (
    DEAL_COLOR,
    KALAI_COLOR,
    MUTED_COLOR,
    NASH_COLOR,
    PALETTE,
    TEXT_COLOR,
    apply_plot_style,
    escape_label,
    get_palette_color,
)

#: A series with more points is rasterized in PDF output.
MAX_VECTOR_POINT_COUNT = 5000
_DEAL_STYLE: dict[str, Any] = {
    "color": DEAL_COLOR,
    "linestyle": "",
    "marker": "*",
    "markersize": 14,
    "markeredgecolor": TEXT_COLOR,
    "markeredgewidth": 0.6,
    "zorder": 5,
}
#: By legend label, in the order of the fields of `OfferSeries`.
_SERIES_STYLES: dict[str, dict[str, Any]] = {
    "offers sent": {"color": PALETTE[0], "lw": 1, "alpha": 0.6},
    "threshold": {"color": PALETTE[1], "ls": "--", "marker": "_"},
    "offers received": {"color": TEXT_COLOR, "ls": "", "marker": "o", "ms": 2.8},
    "accepted": _DEAL_STYLE,
}


@apply_plot_style()
def draw_offer_history(axes: Axes, event_log: EventLog, agent_label: str) -> None:
    """Plot the offers and thresholds of `agent_label` by round, as utilities to that agent."""
    series = extract_offer_series(event_log.events, agent_label)
    for (label, style), points in zip(_SERIES_STYLES.items(), series, strict=True):
        if points:
            rasterized = len(points) > MAX_VECTOR_POINT_COUNT
            axes.plot(*np.transpose(points), label=label, rasterized=rasterized, **style)
    axes.set(xlabel="round", ylabel=f"utility to {escape_label(agent_label, 24)}")
    axes.set_xlim(0, max(axes.get_xlim()[1], 2))
    axes.set_ylim(compute_utility_limits(series.min_utility))
    axes.locator_params(axis="x", integer=True, nbins=6)


@apply_plot_style()
def draw_outcomes(axes: Axes, profiles: ProfilePair, names: tuple[str, str]) -> None:
    """Plot the outcomes (a sample, in a large domain), the Pareto front, Nash and Kalai points."""
    data = build_outcome_space_data(profiles)
    marker_size = 5 if len(data.outcomes) < 100 else 2
    outcome_style: dict[str, Any] = {"ms": marker_size, "mew": 0, "c": MUTED_COLOR, "alpha": 0.4}
    axes.plot(*data.outcomes.T, "o", label=data.outcomes_label, **outcome_style)
    axes.plot(*data.pareto_front.T, c=TEXT_COLOR, lw=1, label="Pareto front")
    solution_style: dict[str, Any] = {"mfc": "none", "mew": 1.5, "zorder": 4}
    axes.plot(*data.nash_point, "D", ms=9, c=NASH_COLOR, label=data.nash_label, **solution_style)
    axes.plot(*data.kalai_point, "s", ms=6, c=KALAI_COLOR, label="Kalai", **solution_style)
    x_label, y_label = (f"utility to {escape_label(name)}" for name in names)
    axes.set(xlim=data.utility_limits, ylim=data.utility_limits, aspect="equal")
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.legend(loc="lower left")


@apply_plot_style()
def draw_negotiation_trace(axes: Axes, game: NegotiationGame) -> None:
    """Plot the outcome space of `game`, with each negotiator's offers and any confirmed deal."""
    assert game.event_log is not None
    first, second = game.settings.negotiators
    profiles = first.profile, second.profile
    draw_outcomes(axes, profiles, (first.name, second.name))
    for index, negotiator in enumerate(game.agents):
        trace = extract_offer_trace(game.event_log.events, negotiator.label, profiles)
        coordinates = downsample_evenly(trace, MAX_PLOTTED_OUTCOME_COUNT).T
        color, label = get_palette_color(index), f"{escape_label(negotiator.name)}'s offers"
        axes.plot(*coordinates, c=color, lw=0.5, alpha=0.35)
        axes.plot(*coordinates, "o^"[index], ms=3.5, c=color, label=label)
    if game.agents and game.agents[0].is_confirmed:
        deal_utilities = get_utility_pairs(profiles, [game.agents[0].deal])
        axes.plot(*deal_utilities.T, label="deal", **_DEAL_STYLE)
    axes.legend(loc="lower left")
