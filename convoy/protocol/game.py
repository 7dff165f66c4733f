"""The base of both games: one run's agents of one kind, which succeed or fail together."""

import traceback
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Final

from convoy.protocol.agent import NegotiatingAgent
from convoy.protocol.channel import LossyChannel
from convoy.protocol.event_log import EventLog
from convoy.protocol.events import EventPublisher, Observer
from convoy.protocol.scheduler import Scheduler
from convoy.protocol.session import NegotiationSession
from convoy.settings.games import ChannelSettings
from convoy.settings.scenario import ColumnType, Run
from convoy.settings.seeding import derive_seed

#: The result columns of every agent. A game's own columns follow these.
COMMON_COLUMNS: Final[dict[str, ColumnType]] = {
    "agent": "string",
    "member": "int64",
    "kind": "string",
    "strategy": "string",
    "clairvoyant": "bool",
    "outcome": "string",
    "reason": "string",
    "offers": "int64",
    "error": "string",
    "utility": "float64",
}


class Game:
    """Starts its agents' sessions and produces their result rows.

    Args:
        run: The run that the game belongs to.
        scheduler: The model's scheduler.
        turn: The simulation time that one step takes.
        record_events: Whether to keep the events in `event_log`.
        observers: Further receivers of the events.
    """

    kind: ClassVar[str]
    columns: ClassVar[dict[str, ColumnType]]
    agents: Sequence[NegotiatingAgent]

    def __init__(
        self,
        run: Run,
        scheduler: Scheduler,
        turn: float,
        record_events: bool,
        observers: Sequence[Observer],
    ) -> None:
        self.run = run
        self.scheduler = scheduler
        self.turn = turn
        self.channel: LossyChannel | None = None
        self.event_log = EventLog() if record_events else None
        if self.event_log is not None:
            observers = [self.event_log, *observers]
        self.publisher = EventPublisher(run.id, scheduler.clock, turn, observers)
        #: The traceback of the exception that ended the game, if any.
        self.error: str | None = None
        self.agents = ()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of run {self.run.id}: {len(self.agents)} agents>"

    @property
    def time(self) -> float:
        return self.scheduler.clock.step * self.turn

    def create_channel(
        self, settings: ChannelSettings, is_in_range: Callable[[Any, Any], bool] | None = None
    ) -> LossyChannel:
        seed = derive_seed((self.run.point.seed, self.run.repeat, self.kind))
        clock = self.scheduler.clock
        return LossyChannel(settings, clock, self.turn, seed, self.record_failure, is_in_range)

    def start_session(self, opener: NegotiatingAgent, responder: NegotiatingAgent) -> None:
        """Start a negotiation. `opener` makes its first offer in the next step."""
        scheduler = self.scheduler
        session = NegotiationSession(
            (opener, responder),
            opener.me.rounds,
            self.publisher,
            scheduler.delivery_queue,
            self.record_failure,
        )
        if self.channel is not None:
            if not self.channel.is_active:
                scheduler.active_channels.append(self.channel)
            self.channel.connect_session(session)
        opener.join_session(session, 0)
        responder.join_session(session, 1)
        session.start_negotiation()
        opener.offer_histories += (opener.me.sent, responder.me.sent)
        responder.offer_histories += (responder.me.sent, opener.me.sent)
        scheduler.ready_sessions.append(session)

    def record_failure(self, error: BaseException) -> None:
        """End this game with `error` rows. The model's other games continue."""
        self.error = "".join(traceback.format_exception(error))
        if self.channel is not None:
            self.channel.discard_messages()
        for agent in self.agents:
            agent.is_negotiating = False
            if agent.session is not None:
                agent.session.abort_negotiation()

    def build_rows(self) -> list[tuple[Any, ...]]:
        """Return a row per agent: `COMMON_COLUMNS`, then the game's own `columns`."""
        if self.error is not None:
            nulls = (None,) * (1 + len(self.columns))
            return [
                (name, member, self.kind, strategy, None, "error", None, None, self.error, *nulls)
                for name, member, strategy in self.list_agents()
            ]
        return [
            (
                name,
                member,
                self.kind,
                strategy,
                True in [component.clairvoyant for component in agent.components],
                agent.outcome,
                agent.reason,
                sum(map(len, agent.offer_histories)),
                None,
                *self.get_result_values(agent),
            )
            for agent, (name, member, strategy) in zip(self.agents, self.list_agents(), strict=True)
        ]

    def initialize_agents(self, model: Any) -> None:
        """Create the agents in `model`, and start their first sessions."""
        raise NotImplementedError

    def list_agents(self) -> list[tuple[str, int, str]]:
        """Return each agent's name, member index and strategy, even if its creation failed."""
        raise NotImplementedError

    def get_result_values(self, agent: Any) -> tuple[Any, ...]:
        """Return the utility of `agent`, then its value for each of `columns`."""
        raise NotImplementedError
