"""Ranks a tournament's entrants from the samples of each agent at each sweep point."""

from collections.abc import Mapping
from typing import Final, Literal

import numpy as np
import pandas as pd

from convoy.experiment.statistics.inference import (
    SampleArray,
    compare_with_leaders,
    estimate_mean,
    pool_sample_groups,
)
from convoy.experiment.statistics.row_groups import compute_group_indices, group_row_indices
from convoy.scenario.domain_directory import DOMAIN_KEY
from convoy.scenario.tournament import ROLE_KEY_PREFIX
from convoy.settings.errors import InputError

SamplingUnit = Literal["scenario", "repeat"]

#: The sweep keys whose values are different negotiation scenarios, rather than settings of one.
SCENARIO_KEYS: Final = (DOMAIN_KEY, "domain.profiles", "domain.generate", "domain.generate.seed")
#: The measures that a ranking shows next to the ranked column, if the rows have them.
RANKING_MEASURES: Final = ("utility", "advantage", "deal_rate", "welfare", "pareto_distance")
#: The end of the name `DIRECTORY:PROFILE+PROFILE`. Pairs from one directory share a domain and
#: profiles, so together they are one observation.
_PROFILE_PAIR_PATTERN: Final = r":[^:/]*\+[^:/]*$"


def list_role_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in map(str, table.columns) if name.startswith(ROLE_KEY_PREFIX)]


def list_scenario_columns(table: pd.DataFrame) -> list[str]:
    return [key for key in SCENARIO_KEYS if key in table]


def get_role_assignments(table: pd.DataFrame) -> pd.DataFrame:
    """Return the `entrant` and `opponent` of each row's agent. A fixed role is null."""
    assignments = pd.DataFrame(None, table.index, ["entrant", "opponent"], object)
    for column in list_role_columns(table):
        plays_role = table["agent"] == column.removeprefix(ROLE_KEY_PREFIX)
        assignments.loc[plays_role, "entrant"] = table.loc[plays_role, column]
        assignments.loc[~plays_role, "opponent"] = table.loc[~plays_role, column]
    return assignments


class Tournament:
    """The cells included in a tournament's statistics. A cell is one agent at one sweep point.

    Args:
        cells: The `agent` and the sweep values of each cell. Each sample array that is passed to
            a method has a row per cell.
        self_play: Whether to include the cells whose entrant and opponent are equal.
        sampling_unit: The independent observation. By default, the scenario if there are several.
    """

    def __init__(
        self, cells: pd.DataFrame, self_play: bool = True, sampling_unit: SamplingUnit | None = None
    ) -> None:
        if sampling_unit not in (None, "scenario", "repeat"):
            raise InputError(f"sampling_unit={sampling_unit!r}: expected 'scenario' or 'repeat'")
        if not self_play and len(list_role_columns(cells)) < 2:
            raise InputError(
                "cannot exclude self-play, because the rows do not name the entrant of a fixed "
                "role; set tournament.self_play = false in the scenario instead"
            )
        cells = cells.reset_index(drop=True)
        assignments = get_role_assignments(cells).dropna(subset="entrant")
        is_self_play = assignments["entrant"] == assignments["opponent"]
        self.has_self_play = self_play and bool(is_self_play.any())
        #: The `entrant` and `opponent` of each included cell, indexed by the cell's row.
        self.assignments = assignments if self_play else assignments[~is_self_play]
        self._scenario_indices = _compute_scenario_indices(cells.loc[self.assignments.index])
        if sampling_unit == "repeat":
            self._scenario_indices = np.zeros_like(self._scenario_indices)
        #: 1 if the repeat is the sampling unit.
        self.scenario_count = int(self._scenario_indices.max(initial=0)) + 1
        if sampling_unit == "scenario" and self.scenario_count < 2:
            raise InputError(
                "sampling_unit='scenario' needs two or more scenarios, in one of the columns "
                + ", ".join(SCENARIO_KEYS)
            )

    def rank_entrants(
        self, samples: SampleArray, measures: Mapping[str, SampleArray], sign: int = 1
    ) -> pd.DataFrame:
        """Return the table of `convoy.ranking`. `sign=-1` ranks the lowest mean first.

        Each entry `NAME` of `measures` adds the columns `NAME`, `NAME_low` and `NAME_high`.
        """
        table, scores = self._pool_cells(samples, ["entrant"])
        comparisons = compare_with_leaders(scores, [range(len(table))], sign)
        comparisons = comparisons.set_index("comparison_index")
        table = pd.concat([table, estimate_mean(scores)], axis=1).assign(
            behind=sign * comparisons["difference"], p_corrected=comparisons["p_corrected"]
        )
        for name, measure_samples in measures.items():
            estimates = estimate_mean(self._pool_cells(measure_samples, ["entrant"])[1])
            estimates = estimates.clip(0, 1) if name == "deal_rate" else estimates
            table[[name, f"{name}_low", f"{name}_high"]] = estimates[["mean", "low", "high"]]
        ranks = table["mean"].round(12).rank(method="min", ascending=sign < 0, na_option="bottom")
        table.insert(0, "rank", ranks.astype(int))
        return table.sort_values("rank", kind="stable", ignore_index=True)

    def estimate_pairings(self, samples: SampleArray) -> pd.DataFrame:
        """Return the `mean` of each `entrant` against each `opponent`, over both roles."""
        pairings, scores = self._pool_cells(samples, ["opponent", "entrant"])
        return pd.concat([pairings, estimate_mean(scores)], axis=1).dropna(subset="opponent")

    def find_best_responses(self, samples: SampleArray, sign: int = 1) -> pd.DataFrame:
        """Return the table of `convoy.find_best_responses`."""
        pairings, scores = self._pool_cells(samples, ["opponent", "entrant"])
        comparisons = compare_with_leaders(scores, group_row_indices(pairings, ["opponent"]), sign)
        runners_up = comparisons.drop_duplicates("leader_index").set_index("leader_index")
        table = pd.concat([pairings, estimate_mean(scores)[["mean", "low", "high"]]], axis=1)
        table = table.assign(
            runner_up=runners_up["comparison_index"].map(pairings["entrant"]),
            margin=sign * runners_up["difference"],
            p_corrected=runners_up["p_corrected"],
        )
        table = table.drop(index=comparisons["comparison_index"].tolist()).dropna(
            subset=["opponent", "mean"]
        )
        entrant_order = pd.Index(self.assignments["entrant"].unique())
        table = table.iloc[np.argsort(entrant_order.get_indexer(table["opponent"]))]
        return table.rename(columns={"entrant": "best_response"}).reset_index(drop=True)

    def _pool_cells(self, samples: SampleArray, by: list[str]) -> tuple[pd.DataFrame, SampleArray]:
        """Return the values of `by` in each group of cells, and the groups' pooled samples."""
        group_indices = compute_group_indices(self.assignments, by)
        keys = self.assignments[by].drop_duplicates().reset_index(drop=True)
        scores = pool_sample_groups(
            samples[self.assignments.index],
            group_indices * self.scenario_count + self._scenario_indices,
            len(keys) * self.scenario_count,
        )
        if self.scenario_count > 1:
            scores = scores.reshape(len(keys), self.scenario_count, samples.shape[1])
        return keys, scores


def _compute_scenario_indices(cells: pd.DataFrame) -> np.ndarray:
    if DOMAIN_KEY in cells:
        directories = cells[DOMAIN_KEY].astype(str).replace(_PROFILE_PAIR_PATTERN, "", regex=True)
        cells = cells.assign(**{DOMAIN_KEY: directories})
    return compute_group_indices(cells, list_scenario_columns(cells))
