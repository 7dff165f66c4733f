"""The calls into GDAL, through pyogrio. Each `uri` names a sanitized copy of a map file."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
lazy import pyarrow as pa
lazy import pyogrio  # slow to import, as it imports pandas

from convoy.settings.errors import InputError


@contextmanager
def _translate_errors() -> Iterator[None]:
    # GDAL warns about features that no selector may match. Selected features are validated later.
    with warnings.catch_warnings(action="ignore"):
        try:
            yield
        except (RuntimeError, ValueError, OSError, pyogrio._err.CPLE_BaseError) as error:
            raise InputError(
                f"GDAL cannot read the file ({str(error)[:200]}); export the map again"
            ) from None


def read_geometries(
    uri: str, layer_name: str | None = None
) -> tuple[NDArray[np.object_], NDArray[np.bool_], str | None]:
    """Return a layer's 2D geometries, a mask of those that GEOS rejects, and the layer's CRS.

    A null or rejected geometry is None. Curves are linearized and open rings are closed.

    Raises:
        InputError: GDAL cannot read the layer.
    """
    with _translate_errors():
        metadata, _, wkb, _ = pyogrio.raw.read(uri, layer=layer_name, columns=[], force_2d=True)
        if wkb is None:
            raise ValueError("the layer has no geometry column")
        geometries = shapely.from_wkb(wkb, on_invalid="fix")
    return geometries, shapely.is_missing(geometries) & wkb.astype(bool), metadata["crs"]


def read_properties(uri: str, layer_name: str | None = None) -> dict[int, dict[str, Any]]:
    """Return feature index -> its non-null scalar properties as text.

    Raises:
        InputError: GDAL cannot read the layer.
    """
    properties: dict[int, dict[str, Any]] = {}
    with _translate_errors():
        # Unlike NumPy arrays, Arrow columns keep null distinct from 0 and do not decode text.
        _, table = pyogrio.raw.read_arrow(uri, layer=layer_name, read_geometry=False)
        for key, column in zip(table.column_names, table.columns, strict=True):
            if pa.types.is_binary(column.type) or pa.types.is_nested(column.type):
                continue
            is_float = pa.types.is_floating(column.type)
            indices = np.flatnonzero(column.is_valid()).tolist()
            values = column.drop_null().cast(pa.string()).cast(pa.binary()).to_pylist()
            for index, value in zip(indices, values, strict=True):
                # Arrow formats 10000000000.0 as 1e+10, unlike the GeoJSON reader.
                text = str(float(value)) if is_float else value.decode(errors="replace")
                properties.setdefault(index, {})[key] = text
    return properties
