"""The pandas dtypes of result columns.

By default, Arrow converts an integer column with a null to float and a boolean one to object.
"""

lazy import pandas as pd
lazy import pyarrow as pa

from convoy.settings.cache import cache_by_size

#: With the dotted sweep keys, the columns that identify a row, including an `error` row.
_IDENTITY_COLUMNS = frozenset({"repeat", "member", "seed", "rounds"})


def convert_to_dataframe(table: pa.Table) -> pd.DataFrame:
    """Return `table` with `Int64` and `boolean` for every result column that can be null."""
    nullable_dtypes = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    frame: pd.DataFrame = table.to_pandas(types_mapper=nullable_dtypes.get, ignore_metadata=True)
    for name, column in zip(table.column_names, table.columns, strict=True):
        is_identity = name in _IDENTITY_COLUMNS or "." in name
        # A sweep column has nulls only if the sweep lists `None`.
        if is_identity and column.type in nullable_dtypes and not column.null_count:
            frame[name] = column.to_numpy()
    return frame


def add_pandas_metadata(table: pa.Table) -> pa.Table:
    """Return `table` with the metadata from which `pd.read_parquet` restores the same dtypes."""
    return table.replace_schema_metadata(_build_pandas_metadata(table.schema.remove_metadata()))


@cache_by_size(get_size=lambda metadata: 2 * len(metadata[b"pandas"]))
def _build_pandas_metadata(schema: pa.Schema) -> dict[bytes, bytes]:
    empty_frame = convert_to_dataframe(schema.empty_table())
    return dict(pa.Schema.from_pandas(empty_frame, preserve_index=False).metadata)
