"""One run of the spatial game: traveller creation, partner matching and movement."""

import math
from collections.abc import Sequence
from typing import Any

from convoy.protocol.events import Observer
from convoy.protocol.game import Game
from convoy.protocol.scheduler import Scheduler
from convoy.settings.games import ChannelSettings, Point, SpatialGameSettings
from convoy.settings.scenario import Run
from convoy.spatial.agent import Traveller
from convoy.spatial.matching import MATCHING_INTERVAL_STEPS, PartnerMatcher
from convoy.spatial.result_columns import SPATIAL_GAME_COLUMNS, compute_traveller_results
from convoy.spatial.state import TravellerState
from convoy.spatial.trajectory import Trajectory
from convoy.spatial.trajectory_recorder import TrajectoryRecorder
from convoy.spatial.trip_sampling import TripConstraints, sample_trip
from convoy.terrain.map import get_map


class SpatialGame(Game):
    kind = "traveller"
    columns = SPATIAL_GAME_COLUMNS
    agents: list[Traveller]

    def __init__(
        self,
        run: Run,
        settings: SpatialGameSettings,
        scheduler: Scheduler,
        record_events: bool,
        observers: Sequence[Observer],
    ) -> None:
        self._trajectory_recorder = TrajectoryRecorder() if record_events else None
        if self._trajectory_recorder is not None:
            observers = [self._trajectory_recorder, *observers]
        super().__init__(run, scheduler, settings.turn, record_events, observers)
        self.settings = settings
        self.map = get_map(settings.map)
        channel = settings.channel
        #: The maximum round-trip time of an offer and its acceptance.
        self.offer_binding_time = 0.0
        if channel != ChannelSettings():
            is_in_range = None if channel.range is None else self._is_in_range
            self.channel = self.create_channel(channel, is_in_range)
            self.offer_binding_time = 2 * self.channel.expiry_steps * settings.turn
        #: The travellers in a session, whose movement strategies are called on every step.
        self.negotiating_travellers: list[Traveller] = []

    def initialize_agents(self, model: Any) -> None:
        run, self.agents = self.run, []
        for settings in self.settings.travellers:
            constraints = TripConstraints.from_settings(self.settings, settings)
            for member in range(settings.count):
                seed_stream = (run.point.seed, run.repeat, "trip", settings.name, member)
                trip = sample_trip(constraints, seed_stream)
                me = TravellerState(
                    self.settings, settings, self.map, trip, self.offer_binding_time
                )
                traveller = Traveller(model, run, settings, member, me, trip, self.publisher)
                self.agents.append(traveller)
        self.matcher = PartnerMatcher(self.agents, self.settings.channel.range)
        self._start_matched_sessions()

    def step_travellers(self) -> bool:
        """Move negotiating travellers and match unmatched travellers.

        Return whether any negotiation is active or can still start.
        """
        step = self.scheduler.clock.step
        time = step * self.turn
        still_negotiating = []
        for traveller in self.negotiating_travellers:
            if traveller.is_negotiating:
                traveller.move_one_step(time)
            if traveller.is_negotiating:
                still_negotiating.append(traveller)
            else:
                self.matcher.release_traveller(traveller)
        self.negotiating_travellers = still_negotiating
        if step % MATCHING_INTERVAL_STEPS == 0 and self.matcher.pending_count > 1:
            self._start_matched_sessions()
        return bool(still_negotiating) or self.matcher.pending_count > 1

    def _start_matched_sessions(self) -> None:
        for pair in self.matcher.match_pairs(self.time):
            self.start_session(*pair)
            self.negotiating_travellers += pair

    def _is_in_range(self, sender: Traveller, receiver: Traveller) -> bool:
        distance = math.dist(sender.get_position_at(self.time), receiver.get_position_at(self.time))
        return distance <= self.matcher.channel_range

    def get_trajectory(self, traveller: Traveller) -> Trajectory:
        """Return the recorded trajectory of `traveller`, continued by its current plan."""
        return self._get_past_trajectory(traveller).concatenate_trajectory(
            traveller.plan_trajectory()
        )

    def get_position(self, traveller: Traveller, time: float) -> Point:
        """Return the position of `traveller` at any `time`, recorded or planned."""
        if time < traveller.me.time:
            return self._get_past_trajectory(traveller).get_position_at(time)
        return traveller.get_position_at(time)

    def _get_past_trajectory(self, traveller: Traveller) -> Trajectory:
        if self._trajectory_recorder is None:
            raise ValueError("past trajectories require a model with record_events=True")
        return self._trajectory_recorder.get_past_trajectory(traveller)

    @property
    def last_arrival_time(self) -> float:
        """The latest arrival time over the travellers' planned trajectories."""
        return 0.0 if self.error else max(traveller.arrival_time for traveller in self.agents)

    def list_agents(self) -> list[tuple[str, int, str]]:
        travellers = self.settings.travellers
        return [
            (settings.name, member, settings.strategy_label)
            for settings in travellers
            for member in range(settings.count)
        ]

    def get_result_values(self, agent: Traveller) -> tuple[Any, ...]:
        return compute_traveller_results(agent)
