"""The particle filter, and its kernels compared with reference implementations."""

import math

import numpy as np
import pytest

import convoy
from convoy.model import ConvoyModel
from convoy.spatial.opponent_model import prior
from convoy.spatial.opponent_model.clustering import run_k_means
from convoy.spatial.opponent_model.filter_steps import resample_stratified
from convoy.spatial.opponent_model.prediction import DEAL_JOIN_INDEX, find_best_deals
from tests.support.spatial import MCS_CONFIG, load_spatial_scenario


class EstimateRecordingBidder(convoy.TravellerOffers):
    """Repeats the ideal offer, and records the filter's estimate of the opponent's position."""

    def start(self, me):
        self.estimates = []

    def propose(self, me):
        if me.received:
            snapshot = me.opponent_model.take_snapshot(me)
            self.estimates.append(snapshot.weights @ snapshot.positions)
        return me.ideal_offer()


class AlwaysRejectAcceptor(convoy.TravellerAccept):
    def accepts(self, me, offer):
        return False


def run_active_games(offers, step_count=14, repeats=40):
    traveller_a = {
        "offers": EstimateRecordingBidder,
        "accept": AlwaysRejectAcceptor,
        "opponent_model": {"name": "particle-filter", "particles": 400},
        "selfishness": 0,
    }
    traveller_b = {"offers": offers, "selfishness": 0.3, "accept": "selfishness"}
    model = ConvoyModel(
        load_spatial_scenario(
            "random-forests", traveller_a, traveller_b, repeats=repeats
        ).iter_runs()
    )
    for _ in range(step_count):
        model.step()
    return [game for game in model.spatial_games if game.agents[0].is_negotiating]


@pytest.mark.parametrize("offers", [MCS_CONFIG, {"name": "mcs", "slack": 0, "pace": 4}, "uc"])
def test_position_estimate_converges_to_opponent_position(offers):
    initial_error, final_error = (
        np.median(
            [
                math.dist(
                    game.agents[0].bidder.estimates[estimate_index],
                    game.get_position(game.agents[1], time),
                )
                for game in run_active_games(offers)
            ]
        )
        for estimate_index, time in ((0, 0.4), (-1, 4.4))
    )
    assert final_error < min(initial_error / 2, 8)


@pytest.mark.parametrize(
    ("offers", "strategy_type"), [(MCS_CONFIG, prior.STRATEGY_MCS), ("uc", prior.STRATEGY_UC)]
)
def test_filter_identifies_opponent_strategy_type(offers, strategy_type):
    particle_filters = [
        game.agents[0].me.opponent_model.particle_filter for game in run_active_games(offers)
    ]
    assert (
        np.median(
            [
                particle_filter.weights
                @ (particle_filter.particles["strategy_type"] == strategy_type)
                for particle_filter in particle_filters
            ]
        )
        > 0.7
    )


def test_resample_stratified_matches_searchsorted():
    rng = np.random.default_rng(0)
    weights, draws = rng.dirichlet(np.full(50, 0.2)), rng.random(50)
    expected = np.searchsorted(np.cumsum(weights), (np.arange(50) + draws) / 50)
    assert list(resample_stratified(weights, draws)) == list(expected)


def test_k_means_separates_groups_and_excludes_zero_weights():
    rng = np.random.default_rng(0)
    expected_labels = rng.integers(3, size=90)
    points = rng.normal(size=(90, 6)) + 30 * np.eye(6)[expected_labels]
    weights = rng.random(90) * (np.arange(90) >= 5)
    labels, centroids, cluster_weights = run_k_means(points, weights, 3)
    assert list(labels[:5]) == [-1] * 5
    for cluster in range(3):
        member_mask = (expected_labels == expected_labels[labels == cluster][0]) & (weights > 0)
        assert list(member_mask) == list(labels == cluster)
        assert centroids[cluster] == pytest.approx(
            np.average(points[member_mask], 0, weights[member_mask])
        )
        assert cluster_weights[cluster] == pytest.approx(weights[member_mask].sum())


def test_best_deals_match_exhaustive_search():
    deal_count = 0
    for game in run_active_games(MCS_CONFIG, step_count=3, repeats=8):
        me = game.agents[0].me
        particle_filter = me.opponent_model.particle_filter
        candidates = me.pool.get_candidate_set(0.1)
        route_estimate = particle_filter.estimate_opponent_routes(candidates)
        particles = particle_filter.particles.take(particle_filter.sample_indices(20))
        quantiles = particle_filter.sample_quantiles(20)
        deals = find_best_deals(candidates, route_estimate, particles, quantiles)
        for particle, quantile, deal in zip(particles, quantiles, deals, strict=True):
            join_distances = (
                np.hypot(*(candidates.joins[:, :2] - (particle["x"], particle["y"])).T)
                + route_estimate.join_detours
            )
            remaining_times = np.hypot(
                *(
                    candidates.splits[:, :2]
                    - (particle["destination_x"], particle["destination_y"])
                ).T
            )
            remaining_times = (remaining_times + route_estimate.split_detours) / particle["speed"]
            arrival_times = route_estimate.departure_time + join_distances / particle["speed"]
            split_times = (
                np.maximum(candidates.joins[:, 2], arrival_times)[:, None] + candidates.convoy_times
            )
            own_costs, opponent_costs = (
                split_times + candidates.splits[:, 2],
                split_times + remaining_times,
            )
            selfishness = np.interp(
                quantile, [0, 1], [particle["min_selfishness"], particle["max_selfishness"]]
            )
            max_cost = np.interp(
                selfishness, [0, 1], [particle["conflict_cost"], particle["best_cost"]]
            )
            feasible_mask = (own_costs <= candidates.max_cost) & (opponent_costs <= max_cost)
            assert feasible_mask.any() == (deal[DEAL_JOIN_INDEX] >= 0)
            if feasible_mask.any():
                deal_count += 1
                cost = opponent_costs[tuple(deal[:2].astype(int))]
                assert cost == pytest.approx(opponent_costs[feasible_mask].min())
    assert deal_count > 20
