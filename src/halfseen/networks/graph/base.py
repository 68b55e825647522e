"""A network whose pairs are links, non-links or unobserved."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.errors import InputError
from halfseen.networks.graph import sparse
from halfseen.networks.graph.covariates import Covariates
from halfseen.networks.graph.nodes import Nodes
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.graph.side_data import Events, Features
from halfseen.networks.graph.sparse import Matrix

# A node's class is the sum of the flags that apply to it.
SECOND_SIDE, UNSAMPLED = 1, 2


def possible_pairs(bipartite: bool) -> Floats:
    """Which classes of node can be linked."""
    side = np.arange(4) & SECOND_SIDE
    return (side[:, None] != side).astype(float) if bipartite else np.ones((4, 4))


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """What the models read. Users hold its subclass `PartialGraph`, which knows about files."""

    names: Nodes
    links: Matrix  # 1, or the count, at each link; symmetric unless directed
    observed: PairSet  # links and non-links
    open_world: bool = False  # a plain edge list: an unlisted pair may be a link not recorded
    counts: bool = False
    covariates: Covariates = field(default_factory=Covariates)
    remarks: dict[str, Any] = field(default_factory=dict)  # what reading it came across
    marked: Graph | None = None  # the graph as its file marks it, if `for_learning` differs
    weights: Matrix | None = None  # laid out as `links`; it also holds the negative ties
    events: Events | None = None
    features: Features | None = None
    similarities: tuple[Matrix, ...] = ()  # each between nodes, with nothing on its diagonal
    text: pl.Series | None = None  # each node's words
    labels: pl.Series | None = None  # each node's name for display, from a `Label` column
    origin: str = "the network"  # the file's name, for titles

    @classmethod
    def of(cls, graph: Graph) -> Self:
        """The same graph, as an instance of this class.

        Parameters
        ----------
        graph : Graph
            The graph to convert.
        """
        return cls(**{part.name: getattr(graph, part.name) for part in fields(graph)})

    @property
    def nodes(self) -> pl.Series:
        """Node names, in the order of every per-node result."""
        return self.names.series

    @property
    def n_nodes(self) -> int:
        return len(self.nodes)

    @property
    def directed(self) -> bool:
        return self.observed.directed

    @property
    def bipartite(self) -> bool:
        return self.names.second_side is not None

    @property
    def n_links(self) -> int:
        return int(self.links.nnz // (1 if self.directed else 2))

    @property
    def n_non_links(self) -> int:
        return self.observed.size - self.n_links

    @property
    def n_unobserved(self) -> int:
        return self.possible.size - self.observed.size

    @property
    def density(self) -> float:
        """The share of observed pairs that are links."""
        return self.n_links / max(1, self.observed.size)

    @property
    def sampled(self) -> Mask | None:
        """Which nodes were surveyed, if the network was sampled by node."""
        sampled = (self.observed.classes & UNSAMPLED) == 0
        return None if sampled.all() else sampled

    @cached_property
    def adjacency(self) -> Matrix:
        """1 at each link, whatever its count."""
        return sparse.pattern(self.links) if self.counts else self.links

    @cached_property
    def neighbours(self) -> Matrix:
        """1 where a link runs in either direction."""
        return sparse.pattern(self.links + self.links.T) if self.directed else self.adjacency

    @cached_property
    def degrees(self) -> Ints:
        """Each node's number of neighbours."""
        return np.asarray(np.diff(self.neighbours.indptr))

    @cached_property
    def possible(self) -> PairSet:
        none = sparse.from_keys(np.empty(0, np.int64), self.n_nodes, True)
        return replace(self.observed, base=possible_pairs(self.bipartite), exceptions=none)

    @cached_property
    def unobserved(self) -> PairSet:
        base = self.possible.base - self.observed.base
        return replace(self.observed, base=base, exceptions=-self.observed.exceptions)

    @cached_property
    def non_links(self) -> PairSet:
        return self.observed.without(self.adjacency)

    @property
    def candidates(self) -> PairSet:
        """Where to look for missing links: the unobserved pairs or, failing any, the non-links."""
        if self.marked is not None:
            return self.marked.unobserved
        return self.unobserved if self.n_unobserved else self.non_links

    def for_learning(self) -> Self:
        """The graph; or, if it is a list of known links with a few failed tests, a plain edge list.

        Taken for a sample of all pairs, such a list would make every other pair a link too.
        """
        if self.density <= 0.5 or self.n_unobserved < 3 * self.observed.size:
            return self
        tests = self.observed.degrees
        if self.density <= 0.9 and tests.var() <= 2 * tests.mean():
            return self  # tests spread this evenly were drawn at random, from a dense network
        return replace(self, observed=self.possible, open_world=True, marked=self)

    def pair_matrix(self, i: Ints, j: Ints) -> Matrix:
        """A sparse matrix of ones at some pairs.

        Parameters
        ----------
        i, j : ndarray
            The two ends of each pair, as positions in `nodes`.
        """
        keys = sparse.distinct(sparse.pair_keys(i, j, self.n_nodes, self.directed))
        return sparse.from_keys(keys, self.n_nodes, self.directed)

    def oriented_frame(self, i: Ints, j: Ints) -> pl.DataFrame:
        """`source, target` by name; in a bipartite network, each from its own side.

        Parameters
        ----------
        i, j : ndarray
            The two ends of each pair, as positions in `nodes`.
        """
        if (side := self.names.second_side) is not None:
            i, j = np.where(side[i], j, i), np.where(side[i], i, j)
        return self.names.pairs_frame(i, j)

    def has_link(self, i: Ints, j: Ints) -> Mask:
        """Whether each pair is a link.

        Parameters
        ----------
        i, j : ndarray
            The two ends of each pair, as positions in `nodes`.
        """
        return sparse.lookup(self.links, i, j) > 0

    def without_links(self, i: Ints, j: Ints) -> Self:
        """The graph in which these pairs are non-links.

        Parameters
        ----------
        i, j : ndarray
            The two ends of each pair, as positions in `nodes`.
        """
        pairs, weights, events = self.pair_matrix(i, j), self.weights, self.events
        if weights is not None:
            weights = sparse.tidy(weights - weights.multiply(pairs))
        if events is not None:
            events = events.where(sparse.lookup(pairs, events.i, events.j) == 0)
        links = sparse.tidy(self.links - self.links.multiply(pairs))
        return replace(self, links=links, weights=weights, events=events, marked=None)

    def with_unrecorded(self, i: Ints, j: Ints) -> Self:
        """The graph that has lost these links without a trace, as a plain edge list may have.

        Parameters
        ----------
        i, j : ndarray
            The two ends of each pair, as positions in `nodes`.
        """
        return replace(self.without_links(i, j), open_world=True)

    def hiding(self, i: Ints, j: Ints) -> Self:
        """The graph in which these pairs are unobserved.

        Parameters
        ----------
        i, j : ndarray
            The two ends of each pair, as positions in `nodes`.
        """
        seen = self.observed.contains(i, j)
        observed = self.observed.without(self.pair_matrix(i[seen], j[seen]))
        return replace(self.without_links(i, j), observed=observed, open_world=False)

    def seeing(self, observed: PairSet) -> Self:
        """The graph cut down to some of its observed pairs.

        Parameters
        ----------
        observed : PairSet
            The pairs that stay observed.
        """
        i, j, _ = sparse.entries(self.links, self.directed)
        lost = ~observed.contains(i, j)
        return replace(self.without_links(i[lost], j[lost]), observed=observed, open_world=False)

    def require_links(self) -> None:
        """Raise `InputError` if the network has no link."""
        if not self.n_links:
            raise InputError("The network has no links, so there is nothing to learn from.")

    def facts(self) -> dict[str, Any]:
        """What was read, as the summary gives it."""
        if self.marked is not None:
            return self.marked.facts()
        return {
            "nodes": self.n_nodes,
            "links": self.n_links,
            "non_links": 0 if self.open_world else self.n_non_links,
            "unobserved": self.n_unobserved,
            "not_recorded": self.n_non_links if self.open_world else 0,
            "directed": self.directed,
            "bipartite": self.bipartite,
            "counts": self.counts,
            **self.remarks,
        }

    def describe(self) -> str:
        """What was read, in a sentence or two."""
        if self.marked is not None:
            return self.marked.describe()
        facts = self.facts()
        kind = "bipartite" if self.bipartite else "directed" if self.directed else "undirected"
        text = (
            f"{self.n_nodes:,} nodes ({kind}): {self.n_links:,} links, "
            f"{facts['non_links']:,} non-links, {self.n_unobserved:,} unobserved pairs."
        )
        if self.open_world:
            text += f" The {self.n_non_links:,} unlisted pairs were taken as no link recorded."
        elif facts.get("unlisted"):
            text += f" Unlisted pairs were taken as {facts['unlisted']}."
        if facts.get("repeated"):
            text += f" Repeated pairs merged: {facts['repeated']:,}."
        if facts.get("self_loops"):
            text += f" Self-loops left out: {facts['self_loops']:,}."
        return text

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.describe()}>"
