"""Preference profiles from files: GENIUS XML, GeniusWeb JSON or NegoLog JSON."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol
from unicodedata import normalize

from bs4 import UnicodeDammit

from convoy.formats import genius, geniusweb, negolog
from convoy.formats.files import read_file
from convoy.formats.negmas_yaml import reject_negmas_yaml
from convoy.formats.profile_fields import parse_json
from convoy.settings.cache import cache_by_size
from convoy.settings.domain import Domain, Profile
from convoy.settings.errors import InputError, error_context
from convoy.settings.strictness import is_strict

MAX_PROFILE_FILE_BYTES = 5_000_000

FilePath = str | os.PathLike[str]


class _Reader(Protocol):
    """The module of one format. `document` is that format's parsed file."""

    def contains_profile(self, document: Any, /) -> bool: ...

    def validate_additive(self, document: Any, /) -> None: ...

    def read_domain(self, document: Any, /) -> Domain: ...

    def read_profile(self, document: Any, domain: Domain | None, /) -> Profile: ...


def load_profile(path: FilePath, domain: FilePath | None = None) -> Profile:
    """Load a preference profile from a GENIUS XML, GeniusWeb JSON or NegoLog JSON file.

    Args:
        path: The profile file. The format is identified by content.
        domain: The domain file. A GENIUS profile requires one; a JSON profile embeds its domain.

    Returns:
        The profile, with its `domain`, `reservation`, `discount` and `utilities()`.

    Raises:
        InputError: A file is unreadable, invalid or over a limit, the utilities are not
            additive, or the profile does not match `domain`.
    """
    data = read_file(Path(path))
    check_additive_utilities(data, str(path))
    parsed_domain = None if domain is None else parse_domain(read_file(Path(domain)), str(domain))
    return parse_profile(data, str(path), parsed_domain)


@cache_by_size()
def check_additive_utilities(data: bytes, name: str) -> None:
    """Call before `parse_domain`, whose size limit would mask the error for nonlinear utilities."""
    with _open_document(data, name) as (reader, document):
        reader.validate_additive(document)


def parse_domain(data: bytes, name: str) -> Domain:
    """Return the domain in `data`, the content of the domain or profile file `name`."""
    return _parse_domain(data, name, is_strict())


def parse_profile(data: bytes, name: str, domain: Domain | None) -> Profile:
    return _parse_profile(data, name, domain, is_strict())


# `strict` is in the cache keys so that a result of relaxed checks is not reused for a new run.
@cache_by_size()
def _parse_domain(data: bytes, name: str, strict: bool) -> Domain:
    with _open_document(data, name) as (reader, document):
        return reader.read_domain(document)


@cache_by_size()
def _parse_profile(data: bytes, name: str, domain: Domain | None, strict: bool) -> Profile:
    with _open_document(data, name) as (reader, document):
        return reader.read_profile(document, domain)


def contains_profile(data: bytes, name: str) -> bool:
    """Return whether `data` contains preferences in addition to a domain."""
    with _open_document(data, name) as (reader, document):
        return reader.contains_profile(document)


def decode_text(data: bytes) -> str:
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    return normalize("NFC", text)  # an accent may be saved as a combining character


@contextmanager
def _open_document(data: bytes, name: str) -> Iterator[tuple[_Reader, Any]]:
    """Yield the reader and the parsed document, and prefix any `InputError` with `name`."""
    with error_context(name):
        if len(data) > MAX_PROFILE_FILE_BYTES:
            raise InputError(
                f"the file is over the limit of {MAX_PROFILE_FILE_BYTES // 10**6} MB; use fewer "
                "values"
            )
        text = decode_text(data)
        # JSON after a comment or a title line is parsed as JSON, so the error reports that line.
        if text.lstrip().startswith("{") or ("<" not in text and '"issue' in text):
            document = parse_json(text)
            yield negolog if negolog.matches_format(document) else geniusweb, document
        else:
            reject_negmas_yaml(text)
            yield genius, genius.parse_utility_space(text)
