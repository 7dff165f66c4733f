"""The Matplotlib plots of single runs, and their plot data."""

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb

import convoy
from convoy.protocol.events import MessageSent
from convoy.report.plots import style
from convoy.report.plots.data.offers import extract_offer_series
from convoy.report.plots.single_run import create_offer_history_figure, create_outcome_space_figure
from convoy.report.plots.trajectories import draw_map, draw_trajectories
from tests.support.experiments import make_negotiation_document
from tests.support.negative_domain import make_negative_utility_document


def run_first_game(scenario, overrides=None):
    model = convoy.ConvoyModel(convoy.load_scenario(scenario, overrides))
    model.run_model()
    return model.games[0]


def test_draw_trajectories_draws_convoy_from_join_to_split():
    _, (axes,) = style.create_subplots()
    draw_trajectories(axes, run_first_game("forest"))
    segments = {
        collection.get_label(): collection.get_segments() for collection in axes.collections
    }
    assert np.array(segments["in convoy"]) == pytest.approx(np.array([[[200, 180], [400, 180]]]))
    assert segments["B"][0][[0, -1]].tolist() == [[100, 250], [500, 250]]
    assert "lost message" not in axes.get_legend_handles_labels()[1]


def test_draw_trajectories_marks_each_lost_message():
    game = run_first_game("forest", {"channel.loss": 0.5})
    _, (axes,) = style.create_subplots()
    draw_trajectories(axes, game)
    (markers,) = (line for line in axes.lines if line.get_label() == "lost message")
    expected = [
        np.mean([game.get_position(traveller, event.time) for traveller in game.agents], axis=0)
        for event in game.event_log.events
        if isinstance(event, MessageSent) and event.arrival_step is None
    ]
    assert markers.get_xydata() == pytest.approx(np.array(expected))


def test_draw_map_leaves_polygon_holes_unfilled():
    figure, (axes,) = style.create_subplots()
    draw_map(axes, convoy.ConvoyModel(convoy.load_scenario("woods")).games[0].map)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3] / 255
    for point, color in ((605, 450), style.MAP_BACKGROUND_COLOR), ((600, 200), style.FOREST_COLOR):
        x, y = axes.transData.transform(point).astype(int)
        assert pixels[y, x] == pytest.approx(to_rgb(color), abs=0.01)


def test_offer_series_has_optimal_thresholds_and_accepted_utility():
    acceptor = {"name": "optimal-stopping", "estimator": "uniform"}
    document = make_negotiation_document(acceptor, rounds=5)
    document["negotiators"]["agent"]["offers"] = "hardliner"
    model = convoy.ConvoyModel(convoy.load_scenario(document))
    rows, events = model.results(), model.games[0].event_log.events
    rounds, thresholds = np.transpose(extract_offer_series(events, "agent").thresholds)
    expected = np.array([0, 0.5, 0.625, 0.6953, 0.7417])[5 - rounds.astype(int)]
    assert thresholds == pytest.approx(expected, abs=1e-4)
    for row in rows.itertuples():
        ((_, utility),) = extract_offer_series(events, row.agent).accepted
        assert utility == pytest.approx(row.utility)


@pytest.mark.parametrize(
    "create_figure", [create_offer_history_figure, create_outcome_space_figure]
)
def test_figure_axes_include_negative_utilities(create_figure, tmp_path):
    for axes in create_figure(run_first_game(make_negative_utility_document(tmp_path))).axes:
        min_utility = min(np.min(line.get_ydata()) for line in axes.lines)
        assert axes.get_ylim()[0] < min_utility < -0.1


def test_save_figure_is_deterministic_and_restores_rc_params(tmp_path):
    expected_grid = mpl.rcParams["axes.grid"]
    for name in "ab":
        figure, (axes,) = style.create_subplots(size=(2, 1))
        axes.plot([0, 1], label=style.escape_label("_$x^$"))
        assert len(axes.legend().texts) == 1
        style.save_figure(figure, tmp_path / f"{name}.v1")
    for suffix in ("png", "pdf"):
        assert len({path.read_bytes() for path in tmp_path.glob(f"?.v1.{suffix}")}) == 1
    assert mpl.rcParams["axes.grid"] == expected_grid
