"""Builders of GeoJSON content, and writers of map files in each supported format."""

import json
import zipfile

import geopandas
from shapely import box

FOREST = box(10.02, 60.02, 10.06, 60.06)
ENDPOINTS = (10.01, 60.03), (10.07, 60.03)
DRIVERS = {".geojson": "GeoJSON", ".geojsonl": "GeoJSONSeq", ".geojsons": "GeoJSONSeq"}
SUFFIXES = [*DRIVERS, ".gpkg", ".shp", ".zip"]


def build_feature(geometry, **properties):
    if isinstance(geometry, list):
        geometry = {"type": "Polygon", "coordinates": geometry}
    geometry = getattr(geometry, "__geo_interface__", geometry)
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def build_wall(geometry):
    return build_feature(geometry, terrain="wall")


def build_collection(*features, **members):
    return {"type": "FeatureCollection", "features": list(features), **members}


def build_named_crs(name):
    return {"type": "name", "properties": {"name": name}}


def build_frame(*features, crs=4326):
    return geopandas.GeoDataFrame.from_features(features, crs=crs)


def build_scenario(file, source=ENDPOINTS[0], destination=ENDPOINTS[1], **options):
    trip = {"source": source, "destination": destination}
    return {"map": {"file": file, **options}, "travellers": {"A": trip, "B": trip}}


def write_content(path, content):
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


def write_frame(path, frame, **options):
    """Write `frame` in the format that the suffix of `path` implies."""
    if path.suffix != ".zip":
        frame.to_file(path, driver=DRIVERS.get(path.suffix), **options)
        return path
    (directory := path.with_suffix("")).mkdir()
    frame.to_file(directory / "layer.shp", **options)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__MACOSX/export/._layer.shp", b"resource fork")
        for file in directory.iterdir():
            archive.write(file, f"export/{file.name}")
    return path
