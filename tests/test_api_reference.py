"""docs/api.md lists every public name, and each public function documents its parameters."""

import ast
import inspect
import pkgutil
import re
from annotationlib import Format
from pathlib import Path

import pytest

import convoy

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"
#: Read from the source, because importing a submodule also adds an attribute to `convoy`.
EXPORTED_NAMES = sorted(
    alias.asname
    for node in ast.parse(Path(convoy.__file__).read_text()).body
    if isinstance(node, ast.ImportFrom)
    for alias in node.names
    if alias.asname
)


def read_first_column_names(page_name):
    cells = re.findall(r"^\| (`.*?`) \|", (DOCS_DIRECTORY / page_name).read_text(), re.MULTILINE)
    return [name for cell in cells for name in re.findall(r"`(.+?)`", cell)]


def test_api_page_lists_exactly_the_exported_names():
    names = read_first_column_names("api.md")
    assert sorted(name for name in names if "." not in name) == EXPORTED_NAMES
    for name in names:
        if "." in name:
            assert pkgutil.resolve_name(f"convoy.{name}").__doc__


def test_protocol_page_lists_every_event_class():
    base_classes = convoy.events.Event, convoy.events.SessionEvent
    event_names = {
        name
        for name, value in inspect.getmembers(convoy.events, inspect.isclass)
        if issubclass(value, base_classes) and value not in base_classes
    }
    assert event_names == set(read_first_column_names("protocol.md"))


@pytest.mark.parametrize(
    "name", [name for name in EXPORTED_NAMES if inspect.isfunction(getattr(convoy, name))]
)
def test_public_function_documents_parameters_and_return_value(name):
    function = getattr(convoy, name)
    docstring = inspect.getdoc(function)
    signature = inspect.signature(function, annotation_format=Format.STRING)
    for parameter_name in signature.parameters:
        assert re.search(rf"^ +\**{parameter_name}:", docstring, re.MULTILINE), parameter_name
    assert signature.return_annotation == "None" or "Returns:" in docstring
