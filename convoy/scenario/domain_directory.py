"""Expands `domain.directory` into a sweep over the `domain` table.

The expanded sweep is part of the scenario document, so stored results need no directory listing.
"""

import json
import logging
from pathlib import PurePosixPath
from typing import Any

from convoy.scenario.input_files import InputFiles
from convoy.scenario.schema.domain import DomainSchema
from convoy.scenario.validation import SchemaError, validate_schema
from convoy.settings.errors import InputError, error_context
lazy from convoy.formats.scenario_directory import DirectoryListing, list_scenarios

#: The sweep key and result column that hold a scenario's name.
DOMAIN_KEY = "domain"
MAX_LISTED_PATH_COUNT = 10
_DIRECTORY_KEYS = frozenset({"directory", "include", "exclude"})

logger = logging.getLogger("convoy")


def has_domain_directory(document: dict[str, Any]) -> bool:
    return isinstance(table := document.get(DOMAIN_KEY), dict) and "directory" in table


def expand_domain_directory(document: dict[str, Any], files: InputFiles) -> dict[str, Any]:
    """Return `document` with a swept `domain` table for each scenario in `domain.directory`."""
    sweep = document.get("sweep", {})
    is_expanded = files.stored_contents is not None and DOMAIN_KEY in sweep
    if is_expanded or not has_domain_directory(document):
        return document
    table = _validate_directory_table(document[DOMAIN_KEY], sweep)
    assert table.directory is not None
    directory = PurePosixPath(table.directory.replace("\\", "/"))
    with error_context("domain.directory"):
        if files.stored_contents is not None:
            raise InputError("a loaded scenario has only its stored files; load the file again")
        listing = list_scenarios(
            files.base_directory / directory, table.include, table.exclude, table.full_information
        )
        _validate_listing(listing, table)
    _log_omitted_files(listing)
    shared_keys = {"full_information": True} if table.full_information else {}
    domain_tables = [
        {"name": name}
        | ({"file": str(directory / domain_file)} if domain_file else {})
        | {"profiles": [str(directory / path) for path in profile_files]}
        | shared_keys
        for name, domain_file, profile_files in listing.scenarios
    ]
    return document | {"sweep": {DOMAIN_KEY: domain_tables} | sweep}


def _validate_directory_table(content: dict[str, Any], sweep: dict[str, Any]) -> DomainSchema:
    try:
        table = validate_schema(DomainSchema, content)
    except SchemaError as error:
        raise SchemaError([DOMAIN_KEY, *error.path], error.reason) from None
    if not table.directory:
        raise InputError("domain.directory: the path is empty; give a directory")
    for key in sorted(content.keys() - _DIRECTORY_KEYS - {"full_information"}):
        raise InputError(f"domain.{key}: domain.directory is also set; remove either key")
    for key in sweep:
        if key.partition(".")[0] == DOMAIN_KEY:
            raise InputError(
                f"sweep.{key}: domain.directory already sweeps the domain; remove the key, and "
                "select subdirectories with domain.include"
            )
    return table


def _validate_listing(listing: DirectoryListing, table: DomainSchema) -> None:
    if listing.errors:
        lines = [
            reason
            if reason.startswith((f"{path}:", f"{path}/")) or path == "."
            else f"{path}: {reason}"
            for path, reason in listing.errors.items()
        ]
        if (omitted_count := len(lines) - MAX_LISTED_PATH_COUNT) > 0:
            lines[MAX_LISTED_PATH_COUNT:] = [f"… and {omitted_count:,} more"]
        message = "\n  ".join([f"'{table.directory}' has scenarios that cannot be run:", *lines])
        if listing.scenarios:
            patterns = json.dumps([*table.exclude, *listing.errors], ensure_ascii=False)
            message += f"\nTo run the others, add this to [domain]:\nexclude = {patterns}"
        raise InputError(message)
    if not listing.scenarios:
        raise InputError(
            f"'{table.directory}' has no scenario; expected directories that each contain two "
            "or more GENIUS XML, GeniusWeb JSON or NegoLog JSON profiles"
        )


def _log_omitted_files(listing: DirectoryListing) -> None:
    if listing.duplicates:
        logger.warning(
            "domain.directory: omitted as copies of other profiles or directories: %s",
            _format_paths(list(listing.duplicates)),
        )
    if listing.unrelated_files:
        names = dict.fromkeys(PurePosixPath(path).name for path in listing.unrelated_files)
        logger.warning(
            "domain.directory: ignored, because they are neither domains nor profiles: %s",
            _format_paths(list(names)),
        )


def _format_paths(paths: list[str]) -> str:
    text = ", ".join(map(repr, paths[:MAX_LISTED_PATH_COUNT]))
    omitted_count = len(paths) - MAX_LISTED_PATH_COUNT
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text
