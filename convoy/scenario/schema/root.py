"""The top-level schema of a scenario file, and the result columns of swept keys."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from convoy.scenario.registry import get_parameter_types
from convoy.scenario.schema.domain import DomainSchema
from convoy.scenario.schema.map import MapSchema
from convoy.scenario.schema.negotiators import NegotiatorSchema
from convoy.scenario.schema.travellers import ADAPTIVE_OPTIMISM, TravellerSchema, TripSamplingSchema
from convoy.scenario.tournament import TournamentSchema
from convoy.scenario.validation import (
    Integer,
    NonNegativeNumber,
    PositiveNumber,
    SchemaModel,
    UnitInterval,
    get_annotation_at,
    unwrap_annotation,
)
from convoy.settings.components import ComponentSpec, format_value
from convoy.settings.errors import InputError
from convoy.settings.scenario import ColumnType

MAX_ROUND_COUNT = 1_000_000
MAX_RUN_COUNT = 100_000_000
MAX_AGENT_NAME_LENGTH = 100

_COLUMN_TYPES: dict[Any, ColumnType] = {float: "float64", int: "int64", bool: "bool"}


def _validate_agent_name(name: str) -> str:
    if not (name.strip() and name.isprintable() and len(name) <= MAX_AGENT_NAME_LENGTH):
        raise InputError(
            f"a name needs 1 to {MAX_AGENT_NAME_LENGTH} visible characters; rename the agent"
        )
    return name


AgentName = Annotated[str, AfterValidator(_validate_agent_name)]


class ChannelSchema(SchemaModel):
    latency: NonNegativeNumber = 0
    jitter: NonNegativeNumber = 0
    loss: UnitInterval = 0
    range: NonNegativeNumber | None = None


class ScenarioSchema(SchemaModel):
    seed: Annotated[Integer, Field(ge=0, lt=2**63)] = 0
    repeats: Annotated[Integer, Field(ge=1, le=MAX_RUN_COUNT)] = 1
    turn: PositiveNumber | None = None
    rounds: Annotated[Integer, Field(ge=1, le=MAX_ROUND_COUNT)] | None = None
    map: MapSchema | None = None
    travellers: dict[AgentName, TravellerSchema] = Field(default_factory=dict)
    draw: TripSamplingSchema | None = None
    domain: DomainSchema | None = None
    negotiators: dict[AgentName, NegotiatorSchema] = Field(default_factory=dict)
    channel: ChannelSchema = Field(default_factory=ChannelSchema)
    tournament: TournamentSchema | None = None
    sweep: Any = None


def reuse_validated_sections(
    document: dict[str, Any], first_schema: ScenarioSchema, swept_paths: list[list[str]]
) -> Any:
    """Return `document` with the validated obstacles and domain of `first_schema`, unless swept.

    A large map is then validated once, instead of at every sweep point.
    """
    swept_map_keys = [path[1:2] for path in swept_paths if path[0] == "map"]
    if (
        first_schema.map
        and first_schema.map.obstacles
        and [] not in swept_map_keys
        and ["obstacles"] not in swept_map_keys
    ):
        document = document | {"map": document["map"] | {"obstacles": first_schema.map.obstacles}}
    if first_schema.domain and all(path[0] != "domain" for path in swept_paths):
        document = document | {"domain": first_schema.domain}
    return document


def get_swept_value(schema: ScenarioSchema, path: list[str]) -> tuple[Any, Any]:
    """Return the validated value at `path` in `schema`, and its type annotation."""
    value: Any = schema
    annotation = get_annotation_at(ScenarioSchema, path)
    for segment in path:
        if isinstance(value, ComponentSpec):
            component_class: type = value.component_class
            parameter_type = unwrap_annotation(get_parameter_types(component_class).get(segment))
            annotation = (
                float if parameter_type is int else parameter_type
            )  # another strategy may declare a float
            value = value.name if segment == "name" else dict(value.parameters)[segment]
            if parameter_type is None and isinstance(value, int | float):  # an extra parameter
                annotation = bool if isinstance(value, bool) else float
        elif isinstance(value, SchemaModel):
            value = getattr(value, segment)
        elif isinstance(value, dict):
            value = value[segment]
        elif isinstance(value, list | tuple):
            value = value[int(segment)]
            annotation = float if isinstance(value, float) else annotation  # such as a coordinate
        else:
            raise InputError(
                f"sweep.{'.'.join(path)}: the element cannot be swept alone; sweep the enclosing "
                "key"
            )
    return value, annotation


def format_sweep_label(value: Any) -> str:
    if isinstance(value, DomainSchema) and value.name is not None:
        return value.name
    if isinstance(value, SchemaModel):
        set_fields = [name for name in type(value).model_fields if name in value.model_fields_set]
        return format_value({name: format_sweep_label(getattr(value, name)) for name in set_fields})
    if isinstance(value, dict):
        return format_value({name: format_sweep_label(item) for name, item in value.items()})
    if isinstance(value, list | tuple):
        return format_value([format_sweep_label(item) for item in value])
    return format_value(value)


def build_sweep_columns(
    key: str, path: list[str], value: Any, annotation: Any
) -> dict[str, tuple[ColumnType, Any]]:
    if path[0] == "travellers" and path[2:] == ["optimism"]:
        is_adaptive = value == ADAPTIVE_OPTIMISM
        number = math.nan if is_adaptive else value
        return {key: ("float64", number), f"{key}.adaptive": ("bool", is_adaptive)}
    if annotation in _COLUMN_TYPES:
        return {key: (_COLUMN_TYPES[annotation], value)}
    return {key: ("string", format_sweep_label(value))}
