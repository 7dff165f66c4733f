"""Compares the convoy agent with the paper's strategies on held-out trips."""

from convoy.studies.claims import CONFIDENCE_INTERVAL_NOTE, StudyOptions, StudyResult
from convoy.studies.convoy.figures import CALIBRATION_NOTE
from convoy.studies.convoy_agent import ablation, fleets, robustness, tournament


def run_study(options: StudyOptions) -> StudyResult:
    tuning_note = (
        "The agent uses its defaults. Each baseline uses the λ and γ that scored best against that "
        "opponent, in that role, on other trips."
    )
    result = StudyResult(
        "The convoy agent", [CALIBRATION_NOTE, CONFIDENCE_INTERVAL_NOTE, tuning_note]
    )
    ablation.add_results(result, options)
    tournament.add_results(result, options)
    robustness.add_results(result, options)
    fleets.add_results(result, options)
    return result
