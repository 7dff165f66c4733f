"""The markup of the map, the charts and the transcript."""

import re
from xml.etree import ElementTree

import pytest

from convoy.app.views import charts, map_view, text_panels
from convoy.app.views.frame import Frame
from convoy.protocol.events import MessageSent
from convoy.report.plots.style import DEAL_COLOR
from tests.app.playback import (
    BILATERAL_DOCUMENT,
    CROWD_DOCUMENT,
    PAIR_DOCUMENT,
    PANEL_SIZE,
    advance_until_idle,
    create_session,
    record_run,
)
from tests.support.negative_domain import make_negative_utility_document


def find_elements(markup, css_class):
    return ElementTree.fromstring(f"<root>{markup}</root>").findall(f".//*[@class='{css_class}']")


def find_pixels(markup, css_class):
    """Return the start pixel of each subpath of the elements with `css_class`."""
    path_data = "".join(element.get("d", "") for element in find_elements(markup, css_class))
    return [(float(x), float(y)) for x, y in re.findall(r"M(-?[\d.]+) (-?[\d.]+)", path_data)]


def render_map_marks(recorder, step):
    return map_view.render_map(Frame(recorder, step, recorder.spatial_game), PANEL_SIZE).marks


def get_last_frame(recorder):
    return Frame(recorder, recorder.step_count, recorder.model.games[0])


def test_map_draws_selected_particles_and_merges_convoy_markers():
    recorder = record_run(PAIR_DOCUMENT)
    ((particles, opponent),) = recorder.snapshots[3].particle_snapshots
    assert opponent.label == "B"
    marks = render_map_marks(recorder, 3)
    cluster_size = (particles.cluster_labels == particles.selected_cluster).sum()
    assert 0 < len(find_pixels(marks, "particles selected")) <= cluster_size
    assert len(find_pixels(marks, "traveller")) == 2
    convoy_step = round(opponent.deal.join_time) + 20
    marks = render_map_marks(recorder, convoy_step)
    assert len(find_pixels(marks, "traveller")) == 1
    assert {leg.get("stroke") for leg in find_elements(marks, "convoy-leg")} == {DEAL_COLOR}
    frame = Frame(recorder, convoy_step, recorder.spatial_game)
    assert frame.traveller_statuses == ["in convoy"] * 2


def test_map_moves_message_from_sender_to_receiver():
    recorder = record_run(PAIR_DOCUMENT | {"channel": {"latency": 4}})
    message_y = [
        find_pixels(render_map_marks(recorder, step), "message")[0][1] for step in (1, 2, 3, 4)
    ]
    (_, sender_y), (_, receiver_y) = find_pixels(render_map_marks(recorder, 1), "traveller")
    assert sender_y > message_y[0] > message_y[1] > message_y[2] > message_y[3] > receiver_y


def test_map_and_transcript_show_each_lost_or_resent_message():
    recorder = record_run(PAIR_DOCUMENT | {"channel": {"latency": 2, "loss": 0.5}})
    events = recorder.spatial_game.event_log.events
    transmissions = [event for event in events if isinstance(event, MessageSent)]
    loss_steps = [event.step for event in transmissions if event.arrival_step is None]
    resend_count = sum(event.attempt > 1 for event in transmissions)
    assert loss_steps
    assert resend_count > 0
    for step in range(max(loss_steps) + 2):
        lost_markers = find_pixels(render_map_marks(recorder, step + 1), "lost-message")
        assert len(lost_markers) == loss_steps.count(step)
    transcript = text_panels.format_transcript_text(get_last_frame(recorder))
    offers = [event for event in transmissions if event.kind == "offer"]
    lost_count = sum(event.arrival_step is None for event in offers)
    assert len(re.findall(r"offer message.*: lost\n", transcript)) == lost_count > 0
    assert transcript.count(" resends its offer ") == sum(event.attempt > 1 for event in offers)
    assert transcript.count(" resends ") < resend_count
    shown_count = text_panels.render_transcript(get_last_frame(recorder)).count("<li")
    assert shown_count == min(len(transcript.splitlines()), text_panels.MAX_LINE_COUNT_PAUSED)


def test_responder_is_negotiating_before_first_offer_arrives():
    recorder = record_run(PAIR_DOCUMENT | {"channel": {"latency": 4}})
    for step in range(6):
        frame = Frame(recorder, step, recorder.spatial_game)
        assert frame.traveller_statuses == ["negotiating"] * 2


def test_crowd_statuses_match_sessions_at_every_step():
    recorder = create_session(CROWD_DOCUMENT).recorder
    for step in range(60):
        statuses = Frame(recorder, step, recorder.spatial_game).traveller_statuses
        expected = [traveller.is_negotiating for traveller in recorder.travellers]
        assert [status == "negotiating" for status in statuses] == expected
        recorder.record_step()


def test_status_table_reports_total_saving_and_negative_saving_count():
    recorder = record_run(CROWD_DOCUMENT)
    savings = recorder.model.results().saving
    markup = text_panels.render_status_table(get_last_frame(recorder))
    (totals,) = find_elements(markup, "crowd-totals")
    total, negative_saving_count = re.match(
        r"Total saving (\S+); (\d+) of 21 ", totals.text
    ).groups()
    assert float(total.replace(",", "")) == pytest.approx(savings.sum(), rel=0.01)
    assert int(negative_saving_count) == (savings < 0).sum()


def test_follow_traveller_keeps_step_and_filters_transcript():
    session = create_session(CROWD_DOCUMENT)
    session.seek_to_step(30)
    advance_until_idle(session)
    session.follow_traveller(7)
    advance_until_idle(session)
    recorder = session.recorder
    traveller, frame = recorder.followed_traveller, Frame(recorder, 30, recorder.spatial_game)
    assert (session.step, traveller.member) == (30, 7)
    pixel = find_pixels(render_map_marks(recorder, 30), "traveller")[0]
    assert map_view.find_nearest_traveller(frame, PANEL_SIZE, *pixel) == 7
    expected = [
        event
        for event in frame.event_index.events
        if traveller.label in (event.agent, event.partner)
    ]
    assert frame.event_index.get_negotiation_events(traveller, 30) == expected != []


def test_transcript_is_truncated_on_page_and_complete_in_download():
    negotiators = {"a": {"accept": "never"}, "b": {"accept": "never"}}
    frame = get_last_frame(record_run(BILATERAL_DOCUMENT | {"negotiators": negotiators}))
    assert text_panels.render_transcript(frame).count("<li") == text_panels.MAX_LINE_COUNT_PAUSED
    assert len(text_panels.format_transcript_text(frame).splitlines()) == 402


def test_chart_axes_include_negative_utilities(tmp_path):
    frame = get_last_frame(record_run(make_negative_utility_document(tmp_path)))
    offer_chart = charts.render_negotiator_offers(frame, PANEL_SIZE, 0)
    assert len(find_pixels(offer_chart.marks, "received")) == 5
    for content in offer_chart, charts.render_outcome_space(frame, PANEL_SIZE):
        assert find_elements(content.background, "y-tick")[0].text.startswith("−")


@pytest.mark.parametrize(("reservation", "expected"), [(0, "Nash"), (0.99, "Nash: no agreement")])
def test_outcome_space_labels_disagreement_point(reservation, expected):
    negotiators = {name: {"reservation": reservation} for name in "ab"}
    recorder = record_run({"domain": {"pie": True}, "rounds": 3, "negotiators": negotiators})
    legend = charts.render_outcome_space(get_last_frame(recorder), PANEL_SIZE).legend
    assert f">{expected}<" in legend
