"""A map file's coordinate reference system (CRS), and the conversion to the model's metres."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import shapely
from numpy.typing import NDArray
lazy from pyproj import CRS
lazy from pyproj.exceptions import ProjError

from convoy.settings.errors import InputError
from convoy.settings.games import Box, Projection
from convoy.terrain.polygons import make_valid_parts
from convoy.terrain.projection import (
    MAX_PROJECTION_RADIUS_METRES,
    WGS84,
    create_projection,
    project_to_metres,
)
from convoy.terrain.vertex_snapping import snap_vertices

Points = NDArray[np.float64]

#: Exports round to seven decimals of a degree, which separates touching polygons by up to this.
SNAP_TOLERANCE_METRES = 0.02
METRES_PER_DEGREE = 111_000
#: A straight edge curves when projected, so it is split into segments of at most this length.
MAX_SEGMENT_METRES = 2000
#: Web maps write longitudes past 180 for features that cross the antimeridian.
_MAX_DEGREES = (360, 90)
#: A map in degrees within `MAX_PROJECTION_RADIUS_METRES` spans less latitude than this.
_MAX_LATITUDE_SPAN = 10
_PLANAR_HINT = "if the coordinates are not longitude and latitude, set planar = true"
_EXPORT_HINT = "export the map in WGS 84, or set planar = true"
#: The PROJ and WKT parameters whose value is a file name or a URL.
_FILE_REFERENCE = re.compile(
    r"""(?:init|grids|file|model)\s*=(?!(?:@null|epsg:\d+)(?:[\s"]|$))|PARAMETERFILE""", re.I
)
#: WKT, a PROJ string, or an authority code, URN or URL. PROJ matches other text to similar names.
_CRS_SYNTAX = re.compile(r"\w+\s*\[.*|\+.*|[\w-]+:\S+", re.DOTALL)


def check_self_contained(definition: str) -> None:
    """Raise `InputError` if PROJ would open a file or a URL for the CRS `definition`."""
    if match := _FILE_REFERENCE.search(definition):
        excerpt = definition[match.start() : match.start() + 60]
        raise InputError(
            f"crs: the definition refers to another file ({excerpt!r}), which is not read; "
            "export the map with an EPSG code"
        )


@lru_cache(maxsize=16)
def resolve_crs(definition: str | None) -> str:
    """Return the horizontal CRS of `definition`, as an authority code or else as WKT.

    None means WGS 84. A URL is looked up in PROJ's database, and never requested.

    Raises:
        InputError: `definition` is unknown, refers to a file, or is neither geographic nor
            projected.
    """
    if definition is None or definition.strip().upper().endswith("CRS84"):
        return WGS84
    check_self_contained(definition)
    try:
        if not _CRS_SYNTAX.fullmatch(text := definition.strip()):
            raise ProjError(text)
        crs = CRS(re.sub(r"^\+init=(epsg:\d+).*", r"\1", text, flags=re.I))
        # Heights are ignored, and a bound datum shift may name a grid file.
        while crs.is_compound or crs.is_bound:
            crs = crs.sub_crs_list[0] if crs.is_compound else CRS(crs.source_crs)
        if not (crs.is_geographic or crs.is_projected):
            raise ProjError(text)
        crs = crs.to_2d()
    except ProjError, UnicodeError:
        raise InputError(
            f"crs: {definition[:80]} is not a known geographic or projected CRS; {_EXPORT_HINT}"
        ) from None
    authority = crs.to_authority(min_confidence=100)
    return ":".join(authority) if authority else crs.to_wkt()


def describe_crs(crs: str) -> str:
    """Return the code and name of a `crs` from `resolve_crs`, for error messages."""
    return repr(CRS(crs).name) if "[" in crs else f"{crs} ({CRS(crs).name})"


def check_not_degrees(crs: str, points: Points) -> None:
    """Raise `InputError` if `crs` is projected but `points` are longitudes and latitudes."""
    if not (CRS(crs).is_projected and (np.abs(points) <= _MAX_DEGREES).all()):
        return
    # A registered CRS has its origin far from its data. A custom CRS may be centred on its data.
    if "[" not in crs or np.ptp(points[:, 1]) < _MAX_LATITUDE_SPAN:
        x, y = points[0]
        raise InputError(
            f"crs: {describe_crs(crs)} is projected, but coordinates such as [{x:.9g}, {y:.9g}] "
            f"are in the range of degrees; assign the CRS EPSG:4326 or, {_PLANAR_HINT}"
        )


class PlanarFrame:
    """Coordinates that the model uses unchanged."""

    projection: Projection | None = None

    def unwrap_points(self, points: Points) -> Points:
        """Return `points` with longitudes that are continuous across the antimeridian."""
        return points

    def project_polygons(self, polygons: Sequence[shapely.Polygon]) -> list[list[shapely.Polygon]]:
        """Return the valid parts of each of `polygons`, in the model's coordinates."""
        return [[polygon] for polygon in polygons]

    def project_box(self, box: Box) -> Box:
        """Return a point, or a box to sample one from, in the model's coordinates."""
        return box


class EarthFrame(PlanarFrame):
    """Coordinates in `crs`, projected to metres from the centre of the extent of `points`.

    Raises:
        InputError: `points` are not valid coordinates in `crs`.
    """

    def __init__(self, crs: str, points: Points) -> None:
        definition = CRS(crs)
        self.is_geographic = definition.is_geographic
        self.metres_per_unit: float = METRES_PER_DEGREE
        if self.is_geographic:
            _check_degree_range(points)
        else:
            self.metres_per_unit = definition.axis_info[0].unit_conversion_factor
        self.centre = points[0]
        points = self.unwrap_points(points)
        self.minimum, self.maximum = points.min(axis=0), points.max(axis=0)
        self.centre = (self.minimum + self.maximum) / 2
        try:
            self.projection = create_projection(crs, *self.centre)
            project_to_metres(self.projection, *self.centre)
        except ProjError:
            raise InputError(
                f"crs: the coordinates are outside the domain of {describe_crs(crs)}; "
                f"{_EXPORT_HINT}"
            ) from None
        if self.is_geographic and np.abs(self.centre).max() < 4:
            raise InputError(f"the coordinates are in the ocean near 0°, 0°; {_PLANAR_HINT}")

    def unwrap_points(self, points: Points) -> Points:
        if not self.is_geographic:
            return points
        revolutions = np.round((points[:, 0] - self.centre[0]) / 360)
        return np.column_stack([points[:, 0] - 360 * revolutions, points[:, 1]])

    def project_polygons(self, polygons: Sequence[shapely.Polygon]) -> list[list[shapely.Polygon]]:
        if not polygons:
            return []
        if not self.is_within_radius(shapely.get_coordinates(polygons)):
            hint = "set bounds to a smaller region" + f" or, {_PLANAR_HINT}" * self.is_geographic
            raise InputError(
                f"the coordinates are over {MAX_PROJECTION_RADIUS_METRES // 1000} km from their "
                f"centre, the limit of the projection; {hint}"
            )
        extent = float((self.maximum - self.minimum).max())
        max_length = max(MAX_SEGMENT_METRES / self.metres_per_unit, extent / 50)
        segmented = shapely.segmentize(polygons, max_length)
        # Curving would also separate an edge from other polygons' vertices that lie on it.
        tolerance = SNAP_TOLERANCE_METRES / self.metres_per_unit
        snapped = snap_vertices(segmented, tolerance, within_same_ring=False)
        return make_valid_parts(shapely.transform(snapped, self._project_points))

    def project_box(self, box: Box) -> Box:
        corners = self.unwrap_points(np.reshape(box, (2, 2)))
        swapped_corners = self.unwrap_points(np.reshape(box, (2, 2))[:, ::-1])
        is_near = self.is_within_radius(corners)
        swap_threshold = self._measure_offset(corners) / (10 if is_near else 2)
        if self.is_geographic and self._measure_offset(swapped_corners) < swap_threshold:
            raise InputError(
                "the position is far from the map, but near with x and y swapped; give longitude "
                "first"
            )
        if not is_near:
            raise InputError(
                f"the position is over {MAX_PROJECTION_RADIUS_METRES // 1000} km from the map; "
                "give the position in the map file's coordinates, which are around "
                f"[{self.centre[0]:.7g}, {self.centre[1]:.7g}]"
            )
        (left, bottom), (right, top) = np.sort(corners, axis=0)
        x, y = (left + right) / 2, (bottom + top) / 2
        midpoints = np.array([[left, y], [x, bottom], [right, y], [x, top]])
        edge_midpoints = self._project_points(midpoints).tolist()
        return Box(
            edge_midpoints[0][0], edge_midpoints[1][1], edge_midpoints[2][0], edge_midpoints[3][1]
        )

    def is_within_radius(self, points: Points) -> bool:
        """Return whether all `points` are within `MAX_PROJECTION_RADIUS_METRES` of the centre."""
        return bool(
            (np.hypot(*self._project_points(points).T) <= MAX_PROJECTION_RADIUS_METRES).all()
        )

    def _measure_offset(self, points: Points) -> float:
        """Return the largest offset from the centre, but at least the map's diagonal."""
        diagonal = math.dist(self.minimum, self.maximum)
        return max(float(np.abs(points - self.centre).max()), diagonal)

    def _project_points(self, points: Points) -> Points:
        return np.column_stack(project_to_metres(self.projection, *points.T))


def _check_degree_range(points: Points) -> None:
    out_of_range = (np.abs(points) > _MAX_DEGREES).any(axis=1)
    if out_of_range.any():
        x, y = points[out_of_range.argmax()]
        swap_hint = "put longitude first or, " * bool((np.abs(points) <= (90, 180)).all())
        raise InputError(
            f"coordinates such as [{x:.9g}, {y:.9g}] are not on the globe; {swap_hint}"
            f"{_PLANAR_HINT}, or declare the file's CRS"
        )
