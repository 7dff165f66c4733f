import json
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing

import geopandas
import pandas as pd
import pyogrio
import pytest
from shapely import box

import convoy
from convoy.scenario.loader import list_builtin_scenarios
from tests.support.map_files import (
    FOREST,
    SUFFIXES,
    build_feature,
    build_frame,
    build_wall,
    write_frame,
)
from tests.support.scenarios import get_error_message

WALL = build_frame(build_wall(FOREST))


@pytest.mark.parametrize("suffix", [*SUFFIXES, None])
def test_run_gives_same_rows_in_each_format(tmp_path, suffix):
    frame = geopandas.read_file(list_builtin_scenarios()["valley"].with_suffix(".geojson"))
    frame = frame[frame.geom_type.str.endswith("Polygon")]
    file = write_frame(tmp_path / f"valley{suffix}", frame) if suffix else frame
    expected = convoy.run(convoy.load_scenario("valley", {"repeats": 3}))
    actual = convoy.run(convoy.load_scenario("valley", {"repeats": 3, "map.file": file}))
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


@pytest.mark.parametrize("crs", [32632, 2263, 5972, "+proj=laea +lat_0=59 +lon_0=9 +ellps=GRS80"])
def test_load_map_reads_crs_of_each_format(tmp_path, crs):
    frame = build_frame(build_wall(box(5e5, 2e5, 501e3, 201e3)), crs=crs)
    expected = convoy.load_map(frame).walls[0].area
    assert expected == pytest.approx(1e6 * frame.crs.axis_info[0].unit_conversion_factor ** 2, 1e-2)
    for suffix in (".gpkg", ".shp"):
        terrain = convoy.load_map(write_frame(tmp_path / f"map{suffix}", frame))
        assert terrain.walls[0].area == pytest.approx(expected)


def test_geopackage_combines_layers(tmp_path):
    path = write_frame(tmp_path / "map.gpkg", build_frame(build_feature(FOREST)), layer="Lakes")
    write_frame(path, build_frame(build_feature(box(10, 60, 10.01, 60.01), wood=1)), layer="land")
    write_frame(path, build_frame(build_feature(FOREST)).to_crs(3857), layer="projected")
    pyogrio.write_dataframe(pd.DataFrame({"style": ["x"]}), path, layer="layer_styles")
    terrain = convoy.load_map(path, walls="layer=lakes", forests="wood")
    assert (len(terrain.walls), len(terrain.forests)) == (1, 1)
    assert "layers are in both EPSG:3857" in get_error_message(convoy.load_map, path, walls="*")


def test_geopackage_includes_write_ahead_log(tmp_path):
    frame = build_frame(build_feature(FOREST, kind="old"))
    path = write_frame(tmp_path / "map.gpkg", frame, spatial_index=False)
    with closing(sqlite3.connect(path, autocommit=True)) as database:
        database.executescript("PRAGMA journal_mode = WAL; UPDATE map SET kind = 'new'")
        assert convoy.load_map(path, walls="kind=new").walls


def test_shapefile_finds_sidecars_in_any_case(tmp_path):
    expected = convoy.load_map(write_frame(tmp_path / "a[1].shp", WALL.to_crs(32632))).settings
    for path in list(tmp_path.iterdir()):
        path.rename(path.with_suffix(path.suffix.upper()))
    assert convoy.load_map(tmp_path / "a[1].SHP").settings == expected


@pytest.mark.parametrize(
    ("suffix", "corrupt", "message"),
    [
        (".shx", lambda data: b"", "no .shx file"),
        (".shp", lambda data: data[:-20], "truncated"),
        (".dbf", lambda data: data[:-60], "GDAL cannot read the file"),
        (".prj", lambda data: b"unknown", "the .prj file is not a known"),
    ],
)
def test_shapefile_rejects_corrupt_component(tmp_path, suffix, corrupt, message):
    path = write_frame(tmp_path / "map.shp", WALL)
    component = path.with_suffix(suffix)
    component.write_bytes(corrupt(component.read_bytes()))
    assert message in get_error_message(convoy.load_map, path, walls="*")


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".shp"])
def test_load_map_tolerates_invalid_utf8(tmp_path, suffix):
    frame = build_frame(build_feature(FOREST, terrain="wall", name="Hoehe"))
    write_frame(tmp_path / f"map{suffix}", frame)
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes().replace(b"Hoehe", b"H\xf6he "))
    assert convoy.load_map(tmp_path / f"map{suffix}").walls


@pytest.mark.parametrize("suffix", [".gpkg", ".zip"])
def test_load_map_rejects_truncated_file(tmp_path, suffix):
    path = write_frame(tmp_path / f"map{suffix}", WALL)
    path.write_bytes(path.read_bytes()[:300])
    assert get_error_message(convoy.load_map, path).startswith(f"{path}: ")


def test_zip_rejects_content_over_limit(tmp_path):
    with zipfile.ZipFile(tmp_path / "map.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("map.shp", bytes(100_000_001))
    assert "over the limit of 100 MB" in get_error_message(convoy.load_map, tmp_path / "map.zip")


def test_geojson_reads_many_distinct_property_keys(write_map):
    lines = [json.dumps(build_feature(FOREST, **{f"key{index}": 1})) for index in range(5000)]
    assert len(convoy.load_map(write_map("\n".join(lines).encode()), walls="key7").walls) == 1


def test_load_scenario_without_map_file_does_not_import_pyogrio():
    code = "import convoy, sys; convoy.load_scenario('forest'); sys.exit('pyogrio' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("suffix", [".dbf", ".shx"])
def test_shapefile_rejects_sidecar_of_another_export(tmp_path, suffix):
    frame = build_frame(build_wall(FOREST), build_wall(box(10, 60, 10.01, 60.01)))
    path = write_frame(tmp_path / "map.shp", frame)
    stale_path = write_frame(tmp_path / "stale.shp", WALL)
    stale_path.with_suffix(suffix).replace(path.with_suffix(suffix))
    assert f" 1 in the {suffix} file" in get_error_message(convoy.load_map, path)
