"""Seeded property tests of complete games with random maps, strategies and channels."""

import pandas as pd
import pytest

import convoy
from convoy.model import ConvoyModel
from convoy.settings.result_dtypes import convert_to_dataframe
from tests.support.spatial import (
    BIDDING_STRATEGIES,
    assert_spatial_invariants,
    load_spatial_scenario,
    make_random_document,
    run_in_separate_models,
    run_to_dataframe,
    run_until_settled,
)

GAME_OPTIONS = {
    "pair": {},
    "lossy_channel": {"channel": True},
    "crowd": {"channel": True, "crowd": True},
}


@pytest.mark.parametrize("game_type", GAME_OPTIONS)
def test_random_games_satisfy_invariants(game_type):
    outcomes = set()
    for seed in range(40):
        model = run_until_settled(
            convoy.load_scenario(make_random_document(seed, **GAME_OPTIONS[game_type]))
        )
        assert_spatial_invariants(model)
        outcomes |= set(model.results().outcome)
    assert outcomes == {"deal", "conflict"} | (set() if game_type == "pair" else {"missed"})


@pytest.mark.parametrize("source", ["random-forests", "woods"])
@pytest.mark.parametrize("speed", [1, 0.9, 1.1])
def test_strategy_pairs_terminate_and_satisfy_invariants(source, speed):
    sweep = {"travellers.A.offers": BIDDING_STRATEGIES, "travellers.B.offers": BIDDING_STRATEGIES}
    model = run_until_settled(
        load_spatial_scenario(
            source, traveller_b={"speed": speed, "selfishness": 0.2}, repeats=2, sweep=sweep
        )
    )
    assert_spatial_invariants(model)
    assert (model.results().outcome == "deal").any()


@pytest.mark.parametrize("game_type", GAME_OPTIONS)
def test_rows_are_independent_of_batching_and_recording(game_type):
    scenarios = [
        convoy.load_scenario(make_random_document(seed, **GAME_OPTIONS[game_type]))
        for seed in range(6)
    ]
    separate_rows = pd.concat(
        [convert_to_dataframe(run_in_separate_models(scenario)) for scenario in scenarios],
        ignore_index=True,
    )
    runs = [run for scenario in scenarios for run in scenario.iter_runs()]
    for record_events, step_to_arrival in ((False, False), (True, True)):
        model = ConvoyModel(runs, record_events=record_events, step_to_arrival=step_to_arrival)
        batched_rows = model.results()
        pd.testing.assert_frame_equal(
            batched_rows, separate_rows, check_exact=True, check_dtype=False
        )


@pytest.mark.parametrize("game_type", GAME_OPTIONS)
@pytest.mark.parametrize("scale", [0.1, 100])
def test_utilities_are_scale_invariant(game_type, scale):
    for seed in range(100, 112):
        unscaled, scaled = (
            run_to_dataframe(
                convoy.load_scenario(make_random_document(seed, factor, **GAME_OPTIONS[game_type]))
            )
            for factor in (1, scale)
        )
        assert list(scaled.offers) == list(unscaled.offers)
        assert list(scaled.utility) == pytest.approx(list(unscaled.utility), abs=1e-6)


@pytest.mark.parametrize("offers", ["mcs", "et", "uc", "pf", "foresight"])
@pytest.mark.parametrize(("length", "speed"), [(0.1, 1), (100, 1), (1, 7), (1000, 0.03)])
def test_tie_breaking_is_independent_of_units(offers, length, speed):
    def compute_utilities(length, speed):
        def make_traveller_table(y):
            trip = {"source": [100 * length, y * length], "destination": [500 * length, y * length]}
            return trip | {"speed": speed, "offers": offers}

        polygon = [
            [x * length, y * length] for x, y in [(200, 25), (400, 25), (400, 375), (200, 375)]
        ]
        obstacles = [{"terrain": "forest", "polygon": polygon}]
        document = {
            "map": {"size": [600 * length, 400 * length], "obstacles": obstacles},
            "travellers": {"A": make_traveller_table(200), "B": make_traveller_table(260)},
        }
        return list(run_to_dataframe(convoy.load_scenario(document)).utility)

    assert compute_utilities(length, speed) == pytest.approx(compute_utilities(1, 1), abs=1e-6)
