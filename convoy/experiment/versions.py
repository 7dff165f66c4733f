"""Identifies the simulation code and libraries, so that results of two versions never mix."""

from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from platform import python_version

from convoy.settings.version import VERSION

_LIBRARIES = ("mesa", "numba", "numpy", "scipy", "shapely", "pyproj", "pyogrio")
#: The packages that only store, analyze or display rows.
_NON_SIMULATION_PACKAGES = ("app", "cli", "experiment", "report", "studies")


def list_simulation_files() -> list[Path]:
    """Return the source and weight files that affect results, in a platform-independent order."""
    root = Path(__file__).parents[1]
    paths = (*root.rglob("*.py"), *root.rglob("*.npz"))
    return [
        root.joinpath(*segments)
        for segments in sorted(path.relative_to(root).parts for path in paths)
        if segments[0] not in _NON_SIMULATION_PACKAGES
    ]


@cache
def get_engine_versions() -> dict[str, str]:
    """Return the versions that results depend on, apart from the scenario and user code."""
    return {
        "convoy": VERSION,
        "convoy's code": hash_contents(path.read_bytes() for path in list_simulation_files()),
        "Python": python_version().rpartition(".")[0],
        **{library: version(library) for library in _LIBRARIES},
    }


def hash_contents(contents: Iterable[bytes]) -> str:
    """Return a SHA-256 digest that ignores line endings, which Git converts between systems."""
    digests = (sha256(content.replace(b"\r\n", b"\n")).digest() for content in contents)
    return sha256(b"".join(digests)).hexdigest()
