"""The kernel cache's keys, and its recovery from corrupt files."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

from convoy import jit

PACKAGE_DIRECTORY = Path(jit.__file__).parent
SOURCES = {
    "__init__.py": "",
    "base.py": "SCALE = 2\n",
    "constants.py": '"""A docstring.\n\nimport and export\n"""\nfrom .base import SCALE\n',
    "deferred.py": "OFFSET = 1\n",
    "unrelated.py": "TITLE = 'report'\n",
    "layout.py": (
        "from typing import NamedTuple\n\nclass Pair(NamedTuple):\n    a: int\n    b: int\n"
    ),
    "kernels.py": (
        "from convoy.jit import jit_lazy\n"
        "from example import constants\n"
        "from example.layout import (  # a comment (with parentheses)\n    Pair,\n)\n"
        "lazy from example.deferred import OFFSET\n\n"
        "ADDEND = OFFSET\n\n"
        "@jit_lazy\ndef compute_value(x):\n    return constants.SCALE * Pair(x, 0).a + ADDEND\n"
    ),
}


@pytest.fixture
def example_package(tmp_path):
    (tmp_path / "example").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / "example" / name).write_text(source)
    return tmp_path / "example"


def call_kernel(example_package):
    """Return `compute_value(10)` and its number of cache hits, from a new process."""
    script = (
        "from example.kernels import compute_value\n"
        "print(compute_value(10), len(compute_value.stats.cache_hits))"
    )
    environment = os.environ | {
        "NUMBA_CACHE_DIR": str(example_package.parent / "cache"),
        "PYTHONPATH": os.pathsep.join([str(example_package.parent), str(PACKAGE_DIRECTORY.parent)]),
    }
    output = subprocess.check_output([sys.executable, "-B", "-c", script], env=environment)
    return tuple(map(int, output.split()))


def test_kernel_cache_is_invalidated_only_by_imported_modules(example_package):
    assert call_kernel(example_package) == (21, 0)
    for name, old_text, new_text, expected in [
        ("unrelated.py", "report", "summary", (21, 1)),
        ("base.py", "2", "3", (31, 0)),
        ("deferred.py", "1", "5", (35, 0)),
        ("layout.py", "a: int\n    b", "b: int\n    a", (5, 0)),
    ]:
        (example_package / name).write_text(SOURCES[name].replace(old_text, new_text))
        assert call_kernel(example_package) == expected, name


def test_kernel_cache_recovers_from_truncated_files(example_package):
    call_kernel(example_package)
    for suffix, fraction in ("nbi", 0), ("nbi", 0.5), ("nbc", 0), ("nbc", 0.5):
        (path,) = example_package.parent.rglob(f"*.{suffix}")
        os.truncate(path, int(path.stat().st_size * fraction))
        assert call_kernel(example_package) == (21, 0)
    assert call_kernel(example_package) == (21, 1)


@pytest.mark.parametrize(
    ("module", "dependency"),
    [
        ("bilateral/adaptive/trend_features.py", "bilateral/adaptive/offer_history.py"),
        ("spatial/opponent_model/clustering.py", "spatial/offer_search.py"),
    ],
)
def test_find_dependencies_includes_constants_and_excludes_the_report(module, dependency):
    dependencies = jit._find_dependencies(PACKAGE_DIRECTORY / module)
    assert {PACKAGE_DIRECTORY / dependency, PACKAGE_DIRECTORY / "jit.py"} <= dependencies
    assert not [path for path in dependencies if path.is_relative_to(PACKAGE_DIRECTORY / "report")]


def test_parse_imports_finds_every_import_that_the_full_parser_finds():
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        source, expected = path.read_bytes(), set()
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ImportFrom):
                expected |= {(node.level, node.module or "", alias.name) for alias in node.names}
            elif isinstance(node, ast.Import):
                expected |= {(0, alias.name, None) for alias in node.names}
        assert expected <= set(jit._parse_imports(source)), path
