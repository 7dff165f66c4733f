"""Finds the modules of a package, so that strategies and commands need no index."""

import pkgutil
from importlib import import_module
from types import ModuleType


def list_submodules(package_name: str) -> list[str]:
    """Return the sorted names of the modules directly in the package `package_name`."""
    return [module.name for module in pkgutil.iter_modules(import_module(package_name).__path__)]


def import_submodules(package_name: str) -> dict[str, ModuleType]:
    """Import each module directly in the package `package_name`, and return them by name."""
    names = list_submodules(package_name)
    return {name: import_module(f"{package_name}.{name}") for name in names}
