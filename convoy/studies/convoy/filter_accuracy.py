"""Figure 3: the particle filter's estimation error and deal rate (section 7.3)."""

import math
from collections.abc import Iterator
from typing import Final

import numpy as np
import pandas as pd

from convoy.experiment.statistics.grouped import differences, means, rates
from convoy.scenario.loader import load_scenario
from convoy.studies.claims import (
    EVALUATION_SEED,
    Claim,
    StudyArtifact,
    StudyOptions,
    StudyResult,
    evaluate_claim,
    format_estimate,
)
from convoy.studies.convoy.figures import create_particle_figure
from convoy.studies.convoy.traced_runs import (
    FilterSnapshot,
    load_case_scenario,
    record_filter_snapshots,
    trace_run,
)

CLAIM_SOURCE: Final = "Figure 3"
REPEATS: Final = 200
#: The paper shows one run. The claim requires a deal in this fraction of runs.
MIN_DEAL_RATE: Final = 0.9


def add_results(result: StudyResult, options: StudyOptions) -> None:
    overrides = {
        "travellers.A.offers": "pf",
        "seed": EVALUATION_SEED,
        "repeats": options.scale_repeats(REPEATS),
    }
    runs = list(load_case_scenario("c", overrides).iter_runs())
    rows = pd.concat(trace_run(run).rows.loc[["A"]] for run in runs)
    # A's opening offer uses no particles, so three snapshots require seven offers.
    plotted_index = int(rows["offers"].clip(upper=7).to_numpy().argmax())
    caption = (
        "PF in case (c). Each particle is drawn twice: at its estimates of B's position and "
        f"destination. This is run {plotted_index + 1} of {len(runs)}, selected as long enough to "
        "show the particles change."
    )
    result.artifacts.append(
        StudyArtifact(
            "figure-3",
            caption,
            create_particle_figure(*record_filter_snapshots(runs[plotted_index])),
        )
    )
    deal_rates = rates(rows)
    measured = (
        f"in {format_estimate(deal_rates.iloc[0], '.1%')} of {len(rows)} runs, "
        f"after a median of {rows['offers'].median():g} offers"
    )
    claim = f"PF reaches a deal in (c), unlike MCS (in {MIN_DEAL_RATE:.0%} of runs or more)"
    result.claims.append(
        evaluate_claim(CLAIM_SOURCE, claim, measured, deal_rates, lower_bound=MIN_DEAL_RATE)
    )
    result.claims += _check_tracking_accuracy(
        overrides | {"repeats": options.scale_repeats(2 * REPEATS)}
    )


def _compute_estimation_errors(snapshot: FilterSnapshot) -> dict[str, float]:
    """Return the distances of the weighted particle means from the true points."""
    particles = snapshot.particles
    return {
        name: math.dist(np.average(points, 0, particles.weights), true_point)
        for name, points, true_point in (
            ("position", particles.positions, snapshot.opponent_position),
            ("destination", particles.destinations, snapshot.opponent_destination),
        )
    }


def _check_tracking_accuracy(overrides: dict[str, object]) -> Iterator[Claim]:
    """Use random trips, because in the paper's trip B's destination equals the prior mean."""
    records = []
    for run in load_scenario("random-forests", {"sweep": {}, **overrides}).iter_runs():
        snapshots, _ = record_filter_snapshots(run)
        if len(snapshots) > 1:
            for stage, snapshot in (("first", snapshots[0]), ("last", snapshots[-1])):
                records.append(
                    {"repeat": run.repeat, "stage": stage, **_compute_estimation_errors(snapshot)}
                )
    for name in ("position", "destination"):
        claim = f"The particles track B's {name} (the last error is below the first)"
        if not records:
            yield Claim(CLAIM_SOURCE, claim, "no run has two particle snapshots", None)
            continue
        errors = pd.DataFrame(records)
        first_error, last_error = means(errors, name, "stage")["mean"]
        error_change = differences(errors, "stage", "last", name)
        measured = (
            f"mean error from {first_error:.1f} to {last_error:.1f}: "
            f"{format_estimate(error_change.iloc[0], '.1f')}, "
            f"on {len(records) // 2} random trips with two or more snapshots"
        )
        yield evaluate_claim(CLAIM_SOURCE, claim, measured, error_change, upper_bound=0)
