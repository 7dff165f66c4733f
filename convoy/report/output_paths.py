"""The names of a report's files and directories, and helpers that create and delete them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from convoy.settings.errors import InputError

REPORT_FILENAME = "report.html"
FIGURES_DIRECTORY = "figures"
TABLES_DIRECTORY = "tables"
REPLAYS_DIRECTORY = "replays"


def remove_figure(stem: Path) -> None:
    for suffix in (".png", ".pdf"):
        stem.with_suffix(suffix).unlink(missing_ok=True)


@contextmanager
def open_output_directory(directory: Path) -> Iterator[None]:
    """Create `directory`, and convert any `OSError` in the block to an `InputError`."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(
            f"cannot write to '{error.filename or directory}': {error.strerror}. Fix the cause, or "
            "set --out to another directory. The stored runs are unaffected"
        ) from None
