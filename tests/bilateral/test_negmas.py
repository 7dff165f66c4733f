"""NegMAS negotiators in scenarios, and `OptimalStoppingNegotiator` in an `SAOMechanism`."""

import numpy as np
import pytest

import convoy
from convoy.bilateral.strategies import negmas as strategies
from convoy.studies.stopping.evaluation import ANAC_FINALISTS, make_stopping_agent
from tests.support.domains import make_scripted_negotiator, run_negotiation
from tests.support.scenarios import get_error_message

negmas = pytest.importorskip("negmas")

from negmas.preferences import ExpDiscountedUFun, MappingUtilityFunction  # noqa: E402

from convoy.formats.negmas import OptimalStoppingNegotiator  # noqa: E402

GENERATED_DOMAIN = {"generate": {"size": 60}}
RANDOM_AGENT = {"offers": "random", "accept": "never"}


class ScriptedNegotiator(negmas.SAONegotiator):
    """Proposes the values in `script`, then its best outcome. Rejects every offer."""

    def __init__(self, *arguments, script=(), **options):
        super().__init__(*arguments, **options)
        self.script = list(script)

    def propose(self, state, dest=None):
        return (self.script.pop(0),) if self.script else self.ufun.best()

    def respond(self, state, source=None):
        return negmas.ResponseType.REJECT_OFFER


def test_finalists_run_by_name_and_are_reproducible():
    document = {
        "rounds": 10,
        "domain": GENERATED_DOMAIN,
        "negotiators": {"A": RANDOM_AGENT, "B": {}},
    }
    document["sweep"] = {"negotiators.B": list(ANAC_FINALISTS.values())}
    runs, repeated_runs = (convoy.run(document, workers=0) for _ in range(2))
    assert len(runs) == 2 * 15
    assert runs.error.isna().all()
    assert (runs.outcome == "deal").any()
    assert runs.equals(repeated_runs)


def test_negmas_offers_combine_with_builtin_acceptor():
    agent = make_stopping_agent("uniform") | {"offers": "negmas:aspirationnegotiator"}
    _, participant = run_negotiation(make_scripted_negotiator(6, 5, 9), agent, 3)
    assert (len(participant.me.sent), participant.compute_payoff()) == (1, 0.5)


def test_scenario_rejects_unknown_name_perfect_estimator_and_missing_extra(monkeypatch):
    assert "did you mean 'AgentK'?" in get_error_message(
        run_negotiation, {"offers": "negmas:AgntK"}, {}, 3
    )
    assert "no negotiator" in get_error_message(
        run_negotiation, {"offers": "negmas:os.system"}, {}, 3
    )
    assert "known in advance" in get_error_message(
        run_negotiation, {"offers": "negmas:AgentK"}, make_stopping_agent("perfect"), 3
    )
    monkeypatch.setattr(strategies, "find_spec", lambda name: None)
    assert 'pip install ".[negmas]"' in get_error_message(
        run_negotiation, {"offers": "negmas:Yushu"}, {}, 3
    )


def run_mechanism(
    offer_values, steps, opens=False, scale=1, reservation=0, discount=None, **options
):
    space = negmas.make_os([negmas.make_issue(11, "x")])
    ufun = MappingUtilityFunction(
        lambda outcome: scale * outcome[0] / 10, outcome_space=space, reserved_value=reservation
    )
    acceptor_ufun = ExpDiscountedUFun(ufun, discount, outcome_space=space) if discount else ufun
    acceptor = OptimalStoppingNegotiator(ufun=acceptor_ufun, **options)
    opponent = ScriptedNegotiator(script=offer_values, ufun=ufun)
    mechanism = negmas.SAOMechanism(outcome_space=space, n_steps=steps)
    for negotiator in (acceptor, opponent) if opens else (opponent, acceptor):
        mechanism.add(negotiator)
    return mechanism.run()


@pytest.mark.parametrize("estimator", ["uniform", "outcomes", "gpr-uniform", "gpr-gaussian"])
@pytest.mark.parametrize("opens", [False, True])
def test_stopping_negotiator_accepts_same_offer_as_in_convoy(estimator, opens):
    for offer_values in np.random.default_rng(3).integers(11, size=(6, 5)).tolist():
        _, agent = run_negotiation(
            make_scripted_negotiator(*offer_values), make_stopping_agent(estimator), 5
        )
        # The opener in NegMAS answers one offer fewer.
        state = run_mechanism(offer_values, 5 + opens, opens, estimator=estimator)
        assert state.agreement == (10 - agent.deal,)


def test_stopping_negotiator_default_estimator_accepts_best_offer():
    assert run_mechanism([1, 0, 1, 10, 2, 1], 6).agreement == (10,)


def test_stopping_negotiator_reads_scale_reservation_and_discount_from_ufun():
    options = {"steps": 3, "estimator": "uniform"}
    assert run_mechanism([6, 5, 9], scale=40, **options).agreement == (5,)
    assert run_mechanism([6, 5, 9], reservation=0.55, **options).agreement == (9,)
    assert run_mechanism([6, 5, 9], discount=0.7, **options).agreement == (6,)


@pytest.mark.filterwarnings("ignore:You are passing no time_limit")
def test_stopping_negotiator_rejects_perfect_estimator_and_missing_n_steps():
    assert "future" in get_error_message(OptimalStoppingNegotiator, estimator="perfect")
    assert "set n_steps" in get_error_message(run_mechanism, [1], None)
