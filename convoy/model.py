"""The Mesa model. Batches, replays, the visual server and Python all step this one."""

from collections.abc import Iterable
from os import PathLike

import mesa
import pyarrow as pa
lazy import pandas as pd

from convoy.bilateral.game import NegotiationGame
from convoy.protocol.events import Observer
from convoy.protocol.game import Game
from convoy.protocol.scheduler import GAME_ERRORS, Scheduler
from convoy.result_table import tabulate_games
from convoy.settings.result_dtypes import convert_to_dataframe
from convoy.settings.scenario import Run, Scenario

# Lazy, so that a model of negotiators alone does not load the spatial kernels.
lazy from convoy.spatial.game import SpatialGame
lazy from convoy.spatial.shared_space import SharedSpace


class ConvoyModel(mesa.Model):  # type: ignore[misc]
    """A Mesa model of any number of independent runs. It can be copied and pickled at any step.

    No option changes the result rows.

    Args:
        runs: The runs, or a loaded scenario, of which it hosts the first run.
        observers: Objects whose `on_event` method receives each event of each run.
        record_events: Whether each game stores its events, for transcripts and trajectories.
        step_to_arrival: Whether to step until every traveller has arrived, and update `space` in
            each step. If False, it stops when no negotiation remains, and updates `space` then.

    Raises:
        TypeError: If `runs` is a scenario that is not loaded.
    """

    def __init__(
        self,
        runs: Scenario | Iterable[Run],
        *,
        observers: Iterable[Observer] = (),
        record_events: bool = True,
        step_to_arrival: bool = True,
    ) -> None:
        if isinstance(runs, str | dict | PathLike):
            raise TypeError("runs must be a loaded scenario: ConvoyModel(convoy.load_scenario(…))")
        self.runs = [next(runs.iter_runs())] if isinstance(runs, Scenario) else list(runs)
        super().__init__(rng=self.runs[0].point.seed)
        self.scheduler = Scheduler()
        #: Each run's games: that of its travellers, then that of its negotiators.
        self.games: list[Game] = []
        self.negotiation_games: list[NegotiationGame] = []
        self.spatial_games: list[SpatialGame] = []
        self.shared_space: SharedSpace | None = None
        if any(run.point.spatial_game for run in self.runs):
            self.shared_space = SharedSpace(self, self.runs, step_to_arrival)
            self.space = self.shared_space.space
            self.spatial_games = self.shared_space.games
        game_arguments = self.scheduler, record_events, list(observers)
        for run in self.runs:
            if self.shared_space and run.point.spatial_game:
                self.shared_space.add_game(
                    SpatialGame(run, run.point.spatial_game, *game_arguments)
                )
                self._start_game(self.spatial_games[-1])
            if run.point.negotiation_game:
                self.negotiation_games.append(
                    NegotiationGame(run, run.point.negotiation_game, *game_arguments)
                )
                self._start_game(self.negotiation_games[-1])
        if self.shared_space:
            self.shared_space.update_positions()
        self.running = True

    def __repr__(self) -> str:
        state = "running" if self.running else "finished"
        counts = f"runs={len(self.runs)}, agents={len(self.agents)}, step={self.clock}"
        return f"<{type(self).__name__}: {counts}, {state}>"

    def _start_game(self, game: Game) -> None:
        self.games.append(game)
        try:
            game.initialize_agents(self)
        except GAME_ERRORS as error:
            game.record_failure(error)

    @property
    def clock(self) -> int:
        """The number of completed steps. A game's `time` is this many of its turns."""
        return self.scheduler.clock.step

    def step(self) -> None:
        """Let each session take a turn, deliver the messages that are due, and move travellers."""
        if not self.running:
            return
        self.scheduler.step()
        is_travelling = self.shared_space is not None and self.shared_space.step_games()
        self.running = is_travelling or self.scheduler.has_pending_work

    def results(self) -> pd.DataFrame:
        """Step the model to its end, and return a row per agent per run."""
        return convert_to_dataframe(self.build_result_table())

    def build_result_table(self) -> pa.Table:
        """Step the model to its end, and return its rows as an Arrow table."""
        self.run_model()
        return tabulate_games(self.games)
