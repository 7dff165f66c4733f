"""`python -m training.evaluation` prints Markdown tables that evaluate the `adaptive` estimator.

The ANAC scenarios are a held-out test set. No training setting was selected on them.
"""

from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cyclopts
import pandas as pd

from convoy.bilateral.adaptive.features import FEATURE_GROUP_SIZES
from convoy.bilateral.strategies.estimators import AdaptiveEstimator
from convoy.studies.claims import StudyOptions
from convoy.studies.stopping.evaluation import (
    ANAC_FINALISTS,
    AgentConfigs,
    make_stopping_agent,
    run_matchups,
)
from convoy.studies.stopping.oracle_estimator import TrueDistributions
from convoy.studies.stopping.time_dependent_opponents import OPPONENT_UTILITY_BAND
from training.evaluation_domains import (
    DomainTables,
    generate_evaluation_domains,
    list_additional_domains,
    load_paper_domains,
)
from training.evaluation_tables import (
    compute_gap_fractions,
    format_markdown_table,
    format_mean_utilities,
    format_paired_differences,
    format_percentages,
)
from training.policy_iteration import train_networks

app = cyclopts.App(help=__doc__)

EVALUATED_ESTIMATOR, BASELINE_ESTIMATOR, ORACLE_ESTIMATOR = "adaptive", "gpr-uniform", "perfect"
GAP_ESTIMATORS = BASELINE_ESTIMATOR, ORACLE_ESTIMATOR
#: The final target utilities of the time-dependent opponents.
OPPONENT_MIN_UTILITIES = {"paper's": (0.7, 0.8, 0.9), "softer": (0, 0.25, 0.5)}
GROUP_COLUMNS = ["scenarios", "opponents", "rounds"]
#: Some finalists iterate over every outcome in every round.
MAX_FINALIST_OUTCOME_COUNT = 600
DEADLINES = (10, 100, 1_000, 10_000)


class NetworkOnlyEstimator(AdaptiveEstimator):
    """The `adaptive` estimator without its lower bounds."""

    use_lower_bounds = False


def _create_stopping_agents(*estimators: str) -> dict[str, Any]:
    return {name: make_stopping_agent(name) for name in estimators}


def _run_evaluation(
    agents: AgentConfigs,
    opponents: list[Any],
    domains: DomainTables,
    repeats: int,
    sweep_overrides: dict[str, Any] | None = None,
) -> pd.DataFrame:
    """Return the result rows of `agents` against each opponent on each domain."""
    sweep = {"domain": domains, "negotiators.opponent": opponents} | (sweep_overrides or {})
    document = {"domain": domains[0], "negotiators": {"opponent": {}, "agent": {}}, "sweep": sweep}
    # Worker startup would take longer than most of these runs.
    rows = run_matchups("Evaluation", agents, document, repeats, StudyOptions(workers=0))
    if failure_count := int((rows["outcome"] == "error").sum()):
        print(f"{failure_count} of {len(rows)} runs failed, and their repeats are excluded.")
    return rows


def _run_time_dependent_opponents(
    agents: AgentConfigs, domain_sets: dict[str, DomainTables], repeats: int
) -> pd.DataFrame:
    rows = []
    for scenarios, domains in domain_sets.items():
        for opponent_group, min_utilities in OPPONENT_MIN_UTILITIES.items():
            bidders = [
                {
                    "name": "time-dependent",
                    "e": e,
                    "min": min_utility,
                    "band": OPPONENT_UTILITY_BAND,
                }
                for e in (0, 0.5, 1, 2)
                for min_utility in min_utilities
            ]
            opponents = [{"offers": bidder, "accept": "never"} for bidder in bidders]
            # Running one domain at a time avoids cache evictions.
            group_rows = pd.concat(
                _run_evaluation(agents, opponents, [domain], repeats) for domain in domains
            )
            rows.append(group_rows.assign(scenarios=scenarios, opponents=opponent_group))
    return pd.concat(rows, ignore_index=True)


@app.command(name="gap")
def evaluate_gap(genius: Path, *, repeats: int = 20) -> None:
    """Print the fraction of the gap from `gpr-uniform` to `perfect` that `adaptive` closes."""
    agents = _create_stopping_agents(BASELINE_ESTIMATOR, EVALUATED_ESTIMATOR, ORACLE_ESTIMATOR) | {
        "true distributions": make_stopping_agent(TrueDistributions)
    }
    rows = _run_time_dependent_opponents(
        agents,
        {"six": load_paper_domains(genius), "additional": list_additional_domains(genius)},
        repeats,
    )
    columns = {
        name: format_mean_utilities(rows, name, GROUP_COLUMNS)
        for name in (BASELINE_ESTIMATOR, EVALUATED_ESTIMATOR, ORACLE_ESTIMATOR)
    }
    columns["difference"] = format_paired_differences(
        rows, EVALUATED_ESTIMATOR, BASELINE_ESTIMATOR, GROUP_COLUMNS
    )
    for name in (EVALUATED_ESTIMATOR, "true distributions"):
        columns[f"closed by {name}"] = format_percentages(
            compute_gap_fractions(rows, (BASELINE_ESTIMATOR, name), GAP_ESTIMATORS, GROUP_COLUMNS)
        )
    print(format_markdown_table(columns))


@app.command(name="deadlines")
def evaluate_deadlines(*, domains: int = 40) -> None:
    """Compare `adaptive` with its network alone on generated domains, at each deadline."""
    agents = _create_stopping_agents(EVALUATED_ESTIMATOR) | {
        "network alone": make_stopping_agent(NetworkOnlyEstimator)
    }
    opponents = [{"offers": name, "accept": "never"} for name in ("boulware", "linear", "conceder")]
    rows = []
    for domain_index, domain in enumerate(generate_evaluation_domains(domains)):
        for discount in (1, 0.5):
            overrides = {"rounds": DEADLINES, "negotiators.agent.discount": [discount]}
            # The opponents are deterministic, so the domain is the sampling unit.
            rows.append(
                _run_evaluation(agents, opponents, [domain], 1, overrides).assign(
                    discount=discount, repeat=domain_index
                )
            )
    columns = _format_comparison(pd.concat(rows), "network alone", ["discount", "rounds"])
    print(format_markdown_table(columns))


@app.command(name="walker")
def evaluate_random_opponent(genius: Path, *, repeats: int = 100) -> None:
    """Compare `adaptive` with `outcomes`, which is optimal against a random bidder."""
    agents = _create_stopping_agents(EVALUATED_ESTIMATOR, "outcomes")
    opponents = [{"offers": "random", "accept": "never"}]
    domain_sets: dict[str, DomainTables] = {
        "six": load_paper_domains(genius),
        "additional": list_additional_domains(genius),
    }
    rows = [
        _run_evaluation(agents, opponents, domains, repeats).assign(scenarios=name)
        for name, domains in domain_sets.items()
    ]
    rows.append(
        _run_evaluation(agents, opponents, [{"pie": True}], 20 * repeats).assign(scenarios="pie")
    )
    print(
        format_markdown_table(
            _format_comparison(pd.concat(rows), "outcomes", ["scenarios", "rounds"])
        )
    )


@app.command(name="reactive")
def evaluate_reactive_opponents(genius: Path, *, repeats: int = 3, finalists: bool = True) -> None:
    """Compare `adaptive` with `gpr-uniform` against opponents that react and accept."""
    opponents: dict[str, tuple[list[Any], DomainTables, int]] = {
        "tit-for-tat": (
            [{"offers": "tit-for-tat", "accept": "next"}],
            load_paper_domains(genius) + list_additional_domains(genius),
            1,
        )
    }
    if finalists:
        opponents["finalists"] = (
            list(ANAC_FINALISTS.values()),
            load_paper_domains(genius, MAX_FINALIST_OUTCOME_COUNT),
            repeats,
        )
    rows = []
    for offers in ("hardliner", "boulware"):
        agents = {
            name: make_stopping_agent(name) | {"offers": offers}
            for name in (EVALUATED_ESTIMATOR, BASELINE_ESTIMATOR)
        }
        for name, matchup in opponents.items():
            rows.append(_run_evaluation(agents, *matchup).assign(opponent=name, offers=offers))
    print(
        format_markdown_table(
            _format_comparison(
                pd.concat(rows), BASELINE_ESTIMATOR, ["opponent", "offers", "rounds"]
            )
        )
    )


@app.command(name="parts")
def evaluate_ablations(*, batches: int = 20, domains: int = 40, repeats: int = 8) -> None:
    """Run an ablation study: train without each feature group, and test on generated domains."""
    agents = _create_stopping_agents(BASELINE_ESTIMATOR, ORACLE_ESTIMATOR)
    feature_masks = {"all features": range(0)}
    for (name, feature_count), stop_index in zip(
        FEATURE_GROUP_SIZES.items(), accumulate(FEATURE_GROUP_SIZES.values()), strict=True
    ):
        if name != "time":
            feature_masks[f"no {name}"] = range(stop_index - feature_count, stop_index)
    with TemporaryDirectory() as directory:
        weights_paths = {name: Path(directory, f"{name}.npz") for name in feature_masks}
        train_networks(
            {
                weights_paths[name]: masked_features
                for name, masked_features in feature_masks.items()
            },
            batches,
            seed=0,
        )
        for name, weights_path in weights_paths.items():
            agents[name] = make_stopping_agent(
                type(name, (NetworkOnlyEstimator,), {"weights": weights_path})
            )
        rows = _run_time_dependent_opponents(
            agents, {"generated": generate_evaluation_domains(domains)}, repeats
        )
    comparisons = {name: ("all features", name) for name in feature_masks} | {
        "all features": (BASELINE_ESTIMATOR, "all features")
    }
    columns = {
        name: format_percentages(compute_gap_fractions(rows, pair, GAP_ESTIMATORS, GROUP_COLUMNS))
        for name, pair in comparisons.items()
    }
    print(format_markdown_table(columns))


def _format_comparison(
    rows: pd.DataFrame, baseline: str, group_columns: list[str]
) -> dict[str, pd.Series[str]]:
    columns = {
        name: format_mean_utilities(rows, name, group_columns)
        for name in (baseline, EVALUATED_ESTIMATOR)
    }
    return columns | {
        "difference": format_paired_differences(rows, EVALUATED_ESTIMATOR, baseline, group_columns)
    }


if __name__ == "__main__":
    app()
