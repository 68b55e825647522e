"""Greedy merging of blocks, from their sums alone."""

from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import NO_HEAP, kernel, routine
from halfseen.learning.priors import AT_ONCE, log_gamma, log_integral
from halfseen.networks.blocks.em import Fit, memberships
from halfseen.networks.blocks.strengths import Law, strength_evidence
from halfseen.networks.graph import sparse

_PARTNERS = 2  # by each of three measures; weighing every pair of blocks would cost k³
_ALL_PAIRS = 32  # blocks, up to which weighing every pair is quicker than choosing among them
_FEWEST_STEPS = 16  # merges from one shortlist
_HOPELESS = -100.0  # nats below the best ICL on the path, past which merging won't recover
_HITS, _TRIALS, _STRENGTHS = range(3)
_UNWEIGHED = 1e300
_GONE = -1e300


class _Model(NamedTuple):
    shape: tuple[float, float]  # of the priors between blocks and inside them
    strength: tuple[float, float]
    binary: bool
    law: Law


class _Blocks(NamedTuple):
    """A block's row has its inside, its pairs with each block and, if directed, theirs with it."""

    rows: Floats  # (block, part, entry); two spare rows follow, and the last stays 0
    evidence: Floats  # (block, entry)
    total: Floats  # of a block's evidence
    sizes: Floats
    side: Ints
    spare: Ints  # how many more merges each side may have
    views: int


class Merges:
    """The sequence of merges that loses least ICL at each step, down to `fewest` blocks."""

    def __init__(self, fit: Fit, fewest: int) -> None:
        self._fit, self._fewest = fit, min(fewest, fit.k)
        law = fit.law if fit.law.evidence > 0 else Law()
        shape, mean = fit.priors.T
        self._model = _Model(tuple(shape), tuple(shape / mean), bool(fit.problem.binary), law)
        self._rows = self._rows_of(fit)
        self._alive, self._sizes = np.arange(fit.k), fit.sizes.copy()
        self._spare = np.bincount(fit.block_side, minlength=2) - (fit.problem.side_k or (1, 1))
        self._path = np.zeros((0, 3))  # kept block, lost block, ICL gained

    def best_k(self, most: int) -> int:
        skipped = max(0, self._fit.k - most)
        while True:
            gained = self._gained[skipped:]
            if self._left == self._fewest or (
                len(gained) and gained[-1] < gained.max() + _HOPELESS
            ):
                return self._fit.k - skipped - int(gained.argmax())
            self._extend()

    def icl(self, k: int) -> float:
        """That of the memberships after the merges down to k blocks, under the fit's priors."""
        self._reach(k)
        return self._fit.icl + float(self._gained[self._fit.k - k])

    def groups(self, k: int) -> Ints:
        """Which of k blocks each of the fit's blocks ends in."""
        self._reach(k)
        group = np.arange(self._fit.k)
        for kept, lost in self._path[: self._fit.k - k, :2].astype(int)[::-1].tolist():
            group[lost] = group[kept]
        return np.asarray((np.cumsum(group == np.arange(self._fit.k)) - 1)[group])

    def memberships(self, k: int) -> Floats:
        fit, group = self._fit, self.groups(k)
        if fit.is_hard:
            return memberships(group[fit.labels], k)
        joined = fit.tau @ memberships(group, k)
        joined[joined > 1 - 1e-5] = 1  # so that the sweep takes its short cut
        return np.asarray(joined)

    @property
    def _left(self) -> int:
        return len(self._alive)

    @property
    def _gained(self) -> Floats:
        return np.append(0, np.cumsum(self._path[:, 2]))

    def _reach(self, k: int) -> None:
        while self._left > k:
            self._extend()

    def _rows_of(self, fit: Fit) -> Floats:
        tables = [fit.links, fit.exposure, *([fit.strengths] if self._model.law.evidence else [])]
        k, directed = fit.k, fit.problem.graph.directed
        rows = np.zeros((k, len(tables), 1 + (2 * k if directed else k)))
        for part, table in enumerate(tables):
            rows[:, part, 0] = table.diagonal() / (1 if directed else 2)
            for view, each in enumerate([table, table.T] if directed else [table]):
                between = rows[:, part, 1 + view * k : 1 + view * k + k]
                between[:] = each
                np.fill_diagonal(between, 0)
        return rows

    def _extend(self) -> None:
        k, parts, entries = self._rows.shape
        views, side = (entries - 1) // k, self._fit.block_side[self._alive]
        pairs = self._shortlist(side)
        rows = np.zeros((k + 2, parts, -(-entries // AT_ONCE) * AT_ONCE))
        rows[:k, :, :entries] = self._rows
        evidence = np.zeros((k + 2, rows.shape[2]))
        blocks = _Blocks(rows, evidence, np.zeros(k + 2), self._sizes, side, self._spare, views)
        path = np.zeros((min(k - self._fewest, max(_FEWEST_STEPS, k // 3)), 3))
        room = (np.full(len(pairs), _UNWEIGHED), np.full(len(pairs), -1), np.full(k, -1))
        path = path[: _merge(blocks, self._model, pairs, *room, path)]
        assert len(path), "no two blocks share a side"
        left = np.flatnonzero(self._sizes >= 0)
        columns = np.concatenate([[0], *(1 + view * k + left for view in range(views))])
        path[:, :2] = self._alive[path[:, :2].astype(int)]
        path[:, 2] += np.log1p(self._fit.sizes.sum() / (k - 1 - np.arange(len(path))))
        self._rows, self._path = rows[left].take(columns, 2), np.vstack([self._path, path])
        self._alive, self._sizes = self._alive[left], self._sizes[left]

    def _shortlist(self, side: Ints) -> Ints:
        """Each block's likeliest partners: cheap to merge with, alike in links, or much linked."""
        k = self._left
        barred = (side != side[:, None]) | np.eye(k, dtype=bool) | (self._spare[side] < 1)
        if k <= _ALL_PAIRS:
            return np.ascontiguousarray(np.argwhere(np.triu(~barred)))
        views, own = (self._rows.shape[2] - 1) // k, np.arange(k)
        sums = self._rows[:, :, 1:].astype(np.float32)
        for view in range(views):
            sums[own, :, view * k + own] = self._rows[:, :, 0] * (2 / views)
        hits, trials = sums[:, _HITS], sums[:, _TRIALS]
        mass = trials.sum(axis=1) + np.float32(1e-9)
        mass *= np.sqrt(mass.sum() / views) / mass.sum()
        roots = np.sqrt(hits / (trials + np.float32(1e-9)))
        profile = roots * np.sqrt(np.tile(mass, views) * np.float32(2 / views))
        products = profile @ profile.T
        lengths, sizes = products.diagonal(), self._sizes.astype(np.float32) + np.float32(1e-9)
        cost = (lengths + lengths[:, None] - 2 * products) / (1 / mass + 1 / mass[:, None])
        alone, both = sizes * np.log(sizes), sizes + sizes[:, None]
        cost -= both * np.log(both) - alone - alone[:, None]
        if sums.shape[1] > _STRENGTHS:
            profile *= sums[:, _STRENGTHS] / (hits + 1)
            products = products + profile @ profile.T
        likeness = products / np.sqrt(products.diagonal() + np.float32(1e-12))
        linked = roots[:, :k] + roots[:, -k:]
        near = []
        for measure in (-cost, likeness, linked):
            measure[barred] = -np.inf
            for _ in range(_PARTNERS):
                near.append(measure.argmax(axis=1))
                measure[own, near[-1]] = -np.inf
        a, b = np.tile(own, len(near)), np.concatenate(near)
        keys = sparse.pair_keys(a, b, k, False)[~barred[a, b]]
        return np.column_stack(np.divmod(sparse.distinct(keys), k))


@kernel(fastmath=True, **NO_HEAP)
def _weigh(rows: Floats, evidence: Floats, block: int, model: _Model) -> float:
    """Fill in the evidence of each entry in a block's row, and add it up."""
    row, found, zero, total = rows[block], evidence[block], evidence[len(rows) - 1], 0.0
    for at in range(len(found)):
        shape = model.shape[0] if at else model.shape[1]
        strength = model.strength[0] if at else model.strength[1]
        value = log_integral(row[_HITS, at], row[_TRIALS, at], shape, strength, model.binary)
        found[at] = value - zero[at]
    law = model.law
    for at in range(len(found)):
        total += found[at]
    for at in range(len(found) if len(row) > _STRENGTHS else 0):
        if row[_HITS, at] > 0:
            mean, spread = (law.mean[0], law.spread[0]) if at else (law.mean[1], law.spread[1])
            more = strength_evidence(
                row[_HITS, at], row[_STRENGTHS, at], law.noise_variance, mean, spread
            )
            found[at] += more
            total += more
    return total


@routine
def _join(blocks: _Blocks, a: int, b: int) -> None:
    """Write the row that blocks a and b would have together in the first spare row."""
    rows, k = blocks.rows, len(blocks.sizes)
    for part in range(rows.shape[1]):
        joined, one, other = rows[k, part], rows[a, part], rows[b, part]
        for at in range(len(joined)):
            joined[at] = one[at] + other[at]
        for first in range(1, 1 + blocks.views * k, k):
            joined[0] += one[first + b]
            joined[first + a] = joined[first + b] = 0


@routine
def _replace(blocks: _Blocks, block: int, source: int) -> None:
    """Give a block the sums and the evidence of a spare row, in the other blocks' rows too."""
    rows, evidence, k = blocks.rows, blocks.evidence, len(blocks.sizes)
    for at in range(1 + blocks.views * k):
        value = evidence[source, at] if source == k else 0.0
        other, mirror = (at - 1) % k, 1 + (blocks.views - 1 - (at - 1) // k) * k + block
        for part in range(rows.shape[1]):
            rows[block, part, at] = rows[source, part, at]
            if at:
                rows[other, part, mirror] = rows[source, part, at]
        evidence[block, at] = value
        if at:
            blocks.total[other] += value - evidence[other, mirror]
            evidence[other, mirror] = value
    blocks.total[block] = blocks.total[source]


@kernel(**NO_HEAP)
def _merge(
    blocks: _Blocks, model: _Model, pairs: Ints, gains: Floats, weighed_at: Ints, paired_at: Ints,
    path: Floats,
) -> int:  # fmt: skip
    """Fill `path` with merges among `pairs`, and count them. A lost block's size becomes -1."""
    rows, evidence, total, sizes, side, spare, views = blocks
    k = len(sizes)
    for block in range(k + 1, -1, -1):  # first the row of zeros, which the others are set against
        total[block] = _weigh(rows, evidence, block, model)
    total[k + 1] = 0
    for step in range(len(path)):
        # Other gains drift little, so only the changed pairs and the leader are weighed again.
        while True:
            best = 0
            for at in range(len(pairs)):
                best = at if gains[at] > gains[best] else best
            if gains[best] == _GONE:
                return step
            if weighed_at[best] == step:
                break
            for at in range(len(pairs)):
                if at == best or gains[at] == _UNWEIGHED:
                    a, b = pairs[at, 0], pairs[at, 1]
                    _join(blocks, a, b)
                    gain = _weigh(rows, evidence, k, model) - total[a] - total[b]
                    for first in range(1, 1 + views * k, k):
                        gain += evidence[a, first + b]  # both totals hold it
                    gain += log_gamma(sizes[a] + sizes[b] + 1)
                    gains[at] = gain - log_gamma(sizes[a] + 1) - log_gamma(sizes[b] + 1)
                    weighed_at[at] = step
        kept, lost = pairs[best, 0], pairs[best, 1]
        path[step, 0], path[step, 1], path[step, 2] = kept, lost, gains[best]
        _join(blocks, kept, lost)
        total[k] = _weigh(rows, evidence, k, model)
        for block, source in ((lost, k + 1), (kept, k)):
            _replace(blocks, block, source)
        spare[side[kept]] -= 1
        sizes[kept], sizes[lost], paired_at[kept] = sizes[kept] + sizes[lost], -1.0, step
        for at in range(len(pairs)):
            a = kept if pairs[at, 0] == lost else pairs[at, 0]
            b = kept if pairs[at, 1] == lost else pairs[at, 1]
            if spare[side[a]] < 1:
                gains[at] = _GONE
            elif gains[at] > _GONE and kept in (a, b):
                other = b if a == kept else a
                gains[at] = _GONE if paired_at[other] == step else _UNWEIGHED
                pairs[at, 0], pairs[at, 1], paired_at[other] = kept, other, step
    return len(path)
