"""Node tables: the nodes that they add, and what they say of each."""

import re
from collections.abc import Set
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from halfseen.core.arrays import Ints, Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note, warn
from halfseen.core.options import option
from halfseen.networks.graph.covariates import Covariates
from halfseen.networks.graph.nodes import Nodes, positions, spelled_as
from halfseen.networks.io.options import Options
from halfseen.networks.io.pair_lists import as_known
from halfseen.tables import Grid, Header, Table, find_header, read_grid, to_table, unpack
from halfseen.tables.cells import as_text, fold

_FILE_NAME = re.compile(r"\.(csv|tsv|txt|tab|dat|xlsx?|parquet|feather|gz|bz2|xz|zst|zip)$")
_NO_TITLE = re.compile(r"(?i)column_\d+|unnamed: \d+|index|row|#")
_ID_TITLES = ("node", "nodes", "id", "vertex")
_NODE_TITLES = (*_ID_TITLES, "name", "label")


def several(given: Any) -> list[Any]:
    """One source, or a list of files or frames, as a list. A list of names is one source."""
    if not isinstance(given, list | tuple):
        return [] if given is None else [given]
    are_sources = any(not np.isscalar(each) or _FILE_NAME.search(str(each)) for each in given)
    return list(given) if are_sources or not given else [given]


def side_grid(source: Any, name: str, known: pl.Series) -> tuple[Grid, Header]:
    """The cells of a file whose rows start with a node, and whether it has a header."""
    if isinstance(source, list | tuple | Set | range | np.ndarray | pl.Series):
        source = {"node": list(source)}
    source = unpack(str(source)) if isinstance(source, str | PathLike) else source
    grid = read_grid(source, name)
    if grid.separator == " " and known.str.contains(" ").any() and '"' not in source.text:
        whole = read_grid(source, name, sep="none")  # the spaces may be within names
        grid = whole if (positions(known, whole.cells[:, 0]) >= 0).any() else grid

    def evidence(part: Grid) -> tuple[bool, bool]:
        corner, *rest = part.cells.row(0)
        is_known = positions(known, part.cells[:, 0]) >= 0
        if is_known[0] or (corner or "").isdigit():
            return False, False
        if corner is None or fold(corner) in _NODE_TITLES or is_known[1:].all():
            return True, False
        # The table adds nodes, so its first row may be one of them.
        is_header = not all(
            cell in column for cell, column in zip(rest, part.cells[1:, 1:], strict=True)
        )
        if not is_header:
            warn(f"{part.name}: read {corner!r} as a node. If it is a title, call it `node`.")
        return is_header, False

    return grid, find_header(grid, evidence)


def node_table(source: Any, known: pl.Series, options: Options) -> Table:
    """A table with one row for each node, whose name is in the first column."""
    known = known.cast(pl.String).unique(maintain_order=True)
    table = source
    if not isinstance(table, Table):
        table = to_table(*side_grid(_with_index_if_needed(source), "the node table", known))
    types = options.reading.get("types") or {}
    table = table.with_types({title: kind for title, kind in types.items() if table.find(title)})
    if (mark := options.reading.get("decimal")) and not table.decimal_mark:
        table = replace(table, options=table.options | {"decimal": mark})
    title = _name_column(table, known)
    names = spelled_as(known, as_known(table.text(title), known))
    # Where the names stand further right, a first column that never repeats is another id.
    first = as_text(table.frame[:, 0])
    is_id = first.is_unique().all() and not first.str.contains(r"^-?\d*[.,]\d+$").any()
    if is_id and table.columns[0] in table.variables and table.columns[0] != title:
        note(f"{table.name}: {table.columns[0]!r} is read as another id, and is not used.")
    unused = {title, table.columns[0]} if is_id else {title}
    facts = [table.frame[other] for other in table.variables if other not in unused]
    table = _with_one_row_each(replace(table, frame=pl.DataFrame([names, *facts]), labels=()))
    if len(names) and names[-1] not in known:
        table.refuse_total()
    return table


def _with_index_if_needed(source: Any) -> Any:
    """pandas' plain index of whole numbers names the nodes, if the first column can't."""
    if not hasattr(source, "iloc") or source.ndim != 2 or not source.shape[1] or source.index.name:
        return source
    first = source.iloc[:, 0]
    has_fractions = first.dtype.kind == "f" and (first % 1 > 0).any()
    is_attribute = has_fractions or (first.dtype.kind == "O" and 2 * first.nunique() <= len(first))
    is_plain = source.index.dtype.kind in "iu" and fold(str(first.name)) not in _NODE_TITLES
    return source.rename_axis("node ") if is_plain and is_attribute else source


def _name_column(table: Table, known: pl.Series) -> str:
    """The first column, or the one after row labels or a counter; else the only one of nodes."""

    def matches(title: str) -> int:
        names = as_known(as_text(table.frame[title]).unique(), known)
        return int((positions(known, names) >= 0).sum())

    leading = table.columns[: len(table.columns) - len(table.variables) + 1]
    counts = {title: matches(title) for title in leading}
    title = max(leading, key=counts.__getitem__)
    last = leading[-1]
    if title != last and counts[last] and table.text(last).is_unique().all():
        title = _first_or_next(table, title, last, 2 * counts[last] > len(table))
    if not counts[title] and len(table) and len(table.columns) > 1:
        further = [other for other in table.variables if 2 * matches(other) > len(table)]
        further = [other for other in further if fold(other) in _ID_TITLES] or further
        if not further or not all(table.text(c).equals(table.text(further[0])) for c in further):
            raise InputError(
                f"{table.name}: the first column ({listing(table.text(title), 3)}) names no node "
                f"of the network ({listing(known, 3)}). Put the nodes' names first."
            )
        title = further[0]
    if title != table.columns[0]:
        note(f"{table.name}: the nodes are in column {title!r}.")
    return title


def _first_or_next(table: Table, first: str, other: str, other_fits: bool) -> str:
    """Row numbers meet numbered nodes by chance, so only the titles can tell which are meant."""
    if fold(first) in _ID_TITLES:
        return first
    if fold(other) in _ID_TITLES or table.text(first).equals(table.text(other)):
        return other
    if other_fits and _NO_TITLE.fullmatch(first):
        raise InputError(
            f"{table.name}: both the first column and {other!r} could name the nodes. Give the "
            f"one that does the title `node`.\n{table.preview()}"
        )
    return first


def _with_one_row_each(table: Table) -> Table:
    """The table without exact copies of rows. A node with two different rows is an error."""
    if not table.frame[:, 0].is_unique().all():
        is_first = table.frame.select(pl.struct(pl.all()).is_first_distinct()).to_series()
        table = table.take(is_first.to_numpy())
    names = table.frame[:, 0]
    if (bad := names.is_null() | ~names.is_first_distinct()).any():
        row = bad.arg_max() or 0
        cause = "the name is blank" if names[row] is None else f"{names[row]!r} is listed again"
        raise InputError(f"{table.where(row)}: {cause}. Give each node one row.")
    return table


def find_on_one_side(nodes: Nodes, names: pl.Series, place: str) -> Ints:
    """Each name's position, or -1. Where both sides use the same names, on the side that fits."""
    if nodes.second_side is None or nodes.series.is_unique().all():
        return nodes.find(names)
    distinct, fits = names.unique(), []
    for side in (~nodes.second_side, nodes.second_side):
        both = int((positions(nodes.series.filter(side), distinct) >= 0).sum())
        fits.append(both / (side.sum() + len(distinct) - both))
    as_target = fits[1] > fits[0]
    if min(fits):
        warn(
            f"{place}: both sides use these names, and they are read as the "
            f"{'targets' if as_target else 'sources'}. If that is wrong, rename one side."
        )
    return nodes.find(names, as_target)


def node_facts(
    tables: list[Table], nodes: Nodes, options: Options
) -> tuple[dict[str, Any], Mask | None]:
    """The graph's covariates, text and labels; and which nodes were surveyed, if a table says."""
    n, covariates, sampled = len(nodes.series), Covariates(), None
    text, labels = (pl.repeat(None, n, dtype=pl.String, eager=True) for _ in range(2))
    asked = [options.text] if isinstance(options.text, str | int) else list(options.text or [])
    for table in tables:
        at = find_on_one_side(nodes, table.text(table.columns[0]), table.name)
        words = [
            title for name in asked for part in str(name).split(",") if (title := table.find(part))
        ]
        taken = {table.columns[0], *words}
        if words:
            joined = pl.concat_str(map(table.text, words), separator=" ", ignore_nulls=True)
            text.scatter(at, pl.select(joined).to_series())
        if flag := table.find("observed"):
            sampled = np.zeros(n, bool) if sampled is None else sampled  # others only were named
            sampled[at] = table.flags(flag) == 1
        label = table.find("label") or table.find("name")
        if label and 2 * table.text(label).n_unique() > len(table):  # else it is a class
            labels.scatter(at, table.text(label))
            taken.add(label)
        titles = [title for title in table.columns if title not in taken and title != flag]
        covariates = covariates.joined(Covariates.from_table(table, titles, at, n))
    if asked and not text.count():
        raise InputError(
            f"No node table has words in a column {listing(asked)}. {option('text')} names a "
            f"column of the table that {option('nodes')} gives."
        )
    facts = {"text": text if asked else None, "labels": labels if labels.count() else None}
    return facts | {"covariates": covariates}, sampled
