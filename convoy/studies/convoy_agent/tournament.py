"""Compares the agent with PF against each opponent in both roles, and in self-play."""

import pandas as pd
from matplotlib.figure import Figure

from convoy.experiment.statistics.grouped import differences, means
from convoy.report.plots.charts import draw_dot_plot
from convoy.report.plots.style import (
    FIGURE_WIDTH_INCHES,
    MUTED_COLOR,
    apply_plot_style,
    create_subplots,
)
from convoy.studies.claims import (
    EVALUATION_SEED,
    StudyArtifact,
    StudyOptions,
    StudyResult,
    evaluate_claim,
    format_estimate,
)
from convoy.studies.convoy.paired_trips import PairedTripRunner
from convoy.studies.convoy_agent.matchups import (
    CONVOY_AGENT_LABEL,
    INITIATOR_ROLE,
    OPPONENTS,
    PF_LABEL,
    RESPONDER_ROLE,
    SELF_PLAY,
    Matchup,
    list_matchups,
    run_traveller_matchups,
)
from convoy.studies.convoy_agent.tuning import load_tuned_parameters

REPEATS_PER_ROLE, SELF_PLAY_REPEATS = 250, 600


def add_results(result: StudyResult, options: StudyOptions) -> None:
    def run_tuned_matchups(matchups: list[Matchup], seed: int, repeats: int) -> pd.DataFrame:
        return run_traveller_matchups(
            PairedTripRunner(seed, options.scale_repeats(repeats), options.workers),
            load_tuned_parameters(matchups),
        )

    # Each role uses a separate seed, which doubles the number of independent trips.
    opponent_rows = pd.concat(
        run_tuned_matchups(
            [*list_matchups(CONVOY_AGENT_LABEL, role), *list_matchups(PF_LABEL, role)],
            seed,
            REPEATS_PER_ROLE,
        )
        for seed, role in enumerate((INITIATOR_ROLE, RESPONDER_ROLE), EVALUATION_SEED + 1)
    )
    self_play_rows = run_tuned_matchups(
        [Matchup(CONVOY_AGENT_LABEL, SELF_PLAY), Matchup(PF_LABEL, SELF_PLAY)],
        EVALUATION_SEED,
        SELF_PLAY_REPEATS,
    )
    table = compare_with_pf(pd.concat([opponent_rows, self_play_rows]), ["opponent"])
    role_table = compare_with_pf(opponent_rows, ["opponent", "role"])
    caption = (
        "The agent's paired advantage over PF's best setting, with 95% intervals. Each opens half "
        "of its negotiations. The last row compares two agents with two PFs."
    )
    result.artifacts += [
        StudyArtifact("tournament", caption, _create_difference_figure(table), table),
        StudyArtifact("roles", "The agent's paired advantage, by role.", table=role_table),
    ]
    for _, row in table.iterrows():
        opponent_label = _format_opponent_label(row["opponent"])
        claim = f"The agent earns at least as much as PF against {opponent_label}"
        if row["opponent"] == SELF_PLAY:
            claim = "Two agents earn at least as much as two PFs"
        measured = (
            f"{row[CONVOY_AGENT_LABEL]:.3f} against {row[PF_LABEL]:.3f}: {format_estimate(row)}"
        )
        result.claims.append(
            evaluate_claim("Tournament", claim, measured, row.to_frame().T, lower_bound=0)
        )
    smallest_advantage = role_table.sort_values("difference").iloc[0]
    measured = (
        f"significantly higher in {(role_table['low'] > 0).sum()} of {len(role_table)}; "
        "the smallest difference is "
        f"{format_estimate(smallest_advantage)}, when the agent {smallest_advantage['role']} "
        f"against {smallest_advantage['opponent']}"
    )
    claim = "The agent earns at least as much as PF against every opponent in each role"
    result.claims.append(evaluate_claim("Tournament", claim, measured, role_table, lower_bound=0))


def compare_with_pf(rows: pd.DataFrame, group_columns: list[str]) -> pd.DataFrame:
    """Return both players' mean utilities and the paired difference, agent minus PF."""
    mean_utilities = means(rows, by=[*group_columns, "player"]).pivot(
        index=group_columns, columns="player", values="mean"
    )
    advantages = differences(rows, "player", CONVOY_AGENT_LABEL, by=group_columns).join(
        mean_utilities, on=group_columns
    )
    return advantages[
        [*group_columns, CONVOY_AGENT_LABEL, PF_LABEL, "difference", "low", "high", "repeats"]
    ]


def _format_opponent_label(opponent: str) -> str:
    if opponent == SELF_PLAY:
        return "self-play"
    return "{}, λ {selfishness:g}, γ {optimism:g}".format(opponent, **OPPONENTS[opponent])


@apply_plot_style()
def _create_difference_figure(table: pd.DataFrame) -> Figure:
    figure, (axes,) = create_subplots(size=(FIGURE_WIDTH_INCHES, 3.6))
    axes.axvline(0, color=MUTED_COLOR, lw=0.8)
    draw_dot_plot(
        axes,
        [*map(_format_opponent_label, table["opponent"])],
        table.assign(mean=table["difference"]),
    )
    axes.set(xlabel="the agent's mean utility minus PF's (95% interval)", ylabel="opponent")
    return figure
