"""Reference rows of the shipped scenarios and the examples, with every built-in strategy.

After an intended change of results, rewrite the fixture: `python -m tests.support.pinned_rows`.
"""

import tomllib
from pathlib import Path

import pandas as pd

import convoy

ROOT = Path(__file__).parents[2]
FIXTURE_PATH = ROOT / "tests/fixtures/pinned-rows.parquet"
EXAMPLE_NAMES = [
    "conceders",
    "crowd",
    "fleet",
    "forest",
    "mixed",
    "narrow-road",
    "random-forests",
    "random-walker",
]
SCENARIO_PATHS = {path.stem: path for path in sorted(ROOT.glob("scenarios/*.toml"))} | {
    f"example-{name}": ROOT.parent / f"shared/examples/{name}.toml" for name in EXAMPLE_NAMES
}
ESTIMATORS = ["uniform", "outcomes", "perfect", "gpr-uniform", "gpr-gaussian", "adaptive"]
STRATEGIES = {
    "travellers": {
        "offers": ["mcs", "et", "uc", "pf", "foresight", "full-information"],
        "accept": ["selfishness", "optimal-stopping"],
        "move": ["optimism", "adaptive", "stand-still"],
        "partner": ["heading", "nearest", "random"],
    },
    "negotiators": {
        "offers": [
            *("random", "time-dependent", "hardliner", "boulware"),
            *("linear", "conceder", "tit-for-tat", "micro", "planner"),
        ],
        "accept": [
            *("never", "next", "constant", "time", "combi"),
            *({"name": "optimal-stopping", "estimator": name} for name in ESTIMATORS),
        ],
    },
}


def generate_overrides(document, max_agent_count):
    """Yield each case's name and overrides: the scenario itself, then one per strategy."""
    counts = {
        f"travellers.{name}.count": min(table["count"], max_agent_count)
        for name, table in document.get("travellers", {}).items()
        if "count" in table
    }
    yield "as written", counts
    for agent_kind, strategies in STRATEGIES.items():
        if agent_kind not in document or "tournament" in document:
            continue
        agent_name = list(document[agent_kind])[-1]
        for key, values in strategies.items():
            for value in values:
                overrides = {"sweep": {}, f"{agent_kind}.{agent_name}.{key}": value}
                yield f"{agent_kind}.{key}={value}", counts | overrides


def compute_rows(scenario_name, max_repeats=2, max_agent_count=12):
    """Return the rows of all cases of one scenario."""
    path = SCENARIO_PATHS[scenario_name]
    document = tomllib.loads(path.read_text())
    repeats = {"repeats": min(document.get("repeats", 1), max_repeats)}
    frames = []
    for case, overrides in generate_overrides(document, max_agent_count):
        rows = convoy.run(convoy.load_scenario(path, repeats | overrides), workers=0)
        result_columns = [name for name in rows if "." not in name and name != "rounds"]
        frames.append(rows[result_columns].assign(scenario=scenario_name, case=case))
    return pd.concat(frames, ignore_index=True)


if __name__ == "__main__":
    all_rows = pd.concat(map(compute_rows, SCENARIO_PATHS), ignore_index=True)
    all_rows.to_parquet(FIXTURE_PATH, compression="zstd")
