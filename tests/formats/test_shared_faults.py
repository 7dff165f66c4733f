"""Each file of the shared `faults` directory gives the result that the README there expects."""

import pytest

import convoy
from tests.support.scenarios import get_error_message

#: File name -> utilities and reservation value.
VALID_PROFILES = {
    "negative-evaluation.xml": ([0.125, 0.375, 0.75, 1], 0),
    "range-as-list.json": ([0, 0.25, 0.5, 0.75, 1], 0),
    "decimal-reservation-bid.json": ([0, 0.25, 0.5, 0.75, 1], 0.5),
    "negolog-profile.json": ([0.4, 0.7, 0.7, 1], 0.1),
}
#: File name -> wall selector, wall count and forest count.
VALID_MAPS = {
    "zero-flag.geojson": ("building", 1, 0),
    "closed-way-twice.geojson": ("building", 1, 0),
    "unselected-features.geojson": ("building", 1, 0),
    "tiny-self-intersection.geojson": (None, 1, 1),
    "legacy-encoding.geojson": (None, 0, 1),
}
#: File name -> substring of the error message.
INVALID_FILES = {
    "reservation-out-of-range.xml": "the reservation value is 45",
    "profile-domain-mismatch.xml": "the domain has no issue 'snack'",
    "reversed-range.json": "lowValue = 5 is greater than highValue = 1",
    "degrees-with-projected-crs.geojson": "crs: EPSG:",
}
TIGHT_BBOX_MAP = "tight-bbox.geojson"
SUPPORT_FILES = {"README.md", "domain.xml", "plain.xml"}


def load_fault_file(path):
    if path.suffix == ".geojson":
        return convoy.load_map(path)
    return convoy.load_profile(
        path, path.with_name("domain.xml") if path.suffix == ".xml" else None
    )


def test_fault_cases_cover_every_file(shared):
    names = {path.name for path in (shared / "faults").iterdir()} - SUPPORT_FILES
    assert names == {*VALID_PROFILES, *VALID_MAPS, *INVALID_FILES, TIGHT_BBOX_MAP}


@pytest.mark.parametrize("name", VALID_PROFILES)
def test_load_profile_accepts_fault_file(shared, name):
    utilities, reservation = VALID_PROFILES[name]
    profile = load_fault_file(shared / "faults" / name)
    assert profile.utilities() == pytest.approx(utilities)
    assert profile.reservation == pytest.approx(reservation)


@pytest.mark.parametrize("name", VALID_MAPS)
def test_load_map_accepts_fault_file(shared, name):
    selector, wall_count, forest_count = VALID_MAPS[name]
    terrain = convoy.load_map(shared / "faults" / name, walls=selector)
    assert (len(terrain.walls), len(terrain.forests)) == (wall_count, forest_count)


@pytest.mark.parametrize("name", INVALID_FILES)
def test_loader_rejects_fault_file(shared, name):
    assert INVALID_FILES[name] in get_error_message(load_fault_file, shared / "faults" / name)


def test_load_map_routes_beyond_tight_bbox(shared):
    terrain = convoy.load_map(shared / "faults" / TIGHT_BBOX_MAP, walls="building")
    length = terrain.route((10.001, 50.003), (10.005, 50.001)).length
    assert length == pytest.approx(740.3, abs=0.05)
