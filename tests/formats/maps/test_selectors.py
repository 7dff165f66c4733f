import json

import pytest
from shapely import LineString, box

import convoy
from tests.support.map_files import (
    FOREST,
    SUFFIXES,
    build_collection,
    build_feature,
    build_frame,
    write_frame,
)
from tests.support.scenarios import get_error_message

SECOND_POLYGON = box(10.1, 60.02, 10.11, 60.03)


@pytest.mark.parametrize("value", [0, 0.0, -0.0, "0", "0.00", False, "No", "N", "", None, "NULL"])
def test_selector_skips_false_value(write_map, value):
    features = build_feature(FOREST, building="yes"), build_feature(SECOND_POLYGON, building=value)
    assert len(convoy.load_map(write_map(build_collection(*features)), walls="building").walls) == 1


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("values", [(1, 0), (True, False), (2.5, 0.0), (1, None), ("yes", None)])
def test_selector_skips_false_value_in_typed_column(tmp_path, suffix, values):
    features = (
        build_feature(FOREST, building=values[0]),
        build_feature(SECOND_POLYGON, building=values[1]),
    )
    path = write_frame(tmp_path / f"map{suffix}", build_frame(*features))
    assert len(convoy.load_map(path, walls="building").walls) == 1


def test_selector_matches_explicit_zero(write_map):
    assert convoy.load_map(write_map(build_feature(FOREST, level=0)), walls="level=0.0").walls


def test_selector_list_needs_only_one_match(write_map, caplog):
    path = write_map(build_feature(FOREST, landuse="forest"))
    assert convoy.load_map(path, forests=["natural=wood", "landuse=forest"]).forests
    assert not caplog.text
    assert convoy.load_map(path, forests=["landuse=forrest", "landuse"]).forests
    assert "'landuse=forrest' matches nothing" in caplog.text
    assert "no area has" in get_error_message(
        convoy.load_map, path, forests=["natural=wood", "leisure"]
    )


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".shp"])
@pytest.mark.parametrize(
    "text", [r'"note"=>"a \"b\", c","leaf_type"=>"mixed"', json.dumps({"leaf_type": "mixed"})]
)
def test_selector_matches_other_tags(tmp_path, suffix, text):
    frame = build_frame(build_feature(FOREST, other_tags=text), build_feature(SECOND_POLYGON))
    path = write_frame(tmp_path / f"map{suffix}", frame)
    assert len(convoy.load_map(path, forests="leaf_type=mixed").forests) == 1


def test_selector_ignores_line_only_if_it_duplicates_a_ring(write_map):
    polygon = build_feature(FOREST, building="yes")
    duplicate = build_feature(LineString(FOREST.exterior.coords[::-1]), building="yes")
    path = write_map(build_collection(duplicate, polygon))
    assert len(convoy.load_map(path, walls="building").walls) == 1
    path = write_map(
        build_collection(polygon, build_feature(SECOND_POLYGON.boundary, building="yes"))
    )
    assert "only a line" in get_error_message(convoy.load_map, path, walls="building")
