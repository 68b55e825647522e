"""Greedy merging of blocks, from their sums alone."""

import math
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel, routine
from halfseen.learning.priors import empty_form, evidence
from halfseen.networks.blocks.em import Fit
from halfseen.networks.blocks.strengths import Law, strength_evidence
from halfseen.networks.graph import sparse

_PARTNERS = 4  # by each of three measures; weighing every pair of blocks would cost k³
_NO_LINK = 1e-6  # soft memberships leave traces of links where there are none
_HOPELESS = -100.0  # nats below the best ICL on the path, past which merging won't recover


class Sums(NamedTuple):
    """By ordered pair of blocks, and by block. `strengths` is empty if the links have none."""

    hits: Floats
    trials: Floats
    strengths: Floats
    sizes: Floats


class Merges:
    """The sequence of merges that loses least ICL at each step, down to `fewest` blocks."""

    def __init__(self, fit: Fit, fewest: int) -> None:
        self._fit, self._fewest = fit, min(fewest, fit.k)
        self._hits, self._trials = fit.links.copy(), fit.exposure.copy()
        self._strengths, self._sizes = fit.strengths.copy(), fit.sizes.copy()
        # How many more merges each side may have.
        self._spare = np.bincount(fit.block_side, minlength=2) - (fit.problem.side_k or (1, 1))
        self._path = np.zeros((0, 3))  # kept block, lost block, ICL gained

    def best_k(self, most: int) -> int:
        skipped = max(0, self._fit.k - most)
        while True:
            gained = np.append(0, np.cumsum(self._path[:, 2]))[skipped:]
            if self._left == self._fewest or (
                len(gained) and gained[-1] < gained.max() + _HOPELESS
            ):
                return self._fit.k - skipped - int(gained.argmax())
            self._extend()

    def memberships(self, k: int) -> Floats:
        while self._left > k:
            self._extend()
        group = np.arange(self._fit.k)
        for kept, lost, _ in self._path[: self._fit.k - k]:
            group[group == lost] = kept
        joined = self._fit.tau @ (group[:, None] == np.unique(group)).astype(np.float32)
        joined[joined > 1 - 1e-5] = 1  # so that the sweep takes its short cut
        return np.asarray(joined)

    @property
    def _left(self) -> int:
        return self._fit.k - len(self._path)

    def _extend(self) -> None:
        fit = self._fit
        steps = min(self._left - self._fewest, max(4, self._left // 3))
        sums = Sums(self._hits, self._trials, self._strengths, self._sizes)
        model = (fit.priors, fit.law, fit.problem.graph.directed, fit.problem.binary)
        more = _merge(sums, *model, self._shortlist(), fit.block_side, self._spare, steps)
        self._path = np.vstack([self._path, more])

    def _shortlist(self) -> Ints:
        """Each block's likeliest partners: cheap to merge with, alike in links, or much linked."""
        alive = np.flatnonzero(self._sizes >= 0)
        sizes, within = self._sizes[alive] + 1e-9, np.ix_(alive, alive)
        hits, trials = self._hits[within], self._trials[within]
        mass = trials.sum(axis=0) + trials.sum(axis=1) + 1e-9
        mass *= np.sqrt(trials.sum()) / mass.sum()
        roots = np.sqrt(hits / (trials + 1e-9))
        profile = np.hstack([roots * np.sqrt(mass), roots.T * np.sqrt(mass)])
        lengths = (profile**2).sum(axis=1)
        cost = (lengths + lengths[:, None] - 2 * profile @ profile.T) / (
            1 / mass + 1 / mass[:, None]
        )
        own, both = sizes * np.log(sizes), sizes + sizes[:, None]
        cost -= both * np.log(both) - own - own[:, None]
        side = self._fit.block_side[alive]
        barred = (side != side[:, None]) | np.eye(len(alive), dtype=bool) | (self._spare[side] < 1)
        if len(self._strengths):
            means = self._strengths[within] / (hits + 1)
            profile = np.hstack([profile, roots * means * np.sqrt(mass)])
            lengths = (profile**2).sum(axis=1)
        likeness = profile @ profile.T / np.sqrt(lengths + 1e-12)
        measures = np.where(barred, np.inf, [cost, -likeness, -roots - roots.T])
        some = min(_PARTNERS, len(alive))
        near = np.hstack(list(np.argpartition(measures, some - 1)[..., :some]))
        a, rank = np.nonzero(~np.take_along_axis(barred, near, 1))
        keys = sparse.pair_keys(alive[a], alive[near[a, rank]], self._fit.k, False)
        return np.column_stack(np.divmod(sparse.distinct(keys), self._fit.k))


@kernel
def _gain(
    hits: Floats, trials: Floats, sizes: Floats, priors: Floats, directed: bool, binary: bool,
    own: Floats, a: int, b: int,
) -> float:  # fmt: skip
    """The change in ICL if blocks a and b merge. `own` holds each entry's present evidence."""
    gain = (
        math.lgamma(sizes[a] + sizes[b] + 1) - math.lgamma(sizes[a] + 1) - math.lgamma(sizes[b] + 1)
    )
    shape, mean = priors[0, 0], priors[0, 1]
    (constant, shift, enough), product = empty_form(shape, mean, binary), 1.0
    for incoming in range(2 if directed else 1):
        for c in range(len(sizes)):
            if c in (a, b) or sizes[c] < 0:
                continue
            one, other = ((c, a), (c, b)) if incoming else ((a, c), (b, c))
            found, tried = hits[one] + hits[other], trials[one] + trials[other]
            gain -= own[one] + own[other]
            if found < _NO_LINK and tried > enough and product < 1e250:
                # Most entries are empty, and their logarithms can be taken many at once.
                gain, product = gain + constant, product * (tried + shift)
            else:
                gain += evidence(found, tried, shape, mean, binary) - shape * math.log(product)
                product = 1.0
    gain -= shape * math.log(product)
    once = 1.0 if directed else 0.5
    inside = once * (hits[a, a] + hits[a, b] + hits[b, a] + hits[b, b])
    pairs = once * (trials[a, a] + trials[a, b] + trials[b, a] + trials[b, b])
    gain += evidence(inside, pairs, priors[1, 0], priors[1, 1], binary)
    return float(gain - own[a, a] - own[b, b] - once * (own[a, b] + own[b, a]))


@kernel
def _strength_gain(sums: Sums, law: Law, directed: bool, a: int, b: int) -> float:
    """What the strengths add to the gain of merging blocks a and b."""
    ties, totals, noise, gain = sums.hits, sums.strengths, law.noise_variance, 0.0
    between, inside = (noise, law.mean[0], law.spread[0]), (noise, law.mean[1], law.spread[1])
    for incoming in range(2 if directed else 1):
        for c in range(len(ties)):
            one, other = ((c, a), (c, b)) if incoming else ((a, c), (b, c))
            if c != a and c != b and sums.sizes[c] >= 0 and min(ties[one], ties[other]) > _NO_LINK:
                both = (ties[one] + ties[other], totals[one] + totals[other])
                gain += strength_evidence(*both, *between)
                gain -= strength_evidence(ties[one], totals[one], *between)
                gain -= strength_evidence(ties[other], totals[other], *between)
    once, count, total = 1.0 if directed else 0.5, 0.0, 0.0
    for c, d in ((a, a), (a, b), (b, a), (b, b)):
        count, total = count + once * ties[c, d], total + once * totals[c, d]
        if c == d:
            gain -= strength_evidence(once * ties[c, d], once * totals[c, d], *inside)
        else:
            gain -= once * strength_evidence(ties[c, d], totals[c, d], *between)
    return float(gain + strength_evidence(count, total, *inside))


@routine
def _fold(table: Floats, kept: int, lost: int) -> None:
    for c in range(len(table)):
        table[kept, c] += table[lost, c]
    for c in range(len(table)):
        table[c, kept] += table[c, lost]


@kernel
def _merge(
    sums: Sums, priors: Floats, law: Law, directed: bool, binary: bool, pairs: Ints, side: Ints,
    spare: Ints, steps: int,
) -> Floats:  # fmt: skip
    """Up to `steps` merges among `pairs`, in place. A lost block's size becomes -1."""
    hits, trials, strengths, sizes = sums
    k, n, left = len(sizes), 0.0, 0
    for size in sizes:
        if size >= 0:
            n, left = n + size, left + 1
    own, path = np.zeros((k, k)), np.zeros((steps, 3))
    gains, weighed_at = np.full(len(pairs), np.inf), np.full(len(pairs), -1)
    kept = -1
    assert len(pairs), "no two blocks share a side"
    for step in range(steps):
        for a in range(k):
            for b in range(0 if kept in (-1, a) else kept, k if kept in (-1, a) else kept + 1):
                once, at = (0.5 if a == b and not directed else 1.0), int(a == b)
                own[a, b] = evidence(
                    once * hits[a, b], once * trials[a, b], priors[at, 0], priors[at, 1], binary
                )
        # Other gains drift little, so only the changed pairs and the leader are weighed again.
        best = -1
        while best < 0 or (weighed_at[best] < step and gains[best] > -np.inf):
            leader, best = best, 0
            for at in range(len(pairs)):
                if at == leader or gains[at] == np.inf:
                    a, b = pairs[at, 0], pairs[at, 1]
                    gains[at] = _gain(hits, trials, sizes, priors, directed, binary, own, a, b)
                    if law.evidence > 0:
                        gains[at] += _strength_gain(sums, law, directed, a, b)
                    weighed_at[at] = step
                if gains[at] > gains[best]:
                    best = at
        if gains[best] == -np.inf:
            return path[:step]
        kept, lost, left = pairs[best, 0], pairs[best, 1], left - 1
        path[step, 0], path[step, 1], path[step, 2] = (
            kept,
            lost,
            gains[best] + math.log(1 + n / left),
        )
        _fold(hits, kept, lost)
        _fold(trials, kept, lost)
        _fold(strengths, kept, lost)
        spare[side[kept]] -= 1
        sizes[kept] += sizes[lost]
        sizes[lost] = -1.0
        paired = np.zeros(k, np.bool_)
        paired[kept] = True
        for at in range(len(pairs)):
            a, b = pairs[at, 0], pairs[at, 1]
            if spare[side[a]] < 1:
                gains[at] = -np.inf
            elif gains[at] > -np.inf and (a in (kept, lost) or b in (kept, lost)):
                other = b if a in (kept, lost) else a
                gains[at] = -np.inf if other == lost or paired[other] else np.inf
                pairs[at, 0], pairs[at, 1], paired[other] = kept, other, True
    return path
