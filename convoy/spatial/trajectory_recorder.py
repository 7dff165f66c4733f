"""The observer that reconstructs travellers' past trajectories from their movement events."""

from collections import defaultdict

from convoy.protocol.events import Event, TravellerMoved
from convoy.spatial.agent import Traveller
from convoy.spatial.trajectory import Trajectory


class TrajectoryRecorder:
    """Stores movement events, and computes the routes between them only on request."""

    def __init__(self) -> None:
        self._pending_events: dict[int, list[TravellerMoved]] = defaultdict(list)
        self._trajectories: dict[int, Trajectory] = {}

    def on_event(self, event: Event) -> None:
        if isinstance(event, TravellerMoved):
            self._pending_events[event.unique_id].append(event)

    def get_past_trajectory(self, traveller: Traveller) -> Trajectory:
        """Return the trajectory of `traveller` from its source up to `traveller.me.time`."""
        unique_id = traveller.unique_id
        if unique_id not in self._trajectories:
            self._trajectories[unique_id] = Trajectory(0.0, traveller.me.source)
        trajectory = self._trajectories[unique_id]
        for event in self._pending_events.pop(unique_id, ()):
            trajectory.append_timed_route(traveller.me.map.solo_router, event.position, event.time)
        return trajectory
