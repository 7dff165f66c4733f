"""The evaluation of the default negotiator: regret, ablation, self-play and two leagues."""

import logging
from importlib.util import find_spec

from convoy.bilateral.strategies.negmas import INSTALL_HINT, is_negmas_installed
from convoy.studies.claims import StudyOptions, StudyResult
from convoy.studies.negotiator import leagues, regret, self_play
from convoy.studies.negotiator.matchups import StudyDomain, load_domains

logger = logging.getLogger("convoy")


def run_study(options: StudyOptions) -> StudyResult:
    domains = load_domains(options)
    result = StudyResult("The default negotiator")
    source = "generated scenarios. For others, pass --genius DIR"
    if options.genius_directory is not None:
        source = f"scenarios in {options.genius_directory}"
    result.notes += [
        f"These results are for {len(domains)} {source}.",
        "Brackets show 95% intervals, with the scenario as the sampling unit.",
    ]
    logger.info("Regret, ablation and self-play on %d scenarios", len(domains))
    regret.add_results(result, domains, options)
    self_play.add_results(result, domains, options)
    _add_leagues(result, domains, options)
    return result


def _add_leagues(result: StudyResult, domains: list[StudyDomain], options: StudyOptions) -> None:
    max_size = leagues.MAX_LEAGUE_OUTCOME_COUNT
    domains = [domain for domain in domains if domain.profiles[0].domain.size <= max_size]
    if not options.include_finalists:
        result.notes.append("The leagues are omitted, as requested.")
        return
    if not is_negmas_installed():
        result.notes.append(f"The leagues are omitted, since they need NegMAS; {INSTALL_HINT}.")
        return
    if not domains:
        result.notes.append(f"The leagues need a scenario with at most {max_size:,} outcomes.")
        return
    result.notes.append(
        "The ANAC agents are third-party ports, not the originals, and some ignore discounts. "
        f"The leagues use the {len(domains)} scenarios with at most {max_size:,} outcomes."
    )
    logger.info("The leagues take most of the time; --no-finalists omits them.")
    opponents = {**leagues.GENIUS_PORTS, **leagues.BUILT_IN_ENTRANTS}
    leagues.add_results(result, "League", leagues.run_league(domains, opponents, options))
    if find_spec("negmas_negolog") is None:
        result.notes.append("The NegoLog league is omitted; run: pip install negmas-negolog")
        return
    rows = leagues.run_league(domains, leagues.NEGOLOG_WINNERS, options)
    leagues.add_results(result, "NegoLog league", rows)
