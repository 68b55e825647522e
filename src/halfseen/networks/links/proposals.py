"""Cheap rules that propose pairs. Each takes how many partners to give every node."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import diags_array

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.networks import ranking
from halfseen.networks.graph import sparse
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.graph.sparse import Matrix
from halfseen.networks.links.features.likeness import Nearest
from halfseen.networks.links.features.recency import Recency
from halfseen.networks.links.features.table import Features
from halfseen.networks.links.features.view import View
from halfseen.networks.proximity.local import CLUSTERING
from halfseen.networks.proximity.nearby import nearby
from halfseen.networks.proximity.partners import Partners, best_in_product
from halfseen.networks.ranking import FactorSearch

Proposals = Iterator[tuple[Ints, Ints]]

_FACTOR_WORK = 2e8  # multiplications: a proposal need not be exact
_WORK_FOR_THE_TOP = 3e7  # the best pairs of all lie in the heads of the groups
_FACTOR_SOURCES = 8192  # the best products of all are among the longest factors
_MOST_SOURCES = 150_000  # nodes whose paths are followed in the search for the best of all
_VOTER_DECAY = 0.85


def overall(features: Features, pairs: PairSet, count: int) -> Proposals:
    """Up to `count` pairs from each rule, best first, wherever in the network they are."""
    for view in features.views:
        fair_share = (count * view.degrees / max(view.degrees.sum(), 1) / 2).astype(int)
        i, partners, scores = nearby(view, np.where(_promising(view), 2 + 4 * fair_share, 0))
        for j, score in zip(partners, scores, strict=True):
            for best in _leading(Partners(i, j, score), count):
                yield from _both_ways(view, *best)
        for search in view.searches:
            yield from _both_ways(
                view, *search.products(count // 8, _WORK_FOR_THE_TOP, _FACTOR_SOURCES)
            )
    each = np.full(pairs.n, min(pairs.n, 2 + count // pairs.n))
    for found in from_side_data(features, pairs, each):
        for i, j in _leading(found, count):
            yield from ((i, j), (j, i))
        # A node with no link has no other rule to speak for it.
        unlinked = features.graph.degrees[found.i] == 0
        yield from _leading(Partners(*(values[unlinked] for values in found)), count)
    if features.recency:
        yield FactorSearch(_activity(features.recency), pairs).products(count, _FACTOR_WORK)


def _promising(view: View) -> Mask:
    """The nodes with links or, of very many, those in the thickest parts of the network."""
    if len(view.degrees) <= _MOST_SOURCES:
        return np.asarray(view.degrees > 0)
    chosen = np.zeros(len(view.degrees), bool)
    triangles = view.traits[:, CLUSTERING] * view.degrees
    for thickness in (view.degrees, view.degrees if view.graph.bipartite else triangles):
        chosen[ranking.highest(np.where(chosen, -1, thickness), _MOST_SOURCES // 2)] = True
    return chosen


def from_structure(features: Features, near: Ints, anywhere: Ints) -> Proposals:
    """For each node, `near` partners by each rule of paths, and `anywhere` by each factor model."""
    for view in features.views:
        copies = len(view.degrees) // len(near)  # 2 if it has a sender and a receiver for each
        i, partners, _ = nearby(view, np.tile(near, copies))
        for j in partners:
            yield from _both_ways(view, i, j)
        for search in view.searches:
            found = search.partners(np.tile(anywhere, copies), work=_WORK_FOR_THE_TOP)
            yield from _both_ways(view, *found)


def from_factors(view: View, each: Ints) -> Iterator[Partners]:
    for search in view.searches:
        yield _best_partners(search, each)


def from_smoothed(features: Features, pairs: PairSet, each: Ints) -> Iterator[Partners]:
    """By the products of the nodes' smoothed points, and of their recent activity."""
    unlinked = features.graph.degrees[:, None] == 0
    for resemblance in features.resemblances:
        if unlinked.any():
            factors = ranking.Factors(resemblance.near, np.where(unlinked, resemblance.near, 0))
            yield _best_partners(FactorSearch(factors, pairs), each, 50)
        factors = ranking.Factors(resemblance.far, resemblance.far)
        yield _best_partners(FactorSearch(factors, pairs), each, 50)
    if features.recency:
        yield _best_partners(FactorSearch(_activity(features.recency), pairs), each)


def _best_partners(search: FactorSearch, each: Ints, effort: int = 1) -> Partners:
    i, j = search.partners(each, work=effort * _FACTOR_WORK)
    return Partners(i, j, search.factors.scores(i, j))


def _activity(recency: Recency) -> ranking.Factors:
    active = recency.new_links["middle"][:, None]
    return ranking.Factors(active, active)


def from_side_data(features: Features, pairs: PairSet, each: Ints) -> Iterator[Partners]:
    graph, n = features.graph, pairs.n
    for resemblance in features.resemblances:
        likeness = resemblance.likeness
        i, j = likeness.partners.pairs()
        place = np.arange(len(i)) - np.searchsorted(i, i)
        kept = place < each[i]
        yield Partners(i[kept], j[kept], likeness.partners.likeness[i[kept], place[kept]])
        voters = _voter_weights(likeness.voters)
        yield best_in_product(voters, graph.adjacency, pairs, each)
        yield best_in_product(graph.adjacency, sparse.tidy(voters.T), pairs, each)
    if features.recency:
        recent = features.recency.recent_links(graph)
        shares = sparse.tidy(recent @ diags_array(1 / np.maximum(graph.degrees, 1)))
        yield best_in_product(shares, recent, pairs, each, longest=features.view.net.cap)
    for category in features.attributes.categories.values():  # their own group's hubs
        order = np.lexsort((-graph.degrees, category.codes))
        count = np.where(graph.degrees == 0, each, 0)
        i = np.repeat(np.arange(n), count)
        place = np.arange(len(i)) - np.searchsorted(i, i)
        j = order[(np.searchsorted(category.codes[order], category.codes[i]) + place) % n]
        yield Partners(i, j, graph.degrees[j].astype(float))


def _voter_weights(voters: Nearest) -> Matrix:
    i, j = voters.pairs()
    weight: Floats = _VOTER_DECAY ** (np.arange(len(i)) - np.searchsorted(i, i))
    return Partners(i, j, weight).matrix(len(voters.node))


def _leading(found: Partners, count: int) -> Proposals:
    """The best pairs; and the best among those that are their node's own first."""
    first = np.flatnonzero(np.diff(found.i, prepend=-1))
    own_best = np.repeat(
        np.maximum.reduceat(found.score, first), np.diff(first, append=len(found.i))
    )
    firsts = np.flatnonzero(found.score == own_best)
    firsts = firsts[np.diff(found.i[firsts], prepend=-1) != 0]
    for kept in (
        ranking.highest(found.score, count),
        firsts[ranking.highest(found.score[firsts], count)],
    ):
        yield found.i[kept], found.j[kept]


def _both_ways(view: View, i: Ints, j: Ints) -> Proposals:
    i, j = i[j >= 0], j[j >= 0]
    yield np.minimum(i, j), np.maximum(i, j)
    if not view.graph.bipartite:  # the view may be a directed network without its directions
        yield np.maximum(i, j), np.minimum(i, j)
