"""The experiments of "Acting while negotiating" (Luo and Bölöni)."""

from convoy.studies.claims import CONFIDENCE_INTERVAL_NOTE, StudyOptions, StudyResult
from convoy.studies.convoy import example_cases, filter_accuracy, offer_pools, parameter_sweep
from convoy.studies.convoy.figures import CALIBRATION_NOTE


def run_study(options: StudyOptions) -> StudyResult:
    determinism_note = "Figures 1 and 2 are deterministic, so their measurements have no intervals."
    result = StudyResult(
        "Acting while negotiating", [CALIBRATION_NOTE, CONFIDENCE_INTERVAL_NOTE, determinism_note]
    )
    example_cases.add_results(result)
    offer_pools.add_results(result)
    filter_accuracy.add_results(result, options)
    parameter_sweep.add_results(result, options)
    return result
