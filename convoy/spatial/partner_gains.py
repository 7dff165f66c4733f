"""Estimates of the gain from a convoy with a neighbour, from its position and heading alone."""

import math

import numpy as np

from convoy.jit import Matrix, Vector, jit_eager
from convoy.settings.games import Point

#: Equally probable lengths of the shared part of two trips, as fractions of the own trip.
SHARED_LENGTH_FRACTIONS = (0.25, 0.5, 0.75, 1.0, 1.0, 1.0)


@jit_eager
def estimate_straight_gains(
    position: Point, heading: Point, length: float, convoy_saving: float, neighbours: Matrix
) -> Vector:
    """Return the expected saving per traveller, as a length, for straight solo routes.

    `neighbours` has rows of x, y and a unit heading. The convoy follows the mean heading. Meeting
    and splitting at the best angle cost `sine` per unit of lateral distance.
    """
    gains = np.zeros(len(neighbours))
    sine = math.sqrt(1 - (1 - convoy_saving) ** 2)
    for row in range(len(neighbours)):
        x, y = neighbours[row, 0] - position[0], neighbours[row, 1] - position[1]
        axis_x, axis_y = heading[0] + neighbours[row, 2], heading[1] + neighbours[row, 3]
        norm = math.hypot(axis_x, axis_y)
        cosine = norm / 2
        if cosine <= 1 - convoy_saving:
            continue
        axis_x, axis_y = axis_x / norm, axis_y / norm
        axial_offset, lateral_offset = x * axis_x + y * axis_y, y * axis_x - x * axis_y
        divergence = 2 * (neighbours[row, 3] * axis_x - neighbours[row, 2] * axis_y)
        meeting_cost = math.hypot(axial_offset, sine * lateral_offset)
        for fraction in SHARED_LENGTH_FRACTIONS:
            shared_length = fraction * length
            total_gain = (
                2 * shared_length * (1 - (1 - convoy_saving) * cosine)
                - meeting_cost
                - sine * abs(lateral_offset + divergence * shared_length)
            )
            # The traveller ahead gains `axial_offset` less than the other, and must still gain.
            if total_gain > 0.7 * abs(axial_offset):
                gains[row] += total_gain / 2 / len(SHARED_LENGTH_FRACTIONS)
    return gains


@jit_eager
def estimate_detour_gains(
    position: Point, heading: Point, shortcut_gain: float, saving_gain: float, neighbours: Matrix
) -> Vector:
    """Return the expected saving, as a length, where obstacles make headings a weak signal.

    `shortcut_gain` comes from crossing forests, which two travellers may be avoiding on opposite
    sides. `saving_gain` comes from the convoy saving, which requires nearly the same route.
    """
    gains = np.empty(len(neighbours))
    for row in range(len(neighbours)):
        alignment = (1 + heading[0] * neighbours[row, 2] + heading[1] * neighbours[row, 3]) / 2
        distance = math.hypot(neighbours[row, 0] - position[0], neighbours[row, 1] - position[1])
        gain = 0.75 * alignment * shortcut_gain + 0.5 * alignment**8 * saving_gain
        gains[row] = gain - distance / 2
    return gains
