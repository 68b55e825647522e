"""A table with named columns. Its cells stay text until asked for, so that 007 survives."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.core.options import option
from halfseen.tables import cells
from halfseen.tables.cells import fold
from halfseen.tables.grid import preview, stacked
from halfseen.tables.options import TableOptions

Names: TypeAlias = str | Iterable[Any] | None

_MARK_SEARCH = 300  # rows and columns
_GROUPED = r"^-?[1-9]\d{0,2}\.\d{3}$"
_UNGROUPED = r"^-?[1-9]\d{0,2}$"
_TOTAL = re.compile(r"((?i:(grand )?totals?|summe|gesamt)|Sum|SUM):?")


@dataclass(frozen=True)
class Table:
    """The rows of a file or a frame, as `read_table` returns them.

    A column is given by its title, in any letter case, or by its number from 1.

    Attributes
    ----------
    frame : polars.DataFrame
        The cells: text if they come from text or a workbook, and otherwise of their own types.
    name : str
        What messages call the table.
    rows : ndarray
        Each row's number in its file, as a spreadsheet shows it.
    separator : str
        The mark between the cells; empty unless the source is text.
    labels : sequence of str
        The first columns, if they only label the rows, as pandas' index and R's row names do.
    has_header : bool
        If False, the titles are column_1, column_2 and so on.
    options : dict
        The options that it was read with.

    Examples
    --------
    >>> from halfseen.tables import as_table
    >>> table = as_table({"Sample": ["007", "008"], "Dose": ["1,5", "NA"]})
    >>> table.text("sample").to_list(), table.numbers(2).tolist()
    (['007', '008'], [1.5, nan])
    """

    frame: pl.DataFrame
    name: str
    rows: Ints
    separator: str = ""
    labels: Sequence[str] = ()
    has_header: bool = True
    options: TableOptions = field(default_factory=TableOptions)

    def __len__(self) -> int:
        return self.frame.height

    @property
    def columns(self) -> list[str]:
        return self.frame.columns

    @cached_property
    def counter(self) -> str | None:
        """The first column, if it has a title and counts the rows from 0 or from 1."""
        if self.labels or self.options.get("row_labels") is False or self.frame.width < 2:
            return None
        return self.columns[0] if is_counter(self.frame.to_series()) else None

    @property
    def variables(self) -> list[str]:
        """The columns that neither label nor count the rows."""
        return [name for name in self.columns if name not in self.labels and name != self.counter]

    @property
    def types(self) -> Mapping[str, str]:
        """The types that the user has set."""
        return self.options.get("types") or {}

    def with_types(self, types: Mapping[Any, str] | None) -> "Table":
        """The table with these columns' types set.

        Parameters
        ----------
        types : mapping or None
            "number", "category", "text" or "time", by column.
        """
        named = {self.require(column): kind for column, kind in (types or {}).items()}
        return replace(self, options=self.options | {"types": {**self.types, **named}})

    def where(self, row: int) -> str:
        """The place of a row, as the user sees it in their file.

        Parameters
        ----------
        row : int
            Counted from 0.
        """
        return f"{self.name}, row {self.rows[row]}"

    def preview(self) -> str:
        """The first rows as we see them, for a refusal."""
        return preview(self.frame, self.rows, self.columns if self.has_header else None)

    def find(self, name: str | int, by_number: bool = True) -> str | None:
        """The column of this title, whatever its case, spaces and underscores; or this number.

        Parameters
        ----------
        name : str or int
            A title, or a number from 1.
        by_number : bool
            False if only a title will do.
        """
        if (name := str(name)) in self._names:
            return name
        name = name.strip()
        matches = self._by_folded_title.get(fold(name), [])
        if len(matches) > 1:
            raise InputError(f"{self.name}: {name!r} could be {listing(matches)}. Rename one.")
        if by_number and not matches and re.fullmatch(r"[1-9][0-9]{0,5}", name):
            # Among titles that are numbers, one that is absent must not pass for another.
            matches = [] if any(map(str.isdigit, self.columns)) else self.columns[int(name) - 1 :]
        return matches[0] if matches else None

    def require(self, name: str | int) -> str:
        """As `find`, but a column that is absent is an error.

        Parameters
        ----------
        name : str or int
            A title, or a number from 1.
        """
        if (column := self.find(name)) is None:
            raise self.lacks(f"no column {name!r}.")
        return column

    def lacks(self, what: str) -> InputError:
        """A refusal that shows how the table was read.

        Parameters
        ----------
        what : str
            The end of a sentence such as "The table has no column 'y'."
        """
        ways = f"{option('sep')}, {option('skip')} or {option('header', not self.has_header)}"
        seen = f" We read it as below; if that is wrong, give {ways}.\n{self.preview()}"
        titles = f" It has {listing(self.columns)}." if self.has_header else ""
        return InputError(f"{self.name} has {what}{titles}{seen if self.separator else ''}")

    def named(self, names: Names) -> list[str]:
        """Columns from a list, or from text with commas. A title may hold commas too.

        Parameters
        ----------
        names : str, iterable or None
            Titles or numbers from 1.
        """
        if isinstance(names, str) or not isinstance(names, Iterable):
            names = [] if names is None else [names]
        columns = []
        for name in names:
            pieces = [piece for piece in str(name).split(",") if piece.strip()]
            pieces = [str(name)] if str(name) in self._names else pieces
            while pieces:
                ends = range(len(pieces), 0, -1)
                end = next((end for end in ends if self.find(",".join(pieces[:end]))), 1)
                columns.append(self.require(",".join(pieces[:end])))
                pieces = pieces[end:]
        return columns

    def take(self, keep: NDArray[Any]) -> "Table":
        """Some of the rows.

        Parameters
        ----------
        keep : ndarray
            A mask, or rows counted from 0.
        """
        index = np.flatnonzero(keep) if keep.dtype == bool else keep
        return replace(self, frame=self.frame[index], rows=self.rows[index])

    def text(self, column: str | int) -> pl.Series:
        """The column as typed; null only where it is blank.

        Parameters
        ----------
        column : str or int
            A title, or a number from 1.
        """
        values = self.frame[self.require(column)]
        if values.dtype.is_nested() or values.dtype == pl.Binary:
            raise InputError(f"{self.name}: column {column!r} holds {values.dtype}, not cells.")
        return cells.as_text(values)

    def numbers(self, column: str | int) -> Floats:
        """The column as floats, NaN where it is blank or NA. Other text is an error.

        Parameters
        ----------
        column : str or int
            A title, or a number from 1.
        """
        values, unread = self.read_numbers(name := self.require(column))
        if len(unread) and self.types.get(name) != "number":
            raise self._bad_cell(name, unread[0], "a number", "Correct it or leave it blank.")
        if len(unread):
            words = self.text(name).gather(unread).unique(maintain_order=True)
            note(f"Taken as gaps in {name!r}: {listing(words, 5)}.")
        return values

    def numbers_or_none(self, column: str | int) -> Floats | None:
        """As `numbers`, or None if the column holds text.

        Parameters
        ----------
        column : str or int
            A title, or a number from 1.
        """
        values, unread = self.read_numbers(self.require(column))
        return None if len(unread) else values

    def read_numbers(self, name: str) -> tuple[Floats, Ints]:
        """The column as floats, and the rows whose cells are neither finite numbers nor gaps.

        Parameters
        ----------
        name : str
            The exact title.
        """
        column, unread = self.frame[name], np.zeros(len(self), bool)
        if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
            column = self._parsed(text := self.text(name))
            unread = _unread(text, column)
        values = column.cast(pl.Float64).to_numpy(writable=True)
        unread |= np.isinf(values)
        values[unread] = np.nan
        return values, np.flatnonzero(unread)

    def flags(self, column: str | int) -> Floats:
        """The column as 1 for yes, 0 for no and NaN for blank or NA.

        Parameters
        ----------
        column : str or int
            A title, or a number from 1.
        """
        values = cells.parse_flags(text := self.text(column))
        if (unread := _unread(text, values)).any():
            raise self._bad_cell(text.name, unread.argmax(), "yes or no", "Use 1, 0 or a blank.")
        return values.to_numpy(writable=True)

    def refuse_total(self) -> None:
        """A last row of totals would pass for the most extreme of the rows."""
        for column in self.frame if len(self) > 2 else ():
            last = column[-1] if column.dtype == pl.String else None
            if _TOTAL.fullmatch(last or "") and (column == last).sum() == 1:
                raise InputError(
                    f"{self.where(len(self) - 1)} says {last!r}. If it sums up the other "
                    "rows, delete it; otherwise move it up."
                )

    @cached_property
    def decimal_comma(self) -> bool:
        """How to read a column that gives no clue of its own: as the rest of the table shows."""
        if self.decimal_mark or self.separator in ("", ",", ";"):
            return self.decimal_mark == "," or (not self.decimal_mark and self.separator == ";")
        # Decimals don't come in threes only, as in a column of 1.686, 939 and 4.410.
        text = self.frame.select(pl.col(pl.String))
        return stacked(text).str.contains(_GROUPED).any() and any(
            column.str.contains(_GROUPED).any() and column.str.contains(_UNGROUPED).any()
            for column in text
        )

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(self.columns)

    @cached_property
    def _by_folded_title(self) -> dict[str, list[str]]:
        titles: dict[str, list[str]] = {}
        for title in self.columns:
            titles.setdefault(fold(title), []).append(title)
        return titles

    @cached_property
    def decimal_mark(self) -> str:
        """The mark that was given or that the first rows show, or "" if there is none."""
        sample = self.frame[:_MARK_SEARCH, :_MARK_SEARCH].select(pl.col(pl.String))
        return self.options.get("decimal") or cells.decimal_mark(stacked(sample))

    def _parsed(self, text: pl.Series) -> pl.Series:
        plain, given = text.cast(pl.Float64, strict=False), self.options.get("decimal")
        if not _unread(text, plain).any() and not (
            self.decimal_comma and (self.separator or given)
        ):
            return plain
        if given:
            return cells.parse_both_ways(text)[1 if given == "," else 0]
        values, doubtful = cells.parse_numbers(text, self.decimal_comma)
        if not self.separator and not text.str.contains(r"\..*,").any():
            values = plain.fill_null(values)  # a workbook's or a frame's own numbers
        # A comma-separated file only quotes a number to hold thousands marks.
        unusual = None if self.separator == "," else "." if self.decimal_comma else ","
        if doubtful is not None and unusual and unusual in text[doubtful] and not self.decimal_mark:
            raise InputError(
                f"{self.where(doubtful)}: in {text[doubtful]!r} of column {text.name!r} the "
                f"{unusual!r} may mark decimals or thousands. Give {option('decimal', '.')} or "
                f"{option('decimal', ',')}."
            )
        return values

    def _bad_cell(self, column: str, row: Any, wanted: str, way_out: str) -> InputError:
        value = listing([self.text(column)[int(row)]])
        return InputError(
            f"{self.where(row)}: {value} in column {column!r} is not {wanted}. {way_out}"
        )


def is_counter(column: pl.Series) -> bool:
    """Whether the cells run 0, 1, 2, ... or 1, 2, 3, ..."""
    if len(column) < 3 or not (column.dtype.is_numeric() or column.dtype == pl.String):
        return False
    parts = (part.cast(pl.Float64, strict=False).to_numpy() for part in (column[:3], column))
    return all(values[0] in (0, 1) and (np.diff(values) == 1).all() for values in parts)


def _unread(text: pl.Series, values: pl.Series) -> NDArray[np.bool_]:
    if values.count() == text.count():
        return np.zeros(len(text), bool)
    unread = (values.is_null() & text.is_not_null()).to_numpy(writable=True)
    unread[unread] = ~cells.is_missing(text.filter(unread)).to_numpy()
    return unread
