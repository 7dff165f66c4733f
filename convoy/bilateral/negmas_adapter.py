"""Runs a NegMAS negotiator in a convoy negotiation.

The adapter replays both agents' offers into an `SAOMechanism`, whose own code applies each action
to the state and notifies the negotiator. `Mechanism.step` runs both turns of a round in one call,
so the adapter reimplements only its round boundaries.
"""

import random
from collections import defaultdict
from copy import deepcopy
from operator import attrgetter
from typing import Any

from negmas.sao import ResponseType, SAOMechanism, SAONegotiator, SAOResponse, SAOState

from convoy.bilateral.negmas_random import IsolatedRandomState
from convoy.bilateral.negmas_registry import get_negotiator_class
from convoy.bilateral.negmas_utility import create_utility_function
from convoy.bilateral.state import NegotiatorState
from convoy.protocol.messages import WALK_AWAY, Response
from convoy.settings.domain import Profile

NEGOTIATOR_ID, OPPONENT_ID = "negotiator", "opponent"
MAX_WAIT_COUNT = 10_000
_QUIT_RESPONSES = (ResponseType.END_NEGOTIATION, ResponseType.LEAVE)
_get_state_fields = attrgetter(*SAOState.__match_args__)


class _ReplayMechanism(SAOMechanism):  # type: ignore[misc]
    def _state_for_nmi(self, nmi: Any) -> Any:
        """The inherited method without `copy.copy`, which takes a third of each round."""
        state = SAOState(*_get_state_fields(self.state))
        state.relative_time = self._relative_time_for(nmi)
        return state


class _OpponentProxy(SAONegotiator):  # type: ignore[misc]
    """The opponent's entry in the mechanism. The adapter supplies all of its actions."""

    def propose(self, state: Any, dest: str | None = None) -> None:
        raise RuntimeError("the opponent's offers come from convoy, not from the mechanism")


class NegmasAdapter:
    """One NegMAS negotiator in one negotiation. Supports `copy.deepcopy` and `pickle`.

    `reference` is a result of `resolve_negotiator`. The negotiator is constructed and run with the
    global generators seeded by `seed`. Turn 2k is the opener's action in round k, and turn 2k + 1
    is the second mover's. Turn 2N is the opener's extra answer, which belongs to no round.
    """

    def __init__(
        self,
        reference: Any,
        me: NegotiatorState,
        seed: int,
        constructor_arguments: dict[str, Any] | None = None,
    ) -> None:
        self._initialize_mechanism(
            reference,
            constructor_arguments or {},
            seed,
            me.opens,
            me.rounds,
            me.preferences.profile,
            me.reservation,
            me.discount,
        )

    def get_answer(self, me: NegotiatorState) -> bool | Response:
        """Return the negotiator's answer to `me.received[-1]`: a bool or `WALK_AWAY`."""
        answer: bool | Response = self._run_logged_call(me.sent, me.received, "_compute_answer")
        return answer

    def get_offer(self, me: NegotiatorState) -> int | None:
        """Return the index of the negotiator's next offer, or None if it ends the negotiation."""
        offer: int | None = self._run_logged_call(me.sent, me.received, "_compute_offer")
        return offer

    def end_negotiation(self, me: NegotiatorState, deal: int | None) -> None:
        """Apply the final action and run the end callbacks. Later calls have no effect."""
        self._run_logged_call(me.sent, me.received, "_apply_ending", deal)

    def __getstate__(self) -> tuple[Any, ...]:
        # A copy is rebuilt by replay, because NegMAS's own objects do not survive copying: the
        # `__getstate__` of its `Component` drops the attributes of subclasses.
        return self._arguments, self._sent, self._received, self._call_log

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        arguments, sent, received, call_log = state
        self._initialize_mechanism(*arguments)
        for sent_count, received_count, call in call_log:
            self._run_logged_call(sent[:sent_count], received[:received_count], *call)

    def _initialize_mechanism(
        self,
        reference: Any,
        constructor_arguments: dict[str, Any],
        seed: int,
        opens: bool,
        rounds: int,
        profile: Profile,
        reservation: float,
        discount: float,
    ) -> None:
        self._arguments = (
            reference,
            constructor_arguments,
            seed,
            opens,
            rounds,
            profile,
            reservation,
            discount,
        )
        self.constructor_arguments = constructor_arguments
        self.reference, self.seed = reference, seed
        self._opens, self._turn_count = opens, 2 * rounds
        self._sent: list[int] = []
        self._received: list[int] = []
        #: For each completed call: both offer counts, and the method's name with its arguments.
        self._call_log: list[tuple[int, int, tuple[Any, ...]]] = []
        self._turn_index = 0
        #: The negotiator's action in the current turn, once it has been requested.
        self._action: Any = None
        #: Whether the offer sent in the current turn is a substitute for a missing proposal.
        self._offer_is_substitute = False
        negotiator_class = get_negotiator_class(reference)  # an import may draw random numbers
        self._random_state = IsolatedRandomState(seed)
        with self._random_state.activate_generators():
            self._utility_function = create_utility_function(profile, reservation, discount)
            self._mechanism = _ReplayMechanism(
                outcome_space=self._utility_function.outcome_space, n_steps=rounds, name="convoy"
            )
            self.negotiator = negotiator_class(
                id=NEGOTIATOR_ID, name=NEGOTIATOR_ID, **deepcopy(constructor_arguments)
            )
            self._add_negotiators()
            self._start_round()

    def _run_logged_call(
        self, sent: list[int], received: list[int], method_name: str, *arguments: Any
    ) -> Any:
        self._sent += sent[len(self._sent) :]
        self._received += received[len(self._received) :]
        result = getattr(self, method_name)(*arguments)
        self._call_log.append((len(sent), len(received), (method_name, *arguments)))
        return result

    def _compute_answer(self) -> bool | Response:
        response = self._synchronize_action().response
        if response in _QUIT_RESPONSES:
            return WALK_AWAY
        return bool(response == ResponseType.ACCEPT_OFFER)

    def _compute_offer(self) -> int | None:
        action = self._synchronize_action()
        is_final = action.response in (ResponseType.ACCEPT_OFFER, *_QUIT_RESPONSES)
        if is_final and not self._received:
            return None
        if is_final or self._turn_index == self._turn_count:
            # A non-NegMAS acceptor rejected the offer, and `action` contains no counter-offer.
            with self._random_state.activate_generators():
                proposal = self.negotiator.propose_(self._get_state(), OPPONENT_ID)
            action = self._action = SAOResponse.from_extended(ResponseType.REJECT_OFFER, proposal)
        if self._is_pass(action):
            # convoy's protocol has no turn without an offer.
            self._offer_is_substitute = True
            return self._sent[-1] if self._sent else self._utility_function.find_best_index()
        if action.outcome is None:
            return None
        return self._utility_function.encode_outcome(action.outcome)

    def _apply_ending(self, deal: int | None) -> None:
        state = self._mechanism.state
        if not state.running:
            return
        agreement = None if deal is None else self._utility_function.decode_outcome(deal)
        if deal is not None:
            self._offer_is_substitute = False  # the mechanism must contain the accepted offer
        with self._random_state.activate_generators():
            self._replay_offers()
            if self._turn_index == self._turn_count:
                state.running, state.agreement, state.timedout = False, agreement, deal is None
            elif deal is not None:
                self._apply_action(SAOResponse(ResponseType.ACCEPT_OFFER, agreement))
            elif self._action is not None and self._action.response in _QUIT_RESPONSES:
                self._apply_action(self._action)
            else:
                self._apply_action(SAOResponse(ResponseType.END_NEGOTIATION))
            self.negotiator._on_negotiation_end(self._get_state())

    def _add_negotiators(self) -> None:
        opponent = _OpponentProxy(id=OPPONENT_ID, name=OPPONENT_ID)
        if not self._opens:
            self._mechanism.add(opponent)
        if not self._mechanism.add(self.negotiator, ufun=self._utility_function):
            raise RuntimeError(f"SAOMechanism.add rejected {type(self.negotiator).__name__}")
        if self._opens:
            self._mechanism.add(opponent)

    def _get_state(self) -> Any:
        return self._mechanism.state_for(self.negotiator)

    def _is_negotiator_turn(self) -> bool:
        return (self._turn_index % 2 == 0) == self._opens

    def _is_pass(self, action: Any) -> bool:
        """Whether an `SAOMechanism` continues after `action` without a new offer."""
        if action.response == ResponseType.NO_RESPONSE:
            return True
        can_propose = self.negotiator.capabilities.get("propose", True)
        return action.outcome is None and (bool(action.data) or not can_propose)

    def _synchronize_action(self) -> Any:
        """Return the negotiator's action after all the offers so far."""
        if self._action is None or self._turn_index < len(self._sent) + len(self._received):
            with self._random_state.activate_generators():
                self._replay_offers()
                if not self._is_negotiator_turn():
                    raise RuntimeError("a NegMAS negotiator cannot propose in the opponent's turn")
                self._action = self._request_action()
        return self._action

    def _replay_offers(self) -> None:
        """Apply each offer that the mechanism does not contain yet."""
        while self._turn_index < len(self._sent) + len(self._received):
            offers = self._sent if self._is_negotiator_turn() else self._received
            outcome = self._utility_function.decode_outcome(offers[self._turn_index // 2])
            action = SAOResponse(ResponseType.REJECT_OFFER, outcome)
            if self._is_negotiator_turn():
                # The negotiator acts in every turn, even if another component makes the offer.
                negotiator_action = self._action or self._request_action()
                is_rejection = negotiator_action.response == ResponseType.REJECT_OFFER
                if (
                    is_rejection and negotiator_action.outcome == outcome
                ) or self._offer_is_substitute:
                    action = negotiator_action
            self._apply_action(action)

    def _request_action(self) -> Any:
        """Call the negotiator until its response is not `WAIT`."""
        for _ in range(MAX_WAIT_COUNT):
            action = self._call_negotiator()
            if ResponseType(action.response) != ResponseType.WAIT:
                return action
            random.random()  # `Mechanism.step` draws again when it resumes
        raise RuntimeError(f"the negotiator responded WAIT {MAX_WAIT_COUNT:,} times in one turn")

    def _call_negotiator(self) -> Any:
        state = self._get_state()
        if self._turn_index == self._turn_count:
            return SAOResponse.from_extended(self.negotiator.respond_(state, OPPONENT_ID), None)
        action, _ = self._mechanism._safe_counter(
            self.negotiator,
            state,
            times=defaultdict(float),
            action=None,
            exceptions=defaultdict(list),
            dest=OPPONENT_ID,
            kwargs={"state": state},
        )
        if action is None:
            raise RuntimeError("the negotiator returned None or raised TimeoutError")
        return action

    def _apply_action(self, action: Any) -> None:
        """Run the current turn in the mechanism with `action`, and advance to the next turn."""
        mechanism, state = self._mechanism, self._mechanism.state
        actor_id = NEGOTIATOR_ID if self._is_negotiator_turn() else OPPONENT_ID
        # `_frozen_neg_list` restricts the call to the negotiators at these indices.
        mechanism._frozen_neg_list = [self._turn_index % 2]
        mechanism(state, {actor_id: action})
        self._turn_index += 1
        self._action, self._offer_is_substitute = None, False
        state.running = not state.broken and state.agreement is None
        if self._turn_index % 2 == 0 or not state.running:
            self._end_round()
            if state.running:
                self._start_round()

    def _start_round(self) -> None:
        random.random()  # `Mechanism.step` draws once per call, for its termination probability
        if self._turn_index == self._turn_count:
            return
        state = self._mechanism.state
        if not state.started:
            state.running = state.started = True
            state.relative_time = self._mechanism.relative_time
            self.negotiator._on_negotiation_start(self._get_state())
        self.negotiator.on_round_start(self._get_state())
        state.new_offers, state.new_data = [], []

    def _end_round(self) -> None:
        state = self._mechanism.state
        snapshot = self._get_state()  # shallow, because `_start_round` replaces the lists
        snapshot.left_negotiators = set(state.left_negotiators)
        self.negotiator.on_round_end(self._get_state())
        self._mechanism.history.append(snapshot)
        state.step += 1
        state.relative_time = self._mechanism.relative_time
