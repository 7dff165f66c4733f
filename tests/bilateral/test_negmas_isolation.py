"""A `NegmasAdapter` shares no mutable state with its copies, other runs or the calling program."""

import pickle
import random
import tracemalloc
from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest

negmas = pytest.importorskip("negmas")

from convoy.bilateral import negmas_utility  # noqa: E402
from convoy.bilateral.negmas_adapter import NegmasAdapter  # noqa: E402
from convoy.bilateral.negmas_random import IsolatedRandomState  # noqa: E402
from convoy.domain.generator import generate_domain  # noqa: E402
from convoy.settings.cache import cache_by_size  # noqa: E402
from tests.support.negmas_parity import Opponent, run_in_convoy  # noqa: E402

ROUNDS = 6


class GaussianNegotiator(negmas.SAONegotiator):
    def propose(self, state, dest=None):
        return self.nmi.outcomes[int(abs(np.random.normal()) * 1000 + random.random() * 24) % 24]


class CursorNegotiator(negmas.SAONegotiator):
    def propose(self, state, dest=None):
        return self.ufun.invert().delegate.next_worse()


def create_state():
    """Return the attributes of `me` that an adapter reads, for an opener."""
    preferences = run_in_convoy(CursorNegotiator, True, 1, Opponent([0])).me.preferences
    return SimpleNamespace(
        preferences=SimpleNamespace(profile=preferences.profile),
        rounds=ROUNDS,
        opens=True,
        reservation=0.0,
        discount=1.0,
        sent=[],
        received=[],
    )


def run_rounds(adapter, me, round_count):
    answers = []
    for _ in range(round_count):
        if (offer := adapter.get_offer(me)) is None:
            break
        me.sent.append(offer)
        me.received.append(len(me.sent) * 5 % 24)
        answers.append(adapter.get_answer(me))
    return list(me.sent), answers


def copy_by_pickle(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("copy_function", [deepcopy, copy_by_pickle])
@pytest.mark.parametrize(
    "reference",
    ["AgentK", "AspirationNegotiator", "MiCRONegotiator", GaussianNegotiator, CursorNegotiator],
)
def test_adapter_copy_continues_like_original(copy_function, reference):
    initial_state = create_state()
    for copy_round in (0, 3):
        results = []
        for is_copied in (False, True):
            me = deepcopy(initial_state)
            adapter = NegmasAdapter(reference, me, seed=1)
            run_rounds(adapter, me, copy_round)
            if is_copied:
                results.append(run_rounds(*copy_function((adapter, me)), ROUNDS - copy_round))
            results.append(run_rounds(adapter, me, ROUNDS - copy_round))
        assert len(results[0][0]) == ROUNDS
        assert results[0] == results[1] == results[2]


def draw_numbers():
    return random.random(), np.random.normal(), np.random.random()


def test_run_preserves_global_random_state():
    sequences = []
    for runs_negotiation in (False, True):
        random.seed(5)
        np.random.seed(5)
        np.random.normal()  # leaves a cached Gaussian
        if runs_negotiation:
            run_in_convoy(GaussianNegotiator, True, 3, Opponent([0, 1, 2]))
        sequences.append(draw_numbers())
    assert sequences[0] == sequences[1]


def test_isolated_random_state_matches_global_seeding():
    seed = 2**70 + 9
    random.seed(seed)
    np.random.seed(seed % 2**32)
    random_state = IsolatedRandomState(seed)
    for _ in range(4):
        expected_numbers = draw_numbers()
        with random_state.activate_generators():
            assert draw_numbers() == expected_numbers


@pytest.mark.parametrize("reference", ["RandomNegotiator", "BoulwareTBNegotiator", "AgentK2"])
def test_offers_are_equal_after_cache_miss_and_hit(reference, monkeypatch):
    empty_cache = cache_by_size(get_size=lambda _: 0)(negmas_utility._get_prototype.__wrapped__)
    monkeypatch.setattr(negmas_utility, "_get_prototype", empty_cache)
    cache_miss_agent, cache_hit_agent = (
        run_in_convoy(reference, True, 6, Opponent([0] * 6)) for _ in range(2)
    )
    assert cache_miss_agent.me.sent == cache_hit_agent.me.sent


@pytest.mark.parametrize("outcome_count", [1009, 6000])
def test_prototype_size_estimate_bounds_allocated_memory(outcome_count):
    profile, _ = generate_domain(outcome_count)
    negmas_utility.create_utility_function(generate_domain(24)[0], 0.0, 1.0).invert()  # imports
    tracemalloc.start()
    try:
        utility_function = negmas_utility.create_utility_function(profile, 0.0123, 1.0)
        utility_function.invert()
        allocated_bytes, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert allocated_bytes <= utility_function.estimate_bytes() <= 3 * allocated_bytes
