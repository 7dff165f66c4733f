"""A validated scenario, its sweep points and their runs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from convoy.settings.games import NegotiationGameSettings, SpatialGameSettings

ColumnType = Literal["float64", "int64", "bool", "string"]


@dataclass(frozen=True, eq=False)
class SweepPoint:
    """One combination of sweep values, with all settings and file contents that its runs need."""

    #: A ten-letter hash of only the sweep's keys and this point's values.
    id: str
    #: Sweep key -> display text of the value.
    labels: Mapping[str, str]
    #: Result column -> its type and this point's value.
    columns: Mapping[str, tuple[ColumnType, Any]]
    seed: int
    spatial_game: SpatialGameSettings | None
    negotiation_game: NegotiationGameSettings | None


class Run(NamedTuple):
    point: SweepPoint
    repeat: int

    @property
    def id(self) -> str:
        return f"{self.point.id}-{self.repeat}"


@dataclass(frozen=True, eq=False)
class Scenario:
    """A validated scenario, as returned by `load_scenario`."""

    #: The name used in error messages: the file's path, or "scenario" for a dict.
    origin: str
    #: The parsed scenario file. A strategy passed as a class remains a class.
    document: Mapping[str, Any]
    #: The content of each referenced file, keyed by the path in `document`.
    inputs: Mapping[str, bytes]
    points: tuple[SweepPoint, ...]
    repeats: int

    def iter_runs(self) -> Iterator[Run]:
        """Yield one `Run` per sweep point and repeat, ordered by point."""
        for point in self.points:
            for repeat in range(self.repeats):
                yield Run(point, repeat)
