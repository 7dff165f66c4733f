"""Round robins of the default negotiator and third-party ports of ANAC agents."""

import pandas as pd

from convoy.studies.claims import (
    StudyArtifact,
    StudyOptions,
    StudyResult,
    evaluate_claim,
    format_estimate,
)
from convoy.studies.negotiator.matchups import (
    DEFAULT,
    AgentTables,
    StudyDomain,
    estimate_over_domains,
    run_pairs,
)

#: The ports scan the domain in each round, so larger scenarios are excluded from the leagues.
MAX_LEAGUE_OUTCOME_COUNT = 2000
BUILT_IN_ENTRANTS: AgentTables = {
    name: {"offers": name, "accept": "next"} for name in ("boulware", "linear")
}
GENIUS_PORTS: AgentTables = {
    name: {"offers": f"negmas:{name}"}
    for name in (
        *("HardHeaded", "AgentK", "Atlas3", "CUHKAgent", "PonPokoAgent", "AgentGG", "YXAgent"),
        "MiCRONegotiator",
    )
}
#: The agents that negmas-negolog documents as ANAC winners by individual utility.
NEGOLOG_WINNERS: AgentTables = {
    name: {"offers": f"negmas:negolog.{name}"}
    for name in (
        *("HardHeaded", "CUHKAgent", "Atlas3Agent", "Caduceus", "PonPokoAgent", "AgentGG"),
        "AhBuNeAgent",
    )
}


def run_league(
    domains: list[StudyDomain], opponents: AgentTables, options: StudyOptions
) -> pd.DataFrame:
    entrants = {DEFAULT: {}, **opponents}
    return run_pairs(domains, entrants, entrants, options)


def add_results(result: StudyResult, title: str, rows: pd.DataFrame) -> None:
    """Add the ranking of the league's `rows`, and the default's margin in each setting."""
    if failed_count := int((rows["outcome"] == "error").sum()) // 2:
        result.notes.append(f"{title}: {failed_count} runs failed, and are excluded.")
    rows = rows[rows["outcome"] != "error"]
    tables = []
    for setting, setting_rows in rows.groupby("setting", sort=False):
        utilities = setting_rows.pivot_table("utility", "player", "domain")
        table = estimate_over_domains(utilities)
        cross_play_rows = setting_rows[setting_rows["player"] != setting_rows["opponent"]]
        table["without_self_play"] = cross_play_rows.groupby("player")["utility"].mean()
        table["deal_rate"] = (
            (setting_rows["outcome"] == "deal").groupby(setting_rows["player"]).mean()
        )
        tables.append(table.sort_values("mean", ascending=False).reset_index())
        tables[-1].insert(0, "setting", str(setting))
        margins = estimate_over_domains(utilities.drop(DEFAULT).rsub(utilities.T[DEFAULT]))
        opponent = margins["mean"].idxmin()
        mean_utilities = table["mean"].to_dict()
        measured = (
            f"{mean_utilities[DEFAULT] / mean_utilities[opponent] - 1:+.1%} against {opponent}, "
            f"a difference of {format_estimate(margins.T[opponent])}"
        )
        claim = f"The default ranks first with {'a ' if setting == 'discount' else ''}{setting}"
        result.claims.append(evaluate_claim(title, claim, measured, margins, lower_bound=0))
    result.artifacts.append(
        StudyArtifact(
            title.casefold().replace(" ", "-"),
            f"Mean utility in 100 rounds over {rows['domain'].nunique()} scenarios, both roles and "
            "every opponent, itself included.",
            table=pd.concat(tables, ignore_index=True),
        )
    )
