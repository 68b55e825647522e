"""A table from a file, a data frame or a mapping of columns."""

import io
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from halfseen.core.errors import InputError, listing
from halfseen.tables.content import read_bytes
from halfseen.tables.grid import Grid, as_grid, text_or_sheet
from halfseen.tables.headers import first_full_row, titled, with_header
from halfseen.tables.table import Table


def as_table(source: Any, name: str = "the table") -> Table:
    """A table from a path, a polars or pandas frame, or a mapping of columns."""
    if isinstance(source, Table):
        return source
    if isinstance(source, str | Path):
        return read_table(source)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        items = [(column.name, column) for column in source.lazy().collect()]
    elif isinstance(source, Mapping) or hasattr(source, "iloc"):
        items = list(source.items())
    else:
        raise InputError(f"Expected a file path or a data frame, not {type(source).__name__}.")
    columns = [_series(values, f"{name}: column {key!r}") for key, values in items]
    if len(lengths := {len(column) for column in columns}) > 1:
        raise InputError(f"The columns of {name} differ in length: {listing(sorted(lengths))}.")
    frame = titled(columns, [str(key) for key, _ in items])
    return Table(frame, name, np.arange(1, frame.height + 1))


def _series(values: Any, place: str) -> pl.Series:
    """One column; from pandas without pyarrow, which polars' own conversion needs."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"{place} is a single value. Give it one for each row.")
    if isinstance(values, pl.Series):
        return _of_objects(values.to_list()) if values.dtype == pl.Object else values
    if isinstance(values, Mapping | np.ma.MaskedArray):  # as pandas' to_dict gives; gaps by mask
        values = values.values() if isinstance(values, Mapping) else values.tolist()
    kind = getattr(values, "dtype", None)
    if (zone := getattr(kind, "tz", None)) is not None and hasattr(values, "dt"):
        instants = pl.Series(values.dt.tz_convert(None).to_numpy("datetime64[us]"))
        instants = instants.dt.replace_time_zone("UTC")
        return instants.dt.convert_time_zone(zone.key) if hasattr(zone, "key") else instants
    if isinstance(kind, np.dtype) and kind.kind in "biufUmM":
        plain = np.asarray(values)
        return pl.Series(plain.astype(f"{kind.kind}8[us]") if kind.kind in "mM" else plain)
    if hasattr(values, "to_numpy") and hasattr(values, "isna"):
        pairs = zip(values.isna().tolist(), values.to_numpy(object).tolist(), strict=True)
        items = [None if is_gap else item for is_gap, item in pairs]
        mixed = len({type(item) for item in items} - {type(None)}) > 1
        return _as_text(items) if mixed else _of_objects(items)
    items = [x.item() if isinstance(x, np.number | np.bool_) else x for x in values]
    return _of_objects([None if isinstance(x, float) and math.isnan(x) else x for x in items])


def _of_objects(items: list[Any]) -> pl.Series:
    """What polars has no type for, such as an interval or a period, is read as its text."""
    with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        column = pl.Series(items, strict=False)
        if column.dtype != pl.Object and column.null_count() == sum(x is None for x in items):
            return column
    return _as_text(items)


def _as_text(items: list[Any]) -> pl.Series:
    return pl.Series([None if item is None else str(item) for item in items], dtype=pl.String)


def read_table(path: str | Path, *, split_spaces: bool = True) -> Table:
    """Read text with any usual separator (gzip too), a workbook or Parquet. It needs a header."""
    content = parse_content(read_bytes(path), path)
    if isinstance(content, Table):
        return content
    grid = as_grid(content, path, split_spaces=split_spaces)
    return with_header(grid, str(path), first_full_row(grid))


def parse_content(data: bytes, path: str | Path) -> Table | Grid | str:
    """A table if the format names its columns; else a sheet or a text, its header yet to find."""
    if not (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        return text_or_sheet(data, path)
    try:
        return as_table(pl.read_parquet(io.BytesIO(data)), str(path))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{path} is a damaged Parquet file.") from error
