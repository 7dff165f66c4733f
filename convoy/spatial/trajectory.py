"""A piecewise linear trajectory through timestamped points."""

import math
from bisect import bisect_right
from itertools import pairwise

from convoy.settings.games import Point
from convoy.terrain.visibility.router import VisibilityRouter


class Trajectory:
    def __init__(self, time: float, point: Point) -> None:
        self.times = [time]
        self.points = [point]

    def append_route(self, router: VisibilityRouter, point: Point, speed: float) -> None:
        for start, end in pairwise(router.find_route(self.points[-1], point).places):
            self.times.append(self.times[-1] + math.dist(start, end) / speed)
            self.points.append(end)

    def append_timed_route(self, router: VisibilityRouter, point: Point, time: float) -> None:
        """Append the route to `point`, at the constant speed that arrives at `time`."""
        route = router.find_route(self.points[-1], point)
        start_time, cumulative_length = self.times[-1], 0.0
        for previous_waypoint, waypoint in pairwise(route.places[:-1]):
            cumulative_length += math.dist(previous_waypoint, waypoint)
            self.times.append(
                start_time + (time - start_time) * cumulative_length / (route.length or 1)
            )
            self.points.append(waypoint)
        self.times.append(max(time, self.times[-1]))
        self.points.append(point)

    def append_wait(self, time: float) -> None:
        if time > self.times[-1]:
            self.times.append(time)
            self.points.append(self.points[-1])

    def concatenate_trajectory(self, continuation: Trajectory) -> Trajectory:
        combined = Trajectory(0.0, self.points[0])
        combined.times, combined.points = (
            self.times + continuation.times[1:],
            self.points + continuation.points[1:],
        )
        return combined

    def get_position_at(self, time: float) -> Point:
        next_index = bisect_right(self.times, time, 1)
        if next_index == len(self.times):
            return self.points[-1]
        (start_x, start_y), (end_x, end_y) = self.points[next_index - 1 : next_index + 1]
        fraction = (time - self.times[next_index - 1]) / (
            self.times[next_index] - self.times[next_index - 1]
        )
        return start_x + (end_x - start_x) * fraction, start_y + (end_y - start_y) * fraction
