"""The candidate points of one negotiation, and the route lengths to and between them."""

from collections.abc import Sequence

import numpy as np

from convoy.jit import Indices, Matrix, Vector
from convoy.settings.games import Point
from convoy.spatial.offer_search import compute_max_join_lengths
from convoy.terrain.candidate_points import DUPLICATE_EPSILONS, DealRegion, append_distinct_points
from convoy.terrain.map import Map
from convoy.terrain.visibility.target_sets import TargetSet, compute_distance_matrix


class PoolPoints:
    """Fixed points, followed by those points of the opponent's last offer that are not among them.

    Attributes:
        coordinates: One (x, y) row per point.
        fixed_count: The number of fixed points.
    """

    def __init__(self, terrain: Map, region: DealRegion, coordinates: Matrix) -> None:
        self._terrain = terrain
        self._region = region
        #: The maximum route length in any rational deal.
        self._max_length = region.max_length / (1 - region.convoy_saving)
        self._solo_targets = terrain.solo_router.build_target_set(coordinates)
        self._fixed_coordinates = self.coordinates = coordinates
        self.fixed_count = len(coordinates)
        self._offered_points: list[Point] = []
        #: The solo route length from each point to the destination.
        self.remaining_lengths = self._fixed_remaining_lengths = self.compute_solo_lengths(
            region.end, self._max_length
        )
        self._convoy_targets: TargetSet | None = None
        #: The convoy route lengths from a point to the fixed points, by the point's index.
        self._convoy_rows: dict[int, Vector] = {}

    @property
    def points(self) -> list[Point]:
        """The rows of `coordinates` as tuples."""
        return [(x, y) for x, y in self.coordinates.tolist()]

    def set_offered_points(self, points: Sequence[Point] | Matrix) -> None:
        """Replace the points that follow the fixed points."""
        terrain, fixed_count = self._terrain, self.fixed_count
        self.coordinates = append_distinct_points(
            self._fixed_coordinates,
            np.array(points, float),
            DUPLICATE_EPSILONS * terrain.epsilon,
        )
        self._offered_points = [(x, y) for x, y in self.coordinates[fixed_count:].tolist()]
        self.remaining_lengths = self._append_offered_lengths(
            self._fixed_remaining_lengths, self._region.end
        )
        for index in (fixed_count, fixed_count + 1):
            self._convoy_rows.pop(index, None)

    def compute_solo_lengths(self, start: Point, max_length: float | Vector) -> Vector:
        """Return the solo route length to each point. One above `max_length` may be infinite."""
        lengths = self._terrain.solo_router.compute_target_lengths(
            self._solo_targets, start, max_length
        )
        return self._append_offered_lengths(lengths, start)

    def compute_join_lengths(self, start: Point, max_length: float) -> Vector:
        """Like `compute_solo_lengths`, with `max_length` as the limit on the whole deal's cost."""
        region = self._region
        max_lengths = compute_max_join_lengths(
            self._fixed_coordinates, region.end, max_length, region.convoy_saving
        )
        return self.compute_solo_lengths(start, max_lengths)

    def _append_offered_lengths(self, lengths: Vector, start: Point) -> Vector:
        if not self._offered_points:
            return lengths
        router = self._terrain.solo_router
        return np.concatenate(
            (lengths, [router.compute_route_length(start, point) for point in self._offered_points])
        )

    def compute_convoy_lengths(self, join_indices: Indices, split_indices: Indices) -> Matrix:
        """Return the convoy route length from each join point to each split point.

        Both index arrays are ascending. Only the rows that a search needs are ever computed.
        """
        fixed_count, rows = self.fixed_count, self._convoy_rows
        joins = join_indices.tolist()
        offered_splits = split_indices[split_indices >= fixed_count].tolist()
        lengths = np.empty((len(joins), len(self.coordinates)))
        if joins:
            self._add_convoy_rows([index for index in joins + offered_splits if index not in rows])
            lengths[:, :fixed_count] = [rows[index] for index in joins]
            fixed_joins = join_indices[join_indices < fixed_count]
            for split_index in offered_splits:
                lengths[: len(fixed_joins), split_index] = rows[split_index][fixed_joins]
                for row in range(len(fixed_joins), len(joins)):
                    lengths[row, split_index] = self._terrain.convoy_router.compute_route_length(
                        self._offered_points[joins[row] - fixed_count],
                        self._offered_points[split_index - fixed_count],
                    )
        return lengths.take(split_indices, 1)

    def _add_convoy_rows(self, indices: list[int]) -> None:
        if not indices:
            return
        router = self._terrain.convoy_router
        if self._convoy_targets is None:
            self._convoy_targets = (
                self._solo_targets
                if router is self._terrain.solo_router
                else router.build_target_set(self._fixed_coordinates)
            )
        sources = self.coordinates.take(indices, 0)
        matrix = compute_distance_matrix(
            router.graph, sources, self._convoy_targets, self._max_length, False
        )
        self._convoy_rows.update(zip(indices, matrix, strict=True))
