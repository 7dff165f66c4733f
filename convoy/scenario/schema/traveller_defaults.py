"""The defaults of a traveller's strategy keys, which depend on the keys that are given."""

import dataclasses
from functools import cache
from typing import Any, Final

from convoy.scenario.registry import DEFAULT_COMPONENT_NAMES, parse_component_spec
from convoy.settings.components import ComponentSpec
from convoy.settings.errors import InputError
from convoy.settings.stored_defaults import uses_format_1_defaults

ADAPTIVE_OPTIMISM: Final = "adaptive"
DEFAULT_OPTIMISM: Final = 0.5
PAPER_SELFISHNESS: Final = 0.4
PAPER_COMPONENT_NAMES: Final = {
    "offers": "uc",
    "accept": "selfishness",
    "move": "optimism",
    "partner": "nearest",
}


@cache
def _get_builtin_spec(key: str, name: str) -> ComponentSpec[Any]:
    return parse_component_spec(f"traveller {key}", name)


def resolve_traveller_strategy(name: str, explicit_values: dict[str, Any]) -> dict[str, Any]:
    """Return λ, γ and every component of the traveller `name`, by scenario key.

    A key that is absent from `explicit_values` takes the convoy agent's value. It takes the paper's
    if `offers` is another bidder, or if a strategy is user-defined: those are written for the
    paper's meta-strategy.
    """
    explicit_specs = {
        key: explicit_values[key] for key in PAPER_COMPONENT_NAMES if key in explicit_values
    }
    names = {key: DEFAULT_COMPONENT_NAMES[f"traveller {key}"] for key in PAPER_COMPONENT_NAMES}
    uses_paper_defaults = uses_format_1_defaults() or any(
        not spec.component_class.is_builtin() or (key == "offers" and spec.name != names[key])
        for key, spec in explicit_specs.items()
    )
    if uses_paper_defaults:
        names = dict(PAPER_COMPONENT_NAMES)
    optimism = explicit_values.get("optimism", DEFAULT_OPTIMISM)
    if optimism == ADAPTIVE_OPTIMISM:
        move = explicit_specs.get("move")
        if move is not None and move.name == PAPER_COMPONENT_NAMES["move"]:
            del explicit_specs["move"]
        elif move is not None and move.name != ADAPTIVE_OPTIMISM:
            raise InputError(
                f'travellers.{name}.optimism: "adaptive" selects a move strategy, which conflicts '
                f"with move = '{move.name}'; remove optimism or move"
            )
        names["move"], optimism = ADAPTIVE_OPTIMISM, 1.0
    elif "optimism" in explicit_values:
        names["move"] = PAPER_COMPONENT_NAMES["move"]
    specs = {key: explicit_specs.get(key) or _get_builtin_spec(key, names[key]) for key in names}
    default_selfishness = PAPER_SELFISHNESS if uses_paper_defaults else 0.0
    return specs | {
        "selfishness": explicit_values.get("selfishness", default_selfishness),
        "optimism": optimism,
        "opponent_model": _resolve_opponent_model(
            name, explicit_values.get("opponent_model"), specs
        ),
    }


def _resolve_opponent_model(
    name: str, model: ComponentSpec[Any] | None, specs: dict[str, ComponentSpec[Any]]
) -> ComponentSpec[Any]:
    """Return `model`, or else the model that `specs` require, with their `particles`."""
    requirements = [
        (spec, required_class)
        for spec in specs.values()
        if (required_class := getattr(spec.component_class, "required_opponent_model", None))
    ]
    if model is None:
        model = _get_builtin_spec("opponent_model", "none")
        for _, required_class in requirements:
            if not issubclass(model.component_class, required_class):
                model = ComponentSpec(required_class)
    for spec, required_class in requirements:
        if not issubclass(model.component_class, required_class):
            raise InputError(
                f"travellers.{name}.opponent_model: '{spec.name}' requires "
                f"'{required_class.name}' or a subclass, not '{model.name}'; remove opponent_model"
            )
        particle_count = dict(spec.parameters).get("particles")
        if particle_count is not None and "particles" not in dict(model.parameters):
            parameters = (*model.parameters, ("particles", particle_count))
            model = dataclasses.replace(model, parameters=parameters)
    return model
