"""A NegMAS negotiator behaves the same in convoy as in an `SAOMechanism`."""

import random

import pytest

negmas = pytest.importorskip("negmas")

import attrs  # noqa: E402
from negmas.sao import ResponseType, SAOResponse, SAOState  # noqa: E402

from convoy.bilateral.negmas_registry import get_published_classes  # noqa: E402
from tests.support.negmas_parity import (  # noqa: E402
    Opponent,
    create_model,
    get_convoy_result,
    run_in_convoy,
    run_in_negmas,
)

pytestmark = pytest.mark.filterwarnings("ignore::negmas.warnings.NegmasWarning")
parametrize_role = pytest.mark.parametrize("opens", [True, False], ids=["opener", "second"])

#: These need constructor arguments or a subclass, in NegMAS too.
BASE_CLASS_NAMES = {
    "MeanMetaNegotiator",
    "OSMeanMetaNegotiator",
    "RangeMetaNegotiator",
    "SAOAggMetaNegotiator",
    "SAOMetaNegotiator",
    "UtilBasedNegotiator",
}
OFFERS = [3, 17, 8, 20]


def normalize_value(value):
    return attrs.asdict(value) if isinstance(value, SAOState) else value


class RecordingNegotiator(negmas.SAONegotiator):
    """Logs each callback with its arguments and the history. Responds with `responses` in order."""

    responses = ()

    def __init__(self, **options):
        self.calls, self.pending_responses = [], list(self.responses)
        super().__init__(**options)

    def record_call(self, name, *arguments, **options):
        history = [normalize_value(state) for state in self.nmi.history] if self.nmi else None
        values = [normalize_value(value) for value in (*arguments, *options.values())]
        nmi_state = self.nmi and normalize_value(self.nmi.state)
        self.calls.append((name, values, history, nmi_state, random.random()))

    def propose(self, state, dest=None):
        self.record_call("propose", state, dest)
        return self.nmi.random_outcome()

    def respond(self, state, source=None):
        self.record_call("respond", state, source, self.ufun(state.current_offer))
        responses = self.pending_responses
        return responses.pop(0) if responses else ResponseType.REJECT_OFFER


def create_recording_callback(name):
    def record_callback(self, *arguments, **options):
        self.record_call(name, *arguments, **options)

    return record_callback


for callback_name in dir(negmas.SAONegotiator):
    if callback_name.startswith("on_") and callback_name != "on_preferences_changed":
        setattr(RecordingNegotiator, callback_name, create_recording_callback(callback_name))


def create_recorder(*responses):
    return type("Recorder", (RecordingNegotiator,), {"responses": responses})


def get_relative_times(negotiator, name):
    return [values[0]["relative_time"] for call, values, *_ in negotiator.calls if call == name]


@parametrize_role
def test_published_negotiators_match_mechanism(opens):
    names = sorted(get_published_classes().keys() - BASE_CLASS_NAMES - {"LimitedOutcomesAcceptor"})
    assert len(names) >= 182
    order = run_in_convoy(create_recorder(), opens, 1, Opponent([0])).me.preferences.order
    conceder, mismatched_names = Opponent(order[:20:4].tolist()), []
    for name in names:
        agent = run_in_convoy(name, opens, 5, conceder)
        if get_convoy_result(agent)[:3] != run_in_negmas(agent, conceder)[:3]:
            mismatched_names.append(name)
    assert mismatched_names == []


@parametrize_role
@pytest.mark.parametrize(
    ("responses", "opponent"),
    [
        ([ResponseType.REJECT_OFFER, ResponseType.ACCEPT_OFFER], Opponent(OFFERS)),
        ([ResponseType.REJECT_OFFER, ResponseType.END_NEGOTIATION], Opponent(OFFERS)),
        ([ResponseType.LEAVE], Opponent(OFFERS)),
        ([ResponseType.WAIT, ResponseType.WAIT], Opponent(OFFERS, accepted_number=3)),
        ([], Opponent(OFFERS, accepted_number=2)),
        ([], Opponent(OFFERS[:2])),
    ],
    ids=["accepts", "ends", "leaves", "waits", "opponent accepts", "opponent ends"],
)
def test_callbacks_match_mechanism(opens, responses, opponent):
    agent = run_in_convoy(create_recorder(*responses), opens, 4, opponent)
    calls = agent.bidder.adapter.negotiator.calls
    assert {"on_partner_response", "on_negotiation_end"} <= {call[0] for call in calls} or (
        not opens and responses == [ResponseType.LEAVE]
    )
    assert calls == run_in_negmas(agent, opponent).negotiator.calls


@parametrize_role
def test_callbacks_at_deadline_differ_only_by_extra_answer(opens):
    agent = run_in_convoy(create_recorder(), opens, 4, Opponent(OFFERS))
    negotiator = agent.bidder.adapter.negotiator
    expected_times = [0.4, 0.6, 0.8, 1.0] if opens else [0.2, 0.4, 0.6, 0.8]
    assert get_relative_times(negotiator, "respond") == expected_times
    assert get_relative_times(negotiator, "propose") == [0.2, 0.4, 0.6, 0.8]
    utilities = [values[2] for name, values, *_ in negotiator.calls if name == "respond"]
    assert utilities == [agent.me.utilities[offer] for offer in OFFERS]
    if opens:
        assert negotiator.calls.pop(-2)[0] == "respond"
    expected_calls = run_in_negmas(agent, Opponent(OFFERS)).negotiator.calls
    assert negotiator.calls[:-1] == expected_calls[:-1]
    assert negotiator.calls[-1][:-1] == expected_calls[-1][:-1]  # except the random number


@parametrize_role
def test_end_callback_reports_agreement_on_last_offer(opens):
    responses = [ResponseType.REJECT_OFFER] * 3 + [ResponseType.ACCEPT_OFFER] * opens
    opponent = Opponent(OFFERS, accepted_number=None if opens else 4)
    agent = run_in_convoy(create_recorder(*responses), opens, 4, opponent)
    name, (state,), *_ = agent.bidder.adapter.negotiator.calls[-1]
    assert (name, state["timedout"]) == ("on_negotiation_end", False)
    assert tuple(state["agreement"]) == agent.me.domain.decode_outcome(agent.deal)


def test_acceptor_without_proposals_matches_answers_of_mechanism():
    opponent = Opponent(list(range(12)))
    agent = run_in_convoy("LimitedOutcomesAcceptor", False, 12, opponent)
    assert get_convoy_result(agent)[1:3] == run_in_negmas(agent, opponent)[1:3]
    assert len(agent.me.received) > 1


class NonProposer(RecordingNegotiator):
    def __init__(self, **options):
        super().__init__(can_propose=False, **options)


class MessageSender(RecordingNegotiator):
    def __call__(self, state, dest=None):
        return SAOResponse(ResponseType.REJECT_OFFER, None, {"text": "no offer yet"})


@parametrize_role
@pytest.mark.parametrize("negotiator_class", [NonProposer, MessageSender])
def test_turn_without_offer_sends_best_outcome(opens, negotiator_class):
    agent = run_in_convoy(negotiator_class, opens, 4, Opponent(OFFERS, accepted_number=3))
    assert agent.me.sent == [agent.me.preferences.order[-1]] * 3
    _, (state,), *_ = agent.bidder.adapter.negotiator.calls[-1]
    assert tuple(state["agreement"]) == agent.me.domain.decode_outcome(agent.deal)


def test_no_response_repeats_last_offer():
    agent = run_in_convoy(create_recorder(ResponseType.NO_RESPONSE), True, 4, Opponent(OFFERS))
    assert agent.me.sent[1] == agent.me.sent[0]
    assert agent.me.received == OFFERS


class NoneProposer(RecordingNegotiator):
    def propose(self, state, dest=None):
        return None


@parametrize_role
def test_none_offer_ends_negotiation(opens):
    agent = run_in_convoy(NoneProposer, opens, 4, Opponent(OFFERS))
    assert (agent.me.sent, agent.deal) == ([], None)
    assert run_in_negmas(agent, Opponent(OFFERS))[:3] == get_convoy_result(agent)[:3]


@parametrize_role
def test_negmas_acceptor_receives_offers_of_other_bidder(opens):
    accept = {"name": "negmas", "negotiator": create_recorder()}
    agent = run_in_convoy(None, opens, 4, Opponent(OFFERS), offers="conceder", accept=accept)
    history = agent.acceptor.adapter.negotiator.calls[-1][2]
    recorded_offers = [tuple(state["new_offers"][not opens][1]) for state in history]
    assert recorded_offers == [agent.me.domain.decode_outcome(offer) for offer in agent.me.sent]


@parametrize_role
@pytest.mark.parametrize("accept", ["never", "next"])
def test_negmas_bidder_proposes_after_its_acceptance_is_overridden(opens, accept):
    recorder = create_recorder(*[ResponseType.ACCEPT_OFFER] * 4)
    worst_offer = int(run_in_convoy(recorder, opens, 1, Opponent([0])).me.preferences.order[0])
    agent = run_in_convoy(recorder, opens, 4, Opponent([worst_offer] * 4), accept=accept)
    assert get_relative_times(agent.bidder.adapter.negotiator, "propose")[:4] == [
        0.2,
        0.4,
        0.6,
        0.8,
    ]
    assert len(agent.me.sent) == 4


class InvalidProposer(RecordingNegotiator):
    def propose(self, state, dest=None):
        return ("unknown",)


class InfiniteWaiter(negmas.SAONegotiator):
    def propose(self, state, dest=None):
        return self.ufun.best()

    def respond(self, state, source=None):
        return ResponseType.WAIT


@pytest.mark.parametrize(
    ("negotiator_class", "message"),
    [
        (InvalidProposer, "outcome ('unknown',) is not in the domain"),
        (InfiniteWaiter, "WAIT 10,000 times"),
        (create_recorder("reject"), "'reject' is not a valid ResponseType"),
    ],
)
def test_invalid_action_gives_error(negotiator_class, message):
    model, _ = create_model(negotiator_class, False, 4, Opponent(OFFERS))
    model.run_model()
    assert message in model.negotiation_games[0].error
