"""Resolves a strategy's name, class, instance or table to a class with validated parameters."""

import dataclasses
from functools import cache, partial
from typing import Annotated, Any, Literal, get_origin

from pydantic import Field, PlainValidator, create_model

from convoy.scenario.validation import (
    CASE_INSENSITIVE,
    Boolean,
    Integer,
    Number,
    SchemaError,
    SchemaModel,
    unwrap_annotation,
    validate_schema,
)
from convoy.settings.components import (
    COMPONENT_REGISTRY,
    Component,
    ComponentSpec,
    find_component_class,
    get_nested_roles,
)
from convoy.settings.components import get_parameter_types as get_parameter_types
from convoy.settings.discovery import import_submodules
from convoy.settings.errors import InputError
from convoy.settings.stored_defaults import uses_format_1_defaults

_STRICT_TYPES: dict[Any, Any] = {float: Number, int: Integer, bool: Boolean}
#: Role -> default strategy. A table without `name` sets the default strategy's parameters.
DEFAULT_COMPONENT_NAMES = {
    "traveller offers": "foresight",
    "traveller accept": "optimal-stopping",
    "traveller move": "adaptive",
    "traveller partner": "heading",
    "traveller opponent_model": "trip",
    "negotiator offers": "boulware",
    "negotiator accept": "optimal-stopping",
}
#: The defaults that differed when format-1 results were stored.
_FORMAT_1_COMPONENT_NAMES = {
    "traveller offers": "uc",
    "traveller accept": "selfishness",
    "traveller move": "optimism",
    "traveller partner": "nearest",
}


@cache
def _import_builtin_strategies() -> None:
    for game in ("spatial", "bilateral"):
        import_submodules(f"convoy.{game}.strategies")


def get_component_registry() -> dict[str, dict[str, type[Component[Any]]]]:
    """Return role -> name -> class, for built-in and user-defined strategies."""
    _import_builtin_strategies()
    return COMPONENT_REGISTRY


def make_component_validator(role: str) -> PlainValidator:
    """Return a pydantic validator that parses a field as a strategy for `role`."""
    return PlainValidator(partial(parse_component_spec, role))


def make_default_component_field(role: str) -> Any:
    return Field(DEFAULT_COMPONENT_NAMES[role], validate_default=True)


def normalize_component_config(value: Any) -> Any:
    """Convert a strategy's name, class or instance to a dict of `name` and parameters."""
    if isinstance(value, Component):
        arguments = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        defaults = {field.name: field.default for field in dataclasses.fields(value)}
        return {
            "name": type(value),
            **{name: item for name, item in arguments.items() if item != defaults[name]},
            **value.extra_parameters,
        }
    config = {"name": value} if isinstance(value, str | type) else value
    name = config.get("name") if isinstance(config, dict) else None
    if isinstance(name, str) and name.strip().casefold().startswith("negmas:"):
        return config | {"name": "negmas", "negotiator": name.partition(":")[2].strip()}
    return config


def complete_component_config(value: Any, default: Any) -> Any:
    """Normalize `value`. A table without `name` sets parameters of the component `default`."""
    config = normalize_component_config(value)
    if isinstance(config, dict) and "name" not in config and default is not None:
        return normalize_component_config(default) | config
    return config


def parse_component_spec(role: str, value: Any, default: Any = None) -> ComponentSpec[Any]:
    """Validate `value` as a component of `role`. `default` replaces the role's default."""
    default_names = DEFAULT_COMPONENT_NAMES
    if uses_format_1_defaults():
        default_names = default_names | _FORMAT_1_COMPONENT_NAMES
    config = complete_component_config(value, default or default_names.get(role))
    if not isinstance(config, dict) or not isinstance(config.get("name"), str | type):
        raise InputError('give a strategy\'s name, or a table such as { name = "…", … }')
    arguments = dict(config)
    _import_builtin_strategies()
    component_class = find_component_class(role, arguments.pop("name"))
    if not dataclasses.fields(component_class):
        for name in arguments:
            hint = (
                f"add a type annotation in the class: `{name}: float`"
                if name in vars(component_class)
                else "remove the key"
            )
            raise SchemaError(
                [name], f"'{ComponentSpec(component_class).name}' has no parameters; {hint}"
            )
        return ComponentSpec(component_class)
    parameters = _validate_parameters(component_class, arguments)
    nested_defaults = tuple(
        (name, parse_component_spec(nested_role, nested_default))
        for name, nested_role in get_nested_roles(component_class).items()
        if name not in parameters
        and (nested_default := get_parameter_default(component_class, name)) is not None
    )
    spec: ComponentSpec[Any] = ComponentSpec(
        component_class, tuple(parameters.items()), nested_defaults
    )
    spec.create_component(())  # `__post_init__` may reject the parameter combination
    return spec


def get_parameter_default(component_class: type[Component[Any]], name: str) -> Any:
    """Return the default of the parameter `name`, or None if the parameter is required."""
    field = component_class.__dataclass_fields__[name]
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    return None if field.default is dataclasses.MISSING else field.default


def _validate_parameters(component_class: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the declared parameters in declaration order, then the extra parameters by name."""
    schema = build_parameter_schema(component_class)
    names = [field.name for field in dataclasses.fields(component_class) if field.name in arguments]
    extra_arguments = {name: arguments[name] for name in sorted(arguments.keys() - set(names))}
    allows_extra_parameters = hasattr(component_class, "validate_extra_parameters")
    validated = validate_schema(
        schema, {name: arguments[name] for name in names} if allows_extra_parameters else arguments
    )
    parameters = {name: getattr(validated, f"{name}_") for name in names}
    if extra_arguments:
        parameters |= component_class.validate_extra_parameters(parameters, extra_arguments)
    return parameters


def _parse_nested_spec(role: str, default: Any, value: Any) -> ComponentSpec[Any] | None:
    return None if value is None is default else parse_component_spec(role, value, default)


@cache
def build_parameter_schema(component_class: type) -> type[SchemaModel]:
    """Return the schema of the dataclass fields of `component_class`."""
    annotations = get_parameter_types(component_class)
    fields: dict[str, Any] = {}
    for field in dataclasses.fields(component_class):
        annotation = annotations[field.name]
        base_type = unwrap_annotation(annotation)
        if base_type in _STRICT_TYPES:
            annotation = _STRICT_TYPES[base_type]
        elif get_origin(base_type) is Literal:
            annotation = Annotated[base_type, CASE_INSENSITIVE]
        if limits := field.metadata.get("limits"):
            annotation = Annotated[annotation, Field(**limits)]
        validator = field.metadata.get("check")
        if role := get_nested_roles(component_class).get(field.name):
            default = get_parameter_default(component_class, field.name)
            validator = partial(_parse_nested_spec, role, default)
        if validator:
            annotation = Annotated[Any, PlainValidator(validator)]
        is_required = field.default is field.default_factory is dataclasses.MISSING
        # The suffix keeps a parameter called `copy` or `json` from shadowing pydantic attributes.
        fields[f"{field.name}_"] = (
            annotation,
            Field(... if is_required else None, alias=field.name),
        )
    return create_model(component_class.__name__, __base__=SchemaModel, **fields)
