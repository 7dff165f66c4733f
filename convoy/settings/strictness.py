"""Checks on profiles that apply to new runs, but not to the inputs of stored results.

A format-1 results directory may hold a profile that fails them, and must still open and replay.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from convoy.settings.errors import InputError

_strict = ContextVar("strict", default=True)


def is_strict() -> bool:
    return _strict.get()


def raise_if_strict(message: str) -> None:
    """Raise `InputError(message)`, except inside `relax_profile_checks`."""
    if is_strict():
        raise InputError(message)


@contextmanager
def relax_profile_checks() -> Iterator[None]:
    """Read profiles as they were read when format-1 results were stored."""
    with _strict.set(False):
        yield
