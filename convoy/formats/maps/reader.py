"""Reads the bytes of a map into features, without network access or reads of other files.

pyogrio cannot restrict GDAL's drivers, and some drivers follow references to URLs and files. So
the format is identified here by its signature, and GDAL opens a copy with a fixed name in a private
directory, through a driver prefix. The shapefile driver has no prefix, but its signature starts
with a null byte, which excludes the text formats that hold references.
"""

import io
import lzma
import sqlite3
import zipfile
import zlib
from contextlib import closing
from functools import lru_cache
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from convoy.formats.maps.crs import check_self_contained
from convoy.formats.maps.features import (
    Dataset,
    Feature,
    build_tags,
    format_label,
    split_geometries,
)
from convoy.formats.maps.gdal import read_geometries, read_properties
from convoy.formats.maps.geojson import read_geojson
from convoy.formats.maps.source import MAX_FILE_BYTES, SHAPEFILE_SIDECAR_SUFFIXES, MapSource
from convoy.settings.errors import InputError

MAX_LAYER_COUNT = 100
MAX_UNZIPPED_BYTES = 100_000_000
_SHAPEFILE_SIGNATURE = b"\x00\x00\x27\x0a"
_SQLITE_SIGNATURE = b"SQLite format 3\x00"
_ZIP_SIGNATURE = b"PK\x03\x04"


@lru_cache(maxsize=4)
def read_dataset(source: MapSource) -> Dataset:
    """Return the features of every layer of `source` that has geometry.

    Raises:
        InputError: `source` is in no supported format, is corrupt, exceeds a limit, or refers
            to another file.
    """
    if any(len(data) > MAX_FILE_BYTES for data in (source.data, *dict(source.sidecars).values())):
        raise InputError(
            f"the file is over the limit of {MAX_FILE_BYTES // 10**6} MB; export a smaller region"
        )
    with TemporaryDirectory(prefix="convoy-map-") as directory_name:
        directory = Path(directory_name)
        if source.data.startswith(_SQLITE_SIGNATURE):
            return Dataset(_read_geopackage(source, directory))
        if source.data.startswith(_SHAPEFILE_SIGNATURE):
            return Dataset(_read_shapefile(source, directory / "map.shp", ""))
        if source.data.startswith(_ZIP_SIGNATURE):
            features = []
            for index, (name, member) in enumerate(_unzip_shapefiles(source.data)):
                features += _read_shapefile(member, directory / f"map{index}.shp", name)
            return Dataset(features)
        return read_geojson(source.data, directory)


def _write_copy(source: MapSource, path: Path) -> None:
    path.write_bytes(source.data)
    for suffix, data in source.sidecars:
        path.with_suffix(suffix).write_bytes(data)


def _read_layer(uri: str, gdal_layer_name: str | None, layer_name: str) -> list[Feature]:
    geometries, malformed_mask, crs = read_geometries(uri, gdal_layer_name)
    all_properties = read_properties(uri, gdal_layer_name)
    label_suffix = f" of layer {layer_name[:40]!r}" if layer_name else ""
    features = []
    for index, polygons_and_lines in enumerate(split_geometries(geometries)):
        tags = build_tags(properties := all_properties.get(index, {}))
        label = format_label(index, properties.get("name")) + label_suffix
        features.append(
            Feature(label, tags, *polygons_and_lines, bool(malformed_mask[index]), layer_name, crs)
        )
    return features


def _check_layer_count(layer_count: int) -> None:
    if layer_count > MAX_LAYER_COUNT:
        raise InputError(
            f"the file has {layer_count:,} layers, over the limit of {MAX_LAYER_COUNT}; export "
            "fewer layers"
        )


def _check_record_counts(shx_data: bytes, dbf_data: bytes) -> None:
    """Raise `InputError` if the record counts differ, as GDAL would drop the excess records."""
    # A .shx file has a 100-byte header and 8 bytes per record. Its length is in 16-bit words.
    shx_count = (2 * int.from_bytes(shx_data[24:28]) - 100) // 8
    dbf_count = int.from_bytes(dbf_data[4:8], "little")
    if shx_count != dbf_count:
        raise InputError(
            f"the record count is {max(shx_count, 0):,} in the .shx file but {dbf_count:,} in the "
            ".dbf file; copy all files of one export, or export the shapefile again"
        )


def _read_shapefile(source: MapSource, path: Path, layer_name: str) -> list[Feature]:
    sidecars = dict(source.sidecars)
    # Bytes 24 to 27 hold the file's length in 16-bit words. GDAL reads a missing shape as null.
    declared_size = 2 * int.from_bytes(source.data[24:28])
    if not source.data.startswith(_SHAPEFILE_SIGNATURE) or len(source.data) < declared_size:
        raise InputError("the .shp file is truncated or corrupt; copy or export the file again")
    if ".shx" not in sidecars:
        raise InputError(
            "the shapefile has no .shx file; copy the .shx file to the directory of the .shp file"
        )
    if ".dbf" in sidecars:
        _check_record_counts(sidecars[".shx"], sidecars[".dbf"])
    check_self_contained(sidecars.get(".prj", b"").decode(errors="replace"))
    _write_copy(source, path)
    features = _read_layer(str(path), None, layer_name)
    if ".prj" in sidecars:
        # GDAL reports no CRS for an invalid .prj file, which must not be treated as WGS 84.
        return [
            feature if feature.crs else feature._replace(crs="the .prj file")
            for feature in features
        ]
    return features


def _unzip_shapefiles(data: bytes) -> list[tuple[str, MapSource]]:
    """Return the name and source of each shapefile in the ZIP archive `data`."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {
                path: member
                for member in archive.infolist()
                if (path := PurePosixPath(member.filename.casefold())).suffix
                in (".shp", *SHAPEFILE_SIDECAR_SUFFIXES)
                and not path.name.startswith("._")  # macOS resource forks
            }
            if sum(member.file_size for member in members.values()) > MAX_UNZIPPED_BYTES:
                raise InputError(
                    f"the uncompressed content is over the limit of {MAX_UNZIPPED_BYTES // 10**6} "
                    "MB; "
                    "export a smaller region"
                )
            contents = {}
            for path, member in members.items():
                with archive.open(member) as file:
                    contents[path] = file.read(member.file_size)
    except InputError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        OSError,
        RuntimeError,
        ValueError,
    ) as error:
        raise InputError(
            f"cannot read the ZIP archive ({error}); extract the archive and specify the .shp file"
        ) from None
    paths = sorted(path for path in contents if path.suffix == ".shp")
    if not paths:
        raise InputError(
            "the ZIP archive has no .shp file; extract the archive and specify the map file"
        )
    _check_layer_count(len(paths))
    shapefiles = []
    for path in paths:
        sidecars = tuple(
            (suffix, content)
            for suffix in SHAPEFILE_SIDECAR_SUFFIXES
            if (content := contents.get(path.with_suffix(suffix)))
        )
        shapefiles.append((path.stem, MapSource(contents[path], sidecars)))
    return shapefiles


def _read_geopackage(source: MapSource, directory: Path) -> list[Feature]:
    path = directory / "map.gpkg"
    _write_copy(source, path)
    try:
        with closing(sqlite3.connect(path, autocommit=True)) as database:
            layer_names = _sanitize_geopackage(database)
    except sqlite3.Error as error:
        raise InputError(
            f"the file is not a valid GeoPackage ({error}); export the file again"
        ) from None
    return [feature for name in layer_names for feature in _read_layer(f"GPKG:{path}", name, name)]


def _sanitize_geopackage(database: sqlite3.Connection) -> list[str]:
    """Delete all but ordinary tables from the schema, and return the feature layers' names.

    A view runs SQL from the file, and a virtual table can open any other data source.
    """
    database.execute("PRAGMA writable_schema = ON")
    # SQLite builds the schema from `sql`, and stores every ordinary table with this prefix.
    database.execute("DELETE FROM sqlite_schema WHERE sql NOT LIKE 'CREATE TABLE %'")
    database.execute("PRAGMA writable_schema = RESET")
    table_names = {
        str(row[0]).lower() for row in database.execute("SELECT name FROM sqlite_schema")
    }
    layer_rows = database.execute("SELECT table_name FROM gpkg_geometry_columns ORDER BY rowid")
    layer_names = [str(name) for (name,) in layer_rows]
    _check_layer_count(len(layer_names))
    for name in layer_names:
        if name.lower() not in table_names:
            raise InputError(
                f"layer {name[:40]!r} is a view or a virtual table, which is not evaluated; "
                "export the layer as an ordinary table"
            )
    database.text_factory = bytes
    for row in database.execute("SELECT * FROM gpkg_spatial_ref_sys"):
        for value in row:
            if isinstance(value, bytes):
                check_self_contained(value.decode(errors="replace"))
    return layer_names
