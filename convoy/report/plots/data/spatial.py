"""The terrain, routes and message positions of a spatial game, in map coordinates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from convoy.protocol.events import MessageSent
from convoy.report.plots.style import FOREST_COLOR, FOREST_EDGE_COLOR, WALL_COLOR
from convoy.settings.games import Point
lazy from convoy.protocol.game import Game
lazy from convoy.spatial.agent import Traveller
lazy from convoy.spatial.game import SpatialGame
lazy from convoy.spatial.offer import Offer
lazy from convoy.terrain.map import Map

#: A game with more travellers is a crowd, which is drawn without per-traveller markers.
MAX_DETAILED_TRAVELLER_COUNT = 6
#: A lost message is drawn at this fraction of the segment from its sender to its receiver.
LOST_MESSAGE_FRACTION = 0.5


class TerrainLayer(NamedTuple):
    label: str
    fill_color: str
    edge_color: str
    #: Closed rings, clipped to the map. Holes wind opposite to shells, for the nonzero fill rule.
    rings: list[NDArray[np.float64]]


def build_terrain_layers(terrain_map: Map) -> list[TerrainLayer]:
    """Return a layer for each terrain type on `terrain_map`, in drawing order."""
    layers = []
    for label, polygons, fill_color, edge_color in (
        ("forest", terrain_map.forests, FOREST_COLOR, FOREST_EDGE_COLOR),
        ("wall", terrain_map.walls, WALL_COLOR, WALL_COLOR),
    ):
        clipped = shapely.intersection(np.array(polygons, object), terrain_map.bounding_polygon)
        rings = shapely.get_rings(shapely.orient_polygons(shapely.get_parts(clipped)))
        if len(rings):
            coordinates = [shapely.get_coordinates(ring) for ring in rings]
            layers.append(TerrainLayer(label, fill_color, edge_color, coordinates))
    return layers


def get_map_axis_labels(terrain_map: Map) -> tuple[str, str]:
    return ("x (m)", "y (m)") if terrain_map.settings.projection else ("x", "y")


def is_crowd(game: Game) -> bool:
    return len(game.agents) > MAX_DETAILED_TRAVELLER_COUNT


def find_solo_route(game: SpatialGame, traveller: Traveller) -> Sequence[Point]:
    trip = traveller.trip
    return game.map.solo_router.find_route(trip.source, trip.destination).places


def find_convoy_route(game: SpatialGame, offer: Offer) -> Sequence[Point]:
    return game.map.convoy_router.find_route(offer.join, offer.split).places


def slice_trajectory(
    game: SpatialGame, traveller: Traveller, start_time: float, end_time: float
) -> list[Point]:
    """Return the polyline that `traveller` follows from `start_time` to `end_time`."""
    trajectory = game.get_trajectory(traveller)
    waypoints = (
        point
        for time, point in zip(trajectory.times, trajectory.points, strict=True)
        if start_time < time < end_time
    )
    start, end = map(trajectory.get_position_at, (start_time, end_time))
    return [start, *waypoints, end]


def interpolate_message_position(
    sender_position: Point, receiver_position: Point, fraction: float
) -> Point:
    (sender_x, sender_y), (receiver_x, receiver_y) = sender_position, receiver_position
    return (
        sender_x + fraction * (receiver_x - sender_x),
        sender_y + fraction * (receiver_y - sender_y),
    )


def locate_lost_messages(game: SpatialGame) -> list[Point]:
    """Return a position for each lost transmission, between the travellers at its send time."""
    assert game.event_log is not None
    travellers = {traveller.label: traveller for traveller in game.agents}
    return [
        interpolate_message_position(
            game.get_position(travellers[event.agent], event.time),
            game.get_position(travellers[event.partner], event.time),
            LOST_MESSAGE_FRACTION,
        )
        for event in game.event_log.events
        if isinstance(event, MessageSent) and event.arrival_step is None
    ]
