"""GeoJSON and GeoJSON sequences. GDAL parses the geometries, and receives nothing else.

Given the whole file, GDAL downloads a linked CRS, treats an unknown CRS as WGS 84, skips invalid
records of a sequence, and allocates every property for every feature. GDAL also omits `bbox`.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import shapely

from convoy.formats.maps.features import (
    Dataset,
    Feature,
    build_tags,
    format_label,
    split_geometries,
)
from convoy.formats.maps.gdal import read_geometries
from convoy.settings.errors import InputError

_FORMAT_KEY = "convoy_format"
_RECORD_START = re.compile(r"[^\s\x1e]")
#: GDAL also reads `crs` inside a geometry, and compares keys as C strings, ignoring case.
_CRS_KEY = re.compile(r'"crs(?="|\\u0000)', re.IGNORECASE)
_SUPPORTED_FORMATS = "GeoJSON, a GeoPackage or a shapefile"


def read_geojson(data: bytes, scratch_directory: Path) -> Dataset:
    """Return the features in `data`. Writes a temporary file to `scratch_directory`.

    Raises:
        InputError: `data` is neither GeoJSON nor a GeoJSON sequence.
    """
    try:
        records = list(_decode_records(data))
        members = [member for record in records for member in _list_members(record)]
        geometries = [member.get("geometry", member) for member in members]
        position_counts = list(map(_count_positions, geometries))
        stubs = [{"type": "Feature", "geometry": geometry} for geometry in geometries]
        text = json.dumps({"type": "FeatureCollection", "features": stubs})
    except InputError:
        raise
    except RecursionError:
        raise InputError("lists nest too deeply for GeoJSON; export the map again") from None
    except ValueError as error:
        raise InputError(
            f"the file is not valid JSON ({error}); export the map as {_SUPPORTED_FORMATS}"
        ) from None
    if not records:
        raise InputError(f"the file is empty; export the map as {_SUPPORTED_FORMATS}")
    path = scratch_directory / "map.geojson"
    path.write_text(_CRS_KEY.sub('"_crs', text), encoding="ascii")
    parsed, _, _ = read_geometries(f"GeoJSON:{path}")

    header = records[0] if len(records) == 1 else {}
    crs, *other_crss = {_get_crs_name(record) for record in records}
    if other_crss:
        raise InputError("the records have different `crs` members; export the map in one CRS")
    is_format_1 = header.get(_FORMAT_KEY) == 1
    # GDAL discards a malformed geometry, part or hole without raising an error.
    malformed_mask = (shapely.get_num_coordinates(parsed) < position_counts).tolist()
    features = []
    for index, (member, polygons_and_lines) in enumerate(
        zip(members, split_geometries(parsed), strict=True)
    ):
        properties = member["properties"] if isinstance(member.get("properties"), dict) else {}
        label = format_label(index, properties.get("name") or member.get("id"))
        tags = build_tags(properties, is_format_1=is_format_1)
        features.append(Feature(label, tags, *polygons_and_lines, malformed_mask[index], "", crs))
    return Dataset(features, header.get("bbox"), crs, is_format_1)


def mark_format_1(data: bytes) -> bytes:
    """Migrate an input file of a format-1 results directory. Only GeoJSON is changed.

    The added member makes the map load as it did for the stored runs: any `bbox` is the map's
    boundary, a property of 0 selects, `other_tags` is not expanded, lists are ignored, rings keep
    their orientation, and coordinates are not checked against a projected CRS.
    """
    try:
        document = json.loads(data)
    except ValueError, RecursionError:
        return data
    if not isinstance(document, dict) or "type" not in document:
        return data
    document[_FORMAT_KEY] = 1
    text = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="replace")


def _decode_records(data: bytes) -> Iterator[Any]:
    text = data.decode(json.detect_encoding(data), errors="replace")
    decoder, offset = json.JSONDecoder(), 0
    while start := _RECORD_START.search(text, offset):
        record, offset = decoder.raw_decode(text, start.start())
        yield record


def _list_members(record: Any) -> list[dict[str, Any]]:
    """Return the features of a collection, or else `record`, a feature or a geometry."""
    if isinstance(record, dict) and isinstance(record.get("type"), str):
        members = record.get("features")
        if isinstance(members, list) and all(isinstance(member, dict) for member in members):
            return members
        if record.keys() & {"geometry", "geometries", "coordinates"}:
            return [record]
    raise InputError(
        'the file is not GeoJSON, which has a "type" and a list of "features", a "geometry" or '
        f'"coordinates"; export the map as {_SUPPORTED_FORMATS}'
    )


def _count_positions(value: Any) -> int:
    """Count the positions in a geometry. Any other non-null value counts as one."""
    if isinstance(value, dict):
        return _count_positions(value.get("coordinates", value.get("geometries", "missing")))
    if isinstance(value, list) and not (value and isinstance(value[0], int | float)):
        return sum(map(_count_positions, value))
    return int(value is not None)


def _get_crs_name(record: dict[str, Any]) -> str | None:
    match record.get("crs"):
        case None:
            return None
        case {"properties": {"code": code}}:
            return f"EPSG:{code}"
        case {"properties": {"name": name} | {"urn": name} | {"href": name}} | name:
            return str(name)
