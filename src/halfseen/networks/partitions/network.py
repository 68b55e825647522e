"""A network as the community search sees it: links, and the links that chance would give.

A pair's exposure is the number of links that it would have with no communities: the product of
its ends' degree weights if it was observed, and 0 if not. Exposures are held as a thin product
plus listed exceptions, as the observed pairs are, so that directions, two sides and unobserved
pairs need no code of their own in the search.
"""

from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.compiled import kernel
from halfseen.networks.graph import sparse
from halfseen.networks.graph.degrees import degree_weights
from halfseen.networks.graph.sparse import Matrix, Rows
from halfseen.networks.graph.ties import Ties

LINKS, EXPOSURE, NODES = range(3)  # the columns of `Network.inside`


class Network(NamedTuple):
    """Its nodes may be groups of the original nodes. Both directions of a pair are added up."""

    links: Rows
    bonus: Rows  # what a tie gains by being inside a group, for its weight; empty with no weights
    listed: Rows  # added to the exposure of the pairs that it holds
    mass: Floats  # (node, channel)
    coupling: Floats  # the exposure between i and j is mass[i] @ coupling @ mass[j], plus listed
    inside: Floats  # (node, 3): the links, the exposure and the original nodes inside each node

    @property
    def n(self) -> int:
        return len(self.mass)

    def exposures(self) -> Floats:
        """Each node's exposure to all the other nodes."""
        pull = self.mass @ self.coupling
        return np.asarray(
            pull @ self.mass.sum(axis=0) - (pull * self.mass).sum(axis=1) + row_sums(self.listed)
        )


def network_of(ties: Ties) -> tuple[Network, Ints]:
    """The network of the nodes that have a tie, and their positions in the graph.

    Its exposures add up to its links, so that chance is a rate of 1. Its `bonus` holds the ties'
    strengths.
    """
    graph, seen = ties.graph, ties.graph.observed
    weight, kept = degree_weights(graph), np.flatnonzero(graph.degrees)

    def laid_out(matrix: Matrix) -> Rows:
        if graph.directed:
            matrix = sparse.tidy(matrix + matrix.T)
        return sparse.rows_of(matrix[kept][:, kept] if len(kept) < graph.n_nodes else matrix)

    classes = np.flatnonzero(np.bincount(seen.classes))
    member = seen.classes[kept, None] == classes
    mass = np.hstack([np.where(member, own[kept, None], 0.0) for own in weight])
    coupling = seen.base[np.ix_(classes, classes)].astype(float)
    if graph.directed:
        none = np.zeros_like(coupling)
        coupling = np.block([[none, coupling], [coupling.T, none]])
    listed = seen.exceptions.copy()
    listed.data *= np.repeat(weight[0], np.diff(listed.indptr)) * weight[-1, listed.indices]
    bonus = no_rows(len(kept)) if ties.strengths is None else laid_out(ties.strengths)
    inside = np.zeros((len(kept), 3))
    inside[:, NODES] = 1
    network = Network(laid_out(graph.links), bonus, laid_out(listed), mass, coupling, inside)
    scale = 2 * graph.n_links / network.exposures().sum()
    return rescaled(network, np.full(len(kept), np.sqrt(scale))), kept


def no_rows(n: int) -> Rows:
    return Rows(np.zeros(n + 1, np.int32), np.empty(0, np.int32), np.empty(0, np.float32))


def filtered(rows: Rows, kept: Mask) -> Rows:
    """The rows with only some of their entries."""
    before = np.zeros(len(kept) + 1, np.int32)
    np.cumsum(kept, out=before[1:])
    return Rows(before[rows.start], rows.other[kept], rows.value[kept])


def is_inside(rows: Rows, labels: Ints) -> Mask:
    """Whether each entry joins two nodes of one group."""
    return np.asarray(np.repeat(labels, np.diff(rows.start)) == labels[rows.other])


def rescaled(network: Network, factors: Floats) -> Network:
    """The network with each pair's exposure multiplied by the factors of both its ends."""
    listed = network.listed
    values = listed.value * np.repeat(factors, np.diff(listed.start)) * factors[listed.other]
    return network._replace(
        mass=network.mass * factors[:, None], listed=listed._replace(value=values.astype("f4"))
    )


def row_sums(rows: Rows) -> Floats:
    return inside_sums(rows, np.zeros(len(rows.start) - 1, np.int32))


def renumbered(labels: Ints) -> Ints:
    """The same groups, numbered from 0 with none skipped."""
    return np.asarray((np.cumsum(np.bincount(labels) > 0, dtype=np.int32) - 1)[labels])


def group_totals(network: Network, labels: Ints, count: int) -> tuple[Floats, Floats]:
    """The `mass` and the `inside` of each group."""

    def summed(columns: Floats) -> Floats:
        return np.column_stack([np.bincount(labels, column, count) for column in columns.T])

    def self_exposure(mass: Floats) -> Floats:
        return np.asarray(np.einsum("ic,ic->i", mass @ network.coupling, mass) / 2)

    own = network.inside.copy()
    own[:, LINKS] += inside_sums(network.links, labels) / 2
    own[:, EXPOSURE] += inside_sums(network.listed, labels) / 2 - self_exposure(network.mass)
    mass, inside = summed(network.mass), summed(own)
    inside[:, EXPOSURE] = (inside[:, EXPOSURE] + self_exposure(mass)).clip(0)
    return mass, inside


def aggregated(network: Network, labels: Ints) -> Network:
    """The network whose nodes are these groups."""
    count = int(labels.max()) + 1
    order = np.argsort(labels, kind="stable").astype(np.int32)
    links, bonus, listed = (
        Rows(*_between(rows, labels, order, count))
        for rows in (network.links, network.bonus, network.listed)
    )
    mass, inside = group_totals(network, labels, count)
    return Network(links, bonus, listed, mass, network.coupling, inside)


@kernel
def inside_sums(rows: Rows, labels: Ints) -> Floats:
    """Each row's sum over the nodes of its own group."""
    sums = np.empty(len(labels))
    for i in range(len(labels)):
        own, total = labels[i], 0.0
        for at in range(rows.start[i], rows.start[i + 1]):
            total += rows.value[at] if labels[rows.other[at]] == own else 0.0
        sums[i] = total
    return sums


@kernel
def _between(rows: Rows, labels: Ints, order: Ints, count: int) -> tuple[Ints, Ints, Floats]:
    """The entries added up by pair of distinct groups. `order` sorts the nodes by group."""
    start = np.zeros(count + 1, np.int32)
    other, value = np.empty(len(rows.other), np.int32), np.empty(len(rows.other), np.float32)
    slot, used = np.full(count, -1, np.int32), 0
    for i in order:
        own = labels[i]
        for at in range(rows.start[i], rows.start[i + 1]):
            group = labels[rows.other[at]]
            if group == own:
                continue
            if slot[group] < start[own]:
                slot[group], other[used], value[used] = used, group, 0
                used += 1
            value[slot[group]] += rows.value[at]
        start[own + 1] = used
    return start, other[:used].copy(), value[:used].copy()
