"""Step-by-step traces of single negotiations on the paper's map (sections 7.1 to 7.3)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Final, NamedTuple

import pandas as pd

from convoy.jit import Vector
from convoy.model import ConvoyModel
from convoy.protocol.events import OfferMade
from convoy.scenario.loader import load_scenario
from convoy.settings.games import Point
from convoy.settings.scenario import Run, Scenario
from convoy.spatial.agent import Traveller
from convoy.spatial.game import SpatialGame
from convoy.spatial.offer import Offer
from convoy.spatial.opponent_model.particle_filter import ParticleSnapshot


class ExampleCase(NamedTuple):
    """A's parameters in Figure 1, and the outcome that the paper reports."""

    selfishness: float
    optimism: float
    expected_outcome: str


EXAMPLE_CASES: Final = {
    "a": ExampleCase(0.6, 1, "deal"),
    "b": ExampleCase(0.6, 0, "conflict"),
    "c": ExampleCase(0.8, 1, "conflict"),
    "d": ExampleCase(0.2, 0, "deal"),
}


def load_case_scenario(case: str, overrides: Mapping[str, Any] | None = None) -> Scenario:
    selfishness, optimism, _ = EXAMPLE_CASES[case]
    case_overrides = {"travellers.A.selfishness": selfishness, "travellers.A.optimism": optimism}
    return load_scenario("forest", {**case_overrides, **(overrides or {})})


@dataclass(frozen=True)
class TracedRun:
    """A finished run."""

    spatial_game: SpatialGame
    #: The result rows, by agent.
    rows: pd.DataFrame

    @property
    def traveller_a(self) -> Traveller:
        return self.spatial_game.agents[0]

    @property
    def traveller_b(self) -> Traveller:
        return self.spatial_game.agents[1]

    @property
    def outcome_summary(self) -> str:
        return f"{self.rows['outcome']['A']} after {self.rows['offers']['A']} offers"

    def get_sent_offer_utilities(self, agent: str) -> list[float]:
        """Return the utility to `agent` of each offer that it sent, at the time of sending."""
        assert self.spatial_game.event_log is not None
        return [
            event.utility for event in self.spatial_game.event_log.select_events(OfferMade, agent)
        ]


def trace_run(
    run: Run, on_turn: Callable[[Traveller, Traveller], object] | None = None
) -> TracedRun:
    """Execute `run`, and call `on_turn` with travellers A and B before each of A's turns."""
    model = ConvoyModel([run], step_to_arrival=False)
    traveller_a, traveller_b = model.spatial_games[0].agents
    while on_turn and traveller_a.is_negotiating:
        if len(traveller_a.me.sent) == len(traveller_a.me.received):
            on_turn(traveller_a, traveller_b)
        model.step()
    return TracedRun(model.spatial_games[0], model.results().set_index("agent"))


def run_case(case: str, overrides: Mapping[str, Any] | None = None) -> TracedRun:
    return trace_run(next(load_case_scenario(case, overrides).iter_runs()))


class PoolUtilities(NamedTuple):
    """A's utilities of the offers in A's pool and in the supervisor's pool, at one turn."""

    individual: Vector
    joint: Vector


def record_pool_utilities(
    case: str, overrides: Mapping[str, Any] | None = None
) -> list[PoolUtilities]:
    turns: list[PoolUtilities] = []

    def record_pools(traveller_a: Traveller, traveller_b: Traveller) -> None:
        turns.append(
            PoolUtilities(
                traveller_a.me.pool.utilities(), traveller_a.me.pool.utilities(traveller_b.me)
            )
        )

    trace_run(next(load_case_scenario(case, overrides).iter_runs()), record_pools)
    return turns


class FilterSnapshot(NamedTuple):
    """A PF offer, the particles that produced the offer, and the true state at that time."""

    #: Number of offers by both travellers, including `offer`.
    offer_number: int
    offer: Offer
    particles: ParticleSnapshot
    agent_position: Point
    opponent_position: Point
    opponent_destination: Point


def record_filter_snapshots(run: Run) -> tuple[list[FilterSnapshot], TracedRun]:
    """Return a snapshot for each of A's offers except the first, and the run. A must use PF."""
    model = ConvoyModel([run], step_to_arrival=False)
    game = model.spatial_games[0]
    traveller_a, traveller_b = game.agents
    snapshots = []
    while traveller_a.is_negotiating:
        sent_count, true_points = (
            len(traveller_a.me.sent),
            (traveller_a.me.position, traveller_b.me.position, traveller_b.me.destination),
        )
        model.step()
        if len(traveller_a.me.sent) > sent_count and (
            particles := traveller_a.me.opponent_model.take_snapshot(traveller_a.me)
        ):
            snapshots.append(
                FilterSnapshot(2 * sent_count + 1, traveller_a.me.sent[-1], particles, *true_points)
            )
    return snapshots, TracedRun(game, model.results().set_index("agent"))
