"""The HTML panels: the transcript, and the table of agent statuses or results."""

from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice
from statistics import fmean
from typing import Any

from convoy.app.svg import render_element, render_text_element
from convoy.app.views.frame import Frame, is_final_event
from convoy.protocol.events import MessageSent, OfferMade, SessionEnded, SessionEvent
from convoy.protocol.game import COMMON_COLUMNS
from convoy.protocol.transcript import format_action, generate_transcript
from convoy.report.plots.data.offers import get_deal
from convoy.report.plots.data.status import STATUS_NEGOTIATING, format_crowd_totals
from convoy.spatial.game import SpatialGame

MAX_LINE_COUNT_PAUSED = 150
#: Lower than when paused, because each frame resends every line and repeats its layout.
MAX_LINE_COUNT_PLAYING = 25
#: By agent kind: the displayed result columns and their headings.
RESULT_COLUMN_HEADINGS = {
    "traveller": {"arrival": "arrival", "solo_arrival": "solo", "utility": "utility"},
    "negotiator": {"offers": "offers", "utility": "payoff"},
}


def render_transcript(frame: Frame, is_playing: bool = False) -> str:
    """Render the latest lines. In a crowd, include only the followed traveller's sessions."""
    if frame.is_crowd:
        events = frame.event_index.get_negotiation_events(frame.plotted_participants[0], frame.step)
        line_count = len(events)
    else:
        events = frame.event_index.events
        line_count = frame.event_index.count_events(frame.step)
    if not line_count:
        return render_text_element("p", "No messages yet.", class_="hint")
    max_line_count = MAX_LINE_COUNT_PLAYING if is_playing else MAX_LINE_COUNT_PAUSED
    omitted_count = max(line_count - max_line_count, 0)
    lines = (_render_transcript_line(frame, event) for event in events[omitted_count:line_count])
    markup = render_element("ol", "".join(lines))
    if not omitted_count:
        return markup
    hint = f"{omitted_count:,} earlier lines: move the slider back, or download the transcript."
    return render_text_element("p", hint, class_="hint") + markup


def _render_transcript_line(frame: Frame, event: SessionEvent) -> str:
    color = frame.get_agent_color(event.agent)
    label = render_text_element("b", event.agent, style=f"color:{color}")
    content = render_element("span", f"{label} {escape(format_action(event, frame.game))}")
    line = render_text_element("time", frame.format_time(event.time)) + content
    return render_element("li", line, class_=_get_css_class(event), data_seek_step=event.step + 1)


def _get_css_class(event: SessionEvent) -> str:
    if isinstance(event, MessageSent):
        return "transmission"
    if isinstance(event, SessionEnded):
        return "quit" if event.deal is None else "exchange"
    return "exchange" if get_deal(event) is None else "accept"


def format_transcript_text(frame: Frame) -> str:
    """Return all transcript lines up to `frame.step` as plain text."""
    lines = islice(generate_transcript(frame.game), frame.event_index.count_events(frame.step))
    return "".join(f"{event.time:>10.6g}  {line}\n" for event, line in lines)


def render_status_table(frame: Frame) -> str:
    """Render each agent's status or, if the game has finished, its result row."""
    if frame.is_finished:
        return _render_results_table(frame)
    if not isinstance(frame.game, SpatialGame):
        rows = []
        for negotiator in frame.plotted_participants:
            events = frame.get_agent_events(negotiator)
            status = "finished" if any(map(is_final_event, events)) else STATUS_NEGOTIATING
            offer_count = sum(isinstance(event, OfferMade) for event in events)
            rows.append((negotiator.label, status, offer_count))
        return _render_table(frame, ["negotiator", "status", "offers sent"], rows)
    if frame.is_crowd:
        status_counts = sorted(Counter(frame.traveller_statuses).items())
        return _render_table(frame, ["status", "travellers"], status_counts)
    labels = (traveller.label for traveller in frame.game.agents)
    return _render_table(
        frame, ["traveller", "status"], zip(labels, frame.traveller_statuses, strict=True)
    )


def _render_results_table(frame: Frame) -> str:
    game = frame.game
    headings = RESULT_COLUMN_HEADINGS[game.kind]
    column_names = COMMON_COLUMNS | game.columns
    records = [dict(zip(column_names, row, strict=True)) for row in game.build_rows()]
    detailed_records = [
        (agent.label, record)
        for agent, record in zip(game.agents, records, strict=True)
        if agent.label in frame.colors_by_label
    ]
    rows = [
        [label, record["outcome"], *map(record.get, headings)] for label, record in detailed_records
    ]
    if frame.is_crowd:
        for outcome in sorted({record["outcome"] for record in records}):
            group = [record for record in records if record["outcome"] == outcome]
            means = (fmean(record[column] for record in group) for column in headings)
            rows.append([f"mean of {len(group):,}", outcome, *means])
    reasons = "; ".join(f"{label}: {record['reason']}" for label, record in detailed_records)
    table = _render_table(frame, [game.kind, "outcome", *headings.values()], rows, class_="results")
    if isinstance(game, SpatialGame) and len(records) > 2:
        totals = f"{format_crowd_totals(game)}."
        table = render_text_element("p", totals, class_="crowd-totals") + table
    return table + render_text_element("p", f"{reasons}.", class_="hint")


def _render_table(
    frame: Frame, headings: list[str], rows: Iterable[Sequence[Any]], **attributes: str
) -> str:
    header_cells = (render_text_element("th", heading) for heading in headings)
    markup = render_element("tr", "".join(header_cells))
    for label, *values in rows:
        color = frame.colors_by_label.get(label, "inherit")
        row_header = render_text_element("th", label, style=f"color:{color}", scope="row")
        cells = (
            render_text_element("td", f"{value:z.2f}" if isinstance(value, float) else value)
            for value in values
        )
        markup += render_element("tr", row_header + "".join(cells))
    return render_element("table", markup, **attributes)
