"""A map file causes no network request, and no read of a file other than its sidecars."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from shapely import box

import convoy
from tests.support.map_files import (
    FOREST,
    build_collection,
    build_frame,
    build_named_crs,
    build_wall,
    write_frame,
)
from tests.support.scenarios import get_error_message

WALL = build_frame(build_wall(FOREST))
#: A separate process, because GDAL holds the GIL during a request.
SERVER_CODE = """
import http.server
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
print(server.server_port, flush=True)
server.serve_forever()
"""


class LoopbackServer:
    def __init__(self, port, log_path):
        self.url = f"http://127.0.0.1:{port}"
        self.log_path = log_path

    def was_requested(self):
        return bool(self.log_path.read_text())


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    log_path = tmp_path / "requests.log"
    command = [sys.executable, "-u", "-c", SERVER_CODE]
    with (
        log_path.open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        yield LoopbackServer(int(process.stdout.readline()), log_path)
        process.kill()


def build_link(server):
    return {"type": "link", "properties": {"href": f"{server.url}/crs", "type": "proj4"}}


@pytest.mark.filterwarnings("ignore")
def test_server_records_request_of_unguarded_gdal(server, write_map):
    import pyogrio

    pyogrio.read_info(write_map(build_collection(build_wall(FOREST), crs=build_link(server))))
    assert server.was_requested()


def test_load_map_does_not_request_crs(server, write_map):
    for crs in (build_link(server), build_named_crs(f"{server.url}/crs")):
        path = write_map(build_collection(build_wall(FOREST), crs=crs))
        assert f"crs: {server.url}/crs is not a known" in get_error_message(convoy.load_map, path)
        assert convoy.load_map(path, planar=True).walls
    assert not server.was_requested()


@pytest.mark.parametrize("key", ["crs", "CRS", r"\u0063rs", r"crs\u0000x"])
def test_load_map_does_not_request_crs_of_geometry(server, write_map, key):
    text = json.dumps(build_wall(FOREST.__geo_interface__ | {"KEY": build_link(server)}))
    assert convoy.load_map(write_map(text.replace("KEY", key).encode())).walls
    assert not server.was_requested()


@pytest.mark.parametrize("suffix", [".vrt", ".geojson", ".gpkg", ".shp", ".zip"])
def test_load_map_does_not_follow_vrt(server, write_map, suffix):
    for target in (
        write_map(build_wall(FOREST), "other.json"),
        f"/vsicurl/{server.url}/other.json",
    ):
        text = f"""<OGRVRTDataSource><OGRVRTLayer name="other">
            <SrcDataSource>{target}</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>"""
        assert "not valid JSON" in get_error_message(
            convoy.load_map, write_map(text.encode(), f"a{suffix}")
        )
    assert not server.was_requested()


def test_load_map_does_not_open_virtual_path(server):
    for path in (f"{server.url}/map.geojson", f"/vsicurl/{server.url}/map.geojson"):
        assert "there is no file" in get_error_message(convoy.load_map, path)
    assert not server.was_requested()


@pytest.mark.parametrize("parameter", ["+init={}:1", "+proj=longlat +ellps=GRS80 +nadgrids={}"])
def test_load_map_rejects_crs_that_names_a_file(tmp_path, write_map, parameter):
    definition = parameter.format(write_map(b"<1> +proj=longlat +datum=WGS84 <>", "init"))
    geojson = write_map(build_collection(build_wall(FOREST), crs=build_named_crs(definition)))
    shapefile = write_frame(tmp_path / "map.shp", WALL)
    shapefile.with_suffix(".prj").write_text(definition)
    geopackage = write_frame(tmp_path / "map.gpkg", WALL)
    with closing(sqlite3.connect(geopackage, autocommit=True)) as database:
        database.execute("UPDATE gpkg_spatial_ref_sys SET definition = ?", [definition])
    for path in (geojson, shapefile, geopackage):
        assert "refers to another file" in get_error_message(convoy.load_map, path)


@pytest.mark.parametrize("table", ["map", "gpkg_spatial_ref_sys"])
@pytest.mark.parametrize("table_type", ["view", "virtual table"])
def test_geopackage_does_not_evaluate_indirect_table(server, tmp_path, table, table_type):
    path = write_frame(tmp_path / "map.gpkg", WALL, spatial_index=False)
    with closing(sqlite3.connect(path, autocommit=True)) as database:
        database.execute(f"ALTER TABLE {table} RENAME TO original")
        if table_type == "view":
            database.execute(f"CREATE VIEW {table} AS SELECT * FROM original")
        else:
            sql = f"CREATE VIRTUAL TABLE {table} USING VirtualOGR('{server.url}/map.geojson')"
            database.execute("PRAGMA writable_schema = ON")
            database.execute(
                "INSERT INTO sqlite_schema VALUES ('table', ?, ?, 0, ?)", [table, table, sql]
            )
    expected = "is a view or a virtual table" if table == "map" else "not a valid GeoPackage"
    assert expected in get_error_message(convoy.load_map, path)
    assert not server.was_requested()


def test_projection_does_not_download_datum_grid(server, tmp_path, write_map):
    wall = build_wall(box(400_000, 300_000, 401_000, 301_000))
    path = write_map(build_collection(wall, crs=build_named_crs("EPSG:27700")))
    environment = os.environ | {
        "PROJ_NETWORK": "ON",
        "PROJ_NETWORK_ENDPOINT": server.url,
        "PROJ_USER_WRITABLE_DIRECTORY": str(tmp_path),
    }
    guarded = "import convoy, sys; convoy.load_map(sys.argv[1]).from_metres(0, 0)"
    unguarded = "import pyproj; pyproj.Transformer.from_crs(27700, 4326).transform(4e5, 3e5)"
    for code, expected in ((guarded, False), (unguarded, True)):
        subprocess.run([sys.executable, "-c", code, path], env=environment, check=True)
        assert server.was_requested() == expected
