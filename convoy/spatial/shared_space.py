"""A model's spatial games, and the Mesa space that contains all their travellers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mesa.experimental.continuous_space import ContinuousSpace

from convoy.protocol.scheduler import GAME_ERRORS
from convoy.settings.scenario import Run
from convoy.spatial.game import SpatialGame


class SharedSpace:
    def __init__(self, model: Any, runs: Sequence[Run], step_to_arrival: bool) -> None:
        games = [run.point.spatial_game for run in runs if run.point.spatial_game]
        bounds = np.array(list({game.map.bounds for game in games}))
        extent = np.column_stack([bounds[:, :2].min(axis=0), bounds[:, 2:].max(axis=0)])
        traveller_count = sum(settings.count for game in games for settings in game.travellers)
        self.space = ContinuousSpace(extent, random=model.random, n_agents=traveller_count)
        self.step_to_arrival = step_to_arrival
        self.games: list[SpatialGame] = []
        self._active_games: list[SpatialGame] = []

    def add_game(self, game: SpatialGame) -> None:
        self.games.append(game)
        self._active_games.append(game)

    def step_games(self) -> bool:
        """Step every active game, and return whether the model needs another step."""
        previous_games, self._active_games = self._active_games, []
        for game in previous_games:
            try:
                if game.error is None and game.step_travellers():
                    self._active_games.append(game)
            except GAME_ERRORS as error:
                game.record_failure(error)
        if self.step_to_arrival:
            self.update_positions()
            return bool(self._active_games) or any(
                game.time < game.last_arrival_time for game in self.games
            )
        if previous_games and not self._active_games:
            self._set_positions(
                [traveller.me.destination for traveller in self.space.active_agents]
            )
        return bool(self._active_games)

    def update_positions(self) -> None:
        self._set_positions(
            [
                traveller.get_position_at(traveller.game_time)
                for traveller in self.space.active_agents
            ]
        )

    def _set_positions(self, positions: list[tuple[float, float]]) -> None:
        self.space.agent_positions[:] = np.array(positions).reshape(-1, 2)
