"""Baseline comparison and component ablation against the opponent of section 7.4."""

from typing import Final

import pandas as pd

from convoy.experiment.statistics.grouped import differences, means, rates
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
    ABLATIONS,
    AGENT_COMPONENTS,
    BASELINES,
    CONVOY_AGENT_LABEL,
    PF_LABEL,
    Matchup,
    format_addition_label,
    format_removal_label,
    run_traveller_matchups,
)
from convoy.studies.convoy_agent.tuning import load_tuned_parameters

CLAIM_SOURCE: Final = "Section 7.4's opponent"
REPEATS, ABLATION_REPEATS = 3000, 800
DIFFERENCE_COLUMNS: Final = ["difference", "low", "high"]


def add_results(result: StudyResult, options: StudyOptions) -> None:
    def run_players(names: list[str], repeats: int) -> pd.DataFrame:
        return run_traveller_matchups(
            PairedTripRunner(EVALUATION_SEED, repeats, options.workers),
            load_tuned_parameters(map(Matchup, names)),
        )

    rows = run_players([CONVOY_AGENT_LABEL, *BASELINES], options.scale_repeats(REPEATS))
    ablation_repeats = options.scale_repeats(ABLATION_REPEATS)
    contributions = compute_component_contributions(
        pd.concat(
            [rows[rows["repeat"] < ablation_repeats], run_players([*ABLATIONS], ablation_repeats)]
        )
    )
    result.artifacts += [
        StudyArtifact(
            "strategies",
            "Mean utility against MCS with λ = 0.6 and γ = 1, and the agent's paired advantage.",
            table=build_strategy_table(rows),
        ),
        StudyArtifact(
            "components",
            "The utility that each component adds to PF alone, and to the other two components. "
            "Each variant uses its best λ and γ.",
            table=contributions,
        ),
    ]
    advantage = differences(
        rows[rows["player"].isin([CONVOY_AGENT_LABEL, PF_LABEL])], "player", CONVOY_AGENT_LABEL
    )
    claim = "The agent outperforms PF's best setting"
    result.claims.append(
        evaluate_claim(
            CLAIM_SOURCE, claim, format_estimate(advantage.iloc[0]), advantage, lower_bound=0
        )
    )
    for _, row in contributions.iterrows():
        claim = f"Component '{row['component']}' raises utility when added to {row['added to']}"
        result.claims.append(
            evaluate_claim("Ablation", claim, format_estimate(row), row.to_frame().T, lower_bound=0)
        )


def build_strategy_table(rows: pd.DataFrame) -> pd.DataFrame:
    table = means(rows, by=["player", "selfishness", "optimism"])
    table = table.drop(columns=["errors", "repeats"])
    table["deals"] = rates(rows, by="player")["mean"]
    advantages = differences(rows, "player", CONVOY_AGENT_LABEL).set_index("other")[
        DIFFERENCE_COLUMNS
    ]
    return table.join(
        advantages.set_axis(["advantage", "advantage_low", "advantage_high"], axis=1), on="player"
    )


def compute_component_contributions(rows: pd.DataFrame) -> pd.DataFrame:
    tables = [
        differences(
            rows[rows["player"].isin([with_component, without_component])], "player", with_component
        ).assign(**{"component": component, "added to": base_label})
        for component in AGENT_COMPONENTS.values()
        for base_label, with_component, without_component in (
            (PF_LABEL, format_addition_label(component), PF_LABEL),
            ("the other two", CONVOY_AGENT_LABEL, format_removal_label(component)),
        )
    ]
    return pd.concat(tables, ignore_index=True)[
        ["component", "added to", *DIFFERENCE_COLUMNS, "repeats"]
    ]
