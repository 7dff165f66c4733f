"""Finds the negotiation scenarios in a tree of GENIUS, GeniusWeb or NegoLog directories."""

import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import chain, combinations
from pathlib import Path, PurePosixPath
from typing import NamedTuple, NoReturn
from unicodedata import normalize

from convoy.formats.files import read_file
from convoy.formats.negmas_yaml import reject_negmas_yaml
from convoy.formats.profiles import (
    check_additive_utilities,
    contains_profile,
    decode_text,
    parse_domain,
    parse_profile,
)
from convoy.settings.domain import Profile
from convoy.settings.errors import InputError, error_context, format_suggestion

MAX_DIRECTORY_ENTRY_COUNT = 100_000
MAX_PROFILES_PER_DIRECTORY = 100
#: GENIUS ships UNCERTAIN copies of profiles, with weights that are rounded differently.
COPY_SCORE_TOLERANCE = 0.002
#: Text that occurs in every domain or profile file, including one of an unsupported type.
_DOCUMENT_MARKER = re.compile(
    r'<(?:utility_space|negotiation_template)|"(?:issuesValues|issueWeights|reservationValue)"',
    re.IGNORECASE,
)
_DOCUMENT_SUFFIXES, _YAML_SUFFIXES = (".xml", ".json"), (".yaml", ".yml")


class FoundScenario(NamedTuple):
    """A pair of profiles. Paths are relative to the searched directory."""

    name: str
    domain_file: str | None
    profile_files: tuple[str, str]


@dataclass
class DirectoryListing:
    scenarios: list[FoundScenario] = field(default_factory=list)
    #: The path of each file or directory that cannot be run -> the reason.
    errors: dict[str, str] = field(default_factory=dict)
    #: The path of each omitted profile or directory -> the path that it duplicates.
    duplicates: dict[str, str] = field(default_factory=dict)
    #: The XML and JSON files that are neither a domain nor a profile.
    unrelated_files: list[str] = field(default_factory=list)


def list_scenarios(
    root: Path, include: Sequence[str], exclude: Sequence[str], full_information: bool
) -> DirectoryListing:
    """Search `root` recursively. A scenario's domain and profiles share one directory.

    `include` and `exclude` are glob patterns of relative paths, and a pattern that matches a
    directory applies to all of its content. `include` selects directories only.
    """
    listing = DirectoryListing()
    files_by_directory = dict(_walk_directories(root, listing))
    directories = list(files_by_directory)
    _validate_patterns("include", include, directories)
    _validate_patterns("exclude", exclude, [*directories, *chain(*files_by_directory.values())])
    for directory, paths in files_by_directory.items():
        if include and not _matches_any(directory, include):
            continue
        paths = [path for path in paths if not _matches_any(path, exclude)]
        try:
            name = normalize("NFC", directory if directory != "." else root.resolve().name)
            _add_scenarios(listing, root, name, paths, full_information)
        except InputError as error:
            listing.errors[directory] = str(error)
    return listing


def _walk_directories(root: Path, listing: DirectoryListing) -> Iterator[tuple[str, list[str]]]:
    """Yield each visible directory with its files, as relative paths in natural order."""

    def raise_input_error(error: OSError) -> NoReturn:
        raise InputError(f"cannot read '{error.filename}' ({error.strerror}); check the path")

    visited: dict[Path, str] = {}
    entry_count = 0
    for directory, subdirectories, names in root.walk(True, raise_input_error, True):
        if (entry_count := entry_count + 1 + len(names)) > MAX_DIRECTORY_ENTRY_COUNT:
            raise InputError(
                f"'{root}' is over the limit of {MAX_DIRECTORY_ENTRY_COUNT:,} entries; "
                "specify a subdirectory"
            )
        path = PurePosixPath(directory.relative_to(root).as_posix())
        if (original := visited.setdefault(directory.resolve(), str(path))) != str(path):
            listing.duplicates[str(path)] = original  # a symbolic link
            subdirectories.clear()
            continue
        subdirectories[:] = _sort_visible_names(subdirectories)
        yield str(path), [str(path / name) for name in _sort_visible_names(names)]


def _sort_visible_names(names: list[str]) -> list[str]:
    """Sort `util2` before `util10`. Hidden names include the `._` metadata files of macOS."""

    def get_sort_key(name: str) -> tuple[str, str]:
        return re.sub(r"\d+", lambda match: match[0].zfill(20), name.casefold()), name

    return sorted((name for name in names if not name.startswith(".")), key=get_sort_key)


def _normalize_path(path: str) -> PurePosixPath:
    return PurePosixPath(normalize("NFC", path).replace("\\", "/").casefold())


def _matches_any(path: str, patterns: Sequence[str]) -> bool:
    normalized_path = _normalize_path(path)
    return any(
        candidate == pattern or fnmatchcase(str(candidate), str(pattern))
        for pattern in map(_normalize_path, patterns)
        for candidate in (normalized_path, *normalized_path.parents)
    )


def _validate_patterns(key: str, patterns: Sequence[str], paths: list[str]) -> None:
    for pattern in patterns:
        if not any(_matches_any(path, [pattern]) for path in paths):
            raise InputError(
                f"the {key} pattern '{pattern}' matches no path; "
                + format_suggestion(pattern, paths)
            )


def _add_scenarios(
    listing: DirectoryListing, root: Path, name: str, paths: list[str], full_information: bool
) -> None:
    """Add a scenario for each pair of profiles among `paths`, the files of one directory."""
    documents = _read_documents(listing, root, paths)
    if not documents:
        return
    for path, data in documents.items():
        check_additive_utilities(data, path)
    domain_files = [path for path, data in documents.items() if not contains_profile(data, path)]
    if len(domain_files) > 1:
        raise InputError(
            f"both '{domain_files[0]}' and '{domain_files[1]}' are domain files; "
            "give each scenario its own directory"
        )
    domain_file = next(iter(domain_files), None)
    domain = parse_domain(documents.pop(domain_file), domain_file) if domain_file else None
    if len(documents) > MAX_PROFILES_PER_DIRECTORY:
        raise InputError(f"there are over {MAX_PROFILES_PER_DIRECTORY} profiles; remove profiles")
    profiles, errors = {}, {}
    for path, data in documents.items():
        try:
            profiles[path] = parse_profile(data, path, domain)
            domain = profiles[path].domain
        except InputError as error:
            errors[path] = str(error)
    _remove_duplicates(listing, profiles)
    if not full_information:
        for path in [path for path, profile in profiles.items() if profile.uncertain]:
            del profiles[path]
            errors[path] = (
                f'{path}: the profile has preference uncertainty (type="UNCERTAIN"); '
                "set domain.full_information = true to use its true utilities"
            )
    if len(profiles) < 2:
        reason = f"a scenario needs 2 profiles, but has {len(profiles)}"
        if unrelated_files := sorted(set(paths).intersection(listing.unrelated_files)):
            reason += f"; neither a domain nor a profile: {', '.join(unrelated_files)}"
        raise InputError(next(iter(errors.values()), reason))
    listing.errors |= errors
    for pair in combinations(profiles, 2):
        stems = (normalize("NFC", PurePosixPath(path).stem) for path in pair)
        suffix = ":" + "+".join(stems) if len(profiles) > 2 else ""
        listing.scenarios.append(FoundScenario(name + suffix, domain_file, pair))


def _read_documents(listing: DirectoryListing, root: Path, paths: list[str]) -> dict[str, bytes]:
    """Return the content of each domain or profile file."""
    documents = {}
    for path in paths:
        if path.casefold().endswith(_DOCUMENT_SUFFIXES):
            if _DOCUMENT_MARKER.search(decode_text(data := read_file(root / path))):
                documents[path] = data
            else:
                listing.unrelated_files.append(path)
    for path in () if documents else paths:
        if path.casefold().endswith(_YAML_SUFFIXES):
            with error_context(path):
                reject_negmas_yaml(decode_text(read_file(root / path)))
    return documents


def _remove_duplicates(listing: DirectoryListing, profiles: dict[str, Profile]) -> None:
    """Remove copies, which would be paired with their originals, while 2 profiles remain."""
    # An original is not UNCERTAIN, and has a shorter name than a file manager's copy.
    originals: list[str] = []
    for path in sorted(profiles, key=lambda path: (profiles[path].uncertain, len(path))):
        matches = (other for other in originals if _is_copy(profiles[path], profiles[other]))
        if len(profiles) > 2 and (original := next(matches, None)):
            listing.duplicates[path] = original
            del profiles[path]
        else:
            originals.append(path)


def _is_copy(profile: Profile, original: Profile) -> bool:
    if not profile.uncertain:
        return profile == original
    scores = (array("d", b"".join(item.packed_scores)) for item in (profile, original))
    return all(
        abs(first - second) <= COPY_SCORE_TOLERANCE for first, second in zip(*scores, strict=True)
    )
