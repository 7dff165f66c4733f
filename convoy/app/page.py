"""The Solara page. Each tab has its own `PlaybackSession`, and redraws on Mesa's update signal."""

from collections.abc import Callable
from functools import partial
from typing import Any

import solara
from mesa.visualization.utils import update_counter

from convoy.app.form_fields import FormField
from convoy.app.recorder import EventIndex, RunRecorder
from convoy.app.scenario_editor import ScenarioCatalog
from convoy.app.session import PLAYBACK_SPEEDS, PlaybackSession
from convoy.app.sidebar import Sidebar, render_field
from convoy.app.svg import PixelSize, truncate_label
from convoy.app.views import charts, map_view, text_panels
from convoy.app.views.frame import Frame, PanelContent
from convoy.app.widgets import (
    PlaybackControls,
    SvgCanvas,
    TranscriptView,
    component,
    create_html_element,
    render_raw_html,
    wrap_with_redraw,
)

#: Filled by `create_asgi_app`. Solara imports this module by name and passes no arguments.
SCENARIO_CATALOG: ScenarioCatalog = {}
MAX_LISTED_TRAVELLER_COUNT = 1000


@component
def Layout(children: list[Any]) -> None:
    solara.Div(children=children)


@component
def Page() -> None:
    session: PlaybackSession = solara.use_memo(lambda: PlaybackSession(SCENARIO_CATALOG), [])
    update_count = update_counter.get()
    frame = _get_current_frame(session)
    with create_html_element("convoy"):
        with create_html_element("brand", "header"):
            create_html_element("", "h1", "convoy")
            create_html_element("", "span", "negotiation in physical time")
        is_valid = session.error_message is None
        Sidebar(session, session.scenario_name, session.editable_scenario, is_valid)
        with create_html_element("toolbar", "nav"):
            PlaybackControls(
                state=_build_playback_state(session, frame, update_count),
                event_send_command=partial(_handle_playback_command, session),
            )
            if frame is not None:
                _render_view_selectors(session, frame)
        with create_html_element("content", "main"):
            for message in _get_error_messages(session, frame):
                create_html_element("error-message", "pre", message, role="alert")
            if frame is not None and len(frame.game.agents) > 1:
                _render_panels(session, frame)


def _get_current_frame(session: PlaybackSession) -> Frame | None:
    if (recorder := session.recorder) is None:
        return None
    game = recorder.model.games[-1 if session.view_name == "bilateral" else 0]
    return Frame(recorder, session.step, game)


def _build_playback_state(
    session: PlaybackSession, frame: Frame | None, update_count: int
) -> dict[str, Any]:
    """Return the `state` property of playback_controls.vue."""
    return {
        # Changes on every command, so the client also receives a response to a no-op.
        "updateCount": update_count,
        "hasRun": frame is not None,
        "step": session.step,
        "stepCount": frame.recorder.step_count if frame else 0,
        "timeLabel": f"step {frame.step:,} · time {frame.format_time(frame.time)}" if frame else "",
        "isAtEnd": session.is_at_end,
        "isAdvancing": session.is_advancing,
        "frameSeconds": session.frame_seconds,
        "speed": session.speed,
        "speeds": list(PLAYBACK_SPEEDS),
    }


@wrap_with_redraw
def _handle_playback_command(session: PlaybackSession, command: list[Any]) -> None:
    handlers: dict[str, Callable[..., None]] = {
        "reset": session.restart_run,
        "step_back": lambda: session.seek_to_step(session.step - 1),
        "step_forward": lambda: session.seek_to_step(session.step + 1),
        "seek": session.seek_to_step,
        "play": session.start_playback,
        "pause": session.pause_playback,
        "seek_to_end": session.seek_to_end,
        "advance_frame": session.advance_frame,
        "set_speed": partial(setattr, session, "speed"),
    }
    name, *arguments = command
    handlers[name](*arguments)


def _get_error_messages(session: PlaybackSession, frame: Frame | None) -> list[str]:
    if frame is None:
        return [f"The settings are invalid.\n{session.error_message}"]
    traceback = frame.game.error
    run_error = traceback and f"The run failed: {traceback.splitlines()[-1]}\n\n{traceback}"
    return [message for message in (run_error, frame.recorder.forecast_error) if message]


def _render_view_selectors(session: PlaybackSession, frame: Frame) -> None:
    if len(frame.recorder.model.games) > 1:
        field = FormField(("view",), "view", session.view_name, choices=("convoy", "bilateral"))
        render_field(field, partial(setattr, session, "view_name"))
    traveller = frame.recorder.followed_traveller
    if traveller is not None and frame.game is frame.recorder.spatial_game:
        TravellerSelector(session, frame.recorder, traveller.label)


@component
def TravellerSelector(session: PlaybackSession, recorder: RunRecorder, followed_label: str) -> None:
    labels = list(recorder.travellers_by_label)
    choices = tuple(dict.fromkeys([*labels[:MAX_LISTED_TRAVELLER_COUNT], followed_label]))
    tooltip = "Select a traveller here, or click one on the map"
    field = FormField(("follow",), "follow", followed_label, tooltip, choices)
    render_field(field, lambda label: session.follow_traveller(labels.index(label)))


def _render_panels(session: PlaybackSession, frame: Frame) -> None:
    labels = [truncate_label(agent.label) for agent in frame.plotted_participants] + ["the partner"]

    @wrap_with_redraw
    def follow_nearest_traveller(size: PixelSize, pixel_x: float, pixel_y: float) -> None:
        session.follow_traveller(map_view.find_nearest_traveller(frame, size, pixel_x, pixel_y))

    with create_html_element(f"views {frame.game.kind}").key(frame.game.kind):
        if frame.game.kind == "traveller":
            PlotPanel("map", "Map", partial(map_view.render_map, frame), follow_nearest_traveller)
            traveller = frame.recorder.followed_traveller
            title_suffix = f" of {truncate_label(traveller.label)}" if traveller else ""
            PlotPanel("pool", f"Offer pool{title_suffix}", partial(charts.render_offer_pool, frame))
            render_offers = charts.render_traveller_offers
        else:
            PlotPanel("map", "Outcome space", partial(charts.render_outcome_space, frame))
            render_offers = charts.render_negotiator_offers
        for index, grid_area in enumerate(("first", "second")):
            render_plot = partial(render_offers, frame, participant_index=index)
            PlotPanel(grid_area, f"Utility of offers to {labels[index]}", render_plot)
        with create_html_element("panel transcript", "section"):
            title = f"Transcript of {labels[0]}" if frame.is_crowd else "Transcript"
            create_html_element("", "h2", title)
            # Constant during playback, so that the button is not rendered again in each frame.
            line_count = 0 if session.is_advancing else frame.event_index.count_events(frame.step)
            TranscriptDownload(session, frame.event_index, line_count)
            TranscriptView(
                html=text_panels.render_transcript(frame, session.is_advancing),
                event_send_command=partial(_handle_playback_command, session),
            )
        with create_html_element("panel status", "section"):
            create_html_element("", "h2", "Results" if frame.is_finished else "Status")
            table = "" if frame.game.error else text_panels.render_status_table(frame)
            render_raw_html("scroll", table)


@component
def TranscriptDownload(session: PlaybackSession, event_index: EventIndex, line_count: int) -> None:
    """A download button. A change of `event_index` or `line_count` clears Solara's cached file."""

    def format_transcript() -> str:
        frame = _get_current_frame(session)
        return text_panels.format_transcript_text(frame) if frame else ""

    with create_html_element("download"), solara.FileDownload(format_transcript, "transcript.txt"):
        solara.Button("Download", icon_name="mdi-download", text=True, x_small=True)


@component
def PlotPanel(
    grid_area: str,
    title: str,
    render_plot: Callable[[PixelSize], PanelContent],
    on_click: Callable[[PixelSize, float, float], None] | None = None,
) -> None:
    size, set_size = solara.use_state(None)
    content = render_plot(size) if size else PanelContent()
    with create_html_element(f"panel {grid_area}", "section", **{"aria-label": title}):
        create_html_element("", "h2", title)
        SvgCanvas(
            background=content.background,
            marks=content.marks,
            placeholder=content.placeholder,
            event_report_size=lambda dimensions: set_size(PixelSize(*dimensions)),
            event_report_click=lambda pixel: on_click(size, *pixel) if on_click and size else None,
        )
        render_raw_html("legend", content.legend)
