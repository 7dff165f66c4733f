"""Escapes and truncates user-supplied text for display."""

import re

#: Control characters, line separators and bidirectional formatting characters.
_CONTROL_CHARACTER_PATTERN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def escape_control_characters(text: str) -> str:
    """Return `text` as one line that contains no terminal control sequence."""
    return _CONTROL_CHARACTER_PATTERN.sub(
        lambda match: match[0].encode("unicode_escape").decode(), text
    )


def truncate_middle(text: str, max_length: int) -> str:
    """Replace the middle of a long `text` with `…`, because names usually differ at an end."""
    if len(text) <= max_length:
        return text
    suffix_length = (max_length - 1) // 2
    return f"{text[: max_length - 1 - suffix_length]}…{text[-suffix_length:]}"
