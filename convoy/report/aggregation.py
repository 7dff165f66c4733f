"""Aggregates a results directory into one sample per agent, sweep point and repeat.

Rows are read in batches, so the memory holds only the sums, even for a million runs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Final

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from convoy.experiment.columns import DEAL_ONLY_COLUMNS, ERROR_OUTCOME
from convoy.experiment.statistics.inference import SampleArray, estimate_mean, estimate_rate
from convoy.experiment.statistics.samples import SampleAccumulator, detect_stochastic_groups
from convoy.experiment.statistics.tournament import Tournament
from convoy.experiment.storage.reader import Results, get_point_indices
from convoy.report.sweep_keys import is_numeric_key, sort_sweep_values
from convoy.settings.errors import InputError
lazy from convoy.experiment.optimum import compute_optimal_totals

TRAVELLER_KIND, NEGOTIATOR_KIND = "traveller", "negotiator"
NUMERIC_METRICS: Final = ("utility", "saving", "offers")
#: Each of these metrics is the fraction of rows with the outcome of that name.
RATE_METRICS: Final = ("deal", "missed")
#: Summed only for the negotiators of a tournament. Older results lack `advantage`.
TOURNAMENT_METRICS: Final = ("advantage", "welfare", "pareto_distance")
_METADATA_COLUMNS: Final = (
    "run",
    "repeat",
    "kind",
    "agent",
    "member",
    "strategy",
    "clairvoyant",
    "outcome",
)
#: Each kind of agent -> the scenario tables that configure only the other kind's game.
_UNRELATED_TABLES: Final = {
    TRAVELLER_KIND: ("negotiators", "domain"),
    NEGOTIATOR_KIND: ("travellers", "map", "draw"),
}


class _AgentTotals:
    """One agent's sums per sweep point and repeat, and its metadata per sweep point."""

    def __init__(self, point_count: int, repeat_count: int) -> None:
        self.accumulator = SampleAccumulator(point_count, repeat_count)
        #: The columns of `AgentKindSummary.cells`, indexed by sweep point.
        self.metadata = {
            "strategy": np.full(point_count, None),
            "clairvoyant": np.zeros(point_count, bool),
            "members": np.zeros(point_count, int),
            "errors": np.zeros(point_count, int),
        }

    def add_rows(self, rows: pa.Table, numeric_metrics: Sequence[str]) -> None:
        point_indices, member_indices = rows["point"].to_numpy(), rows["member"].to_numpy()
        is_finished = pc.not_equal(rows["outcome"], ERROR_OUTCOME).to_numpy()
        columns = {name: rows[name].fill_null(0).to_numpy() for name in numeric_metrics}
        columns |= {name: pc.equal(rows["outcome"], name).to_numpy() for name in RATE_METRICS}
        columns["worse_than_alone"] = columns["saving"] < 0
        member_count = int(member_indices.max()) + 1
        self.accumulator.add_rows(
            point_indices, rows["repeat"].to_numpy(), columns, is_finished, member_count
        )

        metadata = self.metadata
        np.maximum.at(metadata["members"], point_indices, member_indices + 1)
        np.add.at(metadata["errors"], point_indices[~is_finished & (member_indices == 0)], 1)
        if "rational" in rows.column_names:
            irrational_counts = metadata.setdefault("irrational", np.zeros_like(metadata["errors"]))
            is_rational = rows["rational"].fill_null(True).to_numpy()
            np.add.at(irrational_counts, point_indices[~is_rational], 1)
        is_clairvoyant = rows["clairvoyant"].fill_null(False).to_numpy()
        metadata["clairvoyant"][point_indices[is_clairvoyant]] = True
        unique_indices, first_row_indices = np.unique(point_indices, return_index=True)
        metadata["strategy"][unique_indices] = rows["strategy"].take(first_row_indices).to_pylist()


@dataclass(frozen=True)
class AgentKindSummary:
    """The aggregated results of one kind of agent. A cell is one agent at one sweep point."""

    kind: str
    #: `point`, the sweep's labels, `agent`, `strategy`, `clairvoyant`, `members` and `errors`.
    #: Negotiators also have `irrational`, a count of deals, if the rows have `rational`.
    cells: pd.DataFrame
    #: The sweep keys that have several values and affect this kind.
    keys: list[str]
    #: The arguments that `compute_samples` accepts.
    metrics: tuple[str, ...]
    #: Whether a tournament's statistics count the runs in which an entrant meets itself.
    self_play: bool
    _totals_by_agent: dict[str, _AgentTotals]
    _repeat_count: int
    #: The central optimum's total saving by sweep point and repeat, if it was requested.
    optimal_totals: SampleArray | None = field(default=None, kw_only=True)

    @property
    def agent_names(self) -> list[str]:
        return list(self._totals_by_agent)

    @cached_property
    def tournament(self) -> Tournament:
        return Tournament(self.cells, self.self_play)

    @cached_property
    def _cell_indices_by_agent(self) -> dict[str, np.ndarray]:
        groups = self.cells.groupby("agent").indices
        return {str(name): np.asarray(indices) for name, indices in groups.items()}

    @cached_property
    def _is_stochastic(self) -> np.ndarray:
        return detect_stochastic_groups(self.compute_samples, NUMERIC_METRICS)

    def compute_samples(self, metric: str) -> SampleArray:
        """Return the mean of `metric` over an agent's members, per cell and repeat."""
        samples = np.empty((len(self.cells), self._repeat_count))
        point_indices = self.cells["point"].to_numpy()
        for name, cell_indices in self._cell_indices_by_agent.items():
            samples[cell_indices] = self._totals_by_agent[name].accumulator.compute_samples(
                metric, point_indices[cell_indices], self._repeat_count
            )
        if metric in DEAL_ONLY_COLUMNS:
            samples[self.compute_samples("deal") == 0] = np.nan
        return samples

    def estimate_metric(self, metric: str) -> pd.DataFrame:
        """Return each cell's `mean`, `low`, `high` and `repeats`."""
        if metric in NUMERIC_METRICS:
            return estimate_mean(self.compute_samples(metric))
        return estimate_rate(self.compute_samples(metric), self._is_stochastic)

    def is_numeric_key(self, key: str) -> bool:
        return is_numeric_key(key, self.cells[key])

    def find_agent_for_key(self, key: str) -> str | None:
        """Return the agent whose scenario table contains the sweep key `key`, if there is one."""
        matches = (
            name for name in self.agent_names if f"{key}.".startswith(f"{self.kind}s.{name}.")
        )
        return max(matches, key=len, default=None)


class ResultAggregator:
    """Reads all rows of `results` once, and holds the run counts and a summary per agent kind."""

    def __init__(self, results: Results, self_play: bool = True, *, optimum: bool = False) -> None:
        self.results, self._self_play = results, self_play
        scenario = results.manifest.scenario
        self._numeric_metrics: tuple[str, ...] = NUMERIC_METRICS
        if "tournament" in scenario and "negotiators" in scenario:
            self._numeric_metrics += tuple(filter(results.has_column, TOURNAMENT_METRICS))
        if not self_play and "tournament" not in scenario:
            raise InputError(
                f"cannot exclude self-play, because '{results.directory}' is not a tournament"
            )
        self.planned_run_count = len(results.manifest.points) * results.manifest.repeats
        self.run_count = self.failed_run_count = self._repeat_count = 0
        self._totals_by_kind: dict[str, dict[str, _AgentTotals]] = {}
        optional_columns = ["rational"] if results.has_column("rational") else []
        for batch in results.batches(
            [*_METADATA_COLUMNS, *self._numeric_metrics, *optional_columns]
        ):
            self._add_batch(batch)
        pa.default_memory_pool().release_unused()
        if not self.run_count:
            raise InputError(
                f"results directory '{results.directory}' has no stored runs; rerun the experiment"
            )
        self._optimal_totals = compute_optimal_totals(results) if optimum else None
        self.kind_summaries = list(map(self._build_kind_summary, self._totals_by_kind))

    def find_first_error(self) -> str | None:
        """Return the traceback of a failed run, with the command that replays the run."""
        for batch in self.results.batches(["error"]):
            if errors := batch["error"].drop_null():
                return str(errors[0].as_py())
        return None

    def _add_batch(self, rows: pa.Table) -> None:
        manifest = self.results.manifest
        point_indices = get_point_indices(rows, manifest.points)
        self._repeat_count = max(self._repeat_count, (pc.max(rows["repeat"]).as_py() or 0) + 1)
        if point_indices.null_count or self._repeat_count > manifest.repeats:
            raise InputError(
                f"results directory '{self.results.directory}' contains runs that are not in its "
                "manifest; retry if another process has just started to extend the experiment, "
                "or remove the added files"
            )
        self.run_count += pc.count_distinct(rows["run"]).as_py()
        failed_run_ids = rows["run"].filter(pc.equal(rows["outcome"], ERROR_OUTCOME))
        self.failed_run_count += pc.count_distinct(failed_run_ids).as_py()
        rows = rows.drop_columns("run").append_column("point", point_indices)
        for kind, kind_rows in _partition_rows(rows, "kind"):
            totals_by_agent = self._totals_by_kind.setdefault(kind, {})
            for name, agent_rows in _partition_rows(kind_rows, "agent"):
                if name not in totals_by_agent:
                    totals_by_agent[name] = _AgentTotals(len(manifest.points), manifest.repeats)
                totals_by_agent[name].add_rows(agent_rows, self._numeric_metrics)

    def _build_kind_summary(self, kind: str) -> AgentKindSummary:
        labels = pd.DataFrame(list(self.results.manifest.points.values()), dtype=object)
        keys = [str(key) for key in labels if labels[key].nunique() > 1]
        totals_by_agent = self._totals_by_kind[kind]
        agent_tables = [
            labels.assign(agent=name, **totals.metadata).sort_values(
                keys, key=_rank_sweep_values, kind="stable"
            )
            for name, totals in totals_by_agent.items()
        ]
        cells = pd.concat(agent_tables).rename_axis("point").reset_index()
        cells = cells[cells["members"] > 0].reset_index(drop=True)
        if kind != NEGOTIATOR_KIND:
            cells = cells.drop(columns="irrational", errors="ignore")
        summary = AgentKindSummary(
            kind,
            cells,
            keys,
            (*self._numeric_metrics, *RATE_METRICS),
            self._self_play,
            totals_by_agent,
            self._repeat_count,
            optimal_totals=self._optimal_totals,
        )
        return _drop_duplicate_cells(summary)


def _rank_sweep_values(labels: pd.Series[str]) -> pd.Series[int]:
    sorted_labels = sort_sweep_values(str(labels.name), labels)
    return labels.map({label: rank for rank, label in enumerate(sorted_labels)})


def _partition_rows(rows: pa.Table, column: str) -> Iterator[tuple[str, pa.Table]]:
    for value in pc.unique(rows[column]):
        yield value.as_py(), rows.filter(pc.equal(rows[column], value))


def _drop_duplicate_cells(summary: AgentKindSummary) -> AgentKindSummary:
    """Remove the duplicate cells that result from sweeping the other game's keys."""
    unrelated_tables = _UNRELATED_TABLES[summary.kind]
    relevant_keys = [key for key in summary.keys if key.partition(".")[0] not in unrelated_tables]
    if relevant_keys == summary.keys:
        return summary
    identifiers = ["agent", *relevant_keys]
    estimates = [summary.estimate_metric(metric).add_prefix(metric) for metric in NUMERIC_METRICS]
    distinct_cells = pd.concat([summary.cells[identifiers], *estimates], axis=1).drop_duplicates()
    # A key of the other game can affect this kind: a map that is set only in the sweep sets `turn`.
    if distinct_cells.duplicated(identifiers).any():
        return summary
    cells = summary.cells.loc[distinct_cells.index].reset_index(drop=True)
    return replace(summary, cells=cells, keys=relevant_keys)
