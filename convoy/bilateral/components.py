"""Base classes for the components of a negotiator's strategy."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

lazy import numpy as np
lazy from numpy.typing import NDArray

from convoy.protocol.messages import WALK_AWAY as WALK_AWAY
from convoy.protocol.messages import Response
from convoy.settings.components import Component
lazy from convoy.bilateral.opponent_model.value_levels import (
    get_value_levels,
    sample_additive_losses,
)
lazy from convoy.bilateral.state import NegotiatorState
lazy from convoy.stopping.recurrence import Forecast


class NegotiatorOffers(Component["NegotiatorState"]):
    """Base class of bidding strategies. A subclass implements `propose`."""

    role = "negotiator offers"
    #: If true, the negotiator's `opponent_model` defaults to `bayesian` instead of None.
    uses_opponent_model: ClassVar[bool] = False

    @property
    def concedes(self) -> bool:
        """False only if the bidder is guaranteed never to concede from its first offer."""
        return True

    def propose(self, me: NegotiatorState) -> int | None:
        """Choose the next offer.

        Args:
            me: The negotiator's state.

        Returns:
            An outcome index, or None to end the negotiation.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method propose(self, me)")


class PrecomputedBidder(NegotiatorOffers):
    """Base class of bidders whose offers do not depend on the opponent."""

    def generate_offers(self, me: NegotiatorState) -> list[int]:
        """Return `me.rounds + 1` offers. The `next` acceptor reads the extra offer."""
        raise NotImplementedError

    def start(self, me: NegotiatorState) -> None:
        self.offers = self.generate_offers(me)

    def propose(self, me: NegotiatorState) -> int:
        return self.offers[len(me.sent)]


class NegotiatorAccept(Component["NegotiatorState"]):
    """Base class of acceptance strategies. A subclass implements `accepts`."""

    role = "negotiator accept"
    #: If true, the negotiator's `opponent_model` defaults to `bayesian` instead of None.
    uses_opponent_model: ClassVar[bool] = False

    def link_bidder(self, bidder: NegotiatorOffers) -> None:
        """Receive the same negotiator's bidder. Called once, before either component starts.

        Args:
            bidder: The bidder, whose `start` is called before this acceptor's.
        """

    def accepts(self, me: NegotiatorState, offer: int) -> bool | Response:
        """Respond to an offer.

        Args:
            me: The negotiator's state.
            offer: The offered outcome's index, which is already in `me.received[-1]`.

        Returns:
            True to accept, False to reject, or `WALK_AWAY` to end the negotiation.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method accepts(self, me, offer)")

    def get_acceptance_threshold(self, me: NegotiatorState) -> tuple[str, float] | None:
        """Report the utility that the last offer had to reach, for transcripts.

        Args:
            me: The negotiator's state.

        Returns:
            The threshold's label and value, or None if there is no threshold.
        """
        return None

    def get_forecast_ranges(self, me: NegotiatorState) -> list[tuple[float, float]] | None:
        """Report the forecast for display.

        Args:
            me: The negotiator's state.

        Returns:
            A (low, high) utility pair per remaining offer, or None if there is no forecast.
        """
        return None


class OpponentModel(Component["NegotiatorState"]):
    """Estimates the opponent's preferences. Components read it as `me.opponent_model`.

    A subclass implements `estimate_utilities`, and usually `start` and `update`.
    """

    role = "negotiator opponent_model"

    def update(self, me: NegotiatorState, offer: int) -> None:
        """Observe an offer. Called once per received offer, before the acceptor answers it.

        Args:
            me: The negotiator's state. The opponent has rejected every offer in `me.sent`.
            offer: The offered outcome's index, which is already in `me.received[-1]`.
        """

    def estimate_utilities(
        self, me: NegotiatorState, outcomes: Sequence[int]
    ) -> NDArray[np.float64]:
        """Estimate the opponent's utilities.

        Args:
            me: The negotiator's state.
            outcomes: Outcome indices, as a list or an array.

        Returns:
            One utility per outcome, from 0 for the opponent's worst to 1 for its best.
        """
        raise NotImplementedError(
            f"{type(self).__name__} needs a method estimate_utilities(self, me, outcomes)"
        )

    def sample_losses(self, me: NegotiatorState) -> NDArray[np.float32]:
        """Sample additive utility functions for `planner`, by default around `estimate_utilities`.

        Args:
            me: The negotiator's state, with at least one received offer.

        Returns:
            The samples, in the internal encoding of `convoy.bilateral.opponent_model.value_levels`.
        """
        estimate_utilities = partial(self.estimate_utilities, me)
        return sample_additive_losses(
            get_value_levels(me.preferences), me.received[0], estimate_utilities
        )


class Estimator(Component["NegotiatorState"]):
    """Forecasts the opponent's offers for `optimal-stopping`."""

    role = "estimator"

    def forecast(self, me: NegotiatorState) -> Forecast | float | None:
        """Forecast the opponent's remaining offers. Called once per received offer.

        Args:
            me: The negotiator's state. The current offer is already in `me.received[-1]`.

        Returns:
            A distribution for each of the `me.remaining_offers` offers, or None to reuse the
                previous distributions. Alternatively, on every call, a number: the continuation
                value, which is the expected utility of rejecting the offer.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method forecast(self, me)")

    def get_forecast_ranges(self, me: NegotiatorState) -> list[tuple[float, float]] | None:
        """Report the forecast for display, if `forecast` returns no distributions.

        Args:
            me: The negotiator's state.

        Returns:
            A (low, high) utility pair per remaining offer, or None if there is no forecast.
        """
        return None
