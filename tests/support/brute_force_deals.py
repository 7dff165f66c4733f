"""A brute-force search for the best deal of two trips, which shares no code with the optimum."""

import numpy as np
import shapely
from scipy.optimize import minimize


def compute_savings(terrain, convoy_saving, trips, join, split):
    """Return each saving at `join` and `split`. `trips` has rows of source, destination, speed."""
    solo, convoy = (terrain.get_router(mode).compute_route_length for mode in (False, True))
    join_time = max(solo(source, join) / speed for source, _, speed in trips)
    convoy_cost = (1 - convoy_saving) * convoy(join, split) / min(trip[2] for trip in trips)
    return [
        (solo(source, destination) - solo(destination, split)) / speed - join_time - convoy_cost
        for source, destination, speed in trips
    ]


def find_best_total_saving(terrain, convoy_saving, trips, grid_size=24, start_count=6):
    """Try all pairs of grid and boundary points, and refine the best by Nelder-Mead."""
    left, bottom, right, top = terrain.bounds
    grid = np.meshgrid(np.linspace(left, right, grid_size), np.linspace(bottom, top, grid_size))
    spacing, solo = terrain.size / grid_size, terrain.solo_router
    boundary = shapely.segmentize(solo.free_space.buffer(-1e-6).boundary, spacing)
    points = np.vstack([np.reshape(grid, (2, -1)).T, shapely.get_coordinates(boundary)])
    points = points[shapely.contains_xy(solo.free_space, *points.T)]
    sources, destinations, speeds = (np.array(column, float) for column in zip(*trips, strict=True))
    solo_times = np.diag(solo.compute_distance_matrix(sources, destinations)) / speeds
    join_times = (solo.compute_distance_matrix(sources, points).T / speeds).max(axis=1)
    remaining_times = solo.compute_distance_matrix(destinations, points).T / speeds
    convoy_times = terrain.convoy_router.compute_distance_matrix(points, points) / speeds.min()
    shared_costs = join_times[:, None] + (1 - convoy_saving) * convoy_times
    savings = solo_times - remaining_times - shared_costs[:, :, None]
    scores = savings.sum(axis=2) + 4 * np.minimum(savings.min(axis=2), 0)
    scores[convoy_times < spacing / speeds.min()] = -np.inf
    best_total = 0.0

    def compute_loss(coordinates):
        nonlocal best_total
        join, split = tuple(coordinates[:2]), tuple(coordinates[2:])
        savings = compute_savings(terrain, convoy_saving, trips, join, split)
        if min(savings) >= 0:
            best_total = max(best_total, sum(savings))
        return min(-sum(savings) - 20 * min(*savings, 0), 1e9)

    for _ in range(start_count):
        join_index, split_index = np.unravel_index(scores.argmax(), scores.shape)
        is_near = [
            np.hypot(*(points - points[i]).T) < 3 * spacing for i in (join_index, split_index)
        ]
        scores[np.ix_(*is_near)] = -np.inf
        start = np.concatenate([points[join_index], points[split_index]])
        for size in (spacing, -spacing / 3, spacing / 10):
            simplex = start + np.vstack([np.zeros(4), size * np.eye(4)])
            options = {"initial_simplex": simplex, "maxfev": 300}
            start = minimize(compute_loss, start, method="Nelder-Mead", options=options).x
    return best_total
