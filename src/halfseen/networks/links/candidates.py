"""The search for the best pairs, when there are too many to score them all."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.notes import track
from halfseen.networks.graph import sparse
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.links import proposals
from halfseen.networks.links.features.table import Features
from halfseen.networks.links.proposals import Proposals

Score = Callable[[Ints, Ints], Floats]

_LEAST_ROUND = 20_000  # pairs from each rule
_FULL_ROUND = 120_000
_ROUNDS = 4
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

    def add(self, proposed: Iterable[tuple[Ints, Ints]]) -> int:
        """Score those that are candidates and are new. They go last; returns how many."""
        n = self._pairs.n
        keys = [sparse.pair_keys(i % n, j % n, n, self._ordered) for i, j in proposed]
        new = sparse.distinct(np.concatenate(keys))
        if len(self._seen):
            new = new[self._seen[np.searchsorted(self._seen, new) % len(self._seen)] != new]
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
    """Score what the cheap rules propose; then look further around the nodes that do best."""
    pool = Pool(pairs, score)
    enough = max(_LEAST_ROUND, 40 * count, features.graph.n_links // 2)
    each = max(min(enough, _FULL_ROUND), 4 * count)
    first = track(proposals.overall(features, pairs, each), "Finding candidates")
    pool.add([*first, *always_worth_scoring(features, pairs)])
    for turn in range(_ROUNDS):
        best = np.argsort(-pool.scores, kind="stable")[: 3 * count]
        appearances = np.bincount(np.append(*np.divmod(pool.keys[best], pairs.n)), None, pairs.n)
        added = pool.add(_around(features, appearances, (turn + 1) * each))
        if not added:
            break
        threshold = np.sort(pool.scores)[-min(count, len(pool.scores))]
        if (pool.scores[-added:] >= threshold).sum() <= count // 500:
            break
    if len(pool.keys) < count:
        pool.add([pairs.sample(min(1.0, 2 * count / pairs.size), np.random.default_rng(0))])
    return pool.result()


def always_worth_scoring(features: Features, pairs: PairSet) -> Proposals:
    """Pairs that the user listed, the reverses of arcs, and known links if they are candidates."""
    yield sparse.entries(pairs.exceptions > 0, pairs.directed)[:2]
    i, j, _ = sparse.entries(features.graph.links, pairs.directed)
    if pairs.directed:
        yield j, i
    if pairs.contains(i[:1], j[:1]).all():
        yield i, j


def _around(features: Features, appearances: Ints, count: int) -> Proposals:
    most = min(_LEADERS, 2 * math.isqrt(count), np.count_nonzero(appearances))
    leaders = np.argsort(-appearances, kind="stable")[:most]
    yield np.repeat(leaders, len(leaders)), np.tile(leaders, len(leaders))
    share = np.sqrt(appearances) / max(np.sqrt(appearances).sum(), 1)
    each = np.minimum(np.ceil(count * share), len(share)).astype(int)
    yield from proposals.from_structure(features, each, each // 2)
