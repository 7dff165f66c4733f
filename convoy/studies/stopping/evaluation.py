"""Agent configurations, matchup execution, significance tests and the score figure."""

import logging
from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from convoy.experiment.api import run
from convoy.experiment.statistics.grouped import differences, means
from convoy.report.plots.style import (
    FIGURE_WIDTH_INCHES,
    MUTED_COLOR,
    apply_plot_style,
    create_subplots,
    get_palette_color,
)
from convoy.studies.claims import Claim, StudyOptions

AgentConfigs = Mapping[str, Mapping[str, Any]]

ROUNDS = (10, 100)
SIGNIFICANCE_LEVEL = 0.01
THIRD_PARTY_SUFFIX = " (third-party port)"

#: Time-dependent tactics with the paper's exponents e, and the `next` acceptance condition.
TIME_DEPENDENT_AGENTS: AgentConfigs = {
    name: {"offers": {"name": "time-dependent", "e": exponent}, "accept": "next"}
    for name, exponent in (("Hardliner", 0), ("Boulware", 0.5), ("Linear", 1), ("Conceder", 2))
}
ANAC_FINALISTS: AgentConfigs = {
    name + THIRD_PARTY_SUFFIX: {"offers": f"negmas:{name}"}
    for name in (
        *("AgentK", "Yushu", "Nozomi", "IAMhaggler", "AgentFSEGA", "IAMcrazyHaggler", "AgentSmith"),
        *("HardHeaded", "Gahboninho", "IAMhaggler2011", "BramAgent", "AgentK2", "TheNegotiator"),
        *("NiceTitForTat", "ValueModelAgent"),
    )
}


def make_hardliner_agent(accept: Any) -> dict[str, Any]:
    """Return an agent that never concedes, so that its utility depends only on `accept`."""
    return {"offers": "hardliner", "accept": accept}


def make_stopping_agent(estimator: Any, **parameters: int) -> dict[str, Any]:
    return make_hardliner_agent({"name": "optimal-stopping", "estimator": estimator, **parameters})


def run_matchups(
    log_label: str,
    agents: AgentConfigs,
    document: dict[str, Any],
    repeats: int,
    options: StudyOptions,
) -> pd.DataFrame:
    """Run `agents` against the opponent in `document`, and return their rows labelled by `name`."""
    logging.getLogger("convoy").info("%s: %d agents, %d repeats", log_label, len(agents), repeats)
    sweep = {"negotiators.agent": list(agents.values()), "rounds": ROUNDS}
    # The paper has no discounts or reservation values, though some of its files do.
    fixed_parameters = {"reservation": [0], "discount": [1]}
    for negotiator in ("opponent", "agent"):
        sweep |= {
            f"negotiators.{negotiator}.{key}": value for key, value in fixed_parameters.items()
        }
    scenario = document | {
        "seed": 1,
        "repeats": repeats,
        "sweep": sweep | document.get("sweep", {}),
    }
    rows = run(scenario, workers=options.workers)
    rows = rows.loc[rows["agent"] == "agent"]
    # Rows are in sweep order, so the factor codes are indices into `agents`.
    names = pd.Categorical.from_codes(pd.factorize(rows["negotiators.agent"])[0], pd.Index(agents))
    return rows[["rounds", "repeat", "outcome", "utility"]].assign(name=names.astype(str))


def compute_mean_utilities(rows: pd.DataFrame) -> pd.DataFrame:
    table = means(rows, by=["rounds", "name"])
    return table.sort_values(["rounds", "mean"], ascending=[True, False], ignore_index=True)


def compute_paired_differences(
    rows: pd.DataFrame, subject: str, baselines: list[str]
) -> pd.DataFrame:
    """Return the paired utility difference of `subject` from each baseline, at each deadline."""
    return differences(rows[rows["name"].isin([subject, *baselines])], "name", subject, by="rounds")


def format_smallest_difference(table: pd.DataFrame) -> str:
    smallest = table.sort_values("difference").iloc[0]
    return (
        f"smallest difference {smallest['difference']:+.4f} "
        f"({smallest['low']:+.4f} to {smallest['high']:+.4f}) "
        f"over {smallest['other']} at N = {smallest['rounds']}"
    )


def check_significant_advantage(source: str, claim: str, table: pd.DataFrame) -> Claim:
    """Apply the paper's test (one-tailed, p < 0.01) to every comparison in `table`."""
    significant_count = int((table["p"] < SIGNIFICANCE_LEVEL).sum())
    measured = (
        f"p < {SIGNIFICANCE_LEVEL} in {significant_count} of {len(table)} comparisons; "
        f"{format_smallest_difference(table)}"
    )
    return Claim(source, claim, measured, significant_count == len(table))


def check_advantage_over_finalists(source: str, claim: str, table: pd.DataFrame | None) -> Claim:
    """Test significance, but treat an insignificant difference with `high` > 0 as undecided.

    The finalists run few repeats, so the test has low power. `table` is None if they were omitted.
    """
    if table is None:
        return Claim(source, claim, "the finalists were omitted", None)
    evaluated_claim = check_significant_advantage(source, claim, table)
    insignificant_rows = table[~(table["p"] < SIGNIFICANCE_LEVEL)]
    if evaluated_claim.holds or (insignificant_rows["high"] <= 0).any():
        return evaluated_claim
    measured = (
        f"{evaluated_claim.measured}; {table['repeats'].min()} repeats are too few for the rest"
    )
    return Claim(source, claim, measured, None, undecided=True)


@apply_plot_style()
def create_score_figure(table: pd.DataFrame, highlighted: list[str]) -> Figure:
    sorted_names = table.groupby("name")["mean"].mean().sort_values().index
    figure, panels = create_subplots(
        1,
        len(ROUNDS),
        (FIGURE_WIDTH_INCHES, 0.9 + 0.2 * len(sorted_names)),
        sharex=True,
        sharey=True,
    )
    colors = [
        get_palette_color(0)
        if name in highlighted
        else get_palette_color(4)
        if name.endswith(THIRD_PARTY_SUFFIX)
        else MUTED_COLOR
        for name in sorted_names
    ]
    for axes, rounds in zip(panels, ROUNDS, strict=True):
        deadline_rows = table[table["rounds"] == rounds].set_index("name").reindex(sorted_names)
        half_widths = (deadline_rows["high"] - deadline_rows["mean"]).fillna(0)
        bars = axes.barh(
            sorted_names,
            deadline_rows["mean"],
            0.7,
            xerr=half_widths,
            color=colors,
            error_kw={"lw": 0.8},
        )
        axes.bar_label(
            bars, [f"{mean:.3f}" for mean in deadline_rows["mean"]], padding=3, fontsize=7
        )
        axes.set(
            title=f"{rounds} rounds", xlabel="mean utility", xlim=(0, 1.22 * table["mean"].max())
        )
        axes.set_xticks(
            [tick for tick in axes.get_xticks() if tick < min(1.01, axes.get_xlim()[1])]
        )
        axes.grid(False, axis="y")
        axes.margins(y=0.01)
    return figure
