"""The settings of each game, with every default filled in."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from convoy.settings.components import ComponentSpec
from convoy.settings.domain import Profile

Point = tuple[float, float]


class Box(NamedTuple):
    """An axis-aligned rectangle. A fixed point is a box with zero width and height."""

    left: float
    bottom: float
    right: float
    top: float

    @classmethod
    def enclose_boxes(cls, boxes: Iterable[Box]) -> Box:
        """Return the smallest box that contains `boxes`."""
        lefts, bottoms, rights, tops = zip(*boxes, strict=True)
        return cls(min(lefts), min(bottoms), max(rights), max(tops))

    @property
    def centre(self) -> Point:
        return (self.left + self.right) / 2, (self.bottom + self.top) / 2

    @property
    def is_point(self) -> bool:
        return self.left == self.right and self.bottom == self.top

    @property
    def size(self) -> float:
        """The length of the longer side."""
        return max(self.right - self.left, self.top - self.bottom)

    def add_margin(self, margin: float) -> Box:
        return Box(self.left - margin, self.bottom - margin, self.right + margin, self.top + margin)


@dataclass(frozen=True)
class ChannelSettings:
    latency: float = 0.0
    jitter: float = 0.0
    loss: float = 0.0
    range: float | None = None


class Projection(NamedTuple):
    """The coordinate reference systems of a map file and of the model, as PROJ strings."""

    source_crs: str
    metres: str


@dataclass(frozen=True)
class MapSettings:
    """A map's bounds, and its walls and forests as well-known binary."""

    bounds: Box
    walls: tuple[bytes, ...] = ()
    forests: tuple[bytes, ...] = ()
    #: None for a planar map.
    projection: Projection | None = None


@dataclass(frozen=True)
class TravellerSettings:
    name: str
    count: int
    source: Box
    destination: Box
    speed: float
    selfishness: float
    optimism: float
    offers: ComponentSpec[Any]
    accept: ComponentSpec[Any]
    move: ComponentSpec[Any]
    partner: ComponentSpec[Any]
    opponent_model: ComponentSpec[Any]

    @cached_property
    def strategy_label(self) -> str:
        return f"{self.offers.label} / {self.accept.label} / {self.move.label}"


@dataclass(frozen=True)
class SpatialGameSettings:
    """The settings of the convoy game."""

    map: MapSettings
    convoy_saving: float
    travellers: tuple[TravellerSettings, ...]
    min_detour: float
    turn: float
    rounds: int
    channel: ChannelSettings


@dataclass(frozen=True)
class NegotiatorSettings:
    name: str
    profile: Profile
    reservation: float
    discount: float
    cost: float
    offers: ComponentSpec[Any]
    accept: ComponentSpec[Any]
    opponent_model: ComponentSpec[Any] | None = None

    @cached_property
    def strategy_label(self) -> str:
        specs = self.offers, self.accept, self.opponent_model
        return " / ".join(spec.label for spec in specs if spec is not None)


@dataclass(frozen=True)
class NegotiationGameSettings:
    """The settings of the bilateral game. The first negotiator makes the opening offer."""

    negotiators: tuple[NegotiatorSettings, NegotiatorSettings]
    turn: float
    rounds: int
    channel: ChannelSettings


def compute_span(direct_length: float, extent: float) -> float:
    """Return the length scale of a trip's defaults, which is 600 for the paper's trips.

    `direct_length` is the trip's length without detours, and `extent` is a lower bound.
    """
    return max(1.5 * direct_length, extent)
