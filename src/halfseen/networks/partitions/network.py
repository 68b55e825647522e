"""A network as the community search sees it: links, and the links that chance would give.

A pair's exposure is the number of links that it would have with no communities: the product of
its ends' degree weights if it was observed, and 0 if not. Exposures are held as a thin product
plus listed exceptions, as the observed pairs are, so that directions, two sides and unobserved
pairs need no code of their own in the search.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.compiled import NO_HEAP, kernel, routine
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
    n = len(rows.start) - 1
    return np.asarray(csr_array((rows.value, rows.other, rows.start), (n, n)).sum(axis=1), float)


def renumbered(labels: Ints) -> Ints:
    """The same groups, numbered from 0 with none skipped."""
    return np.asarray((np.cumsum(np.bincount(labels) > 0, dtype=np.int32) - 1)[labels])


def group_totals(
    network: Network, labels: Ints, count: int, links_within: Floats | None = None
) -> tuple[Floats, Floats]:
    """The `mass` and the `inside` of each group.

    `links_within` are each node's links to its own group, for a caller that knows them already.
    """

    def summed(columns: Floats) -> Floats:
        return np.column_stack([np.bincount(labels, column, count) for column in columns.T])

    def self_exposure(mass: Floats) -> Floats:
        return np.asarray(np.einsum("ic,ic->i", mass @ network.coupling, mass) / 2)

    own = network.inside.copy()
    own[:, LINKS] += (
        inside_sums(network.links, labels) if links_within is None else links_within
    ) / 2
    own[:, EXPOSURE] += inside_sums(network.listed, labels) / 2 - self_exposure(network.mass)
    mass, inside = summed(network.mass), summed(own)
    inside[:, EXPOSURE] = (inside[:, EXPOSURE] + self_exposure(mass)).clip(0)
    return mass, inside


def aggregated(network: Network, labels: Ints) -> Network:
    """The network whose nodes are these groups."""
    count, order = int(labels.max()) + 1, sorted_by(labels)
    (links, within), (bonus, _), (listed, _) = (
        _between(rows, labels, order, count)
        for rows in (network.links, network.bonus, network.listed)
    )
    mass, inside = group_totals(network, labels, count, within)
    return Network(links, bonus, listed, mass, network.coupling, inside)


def sorted_by(labels: Ints) -> Ints:
    """The nodes in the order of their groups, by SciPy's counting sort: NumPy's sort is slower."""
    n = len(labels)
    by_node = csr_array((np.ones(n, np.int8), labels, np.arange(n + 1, dtype=np.int32)))
    return np.asarray(by_node.tocsc().indices, np.int32)


@routine
def entries_of(rows: Rows, i: int) -> range:
    """Row i's positions, unsigned: numba would test a signed one for counting from the end."""
    return range(np.uint32(rows.start[i]), np.uint32(rows.start[i + 1]))


@routine
def group_at(rows: Rows, at: int, labels: Ints) -> np.uint32:
    return np.uint32(labels[np.uint32(rows.other[at])])


def inside_sums(rows: Rows, labels: Ints) -> Floats:
    """Each row's sum over the nodes of its own group."""
    sums = np.empty(len(labels))
    _add_inside(rows, labels, sums)
    return sums


@kernel(fastmath=True, **NO_HEAP)
def _add_inside(rows: Rows, labels: Ints, sums: Floats) -> None:
    for i in range(len(labels)):
        own, total = labels[i], 0.0
        for at in entries_of(rows, i):
            # A product, as a branch here would be guessed wrongly half of the time.
            total += rows.value[at] * np.float32(group_at(rows, at, labels) == own)
        sums[i] = total


def _between(rows: Rows, labels: Ints, order: Ints, count: int) -> tuple[Rows, Floats]:
    """The entries added up by pair of distinct groups; and each row's sum over its own group."""
    start, within = np.zeros(count + 1, np.int32), np.zeros(len(labels))
    other, value = np.empty(len(rows.other) + 1, np.int32), np.empty(len(rows.other), np.float32)
    room = np.zeros(count, np.float32), np.full(count, -1, np.int32)
    _add_between(rows, labels, order, Rows(start, other, value), within, *room)
    return Rows(start, other[: start[-1]], value[: start[-1]]), within


@kernel(fastmath=True, **NO_HEAP)
def _add_between(
    rows: Rows, labels: Ints, order: Ints, found: Rows, within: Floats, sums: Floats, last_met: Ints
) -> None:
    (start, other, value), used = found, 0
    for place in range(len(order)):
        i = order[place]
        own = labels[i]
        last_met[own], sums[own] = own, 0
        for at in entries_of(rows, i):
            group = group_at(rows, at, labels)
            other[used] = group
            used += 1 if last_met[group] != own else 0
            last_met[group] = own
            sums[group] += rows.value[at]
        within[i], sums[own] = sums[own], 0
        if place + 1 == len(order) or labels[order[place + 1]] != own:
            for at in range(start[own], used):
                value[at], sums[other[at]] = sums[other[at]], 0
            start[own + 1] = used
