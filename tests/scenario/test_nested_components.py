"""Components that are parameters of other components."""

import pytest

import convoy
from convoy.bilateral.strategies.estimators import PerfectEstimator


class ConstantEstimator(convoy.Estimator):
    continuation_value: float = convoy.parameter(0.5, ge=0, le=1)

    def forecast(self, me):
        return self.continuation_value


class NoisyAcceptor(convoy.NegotiatorAccept):
    probability: float = 0.1

    def accepts(self, me, offer):
        return self.rng.random() < self.probability


class DelayedAcceptor(convoy.NegotiatorAccept):
    delay: int = 2
    inner: convoy.NegotiatorAccept = convoy.parameter(NoisyAcceptor)

    def accepts(self, me, offer):
        return len(me.received) > self.delay and self.inner.accepts(me, offer)


def make_document(accept, **overrides):
    negotiators = {
        "A": {"offers": "linear", "accept": "never"},
        "B": {"offers": "hardliner", "accept": accept},
    }
    return {"rounds": 9, "domain": {"pie": True}, "negotiators": negotiators} | overrides


def run_acceptor(accept, out=None, **overrides):
    return convoy.run(make_document(accept, **overrides), out, workers=0).query("agent == 'B'")


@pytest.mark.parametrize(
    "estimator",
    [
        {"name": "perfect", "slots": 1},
        {"name": PerfectEstimator, "slots": 1},
        PerfectEstimator(slots=1),
    ],
)
def test_nested_estimator_matches_the_flat_form(estimator):
    flat = run_acceptor({"name": "optimal-stopping", "estimator": "perfect", "slots": 1}).iloc[0]
    nested = run_acceptor({"name": "optimal-stopping", "estimator": estimator}).iloc[0]
    assert flat.strategy == "hardliner / optimal-stopping(estimator=perfect, slots=1)"
    assert nested.strategy == "hardliner / optimal-stopping(estimator=perfect(slots=1))"
    assert nested.clairvoyant
    assert nested.utility == flat.utility < 0.85  # with 9 slots it waits for the last offer, 0.9


def test_nested_parameter_is_swept_as_a_number():
    key = "negotiators.B.accept.estimator.continuation_value"
    accept = {"name": "optimal-stopping", "estimator": ConstantEstimator}
    rows = run_acceptor(accept, sweep={key: [0.25, 0.65]})
    assert rows[key].tolist() == [0.25, 0.65]
    assert rows.utility.tolist() == pytest.approx([0.3, 0.7])


def test_nested_table_without_name_configures_the_default():
    row = run_acceptor({"name": DelayedAcceptor, "inner": {"probability": 1}}).iloc[0]
    assert row.strategy == "hardliner / DelayedAcceptor(inner=NoisyAcceptor(probability=1))"
    assert row.utility == pytest.approx(0.3)


def test_nested_default_is_stored_and_replayed(tmp_path):
    rows = run_acceptor(DelayedAcceptor, tmp_path, repeats=6)
    assert rows.utility.nunique() > 1
    assert set(convoy.Results(tmp_path).manifest.strategies) == {
        "negotiator accept: DelayedAcceptor",
        "negotiator accept: NoisyAcceptor",
    }
    assert [convoy.replay(tmp_path, run).differences for run in rows.run] == [[]] * 6


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"estimator": {"name": "perfect", "slot": 1}}, r"estimator\.slot: .*'slots'"),
        ({"estimator": {"name": "perfect", "slots": 0}}, r"estimator\.slots: 0 is not allowed"),
        ({"estimator": {"name": "perfect", "slots": 2}, "slots": 1}, "conflicts with"),
        ({"estimator": NoisyAcceptor}, "NoisyAcceptor is not an estimator strategy"),
    ],
)
def test_nested_component_rejects_invalid_settings(parameters, message):
    with pytest.raises(convoy.InputError, match=message):
        convoy.load_scenario(make_document({"name": "optimal-stopping"} | parameters))


def test_check_strategy_passes_parameters_to_an_estimator():
    with pytest.raises(convoy.InputError, match="continuation_value: 2 is not allowed"):
        convoy.check_strategy(ConstantEstimator, continuation_value=2)
    convoy.check_strategy(ConstantEstimator, continuation_value=0.7)
