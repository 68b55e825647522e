"""Edge lists: finding the header, the two node columns, and the marks and counts."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from halfseen.core.errors import InputError, listing
from halfseen.core.progress import note
from halfseen.networks.nodes import in_natural_order, names_from, positions
from halfseen.networks.reading.listing import Listing, Options
from halfseen.networks.sparse import Floats
from halfseen.tables import Table, as_table
from halfseen.tables.grid import Grid, read_bytes
from halfseen.tables.table import first_full_row, fold, parse_content, unshielded, with_header

_ENDS = [
    ("source", "target"), ("from", "to"), ("src", "dst"), ("src", "dest"), ("src", "tgt"),
    ("source", "destination"), ("origin", "destination"), ("sender", "receiver"),
    ("sender", "recipient"), ("bait", "prey"), ("citing", "cited"), ("ego", "alter"),
    ("head", "tail"), ("start", "end"), ("parent", "child"), ("user", "item"),
    ("row", "col"), ("row", "column"), ("quelle", "ziel"), ("source", "cible"),
]  # fmt: skip
_NOUNS = "node|vertex|id|name|protein|gene|person|user|author|actor|interactor|species|entity"
_SAMPLE_ROWS = 200
_MOST_SECTIONS = 1000


class PairList(NamedTuple):
    table: Table
    source: pl.Series
    target: pl.Series


def end_columns(titles: list[str]) -> tuple[int, int] | None:
    """The two columns whose titles say that they are the ends of a pair."""
    folded = [fold(title).lstrip("#%") for title in titles]
    stems = [re.sub(f"({_NOUNS})+$", "", title) for title in folded]
    for first, second in _ENDS:
        for words in (folded, stems):
            if first in words and second in words:
                return words.index(first), words.index(second)
    for at, title in enumerate(folded):
        if twin := re.fullmatch(f"(.*(?:{_NOUNS}).*)([1a])", title):
            other = twin[1] + ("2" if twin[2] == "1" else "b")
            if other in folded:
                return at, folded.index(other)
    return None


def without_comments(grid: Grid) -> Grid:
    """Drop rows that start with # or %, unless nodes are named so, as hashtags are."""
    first = grid.cells.to_series()
    marked = first.str.contains("^[#%]").fill_null(False)
    if not marked.any():
        return grid
    tags_elsewhere = grid.cells.width > 1 and grid.cells.to_series(1).str.contains("^[#%]").any()
    if tags_elsewhere or 2 * marked.sum() > len(marked):
        marked = first.str.contains(r"^[#%](\s|[#%]|$)").fill_null(False)
    keep = ~marked.to_numpy()
    for row in np.flatnonzero(~keep[:_SAMPLE_ROWS]):
        keep[row] = end_columns(_titles(grid, int(row))) is not None and not keep[:row].any()
    cells = grid.cells.filter(keep)
    cells = cells.select(column for column in cells if column.null_count() < cells.height)
    return Grid(cells, grid.rows[keep], grid.separator)


def named_header_row(grid: Grid) -> int | None:
    """The first row that reads as an edge list's header and not as a pair of its nodes."""
    for row in range(min(grid.cells.height, 12)):
        if ends := end_columns(titles := _titles(grid, row)):
            names = [titles[at] for at in ends]
            below = grid.cells[row + 1 :, :2]
            conventional = (fold(names[0]), fold(names[1])) in _ENDS[:2]
            if conventional or not any(column.is_in(names).any() for column in below):
                return row
    return None


def edge_table(grid: Grid, name: str, header: bool | None, known: pl.Series | None = None) -> Table:
    """The grid as a table, with made-up column names if it has no header."""
    named = None if header is False else named_header_row(grid)
    start = first_full_row(grid) if named is None else named
    if header is None:
        header = named is not None or _looks_like_header(grid, start, name, known)
    if header:
        return _joined_sections(grid, name, start)
    cells = unshielded(grid.cells[start:])
    cells.columns = [str(number + 1) for number in range(cells.width)]
    return Table(cells, name, grid.rows[start:], grid.separator)


def _joined_sections(grid: Grid, name: str, start: int) -> Table:
    """The table below a header. Results appended with a header of their own are lined up by it."""
    first, second = (grid.cells.to_series(min(at, grid.cells.width - 1)) for at in (0, 1))
    title = pl.Series([first[start] or "source", "source", "Source"])
    again = (
        first.is_in(title.implode()) & second.is_in([second[start] or "target", "target", "Target"])
    ).arg_true()
    starts = [start, *again.filter(again > start)]
    if len(starts) == 1:
        return with_header(grid, name, start)
    if len(starts) > _MOST_SECTIONS:
        raise InputError(
            f"{name} repeats its header over {_MOST_SECTIONS:,} times. Keep the first."
        )
    parts = [
        with_header(Grid(grid.cells[a:b], grid.rows[a:b], grid.separator), name, 0)
        for a, b in zip(starts, [*starts[1:], None], strict=True)
    ]
    frames, marked = [], any(part.find("link") for part in parts)
    for part, row in zip(parts, starts, strict=True):
        status = part.find("link")
        if status is None and part.find("probability"):
            raise InputError(
                f"{name}, row {grid.rows[row]}: these pairs have no results. Give them a "
                "`link` column of 1 and 0, in place of `probability`."
            )
        frame = part.frame.rename(dict(zip(part.columns[:2], parts[0].columns[:2], strict=False)))
        if marked:
            frame = (
                frame.rename({status: "link"}) if status else frame.with_columns(link=pl.lit("1"))
            )
        frames.append(frame)
    return Table(
        pl.concat(frames, how="diagonal"),
        name,
        np.concatenate([part.rows for part in parts]),
        grid.separator,
    )


def _titles(grid: Grid, row: int) -> list[str]:
    return [cell or "" for cell in grid.cells[row, :50].row(0)]


def _looks_like_header(grid: Grid, row: int, name: str, known: pl.Series | None) -> bool:
    top, body = grid.cells[row], grid.cells[row + 1 :]
    if top.width < 2 or not body.height:
        return False
    ends = list(top.row(0)[:2])
    elsewhere = [*body[:, :2], *([] if known is None else [known.cast(pl.String)])]
    if ends[0] is None:
        return True
    if any(column.is_in(ends).any() for column in elsewhere):
        return False
    for title, column in zip(top.row(0), body.head(_SAMPLE_ROWS), strict=True):
        # Words above a column in which every cell has a digit, or above one of flags.
        cells = column.drop_nulls()
        digits = cells.str.contains(r"(?i)\d|^(true|false|yes|no|na)$").all()
        numbers = cells.cast(pl.Float64, strict=False).null_count() == 0
        wordy = r"[^\W\d_]" if numbers else r"^\D+$"
        is_value = re.fullmatch(r"(?i)true|false|yes|no|nan?|[-+\d.]+e[-+\d]+", title or "na")
        if len(cells) and digits and not is_value and re.search(wordy, title):
            return True
    if not any(re.search(r"\d", end or "") for end in ends):
        note(f"{name}: read {listing(ends)} as a pair of nodes. If it is a header, say --header.")
    return False


def pair_list(source: Any, header: bool | None = None, known: pl.Series | None = None) -> PairList:
    """The pairs in a file, a table, a data frame or a sequence."""
    if isinstance(source, str | Path):
        content = parse_content(read_bytes(source), source)
        if isinstance(content, Grid):
            content = edge_table(without_comments(content), str(source), header, known)
        source = content
    elif isinstance(source, np.ndarray | list | tuple) or not (
        isinstance(source, Table | dict) or hasattr(source, "columns")
    ):
        source = _columns_of(source)
    table = as_table(source, "the pairs")
    columns = table.columns
    if len(columns) > 2 and columns[0] in ("column_1", "", "Unnamed: 0"):
        columns = columns[1:]  # the row numbers that pandas and R write
    if len(columns) < 2:
        raise InputError(
            f"{table.name} has only one column, and a pair needs two. Separate them with commas, "
            "tabs, semicolons or spaces."
        )
    ends = [table.text(columns[at]) for at in end_columns(columns) or (0, 1)]
    if (blank := ends[0].is_null() | ends[1].is_null()).any():
        row = blank.arg_max() or 0
        raise InputError(f"{table.where(row)}: a node's name is missing. Fill or delete the row.")
    return PairList(table, *ends)


def _columns_of(pairs: Any) -> dict[str, Any]:
    if isinstance(pairs, np.ndarray) and pairs.dtype.kind in "iuf" and pairs.shape[1:] == (2,):
        return {"source": pairs[:, 0], "target": pairs[:, 1]}
    rows = list(pairs)
    if any(isinstance(row, str) or not hasattr(row, "__len__") or len(row) != 2 for row in rows):
        raise InputError("Pairs must have the shape (m, 2): two node names in each row.")
    return {"source": names_from(r[0] for r in rows), "target": names_from(r[1] for r in rows)}


def edge_listing(pairs: PairList, options: Options, nodes: pl.Series | None = None) -> Listing:
    """`nodes` are all the nodes in order, where the format lists them apart from the edges."""
    table, source, target = pairs
    if nodes is None:
        nodes = in_natural_order(pl.concat([source.unique(), target.unique()]))
        if all(table.frame[end.name].dtype.is_integer() for end in (source, target)):
            nodes = nodes.cast(pl.Int64)
    status = table.require(options.status) if options.status else table.find("link")
    marks = table.flags(status) if status and status not in (source.name, target.name) else None
    counts = _counts(table, options.counts, marks) if options.counts else None
    if counts is not None and not (counts > 0).all():
        marks = np.sign(counts) if marks is None else marks
    rows, name = table.rows, table.name  # not the table, whose text can then be freed
    return Listing(
        name=name,
        nodes=nodes,
        i=positions(nodes, source),
        j=positions(nodes, target),
        where=lambda row: f"{name}, row {rows[row]}",
        marks=marks,
        has_status=marks is not None,
        counts=counts,
    )


def _counts(table: Table, column: str | bool, marks: Floats | None) -> Floats:
    if not isinstance(column, str):
        raise InputError("counts must name the column that holds them.")
    counts = table.numbers(column)
    bad = (counts < 0) | (counts % 1 > 0) | (counts > 1e9)
    if marks is not None:
        bad |= (marks == 1) != (counts > 0)
    if bad.any():
        row = int(bad.argmax())
        raise InputError(
            f"{table.where(row)}: {counts[row]:g} in column {column!r} is not a count. A link "
            "needs a whole number from 1 to a billion, and any other pair 0 or a blank."
        )
    return counts
