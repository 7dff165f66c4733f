"""Figures 1 to 3, and the claims that need no tournament."""

import numpy as np
import pandas as pd

from convoy.bilateral.concession_schedule import get_concession_schedule
from convoy.domain.utility_index import get_utility_index
from convoy.report.plots.negotiation import draw_outcomes
from convoy.report.plots.style import FIGURE_WIDTH_INCHES, apply_plot_style, create_subplots
from convoy.stopping.fixed_threshold import compute_fixed_threshold_value, find_best_fixed_threshold
from convoy.stopping.recurrence import thresholds
from convoy.studies.claims import Claim, StudyArtifact, StudyResult
from convoy.studies.stopping.anac_domains import AnacDomain
from convoy.studies.stopping.time_dependent_opponents import OPPONENT_UTILITY_BAND

REMAINING_OFFER_COUNTS = [1, 2, 3, 4, 5, 10, 100, 200]
PUBLISHED_UNIFORM_THRESHOLDS = [0.5, 0.625, 0.6953, 0.7417, 0.7751, 0.8611, 0.9812, 0.9903]
PUBLISHED_ENGLAND_THRESHOLDS = [0.5734, 0.6449, 0.6855, 0.7134, 0.7344, 0.7953, 0.9338, 0.9586]


@apply_plot_style()
def add_results(result: StudyResult, domain: AnacDomain) -> None:
    """`domain` is England–Zimbabwe, in which the agent A has England's profile."""
    _add_offer_scatter(result, domain)
    _add_outcome_space(result, domain)
    _add_optimal_thresholds(result, domain)
    _add_fixed_threshold_claims(result)


def _add_offer_scatter(result: StudyResult, domain: AnacDomain) -> None:
    opponent_index, agent_index = map(get_utility_index, domain.profiles)
    schedule = get_concession_schedule(opponent_index, 100, 1.0, 0.7, OPPONENT_UTILITY_BAND, 0.0)
    rng = np.random.default_rng(1)
    offers = np.array([schedule.sample_offers(rng)[:100] for _ in range(1000)])
    received_utilities = agent_index.utilities[offers]
    figure, (axes,) = create_subplots(size=(FIGURE_WIDTH_INCHES, 3))
    axes.plot(range(1, 101), opponent_index.utilities[offers[0]], label="to B, the sender")
    axes.plot(range(1, 101), received_utilities[0], "o-", lw=0.5, ms=3, label="to A")
    axes.set(xlabel="round", ylabel="utility of B's offer", ylim=(0, 1.02))
    axes.legend(loc="lower right", ncols=2)
    caption = "B concedes linearly to 0.7. The utilities of B's offers to A are scattered."
    result.artifacts.append(StudyArtifact("figure-1", caption, figure))
    early_fraction = float((received_utilities.max(axis=1) > received_utilities[:, -1]).mean())
    claim = "Against a steady conceder, A's best offer comes before the end"
    measured = f"in {early_fraction:.0%} of {len(offers):,} negotiations"
    result.claims.append(Claim("Figure 1", claim, measured, early_fraction > 0.5))


def _add_outcome_space(result: StudyResult, domain: AnacDomain) -> None:
    figure, (outcome_axes, distribution_axes) = create_subplots(1, 2)
    draw_outcomes(outcome_axes, domain.profiles[::-1], ("A", "B"))
    outcome_axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, columnspacing=0.8)
    distribution_axes.ecdf(domain.profiles[1].utilities(), label="outcomes")
    distribution_axes.plot([0, 1], [0, 1], "--", lw=1, label="uniform")
    distribution_axes.set(
        xlabel="utility to A", ylabel="cumulative fraction of outcomes", aspect="equal"
    )
    distribution_axes.set(xlim=outcome_axes.get_xlim(), ylim=outcome_axes.get_ylim())
    distribution_axes.legend()
    caption = "The outcome space, and the distribution of its utilities to A."
    result.artifacts.append(StudyArtifact("figure-2", caption, figure))


def _add_optimal_thresholds(result: StudyResult, domain: AnacDomain) -> None:
    uniform_thresholds, england_thresholds = (
        thresholds(rounds=200),
        thresholds(domain.profiles[1].utilities(), 200),
    )
    name = "England–Zimbabwe" if domain.is_original else "generated domain"
    figure, (axes,) = create_subplots(size=(FIGURE_WIDTH_INCHES, 3))
    axes.plot(uniform_thresholds, label="uniform")
    axes.plot(england_thresholds, "--", label=name)
    axes.set(xlabel="remaining offers, j", ylabel="threshold $v_j$", ylim=(0, 1.02))
    axes.legend(loc="lower right")
    table = pd.DataFrame(
        {
            "j": REMAINING_OFFER_COUNTS,
            "uniform": uniform_thresholds[REMAINING_OFFER_COUNTS],
            name: england_thresholds[REMAINING_OFFER_COUNTS],
        }
    )
    caption = "The utility that an offer must reach, against a random walker."
    result.artifacts.append(StudyArtifact("figure-3", caption, figure, table))
    for case, values, published, is_testable in (
        ("uniform", uniform_thresholds, PUBLISHED_UNIFORM_THRESHOLDS, True),
        ("England–Zimbabwe", england_thresholds, PUBLISHED_ENGLAND_THRESHOLDS, domain.is_original),
    ):
        error = float(np.abs(values[REMAINING_OFFER_COUNTS] - published).max())
        claim = f"The eight {case} thresholds, from {published[0]} to {published[-1]}"
        measured = f"largest difference {error:.5f}" if is_testable else "needs --genius"
        result.claims.append(
            Claim("Figure 3", claim, measured, error <= 5e-5 if is_testable else None)
        )
    # In a chaotic recurrence, close initial values would diverge.
    divergence = float((thresholds(rounds=200, reservation=1e-3) - uniform_thresholds)[-1])
    measured = f"an initial difference of 0.001 is {divergence:.0e} after 200 steps"
    result.claims.append(
        Claim("Section 3.1", "The recurrence is chaotic", measured, divergence > 1e-3)
    )


def _add_fixed_threshold_claims(result: StudyResult) -> None:
    for rounds, published in ((2, (0.333, 0.593)), (100, (0.948, 0.969))):
        best_threshold = find_best_fixed_threshold(rounds)
        computed = best_threshold, compute_fixed_threshold_value(best_threshold, rounds)
        claim = (
            f"At N = {rounds} the best fixed threshold is {published[0]}, with value {published[1]}"
        )
        measured = f"{computed[0]:.4f}, with value {computed[1]:.4f}"
        holds = np.allclose(computed, published, rtol=0, atol=5e-4)
        result.claims.append(Claim("Equation 7", claim, measured, holds))
