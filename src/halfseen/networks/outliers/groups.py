"""The groups that nodes are compared with, and each node's links to them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.compiled import NO_HEAP, kernel
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.degrees import observed_views
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.graph.sparse import Rows

_PRIOR_LINKS = 2.0  # added to each group's links, spread over all groups
_DEGREE_SPREAD = 0.5  # in logarithms, when choosing the group that a node is most like
# A node alone in its group is judged as if it had a tenth of a neighbour with half a link.
_PRIOR_NEIGHBOURS = 0.1
_PRIOR_NEIGHBOUR_LINKS = 0.5
_CAPPING_ROUNDS = 8  # the cap depends on the typical degree, and settles within these
_SETTLED_CAP = 1.005  # the most that a round changed any group's links by, as a factor
_NO_EXPOSURE = 1e-3  # what rounding leaves of a difference


class Direction(NamedTuple):
    """The links as one of their ends sees them: a network has one direction or two."""

    links: Rows
    seen: PairSet
    weight: Floats  # each node's degree correction, as that end
    partner_weight: Floats  # and as the other


class Typical(NamedTuple):
    degree: Floats  # the mean degree of a typical node in each node's place
    links: Floats  # how many links that is judged from


@dataclass(frozen=True, eq=False)
class View:
    """One direction of the links, added up by the partners' groups."""

    links: Floats  # (node, group)
    exposure: Floats  # (node, group): observed partners, each weighted by its degree
    degree: Floats
    between: Floats  # (links or weighted exposure, group, group): the members' rows added up
    reach: Floats  # all the nodes' exposure to each group
    weight: Floats
    partner_weight: Floats
    labels: Ints  # each node's own or nearest group
    member: Mask  # whether it counts as part of that group

    @cached_property
    def totals(self) -> tuple[Floats, Floats]:
        """Links and weighted exposure from each group to each, with the prior's share."""
        links, exposure = self.between
        overall = (links.sum() + 1) / (exposure.sum() + 1)
        reach = self.reach + 1e-9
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
        nodes = np.arange(len(self.labels))
        opportunity = sparse.row_products(self.exposure, self.rates, nodes, self.labels) + 1e-9
        others_opportunity = self.sum_over_others(opportunity) + _PRIOR_NEIGHBOURS * opportunity
        share, capped = opportunity / others_opportunity, self.degree
        before: Floats = np.array(np.inf)
        for _ in range(_CAPPING_ROUNDS):
            others_links = self.sum_over_others(capped) + _PRIOR_NEIGHBOUR_LINKS
            degree = share * others_links
            if (before < _SETTLED_CAP * others_links).all():  # each round can only lower them
                break
            capped, before = np.minimum(self.degree, 2 * (degree + np.sqrt(degree))), others_links
        return Typical(degree, others_links)

    def sum_over_others(self, values: Floats) -> Floats:
        """For each node, the values of the other members of its group, added up."""
        own = values * self.member
        return np.asarray(np.maximum(np.bincount(self.labels, own)[self.labels] - own, 0))


def directions(graph: Graph, weight: Floats) -> list[Direction]:
    """Outgoing, and then incoming. `weight` is the degree correction, with a row for each."""
    return [
        Direction(
            sparse.rows_of(sparse.tidy(graph.adjacency.T) if incoming else graph.adjacency),
            seen,
            weight[incoming],
            weight[-1 - incoming],
        )
        for incoming, seen in enumerate(observed_views(graph))
    ]


def views(ways: list[Direction], labels: Ints, member: Mask, k: int) -> list[View]:
    """One for each direction. Links to nodes that are no group's member are left out."""
    return [_view(way, labels.astype(np.int64, copy=False), member, k) for way in ways]


def _view(way: Direction, labels: Ints, member: Mask, k: int) -> View:
    seen, n, partner = way.seen, len(labels), way.partner_weight * member
    classes = seen.classes.astype(np.int64)
    by_class = np.bincount(classes * k + labels, partner, len(seen.base) * k).reshape(-1, k)
    exposure = (seen.base @ by_class).astype(np.float32).take(classes, axis=0)
    exposure[np.arange(n), labels] -= np.diag(seen.base)[classes] * partner
    links, degree, between = np.zeros((n, k), np.float32), np.zeros(n), np.zeros((2, k, k))
    reach, exceptions = np.zeros(k), sparse.rows_of(seen.exceptions)
    tables = links, exposure, degree, between, reach
    _tabulate(way.links, exceptions, labels, member, way.weight, partner, *tables)
    return View(*tables, way.weight, way.partner_weight, labels, member)


@kernel(fastmath=True, **NO_HEAP)
def _tabulate(
    linked: Rows, exceptions: Rows, labels: Ints, member: Mask, weight: Floats, partner: Floats,
    links: Floats, exposure: Floats, degree: Floats, between: Floats, reach: Floats,
) -> None:  # fmt: skip
    """Fill in the tables of a `View`. `exposure` so far lacks the listed exceptions."""
    for i in range(len(labels)):
        own, counted = labels[i], 1.0 if member[i] else 0.0
        for at in range(linked.start[i], linked.start[i + 1]):
            j = np.uint32(linked.other[at])
            if member[j]:
                links[i, np.uint32(labels[j])] += np.float32(1)
                degree[i] += 1
        for at in range(exceptions.start[i], exceptions.start[i + 1]):
            j = np.uint32(exceptions.other[at])
            exposure[i, np.uint32(labels[j])] += exceptions.value[at] * partner[j]
        for b in range(len(reach)):
            amount = exposure[i, b] if exposure[i, b] >= _NO_EXPOSURE else np.float32(0)
            exposure[i, b] = amount
            reach[b] += amount
            between[0, own, b] += counted * links[i, b]
            between[1, own, b] += counted * weight[i] * amount


def with_nearest(found: list[View], side: Ints) -> list[View]:
    """The same views, with each non-member given to the group whose links are most like its own."""
    labels, member = found[0].labels.copy(), found[0].member
    others = np.flatnonzero(~member)
    if not len(others):
        return found
    group_side = np.full(len(found[0].reach), -1)
    group_side[labels[member]] = side[member]
    score = np.where(side[others, None] == group_side, 0.0, -np.inf)
    for view in found:
        degree, unit = view.degree[others, None], view.exposure[others] @ view.rates.T + 1e-12
        score += view.links[others] @ np.log(view.rates).T - degree * np.log(unit)
        usual = view.mean_weights[0]
        score -= np.log((degree + 1) / (unit * usual + 1)) ** 2 / (2 * _DEGREE_SPREAD**2)
    # A group with fewer links in all than the node has says too little to be compared with it.
    known = sum(view.between[0].sum(axis=1) for view in found)
    too_small = known < sum(view.degree[others, None] for view in found)
    among_rest = np.where(too_small, -np.inf, score)
    has_choice = np.isfinite(among_rest).any(axis=1, keepdims=True)
    labels[others] = np.where(has_choice, among_rest, score).argmax(axis=1)
    return [replace(view, labels=labels) for view in found]


def sides(graph: Graph) -> Ints:
    side = graph.names.second_side
    return np.zeros(graph.n_nodes, int) if side is None else side.astype(int)
