"""The schema of manifest.json, which identifies an experiment and can rebuild its scenario."""

import dataclasses
import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Hashable, Mapping
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import BaseModel, Field, ValidationError

from convoy.experiment.components import (
    ComponentClass,
    get_component_name,
    list_component_classes,
    list_distributions,
)
from convoy.experiment.fingerprint import Fingerprint
from convoy.experiment.versions import get_engine_versions, hash_contents
from convoy.scenario.registry import get_parameter_types, normalize_component_config
from convoy.scenario.schema.root import MAX_RUN_COUNT
from convoy.scenario.validation import unwrap_annotation
from convoy.settings.components import Component
from convoy.settings.errors import InputError
from convoy.settings.scenario import Scenario

#: Format 2 parses map files differently from format 1, whose files `rebuild_scenario` migrates.
FORMAT_VERSION = 2
MANIFEST_FILENAME = "manifest.json"
#: Keys of the placeholders for Python classes and objects in a stored scenario.
CLASS_KEY, OBJECT_KEY = "$class", "$object"
PARAMETER_TYPES: dict[str, Any] = {"float": float, "int": int, "bool": bool}


class StoredFile(BaseModel):
    sha256: str
    zlib_base64: str

    @classmethod
    def from_bytes(cls, data: bytes) -> StoredFile:
        encoded = b64encode(zlib.compress(data, 1)).decode()
        return cls(sha256=sha256(data).hexdigest(), zlib_base64=encoded)

    def decompress_content(self, max_bytes: int) -> bytes | None:
        """Return the content, or None if it is corrupt or longer than `max_bytes`."""
        try:
            data = zlib.decompressobj().decompress(b64decode(self.zlib_base64), max_bytes)
        except ValueError, zlib.error:
            return None
        return data if sha256(data).hexdigest() == self.sha256 else None


class StoredStrategy(BaseModel):
    """The metadata that identifies a user-defined class, and lets results load without it."""

    role: str
    name: str
    #: Name -> a key of `PARAMETER_TYPES`, or "other".
    parameters: dict[str, str]
    fingerprint: str
    #: The defining file, or None for a class defined in a script, a notebook or a function.
    file: str | None
    #: Path -> hash, for that file and the user's files that it imports.
    files: dict[str, str]

    @classmethod
    def from_class(cls, component_class: ComponentClass) -> StoredStrategy:
        type_names = {parameter_type: name for name, parameter_type in PARAMETER_TYPES.items()}
        hints = get_parameter_types(cast(Hashable, component_class))
        types = {
            field.name: unwrap_annotation(hints[field.name])
            for field in dataclasses.fields(component_class)
        }
        fingerprint = Fingerprint(component_class)
        module_source = (
            None
            if "<locals>" in component_class.__qualname__
            else fingerprint.sources.get(component_class.__module__)
        )
        return cls(
            role=component_class.role,
            name=get_component_name(component_class),
            parameters={
                key: type_names.get(parameter_type, "other")
                for key, parameter_type in types.items()
            },
            fingerprint=fingerprint.hash,
            file=module_source.path if module_source else None,
            files={
                source.path: hash_contents([source.content])
                for source in fingerprint.sources.values()
                if source.path
            },
        )


class Manifest(BaseModel):
    format: int
    origin: str
    scenario: dict[str, Any]
    repeats: Annotated[int, Field(ge=1, le=MAX_RUN_COUNT)]
    #: Each sweep point's id -> its labels, in the sweep's order.
    points: Annotated[dict[str, dict[str, str]], Field(min_length=1)]
    #: User-defined classes, keyed by `format_strategy_key`.
    strategies: dict[str, StoredStrategy]
    versions: dict[str, str]
    inputs: dict[str, StoredFile]
    #: Each sweep point's id -> its travellers' turn. Absent from the manifests of convoy 0.1.0.
    turns: dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]] = Field(
        default_factory=dict
    )

    @classmethod
    def from_scenario(cls, scenario: Scenario) -> Manifest:
        component_classes = list_component_classes(scenario.points)
        user_classes = {
            format_strategy_key(component_class): component_class
            for component_class in component_classes
            if not component_class.is_builtin()
        }
        for component_class in component_classes:
            if (
                not component_class.is_builtin()
                and user_classes[format_strategy_key(component_class)] is not component_class
            ):
                raise InputError(
                    f"{scenario.origin}: two {component_class.role} classes are named "
                    f"'{get_component_name(component_class)}'; "
                    "rename either class, because results identify a class by name"
                )
        wrapped_versions = {name: version(name) for name in list_distributions(scenario.points)}
        return cls(
            format=FORMAT_VERSION,
            origin=scenario.origin,
            scenario=_convert_to_json_value(scenario.document),
            repeats=scenario.repeats,
            points={point.id: dict(point.labels) for point in scenario.points},
            strategies={
                key: StoredStrategy.from_class(component_class)
                for key, component_class in user_classes.items()
            },
            versions=get_engine_versions() | wrapped_versions,
            inputs={name: StoredFile.from_bytes(data) for name, data in scenario.inputs.items()},
            turns={
                point.id: point.spatial_game.turn for point in scenario.points if point.spatial_game
            },
        )

    def to_json(self) -> str:
        return json.dumps(self.model_dump(), indent=1) + "\n"


def format_strategy_key(component_class: ComponentClass) -> str:
    return f"{component_class.role}: {get_component_name(component_class)}"


def _convert_to_json_value(value: Any) -> Any:
    if isinstance(value, Component):
        return _convert_to_json_value(normalize_component_config(value))
    if isinstance(value, type) and issubclass(value, Component):
        return (
            get_component_name(value)
            if value.is_builtin()
            else {CLASS_KEY: format_strategy_key(value)}
        )
    if isinstance(value, Mapping):
        return {key: _convert_to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_to_json_value(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    name = getattr(value, "__name__", type(value).__name__)
    return {OBJECT_KEY: f"{name} {Fingerprint(value).hash[:16]}"}


def read_manifest(directory: Path) -> Manifest:
    path = directory / MANIFEST_FILENAME
    try:
        content = json.loads(path.read_bytes())
        if isinstance(content, dict) and content.get("format", 0) > FORMAT_VERSION:
            raise InputError(
                f"{path}: format {content['format']} was written by a newer convoy, "
                f"and this version reads formats up to {FORMAT_VERSION}; upgrade convoy"
            )
        return Manifest.model_validate(content)
    except InputError:
        raise
    except FileNotFoundError, NotADirectoryError:
        raise InputError(
            f"{directory}: not a results directory, because {MANIFEST_FILENAME} is missing; "
            "expected a directory written by `convoy run`"
        ) from None
    except OSError as error:
        raise InputError(
            f"{path}: cannot read the file ({error.strerror}); check its permissions"
        ) from None
    except ValidationError, ValueError, TypeError, RecursionError:
        raise InputError(
            f"{path}: the file is corrupt or is not a convoy manifest; "
            "restore the file, or use another directory"
        ) from None
