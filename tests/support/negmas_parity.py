"""Runs one NegMAS negotiator in convoy and in an `SAOMechanism`, against the same opponent."""

import random
from typing import NamedTuple

import numpy as np
from negmas.sao import ResponseType, SAOMechanism, SAONegotiator

import convoy
from convoy.bilateral.negmas_registry import get_negotiator_class
from convoy.bilateral.negmas_utility import ProfileUtilityFunction

DOMAIN = {"generate": {"size": 24}}


class Result(NamedTuple):
    offers: list
    received_count: int
    agreement: tuple | None
    negotiator: object


class Opponent(NamedTuple):
    """Makes `offers` in order, then quits. Accepts only offer number `accepted_number`."""

    offers: list
    accepted_number: int | None = None


class ScriptedOffers(convoy.NegotiatorOffers):
    offers: tuple[int, ...] = ()

    def propose(self, me):
        return self.offers[len(me.sent)]


class ScriptedAccept(convoy.NegotiatorAccept):
    accepted_number: int = 0
    offer_count: int = 0

    def accepts(self, me, offer):
        if len(me.received) == self.accepted_number:
            return True
        return convoy.WALK_AWAY if len(me.sent) == self.offer_count < me.rounds else False


class ScriptedNegotiator(SAONegotiator):
    def __init__(self, outcomes, accepted_number):
        super().__init__(id="opponent", name="opponent")
        self.outcomes, self.accepted_number = outcomes, accepted_number
        self.sent_count = self.received_count = 0

    def propose(self, state, dest=None):
        self.sent_count += 1
        return self.outcomes[self.sent_count - 1]

    def respond(self, state, source=None):
        self.received_count += 1
        if self.received_count == self.accepted_number:
            return ResponseType.ACCEPT_OFFER
        if self.sent_count == len(self.outcomes):
            return ResponseType.END_NEGOTIATION
        return ResponseType.REJECT_OFFER


class ReferenceMechanism(SAOMechanism):
    #: `Mechanism.step` draws an extra random number in each new second of wall-clock time.
    time = 0.0


def create_model(reference, opens, rounds, opponent, domain=DOMAIN, **settings):
    """Return an unstarted model and the index of the NegMAS negotiator's agent."""
    offers = {"name": ScriptedOffers, "offers": list(opponent.offers)}
    accept = {
        "name": ScriptedAccept,
        "accepted_number": opponent.accepted_number or 0,
        "offer_count": len(opponent.offers),
    }
    agents = [
        {"offers": {"name": "negmas", "negotiator": reference}} | settings,
        {"offers": offers, "accept": accept},
    ]
    negotiators = dict(zip("AB", agents if opens else agents[::-1], strict=True))
    document = {"rounds": rounds, "domain": domain, "negotiators": negotiators}
    return convoy.ConvoyModel(convoy.load_scenario(document)), int(not opens)


def run_in_convoy(reference, opens, rounds, opponent, domain=DOMAIN, **settings):
    """Return the NegMAS negotiator's agent after the negotiation."""
    model, agent_index = create_model(reference, opens, rounds, opponent, domain, **settings)
    model.run_model()
    assert model.negotiation_games[0].error is None, model.negotiation_games[0].error
    return model.negotiation_games[0].agents[agent_index]


def get_convoy_result(agent):
    """Return `agent`'s result without the opener's extra answer."""
    me = agent.me
    has_extra_answer = len(me.sent) == len(me.received) == me.rounds
    deal = None if has_extra_answer else agent.deal
    return Result(
        [me.domain.decode_outcome(offer) for offer in me.sent],
        len(me.received),
        None if deal is None else me.domain.decode_outcome(deal),
        agent.bidder.adapter.negotiator,
    )


def run_in_negmas(agent, opponent):
    """Repeat `agent`'s negotiation in an `SAOMechanism`, with the same seed and no shared cache."""
    me, adapter = agent.me, agent.bidder.adapter
    ufun = ProfileUtilityFunction(me.preferences.profile, me.reservation, me.discount)
    ufun.restore_inverse_from_cache = None
    mechanism = ReferenceMechanism(outcome_space=ufun.outcome_space, n_steps=me.rounds)
    outcomes = [me.domain.decode_outcome(offer) for offer in opponent.offers]
    scripted = ScriptedNegotiator(outcomes, opponent.accepted_number)
    random.seed(adapter.seed)
    np.random.seed(adapter.seed % 2**32)
    negotiator = get_negotiator_class(adapter.reference)(id="negotiator", name="negotiator")
    for participant in (negotiator, scripted) if me.opens else (scripted, negotiator):
        mechanism.add(participant, ufun=ufun if participant is negotiator else None)
    state = mechanism.run()
    assert not state.has_error, state.error_details
    offers = mechanism.negotiator_offers("negotiator")
    return Result(offers, scripted.sent_count, state.agreement, negotiator)
