"""Results do not change unintentionally."""

import pandas as pd
import pytest

from tests.support.pinned_rows import FIXTURE_PATH, SCENARIO_PATHS, compute_rows


@pytest.mark.parametrize("scenario_name", SCENARIO_PATHS)
def test_rows_match_pinned_rows(scenario_name, request):
    if scenario_name.startswith("example-"):
        request.getfixturevalue("shared")
    expected_rows = pd.read_parquet(FIXTURE_PATH, filters=[("scenario", "==", scenario_name)])
    rows = compute_rows(scenario_name)
    # The tolerance allows for another processor's rounding.
    pd.testing.assert_frame_equal(rows, expected_rows[rows.columns], rtol=1e-9, atol=1e-9)
