"""Hashes user code, to detect that a strategy has changed since its runs were stored."""

import dis
import sys
from collections.abc import Iterator
from dataclasses import Field
from functools import cached_property
from hashlib import sha256
from types import CodeType, FunctionType, LazyImportType, MappingProxyType, ModuleType
from typing import Any

from convoy.experiment.module_sources import collect_module_sources, is_user_module
from convoy.experiment.versions import hash_contents
from convoy.scenario.plugins import ModuleSource

#: Class attributes that Python derives, or that only record the source location.
_IGNORED_ATTRIBUTES = frozenset(
    {"__dataclass_params__", "__dict__", "__doc__", "__firstlineno__"}
    | {"__slotnames__", "__weakref__", "_abc_impl"}
    | {"__annotations__", "__annotations_cache__", "__annotate_func__"}
)


class Fingerprint:
    """The hash and source modules of a class or any other value.

    An importable value is identified by its module's source and by the user modules that it
    imports. A value defined in a script, a notebook or a function is identified by its bytecode
    and the values that the bytecode references, so unrelated edits do not change the hash.
    """

    def __init__(self, value: object) -> None:
        self._modules: set[str] = set()
        self._seen: dict[int, object] = {}
        if (
            isinstance(value, type)
            and _is_importable(value)
            and not _is_convoy_module(value.__module__)
        ):
            self._modules.add(value.__module__)
        description = repr(self._describe_value(value)).encode()
        self.sources: dict[str, ModuleSource] = collect_module_sources(self._modules)
        self.hash = hash_contents(
            [description, *sorted(source.content for source in self.sources.values())]
        )

    def _describe_value(self, value: Any) -> object:
        if value is None or type(value) in (bool, int, float, complex, str):
            return value
        if isinstance(value, LazyImportType):
            return self._describe_value(value.resolve())
        if isinstance(value, bytes | bytearray):
            return sha256(value).hexdigest()
        if isinstance(value, ModuleType):
            return self._record_reference(value.__name__, value.__name__)
        if _is_importable(value):
            return self._record_reference(value.__module__, value.__qualname__)
        if isinstance(value, tuple):
            return [self._describe_value(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(repr(self._describe_value(item)) for item in value)
        if id(value) in self._seen:
            return "again"  # marks a repeated reference; stored fingerprints include it
        self._seen[id(value)] = value
        if isinstance(value, CodeType):
            for instruction in dis.get_instructions(value):
                if instruction.opname == "IMPORT_NAME" and instruction.argval:
                    self._record_reference(instruction.argval, instruction.argval)
        return self._describe_value(_get_contents(value))

    def _record_reference(self, module: str, name: str) -> str:
        if is_user_module(module):
            self._modules.add(module)
        return name


def _is_convoy_module(module: str) -> bool:
    return module.partition(".")[0] == "convoy"


def _is_importable(value: Any) -> bool:
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    if not isinstance(module, str) or not isinstance(name, str) or module == "__main__":
        return False
    target: Any = sys.modules.get(module)
    for attribute in name.split("."):
        target = getattr(target, attribute, None)
    return target is value or (module == "builtins" and isinstance(value, type))


def _get_contents(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(value)
    if isinstance(value, dict | frozendict | MappingProxyType):
        return tuple(value.items())
    if isinstance(value, type):
        members = {
            name: item for name, item in vars(value).items() if name not in _IGNORED_ATTRIBUTES
        }
        return value.__name__, value.__bases__, members
    if isinstance(value, FunctionType):
        names = sorted(set(_iter_referenced_names(value.__code__)) & value.__globals__.keys())
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        global_values = [value.__globals__[name] for name in names]
        return value.__code__, value.__defaults__, value.__kwdefaults__, cells, global_values
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, Field):
        return value.default_factory, value.metadata.get("check")
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, cached_property):
        return value.func
    if hasattr(value, "__wrapped__"):  # static, class, cached and compiled functions
        return value.__wrapped__
    try:
        state = value.__reduce_ex__(4)
    except TypeError:
        return type(value)
    if isinstance(state, str):
        return state
    return tuple(list(item) if isinstance(item, Iterator) else item for item in state)


def _iter_referenced_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_referenced_names(constant)
