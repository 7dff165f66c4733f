"""Printing, deep-copying and pickling a model."""

import copy
import pickle
from pathlib import Path

import pandas as pd
import pytest

import convoy

SCENARIO_NAMES = sorted(path.stem for path in Path(__file__).parents[1].glob("scenarios/*.toml"))
LOOKAHEAD_TRAVELLER = {
    "travellers.A.offers": "foresight",
    "travellers.A.accept": "optimal-stopping",
    "travellers.A.optimism": "adaptive",
}
CASES = {name: (name, {}) for name in SCENARIO_NAMES} | {
    "lookahead": ("forest", {"sweep": {}, **LOOKAHEAD_TRAVELLER}),
    "clairvoyant": ("forest", {"sweep": {}, "travellers.A.offers": "full-information"}),
}
for estimator in ("adaptive", "gpr-gaussian", "gpr-uniform", "perfect"):
    acceptor = {"name": "optimal-stopping", "estimator": estimator}
    CASES[estimator] = "job-offer", {"sweep": {}, "negotiators.candidate.accept": acceptor}
CASES["negmas"] = "job-offer", {"sweep": {}, "negotiators.candidate": {"offers": "negmas:AgentK"}}


def copy_by_pickle(model):
    return pickle.loads(pickle.dumps(model))


def create_model(source, overrides):
    """Return a model of the scenario's first and last run."""
    runs = list(convoy.load_scenario(source, overrides | {"repeats": 1}).iter_runs())
    return convoy.ConvoyModel([runs[0], *runs[1:][-1:]], step_to_arrival=False)


@pytest.mark.parametrize("copy_model", [copy.deepcopy, copy_by_pickle])
@pytest.mark.parametrize("case", CASES)
def test_model_copy_ends_with_original_rows(case, copy_model):
    reference = create_model(*CASES[case])
    expected_rows = reference.results()
    assert expected_rows.error.isna().all()
    model = create_model(*CASES[case])
    for step in sorted({0, 3, reference.clock // 2, reference.clock}):
        while model.running and model.clock < step:
            model.step()
        event_counts = [len(game.event_log.events) for game in model.games]
        clock = model.clock
        pd.testing.assert_frame_equal(copy_model(model).results(), expected_rows, check_exact=True)
        assert model.clock == clock
        assert [len(game.event_log.events) for game in model.games] == event_counts
    pd.testing.assert_frame_equal(model.results(), expected_rows, check_exact=True)
    assert [game.event_log.events for game in model.games] == [
        game.event_log.events for game in reference.games
    ]


def test_model_copy_has_own_space():
    model = convoy.ConvoyModel(convoy.load_scenario("forest"))
    model.step()
    positions = [tuple(agent.position) for agent in model.agents]
    for model_copy in (copy.deepcopy(model), copy_by_pickle(model)):
        model_copy.run_model()
        assert [tuple(agent.position) for agent in model_copy.agents] == [(500, 150), (500, 250)]
    assert [tuple(agent.position) for agent in model.agents] == positions


def test_repr_describes_model_and_agents():
    model = convoy.ConvoyModel(convoy.load_scenario("forest", {"sweep": {}}))
    first, second = model.agents
    assert repr(model) == "<ConvoyModel: runs=1, agents=2, step=0, running>"
    assert repr(first) == str(first) == "<Traveller 'A': negotiating>"
    model.run_model()
    assert repr(second) == "<Traveller 'B': deal, accepted>"


class UtilityStoringAcceptor(convoy.NegotiatorAccept):
    def start(self, me):
        self.utilities = me.utilities

    def accepts(self, me, offer):
        return self.utilities[offer] > 0.5


@pytest.mark.parametrize("copy_model", [copy.deepcopy, copy_by_pickle])
def test_model_copy_supports_strategy_that_stores_utilities(copy_model):
    overrides = {"sweep": {}, "negotiators.candidate.accept": UtilityStoringAcceptor}
    model = create_model("job-offer", overrides)
    model.step()
    rows = copy_model(model).results()
    assert rows.error.isna().all()
    pd.testing.assert_frame_equal(rows, model.results(), check_exact=True)
