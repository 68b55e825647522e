"""Formats that are read line by line, and not as tables: adjacency lists, SIF and MITAB."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from halfseen.core.arrays import Ints
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note, warn
from halfseen.core.options import option
from halfseen.networks.graph.nodes import in_natural_order, positions
from halfseen.networks.io.edge_tables import are_titles
from halfseen.networks.io.edge_values import with_values
from halfseen.networks.io.ends import titled_ends
from halfseen.networks.io.listing import Listing
from halfseen.networks.io.names import with_true_names
from halfseen.networks.io.options import Format, Options
from halfseen.tables import Grid, Source, Table
from halfseen.tables.cells import as_text
from halfseen.tables.delimited import COMMENT, given_separator

_SAMPLE_CHARACTERS = 100_000
_MOST_TITLES = 5  # rows above the first node
_RECURRING = 0.1  # of a list's further cells, if they are nodes and not attributes
_MITAB_NEGATIVE = 35  # the place of the column that says "tested, and no interaction"


class Rows(NamedTuple):
    name: str
    cells: pl.Series  # a list for each row, null where a cell is blank
    numbers: Ints  # of the rows in the file
    is_nested: bool = False  # the neighbours stood together, as in "a: b, c" or 'a,"b,c"'

    def below(self, start: int) -> "Rows":
        return self._replace(cells=self.cells[start:], numbers=self.numbers[start:])


def _lines(text: str, skip: int | None) -> tuple[pl.Series, Ints]:
    lines = pl.read_lines(re.sub("\r\n?", "\n", text).encode()).to_series().str.strip_chars(" ")
    kept = lines.str.contains(r"[^\s,;]") & ~lines.str.contains(f"^({COMMENT}|```)")
    places = np.flatnonzero(kept.to_numpy())
    if re.match(r"#.*\s+# GMT", text):  # networkx opens with "#" and its command line
        places = places[places > 0]
    places = places[places >= (skip or 0)]
    return lines.gather(places), places + 1


def _split(lines: pl.Series, separator: str) -> pl.Series:
    mark = pl.escape_regex(separator)
    cell = r'"[^"]*"|\S+' if separator == " " else rf' *"[^"]*" *{mark}|[^{mark}]*{mark}'
    bare = pl.element().str.strip_suffix(separator).str.strip_chars().str.strip_chars('"')
    return (lines + separator).str.extract_all(cell).list.eval(bare.replace("", None))


def text_rows(source: Source, options: Options, sample: bool = False) -> Rows:
    """A text's rows, each split into a node and its neighbours. `sample` takes only the first."""
    text = source.text
    text = text[: text.find("\n", _SAMPLE_CHARACTERS) + 1 or None] if sample else text
    lines, numbers = _lines(text, options.reading.get("skip"))
    body = lines[len(lines) // 3 :]  # a title has punctuation of its own
    signs = [sign for sign in ("->", ":") if (body.str.count_matches(sign) == 1).all()]
    marks = [mark for mark in "\t;," if 3 * body.str.contains(mark).sum() >= len(body)]
    if not marks and not body.str.contains(" ").any():  # the last nodes often stand alone
        marks = [mark for mark in "\t;," if lines.str.contains(mark).any()]
    given = options.reading.get("sep")
    separator = given_separator(given) if given else [*marks, " "][0]
    if len(separator) > 1:
        lines, separator = lines.str.replace_all(separator, "\x1f", literal=True), "\x1f"
    elif signs and not given:
        lines, separator = lines.str.replace(signs[0], "\x1f"), "\x1f"
    cells = _split(lines, separator)
    heads, rest = (cells.list.get(at, null_on_oob=True).fill_null("") for at in (0, 1))
    if separator == " " or (cells.list.len() > 2).any():
        return Rows(source.name, cells, numbers)
    names = heads[len(heads) // 3 :]
    inner = [mark for mark in (",;" + " " if signs else ",;") if rest.str.contains(mark).any()]
    if not inner or names.str.contains(inner[0]).any():
        return Rows(source.name, cells, numbers, bool(signs))
    neighbours = _split(rest.str.strip_chars("[]{}"), inner[0])
    neighbours = neighbours.list.eval(pl.element().str.replace("^'(.*)'$", "$1"))  # Python's quotes
    return Rows(
        source.name, pl.select(pl.concat_list(heads, neighbours)).to_series(), numbers, True
    )


def grid_rows(grid: Grid) -> Rows:
    cells = pl.select(pl.concat_list([as_text(column) for column in grid.cells])).to_series()
    return Rows(grid.name, cells, grid.rows)


def _first_node(rows: Rows, options: Options) -> int:
    """The first row below any title and header, whose words occur nowhere else."""
    if (header := options.reading.get("header")) is not None:
        return 1 if header else 0
    for start in range(min(len(rows.cells) - 1, _MOST_TITLES)):
        cells = rows.cells[start].drop_nulls().to_list()
        is_lone_node = len(cells) == 1 and " " not in cells[0]
        if is_lone_node or not are_titles(cells, rows.cells[start + 1 :].explode()):
            return start
    return 0


def ragged_format(rows: Rows, options: Options) -> Format | None:
    """The format, if the rows can't be a table of pairs and their attributes."""
    start = _first_node(rows, options)
    cells = rows.cells[start:].list.drop_nulls()
    heads, lengths = cells.list.first(), set(cells.list.len())
    if len(cells) < 2 or not heads.is_unique().all():
        return None
    titles = rows.cells[start - 1].to_list() if start else []
    if titled_ends(titles) or len(titles) >= max(3, *lengths):  # each column has a title
        return None
    has_many_lengths = len(lengths) > 3
    if rows.is_nested:
        return "adjacency" if has_many_lengths or _recur(_cells_from(cells, 1), heads) else None
    if max(lengths) < 3 or _has_inner_gap(rows.cells[start:]):
        return None
    second, further = cells.list.get(1, null_on_oob=True).drop_nulls(), _cells_from(cells, 2)
    are_nodes = _recur(further, pl.concat([heads, second]))
    if 2 not in lengths and _are_relations(second, pl.concat([heads, further])):
        return "sif" if are_nodes and len(lengths) > 1 else None
    # Short rows of two lengths may be pairs with and without a weight and a time.
    least = 3 if further.cast(pl.Float64, strict=False).count() and max(lengths) <= 4 else 2
    is_ragged = len(lengths) >= least or 1 in lengths
    is_list = is_ragged and _could_be_names(further) and (are_nodes or has_many_lengths)
    return "adjacency" if is_list or _are_mutual(cells) else None


def _are_mutual(cells: pl.Series) -> bool:
    """Whether each node that a row lists has a row that lists it back, as no weight would."""
    arcs = Counter((row[0], other) for row in cells.to_list() for other in row[1:])
    return all(one != other and arcs[other, one] == 1 for one, other in arcs)


def _cells_from(cells: pl.Series, place: int) -> pl.Series:
    return cells.list.slice(place).explode().drop_nulls()


def _recur(cells: pl.Series, nodes: pl.Series) -> bool:
    return cells.is_in(nodes.implode()).sum() > _RECURRING * len(cells)


def _has_inner_gap(cells: pl.Series) -> bool:
    """A table may leave a cell blank and fill the next; a list has no reason to."""
    after_gap = pl.element().is_not_null() & pl.element().shift(1, fill_value="").is_null()
    return cells.list.eval(after_gap).explode().any()


def _are_relations(cells: pl.Series, nodes: pl.Series) -> bool:
    return 2 * cells.n_unique() < len(cells) and not cells.is_in(nodes.implode()).any()


def _could_be_names(cells: pl.Series) -> bool:
    """Words, or whole numbers that aren't only marks of 1 and 0."""
    whole, numbers = (cells.cast(kind, strict=False).count() for kind in (pl.Int64, pl.Float64))
    return not numbers or (whole == len(cells) and not cells.is_in(["0", "1"]).all())


def read_adjacency(rows: Rows, options: Options) -> Listing:
    if (start := _first_node(rows, options)) and options.reading.get("header") is None:
        warn(
            f"{rows.name}: read {listing(rows.cells[start - 1].drop_nulls(), 4)} as a header. If "
            f"that is wrong, give {option('header', False)}."
        )
    if options.format is None:
        note(
            f"{rows.name}: each row is read as a node and its neighbours. If the further cells are "
            f"attributes, give {option('format', 'edges')}."
        )
    return _listing(rows.below(start), 1, "adjacency", options)


def read_sif(source: Source, options: Options) -> Listing:
    """A node, a relation and any number of targets; split at tabs if the file has any."""
    lines, numbers = _lines(source.text, options.reading.get("skip"))
    rows = Rows(source.name, _split(lines, "\t" if "\t" in source.text else " "), numbers)
    rows = rows.below(1 if options.reading.get("header") else 0)
    if (short := rows.cells.list.drop_nulls().list.len() == 2).any():
        raise InputError(
            f"{rows.name}, row {rows.numbers[short.arg_max() or 0]}: SIF needs a node, a relation "
            f"and a target. If the rows are plain pairs, give {option('format', 'edges')}."
        )
    return _listing(rows, 2, "sif", options)


def read_mitab(source: Source, options: Options) -> Listing:
    lines, numbers = _lines(source.text, options.reading.get("skip"))
    is_pair = ~lines.str.contains(r"(?i)^(#|ID\(?s?\)? interactor)").to_numpy()
    cells = lines.filter(is_pair).str.split("\t")
    negative = cells.list.get(_MITAB_NEGATIVE, null_on_oob=True).str.to_lowercase() == "true"
    marks = (~negative.fill_null(False)).cast(pl.Int8) if negative.any() else None
    if marks is not None:
        note(f"{source.name}: rows marked Negative ({negative.sum():,}) are read as non-links.")
    return _listing(
        Rows(source.name, cells.list.head(2), numbers[is_pair]), 1, "mitab", options, marks
    )


def _listing(
    rows: Rows, first_target: int, kind: Format, options: Options, marks: pl.Series | None = None
) -> Listing:
    heads = rows.cells.list.get(0, null_on_oob=True)
    if heads.has_nulls():
        row = rows.numbers[heads.is_null().arg_max() or 0]
        raise InputError(f"{rows.name}, row {row}: the first cell must name a node.")
    columns = {"source": heads, "target": rows.cells.list.slice(first_target), "row": rows.numbers}
    pairs = pl.DataFrame(columns | ({} if marks is None else {"link": marks}))
    pairs = pairs.explode("target").drop_nulls("target")
    table = Table(pairs.drop("row"), rows.name, pairs["row"].to_numpy())
    nodes = in_natural_order(pl.concat([heads.unique(), pairs["target"].unique()]))
    i, j = (positions(nodes, pairs[end]) for end in ("source", "target"))
    found = Listing(name=rows.name, nodes=nodes, i=i, j=j, where=table.where)
    found.remarks = {"format": kind}
    found = with_values(found, table, ["source", "target"], options)
    return found if options.as_typed else with_true_names(found)
