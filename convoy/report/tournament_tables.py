"""The ranking and the best-response table of a tournament's report."""

import pandas as pd

from convoy.experiment.statistics.tournament import RANKING_MEASURES
from convoy.report.aggregation import AgentKindSummary
from convoy.report.strategy_notes import append_notes, get_strategy_notes
from convoy.report.table_format import ReportTable, list_empty_columns

_UTILITY_COLUMNS = {"mean": "utility", "low": "utility_low", "high": "utility_high"}


def build_ranking_table(summary: AgentKindSummary) -> ReportTable:
    tournament = summary.tournament
    metrics = {name: "deal" if name == "deal_rate" else name for name in RANKING_MEASURES}
    measures = {
        name: summary.compute_samples(metric)
        for name, metric in metrics.items()
        if name != "utility" and metric in summary.metrics
    }
    frame = tournament.rank_entrants(summary.compute_samples("utility"), measures)
    frame = frame.rename(columns=_UTILITY_COLUMNS)
    frame = frame.rename(columns=lambda name: name.replace("deal_rate", "deal"))
    entrants = tournament.assignments["entrant"]
    for name, counts in summary.cells.filter(["irrational", "errors"]).items():
        frame[name] = frame["entrant"].map(counts.groupby(entrants).sum())
    frame["note"] = frame["entrant"].map(_get_entrant_notes(summary))
    hidden_columns = list_empty_columns(frame, ["irrational", "errors", "note"])
    hidden_columns += [f"{metrics[name]}_{bound}" for name in measures for bound in ("low", "high")]
    if "scenarios" in frame:
        is_complete = bool((frame["scenarios"] == tournament.scenario_count).all())
        hidden_columns += ["repeats", "scenarios"] if is_complete else ["repeats"]
    self_play = "included" if tournament.has_self_play else "excluded"
    sentences = [
        "Means over every role, opponent and sweep point"
        + (
            f", self-play {self_play}." if tournament.assignments["opponent"].notna().any() else "."
        ),
        f"Each of the {tournament.scenario_count:,} scenarios is one observation."
        if tournament.scenario_count > 1
        else "Each repeat is one observation.",
        "The corrected p is from the one-tailed paired t-test that the leader's utility is higher.",
    ]
    if "advantage" in measures:
        sentences.append("Advantage is utility minus the reservation value.")
    if "pareto_distance" in measures:
        sentences.append("Pareto distance is a mean over deals.")
    return ReportTable("ranking", "Ranking", frame, " ".join(sentences), hidden_columns)


def build_best_response_table(summary: AgentKindSummary) -> ReportTable | None:
    """Return the best entrant against each opponent, or None if a role is fixed."""
    frame = summary.tournament.find_best_responses(summary.compute_samples("utility"))
    if frame.empty:
        return None
    notes = _get_entrant_notes(summary)
    for column in ("best_response", "runner_up"):
        entrants = frame[column].fillna("").astype(object)
        frame[column] = append_notes(entrants, entrants.map(notes).fillna("").astype(object))
    caption = (
        "The entrant with the highest mean utility against each opponent, and its margin over the "
        "next best. The corrected p tests that margin."
    )
    frame = frame.rename(columns=_UTILITY_COLUMNS)
    return ReportTable("best-responses", "Best responses", frame, caption)


def _get_entrant_notes(summary: AgentKindSummary) -> pd.Series[str]:
    entrants = summary.tournament.assignments["entrant"]
    return get_strategy_notes(summary.cells).groupby(entrants).max()
