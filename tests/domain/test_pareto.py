"""Pareto analysis and domain generation, against brute force and published values."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import convoy
from convoy.domain.generator import generate_domain
from convoy.domain.pareto import OutcomeSpace
from convoy.report.inspection import describe_scenario
from convoy.settings.domain import Domain, Issue, build_additive_profile, build_pie_profiles
from tests.support.domains import ZERO_SUM_DOMAIN
from tests.support.scenarios import get_error_message

SCORES = st.integers(0, 8).map(lambda eighths: eighths / 8)


@given(
    st.lists(st.lists(st.tuples(SCORES, SCORES), min_size=1, max_size=4), min_size=1, max_size=3)
)
def test_outcome_space_matches_brute_force(issues):
    domain = Domain(
        "",
        tuple(
            Issue(str(index), range(len(score_pairs))) for index, score_pairs in enumerate(issues)
        ),
    )
    profiles = [
        build_additive_profile(
            domain, [(0.5, [pair[profile_index] for pair in score_pairs]) for score_pairs in issues]
        )
        for profile_index in (0, 1)
    ]
    points = np.array([profile.utilities() for profile in profiles]).T
    front = {
        tuple(point)
        for point in points
        if not ((points >= point).all(1) & (points > point).any(1)).any()
    }
    space = OutcomeSpace(*profiles)
    assert list(map(tuple, space.pareto_utilities.T)) == sorted(front)
    assert (points[space.pareto_outcomes] == space.pareto_utilities.T).all()
    assert space.nash_point.first_utility * space.nash_point.second_utility == points.prod(1).max()
    assert space.max_welfare_point.welfare == points.sum(1).max()
    for point in points:
        min_distance = np.linalg.norm(space.pareto_utilities.T - point, axis=1).min()
        assert space.compute_distances(*point)[0] == pytest.approx(min_distance)


@pytest.mark.parametrize("name", ["domain00", "domain01"])
def test_outcome_space_matches_published_geniusweb_values(shared, name):
    directory = shared / "data/geniusweb" / name
    published = json.loads((directory / "specials.json").read_text())
    profile_a, profile_b = (
        convoy.load_profile(directory / f"profile{label}.json", directory / f"{name}.json")
        for label in "AB"
    )
    space = OutcomeSpace(profile_a, profile_b)
    assert profile_a.domain.size == published["size"]
    assert space.opposition == pytest.approx(published["opposition"], abs=1e-9)
    for key in ("nash", "kalai"):
        point = getattr(space, f"{key}_point")
        assert profile_a.domain.values(point.outcome) == published[key]["bid"]
        assert point[1:] == pytest.approx(published[key]["utility"], abs=1e-9)
    front = sorted(point["utility"] for point in published["pareto_front"])
    np.testing.assert_allclose(space.pareto_utilities.T, front, atol=1e-9)


def test_outcome_space_pie_solutions_are_the_even_split():
    space = OutcomeSpace(*build_pie_profiles())
    assert space.nash_point == space.kalai_point == space.max_welfare_point == (50_000, 0.5, 0.5)


@pytest.mark.parametrize(
    ("size", "opposition"), [(3, 0.99), (97, 0.3), (180, 0.43), (15_625, 0.1), (188_160, 0.7)]
)
def test_generate_domain_matches_requested_size_and_opposition(size, opposition):
    profiles = generate_domain(size, opposition)
    assert OutcomeSpace(*profiles).opposition == pytest.approx(opposition, abs=0.01)
    for utilities in (profile.utilities() for profile in profiles):
        assert (len(utilities), utilities.max()) == (size, pytest.approx(1))
    assert generate_domain.__wrapped__(size, opposition) == profiles
    assert generate_domain(size, opposition, seed=1) != profiles


def test_generate_domain_rejects_unreachable_opposition():
    assert "the nearest opposition was" in get_error_message(generate_domain, 2, 0.3)


@pytest.mark.parametrize("size", [1_000_003, 2 * 1_000_003])
def test_generate_domain_accepts_large_prime_factor(size):
    profiles = generate_domain(size)
    assert profiles[0].domain.size == size
    assert OutcomeSpace(*profiles).opposition == pytest.approx(0.3, abs=0.01)


def test_pareto_front_is_unchanged_by_prefilter(monkeypatch):
    domain = Domain("", (Issue("x", range(5000)),))
    base_utilities, noise = np.random.default_rng(0).integers(0, 50, (2, 5000)) / 100
    profiles = [
        build_additive_profile(domain, [(1, row)])
        for row in (base_utilities, 0.5 - base_utilities + noise)
    ]
    expected = OutcomeSpace(*profiles).pareto_outcomes.tolist()
    monkeypatch.setattr("convoy.domain.pareto.MAX_UNFILTERED_POINT_COUNT", 100)
    assert OutcomeSpace(*profiles).pareto_outcomes.tolist() == expected


def test_pareto_front_caps_utilities_after_negative_scores():
    domain = Domain("", (Issue("x", range(1)), Issue("y", range(2))))
    first = build_additive_profile(domain, [(1.25, [1]), (0.5, [-1, 1])])
    second = build_additive_profile(domain, [(0, [1]), (1, [1, 0])])
    assert OutcomeSpace(first, second).pareto_utilities.T.tolist() == [[0.75, 1], [1, 0]]


def test_nash_point_matches_genius(shared):
    stem = shared / "data/genius/2013/DefensiveCharms/DefensiveCharms"
    profiles = [
        convoy.load_profile(f"{stem}_util{profile_index}.xml", f"{stem}.xml")
        for profile_index in (1, 2)
    ]
    assert OutcomeSpace(*profiles).nash_point[1:] == pytest.approx((0.78, 0.765), abs=1e-3)


def test_nash_distance_uses_scenario_reservation():
    negotiators = {
        "A": {"offers": "hardliner", "accept": "never"},
        "B": {"accept": {"name": "constant", "threshold": 0}},
    }
    sweep = {"negotiators.A.reservation": [0, 0.4, 0.8]}
    rows = convoy.run(
        {"domain": ZERO_SUM_DOMAIN, "negotiators": negotiators, "sweep": sweep}, workers=0
    )
    rows = rows[rows.agent == "A"]
    # The deal is (1, 0), and the Nash point gives A (1 + reservation) / 2.
    assert rows.nash_distance.tolist() == pytest.approx(np.sqrt(2) * np.array([0.5, 0.3, 0.1]))
    assert rows.kalai_distance.tolist() == pytest.approx([np.sqrt(0.5)] * 3)


def test_nash_point_is_disagreement_point_without_rational_outcome():
    negotiators = {"A": {"reservation": 0.8}, "B": {"reservation": 0.7}}
    scenario = convoy.load_scenario({"domain": ZERO_SUM_DOMAIN, "negotiators": negotiators})
    description = "\n".join(describe_scenario(scenario))
    assert "Nash point: 0.8000 and 0.7000, together 1.5000\n    no agreement" in description
