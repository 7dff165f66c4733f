"""Offer selection by weighted k-means over the particles' best deals (Algorithm 3)."""

import math

import numpy as np

from convoy.jit import Indices, Matrix, Vector, jit_eager, jit_inline
from convoy.spatial.costs import compute_cost_at_split
from convoy.spatial.offer import Offer
from convoy.spatial.offer_search import TIE_TOLERANCE, CandidateSet
from convoy.spatial.opponent_model.particle_filter import ParticleFilter
from convoy.spatial.opponent_model.prediction import (
    DEAL_JOIN_INDEX,
    DEAL_MEETING_TIME,
    DEAL_SPLIT_INDEX,
    find_best_deals,
)

MAX_K_MEANS_ITERATIONS = 10


@jit_inline
def _find_nearest_row(
    rows: Matrix, row_count: int, point: Vector, column_count: int
) -> tuple[int, float]:
    """Return the index and squared distance of the row nearest to `point`.

    Only `rows[:row_count, :column_count]` is compared.
    """
    nearest_row, min_squared_distance = -1, math.inf
    for row in range(row_count):
        squared_distance = 0.0
        for column in range(column_count):
            squared_distance += (rows[row, column] - point[column]) ** 2
        if squared_distance < min_squared_distance * (1 - TIE_TOLERANCE):
            nearest_row, min_squared_distance = row, squared_distance
    return nearest_row, min_squared_distance


@jit_eager
def run_k_means(
    points: Matrix, weights: Vector, cluster_count: int
) -> tuple[Indices, Matrix, Vector]:
    """Return each point's cluster label, and each cluster's centroid and total weight.

    A point with zero weight has the label −1. Each initial centroid is the point with the largest
    weighted squared distance to the previous centroids.
    """
    column_count = points.shape[1]
    centroids, cluster_weights = np.empty((cluster_count, column_count)), np.zeros(cluster_count)
    for cluster in range(cluster_count):
        farthest_index, max_weighted_distance = 0, 0.0
        for index in range(len(points)):
            squared_distance = (
                _find_nearest_row(centroids, cluster, points[index], column_count)[1]
                if cluster
                else 1.0
            )
            if weights[index] * squared_distance > max_weighted_distance * (1 + TIE_TOLERANCE):
                farthest_index, max_weighted_distance = index, weights[index] * squared_distance
        for column in range(column_count):
            centroids[cluster, column] = points[farthest_index, column]
    labels = np.full(len(points), -1)
    for _ in range(MAX_K_MEANS_ITERATIONS):
        weighted_sums, cluster_weights, has_converged = (
            np.zeros((cluster_count, column_count)),
            np.zeros(cluster_count),
            True,
        )
        for index in range(len(points)):
            if weights[index] > 0:
                cluster = _find_nearest_row(centroids, cluster_count, points[index], column_count)[
                    0
                ]
                has_converged &= labels[index] == cluster
                labels[index] = cluster
                cluster_weights[cluster] += weights[index]
                for column in range(column_count):
                    weighted_sums[cluster, column] += weights[index] * points[index, column]
        for cluster in range(cluster_count):
            for column in range(column_count if cluster_weights[cluster] else 0):
                centroids[cluster, column] = (
                    weighted_sums[cluster, column] / cluster_weights[cluster]
                )
        if has_converged:
            break
    return labels, centroids, cluster_weights


@jit_eager
def embed_deals(candidates: CandidateSet, deals: Matrix, speed: float) -> Matrix:
    """Return a row per deal: join x, y, split x, y, and both times multiplied by `speed`.

    The row of a particle without a deal is 1e150, so that row is never a nearest neighbour.
    """
    points = np.full((len(deals), 6), 1e150)
    for row in range(len(deals)):
        join_index, split_index, meeting_time = (
            int(deals[row, DEAL_JOIN_INDEX]),
            int(deals[row, DEAL_SPLIT_INDEX]),
            deals[row, DEAL_MEETING_TIME],
        )
        if join_index >= 0:
            points[row, 0], points[row, 1] = (
                candidates.joins[join_index, 0],
                candidates.joins[join_index, 1],
            )
            points[row, 2], points[row, 3] = (
                candidates.splits[split_index, 0],
                candidates.splits[split_index, 1],
            )
            points[row, 4] = meeting_time * speed
            points[row, 5] = (
                meeting_time + candidates.convoy_times[join_index, split_index]
            ) * speed
    return points


@jit_eager
def snap_centroid_to_candidates(
    candidates: CandidateSet, deals: Matrix, points: Matrix, centroid: Vector, speed: float
) -> tuple[int, int, float]:
    """Return the join index, split index and meeting time nearest to `centroid`.

    The centroid itself may be inside an obstacle. If the snapped offer exceeds
    `candidates.max_cost`, return the row of `deals` nearest to `centroid`.
    """
    join_index = _find_nearest_row(candidates.joins, len(candidates.joins), centroid, 2)[0]
    split_index = _find_nearest_row(candidates.splits, len(candidates.splits), centroid[2:], 2)[0]
    meeting_time = max(centroid[4] / speed, candidates.joins[join_index, 2])
    cost = compute_cost_at_split(
        meeting_time, candidates.convoy_times[join_index, split_index], candidates.convoy_saving
    )
    cost += candidates.splits[split_index, 2]
    if cost <= candidates.max_cost:
        return join_index, split_index, meeting_time
    row = _find_nearest_row(points, len(points), centroid, 6)[0]
    return (
        int(deals[row, DEAL_JOIN_INDEX]),
        int(deals[row, DEAL_SPLIT_INDEX]),
        deals[row, DEAL_MEETING_TIME],
    )


def select_cluster_offer(
    particle_filter: ParticleFilter, cluster_count: int, threshold: float
) -> Offer | None:
    """Return the offer of the highest-weight cluster, or None if P(deal) ≤ `threshold`."""
    me, particle_count = particle_filter.me, len(particle_filter.weights)
    candidates = particle_filter.pool.get_candidate_set(me.selfishness)
    deals = find_best_deals(
        candidates,
        particle_filter.estimate_opponent_routes(candidates),
        particle_filter.particles,
        particle_filter.sample_quantiles(particle_count),
    )
    weights = particle_filter.weights * (deals[:, DEAL_JOIN_INDEX] >= 0)
    if weights.sum() <= threshold:
        return None
    points = embed_deals(candidates, deals, me.speed)
    labels, centroids, cluster_weights = run_k_means(points, weights, cluster_count)
    selected_cluster = int(cluster_weights.round(12).argmax())
    particle_filter.clustering = labels, selected_cluster
    return particle_filter.pool.build_offer(
        candidates,
        *snap_centroid_to_candidates(
            candidates, deals, points, centroids[selected_cluster], me.speed
        ),
    )
