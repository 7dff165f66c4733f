"""Formats, classifies and sorts the keys and values of a sweep."""

import math
from collections.abc import Iterable, Sequence

from convoy.scenario.tournament import ROLE_KEY_PREFIX
from convoy.settings.components import format_value


def shorten_sweep_key(key: str) -> str:
    """Remove the table prefix of an agent's key: `travellers.A.offers` becomes `A.offers`."""
    if key.startswith(ROLE_KEY_PREFIX):
        return key.removeprefix(ROLE_KEY_PREFIX)
    table, _, subkey = key.partition(".")
    return subkey if subkey and table in ("travellers", "negotiators") else key


def is_numeric_label(label: str) -> bool:
    """Return whether `label` is a finite number as `format_value` writes it.

    Names such as `007`, `1e3` and `nan` are therefore not numeric.
    """
    try:
        return math.isfinite(float(label)) and format_value(float(label)) == label
    except ValueError:
        return False


def is_seed_key(key: str) -> bool:
    return key.rpartition(".")[2] == "seed"


def is_numeric_key(key: str, labels: Iterable[str]) -> bool:
    """Return whether `key` is quantitative. Seeds and tournament roles are always categorical."""
    is_categorical = is_seed_key(key) or key.startswith(ROLE_KEY_PREFIX)
    return not is_categorical and all(map(is_numeric_label, labels))


def sort_sweep_values(key: str, labels: Iterable[str]) -> list[str]:
    """Return the distinct `labels`: ascending if `key` is numeric, else in their original order."""
    values = list(dict.fromkeys(labels))
    return sorted(values, key=float) if is_numeric_key(key, values) else values


def format_key_list(keys: Sequence[str]) -> str:
    """Join the shortened `keys` in the form `a, b and c`."""
    names = list(map(shorten_sweep_key, keys))
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
