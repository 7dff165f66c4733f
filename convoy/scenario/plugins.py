"""Loads user-defined strategies from plugin files and from packages' entry points."""

import os
import re
import sys
import traceback
from dataclasses import dataclass
from functools import cache
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec
from importlib.metadata import entry_points
from importlib.util import module_from_spec
from pathlib import Path

from convoy.formats.files import read_file
from convoy.scenario.registry import get_component_registry
from convoy.settings.errors import InputError

ENTRY_POINT_GROUP = "convoy.strategies"

#: Module name -> source, for each plugin file loaded.
PLUGIN_SOURCES: dict[str, ModuleSource] = {}


@dataclass
class ModuleSource(SourceLoader):
    """A snapshot of a module's source, so that editing the file does not affect a running job."""

    path: str
    content: bytes
    #: The directories of the submodules, if the module is a package.
    search_locations: list[str] | None = None

    def get_filename(self, fullname: str) -> str:
        return self.path

    def get_data(self, path: str) -> bytes:
        return self.content

    def create_spec(self, name: str) -> ModuleSpec:
        spec = ModuleSpec(name, self, origin=self.path)
        spec.has_location = True
        spec.submodule_search_locations = self.search_locations
        return spec


def load_plugin(file: str | os.PathLike[str]) -> None:
    """Execute a Python file, and register its named strategies for use in scenarios.

    The file's directory is appended to `sys.path`, so the file can import sibling modules.

    Args:
        file: The path of the Python file.

    Raises:
        InputError: `file` is unreadable, raises an exception, or defines a strategy with the
            role and name of a built-in strategy or of a strategy in another plugin file.
    """
    path = Path(file).resolve()
    source = ModuleSource(str(path), read_file(Path(file)))
    module_name = "convoy_plugin_" + re.sub(r"\W", "_", path.stem)
    while PLUGIN_SOURCES.get(module_name, source).path != source.path:
        module_name += "_"
    # Allows imports of sibling modules. Appending ensures that no installed module is shadowed.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    previous_classes = {
        (role, strategy_name): component_class
        for role, classes_by_name in get_component_registry().items()
        for strategy_name, component_class in classes_by_name.items()
    }
    sys.modules[module_name] = module = module_from_spec(source.create_spec(module_name))
    try:
        source.exec_module(module)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"{file}{_format_plugin_error(error, source.path)}; fix the plugin"
        ) from error
    PLUGIN_SOURCES[module_name] = source
    for (role, strategy_name), component_class in previous_classes.items():
        if (
            component_class.__module__ in PLUGIN_SOURCES.keys() - {module_name}
            and get_component_registry()[role][strategy_name] is not component_class
        ):
            raise InputError(
                f"{file}: {PLUGIN_SOURCES[component_class.__module__].path} also has a {role} "
                f"strategy '{strategy_name}'; "
                "rename either strategy"
            )


def _format_plugin_error(error: BaseException, path: str) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    line_labels = [f", line {frame.lineno}" for frame in frames if frame.filename == path]
    return f"{line_labels[-1] if line_labels else ''}: {type(error).__name__}: {error}"


@cache
def load_entry_point_plugins() -> None:
    """Import each module that an installed package declares in `ENTRY_POINT_GROUP`."""
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        get_component_registry()
        try:
            entry_point.load()
        except Exception as error:
            raise InputError(
                f"the installed strategies '{entry_point.value}' failed to load ({error!r}); "
                "fix or uninstall the package"
            ) from error
