"""The serialized experiment that a worker receives, so that it reads no user files."""

import pickle
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from io import BytesIO
from operator import getitem
from types import LazyImportType
from typing import Any, cast

import cloudpickle

from convoy.experiment.components import is_third_party, list_component_classes
from convoy.experiment.fingerprint import Fingerprint
from convoy.scenario.plugins import ModuleSource
from convoy.settings.errors import InputError
from convoy.settings.scenario import SweepPoint


class _LazyImportPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> Any:
        if isinstance(value, LazyImportType):  # a `lazy import` that the script has not yet used
            return getitem, ([value.resolve()], 0)
        return super().reducer_override(value)


@dataclass(frozen=True, eq=False)
class Job:
    """Also a `sys.meta_path` finder, which imports the user's modules from `sources`."""

    #: The user's modules, which must be importable before the points are unpickled.
    sources: dict[str, ModuleSource]
    pickled_points: bytes
    #: None when only built-in strategies run.
    time_limit: float | None

    @classmethod
    def from_points(cls, points: Sequence[SweepPoint], time_limit: float) -> Job:
        component_classes = list_component_classes(points)
        sources: dict[str, ModuleSource] = {}
        buffer = BytesIO()
        try:
            _LazyImportPickler(buffer).dump(points)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"a strategy cannot be sent to a worker ({error}); move its class to a "
                "separate module, or create the unpicklable object in its start method"
            ) from error
        for component_class in component_classes:
            sources |= Fingerprint(component_class).sources
        return cls(
            sources,
            buffer.getvalue(),
            time_limit if any(map(is_third_party, component_classes)) else None,
        )

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return self.sources[name].create_spec(name) if name in self.sources else None

    def load_points(self) -> Sequence[SweepPoint]:
        sys.meta_path.insert(0, self)
        return cast(Sequence[SweepPoint], pickle.loads(self.pickled_points))
