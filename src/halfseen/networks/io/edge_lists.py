"""An edge list's table to a listing."""

import numpy as np
import polars as pl

from halfseen.core.errors import InputError
from halfseen.core.notes import note, warn
from halfseen.core.options import option
from halfseen.networks.graph import sparse
from halfseen.networks.graph.nodes import numbered
from halfseen.networks.io.edge_values import named_columns, with_values
from halfseen.networks.io.ends import choose_ends, titled_ends
from halfseen.networks.io.listing import Listing
from halfseen.networks.io.names import with_true_names
from halfseen.networks.io.options import Options
from halfseen.tables import Table
from halfseen.tables.cells import as_text, is_missing, plain_numbers

_FIRST_ROWS = 200
_SAME_STEM = 3  # letters: "citing" and "cited" are one kind of thing
_CLEAR_COUNT = 5.0  # if chance would give this many pairs of a kind, their absence means something
_SAME_RANGE = 0.7  # of the numbers in both columns: two numberings seldom end together
_FAR_APART = 0.1  # of the nodes, beyond the last that one of the columns has
_MANY_NODES = 10  # so many in a row don't stay out of one column by chance
_CLEAR_EXCESS = 3.0  # times what chance would give


def listed_pairs(table: Table, options: Options) -> tuple[Table, pl.Series, pl.Series]:
    """The table's rows that are pairs, and their two ends."""
    taken = named_columns(table, options)
    titles = choose_ends(table, [title for title in table.columns if title not in taken], options)
    source, target = (table.text(title) for title in titles)
    are_words = table.has_header and not titles[0].isdigit()
    if are_words and (again := (source == titles[0]) & (target == titles[1])).any():
        note(f"{table.where(again.arg_max() or 0)} repeats the header, and is passed over.")
        table = table.take(~again.fill_null(False).to_numpy())
        source, target = (table.text(title) for title in titles)
    if (blank := (source.fill_null("") == "") | (target.fill_null("") == "")).any():
        row, first_pair = blank.arg_max() or 0, blank.arg_min() or 0
        skip = option("skip", int(table.rows[first_pair]) - 1)
        above = "" if blank[first_pair:].any() else f" If the pairs start below it, give {skip}."
        raise InputError(
            f"{table.where(row)}: a node's name is missing. Fill or delete the row.{above} If rows "
            f"list a node and any neighbours, give {option('format', 'adjacency')}."
            f"\n{table.preview()}"
        )
    if table.separator and not options.reading.get("sep"):
        _check_split(table, source.head(_FIRST_ROWS), target.head(_FIRST_ROWS))
    return table, source, target


def _check_split(table: Table, source: pl.Series, target: pl.Series) -> None:
    """What a wrong split leaves in every cell must not pass for a part of the names."""
    if not len(table):
        return
    if (
        source.str.contains(r"^[(\[][^)\]]*$").all()
        and target.str.contains(r"^[^(\[]*[)\]]$").all()
    ):
        raise InputError(
            f"{table.name} has each pair in brackets. Remove them, or give "
            f"{option('sep', table.separator)} if they are a part of the names.\n{table.preview()}"
        )
    if table.separator == "\t" and target.str.contains(r"^\d+( +[-\d.]+)+$").all():
        raise InputError(
            f"{table.name} has both tabs and spaces between numbers. Give {option('sep', 'space')} "
            f"to split at both, or {option('sep', 'tab')}.\n{table.preview()}"
        )


def edge_listing(table: Table, options: Options) -> Listing:
    table, source, target = listed_pairs(table, options)
    are_numbers = all(table.frame[end.name].dtype.is_integer() for end in (source, target))
    nodes, places = numbered(_as_numbers(pl.concat([source, target])))
    rows, name, ends = table.rows, table.name, [source.name, target.name]
    found = Listing(
        name=name,
        nodes=nodes,
        i=places[: len(table)],
        j=places[len(table) :],
        is_sorted=True,
        as_text=not are_numbers,
        where=lambda row: f"{name}, row {rows[row]}",  # not the table, whose text can be freed
        remarks={"format": "edges", "source": source.name, "target": target.name},
    )
    if ends != table.columns[:2]:
        note(f"{name}: the pairs are in columns {source.name!r} and {target.name!r}.")
    are_titled = table.has_header and titled_ends(ends)
    if not (options.format or options.source or options.target or are_titled):
        _check_no_further_nodes(table, ends, nodes, options)
    found = with_values(found, table, ends, options)
    found = found if options.as_typed else with_true_names(found)
    if options.bipartite is None and not options.directed and found.one_way is None:
        _check_one_numbering(found, table, ends)
    return found


def _check_no_further_nodes(
    table: Table, ends: list[str], nodes: pl.Series, options: Options
) -> None:
    """The next column may name a second neighbour in some rows, whose links would be lost."""
    further = table.columns[table.columns.index(ends[1]) + 1 :]
    if (
        nodes.dtype != pl.String
        or not further
        or further[0] in (*ends, *named_columns(table, options))
    ):
        return
    cells = as_text(table.frame[further[0]].drop_nulls().head(_FIRST_ROWS))
    words = cells.filter(plain_numbers(cells).is_null() & ~is_missing(cells))
    if 2 * words.is_in(nodes.implode()).sum() > len(cells):
        raise InputError(
            f"{table.name}: column {further[0]!r} names nodes too. Give "
            f"{option('format', 'adjacency')} if a row is a node and its neighbours, or "
            f"{option('format', 'edges')} if it is one pair.\n{table.preview()}"
        )


def _as_numbers(names: pl.Series) -> pl.Series:
    """Plain whole numbers as integers, which sort and match several times as fast as text."""
    for part in (names.head(1), names):
        numbers = part.cast(pl.Int64, strict=False)
        if numbers.has_nulls() or part.str.contains(r"^(0.|\+|-0)").any():
            return names
    return numbers


def _check_one_numbering(found: Listing, table: Table, ends: list[str]) -> None:
    """User 7 and film 7 must not pass for one node."""
    stems = {title.casefold()[:_SAME_STEM] for title in ends}
    are_alike = titled_ends(ends) or len(stems) == 1 or "".join(ends).isdigit()
    if (table.has_header and are_alike) or found.nodes.cast(pl.Int64, strict=False).has_nulls():
        return
    i, j, n = found.i, found.j, len(found.nodes)
    # With two numberings, pairs such as (7, 7), and pairs that come both ways, arise by chance.
    as_source, as_target = np.bincount(i, minlength=n), np.bincount(j, minlength=n)
    expected = float(as_source @ as_target) / max(1, len(i))
    loops = int((i == j).sum())
    if not expected or (i <= j).all() or (i >= j).all():
        return
    if not loops and expected >= _CLEAR_COUNT:
        return
    if table.has_header:
        is_likely = loops > 0 or ((as_source > 0) & (as_target > 0)).mean() < _SAME_RANGE
    else:  # with no titles to go by, one column must stop well short of the other
        beyond = n - 1 - min(i.max(), j.max())
        is_tree = min(as_source.max(), as_target.max()) == 1  # each node once, with its parent
        is_likely = not is_tree and beyond >= max(_FAR_APART * n, 2 if loops else _MANY_NODES)
        if not (is_likely or loops):
            return
    arcs, pairs = (sparse.distinct(sparse.pair_keys(i, j, n, way)) for way in (True, False))
    if len(arcs) - len(pairs) > _CLEAR_COUNT + _CLEAR_EXCESS * expected**2 / 2:
        return
    two, one = (option("bipartite", value) for value in (True, False))
    if is_likely:
        others = f" {option('source')} and {option('target')} choose other columns."
        others = others if len(table.columns) > 2 else ""
        raise InputError(
            f"{table.name}: {ends[0]!r} and {ends[1]!r} use the same numbers. Give {two} if they "
            f"number different things, or {one} if a number is one node in both.{others}\n"
            f"{table.preview()}"
        )
    warn(f"{table.name}: a number is read as one node in both columns. If not, give {two}.")
