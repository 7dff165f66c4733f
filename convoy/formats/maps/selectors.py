"""Classifies the features of a map file as walls, forests or open ground."""

import json
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

import shapely

from convoy.formats.maps.features import Dataset, Feature, normalize_text
from convoy.settings.errors import InputError, format_suggestion

log = logging.getLogger(__name__)

TERRAINS = ("wall", "forest", "open")
WILDCARD = "*"
#: A selector without a value does not match these, which mean false or null in some format.
_FORMAT_1_FALSE_VALUES = frozenset({"no", "false"})
FALSE_VALUES = _FORMAT_1_FALSE_VALUES | {"0", "-0", "n", "f", "off", "none", "null", "nan", "<na>"}

Obstacle = tuple[str, Feature]


def select_obstacles(
    dataset: Dataset, walls: Sequence[str] | None, forests: Sequence[str] | None
) -> list[Obstacle]:
    """Return the terrain and feature of each wall and forest, in the order of `dataset`.

    `walls` and `forests` hold selectors: `key=value`, `key`, `layer=name` or `*`.

    Raises:
        InputError: No selector of a list matches, an area's terrain is undetermined, or an
            obstacle is malformed or is only a line.
    """
    selectors = {"forest": forests or (), "wall": walls or ()}
    default_terrains = [
        name for name, group in selectors.items() if WILDCARD in map(str.strip, group)
    ]
    if len(default_terrains) > 1:
        raise InputError(
            f'walls and forests both have "{WILDCARD}"; remove the wildcard from either list'
        )
    if walls is not None or forests is not None:
        default_terrains.append("open")
    selected: dict[int, str] = {}
    for name, group in selectors.items():  # walls are last, so they take precedence
        selected |= dict.fromkeys(_match_selectors(dataset, name, group), name)
    obstacles, line_obstacles = [], []
    for index, feature in enumerate(dataset.features):
        terrain = selected.get(index) or feature.tags.get("terrain")
        if feature.is_area:
            if terrain not in TERRAINS:
                if not default_terrains or (
                    terrain and get_close_matches(terrain, TERRAINS, 1, 0.8)
                ):
                    raise _build_terrain_error(feature, dataset.features)
                terrain = default_terrains[0]
            if terrain == "open":
                continue
            if feature.is_malformed:
                raise InputError(
                    f"{feature.label}: the geometry is malformed; a polygon is a list of rings, "
                    "each a list of at least three [x, y] positions"
                )
            obstacles.append((str(terrain), feature))
        elif feature.lines and terrain in selectors:
            line_obstacles.append((terrain, feature))
    if line_obstacles:
        _check_lines_are_rings(line_obstacles, obstacles)
    return obstacles


def _match_selectors(dataset: Dataset, terrain: str, selectors: Sequence[str]) -> set[int]:
    """Return the indices of the features that any of `selectors` matches."""
    matches = {
        selector: _match_selector(dataset, selector)
        for selector in dict.fromkeys(selectors)
        if selector.strip() != WILDCARD
    }
    indices = {index for group in matches.values() for index in group}
    if unmatched := [selector for selector, group in matches.items() if not group]:
        known_selectors = _list_common_selectors(dataset.features, 1000)
        if not indices and WILDCARD not in map(str.strip, selectors):
            hint = (
                format_suggestion(unmatched[0], known_selectors)
                if known_selectors
                else f'use "{WILDCARD}" to select all areas'
            )
            raise InputError(f"{terrain}s: no area has the property {unmatched[0]!r}; {hint}")
        keys = {selector.partition("=")[0] for selector in known_selectors}
        for selector in unmatched:
            for close_match in get_close_matches(
                selector.casefold(), {*known_selectors, *keys}, 1, 0.9
            ):
                if close_match != selector.casefold():
                    log.warning(
                        "%ss: %r matches nothing, but %r does", terrain, selector, close_match
                    )
    return indices


def _match_selector(dataset: Dataset, selector: str) -> list[int]:
    key, _, value = map(normalize_text, selector.partition("="))
    false_values = _FORMAT_1_FALSE_VALUES if dataset.is_format_1 else FALSE_VALUES

    def is_match(feature: Feature) -> bool:
        if value in ("", WILDCARD):
            return feature.tags.get(key, "no") not in false_values
        is_layer = key == "layer" and normalize_text(feature.layer_name) == value
        return is_layer or feature.tags.get(key) == value

    return [
        index
        for index, feature in enumerate(dataset.features)
        if (feature.is_area or feature.lines) and is_match(feature)
    ]


def _check_lines_are_rings(line_obstacles: list[Obstacle], obstacles: list[Obstacle]) -> None:
    """A line is allowed only as a duplicate: Osmium exports a closed way as a polygon too."""
    rings = {
        (terrain, frozenset(ring.coords))
        for terrain, feature in obstacles
        for ring in shapely.get_rings(feature.polygons)
    }
    for terrain, feature in line_obstacles:
        if any((terrain, frozenset(line.coords)) not in rings for line in feature.lines):
            raise InputError(
                f"{feature.label} is a {terrain} but only a line, which has no area; "
                "buffer the line into a polygon, or remove the feature"
            )


def _build_terrain_error(feature: Feature, features: list[Feature]) -> InputError:
    if terrain := feature.tags.get("terrain"):
        return InputError(
            f"{feature.label}: there is no terrain {terrain[:40]!r}; "
            f"{format_suggestion(terrain, TERRAINS)} "
            "(or select the feature in walls or forests)"
        )
    known_selectors = _list_common_selectors(
        (candidate for candidate in features if "terrain" not in candidate.tags), 6
    )
    hint = f", or list selectors, such as {json.dumps(known_selectors)}" if known_selectors else ""
    return InputError(
        f"no selector or terrain property determines whether {feature.label} is a wall or a "
        'forest; set walls or forests to "*" '
        f"for all such areas{hint}"
    )


def _list_common_selectors(features: Iterable[Feature], max_count: int) -> list[str]:
    counts: Counter[tuple[str, str]] = Counter()
    for feature in features:
        if feature.polygons:
            counts.update(feature.tags.items())
            if feature.layer_name:
                counts["layer", feature.layer_name] += 1
    return [f"{key}={value}"[:80] for (key, value), _ in counts.most_common(max_count)]
