"""Checks that a results directory can be resumed, and finds its completed runs."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convoy.experiment.components import list_component_classes
from convoy.experiment.storage.manifest import (
    CLASS_KEY,
    MANIFEST_FILENAME,
    OBJECT_KEY,
    Manifest,
    format_strategy_key,
)
from convoy.experiment.storage.reader import FINISHED_PREFIX, Results, get_point_indices, read_rows
from convoy.scenario.domain_directory import DOMAIN_KEY, has_domain_directory
from convoy.settings.components import format_value
from convoy.settings.errors import InputError
from convoy.settings.scenario import Scenario


def read_completed_mask(
    output_directory: Path, scenario: Scenario, new_manifest: Manifest
) -> NDArray[np.bool_]:
    """Return a mask that is True at `[point_index, repeat]` for each stored, finished run.

    Raises `InputError` if `output_directory` contains a different experiment or unrelated files.
    """
    completed_mask = np.zeros((len(scenario.points), scenario.repeats), bool)
    if not (output_directory / MANIFEST_FILENAME).exists():
        if output_directory.exists() and any(
            not path.name.startswith(".") for path in output_directory.iterdir()
        ):
            raise InputError(
                f"{output_directory}: the directory contains unrelated files; "
                "set --out to a new or empty directory"
            )
        return completed_mask
    results = Results(output_directory)
    if results.list_files():
        for difference in _iter_manifest_differences(results.manifest, new_manifest):
            raise _make_mismatch_error(results, difference)
    for path in results.list_files(FINISHED_PREFIX):
        rows = read_rows(path, ["run", "repeat"])
        point_indices, repeats = (
            get_point_indices(rows, new_manifest.points),
            rows["repeat"].to_numpy(),
        )
        if point_indices.null_count or repeats.max(initial=0) >= scenario.repeats:
            raise _make_mismatch_error(
                results, f"{path.name} has runs that are not in its manifest"
            )
        completed_mask[point_indices.to_numpy(), repeats] = True
    # A strategy without finished runs may change, because no stored row depends on its code.
    completed_classes = list_component_classes(
        scenario.points[index] for index in np.flatnonzero(completed_mask.any(axis=1))
    )
    for key in map(format_strategy_key, completed_classes):
        old_strategy, new_strategy = (
            results.manifest.strategies.get(key),
            new_manifest.strategies.get(key),
        )
        if (old_strategy and old_strategy.fingerprint) != (
            new_strategy and new_strategy.fingerprint
        ):
            location = f" in {new_strategy.file}" if new_strategy and new_strategy.file else ""
            raise _make_mismatch_error(results, f"the code of {key}{location} has changed")
    return completed_mask


def _make_mismatch_error(results: Results, difference: str) -> InputError:
    return InputError(
        f"{results.directory}: the directory contains a different experiment ({difference}); "
        "add --fresh to rename it and start again, or set --out to another directory "
        "(in Python, fresh=True or out=)"
    )


def _iter_manifest_differences(old: Manifest, new: Manifest) -> Iterator[str]:
    yield from _iter_value_differences(
        _get_immutable_settings(old), _get_immutable_settings(new), ""
    )
    old_keys, new_keys = (sorted(manifest.scenario.get("sweep", ())) for manifest in (old, new))
    if old_keys != new_keys:
        yield f"the sweep keys were {old_keys} and are now {new_keys}"
    for point_id, labels in old.points.items():
        if point_id not in new.points:
            values = ", ".join(f"{key} = {label}" for key, label in labels.items())
            yield f"the sweep no longer has {values}"
    old_domains, new_domains = _get_named_domains(old), _get_named_domains(new)
    for name, table in old_domains.items():
        yield from _iter_value_differences(table, new_domains.get(name), f"domain '{name}'")
    if new.repeats < old.repeats:
        yield f"repeats has decreased from {old.repeats:,} to {new.repeats:,}"
    for name in old.inputs.keys() & new.inputs.keys():
        if old.inputs[name].sha256 != new.inputs[name].sha256:
            yield f"the file '{name}' has changed"
    for point_id, turn in old.turns.items():
        if not math.isclose(new.turns.get(point_id, turn), turn):
            yield f"turn was {turn:g} and is now {new.turns[point_id]:g}"
    old_objects, new_objects = (
        set(_iter_object_placeholders(manifest.scenario.get("sweep"))) for manifest in (old, new)
    )
    for name in old_objects - new_objects:
        yield f"the swept value {name} has changed"
    for name, version in old.versions.items():
        if new.versions.get(name, version) != version:
            yield f"{name} was {version[:12]} and is now {new.versions[name][:12]}"


def _get_immutable_settings(manifest: Manifest) -> dict[str, Any]:
    """Return the scenario keys that must not change on resuming."""
    settings = {
        key: item for key, item in manifest.scenario.items() if key not in ("repeats", "sweep")
    }
    # These keys select sweep points, which are compared individually.
    if has_domain_directory(settings):
        del settings[DOMAIN_KEY]
    if "tournament" in settings:
        settings["tournament"] = settings["tournament"] | {"self_play": None}
    return {"seed": 0} | settings


def _get_named_domains(manifest: Manifest) -> dict[str, Any]:
    """Return the swept `domain` tables that have a name, which is all that their label holds."""
    tables = manifest.scenario.get("sweep", {}).get(DOMAIN_KEY, ())
    return {table["name"]: table for table in tables if isinstance(table, dict) and "name" in table}


def _iter_value_differences(old: Any, new: Any, key: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict) and CLASS_KEY not in old:
        for name in old | new:
            yield from _iter_value_differences(
                old.get(name), new.get(name), f"{key}.{name}" if key else name
            )
        if key in ("travellers", "negotiators") and list(old) != list(new):
            yield f"the order of {key} has changed"
    elif old != new:
        yield f"{key} was {_abbreviate_value(old)} and is now {_abbreviate_value(new)}"


def _iter_object_placeholders(value: Any) -> Iterator[str]:
    """Yield the placeholders of Python objects, whose sweep labels do not identify their state."""
    if isinstance(value, dict) and OBJECT_KEY in value:
        yield value[OBJECT_KEY]
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iter_object_placeholders(item)


def _abbreviate_value(value: Any) -> str:
    text = "not set" if value is None else format_value(value)
    return text if len(text) <= 60 else f"{text[:59]}…"
