"""Runs pairs of negotiators on the study's scenarios, and averages with a sample per scenario."""

from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from convoy.experiment.api import run
from convoy.experiment.statistics.inference import estimate_mean
from convoy.scenario.loader import load_scenario
from convoy.settings.domain import Profile
from convoy.studies.claims import EVALUATION_SEED, StudyOptions
from convoy.studies.negotiator.generated_domains import AGENT_NAMES, sample_domain

type AgentTables = Mapping[str, dict[str, Any]]

DEFAULT = "default"
#: The keys that each setting gives both negotiators, in place of their profiles' values.
SETTINGS: AgentTables = {
    "no discount": {"discount": 1, "reservation": 0},
    "discount": {"discount": 0.5, "reservation": 0.25},
}
GENERATED_DOMAIN_COUNT = 20
MAX_GENERATED_SIZE = 60_000


class StudyDomain(NamedTuple):
    #: The `[domain]` table, which has a `name`.
    table: dict[str, Any]
    profiles: tuple[Profile, ...]


def load_domains(options: StudyOptions) -> list[StudyDomain]:
    """Return each scenario under `options.genius_directory`, or generated ones."""
    document: dict[str, Any] = {"negotiators": {name: {} for name in AGENT_NAMES}}
    if options.genius_directory is None:
        tables = [
            sample_domain(EVALUATION_SEED + index, MAX_GENERATED_SIZE) | {"name": f"random-{index}"}
            for index in range(options.scale_repeats(GENERATED_DOMAIN_COUNT))
        ]
        document |= {"domain": tables[0], "sweep": {"domain": tables}}
    else:
        document["domain"] = {"directory": str(options.genius_directory.resolve())}
    scenario = load_scenario(document, origin="--genius")
    games = [point.negotiation_game for point in scenario.points if point.negotiation_game]
    return [
        StudyDomain(table, tuple(negotiator.profile for negotiator in game.negotiators))
        for table, game in zip(scenario.document["sweep"]["domain"], games, strict=True)
    ]


def run_pairs(
    domains: list[StudyDomain],
    openers: AgentTables,
    responders: AgentTables,
    options: StudyOptions,
    rounds: int = 100,
    settings: AgentTables = SETTINGS,
) -> pd.DataFrame:
    """Run each opener against each responder. Returns a row per agent per run."""
    frames = []
    for setting, setting_keys in settings.items():
        sweep = {"domain": [domain.table for domain in domains]} | {
            f"negotiators.{role}": [table | setting_keys for table in tables.values()]
            for role, tables in zip(AGENT_NAMES, (openers, responders), strict=True)
        }
        document = {
            "seed": EVALUATION_SEED,
            "rounds": rounds,
            "domain": domains[0].table,
            "negotiators": {name: {} for name in AGENT_NAMES},
            "sweep": sweep,
        }
        rows = run(document, workers=options.workers)
        # Rows are in sweep order, and the opener's row precedes the responder's.
        labels = [
            (domain.table["name"], pair[index], pair[1 - index])
            for domain, *pair in product(domains, openers, responders)
            for index in (0, 1)
        ]
        frame = pd.DataFrame(labels, columns=["domain", "player", "opponent"])
        columns = ["agent", "outcome", "utility", "pareto_distance"]
        frames.append(frame.join(rows[columns]).assign(setting=setting, rounds=rounds))
    return pd.concat(frames, ignore_index=True)


def run_both_roles(
    domains: list[StudyDomain],
    players: AgentTables,
    opponents: AgentTables,
    options: StudyOptions,
    rounds: int = 100,
) -> pd.DataFrame:
    """Return the rows of `players` against each of `opponents` as opener and as responder."""
    opener_rows = run_pairs(domains, players, opponents, options, rounds)
    responder_rows = run_pairs(domains, opponents, players, options, rounds)
    return pd.concat([opener_rows[::2], responder_rows[1::2]], ignore_index=True)


def estimate_over_domains(values: pd.DataFrame) -> pd.DataFrame:
    """Return the mean and 95% interval of each row of `values`, which has a column per scenario."""
    estimates = estimate_mean(np.array(values, float)).set_index(values.index)
    return estimates[["mean", "low", "high"]]
