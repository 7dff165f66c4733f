"""Properties select the same features in each map format."""

import unicodedata

import pytest
from shapely import box

import convoy
from convoy.formats.maps.features import build_tags
from tests.support.map_files import FOREST, build_feature, build_frame, write_frame

LAKE = box(10.0, 60.0, 10.01, 60.01)


@pytest.mark.parametrize("suffix", [None, ".geojson", ".gpkg", ".shp"])
@pytest.mark.parametrize(
    ("value", "selector"),
    [
        (12345678901.0, "code=12345678901"),
        (["yes", "church"], "code"),
        (unicodedata.normalize("NFD", "Église"), "code=église"),
        ("Église", unicodedata.normalize("NFD", "code=église")),
    ],
)
def test_selector_matches_value_in_each_format(tmp_path, suffix, value, selector):
    frame = build_frame(build_feature(FOREST, code=value), build_feature(LAKE, code=None))
    source = write_frame(tmp_path / f"map{suffix}", frame) if suffix else frame
    assert len(convoy.load_map(source, walls=selector).walls) == 1


def test_build_tags_ignores_empty_and_format_1_lists():
    assert build_tags({"building": []}) == {}
    assert build_tags({"building": ["yes"]}, is_format_1=True) == {}


def test_geodataframe_named_index_is_property():
    frame = build_frame(
        build_feature(FOREST, terrain="forest"), build_feature(LAKE, terrain="wall")
    )
    for indexed in (frame.dissolve("terrain"), frame.set_index("terrain", drop=False)):
        terrain_map = convoy.load_map(indexed, walls="*")
        assert (len(terrain_map.walls), len(terrain_map.forests)) == (1, 1)
