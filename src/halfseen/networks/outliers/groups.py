"""The groups that nodes are compared with, and each node's links to them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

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
# A node alone in its group is judged as if it had a tenth of a neighbour with half a link.
_PRIOR_NEIGHBOURS = 0.1
_PRIOR_NEIGHBOUR_LINKS = 0.5
_CAPPING_ROUNDS = 8  # the cap depends on the typical degree, and settles within these


class Typical(NamedTuple):
    degree: Floats  # the mean degree of a typical node in each node's place
    links: Floats  # how many links that is judged from


@dataclass(frozen=True, eq=False)
class View:
    """One direction of the links: a network has one view or, if directed, two."""

    links: Floats  # (node, group)
    exposure: Floats  # (node, group): observed partners, each weighted by its degree
    weight: Floats  # each node's degree correction, as the end that this view starts from
    partner_weight: Floats  # and as the other end
    labels: Ints  # each node's own or nearest group
    member: Mask  # whether it counts as part of that group

    @cached_property
    def degree(self) -> Floats:
        return np.asarray(self.links.sum(axis=1, dtype=float))

    @cached_property
    def totals(self) -> tuple[Floats, Floats]:
        """Links and weighted exposure from each group to each, with the prior's share."""
        links = self._summed(self.links, self.member)
        exposure = self._summed(self.exposure, np.where(self.member, self.weight, 0))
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
        sizes = np.bincount(self.labels[self.member], minlength=k) + 1e-9
        own, partner = (
            np.bincount(self.labels[self.member], weight[self.member], k) / sizes + 1e-9
            for weight in (self.weight, self.partner_weight)
        )
        return own, partner

    @cached_property
    def typical(self) -> Typical:
        """A node is left out of its own estimate, and large degrees count as merely high."""
        # The degree that each node would have with a weight of 1, given the pairs observed.
        rates = self.rates.astype(np.float32)[self.labels]
        opportunity = np.einsum("ib,ib->i", self.exposure, rates) + 1e-9
        others_opportunity = self.sum_over_others(opportunity) + _PRIOR_NEIGHBOURS * opportunity
        capped = self.degree
        for _ in range(_CAPPING_ROUNDS):
            others_links = self.sum_over_others(capped) + _PRIOR_NEIGHBOUR_LINKS
            degree = opportunity * others_links / others_opportunity
            capped = np.minimum(self.degree, 2 * degree + 2 * np.sqrt(degree))
        return Typical(degree, others_links)

    def sum_over_others(self, values: Floats) -> Floats:
        """For each node, the values of the other members of its group, added up."""
        own = np.where(self.member, values, 0)
        return np.asarray(np.bincount(self.labels, own)[self.labels] - own).clip(0)

    def _summed(self, table: Floats, weights: Floats | Mask) -> Floats:
        """The rows of the table, weighted and added up by group."""
        n, k = table.shape
        members = csc_array((weights.astype(float), self.labels, np.arange(n + 1)), shape=(k, n))
        return np.asarray(members @ table)


def views(graph: Graph, weight: Floats, labels: Ints, member: Mask, k: int) -> Iterator[View]:
    """Links to nodes that are no group's member are left out.

    `weight` is the degree correction, with a row for each direction and a column for each node.
    """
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
