"""Edge lists: the two node columns, and the marks and counts."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError
from halfseen.core.notes import note
from halfseen.networks.graph.nodes import in_natural_order, names_from, positions
from halfseen.networks.io.adjacency_lists import adjacency_list_in
from halfseen.networks.io.edge_tables import edge_table, without_comments
from halfseen.networks.io.listing import Listing, Options
from halfseen.networks.io.old.content import read_bytes
from halfseen.networks.io.old.grid import as_grid, parse_content
from halfseen.networks.io.titles import pair_columns
from halfseen.tables import Table, as_table, cells
from halfseen.tables.table import fold

# "3" is the third column of a list without a header, and "2" that of one numbered by pandas.
_LIKE_STATUS = "[23]|(is|has)?(status|label|result|outcome|edge|linked|interacts?|interaction|y)"
_LIKE_WEIGHT = "weight|value|count"
_NEVER_NODES = ("weight", "score", "probability")


class PairList(NamedTuple):
    table: Table
    source: pl.Series
    target: pl.Series


def pair_list(source: Any, header: bool | None = None, known: pl.Series | None = None) -> PairList:
    """The pairs in a file, a table, a data frame or a sequence."""
    if isinstance(source, str | Path):
        content = parse_content(read_bytes(source), source)
        if isinstance(content, Table):
            source = content
        elif listed := adjacency_list_in(content, str(source), header):
            source = listed.pairs
        else:
            grid = without_comments(as_grid(content, source))
            source = edge_table(grid, str(source), Options(header=header), known)
    elif isinstance(source, np.ndarray | list | tuple) or not (
        isinstance(source, Table | dict) or hasattr(source, "columns")
    ):
        source = _columns_of(source)
    table = as_table(source, "the pairs")
    columns = table.columns
    if sum(fold(column) not in _NEVER_NODES for column in columns) < 2:
        raise InputError(
            f"{table.name} has only one column of nodes, and a pair needs two. Separate them with "
            "commas, tabs, semicolons or spaces."
        )
    ends = [table.text(columns[at]) for at in pair_columns(columns)]
    if len(table) > 1 and ends[0][0] == ends[1][0] == "-":  # a row of units
        table, ends = table.take(np.arange(1, len(table))), [end[1:] for end in ends]
    if (blank := (ends[0].fill_null("") == "") | (ends[1].fill_null("") == "")).any():
        row = blank.arg_max() or 0
        raise InputError(f"{table.where(row)}: a node's name is missing. Fill or delete the row.")
    return PairList(table, *ends)


def _columns_of(pairs: Any) -> dict[str, Any]:
    if isinstance(pairs, np.ndarray) and pairs.dtype.kind in "iuf" and pairs.shape[1:] == (2,):
        return {"source": pairs[:, 0], "target": pairs[:, 1]}
    rows = list(pairs) if isinstance(pairs, Iterable) else [pairs]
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
    if marks is None:
        _check_unread_marks(pairs, options)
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
        directed=_declares_directions(table),
    )


def _declares_directions(table: Table) -> bool:
    """Gephi's edge tables say so in a column."""
    kind = table.frame.get_column("Type", default=None)
    return kind is not None and kind.dtype == pl.String and (kind == "Directed").any()


def _check_unread_marks(pairs: PairList, options: Options) -> None:
    """Rows that another column marks 0 must not pass for links unnoticed."""
    table, taken = pairs.table, (pairs.source.name, pairs.target.name, str(options.counts))
    for column in table.columns:
        like_status = re.fullmatch(_LIKE_STATUS, fold(column))
        if fold(column) in map(fold, taken) or table.frame[column].dtype.is_nested():
            continue
        if not (like_status or re.fullmatch(_LIKE_WEIGHT, fold(column))):
            continue
        text = table.text(column)
        values = text.unique()
        flags = cells.parse_flags(values)
        if not (zero := text.is_in(values.filter(flags == 0).implode())).any():
            continue
        where = f"{table.where(zero.arg_max() or 0)}: column {column!r}"
        if (flags == 1).any() and (flags.is_not_null() | cells.is_missing(values)).all():
            raise InputError(
                f"{where} seems to mark links and non-links. If so, say --status {column}; if "
                "every row is a link, delete the column."
            )
        if not like_status:
            note(f"{where} is 0. Such rows ({zero.sum():,}) count as links, like all listed pairs.")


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
