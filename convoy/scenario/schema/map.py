"""The `[map]` table."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field, Strict, ValidatorFunctionWrapHandler, WrapValidator

from convoy.scenario.input_files import InMemoryFile, InputFiles
from convoy.scenario.validation import (
    CASE_INSENSITIVE,
    Boolean,
    Number,
    PositiveNumber,
    SchemaModel,
    UnitInterval,
)
from convoy.settings.errors import InputError, error_context
from convoy.settings.games import Box, MapSettings
lazy from convoy.formats.maps.loader import parse_map
lazy from convoy.terrain.polygons import (
    build_polygons,
    repair_polygon,
    validate_bounds,
    validate_crossing_count,
    validate_vertex_count,
)

Ring = Annotated[tuple[tuple[Number, Number], ...], Field(min_length=3)]
StrictString = Annotated[str, Strict()]
Selectors = Annotated[
    tuple[StrictString, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]


def _validate_ring_or_wkt(value: Any, validate_ring: ValidatorFunctionWrapHandler) -> Any:
    """Accept a ring or well-known text, to which `normalize_document` converts shapely objects."""
    if not isinstance(value, str):
        return validate_ring(value)
    if not re.match(r"\s*(MULTI)?POLYGON\b", value, re.IGNORECASE):
        raise InputError("give a list of vertices [x, y], or a shapely Polygon or MultiPolygon")
    return value


def _validate_file(value: Any, validate_text: ValidatorFunctionWrapHandler) -> Any:
    """Pydantic would convert an `InMemoryFile` to `str`, which discards its content."""
    return value if isinstance(value, InMemoryFile) else validate_text(value)


class ObstacleSchema(SchemaModel):
    terrain: Annotated[Literal["wall", "forest"], CASE_INSENSITIVE]
    polygon: Annotated[Ring, WrapValidator(_validate_ring_or_wkt)]
    holes: tuple[Ring, ...] = ()


class MapSchema(SchemaModel):
    size: tuple[PositiveNumber, PositiveNumber] | None = None
    obstacles: tuple[ObstacleSchema, ...] = ()
    file: Annotated[StrictString, WrapValidator(_validate_file)] | None = None
    planar: Boolean = False
    walls: Selectors | None = None
    forests: Selectors | None = None
    bounds: tuple[Number, Number, Number, Number] | None = None
    convoy_saving: Annotated[UnitInterval, Field(lt=1)] = 0


class MapBuilder(NamedTuple):
    #: Converts a source or destination from the scenario's coordinates to the model's.
    project_box: Callable[[Box], Box]
    #: Returns the map settings for travellers with these projected sources and destinations.
    build_settings: Callable[[Iterable[Box]], MapSettings]


def create_map_builder(table: MapSchema, files: InputFiles) -> MapBuilder:
    if table.file is not None:
        return _load_file_map(table, table.file, files)
    if table.size is None:
        raise InputError(
            "map: size and file are both missing; set size, such as [600, 400], or file"
        )
    for key in ("walls", "forests", "bounds"):
        if getattr(table, key) is not None:
            raise InputError(f"map.{key}: the key requires map.file; remove the key, or set file")
    settings = build_inline_map_settings(table.size, table.obstacles)
    return MapBuilder(lambda box: box, lambda boxes: settings)


def _load_file_map(table: MapSchema, name: str, files: InputFiles) -> MapBuilder:
    if table.size is not None:
        raise InputError(
            "map.size: the key conflicts with map.file; remove size, or set bounds instead"
        )
    if table.obstacles:
        raise InputError(
            "map.obstacles: the key conflicts with map.file; move the obstacles to the file"
        )
    with error_context("map.file"):
        source = files.read_map(name)
        with error_context(name):
            parsed = parse_map(source, table.planar, table.walls, table.forests, table.bounds)
    return MapBuilder(parsed.frame.project_box, parsed.expand_bounds)


@lru_cache(maxsize=64)
def build_inline_map_settings(
    size: tuple[float, float], obstacles: tuple[ObstacleSchema, ...]
) -> MapSettings:
    with error_context("map.size"):
        validate_bounds(Box(0, 0, *size))
    obstacle_polygons = []
    for index, obstacle in enumerate(obstacles):
        with error_context(f"map.obstacles.{index}.polygon"):
            obstacle_polygons.append(build_polygons(obstacle.polygon, obstacle.holes))
    with error_context("map"):
        rings = (
            ring
            for polygons in obstacle_polygons
            for polygon in polygons
            for ring in (polygon.exterior, *polygon.interiors)
        )
        validate_vertex_count(sum(len(ring.coords) - 1 for ring in rings))
    polygons_by_terrain: dict[str, list[Any]] = {"wall": [], "forest": []}
    for index, (obstacle, polygons) in enumerate(zip(obstacles, obstacle_polygons, strict=True)):
        with error_context(f"map.obstacles.{index}.polygon"):
            polygons_by_terrain[obstacle.terrain] += [
                repaired_polygon
                for polygon in polygons
                for repaired_polygon in repair_polygon(polygon)
            ]
    with error_context("map"):
        validate_crossing_count(polygons_by_terrain["wall"] + polygons_by_terrain["forest"])
    walls, forests = (
        tuple(polygon.wkb for polygon in group) for group in polygons_by_terrain.values()
    )
    return MapSettings(Box(0, 0, *size), walls, forests)
