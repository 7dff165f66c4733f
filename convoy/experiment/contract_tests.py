"""The contract tests, which every built-in or user-defined strategy must pass."""

import pickle
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from convoy.bilateral.state import NegotiatorState
from convoy.experiment.api import MemorySink
from convoy.experiment.components import ComponentClass, get_component_name
from convoy.experiment.contract_cases import TESTED_AGENT_NAME, generate_contract_cases
from convoy.experiment.execution.batch import compute_runs_per_model
from convoy.experiment.execution.failures import FailureCollector
from convoy.experiment.execution.runner import ExperimentRunner
from convoy.experiment.options import DEFAULT_TIME_LIMIT, ExecutionOptions
from convoy.experiment.storage.reader import sort_rows
from convoy.model import ConvoyModel
from convoy.protocol.agent import NegotiatingAgent
from convoy.protocol.events import Event, OfferAnswered, OfferMade, SessionStarted
from convoy.protocol.transcript import generate_transcript
from convoy.scenario.loader import load_scenario
from convoy.scenario.registry import normalize_component_config
from convoy.scenario.sweep import compute_point_id
from convoy.settings.components import Component
from convoy.settings.errors import InputError
from convoy.settings.scenario import Run, Scenario

_STATE_HINT = "store state on self, initialize it in start, and draw only from self.rng"


class ContractViolation(AssertionError):
    """A strategy failed a contract test. The message names the test case and the requirement."""


def check_strategy(
    strategy: ComponentClass | Component[Any],
    /,
    *,
    time_limit: float = DEFAULT_TIME_LIMIT,
    **parameters: Any,
) -> None:
    """Run the contract tests on a strategy, in several small scenarios.

    A strategy passes if it:

    - raises no exception and returns within `time_limit`, also in a worker process;
    - proposes only valid offers, and responds with True, False or `WALK_AWAY`;
    - does not modify `me.sent`, `me.received` or `me.rounds`;
    - uses no global random generator;
    - gives the same results in a single-run model, in a shared model, in a worker, and with
      event recording on or off.

    Args:
        strategy: A strategy class, or an instance whose parameters are used.
        time_limit: The maximum duration of one call of the strategy, in seconds.
        **parameters: Parameter values, which override those of `strategy`.

    Raises:
        ContractViolation: An `AssertionError` for the first requirement that is violated.
        InputError: If `strategy` is not a strategy or cannot be pickled, or if a parameter or
            `time_limit` is invalid.
    """
    config = normalize_component_config(strategy)
    component_class = config.get("name") if isinstance(config, dict) else None
    if not (isinstance(component_class, type) and issubclass(component_class, Component)):
        raise InputError(
            f"{strategy!r} is not a strategy; expected a subclass of "
            "a strategy base class, such as convoy.NegotiatorAccept"
        )
    scenario, descriptions = _build_contract_scenario(component_class, config | parameters)

    def assert_contract(condition: bool, run_id: str, message: str) -> None:
        if not condition:
            raise ContractViolation(
                f"'{get_component_name(component_class)}', "
                f"{descriptions[run_id.partition('-')[0]]}: {message}"
            )

    # The runner is used first, because its worker process isolates a hang or a crash.
    class FailFastSink(MemorySink):
        def add_rows(self, rows: pa.Table, failed: bool) -> None:
            first_row = rows.slice(0, 1).to_pylist()[0]
            assert_contract(
                not failed,
                first_row["run"],
                f"the run failed.\n{_strip_replay_hint(first_row['error'])}",
            )
            super().add_rows(rows, failed)

    sink = FailFastSink(scenario)
    ExperimentRunner(
        scenario, sink, ExecutionOptions(1, None, time_limit), FailureCollector()
    ).run_pending_batches()
    batch_rows = sort_rows(pa.concat_tables(sink.tables), descriptions).to_pylist()
    for point in scenario.points:
        runs = [Run(point, repeat) for repeat in range(scenario.repeats)]
        random_state = _dump_global_random_state()
        single_run_models = [_run_with_history_checks([run]) for run in runs]
        for error in (game.error for model in single_run_models for game in model.games):
            assert_contract(
                error is None, point.id, f"the run failed with event recording on.\n{error}"
            )
        is_unchanged = random_state == _dump_global_random_state()
        assert_contract(
            is_unchanged, point.id, "the strategy uses a global generator; use self.rng"
        )
        shared_models = (
            single_run_models
            if compute_runs_per_model(point) == 1
            else [_run_with_history_checks(runs[::-1])]
        )
        is_equal = _collect_transcripts(single_run_models) == _collect_transcripts(shared_models)
        assert_contract(
            is_equal, point.id, f"results differ when runs share a model; {_STATE_HINT}"
        )
        rows = [
            row for model in single_run_models for row in model.build_result_table().to_pylist()
        ]
        is_equal = repr(rows) == repr(
            [row for row in batch_rows if row["run"].startswith(point.id)]
        )
        assert_contract(
            is_equal, point.id, f"results differ between a batch and a recorded run; {_STATE_HINT}"
        )


def _build_contract_scenario(
    component_class: ComponentClass, config: dict[str, Any]
) -> tuple[Scenario, dict[str, str]]:
    """Return a scenario with one point per test case, and the descriptions by point id."""
    points, descriptions = [], {}
    for description, document in generate_contract_cases(component_class.role, config):
        scenario = load_scenario(document, origin=get_component_name(component_class))
        points.append(replace(scenario.points[0], id=compute_point_id({"trial": description})))
        descriptions[points[-1].id] = description
    return replace(scenario, points=tuple(points)), descriptions


def _strip_replay_hint(error: str | None) -> str:
    """Remove the last paragraph of `error`, which applies only to stored runs."""
    return (error or "").rpartition("\n\n")[0]


def _dump_global_random_state() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))


def _collect_transcripts(models: Sequence[ConvoyModel]) -> dict[str, list[str]]:
    return {
        game.run.id: [f"{event.step} {line}" for event, line in generate_transcript(game)]
        for model in models
        for game in model.games
    }


def _run_with_history_checks(runs: Sequence[Run]) -> ConvoyModel:
    model = ConvoyModel(runs)
    for game in model.games:
        game.publisher.observers += [
            _HistoryChecker(agent) for agent in game.agents if agent.name == TESTED_AGENT_NAME
        ]
    model.run_model()
    return model


class _HistoryChecker:
    """An observer that compares one agent's offer history with the events of its sessions."""

    def __init__(self, agent: NegotiatingAgent) -> None:
        self._agent = agent
        self._rounds = agent.me.rounds
        self._sent: list[Any] = []
        self._received: list[Any] = []

    def on_event(self, event: Event) -> None:
        label, me = self._agent.label, self._agent.me
        if isinstance(event, SessionStarted) and label in (event.agent, event.partner):
            self._sent, self._received = [], []
        if event.agent != label:
            return
        if isinstance(event, OfferAnswered):
            self._received.append(event.offer)
        elif isinstance(event, OfferMade):
            self._sent.append(event.offer)
            if isinstance(me, NegotiatorState) and event.offer not in range(me.domain.size):
                raise ContractViolation(
                    f"propose returned {event.offer!r}; expected an outcome index"
                )
        if (self._sent, self._received, self._rounds) != (me.sent, me.received, me.rounds):
            raise ContractViolation(
                "the strategy modified me.sent, me.received or me.rounds; modify a copy"
            )
