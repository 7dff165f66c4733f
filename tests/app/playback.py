"""Scenario documents and playback helpers for the tests that run without a browser."""

import convoy
from convoy.app.scenario_editor import EditableScenario
from convoy.app.session import PlaybackSession
from convoy.app.svg import PixelSize

PANEL_SIZE = PixelSize(600, 400)
#: An agent name that must be escaped in markup.
HTML_NAME = '<script>&"'
FOREST_OBSTACLE = {"terrain": "forest", "polygon": [[200, 25], [400, 25], [400, 375], [200, 375]]}
PAIR_DOCUMENT = {
    "turn": 1,
    "map": {"size": [600, 400], "obstacles": [FOREST_OBSTACLE]},
    "travellers": {
        HTML_NAME: {"source": [90, 130], "destination": [510, 170], "offers": "pf"},
        "B": {"source": [70, 280], "destination": [520, 260], "offers": "uc", "selfishness": 0.5},
    },
}
BILATERAL_DOCUMENT = {
    "domain": {"generate": {"size": 300}},
    "negotiators": {HTML_NAME: {}, "seller": {"offers": "linear"}},
}
LOSSY_CHANNEL = {"channel": {"latency": 2, "jitter": 1, "loss": 0.2}}
CROWD_TRAVELLERS = {
    "source": {"x": [20, 180], "y": [50, 350]},
    "destination": [500, 200],
    "count": 21,
    "offers": "uc",
    "selfishness": 0.7,
}
CROWD_DOCUMENT = PAIR_DOCUMENT | LOSSY_CHANNEL | {"travellers": {HTML_NAME: CROWD_TRAVELLERS}}


def create_session(document):
    editable = EditableScenario.from_scenario(convoy.load_scenario(document), None)
    return PlaybackSession({"test": lambda: editable})


def advance_until_idle(session):
    while session.is_advancing:
        session.advance_frame()


def record_run(document):
    """Return the recorder of the first run of `document`, after its last step."""
    session = create_session(document)
    session.seek_to_end()
    advance_until_idle(session)
    return session.recorder
