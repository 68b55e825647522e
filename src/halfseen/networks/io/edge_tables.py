"""A grid of cells to an edge list's table: its comments, its header and appended results."""

import re

import numpy as np
import polars as pl

from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.networks.io.listing import Options
from halfseen.networks.io.old.grid import Grid
from halfseen.networks.io.old.headers import first_full_row, unshielded, with_header
from halfseen.networks.io.titles import end_columns, is_title, pair_columns
from halfseen.tables import Table
from halfseen.tables.cells import is_missing, parse_flags
from halfseen.tables.table import fold

_SAMPLE_ROWS = 200
_MOST_SECTIONS = 1000
_ENOUGH_ROWS = 20  # to tell that a pair cut off from all others is out of the ordinary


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
    if grid.cells.width > 1 and keep.any() and not keep[keep.argmax() :].all():
        # Among the pairs, "#a,b" is one commented out if a is a node, and else one of "#a".
        names = pl.concat(grid.cells[:, :2].filter(keep)).unique().implode()
        tagged = first.str.contains(r"^[#%]\w") & ~first.str.slice(1).is_in(names)
        tagged &= grid.cells.to_series(1).is_in(names)
        keep |= tagged.fill_null(False).to_numpy() & (np.arange(len(keep)) > keep.argmax())
    for row in np.flatnonzero(~keep[:_SAMPLE_ROWS]):
        keep[row] = not keep[:row].any() and end_columns(_titles(grid, int(row))) is not None
    cells = grid.cells.filter(keep)
    cells = cells.select(column for column in cells if column.null_count() < cells.height)
    return Grid(cells, grid.rows[keep], grid.separator)


def named_header_row(grid: Grid) -> int | None:
    """The first row that reads as an edge list's header: not a pair, nor a matrix's names."""
    for row in range(min(grid.cells.height, 12)):
        if ends := end_columns(titles := _titles(grid, row)):
            names, below = [titles[at] for at in ends], grid.cells[row + 1 :]
            if below.width > 2 and below.height > 2 and only_marks(below[:, list(ends)]):
                continue
            conventional = fold(names[0]) in ("source", "from") and titles[0]
            names += grid.cells[:row, :2].drop_nulls().to_series().to_list()  # pairs, or a title?
            alone = not any(column.is_in(names).any() for column in below[:, :2])
            if conventional or (alone and not grid.cells[:row, 1].is_in(names).any()):
                return row
    return None


def only_marks(frame: pl.DataFrame) -> bool:
    """Whether the first rows hold nothing but yes, no and gaps, as names would not."""
    text = pl.concat([column.cast(pl.String) for column in frame.head(_SAMPLE_ROWS)])
    return bool((is_missing(text) | parse_flags(text).is_not_null()).all())


def edge_table(grid: Grid, name: str, options: Options, known: pl.Series | None = None) -> Table:
    """The grid as a table, with made-up column names if it has no header."""
    if not grid.cells.width:
        raise InputError(f"{name} holds nothing but comments.")
    header, (grid, *appended) = options.header, _sections(grid, name)
    named = None if header is False else named_header_row(grid)
    start = _first_pair(grid) if named is None else named
    if header is None:
        header = named is not None or _looks_like_header(grid, start, name, known)
    if header:
        table = with_header(_without_row_names(grid, start), name, start)
    else:
        cells = unshielded(grid.cells[start:])
        cells.columns = [str(number + 1) for number in range(cells.width)]
        if cells.width == 3 and cells["2"].str.contains("^(<?--?>|--|p[pd])$").all():
            cells = cells.drop("2")  # a -> b, and Cytoscape's a pp b
        table = Table(cells, name, grid.rows[start:], grid.separator)
    return _joined([table, *(with_header(part, name, 0) for part in appended)], options.status)


def _titles(grid: Grid, row: int) -> list[str]:
    return [cell or "" for cell in grid.cells[row, :50].row(0)]


def _first_pair(grid: Grid) -> int:
    """The first row below any title. A pair with fewer or more cells than the rest is no title."""
    start = first_full_row(grid)
    while start and grid.cells.width > 1:
        ends, below = _titles(grid, start - 1)[:2], grid.cells[start:, :2]
        recurs = [any((column == end).any() for column in below) for end in ends]
        numbers = all(end.isdigit() for end in ends)
        sizes = numbers and str(below.height) in _titles(grid, start - 1)[1:]  # "nodes links"
        # Split at spaces, a title may well begin with a node's name.
        words = _titles(grid, start - 1)
        like_pair = all(ends) and (numbers or grid.separator != " " or not any(words[2:]))
        if sizes or not (all(recurs) or (any(recurs) and like_pair)):
            break
        start -= 1
    return start


def _without_row_names(grid: Grid, start: int) -> Grid:
    """R's write.table numbers the rows, and leaves that column out of the header."""
    cells = grid.cells
    if grid.separator not in (" ", "\t") or cells.width < 3 or cells[start, -1] is not None:
        return grid
    numbers = cells.to_series()[start + 1 :].cast(pl.Int64, strict=False)
    if numbers.has_nulls() or not (numbers.diff() > 0).all() or cells[:, -1].null_count() > 1:
        return grid
    body = cells[start + 1 :, 1:].rename(dict(zip(cells.columns[1:], cells.columns, strict=False)))
    return grid._replace(cells=pl.concat([cells[: start + 1, :-1], body]))


def _looks_like_header(grid: Grid, row: int, name: str, known: pl.Series | None) -> bool:
    top, body = grid.cells[row], grid.cells[row + 1 :]
    if top.width < 2 or not body.height:
        return False
    ends = list(top.row(0)[:2])
    elsewhere = [*body[:, :2], *([] if known is None else [known.cast(pl.String)])]
    if ends[0] is None:
        return True
    if any(column.is_in(ends).any() for column in elsewhere):
        # pandas writes 0,1,2 above unnamed columns. As a pair, it would have a weight like others,
        # and a sorted list would go on with node 0.
        numbered = grid.separator != " " and top.row(0) == tuple(map(str, range(top.width)))
        if numbered and top.width > 2 and not body[:, 2].str.contains(r"^([2-9]|\d\d+)$").any():
            again = ((body[:, 0] == "0") & (body[:, 1] == "1")).any()
            return _guessed(again or body[0, 0] != "0", ends, name)
        return _guessed(False, ends, name) if numbered and body[0, 0] != "0" else False
    if ends[1] is None or "link" in map(fold, _titles(grid, row)[2:]):
        return ends[1] is not None
    sample = body.head(_SAMPLE_ROWS)
    for title, column in zip(top.row(0), sample, strict=True):
        # Words above a column in which every cell has a digit, or above one of flags.
        cells = column.drop_nulls()
        digits = cells.str.contains(r"(?i)\d|^(true|false|yes|no|na)$").all()
        numbers = cells.cast(pl.Float64, strict=False).null_count() == 0
        wordy = r"[^\W\d_]" if numbers else r"^\D+$"
        is_value = re.fullmatch(r"(?i)true|false|yes|no|nan?|[-+\d.]+e[-+\d]+", title or "na")
        if len(cells) and digits and not is_value and re.search(wordy, title):
            return True
    names = pl.concat([column.head(_SAMPLE_ROWS) for column in elsewhere]).drop_nulls()
    if _unlike_names(ends, names):
        return True
    if any(re.search(r"\d", end) for end in ends):
        return False
    # Neither name occurs again, which is telling if no other pair is cut off so.
    once = pl.concat(body[:, :2]).is_unique().to_numpy().reshape(2, -1)
    is_header = known is None and body.height >= _ENOUGH_ROWS and not once.all(axis=0).any()
    return _guessed(is_header, ends, name)


def _guessed(is_header: bool, ends: list[str], name: str) -> bool:
    read, way_out = ("a header", "--no-header") if is_header else ("a pair of nodes", "--header")
    note(f"{name}: read {listing(ends)} as {read}. If that is wrong, say {way_out}.")
    return is_header


def _unlike_names(ends: list[str], names: pl.Series) -> bool:
    """Whether two cells have a form that titles have, and none of these names."""
    if numbered := re.fullmatch(r"(\D*)[01]\n\1[12]", "\n".join(ends)):  # V1, V2; or pandas' 0, 1
        return not names.str.contains(rf"^{pl.escape_regex(numbered[1])}\d+$").any()
    if all(len(end) == 1 and end.isalpha() for end in ends):
        return bool((names.str.len_chars() > 1).all())
    return all(map(is_title, ends)) and 10 * sum(map(is_title, names)) <= len(names)


def _sections(grid: Grid, name: str) -> list[Grid]:
    """The list, then each batch of results appended to it, each from its header on."""
    if grid.cells.width < 2:
        return [grid]
    grid = _with_results_headed(grid)
    first, second = grid.cells[:, :2]
    again = first.is_in(["source", "Source"]) & second.is_in(["target", "Target"])
    top = named_header_row(grid)
    if top is not None and top and _titles(grid, top)[2:3] == ["probability"]:
        top = None if grid.cells[:top, 1].count() > 1 else top  # results, below a bare list
    if top is not None:
        again |= first.eq_missing(first[top:][:1]) & second.eq_missing(second[top:][:1])
    rows = again.arg_true()
    starts = [0, *rows.filter(rows > (top or 0))]
    if len(starts) == 1:
        return [grid]
    if len(starts) > _MOST_SECTIONS:
        raise InputError(
            f"{name} repeats its header over {_MOST_SECTIONS:,} times. Keep the first."
        )
    parts = []
    for a, b in zip(starts, [*starts[1:], None], strict=True):
        cells = grid.cells[a:b]
        cells = cells.select(column for column in cells if column.null_count() < cells.height)
        parts.append(Grid(cells, grid.rows[a:b], grid.separator))
    return parts


def _with_results_headed(grid: Grid) -> Grid:
    """Restore the header of probe's rows, where they were pasted below a narrower list."""
    cells = grid.cells
    if cells.width != 4 or not (at := cells[:, 3].is_not_null().arg_max()):
        return grid
    chance = cells[at:, 2].str.replace(",", ".").cast(pl.Float64, strict=False)
    are_chances = not chance.has_nulls() and chance.is_between(0, 1).all()
    if not (are_chances and (chance % 1 > 0).any() and only_marks(cells[at:, 3:])):
        return grid
    titles = pl.DataFrame([["source", "target", "probability", "link"]], cells.schema, orient="row")
    rows = np.insert(grid.rows, at, grid.rows[at])
    return Grid(pl.concat([cells[:at], titles, cells[at:]]), rows, grid.separator)


def _joined(parts: list[Table], title: str | None) -> Table:
    """One table of them all, lined up by their headers. An unmarked part lists links."""
    first = parts[0]
    if len(parts) == 1 or any(len(part.columns) < 2 for part in parts):
        return first
    frames, title = [], title or "link"
    statuses = [part.find(title) or part.find("link") for part in parts]
    for part, status in zip(parts, statuses, strict=True):
        ends = [part.columns[at] for at in pair_columns(part.columns)]
        if part is not first and len(part) and part.columns[2:] == ["probability"]:
            raise InputError(
                f"{part.where(0)}: these pairs have no results. Give them a `link` column of 1 "
                "and 0, in place of `probability`."
            )
        wanted = dict(zip([*ends, status], ["source", "target", title], strict=True))
        frame = part.frame.select(
            *(pl.col(old).alias(new) for old, new in wanted.items() if old),
            pl.exclude([*filter(None, wanted), *wanted.values()]),
        )
        if status is None and any(statuses):
            frame = frame.with_columns(pl.lit("1").alias(title))
        frames.append(frame)
    rows = np.concatenate([part.rows for part in parts])
    return Table(pl.concat(frames, how="diagonal"), first.name, rows, first.separator)
