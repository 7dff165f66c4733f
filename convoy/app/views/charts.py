"""SVG charts: offer histories, the offer pool histogram and the outcome space."""

import math
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from convoy.app.recorder import POOL_BIN_EDGES
from convoy.app.svg import PixelSize, Points, SvgPlot, render_legend_item, truncate_label
from convoy.app.views.frame import Frame, PanelContent
from convoy.bilateral.agent import Negotiator
from convoy.bilateral.game import NegotiationGame
from convoy.domain.utility_index import get_utility_index
from convoy.report.plots.data.offers import (
    OfferSeries,
    compute_utility_limits,
    extract_offer_series,
    get_deal,
)
from convoy.report.plots.data.outcome_space import (
    ProfilePair,
    build_outcome_space_data,
    downsample_evenly,
    extract_offer_trace,
    get_utility_pairs,
)
from convoy.report.plots.style import (
    DEAL_COLOR,
    KALAI_COLOR,
    LIGHT_GRAY_COLOR,
    NASH_COLOR,
    TEXT_COLOR,
)
from convoy.settings.games import Box
from convoy.spatial.agent import Traveller

#: Limits the size of the markup that each frame sends to the browser.
MAX_SERIES_POINT_COUNT = 500
SELFISHNESS_LINE_STYLE: dict[str, Any] = {"width": 1, "stroke_dasharray": "5 4"}
ACCEPTED_LEGEND_ITEM = render_legend_item("accepted", "large_circle", DEAL_COLOR, width=2.5)


def render_traveller_offers(frame: Frame, size: PixelSize, participant_index: int) -> PanelContent:
    """Plot a traveller's offers by time, with its selfishness and any other threshold."""
    if participant_index >= len(frame.plotted_participants):
        return PanelContent(placeholder="The followed traveller has had no partner yet.")
    traveller = frame.plotted_participants[participant_index]
    assert isinstance(traveller, Traveller)
    series = extract_offer_series(frame.get_agent_events(traveller), traveller.label, by_time=True)
    selfishness = traveller.settings.selfishness
    if all(threshold == selfishness for _, threshold in series.thresholds):
        series = series._replace(thresholds=[])
    start_time, duration = _get_time_range(frame)
    # A traveller's utility has no lower bound, so the axis ends at -1.
    min_utility = series.min_utility
    bottom = -0.08 if min_utility >= 0 else -0.5 if min_utility > -0.5 else -1.0
    left, right = start_time - duration / 40, start_time + duration * 1.04
    plot = SvgPlot(size, Box(left, bottom, right, 1.08))
    marks, legend = _render_offer_series(frame, plot, participant_index, series)
    line, legend_item = _render_selfishness(
        plot, [(left, selfishness), (right, selfishness)], f"λ {selfishness:g}"
    )
    return PanelContent(plot.render_axes("time", "utility"), line + marks, legend + legend_item)


def _get_time_range(frame: Frame) -> tuple[float, float]:
    """Return the start and the duration of the time axis of both travellers' charts."""
    event_lists = map(frame.get_agent_events, frame.plotted_participants)
    times = [event.time for events in event_lists for event in events[:1] + events[-1:]] or [0.0]
    return min(times), max(max(times) - min(times), 10 * frame.game.turn)


def _render_selfishness(plot: SvgPlot, endpoints: Points, label: str) -> tuple[str, str]:
    """Return the dashed selfishness line and its legend item."""
    return (
        plot.render_line(endpoints, TEXT_COLOR, **SELFISHNESS_LINE_STYLE),
        render_legend_item(label, "line", TEXT_COLOR, **SELFISHNESS_LINE_STYLE),
    )


def render_negotiator_offers(frame: Frame, size: PixelSize, participant_index: int) -> PanelContent:
    """Plot a negotiator's offers by round, with its thresholds and its forecast."""
    negotiator = frame.plotted_participants[participant_index]
    assert isinstance(negotiator, Negotiator)
    series = extract_offer_series(frame.get_agent_events(negotiator), negotiator.label)
    # The profile's minimum keeps the axis constant during playback.
    profile_minimum = get_utility_index(negotiator.settings.profile).min_utility
    bottom, top = compute_utility_limits(profile_minimum, series.min_utility)
    plot = SvgPlot(size, Box(0, bottom, negotiator.me.rounds * 1.02, top))
    marks, legend = _render_offer_series(frame, plot, participant_index, series)
    if forecast := frame.snapshot.forecasts[participant_index]:
        color = frame.get_participant_color(1 - participant_index)
        lower_edge = [(interval.offer_number, interval.low) for interval in forecast]
        upper_edge = [(interval.offer_number, interval.high) for interval in forecast]
        ring = np.clip(lower_edge + upper_edge[::-1], (0, bottom), (math.inf, top))
        marks = plot.render_line(ring, color, 1, fill=color, opacity=0.2, class_="forecast") + marks
        legend += render_legend_item("forecast", "patch", color, fill=color, opacity=0.2)
    return PanelContent(plot.render_axes("round", "utility", "x"), marks, legend)


def _render_offer_series(
    frame: Frame, plot: SvgPlot, participant_index: int, series: OfferSeries
) -> tuple[str, str]:
    """Return the marks and the legend of `series`. Received offers below the axis are crosses."""
    color = frame.get_participant_color(participant_index)
    partner_color = frame.get_participant_color(1 - participant_index)
    bottom, top = plot.bounds.bottom, plot.bounds.top
    sent, thresholds, received, accepted = (
        downsample_evenly(points, MAX_SERIES_POINT_COUNT).clip((-math.inf, bottom), (math.inf, top))
        for points in series
    )
    marks = plot.render_line(sent, color, 1, opacity=0.5) + plot.render_dots(sent, color, 3.5)
    legend = render_legend_item("sent", "dot", color, width=5)
    legend += render_legend_item("received", "dot", partner_color, width=7)
    if series.thresholds:
        marks += plot.render_line(thresholds, TEXT_COLOR, class_="threshold")
        legend += render_legend_item("threshold", "line", TEXT_COLOR)
    is_clipped = received[:, 1] == bottom
    marks += plot.render_dots(received[~is_clipped], partner_color, 5, class_="received")
    if is_clipped.any():
        cross_points = np.add(received[is_clipped], (0, 0.05 * (top - bottom)))
        marks += plot.render_markers(cross_points, "cross", partner_color, width=1.2)
        has_finite_utility = any(-math.inf < utility <= bottom for _, utility in series.received)
        label = "below −1 or infeasible" if has_finite_utility else "infeasible"
        legend += render_legend_item(label, "cross", partner_color)
    if series.accepted:
        marks += plot.render_markers(accepted, "large_circle", DEAL_COLOR, width=2.5)
        legend += ACCEPTED_LEGEND_ITEM
    return marks, legend


def render_offer_pool(frame: Frame, size: PixelSize) -> PanelContent:
    """Plot the utility histogram of the followed traveller's rational offers."""
    traveller, histogram = frame.recorder.followed_traveller, frame.snapshot.pool_histogram
    if traveller is None or histogram is None:
        return PanelContent(placeholder="The followed traveller has not negotiated yet.")
    max_count = int(histogram.individual_counts.max())
    count_unit, y_label = (1000, "offers, 1,000s") if max_count >= 5000 else (1, "offers")
    plot = SvgPlot(size, Box(0, 0, 1, max(max_count, 4) * 1.05 / count_unit))
    color, marks, legend = frame.get_agent_color(traveller.label), "", ""
    for label, counts, opacity in (
        ("individually rational", histogram.individual_counts, 0.25),
        ("rational for both", histogram.joint_counts, 1),
    ):
        bars = [
            [(left + 0.003, 0), (left + 0.003, top), (right - 0.003, top), (right - 0.003, 0)]
            for (left, right), top in zip(
                pairwise(POOL_BIN_EDGES), counts / count_unit, strict=True
            )
        ]
        marks += plot.render_area(bars, color, opacity=opacity)
        legend += render_legend_item(
            f"{label}: {counts.sum():,}", "patch", "none", fill=color, opacity=opacity
        )
    endpoints = [(traveller.settings.selfishness, y) for y in (0, plot.bounds.top)]
    line, legend_item = _render_selfishness(plot, endpoints, "λ")
    axes = plot.render_axes(f"utility at time {frame.format_time(histogram.time)}", y_label, "y")
    return PanelContent(axes, marks + line, legend + legend_item)


def render_outcome_space(frame: Frame, size: PixelSize) -> PanelContent:
    """Plot the outcome space with both negotiators' offers and the accepted offer."""
    assert isinstance(frame.game, NegotiationGame)
    first, second = frame.game.agents
    profiles = first.settings.profile, second.settings.profile
    plot, background, legend = _render_outcome_space_background(
        profiles, (first.label, second.label), size
    )
    marks, deal = "", None
    for negotiator in (first, second):
        color, events = frame.get_agent_color(negotiator.label), frame.get_agent_events(negotiator)
        trace = extract_offer_trace(events, negotiator.label, profiles)
        points = downsample_evenly(trace, MAX_SERIES_POINT_COUNT)
        marks += plot.render_dots(points, color, 5, opacity=0.6)
        marks += plot.render_dots(points[-1:], color, 10)
        label = f"{truncate_label(negotiator.label)}'s offers"
        legend += render_legend_item(label, "dot", color, width=7)
        if events and deal is None:
            deal = get_deal(events[-1])
    if deal is not None:
        marks += plot.render_markers(
            get_utility_pairs(profiles, [deal]), "ring", DEAL_COLOR, width=3
        )
        legend += ACCEPTED_LEGEND_ITEM
    return PanelContent(background, marks, legend)


@lru_cache(maxsize=8)
def _render_outcome_space_background(
    profiles: ProfilePair, labels: tuple[str, str], size: PixelSize
) -> tuple[SvgPlot, str, str]:
    """Return the plot, and the markup and the legend of its static layers."""
    data = build_outcome_space_data(profiles)
    minimum, maximum = data.utility_limits
    plot = SvgPlot(size, Box(minimum, minimum, maximum, maximum))
    markup = plot.render_axes(*(f"utility to {truncate_label(label)}" for label in labels))
    markup += plot.render_dots(data.outcomes, LIGHT_GRAY_COLOR, 4)
    markup += plot.render_line(data.pareto_front, TEXT_COLOR, class_="pareto-front")
    legend = render_legend_item(data.outcomes_label, "dot", LIGHT_GRAY_COLOR, width=6)
    legend += render_legend_item("Pareto front", "line", TEXT_COLOR)
    for label, point, shape, color in (
        ("Kalai", data.kalai_point, "square", KALAI_COLOR),
        (data.nash_label, data.nash_point, "diamond", NASH_COLOR),
    ):
        markup += plot.render_markers([point], shape, color, width=2, fill="white")
        legend += render_legend_item(label, shape, color, width=2, fill="white")
    return plot, markup, legend
