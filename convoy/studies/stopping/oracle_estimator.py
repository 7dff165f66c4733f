"""An oracle estimator: the upper bound for acceptors that cannot observe future offers."""

from typing import cast

import numpy as np

from convoy.bilateral.agent import Negotiator
from convoy.bilateral.components import Estimator
from convoy.bilateral.concession_schedule import ConcessionSchedule
from convoy.bilateral.state import NegotiatorState
from convoy.bilateral.strategies.bidding import TimeDependentBidder
from convoy.domain.utility_index import UtilityIndex
from convoy.settings.cache import cache_by_size
from convoy.stopping.recurrence import Forecast, Samples

#: A round's candidate outcomes are grouped by utility into at most this many bins.
UTILITY_BIN_COUNT = 100


class TrueDistributions(Estimator):
    """Forecasts from the true per-round offer distributions of a time-dependent opponent."""

    @property
    def clairvoyant(self) -> bool:
        return True

    def reveal_opponent(self, opponent: Negotiator) -> None:
        self.schedule = cast(TimeDependentBidder, opponent.bidder).get_schedule(opponent.me)

    def forecast(self, me: NegotiatorState) -> Forecast | None:
        return (
            _build_remaining_offer_distributions(me.preferences, self.schedule)
            if len(me.received) == 1
            else None
        )


@cache_by_size(weak_first_argument=True)
def _build_remaining_offer_distributions(
    preferences: UtilityIndex, schedule: ConcessionSchedule
) -> Samples:
    # The schedule has one extra final round, which is never offered.
    index_ranges = list(zip(schedule.start_indices[1:-1], schedule.stop_indices[1:-1], strict=True))
    utilities, weights = np.zeros((2, len(index_ranges), UTILITY_BIN_COUNT))
    for offer_index, (start, stop) in enumerate(index_ranges):
        candidates = np.sort(preferences.utilities[schedule.sorted_outcomes[start:stop]])
        bin_indices = np.arange(stop - start) * UTILITY_BIN_COUNT // (stop - start)
        weights[offer_index] = np.bincount(bin_indices, minlength=UTILITY_BIN_COUNT)
        utilities[offer_index] = np.bincount(
            bin_indices, candidates, UTILITY_BIN_COUNT
        ) / np.maximum(weights[offer_index], 1)
    return Samples(utilities, weights)
