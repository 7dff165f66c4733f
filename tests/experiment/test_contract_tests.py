import random
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

import convoy
from convoy.experiment import contract_tests
from convoy.experiment.components import requires_isolation
from convoy.experiment.contract_tests import ContractViolation
from convoy.scenario.registry import get_component_registry

BUILTIN_COMPONENTS = [
    component_class
    for classes_by_name in get_component_registry().values()
    for component_class in classes_by_name.values()
    if component_class.is_builtin()
]
CALL_COUNTER = count()


@pytest.fixture(autouse=True)
def in_process_execution(monkeypatch):
    """A worker per class would dominate the test time. The `convoy check` tests use workers."""
    options = contract_tests.ExecutionOptions
    monkeypatch.setattr(
        contract_tests,
        "ExecutionOptions",
        lambda *arguments: replace(options(*arguments), workers=0),
    )


@pytest.mark.parametrize(
    "component_class",
    BUILTIN_COMPONENTS,
    ids=lambda component_class: f"{component_class.role} {component_class.name}",
)
def test_check_strategy_passes_builtin_component(component_class):
    if requires_isolation(component_class):
        pytest.importorskip("negmas")
    convoy.check_strategy(component_class)


@pytest.mark.parametrize(
    ("get_response", "message"),
    [
        (lambda me: None, "accepts returned None"),
        (lambda me: 0.7, "accepts returned 0.7"),
        (lambda me: 1 / (me.rounds - 1) > 1, r"(?s)with one round.*ZeroDivisionError"),
        (lambda me: random.random() > 2, "global generator"),
        (lambda me: np.random.random() > 2, "global generator"),
        (lambda me: np.random.default_rng().random() > 0.9, "results differ"),
        (lambda me: next(CALL_COUNTER) % 17 == 0, "results differ"),
        (lambda me: bool(me.received.sort()), "modified me.sent, me.received"),
    ],
)
def test_check_strategy_detects_invalid_acceptor(get_response, message):
    class InvalidAcceptor(convoy.NegotiatorAccept):
        def accepts(self, me, offer):
            return get_response(me)

    with pytest.raises(ContractViolation, match=message):
        convoy.check_strategy(InvalidAcceptor)


def test_check_strategy_detects_invalid_offer():
    class ConstantBidder(convoy.NegotiatorOffers):
        outcome: int = 5

        def propose(self, me):
            return self.outcome

    convoy.check_strategy(ConstantBidder(outcome=1))
    convoy.check_strategy(ConstantBidder, outcome=0)
    with pytest.raises(ContractViolation, match=r"(?s)two outcomes.*propose returned 5"):
        convoy.check_strategy(ConstantBidder)


def test_check_strategy_detects_side_effect_of_threshold_hook():
    class SideEffectAcceptor(convoy.NegotiatorAccept):
        def accepts(self, me, offer):
            return self.rng.random() > 0.8

        def get_acceptance_threshold(self, me):
            return "random threshold", self.rng.random()

    with pytest.raises(ContractViolation, match="between a batch and a recorded run"):
        convoy.check_strategy(SideEffectAcceptor)


def test_check_strategy_rejects_non_strategy():
    with pytest.raises(convoy.InputError, match="is not a strategy"):
        convoy.check_strategy(dict)
