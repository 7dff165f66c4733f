"""Text descriptions of a scenario, a domain or a map, for `convoy inspect`."""

from collections.abc import Iterator, Sequence

import numpy as np
import shapely

from convoy.domain.pareto import get_outcome_space
from convoy.report.text import truncate_middle
from convoy.settings.domain import Domain, Profile
from convoy.settings.games import (
    Box,
    ChannelSettings,
    MapSettings,
    NegotiationGameSettings,
    SpatialGameSettings,
    TravellerSettings,
)
from convoy.settings.scenario import Scenario
lazy from convoy.spatial.trip_sampling import TripConstraints, sample_trip

Lines = Iterator[str]

MAX_LISTED_ITEM_COUNT = 12


def describe_scenario(scenario: Scenario) -> Lines:
    points, first_point = scenario.points, scenario.points[0]
    yield (
        f"{_format_count(len(points) * scenario.repeats, 'run')}: "
        f"{_format_count(len(points), 'sweep point')} × {_format_count(scenario.repeats, 'repeat')}"
    )
    for key in first_point.labels:
        labels = list(dict.fromkeys(point.labels[key] for point in points))
        yield f"  {key}: {_format_truncated_list(labels)}"
    if len(points) > 1:
        yield "The following lines describe the first sweep point."
    yield f"Seed: {first_point.seed}"
    if game := first_point.spatial_game or first_point.negotiation_game:
        yield from _describe_channel(game.channel)
    if first_point.spatial_game:
        yield ""
        yield from _describe_spatial_game(first_point.spatial_game)
    if first_point.negotiation_game:
        yield ""
        yield from _describe_negotiation_game(first_point.negotiation_game)


def describe_map(settings: MapSettings) -> Lines:
    left, bottom, right, top = settings.bounds
    unit = " m" if settings.projection else ""
    yield f"Map: {right - left:g} × {top - bottom:g}{unit}, {_format_box(settings.bounds)}"
    if settings.projection:
        yield "  Coordinates are in metres east and north of the map's centre."
    boundary = shapely.box(*settings.bounds)
    for terrain, wkb_polygons in (("wall", settings.walls), ("forest", settings.forests)):
        if wkb_polygons:
            polygons = shapely.from_wkb(wkb_polygons)
            rings = shapely.get_rings(polygons)
            vertex_count = int(shapely.get_num_coordinates(rings).sum()) - len(rings)
            area_fraction = shapely.union_all(polygons).intersection(boundary).area / boundary.area
            yield (
                f"  {_format_count(len(wkb_polygons), terrain)}, {vertex_count:,} vertices, "
                f"{area_fraction:.1%} of the area"
            )


def describe_domain(domain: Domain) -> Lines:
    name = f" '{domain.name}'" if domain.name else ""
    yield (
        f"Domain{name}: {_format_count(domain.size, 'outcome')}, "
        f"{_format_count(len(domain.issues), 'issue')}"
    )
    for issue in domain.issues:
        values = issue.values
        values_text = (
            f"{values[0]} to {values[-1]}"
            if isinstance(values, range)
            else _format_truncated_list(values)
        )
        yield f"  {issue.name} ({_format_count(len(values), 'value')}): {values_text}"


def describe_profile(profile: Profile, name: str) -> Lines:
    yield f"Profile {name}"
    parameters = f"reservation {profile.reservation:g}, discount {profile.discount:g}"
    yield f"  {_format_utility_range(profile)}; {parameters}"
    if profile.uncertain:
        yield "  The profile has preference uncertainty: it needs domain.full_information = true."
    max_utility = sum(np.frombuffer(scores).max() for scores in profile.packed_scores)
    if max_utility > 1.001:
        yield f"  The weights allow a utility of {max_utility:g}, but utilities are capped at 1."


def describe_outcome_space(profiles: tuple[Profile, Profile], names: tuple[str, str]) -> Lines:
    space = get_outcome_space(*profiles)
    yield f"Outcome space, as utilities to {names[0]} and to {names[1]}"
    yield f"  Opposition: {space.opposition:.4f}"
    yield f"  Pareto front: {_format_count(len(space.pareto_outcomes), 'outcome')}"
    for title, point in (
        ("Nash point", space.nash_point),
        ("Kalai point", space.kalai_point),
        ("Greatest social welfare", space.max_welfare_point),
    ):
        yield (
            f"  {title}: {point.first_utility:.4f} and {point.second_utility:.4f}, "
            f"together {point.welfare:.4f}"
        )
        if point.outcome is None:
            yield "    no agreement: no outcome reaches both reservation values"
            continue
        values = profiles[0].domain.values(point.outcome).items()
        yield "    " + _format_truncated_list([f"{issue}: {value}" for issue, value in values])


def _describe_channel(channel: ChannelSettings) -> Lines:
    nonzero_settings = [f"{key} {value:g}" for key, value in vars(channel).items() if value]
    yield f"Channel: {', '.join(nonzero_settings) or 'no delay and no loss'}"


def _describe_spatial_game(game: SpatialGameSettings) -> Lines:
    yield from describe_map(game.map)
    traveller_count = sum(traveller.count for traveller in game.travellers)
    yield (
        f"{_format_count(traveller_count, 'traveller')}, "
        f"at most {_format_count(game.rounds, 'round')}, a turn of {game.turn:g}"
    )
    for traveller in game.travellers[:MAX_LISTED_ITEM_COUNT]:
        yield from _describe_traveller(game, traveller)
    if (omitted_count := len(game.travellers) - MAX_LISTED_ITEM_COUNT) > 0:
        yield f"  … and {omitted_count:,} more"


def _describe_traveller(game: SpatialGameSettings, traveller: TravellerSettings) -> Lines:
    count_suffix = f" × {traveller.count:,}" if traveller.count > 1 else ""
    yield f"  {traveller.name}{count_suffix}: {traveller.strategy_label}"
    has_optimism = traveller.move.component_class.uses_optimism
    optimism = f", optimism {traveller.optimism:g}" if has_optimism else ""
    yield f"    speed {traveller.speed:g}, selfishness {traveller.selfishness:g}{optimism}"
    yield f"    from {_format_box(traveller.source)} to {_format_box(traveller.destination)}"
    if traveller.source.is_point and traveller.destination.is_point:
        trip = sample_trip(TripConstraints.from_settings(game, traveller), ())
        solo_cost = trip.solo_length / traveller.speed
        ideal_cost = trip.ideal_length / traveller.speed
        yield f"    costs {solo_cost:.3f} alone, and {ideal_cost:.3f} in an ideal convoy"


def _describe_negotiation_game(game: NegotiationGameSettings) -> Lines:
    opener, responder = game.negotiators
    yield from describe_domain(opener.profile.domain)
    yield f"2 negotiators, at most {_format_count(game.rounds, 'round')}"
    for negotiator in game.negotiators:
        role_suffix = " (opens)" if negotiator is opener else ""
        yield f"  {negotiator.name}{role_suffix}: {negotiator.strategy_label}"
        yield (
            f"    {_format_utility_range(negotiator.profile)}; "
            f"reservation {negotiator.reservation:g}, discount {negotiator.discount:g}, "
            f"cost {negotiator.cost:g}"
        )
    yield from describe_outcome_space(
        (opener.profile, responder.profile), (opener.name, responder.name)
    )


def _format_utility_range(profile: Profile) -> str:
    utilities = profile.utilities()
    return f"utility {utilities.min():.4f} to {utilities.max():.4f}, mean {utilities.mean():.4f}"


def _format_box(box: Box) -> str:
    if box.is_point:
        return f"({box.left:g}, {box.bottom:g})"
    return f"(x {box.left:g} to {box.right:g}, y {box.bottom:g} to {box.top:g})"


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _format_truncated_list(items: Sequence[str]) -> str:
    text = "; ".join(truncate_middle(item, 80) for item in items[:MAX_LISTED_ITEM_COUNT])
    omitted_count = len(items) - MAX_LISTED_ITEM_COUNT
    return f"{text}; and {omitted_count:,} more" if omitted_count > 0 else text
