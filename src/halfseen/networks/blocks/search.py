"""The search over labellings and k: split every block, merge back, keep what the ICL prefers."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints, renumbered
from halfseen.core.notes import stage
from halfseen.networks.blocks import moves
from halfseen.networks.blocks.em import Fit, memberships, refine, tally
from halfseen.networks.blocks.merges import Merges
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.blocks.sweep import HARD
from halfseen.networks.graph.base import Graph
from halfseen.networks.partitions.agreement import weights_of_fits

FIRST_K = 12  # the spectral start's blocks: more eigenvectors cost more than splitting does
_NODES_PER_ROUGH_BLOCK = 10  # with fewer, a pair of blocks has too few ties to compare
_MOST_SWEEPS = 60
_RESUMED_SWEEPS = 10  # labels that are nearly right settle in this many
# Sizes of a sweep, in entries read. Below the first, it is so cheap that the search is patient;
# above the second it takes a good part of a second, and the search stops at its first failure.
_SMALL = 2e5
_LARGE = 2e7
_STEPS_PER_FIT = 2e9  # entries × blocks that one run of EM may use, which is a few seconds
_SETTLED = 1e-3  # the share of the nodes that moved in the last sweep
_ROUGHLY_SETTLED = 1e-2  # enough for a fit that will be split again
_GROWING = 1.25  # times as many blocks: a split that adds this many is worth repeating
_HOPE = 3.0  # a search can still gain about this many times what its last two rounds did
_ENOUGH = 1e-3  # of the ICL: a round that gains less has failed
_ENOUGH_IF_SMALL = 2e-4
_SURE = 0.02  # nats of doubt a node, below which soft and hard labels are alike
_REVIVED = 0.25  # of a round's gain: what the other kinds of split may then gain too
_KEPT = 0.9  # a block that keeps this share of its nodes together is still that block
_FEWER = 0.88  # of the blocks are left at each step of the survey, at most
_SWEEPS_AFTER_MERGING = 8  # later rounds carry on where these stop
_SOFTENING = 0.5  # of the entropy: what EM may win back after a merge, as nodes grow surer


class Tried(NamedTuple):
    score: float  # the ICL or, with k given, the bound
    labels: Ints


@dataclass
class Search:
    """Keeps the best fit with `fewest` to `most` blocks, and the best ICL seen at each k."""

    problem: Problem
    fewest: int
    most: int
    rng: np.random.Generator
    icl_by_k: dict[int, float] = field(default_factory=dict)
    most_sweeps: int = _MOST_SWEEPS
    best: Fit = field(init=False)
    annealed_icl: float | None = None
    tried: list[Tried] = field(default_factory=list)
    gains: list[float] = field(default_factory=list)  # of each round of splits and merges
    promise: dict[str, float] = field(default_factory=dict)  # what a kind of split may gain next
    wide: Fit | None = None  # the blocks as they were last split
    is_firm: bool = False  # whether the last round's merges only undid its splits

    @property
    def icl(self) -> float:
        """That of the best fit or, after annealing, of the hard labels that it came from."""
        return self.best.icl if self.annealed_icl is None else self.annealed_icl

    @property
    def is_open(self) -> bool:
        """Whether the blocks may grow in number from those of the start."""
        return self.most > max(self.fewest, FIRST_K)

    def rivals(self) -> list[Tried]:
        """The fits that came near the best."""
        scores = np.array([each.score for each in self.tried])
        near = np.flatnonzero(weights_of_fits(scores, len(self.best.labels)))
        return [self.tried[at] for at in near]

    @property
    def work(self) -> int:
        """The cost of a sweep. Small networks get more starts and more patience."""
        layout = self.problem.layout
        return len(layout.links.other) + len(layout.exceptions.other) // 2 + 10 * len(layout.cell)

    def start(self, embeddings: list[Floats]) -> "Search":
        k, problem = min(self.most, max(self.fewest, FIRST_K)), self.problem
        first = problem.side_k[0] if problem.side_k else None
        for points in embeddings:
            found = 0
            for attempt in range(4 if self.work < _SMALL else 1):
                labels = moves.clustered(points, problem.side, k, attempt % 2 == 0, self.rng, first)
                fit = self.offer(memberships(labels, k))
                if self.is_open:  # the splits will mend a start, unless it shows no blocks at all
                    fit = self._pruned(fit, _MOST_SWEEPS)
                    if fit.k == found or (fit.is_sharp and not fit.is_flat):
                        break
                    found = fit.k
        if not self.is_open:
            self._pruned(self.best, _MOST_SWEEPS)
        return self

    def start_by_degree(self, corrected: "Search") -> "Search":
        """Start the plain model from the degree-corrected one's blocks, cut by degree."""
        if corrected.is_firm:  # the other cuts have just failed on these blocks
            self.promise = dict.fromkeys(moves.splits_for(self.problem), 0.0)
        labels = corrected.best.labels
        labels = renumbered(labels)
        self._keep(tally(self.problem, labels))
        self._round("degree")
        if self.best.is_hard:  # hard labels score higher than the soft fits that are to follow
            self.icl_by_k, self.tried = {}, []
            self.offer(memberships(labels))
        return self

    def resume(self, labels: Ints, goes_on: bool) -> "Search":
        """EM from labels that are nearly right and, if it goes on, a short search."""
        self.most_sweeps = _RESUMED_SWEEPS
        self.offer(memberships(labels))
        return self.improve().polish() if goes_on else self

    def grow(self) -> "Search":
        """Go on for as long as the blocks multiply."""
        while self.most > self.best.k and not self._is_done():
            k = self.best.k
            self._round()
            if self.best.k < _GROWING * k and len(self.promise) >= 2:
                break
        return self

    def improve(self, rival: float = -np.inf) -> "Search":
        """Go on until the rounds fail, or gain too slowly to catch up with a rival's ICL."""
        while not self._is_done() and not self.is_beaten(rival):
            self._round()
        return self

    def is_beaten(self, rival: float) -> bool:
        return len(self.gains) >= 2 and self.best.icl + _HOPE * sum(self.gains[-2:]) < rival

    def survey(self) -> "Search":
        """Fit more blocks than the best has, and merge them back in steps."""
        if self.fewest == self.most or (self.is_firm and self.best.entropy.mean() < _SURE):
            return self
        top = min(self.most, self.best.k * 5 // 4 + 2)
        fit = self.best if top == self.best.k else self._offer_with(top, self.wide or self.best)
        while fit.k > self.fewest and (fit is self.best or fit.k > self.best.k):
            merges = Merges(fit, self.fewest)
            k = merges.best_k(self.most)
            if fit is not self.best and self._is_undone(merges, fit, k):
                fit = self.best
                continue
            k = max(self.fewest, min(k, int(_FEWER * fit.k)))
            within_reach = _SOFTENING * fit.entropy.sum() + 2 * _ENOUGH * abs(fit.link_icl)
            if merges.icl(k) + within_reach < self.best.icl:
                break
            fit = self.offer(merges.memberships(k), _SWEEPS_AFTER_MERGING)
        return self

    def survey_every_k(self) -> "Search":
        if self.fewest < self.most:
            fit = self._offer_with(self.most, self.best)
            for k in range(fit.k - 1, self.fewest - 1, -1):
                fit = self._offer_with(k, fit)
        return self

    def polish(self) -> "Search":
        """Run the best fit until it has settled."""
        if self.is_open:
            rough = self.best
            self.best = refine(rough.problem, rough.tau, self._sweeps(rough.k), tolerance=_SETTLED)
            shift = self.best.icl - rough.icl
            self.icl_by_k = {k: icl + shift for k, icl in self.icl_by_k.items()}
        return self

    def chart(self) -> "Search":
        """Add the ICL of the best fit's blocks as they are merged, to show how it falls."""
        merges, k = Merges(self.best, self.fewest), self.best.k
        while (k := min(k - 1, k * 4 // 5 + 2)) >= self.fewest:
            icl = min(merges.icl(k), self.best.icl)
            self.icl_by_k[k] = max(icl, self.icl_by_k.get(k, -np.inf))
        return self

    def offer(self, tau: Floats, sweeps: int = _MOST_SWEEPS) -> Fit:
        """Refine these memberships, and keep the result if it is the best so far."""
        latest = self.best.problem if self.icl_by_k else self.problem
        tolerance = _ROUGHLY_SETTLED if self.is_open else _SETTLED
        fit = refine(latest, tau, min(sweeps, self._sweeps(tau.shape[1])), tolerance=tolerance)
        self._keep(fit)
        return fit

    def score(self, fit: Fit) -> float:
        # With k given, the ICL's price on doubtful labels would only favour emptying blocks.
        return fit.bound if self.fewest == self.most else fit.icl

    def _sweeps(self, k: int) -> int:
        return min(self.most_sweeps, max(12, int(_STEPS_PER_FIT / (self.work * k))))

    def _offer_with(self, k: int, fit: Fit) -> Fit:
        """Split or merge a fit's blocks to k, or as near as splitting gets, and offer that."""
        for turn in range(4 * len(moves.SPLITS)):
            if fit.k < k:
                fit = self._widened(fit, moves.SPLITS[turn % len(moves.SPLITS)])
        k = min(k, fit.k)
        return self.offer(Merges(fit, k).memberships(k), _SWEEPS_AFTER_MERGING)

    def _keep(self, fit: Fit) -> None:
        if not self.icl_by_k or self.score(fit) > self.score(self.best):
            self.best = fit
        self.icl_by_k[fit.k] = max(fit.icl, self.icl_by_k.get(fit.k, -np.inf))
        self.tried.append(Tried(self.score(fit), fit.labels.astype(np.int16)))

    def _is_done(self) -> bool:
        if self.most == 1 or len(self.gains) >= np.clip(_LARGE / self.work, 8, 40):
            return True
        cost = self.work + 100 * self.best.k**2
        enough = 1 + (_ENOUGH_IF_SMALL if cost < _SMALL else _ENOUGH) * abs(self.best.link_icl)
        if cost < _LARGE:
            return self.promise.get(self._next_kind(), np.inf) <= enough
        # Blocks this faint can't be split any further, and trying takes minutes.
        if self.fewest == self.most and self.best.tau.max(axis=1).mean() < 0.9:
            return True
        return bool(self.gains) and self.gains[-1] <= enough

    def _next_kind(self) -> str:
        return max(moves.splits_for(self.problem), key=lambda kind: self.promise.get(kind, np.inf))

    def _round(self, kind: str | None = None) -> None:
        stage("Splitting and merging blocks")
        before, kind = self.best, kind or self._next_kind()
        self._split_and_merge(kind)
        gain = max(self.best.icl - before.icl, self.best.bound - before.bound)
        self.gains.append(gain)
        # New blocks give the other kinds of split something new to work on.
        self.promise = {other: max(old, _REVIVED * gain) for other, old in self.promise.items()}
        self.promise[kind] = np.inf if self.best.k >= _GROWING * before.k else gain

    def _widened(self, fit: Fit, kind: str) -> Fit:
        halves = moves.split(fit, kind, self.rng)
        return refine(
            fit.problem, halves, 3 if self.work < 2.5 * _SMALL else 2, HARD, _ROUGHLY_SETTLED
        )

    def _split_and_merge(self, kind: str) -> None:
        wide = self._widened(self.best, kind)
        if not has_enough_blocks(wide, self.fewest):
            return
        merges = Merges(wide, self.fewest)
        k = merges.best_k(self.most)
        self.wide, self.is_firm = wide, self._is_undone(merges, wide, k)
        if self.is_firm:
            for more in range(k + 1, min(self.most, wide.k, k * 5 // 4 + 2) + 1):
                icl = self.best.icl + merges.icl(more) - merges.icl(k)
                self.icl_by_k[more] = max(icl, self.icl_by_k.get(more, -np.inf))
            return
        sweeps = _SWEEPS_AFTER_MERGING if self.is_open else _MOST_SWEEPS
        fit = self.offer(merges.memberships(k), sweeps)
        # Hard labels are too sure of small blocks, which soft ones may not bear out.
        if fit is not self.best and fit.entropy.mean() > _SURE:
            self._pruned(fit, sweeps)

    def _pruned(self, fit: Fit, sweeps: int) -> Fit:
        """The fit after the merges that raise its ICL, if there are any. It is offered too."""
        if fit.k == self.fewest:
            return fit
        merges = Merges(fit, self.fewest)
        k = merges.best_k(self.most)
        return self.offer(merges.memberships(k), sweeps) if k < fit.k else fit

    def _is_undone(self, merges: Merges, fit: Fit, k: int) -> bool:
        """Whether merging this fit down to k blocks gives the best fit's blocks again."""
        if k != self.best.k:
            return False
        pairs = self.best.labels * k + merges.groups(k)[fit.labels]
        overlap = np.bincount(pairs, minlength=k * k).reshape(k, k)
        are_matched = len(set(overlap.argmax(axis=1))) == k
        return are_matched and bool((overlap.max(axis=1) > _KEPT * overlap.sum(axis=1)).all())


def rough_blocks(graph: Graph) -> Ints:
    """A few blocks from the links alone, quickly, and the same whatever the seed."""
    problem, rng = Problem.of(graph, True), np.random.default_rng(0)
    k = max(2, min(FIRST_K, graph.n_nodes // _NODES_PER_ROUGH_BLOCK))
    labels = moves.clustered(moves.coordinates(graph, k, rng), problem.side, k, True, rng)
    return refine(problem, memberships(labels, k), _RESUMED_SWEEPS).labels


def has_enough_blocks(fit: Fit, fewest: int) -> bool:
    by_side = np.bincount(fit.block_side, minlength=2)
    return fit.k >= fewest and bool((by_side >= (fit.problem.side_k or (0, 0))).all())
