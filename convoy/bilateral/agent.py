"""The Mesa agent of the bilateral game."""

from typing import Any

import mesa
import numpy as np

from convoy.bilateral.components import NegotiatorAccept, NegotiatorOffers, OpponentModel
from convoy.bilateral.state import NegotiatorState
from convoy.protocol.agent import NegotiatingAgent
from convoy.protocol.messages import Response
from convoy.settings.components import Component
from convoy.settings.games import NegotiatorSettings
from convoy.settings.scenario import Run


class Negotiator(NegotiatingAgent, mesa.Agent):  # type: ignore[misc]
    me: NegotiatorState

    def __init__(self, model: Any, run: Run, settings: NegotiatorSettings, rounds: int) -> None:
        mesa.Agent.__init__(self, model)
        self.settings = settings
        name, me = settings.name, NegotiatorState(settings, rounds)
        seed_stream = (run.point.seed, run.repeat, "negotiator", name)
        self.bidder: NegotiatorOffers = settings.offers.create_component((*seed_stream, "offers"))
        self.acceptor: NegotiatorAccept = settings.accept.create_component((*seed_stream, "accept"))
        # The contract tests cover built-in bidders, so their offers skip validation.
        me.propose_function = (
            self.bidder.propose if self.bidder.is_builtin() else self._propose_validated_offer
        )
        me.concedes = self.bidder.concedes
        self.acceptor.link_bidder(self.bidder)
        components: tuple[Component[Any], ...] = self.bidder, self.acceptor
        accepts = self.acceptor.accepts
        if settings.opponent_model is not None:
            me.opponent_model = settings.opponent_model.create_component(
                (*seed_stream, "opponent_model")
            )
            components = me.opponent_model, *components
            if type(me.opponent_model).update is not OpponentModel.update:
                accepts = self._update_model_and_answer
        NegotiatingAgent.__init__(self, name, 0, name, me, me.propose_function, accepts, components)

    def _update_model_and_answer(self, me: NegotiatorState, offer: int) -> bool | Response:
        me.opponent_model.update(me, offer)
        return self.acceptor.accepts(me, offer)

    def _propose_validated_offer(self, me: NegotiatorState) -> int | None:
        offer = self.bidder.propose(me)
        if offer is None or (type(offer) is int and 0 <= offer < len(me.utilities)):
            return offer
        if isinstance(offer, np.integer) and 0 <= offer < len(me.utilities):
            return int(offer)
        raise ValueError(
            f"propose returned {offer!r}; expected an outcome index from 0 to "
            f"{me.domain.size - 1}, or None"
        )

    def compute_payoff(self) -> float:
        """Return the discounted utility, minus `me.cost` per received offer.

        The utility is that of the deal, or the reservation value if there is no deal. It is
        discounted to the round in which the negotiation ended.
        """
        me = self.me
        received_count = len(me.received)
        utility = me.utilities[self.deal] if self.is_confirmed else me.reservation
        discount: float = me.discount ** (max(received_count, len(me.sent)) / (me.rounds + 1))
        return discount * utility - me.cost * received_count

    def evaluate_utility(self, offer: int) -> float:
        return self.me.utilities[offer]

    def format_offer(self, offer: int) -> str:
        return ", ".join(
            f"{issue}: {value}" for issue, value in self.me.domain.values(offer).items()
        )

    def explain_response(self, offer: int) -> tuple[str | None, float | None]:
        return self.acceptor.get_acceptance_threshold(self.me) or (None, None)
