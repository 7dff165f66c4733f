"""`convoy.compute_optimum`: its rows, its matching, its limits, and simulated fleets against it."""

import math

import numpy as np
import pytest

import convoy
from convoy.spatial.optimum import pairing
from tests.support.spatial import run_to_dataframe

FOREST = {"terrain": "forest", "polygon": [[200, 25], [400, 25], [400, 375], [200, 375]]}


def make_fleet(count, obstacles=(), **traveller_keys):
    trucks = {
        "count": count,
        "source": {"x": [0, 100], "y": [150, 250]},
        "destination": {"x": [500, 600], "y": [150, 250]},
    }
    return {
        "map": {"size": [600, 400], "convoy_saving": 0.1, "obstacles": list(obstacles)},
        "travellers": {"trucks": trucks | traveller_keys},
    }


def make_named_fleet(trips):
    travellers = {
        f"T{index}": {"source": source, "destination": destination, "speed": speed}
        for index, (source, destination, speed) in enumerate(trips)
    }
    return {"map": {"size": [600, 400], "convoy_saving": 0.1}, "travellers": travellers}


def test_optimum_omits_the_best_pair_if_the_total_is_greater():
    trips = [([100, y], [500, y], 1) for y in (100, 130, 150, 180, 390)]
    rows = convoy.compute_optimum(make_named_fleet(trips))
    assert rows.partner.fillna("").tolist() == ["T1", "T0", "T3", "T2", ""]
    expected = 40 - 30 * math.sqrt(1 - 0.9**2)
    assert rows.saving.sum() == pytest.approx(4 * expected, abs=2e-4)
    assert rows.saving[4] == 0
    assert rows.join_y[:4].tolist() == pytest.approx([115, 115, 165, 165], abs=0.1)


def test_optimum_equals_the_best_of_all_matchings():
    rng = np.random.default_rng(1)
    trips = [
        ([*rng.uniform(0, 100, 2)], [*rng.uniform((500, 0), (600, 150))], rng.uniform(1, 1.08))
        for _ in range(7)
    ]
    savings = {
        (first, second): convoy.compute_optimum(
            make_named_fleet([trips[first], trips[second]])
        ).saving.sum()
        for second in range(7)
        for first in range(second)
    }

    def compute_best_total(indices):
        if not indices:
            return 0
        first, *rest = indices
        totals = (
            savings[first, second] + compute_best_total([i for i in rest if i != second])
            for second in rest
        )
        return max([compute_best_total(rest), *totals])

    total = convoy.compute_optimum(make_named_fleet(trips)).saving.sum()
    assert total == pytest.approx(compute_best_total(range(7)))
    assert total > max(savings.values())


@pytest.mark.parametrize("obstacles", [[], [FOREST]], ids=["open", "forest"])
def test_optimum_has_the_trips_of_run_and_bounds_its_savings(obstacles):
    document = make_fleet(6, obstacles, optimism=0, selfishness=0) | {
        "repeats": 3,
        "sweep": {"travellers.trucks.offers": ["uc", "full-information"]},
    }
    simulated = run_to_dataframe(convoy.load_scenario(document))
    optimum = convoy.compute_optimum(document)
    columns = ["run", "repeat", "agent", "member", "travellers.trucks.offers", "solo_arrival"]
    assert optimum[columns].equals(simulated[columns])
    totals, optimal_totals = (rows.groupby("run").saving.sum() for rows in (simulated, optimum))
    assert totals.max() > 0
    assert (totals <= optimal_totals + 1e-3).all()


def test_optimum_runs_no_strategy():
    class FailingBidder(convoy.TravellerOffers):
        def start(self, me):
            raise AssertionError

        def propose(self, me):
            raise AssertionError

    assert convoy.compute_optimum(make_fleet(4, offers=FailingBidder)).saving.sum() > 0


def test_optimum_rejects_scenario_without_travellers():
    with pytest.raises(convoy.InputError, match="requires travellers"):
        convoy.compute_optimum("job-offer")


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (make_fleet(5001), "5,001 travellers, but the limit of the optimum is 5,000"),
        (make_fleet(3000), "more than 1,000,000 pairs of travellers could gain,"),
        (
            make_fleet(220, [FOREST | {"terrain": "wall"}]),
            "more than 20,000 pairs of travellers could gain among",
        ),
    ],
)
def test_optimum_rejects_fleet_past_limit_before_searching(document, message, monkeypatch):
    monkeypatch.setattr(pairing, "find_best_deal", None)
    with pytest.raises(convoy.InputError, match=message):
        convoy.compute_optimum(document)
