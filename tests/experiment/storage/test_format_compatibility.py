"""Every later version must open these fixtures, so they must never be regenerated.

Format 1 has travellers, negotiators, failed runs, and input files and a plugin that no longer
exist. Format 2 has travellers, negotiators, and a sweep over a shapefile and a GeoDataFrame.
"""

from pathlib import Path

import pandas as pd
import pytest

import convoy
from tests.support.experiments import isolated_registry  # noqa: F401

FORMAT_1_DIRECTORY = Path(__file__).parents[2] / "fixtures/format-1"
FORMAT_2_DIRECTORY = Path(__file__).parents[2] / "fixtures/format-2"


def test_format_1_rows_load():
    rows = convoy.load_results(FORMAT_1_DIRECTORY)
    assert list(rows.agent) == ["A", "B", "seller", "buyer"] * 12
    assert rows.outcome.value_counts().to_dict() == {"deal": 44, "error": 4}
    totals = {"A": 11.660169936, "B": 7.861809523, "buyer": 9.2, "seller": 2.8}
    assert rows.groupby("agent").utility.sum().to_dict() == pytest.approx(totals)
    assert len(pd.read_parquet(FORMAT_1_DIRECTORY / "runs")) == 48


def test_format_1_scenario_is_rebuilt():
    results = convoy.Results(FORMAT_1_DIRECTORY)
    assert [run.id for run in results.scenario.iter_runs()] == list(
        results.read_table()["run"].to_pandas()[::4]
    )
    point = results.scenario.points[-1]
    assert point.labels == {"travellers.A.optimism": "1", "negotiators.buyer.accept.level": "0.9"}
    assert [traveller.name for traveller in point.spatial_game.travellers] == ["A", "B"]
    seller, buyer = point.negotiation_game.negotiators
    assert list(seller.profile.utilities()) == pytest.approx([0.2, 0.4, 0.6, 0.8, 1])
    assert buyer.strategy_label == "hardliner / picky(level=0.9)"
    with pytest.raises(convoy.InputError, match=r"--plugin .*picky\.py"):
        results.run(f"{point.id}-0")


def test_format_2_rows_load():
    rows = convoy.load_results(FORMAT_2_DIRECTORY)
    assert list(rows.agent) == ["A", "B", "seller", "buyer"] * 4
    assert set(rows.outcome) == {"deal"}
    assert list(rows.rational.dropna()) == [True] * 8
    totals = {"A": 4.0, "B": 4.0, "buyer": 2.4856, "seller": 1.5144}
    assert rows.groupby("agent").utility.sum().to_dict() == pytest.approx(totals)
    assert len(pd.read_parquet(FORMAT_2_DIRECTORY / "runs")) == 16


def test_format_2_scenario_is_rebuilt_from_stored_inputs():
    results = convoy.Results(FORMAT_2_DIRECTORY)
    assert results.manifest.format == 2
    assert {"map.shp", "map.dbf", "map.prj"} < results.manifest.inputs.keys()
    assert sum(name.startswith("geodataframe-") for name in results.manifest.inputs) == 1
    turns = {point.id: point.spatial_game.turn for point in results.scenario.points}
    assert turns == results.manifest.turns
    for point_id in turns:
        assert convoy.replay(FORMAT_2_DIRECTORY, f"{point_id}-1").differences == []
