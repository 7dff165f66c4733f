"""Loads a scenario, and validates every sweep point before any run starts."""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from convoy.scenario.default_turn import compute_turn_basis
from convoy.scenario.document import normalize_document, read_document
from convoy.scenario.domain_directory import (
    DOMAIN_KEY,
    expand_domain_directory,
    has_domain_directory,
)
from convoy.scenario.input_files import InputFiles
from convoy.scenario.schema.negotiators import build_negotiation_game_settings
from convoy.scenario.schema.root import (
    MAX_RUN_COUNT,
    ScenarioSchema,
    build_sweep_columns,
    format_sweep_label,
    get_swept_value,
    reuse_validated_sections,
)
from convoy.scenario.schema.travellers import TurnBasis, build_spatial_game_settings
from convoy.scenario.sweep import (
    apply_dotted_keys,
    compute_point_id,
    flatten_sweep,
    split_key,
)
from convoy.scenario.tournament import (
    assign_roles,
    build_tournament_sweep,
    generate_sweep_combinations,
)
from convoy.scenario.validation import validate_schema
from convoy.settings.errors import InputError, error_context, format_suggestion
from convoy.settings.games import ChannelSettings
from convoy.settings.gc_tuning import raise_gc_threshold
from convoy.settings.scenario import ColumnType, Scenario, SweepPoint

ScenarioSource = Scenario | Mapping[str, Any] | str | os.PathLike[str]

MAX_DELAY_TURNS = 10_000


def list_builtin_scenarios() -> dict[str, Path]:
    """Return name -> path. A wheel has the files in the package, a checkout in its root."""
    package_directory = Path(__file__).parents[1]
    directory = package_directory / "scenarios"
    if not directory.is_dir():
        directory = package_directory.parent / "scenarios"
    return {path.stem: path for path in sorted(directory.glob("*.toml"))}


def load_scenario(
    source: ScenarioSource,
    overrides: Mapping[str, Any] | None = None,
    *,
    inputs: Mapping[str, bytes] | None = None,
    origin: str = "scenario",
    stored_turns: Sequence[float | None] | None = None,
) -> Scenario:
    """Load and validate a scenario, and expand its sweep.

    Args:
        source: The path of a TOML file, the name of a built-in scenario, a dict with the content
            of a scenario file, or a loaded `Scenario`.
        overrides: Dotted key -> value. Each key is set, and removed from the sweep. A key
            `sweep.KEY` sets the list of values of `KEY` instead.
        inputs: File name -> content, used instead of reading the map, domain and profile files.
        origin: The name of a dict `source` in error messages.
        stored_turns: The `turn` of each sweep point, as recorded in a manifest. A point with
            `None` derives the default from that point's values.

    Returns:
        The scenario, with its sweep points and the content of its input files.

    Raises:
        InputError: A file is unreadable or over a limit, or a key or value is invalid at any
            sweep point.
    """
    if isinstance(source, Scenario):
        if not overrides:
            return source
        return load_scenario(source.document, overrides, inputs=source.inputs, origin=source.origin)
    path = None if isinstance(source, Mapping) else _resolve_scenario_path(source)
    origin = str(source) if path else origin
    with error_context(origin), raise_gc_threshold():
        document = _apply_overrides(
            normalize_document(read_document(path) if path else source),
            normalize_document(overrides or {}),
        )
        files = InputFiles(path.parent if path else Path(), inputs)
        document = expand_domain_directory(document, files)
        sweep_values = build_tournament_sweep(document) | document.get("sweep", {})
        # All points are validated before any input file is read, so an unknown key fails fast.
        paths = {key: split_key(document, key) for key in sweep_values}
        schemas = _validate_sweep_points(document, sweep_values, list(paths.values()))
        basis = TurnBasis()
        if stored_turns is None and any(
            schema.travellers and not schema.turn for schema in schemas
        ):
            basis = compute_turn_basis(document, list(paths.values()), files)
        turns = chain(stored_turns or (), repeat(None))
        points = tuple(
            _build_sweep_point(schema, paths, files, next(turns), basis) for schema in schemas
        )
        _validate_point_consistency(points)
    return Scenario(origin, document, files.contents, points, schemas[0].repeats)


def _resolve_scenario_path(source: str | os.PathLike[str]) -> Path:
    path = Path(source)
    # Unlike Path.is_file, os.path.isfile does not raise for a name that is too long.
    if os.path.isfile(path) or path.suffix or len(path.parts) != 1:  # noqa: PTH113
        return path
    builtin_paths = list_builtin_scenarios()
    if path.name.casefold() not in builtin_paths:
        raise InputError(
            f"{path}: there is no such scenario; {format_suggestion(path.name, builtin_paths)}"
        )
    return builtin_paths[path.name.casefold()]


def _apply_overrides(document: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    sweep_values = flatten_sweep(document.pop("sweep", {}))
    values = {}
    for key, value in overrides.items():
        if key == "sweep":
            # The scenarios that a loaded `domain.directory` has listed are not the user's sweep.
            is_listed = has_domain_directory(document) and DOMAIN_KEY in sweep_values
            domain_sweep = {DOMAIN_KEY: sweep_values[DOMAIN_KEY]} if is_listed else {}
            sweep_values = domain_sweep | flatten_sweep(value)
        elif key.startswith("sweep."):
            sweep_values |= flatten_sweep({key.removeprefix("sweep.").strip('"'): value})
        else:
            sweep_values.pop(key, None)
            values[key] = value
    # A key inside a swept table must be applied after that table, as a single-value sweep.
    nested_keys = {
        key for key in values if any(key.startswith(f"{swept_key}.") for swept_key in sweep_values)
    }
    nested_values = {key: values.pop(key) for key in sorted(nested_keys)}
    sweep_values |= {key: [value] for key, value in nested_values.items()}
    document = apply_dotted_keys(document, values)
    for key, value in nested_values.items():
        if key.endswith(".speed"):  # the default turn reads speeds from outside the sweep
            with suppress(InputError):  # the traveller may exist only in the sweep
                document = apply_dotted_keys(document, {key: value})
    return document | ({"sweep": sweep_values} if sweep_values else {})


def _validate_sweep_points(
    document: dict[str, Any], sweep_values: dict[str, list[Any]], swept_paths: list[list[str]]
) -> list[ScenarioSchema]:
    combinations = generate_sweep_combinations(document)
    if (first_combination := next(combinations, None)) is None:
        raise InputError("tournament.self_play: both roles have the same entrant; change a role")
    first_schema = _validate_point(apply_dotted_keys(document, first_combination))
    if first_schema.repeats * math.prod(map(len, sweep_values.values())) > MAX_RUN_COUNT:
        raise InputError(f"repeats: there would be over {MAX_RUN_COUNT:,} runs; reduce repeats")
    document = reuse_validated_sections(document, first_schema, swept_paths)
    return [
        first_schema,
        *(
            _validate_point(apply_dotted_keys(document, combination))
            for combination in combinations
        ),
    ]


def _validate_point(document: dict[str, Any]) -> ScenarioSchema:
    with assign_roles(document) as assigned_document:
        return validate_schema(ScenarioSchema, assigned_document)


def _build_sweep_point(
    schema: ScenarioSchema,
    paths: dict[str, list[str]],
    files: InputFiles,
    stored_turn: float | None,
    turn_basis: TurnBasis,
) -> SweepPoint:
    labels: dict[str, str] = {}
    columns: dict[str, tuple[ColumnType, Any]] = {}
    for key, path in paths.items():
        value, annotation = get_swept_value(schema, path)
        labels[key] = format_sweep_label(value)
        columns |= build_sweep_columns(key, path, value, annotation)
    channel = ChannelSettings(**schema.channel.model_dump())
    spatial_game = negotiation_game = None
    if schema.travellers or schema.map or schema.draw:
        spatial_game = build_spatial_game_settings(
            schema.map,
            schema.travellers,
            schema.draw,
            schema.turn or stored_turn,
            schema.rounds,
            channel,
            files,
            turn_basis,
        )
    if schema.negotiators or schema.domain:
        turn = spatial_game.turn if spatial_game else schema.turn
        negotiation_game = build_negotiation_game_settings(
            schema.domain, schema.negotiators, turn, schema.rounds, channel, files
        )
    game = spatial_game or negotiation_game
    if game is None:
        raise InputError(
            "the scenario has no agents; add [travellers.NAME] or [negotiators.NAME] tables"
        )
    if channel.latency + channel.jitter > MAX_DELAY_TURNS * game.turn:
        raise InputError(
            f"channel.latency: latency + jitter = {channel.latency + channel.jitter:g} is over "
            f"the limit of {MAX_DELAY_TURNS:,} turns; reduce latency or jitter, or increase turn"
        )
    return SweepPoint(
        compute_point_id(labels), labels, columns, schema.seed, spatial_game, negotiation_game
    )


def _validate_point_consistency(points: tuple[SweepPoint, ...]) -> None:
    """Reject duplicate point ids, which would count a run twice, and inconsistent column types."""
    point_ids = set()
    for point in points:
        if point.id in point_ids:
            values = ", ".join(f"{key} = {label}" for key, label in point.labels.items())
            raise InputError(f"sweep: {values} occurs twice; remove the duplicate value")
        point_ids.add(point.id)
        for key, (column_type, _) in point.columns.items():
            if column_type != points[0].columns[key][0]:
                raise InputError(
                    f"sweep.{key}: the parameter's type differs between strategies; split the sweep"
                )
