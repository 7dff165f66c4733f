"""The SVG map: terrain, travellers, offers, messages and particles."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from convoy.app.svg import (
    PixelSize,
    SvgPlot,
    render_element,
    render_legend_item,
    render_path,
    truncate_label,
)
from convoy.app.views.frame import Frame, PanelContent
from convoy.protocol.events import OfferMade
from convoy.report.plots.data.offers import get_deal
from convoy.report.plots.data.spatial import (
    LOST_MESSAGE_FRACTION,
    build_terrain_layers,
    find_convoy_route,
    find_solo_route,
    get_map_axis_labels,
    interpolate_message_position,
    slice_trajectory,
)
from convoy.report.plots.data.status import STATUS_COLORS, STATUS_IN_CONVOY, STATUS_NEGOTIATING
from convoy.report.plots.style import DEAL_COLOR, NEUTRAL_COLOR, TEXT_COLOR
from convoy.spatial.agent import Traveller
from convoy.spatial.offer import Offer
from convoy.spatial.opponent_model.particle_filter import ParticleSnapshot
from convoy.terrain.map import Map

SOLO_ROUTE_DASH_ARRAY = "2 5"


def render_map(frame: Frame, size: PixelSize) -> PanelContent:
    plot, background, terrain_legend = _render_terrain(frame.spatial_game.map, size)
    travellers = [frame.recorder.travellers_by_label[label] for label in frame.colors_by_label]
    layers = list(_render_crowd(frame, plot)) if frame.is_crowd else []
    layers += (_render_route(frame, plot, traveller) for traveller in travellers)
    for particles, opponent in frame.snapshot.particle_snapshots:
        layers += _render_particles(plot, particles, frame.get_agent_color(opponent.label))
    layers += (_render_current_offer(frame, plot, traveller) for traveller in travellers)
    layers.append(_render_messages(frame, plot))
    layers += _render_travellers(frame, plot, travellers)
    return PanelContent(
        background, "".join(layers), terrain_legend + "".join(_render_legend(frame))
    )


def find_nearest_traveller(frame: Frame, size: PixelSize, pixel_x: float, pixel_y: float) -> int:
    """Return the index of the traveller that is nearest to a pixel of the map panel."""
    plot, _, _ = _render_terrain(frame.spatial_game.map, size)
    offsets = np.array(frame.traveller_positions) - plot.to_data_coordinates(pixel_x, pixel_y)
    return int(np.hypot(*offsets.T).argmin())


@lru_cache(maxsize=8)
def _render_terrain(terrain_map: Map, size: PixelSize) -> tuple[SvgPlot, str, str]:
    """Return the plot, and the markup and the legend of its static layers."""
    plot = SvgPlot(size, terrain_map.bounds, equal_aspect=True)
    markup, legend = plot.render_axes(*get_map_axis_labels(terrain_map)), ""
    for layer in build_terrain_layers(terrain_map):
        markup += plot.render_area(layer.rings, layer.fill_color)
        legend += render_legend_item(layer.label, "patch", layer.fill_color, fill=layer.fill_color)
    return plot, markup, legend


def _render_crowd(frame: Frame, plot: SvgPlot) -> Iterator[str]:
    positions, statuses = np.array(frame.traveller_positions), np.array(frame.traveller_statuses)
    for status, color in STATUS_COLORS.items():
        diameter, opacity = (5, 0.9) if status == STATUS_IN_CONVOY else (4, 0.55)
        yield plot.render_dots(
            positions[statuses == status], color, diameter, stroke_opacity=opacity
        )


def _render_route(frame: Frame, plot: SvgPlot, traveller: Traveller) -> str:
    """Render the endpoints, the solo route and the trajectory of `traveller` up to `frame.time`."""
    game, color, deal = frame.spatial_game, frame.get_agent_color(traveller.label), traveller.deal
    markup = ""
    if deal is not None and traveller.is_confirmed and frame.time > deal.join_time:
        end_time = min(frame.time, deal.split_time)
        convoy_leg = slice_trajectory(game, traveller, deal.join_time, end_time)
        markup += plot.render_line(convoy_leg, DEAL_COLOR, 9, opacity=0.4, class_="convoy-leg")
    solo_route = find_solo_route(game, traveller)
    markup += plot.render_line(solo_route, color, stroke_dasharray=SOLO_ROUTE_DASH_ARRAY)
    markup += plot.render_line(slice_trajectory(game, traveller, 0, frame.time), color, 2)
    markup += plot.render_markers([traveller.trip.source], "circle", color, fill="white")
    return markup + plot.render_markers([traveller.trip.destination], "flag", color, fill=color)


def _render_current_offer(frame: Frame, plot: SvgPlot, traveller: Traveller) -> str:
    """Render the deal of `traveller` or, while it negotiates, its latest offer."""
    events = frame.get_agent_events(traveller)[-2:]
    if events and (deal := get_deal(events[-1])) is not None:
        return _render_offer(frame, plot, deal, DEAL_COLOR, DEAL_COLOR)
    offers = [event.offer for event in events if isinstance(event, OfferMade)]
    if offers and frame.get_traveller_status(traveller) == STATUS_NEGOTIATING:
        color = frame.get_agent_color(traveller.label)
        return _render_offer(frame, plot, offers[-1], color, "white")
    return ""


def _render_offer(frame: Frame, plot: SvgPlot, offer: Offer, color: str, fill_color: str) -> str:
    markup = plot.render_line(find_convoy_route(frame.spatial_game, offer), color, 1.2, opacity=0.7)
    markup += plot.render_markers([offer.join], "triangle_up", color, fill=fill_color)
    markup += plot.render_markers([offer.split], "triangle_down", color, fill=fill_color)
    return render_element("g", markup, class_="offer")


def _render_particles(plot: SvgPlot, particles: ParticleSnapshot, color: str) -> Iterator[str]:
    """Render `particles`, with opacity for the selected cluster and size for high weights."""
    bounds, cluster = plot.bounds, particles.selected_cluster
    is_selected = (particles.cluster_labels == cluster) & (cluster >= 0)
    has_high_weight = particles.weights > 1.5 * particles.weights.mean()
    for points, layer_class in (
        (particles.destinations, "destinations"),
        (particles.positions, "particles"),
    ):
        is_in_bounds = ((points >= bounds[:2]) & (points <= bounds[2:])).all(axis=1)
        for cluster_mask, opacity, css_class in (
            (~is_selected, 0.22, layer_class),
            (is_selected, 0.85, f"{layer_class} selected"),
        ):
            for weight_mask, diameter in ((~has_high_weight, 3.5), (has_high_weight, 6)):
                subset = points[is_in_bounds & cluster_mask & weight_mask]
                yield plot.render_dots(subset, color, diameter, opacity=opacity, class_=css_class)


def _render_messages(frame: Frame, plot: SvgPlot) -> str:
    """Render each message in transit as an envelope or a dot, and each lost message as a cross."""
    travellers, get_position = frame.recorder.travellers_by_label, frame.spatial_game.get_position
    markup, crowd_points = "", []
    for event in frame.snapshot.messages:
        color = frame.colors_by_label.get(event.agent)
        if event.arrival_step is None:
            if color is None:
                continue
            fraction, shape, css_class = LOST_MESSAGE_FRACTION, "cross", "lost-message"
        else:
            # Both ends are excluded, so a message with no delay is drawn at the midpoint.
            fraction = (frame.step - event.step) / (max(event.arrival_step - event.step, 1) + 1)
            shape, css_class = "envelope", "message"
        sender_position = get_position(travellers[event.agent], frame.time)
        receiver_position = get_position(travellers[event.partner], frame.time)
        point = interpolate_message_position(sender_position, receiver_position, fraction)
        if color is None:
            crowd_points.append(point)
            continue
        markup += plot.render_line([sender_position, receiver_position], NEUTRAL_COLOR, 0.7)
        width = 2.2 if event.arrival_step is None else 1.2
        markup += plot.render_markers(
            [point], shape, color, width=width, fill="white", class_=css_class
        )
    return plot.render_dots(crowd_points, TEXT_COLOR, 1.5) + markup


def _render_travellers(frame: Frame, plot: SvgPlot, travellers: list[Traveller]) -> Iterator[str]:
    """Render labelled markers. A marker that overlaps an earlier marker is a half circle."""
    positions = [frame.spatial_game.get_position(traveller, frame.time) for traveller in travellers]
    pixels = np.array(plot.to_pixels(positions))
    mean_y = pixels[:, 1].mean()
    for index, (traveller, position) in enumerate(zip(travellers, positions, strict=True)):
        color, (x, y) = frame.get_agent_color(traveller.label), pixels[index]
        if (np.hypot(*(pixels[:index] - pixels[index]).T) < 5).any():
            yield render_path(f"M{x - 6.5} {y}a6.5 6.5 0 0 0 13 0z", "white", fill=color)
        else:
            yield plot.render_markers(
                [position], "large_circle", "white", fill=color, class_="traveller"
            )
        if frame.get_traveller_status(traveller) == STATUS_IN_CONVOY:
            yield plot.render_markers([position], "ring", DEAL_COLOR, width=2.5)
        is_label_below = y > mean_y if y != mean_y else index % 2 == 1
        label = truncate_label(traveller.label)
        yield plot.render_label(position, label, color, -22 if is_label_below else 21)


def _render_legend(frame: Frame) -> Iterator[str]:
    yield render_legend_item("destination", "flag", NEUTRAL_COLOR, fill=NEUTRAL_COLOR)
    yield render_legend_item(
        "solo route", "line", NEUTRAL_COLOR, stroke_dasharray=SOLO_ROUTE_DASH_ARRAY
    )
    yield render_legend_item("trajectory", "line", NEUTRAL_COLOR, width=2)
    yield render_legend_item("join", "triangle_up", NEUTRAL_COLOR)
    yield render_legend_item("split", "triangle_down", NEUTRAL_COLOR)
    yield render_legend_item("message", "envelope", NEUTRAL_COLOR, width=1.2)
    channel = frame.spatial_game.settings.channel
    if channel.loss or channel.range is not None:
        yield render_legend_item("lost message", "cross", NEUTRAL_COLOR, width=2.2)
    if frame.is_crowd:
        for status, color in STATUS_COLORS.items():
            yield render_legend_item(status, "dot", color, width=7)
    else:
        yield render_legend_item(STATUS_IN_CONVOY, "line", DEAL_COLOR, width=7, opacity=0.6)
    for _, opponent in frame.snapshot.particle_snapshots:
        color = frame.get_agent_color(opponent.label)
        label = f"particles: {truncate_label(opponent.label)}'s position and destination"
        yield render_legend_item(label, "dot", color, width=6, opacity=0.3)
        yield render_legend_item("selected cluster", "dot", color, width=6)
