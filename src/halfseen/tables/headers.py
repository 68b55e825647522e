"""A grid to a table: the one rule for headers, and the one for row labels."""

import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, Unpack

import numpy as np
import polars as pl

from halfseen.core.arrays import Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note, warn
from halfseen.core.options import option
from halfseen.tables import cells
from halfseen.tables.delimited import COMMENT
from halfseen.tables.grid import Grid, stacked
from halfseen.tables.options import TableOptions
from halfseen.tables.table import Table, is_counter

Evidence = Callable[[Grid], tuple[bool, bool]]

_SEARCH_ROWS = 50
_MOST_GAPS = 5  # blank rows above the table
_TITLE_SHARE = 0.6  # a row that fills no more of the table's width than this is a title
_VALUE_SHARE = 0.8  # of a column's cells: a typo doesn't make it a column of names
_VALUE = (  # a number or a time, a date with its month's name, yes or no
    r"(?i)^([-+−($€£]*\s?[.,]?\d[\d\s.,:/'%)+\-etz]*|\d\d?[ -]\pL{3,9}[ -]\d\d[\d :]*"
    r"|true|false|yes|no)$"
)
_UNTITLED = re.compile(r"(Unnamed: \d+|__index_level_\d+__)?")  # as pandas reads and writes one


class Header(NamedTuple):
    """Where the table starts among a grid's rows, and whether that row holds its titles."""

    row: int
    present: bool
    doubtful: bool = False


def find_header(
    grid: Grid, evidence: Evidence | None = None, **reading: Unpack[TableOptions]
) -> Header:
    """A header has words above columns of values, and what stands above it is a title.

    Where types don't tell, because the first row is all names or could number the columns,
    `evidence` is asked whether it is a header and whether that is doubtful. It is given the grid
    from that row on. Without it, a table is taken to have a header.
    """
    given = reading.get("header")
    if grid.titled:
        return Header(0, True)
    row = _below_titles(grid) if reading.get("skip") is None else 0
    if given is not None:
        return Header(row, given)
    top = grid.cells[row : row + _SEARCH_ROWS]
    first, (words, values) = top.row(0), _above_values(top)
    if words.any() or re.match(COMMENT, first[0] or ""):
        return Header(row, True)
    numbers = [cell for cell, is_value in zip(first, values, strict=True) if is_value]
    are_whole = all(re.fullmatch(r"[0-9]{1,18}", cell) for cell in numbers)
    steps = np.diff([int(cell) for cell in numbers]) if are_whole else np.array([])
    counts_up = len(set(steps)) == 1 and bool(steps[0] > 0)  # pandas' 0, 1, 2; or years
    if first[0] is None and all(first[1:]) and are_whole:  # the blank corner above row labels
        return Header(row, True)
    if evidence and (not numbers or counts_up or (are_whole and values.all())):
        return Header(row, *evidence(grid.take(slice(row, None))))
    if counts_up and stacked(top).str.contains(r"^-?\d+$").all():
        raise header_in_doubt(grid, row, "number the columns")
    by_pandas = first == tuple(map(str, range(len(first))))
    return Header(row, not numbers or counts_up, doubtful=counts_up and not by_pandas)


def header_in_doubt(grid: Grid, row: int, as_header: str) -> InputError:
    """The refusal of a row of numbers that may be data. `as_header` is what else it may do."""
    return InputError(
        f"{grid.name}: row {grid.rows[row]} may {as_header}, or be data. Give "
        f"{option('header', True)} or {option('header', False)}.\n{grid.preview()}"
    )


def _above_values(top: pl.DataFrame) -> tuple[Mask, Mask]:
    """For each column of values, whether its first cell is a word or one more value."""
    text = stacked(top)
    is_filled = ~cells.is_missing(text).to_numpy().reshape(top.width, -1)
    is_value = text.str.contains(_VALUE).fill_null(False).to_numpy().reshape(top.width, -1)
    filled, values = is_filled[:, 1:].sum(axis=1), is_value[:, 1:].sum(axis=1)
    of_values = (values >= _VALUE_SHARE * filled) & (filled > 0)
    return of_values & is_filled[:, 0] & ~is_value[:, 0], of_values & is_value[:, 0]


def _below_titles(grid: Grid) -> int:
    """The first row that is about as wide as the table, or the fuller row of titles below it."""
    top = grid.cells.head(_SEARCH_ROWS)
    filled = stacked(top).is_not_null().to_numpy().reshape(top.width, -1).T
    counts, reach = filled.sum(axis=1), top.width - filled[:, ::-1].argmax(axis=1)
    usual = Counter(reach[::-1].tolist()).most_common(1)[0][0]
    if grid.separator == " ":  # every word of a title is a cell; R leaves out the corner
        widest_below = np.maximum.accumulate(np.append(reach[1:], usual)[::-1])[::-1]
        fits = (reach >= usual - 1) & (reach <= widest_below) & ((reach > 1) | (usual < 3))
        fits |= len(set(grid.lengths.values())) == 1  # with their blank cells, all rows are alike
    else:
        usual = max(usual, min(2, reach.max()))  # the second of two columns may be mostly blank
        fits = (counts > _TITLE_SHARE * usual) & (counts >= min(usual, 2)) | (reach >= usual)
    row = int(fits.argmax())
    for start in (np.flatnonzero(np.diff(grid.rows[: top.height]) > 1) + 1)[:_MOST_GAPS].tolist():
        # Narrower rows that a blank one sets apart from a header are facts about the table.
        if start > row and reach[:start].max() < counts[start] and start + 1 < top.height:
            words, values = _above_values(top[start:])
            row = start if words.any() and not values.any() else row
    while row + 2 < top.height and _outdoes(top[row + 1 :], top.row(row)):
        row += 1
    return row


def _outdoes(top: pl.DataFrame, above: tuple[str | None, ...]) -> bool:
    """Whether the first row has more titles than the row above, which then heads groups of them."""
    titles = top.row(0)
    if len({*titles[1:]} - {None}) <= len({*above[1:]} - {None}):
        return False
    words, values = _above_values(top)
    # Outcomes of 1 and 0 may well start with a word; measurements don't.
    measured = stacked(top[1:, np.flatnonzero(words).tolist()]) if words.any() else None
    return measured is not None and not values.any() and measured.str.contains("[2-9]").any()


def to_table(grid: Grid, head: Header, **reading: Unpack[TableOptions]) -> Table:
    """The rows from the header on, under their titles, with their row labels marked."""
    given, labels = reading.get("row_labels"), list(grid.labels)
    frame, rows = grid.cells, grid.rows
    if not grid.titled:
        part = grid.take(slice(head.row, None)) if head.row else grid
        body, start = _unshielded(part.cells), 1 if head.present else 0
        titles = list(body.row(0)) if head.present else [None] * body.width
        frame, rows = body[start:], part.rows[start:]
        if head.present:
            titles = _lined_up(titles, part, given)
        if len(titles) > frame.width:  # R's last column, if it is blank throughout
            frame = frame.with_columns(last=pl.lit(None, pl.String))
        frame.columns = cells.column_names(titles)
        _report(grid, head, reading)
    else:
        titles = list(frame.columns)
    if head.present and not labels:
        untitled = [bool(_UNTITLED.fullmatch(title or "")) for title in titles]
        labels = frame.columns[: untitled.index(False)] if not all(untitled) else []
    if given is not None:
        labels = (labels or frame.columns[:1]) if given else []
    if labels and not grid.titled and given is None:
        note(f"{grid.name}: the first column has no title, and is read as row labels.")
    options = reading | {"types": None}
    table = Table(frame, grid.name, rows, grid.separator, labels, head.present, options)
    return table.with_types(reading.get("types"))


def _lined_up(titles: list[str | None], grid: Grid, row_labels: bool | None) -> list[str | None]:
    """The titles above their own columns. R's header is one short: it leaves out the row names."""
    length, *others = [grid.lengths.get(number) for number in grid.rows[:_SEARCH_ROWS].tolist()]
    extra = [grid.cells[1:, name] for name in grid.cells.columns if length and int(name) >= length]
    if grid.separator == " " and any(other < length for other in others if other and length):
        note(f"{grid.name}: rows with fewer cells than the header are read as lacking the last.")
    first = grid.cells[1:, 0]
    is_short = len(extra) < 2 and length and {*others} <= {length + 1, None}
    if not extra:
        if is_short and row_labels is None and is_counter(first):
            warn(
                f"{grid.name}: the rows end in one more separator than the header, which is passed "
                f"over. If they begin with R's row names, give {option('row_labels', True)}."
            )
        return [None, *titles] if is_short and row_labels else titles
    are_names = not first.has_nulls() and first.n_unique() == len(first)
    if len(extra) == 1 and (row_labels or (row_labels is None and is_short and are_names)):
        if not (row_labels or is_counter(first)):
            warn(
                f"{grid.name}: the header is one cell short, so its titles start at the second "
                f"column, as R writes them. If not, give {option('row_labels', False)}."
            )
        return [None, *titles[:-1]]
    if extra[-1].has_nulls() and row_labels is None:
        row = 1 + (extra[-1].is_not_null().arg_max() or 0)
        raise InputError(
            f"{grid.name}, row {grid.rows[row]} has more cells than the header. Put quotes around "
            f"cells that hold the separator, or give another with {option('sep')}. To keep the "
            f"extra cells as untitled columns, give {option('row_labels', False)}. If the table "
            f"starts at that row, give {option('skip', int(grid.rows[row]) - 1)}.\n"
            + grid.take(np.isin(np.arange(len(grid.rows)), [0, 1, row])).preview()
        )
    return titles


def _report(grid: Grid, head: Header, reading: TableOptions) -> None:
    first = listing(filter(None, grid.cells.row(head.row)), 4)
    if head.row:
        note(
            f"{grid.name}: the table starts at row {grid.rows[head.row]}, and the rows above are "
            f"read as its title. {option('skip')} sets how many to pass over."
        )
    if head.doubtful:
        read = "a header" if head.present else "data"
        other = option("header", not head.present)
        warn(f"{grid.name}: read {first} as {read}. If that is wrong, give {other}.")
    elif not head.present and reading.get("header") is None:
        note(f"{grid.name} has no header: {first} is read as data.")


def _unshielded(frame: pl.DataFrame) -> pl.DataFrame:
    """Text cells without the apostrophe that our own CSV output puts before a formula."""
    if not stacked(frame).str.starts_with("'").any():
        return frame
    return frame.select(pl.all().str.replace(f"^'({cells.FORMULA_START})", "$1"))
