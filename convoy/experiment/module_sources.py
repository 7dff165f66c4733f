"""Collects the source of user modules and of the user modules that they import."""

import ast
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path

from convoy.scenario.plugins import PLUGIN_SOURCES, ModuleSource

_LIBRARY_DIRECTORIES = (
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
)


def collect_module_sources(modules: Iterable[str]) -> dict[str, ModuleSource]:
    """Return the source of `modules` and of their transitive imports, excluding libraries."""
    sources: dict[str, ModuleSource] = {}
    pending_names = list(modules)
    seen_names = set(pending_names)
    while pending_names:
        name = pending_names.pop()
        if (source := _read_source(name)) is None:
            continue
        sources[name] = source
        for imported_name in set(_iter_imported_names(name, source)) - seen_names:
            seen_names.add(imported_name)
            if is_user_module(imported_name):
                pending_names.append(imported_name)
    return sources


def is_user_module(module: str) -> bool:
    """Return whether `module` is outside convoy, the standard library and site-packages."""
    top_level_name = module.partition(".")[0]
    if top_level_name in ("__main__", "convoy") or top_level_name in sys.stdlib_module_names:
        return False
    path, directories = _locate_module(top_level_name)
    locations = [path] if path else directories or []
    return any(
        not any(map(Path(location).is_relative_to, _LIBRARY_DIRECTORIES)) for location in locations
    )


def _locate_module(name: str) -> tuple[str | None, list[str] | None]:
    """Return the file and submodule search directories of module `name`, without importing it."""
    if (module := sys.modules.get(name)) is not None:
        directories = vars(module).get("__path__")
        return vars(module).get("__file__"), None if directories is None else list(directories)
    parent, _, child_name = name.rpartition(".")
    spec = PathFinder.find_spec(child_name, _locate_module(parent)[1] or [] if parent else None)
    if spec is None:
        return None, None
    directories = spec.submodule_search_locations
    return spec.origin, None if directories is None else list(directories)


def _read_source(name: str) -> ModuleSource | None:
    if name in PLUGIN_SOURCES:
        return PLUGIN_SOURCES[name]
    path, directories = _locate_module(name)
    if path is None:
        return None if directories is None else ModuleSource("", b"", directories)
    return (
        ModuleSource(path, Path(path).read_bytes(), directories) if path.endswith(".py") else None
    )


def _iter_imported_names(name: str, source: ModuleSource) -> Iterator[str]:
    parent = name.rpartition(".")[0]
    if parent:
        yield parent
    for node in ast.walk(ast.parse(source.content)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # a relative import with no package fails when it runs
                package = parent if source.search_locations is None else name
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield module
                yield from (f"{module}.{alias.name}" for alias in node.names)
