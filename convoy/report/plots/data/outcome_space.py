"""The outcomes, Pareto front, solution points and offers of a domain, as utility pairs."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from convoy.domain.pareto import get_outcome_space
from convoy.domain.utility_index import get_utility_index
from convoy.protocol.events import OfferMade, SessionEvent
from convoy.report.plots.data.offers import compute_utility_limits
from convoy.settings.domain import Profile
from convoy.settings.games import Point

MAX_PLOTTED_OUTCOME_COUNT = 3000

ProfilePair = tuple[Profile, Profile]
#: Shape (n, 2): a row per outcome, and a column per negotiator.
UtilityPairs = NDArray[np.float64]


class OutcomeSpaceData(NamedTuple):
    """The static layers of an outcome-space plot. Utilities are undiscounted."""

    outcomes: UtilityPairs
    outcomes_label: str
    pareto_front: UtilityPairs
    nash_point: Point
    nash_label: str
    kalai_point: Point
    #: The limits of both axes.
    utility_limits: tuple[float, float]


def build_outcome_space_data(profiles: ProfilePair) -> OutcomeSpaceData:
    """Return the plot data, with at most `MAX_PLOTTED_OUTCOME_COUNT` points per layer."""
    outcome_count = profiles[0].domain.size
    sample_size = min(outcome_count, MAX_PLOTTED_OUTCOME_COUNT)
    # A random sample, because a fixed stride would select few values of the last issues.
    sample = np.random.default_rng(0).choice(outcome_count, sample_size, replace=False)
    label_prefix = f"{sample_size:,} of {outcome_count:,} " if sample_size < outcome_count else ""
    space = get_outcome_space(*profiles)
    nash_point, kalai_point = space.nash_point[1:], space.kalai_point[1:]
    min_utilities = (get_utility_index(profile).min_utility for profile in profiles)
    return OutcomeSpaceData(
        outcomes=get_utility_pairs(profiles, sample),
        outcomes_label=f"{label_prefix}outcomes",
        pareto_front=downsample_evenly(space.pareto_utilities.T, MAX_PLOTTED_OUTCOME_COUNT),
        nash_point=nash_point,
        nash_label="Nash: no agreement" if space.nash_point.outcome is None else "Nash",
        kalai_point=kalai_point,
        utility_limits=compute_utility_limits(*min_utilities, *nash_point),
    )


def extract_offer_trace(
    events: Iterable[SessionEvent], agent_label: str, profiles: ProfilePair
) -> UtilityPairs:
    """Return the utility pair of each offer that `agent_label` makes in `events`."""
    offers = [
        event.offer
        for event in events
        if isinstance(event, OfferMade) and event.agent == agent_label
    ]
    return get_utility_pairs(profiles, offers)


def get_utility_pairs(
    profiles: ProfilePair, outcomes: Sequence[int] | NDArray[np.integer]
) -> UtilityPairs:
    indices = np.asarray(outcomes, np.intp)
    return np.column_stack([get_utility_index(profile).utilities[indices] for profile in profiles])


def downsample_evenly(
    points: Sequence[Point] | NDArray[np.float64], max_count: int
) -> NDArray[np.float64]:
    """Return at most `max_count` evenly spaced rows of `points`, including the first and last."""
    indices = np.linspace(0, len(points) - 1, min(len(points), max_count)).round().astype(np.intp)
    return np.asarray(points, float).reshape(-1, 2)[indices]
