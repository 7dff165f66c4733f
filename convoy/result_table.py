"""Assembles the result rows of a model's games into one Arrow table."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from convoy.bilateral.game import NegotiationGame
from convoy.protocol.game import COMMON_COLUMNS, Game
from convoy.settings.scenario import ColumnType
from convoy.spatial.result_columns import SPATIAL_GAME_COLUMNS

_COLUMNS_BY_KIND = {
    "traveller": COMMON_COLUMNS | SPATIAL_GAME_COLUMNS,
    NegotiationGame.kind: COMMON_COLUMNS | NegotiationGame.columns,
}


def tabulate_games(games: Sequence[Game]) -> pa.Table:
    """Return a row per agent of each finished game. The schema does not depend on the values."""
    rows_by_game = [game.build_rows() for game in games]
    game_indices = np.repeat(np.arange(len(games)), list(map(len, rows_by_game)))
    row_kinds = np.array([game.kind for game in games])[game_indices]
    rows = list(chain.from_iterable(rows_by_game))
    tables, row_indices = [], []
    for kind, column_types in _COLUMNS_BY_KIND.items():
        row_indices.append(np.flatnonzero(row_kinds == kind))
        kind_rows = [rows[index] for index in row_indices[-1].tolist()]
        tables.append(_tabulate_rows(kind_rows, column_types))
    agent_table = pa.concat_tables(tables, promote_options="default")
    agent_table = agent_table.take(np.argsort(np.concatenate(row_indices)))
    run_table = _tabulate_runs(games).take(game_indices)
    column_order = ["run", "repeat", "agent", "member", *run_table.column_names[2:]]
    column_order += [name for name in agent_table.column_names[2:] if name != "error"] + ["error"]
    names = run_table.column_names + agent_table.column_names
    return pa.table(run_table.columns + agent_table.columns, names=names).select(column_order)


def _tabulate_runs(games: Sequence[Game]) -> pa.Table:
    """Return a row per game: its run id, its repeat and its sweep values."""
    column_types: dict[str, ColumnType] = {"run": "string", "repeat": "int64"}
    sweep_values = {}
    for point in dict.fromkeys(game.run.point for game in games):
        column_types |= {name: column_type for name, (column_type, _) in point.columns.items()}
        sweep_values[point] = [value for _, value in point.columns.values()]
    runs = (game.run for game in games)
    rows = [(run.id, run.repeat, *sweep_values[run.point]) for run in runs]
    return _tabulate_rows(rows, column_types)


def _tabulate_rows(rows: list[tuple[Any, ...]], column_types: dict[str, ColumnType]) -> pa.Table:
    schema = pa.schema(column_types.items())
    if not rows:
        return schema.empty_table()
    columns = zip(zip(*rows, strict=True), schema.types, strict=True)
    return pa.table([pa.array(values, data_type) for values, data_type in columns], schema=schema)
