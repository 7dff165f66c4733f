import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The directory of third-party data and example scenarios, a sibling of the checkout."""
    directory = Path(__file__).parents[2] / "shared"
    if not directory.is_dir():
        fail_or_skip = pytest.fail if os.environ.get("CI") else pytest.skip
        fail_or_skip("requires the directory ../shared, with the GENIUS domains and benchmark maps")
    return directory
