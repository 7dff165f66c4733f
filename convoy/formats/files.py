"""Reads input files, with a size limit."""

import glob
from pathlib import Path

from convoy.settings.errors import InputError, format_suggestion

MAX_INPUT_FILE_BYTES = 50_000_000


def read_file(path: Path, max_bytes: int = MAX_INPUT_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except FileNotFoundError:
        sibling_names = [sibling.name for sibling in path.parent.glob("*")]
        suggestion = format_suggestion(path.name, sibling_names)
        hint = suggestion if suggestion.startswith("did") else "check the path"
        raise InputError(f"there is no file '{path}'; {hint}") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"cannot read '{path}' ({reason}); specify a readable file") from None
    if len(data) > max_bytes:
        raise InputError(
            f"'{path}' is over the limit of {max_bytes // 10**6} MB; use a smaller file"
        )
    return data


def read_sidecar(path: Path, max_bytes: int = MAX_INPUT_FILE_BYTES) -> bytes:
    """Return the content of `path`, matching its name in any letter case, or b"" if absent.

    Raises:
        InputError: The file is unreadable or over `max_bytes` bytes, or several names match.
    """
    matches = sorted(path.parent.glob(glob.escape(path.name), case_sensitive=False))
    matches = [match for match in matches if match.stem == path.stem] or matches
    if len(matches) > 1:
        raise InputError(f"both '{matches[0]}' and '{matches[1]}' exist; remove either file")
    return read_file(matches[0], max_bytes) if matches else b""
