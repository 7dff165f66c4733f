"""The events that a model emits, and the transcript derived from them."""

from collections import Counter

import pandas as pd
import pytest

import convoy
from convoy.protocol.events import (
    MessageKind,
    MessageSent,
    OfferAnswered,
    OfferMade,
    Response,
    SessionEnded,
    SessionStarted,
    TravellerMoved,
)
from convoy.protocol.transcript import TranscriptFilter, generate_transcript


class EventCollector:
    def __init__(self):
        self.events = []

    def on_event(self, event):
        self.events.append(event)


def collect_events(source, overrides=None, **model_options):
    collector = EventCollector()
    runs = convoy.load_scenario(source, overrides).iter_runs()
    model = convoy.ConvoyModel(runs, observers=[collector], **model_options)
    model.run_model()
    return model, collector.events


def test_observer_receives_exact_event_sequence():
    issue = {"range": [0, 10], "evaluations": {"A": [0, 1], "B": [1, 0]}}
    negotiators = {
        "A": {"offers": "hardliner", "accept": {"name": "constant", "threshold": 0}},
        "B": {"offers": "hardliner", "accept": "never"},
    }
    document = {"turn": 2, "domain": {"issues": {"x": issue}}, "negotiators": negotiators}
    model, events = collect_events(document, record_events=False)
    run = model.results().run[0]
    assert events == [
        SessionStarted(run, 0, 0, "A", "B"),
        OfferMade(run, 0, 0, "A", "B", 10, 1),
        MessageSent(run, 0, 0, "A", "B", "offer", 1, 10, 1, 0),
        OfferAnswered(run, 0, 0, "B", "A", 10, 0, Response.REJECT, None, None),
        OfferMade(run, 1, 2, "B", "A", 0, 1),
        MessageSent(run, 1, 2, "B", "A", "offer", 1, 0, 1, 1),
        OfferAnswered(run, 1, 2, "A", "B", 0, 0, Response.ACCEPT, 0, "its threshold"),
        SessionEnded(run, 1, 2, "A", "B", "accepted", 0),
        MessageSent(run, 1, 2, "A", "B", "accept", 2, 0, 1, 1),
        SessionEnded(run, 1, 2, "B", "A", "partner accepted", 0),
    ]


def test_lossy_channel_emits_lost_and_retransmitted_copies():
    overrides = {"sweep": {}, "repeats": 40, "channel": {"latency": 0.8, "loss": 0.3}}
    model, events = collect_events("radio", overrides, step_to_arrival=False)
    copies = [event for event in events if isinstance(event, MessageSent)]
    lost_copies = [copy for copy in copies if copy.arrival_step is None]
    assert len(lost_copies) / len(copies) == pytest.approx(0.3, abs=0.03)
    assert {copy.arrival_step - copy.step for copy in copies if copy not in lost_copies} == {2}
    attempt_counts = Counter()
    for copy in copies:
        attempt_counts[copy.run, copy.agent, copy.sequence_number] += 1
        assert copy.attempt == attempt_counts[copy.run, copy.agent, copy.sequence_number]
    listed_events = {event for game in model.games for event, _ in generate_transcript(game)}
    # The latency is constant, so no copy after the first successful one can arrive earlier.
    delivered_links, redundant_count = set(), 0
    for copy in copies:
        link = copy.run, copy.agent
        is_redundant = copy.kind != "offer" and link in delivered_links
        redundant_count += is_redundant
        is_resent_or_lost = copy.attempt > 1 or copy.arrival_step is None
        assert (copy in listed_events) == (is_resent_or_lost and not is_redundant)
        if copy.kind != "offer" and copy.arrival_step is not None:
            delivered_links.add(link)
    assert redundant_count > 40


def test_transcript_filter_keeps_final_copy_that_overtakes_an_earlier_one():
    copies = [
        MessageSent("run", step, step, "A", "B", MessageKind.QUIT, 1, None, step + 1, arrival_step)
        for step, arrival_step in enumerate([None, 9, None, 5, 5, 8])
    ]
    listed_events = filter(TranscriptFilter().accepts_event, copies)
    assert [copy.attempt for copy in listed_events] == [1, 2, 4]


def test_movement_events_match_recorded_trajectory():
    model, events = collect_events("forest", {"sweep": {}})
    (game,) = model.games
    travellers = {traveller.label: traveller for traveller in game.agents}
    moves = [event for event in events if isinstance(event, TravellerMoved)]
    assert len(moves) == 2 * 30
    for move in moves:
        assert move.time == pytest.approx((move.step + 1) * 0.4)
        assert game.get_position(travellers[move.agent], move.time) == move.position


@pytest.mark.parametrize("record_events", [False, True])
@pytest.mark.parametrize("step_to_arrival", [False, True])
def test_recording_and_stepping_to_arrival_are_independent(record_events, step_to_arrival):
    scenario = convoy.load_scenario("forest", {"sweep": {}})
    model = convoy.ConvoyModel(
        scenario, record_events=record_events, step_to_arrival=step_to_arrival
    )
    rows = model.results()
    pd.testing.assert_frame_equal(rows, convoy.ConvoyModel(scenario).results(), check_exact=True)
    assert (model.games[0].event_log is not None) == record_events
    assert (model.games[0].time >= rows.arrival.max()) == step_to_arrival


def test_observer_exception_gives_error_rows():
    class FailingObserver:
        def on_event(self, event):
            if isinstance(event, OfferMade):
                raise RuntimeError("observer failed")

    model = convoy.ConvoyModel(convoy.load_scenario("forest"), observers=[FailingObserver()])
    assert model.results().error.str.contains("observer failed").all()
