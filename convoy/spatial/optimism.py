"""The point toward which an optimistic traveller moves."""

import math

from convoy.settings.games import Point
from convoy.spatial.trip_state import TripState
from convoy.terrain.visibility.packed_graph import (
    advance_along_packed_path,
    compute_packed_path_length,
)


def find_optimistic_target(me: TripState, position: Point, join: Point, split: Point) -> Point:
    """Return `join`, or a point further along the convoy route if `join` is not ahead.

    With a convoy saving, the ideal join point is the traveller's own position, and a step toward
    it has zero length. The traveller then merges into the route from `join` to `split`, unless
    that route enters a forest there.
    """
    step_length = me.speed * me.turn
    if not me.convoy_saving or math.dist(join, split) < math.dist(position, split) - step_length:
        return join
    length = 2 * (math.dist(position, join) + step_length)
    target = advance_along_packed_path(me.map.convoy_router.packed_graph, join, split, length)
    solo_length = compute_packed_path_length(me.map.solo_router.packed_graph, join, target)
    return target if solo_length <= length + 10 * me.map.epsilon else join
