"""Rejection sampling of a traveller's source and destination, and validation of its constraints."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from convoy.settings.errors import InputError, error_context
from convoy.settings.games import Box, Point, SpatialGameSettings, TravellerSettings
from convoy.settings.seeding import SeedStream, derive_four_uniforms
from convoy.terrain.map import Map, get_map
from convoy.terrain.visibility.packed_graph import compute_packed_path_length

#: Validation requires MIN_VALID_SAMPLES trips in MAX_VALIDATION_ATTEMPTS attempts, so the
#: probability that a run exhausts MAX_SAMPLING_ATTEMPTS is negligible.
MIN_VALID_SAMPLES, MAX_VALIDATION_ATTEMPTS, MAX_SAMPLING_ATTEMPTS = 3, 3000, 1_000_000


class Trip(NamedTuple):
    source: Point
    destination: Point
    #: The solo route length, and the convoy route length multiplied by 1 − `convoy_saving`.
    solo_length: float
    ideal_length: float


class TripConstraints(NamedTuple):
    """The constraints that a sampled trip must satisfy."""

    terrain: Map
    convoy_saving: float
    source: Box
    destination: Box
    min_detour: float

    @classmethod
    def from_settings(
        cls, game_settings: SpatialGameSettings, traveller: TravellerSettings
    ) -> TripConstraints:
        endpoints = traveller.source, traveller.destination
        return cls(
            get_map(game_settings.map),
            game_settings.convoy_saving,
            *endpoints,
            game_settings.min_detour,
        )

    def iter_valid_trips(self, seed_stream: SeedStream, attempt_count: int) -> Iterator[Trip]:
        terrain = self.terrain
        for attempt in range(attempt_count):
            uniforms = derive_four_uniforms((*seed_stream, attempt))
            endpoints = (
                _interpolate_box(self.source, *uniforms[:2]),
                _interpolate_box(self.destination, *uniforms[2:]),
            )
            solo_length = compute_packed_path_length(terrain.solo_router.packed_graph, *endpoints)
            ideal_length = compute_packed_path_length(
                terrain.convoy_router.packed_graph, *endpoints
            ) * (1 - self.convoy_saving)
            has_min_detour = (
                solo_length < math.inf
                and solo_length - ideal_length >= self.min_detour - 10 * terrain.epsilon
            )
            if has_min_detour and terrain.solo_router.is_in_free_space(endpoints[0]):
                yield Trip(*endpoints, solo_length, ideal_length)


def _interpolate_box(box: Box, x_fraction: float, y_fraction: float) -> Point:
    return box.left + x_fraction * (box.right - box.left), box.bottom + y_fraction * (
        box.top - box.bottom
    )


def sample_trip(constraints: TripConstraints, seed_stream: SeedStream) -> Trip:
    if constraints.source.is_point and constraints.destination.is_point:
        return _find_valid_trip(constraints)
    return next(constraints.iter_valid_trips(seed_stream, MAX_SAMPLING_ATTEMPTS))


def validate_trip_constraints(
    game_settings: SpatialGameSettings, traveller: TravellerSettings
) -> None:
    try:
        _find_valid_trip(TripConstraints.from_settings(game_settings, traveller))
    except InputError as error:
        raise InputError(f"travellers.{traveller.name}.{error}") from None


@lru_cache(maxsize=256)
def _find_valid_trip(constraints: TripConstraints) -> Trip:
    """Return the first valid trip, or raise `InputError` if `constraints` admit too few trips."""
    terrain = constraints.terrain
    for key, box in (("source", constraints.source), ("destination", constraints.destination)):
        if box.is_point:
            with error_context(key):
                terrain.validate_position(box[:2])
    has_fixed_endpoints = constraints.source.is_point and constraints.destination.is_point
    attempt_count, required_count = (
        (1, 1) if has_fixed_endpoints else (MAX_VALIDATION_ATTEMPTS, MIN_VALID_SAMPLES)
    )
    trips = list(islice(constraints.iter_valid_trips(("check",), attempt_count), required_count))
    if len(trips) == required_count:
        return trips[0]
    if constraints.min_detour:
        _find_valid_trip(constraints._replace(min_detour=0))
        subject = "the trip cannot" if has_fixed_endpoints else "too few sampled trips can"
        raise InputError(
            f"destination: {subject} save {constraints.min_detour:g} in a convoy; "
            "lower draw.min_detour"
        )
    if has_fixed_endpoints:
        raise InputError(
            f"destination: {constraints.destination[:2]} cannot be reached alone from the source "
            f"{constraints.source[:2]}; move either point, or leave a gap between the obstacles"
        )
    raise InputError(
        f"source: too few samples ({len(trips)} of {attempt_count}, expected {required_count}) "
        "have a source and a destination in free space with a solo route between them; "
        "move the boxes"
    )
