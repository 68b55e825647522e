"""The groups that nodes are compared with, and each node's links to them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array, csr_array

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.degrees import observed_views
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.graph.sparse import Matrix

_PRIOR_LINKS = 2.0  # added to each group's links, spread over all groups
_DEGREE_SPREAD = 0.5  # in logarithms, when choosing the group that a node is most like


@dataclass(frozen=True, eq=False)
class View:
    """One direction of the links: a network has one view or, if directed, two."""

    links: Floats  # (node, group)
    exposure: Floats  # (node, group): observed partners, each weighted by its degree
    weight: Floats
    partner_weight: Floats
    labels: Ints  # each node's own or nearest group
    member: Mask  # whether it counts as part of that group

    @cached_property
    def degree(self) -> Floats:
        return np.asarray(self.links.sum(axis=1, dtype=float))

    @cached_property
    def totals(self) -> tuple[Floats, Floats]:
        """Links and weighted exposure from each group to each, with the prior's share."""
        links = self._summed(self.links, self.member)
        exposure = self._summed(self.exposure, self.member * self.weight)
        overall = (links.sum() + 1) / (exposure.sum() + 1)
        reach = self.exposure.sum(axis=0, dtype=float) + 1e-9
        prior = _PRIOR_LINKS * reach / reach.sum()
        return links + prior, exposure + prior / overall

    @cached_property
    def rates(self) -> Floats:
        return np.asarray(self.totals[0] / self.totals[1])

    @cached_property
    def mean_weights(self) -> tuple[Floats, Floats]:
        """By group: as the end that this view starts from, and as the partner."""
        k = self.links.shape[1]
        sizes = np.bincount(self.labels, self.member, k) + 1e-9
        own, partner = (
            np.bincount(self.labels, weight * self.member, k) / sizes + 1e-9
            for weight in (self.weight, self.partner_weight)
        )
        return own, partner

    @cached_property
    def typical(self) -> tuple[Floats, Floats]:
        """The mean degree of a typical node in each node's place, and the links it is judged from.

        A node is left out of its own estimate, and large degrees count as merely high.
        """
        labels, k = self.labels, len(self.rates)
        unit = np.einsum("ib,ib->i", self.exposure, self.rates.astype(np.float32)[labels]) + 1e-9

        def among_others(values: Floats) -> Floats:
            own = values * self.member
            return np.asarray(np.bincount(labels, own, k)[labels] - own).clip(0)

        counted, units = self.degree, among_others(unit) + 0.1 * unit
        for _ in range(8):
            known = among_others(counted) + 0.5
            typical = unit * known / units
            counted = np.minimum(self.degree, 2 * typical + 2 * np.sqrt(typical))
        return typical, known

    def _summed(self, table: Floats, weights: Floats | Mask) -> Floats:
        """The rows of the table, weighted and added up by group."""
        n, k = table.shape
        members = csc_array((weights.astype(float), self.labels, np.arange(n + 1)), shape=(k, n))
        return np.asarray(members @ table)


def views(graph: Graph, weight: Floats, labels: Ints, member: Mask, k: int) -> Iterator[View]:
    """Links to nodes that are no group's member are left out. `weight` is the degree correction."""
    for view, seen in enumerate(observed_views(graph)):
        links = sparse.tidy(graph.adjacency.T) if view else graph.adjacency
        partner_weight = weight[-1 - view]
        yield View(
            _by_group(links, labels, member.astype(np.float32), k),
            _exposure(seen, labels, np.where(member, partner_weight, 0).astype(np.float32), k),
            weight[view],
            partner_weight,
            labels,
            member,
        )


def _by_group(matrix: Matrix, labels: Ints, weight: Floats, k: int) -> Floats:
    """Each row's entries, times their columns' weights, added up by the columns' groups."""
    entries = matrix.data * weight[matrix.indices], labels[matrix.indices], matrix.indptr
    return np.asarray(csr_array(entries, shape=(len(labels), k)).toarray())


def _exposure(seen: PairSet, labels: Ints, weight: Floats, k: int) -> Floats:
    """The weights of each node's observed partners, added up by group."""
    by_class = np.bincount(seen.classes * k + labels, weight, len(seen.base) * k).reshape(-1, k)
    exposure = (seen.base @ by_class).astype(np.float32)[seen.classes]
    exposure[np.arange(len(labels)), labels] -= np.diag(seen.base)[seen.classes] * weight
    if seen.exceptions.nnz:
        exposure += _by_group(seen.exceptions, labels, weight, k)
    exposure[exposure < 1e-3] = 0  # what rounding leaves of a difference
    return np.asarray(exposure)


def nearest(graph: Graph, weight: Floats, labels: Ints, member: Mask, k: int) -> Ints:
    """The labels, with each non-member given to the group whose links are most like its own."""
    others = np.flatnonzero(~member)
    if not len(others):
        return labels
    side = sides(graph)
    group_side = np.full(k, -1)
    group_side[labels[member]] = side[member]
    score = np.where(side[others, None] == group_side, 0.0, -np.inf)
    for view in views(graph, weight, labels, member, k):
        degree, unit = view.degree[others, None], view.exposure[others] @ view.rates.T + 1e-12
        score += view.links[others] @ np.log(view.rates).T - degree * np.log(unit)
        usual = view.mean_weights[0]
        score -= np.log((degree + 1) / (unit * usual + 1)) ** 2 / (2 * _DEGREE_SPREAD**2)
    labels = labels.copy()
    labels[others] = score.argmax(axis=1)
    return labels


def sides(graph: Graph) -> Ints:
    side = graph.names.second_side
    return np.zeros(graph.n_nodes, int) if side is None else side.astype(int)
