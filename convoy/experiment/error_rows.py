"""Builds the result rows of a run that could not be executed."""

import pyarrow as pa

from convoy.model import ConvoyModel
from convoy.protocol.game import Game
from convoy.settings.scenario import Run


class _AbortedModel(ConvoyModel):
    """Aborts each game before it starts, so that no strategy code is executed."""

    def _start_game(self, game: Game) -> None:
        self.games.append(game)
        game.record_failure(RuntimeError())


def build_error_rows(run: Run, error_message: str) -> pa.Table:
    model = _AbortedModel([run], record_events=False, step_to_arrival=False)
    for game in model.games:
        game.error = error_message
    return model.build_result_table()
