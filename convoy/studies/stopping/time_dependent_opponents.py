"""Table 1 and Figure 6: every agent against time-dependent opponents (section 4.3)."""

import math
from itertools import pairwise

import pandas as pd

from convoy.domain.pareto import get_outcome_space
from convoy.studies.claims import Claim, StudyArtifact, StudyOptions, StudyResult
from convoy.studies.stopping.anac_domains import ANAC_DOMAIN_SPECS, AnacDomain
from convoy.studies.stopping.evaluation import (
    ANAC_FINALISTS,
    TIME_DEPENDENT_AGENTS,
    AgentConfigs,
    check_advantage_over_finalists,
    check_significant_advantage,
    compute_mean_utilities,
    compute_paired_differences,
    create_score_figure,
    format_smallest_difference,
    make_hardliner_agent,
    make_stopping_agent,
    run_matchups,
)
from convoy.studies.stopping.oracle_estimator import TrueDistributions

REPEATS = 100
FINALIST_REPEATS = 4
#: Domain size limit for the finalists at effort 1. Some enumerate all outcomes in every round.
MAX_FINALIST_OUTCOME_COUNT = 100_000
#: Maximum distance of an opponent's offer from its target utility. The paper specifies none.
OPPONENT_UTILITY_BAND = 0.025

PERFECT_FULL_SLOTS_LABEL = "Perfect estimates, full slots"
PERFECT_ONE_SLOT_LABEL = "Perfect estimates, one slot"
UNIFORM_GPR_LABEL, GAUSSIAN_GPR_LABEL = "Uniform GPR", "Gaussian GPR"
STOPPING_AGENTS: AgentConfigs = {
    PERFECT_FULL_SLOTS_LABEL: make_stopping_agent("perfect"),
    PERFECT_ONE_SLOT_LABEL: make_stopping_agent("perfect", slots=1),
    "Told the true distributions": make_stopping_agent(TrueDistributions),
    UNIFORM_GPR_LABEL: make_stopping_agent("gpr-uniform"),
    GAUSSIAN_GPR_LABEL: make_stopping_agent("gpr-gaussian"),
}
BASELINES: AgentConfigs = {
    # Of the start times 0.4, 0.5, … 0.9, 0.5 is best for 10 rounds and 0.7 for 100 rounds.
    **{
        f"Combi from t = {start_time}": make_hardliner_agent({"name": "combi", "after": start_time})
        for start_time in (0.5, 0.7)
    },
    "Last offer only": make_hardliner_agent({"name": "time", "after": 1}),
    **TIME_DEPENDENT_AGENTS,
}


def add_results(
    result: StudyResult,
    options: StudyOptions,
    domains: dict[str, AnacDomain],
    include_finalists: bool,
) -> None:
    _add_domain_table(result, domains)
    rows = run_against_time_dependent(
        {**STOPPING_AGENTS, **BASELINES}, domains, options.scale_repeats(REPEATS), options
    )
    _add_score_figure(result, "figure-6", rows, "six scenarios")
    result.claims += _evaluate_claims(rows)
    finalist_differences = (
        _add_finalist_results(result, options, domains, rows) if include_finalists else None
    )
    claim = "Uniform GPR significantly beats every ANAC finalist"
    result.claims.append(check_advantage_over_finalists("Figure 6", claim, finalist_differences))


def _add_finalist_results(
    result: StudyResult,
    options: StudyOptions,
    domains: dict[str, AnacDomain],
    builtin_rows: pd.DataFrame,
) -> pd.DataFrame:
    """Plot all agents on the finalists' domains, and return uniform GPR's paired differences."""
    sizes = {name: domain.profiles[0].domain.size for name, domain in domains.items()}
    max_size = max(MAX_FINALIST_OUTCOME_COUNT * options.effort, min(sizes.values()))
    finalist_domains = {name: domains[name] for name, size in sizes.items() if size <= max_size}
    if skipped_names := [name for name in domains if name not in finalist_domains]:
        required_effort = math.ceil(max(sizes.values()) / MAX_FINALIST_OUTCOME_COUNT)
        result.notes.append(
            f"The finalists skip {', '.join(skipped_names)} in Figure 6, because several are very "
            f"slow on large domains. With --effort {required_effort} they run on all six "
            "scenarios, which takes hours."
        )
    finalist_rows = run_against_time_dependent(
        ANAC_FINALISTS, finalist_domains, options.scale_repeats(FINALIST_REPEATS), options
    )
    rows = pd.concat(
        [builtin_rows[builtin_rows["scenario"].isin(finalist_domains)], finalist_rows],
        ignore_index=True,
    )
    _add_score_figure(result, "figure-6-with-finalists", rows, ", ".join(finalist_domains))
    return compute_paired_differences(rows, UNIFORM_GPR_LABEL, list(ANAC_FINALISTS))


def _add_score_figure(
    result: StudyResult, name: str, rows: pd.DataFrame, scenario_label: str
) -> None:
    table = compute_mean_utilities(rows)
    caption = (
        f"Against 12 time-dependent opponents, in both roles of {scenario_label}, with 95% "
        "intervals. Optimal stopping is blue. Perfect estimates and true distributions use "
        "information that no real agent has."
    )
    result.artifacts.append(
        StudyArtifact(name, caption, create_score_figure(table, list(STOPPING_AGENTS)), table)
    )


def run_against_time_dependent(
    agents: AgentConfigs, domains: dict[str, AnacDomain], repeats: int, options: StudyOptions
) -> pd.DataFrame:
    opponent = {
        "offers": {"name": "time-dependent", "band": OPPONENT_UTILITY_BAND},
        "accept": "never",
    }
    rows = []
    for name, domain in domains.items():
        sweep = {
            "domain": domain.domain_configs,
            "negotiators.opponent.offers.e": [0, 0.5, 1, 2],
            "negotiators.opponent.offers.min": [0.7, 0.8, 0.9],
        }
        document = {"negotiators": {"opponent": opponent, "agent": {}}, "sweep": sweep}
        domain_rows = run_matchups(f"Figure 6, {name}", agents, document, repeats, options)
        rows.append(domain_rows.assign(scenario=name))
    return pd.concat(rows, ignore_index=True)


def _evaluate_claims(rows: pd.DataFrame) -> list[Claim]:
    source = "Figure 6"
    perfect_differences = compute_paired_differences(
        rows, PERFECT_FULL_SLOTS_LABEL, list(rows["name"].unique())
    )
    gpr_differences = compute_paired_differences(
        rows, UNIFORM_GPR_LABEL, [GAUSSIAN_GPR_LABEL, *BASELINES]
    )
    tactic_differences = compute_paired_differences(rows, "Boulware", list(TIME_DEPENDENT_AGENTS))
    return [
        Claim(
            source, claim, format_smallest_difference(table), bool((table["difference"] > 0).all())
        )
        for claim, table in (
            ("Perfect estimates with full slots beat all other methods", perfect_differences),
            ("Boulware does best of the time-dependent tactics", tactic_differences),
        )
    ] + [
        check_significant_advantage(
            source,
            "Uniform GPR significantly beats Gaussian GPR and the baselines",
            gpr_differences,
        ),
    ]


def _add_domain_table(result: StudyResult, domains: dict[str, AnacDomain]) -> None:
    table = pd.DataFrame(
        {
            "scenario": name,
            "outcomes": domain.profiles[0].domain.size,
            "opposition": get_outcome_space(*domain.profiles).opposition,
            "paper's outcomes": ANAC_DOMAIN_SPECS[name].published_size,
            "paper's opposition": ANAC_DOMAIN_SPECS[name].published_opposition,
        }
        for name, domain in domains.items()
    )
    is_original = all(domain.is_original for domain in domains.values())
    caption = (
        "The six scenarios." if is_original else "Generated substitutes for the six scenarios."
    )
    result.artifacts.append(StudyArtifact("table-1", caption, table=table))
    mismatches = table[table["outcomes"] != table["paper's outcomes"]].to_numpy()
    size_summary = "; ".join(
        f"{name} has {size}, not {published_size}"
        for name, size, _, published_size, _ in mismatches
    )
    ranges = table.groupby("paper's opposition")["opposition"].agg(["min", "max"])
    classes = list(ranges.loc[["low", "medium", "high"]].itertuples(name=None))
    range_summary = "; ".join(f"{name} {low:.2f} to {high:.2f}" for name, low, high in classes)
    is_ordered = all(lower[2] < higher[1] for lower, higher in pairwise(classes))
    for claim, measured, holds in (
        ("The scenarios' sizes", size_summary or "all as printed", not size_summary),
        ("The scenarios' opposition is low, medium or high", range_summary, is_ordered),
    ):
        evaluation = (measured, holds) if is_original else ("needs --genius", None)
        result.claims.append(Claim("Table 1", claim, *evaluation))
