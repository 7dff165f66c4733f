"""The names and constructor arguments of `negmas:NAME`."""

import random
import sys

import pytest

import convoy
from tests.support.domains import run_negotiation

pytest.importorskip("negmas")

from convoy.bilateral.negmas_registry import resolve_negotiator

RANDOM_AGENT = {"offers": "random", "accept": "never"}


def make_document(offers, **overrides):
    negotiators = {"A": {"offers": offers}, "B": RANDOM_AGENT}
    document = {"rounds": 12, "domain": {"generate": {"size": 60}}, "negotiators": negotiators}
    return document | overrides


def test_negmas_parameters_reach_the_constructor():
    offers = {"name": "negmas:AgentK", "tremor": 0.5, "search_limit": 7.0}
    agent, _ = run_negotiation({"offers": offers}, RANDOM_AGENT, 3)
    assert agent.bidder.adapter is agent.acceptor.adapter
    arguments = vars(agent.bidder.adapter.negotiator)
    assert (arguments["_tremor"], arguments["_search_limit"]) == (0.5, 7)


def test_negmas_parameter_is_swept_and_replayed(tmp_path):
    key = "negotiators.A.offers.max_aspiration"
    document = make_document("negmas:AspirationNegotiator", sweep={key: [1, 0.2]})
    rows = convoy.run(document, tmp_path, workers=0).query("agent == 'A'")
    assert rows[key].tolist() == [1, 0.2]
    assert rows.offers.iloc[0] > rows.offers.iloc[1]
    assert convoy.replay(tmp_path, rows.run.iloc[1]).differences == []


@pytest.mark.parametrize(
    ("offers", "message"),
    [
        ({"name": "negmas:AgentK", "tremour": 1}, "no parameter 'tremour'; did you mean 'tremor'"),
        ({"name": "negmas:AgentK", "tremor": "1"}, "the value should be a number"),
        ({"name": "negmas:AgentK", "ufun": 1}, "no parameter 'ufun'"),
        ("negmas:Boulware", "did you mean.*'BoulwareTBNegotiator'"),
        ("negmas:HardHeded", "did you mean 'HardHeaded'"),
    ],
)
def test_negmas_rejects_unknown_names_and_parameters(offers, message):
    with pytest.raises(convoy.InputError, match=message):
        convoy.load_scenario(make_document(offers))


@pytest.fixture
def negolog():
    try:
        resolve_negotiator("negolog.HardHeaded")
    except convoy.InputError as error:
        pytest.skip(str(error))


@pytest.mark.usefixtures("negolog")
def test_negolog_prefix_is_needed_only_for_a_shared_name():
    assert resolve_negotiator("hardheaded") == "HardHeaded"
    assert resolve_negotiator("NegoLog.hardheaded") == "negolog.HardHeaded"
    assert resolve_negotiator("Atlas3Agent") == "negolog.Atlas3Agent"
    assert "agents" not in sys.modules


@pytest.mark.usefixtures("negolog")
def test_negolog_agent_with_private_generators_is_reproducible(tmp_path):
    standard_class = random.Random
    document = make_document("negmas:negolog.Atlas3Agent", repeats=2)
    runs = convoy.run(document, tmp_path, workers=0)
    assert runs.error.isna().all()
    first, second, other = (convoy.replay(tmp_path, runs.run[row]) for row in (0, 0, 2))
    assert first.transcript == second.transcript != other.transcript
    assert random.Random is standard_class
    assert "negmas-negolog" in convoy.Results(tmp_path).manifest.versions
