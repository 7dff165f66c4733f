import pytest

from tests.support.map_files import write_content


@pytest.fixture
def write_map(tmp_path):
    return lambda content, name="map.geojson": write_content(tmp_path / name, content)
