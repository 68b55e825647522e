"""Cells that stand where nodes do, and are not nodes of their own."""

from dataclasses import replace

import numpy as np
import polars as pl

from halfseen.core.errors import listing
from halfseen.core.notes import note, warn
from halfseen.core.options import option
from halfseen.networks.graph.nodes import in_natural_order, positions
from halfseen.networks.io.listing import Listing
from halfseen.tables.cells import is_missing, plain_numbers

MARGIN = r"^(?i:all|\(all\)|(grand |row |column )?totals?|sum)$"  # as pandas, R and Excel name one
_WHOLE_AS_FLOAT = r"^-?\d+([.,]0+|(\.\d+)?[eE]\+\d+)$"  # pandas writes 3.0, and R 1e+05
_LARGEST_EXACT = 2**53


def respelled(names: pl.Series) -> pl.Series:
    """Among numbered nodes, 3.0 as 3 and 1e+05 as 100000."""
    if names.dtype != pl.String or not (is_float := names.str.contains(_WHOLE_AS_FLOAT)).any():
        return names
    values = plain_numbers(names)
    is_whole = (is_float | names.str.contains(r"^-?\d+$")) & (values % 1 == 0)
    if not (
        (is_whole & (values.abs() < _LARGEST_EXACT)).fill_null(False) | is_missing(names)
    ).all():
        return names
    whole = values.cast(pl.Int64, strict=False).cast(pl.String)
    return whole.zip_with(is_float.fill_null(False), names).alias(names.name)


def with_true_names(found: Listing) -> Listing:
    """The listing without placeholders and margins, and with one name for each number."""
    if found.nodes.dtype != pl.String:
        return found
    way_out = f"{option('as_typed', True)} keeps every name as it is."
    names = respelled(found.nodes)
    if (changed := names != found.nodes).any():
        old, new = (each.filter(changed)[0] for each in (found.nodes, names))
        note(f"{found.name}: the nodes are numbered, so {old!r} is read as {new!r}. {way_out}")
    is_false = _placeholders(names, found.name).to_numpy() | _margins(found)
    if is_false.any():
        is_lost = is_false[found.i] | is_false[found.j]
        warn(
            f"{found.where(int(is_lost.argmax()))}: {listing(names.filter(is_false))} is read as a "
            f"gap or a total, not a node. Rows left out: {is_lost.sum():,}. {way_out}"
        )
        found = found.take(np.flatnonzero(~is_lost))
    elif not changed.any():
        return found
    nodes = in_natural_order(names.filter(~is_false))
    place = positions(nodes, names)
    return replace(found, nodes=nodes, i=place[found.i], j=place[found.j])


def _placeholders(names: pl.Series, place: str) -> pl.Series:
    """Signs such as - are gaps. NA is one among numbers, but among words it may be Namibia."""
    is_gap = is_missing(names)
    if not is_gap.any() or names.filter(~is_gap).str.contains(r"^\d+$").all():
        return is_gap
    is_word = names.str.contains(r"^[A-Za-z]+$")
    if (is_written_gap := names.is_in(["NA", "NaN", "nan", "NULL", "null", "None"])).any():
        words = listing(names.filter(is_written_gap))
        warn(f"{place}: {words} is read as a node. If it marks a gap, delete those rows.")
    return is_gap & ~is_word


def _margins(found: Listing) -> np.ndarray:
    """A melted table's totals: so named, and paired with every node of the other column."""
    is_margin = found.nodes.str.contains(MARGIN).to_numpy(writable=True)
    for node in np.flatnonzero(is_margin):
        is_margin[node] = any(
            np.isin(other[other != node], other[own == node]).all() and (own == node).sum() > 1
            for own, other in ((found.i, found.j), (found.j, found.i))
        )
    return is_margin


def point_out_lookalikes(names: pl.Series) -> None:
    if names.dtype != pl.String:
        return
    names = names.unique(maintain_order=True)
    plain = names.str.normalize("NFKC").str.to_lowercase().str.replace(r"^(\d+)\.0+$", "$1")
    plain = plain.str.strip_chars().str.strip_suffix(".")
    if (alike := plain.is_duplicated()).any():
        first = names.filter(plain == plain.filter(alike)[0])
        warn(
            f"{listing(first)} were read as different nodes. They differ only in letter case or "
            f"in how a character or a number is written, as do {alike.sum():,} names in all."
        )
