"""Runs pairs of travellers on the random trips of section 7.4."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final, NamedTuple

import pandas as pd

from convoy.experiment.api import run
from convoy.scenario.loader import load_scenario

#: The keys of a `[travellers.NAME]` table, except `source` and `destination`.
TravellerConfig = Mapping[str, Any]


def make_mcs_config(pace: float = 2, slack: float = 20) -> Mapping[str, Any]:
    return {"name": "mcs", "pace": pace, "slack": slack}


def make_traveller_config(
    offers: object, selfishness: float, optimism: float, speed: float = 1
) -> TravellerConfig:
    return {"offers": offers, "selfishness": selfishness, "optimism": optimism, "speed": speed}


REFERENCE_OPPONENT: Final = make_traveller_config(make_mcs_config(), 0.6, 1)


class TravellerPair(NamedTuple):
    traveller_a: TravellerConfig
    traveller_b: TravellerConfig = REFERENCE_OPPONENT
    a_opens: bool = True


@dataclass(frozen=True)
class PairedTripRunner:
    """Runs every traveller pair on the same trips, which permits paired comparisons."""

    seed: int
    repeats: int
    workers: int | None

    def run_pairs(self, pairs: Sequence[TravellerPair]) -> pd.DataFrame:
        """Return both travellers' rows, indexed by the pair's index in `pairs`.

        All pairs form one sweep, so that the workers start only once.
        """
        document = load_scenario("random-forests", {"sweep": {}}).document
        trip = {
            endpoint: document["travellers"]["A"][endpoint]
            for endpoint in ("source", "destination")
        }
        traveller_tables = []
        for pair in pairs:
            travellers = [("A", {**trip, **pair.traveller_a}), ("B", {**trip, **pair.traveller_b})]
            traveller_tables.append(dict(travellers if pair.a_opens else reversed(travellers)))
        overrides = {
            "seed": self.seed,
            "repeats": self.repeats,
            "sweep": {"travellers": traveller_tables},
        }
        rows = run({**document, **overrides}, workers=self.workers)
        if rows["error"].notna().any():
            raise RuntimeError(
                f"a run with seed={self.seed} failed:\n{rows['error'].dropna().iloc[0]}"
            )
        # Rows are in sweep order, so the factor codes are indices into `pairs`.
        rows.index = pd.Index(pd.factorize(rows["travellers"])[0])
        columns = ["repeat", "agent", "outcome", "offers", "utility", "saving"]
        return rows[columns].assign(seed=self.seed)
