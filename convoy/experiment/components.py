"""Lists the component classes of an experiment, and identifies third-party code among them."""

from collections.abc import Iterable, Iterator
from typing import Any

from convoy.settings.components import Component, ComponentSpec
from convoy.settings.scenario import SweepPoint

ComponentClass = type[Component[Any]]


def iter_component_specs(point: SweepPoint) -> Iterator[ComponentSpec[Any]]:
    travellers = point.spatial_game.travellers if point.spatial_game else ()
    negotiators = point.negotiation_game.negotiators if point.negotiation_game else ()
    for agent in (*travellers, *negotiators):
        yield from _iter_nested_specs(vars(agent).values())


def _iter_nested_specs(values: Iterable[Any]) -> Iterator[ComponentSpec[Any]]:
    for value in values:
        if isinstance(value, ComponentSpec):
            yield value
            yield from _iter_nested_specs(value.nested_specs.values())


def list_distributions(points: Iterable[SweepPoint]) -> list[str]:
    """Return the third-party distributions whose code the components of `points` wrap."""
    return sorted(
        {
            distribution
            for point in points
            for spec in iter_component_specs(point)
            if spec.component_class.wrapped_distribution
            for distribution in spec.component_class.list_distributions(dict(spec.parameters))
        }
    )


def list_component_classes(points: Iterable[SweepPoint]) -> list[ComponentClass]:
    return list(
        {spec.component_class: None for point in points for spec in iter_component_specs(point)}
    )


def requires_isolation(component_class: ComponentClass) -> bool:
    """Return whether the class wraps third-party code, and so needs one model per run."""
    return component_class.wrapped_distribution is not None


def is_third_party(component_class: ComponentClass) -> bool:
    """Return whether the class executes code from outside convoy, which may hang or crash."""
    return not component_class.is_builtin() or requires_isolation(component_class)


def get_component_name(component_class: ComponentClass) -> str:
    return ComponentSpec(component_class).name
