"""What every format is read into: marked pairs, before the user's options give them meaning."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.errors import InputError
from halfseen.networks.graph.nodes import MAX_NODES, numbered
from halfseen.networks.io.options import Unlisted
from halfseen.tables import Table

_PER_PAIR = ("i", "j", "marks", "counts", "weights", "times", "one_way")
# A few lines can declare millions of nodes, and every model would then pay for each of them.
_ALWAYS_DECLARABLE = 1_000_000
_NODES_PER_PAIR = 10


@dataclass(kw_only=True)
class Listing:
    name: str
    nodes: pl.Series
    i: Ints
    j: Ints
    where: Callable[[int], str]  # the place of a listed pair in the user's file
    marks: Floats | None = None  # 1, 0 or NaN; None if every listed pair is a link
    has_status: bool = False  # the marks come from a column of an edge list
    counts: Floats | None = None
    weights: Floats | None = None
    times: Floats | None = None
    dated: bool = False
    one_way: Mask | None = None  # which pairs the file declares to be directed
    second_side: Mask | None = None
    unlisted: Unlisted | None = None  # None if the format doesn't say
    is_sorted: bool = False  # the nodes are known to be in natural order
    as_text: bool = False  # the graph's names are text, even if `nodes` are numbers
    attributes: Table | None = None  # the file's own node table
    remarks: dict[str, Any] = field(default_factory=dict)  # the choices made, for the summary

    def take(self, rows: Ints) -> Self:
        """Some of the listed pairs."""
        parts = {key: getattr(self, key) for key in _PER_PAIR}
        kept = {key: part[rows] for key, part in parts.items() if part is not None}
        where = self.where
        return replace(self, where=lambda at: where(int(rows[at])), **kept)

    def in_natural_order(self) -> Self:
        """With sorted nodes, so that every format of one network gives one result."""
        if self.is_sorted:
            return self
        order = np.argsort(numbered(self.nodes)[1], kind="stable")
        place = np.argsort(order).astype(np.int32)
        side = None if self.second_side is None else self.second_side[order]
        nodes = self.nodes.gather(order)
        return replace(self, nodes=nodes, i=place[self.i], j=place[self.j], second_side=side)


def check_declared_nodes(name: str, n_nodes: int, n_pairs: int) -> None:
    limit = min(MAX_NODES, _ALWAYS_DECLARABLE + _NODES_PER_PAIR * n_pairs)
    if not 0 < n_nodes <= limit:
        raise InputError(
            f"{name} declares {n_nodes:,} nodes, and the limit for its {n_pairs:,} pairs is from 1 "
            f"to {limit:,}. Correct the number, or save the pairs as an edge list."
        )
