"""The central optimum of a scenario's runs, against which negotiated savings are measured."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, Final

import numpy as np
import pandas as pd
import pyarrow as pa

from convoy.experiment.statistics.inference import SampleArray
from convoy.experiment.storage.reader import Results, get_point_indices, sort_rows
from convoy.scenario.loader import ScenarioSource, load_scenario
from convoy.scenario.plugins import load_entry_point_plugins
from convoy.settings.errors import InputError, error_context
from convoy.settings.games import SpatialGameSettings
from convoy.settings.result_dtypes import convert_to_dataframe
from convoy.settings.scenario import ColumnType, Run, Scenario
lazy from convoy.spatial.optimum.pairing import Fleet, find_optimal_pairs, screen_pairs
lazy from convoy.spatial.optimum.problem import Deal
lazy from convoy.spatial.trip_sampling import TripConstraints, sample_trip
lazy from convoy.terrain.map import get_map

MAX_TRAVELLER_COUNT: Final = 5000
_IDENTITY_COLUMNS: Final[dict[str, ColumnType]] = {
    "run": "string",
    "repeat": "int64",
    "agent": "string",
    "member": "int64",
}
_RESULT_COLUMNS: Final[dict[str, ColumnType]] = {
    "partner": "string",
    "partner_member": "int64",
    **dict.fromkeys(("solo_arrival", "saving", "join_x", "join_y", "join_time"), "float64"),
    **dict.fromkeys(("split_x", "split_y", "split_time"), "float64"),
}

Row = dict[str, Any]


def compute_optimum(scenario: ScenarioSource) -> pd.DataFrame:
    """Compute the pairing with the greatest total saving in each run, without running a strategy.

    The trips are those that `run` draws. Each pair takes the deal with the greatest total saving
    that costs neither traveller more than travelling alone. The channel, `selfishness` and the
    time that negotiation takes are ignored.

    Args:
        scenario: A file path, a built-in scenario's name, a dict or a loaded scenario.

    Returns:
        One row per traveller per run, in the order of `run`. The columns are `run`, `repeat`,
        `agent`, `member`, the sweep keys, `partner`, `partner_member`, `solo_arrival`, `saving`,
        and the deal's `join_x`, `join_y`, `join_time`, `split_x`, `split_y` and `split_time`.

    Raises:
        InputError: If the scenario is invalid or has no travellers, or if a run exceeds a limit on
            the number of travellers or of pairs.
    """
    load_entry_point_plugins()
    scenario = load_scenario(scenario)
    _check_traveller_counts(scenario)
    column_types = dict(_IDENTITY_COLUMNS)
    for point in scenario.points:
        column_types |= {name: column_type for name, (column_type, _) in point.columns.items()}
    schema = pa.schema((column_types | _RESULT_COLUMNS).items())
    tables = []
    for run, rows in _iter_optimum_rows(scenario, scenario.iter_runs()):
        run_values = {name: value for name, (_, value) in run.point.columns.items()}
        run_values |= {"run": run.id, "repeat": run.repeat}
        tables.append(pa.Table.from_pylist([run_values | row for row in rows], schema))
    point_ids = (point.id for point in scenario.points)
    return convert_to_dataframe(sort_rows(pa.concat_tables(tables), point_ids))


def compute_optimal_totals(results: Results) -> SampleArray:
    """Return the optimum's total saving by sweep point and repeat, with NaN for a missing run."""
    scenario = results.scenario
    _check_traveller_counts(scenario)
    solo_totals = np.zeros((len(scenario.points), scenario.repeats))
    for batch in results.batches(["run", "repeat", "solo_arrival"]):
        indices = get_point_indices(batch, results.manifest.points), batch["repeat"]
        solo_times = batch["solo_arrival"].fill_null(0).to_numpy()
        np.add.at(solo_totals, tuple(column.to_numpy() for column in indices), solo_times)
    runs = (Run(scenario.points[row], repeat) for row, repeat in np.argwhere(solo_totals).tolist())
    point_indices = {point: index for index, point in enumerate(scenario.points)}
    totals = np.full(solo_totals.shape, np.nan)
    for run, rows in _iter_optimum_rows(scenario, runs):
        index = point_indices[run.point], run.repeat
        if not np.isclose(sum(row["solo_arrival"] for row in rows), solo_totals[index], 1e-7, 0):
            raise InputError(
                f"run {run.id}: the stored `solo_arrival` values differ from those that this "
                "version computes, so the optimum does not apply; rerun with --fresh"
            )
        totals[index] = sum(row["saving"] for row in rows)
    return totals


def check_optimum_limits(scenario: Scenario) -> None:
    """Raise `InputError` if the optimum would refuse the first repeat of `scenario`."""
    _check_traveller_counts(scenario)
    fleets = {
        _sample_fleet(Run(point, 0), point.spatial_game)
        for point in scenario.points
        if point.spatial_game
    }
    with error_context(scenario.origin):
        for fleet in fleets:
            screen_pairs(fleet)


def _check_traveller_counts(scenario: Scenario) -> None:
    games = [point.spatial_game for point in scenario.points if point.spatial_game]
    if not games:
        raise InputError(f"{scenario.origin}: the optimum requires travellers, and there are none")
    traveller_count = max(sum(settings.count for settings in game.travellers) for game in games)
    if traveller_count > MAX_TRAVELLER_COUNT:
        raise InputError(
            f"{scenario.origin}: a run has {traveller_count:,} travellers, "
            f"but the limit of the optimum is {MAX_TRAVELLER_COUNT:,}; "
            "lower the travellers' count"
        )


def _sample_fleet(run: Run, game: SpatialGameSettings) -> Fleet:
    trips, speeds = [], []
    for settings in game.travellers:
        constraints = TripConstraints.from_settings(game, settings)
        for member in range(settings.count):
            seed_stream = (run.point.seed, run.repeat, "trip", settings.name, member)
            trips.append(sample_trip(constraints, seed_stream))
            speeds.append(settings.speed)
    return Fleet(get_map(game.map), game.convoy_saving, tuple(trips), tuple(speeds))


def _iter_optimum_rows(scenario: Scenario, runs: Iterable[Run]) -> Iterator[tuple[Run, list[Row]]]:
    """Yield each of `runs` that has travellers, ordered by repeat, with a row per traveller."""
    # The sweep points of a repeat share a fleet if they differ only in strategies or the channel.
    find_pairs = lru_cache(len(scenario.points))(find_optimal_pairs)
    for run in sorted(runs, key=lambda run: run.repeat):
        if (game := run.point.spatial_game) is None:
            continue
        fleet = _sample_fleet(run, game)
        rows: list[Row] = [
            {"agent": settings.name, "member": member}
            for settings in game.travellers
            for member in range(settings.count)
        ]
        for row, trip, speed in zip(rows, fleet.trips, fleet.speeds, strict=True):
            row.update(solo_arrival=trip.solo_length / speed, saving=0.0)
        with error_context(scenario.origin):
            pairs = find_pairs(fleet)
        for first, second, deal in pairs:
            _add_deal(rows[first], rows[second], deal, deal.first_cost)
            _add_deal(rows[second], rows[first], deal, deal.second_cost)
        yield run, rows


def _add_deal(row: Row, partner_row: Row, deal: Deal, cost: float) -> None:
    row.update(partner=partner_row["agent"], partner_member=partner_row["member"])
    row.update(join_x=deal.join[0], join_y=deal.join[1], join_time=deal.join_time)
    row.update(split_x=deal.split[0], split_y=deal.split[1], split_time=deal.split_time)
    row["saving"] = max(row["solo_arrival"] - cost, 0.0)
