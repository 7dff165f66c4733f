"""Sets dotted keys in a scenario document, and expands a sweep into its combinations."""

import math
from collections.abc import Iterator, Mapping
from hashlib import blake2b
from itertools import product
from typing import Any

from convoy.scenario.registry import normalize_component_config
from convoy.settings.errors import InputError, format_suggestion

MAX_SWEEP_POINT_COUNT = 100_000
_AGENT_TABLES = ("travellers", "negotiators")


def split_key(document: Mapping[str, Any], key: str) -> list[str]:
    """Return the segments of the dotted `key`. An agent's name is one segment, even with dots."""
    section, _, subkey = key.partition(".")
    agents = document.get(section)
    if section not in _AGENT_TABLES or not subkey or not isinstance(agents, dict):
        return key.split(".")
    for name in sorted(agents, key=len, reverse=True):
        if f"{subkey}.".startswith(f"{name}."):
            return [section, name, *subkey[len(name) :].split(".")[1:]]
    name = subkey.partition(".")[0]
    raise InputError(f"{key}: there is no agent '{name}'; {format_suggestion(name, agents)}")


def apply_dotted_keys(document: dict[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of `document` with `values` set. A table is set before its nested keys."""
    for key in sorted(values, key=len):
        document = _replace_at_path(document, split_key(document, key), values[key], key)
    return document


def _replace_at_path(container: Any, path: list[str], value: Any, key: str) -> Any:
    if not path:
        return value
    segment, *remaining_path = path
    if isinstance(container, list) and segment.isdecimal() and int(segment) < len(container):
        items = list(container)
        items[int(segment)] = _replace_at_path(container[int(segment)], remaining_path, value, key)
        return items
    table = normalize_component_config(container)
    if not isinstance(table, dict):
        raise InputError(
            f"{key}: cannot set '{segment}', because its parent is not a table; shorten the key"
        )
    return {**table, segment: _replace_at_path(table.get(segment, {}), remaining_path, value, key)}


def flatten_sweep(sweep: Any, prefix: str = "") -> dict[str, list[Any]]:
    """Return dotted key -> values. TOML parses an unquoted dotted key as nested tables."""
    if not isinstance(sweep, dict):
        raise InputError('sweep: expected a table of entries such as "rounds" = [10, 100]')
    sweep_values: dict[str, list[Any]] = {}
    for name, values in sweep.items():
        key = prefix + name
        entries = flatten_sweep(values, f"{key}.") if isinstance(values, dict) else {key: values}
        for key, values in entries.items():
            if not isinstance(values, list) or not values:
                raise InputError(f"sweep.{key}: give a list of at least one value")
            if key in sweep_values:
                raise InputError(f"sweep.{key}: the key is given twice; merge the two lists")
            if key.partition(".")[0] in ("repeats", "sweep"):
                raise InputError(
                    f"sweep.{key}: the key cannot be swept; set the key outside [sweep]"
                )
            sweep_values[key] = values
    return sweep_values


def expand_sweep(sweep_values: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    point_count = math.prod(map(len, sweep_values.values()))
    if point_count > MAX_SWEEP_POINT_COUNT:
        raise InputError(
            f"sweep: {point_count:,} combinations are over the limit of {MAX_SWEEP_POINT_COUNT:,}; "
            "use fewer values"
        )
    return (
        dict(zip(sweep_values, values, strict=True)) for values in product(*sweep_values.values())
    )


def compute_point_id(labels: Mapping[str, str]) -> str:
    """Hash `labels` to ten letters, which a spreadsheet cannot parse as a number or a date."""
    digest = int.from_bytes(blake2b(repr(sorted(labels.items())).encode()).digest())
    return "".join(chr(ord("a") + digest // 26**digit_index % 26) for digit_index in range(10))
