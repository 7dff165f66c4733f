"""The observer that stores a game's session events."""

from convoy.protocol.events import Event, SessionEvent


class EventLog:
    """A game's session events, in order of occurrence."""

    def __init__(self) -> None:
        self.events: list[SessionEvent] = []

    def on_event(self, event: Event) -> None:
        if isinstance(event, SessionEvent):
            self.events.append(event)

    def select_events[E: SessionEvent](self, event_type: type[E], agent: str) -> list[E]:
        """Return the events of `event_type` whose acting agent has the label `agent`."""
        return [
            event for event in self.events if isinstance(event, event_type) and event.agent == agent
        ]
