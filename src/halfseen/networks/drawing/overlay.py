"""What a result lays over its network. Drawings and exported files both read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.graph.base import Graph


class Pairs(NamedTuple):
    """Pairs of node positions, the most notable first, each with its probability of a link."""

    i: Ints
    j: Ints
    probability: Floats

    def head(self, count: int) -> "Pairs":
        return Pairs(self.i[:count], self.j[:count], self.probability[:count])

    @property
    def ends(self) -> Ints:
        """Both ends of the first pair, then of the second, and so on."""
        return np.column_stack([self.i, self.j]).ravel()


NO_NODES = np.empty(0, np.int64)
NO_PAIRS = Pairs(NO_NODES, NO_NODES, np.empty(0))


@dataclass(frozen=True, eq=False)
class Overlay:
    """A network with what was found in it. Nodes are given by their positions."""

    graph: Graph
    groups: Ints | None = None  # each node's, counted from 0
    group_title: str = "group"
    predicted: Pairs = NO_PAIRS
    predicted_title: str = "predicted link"
    doubtful: Pairs = NO_PAIRS  # recorded links that may be false
    outliers: Ints = field(default_factory=lambda: NO_NODES)  # the oddest first
    focus: Ints = field(default_factory=lambda: NO_NODES)  # nodes that the user asked about
    node_values: Mapping[str, Any] = field(default_factory=dict)  # an array or series each

    @cached_property
    def membership(self) -> Ints:
        """Each node's group; with no groups, all nodes are in one."""
        if self.groups is None:
            return np.zeros(self.graph.n_nodes, np.int64)
        return np.asarray(self.groups, np.int64)

    @cached_property
    def group_sizes(self) -> Ints:
        return np.bincount(self.membership)

    @cached_property
    def main_groups(self) -> Ints:
        """The groups that have a node, those with most links first: a small core matters too."""
        order = np.argsort(-np.bincount(self.membership, self.graph.degrees), kind="stable")
        return order[self.group_sizes[order] > 0]

    @cached_property
    def leaders(self) -> Ints:
        """Each group's best-connected node."""
        degrees, most = self.graph.degrees, np.zeros(len(self.group_sizes), np.int64)
        np.maximum.at(most, self.membership, degrees.astype(np.int64))
        best = np.flatnonzero(degrees == most[self.membership])
        groups, first = np.unique(self.membership[best], return_index=True)
        leaders = np.zeros(len(most), np.int64)
        leaders[groups] = best[first]
        return leaders


def display_names(graph: Graph, positions: Ints | None = None) -> pl.Series:
    """Each node's label where it has one, and otherwise its name; for all nodes, or for these."""
    columns = [graph.nodes] if graph.labels is None else [graph.labels, graph.nodes]
    if positions is not None:
        columns = [column.gather(positions) for column in columns]
    return columns[0].cast(pl.String).fill_null(columns[-1].cast(pl.String))


def shown_names(graph: Graph, positions: Ints) -> list[str]:
    """What to call these nodes in a report."""
    return display_names(graph, positions).to_list()
