"""The optimal-stopping acceptor as a negotiator in a NegMAS `SAOMechanism`."""

import random
from copy import deepcopy
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convoy.bilateral.components import NegotiatorOffers
from convoy.bilateral.state import NegotiatorState
from convoy.bilateral.strategies.bidding import BoulwareBidder
from convoy.bilateral.strategies.negmas import INSTALL_HINT
from convoy.bilateral.strategies.optimal_stopping import DEFAULT_ESTIMATOR, OptimalStoppingAcceptor
from convoy.protocol.participant import AgentState, Participant
from convoy.protocol.session import NegotiationSession
from convoy.settings.components import ComponentSpec
from convoy.settings.domain import Domain, Issue, Profile
from convoy.settings.errors import InputError
from convoy.settings.games import NegotiatorSettings

try:
    from negmas.preferences import DiscountedUtilityFunction, ExpDiscountedUFun
    from negmas.sao import ResponseType, SAONegotiator
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"{error}; {INSTALL_HINT}") from None


@dataclass(frozen=True)
class _TabularProfile(Profile):
    """A profile with one stored utility per outcome. `scores` is its additive approximation."""

    utility_table: bytes = b""

    def utilities(self) -> NDArray[np.float64]:
        return np.frombuffer(self.utility_table).copy()


class OptimalStoppingNegotiator(SAONegotiator):  # type: ignore[misc]
    """A NegMAS negotiator that accepts by optimal stopping, and bids with `offers`.

    The mechanism must have two negotiators, discrete issues and `n_steps`. The utility function
    must be undiscounted, or an `ExpDiscountedUFun` over `step` or `relative_time`.

    Args:
        *args: Positional arguments of `negmas.sao.SAONegotiator`.
        estimator: The estimator of the opponent's future offers, as for the `optimal-stopping`
            strategy.
        offers: The bidding strategy instance. The default is Boulware.
        seed: The seed of the strategies' random streams. By default, each negotiation draws a
            seed from the global `random` generator.
        **kwargs: Keyword arguments of `negmas.sao.SAONegotiator`, such as `name` and `ufun`.

    Raises:
        InputError: `estimator` or `offers` requires the opponent's future offers. `propose` and
            `respond` raise this error if the mechanism or the utility function is unsupported.
    """

    def __init__(
        self,
        *args: Any,
        estimator: Any = DEFAULT_ESTIMATOR,
        offers: NegotiatorOffers | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self._components = (
            BoulwareBidder() if offers is None else offers,
            OptimalStoppingAcceptor(estimator=estimator),
        )
        if any(component.clairvoyant for component in self._components):
            raise InputError(
                "estimator or offers requires the opponent's future offers, which NegMAS does "
                "not expose; choose another estimator or bidder"
            )
        self._seed = seed
        self._session: NegotiationSession | None = None

    def on_negotiation_start(self, state: Any) -> None:
        """Discard the session of the previous negotiation."""
        super().on_negotiation_start(state)
        self._session = None

    def propose(self, state: Any, dest: str | None = None) -> tuple[Any, ...] | None:
        """Return the next offer as a NegMAS outcome, or None to end the negotiation."""
        session = self._session or self._start_session(is_opener=True)
        session.proposer_index = index = self._participant_index
        if not session.take_turn():
            return None
        offer: int = session.participants[index].me.sent[-1]
        return self._outcomes[offer]

    def respond(self, state: Any, source: str | None = None) -> Any:
        """Return the `ResponseType` for `state.current_offer`: accept, reject or end."""
        if state.current_offer is None:
            return ResponseType.REJECT_OFFER
        session = self._session or self._start_session(is_opener=False)
        session.proposer_index = opponent_index = 1 - self._participant_index
        session.participants[opponent_index].me.planned_offer = self._outcome_indices[
            tuple(state.current_offer)
        ]
        if session.take_turn():
            return ResponseType.REJECT_OFFER
        result = session.results[self._participant_index]
        has_accepted = result is not None and result.deal is not None
        return ResponseType.ACCEPT_OFFER if has_accepted else ResponseType.END_NEGOTIATION

    def _start_session(self, is_opener: bool) -> NegotiationSession:
        """Start a session with a proxy for the opponent, whose offers NegMAS supplies."""
        step_count = self.nmi.n_steps
        if step_count is None or self.nmi.n_negotiators != 2:
            raise InputError(
                f"n_steps={step_count} and n_negotiators={self.nmi.n_negotiators}, but optimal "
                "stopping requires a known offer count; use two negotiators and set n_steps"
            )
        # NegMAS requests no response to the final offer.
        rounds = max((step_count - is_opener) // (2 if self.nmi.one_offer_per_step else 1), 1)
        profile = self._build_profile(rounds)
        bidder, acceptor = components = deepcopy(self._components)
        utility_parameters = profile.reservation, profile.discount, 0.0
        component_specs = ComponentSpec(type(bidder)), ComponentSpec(OptimalStoppingAcceptor)
        negotiator_state = NegotiatorState(
            NegotiatorSettings("", profile, *utility_parameters, *component_specs), rounds
        )
        negotiator_state.propose_function, negotiator_state.concedes = (
            bidder.propose,
            bidder.concedes,
        )
        # NegMAS's users seed the global generator.
        seed = random.getrandbits(63) if self._seed is None else self._seed
        for component in components:
            component.set_seed_stream((seed, component.role))
        participant = Participant(
            self.name, negotiator_state, bidder.propose, acceptor.accepts, components
        )
        proxy = Participant("opponent", AgentState(), attrgetter("planned_offer"))
        self._participant_index = 0 if is_opener else 1
        participants = (participant, proxy) if is_opener else (proxy, participant)
        self._session = NegotiationSession(participants, step_count)
        self._session.start_negotiation()
        return self._session

    def _build_profile(self, rounds: int) -> Profile:
        outcome_space = self.nmi.outcome_space
        if not outcome_space.is_discrete():
            raise InputError("an issue is real-valued; use outcome_space.to_discrete()")
        issues = (
            Issue(str(issue.name), range(int(issue.cardinality))) for issue in outcome_space.issues
        )
        domain = Domain("negmas", tuple(issues))
        self._outcomes: list[tuple[Any, ...]] = list(outcome_space.enumerate())
        self._outcome_indices = {outcome: index for index, outcome in enumerate(self._outcomes)}
        ufun, discount = self._split_discount(rounds)
        utilities = np.array([float(ufun(outcome)) for outcome in self._outcomes])
        if not np.isfinite(utilities).all():
            raise InputError(
                "an outcome's utility is not finite; define a finite utility for every outcome"
            )
        # The estimators expect utilities from 0 to 1.
        low, high = min(utilities.min(), 0), max(utilities.max(), 1)
        utility_table = ((utilities - low) / (high - low)).reshape(
            [len(issue.values) for issue in domain.issues]
        )
        reservation = max(float((ufun.reserved_value - low) / (high - low)), 0.0)
        return _TabularProfile(
            domain,
            _compute_main_effects(utility_table),
            reservation,
            discount,
            utility_table.tobytes(),
        )

    def _split_discount(self, rounds: int) -> tuple[Any, float]:
        """Return the undiscounted utility function, and the discount δ over all `rounds`."""
        ufun = self.ufun
        if not isinstance(ufun, DiscountedUtilityFunction):
            return ufun, 1.0
        step_count = self.nmi.n_steps
        steps_per_round = 2 if self.nmi.one_offer_per_step else 1
        rates = {"step": steps_per_round, "relative_time": steps_per_round / (step_count + 1)}
        if not isinstance(ufun, ExpDiscountedUFun) or ufun.factor not in rates:
            raise InputError(
                f"the discounting of {type(ufun).__name__} is not supported; use an "
                "ExpDiscountedUFun over 'step' or 'relative_time', or no discounting"
            )
        return ufun.ufun, max((ufun.discount or 1) ** (rates[ufun.factor] * (rounds + 1)), 1e-300)


def _compute_main_effects(utility_table: NDArray[np.float64]) -> tuple[bytes, ...]:
    """Return each issue's scores in the least-squares additive fit to `utility_table`."""
    means = [
        np.moveaxis(utility_table, axis, 0).reshape(size, -1).mean(1)
        for axis, size in enumerate(utility_table.shape)
    ]
    intercept = utility_table.mean() - sum(mean.mean() - mean.min() for mean in means)
    return tuple((mean - mean.min() + intercept / utility_table.ndim).tobytes() for mean in means)
