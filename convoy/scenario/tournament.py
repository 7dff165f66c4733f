"""The `[tournament]` table: a sweep over all ordered pairs of entrants."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import filterfalse
from typing import Any

from pydantic import Field

from convoy.scenario.sweep import expand_sweep
from convoy.scenario.validation import Boolean, SchemaError, SchemaModel, validate_schema
from convoy.settings.errors import InputError, format_suggestion

#: Prefix + agent name is the sweep key and result column that hold the agent's entrant.
ROLE_KEY_PREFIX = "tournament.roles."
_AGENT_SECTIONS = ("travellers", "negotiators")


class TournamentSchema(SchemaModel):
    #: Entrant name -> the keys to set in the table of the agent to which the entrant is assigned.
    entrants: dict[str, dict[str, Any]]
    #: Agent -> entrant. A role listed here is not swept.
    roles: dict[str, str] = Field(default_factory=dict)
    #: Whether each entrant also plays against itself.
    self_play: Boolean = True


def build_tournament_sweep(document: dict[str, Any]) -> dict[str, list[Any]]:
    """Return the sweep entries of the tournament: each unassigned role's list of entrants."""
    if "tournament" not in document:
        return {}
    table, _, agents = _parse_tournament(document)
    for key in document.get("sweep", {}):
        if key == "tournament.self_play":
            raise InputError(f"sweep.{key}: the key cannot be swept; set the key outside [sweep]")
        if key.partition(".")[0] in _AGENT_SECTIONS and key.count(".") < 2:
            raise InputError(
                f"sweep.{key}: the key would replace the entrants; sweep its nested keys"
            )
    return {
        ROLE_KEY_PREFIX + name: list(table.entrants) for name in agents if name not in table.roles
    }


def generate_sweep_combinations(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the dotted keys and values of each sweep point, including its entrants."""
    combinations = expand_sweep(build_tournament_sweep(document) | document.get("sweep", {}))
    if "tournament" not in document or document["tournament"].get("self_play", True):
        return combinations
    table, _, agents = _parse_tournament(document)

    def is_self_play(values: dict[str, Any]) -> bool:
        first, second = (
            values.get(ROLE_KEY_PREFIX + name, table.roles.get(name)) for name in agents
        )
        return bool(first == second)

    return filterfalse(is_self_play, combinations)


@contextmanager
def assign_roles(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a sweep point's `document` with each entrant's keys merged into its agent's table.

    A `SchemaError` in an entrant's key is re-raised with the path `tournament.entrants.NAME`.
    """
    if "tournament" not in document:
        yield document
        return
    table, section, agents = _parse_tournament(document)
    assigned_agents = {
        name: agent_table | _get_entrant_keys(table, section, name, agent_table)
        for name, agent_table in agents.items()
    }
    try:
        yield document | {section: assigned_agents}
    except SchemaError as error:
        error_section, agent, key = (*error.path, "", "", "")[:3]
        if (
            error_section == section
            and agent in assigned_agents
            and key in table.entrants[table.roles[agent]]
        ):
            path = ["tournament", "entrants", table.roles[agent], *error.path[2:]]
            raise SchemaError(path, error.reason) from None
        raise


def _parse_tournament(
    document: dict[str, Any],
) -> tuple[TournamentSchema, str, dict[str, dict[str, Any]]]:
    try:
        table = validate_schema(TournamentSchema, document["tournament"])
    except SchemaError as error:
        raise SchemaError(["tournament", *error.path], error.reason) from None
    if len(table.entrants) < 2:
        raise InputError('tournament.entrants: give two or more, as NAME = { offers = "…" }')
    sections = [section for section in _AGENT_SECTIONS if section in document]
    agents = document[sections[0]] if len(sections) == 1 else None
    if not isinstance(agents, dict) or [type(agent_table) for agent_table in agents.values()] != [
        dict,
        dict,
    ]:
        raise InputError(
            "tournament: expected two roles and no other agents; give two [negotiators.NAME] "
            "tables, which may be empty, or two [travellers.NAME] tables"
        )
    for name in agents:
        if "." in name:
            raise InputError(
                f"{sections[0]}: the role '{name}' has a dot in its name; rename the agent"
            )
    for name in table.roles.keys() - agents.keys():
        raise InputError(
            f"{ROLE_KEY_PREFIX}{name}: there is no such agent; {format_suggestion(name, agents)}"
        )
    return table, sections[0], agents


def _get_entrant_keys(
    table: TournamentSchema, section: str, role: str, agent_table: dict[str, Any]
) -> dict[str, Any]:
    name = table.roles[role]
    if name not in table.entrants:
        hint = format_suggestion(name, table.entrants)
        raise InputError(f"{ROLE_KEY_PREFIX}{role}: there is no entrant '{name}'; {hint}")
    for key in sorted(agent_table.keys() & table.entrants[name].keys()):
        raise InputError(
            f"{section}.{role}.{key}: the entrant '{name}' also sets this key; remove either value"
        )
    return table.entrants[name]
