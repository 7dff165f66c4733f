"""Derives a scenario's form fields from its schemas and its strategies' parameter declarations."""

import dataclasses
import json
import tomllib
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, Literal, NamedTuple, cast, get_args, get_origin

from convoy.app.scenario_editor import (
    AGENT_SCHEMAS,
    REPEAT_KEY_PATH,
    EditableScenario,
    get_strategy_roles,
)
from convoy.scenario.registry import get_component_registry, get_parameter_types
from convoy.scenario.schema.root import ChannelSchema, ScenarioSchema
from convoy.scenario.validation import SchemaModel, unwrap_annotation
from convoy.settings.components import Component, format_value, get_nested_roles

KeyPath = tuple[str, ...]

PARAMETER_SYMBOLS = {"selfishness": "λ", "optimism": "γ"}
ENDPOINT_KEYS = ("source", "destination")
FIELD_TOOLTIPS = {
    "seed": "The seed and the repeat determine every random draw",
    "repeat": "The index of the repeat to display, from 0",
    "turn": "The simulation time of one step; blank for the default",
    "rounds": "The maximum number of offers per agent; blank for the default",
    "speed": "Distance per unit of time",
    "count": "The number of travellers with these settings",
    "reservation": "The utility of disagreement; blank for the profile's value",
    "discount": "The factor applied to a payoff at the deadline; blank for the profile's value",
    "selfishness": "The minimum utility that the traveller offers or accepts, from 0 to 1",
    "optimism": "The weight of the traveller's own offer in its movement: 0 to 1, or adaptive",
    "latency": "The transmission delay of a message",
    "jitter": "The maximum random delay that is added to the latency",
    "loss": "The probability that a message is lost",
    "range": "The maximum transmission distance; blank for no limit",
}


class FormField(NamedTuple):
    key_path: KeyPath
    label: str
    value: Any
    tooltip: str = ""
    #: The allowed values of a drop-down field. Empty for any other field.
    choices: tuple[Any, ...] = ()
    value_type: Any = None

    def to_input_spec(self) -> dict[str, Any]:
        """Return this field's specification for Mesa's `UserInputs`."""
        if self.value_type is bool:
            return {"type": "Checkbox", "label": self.label, "value": bool(self.value)}
        spec = {"type": "InputText", "label": self.label, "value": _format_field_value(self.value)}
        if self.choices:
            return spec | {"type": "Select", "values": list(map(_format_field_value, self.choices))}
        return spec

    def parse_input(self, raw_value: object) -> Any:
        """Parse `raw_value` as a TOML value. Blank input gives None, which selects the default."""
        if self.value_type is bool:
            return raw_value
        if self.choices:
            matches = (
                choice for choice in self.choices if _format_field_value(choice) == raw_value
            )
            return next(matches, None)
        text = str(raw_value).strip()
        if self.value_type is str or not text:
            return text or None
        try:
            return tomllib.loads(f"value = {text}")["value"]
        except ValueError, RecursionError:
            try:
                return float(text)  # accepts ".5", which is invalid TOML
            except ValueError:
                return text


def _format_field_value(value: Any) -> str:
    if isinstance(value, list | tuple):
        return json.dumps(value, default=str)
    return "" if value is None else format_value(value)


def build_form_sections(scenario: EditableScenario) -> Iterator[tuple[str, list[FormField]]]:
    """Yield the heading and the fields of each agent, of the channel and of the run."""
    document = scenario.document
    for kind, schema in AGENT_SCHEMAS.items():
        roles = get_strategy_roles(kind)
        value_keys = [key for key in schema.model_fields if key not in (*roles, *ENDPOINT_KEYS)]
        for name, agent_table in document.get(kind, {}).items():
            values = scenario.get_resolved_values(kind, name) | agent_table
            fields = _build_value_fields((kind, name), schema, values, value_keys)
            for key, role in roles.items():
                fields += _build_strategy_fields(scenario, (kind, name, key), role)
            yield f"{kind.removesuffix('s').capitalize()} {name}", fields
    channel_keys = [
        key for key in ChannelSchema.model_fields if key != "range" or "map" in document
    ]
    channel_table = document.get("channel", {})
    yield "Channel", _build_value_fields(("channel",), ChannelSchema, channel_table, channel_keys)
    run_fields = _build_value_fields((), ScenarioSchema, document, ["seed", "turn", "rounds"])
    repeat_field = FormField(REPEAT_KEY_PATH, "repeat", scenario.repeat, FIELD_TOOLTIPS["repeat"])
    run_fields.insert(1, repeat_field)
    yield "Run", run_fields


def _build_value_fields(
    table_path: KeyPath, schema: type[SchemaModel], table: Mapping[str, Any], keys: list[str]
) -> list[FormField]:
    return [
        FormField(
            (*table_path, key),
            f"{key} {PARAMETER_SYMBOLS.get(key, '')}".strip(),
            table.get(key, schema.model_fields[key].default),
            FIELD_TOOLTIPS.get(key, ""),
        )
        for key in keys
    ]


def _build_strategy_fields(
    scenario: EditableScenario, table_path: KeyPath, role: str
) -> Iterator[FormField]:
    """Yield the strategy selector, then a field for each parameter of the selected strategy."""
    settings = scenario.get_strategy_settings(*table_path)
    classes_by_name, name = get_component_registry()[role], settings["name"]
    component_class = classes_by_name.get(name)
    docstring = (component_class.__doc__ or "") if component_class else ""
    tooltip, choices = (
        docstring.strip().partition("\n")[0],
        tuple(sorted({*classes_by_name, name}, key=lambda choice: choice or "")),
    )
    if table_path[-1] == "opponent_model" and name is not None:
        choices = (None, *choices)  # the blank choice restores the default, which may be no model
    yield FormField((*table_path, "name"), table_path[-1], name, tooltip, choices)
    if component_class is None:
        return
    parameters = {parameter.name: parameter for parameter in dataclasses.fields(component_class)}
    for key, parameter in parameters.items():
        if nested_role := get_nested_roles(component_class).get(key):
            yield from _build_strategy_fields(scenario, (*table_path, key), nested_role)
        elif key in settings or not parameter.metadata.get("alias_of"):
            yield _build_parameter_field(table_path, component_class, parameter, settings)
    for key, value in settings.items():
        if key != "name" and key not in parameters:  # an extra parameter
            yield FormField((*table_path, key), key, value)


def _build_parameter_field(
    table_path: KeyPath,
    component_class: type[Component[Any]],
    parameter: dataclasses.Field[Any],
    settings: Mapping[str, Any],
) -> FormField:
    name = parameter.name
    value_type = unwrap_annotation(get_parameter_types(cast(Hashable, component_class))[name])
    default = None if parameter.default is dataclasses.MISSING else parameter.default
    value = settings.get(name, default)
    choices = get_args(value_type) if get_origin(value_type) is Literal else ()
    if choices and default is None:
        choices = (None, *choices)
    if choices and isinstance(value, str) and value not in choices:
        value = value.strip().casefold()
    tooltip = parameter.metadata.get("doc", "")
    return FormField((*table_path, name), name, value, tooltip, choices, value_type)
