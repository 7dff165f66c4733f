"""Benchmarks negotiator strategies, estimators, their scaling, and the profile readers."""

import json
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import convoy
from benchmarks.suites.runner import measure_total_cpu_seconds
from benchmarks.timing import (
    SHARED_DIRECTORY,
    Measurement,
    measure_cpu_seconds,
    measure_in_negmas_rounds,
    measure_negmas_round,
)
from convoy.bilateral.components import Estimator, OpponentModel
from convoy.scenario.registry import get_component_registry
from convoy.studies.stopping.anac_domains import ENGLAND_ZIMBABWE, load_anac_domains
from convoy.studies.stopping.evaluation import make_stopping_agent

GENIUS_DIRECTORY = SHARED_DIRECTORY / "data/genius"
BOULWARE = {"offers": "boulware", "accept": "next"}
#: The paper's opponent. It never accepts, so negotiations are long.
CONCEDER = {"offers": {"name": "linear", "min": 0.8, "band": 0.025}, "accept": "never"}
SEPARATELY_MEASURED_NAMES = ("negmas", "optimal-stopping", "planner")
PLUGIN_SOURCE = """
import convoy

class DescendingBidder(convoy.NegotiatorOffers):
    name = "descending"

    def start(self, me):
        self.ranked_outcomes = me.preferences.order[::-1].tolist()

    def propose(self, me):
        return self.ranked_outcomes[int(me.offer_time**5 * len(self.ranked_outcomes))]

class DecayingThresholdAcceptor(convoy.NegotiatorAccept):
    name = "decaying-threshold"

    def accepts(self, me, offer):
        return me.utilities[offer] >= 1 - me.answer_time**5
"""


def make_negotiation_scenario(
    domain: Any, agent_a: Any, agent_b: Any, repeats: int, rounds: int = 100
) -> Any:
    fixed_parameters = {"discount": 1, "reservation": 0}
    negotiators = {"A": agent_a | fixed_parameters, "B": agent_b | fixed_parameters}
    document = {"seed": 2024, "repeats": repeats, "rounds": rounds, "domain": domain}
    return convoy.load_scenario(document | {"negotiators": negotiators})


def count_rounds(scenario: Any) -> float:
    return float(convoy.run(scenario).query("agent == 'A'")["offers"].sum()) / 2


def measure_round_cost(scenario: Any, trial_count: int = 3) -> float:
    return measure_in_negmas_rounds(
        partial(convoy.run, scenario), count_rounds(scenario), trial_count
    )


def measure_run_cost(scenario: Any) -> float:
    return measure_in_negmas_rounds(partial(convoy.run, scenario), scenario.repeats, 3)


def collect_measurements() -> Iterator[Measurement]:
    domains = {
        name: anac_domain.domain_configs[0]
        for name, anac_domain in load_anac_domains(GENIUS_DIRECTORY).items()
    }
    yield from measure_round_throughput(domains[ENGLAND_ZIMBABWE], domains["Travel"])
    yield from measure_default_negotiator(domains[ENGLAND_ZIMBABWE], domains["Travel"])
    for name, domain in domains.items():
        cost = measure_run_cost(
            make_negotiation_scenario(domain, CONCEDER, make_stopping_agent("gpr-uniform"), 500)
        )
        yield Measurement(f"A 100-round run with uniform GPR on {name}", cost, "NegMAS rounds")
    yield from measure_strategies(domains[ENGLAND_ZIMBABWE])
    yield from measure_scaling()
    yield from measure_profile_readers()


def measure_round_throughput(domain: Any, travel_domain: Any) -> Iterator[Measurement]:
    speedup = 1 / measure_round_cost(make_negotiation_scenario(domain, BOULWARE, BOULWARE, 5000), 5)
    yield Measurement("Boulware rounds per NegMAS round", speedup, "×")
    scenario = make_negotiation_scenario(travel_domain, BOULWARE, BOULWARE, 5000)
    round_seconds = measure_cpu_seconds(partial(convoy.run, scenario)) / count_rounds(scenario)
    negmas_round_seconds = measure_negmas_round(
        GENIUS_DIRECTORY / "2010/Travel", ("travel_chox", "travel_fanny"), 1
    )
    yield Measurement(
        "Rounds on Travel per NegMAS round on Travel", negmas_round_seconds / round_seconds, "×"
    )
    with TemporaryDirectory() as directory:
        (path := Path(directory, "plugin.py")).write_text(PLUGIN_SOURCE)
        convoy.load_plugin(path)
        plugin_agent = {"offers": "descending", "accept": "decaying-threshold"}
        # The strategies are deterministic, so every repeat has this round count.
        rounds = count_rounds(make_negotiation_scenario(domain, plugin_agent, plugin_agent, 1))
        job = partial(
            convoy.run, make_negotiation_scenario(domain, plugin_agent, plugin_agent, 30_000)
        )
        speedup = median(
            measure_negmas_round() / measure_total_cpu_seconds(job) * 30_000 * rounds
            for _ in range(3)
        )
    title = "Rounds of a plugin's bidder and acceptor, including worker startup, per NegMAS round"
    yield Measurement(title, speedup, "×")
    single_run_scenario = make_negotiation_scenario(domain, BOULWARE, BOULWARE, 1)
    manual_step_cost = measure_in_negmas_rounds(
        partial(step_models_to_completion, single_run_scenario, 100),
        100 * count_rounds(single_run_scenario),
        3,
    )
    yield Measurement(
        "Rounds of one manually stepped model, per NegMAS round", 1 / manual_step_cost, "×"
    )


def measure_default_negotiator(domain: Any, travel_domain: Any) -> Iterator[Measurement]:
    for title, opponent in (("Boulware", BOULWARE), ("the paper's opponent", CONCEDER)):
        cost, travel_cost = (
            measure_round_cost(make_negotiation_scenario(table, opponent, {}, 500), 5)
            for table in (domain, travel_domain)
        )
        yield Measurement(f"Rounds of the default against {title}, per NegMAS round", 1 / cost, "×")
        yield Measurement("Their cost ratio on Travel", travel_cost / cost, "×")


def step_models_to_completion(scenario: Any, model_count: int) -> None:
    for _ in range(model_count):
        model = convoy.ConvoyModel(scenario)
        while model.running:
            model.step()


def measure_strategies(domain: Any) -> Iterator[Measurement]:
    agents = {}
    for role, components in get_component_registry().items():
        for name in sorted(
            name for name, component in components.items() if component.is_builtin()
        ):
            if role == Estimator.role:
                agents[f"estimator `{name}`"] = make_stopping_agent(name)
            elif role == OpponentModel.role:
                agents[f"the default and opponent model `{name}`"] = {"opponent_model": name}
            elif role.startswith("negotiator") and name not in SEPARATELY_MEASURED_NAMES:
                key = role.split()[1]
                agents[f"{key} `{name}`"] = {"offers": "hardliner", "accept": "never", key: name}
    for title, agent in agents.items():
        speedup = 1 / measure_round_cost(make_negotiation_scenario(domain, CONCEDER, agent, 500))
        yield Measurement(f"Rounds with {title}, per NegMAS round", speedup, "×")
    negmas_scenario = make_negotiation_scenario(
        domain, CONCEDER, {"offers": "negmas:AspirationNegotiator"}, 20
    )
    # `workers=0` runs in this process, because a worker's CPU time would not be counted.
    cost = measure_in_negmas_rounds(
        partial(convoy.run, negmas_scenario, workers=0), count_rounds(negmas_scenario), 3
    )
    yield Measurement("A round with one NegMAS negotiator", cost, "NegMAS rounds")


def measure_scaling() -> Iterator[Measurement]:
    agents = {
        "Boulware": BOULWARE,
        "Tit for tat": {"offers": "tit-for-tat", "accept": "combi"},
        "The default": {},
    }
    for name, component in sorted(get_component_registry()[Estimator.role].items()):
        if component.is_builtin():
            agents[f"`{name}`"] = make_stopping_agent(name)
    for title, agent in agents.items():
        base_cost, more_rounds_cost, more_outcomes_cost = (
            measure_round_cost(
                make_negotiation_scenario(
                    {"generate": {"size": size}}, CONCEDER, agent, 256, rounds
                )
            )
            for size, rounds in ((100_000, 100), (100_000, 1000), (1_000_000, 100))
        )
        yield Measurement(
            f"{title}: round cost ratio at ten times the rounds", more_rounds_cost / base_cost, "×"
        )
        yield Measurement(
            f"{title}: round cost ratio at ten times the outcomes",
            more_outcomes_cost / base_cost,
            "×",
        )


def generate_genius_profile(value_count: int) -> str:
    items = "".join(
        f'<item value="v{index}" evaluation="{index}">\n</item>\n' for index in range(value_count)
    )
    issue = f'<issue index="1" name="a" type="discrete">\n{items}</issue>'
    return f'<utility_space>{issue}<weight index="1" value="1"/></utility_space>'


def generate_geniusweb_profile(value_count: int) -> str:
    utilities = {f"v{index}": index / value_count for index in range(value_count)}
    space = {
        "domain": {"issuesValues": {"a": {"values": list(utilities)}}},
        "issueWeights": {"a": 1},
        "issueUtilities": {"a": {"DiscreteValueSetUtilities": {"valueUtilities": utilities}}},
    }
    return json.dumps({"LinearAdditiveUtilitySpace": space})


def measure_profile_load(profile_path: Path, domain_path: Path) -> float:
    """Return the median CPU seconds to load a profile and compute all of its utilities."""

    def measure_uncached_load() -> float:
        # The parsers' cache keys include the file path, so a new copy is always a cache miss.
        with TemporaryDirectory() as directory:
            copies = [shutil.copy(path, directory) for path in (profile_path, domain_path)]
            return measure_cpu_seconds(lambda: convoy.load_profile(*copies).utilities())

    return median(measure_uncached_load() for _ in range(3))


def measure_profile_readers() -> Iterator[Measurement]:
    for title, directory, profile, domain in (
        ("Travel", "2010/Travel", "travel_chox.xml", "travel_domain.xml"),
        (
            "AgentHp2 (5,764,801 outcomes)",
            "2016/AgentHp2",
            "consumer.xml",
            "energy_grid_domain.xml",
        ),
    ):
        load_seconds = measure_profile_load(
            GENIUS_DIRECTORY / directory / profile, GENIUS_DIRECTORY / directory / domain
        )
        yield Measurement(f"Reading {title} and listing its utilities", load_seconds * 1e3, "ms")
    with TemporaryDirectory() as temporary_directory:
        for title, generate_profile in (
            ("GENIUS", generate_genius_profile),
            ("GeniusWeb", generate_geniusweb_profile),
        ):
            durations = []
            for value_count in (5000, 50_000):
                (path := Path(temporary_directory, "profile")).write_text(
                    generate_profile(value_count)
                )
                durations.append(measure_profile_load(path, path))
            yield Measurement(
                f"Reading a {title} profile of 5,000 values", durations[0] * 1e3, "ms"
            )
            yield Measurement(
                "Time ratio at ten times the values", durations[1] / durations[0], "×"
            )
