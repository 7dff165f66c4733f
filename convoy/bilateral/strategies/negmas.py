"""Any NegMAS negotiator as a strategy, written `negmas:AgentK`. It needs the `negmas` extra."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from convoy.bilateral.components import NegotiatorAccept, NegotiatorOffers
from convoy.protocol.messages import Response
from convoy.settings.components import Component, parameter
from convoy.settings.errors import InputError
from convoy.settings.seeding import derive_seed
lazy from convoy.bilateral.negmas_adapter import NegmasAdapter
lazy from convoy.bilateral.negmas_registry import (
    get_distribution_name,
    resolve_negotiator,
    validate_constructor_arguments,
)
lazy from convoy.bilateral.state import NegotiatorState

DEFAULT_NEGOTIATOR = "AspirationNegotiator"
INSTALL_HINT = 'in convoy\'s source directory, run: pip install ".[negmas]"'


def is_negmas_installed() -> bool:
    return all(map(find_spec, ("negmas", "negmas_genius_agents")))


def _validate_negotiator(value: object) -> Any:
    if not is_negmas_installed():
        raise InputError(f"NegMAS negotiators need an extra; {INSTALL_HINT}")

    return resolve_negotiator(value)


class _NegmasComponent(Component["NegotiatorState"]):
    """A component whose extra parameters are the constructor arguments of a NegMAS negotiator."""

    wrapped_distribution = "negmas"
    negotiator: str = parameter(
        DEFAULT_NEGOTIATOR,
        "A NegMAS negotiator's class name. Other keys are passed to its constructor",
        check=_validate_negotiator,
    )

    @classmethod
    def validate_extra_parameters(
        cls, parameters: Mapping[str, Any], extra_parameters: Mapping[str, Any]
    ) -> dict[str, Any]:
        reference = _validate_negotiator(parameters.get("negotiator", DEFAULT_NEGOTIATOR))
        return validate_constructor_arguments(reference, extra_parameters)

    @classmethod
    def list_distributions(cls, parameters: Mapping[str, Any]) -> list[str]:
        return ["negmas", get_distribution_name(parameters.get("negotiator", DEFAULT_NEGOTIATOR))]

    def start(self, me: NegotiatorState) -> None:
        self.adapter: NegmasAdapter = NegmasAdapter(
            self.negotiator, me, derive_seed(self.seed_stream), dict(self.extra_parameters)
        )

    def end(self, me: NegotiatorState, deal: int | None) -> None:
        self.adapter.end_negotiation(me, deal)


class NegmasOffers(_NegmasComponent, NegotiatorOffers):
    """A NegMAS negotiator's offers, and also its answers unless `accept` is set."""

    name = "negmas"

    def propose(self, me: NegotiatorState) -> int | None:
        return self.adapter.get_offer(me)


class NegmasAccept(_NegmasComponent, NegotiatorAccept):
    """A NegMAS negotiator's answers."""

    name = "negmas"

    def link_bidder(self, bidder: NegotiatorOffers) -> None:
        self.bidder = bidder

    def start(self, me: NegotiatorState) -> None:
        """Share the adapter of a NegMAS bidder with equal parameters."""
        bidder = self.bidder
        if (
            isinstance(bidder, NegmasOffers)
            and bidder.negotiator == self.negotiator
            and bidder.extra_parameters == self.extra_parameters
        ):
            self.adapter = bidder.adapter
        else:
            super().start(me)

    def accepts(self, me: NegotiatorState, offer: int) -> bool | Response:
        return self.adapter.get_answer(me)
