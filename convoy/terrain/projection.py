"""Conversion between a map file's coordinate reference system (CRS) and model metres."""

from functools import lru_cache
from threading import Lock
from typing import Any

lazy from pyproj import Transformer  # slow to import
lazy from pyproj.network import (  # type: ignore[attr-defined]
    is_network_enabled,
    set_network_enabled,
)

from convoy.settings.games import Projection

#: Within this distance of the projection's centre, in metres, the scale error is at most about
#: 0.1%.
MAX_PROJECTION_RADIUS_METRES = 500_000
WGS84 = "OGC:CRS84"
_NETWORK_SETTING_LOCK = Lock()


def create_projection(crs: str, x: float, y: float) -> Projection:
    """Return the projection to metres east and north of the point (`x`, `y`) in `crs`."""
    longitude, latitude = _transform_offline(crs, WGS84, x, y, "FORWARD")
    return Projection(
        crs, f"+proj=aeqd +lon_0={longitude:.6f} +lat_0={latitude:.6f} +datum=WGS84 +units=m"
    )


def project_to_metres(projection: Projection | None, x: Any, y: Any) -> tuple[Any, Any]:
    return _transform_offline(*projection, x, y, "FORWARD") if projection else (x, y)


def unproject_from_metres(projection: Projection | None, x: Any, y: Any) -> tuple[Any, Any]:
    return _transform_offline(*projection, x, y, "INVERSE") if projection else (x, y)


def _transform_offline(source: str, target: str, x: Any, y: Any, direction: str) -> tuple[Any, Any]:
    """Transform with network access disabled: PROJ_NETWORK=ON would download datum grids."""
    with _NETWORK_SETTING_LOCK:
        was_enabled = is_network_enabled()
        set_network_enabled(False)
        try:
            return _get_transformer(source, target).transform(x, y, direction=direction)
        finally:
            set_network_enabled(was_enabled)


@lru_cache(maxsize=16)
def _get_transformer(source: str, target: str) -> Transformer:
    # Map files put the easting first, whatever axis order their CRS defines.
    return Transformer.from_crs(source, target, always_xy=True)
