"""Selects and builds the tables of an experiment's report."""

import pandas as pd

from convoy.experiment.statistics.inference import compare_with_leaders
from convoy.experiment.statistics.row_groups import group_row_indices
from convoy.report.aggregation import TRAVELLER_KIND, AgentKindSummary
from convoy.report.crowd import PooledSummary, build_crowd_table, has_crowd_table
from convoy.report.strategy_notes import NOTE_DESCRIPTIONS, append_notes, get_strategy_notes
from convoy.report.sweep_keys import is_seed_key, shorten_sweep_key
from convoy.report.table_format import ReportTable, list_empty_columns, rename_estimate_columns
from convoy.report.tournament_tables import build_best_response_table, build_ranking_table
from convoy.scenario.tournament import ROLE_KEY_PREFIX


def build_primary_tables(summary: AgentKindSummary) -> list[ReportTable]:
    """Return the tables that appear both in the terminal and in the report."""
    if is_tournament(summary):
        tables = build_ranking_table(summary), build_best_response_table(summary)
        return [*filter(None, tables), *_build_crowd_tables(summary)]
    return [*_build_crowd_tables(summary), build_summary_table(summary)]


def build_detail_tables(summary: AgentKindSummary) -> list[ReportTable]:
    """Return the tables that appear only in the report."""
    if is_tournament(summary):
        return [build_summary_table(summary)]
    return [table] if (table := build_differences_table(summary)) else []


def is_tournament(summary: AgentKindSummary) -> bool:
    return any(key.startswith(ROLE_KEY_PREFIX) for key in summary.keys)


def get_swept_agents(summary: AgentKindSummary) -> list[str]:
    """Return the agents that have a swept key, or all agents if no agent has one.

    An agent with a categorical key, such as a strategy, comes first.
    """
    keys = sorted(summary.keys, key=summary.is_numeric_key)
    names = filter(None, map(summary.find_agent_for_key, keys))
    return list(dict.fromkeys(names)) or summary.agent_names


def build_summary_table(summary: AgentKindSummary) -> ReportTable:
    """Return the estimates for each agent and sweep point."""
    cells, kind = summary.cells, summary.kind
    metrics = ["utility", *["saving"] * (kind == TRAVELLER_KIND), "deal", "missed", "offers"]
    estimates = {metric: summary.estimate_metric(metric) for metric in metrics}
    frame = pd.concat(
        [
            cells[["agent", *summary.keys, "strategy"]],
            *(rename_estimate_columns(metric, estimates[metric]) for metric in metrics),
            estimates["utility"]["repeats"],
            cells.filter(["irrational", "errors"]),
            get_strategy_notes(cells).rename("note"),
        ],
        axis=1,
    )
    agent_order = list(dict.fromkeys(get_swept_agents(summary) + summary.agent_names))
    frame = frame.sort_values(
        "agent", key=lambda names: names.map(agent_order.index), kind="stable"
    )
    hidden_columns = list_empty_columns(frame, ["missed", "irrational", "errors", "note"])
    if summary.keys:
        hidden_columns.append("strategy")
    name, caption = f"{kind}s", ""
    if isinstance(summary, PooledSummary):
        name, caption = f"{kind}-groups", f"Pooled by strategy. {name}.csv has a row for each name."
    return ReportTable(name, f"{kind.title()}s", frame, caption, hidden_columns)


def build_differences_table(summary: AgentKindSummary) -> ReportTable | None:
    """Compare the best value of one sweep key with its other values, if there is such a key.

    An agent's categorical key, such as a strategy, is preferred.
    """
    keys = [key for key in summary.keys if not is_seed_key(key)]
    if not keys:
        return None
    compared_key = min(
        keys, key=lambda key: (summary.is_numeric_key(key), not summary.find_agent_for_key(key))
    )
    agent_name = summary.find_agent_for_key(compared_key)
    agent_names = [agent_name] if agent_name else get_swept_agents(summary)
    cells = summary.cells[summary.cells["agent"].isin(agent_names)]
    group_columns = ["agent", *(key for key in summary.keys if key != compared_key)]
    comparisons = compare_with_leaders(
        summary.compute_samples("utility")[cells.index], group_row_indices(cells, group_columns)
    )
    if comparisons.empty:
        return None
    leader_indices = comparisons.pop("leader_index")
    comparison_indices = comparisons.pop("comparison_index")
    labels = append_notes(cells[compared_key], get_strategy_notes(cells)).to_numpy()
    frame = cells[group_columns].iloc[leader_indices].reset_index(drop=True)
    frame = frame.assign(best=labels[leader_indices], against=labels[comparison_indices])
    comparisons = comparisons.rename(columns={"low": "difference_low", "high": "difference_high"})
    caption = (
        f"The {shorten_sweep_key(compared_key)} with the highest utility, against each other "
        "value, paired by repeat. The t-test is one-tailed. Holm's correction counts every ordered "
        "pair, because the best value is selected from the data."
    )
    frame = pd.concat([frame, comparisons], axis=1)
    return ReportTable(f"{summary.kind}s-differences", "Paired differences", frame, caption)


def build_footnotes(tables: list[ReportTable]) -> list[str]:
    """Return a `term: explanation` line for each note or special value in `tables`."""
    frames = [table.frame for table in tables]
    used_notes = {
        note for frame in frames for notes in frame.get("note", ()) for note in notes.split(", ")
    }
    lines = [f"{note}: {text}" for note, text in NOTE_DESCRIPTIONS.items() if note in used_notes]
    if any("utility" in frame and frame["utility_low"].isna().any() for frame in frames):
        lines.append("no interval: there is one repeat, or all repeats gave the same value.")
    if any("irrational" in frame and frame["irrational"].any() for frame in frames):
        lines.append("irrational deals: deals with a utility below the agent's reservation value.")
    if any("errors" in frame and frame["errors"].any() for frame in frames):
        lines.append("failed: runs that ended in an error. All means exclude these runs.")
    return lines


def _build_crowd_tables(summary: AgentKindSummary) -> list[ReportTable]:
    return [build_crowd_table(summary)] if has_crowd_table(summary) else []
