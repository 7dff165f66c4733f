"""The small scenarios in which the contract tests run a strategy."""

from collections.abc import Iterator
from typing import Any

from convoy.settings.errors import InputError

#: The agent that uses the strategy under test.
TESTED_AGENT_NAME = "tested"
_REPEAT_COUNT = 3
_LOSSY_CHANNEL = {"latency": 1, "jitter": 1, "loss": 0.1}
_BINARY_ISSUE = {
    "values": ["first", "second"],
    "evaluations": {TESTED_AGENT_NAME: [1, 0], "opponent": [0, 1]},
}
_TWO_OUTCOME_DOMAIN = {"issues": {"choice": _BINARY_ISSUE}}
_MAP = {
    "size": [300, 200],
    "obstacles": [
        {"terrain": "forest", "polygon": [[110, 10], [190, 10], [190, 190], [110, 190]]},
        {"terrain": "wall", "polygon": [[80, 92], [92, 92], [92, 108], [80, 108]]},
    ],
}
_TRIP = {
    "source": {"x": [20, 70], "y": [60, 140]},
    "destination": {"x": [230, 280], "y": [60, 140]},
}

ContractCases = Iterator[tuple[str, dict[str, Any]]]


def generate_contract_cases(role: str, strategy: dict[str, Any]) -> ContractCases:
    """Yield the description and scenario document of each test case for `role`."""
    kind, _, key = role.partition(" ")
    if role == "estimator":
        accept = {"name": "optimal-stopping", "estimator": strategy}
        cases = _generate_negotiator_cases({"offers": "hardliner", "accept": accept})
    elif role == "negotiator opponent_model":
        cases = _generate_negotiator_cases({key: strategy})
    elif kind == "negotiator":
        cases = _generate_negotiator_cases({"offers": "linear", "accept": "next", key: strategy})
    elif kind == "traveller":
        cases = _generate_traveller_cases(_TRIP | {"offers": "mcs", key: strategy})
    else:
        raise InputError(
            f"there are no contract tests for the role '{role}'; subclass a public base class"
        )
    return (
        (description, {"repeats": _REPEAT_COUNT, "rounds": 30} | document)
        for description, document in cases
    )


def _generate_negotiator_cases(tested: dict[str, Any]) -> ContractCases:
    random_bidder = {"offers": "random", "accept": "never"}
    conceder = {"offers": "conceder", "accept": "next"}
    discounted = tested | {"reservation": 0.4, "discount": 0.6, "cost": 0.001}

    def build_document(**negotiators: dict[str, Any]) -> dict[str, Any]:
        return {"domain": {"generate": {"size": 400}}, "negotiators": negotiators}

    yield "opening against a conceder", build_document(tested=tested, opponent=conceder)
    yield "answering random offers", build_document(opponent=random_bidder, tested=tested)
    yield (
        "with a reservation value, a discount and a cost",
        build_document(opponent=random_bidder, tested=discounted),
    )
    yield "with one round", build_document(opponent=random_bidder, tested=tested) | {"rounds": 1}
    yield (
        "with two outcomes",
        build_document(tested=tested, opponent=random_bidder) | {"domain": _TWO_OUTCOME_DOMAIN},
    )
    yield (
        "over a lossy channel",
        build_document(tested=tested, opponent=random_bidder) | {"channel": _LOSSY_CHANNEL},
    )


def _generate_traveller_cases(tested: dict[str, Any]) -> ContractCases:
    opponent = _TRIP | {"offers": "mcs"}

    def build_document(**travellers: dict[str, Any]) -> dict[str, Any]:
        return {"map": _MAP, "turn": 1, "travellers": travellers}

    yield "opening", build_document(tested=tested, opponent=opponent)
    yield (
        "answering a slower traveller",
        build_document(opponent=opponent | {"speed": 0.7}, tested=tested),
    )
    yield "with one round", build_document(opponent=opponent, tested=tested) | {"rounds": 1}
    yield (
        "on a map without obstacles",
        build_document(tested=tested, opponent=opponent) | {"map": {"size": _MAP["size"]}},
    )
    yield (
        "in a crowd over a lossy channel",
        build_document(tested=tested | {"count": 3}, opponent=opponent | {"count": 2})
        | {"channel": _LOSSY_CHANNEL | {"range": 60}},
    )
