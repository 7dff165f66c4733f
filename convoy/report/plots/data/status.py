"""The status of each traveller over time, and the totals of a crowd."""

import math
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from convoy.protocol.events import SessionEnded, SessionStarted
from convoy.report.plots.style import DEAL_COLOR, LIGHT_GRAY_COLOR, NEUTRAL_COLOR, PALETTE
lazy from convoy.spatial.agent import Traveller
lazy from convoy.spatial.game import SpatialGame
lazy from convoy.spatial.offer import Offer

STATUS_SOLO, STATUS_NEGOTIATING, STATUS_JOINING = "travelling solo", "negotiating", "joining"
STATUS_IN_CONVOY, STATUS_ARRIVED = "in convoy", "arrived"
STATUS_COLORS = {
    STATUS_ARRIVED: LIGHT_GRAY_COLOR,
    STATUS_SOLO: NEUTRAL_COLOR,
    STATUS_NEGOTIATING: PALETTE[3],
    STATUS_JOINING: PALETTE[2],
    STATUS_IN_CONVOY: DEAL_COLOR,
}


class StatusInterval(NamedTuple):
    start_time: float
    end_time: float
    status: str


def get_travel_status(traveller: Traveller, deal: Offer | None, time: float) -> str:
    """Return the status of a traveller that is in no session and has `deal` at `time`."""
    if deal is not None:
        if time < deal.join_time:
            return STATUS_JOINING
        if time < deal.split_time and traveller.is_confirmed:
            return STATUS_IN_CONVOY
    return STATUS_ARRIVED if time >= traveller.arrival_time else STATUS_SOLO


def list_status_intervals(game: SpatialGame) -> list[list[StatusInterval]]:
    """Return each traveller's consecutive intervals until its arrival. `game` must have ended."""
    assert game.event_log is not None
    # The times at which each traveller's sessions start and end, alternately.
    session_times: dict[str, list[float]] = defaultdict(list)
    for event in game.event_log.events:
        if isinstance(event, SessionStarted | SessionEnded):
            session_times[event.agent].append(event.time)
        if isinstance(event, SessionStarted):
            session_times[event.partner].append(event.time)
    return [_list_intervals(traveller, session_times[traveller.label]) for traveller in game.agents]


def _list_intervals(traveller: Traveller, session_times: list[float]) -> list[StatusInterval]:
    times, deal = [0.0, *session_times], traveller.deal
    intervals = [
        StatusInterval(start, end, STATUS_NEGOTIATING if index % 2 else STATUS_SOLO)
        for index, (start, end) in enumerate(pairwise(times))
    ]
    deal_times = (deal.join_time, deal.split_time) if deal else ()
    later_times = (
        min(max(time, times[-1]), traveller.arrival_time)
        for time in (times[-1], *deal_times, math.inf)
    )
    intervals += (
        StatusInterval(start, end, get_travel_status(traveller, deal, start))
        for start, end in pairwise(later_times)
    )
    return [interval for interval in intervals if interval.start_time < interval.end_time]


def find_status(intervals: list[StatusInterval], time: float) -> str:
    return next((status for _, end_time, status in intervals if time < end_time), STATUS_ARRIVED)


def list_savings(game: SpatialGame) -> list[float]:
    """Return the result column `saving`, in the order of `game.agents`."""
    index = ["utility", *game.columns].index("saving")
    return [game.get_result_values(traveller)[index] for traveller in game.agents]


def format_crowd_totals(game: SpatialGame) -> str:
    savings = list_savings(game)
    total, negative_saving_count = sum(savings), sum(saving < 0 for saving in savings)
    total_text = f"{total:,.0f}" if abs(total) >= 100 else f"{total:.3g}"
    return (
        f"Total saving {total_text}; {negative_saving_count:,} of {len(savings):,} "
        f"({100 * negative_saving_count / len(savings):.3g}%) worse than alone"
    )
