"""Selects the defaults with which a stored scenario ran, so that its runs are rebuilt unchanged."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_stored_format: ContextVar[int | None] = ContextVar("stored_format", default=None)


def uses_format_1_defaults() -> bool:
    return _stored_format.get() == 1


@contextmanager
def use_stored_defaults(format_version: int) -> Iterator[None]:
    """Load scenarios within the block with the defaults of that results format."""
    with _stored_format.set(format_version):
        yield
