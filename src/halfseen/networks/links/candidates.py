"""The search for the best pairs, when there are too many to score them all."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.notes import track
from halfseen.networks import ranking
from halfseen.networks.graph import sparse
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.links import proposals
from halfseen.networks.links.features.table import Features
from halfseen.networks.links.proposals import Proposals

Score = Callable[[Ints, Ints], Floats]

_DEPTH = 40  # of each rule's list, for each pair that is asked for
_LIST_LENGTHS = (20_000, 120_000)
_GROWTH = 3  # each round reads this many times further down the lists
_ROUNDS = 5
_CONTENDERS = 3  # for each pair that is asked for: the best so far, which show where to look
_YIELD = 0.002  # a list is read on while a stretch gives this share of the contenders
_LEAST_REACH = 3000  # pairs from each rule around the contenders' nodes, in the first round
_SETTLED = 0.002  # the search ends when a round replaces only this share of the top,
_LEAST_GAIN = 0.0005  # or adds only this share to its expected links: the rest are near ties
_LEADERS = 600  # nodes whose pairs among themselves are all scored


class Pool:
    """The pairs scored so far. None is scored twice, except both ways round if `ordered`."""

    def __init__(self, pairs: PairSet, score: Score, ordered: bool = False) -> None:
        self._pairs, self._score, self._ordered = pairs, score, ordered or pairs.directed
        self._seen: Ints = np.empty(0, np.int64)
        self.keys: Ints = np.empty(0, np.int64)
        self.scores: Floats = np.empty(0)

    @property
    def ends(self) -> tuple[Ints, Ints]:
        return np.divmod(self.keys, self._pairs.n)

    def keys_of(self, i: Ints, j: Ints) -> Ints:
        """The ends may be numbered as senders and receivers."""
        n = self._pairs.n
        return sparse.pair_keys(i % n, j % n, n, self._ordered)

    def add(self, proposed: Iterable[tuple[Ints, Ints]]) -> int:
        """Score those that are candidates and are new. They go last; returns how many."""
        n = self._pairs.n
        new = sparse.distinct(np.concatenate([self.keys_of(i, j) for i, j in proposed]))
        new = new[~sparse.among(new, self._seen)]
        new = new[self._pairs.contains(*np.divmod(new, n))]
        self._seen = np.sort(np.append(self._seen, new), kind="stable")
        self.keys = np.append(self.keys, new)
        self.scores = np.append(self.scores, self._score(*np.divmod(new, n)))
        return len(new)

    def keep(self, rows: Ints) -> None:
        self.keys, self.scores = self.keys[rows], self.scores[rows]

    def result(self) -> tuple[Ints, Ints, Floats]:
        self.keep(np.argsort(self.keys))
        return *self.ends, self.scores


def search(
    features: Features, pairs: PairSet, count: int, score: Score
) -> tuple[Ints, Ints, Floats]:
    """Score the head of each cheap rule's list.

    Then read on in the lists that do well, and look around the nodes that do.
    """
    depth = max(int(np.clip(_DEPTH * count, *_LIST_LENGTHS)), 4 * count)
    lists = list(track(proposals.overall(features, pairs, depth), "Finding candidates"))
    pool, further = Pool(pairs, score), list(always_worth_scoring(features, pairs))
    start, stop, expected = 0, max(count, depth // _GROWTH**2), 0.0
    for turn in range(_ROUNDS):
        stretches, first_new = [(i[start:stop], j[start:stop]) for i, j in lists], len(pool.keys)
        if not pool.add([*stretches, *further]):
            break
        best = ranking.highest(pool.scores, _CONTENDERS * count)
        before, expected = expected, float(pool.scores[best[:count]].sum())
        settled = (best[:count] >= first_new).sum() <= _SETTLED * count
        if settled or expected <= before * (1 + _LEAST_GAIN) or turn == _ROUNDS - 1:
            break
        entered = np.sort(pool.keys[best[best >= first_new]])
        gains = [sparse.among(pool.keys_of(*some), entered).sum() for some in stretches]
        lists = [each for each, gain in zip(lists, gains, strict=True) if gain > _YIELD * len(best)]
        appearances = np.bincount(np.append(*np.divmod(pool.keys[best], pairs.n)), None, pairs.n)
        further = list(_around(features, appearances, max(len(best), _LEAST_REACH) << turn))
        start, stop = stop, _GROWTH * stop
    if len(pool.keys) < count:
        pool.add([pairs.sample(min(1.0, 2 * count / pairs.size), np.random.default_rng(0))])
    return pool.result()


def always_worth_scoring(features: Features, pairs: PairSet) -> Proposals:
    """Pairs that the user listed, the reverses of arcs, and known links if they are candidates."""
    yield pairs.added()
    links = features.graph.links
    if pairs.directed:
        yield sparse.entries(links, True)[1::-1]
    first_link = np.searchsorted(links.indptr, [0], "right") - 1, links.indices[:1]
    if pairs.contains(*first_link).all():
        yield sparse.entries(links, pairs.directed)[:2]


def _around(features: Features, appearances: Ints, count: int) -> Proposals:
    most = min(_LEADERS, 2 * math.isqrt(count), np.count_nonzero(appearances))
    leaders = np.argsort(-appearances, kind="stable")[:most]
    yield np.repeat(leaders, len(leaders)), np.tile(leaders, len(leaders))
    share = np.sqrt(appearances) / max(np.sqrt(appearances).sum(), 1)
    each = np.minimum(np.ceil(count * share), len(share)).astype(int)
    yield from proposals.from_structure(features, each, each // 2)
