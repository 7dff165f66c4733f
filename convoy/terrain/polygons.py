"""Parsing, validation and repair of obstacle polygons, and the limits on map complexity."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from convoy.settings.errors import InputError
from convoy.settings.games import Box, Point
from convoy.terrain.vertex_snapping import extract_ring_edges

MAX_VERTEX_COUNT = 200_000
#: Edges may cross this many times, or once per edge if that is more.
MIN_CROSSING_LIMIT = 20_000
#: Squares and products of coordinates must stay far from overflow.
MAX_COORDINATE = 1e12
#: GEOS's reasons for a boundary that touches or crosses itself.
_REPAIRABLE_REASONS = ("Ring Self-intersection", "Interior is disconnected", "Self-intersection")
#: Rounding and digitizing leave slivers. A larger area change means an ambiguous interior.
_MAX_REPAIR_AREA_FRACTION = 1e-3
_EDGE_BATCH_SIZE = 16
#: In a triangulated map, each edge intersects about 20 edges.
_INTERSECTION_LIMIT_FACTOR = 25


def validate_vertex_count(vertex_count: int) -> None:
    if vertex_count > MAX_VERTEX_COUNT:
        raise InputError(
            f"the obstacles have {vertex_count:,} vertices, over the limit of "
            f"{MAX_VERTEX_COUNT:,}; simplify the polygons, or crop the map"
        )


def validate_bounds(bounds: Box) -> None:
    """Raise `InputError` if `bounds` is so narrow that rounding errors would be significant."""
    shorter_side = min(bounds.right - bounds.left, bounds.top - bounds.bottom)
    min_side = max(1e-12, bounds.size / 1e6, max(map(abs, bounds)) / 1e8)
    if shorter_side < min_side:
        raise InputError(
            f"the map's shorter side is {shorter_side:g}, but must be at least {min_side:g} "
            "(the maximum of 1e-12, longer side / 1e6 and largest coordinate / 1e8); "
            "widen the map"
        )


def build_polygons(
    outline: str | Sequence[Point], holes: Sequence[Sequence[Point]]
) -> list[shapely.Polygon]:
    """Build polygons from `outline`, which is a vertex list or well-known text, and `holes`."""
    if not isinstance(outline, str):
        return [shapely.Polygon(outline, holes)]
    if holes:
        raise InputError(
            "holes cannot be combined with a shapely or well-known text polygon; "
            "remove holes, and define the interior rings in the polygon"
        )
    return list(shapely.get_parts(_parse_wkt(outline)))


def parse_wkt_box(text: str) -> Box:
    """Parse well-known text that describes a point or an axis-aligned rectangle."""
    geometry = _parse_wkt(text)
    if geometry.is_empty or not (geometry.is_valid and geometry.equals(geometry.envelope)):
        raise InputError(
            f"the {geometry.geom_type} is neither a point nor an axis-aligned rectangle; "
            "use a non-empty geometry of one of these types"
        )
    return Box(*geometry.bounds)


def _parse_wkt(text: str) -> BaseGeometry:
    try:
        with np.errstate(all="ignore"):
            return shapely.force_2d(shapely.from_wkt(text))
    except (shapely.errors.ShapelyError, ValueError) as error:
        raise InputError(
            f"the value is not well-known text ({str(error)[:80]}); fix the syntax"
        ) from None


def validate_coordinates(polygons: Sequence[shapely.Polygon]) -> None:
    """Raise `InputError` unless `polygons` have coordinates, all within `MAX_COORDINATE`."""
    coordinates = shapely.get_coordinates(polygons)
    if not (len(coordinates) and (np.abs(coordinates) <= MAX_COORDINATE).all()):
        raise InputError(
            "the polygon must have vertices with coordinates "
            f"from {-MAX_COORDINATE:g} to {MAX_COORDINATE:g}"
        )


def repair_polygon(polygon: shapely.Polygon) -> list[shapely.Polygon]:
    """Return `polygon` as a list of valid polygons.

    Raises:
        InputError: A coordinate is out of range, or the polygon's interior is ambiguous.
    """
    validate_coordinates([polygon])
    if polygon.is_valid:
        return [polygon]
    reason, _, location = str(shapely.is_valid_reason(polygon)).partition("[")
    error_point = f"({', '.join(location.rstrip(']').split()[:2])})"
    if reason in _REPAIRABLE_REASONS:
        with suppress(InputError):  # too many crossings to repair quickly
            validate_crossing_count([polygon])
            valid_polygons = make_valid_polygons(polygon)
            area_change = abs(shapely.area(valid_polygons).sum() - polygon.area)
            if valid_polygons and area_change <= _MAX_REPAIR_AREA_FRACTION * polygon.area:
                return valid_polygons
    if polygon.convex_hull.area == 0:
        raise InputError("the polygon's vertices are collinear; the area must be positive")
    if "ole" in reason:
        raise InputError(
            f"the hole at {error_point} is outside the polygon or inside another hole; "
            "move the hole"
        )
    raise InputError(
        f"the polygon self-intersects at {error_point}; list the vertices in boundary order, "
        "with all holes inside the exterior ring"
    )


def make_valid_polygons(polygons: shapely.Geometry | NDArray[np.object_]) -> list[shapely.Polygon]:
    return [
        part for parts in make_valid_parts(np.atleast_1d(np.asarray(polygons))) for part in parts
    ]


def make_valid_parts(polygons: NDArray[np.object_]) -> list[list[shapely.Polygon]]:
    """Return the valid, non-empty parts of each of `polygons`."""
    parts, indices = shapely.get_parts(
        shapely.make_valid(polygons, method="structure", keep_collapsed=False), return_index=True
    )
    has_area = ~shapely.is_empty(parts)
    groups: list[list[shapely.Polygon]] = [[] for _ in polygons]
    for index, part in zip(indices[has_area].tolist(), parts[has_area], strict=True):
        groups[index].append(part)
    return groups


def validate_crossing_count(polygons: Sequence[shapely.Polygon]) -> None:
    """Raise `InputError` if the edges of `polygons` have too many intersections.

    Each crossing becomes a vertex of the union, so a few long obstacles can create millions.
    """
    _, edges = extract_ring_edges(
        *shapely.get_coordinates(shapely.get_rings(polygons), return_index=True)
    )
    tree, intersection_count, crossing_count = shapely.STRtree(edges), 0, 0
    limit = max(MIN_CROSSING_LIMIT, len(edges))
    for start in range(0, len(edges), _EDGE_BATCH_SIZE):
        batch_indices, tree_indices = tree.query(
            edges[start : start + _EDGE_BATCH_SIZE], "intersects"
        )
        intersection_count += len(batch_indices)
        is_unique_pair = start + batch_indices < tree_indices
        crossing_count += shapely.crosses(
            edges[start + batch_indices[is_unique_pair]], edges[tree_indices[is_unique_pair]]
        ).sum()
        if crossing_count > limit or intersection_count > _INTERSECTION_LIMIT_FACTOR * limit:
            raise InputError(
                f"the obstacles' edges have over {limit:,} intersections; "
                "merge overlapping obstacles, or use fewer obstacles"
            )
