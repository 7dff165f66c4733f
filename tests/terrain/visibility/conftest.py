import pytest

from convoy.terrain.visibility import cache_layout


@pytest.fixture(params=["table", "search"])
def search_method(request, monkeypatch):
    """Build routers with the table of small maps, or without it as on large maps."""
    if request.param == "search":
        monkeypatch.setattr(cache_layout, "MAX_TABLE_BYTES", 0)
