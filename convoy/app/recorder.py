"""Steps one run, and records the state that the page needs to display any completed step."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from convoy.bilateral.agent import Negotiator
from convoy.jit import Indices
from convoy.model import ConvoyModel
from convoy.protocol.agent import NegotiatingAgent
from convoy.protocol.events import MessageSent, SessionEvent, SessionStarted
from convoy.protocol.game import Game
from convoy.protocol.scheduler import GAME_ERRORS
from convoy.protocol.transcript import TranscriptFilter
from convoy.settings.scenario import Run
from convoy.spatial.agent import Traveller
from convoy.spatial.opponent_model.particle_filter import ParticleSnapshot
from convoy.spatial.strategies.opponent_models import TripModel

MAX_RECORDED_PARTICLE_COUNT = 400
MAX_FORECAST_COUNT = 200
POOL_BIN_EDGES = np.linspace(0, 1, 21)


class PoolHistogram(NamedTuple):
    """Offer counts per utility bin of `POOL_BIN_EDGES`."""

    time: float
    #: The offers that are rational for the followed traveller.
    individual_counts: Indices
    #: The offers that are also rational for its partner.
    joint_counts: Indices


class ForecastInterval(NamedTuple):
    """The predicted utility range of the future offer with the 1-based `offer_number`."""

    offer_number: int
    low: float
    high: float


class StepSnapshot(NamedTuple):
    """The state that later steps overwrite. Positions are read from the recorded trajectories."""

    #: The travellers' messages that were sent in the last step or are still in transit.
    messages: tuple[MessageSent, ...] = ()
    pool_histogram: PoolHistogram | None = None
    #: For each particle filter: its particles, and the opponent that they model.
    particle_snapshots: tuple[tuple[ParticleSnapshot, Traveller], ...] = ()
    #: Indexed by negotiator.
    forecasts: tuple[list[ForecastInterval], ...] = ([], [])


class EventIndex:
    """The events of a game that have a transcript line, indexed by step and by agent."""

    def __init__(self, game: Game) -> None:
        assert game.event_log is not None
        self._all_events = game.event_log.events
        self._indexed_count = 0
        self.events: list[SessionEvent] = []
        self._transcript_filter = TranscriptFilter()
        self._event_counts_by_step: list[int] = []
        #: Indices into `events` by agent label: of its decisions, and of its sessions' events.
        self._decision_indices: dict[str, list[int]] = defaultdict(list)
        self._session_indices: dict[str, list[int]] = defaultdict(list)
        #: By agent label: its session starts and decisions, each with the first step that shows it.
        self._state_changes: dict[str, list[tuple[int, SessionEvent]]] = defaultdict(list)
        self.index_step()  # the first sessions start before the first step

    def index_step(self) -> list[MessageSent]:
        """Index the events of the step just completed, and return its transmissions."""
        new_events = self._all_events[self._indexed_count :]
        self._indexed_count = len(self._all_events)
        step = len(self._event_counts_by_step)
        for event in new_events:
            if isinstance(event, SessionStarted):
                for change in event, replace(event, agent=event.partner, partner=event.agent):
                    self._state_changes[change.agent].append((step, change))
            elif self._transcript_filter.accepts_event(event):
                index = len(self.events)
                self.events.append(event)
                self._session_indices[event.agent].append(index)
                self._session_indices[event.partner].append(index)
                if not isinstance(event, MessageSent):
                    self._decision_indices[event.agent].append(index)
                    self._state_changes[event.agent].append((step, event))
        self._event_counts_by_step.append(len(self.events))
        return [event for event in new_events if isinstance(event, MessageSent)]

    def count_events(self, step: int) -> int:
        """Return the length of `events` after `step` steps."""
        return self._event_counts_by_step[max(step, 0)]

    def get_agent_events(self, agent: NegotiatingAgent, step: int) -> list[SessionEvent]:
        """Return the offers, responses and session ends of `agent` before `step`."""
        return self._select_events(self._decision_indices[agent.label], step)

    def get_negotiation_events(self, agent: NegotiatingAgent, step: int) -> list[SessionEvent]:
        """Return both participants' events in the sessions of `agent` before `step`."""
        return self._select_events(self._session_indices[agent.label], step)

    def get_last_event(self, agent: NegotiatingAgent, step: int) -> SessionEvent | None:
        """Return the latest session start or decision of `agent` at `step`, or None."""
        changes = self._state_changes[agent.label]
        change_count = bisect_right(changes, step, key=lambda change: change[0])
        return changes[change_count - 1][1] if change_count else None

    def _select_events(self, indices: list[int], step: int) -> list[SessionEvent]:
        event_count = bisect_left(indices, self.count_events(step))
        return [self.events[index] for index in indices[:event_count]]


class RunRecorder:
    """Steps a model of `run` and takes a snapshot per step, without affecting the results.

    Offer pools and particles are recorded only for the traveller at `followed_index` and its
    partner.
    """

    def __init__(self, run: Run, followed_index: int = 0) -> None:
        self.model = model = ConvoyModel([run], step_to_arrival=False)
        self.run = run
        self.spatial_game = next(iter(model.spatial_games), None)
        self.negotiation_game = next(iter(model.negotiation_games), None)
        self.travellers: list[Traveller] = self.spatial_game.agents if self.spatial_game else []
        self.travellers_by_label = {traveller.label: traveller for traveller in self.travellers}
        self.followed_traveller = (
            self.travellers[followed_index] if followed_index < len(self.travellers) else None
        )
        self.event_indexes = {game: EventIndex(game) for game in model.games}
        #: The error of a failed forecast. The run continues, because a batch requests no forecast.
        self.forecast_error: str | None = None
        #: The number of offers that each negotiator had received at its latest forecast.
        self._forecast_received_counts: dict[Negotiator, int] = defaultdict(int)
        self.snapshots = [StepSnapshot(pool_histogram=self._compute_pool_histogram())]

    @property
    def step_count(self) -> int:
        return len(self.snapshots) - 1

    @property
    def is_running(self) -> bool:
        """True until all travellers arrive. The model itself stops after its last negotiation."""
        if self.model.running or self.spatial_game is None:
            return bool(self.model.running)
        return self.step_count * self.spatial_game.turn < self._last_arrival_time

    @cached_property
    def _last_arrival_time(self) -> float:
        return self.spatial_game.last_arrival_time if self.spatial_game else 0.0

    def record_step(self) -> None:
        # Read before the step, so that particles are also recorded in a session's final step.
        traveller = self.followed_traveller
        partner = traveller.partner if traveller and traveller.is_negotiating else None
        self.model.step()
        previous = self.snapshots[-1]
        messages = [
            event for event in previous.messages if (event.arrival_step or 0) > self.step_count
        ]
        for game, event_index in self.event_indexes.items():
            transmissions = event_index.index_step()
            if game is self.spatial_game:
                messages += transmissions
        negotiators = self.negotiation_game.agents if self.negotiation_game else ()
        forecasts = tuple(map(self._update_forecast, negotiators, previous.forecasts, strict=False))
        histogram = self._compute_pool_histogram() or previous.pool_histogram
        particle_snapshots = self._take_particle_snapshots(partner)
        self.snapshots.append(
            StepSnapshot(tuple(messages), histogram, particle_snapshots, forecasts)
        )

    def _compute_pool_histogram(self) -> PoolHistogram | None:
        traveller = self.followed_traveller
        if traveller is None or not traveller.is_negotiating:
            return None
        pool = traveller.me.pool
        individual_counts, joint_counts = (
            np.histogram(utilities.clip(0, 1), len(POOL_BIN_EDGES) - 1, (0, 1))[0]
            for utilities in (pool.utilities(), pool.utilities(traveller.partner.me))
        )
        return PoolHistogram(traveller.me.time, individual_counts, joint_counts)

    def _take_particle_snapshots(
        self, partner: NegotiatingAgent | None
    ) -> tuple[tuple[ParticleSnapshot, Traveller], ...]:
        traveller = self.followed_traveller
        if traveller is None or not isinstance(partner, Traveller):
            return ()
        snapshots = []
        for owner, opponent in (traveller, partner), (partner, traveller):
            model = owner.me.opponent_model
            if isinstance(model, TripModel) and (particles := model.take_snapshot(owner.me)):
                snapshots.append((_downsample_particles(particles), opponent))
        return tuple(snapshots)

    def _update_forecast(
        self, negotiator: Negotiator, previous_forecast: list[ForecastInterval]
    ) -> list[ForecastInterval]:
        """Return a new forecast once per `stride` received offers, and otherwise the previous one.

        A forecast costs O(rounds), so `MAX_FORECAST_COUNT` limits their number and their length.
        """
        state = negotiator.me
        stride = math.ceil(state.rounds / MAX_FORECAST_COUNT)
        received_count = len(state.received)
        previous_count = self._forecast_received_counts[negotiator]
        is_due = math.ceil(received_count / stride) > math.ceil(previous_count / stride)
        has_failed = self.negotiation_game is not None and self.negotiation_game.error is not None
        if has_failed or not is_due:
            return previous_forecast
        self._forecast_received_counts[negotiator] = received_count
        try:
            ranges = negotiator.acceptor.get_forecast_ranges(state) or ()
            return [
                ForecastInterval(offer_number, float(low), float(high))
                for offer_number, (low, high) in list(enumerate(ranges, received_count + 1))[
                    ::stride
                ]
            ]
        except GAME_ERRORS as error:
            self.forecast_error = f"The forecast of {negotiator.label} failed: {error!r}"
            return []


def _downsample_particles(particles: ParticleSnapshot) -> ParticleSnapshot:
    particle_count = len(particles.weights)
    # An index array makes a copy, whereas a slice would retain the full arrays.
    indices = np.arange(0, particle_count, math.ceil(particle_count / MAX_RECORDED_PARTICLE_COUNT))
    return ParticleSnapshot(
        particles.positions[indices],
        particles.destinations[indices],
        particles.weights[indices],
        particles.cluster_labels[indices],
        particles.selected_cluster,
    )
