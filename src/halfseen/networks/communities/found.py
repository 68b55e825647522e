"""The communities of a network, with each node's confidence and the levels around them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from halfseen.core.arrays import Floats, Ints
from halfseen.core.parallel import serial_blas
from halfseen.networks.communities.overlaps import other_communities
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.sparse import Matrix
from halfseen.networks.graph.ties import ties_of
from halfseen.networks.partitions import levels, sampling
from halfseen.networks.partitions.evidence import CLEAR, Partition
from halfseen.networks.partitions.network import EXPOSURE, LINKS, network_of
from halfseen.networks.partitions.search import largest_first, search


@dataclass(frozen=True, eq=False)
class Found:
    graph: Graph
    linked: Ints  # the nodes that have a tie; the partition is of these alone
    partition: Partition
    linked_confidence: Floats
    evidence: float  # of the best partition, before each doubtful node took its likeliest group
    seed: int

    @property
    def k(self) -> int:
        return self.partition.k

    @cached_property
    def labels(self) -> Ints:
        """A node with no link is likeliest to be in the largest community."""
        labels = np.zeros(self.graph.n_nodes, np.int64)
        labels[self.linked] = self.partition.labels
        return labels

    @cached_property
    def confidence(self) -> Floats:
        confidence = np.full(self.graph.n_nodes, np.mean(self.partition.labels == 0))
        confidence[self.linked] = self.linked_confidence
        return confidence

    @cached_property
    def other_levels(self) -> dict[str, Ints]:
        """By the names of their columns, from the coarsest to the finest."""
        if self.k == 1:
            return {}
        arguments = (self.partition.network, self.partition.labels, self.seed)
        with serial_blas():
            coarser = list(enumerate(levels.coarser_levels(*arguments), start=1))
            finer = enumerate(levels.finer_levels(*arguments), start=1)
        named = {f"coarser_{step}": level for step, level in reversed(coarser)}
        named |= {f"finer_{step}": level for step, level in finer}
        return {name: self._for_every_node(largest_first(level)) for name, level in named.items()}

    @property
    def levels(self) -> dict[str, Ints]:
        others = self.other_levels
        coarser = {name: level for name, level in others.items() if name.startswith("coarser")}
        return coarser | {"community": self.labels} | others

    @cached_property
    def others(self) -> pl.DataFrame:
        """A row for each node's `position`, each community that it is `also_in`, and its links."""
        nodes, also_in, links = other_communities(self.partition)
        at = self.linked[nodes]
        columns = {"position": at, "community": self.labels[at], "also_in": also_in, "links": links}
        return pl.DataFrame(columns).cast(pl.Int64)

    @cached_property
    def memberships(self) -> Matrix:
        """1 at each node's community and at each of its others."""
        nodes = np.append(np.arange(len(self.labels)), self.others["position"])
        at = (nodes, np.append(self.labels, self.others["also_in"]))
        return csr_array((np.ones(len(nodes), np.int8), at), shape=(len(self.labels), self.k))

    @property
    def link_word(self) -> str:
        """The search counts negative ties too, which are not links."""
        weights = self.graph.weights
        return "links" if weights is None or weights.nnz == self.graph.links.nnz else "ties"

    @property
    def share_inside(self) -> float:
        return float(self.partition.inside[:, LINKS].sum() / self.partition.total)

    @property
    def share_by_chance(self) -> float:
        return float(self.partition.inside[:, EXPOSURE].sum() / self.partition.total)

    def describe(self) -> str:
        if self.k == 1:
            return (
                "No communities: no groups have more links inside them than chance gives, so every "
                "node is in community 0. The network may still have roles, which blocks finds."
            )
        sizes = np.bincount(self.partition.labels)
        sentences = [
            f"{self.k:,} communities of {sizes[-1]:,} to {sizes[0]:,} nodes hold "
            f"{self.share_inside:.0%} of the {self.link_word}, where chance gives "
            f"{self.share_by_chance:.0%}."
        ]
        if self.evidence <= 0:
            sentences.append("They are faint, but they predict links that were held out.")
        elif self.evidence < CLEAR:
            sentences.append(
                "The evidence for them is weak: under 20 to 1 against there being none."
            )
        if slope := self.partition.weight_slope:
            sentences.append(f"Ties inside them are {'heavier' if slope > 0 else 'lighter'} too.")
        elif self.graph.counts or self.graph.weights is not None:
            sentences.append("The weights add nothing to what the links show.")
        if unlinked := self.graph.n_nodes - len(self.linked):
            sentences.append(
                f"Nodes with no link ({unlinked:,}) are listed in community 0, with its share of "
                "the nodes as their confidence."
            )
        return " ".join(sentences)

    def _for_every_node(self, level: Ints) -> Ints:
        """Nodes with no link follow most of community 0, so that the levels stay nested."""
        labels = np.full(
            self.graph.n_nodes, np.bincount(level[self.partition.labels == 0]).argmax()
        )
        labels[self.linked] = level
        return labels


def find(graph: Graph, seed: int, starts: int | None) -> Found:
    network, linked = network_of(ties_of(graph))
    fits = search(network, seed, starts)
    if fits[0].k == 1:
        return Found(graph, linked, fits[0], np.ones(network.n), 0.0, seed)
    fits[0] = replace(fits[0], labels=largest_first(fits[0].labels))
    labels, confidence = sampling.likeliest(fits)
    partition = Partition(network, largest_first(labels))
    return Found(graph, linked, partition, confidence, fits[0].evidence, seed)
