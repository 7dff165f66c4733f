"""Lookup of NegMAS negotiator classes by name, and validation of their constructor arguments.

A name never selects a module to import: only the three libraries below are searched.
"""

import inspect
import sys
from annotationlib import Format
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import negmas_genius_agents
from negmas.gb import GBNegotiator
from negmas.sao import negotiators

from convoy.settings.components import format_value
from convoy.settings.errors import InputError, format_suggestion

NEGOLOG_PACKAGE = "negmas_negolog"
LIBRARY_PACKAGES = ("negmas", "negmas_genius_agents", NEGOLOG_PACKAGE)
#: Distinguishes negmas-negolog's classes from the classes with the same names in other libraries.
NEGOLOG_PREFIX = "negolog."
MAX_SUGGESTION_COUNT = 4
#: The constructor arguments that the adapter or the mechanism supplies.
_RESERVED_ARGUMENTS = frozenset({"id", "name", "ufun", "preferences", "parent", "owner"})
_EXPECTED_BY_TYPE_NAME = {"float": "a number", "int": "an integer", "bool": "true or false"}


def _is_negotiator_class(value: object) -> bool:
    return (
        isinstance(value, type)
        and issubclass(value, GBNegotiator)
        and not inspect.isabstract(value)
    )


@cache
def get_published_classes() -> dict[str, Any]:
    """Return the concrete negotiator classes that the two libraries export, by name."""
    exports = vars(negotiators) | vars(negmas_genius_agents)
    return {name: value for name, value in exports.items() if _is_negotiator_class(value)}


@cache
def get_negolog_classes() -> dict[str, Any]:
    """Import negmas-negolog if it is installed, and return its classes by prefixed name."""
    if find_spec(NEGOLOG_PACKAGE) is None:
        return {}
    # The package adds its own top-level package `agents` to `sys.path`. A user's module may have
    # that name, so each is hidden from the other.
    user_modules, search_path = _pop_modules("agents"), list(sys.path)
    try:
        exports = vars(import_module(NEGOLOG_PACKAGE))
    finally:
        _pop_modules("agents")
        sys.modules |= user_modules
        sys.path[:] = search_path
    return {
        NEGOLOG_PREFIX + name: value
        for name, value in exports.items()
        if _is_negotiator_class(value) and hasattr(value, "negolog_agent_class")
    }


def _pop_modules(package: str) -> dict[str, Any]:
    names = [name for name in sys.modules if name.partition(".")[0] == package]
    return {name: sys.modules.pop(name) for name in names}


def _find_user_classes(base_class: type[object]) -> Iterator[type]:
    for subclass in base_class.__subclasses__():
        package = subclass.__module__.partition(".")[0]
        if package not in LIBRARY_PACKAGES and _is_negotiator_class(subclass):
            yield subclass
        yield from _find_user_classes(subclass)


def resolve_negotiator(value: object) -> Any:
    """Convert a class or a case-insensitive class name to a reference that workers can load.

    Returns the exact name for a published class's name, prefixed if the class is negmas-negolog's,
    and otherwise the class. Raises `InputError` if `value` matches no loaded class.
    """
    if _is_negotiator_class(value):
        return value
    references = {cls.__name__: cls for cls in _find_user_classes(GBNegotiator)} | {
        name: name for name in get_published_classes()
    }
    if isinstance(value, str) and value in references:
        return references[value]
    key = str(value).strip().casefold()
    for name, reference in references.items():
        if name.casefold() == key:
            return reference
    # Searched last, so that installing the package does not change the meaning of a name.
    for name in get_negolog_classes():
        if name.casefold() in (key, NEGOLOG_PREFIX + key):
            return name
    if key.startswith(NEGOLOG_PREFIX) and not get_negolog_classes():
        raise InputError(f"'{value}' needs negmas-negolog; run: pip install negmas-negolog")
    hint = _suggest_names(key, [*references, *get_negolog_classes()])
    raise InputError(f"NegMAS has no negotiator '{value}'; {hint}")


def _suggest_names(key: str, names: list[str]) -> str:
    """Suggest the names that contain `key`, shortest first, and then those that resemble it."""
    if key.startswith(NEGOLOG_PREFIX):
        names = [name for name in names if name.startswith(NEGOLOG_PREFIX)]
    key = key.removeprefix(NEGOLOG_PREFIX)
    stems = {name: name.removeprefix(NEGOLOG_PREFIX).casefold() for name in names}
    close_stems = sorted((stem for stem in stems.values() if key and key in stem), key=len)
    close_stems += get_close_matches(key, set(stems.values()), MAX_SUGGESTION_COUNT)
    matches = [f"'{name}'" for stem in close_stems for name in names if stems[name] == stem]
    if not matches:
        return "use a class name, such as AgentK"
    closest, *others = list(dict.fromkeys(matches))[:MAX_SUGGESTION_COUNT]
    return f"did you mean {closest}?" + (f" Also similar: {', '.join(others)}" if others else "")


def get_negotiator_class(reference: Any) -> Any:
    """Return the class for a `reference` from `resolve_negotiator`."""
    if not isinstance(reference, str):
        return reference
    is_negolog = reference.startswith(NEGOLOG_PREFIX)
    return (get_negolog_classes() if is_negolog else get_published_classes())[reference]


def get_distribution_name(reference: Any) -> str:
    """Return the library that defines `reference`, or `negmas` for a user's class."""
    package: str = get_negotiator_class(reference).__module__.partition(".")[0]
    return package.replace("_", "-") if package in LIBRARY_PACKAGES else "negmas"


def validate_constructor_arguments(reference: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Check the names of `arguments`, and the values of those declared as float, int or bool."""
    negotiator_class = get_negotiator_class(reference)
    annotations = _get_constructor_annotations(negotiator_class)
    validated = dict(arguments)
    for name, value in arguments.items():
        if name not in annotations:
            raise InputError(
                f"{negotiator_class.__name__} has no parameter '{name}'; "
                + format_suggestion(name, annotations)
            )
        if (type_name := annotations[name]) not in _EXPECTED_BY_TYPE_NAME:
            continue
        if type_name == "int" and isinstance(value, float) and value.is_integer():
            validated[name] = value = int(value)
        if type(value).__name__ != type_name and (type_name, type(value)) != ("float", int):
            text = repr(value) if isinstance(value, str) else format_value(value)
            raise InputError(
                f"{name} = {text} is not allowed; "
                f"the value should be {_EXPECTED_BY_TYPE_NAME[type_name]}"
            )
    return validated


@cache
def _get_constructor_annotations(negotiator_class: type) -> dict[str, Any]:
    """Return keyword -> annotation, including the keywords that `**kwargs` forwards to a base."""
    annotations: dict[str, Any] = {}
    for base_class in negotiator_class.__mro__[:-1]:
        if "__init__" not in vars(base_class):
            continue
        signature = inspect.signature(vars(base_class)["__init__"], annotation_format=Format.STRING)
        _, *parameters = signature.parameters.values()
        for parameter in parameters:
            is_keyword = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            if is_keyword and parameter.name not in _RESERVED_ARGUMENTS:
                annotations.setdefault(parameter.name, parameter.annotation)
        if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters):
            break
    return annotations
