"""Sources that name and type their own columns: frames, mappings, Parquet and Feather."""

import io
import json
import math
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from halfseen.core.errors import InputError, listing
from halfseen.tables.cells import column_names
from halfseen.tables.grid import Grid
from halfseen.tables.source import Source

SIGNATURES = (b"PAR1", b"ARROW1")
_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"  # without it, polars panics at +05:30


def read_columnar(source: Source) -> Grid:
    """Parquet or Feather, with the index that pandas stored there as its row labels."""
    is_parquet = source.data.startswith(b"PAR1")
    was_set = _ANY_ZONE in os.environ
    os.environ.setdefault(_ANY_ZONE, "1")
    try:
        frame = (pl.read_parquet if is_parquet else pl.read_ipc)(io.BytesIO(source.data))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        kind = "Parquet" if is_parquet else "Feather"
        raise InputError(f"Can't read {source.name} as {kind}: {str(error)[:200]}") from error
    finally:
        if not was_set:
            os.environ.pop(_ANY_ZONE, None)
    # Both formats end in their metadata. A plain range of rows stands there as an object.
    metadata = source.data[max(source.data.rfind(b'{"index_columns"'), 0) :][:10_000]
    stored = re.match(rb'\{"index_columns": (\[("([^"\\]|\\.)*"(, )?)*\])', metadata)
    index = [name for name in json.loads(stored[1]) if name in frame] if stored else []
    columns = {column.name: _with_fixed_offset(column) for column in frame}
    labels = [(None if "__index_level_" in name else name, columns.pop(name)) for name in index]
    return _grid(labels, list(columns.items()), source.name)


def _with_fixed_offset(column: pl.Series) -> pl.Series:
    """Times at an offset such as +05:30 as their text, since polars can't work with them."""
    zone = getattr(column.dtype, "time_zone", None) or ""
    if not zone.startswith(("+", "-")):
        return column
    utc = column.to_physical().cast(pl.Datetime(getattr(column.dtype, "time_unit", "us")))
    shift = datetime.strptime(zone, "%z").utcoffset()
    return (utc + shift).dt.strftime(f"%F %T{zone}")


def frame_grid(source: Any, name: str) -> Grid:
    """A polars or pandas frame, or a mapping of columns. pandas' index is its row labels."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return _grid([], [(column.name, column) for column in source.lazy().collect()], name)
    if isinstance(source, Mapping):
        return _grid([], list(source.items()), name)
    if not hasattr(source, "iloc"):
        raise InputError(f"Expected a file path or a data frame, not {type(source).__name__}.")
    frame = source.to_frame() if source.ndim == 1 else source
    levels = [frame.index.get_level_values(at) for at in range(frame.index.nlevels)]
    if hasattr(frame.index, "tz") and not frame.index.name and "time" not in frame.columns:
        levels = [frame.index.rename("time")]
    labels = [
        (level.name, level.to_series())
        for level in levels
        if level.name not in frame.columns and (level.name or level.dtype.kind not in "iu")
    ]
    return _grid(labels, list(frame.items()), name)


def _grid(labels: list[tuple[Any, Any]], items: list[tuple[Any, Any]], name: str) -> Grid:
    columns = [_series(values, f"{name}: column {key!r}") for key, values in labels + items]
    if len(lengths := {len(column) for column in columns}) > 1:
        raise InputError(f"The columns of {name} differ in length: {listing(sorted(lengths))}.")
    titles = [None if key is None else str(key) for key, _ in labels + items]
    frame = pl.DataFrame(dict(zip(column_names(titles), columns, strict=True)))
    rows = np.arange(1, frame.height + 1)
    return Grid(frame, rows, name, titled=True, labels=frame.columns[: len(labels)])


def _series(values: Any, place: str) -> pl.Series:
    """One column; from pandas without pyarrow, which polars' own conversion needs."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"{place} is a single value. Give it one for each row.")
    if isinstance(values, pl.Series):
        return _of_objects(values.to_list()) if values.dtype == pl.Object else values
    if isinstance(values, Mapping | np.ma.MaskedArray):  # as pandas' to_dict gives; gaps by mask
        values = values.values() if isinstance(values, Mapping) else values.tolist()
    kind = getattr(values, "dtype", None)
    if (zone := _zone_name(getattr(kind, "tz", None))) and hasattr(values, "dt"):
        instants = pl.Series(values.dt.tz_convert(None).to_numpy("datetime64[us]"))
        return instants.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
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


def _zone_name(zone: Any) -> str | None:
    """None for a fixed offset, which has no name."""
    return "UTC" if zone is UTC else getattr(zone, "key", getattr(zone, "zone", None))


def _of_objects(items: list[Any]) -> pl.Series:
    """What polars has no type for is read as its text: a period, or a time with a fixed offset."""
    zone = getattr(next((item for item in items if item is not None), None), "tzinfo", None)
    if zone is None or _zone_name(zone):
        with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            column = pl.Series(items, strict=False)
            if column.dtype != pl.Object and column.null_count() == sum(x is None for x in items):
                return column
    return _as_text(items)


def _as_text(items: list[Any]) -> pl.Series:
    return pl.Series([None if item is None else str(item) for item in items], dtype=pl.String)
