"""Rebuilds the scenario of a stored experiment from its manifest."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from keyword import iskeyword
from threading import Lock
from typing import Any, NoReturn, cast

from convoy.experiment.components import ComponentClass, get_component_name
from convoy.experiment.storage.manifest import (
    CLASS_KEY,
    OBJECT_KEY,
    PARAMETER_TYPES,
    Manifest,
    StoredStrategy,
)
from convoy.scenario.input_files import MAX_INPUT_FILE_BYTES
from convoy.scenario.loader import load_scenario
from convoy.scenario.registry import get_component_registry
from convoy.settings.components import Component
from convoy.settings.errors import InputError
from convoy.settings.games import Box, SpatialGameSettings
from convoy.settings.scenario import Scenario, SweepPoint
from convoy.settings.stored_defaults import use_stored_defaults
from convoy.settings.strictness import relax_profile_checks
lazy from convoy.formats.maps.geojson import mark_format_1

_REGISTRY_LOCK = Lock()


def rebuild_scenario(
    manifest: Manifest, origin: str, loaded_classes: Mapping[str, ComponentClass]
) -> Scenario:
    """Load the stored scenario. User strategies not in `loaded_classes` become placeholders."""
    component_classes = {
        key: loaded_classes.get(key) or _make_placeholder_class(stored_strategy)
        for key, stored_strategy in manifest.strategies.items()
    }
    inputs = {}
    for name, file in manifest.inputs.items():
        if (data := file.decompress_content(MAX_INPUT_FILE_BYTES)) is None:
            raise InputError(f"{origin}: the stored file '{name}' is corrupt; restore the manifest")
        inputs[name] = mark_format_1(data) if manifest.format == 1 else data
    with (
        _register_temporarily(component_classes.values()),
        relax_profile_checks(),
        use_stored_defaults(manifest.format),
    ):
        document = _resolve_placeholders(manifest.scenario, component_classes)
        turns = [manifest.turns.get(point_id) for point_id in manifest.points]
        scenario = load_scenario(document, inputs=inputs, origin=origin, stored_turns=turns)
        if not manifest.turns and scenario.points[0].spatial_game:
            turns = [
                _compute_format_1_turn(point.spatial_game) if point.spatial_game else None
                for point in scenario.points
            ]
            scenario = load_scenario(document, inputs=inputs, origin=origin, stored_turns=turns)
    if len(scenario.points) != len(manifest.points):
        raise InputError(f"{origin}: `sweep` does not match `points`; restore the manifest")
    points = map(
        _restore_point_labels,
        scenario.points,
        manifest.points,
        manifest.points.values(),
        strict=True,
    )
    return replace(scenario, points=tuple(points))


def _compute_format_1_turn(settings: SpatialGameSettings) -> float:
    """Return the default turn of convoy 0.1.0, whose manifests do not record the turn."""
    map_size, travellers = settings.map.bounds.size, settings.travellers
    trip_size = Box.enclose_boxes(
        box for traveller in travellers for box in (traveller.source, traveller.destination)
    ).size
    span = min(map_size, max(3 * trip_size, map_size / 500))
    return span / 1500 / max(traveller.speed for traveller in travellers)


@contextmanager
def _register_temporarily(component_classes: Iterable[ComponentClass]) -> Iterator[None]:
    """Add the classes to the registry within the block, because scenarios refer to them by name."""
    with _REGISTRY_LOCK, ExitStack() as cleanup:
        for component_class in component_classes:
            registry, name = (
                get_component_registry()[component_class.role],
                get_component_name(component_class).casefold(),
            )
            if name not in registry:
                cleanup.callback(registry.pop, name)
            elif registry[name].is_builtin():  # an unregistered class may have a built-in's name
                continue
            else:
                cleanup.callback(registry.update, {name: registry[name]})
            registry[name] = component_class
        yield


def _restore_point_labels(point: SweepPoint, point_id: str, labels: dict[str, str]) -> SweepPoint:
    """Restore the stored id and labels, because placeholders skip parameter normalization."""
    columns = {
        key: (column_type, labels.get(key, value) if column_type == "string" else value)
        for key, (column_type, value) in point.columns.items()
    }
    return replace(point, id=point_id, labels=labels, columns=columns)


def _resolve_placeholders(value: Any, component_classes: Mapping[str, ComponentClass]) -> Any:
    if isinstance(value, list):
        return [_resolve_placeholders(item, component_classes) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(value.get(CLASS_KEY), str):
        return component_classes.get(value[CLASS_KEY], value[CLASS_KEY])
    if isinstance(value.get(OBJECT_KEY), str):
        return value[OBJECT_KEY]
    return {key: _resolve_placeholders(item, component_classes) for key, item in value.items()}


def _make_placeholder_class(stored_strategy: StoredStrategy) -> ComponentClass:
    """Return a class with the stored name and parameters, whose `start` raises `InputError`."""

    def start(self: Component[Any], me: Any) -> NoReturn:
        raise make_not_loaded_error(stored_strategy)

    get_component_registry()
    base_class = next(
        (
            subclass
            for subclass in _iter_subclasses(Component)
            if vars(subclass).get("role") == stored_strategy.role
        ),
        None,
    )
    # `dataclass` inserts field names into generated code, so they must be identifiers.
    if base_class is None or not all(
        key.isidentifier() and not iskeyword(key) for key in stored_strategy.parameters
    ):
        raise InputError(
            f"the stored strategy '{stored_strategy.name}' is corrupt; restore the manifest"
        )
    types = {
        name: PARAMETER_TYPES.get(column_type, Any)
        for name, column_type in stored_strategy.parameters.items()
    }
    namespace = {"__module__": "stored", "__annotations__": types, "start": start}
    component_class = cast(
        ComponentClass, type("Placeholder", (base_class,), dict.fromkeys(types) | namespace)
    )
    component_class.name = stored_strategy.name  # a name in the class body would register the class
    return component_class


def make_not_loaded_error(stored_strategy: StoredStrategy) -> InputError:
    hint = (
        f"add --plugin {stored_strategy.file}"
        if stored_strategy.file
        else "define its class in Python first"
    )
    return InputError(
        f"this run requires the {stored_strategy.role} strategy '{stored_strategy.name}'; {hint}"
    )


def find_loaded_class(stored_strategy: StoredStrategy) -> ComponentClass | None:
    """Return the most recently defined class with the stored role and name, or None."""
    registered_class = get_component_registry()[stored_strategy.role].get(
        stored_strategy.name.casefold()
    )
    if registered_class is not None and not registered_class.is_builtin():
        return registered_class
    unnamed_classes = (
        component_class
        for component_class in _iter_subclasses(Component)
        if "name" not in vars(component_class)
    )
    for component_class in reversed(list(unnamed_classes)):
        if (
            component_class.__name__ == stored_strategy.name
            and getattr(component_class, "role", None) == stored_strategy.role
        ):
            return component_class
    return None


def _iter_subclasses(base_class: ComponentClass) -> Iterator[ComponentClass]:
    for component_class in base_class.__subclasses__():
        yield component_class
        yield from _iter_subclasses(component_class)
