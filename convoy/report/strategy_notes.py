"""The notes that mark clairvoyant and third-party strategies in tables and charts."""

import re
from functools import cache
from typing import Final

import pandas as pd

from convoy.experiment.components import is_third_party
from convoy.scenario.registry import get_component_registry

CLAIRVOYANT_NOTE: Final = "clairvoyant"
THIRD_PARTY_NOTE: Final = "third-party"
NOTE_DESCRIPTIONS: Final = {
    CLAIRVOYANT_NOTE: (
        "the strategy reads its opponent's private state, so it is a reference, not a fair "
        "competitor."
    ),
    THIRD_PARTY_NOTE: (
        "the strategy runs code from an external library. Published agents in that library may be "
        "ports, not the original code."
    ),
}


def get_strategy_notes(cells: pd.DataFrame) -> pd.Series[str]:
    """Return the comma-separated notes for each row's `strategy` and `clairvoyant` values."""
    notes = [
        ", ".join(
            [CLAIRVOYANT_NOTE] * is_clairvoyant + [THIRD_PARTY_NOTE] * _uses_adapter(strategy)
        )
        for is_clairvoyant, strategy in zip(cells["clairvoyant"], cells["strategy"], strict=True)
    ]
    return pd.Series(notes, cells.index, object)


def append_notes(labels: pd.Series[str], notes: pd.Series[str]) -> pd.Series[str]:
    return labels.where(notes == "", labels + " (" + notes + ")")


def _uses_adapter(strategy_label: str) -> bool:
    return any(pattern.search(strategy_label) for pattern in _compile_adapter_patterns())


@cache
def _compile_adapter_patterns() -> list[re.Pattern[str]]:
    """Return a label pattern for each built-in component that runs third-party code.

    Labels are matched because rebuilding the stored scenario would import the external library.
    """
    names = {
        component_class.name
        for classes_by_name in get_component_registry().values()
        for component_class in classes_by_name.values()
        if component_class.is_builtin() and is_third_party(component_class)
    }
    return [re.compile(rf"(^|/ ){re.escape(name)}($|[( ])") for name in names]
