"""Builds a map from a file: selects, validates and projects the obstacles."""

import math
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import shapely

from convoy.formats.files import read_file, read_sidecar
from convoy.formats.maps.crs import (
    EarthFrame,
    PlanarFrame,
    Points,
    check_not_degrees,
    describe_crs,
    resolve_crs,
)
from convoy.formats.maps.features import Dataset
from convoy.formats.maps.reader import read_dataset
from convoy.formats.maps.selectors import Obstacle, select_obstacles
from convoy.formats.maps.source import (
    MAX_FILE_BYTES,
    MapSource,
    collect_source,
    is_geodataframe,
    serialize_geodataframe,
)
from convoy.settings.errors import InputError, error_context
from convoy.settings.games import Box, MapSettings
from convoy.settings.gc_tuning import raise_gc_threshold
from convoy.terrain.map import Map, get_map
from convoy.terrain.polygons import (
    MAX_COORDINATE,
    make_valid_polygons,
    repair_polygon,
    validate_bounds,
    validate_coordinates,
    validate_crossing_count,
    validate_vertex_count,
)
from convoy.terrain.visibility.router import Route

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

Selectors = str | Sequence[str] | None
TerrainPolygons = list[tuple[str, shapely.Polygon]]


class ParsedMap(NamedTuple):
    """A map file's obstacles in the model's coordinates, and the frame that converts to those."""

    settings: MapSettings
    frame: PlanarFrame
    #: Whether `settings.bounds` is impassable. If not, the bounds only enclose the obstacles.
    has_boundary: bool

    def expand_bounds(self, boxes: Iterable[Box]) -> MapSettings:
        """Return the settings with bounds that enclose `boxes`, unless `has_boundary` is true.

        The bounds grow in whole steps, so that a sweep of positions shares a few prepared maps.
        """
        if self.has_boundary:
            return self.settings
        bounds = self.settings.bounds
        step, limits = bounds.size / 8, []
        for limit, sign, *box_limits in zip(bounds, (-1, -1, 1, 1), *boxes, strict=True):
            excess = max([0, *((box_limit - limit) * sign for box_limit in box_limits)])
            limits.append(limit + sign * step * math.ceil(excess / step + 0.5))
        return replace(self.settings, bounds=Box(*limits))


class FileMap(Map):
    """A map whose `route` takes and returns points in its file's coordinates."""

    def __init__(self, parsed: ParsedMap) -> None:
        super().__init__(parsed.expand_bounds([]))
        self._parsed = parsed

    def route(self, start: Sequence[float], end: Sequence[float], *, convoy: bool = False) -> Route:
        """Return the shortest route from `start` to `end`, through forests if `convoy` is true.

        Its length is in metres, unless the map is planar.

        Raises:
            InputError: `start` or `end` is not on open ground.
        """
        endpoints = [(float(x), float(y)) for x, y in (start, end)]
        boxes = []
        for x, y in endpoints:
            with error_context(f"({x}, {y})"):
                if not abs(x) + abs(y) <= 2 * MAX_COORDINATE:
                    raise InputError(
                        "the position is outside the map; choose a position on open ground"
                    )
                boxes.append(self._parsed.frame.project_box(Box(x, y, x, y)))
        settings = self._parsed.expand_bounds(boxes)
        terrain_map = self if settings.bounds == self.bounds else get_map(settings)
        for (x, y), box in zip(endpoints, boxes, strict=True):
            with error_context(f"({x}, {y})"):
                terrain_map.validate_position(box[:2], convoy)
        route = terrain_map.get_router(convoy).find_route(*(box[:2] for box in boxes))
        if not route.places:
            return route
        waypoints = [self.from_metres(*point) for point in route.places[1:-1]]
        return route._replace(places=[endpoints[0], *waypoints, endpoints[1]])


def load_map(
    path: str | os.PathLike[str] | GeoDataFrame,
    planar: bool = False,
    *,
    walls: Selectors = None,
    forests: Selectors = None,
    bounds: Sequence[float] | None = None,
) -> FileMap:
    """Load a map. The options are those of a scenario's `[map]` table.

    Args:
        path: A GeoJSON file or sequence, a GeoPackage, a shapefile, a ZIP archive of
            shapefiles, or a GeoDataFrame.
        planar: If true, use the coordinates unchanged, and ignore the CRS.
        walls: One or more selectors of walls: `key=value`, `key`, `layer=name` or `*`.
        forests: One or more selectors of forests.
        bounds: The map's boundary, `[west, south, east, north]` in the file's coordinates.

    Returns:
        The map. `route` finds shortest routes in the file's coordinates, and `to_metres` and
        `from_metres` convert between those and the model's coordinates.

    Raises:
        InputError: The file is unreadable, invalid or over a limit, or an option is invalid.
    """
    if is_geodataframe(path):
        name, source = "GeoDataFrame", MapSource(serialize_geodataframe(path))
    else:
        name, data = os.fspath(path), read_file(Path(path), MAX_FILE_BYTES)
        source = collect_source(
            name, data, lambda sidecar_name: read_sidecar(Path(sidecar_name), MAX_FILE_BYTES)
        )
    with error_context(name):
        selectors = _parse_selectors("walls", walls), _parse_selectors("forests", forests)
        boundary = None if bounds is None else tuple(_parse_corners("bounds", bounds).flat)
        return FileMap(parse_map(source, planar, *selectors, boundary))


def _parse_selectors(key: str, value: Any) -> tuple[str, ...] | None:
    if value is None:
        return None
    is_list = isinstance(value, Iterable) and not isinstance(value, str)
    selectors = tuple(value) if is_list else (value,)
    if not all(isinstance(selector, str) for selector in selectors):
        raise InputError(f"{key}: give a string or a list of strings, not {value!r}")
    return selectors


@lru_cache(maxsize=64)
@raise_gc_threshold()
def parse_map(
    source: MapSource,
    planar: bool,
    walls: tuple[str, ...] | None,
    forests: tuple[str, ...] | None,
    bounds: tuple[float, ...] | None,
) -> ParsedMap:
    """Return the map in `source`. The other parameters and the errors are those of `load_map`."""
    dataset = read_dataset(source)
    obstacles = select_obstacles(dataset, walls, forests)
    _validate_feature_coordinates(obstacles)
    # RFC 7946 defines `bbox` as the extent of the features, so it is a boundary only if planar.
    is_bbox_boundary = planar or dataset.is_format_1
    key, corners = "bounds", None
    if bounds is not None:
        corners = _parse_corners(key, bounds)
    elif dataset.bbox is not None and (is_bbox_boundary or not obstacles):
        key, corners = "bbox", _parse_corners("bbox", dataset.bbox)
    elif not obstacles:
        raise InputError("the file has no wall, forest or bbox; add polygons, or set bounds")
    frame = PlanarFrame() if planar else _create_earth_frame(dataset, obstacles, corners)
    boundary = None if corners is None else _create_boundary(key, frame.unwrap_points(corners))
    polygons = _validate_polygons(obstacles, frame, boundary)
    if not dataset.is_format_1:
        # A shapefile reverses the rings of RFC 7946, and vertex order breaks ties between routes.
        oriented = shapely.orient_polygons(np.array([polygon for _, polygon in polygons], object))
        polygons = list(zip((terrain for terrain, _ in polygons), oriented, strict=True))
    settings = _build_settings(polygons, frame, boundary)
    if boundary is not None and bounds is None and not is_bbox_boundary:
        return ParsedMap(replace(settings, walls=()), frame, has_boundary=False)
    return ParsedMap(settings, frame, has_boundary=boundary is not None)


def _validate_feature_coordinates(obstacles: list[Obstacle]) -> None:
    """Validate all features in one call, and each separately only to name an invalid feature."""
    try:
        validate_coordinates([polygon for _, feature in obstacles for polygon in feature.polygons])
    except InputError:
        for _, feature in obstacles:
            with error_context(feature.label):
                validate_coordinates(feature.polygons)


def _parse_corners(key: str, value: Any) -> Points:
    items = value if isinstance(value, Iterable) else []
    numbers = [item.item() if isinstance(item, np.generic) else item for item in items]
    if len(numbers) not in (4, 6) or not all(  # six with heights
        isinstance(item, int | float) and not isinstance(item, bool) and abs(item) <= MAX_COORDINATE
        for item in numbers
    ):
        raise InputError(f"{key}: give four numbers, [west, south, east, north]")
    return np.array(numbers, float).reshape(2, -1)[:, :2]


def _create_boundary(key: str, corners: Points) -> Box:
    if not (corners[0] < corners[1]).all():
        raise InputError(
            f"{key}: {corners.ravel().tolist()} has no area; give [west, south, east, north] in "
            "order"
        )
    boundary = Box(*corners.ravel().tolist())
    with error_context(key):
        validate_bounds(boundary)
    return boundary


def _create_earth_frame(
    dataset: Dataset, obstacles: list[Obstacle], corners: Points | None
) -> EarthFrame:
    features = [feature for _, feature in obstacles]
    definitions = {feature.crs for feature in features or dataset.features} or {dataset.crs}
    crs, *other_crss = sorted(set(map(resolve_crs, definitions)))
    if other_crss:
        raise InputError(
            f"crs: the layers are in both {describe_crs(crs)} and {describe_crs(other_crss[0])}; "
            "export the layers in one CRS"
        )
    points = shapely.get_coordinates(
        [polygon for feature in features for polygon in feature.polygons]
    )
    if len(points) and not dataset.is_format_1:
        check_not_degrees(crs, points)
    if corners is not None:
        return EarthFrame(crs, corners)
    # All areas determine the origin, so that other selectors give the same coordinates. An
    # unselected area, such as a national boundary, must not make the map invalid, however.
    areas = [
        area
        for feature in dataset.features
        if feature.crs in definitions
        for area in feature.polygons
    ]
    with suppress(InputError), np.errstate(invalid="ignore"):
        frame = EarthFrame(crs, shapely.get_coordinates(shapely.get_exterior_ring(areas)))
        if frame.is_within_radius(points):
            return frame
    return EarthFrame(crs, points)


def _validate_polygons(
    obstacles: list[Obstacle], frame: PlanarFrame, boundary: Box | None
) -> TerrainPolygons:
    """Return the valid parts of the obstacles whose extent intersects `boundary`."""
    polygon_origins = [
        (terrain, feature.label) for terrain, feature in obstacles for _ in feature.polygons
    ]
    if not polygon_origins:
        return []
    originals = [polygon for _, feature in obstacles for polygon in feature.polygons]
    polygons = shapely.transform(originals, frame.unwrap_points)
    indices = np.arange(len(polygons))
    if boundary is not None:
        extents = shapely.bounds(polygons)
        indices = indices[
            ((extents[:, :2] <= boundary[2:]) & (extents[:, 2:] >= boundary[:2])).all(axis=1)
        ]
        if not len(indices):
            raise InputError(
                "every obstacle is outside the map's boundary; fix bounds, or the file's bbox"
            )
    validate_vertex_count(
        int((shapely.get_num_points(shapely.get_rings(polygons[indices])) - 1).sum())
    )
    result: TerrainPolygons = []
    for index, is_valid in zip(indices, shapely.is_valid(polygons[indices]), strict=True):
        terrain, label = polygon_origins[index]
        if is_valid:
            result.append((terrain, polygons[index]))
            continue
        with error_context(label):
            result += [
                (terrain, repaired_polygon) for repaired_polygon in repair_polygon(polygons[index])
            ]
    validate_crossing_count([polygon for _, polygon in result])
    return result


def _build_settings(
    obstacles: TerrainPolygons, frame: PlanarFrame, boundary: Box | None
) -> MapSettings:
    polygons = [polygon for _, polygon in obstacles]
    groups: dict[str, list[shapely.Polygon]] = {"wall": [], "forest": []}
    if boundary and frame.projection:
        # The projected boundary is not a rectangle, so a wall fills the rest of its envelope.
        *projected, (projected_boundary, *_) = frame.project_polygons(
            [*polygons, shapely.box(*boundary)]
        )
        boundary = Box(*projected_boundary.bounds).add_margin(
            Box(*projected_boundary.bounds).size / 1000
        )
        groups["wall"] = make_valid_polygons(shapely.box(*boundary).difference(projected_boundary))
    else:
        projected = frame.project_polygons(polygons)
    for (terrain, _), parts in zip(obstacles, projected, strict=True):
        groups[terrain] += parts
    bounds = boundary or Box(*shapely.total_bounds(groups["wall"] + groups["forest"]).tolist())
    validate_bounds(bounds if boundary else bounds.add_margin(bounds.size / 8))
    walls, forests = (tuple(shapely.to_wkb(group)) for group in groups.values())
    return MapSettings(bounds, walls, forests, frame.projection)
