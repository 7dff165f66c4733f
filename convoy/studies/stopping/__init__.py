"""The experiments of "Accepting optimally" (Baarslag and Hindriks, AAMAS 2013)."""

import logging

from convoy.bilateral.strategies.negmas import INSTALL_HINT, is_negmas_installed
from convoy.studies.claims import StudyOptions, StudyResult
from convoy.studies.stopping import analytic_results, random_opponent, time_dependent_opponents
from convoy.studies.stopping.anac_domains import ENGLAND_ZIMBABWE, load_anac_domains


def run_study(options: StudyOptions) -> StudyResult:
    result = StudyResult("Accepting optimally in automated negotiation")
    domains = load_anac_domains(options.genius_directory)
    if options.genius_directory is None:
        result.notes.append(
            "These results are for generated domains with the size and opposition of the paper's "
            "six scenarios. For the originals, pass --genius DIR (see docs/accepting-optimally.md)."
        )
    include_finalists = options.include_finalists and is_negmas_installed()
    if include_finalists:
        result.notes.append(
            "The ANAC finalists are third-party ports (negmas-genius-agents), not the original "
            "agents, and run fewer repeats than the built-in strategies."
        )
        logging.getLogger("convoy").info(
            "The ANAC finalists take most of the time; --no-finalists omits them."
        )
    else:
        reason = (
            "as requested"
            if not options.include_finalists
            else f"since they need NegMAS; {INSTALL_HINT}"
        )
        result.notes.append(f"The ANAC finalists are omitted, {reason}.")
    analytic_results.add_results(result, domains[ENGLAND_ZIMBABWE])
    random_opponent.add_results(result, options, domains[ENGLAND_ZIMBABWE], include_finalists)
    time_dependent_opponents.add_results(result, options, domains, include_finalists)
    tables = [artifact.table for artifact in result.artifacts if artifact.table is not None]
    if failed_count := sum(int(table["errors"].sum()) for table in tables if "errors" in table):
        result.notes.append(
            f"{failed_count} runs failed and are excluded; see the tables' `errors` column."
        )
    return result
