"""Partner selection strategies for games with more than two travellers."""

import math

from convoy.settings.games import Point
from convoy.spatial.components import Neighbour, PartnerChoice, PartnerRanking
lazy from convoy.jit import Matrix, Vector
lazy from convoy.spatial.partner_gains import estimate_detour_gains, estimate_straight_gains
lazy from convoy.spatial.state import TravellerState

#: A solo route counts as straight up to this ratio of its length to the distance.
MAX_STRAIGHT_LENGTH_RATIO = 1 + 1e-6


class NearestPartnerSelector(PartnerChoice):
    """Selects the nearest unmatched traveller."""

    name = "nearest"

    def choose(self, me: TravellerState, neighbours: list[Neighbour]) -> Neighbour:
        return neighbours[0]


class RandomPartnerSelector(PartnerChoice):
    """Selects one of the eight nearest unmatched travellers uniformly at random."""

    name = "random"

    def choose(self, me: TravellerState, neighbours: list[Neighbour]) -> Neighbour:
        return neighbours[self.rng.integers(len(neighbours))]


class HeadingPartnerSelector(PartnerRanking):
    """Ranks neighbours by the gain that their positions and headings suggest."""

    name = "heading"

    def estimate_gains(self, me: TravellerState, heading: Point, neighbours: Matrix) -> Vector:
        position, length = me.position, (me.conflict_cost - me.time) * me.speed
        if length <= math.dist(position, me.destination) * MAX_STRAIGHT_LENGTH_RATIO:
            gains = estimate_straight_gains(position, heading, length, me.convoy_saving, neighbours)
        else:
            convoy_length = me.get_convoy_length()
            max_gains = length - convoy_length, me.convoy_saving * convoy_length
            gains = estimate_detour_gains(position, heading, *max_gains, neighbours)
        return gains / me.speed
