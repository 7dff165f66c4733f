import json
import math
import random

import numpy as np
import pytest
import shapely
from pyproj import CRS, Geod, Transformer
from shapely import box

import convoy
from tests.support.map_files import (
    ENDPOINTS,
    FOREST,
    build_collection,
    build_feature,
    build_named_crs,
    build_scenario,
    build_wall,
)
from tests.support.scenarios import get_error_message, get_errors_under_resource_limits

WGS84_ELLIPSOID = Geod(ellps="WGS84")
SQUARE = [[2, 2], [6, 2], [6, 6], [2, 6], [2, 2]]
#: From (1, 3) to (7, 3), below the square.
DETOUR_LENGTH = 4 + 2 * math.sqrt(2)
WAYPOINTS = [ENDPOINTS[0], (10.02, 60.02), (10.06, 60.02), ENDPOINTS[1]]


def measure_geodesic(points):
    return WGS84_ELLIPSOID.line_length(*zip(*points, strict=True))


SQUARE_VARIANTS = {
    "clockwise": build_collection(build_wall([SQUARE[::-1]])),
    "unclosed": build_collection(build_wall([SQUARE[:-1]])),
    "heights": build_collection(
        build_wall([[[*vertex, 9] for vertex in SQUARE]]), bbox=[0, 0, 0, 9, 9, 9]
    ),
    "repeated points": build_collection(build_wall([[vertex for vertex in SQUARE for _ in "12"]])),
    "multipolygon": build_collection(
        build_wall(shapely.MultiPolygon([box(2, 2, 4, 6), box(3, 2, 6, 6)]))
    ),
    "ring that touches itself": build_collection(build_wall([[[2, 2], [3, 4], [4, 3], *SQUARE]])),
    "single feature": build_wall([SQUARE]),
    "collection": build_wall(shapely.GeometryCollection([box(2, 2, 6, 6), shapely.Point(0, 0)])),
    "upper case": build_feature([SQUARE], Terrain="WALL "),
    "non-area features": build_collection(
        *map(build_feature, [None, [], shapely.Point(1, 1), shapely.LineString(SQUARE)]),
        build_wall([SQUARE]),
    ),
    "byte-order mark": b"\xef\xbb\xbf"
    + json.dumps(build_wall([SQUARE]), indent=1).replace("\n", "\r\n").encode(),
    "utf-16": json.dumps(build_wall([SQUARE])).encode("utf-16"),
}


@pytest.mark.parametrize("variant", SQUARE_VARIANTS)
def test_load_map_reads_each_variant_of_a_square(write_map, variant):
    terrain = convoy.load_map(write_map(SQUARE_VARIANTS[variant], "ma forêt.json"), planar=True)
    assert terrain.route((1, 3), (7, 3)).length == pytest.approx(DETOUR_LENGTH)


def test_load_map_treats_hole_as_open_ground(write_map):
    ring = box(2, 2, 6, 6).difference(box(3, 3, 5, 5))
    terrain = convoy.load_map(write_map(build_feature(ring, terrain="forest")), planar=True)
    assert terrain.route((4, 4), (7, 4)).length == math.inf
    assert terrain.route((4, 4), (7, 4), convoy=True).length == 3


@pytest.mark.parametrize("bounds", [None, [10, 60, 10.1, 60.1]])
def test_load_map_projects_degrees_to_metres_and_back(write_map, bounds):
    terrain = convoy.load_map(write_map(build_collection(build_wall(FOREST))), bounds=bounds)
    points, length = terrain.route(*ENDPOINTS)
    assert length == pytest.approx(measure_geodesic(WAYPOINTS), rel=1e-6)
    assert shapely.LineString(points).hausdorff_distance(shapely.LineString(WAYPOINTS)) < 1e-5


def test_load_map_keeps_length_error_below_a_thousandth(write_map):
    terrain = convoy.load_map(write_map(build_collection(bbox=[4, 57, 16, 63])))
    for endpoints in (
        [(4.1, 57.1), (15.9, 62.9)],
        [(4.1, 57.1), (4.2, 57.05)],
        [(5, 62), (15, 62)],
    ):
        assert terrain.route(*endpoints).length == pytest.approx(
            measure_geodesic(endpoints), rel=1e-3
        )


@pytest.mark.parametrize("code", [4326, 4258, 32632, 3857, 3035])
def test_load_map_measures_metres_in_any_crs(write_map, code):
    project = Transformer.from_crs(4326, code, always_xy=True).transform
    crs = {"type": "name", "properties": {"name": f"urn:ogc:def:crs:EPSG::{code}"}}
    path = write_map(
        build_collection(build_wall(shapely.transform(FOREST, project, interleaved=False)), crs=crs)
    )
    route = convoy.load_map(path).route(*(project(*endpoint) for endpoint in ENDPOINTS))
    assert route.length == pytest.approx(measure_geodesic(WAYPOINTS), rel=1e-5)
    if CRS(code).is_projected:
        assert "in the map file's coordinates" in get_error_message(
            convoy.load_scenario, build_scenario(path)
        )


@pytest.mark.parametrize("bounds", [None, [179.9, 60, -179.9, 60.1]])
@pytest.mark.parametrize(
    "shape",
    [
        box(179.98, 60.02, 180.02, 60.06),
        box(-179.98, 60.02, 179.98, 60.06),
        box(179.98, 60.02, 180, 60.06) | box(-180, 60.02, -179.98, 60.06),
    ],
    ids=["longitude over 180", "wrapped longitude", "split polygon"],
)
def test_load_map_crosses_antimeridian(write_map, shape, bounds):
    terrain = convoy.load_map(write_map(build_collection(build_wall(shape))), bounds=bounds)
    route = terrain.route((179.97, 60.03), (-179.97, 60.03))
    assert route.length == pytest.approx(measure_geodesic(WAYPOINTS), rel=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_load_map_keeps_touching_polygons_closed(write_map, seed):
    fraction = random.Random(seed).uniform(0.2, 0.8)
    contact_vertex = [round(10.02 + 0.05 * fraction, 7), round(60.04 + 0.013 * fraction, 7)]
    south = [[10.02, 60], [10.07, 60], [10.07, 60.053], [10.02, 60.04]]
    north = [contact_vertex, [10.06, 60.1], [10.03, 60.1]]
    path = write_map(
        build_collection(
            build_wall([south]),
            build_wall([north]),
        )
    )
    terrain = convoy.load_map(path, bounds=[10, 60, 10.1, 60.1])
    assert terrain.route((10.01, 60.05), (10.09, 60.05)).length == math.inf


def test_load_map_expands_bounds_to_travellers(write_map):
    path = write_map(build_wall([SQUARE]))
    assert convoy.load_map(path, True).route((-90, 0), (70, 0)).length == 160
    rows = convoy.run(build_scenario(path, [-90, 0], [70, 0], planar=True))
    assert list(rows.solo_arrival) == [160, 160]
    bounded_document = build_scenario(path, [-90, 0], [7, 0], planar=True, bounds=[0, 0, 9, 9])
    assert "A.source: the point is outside the map" in get_error_message(
        convoy.load_scenario, bounded_document
    )


def test_load_map_converts_results_to_file_coordinates(write_map):
    path = write_map(build_feature(FOREST, terrain="forest"))
    rows = convoy.run(build_scenario(path, [10.01, 60.04], [10.07, 60.04]))
    assert list(rows.outcome) == ["deal", "deal"]
    longitude, latitude = convoy.load_map(path).from_metres(rows.join_x, rows.join_y)
    assert longitude == pytest.approx([10.02] * 2, abs=1e-4)
    assert latitude == pytest.approx([60.04] * 2, abs=2e-3)


def test_load_map_projects_sampling_box(write_map):
    path = write_map(build_wall(FOREST))
    document = build_scenario(path, {"x": [10.0, 10.01], "y": [60.02, 60.04]})
    source = convoy.load_scenario(document).points[0].spatial_game.travellers[0].source
    corners = np.transpose(convoy.load_map(path).from_metres(source[::2], source[1::2]))
    assert corners.ravel() == pytest.approx([10.0, 60.02, 10.01, 60.04], abs=2e-5)


def test_load_map_rejects_swapped_traveller_coordinates(write_map):
    message = get_error_message(
        convoy.load_scenario, build_scenario(write_map(build_wall(FOREST)), ENDPOINTS[0][::-1])
    )
    assert "travellers.A.source: " in message
    assert "give longitude first" in message


OSM = build_collection(
    build_feature(box(0, 0, 1, 1), landuse="forest"),
    build_feature(box(2, 0, 3, 1), tags={"natural": "wood"}),
    build_feature(box(4, 0, 5, 1), landuse="meadow", building="no"),
    build_feature(box(6, 0, 7, 1), landuse="forest", building="hut", levels=2.0),
    build_feature(shapely.Point(9, 9), building="yes"),
    build_feature(shapely.LineString([(0, 3), (9, 3)]), barrier="fence"),
)


@pytest.mark.parametrize(
    ("options", "walls", "forests"),
    [
        ({"forests": ["landuse=forest", "Natural = Wood"], "walls": "building"}, [6], [0, 2]),
        ({"forests": "landuse=forest"}, [], [0, 6]),
        ({"forests": "natural", "walls": "*"}, [0, 4, 6], [2]),
        ({"walls": "levels=2"}, [6], []),
    ],
)
def test_load_map_selects_openstreetmap_areas(write_map, options, walls, forests):
    terrain = convoy.load_map(write_map(OSM), True, **options)
    assert [shape.bounds[0] for shape in terrain.walls] == walls
    assert [shape.bounds[0] for shape in terrain.forests] == forests


PLANAR = {"planar": True}
BOW_TIE = build_feature([[[0, 0], [2, 2], [2, 0], [0, 2]]], terrain="wall", name="Mill")
INVALID_MAPS = [
    (OSM, PLANAR, 'feature 1 is a wall or a forest; set walls or forests to "*"'),
    (OSM, PLANAR, 'such as ["landuse=forest", '),
    (OSM, {"forests": "landuse=forrest"}, "did you mean 'landuse=forest'?"),
    (OSM, {"walls": "barrier"}, "feature 6 is a wall but only a line"),
    (OSM, {"walls": "*", "forests": "*"}, "remove the wildcard from either list"),
    (build_feature([SQUARE], terrain="forrest"), PLANAR, "did you mean 'forest'?"),
    (build_feature([SQUARE], terrain="walls"), {"forests": "*"}, "did you mean 'wall'?"),
    (BOW_TIE, PLANAR, "feature 1 ('Mill'): the polygon self-intersects at (1, 1)"),
    (
        build_wall(box(200, 25, 400, 375)),
        {},
        "not on the globe; if the coordinates are not longitude and latitude",
    ),
    (build_wall(box(35.6, 139.6, 35.7, 139.7)), {}, "put longitude first"),
    (build_wall(box(0, 0, 49, 49)), {}, "set planar = true"),
    (build_wall(box(0, 0, 1, 1)), {}, "set planar = true"),
    (build_collection(build_wall(FOREST), crs="EPSG:4978"), {}, "crs: EPSG:4978 is not a known"),
    (
        build_collection(build_wall(FOREST), crs={"type": "link"}),
        {},
        "crs: {'type': 'link'} is not a known",
    ),
    (build_collection(build_wall(FOREST), bbox=[1, 2, 3]), PLANAR, "bbox: give four numbers"),
    (
        build_collection(build_wall(FOREST), bbox=[0, 0, 1e11, 61]),
        PLANAR,
        "bbox: the map's shorter side is 61",
    ),
    (
        build_wall(FOREST),
        {"bounds": [11, 60, 10, 61]},
        "bounds: [11.0, 60.0, 10.0, 61.0] has no area",
    ),
    (
        build_wall(FOREST),
        {"bounds": [60, 10, 60.1, 10.1]},
        "every obstacle is outside the map's boundary",
    ),
    (build_collection(), {}, "the file has no wall, forest or bbox"),
    (
        build_wall([[[0, 0], [1, math.nan], [1, 0]]]),
        PLANAR,
        "feature 1: the polygon must have vertices with coordinates from",
    ),
    (build_wall([[[0, 0], [1, 10**400], [1, 0]]]), PLANAR, "GDAL cannot read the file"),
    (build_wall(SQUARE), PLANAR, "a polygon is a list of rings"),
    ({"version": 0.6, "elements": []}, {}, "export the map as GeoJSON, a GeoPackage"),
    ({"type": "Topology"}, {}, "the file is not GeoJSON"),
    (b"<osm/>", {}, "the file is not valid JSON"),
    (b"", {}, "the file is empty"),
    (
        json.dumps(build_wall(FOREST)).encode() + b'\n{"type": "Fea',
        {},
        "not valid JSON (Unterminated",
    ),
    (build_wall([SQUARE, [[3, 3], [4, "x"], [4, 3]]]), PLANAR, "the geometry is malformed"),
    (build_wall({"type": "Polygn", "coordinates": [SQUARE]}), PLANAR, "feature 1: the geometry is"),
    (
        build_wall({"type": "MultiPolygon", "coordinates": [[SQUARE], SQUARE]}),
        PLANAR,
        "is malformed",
    ),
    (
        build_collection(build_wall(FOREST), crs="EPSG:999999"),
        {},
        "crs: EPSG:999999 is not a known",
    ),
    (build_collection(build_wall(FOREST), crs="foo"), {}, "crs: foo is not a known"),
    (
        build_collection(build_wall(FOREST), crs="EPSG:3857"),
        {},
        "EPSG:3857 (WGS 84 / Pseudo-Mercator) is",
    ),
    (build_collection(build_wall(FOREST), crs="EPSG:32632"), {}, "are in the range of degrees"),
]


@pytest.mark.parametrize(
    ("content", "options", "message"), INVALID_MAPS, ids=[case[2] for case in INVALID_MAPS]
)
def test_load_map_rejects_invalid_map(write_map, content, options, message):
    path = write_map(content)
    text = get_error_message(convoy.load_map, path, **options)
    assert text.startswith(f"{path}: ")
    assert message in text
    scenario_message = get_error_message(convoy.load_scenario, build_scenario(path, **options))
    assert scenario_message == f"scenario: map.file: {text}"


def test_load_map_rejects_over_limit_with_bounded_resources(write_map):
    strips = [box(0, index, 2000, index + 0.5) for index in range(2000)]
    strips += [box(index, 0, index + 0.5, 2000) for index in range(2000)]
    overlapping_boxes = [box(index, 0, index + 5000, 1 + index) for index in range(4000)]
    angles = np.linspace(0, 2 * np.pi, 240_000, endpoint=False)
    files = {
        "over the limit of 50 MB": b" " * 50_000_001,
        "nest too deeply": b"[" * 1_000_000,
        "240,000 vertices, over the limit of 200,000": build_wall(
            shapely.Polygon(np.column_stack([np.cos(angles), np.sin(angles)]))
        ),
        "edges have over 20,000 intersections": build_collection(*map(build_wall, strips)),
        "merge overlapping obstacles": build_collection(*map(build_wall, overlapping_boxes)),
        "self-intersects": build_wall([np.random.default_rng(0).random((19_000, 2)).tolist()]),
    }
    paths = [write_map(content, f"{index}.geojson") for index, content in enumerate(files.values())]
    for expected, message in zip(files, get_errors_under_resource_limits(paths), strict=True):
        assert expected in message


def test_load_map_counts_only_selected_vertices_within_bounds(write_map):
    large_polygon = shapely.Point(50, 50).buffer(1, 60_000)
    path = write_map(
        build_collection(
            build_wall([SQUARE]),
            build_wall(large_polygon),
            build_feature(large_polygon, terrain="open"),
        )
    )
    terrain = convoy.load_map(path, True, bounds=[0, 0, 9, 9])
    assert terrain.route((1, 3), (7, 3)).length == pytest.approx(DETOUR_LENGTH)


@pytest.mark.parametrize("crs", [4326, 32632])
def test_load_map_ignores_bbox_of_georeferenced_map(write_map, crs):
    project = Transformer.from_crs(4326, crs, always_xy=True).transform
    polygon = shapely.transform(FOREST, project, interleaved=False)
    content = build_collection(build_wall(polygon), crs=build_named_crs(f"EPSG:{crs}"))
    expected = convoy.load_map(write_map(content)).settings
    assert convoy.load_map(write_map(content | {"bbox": polygon.bounds})).settings == expected


def test_load_map_uses_planar_bbox_as_boundary(write_map):
    path = write_map(build_collection(build_wall([SQUARE]), bbox=[0, 2, 9, 6]))
    assert convoy.load_map(path, planar=True).route((1, 3), (7, 3)).length == math.inf


@pytest.mark.parametrize(
    "crs", ["urn:ogc:def:crs,crs:EPSG::25832,crs:EPSG::5941", "EPSG:25832+5941"]
)
def test_load_map_uses_horizontal_part_of_compound_crs(write_map, crs):
    content = build_collection(build_wall(box(5e5, 66e5, 501e3, 6601e3)), crs=build_named_crs(crs))
    assert convoy.load_map(write_map(content)).settings.projection.source_crs == "EPSG:25832"


def test_load_map_ignores_invalid_and_distant_unselected_features(write_map):
    unselected = [box(-10, 35, 15, 60), box(0, 0, 5e5, 6e6), [[[10, 50], [10, 50]]], [[["x"]]], []]
    wall = build_feature(FOREST, building="yes")
    expected = convoy.load_map(write_map(wall), walls="building").settings
    for geometry in unselected:
        path = write_map(build_collection(build_feature(geometry, boundary="yes"), wall))
        assert convoy.load_map(path, walls="building").settings == expected


def test_load_map_origin_is_independent_of_selectors(write_map):
    features = build_feature(FOREST, a=1), build_feature(box(10.1, 60.1, 10.2, 60.2), b=1)
    path = write_map(build_collection(*features))
    assert len({convoy.load_map(path, walls=key).settings.projection for key in "ab"}) == 1


def test_repair_polygon_accepts_sliver_in_file_and_scenario(write_map):
    ring = [[2, 2], [6, 2], [6, 6], [2, 6], [2.001, 1.999]]
    terrain = convoy.load_map(write_map(build_wall([ring])), planar=True)
    assert terrain.route((1, 3), (7, 3)).length == pytest.approx(DETOUR_LENGTH, rel=1e-3)
    inline_map = {"size": [9, 9], "obstacles": [{"terrain": "wall", "polygon": ring}]}
    scenario = convoy.load_scenario(build_scenario("", [1, 3], [7, 3]) | {"map": inline_map})
    inline_walls = shapely.from_wkb(scenario.points[0].spatial_game.map.walls)
    assert shapely.area(inline_walls).sum() == pytest.approx(16, rel=1e-3)


@pytest.mark.parametrize("options", [{"walls": [1]}, {"forests": 3}, {"bounds": [0, 0, True, 9]}])
def test_load_map_rejects_invalid_option(write_map, options):
    message = get_error_message(convoy.load_map, write_map(build_wall(FOREST)), **options)
    assert f"{next(iter(options))}: give" in message
