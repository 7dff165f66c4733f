"""`convoy list`: prints the built-in scenarios, and the strategies with their parameters."""

import dataclasses
import inspect
import shutil
import textwrap
from collections.abc import Iterator
from typing import Any

from convoy.report.text import escape_control_characters
from convoy.settings.components import Component, format_value, get_nested_roles
lazy from convoy.scenario.loader import list_builtin_scenarios
lazy from convoy.scenario.registry import (
    get_component_registry,
    get_parameter_default,
    parse_component_spec,
)

_COMPARISON_SYMBOLS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
_NAME_COLUMN_WIDTH = 22


def run_command() -> None:
    """List the built-in scenarios, and the strategies with their parameters."""
    print("Scenarios, for `convoy run NAME`")
    for name, path in list_builtin_scenarios().items():
        _print_entry(name, path.read_text().partition("\n")[0].removeprefix("# "))
    for role, classes_by_name in get_component_registry().items():
        print(f"\n{role.capitalize()}")
        for _, component_class in sorted(classes_by_name.items()):
            _print_entry(component_class.name, _get_docstring_summary(component_class))
            for line in _describe_parameters(component_class):
                _print_entry("", line, indent=2)


def _get_docstring_summary(component_class: type[Component[Any]]) -> str:
    summary = inspect.cleandoc(component_class.__doc__ or "").partition("\n\n")[0]
    # `dataclasses` sets a missing docstring to the class signature.
    return "" if summary.startswith(f"{component_class.__name__}(") else summary


def _describe_parameters(component_class: type[Component[Any]]) -> Iterator[str]:
    for field in dataclasses.fields(component_class):
        line = field.name
        role = get_nested_roles(component_class).get(field.name)
        if (default := get_parameter_default(component_class, field.name)) is not None:
            line += f" = {format_value(parse_component_spec(role, default) if role else default)}"
        if role:
            line += f" (see {role.capitalize()})"
        if limits := field.metadata.get("limits"):
            constraints = (
                f"{_COMPARISON_SYMBOLS[operator]} {format_value(limit)}"
                for operator, limit in limits.items()
            )
            line += f" ({', '.join(constraints)})"
        yield ": ".join(filter(None, [line, field.metadata.get("doc")]))


def _print_entry(name: str, description: str, indent: int = 0) -> None:
    width = max(shutil.get_terminal_size((100, 24)).columns, 2 * _NAME_COLUMN_WIDTH)
    name_column = f"  {escape_control_characters(name)} ".ljust(_NAME_COLUMN_WIDTH + indent)
    text = textwrap.fill(
        escape_control_characters(" ".join(description.split())),
        width,
        initial_indent=name_column,
        subsequent_indent=" " * (_NAME_COLUMN_WIDTH + 2 * indent),
    )
    print(text or name_column.rstrip())
