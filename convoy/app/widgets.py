"""Typed wrappers for the page's Vue components, HTML elements and event handlers."""

from collections.abc import Callable
from typing import Any, Protocol, cast

import solara
from mesa.visualization.utils import force_update


class _Decorator(Protocol):
    def __call__[F: Callable[..., Any]](self, function: F, /) -> F: ...


# Solara's decorators are untyped, and would erase the signatures of the decorated functions.
component = cast(_Decorator, solara.component)
_vue_component = cast(Callable[[str], _Decorator], solara.component_vue)


@_vue_component("canvas.vue")
def SvgCanvas(
    background: str,
    marks: str,
    placeholder: str,
    event_report_size: Callable[[list[int]], None],
    event_report_click: Callable[[list[float]], None],
) -> None: ...


@_vue_component("playback_controls.vue")
def PlaybackControls(
    state: dict[str, Any], event_send_command: Callable[[list[Any]], None]
) -> None: ...


@_vue_component("transcript.vue")
def TranscriptView(html: str, event_send_command: Callable[[list[Any]], None]) -> None: ...


def create_html_element(
    css_class: str, tag: str = "div", text: str | None = None, **attributes: str
) -> Any:
    """Return an HTML element, which is also a context manager. `text` is never parsed as HTML."""
    children = [] if text is None else [text]
    return solara.v.Html(tag=tag, class_=css_class, attributes=attributes, children=children)


def render_raw_html(css_class: str, html: str) -> None:
    solara.HTML(unsafe_innerHTML=html, classes=css_class.split())


def wrap_with_redraw[**P](action: Callable[P, object]) -> Callable[P, None]:
    """Return an event handler that calls `action` and then emits Mesa's update signal."""

    def handle_event(*args: P.args, **kwargs: P.kwargs) -> None:
        action(*args, **kwargs)
        force_update()

    return handle_event
