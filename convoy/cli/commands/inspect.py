"""`convoy inspect`: describes a scenario, a domain or a map without running it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from convoy.formats.files import read_file
from convoy.formats.maps.source import MAP_SUFFIXES
from convoy.report.text import escape_control_characters
from convoy.settings.domain import Profile
from convoy.settings.errors import InputError
from convoy.settings.games import MapSettings
lazy from convoy.formats.maps.loader import load_map
lazy from convoy.formats.profiles import (
    check_additive_utilities,
    contains_profile,
    load_profile,
    parse_domain,
)
lazy from convoy.report.inspection import (
    describe_domain,
    describe_map,
    describe_outcome_space,
    describe_profile,
    describe_scenario,
)
lazy from convoy.report.output_paths import open_output_directory
lazy from convoy.report.plots.negotiation import draw_outcomes
lazy from convoy.report.plots.style import apply_plot_style, create_subplots, save_figure
lazy from convoy.report.plots.trajectories import draw_map
lazy from convoy.scenario.loader import load_scenario
lazy from convoy.terrain.map import get_map


class _ProfilePair(NamedTuple):
    profiles: tuple[Profile, Profile]
    names: tuple[str, str]


class _Inspection(NamedTuple):
    lines: Iterable[str]
    map_settings: MapSettings | None = None
    profile_pair: _ProfilePair | None = None


def run_command(
    file: Path,
    /,
    *profiles: Path,
    planar: bool = False,
    walls: list[str] | None = None,
    forests: list[str] | None = None,
    out: Path | None = None,
) -> None:
    """Describe a scenario, a domain or a map without running it.

    Parameters
    ----------
    file
        A scenario file, a built-in scenario's name, a GENIUS or GeniusWeb file, or a map: GeoJSON,
        a GeoJSON sequence, a GeoPackage, or a shapefile, which may be zipped.
    profiles
        For a domain: its profile files. Two profiles give the Pareto front, Nash and Kalai points.
    planar
        For a map: read the coordinates as planar, not as longitude and latitude.
    walls
        For a map: the areas that are walls, such as building or natural=water; repeatable.
    forests
        For a map: the areas that are forests; repeatable.
    out
        The output directory for a figure of the map or of the outcome space.
    """
    file_type = _detect_file_type(file)
    if profiles and file_type != "domain":
        raise InputError(
            f"unexpected argument '{profiles[0]}': only a domain takes additional files, and "
            f"'{file}' is a {file_type}; inspect one file at a time"
        )
    if (planar or walls or forests) and file_type != "map":
        raise InputError(
            f"--planar, --walls and --forests apply only to a map file, and '{file}' is a "
            f"{file_type}; remove these options"
        )
    match file_type:
        case "map":
            inspection = _inspect_map(file, planar, walls, forests)
        case "domain":
            inspection = _inspect_domain([file, *profiles])
        case "scenario":
            inspection = _inspect_scenario(file)
    if out is not None and not (inspection.map_settings or inspection.profile_pair):
        raise InputError(
            f"--out {out}: a figure of the outcome space requires exactly two profiles; "
            "pass two profile files"
        )
    print("\n".join(map(escape_control_characters, inspection.lines)))
    if out is not None:
        _write_figures(inspection, out)


def _detect_file_type(path: Path) -> Literal["map", "domain", "scenario"]:
    suffix = path.suffix.casefold()
    if suffix == ".json":
        content = read_file(path)
        is_domain = b'"issuesValues"' in content or b'"issueWeights"' in content
        return "map" if b'"type"' in content and not is_domain else "domain"
    if suffix in MAP_SUFFIXES:
        return "map"
    return "domain" if suffix == ".xml" else "scenario"


def _inspect_scenario(path: Path) -> _Inspection:
    scenario = load_scenario(path)
    point = scenario.points[0]
    map_settings = point.spatial_game.map if point.spatial_game else None
    profile_pair = None
    if point.negotiation_game:
        opener, responder = point.negotiation_game.negotiators
        profile_pair = _ProfilePair(
            (opener.profile, responder.profile), (opener.name, responder.name)
        )
    return _Inspection(describe_scenario(scenario), map_settings, profile_pair)


def _inspect_map(
    path: Path, planar: bool, walls: list[str] | None, forests: list[str] | None
) -> _Inspection:
    settings = load_map(path, planar, walls=walls, forests=forests).settings
    return _Inspection(describe_map(settings), settings)


def _inspect_domain(paths: list[Path]) -> _Inspection:
    for path in paths:
        check_additive_utilities(read_file(path), str(path))
    profile_paths = [path for path in paths if contains_profile(read_file(path), str(path))]
    # Without a domain file, the first profile defines the domain.
    domain_paths = [path for path in paths if path not in profile_paths] or profile_paths[:1]
    domain_path = domain_paths[0]
    if len(domain_paths) > 1:
        raise InputError(
            f"neither '{domain_paths[1]}' nor '{domain_path}' is a profile; "
            "expected one domain file"
        )
    names = [path.stem for path in profile_paths]
    profiles = [load_profile(path, domain_path) for path in profile_paths]
    lines = list(describe_domain(parse_domain(read_file(domain_path), str(domain_path))))
    for profile, name in zip(profiles, names, strict=True):
        lines += describe_profile(profile, name)
    if len(profiles) != 2:
        lines.append("For the outcome space, pass the domain and exactly two profiles.")
        return _Inspection(lines)
    profile_pair = _ProfilePair((profiles[0], profiles[1]), (names[0], names[1]))
    return _Inspection([*lines, *describe_outcome_space(*profile_pair)], None, profile_pair)


def _write_figures(inspection: _Inspection, output_directory: Path) -> None:
    with open_output_directory(output_directory), apply_plot_style():
        if inspection.map_settings:
            figure, (axes,) = create_subplots(size=(6, 4.5))
            draw_map(axes, get_map(inspection.map_settings))
            print(f"Figure: {save_figure(figure, output_directory / 'map')}")
        if inspection.profile_pair:
            figure, (axes,) = create_subplots(size=(4.5, 4.8))
            draw_outcomes(axes, *inspection.profile_pair)
            axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
            print(f"Figure: {save_figure(figure, output_directory / 'outcomes')}")
