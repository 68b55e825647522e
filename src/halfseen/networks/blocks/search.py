"""The search over labellings and k: split every block, merge back, keep what the ICL prefers."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.notes import track
from halfseen.networks.blocks import moves
from halfseen.networks.blocks.em import Fit, memberships, refine
from halfseen.networks.blocks.merges import Merges
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.blocks.sweep import HARD
from halfseen.networks.graph.base import Graph
from halfseen.networks.partitions.agreement import weights_of_fits

FIRST_K = 12  # the spectral start's blocks: more eigenvectors cost more than splitting does
_NODES_PER_ROUGH_BLOCK = 10  # with fewer, a pair of blocks has too few ties to compare
_RESUMED_SWEEPS = 10  # labels that are nearly right settle in this many
# Sizes of a sweep, in entries read. Below the first, it is so cheap that the search is patient;
# above the second it takes a good part of a second, and the search stops at its first failure.
_SMALL = 2e5
_LARGE = 2e7
_STEPS_PER_FIT = 2e9  # entries × blocks that one run of EM may use, which is a few seconds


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
    most_sweeps: int = 60
    best: Fit = field(init=False)
    annealed_icl: float | None = None
    tried: list[Tried] = field(default_factory=list)

    @property
    def icl(self) -> float:
        """That of the best fit or, after annealing, of the hard labels that it came from."""
        return self.best.icl if self.annealed_icl is None else self.annealed_icl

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
            for attempt in range(4 if self.work < _SMALL else 1):
                labels = moves.clustered(points, problem.side, k, attempt % 2 == 0, self.rng, first)
                self.offer(memberships(labels, k))
        if self.fewest < k:
            merges = Merges(self.best, self.fewest)
            self.offer(merges.memberships(merges.best_k(self.most)))
        return self

    def resume(self, labels: Ints) -> "Search":
        """A short search, from labels that are nearly right."""
        self.most_sweeps = _RESUMED_SWEEPS
        self.offer(memberships(labels))
        return self.improve()

    def improve(self) -> "Search":
        rounds = int(np.clip(_LARGE / self.work, 8, 40)) if self.most > 1 else 0
        if (
            self.fewest == self.most
            and self.work > _LARGE
            and self.best.tau.max(axis=1).mean() < 0.9
        ):
            return self  # blocks this faint can't be split any further, and trying takes minutes
        failures, kinds = 0, moves.splits_for(self.problem)
        for turn in track(range(rounds), "Splitting and merging blocks"):
            failures = 0 if self._split_and_merge(kinds[turn % len(kinds)]) else failures + 1
            work = self.work + 100 * self.best.k**2
            if failures >= (
                2 * len(kinds) if work < _SMALL else len(kinds) if work < _LARGE else 1
            ):
                break
        return self

    def survey(self, every_k: bool) -> "Search":
        """Fit the k on both sides of the best one: all in range, or a ladder of them."""
        if self.fewest == self.most:
            return self
        fit, top = self.best, self.most if every_k else min(self.most, self.best.k * 5 // 4 + 2)
        for turn in range(12):
            if fit.k < top:
                fit = self._widened(fit, moves.SPLITS[turn % 3])
        k = min(top, fit.k)
        while k >= self.fewest:
            fit = self.offer(Merges(fit, k).memberships(k), sweeps=8)
            k = min(k - 1, k * 4 // 5 + 2) if not every_k else k - 1
        return self

    def offer(self, tau: Floats, sweeps: int = 60) -> Fit:
        """Refine these memberships, and keep the result if it is the best so far."""
        sweeps = min(
            sweeps, self.most_sweeps, max(12, int(_STEPS_PER_FIT / (self.work * tau.shape[1])))
        )
        latest = self.best.problem if self.icl_by_k else self.problem
        fit = refine(latest, tau, sweeps)
        if not self.icl_by_k or self.score(fit) > self.score(self.best):
            self.best = fit
        self.icl_by_k[fit.k] = max(fit.icl, self.icl_by_k.get(fit.k, -np.inf))
        self.tried.append(Tried(self.score(fit), fit.labels.astype(np.int16)))
        return fit

    def score(self, fit: Fit) -> float:
        # With k given, the ICL's price on doubtful labels would only favour emptying blocks.
        return fit.bound if self.fewest == self.most else fit.icl

    def _widened(self, fit: Fit, kind: str) -> Fit:
        return refine(
            fit.problem,
            memberships(moves.split(fit, kind, self.rng)),
            3 if self.work < 5e5 else 2,
            HARD,
            0.01,
        )

    def _split_and_merge(self, kind: str) -> bool:
        """Whether it gained enough to go on."""
        before = self.best
        wide = self._widened(before, kind)
        if not has_enough_blocks(wide, self.fewest):
            return False
        merges = Merges(wide, self.fewest)
        tau = merges.memberships(merges.best_k(self.most))
        del wide, merges
        if tau.shape[1] == before.k and self.work > _SMALL:
            overlap = before.tau.T @ tau
            if len(set(overlap.argmax(axis=1))) == before.k and _kept(overlap) > 0.9:
                return False  # the merges only undid the splits
        self.offer(tau)
        enough = 1.0
        if self.work + 100 * before.k**2 > _SMALL:
            enough += 1e-3 * abs(before.link_icl)
        return max(self.best.icl - before.icl, self.best.bound - before.bound) > enough


def rough_blocks(graph: Graph) -> Ints:
    """A few blocks from the links alone, quickly, and the same whatever the seed."""
    problem, rng = Problem.of(graph, True), np.random.default_rng(0)
    k = max(2, min(FIRST_K, graph.n_nodes // _NODES_PER_ROUGH_BLOCK))
    labels = moves.clustered(moves.coordinates(graph, k, rng), problem.side, k, True, rng)
    return refine(problem, memberships(labels, k), _RESUMED_SWEEPS).labels


def has_enough_blocks(fit: Fit, fewest: int) -> bool:
    by_side = np.bincount(fit.block_side, minlength=2)
    return fit.k >= fewest and bool((by_side >= (fit.problem.side_k or (0, 0))).all())


def _kept(overlap: Floats) -> float:
    """The least share of any block that went to one block."""
    return float((overlap.max(axis=1) / (overlap.sum(axis=1) + 1e-9)).min())
