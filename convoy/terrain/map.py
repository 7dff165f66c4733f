"""A map with walls and forests, and its solo and convoy shortest routes."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import shapely

from convoy.settings.errors import InputError, error_context
from convoy.settings.games import MapSettings, Point
from convoy.terrain.projection import project_to_metres, unproject_from_metres
from convoy.terrain.visibility.router import Route, VisibilityRouter


class Map:
    """A rectangular map, as returned by `load_map`.

    Walls block all travellers, and forests block solo travellers. A route may follow an obstacle's
    edge, but cannot pass between two obstacles that touch.

    Attributes:
        settings: The `MapSettings` from which the map was built.
        bounds: The map's `(left, bottom, right, top)`, in model coordinates.
        size: The length of the longer side of `bounds`.
        walls: The walls as shapely polygons, in model coordinates.
        forests: The forests as shapely polygons, in model coordinates.
    """

    def __init__(self, settings: MapSettings) -> None:
        self.settings = settings
        self.bounds = settings.bounds
        self.size = settings.bounds.size
        self.walls = list(shapely.from_wkb(np.array(settings.walls, object)))
        self.forests = list(shapely.from_wkb(np.array(settings.forests, object)))
        #: The length tolerance. It is far above the floating-point spacing of the coordinates.
        self.epsilon = 1e-11 * self.size + 1e-13 * max(map(abs, settings.bounds))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the settings. A copy shares the cached map and its routers."""
        return get_map, (self.settings,)

    @cached_property
    def solo_router(self) -> VisibilityRouter:
        return VisibilityRouter(self.bounds, self.walls + self.forests, self.epsilon)

    @cached_property
    def convoy_router(self) -> VisibilityRouter:
        return (
            VisibilityRouter(self.bounds, self.walls, self.epsilon)
            if self.forests
            else self.solo_router
        )

    def route(self, start: Sequence[float], end: Sequence[float], *, convoy: bool = False) -> Route:
        """Return the shortest route from `start` to `end`.

        Args:
            start: The first point, as (x, y) in model coordinates.
            end: The last point, as (x, y) in model coordinates.
            convoy: Whether the route may cross forests.

        Returns:
            A `Route` with `places` (the endpoints and waypoints) and `length`. If `end` is
            unreachable, `places` is empty and `length` is infinite.

        Raises:
            InputError: `start` or `end` is outside the map, inside an obstacle, or at a point
                where two obstacles touch.
        """
        endpoints = [(float(x), float(y)) for x, y in (start, end)]
        for position in endpoints:
            with error_context(str(position)):
                self.validate_position(position, convoy)
        return self.get_router(convoy).find_route(*endpoints)

    def get_router(self, convoy: bool) -> VisibilityRouter:
        """Return `convoy_router` if `convoy` is true, otherwise `solo_router`."""
        return self.convoy_router if convoy else self.solo_router

    def validate_position(self, position: Point, convoy: bool = False) -> None:
        """Raise `InputError` if `position` is outside free space or at a contact point."""
        is_finite = all(map(math.isfinite, position))
        if is_finite and self.get_router(convoy).is_in_free_space(position):
            if self.get_router(convoy).is_contact_point(position):
                raise InputError("two obstacles touch at the point; move the point off the contact")
            return
        if not (is_finite and shapely.intersects_xy(self.bounding_polygon, *position)):
            raise InputError(
                "the point is outside the map; move it, or increase the map's size or bounds"
            )
        terrain_type = "forest" if self.convoy_router.is_in_free_space(position) else "wall"
        raise InputError(f"the point is inside a {terrain_type}; move it outside all obstacles")

    def to_metres(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Convert coordinates of the map file to model coordinates.

        Args:
            x: The longitude or easting, as a number, an array or a result column.
            y: The latitude or northing, in the same form as `x`.

        Returns:
            The (x, y) in metres. A planar map returns the arguments unchanged.
        """
        return project_to_metres(self.settings.projection, x, y)

    def from_metres(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Convert model coordinates, such as `join_x` and `join_y`, to those of the map file.

        Args:
            x: The model's x, as a number, an array or a result column.
            y: The model's y, in the same form as `x`.

        Returns:
            The (x, y) in the file's coordinate reference system. A planar map returns the
            arguments unchanged.
        """
        return unproject_from_metres(self.settings.projection, x, y)

    @cached_property
    def bounding_polygon(self) -> shapely.Polygon:
        return shapely.box(*self.bounds)


@lru_cache(maxsize=16)
def get_map(settings: MapSettings) -> Map:
    """Return the shared `Map` for `settings`."""
    return Map(settings)
