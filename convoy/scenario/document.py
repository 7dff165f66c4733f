"""Reads a scenario document from a TOML file, and normalizes one from a Python dict."""

import math
import os
import re
import sys
import tomllib
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any

from convoy.formats.files import read_file
from convoy.formats.maps.source import is_geodataframe
from convoy.formats.negmas_yaml import reject_negmas_yaml
from convoy.scenario.input_files import InMemoryFile
from convoy.settings.errors import InputError

MAX_SCENARIO_FILE_BYTES = 5_000_000
MAX_NESTING_DEPTH = 20
MAX_LIST_LENGTH = 1_000_000
#: tomllib's memory grows with the square of the number of dots in a key.
_LONG_KEY = re.compile(
    rb"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){%d}"""
    % (MAX_NESTING_DEPTH + 1)
)


def read_document(path: Path) -> dict[str, Any]:
    data = read_file(path, MAX_SCENARIO_FILE_BYTES)
    if _LONG_KEY.search(data):
        raise _build_nesting_error()
    try:
        return tomllib.loads(text := data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("the file is not UTF-8 text; save the file as UTF-8") from None
    except ValueError as error:
        reject_negmas_yaml(text)
        raise InputError(
            f"the file is not valid TOML: {error}{_format_error_excerpt(text, error)}"
        ) from None
    except RecursionError:
        raise _build_nesting_error() from None


def _format_error_excerpt(text: str, error: ValueError) -> str:
    """Return the text around the position in `error`, with non-ASCII characters escaped."""
    if not (position_match := re.search(r"at line (\d+), column (\d+)", str(error))):
        return ""
    line, column = (
        text.split("\n")[int(position_match[1]) - 1].removesuffix("\r"),
        int(position_match[2]),
    )
    return f", in {line[max(column - 40, 0) : column + 20]!a}"


def normalize_document(value: Any, depth: int = 0) -> Any:
    """Return a copy of `value` in TOML's types. Component classes and instances are unchanged."""
    if depth > MAX_NESTING_DEPTH:
        raise _build_nesting_error()
    if isinstance(value, type):
        return value
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        return math.inf if value > 0 else -math.inf  # str() rejects very large integers
    if isinstance(value, Decimal | Fraction):
        return float(value)
    if isinstance(value, Mapping):
        return {str(key): normalize_document(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        if value[MAX_LIST_LENGTH:]:
            raise InputError(
                f"a list is over the limit of {MAX_LIST_LENGTH:,} values; remove values"
            )
        return [normalize_document(item, depth + 1) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if is_geodataframe(value):
        return InMemoryFile.from_geodataframe(value)
    if hasattr(value, "tolist"):  # NumPy and pandas
        return normalize_document(value.tolist(), depth + 1)
    if hasattr(value, "wkt"):  # shapely
        return value.wkt
    return value


def _build_nesting_error() -> InputError:
    return InputError(
        f"lists and tables nest more than {MAX_NESTING_DEPTH} deep; flatten the structure"
    )
