"""The `[negotiators]` tables, which with `[domain]` define the negotiation game."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from convoy.bilateral.strategies.negmas import NegmasAccept, NegmasOffers
from convoy.bilateral.strategies.opponent_models import BayesianModel
from convoy.bilateral.strategies.planner import PlannerAcceptor, PlannerBidder
from convoy.scenario.input_files import InputFiles
from convoy.scenario.registry import make_component_validator, make_default_component_field
from convoy.scenario.schema.domain import DomainSchema, build_profiles
from convoy.scenario.validation import NonNegativeNumber, SchemaModel, UnitInterval
from convoy.settings.components import ComponentSpec
from convoy.settings.domain import Profile
from convoy.settings.errors import InputError
from convoy.settings.games import ChannelSettings, NegotiationGameSettings, NegotiatorSettings
from convoy.settings.stored_defaults import uses_format_1_defaults


class NegotiatorSchema(SchemaModel):
    offers: Annotated[ComponentSpec[Any], make_component_validator("negotiator offers")] = (
        make_default_component_field("negotiator offers")
    )
    accept: Annotated[ComponentSpec[Any], make_component_validator("negotiator accept")] = (
        make_default_component_field("negotiator accept")
    )
    opponent_model: Annotated[
        ComponentSpec[Any] | None, make_component_validator("negotiator opponent_model")
    ] = None
    reservation: UnitInterval | None = None
    discount: Annotated[UnitInterval, Field(gt=0)] | None = None
    cost: NonNegativeNumber = 0


def build_negotiation_game_settings(
    domain: DomainSchema | None,
    negotiators: dict[str, NegotiatorSchema],
    turn: float | None,
    rounds: int | None,
    channel: ChannelSettings,
    files: InputFiles,
) -> NegotiationGameSettings:
    if domain is None:
        raise InputError(
            "domain: negotiators require a domain; add [domain] with pie = true or a file"
        )
    if len(negotiators) != 2:
        raise InputError(f"negotiators: the count is {len(negotiators)}; give exactly two")
    first, second = (
        _build_negotiator(name, table, profile)
        for (name, table), profile in zip(
            negotiators.items(), build_profiles(domain, list(negotiators), files), strict=True
        )
    )
    _reject_clairvoyance_with_negmas(first, second)
    return NegotiationGameSettings((first, second), turn or 1.0, rounds or 100, channel)


def _build_negotiator(name: str, table: NegotiatorSchema, profile: Profile) -> NegotiatorSettings:
    """The profile gets the effective reservation value, on which the Nash point depends."""
    if table.reservation is not None:
        profile = replace(profile, reservation=table.reservation)
    discount = profile.discount if table.discount is None else table.discount
    offers, accept = _select_strategies(table)
    opponent_model = table.opponent_model
    if opponent_model is None and any(
        spec.component_class.uses_opponent_model for spec in (offers, accept)
    ):
        opponent_model = ComponentSpec(BayesianModel)
    return NegotiatorSettings(
        name, profile, profile.reservation, discount, table.cost, offers, accept, opponent_model
    )


def _select_strategies(table: NegotiatorSchema) -> tuple[ComponentSpec[Any], ComponentSpec[Any]]:
    """Return the bidder and the acceptor. The default of each depends on the other.

    The two `planner` components share a plan, so they are defaults only for each other.
    """
    offers, accept = table.offers, table.accept
    has_offers, has_accept = (key in table.model_fields_set for key in ("offers", "accept"))
    is_unset = not has_accept and not uses_format_1_defaults()
    if not has_offers and (is_unset or issubclass(accept.component_class, PlannerAcceptor)):
        offers = ComponentSpec(PlannerBidder)
    if not has_accept and issubclass(offers.component_class, PlannerBidder):
        accept = ComponentSpec(PlannerAcceptor)
    if not has_accept and offers.component_class is NegmasOffers:
        accept = ComponentSpec(NegmasAccept, offers.parameters)
    return offers, accept


def _reject_clairvoyance_with_negmas(*negotiators: NegotiatorSettings) -> None:
    if any(negotiator.offers.component_class is NegmasOffers for negotiator in negotiators):
        for negotiator in negotiators:
            if negotiator.accept.create_component(()).clairvoyant:
                raise InputError(
                    f"negotiators.{negotiator.name}.accept: a NegMAS negotiator's offers cannot be "
                    "known in advance; choose an estimator other than 'perfect'"
                )
