"""One run of the bilateral game."""

from collections.abc import Sequence
from typing import Any, ClassVar

from convoy.bilateral.agent import Negotiator
from convoy.domain.pareto import OutcomeSpace, get_outcome_space
from convoy.protocol.events import Observer
from convoy.protocol.game import Game
from convoy.protocol.scheduler import Scheduler
from convoy.settings.games import NegotiationGameSettings
from convoy.settings.scenario import ColumnType, Run, SweepPoint


def _get_point_outcome_space(point: SweepPoint) -> OutcomeSpace:
    assert point.negotiation_game is not None
    first_negotiator, second_negotiator = point.negotiation_game.negotiators
    return get_outcome_space(first_negotiator.profile, second_negotiator.profile)


class NegotiationGame(Game):
    kind = "negotiator"
    columns: ClassVar[dict[str, ColumnType]] = {
        "partner": "string",
        "agreement": "int64",
        "welfare": "float64",
        "opposition": "float64",
        "pareto_distance": "float64",
        "nash_distance": "float64",
        "kalai_distance": "float64",
        "rational": "bool",
        "advantage": "float64",
        "agreement_values": "string",
    }
    agents: list[Negotiator]

    def __init__(
        self,
        run: Run,
        settings: NegotiationGameSettings,
        scheduler: Scheduler,
        record_events: bool,
        observers: Sequence[Observer],
    ) -> None:
        super().__init__(run, scheduler, settings.turn, record_events, observers)
        self.settings = settings
        channel = settings.channel
        if channel.latency or channel.jitter or channel.loss:  # `range` needs positions
            self.channel = self.create_channel(channel)

    def initialize_agents(self, model: Any) -> None:
        self.agents = [
            Negotiator(model, self.run, settings, self.settings.rounds)
            for settings in self.settings.negotiators
        ]
        self.start_session(*self.agents)

    def list_agents(self) -> list[tuple[str, int, str]]:
        return [
            (settings.name, 0, settings.strategy_label) for settings in self.settings.negotiators
        ]

    @property
    def outcome_space(self) -> OutcomeSpace:
        return _get_point_outcome_space(self.run.point)

    def build_rows(self) -> list[tuple[Any, ...]]:
        if self.error is None:
            first_negotiator, second_negotiator = self.agents
            self._payoffs = first_negotiator.compute_payoff(), second_negotiator.compute_payoff()
            space, deal = (
                self.outcome_space,
                first_negotiator.deal if first_negotiator.is_confirmed else None,
            )
            self._shared_values: tuple[Any, ...] = deal, sum(self._payoffs), space.opposition
            self._agreement_values = None
            if deal is None:
                self._shared_values += (None, None, None)
            else:
                self._agreement_values = first_negotiator.me.domain.format_outcome_json(deal)
                self._shared_values += space.compute_distances(
                    first_negotiator.evaluate_utility(deal),
                    second_negotiator.evaluate_utility(deal),
                )
        return super().build_rows()

    def get_result_values(self, agent: Negotiator) -> tuple[Any, ...]:
        is_rational = None
        if agent.is_confirmed:
            # A utility is a sum of floats, so it can fall below an equal reservation value.
            utility = agent.evaluate_utility(agent.deal)
            is_rational = bool(utility >= agent.settings.reservation - 1e-12)
        index = agent.participant_index
        payoff = self._payoffs[index]
        return (
            payoff,
            self.agents[1 - index].name,
            *self._shared_values,
            is_rational,
            payoff - agent.settings.reservation,
            self._agreement_values,
        )
