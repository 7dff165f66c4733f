"""Typed access to the fields of profile files: JSON objects, and numbers in JSON or XML."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from convoy.settings.errors import InputError
from convoy.settings.strictness import raise_if_strict

#: Larger integers are not exact as floats.
MAX_MAGNITUDE = 1e15

JsonObject = dict[str, Any]


def parse_json(text: str) -> JsonObject:
    """Parse `text` as a JSON object. A key repeated with another value is an error."""
    try:
        document = json.loads(text, object_pairs_hook=build_unique_mapping)
    except InputError:
        raise
    except RecursionError:
        raise InputError("lists and objects nest too deep for a profile or domain") from None
    except ValueError as error:
        raise InputError(f"the file is not valid JSON ({error}); fix the syntax") from None
    if not isinstance(document, dict):
        raise InputError("the top level is not a JSON object; specify a profile or domain file")
    return document


def build_unique_mapping[T](pairs: Iterable[tuple[str, T]]) -> dict[str, T]:
    """Return `dict(pairs)`, or raise `InputError` if one key has two different values."""
    mapping: dict[str, T] = {}
    for key, value in pairs:
        if key in mapping and mapping[key] != value:
            raise_if_strict(f"'{key}' is given twice; remove the duplicate")
        mapping[key] = value
    return mapping


def get_object(parent: JsonObject, key: str) -> JsonObject:
    if not isinstance(child := parent.get(key), dict):
        raise InputError(f"the object '{key}' is missing; add the object")
    return child


def get_number(fields: Mapping[str, Any], key: str, context: str) -> float:
    """Return `fields[key]`, a finite number or its text. `context` names `fields` in errors."""
    if (value := fields.get(key)) is None:
        raise InputError(f"{context} has no {key}; add the field")
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except ValueError, TypeError, OverflowError:
        number = math.nan
    if not abs(number) < MAX_MAGNITUDE:
        text = "[…]" if isinstance(value, list | dict) else str(value)[:40]
        raise InputError(f"{context} has {key} '{text}'; give a finite number such as 0.5")
    return number


def get_fraction(fields: JsonObject, key: str, context: str) -> float:
    """Return `fields[key]`, a number from 0 to 1."""
    number = get_number({"number": fields.get(key)}, "number", f"'{key}' of {context}")
    if not 0 <= number <= 1:
        raise InputError(f"{context} has {number:g} for '{key}'; give a number from 0 to 1")
    return number


def convert_to_text(value: Any, context: str) -> str:
    if isinstance(value, list | dict) or re.search("[\ud800-\udfff]", str(value)):
        raise InputError(f"{context} is not text; give a string or a number")
    return str(value)
