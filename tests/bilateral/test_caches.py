"""The byte limits of the caches, and the order of runs that keeps large domains cached."""

import gc
import weakref

import numpy as np
import pytest

import convoy
from convoy.domain.utility_index import UtilityIndex
from convoy.settings.cache import cache_by_size, estimate_bytes

#: Two profiles of this many outcomes fill the `UtilityIndex` cache.
LARGE_DOMAIN_SIZE = 2**21


def test_estimate_bytes_counts_nested_buffers():
    value = {"array": np.zeros(10_000), "chunks": [bytes(100) for _ in range(1000)]}
    assert estimate_bytes(value) == pytest.approx(80_000 + 1000 * (133 + 8), rel=0.05)


def test_cache_evicts_least_recently_used_entry():
    missed_keys = []

    @cache_by_size(35_000)
    def allocate_buffer(name):
        missed_keys.append(name)
        return bytes(10_000)

    for name in "abcadab":
        allocate_buffer(name)
    assert "".join(missed_keys) == "abcdb"


def test_cache_retains_two_oversized_entries():
    allocate_array = cache_by_size(100)(lambda length: np.zeros(length))
    references = [weakref.ref(allocate_array(length)) for length in (1000, 1001, 1002)]
    assert [reference() is not None for reference in references] == [False, True, True]


@pytest.fixture
def live_counts(monkeypatch):
    """The number of live `UtilityIndex` objects after each one is constructed."""
    instances, counts = weakref.WeakSet(), []

    def initialize_counted_index(self, profile):
        # Truncating `utilities` avoids a slow sort. The cache computes its size from `profile`.
        initialize_index(self, profile)
        self.utilities = self.utilities[:1000].copy()
        gc.collect()
        instances.add(self)
        counts.append(len(instances))

    initialize_index = UtilityIndex.__init__
    monkeypatch.setattr(UtilityIndex, "__init__", initialize_counted_index)
    return counts


def test_tournament_loads_each_large_domain_once_and_releases_it(live_counts):
    entrants = {
        "boulware": {"offers": "boulware"},
        "linear": {"offers": "linear", "accept": "next"},
    }
    document = {
        "rounds": 5,
        "repeats": 2,
        "domain": {"generate": {"size": LARGE_DOMAIN_SIZE}},
        "negotiators": {"A": {}, "B": {}},
        "tournament": {"entrants": entrants},
        "sweep": {"domain.generate.seed": [1, 2, 3], "negotiators.A.reservation": [0, 0.1]},
    }
    rows = convoy.run(document, workers=0)
    assert len(rows) == 4 * 3 * 2 * 2 * 2
    assert rows.error.isna().all()
    assert len(live_counts) == 2 * 3
    assert max(live_counts) == 3  # two cached, plus the new instance before the eviction
