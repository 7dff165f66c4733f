"""A traveller's result columns. Every result table needs them, so numba and Mesa load lazily."""

from typing import Any, Final

from convoy.settings.scenario import ColumnType
lazy from convoy.spatial.agent import Traveller

SPATIAL_GAME_COLUMNS: Final[dict[str, ColumnType]] = {
    "partner": "string",
    "partner_member": "int64",
    "negotiations": "int64",
    "arrival": "float64",
    "solo_arrival": "float64",
    "saving": "float64",
    "best_saving": "float64",
    "detour": "float64",
    "baseline_rational": "bool",
    "pragmatic_rational": "bool",
    "join_x": "float64",
    "join_y": "float64",
    "join_time": "float64",
    "split_x": "float64",
    "split_y": "float64",
    "split_time": "float64",
}


def compute_traveller_results(traveller: Traveller) -> tuple[Any, ...]:
    """Return the utility of `traveller`, followed by a value per `SPATIAL_GAME_COLUMNS` entry."""
    me, deal, trip = traveller.me, traveller.deal, traveller.trip
    solo_time, arrival_time = trip.solo_length / me.speed, traveller.arrival_time
    cost = me.cost(deal) if deal and traveller.is_confirmed else arrival_time
    best_saving = solo_time - me.best_cost
    if best_saving <= 10 * me.tolerance:
        best_saving = 0.0
    # The delay caused by negotiating, measured to the join point or else to the destination.
    detour = me.conflict_cost - solo_time
    deal_values: tuple[Any, ...] = (None,) * 8
    if deal:
        direct_time = me.map.solo_router.compute_route_length(me.source, deal.join) / me.speed
        detour = me.time + me.travel_time(deal.join) - direct_time
        deal_cost = me.cost(deal) - me.tolerance
        deal_values = (
            deal_cost <= solo_time,
            deal_cost <= me.conflict_cost,
            *deal.join,
            deal.join_time,
        )
        deal_values += (*deal.split, deal.split_time)
    saving = solo_time - cost if abs(solo_time - cost) > me.tolerance else 0.0
    partner = traveller.partner if deal else None
    return (
        saving / best_saving if best_saving else 0.0,
        partner and partner.name,
        partner and partner.member,
        traveller.session_count,
        arrival_time,
        solo_time,
        saving,
        best_saving,
        detour if detour > me.tolerance else 0.0,
        *deal_values,
    )
