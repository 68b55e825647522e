"""The pairs worth scoring, when there are too many to score them all."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel
from halfseen.core.notes import track
from halfseen.core.parallel import over_ranges
from halfseen.networks import ranking
from halfseen.networks.graph import sparse
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.links.features import Features
from halfseen.networks.links.local import LIKE_NODES, Around, most_alike, spread
from halfseen.networks.links.view import View
from halfseen.networks.ranking import replace_least

Proposals = Iterator[tuple[Ints, Ints]]
_LISTS = (
    3  # resource allocation, cosine, and the votes of like nodes, which need no shared neighbour
)
_LEAST_ROUND, _FULL_ROUND = 20_000, 120_000  # pairs from each source of candidates
_ROUNDS = 4
_LEADERS = 600


def search(
    features: Features,
    pairs: PairSet,
    count: int,
    per_node: int | None,
    score: Callable[[Ints, Ints], Floats],
) -> tuple[Ints, Ints, Floats]:
    """Score what the cheap rules propose; then look further around the nodes that do best."""
    views = [view for view in (features.view, features.undirected) if view is not None]
    n, keys, scores = pairs.n, np.empty(0, np.int64), np.empty(0)

    def add(proposals: Iterable[tuple[Ints, Ints]]) -> int:
        nonlocal keys, scores
        found = [sparse.pair_keys(i % n, j % n, n, pairs.directed) for i, j in proposals]
        new = np.setdiff1d(sparse.distinct(np.concatenate(found)), keys, assume_unique=True)
        new = new[pairs.contains(*np.divmod(new, n))]
        keys, scores = np.append(keys, new), np.append(scores, score(*np.divmod(new, n)))
        return len(new)

    enough = max(_LEAST_ROUND, 40 * count, features.graph.n_links // 2)
    each = max(min(enough, _FULL_ROUND), 4 * count)
    first = _for_each_node(features, views, per_node) if per_node else _overall(views, each)
    returned = (
        sparse.entries(features.graph.links.T.tocsr(), True)[:2] if pairs.directed else (keys, keys)
    )
    listed = sparse.entries(pairs.exceptions > 0, pairs.directed)[:2]
    add([*track(first, "Finding candidates"), returned, listed])
    for turn in range(0 if per_node else _ROUNDS):
        leading = np.concatenate(
            np.divmod(keys[np.argsort(-scores, kind="stable")[: 3 * count]], n)
        )
        added = add(_around(views, np.bincount(leading, minlength=n), (turn + 1) * each))
        if (
            added <= 0
            or (scores[-added:] >= np.sort(scores)[-min(count, len(scores))]).sum() <= count // 500
        ):
            break
    if len(keys) < count:
        add([pairs.sample(min(1.0, 2 * count / pairs.size), np.random.default_rng(0))])
    order = np.argsort(keys)
    return *np.divmod(keys[order], n), scores[order]


def _overall(views: list[View], count: int) -> Proposals:
    for view in views:
        fair_share = (count * view.degrees / max(view.degrees.sum(), 1) / 2).astype(int)
        i, j, worth = _nearby(view, np.where(view.degrees > 0, 2 + 4 * fair_share, 0))
        for partner, values in zip(j, worth, strict=True):
            best = np.argsort(-values, kind="stable")[:count]
            own = ranking.best_for_each(i, partner, values, 1, False)[:count]
            yield from _both_ways(view, i[best], partner[best])
            yield from _both_ways(view, i[own], partner[own])
        for factors in _factor_models(view):
            yield from _both_ways(
                view, *ranking.best_products(factors, view.graph.candidates, count // 4, work=2e8)
            )


def _for_each_node(features: Features, views: list[View], count: int) -> Proposals:
    for view in views:
        each = np.full(len(view.degrees), min(2 * count + 4, len(view.degrees)))
        yield from _partners(view, each * (view.degrees > 0), each)
    degrees = features.graph.degrees
    for category in features.attributes.categories:  # for nodes with no links: their group's hubs
        order = np.lexsort((-degrees, category.codes))
        new = np.flatnonzero(degrees == 0)
        at = np.searchsorted(category.codes[order], category.codes[new])[:, None] + np.arange(
            2 * count
        )
        ends = np.repeat(new, 2 * count), order[at.ravel() % len(order)]
        yield from (ends, (ends[1], ends[0]))


def _around(views: list[View], appearances: Ints, count: int) -> Proposals:
    most = min(_LEADERS, 2 * math.isqrt(count), np.count_nonzero(appearances))
    leaders = np.argsort(-appearances, kind="stable")[:most]
    yield np.repeat(leaders, len(leaders)), np.tile(leaders, len(leaders))
    share = np.sqrt(appearances) / max(np.sqrt(appearances).sum(), 1)
    for view in views:
        each = np.resize(
            np.minimum(np.ceil(count * share), len(share)).astype(int), len(view.degrees)
        )
        yield from _partners(view, each, each // 2)


def _partners(view: View, nearby: Ints, anywhere: Ints) -> Proposals:
    i, j, _ = _nearby(view, nearby)
    for partner in j:
        yield from _both_ways(view, i, partner)
    for factors in _factor_models(view):
        yield from _both_ways(
            view, *ranking.best_partners(factors, view.graph.candidates, anywhere, work=2e8)
        )


def _factor_models(view: View) -> list[ranking.Factors]:
    return [view.blocks[0], view.blocks[-1], view.spectral_factors(len(view.values))]


def _both_ways(view: View, i: Ints, j: Ints) -> Proposals:
    i, j = i[j >= 0], j[j >= 0]
    yield np.minimum(i, j), np.maximum(i, j)
    if not view.graph.bipartite:  # the view may be a directed network without its directions
        yield np.maximum(i, j), np.minimum(i, j)


def _nearby(view: View, each: Ints) -> tuple[Ints, Ints, Floats]:
    """Each node's best partners in each list (-1 where there are too few), and their scores."""
    ends, pairs = np.append(0, np.cumsum(each, dtype=np.int64)), view.graph.candidates
    found, worth = np.full((_LISTS, ends[-1]), -1, np.int32), np.zeros((_LISTS, ends[-1]))
    barred = sparse.rows_of(pairs.exceptions)
    over_ranges(
        lambda lo, hi: _propose(
            view.net, view.traits, pairs.base, barred, ends, lo, hi, found, worth
        ),
        len(each),
        max(1024, len(each) // 64),
    )
    return np.repeat(np.arange(len(each), dtype=np.int32), each), found, worth


@kernel(fastmath=True)
def _propose(
    net: Around, traits: Floats, allowed: Floats, barred: sparse.Rows, ends: Ints, lo: int, hi: int,
    found: Ints, worth: Floats,
) -> None:  # fmt: skip
    n, links = len(traits), net.links
    reached, touched = np.zeros((n, 2), np.float32), np.empty(n + 1, np.int32)
    likeness, like, closed = (
        np.zeros(LIKE_NODES),
        np.empty(LIKE_NODES, np.int32),
        np.full(n, -1, np.int32),
    )
    for s in range(lo, hi):
        first, last = ends[s], ends[s + 1]
        if first == last:
            continue
        closed[s] = s
        for at in range(barred.start[s], barred.start[s + 1]):
            closed[barred.other[at]] = s
        count = spread(net, s, reached, touched)
        most_alike(s, reached, touched[:count], traits, likeness, like)
        for by_votes in (False, True):
            for node in touched[:count]:
                if closed[node] != s and allowed[net.classes[s], net.classes[node]]:
                    for which in range(2 * by_votes, 2 + by_votes):
                        value = reached[node, 1]
                        if which == 1:
                            value = reached[node, 0] ** 1.5 * traits[node, 1] * traits[s, 1]
                        if value > worth[which, first]:
                            replace_least(
                                worth[which, first:last], found[which, first:last], value, node
                            )
                reached[node, 0] = reached[node, 1] = 0
            count = 0
            for rank in range(0 if by_votes else LIKE_NODES):
                if like[rank] >= 0:
                    start, stop = links.start[like[rank]], links.start[like[rank] + 1]
                    for at in range(start, min(stop, start + net.cap)):
                        touched[count] = links.other[at]
                        count += reached[links.other[at], 1] == 0
                        reached[links.other[at], 1] += likeness[rank]
