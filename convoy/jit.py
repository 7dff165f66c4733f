"""Decorators that compile numeric kernels with numba, and the on-disk kernel cache.

`@jit_lazy` is for functions that other kernels call. `@jit_eager` is for functions that Python
calls: it compiles for the annotated types on import and bypasses numba's type dispatch, which would
cost four times as much as the rest of a typical call. Array arguments of an eager kernel are
therefore unchecked, and must be C-contiguous and of the annotated type.
"""

import ast
import logging
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Annotated, Any, cast, get_args, get_origin, get_type_hints

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numpy.typing import NDArray
from platformdirs import user_cache_path

Vector = Annotated[NDArray[np.float64], numba.float64[::1]]
Matrix = Annotated[NDArray[np.float64], numba.float64[:, ::1]]
Indices = Annotated[NDArray[np.int64], numba.int64[::1]]

_SCALAR_TYPES = {float: numba.float64, int: numba.int64, bool: numba.boolean}
#: Extracts import statements, so that start-up does not parse whole modules.
_IMPORT_STATEMENT = re.compile(
    rb"^[ \t]*(?:lazy )?("
    rb"from [\w.]+ import (?:\((?:[\w\s,]|#.*\n)*\)|\w+(?: as \w+)?(?:, \w+(?: as \w+)?)*|\*)"
    rb"|import \w+(?:\.\w+)*(?: as \w+)?(?:, \w+(?:\.\w+)*(?: as \w+)?)*)",
    re.MULTILINE,
)


class _RecoveringCache(FunctionCache):  # type: ignore[misc]
    """Treats a corrupt `.nbi` or `.nbc` file as a cache miss."""

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(signature, target_context)
        except Exception:  # unpickling corrupt bytes can raise any exception type
            self.flush()  # saving the recompiled kernel reads the index again
            return None


def jit_lazy[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` on the first call, for the argument types of that call."""
    return _create_dispatcher(function, _nrt=True)


def jit_inline[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` without reference counting, and force LLVM to inline it.

    `function` must not allocate an array or receive one from a callee. Inlining avoids copying the
    fields of a graph argument, which would cost as much as the computation.
    """
    return _create_dispatcher(function, _nrt=False, forceinline=True)


def jit_no_refcount[F: Callable[..., Any]](function: F) -> F:
    """Like `jit_inline`, but keep one copy of a large `function` that has several callers.

    numba would otherwise inherit `forceinline` from the first kernel that calls `function`.
    """
    return _create_dispatcher(function, _nrt=False, forceinline=False)


def jit_ir_inline[F: Callable[..., Any]](function: F) -> F:
    """Inline `function` into calling kernels at the numba IR level, with no separate compilation.

    This saves compile time, because compiling even a short kernel recompiles all of its callees.
    """
    return _create_dispatcher(function, inline="always")


def _create_dispatcher[F: Callable[..., Any]](function: F, **options: bool | str) -> F:
    # numba reads `CACHE_DIR` at decoration time. Restore it for the kernels of other libraries.
    previous_cache_directory = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_get_cache_root() / _compute_cache_key(function.__module__))
    try:
        dispatcher = numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function)
        dispatcher._cache = _RecoveringCache(function)  # `cache=True` assigns a FunctionCache
        return cast(F, dispatcher)
    finally:
        numba.config.CACHE_DIR = previous_cache_directory


def jit_eager[F: Callable[..., Any]](function: F) -> F:
    """Compile a function or lazy kernel for its annotated types, and return the entry point."""
    _log_if_uncached(function.__module__)
    dispatcher: Any = function if isinstance(function, Dispatcher) else jit_lazy(function)
    hints = get_type_hints(dispatcher.py_func, include_extras=True)
    signature = tuple(
        _convert_to_numba_type(hint) for name, hint in hints.items() if name != "return"
    )
    return cast(F, dispatcher.compile(signature))


def jit_eager_no_refcount[F: Callable[..., Any]](function: F) -> F:
    """Like `jit_eager`, but without reference counting. The limits of `jit_inline` apply."""
    return jit_eager(jit_no_refcount(function))


def _convert_to_numba_type(hint: Any) -> Any:
    if hint in _SCALAR_TYPES:
        return _SCALAR_TYPES[hint]
    if get_origin(hint) is Annotated:
        return hint.__metadata__[0]
    if get_origin(hint) is tuple:
        return numba.types.BaseTuple.from_types(
            [_convert_to_numba_type(item) for item in get_args(hint)]
        )
    fields = get_type_hints(hint, include_extras=True).values()
    return numba.types.BaseTuple.from_types(
        [_convert_to_numba_type(field) for field in fields], hint
    )


@cache
def _get_cache_root() -> Path:
    """Return a writable directory outside the installation, which may be read-only."""
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("convoy"))
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        return Path(_get_temporary_directory().name)
    return root


@cache
def _get_temporary_directory() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="convoy-")


@cache
def _compute_cache_key(module_name: str) -> str:
    """Return the cache key of `module_name`: a hash of its source and its transitive imports.

    numba checks only the file that defines a kernel, but also compiles in the constants, kernels
    and NamedTuple layouts of other modules.
    """
    digest = blake2b(digest_size=8)
    digest.update(f"{module_name} {sys.version} {numba.__version__} {np.__version__}".encode())
    for path in sorted(_find_dependencies(Path(str(sys.modules[module_name].__file__)))):
        digest.update(os.fsencode(path) + blake2b(_read_source(path)).digest())
    return digest.hexdigest()


def _find_dependencies(source_path: Path) -> set[Path]:
    """Return `source_path` and the first-party files that it imports, directly or transitively.

    Only source text is read, so lazy imports are included and stay unresolved.
    """
    dependencies: set[Path] = set()
    pending = [source_path]
    while pending:
        if (path := pending.pop()) not in dependencies:
            dependencies.add(path)
            pending += _find_direct_imports(path)
    return dependencies


@cache
def _read_source(path: Path) -> bytes:
    return path.read_bytes()


@cache
def _find_direct_imports(source_path: Path) -> frozenset[Path]:
    """Return the files that `source_path` imports from convoy or from its own top-level package."""
    source_root = next(path for path in source_path.parents if not (path / "__init__.py").exists())
    source_package = source_path.relative_to(source_root).parts[0]
    package_roots = {source_package: source_root, "convoy": Path(__file__).parents[1]}
    paths = set()
    for level, module_name, attribute in _parse_imports(_read_source(source_path)):
        package = module_name.partition(".")[0]
        root = source_path.parents[level - 1] if level else package_roots.get(package)
        if root and (module_path := _find_module(root, module_name)):
            # In `from package import name`, `name` is either a submodule or an attribute.
            is_package = module_path.name == "__init__.py"
            submodule = is_package and attribute and _find_module(module_path.parent, attribute)
            paths.add(submodule or module_path)
    return frozenset(paths)


def _parse_imports(source: bytes) -> Iterator[tuple[int, str, str | None]]:
    """Yield the relative import level, the module name and the imported attribute, if any."""
    for statement in _IMPORT_STATEMENT.findall(source):
        try:
            (node,) = ast.parse(statement).body
        except SyntaxError:  # a line of a docstring
            continue
        if isinstance(node, ast.ImportFrom):
            yield from ((node.level, node.module or "", alias.name) for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from ((0, alias.name, None) for alias in node.names)


@cache
def _find_module(root: Path, module_name: str) -> Path | None:
    stem = root.joinpath(*module_name.split("."))
    return next(filter(Path.is_file, (stem / "__init__.py", stem.with_suffix(".py"))), None)


def _log_if_uncached(module_name: str) -> None:
    if not any((_get_cache_root() / _compute_cache_key(module_name)).glob("*/*.nbi")):
        _log_compilation_once()


@cache
def _log_compilation_once() -> None:
    logging.getLogger("convoy").warning("Compiling numeric code. This happens only the first time.")
