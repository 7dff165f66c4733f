"""The `optimal-stopping` acceptor with the distribution-based estimators."""

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

import convoy
from convoy.bilateral.gaussian_process import WindowedRegression
from convoy.studies.stopping.evaluation import make_stopping_agent
from tests.support.domains import ZERO_SUM_DOMAIN, make_scripted_negotiator, run_negotiation
from tests.support.scenarios import get_error_message


@pytest.mark.parametrize("window_count", [1, 4, 9])
def test_windowed_regression_matches_scikit_learn(window_count):
    maxima = np.random.default_rng(window_count).uniform(0.3, 0.8, window_count)
    times = np.arange(1, 101)[:, None] / 101
    observed_times, future_times = (
        times.reshape(10, 10).mean(1)[:window_count, None],
        times[10 * window_count :],
    )

    def compute_prior_mean(query_times):
        return maxima[0] + (0.9 - maxima[0]) * query_times[:, 0]

    kernel = ConstantKernel(0.05**2) * Matern(1, nu=1.5) + WhiteKernel(0.01**2)
    reference_model = GaussianProcessRegressor(kernel, alpha=0, optimizer=None)
    mean, deviation = reference_model.fit(
        observed_times, maxima - compute_prior_mean(observed_times)
    ).predict(future_times, return_std=True)
    prediction = WindowedRegression(100).predict_utilities(maxima.tolist())
    assert prediction[0] == pytest.approx(mean + compute_prior_mean(future_times), abs=1e-10)
    assert prediction[1] == pytest.approx(deviation, abs=1e-10)


def test_windowed_regression_has_one_window_per_offer_for_short_deadline():
    assert WindowedRegression(3).window_start_by_end == {1: 0, 2: 1, 3: 2}


@pytest.mark.parametrize(
    ("offers", "accepted_round"), [((7, 0, 0), 1), ((6, 5, 9), 2), ((6, 4, 0), 3)], ids=str
)
def test_optimal_stopping_compares_offer_with_continuation_value(offers, accepted_round):
    # The thresholds are 0.625, 0.5 and 0.
    _, agent = run_negotiation(make_scripted_negotiator(*offers), make_stopping_agent("uniform"), 3)
    assert (len(agent.me.received), agent.outcome) == (accepted_round, "deal")


def test_perfect_estimator_precision_depends_on_slot_count():
    opponent = make_scripted_negotiator(1, 7, 2, 8, 1)
    _, agent = run_negotiation(opponent, make_stopping_agent("perfect"), 5)
    assert agent.compute_payoff() == pytest.approx(0.8)
    _, agent = run_negotiation(opponent, make_stopping_agent("perfect", slots=1), 5)
    assert agent.compute_payoff() == pytest.approx(0.7)


def test_perfect_estimator_does_not_alter_reactive_opponent():
    opponent = {"offers": "tit-for-tat", "accept": "never"}
    baseline_opponent, _ = run_negotiation(opponent, {"offers": "linear", "accept": "never"}, 12)
    predicted_opponent, agent = run_negotiation(
        opponent, make_stopping_agent("perfect") | {"offers": "linear"}, 12
    )
    assert (
        predicted_opponent.me.sent == baseline_opponent.me.sent[: len(predicted_opponent.me.sent)]
    )
    assert agent.deal == min(baseline_opponent.me.sent) < 5


def test_optimal_stopping_walks_away_when_cost_exceeds_gain():
    agent = make_stopping_agent("uniform") | {"reservation": 0.5, "cost": 0.2, "discount": 0.9}
    _, negotiator = run_negotiation(make_scripted_negotiator(4, 10, 10), agent, 3)
    assert negotiator.reason == "walked away"
    assert negotiator.compute_payoff() == pytest.approx(0.5 * 0.9 ** (1 / 4) - 0.2)


def test_optimal_stopping_mean_payoff_matches_game_value():
    payoff_settings = {"cost": 0.02, "discount": 0.6, "reservation": 0.3}
    negotiators = {
        "A": {"offers": "random", "accept": "never"},
        "B": make_stopping_agent("outcomes") | payoff_settings,
    }
    runs = convoy.run(
        {"repeats": 3000, "rounds": 8, "domain": ZERO_SUM_DOMAIN, "negotiators": negotiators}
    )
    utilities = runs.query("agent == 'B'").utility
    game_value = convoy.thresholds(np.arange(11) / 10, 8, **payoff_settings)[-1]
    assert utilities.mean() == pytest.approx(game_value, abs=3 * utilities.sem())


def test_optimal_stopping_reproduces_figure_3_against_random_bidder(shared):
    runs = convoy.run(
        convoy.load_scenario(shared / "examples/random-walker.toml", {"repeats": 1500})
    )
    utilities = runs.query("agent == 'England'").groupby("rounds").utility
    assert (abs(utilities.mean() - [0.7953, 0.9338]) < 3 * utilities.sem()).all()


def test_forecast_of_wrong_length_gives_error_row():
    class ShortForecastEstimator(convoy.Estimator):
        def forecast(self, me):
            return me.preferences.build_random_outcome_forecast(1)

    with pytest.raises(AssertionError, match=r"for 1 offers; expected me\.remaining_offers = 4"):
        run_negotiation(make_scripted_negotiator(1), make_stopping_agent(ShortForecastEstimator), 5)


def test_optimal_stopping_rejects_invalid_estimator_and_slots():
    assert "did you mean 'gpr-uniform'?" in get_error_message(
        run_negotiation, {}, make_stopping_agent("gpr-unifrom"), 5
    )
    assert "has slots" in get_error_message(
        run_negotiation, {}, make_stopping_agent("uniform", slots=2), 5
    )
