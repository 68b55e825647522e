"""A table with named columns, typed one column at a time so that names such as 007 survive."""

import io
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.core.errors import InputError, listing
from halfseen.tables import cells
from halfseen.tables.grid import Grid, parse_grid, read_bytes

_HEADER_SEARCH_ROWS = 50
_MARK_SEARCH_ROWS = 1000


@dataclass(frozen=True)
class Table:
    """Columns are text when read from text or a workbook, and keep their types otherwise."""

    frame: pl.DataFrame
    name: str
    rows: NDArray[np.int64]  # each row's number in its file, for messages
    separator: str = ""

    def __len__(self) -> int:
        return self.frame.height

    @property
    def columns(self) -> list[str]:
        return self.frame.columns

    def where(self, row: int) -> str:
        """The place of a row (counted from 0), as the user sees it in their file."""
        return f"{self.name}, row {self.rows[row]}"

    def find(self, name: str) -> str | None:
        """The column of this name, whatever its letter case, spaces and underscores."""
        if name in self._names:
            return name
        matches = [column for column in self.columns if fold(column) == fold(name)]
        if len(matches) > 1:
            raise InputError(f"{self.name}: {name!r} could be {listing(matches)}. Rename one.")
        return matches[0] if matches else None

    def require(self, name: str) -> str:
        if (column := self.find(name)) is None:
            raise InputError(f"{self.name} has no column {name!r}. It has {listing(self.columns)}.")
        return column

    def take(self, keep: NDArray[Any]) -> "Table":
        """The rows that a mask or an index array selects."""
        index = np.flatnonzero(keep) if keep.dtype == bool else keep
        return replace(self, frame=self.frame[index], rows=self.rows[index])

    def text(self, column: str) -> pl.Series:
        """The column as typed; null only where it is blank."""
        values = self.frame[self.require(column)]
        if values.dtype.is_nested() or values.dtype == pl.Binary:
            raise InputError(f"{self.name}: column {column!r} holds {values.dtype}, not cells.")
        if values.dtype.is_float():
            # pandas turns a column of whole numbers into floats as soon as one is missing.
            return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return values.cast(pl.String)

    def numbers(self, column: str) -> NDArray[np.float64]:
        """The column as floats, NaN where it is blank or NA. Other text is an error."""
        values, bad_row = self._numbers(column)
        if bad_row is not None:
            raise self._bad_cell(column, bad_row, "a number", "Correct it or leave it blank.")
        return values

    def numbers_or_none(self, column: str) -> NDArray[np.float64] | None:
        """As `numbers`, or None if the column holds text."""
        values, bad_row = self._numbers(column)
        return values if bad_row is None else None

    def flags(self, column: str) -> NDArray[np.float64]:
        """The column as 1 for yes, 0 for no and NaN for blank or NA."""
        text = self.text(column)
        values = cells.parse_flags(text)
        if (bad_row := _first_unread(text, values)) is not None:
            raise self._bad_cell(column, bad_row, "yes or no", "Use 1, 0 or a blank.")
        return values.to_numpy(writable=True)

    @property
    def decimal_comma(self) -> bool:
        """How to read a column that gives no clue of its own: as the rest of the table shows."""
        return self._decimal_mark == "," or (not self._decimal_mark and self.separator == ";")

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(self.columns)

    @cached_property
    def _decimal_mark(self) -> str:
        sample = self.frame[:_MARK_SEARCH_ROWS, :_MARK_SEARCH_ROWS].select(pl.col(pl.String))
        return cells.decimal_mark(pl.concat(sample.get_columns())) if sample.width else ""

    def _numbers(self, column: str) -> tuple[NDArray[np.float64], int | None]:
        values = self.frame[self.require(column)]
        bad_row = None
        if not (values.dtype.is_numeric() or values.dtype == pl.Boolean):
            text = self.text(column)
            values, doubtful = cells.parse_numbers(text, self.decimal_comma)
            bad_row = _first_unread(text, values)
            # A comma-separated file only quotes a number to hold thousands marks.
            unusual = {",": None, ";": "."}.get(self.separator, ",")
            if (
                doubtful is not None
                and unusual
                and unusual in text[doubtful]
                and bad_row is None
                and not self._decimal_mark
            ):
                raise InputError(
                    f"{self.where(doubtful)}: in {text[doubtful]!r} of column {column!r} the "
                    f"{unusual!r} may mark decimals or thousands. Save the numbers without "
                    "thousands marks, or with a different number of decimals."
                )
        result = values.cast(pl.Float64).to_numpy(writable=True)
        if bad_row is None and np.isinf(result).any():
            bad_row = int(np.isinf(result).argmax())
        return result, bad_row

    def _bad_cell(self, column: str, row: int, wanted: str, way_out: str) -> InputError:
        value = listing([self.text(column)[row]])
        return InputError(
            f"{self.where(row)}: {value} in column {column!r} is not {wanted}. {way_out}"
        )


def fold(name: str) -> str:
    """A header reduced to what people mean by it."""
    return re.sub(r"[\s_\-]+", "", name).casefold()


def _first_unread(text: pl.Series, values: pl.Series) -> int | None:
    if values.null_count() == text.null_count():
        return None
    rows = (values.is_null() & text.is_not_null()).arg_true()
    rows = rows.filter(~cells.is_missing(text.gather(rows)))
    return int(rows[0]) if len(rows) else None


def as_table(source: Any, name: str = "the table") -> Table:
    """A table from a path, a polars or pandas frame, or a mapping of columns."""
    if isinstance(source, Table):
        return source
    if isinstance(source, str | Path):
        return read_table(source)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        frame = source.lazy().collect()
    elif isinstance(source, Mapping) or hasattr(source, "iloc"):
        frame = pl.DataFrame([_series(str(key), values) for key, values in source.items()])
    else:
        raise InputError(f"Expected a file path or a data frame, not {type(source).__name__}.")
    return Table(frame, name, np.arange(1, frame.height + 1))


def _series(name: str, values: Any) -> pl.Series:
    """One column; from pandas without pyarrow, which polars' own conversion needs."""
    if not hasattr(values, "iloc"):
        return pl.Series(name, values, strict=False)
    if (zone := getattr(values.dtype, "tz", None)) is not None:
        instants = pl.Series(name, values.dt.tz_convert(None).to_numpy("datetime64[us]"))
        instants = instants.dt.replace_time_zone("UTC")
        return instants.dt.convert_time_zone(zone.key) if hasattr(zone, "key") else instants
    if isinstance(values.dtype, np.dtype) and values.dtype.kind != "O":
        plain = values.to_numpy()
        return pl.Series(name, plain.astype("M8[us]") if plain.dtype.kind == "M" else plain)
    items = values.to_numpy(object, na_value=None).tolist()
    if len({type(item) for item in items} - {type(None)}) > 1:
        items = [None if item is None else str(item) for item in items]
    return pl.Series(name, items)


def read_table(path: str | Path, *, split_spaces: bool = True) -> Table:
    """Read text with any usual separator (gzip too), a workbook or Parquet. It needs a header."""
    content = parse_content(read_bytes(path), path, split_spaces=split_spaces)
    if isinstance(content, Table):
        return content
    return with_header(content, str(path), first_full_row(content))


def parse_content(data: bytes, path: str | Path, *, split_spaces: bool = True) -> Table | Grid:
    """A table if the format names its columns, else a grid whose header is yet to be found."""
    if not (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        return parse_grid(data, path, split_spaces=split_spaces)
    try:
        return as_table(pl.read_parquet(io.BytesIO(data)), str(path))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{path} is a damaged Parquet file.") from error


def first_full_row(grid: Grid) -> int:
    """The first row that is as wide as the table: what stands above it is a title."""
    filled = grid.cells.head(_HEADER_SEARCH_ROWS).select(pl.all().is_not_null()).to_numpy()
    reach = filled.shape[1] - filled[:, ::-1].argmax(axis=1)
    usual = Counter(reach[::-1].tolist()).most_common(1)[0][0]
    counts = filled.sum(axis=1)
    if grid.separator == " ":  # every word of a title is a cell; R leaves out the corner
        return int(np.argmax((reach == usual) | ((reach == usual - 1) & (usual > 3))))
    row = int(np.argmax((counts > 0.6 * usual) & (counts >= min(usual, 2)) | (reach >= usual)))
    return row + _heads_groups(grid.cells[row : row + 3, :usual])


def _heads_groups(top: pl.DataFrame) -> bool:
    """Whether the first of three rows has titles for groups of columns, above their own."""
    if top.height < 3:
        return False
    groups, titles, values = (pl.Series(row, dtype=pl.String) for row in top.rows())
    are_words = not cells.is_missing(titles).any() and not titles.str.contains(r"^[\d+-]").any()
    return groups[1:].has_nulls() and are_words and values.str.contains(r"^[-+\d.,]+$").any()


def with_header(grid: Grid, name: str, header_row: int) -> Table:
    """The rows below `header_row`, in columns named by it."""
    header = unshielded(grid.cells[header_row]).row(0)
    body = unshielded(grid.cells[header_row + 1 :])
    table = Table(body, name, grid.rows[header_row + 1 :], grid.separator)
    named = max(index for index, title in enumerate(header) if title is not None)
    seen: Counter[str] = Counter()
    columns = []
    for index, (title, column) in enumerate(zip(header, body, strict=True)):
        if title is None and column.null_count() == body.height:
            continue
        if index > named and grid.separator and column.null_count():
            raise InputError(
                f"{table.where(column.is_not_null().arg_max() or 0)} has more cells than the "
                "header. Put quotes around cells that hold the separator."
            )
        title = title or f"column_{index + 1}"
        while seen[title]:
            seen[title] += 1
            title = f"{title}_{seen[title]}"
        seen[title] += 1
        columns.append(column.alias(title))
    return replace(table, frame=pl.DataFrame(columns))


def unshielded(frame: pl.DataFrame) -> pl.DataFrame:
    """Text cells without the apostrophe that our own CSV output puts before a formula."""
    # One look at all the cells first: with thousands of columns, a step for each is slow.
    if not frame.width or not pl.concat(frame.get_columns()).str.starts_with("'").any():
        return frame
    return frame.select(cells.unshield_formulas(pl.all()))
