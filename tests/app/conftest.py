"""Fixtures for the visual server tests."""

import os

import pytest

from tests.support.browser import get_browser_skip_reason


@pytest.fixture(scope="session")
def require_browser():
    if reason := get_browser_skip_reason():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
