"""The exception for invalid input, and helpers that format its messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

MAX_LISTED_NAMES = 30


class InputError(ValueError):
    """Raised for an invalid scenario, input file or argument.

    The message names the file or key, the problem and the fix. Non-printable characters in the
    message are escaped.
    """

    def __str__(self) -> str:
        # The message quotes user input, whose control characters a terminal would interpret.
        text = super().__str__()
        return "".join(
            character if character.isprintable() or character == "\n" else ascii(character)[1:-1]
            for character in text
        )


@contextmanager
def error_context(key: str) -> Iterator[None]:
    """Prefix `key`, a file name or scenario key, to any `InputError` raised in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def format_suggestion(unknown_name: object, known_names: Iterable[str]) -> str:
    """Return a hint for `unknown_name`: the closest of `known_names`, or else a list of them."""
    names_by_casefold = {name.casefold(): name for name in known_names}
    for closest_match in get_close_matches(str(unknown_name).casefold(), names_by_casefold, n=1):
        return f"did you mean '{names_by_casefold[closest_match]}'?"
    names = list(names_by_casefold.values())
    return (
        "use one of: "
        + ", ".join(names[:MAX_LISTED_NAMES])
        + ", …" * (len(names) > MAX_LISTED_NAMES)
    )
