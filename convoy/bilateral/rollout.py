"""Exact prediction of an opponent's future offers, for clairvoyant components only."""

from copy import copy, deepcopy
from typing import Any

import numpy as np

from convoy.bilateral.agent import Negotiator
from convoy.bilateral.components import PrecomputedBidder
from convoy.bilateral.state import NegotiatorState
from convoy.jit import Vector
from convoy.protocol.participant import Participant
from convoy.protocol.session import NegotiationSession


def compute_slot_utility_ranges(
    me: NegotiatorState, opponent: Negotiator, slot_count: int
) -> tuple[Vector, Vector]:
    """Return, per round, the minimum and maximum utility offered in that round's time slot."""
    offers = _predict_offers(opponent)
    # Rounds after the opponent quits count as the worst outcome.
    utilities = np.full(me.rounds, me.preferences.min_utility)
    utilities[: len(offers)] = me.preferences.utilities[offers]
    slot_count = min(slot_count, me.rounds)
    slot_indices = np.arange(me.rounds) * slot_count // me.rounds
    slot_starts = np.searchsorted(slot_indices, np.arange(slot_count))
    low, high = (
        np.minimum.reduceat(utilities, slot_starts),
        np.maximum.reduceat(utilities, slot_starts),
    )
    return low[slot_indices], high[slot_indices]


def _predict_offers(opponent: Negotiator) -> list[int]:
    """Return all of the offers of `opponent`, whose latest offer is being answered."""
    bidder, rounds = opponent.bidder, opponent.me.rounds
    if isinstance(bidder, PrecomputedBidder) and bidder.is_builtin():
        return bidder.offers[:rounds]
    # The opponent may react to offers, so copies of both bidders negotiate without accepting.
    participants = _copy_bidder(opponent.partner), _copy_bidder(opponent)
    session = NegotiationSession(participants, rounds)
    offers: list[int] = participants[1].me.sent
    while len(offers) < rounds and session.take_turn():
        pass
    return offers


def _copy_bidder(negotiator: Negotiator) -> Participant:
    state = negotiator.me
    me = copy(state)
    me.sent, me.received = list(state.sent), list(state.received)
    memo: dict[int, Any] = {
        id(state): me,
        id(state.sent): me.sent,
        id(state.received): me.received,
    }
    memo |= {
        id(shared_object): shared_object
        for shared_object in (state.preferences, state.utilities, state.domain)
    }
    me.propose_function = deepcopy(negotiator.bidder, memo).propose
    if state.opponent_model is None:
        return Participant(negotiator.label, me, me.propose_function)
    me.opponent_model = deepcopy(state.opponent_model, memo)
    return Participant(negotiator.label, me, me.propose_function, _update_model_and_reject)


def _update_model_and_reject(me: NegotiatorState, offer: int) -> bool:
    me.opponent_model.update(me, offer)
    return False
