"""The bytes of a map: its file and sidecar files, or a serialized GeoDataFrame.

The reader takes only these bytes, so a results directory that stores them can replay the map.
"""

import json
from collections.abc import Callable
from pathlib import PurePath
from typing import Any, NamedTuple

from convoy.settings.errors import InputError

MAX_FILE_BYTES = 50_000_000
#: The usual suffixes of map files. The reader identifies a format by content alone.
MAP_SUFFIXES = frozenset(
    {".geojson", ".geojsonl", ".geojsons", ".geojsonseq", ".jsonl", ".ndjson"}
    | {".gpkg", ".shp", ".shz", ".zip"}
)
SHAPEFILE_SIDECAR_SUFFIXES = (".shx", ".dbf", ".prj", ".cpg")
#: A GeoPackage that is open in QGIS has its latest saved edits in the write-ahead log.
SIDECAR_SUFFIXES = {".shp": SHAPEFILE_SIDECAR_SUFFIXES, ".gpkg": (".gpkg-wal",)}


class MapSource(NamedTuple):
    """The content of a map file, and the suffix and content of each non-empty sidecar file."""

    data: bytes
    sidecars: tuple[tuple[str, bytes], ...] = ()


def get_sidecar_names(name: str) -> dict[str, str]:
    """Return suffix -> file name, for each sidecar file that the map file `name` may have."""
    suffix = PurePath(name).suffix
    stem = name.removesuffix(suffix)
    return {
        sidecar_suffix: stem + sidecar_suffix
        for sidecar_suffix in SIDECAR_SUFFIXES.get(suffix.casefold(), ())
    }


def collect_source(name: str, data: bytes, read_sidecar: Callable[[str], bytes]) -> MapSource:
    """Return the map file `name`, whose content is `data`, with its sidecar files.

    `read_sidecar` takes a file name and returns its content, which is empty if it is absent.
    """
    sidecars = {
        suffix: read_sidecar(sidecar_name)
        for suffix, sidecar_name in get_sidecar_names(name).items()
    }
    return MapSource(data, tuple(item for item in sidecars.items() if item[1]))


def is_geodataframe(value: object) -> bool:
    """Return whether `value` is a GeoDataFrame instance, without importing GeoPandas."""
    return hasattr(type(value), "to_geo_dict")


def serialize_geodataframe(frame: Any) -> bytes:
    """Return `frame` as GeoJSON with its CRS. Equal frames give equal bytes.

    Raises:
        InputError: `frame` has no active geometry column, or has duplicate column names.
    """
    try:
        # `dissolve` and `set_index` move columns to the index, which `to_file` also writes.
        levels = [name for name in frame.index.names if name is not None and name not in frame]
        flattened = frame.reset_index(levels).rename(columns=str)
        document = flattened.to_geo_dict(na="drop", drop_id=True)
    except (AttributeError, ValueError) as error:
        raise InputError(f"cannot serialize the GeoDataFrame: {error}") from None
    if frame.crs is not None:
        document["crs"] = {"type": "name", "properties": {"name": frame.crs.to_wkt()}}
    return json.dumps(document, default=str, skipkeys=True, separators=(",", ":")).encode()
