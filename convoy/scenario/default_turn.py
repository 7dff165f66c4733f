"""The default `turn` of a sweep, which comes from the scenario before the sweep is applied.

A turn that followed the swept values would confound them with the negotiation's clock. A turn
derived from the sweep's lists would change the existing runs when the list is extended.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from convoy.scenario.input_files import InputFiles
from convoy.scenario.schema.map import MapSchema
from convoy.scenario.schema.travellers import TravellerSchema, TurnBasis, measure_span
from convoy.scenario.validation import PositiveNumber, SchemaModel, validate_schema
from convoy.settings.errors import InputError

_ENDPOINT_KEYS = ("source", "destination")


class _SpeedSchema(SchemaModel):
    speed: PositiveNumber = TravellerSchema.model_fields["speed"].default


def compute_turn_basis(
    document: dict[str, Any], swept_paths: list[list[str]], files: InputFiles
) -> TurnBasis:
    """Return the speed and the span of the unswept `document`.

    The sweep replaces values before they are validated, so `document` may be incomplete or
    invalid. Such a speed counts as the default, and such a span is left to each sweep point.
    """
    if not swept_paths:
        return TurnBasis()
    travellers = list(_iterate_travellers(document))
    speed = max(map(_get_speed, travellers or [{}]))
    span = None
    if travellers and any(map(_affects_span, swept_paths)):
        with suppress(InputError):
            tables = [
                validate_schema(
                    TravellerSchema, {key: traveller.get(key) for key in _ENDPOINT_KEYS}
                )
                for traveller in travellers
            ]
            span = measure_span(validate_schema(MapSchema, document.get("map")), tables, files)
    return TurnBasis(speed, span)


def _iterate_travellers(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield each traveller's table, once for every tournament entrant that can fill that role."""
    tournament = _get_table(document, "tournament")
    entrants, fixed_roles = _get_table(tournament, "entrants"), _get_table(tournament, "roles")
    travellers = _get_table(document, "travellers")
    for name in travellers:
        eligible_entrants = [
            entrant for entrant in entrants if fixed_roles.get(name, entrant) == entrant
        ]
        for entrant_keys in [_get_table(entrants, entrant) for entrant in eligible_entrants] or [
            {}
        ]:
            yield _get_table(travellers, name) | entrant_keys


def _get_table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    return table if isinstance(table := parent.get(key), dict) else {}


def _get_speed(traveller: dict[str, Any]) -> float:
    with suppress(InputError):
        return validate_schema(_SpeedSchema, {"speed": traveller.get("speed")}).speed
    return _SpeedSchema().speed


def _affects_span(path: list[str]) -> bool:
    if path[0] == "travellers":
        return len(path) < 3 or path[2] in _ENDPOINT_KEYS
    return path[0] in ("map", "tournament")
