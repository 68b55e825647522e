"""A grid of cells to an edge list's table: its header, comments and appended results."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from halfseen.core.errors import InputError
from halfseen.core.notes import warn
from halfseen.core.options import option
from halfseen.networks.io.ends import choose_ends, titled_ends
from halfseen.networks.io.options import Options
from halfseen.tables import Grid, Header, Table, find_header, to_table
from halfseen.tables.cells import is_missing, parse_flags, plain_numbers
from halfseen.tables.grid import stacked
from halfseen.tables.headers import header_in_doubt

_SAMPLE_ROWS = 100_000
_MOST_SECTIONS = 1000
_RESULT_TITLES = ["source", "target", "probability", "link"]  # of the pairs that `probe` offers


def are_titles(cells: Sequence[str | None], names: pl.Series) -> bool:
    """Whether a first row's cells never recur among the names, and are not numbered like them."""
    row = pl.Series(list(cells), dtype=pl.String).drop_nulls()
    if names.is_in(row.implode()).any():
        return False
    shapes, usual = (
        each.str.replace_all(r"\d+", "0") for each in (row, names.head(_SAMPLE_ROWS).drop_nulls())
    )
    return not (shapes.str.contains("0") & shapes.is_in(usual.implode())).any()


def edge_table(grid: Grid, options: Options, known: pl.Series | None = None) -> Table:
    """The grid as a table. `known` are the network's nodes, if the grid only refers to them."""
    if grid.titled or grid.cells.width < 2:
        return to_table(grid, find_header(grid, **options.reading), **options.reading)
    first, *appended = _sections(grid if options.as_typed else _without_comments(grid))
    head = _header(first, options, known)
    if head.doubtful and known is not None:  # the options don't reach a file beside the network
        warn(
            f"{grid.name}: row {first.rows[head.row]} is read as "
            f"{'a header' if head.present else 'a pair'}. If that is wrong, give the file the "
            "header source,target."
        )
        head = head._replace(doubtful=False)
    table = to_table(first, head, **options.reading)
    if not appended:
        return table
    return _joined(table, [to_table(part, Header(0, True)) for part in appended], options)


def _header(grid: Grid, options: Options, known: pl.Series | None) -> Header:
    given, declared = options.reading.get("header"), _source_target_rows(grid)
    if len(declared) and given is not False:
        return Header(int(declared[0]), True)
    head = find_header(grid, partial(_is_header, known=known), **options.reading)
    first, body = grid.cells.row(head.row), grid.cells[head.row + 1 :]
    if given is None and body.height and len(first) > 1:
        below = body.row(0)
        if not any(first[:2]) and titled_ends(below) and are_titles(below, stacked(body[1:, :2])):
            return Header(head.row + 1, True)  # the first row heads groups, as in NodeXL
        has_corner = first[0] is None and len(first) > 2
        if head.present and not has_corner and any((cell or "").isdigit() for cell in first[:2]):
            return head._replace(doubtful=True)  # it may be a pair with one spoiled cell
        if first[2:] == ("0",) and not head.present and are_titles(first[:2], stacked(body[:, :2])):
            return Header(head.row, True, doubtful=True)  # pandas calls an unnamed series 0
    return head if head.present else head._replace(row=_first_pair(grid, head.row))


def _is_header(grid: Grid, known: pl.Series | None) -> tuple[bool, bool]:
    """Whether a first row whose types don't tell is a header, and whether that is doubtful."""
    first, body = grid.cells.row(0), grid.cells[1:]
    if not body.height or len(first) < 2:
        is_header = bool(titled_ends(first))
        return is_header, known is None and not is_header and len(first) > 1
    names = stacked(body[:, :2])
    if known is not None:
        names = pl.concat([names, known.cast(pl.String)])
    if first == tuple(map(str, range(len(first)))) and grid.separator != " ":
        if known is not None and "0" not in names:
            return True, False
        return _numbers_the_columns(body, names)
    if first[1] == str(body.height) and not any(first[2:]) and first[0] == str(names.n_unique()):
        if known is None and body.height <= names.n_unique():  # as a pair it would fit in too
            raise header_in_doubt(grid, 0, "count the nodes and links")
        return True, True
    if not are_titles(first[:2], names):
        return False, False
    if titled_ends(first):
        return True, False
    # Where no name recurs at all, a first row that doesn't is no sign of a header.
    return known is not None or bool(names.head(_SAMPLE_ROWS).is_duplicated().any()), True


def _numbers_the_columns(body: pl.DataFrame, names: pl.Series) -> tuple[bool, bool]:
    """As `_is_header`, for pandas' 0,1. As a pair, it would lead on to other pairs of node 0."""
    leads_on = body[0, 0] == "0"
    like_weights = body.width < 3 or body[:, 2].str.contains(r"^([2-9]|\d\d+)$").any()
    is_header = not names.is_in(["0", "1"]).any() or not (leads_on or like_weights)
    return is_header, is_header or not (leads_on and like_weights)


def _first_pair(grid: Grid, row: int) -> int:
    """A pair above this row is no title, though it has fewer cells than the rest."""
    while row:
        one, other, *further = grid.cells.row(row - 1)
        names = stacked(grid.cells[row:, :2])
        if other is None or any(further[1:]) or are_titles([one, other], names):
            break
        row -= 1
    return row


def _source_target_rows(grid: Grid) -> pl.Series:
    source, target = (grid.cells[:, at] for at in (0, min(1, grid.cells.width - 1)))
    is_source = source.is_in(["source", "Source", "SOURCE"])
    return (is_source & target.is_in(["target", "Target", "TARGET"])).arg_true()


def _without_comments(grid: Grid) -> Grid:
    """Rows such as "#a,b" are commented out, unless nodes are named so, as hashtags are."""
    first, second = grid.cells[:, :2]
    is_marked = (first.str.starts_with("#") | first.str.starts_with("%")).fill_null(False)
    if (
        not is_marked.any()
        or second.str.contains("^[#%]").any()
        or 2 * is_marked.sum() > len(first)
    ):
        return grid
    is_comment = is_marked.to_numpy(writable=True)
    below = int(is_comment.argmin())  # the last comment above the pairs may hold their titles
    if below and titled_ends(grid.cells.row(below - 1)):
        is_comment[below - 1] = False
    if is_comment.any():
        warn(
            f"{grid.name}: rows that start with # or % are read as comments: {is_comment.sum():,}, "
            f"from row {grid.rows[is_comment][0]}. {option('as_typed', True)} reads them as pairs."
        )
    return grid.take(~is_comment)


def _sections(grid: Grid) -> list[Grid]:
    """The list, then each batch of results appended to it, each from its header on."""
    if grid.cells.width < 2:
        return [grid]
    grid = _with_results_headed(grid)
    starts = _source_target_rows(grid).to_list()
    if starts:
        above, below = grid.cells[: starts[0], :2], grid.cells[starts[0] :]
        are_results = list(below.row(0)[:3]) == _RESULT_TITLES[:3] and above[:, 1].count() > 1
        are_pairs = above.height and stacked(below[:, :2]).is_in(above[:, 1].implode()).any()
        starts = starts if are_results or are_pairs else starts[1:]
    if len(starts) > _MOST_SECTIONS:
        raise InputError(f"{grid.name} repeats its header over {_MOST_SECTIONS:,} times.")
    if not starts:
        return [grid]
    return [grid.take(slice(a, b)) for a, b in zip([0, *starts], [*starts, None], strict=True)]


def _with_results_headed(grid: Grid) -> Grid:
    """Restore the header of probe's rows, where they were pasted below a narrower list."""
    cells = grid.cells
    if cells.width != len(_RESULT_TITLES) or not (at := cells[:, 3].is_not_null().arg_max()):
        return grid
    chance = plain_numbers(cells[at:, 2])
    if chance.has_nulls() or not (chance.is_between(0, 1).all() and (chance % 1 > 0).any()):
        return grid
    if not (is_missing(cells[at:, 3]) | parse_flags(cells[at:, 3]).is_not_null()).all():
        return grid
    titles = pl.DataFrame([_RESULT_TITLES], cells.schema, orient="row")
    rows = np.insert(grid.rows, at, grid.rows[at])
    return replace(grid, cells=pl.concat([cells[:at], titles, cells[at:]]), rows=rows, lengths={})


def _joined(first: Table, appended: list[Table], options: Options) -> Table:
    """One table of them all, under the first one's titles. A part with no marks lists links."""
    own = first.require(options.status) if options.status else first.find("link")
    ends = choose_ends(first, [title for title in first.columns if title != own], options)
    status, frames = own or "link", [first.frame]
    for part in appended:
        marks = part.find(status) or part.find("link")
        if part.find("probability") and not marks:
            raise InputError(
                f"{part.name}: the pairs appended below the list have no results. Give them a "
                "`link` column of 1 and 0, in place of `probability`."
            )
        titles = dict(zip(part.columns, ends, strict=False)) | ({marks: status} if marks else {})
        frames.append(part.frame.select(pl.col(c).alias(titles.get(c, c)) for c in part.columns))
    if any(status in frame for frame in frames):
        frames = [f if status in f else f.with_columns(pl.lit("1").alias(status)) for f in frames]
    frame = pl.concat(frames, how="diagonal").drop("probability", strict=False)
    return replace(first, frame=frame, rows=np.concatenate([t.rows for t in (first, *appended)]))
