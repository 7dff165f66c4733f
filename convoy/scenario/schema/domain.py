"""The `[domain]` table: the pie, files, inline issues, or a generated domain."""

from collections.abc import Hashable
from functools import cache
from typing import Annotated, Any
from weakref import WeakKeyDictionary

from pydantic import BeforeValidator, Field

from convoy.scenario.input_files import InputFiles
from convoy.scenario.validation import Boolean, Integer, NonNegativeNumber, SchemaModel
from convoy.settings.components import format_value
from convoy.settings.domain import (
    MAX_OUTCOME_COUNT,
    Domain,
    Issue,
    Profile,
    build_pie_profiles,
    validate_bounds,
)
from convoy.settings.errors import InputError, error_context, format_suggestion
from convoy.settings.profile_validation import build_profile
from convoy.settings.strictness import raise_if_strict
lazy from convoy.domain.generator import generate_domain
lazy from convoy.formats.profiles import check_additive_utilities, parse_domain, parse_profile


def _convert_number_to_text(value: Any) -> Any:
    return format_value(value) if isinstance(value, int | float) else value


RangeBound = Annotated[Integer, Field(ge=-(10**12), le=10**12)]


class IssueSchema(SchemaModel):
    values: list[Annotated[str, BeforeValidator(_convert_number_to_text)]] | None = None
    range: tuple[RangeBound, RangeBound] | None = None
    #: Negotiator name -> weight.
    weights: dict[str, NonNegativeNumber] | None = None
    evaluations: dict[str, list[NonNegativeNumber]]


class DomainGeneratorSchema(SchemaModel):
    size: Annotated[Integer, Field(ge=2, le=MAX_OUTCOME_COUNT)]
    opposition: Annotated[NonNegativeNumber, Field(le=1)] = 0.3
    seed: Annotated[Integer, Field(ge=0, lt=2**63)] = 0


class DomainSchema(SchemaModel):
    #: The value of the result column `domain`, if the table is swept.
    name: str | None = None
    #: `expand_domain_directory` replaces a table that has these three keys.
    directory: str | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    file: str | None = None
    profiles: tuple[str, str] | None = None
    pie: Boolean = False
    issues: dict[str, IssueSchema] | None = None
    generate: DomainGeneratorSchema | None = None
    #: Lets a profile with preference uncertainty run with its true utilities.
    full_information: Boolean = False


_get_pie_profiles = cache(build_pie_profiles)
#: A profile cache per scenario being loaded, shared by the scenario's sweep points. A domain is
#: read or generated once even if the sweep exceeds the process-wide caches.
_loaded_profiles: WeakKeyDictionary[InputFiles, dict[Hashable, tuple[Profile, Profile]]] = (
    WeakKeyDictionary()
)


def build_profiles(
    table: DomainSchema, names: list[str], files: InputFiles
) -> tuple[Profile, Profile]:
    """Return the profiles of the two negotiators in `names`, in that order."""
    if table.directory is not None or table.include or table.exclude:
        raise InputError(
            "domain: directory, include and exclude cannot be swept, and the last two need "
            "directory; set domain.directory outside [sweep]"
        )
    domain_sources = [table.pie, table.file or table.profiles, table.issues, table.generate]
    if sum(map(bool, domain_sources)) != 1:
        raise InputError(
            "domain: set exactly one of pie = true, file with profiles, directory, issues, generate"
        )
    if table.pie:
        return _get_pie_profiles()
    if table.issues:
        return _build_inline_profiles(table.issues, names)
    profile_cache = _loaded_profiles.setdefault(files, {})
    key = table.generate, table.file, table.profiles, table.full_information
    if key not in profile_cache:
        profile_cache[key] = _load_profiles(table, files)
    return profile_cache[key]


def _load_profiles(table: DomainSchema, files: InputFiles) -> tuple[Profile, Profile]:
    if table.generate:
        with error_context("domain.generate"):
            return generate_domain(**table.generate.model_dump())
    if table.profiles is None:
        raise InputError(
            "domain.profiles: the key is missing; list a file for each negotiator, in order"
        )
    profiles = _read_profiles(table.file, *table.profiles, files)
    for name, profile in zip(table.profiles, profiles, strict=True):
        if profile.uncertain and not table.full_information:
            raise_if_strict(
                f"domain.profiles: {name}: the profile has preference uncertainty "
                '(type="UNCERTAIN"), '
                "which is not simulated; set domain.full_information = true to use the profile's "
                "true utilities"
            )
    return profiles


def _read_profiles(
    file: str | None, first_name: str, second_name: str, files: InputFiles
) -> tuple[Profile, Profile]:
    with error_context("domain.profiles"):
        for name in (first_name, second_name):
            check_additive_utilities(files.read_bytes(name), name)
    with error_context("domain.file"):
        domain = parse_domain(files.read_bytes(file), file) if file else None
    with error_context("domain.profiles"):
        first_profile = parse_profile(files.read_bytes(first_name), first_name, domain)
        return first_profile, parse_profile(
            files.read_bytes(second_name), second_name, first_profile.domain
        )


def _build_inline_profiles(
    tables: dict[str, IssueSchema], names: list[str]
) -> tuple[Profile, Profile]:
    has_weights = any(table.weights is not None for table in tables.values())
    issues = []
    for name, table in tables.items():
        with error_context(f"domain.issues.{name}"):
            issues.append(Issue(name, _parse_issue_values(table)))
            _validate_negotiator_names("evaluations", table.evaluations, names)
            if has_weights:
                _validate_negotiator_names("weights", table.weights or {}, names)
    with error_context("domain.issues"):
        domain = Domain("typed", tuple(issues))
    return _build_inline_profile(domain, tables, names[0]), _build_inline_profile(
        domain, tables, names[1]
    )


def _parse_issue_values(table: IssueSchema) -> tuple[str, ...] | range:
    if table.range is not None and table.values is None:
        with error_context("range"):
            validate_bounds(lowest=table.range[0], highest=table.range[1])
        return range(table.range[0], table.range[1] + 1)
    if table.range is not None or table.values is None:
        raise InputError('give either values = ["a", "b"] or range = [lowest, highest]')
    return tuple(table.values)


def _validate_negotiator_names(key: str, values_by_name: dict[str, Any], names: list[str]) -> None:
    for name in values_by_name:
        if name not in names:
            raise InputError(
                f"{key}.{name}: there is no such negotiator; {format_suggestion(name, names)}"
            )
    for name in names:
        if name not in values_by_name:
            raise InputError(f"{key}.{name}: the key is missing; add the key")


def _build_inline_profile(domain: Domain, tables: dict[str, IssueSchema], name: str) -> Profile:
    weights = [table.weights[name] if table.weights else 1.0 for table in tables.values()]
    total_weight = sum(weights) or 1.0
    scores = []
    for issue, weight in zip(domain.issues, weights, strict=True):
        with error_context(f"domain.issues.{issue.name}.evaluations.{name}"):
            scores.append(
                (
                    weight / total_weight,
                    _normalize_evaluations(issue, tables[issue.name].evaluations[name]),
                )
            )
    with error_context(f"domain.issues: {name}'s profile"):
        return build_profile(domain, scores)


def _normalize_evaluations(issue: Issue, evaluations: list[float]) -> list[float]:
    value_count = len(issue.values)
    if isinstance(issue.values, range) and len(evaluations) == 2:
        low, high = evaluations
        evaluations = [
            low + (high - low) * step / max(value_count - 1, 1) for step in range(value_count)
        ]
    if len(evaluations) != value_count:
        bounds_hint = ", or one for each bound" if isinstance(issue.values, range) else ""
        raise InputError(
            f"there are {len(evaluations)} evaluations; give one for each of the {value_count} "
            f"values{bounds_hint}"
        )
    max_evaluation = max(evaluations) or 1.0
    return [value / max_evaluation for value in evaluations]
