"""The `opponent_model` slot, the rule for its default, and the built-in models."""

import numpy as np
import pytest

import convoy
from convoy.bilateral.opponent_model import regression
from convoy.bilateral.opponent_model.value_levels import SAMPLE_COUNT
from convoy.bilateral.strategies.opponent_models import BayesianModel
from convoy.settings.stored_defaults import use_stored_defaults
from convoy.studies.negotiator.generated_domains import sample_domain
from tests.support.domains import make_scripted_negotiator, run_negotiation

GENERATED_DOMAIN = {"generate": {"size": 1200}}
BANDED_OPPONENT = {"offers": {"name": "linear", "min": 0.7, "band": 0.03}, "accept": "never"}
PASSIVE_AGENT = {"offers": "hardliner", "accept": "never"}


class RecordingModel(convoy.OpponentModel):
    def start(self, me):
        self.offers = []

    def update(self, me, offer):
        self.offers.append(offer)

    def estimate_utilities(self, me, outcomes):
        return np.asarray(outcomes) / (me.domain.size - 1)


class ModelReadingAcceptor(convoy.NegotiatorAccept):
    uses_opponent_model = True

    def accepts(self, me, offer):
        return me.opponent_model.offers == [9, 8, 7]


def load_label(table):
    document = {"domain": {"pie": True}, "negotiators": {"A": table, "B": {}}}
    return convoy.load_scenario(document).points[0].negotiation_game.negotiators[0].strategy_label


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ({}, "planner / planner / bayesian"),
        ({"offers": "planner"}, "planner / planner / bayesian"),
        ({"accept": "planner"}, "planner / planner / bayesian"),
        ({"opponent_model": "frequency"}, "planner / planner / frequency"),
        ({"offers": "linear"}, "linear / optimal-stopping"),
        ({"offers": {"e": 0.5}}, "boulware(e=0.5) / optimal-stopping"),
        ({"accept": "next"}, "boulware / next"),
        ({"accept": "next", "opponent_model": "opposite"}, "boulware / next / opposite"),
        ({"accept": ModelReadingAcceptor}, "boulware / ModelReadingAcceptor / bayesian"),
    ],
)
def test_negotiator_defaults_depend_on_the_named_components(table, expected):
    assert load_label(table) == expected


def test_form_lists_the_models_and_their_parameters():
    pytest.importorskip("solara")
    from convoy.app.form_fields import build_form_sections
    from convoy.app.scenario_editor import EditableScenario

    negotiators = {"A": {}, "B": {"opponent_model": "frequency"}}
    scenario = convoy.load_scenario({"domain": {"pie": True}, "negotiators": negotiators})
    sections = build_form_sections(EditableScenario.from_scenario(scenario, None))
    fields = {".".join(field.key_path[1:]): field for _, section in sections for field in section}
    assert fields["A.offers.name"].value == fields["A.accept.name"].value == "planner"
    assert fields["A.opponent_model.name"].value == "bayesian"
    assert {"frequency", "opposite"} < set(fields["A.opponent_model.name"].choices)
    assert fields["B.opponent_model.decay"].value == 3


def test_format_1_scenario_keeps_its_default_negotiator():
    with use_stored_defaults(1):
        assert load_label({}) == "boulware / optimal-stopping"


def test_opposite_model_reverses_the_agents_utilities():
    _, agent = run_negotiation(make_scripted_negotiator(), {"opponent_model": "opposite"}, 3)
    estimates = agent.me.opponent_model.estimate_utilities(agent.me, [0, 3, 10])
    assert estimates == pytest.approx([0, 0.3, 1])


def test_model_is_updated_once_per_offer_before_the_acceptor():
    table = {"accept": ModelReadingAcceptor, "opponent_model": RecordingModel}
    opponent, agent = run_negotiation(make_scripted_negotiator(1, 2, 3, 4), table, 4)
    assert agent.deal == 7
    assert agent.me.opponent_model.offers == [9, 8, 7]
    assert opponent.me.opponent_model is None


@pytest.mark.parametrize("name", ["frequency", "bayesian"])
def test_model_estimate_correlates_with_true_utilities(name):
    negotiators = {"opener": BANDED_OPPONENT, "responder": PASSIVE_AGENT | {"opponent_model": name}}
    correlations = []
    for seed in range(12):
        document = {"domain": sample_domain(seed, 5000), "negotiators": negotiators}
        model = convoy.ConvoyModel(convoy.load_scenario(document), record_events=False)
        model.run_model()
        opponent, agent = model.negotiation_games[0].agents
        me = agent.me
        estimates = me.opponent_model.estimate_utilities(me, range(me.domain.size))
        assert (estimates.min(), estimates.max()) == pytest.approx((0, 1))
        correlations.append(np.corrcoef(estimates, opponent.me.utilities)[0, 1])
    assert np.mean(correlations) > 0.9


@pytest.mark.parametrize("name", ["frequency", "bayesian"])
def test_model_is_indifferent_before_any_offer_and_rejects_invalid_outcomes(name):
    _, agent = run_negotiation(make_scripted_negotiator(), {"opponent_model": name}, 3)
    model = agent.me.opponent_model
    assert model.estimate_utilities(agent.me, [0, 10]).tolist() == [1, 1]
    with pytest.raises(ValueError, match="indices from 0 to 10"):
        model.estimate_utilities(agent.me, [11])


def test_sample_posterior_applies_a_square_root_of_the_covariance():
    factor = np.random.default_rng(0).normal(size=(5, 5))
    covariance, normals = factor @ factor.T, np.eye(5, SAMPLE_COUNT, dtype=np.float32)
    deviations = regression.sample_posterior(normals, np.full(5, 50.0), covariance) - 50
    assert deviations @ deviations.T == pytest.approx(covariance, abs=1e-3)


def test_planner_reads_the_estimate_of_a_bayesian_subclass():
    class InvalidModel(BayesianModel):
        def estimate_utilities(self, me, outcomes):
            return [np.nan] * len(outcomes)

    negotiators = {"A": {}, "B": {"opponent_model": InvalidModel}}
    rows = convoy.run({"domain": GENERATED_DOMAIN, "negotiators": negotiators}, workers=0)
    assert "estimate_utilities returned" in rows["error"][0]


def test_contract_tests_reject_a_model_without_estimates():
    class EmptyModel(convoy.OpponentModel):
        pass

    with pytest.raises(AssertionError, match="needs a method estimate_utilities"):
        convoy.check_strategy(EmptyModel)
