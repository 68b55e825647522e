"""A table with named columns, typed one column at a time so that names such as 007 survive."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.core.errors import InputError, listing
from halfseen.tables import cells

_MARK_SEARCH_ROWS = 1000
_TOTAL = re.compile(r"((?i:(grand )?totals?|summe|gesamt)|Sum|SUM):?")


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

    def refuse_total(self) -> None:
        """A last row of totals would pass for the most extreme of the rows."""
        for column in self.frame.select(pl.col(pl.String)) if len(self) > 2 else ():
            if _TOTAL.fullmatch(column[-1] or "") and (column == column[-1]).sum() == 1:
                raise InputError(
                    f"{self.where(len(self) - 1)} says {column[-1]!r}. If it sums up the other "
                    "rows, delete it; otherwise move it up."
                )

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
