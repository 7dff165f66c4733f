"""The sidebar: the scenario selector, the settings form, and the restore and download buttons."""

from collections.abc import Callable
from functools import partial
from typing import Any

import solara
from mesa.visualization.solara_viz import UserInputs

from convoy.app.form_fields import PARAMETER_SYMBOLS, FormField, build_form_sections
from convoy.app.scenario_editor import STRATEGY_KEY_DEPTH, EditableScenario, export_scenario_toml
from convoy.app.session import PlaybackSession
from convoy.app.widgets import component, create_html_element, wrap_with_redraw
from convoy.scenario.tournament import ROLE_KEY_PREFIX

EDITED_POINT_LABEL = "edited below"
MAX_LISTED_POINT_COUNT = 1000


@component
def Sidebar(
    session: PlaybackSession, scenario_name: str, editable: EditableScenario | None, is_valid: bool
) -> None:
    """The sidebar. Its arguments are constant during playback, so Solara skips its rendering."""
    with create_html_element("sidebar", "aside"):
        with create_html_element("fields"):
            selector = FormField(("scenario",), "scenario", scenario_name, "", (*session.catalog,))
            render_field(selector, session.select_scenario, "wide")
            if editable is not None and len(editable.scenario.points) > 1:
                _render_sweep_point_selector(session, editable)
        with create_html_element("settings"):
            for heading, fields in build_form_sections(editable) if editable else ():
                with create_html_element("fields", "section").key(f"{scenario_name} {heading}"):
                    create_html_element("", "h2", heading)
                    for field in fields:
                        on_change = partial(session.edit_setting, field.key_path)
                        render_field(field, on_change, _get_field_css_class(field, fields))
        with create_html_element("actions"):
            with create_html_element("", title="Discard all edits and reload the scenario file"):
                restore_scenario = wrap_with_redraw(partial(session.select_scenario, scenario_name))
                solara.Button("Restore", on_click=lambda: restore_scenario(), outlined=True)
            if editable is not None and is_valid:
                with solara.FileDownload(lambda: export_scenario_toml(editable), "scenario.toml"):
                    solara.Button("Download scenario", icon_name="mdi-download", outlined=True)


def _get_field_css_class(field: FormField, section_fields: list[FormField]) -> str:
    """Return the class that assigns a strategy with parameters, or a parameter, to its column."""
    if len(field.key_path) > STRATEGY_KEY_DEPTH + 1:  # a field of a nested component
        return "parameter"
    table_keys = [
        sibling.key_path[-1]
        for sibling in section_fields
        if sibling.key_path[: len(field.key_path) - 1] == field.key_path[:-1]
        and len(field.key_path) > STRATEGY_KEY_DEPTH
    ]
    if "name" not in table_keys or len(table_keys) == 1:
        return ""
    return "strategy" if field.key_path[-1] == "name" else "parameter"


def _render_sweep_point_selector(session: PlaybackSession, editable: EditableScenario) -> None:
    points, selected_index = editable.scenario.points, editable.point_index
    labels_by_index = {
        index: ", ".join(
            f"{_abbreviate_sweep_key(key)} {value}" for key, value in points[index].labels.items()
        )
        for index in sorted({*range(min(len(points), MAX_LISTED_POINT_COUNT)), selected_index})
    }
    indices_by_label = {label: index for index, label in labels_by_index.items()}
    is_edited = editable.document != editable.select_sweep_point(selected_index).document
    selected_label = EDITED_POINT_LABEL if is_edited else labels_by_index[selected_index]
    choices = tuple(dict.fromkeys([*indices_by_label, selected_label]))
    field = FormField(("sweep",), "sweep point", selected_label, selected_label, choices)
    render_field(field, lambda label: session.select_sweep_point(indices_by_label[label]), "wide")


def _abbreviate_sweep_key(key: str) -> str:
    key = key.removeprefix(ROLE_KEY_PREFIX).split(".", 1)[-1].replace(".", " ")
    for name, symbol in PARAMETER_SYMBOLS.items():
        key = key.replace(name, symbol)
    return key


def render_field(field: FormField, on_change: Callable[..., Any], css_class: str = "") -> None:
    """Render `field`, and call `on_change` with its parsed value whenever that changes."""
    key = ".".join(field.key_path)

    def handle_input(_key: str, raw_value: object) -> None:
        if (value := field.parse_input(raw_value)) != field.value:
            on_change(value)

    with create_html_element(css_class, title=field.tooltip, **{"data-key": key}).key(key):
        UserInputs({key: field.to_input_spec()}, on_change=wrap_with_redraw(handle_input))
