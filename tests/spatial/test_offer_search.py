"""The compiled offer searches, compared with exhaustive search."""

import numpy as np
import pytest

import convoy
from convoy.model import ConvoyModel
from convoy.spatial.offer_search import MEETING_TIME_COUNT
from tests.support.spatial import load_spatial_scenario, make_random_document


def create_traveller_states(seed):
    document = make_random_document(seed)
    for table in document["travellers"].values():
        table["selfishness"] = 0.2
    game = ConvoyModel(convoy.load_scenario(document)).spatial_games[0]
    state_a, state_b = (traveller.me for traveller in game.agents)
    state_a.reset_for_negotiation()
    state_b.reset_for_negotiation()
    state_a.received.append(state_b.ideal_offer(7))
    state_a.convoy_speed = min(state_a.speed, state_b.speed)
    return state_a, state_b


class ExhaustiveSearch:
    """Evaluates every pair of candidate points, with a separate route search per length."""

    def __init__(self, me):
        self.me = me
        self.coordinates = me.pool.places.coordinates
        lengths = me.map.convoy_router.compute_distance_matrix(self.coordinates, self.coordinates)
        self.convoy_times = np.where(lengths > me.map.epsilon, lengths, np.inf) / me.convoy_speed

    def compute_travel_times(self, state, start):
        return (
            np.array(
                [
                    state.map.solo_router.compute_route_length(start, tuple(point))
                    for point in self.coordinates
                ]
            )
            / state.speed
        )

    def compute_costs(self, state, meeting_times):
        remaining_times = self.compute_travel_times(state, state.destination)
        return (
            meeting_times[..., None]
            + (1 - state.convoy_saving) * self.convoy_times
            + remaining_times
        )

    def enumerate_offers(self):
        arrival_times = self.compute_travel_times(self.me, self.me.position)
        meeting_times = (
            arrival_times + np.arange(MEETING_TIME_COUNT)[:, None] * self.me.pool.meeting_time_step
        )
        return meeting_times, self.compute_costs(self.me, meeting_times)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("min_utility", "max_utility"), [(0.2, 1), (0.6, 0.65)])
def test_most_similar_offer_matches_exhaustive_search(seed, min_utility, max_utility):
    me, opponent = create_traveller_states(seed)
    target, reference = opponent.ideal_offer(7), ExhaustiveSearch(me)
    meeting_times, costs = reference.enumerate_offers()
    squared_time_differences = (meeting_times[..., None] - target.join_time) ** 2
    squared_time_differences = (
        squared_time_differences
        + (meeting_times[..., None] + reference.convoy_times - target.split_time) ** 2
    )
    squared_distances = ((reference.coordinates - target.join) ** 2).sum(1)[:, None] + (
        (reference.coordinates - target.split) ** 2
    ).sum(1)
    squared_distances = (squared_distances + me.speed**2 * squared_time_differences)[
        (me.convert_utility_to_cost(max_utility) <= costs)
        & (costs <= me.convert_utility_to_cost(min_utility))
    ]
    offer = me.pool.find_most_similar_offer(
        me.pool.get_candidate_set(0.2), target, min_utility, max_utility
    )
    if not len(squared_distances):
        assert offer is None
        return
    differences = np.subtract(np.hstack(offer[:4]), np.hstack(target[:4])) * ([1, 1, me.speed] * 2)
    assert (differences**2).sum() == pytest.approx(squared_distances.min())
    assert min_utility - 1e-6 <= me.utility(offer) <= max_utility + 1e-6


@pytest.mark.parametrize("seed", range(4))
def test_pool_points_include_last_offered_points(seed):
    me, opponent = create_traveller_states(seed)
    first_points = me.pool.places.points
    me.received.append(opponent.offer(opponent.source, opponent.destination))
    points = me.pool.places.points
    for point in (opponent.source, opponent.destination):
        assert np.hypot(*np.subtract(points, point).T).min() < 1e-6
    me.received.append(me.received[0])
    assert me.pool.places.points == first_points


def test_pool_points_include_narrow_forest_that_regular_points_miss():
    boxes = [("wall", 25, 149.999), ("forest", 149.999, 150.001), ("wall", 150.001, 200)]
    obstacles = [
        {"terrain": terrain, "polygon": [[200, low], [400, low], [400, high], [200, high]]}
        for terrain, low, high in [*boxes, ("forest", 200, 375)]
    ]
    scenario = load_spatial_scenario("forest", **{"map.obstacles": obstacles})
    me = ConvoyModel(scenario).spatial_games[0].agents[0].me
    assert me.pool.utilities().max() == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("source", ["random-forests", "platoon", "woods"])
def test_pool_queries_do_not_change_results(source):
    def run_model(is_observed):
        scenario = load_spatial_scenario(source, {"offers": "uc"}, {"offers": "uc"}, repeats=5)
        model = ConvoyModel(scenario.iter_runs(), step_to_arrival=False)
        while model.running:
            for traveller in model.agents if is_observed else ():
                traveller.me.pool.utilities()
            model.step()
        return model.results()

    assert run_model(True).equals(run_model(False))


@pytest.mark.parametrize("seed", range(4))
def test_pool_utilities_match_exhaustive_search(seed):
    me, opponent = create_traveller_states(seed)
    reference = ExhaustiveSearch(me)
    meeting_times, own_costs = reference.enumerate_offers()
    rational_mask = own_costs <= me.conflict_cost - 1e-4
    fixed_count = me.pool.places.fixed_count
    rational_mask[:, fixed_count:] = rational_mask[:, :, fixed_count:] = False
    mutual_mask = rational_mask & (
        reference.compute_costs(opponent, meeting_times) <= opponent.conflict_cost
    )
    mutual_mask &= (reference.compute_travel_times(opponent, opponent.position) <= meeting_times)[
        ..., None
    ]
    for utilities, mask in (
        (me.pool.utilities(), rational_mask),
        (me.pool.utilities(opponent), mutual_mask),
    ):
        gains = np.sort(utilities * (me.conflict_cost - me.best_cost))
        np.testing.assert_allclose(
            gains[gains >= 1e-4], np.sort(me.conflict_cost - own_costs[mask]), atol=1e-6
        )
