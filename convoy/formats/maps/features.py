"""The features of a map file, in a form that does not depend on the file's format."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import shapely
from numpy.typing import NDArray

_HSTORE_PAIR = re.compile(r'(?:^|,)\s*+"((?:[^"\\]|\\.)*+)"\s*+=>\s*+"((?:[^"\\]|\\.)*+)"')
_INTEGRAL_DECIMAL = re.compile(r"(-?\d+)\.0+")


class Feature(NamedTuple):
    #: Identifies the feature in error messages.
    label: str
    #: The properties, with keys and values normalized by `normalize_text`.
    tags: dict[str, str]
    polygons: list[shapely.Polygon]
    lines: list[shapely.LineString]
    #: Whether GDAL or GEOS discarded any geometry. An error only if the feature is selected.
    is_malformed: bool
    layer_name: str
    #: The CRS as the file declares it, or None.
    crs: str | None

    @property
    def is_area(self) -> bool:
        return bool(self.polygons) or self.is_malformed


class Dataset(NamedTuple):
    """The features of all layers of a map file."""

    features: list[Feature]
    #: The unvalidated `bbox` member of a GeoJSON file.
    bbox: Any = None
    #: The CRS of a GeoJSON file, which applies to `bbox` even if there are no features.
    crs: str | None = None
    #: Whether a format-1 results directory stored the file. See `geojson.mark_format_1`.
    is_format_1: bool = False


def normalize_text(value: object) -> str:
    """Return `value` as stripped, case-folded text in Unicode NFC, in which 2.0 equals 2."""
    text = normalize("NFC", str(value).strip().casefold())
    return match[1] if (match := _INTEGRAL_DECIMAL.fullmatch(text)) else text


def build_tags(properties: Mapping[str, Any], *, is_format_1: bool = False) -> dict[str, str]:
    """Return the scalar and list `properties` as normalized text, with nested tags.

    Converters nest OpenStreetMap tags in `tags`, and GDAL in `other_tags` or `all_tags`. If
    `is_format_1` is true, GDAL's tags are not expanded and lists are ignored.
    """
    merged = dict(properties) | _parse_nested_tags(properties.get("tags"))
    if not is_format_1:
        for key in ("other_tags", "all_tags"):
            nested = _parse_nested_tags(properties.get(key))
            merged |= {tag: item for tag, item in nested.items() if merged.get(tag) in (None, "")}
        # A GeoPackage or a shapefile stores a list as text, which a selector's key matches.
        merged |= {
            key: str(item) for key, item in merged.items() if isinstance(item, list) and item
        }
    return {
        normalize_text(key): text
        for key, value in merged.items()
        if isinstance(value, str | int | float) and (text := normalize_text(value))
    }


def _parse_nested_tags(value: object) -> dict[str, Any]:
    """Parse a dict, or its text in JSON or in PostgreSQL's hstore syntax."""
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except ValueError, RecursionError:
            pairs = _HSTORE_PAIR.findall(value)
            return {key: re.sub(r"\\(.)", r"\1", text) for key, text in pairs}
    return value if isinstance(value, dict) else {}


def format_label(index: int, name: object) -> str:
    """Return the label of the feature at the 0-based `index`, with `name` if not empty."""
    return f"feature {index + 1}" + (f" ({str(name)[:40]!r})" if name else "")


def split_geometries(geometries: NDArray[np.object_]) -> list[tuple[list[Any], list[Any]]]:
    """Return the non-empty polygons and line strings of each of `geometries`, in order."""
    parts, indices = shapely.get_parts(geometries, return_index=True)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, parent_indices = shapely.get_parts(parts, return_index=True)
        indices = indices[parent_indices]
    result: list[tuple[list[Any], list[Any]]] = [([], []) for _ in geometries]
    for group_index, dimension in enumerate((2, 1)):
        mask = (shapely.get_dimensions(parts) == dimension) & ~shapely.is_empty(parts)
        for index, geometry in zip(indices[mask].tolist(), parts[mask], strict=True):
            result[index][group_index].append(geometry)
    return result
