"""Playback sessions and the run recorder."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

import convoy
from convoy.app.recorder import RunRecorder
from convoy.app.views import charts, map_view, text_panels
from convoy.app.views.frame import Frame
from convoy.bilateral.components import NegotiatorAccept
from convoy.model import ConvoyModel
from convoy.settings.components import COMPONENT_REGISTRY
from tests.app.playback import (
    BILATERAL_DOCUMENT,
    CROWD_DOCUMENT,
    HTML_NAME,
    LOSSY_CHANNEL,
    PAIR_DOCUMENT,
    PANEL_SIZE,
    advance_until_idle,
    create_session,
    record_run,
)


def render_all_panels(recorder, step):
    panels = []
    for game in recorder.model.games:
        frame = Frame(recorder, step, game)
        if game is recorder.spatial_game:
            renderers = map_view.render_map, charts.render_offer_pool
            render_offers = charts.render_traveller_offers
        else:
            renderers, render_offers = (
                [charts.render_outcome_space],
                charts.render_negotiator_offers,
            )
        panels += ("".join(render_panel(frame, PANEL_SIZE)) for render_panel in renderers)
        panels += ("".join(render_offers(frame, PANEL_SIZE, index)) for index in (0, 1))
        panels += text_panels.render_transcript(frame), text_panels.render_status_table(frame)
    return panels


@pytest.mark.parametrize(
    "document",
    [
        pytest.param(PAIR_DOCUMENT, id="pair"),
        pytest.param(PAIR_DOCUMENT | BILATERAL_DOCUMENT | LOSSY_CHANNEL, id="both-games-lossy"),
        pytest.param(BILATERAL_DOCUMENT, id="bilateral"),
        pytest.param(CROWD_DOCUMENT, id="crowd"),
    ],
)
def test_rendering_preserves_results_and_is_repeatable_for_past_steps(document):
    session, panels_by_step = create_session(document), {}
    for step in (*range(25), *range(25, 800, 45)):
        session.seek_to_step(step)
        advance_until_idle(session)
        panels_by_step[session.step] = render_all_panels(session.recorder, session.step)
    assert session.is_at_end
    scenario = convoy.load_scenario(document)
    expected_rows = ConvoyModel(scenario, record_events=False, step_to_arrival=False).results()
    assert session.recorder.model.results().equals(expected_rows)
    for step, panels in panels_by_step.items():
        assert render_all_panels(session.recorder, step) == panels
        for markup in panels:
            assert ElementTree.fromstring(f"<root>{markup}</root>").find(".//script") is None
            assert not re.search(r'd="[^"]*(nan|inf)', markup)


def test_pool_histogram_counts_individually_and_jointly_rational_offers():
    recorder = create_session(PAIR_DOCUMENT).recorder
    state, partner_state = (traveller.me for traveller in recorder.travellers)
    histogram = recorder.snapshots[0].pool_histogram
    individual_count, joint_count = histogram.individual_counts.sum(), histogram.joint_counts.sum()
    assert individual_count == len(state.pool.utilities())
    assert 0 < joint_count == len(state.pool.utilities(partner_state)) < individual_count


def test_followed_index_resets_when_traveller_count_decreases():
    session = create_session(CROWD_DOCUMENT)
    session.follow_traveller(20)
    session.edit_setting(("travellers", HTML_NAME, "count"), 4)
    assert session.recorder.followed_traveller.member == 0


def test_invalid_setting_clears_recorder_until_corrected():
    session = create_session(BILATERAL_DOCUMENT)
    session.seek_to_end()
    advance_until_idle(session)
    session.edit_setting(("rounds",), 0)
    session.start_playback()
    assert (session.recorder, session.is_advancing) == (None, False)
    assert "rounds: 0 is not allowed" in session.error_message
    session.edit_setting(("rounds",), 5)
    assert (session.error_message, session.step) == (None, 0)
    assert session.recorder.negotiation_game.settings.rounds == 5


def test_forecast_error_is_reported_and_run_continues(monkeypatch):
    class FailingForecast(NegotiatorAccept):
        def accepts(self, me, offer):
            return len(me.received) == 3

        def get_forecast_ranges(self, me):
            raise KeyError("band")

    monkeypatch.setitem(COMPONENT_REGISTRY[FailingForecast.role], "failing", FailingForecast)
    negotiators = {"a": {"accept": "never"}, "b": {"accept": "failing"}}
    recorder = record_run(BILATERAL_DOCUMENT | {"negotiators": negotiators})
    assert recorder.forecast_error == "The forecast of b failed: KeyError('band')"
    assert recorder.model.results().outcome.tolist() == ["deal", "deal"]


def test_interleaved_sessions_isolate_negmas_random_state():
    pytest.importorskip("negmas")
    offers = {"name": "negmas", "negotiator": "RandomNegotiator"}
    negotiators = {"a": {"accept": "never"}, "b": {"offers": offers, "accept": "never"}}
    document = BILATERAL_DOCUMENT | {"rounds": 10, "negotiators": negotiators}
    expected = record_run(document)
    expected_offers = list(expected.negotiation_game.agents[1].me.sent)
    assert len(set(expected_offers)) > 1
    recorders = [create_session(document).recorder for _ in range(2)]
    for _ in range(expected.step_count):
        for recorder in recorders:
            recorder.record_step()
    for recorder in recorders:
        assert list(recorder.negotiation_game.agents[1].me.sent) == expected_offers


@pytest.mark.parametrize("name", ["radio", "demo"])
def test_frame_positions_match_model_space_at_every_step(name):
    run = next(convoy.load_scenario(name).iter_runs())
    recorder, model = RunRecorder(run), ConvoyModel([run])
    while model.running:
        assert recorder.is_running
        model.step()
        recorder.record_step()
        positions = Frame(recorder, recorder.step_count, recorder.spatial_game).traveller_positions
        assert np.allclose(positions, model.space.agent_positions)
    assert not recorder.is_running
