"""The `[travellers]` and `[draw]` tables."""

import math
import re
from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

from pydantic import Field, PlainValidator

from convoy.scenario.input_files import InputFiles
from convoy.scenario.registry import (
    make_component_validator,
    make_default_component_field,
)
from convoy.scenario.schema.map import MapBuilder, MapSchema, create_map_builder
from convoy.scenario.schema.traveller_defaults import ADAPTIVE_OPTIMISM as ADAPTIVE_OPTIMISM
from convoy.scenario.schema.traveller_defaults import DEFAULT_OPTIMISM, resolve_traveller_strategy
from convoy.scenario.validation import (
    MAX_MAGNITUDE,
    Integer,
    NonNegativeNumber,
    Number,
    PositiveNumber,
    SchemaModel,
    UnitInterval,
    validate_schema,
)
from convoy.settings.components import ComponentSpec, format_value
from convoy.settings.errors import InputError, error_context
from convoy.settings.games import (
    Box,
    ChannelSettings,
    SpatialGameSettings,
    TravellerSettings,
    compute_span,
)
lazy from convoy.spatial.trip_sampling import validate_trip_constraints
lazy from convoy.terrain.polygons import parse_wkt_box

MAX_TRAVELLER_COUNT = 100_000
#: With the default turn, the fastest traveller covers the span in this many steps.
DEFAULT_SPAN_STEPS = 1500
MAX_SPAN_STEPS = 1_000_000
#: A sweep point is rejected if, with the default turn, the slowest traveller needs fewer steps.
MIN_SPAN_STEPS = 100


class BoxSchema(SchemaModel):
    x: tuple[Number, Number]
    y: tuple[Number, Number]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _parse_point_or_box(value: Any) -> BoxSchema | tuple[float, float]:
    if isinstance(value, str) and re.match(r"\s*(POINT|POLYGON)\b", value, re.IGNORECASE):
        box = parse_wkt_box(value)
        value = list(box[:2]) if box.is_point else {"x": box[::2], "y": box[1::2]}
    if isinstance(value, dict):
        return validate_schema(BoxSchema, value)
    if isinstance(value, list) and len(value) == 2 and all(map(_is_number, value)):
        if not all(abs(number) <= MAX_MAGNITUDE for number in value):
            raise InputError(
                f"{format_value(value)} is not allowed; give numbers up to {MAX_MAGNITUDE:g}"
            )
        return float(value[0]), float(value[1])
    raise InputError("give a point [x, y] or a box { x = [low, high], y = [low, high] }")


def _parse_optimism(value: Any) -> float | str:
    if isinstance(value, str) and value.strip().casefold() == ADAPTIVE_OPTIMISM:
        return ADAPTIVE_OPTIMISM
    if _is_number(value) and 0 <= value <= 1:
        return float(value)
    raise InputError(
        f'{format_value(value)} is not allowed; give a number from 0 to 1, or "adaptive"'
    )


PointOrBox = Annotated[BoxSchema | tuple[float, float], PlainValidator(_parse_point_or_box)]


class TravellerSchema(SchemaModel):
    source: PointOrBox
    destination: PointOrBox
    speed: PositiveNumber = 1
    selfishness: UnitInterval = 0
    optimism: Annotated[float | str, PlainValidator(_parse_optimism)] = DEFAULT_OPTIMISM
    offers: Annotated[ComponentSpec[Any], make_component_validator("traveller offers")] = (
        make_default_component_field("traveller offers")
    )
    accept: Annotated[ComponentSpec[Any], make_component_validator("traveller accept")] = (
        make_default_component_field("traveller accept")
    )
    move: Annotated[ComponentSpec[Any], make_component_validator("traveller move")] = (
        make_default_component_field("traveller move")
    )
    partner: Annotated[ComponentSpec[Any], make_component_validator("traveller partner")] = (
        make_default_component_field("traveller partner")
    )
    opponent_model: Annotated[
        ComponentSpec[Any], make_component_validator("traveller opponent_model")
    ] = make_default_component_field("traveller opponent_model")
    count: Annotated[Integer, Field(ge=1, le=MAX_TRAVELLER_COUNT)] = 1


class TripSamplingSchema(SchemaModel):
    min_detour: NonNegativeNumber = 0


class TurnBasis(NamedTuple):
    """The values that set the default turn. `None` selects the sweep point's value."""

    speed: float | None = None
    span: float | None = None


def build_spatial_game_settings(
    map_table: MapSchema | None,
    tables: dict[str, TravellerSchema],
    trip_sampling: TripSamplingSchema | None,
    turn: float | None,
    rounds: int | None,
    channel: ChannelSettings,
    files: InputFiles,
    turn_basis: TurnBasis,
) -> SpatialGameSettings:
    if map_table is None:
        raise InputError("map: travellers require a map; add [map] with a size or a file")
    traveller_count = sum(table.count for table in tables.values())
    if not 2 <= traveller_count <= MAX_TRAVELLER_COUNT:
        raise InputError(
            f"travellers: the count is {traveller_count:,}; give from 2 to {MAX_TRAVELLER_COUNT:,}"
        )
    map_builder = create_map_builder(map_table, files)
    travellers = tuple(_build_traveller(name, table, map_builder) for name, table in tables.items())
    endpoint_boxes = [
        box for traveller in travellers for box in (traveller.source, traveller.destination)
    ]
    map_settings = map_builder.build_settings(endpoint_boxes)
    turn = turn or compute_default_turn(travellers, turn_basis)
    settings = SpatialGameSettings(
        map_settings,
        map_table.convoy_saving,
        travellers,
        trip_sampling.min_detour if trip_sampling else 0.0,
        turn,
        rounds or 1000,
        channel,
    )

    for traveller in travellers:
        span = _compute_trip_span(traveller.source, traveller.destination)
        if span > MAX_SPAN_STEPS * traveller.speed * turn:
            raise InputError(
                f"travellers.{traveller.name}.speed: the trip would take over "
                f"{MAX_SPAN_STEPS:,} steps; increase speed or turn"
            )
        validate_trip_constraints(settings, traveller)
    return settings


def compute_default_turn(travellers: tuple[TravellerSettings, ...], basis: TurnBasis) -> float:
    """Return span / `DEFAULT_SPAN_STEPS` / speed, preferring the values in `basis`."""
    span = max(
        _compute_trip_span(traveller.source, traveller.destination) for traveller in travellers
    )
    if not span:  # every traveller starts at its destination
        return 1.0
    speeds = [traveller.speed for traveller in travellers]
    turn = (basis.span or span) / DEFAULT_SPAN_STEPS / (basis.speed or max(speeds))
    if (step_count := span / min(speeds) / turn) < MIN_SPAN_STEPS:
        raise InputError(
            f"turn: the default, {turn:.3g}, comes from the values outside [sweep], and at speed "
            f"{min(speeds):g} travellers would arrive in {step_count:.3g} steps (minimum "
            f"{MIN_SPAN_STEPS}); set turn, or give a typical speed in [travellers.NAME]"
        )
    return turn


def measure_span(
    map_table: MapSchema, tables: Iterable[TravellerSchema], files: InputFiles
) -> float:
    """Return the span of the trips in `tables` on the map."""
    map_builder = create_map_builder(map_table, files)
    return max(
        _compute_trip_span(
            map_builder.project_box(_convert_to_box(table.source)),
            map_builder.project_box(_convert_to_box(table.destination)),
        )
        for table in tables
    )


def _compute_trip_span(source: Box, destination: Box) -> float:
    """Return the span of a typical trip between the boxes, at least the size of both together."""
    return compute_span(
        math.dist(source.centre, destination.centre), Box.enclose_boxes([source, destination]).size
    )


def _build_traveller(
    name: str, table: TravellerSchema, map_builder: MapBuilder
) -> TravellerSettings:
    explicit_values = {key: getattr(table, key) for key in table.model_fields_set}
    strategy = resolve_traveller_strategy(name, explicit_values)
    with error_context(f"travellers.{name}.source"):
        source = map_builder.project_box(_convert_to_box(table.source))
    with error_context(f"travellers.{name}.destination"):
        destination = map_builder.project_box(_convert_to_box(table.destination))
    return TravellerSettings(name, table.count, source, destination, table.speed, **strategy)


def _convert_to_box(endpoint: BoxSchema | tuple[float, float]) -> Box:
    if isinstance(endpoint, BoxSchema):
        return Box(min(endpoint.x), min(endpoint.y), max(endpoint.x), max(endpoint.y))
    return Box(*endpoint, *endpoint)
