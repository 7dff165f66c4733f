"""`Frame`: the state of one game at one recorded step, which is the input of every view."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from convoy.app.recorder import EventIndex, RunRecorder, StepSnapshot
from convoy.protocol.agent import NegotiatingAgent
from convoy.protocol.events import OfferAnswered, SessionEnded, SessionEvent
from convoy.protocol.game import Game
from convoy.protocol.messages import Response
from convoy.report.plots.data.offers import get_deal
from convoy.report.plots.data.spatial import is_crowd
from convoy.report.plots.data.status import STATUS_NEGOTIATING, get_travel_status
from convoy.report.plots.style import NEUTRAL_COLOR, get_palette_color
from convoy.settings.games import Point
from convoy.spatial.agent import Traveller
from convoy.spatial.game import SpatialGame


def is_final_event(event: SessionEvent) -> bool:
    """Return whether `event` ends the session for its agent."""
    if isinstance(event, OfferAnswered):
        return event.response is not Response.REJECT
    return isinstance(event, SessionEnded)


class PanelContent(NamedTuple):
    """A panel's markup. `background` rarely changes, so it is sent separately from `marks`."""

    background: str = ""
    marks: str = ""
    legend: str = ""
    #: The text to display if there is no plot.
    placeholder: str = ""


@dataclass(frozen=True)
class Frame:
    """The state of `game` after `step` model steps."""

    recorder: RunRecorder
    step: int
    game: Game

    @property
    def time(self) -> float:
        return self.step * self.game.turn

    def format_time(self, time: float) -> str:
        """Format `time` with the decimals that `game.turn` needs at two significant digits."""
        decimal_count = -int(Decimal(f"{self.game.turn:.2g}").as_tuple().exponent)
        return f"{time:,.{max(decimal_count, 0)}f}"

    @property
    def event_index(self) -> EventIndex:
        return self.recorder.event_indexes[self.game]

    def get_agent_events(self, agent: NegotiatingAgent) -> list[SessionEvent]:
        return self.event_index.get_agent_events(agent, self.step)

    @property
    def snapshot(self) -> StepSnapshot:
        return self.recorder.snapshots[self.step]

    @property
    def is_finished(self) -> bool:
        """Whether `game` has ended. A bilateral game may end before the model's spatial game."""
        is_last_step = self.step == self.recorder.step_count
        if isinstance(self.game, SpatialGame):
            return is_last_step and not self.recorder.is_running
        last_events = (
            self.event_index.get_last_event(agent, self.step) for agent in self.game.agents
        )
        has_ended = all(event is not None and is_final_event(event) for event in last_events)
        return has_ended or (self.game.error is not None and is_last_step)

    @property
    def is_crowd(self) -> bool:
        return is_crowd(self.game)

    @cached_property
    def plotted_participants(self) -> list[NegotiatingAgent]:
        """Both agents or, if there are more, the followed traveller and any latest partner."""
        traveller = self.recorder.followed_traveller
        if (
            traveller is None
            or not isinstance(self.game, SpatialGame)
            or len(self.game.agents) == 2
        ):
            return list(self.game.agents)
        if last_event := self.event_index.get_last_event(traveller, self.step):
            return [traveller, self.recorder.travellers_by_label[last_event.partner]]
        return [traveller]

    @cached_property
    def colors_by_label(self) -> dict[str, str]:
        """The colour of each agent that is drawn in detail."""
        agents = self.plotted_participants if self.is_crowd else self.game.agents
        return {agent.label: get_palette_color(index) for index, agent in enumerate(agents)}

    def get_agent_color(self, label: str) -> str:
        return self.colors_by_label.get(label, NEUTRAL_COLOR)

    def get_participant_color(self, participant_index: int) -> str:
        if participant_index >= len(self.plotted_participants):
            return NEUTRAL_COLOR
        return self.get_agent_color(self.plotted_participants[participant_index].label)

    @property
    def spatial_game(self) -> SpatialGame:
        assert self.recorder.spatial_game is not None
        return self.recorder.spatial_game

    @cached_property
    def traveller_positions(self) -> list[Point]:
        time, get_position = self.time, self.spatial_game.get_position
        return [get_position(traveller, time) for traveller in self.recorder.travellers]

    @cached_property
    def traveller_statuses(self) -> list[str]:
        return list(map(self.get_traveller_status, self.recorder.travellers))

    def get_traveller_status(self, traveller: Traveller) -> str:
        last_event = self.event_index.get_last_event(traveller, self.step)
        if last_event is not None and not is_final_event(last_event):
            return STATUS_NEGOTIATING
        return get_travel_status(traveller, get_deal(last_event), self.time)
