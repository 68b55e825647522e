"""Adjacency lists: each row is a node, then all of its neighbours."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from halfseen.core.notes import note
from halfseen.networks.io.old.grid import Grid
from halfseen.networks.io.old.headers import unshielded
from halfseen.networks.io.old.separators import WORD, with_separator
from halfseen.networks.io.titles import end_columns, is_title
from halfseen.tables import Table

_SAMPLE_CHARACTERS, _SAMPLE_ROWS, _MOST_TITLES = 2**18, 1000, 6
_SIGNS = (r"\s*:(?:\s|$)", r"\s*->")  # a: b, c
_KNOWN_SHARE = 0.3  # of later neighbours, that must be seen first in some row or second


class AdjacencyList(NamedTuple):
    pairs: Table
    nodes: pl.Series  # those that head a row, some with no neighbour


def adjacency_list_in(content: str | Grid, name: str, header: bool | None) -> AdjacencyList | None:
    """The adjacency list that a text or a sheet holds, or None if it is something else."""
    if isinstance(content, Grid):
        cells = content.cells.select(pl.concat_list(pl.all())).to_series()
        rows, signed = pl.DataFrame({"row": content.rows, "cells": cells}), False
    else:
        if len(content) > _SAMPLE_CHARACTERS:  # most edge lists show in their first lines
            rows, signed = _rows(content[:_SAMPLE_CHARACTERS])
            if not _may_be_one(rows[:-1], signed):
                return None
        rows, signed = _rows(content)
    rows = rows.filter(pl.col("cells").list.drop_nulls().list.len() > 0)
    if not _may_be_one(rows, signed):
        return None
    lists = rows["cells"].list.drop_nulls()
    start = 0 if header is False else max(_first_node(lists), bool(header))
    rows = rows[start:].with_columns(cells=lists[start:])
    if not rows.height or (start and _titles_a_table(lists[start - 1].to_list(), rows["cells"])):
        return None
    heads = rows["cells"].list.first()
    pairs = rows.select("row", source=heads, target=pl.col("cells").list.slice(1))
    pairs = pairs.explode("target").drop_nulls()
    if not heads.is_unique().all() or not _lists_neighbours(rows["cells"], pairs, signed):
        return None
    note(
        f"{name}: read from row {rows['row'][0]} as an adjacency list: a node, then its "
        "neighbours. If it is an edge list, give it a header that starts with source, target."
    )
    table = Table(unshielded(pairs.drop("row")), name, pairs["row"].to_numpy())
    return AdjacencyList(table, unshielded(heads.to_frame()).to_series())


def _rows(text: str) -> tuple[pl.DataFrame, bool]:
    """Each row's number and cells; and whether a sign sets the node apart from its neighbours."""
    text, separator = with_separator(text)
    rows = pl.read_lines(text.encode()).select(line=pl.first().str.strip_chars(" "))
    rows = rows.with_row_index("row", 1).filter(pl.col("line").str.contains(r"[^\s,;|]"))
    tagged = rows["line"].str.contains("^[#%]")
    if tagged.sum() <= max(len(tagged) / 2, _MOST_TITLES):  # any more, and they are hashtags
        rows = rows.filter(~tagged)
    lines = rows["line"]
    if not (sign := _sign(lines, separator)):
        return rows.select("row", cells=_cells(lines, separator)), False
    parts = lines.str.extract_groups(rf"^(?<node>.*?)(?:(?:{sign})(?<rest>.*))?$").struct
    node, rest = parts.field("node"), parts.field("rest").fill_null("").str.strip_chars(' "[]{}')
    marks = [mark for mark in ",;" if rest.str.contains(mark).any()]
    within_names = node[len(node) // 3 :].str.contains(r"\S \S").any()
    neighbours = _cells(rest, marks[0] if marks else "\t" if within_names else "")
    cells = pl.concat_list(node.str.strip_chars(' "'), neighbours)
    unquoted = cells.list.eval(pl.element().str.replace(r"^'(.*)'$", "$1"))
    return rows.select("row", cells=unquoted), True


def _sign(lines: pl.Series, separator: str) -> str:
    """The pattern that stands between a node and a list of its neighbours, if there is one."""
    for sign in _SIGNS:
        if lines[len(lines) // 3 :].str.contains(sign).all():
            return sign
    if (lines[len(lines) // 3 :].str.count_matches(":") == 1).all():
        return ":"
    if separator not in ("\t", ",", ";"):
        return ""
    cells = _cells(lines.head(_SAMPLE_ROWS), separator).list.drop_nulls()
    if (cells.list.len() > 2).any():
        return ""
    # Two cells to a row, the second a list: unless nodes have commas in their names.
    first, second = (cells.list.get(at, null_on_oob=True).str.contains("[,;]") for at in (0, 1))
    return separator if second.any() and not first.any() else ""


def _cells(lines: pl.Series, separator: str) -> pl.Series:
    """Each line's cells, null where blank."""
    mark = pl.escape_regex(separator)
    found = (lines + separator).str.extract_all(
        rf' *"[^"]*" *{mark}|[^{mark}]*{mark}' if separator else WORD
    )
    cell = pl.element().str.strip_suffix(separator).str.strip_chars().str.strip_chars('"')
    return found.list.eval(cell.replace("", None))


def _may_be_one(rows: pl.DataFrame, signed: bool) -> bool:
    """Whether rows start with distinct names and have no gaps within, as tables do."""
    cells = rows["cells"][min(rows.height // 3, _MOST_TITLES) :]
    heads = cells.list.first()
    if not rows.height or heads.has_nulls() or not heads.is_unique().all():
        return False
    third = cells.list.get(2, null_on_oob=True)
    if (
        not signed
        and rows.height > _SAMPLE_ROWS
        and cells.list.drop_nulls().list.len().n_unique() == 1
    ):
        return bool(third.cast(pl.Float64, strict=False).count() < third.count())  # or weights
    after_gap = pl.element().is_not_null() & pl.element().shift(1, fill_value="").is_null()
    return not cells.list.eval(after_gap).explode().any()


def _first_node(lists: pl.Series) -> int:
    """The first row below any title and header, whose words occur nowhere else."""
    for row in range(min(len(lists) - 1, _MOST_TITLES)):
        words, below = lists[row].to_list(), lists[row + 1 :].explode()
        numbered = bool(re.search(r"\d", words[0])) and not re.search(r"\s", words[0])
        is_name = len(words) == 1 and " " not in words[0] and not is_title(words[0])
        if numbered or is_name or below.is_in(words).any():
            return row
    return 0


def _titles_a_table(titles: list[str], lists: pl.Series) -> bool:
    """Whether every column has a title, and they are not friend 1, friend 2, and so on."""
    spare = lists.list.len().to_numpy().astype(int) - len(titles)
    if len(titles) > 2 and _are_numbered(titles):
        return False
    if end_columns(titles):
        return True
    # R gives its row numbers no title.
    return bool((spare == 1).all() or (len(titles) > 2 and spare.max() == 0))


def _are_numbered(titles: list[str]) -> bool:
    first, *stems = (re.sub(r"[\s_]*\d+$", "", title).casefold() for title in titles)
    return len(set(stems)) == 1 and stems[0] not in ("", first)


def _lists_neighbours(lists: pl.Series, pairs: pl.DataFrame, signed: bool) -> bool:
    """Whether the cells past the second are names: not weights, attributes or a matrix's marks."""
    further = lists.list.slice(2).explode().drop_nulls()
    lengths = set(np.unique(lists.list.len().to_numpy()).tolist())
    if not pairs.height or pairs.n_unique() < 0.9 * pairs.height:
        return False
    leading = lists.list.head(2).explode().implode()
    if signed:  # or a colon within each name, and a comma between the two
        heads = lists.list.first().implode()
        return len(lengths) > 2 or bool(pairs["target"].is_in(heads).to_numpy().mean() > 0.1)
    if not len(further):
        return False
    known = further.is_in(leading).to_numpy().mean() > _KNOWN_SHARE
    ragged = len(lengths) > 2 or 1 in lengths
    numbers = further.str.replace(",", ".").cast(pl.Float64, strict=False)
    if numbers.count():
        # Among numbered nodes a weight looks like a name, and only the rows' lengths can tell.
        whole = not further.cast(pl.Int64, strict=False).has_nulls()
        marks = len(lists) > 3 and further.is_in(["0", "1"]).all()
        return bool(whole and ragged and not marks and (known or len(lengths) > 5))
    return bool(known or len(lengths) > 3)
