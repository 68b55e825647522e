"""Variational EM on the observed pairs, and its stochastic form (SAEM)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.notes import stage
from halfseen.learning import priors
from halfseen.networks.blocks.degrees import bernoulli_correction
from halfseen.networks.blocks.effects import Effects
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.blocks.strengths import Law, by_blocks, fit_law, node_scores, posterior_means
from halfseen.networks.blocks.sweep import (
    EXACT,
    GIBBS,
    HARD,
    IMPOSSIBLE,
    NO_DISCOUNT,
    SOFT,
    TALLY,
    Members,
    Terms,
    sweep,
)
from halfseen.networks.designs.base import Evidence
from halfseen.networks.graph.base import SECOND_SIDE

_NO_UNIFORMS = np.zeros(1)
_SHARP = 0.25  # nats of doubt a node, which is that of a share of 93% against 7%
_STEPS_TO_CONVERGE = 1e10  # nodes × k² × sweeps, which is several seconds
_SWEEPS_PER_PRIOR = 8  # the priors drift slowly, and cost as much to fit as a small sweep


@dataclass(frozen=True, eq=False)
class Fit:
    """Memberships with their sums. Tables by pair of blocks count ordered pairs of nodes."""

    problem: Problem
    members: Members
    block_side: Ints
    links: Floats
    exposure: Floats  # observed pairs, weighted
    totals: Floats  # (view, cell, block): weighted memberships
    cell_sizes: Floats
    entropy: Floats
    priors: Floats

    @property
    def k(self) -> int:
        return len(self.block_side)

    @cached_property
    def labels(self) -> Ints:
        sole = self.members.sole.astype(np.intp)
        return sole if self.is_hard else np.where(sole < 0, ~sole, sole)

    @cached_property
    def tau(self) -> Floats:
        return memberships(self.labels, self.k) if self.is_hard else self.members.tau

    @property
    def is_flat(self) -> bool:
        """Whether no groups are in sight: there is one block, or one for each side."""
        return self.k == (2 if self.problem.graph.bipartite else 1)

    @property
    def is_sharp(self) -> bool:
        """Whether most nodes are fairly sure of their block."""
        return bool(self.entropy.mean() < _SHARP)

    @property
    def is_hard(self) -> bool:
        """Whether it holds labels alone, and no table of memberships."""
        return not len(self.members.tau)

    @cached_property
    def sizes(self) -> Floats:
        return np.asarray(self.cell_sizes.sum(axis=0))

    @cached_property
    def rates(self) -> Floats:
        """The chance, or mean count, of a link at an observed pair, by pair of blocks."""
        rates = priors.posterior_rates(
            self.links, self.exposure, self.priors, self.problem.graph.directed
        )
        if not self.problem.shrunk:
            rates = np.divide(self.links, self.exposure, out=rates, where=self.exposure > 1e-9)
        return rates.clip(1e-12, 1 - 1e-6 if self.problem.binary else None)

    @cached_property
    def strengths(self) -> Floats:
        """The links' strengths added up by pair of blocks; an empty table if they have none."""
        matrix = self.problem.strengths
        return np.zeros((0, 0)) if matrix is None else by_blocks(matrix, self.tau)

    @cached_property
    def law(self) -> Law:
        if self.problem.strengths is None:
            return Law()
        return fit_law(self.links, self.strengths, self.problem.graph.directed)

    @cached_property
    def link_icl(self) -> float:
        """The ICL of the observed pairs' values, without that of being observed."""
        problem = self.problem
        return float(
            priors.log_evidence(
                self.links, self.exposure, self.priors, problem.graph.directed, problem.binary
            )
            + sum(
                priors.label_evidence(self.sizes[self.block_side == s])
                for s in set(self.block_side.tolist())
            )
            + self.entropy[problem.uninformed].sum()
            + problem.constant.value
            + max(self.law.evidence, 0)
            + (problem.effects.evidence if problem.effects else 0)
        )

    @property
    def icl(self) -> float:
        """Higher is better."""
        return self.link_icl + (self.problem.design.score if self.problem.design else 0)

    @cached_property
    def bound(self) -> float:
        """The variational bound: the ICL without its price on doubtful labels."""
        return self.icl + float(self.entropy[~self.problem.uninformed].sum())

    @property
    def bernoulli_offset(self) -> float:
        """What puts a degree-corrected fit's ICL on the plain model's scale."""
        problem = self.problem
        if problem.binary or problem.effects:
            return 0.0
        return bernoulli_correction(problem.graph, problem.layout.weight, self.labels, self.rates)

    @property
    def evidence(self) -> Evidence:
        """What a sampling design is fitted to."""
        problem = self.problem
        tables = (self.links, self.exposure) if problem.binary else None
        evidence = Evidence(problem.graph, self.tau, problem.layout.weight, self.rates, tables)
        if not problem.graph.counts:
            return evidence
        # A design asks only whether there is a link.
        links, seen, _ = evidence.by_block
        shares = (links + problem.graph.density) / (seen + 1)
        return replace(
            evidence, weight=np.ones_like(evidence.weight), rates=shares.clip(0, 1 - 1e-6)
        )


def memberships(labels: Ints, k: int | None = None) -> Floats:
    tau = np.zeros((len(labels), k or labels.max() + 1), np.float32)
    tau[np.arange(len(labels)), labels] = 1
    return tau


def tally(problem: Problem, tau: Floats | Ints) -> Fit:
    """The fit with exactly these memberships, or labels."""
    return _Run(problem, tau).finish()


def refine(
    problem: Problem, tau: Floats | Ints, sweeps: int = 50, mode: int = SOFT,
    tolerance: float = 1e-3,
) -> Fit:  # fmt: skip
    """Alternate E and M steps until under `tolerance` of the nodes move.

    It starts from labels, or from memberships, which it changes in place.
    """
    run = _Run(problem, tau, soft=mode != HARD)
    for _ in range(sweeps if run.fit.k > 1 or problem.effects else 0):
        if run.step(mode) < tolerance * len(tau):
            break
    return run.finish()


def unshrunk(start: Fit) -> Fit:
    """The published variational EM, run to its fixed point: no prior, and no share dropped."""
    problem = replace(start.problem, shrunk=False)
    sweeps = int(np.clip(_STEPS_TO_CONVERGE / start.tau.size / start.k, 100, 5000))
    return refine(problem, start.tau.copy(), sweeps, EXACT, tolerance=1e-6)


def sampled_memberships(start: Fit, sweeps: int, rng: np.random.Generator) -> Floats:
    """Each node's probability of each block by Gibbs sampling, with the rates fitted to each draw.

    Variational memberships let a node's doubt come back to it as its neighbours' support, and so
    are too sure.
    """
    run = _Run(start.problem, start.tau.copy())
    for step in range(-(sweeps // 4), sweeps):  # the first draws are still near the start
        if step == 0:
            run.marginals = np.zeros_like(start.tau)
        run.step(GIBBS, rng.random(len(start.tau)))
    return run.marginals / np.float32(sweeps)


def saem(start: Fit, rng: np.random.Generator, burn_in: int = 60, averaged: int = 140) -> Fit:
    """Stochastic approximation EM: labels are drawn by Gibbs sampling, and their sums averaged.

    The unobserved values are summed out of each draw and of the M step. Drawing them too has the
    same fixed point, but crawls: they hold nearly all the information on the sampling rates.
    """
    run = _Run(start.problem, start.tau.copy())
    mean_tau = start.tau.copy()
    for step in range(burn_in + averaged):
        gain, before = 1 / max(1, step - burn_in + 1), run.fit
        run.step(GIBBS, rng.random(len(mean_tau)), settle=False)
        mean_tau += np.float32(gain) * (run.members.tau - mean_tau)
        sums = {
            name: getattr(before, name) + gain * (getattr(run.fit, name) - getattr(before, name))
            for name in ("links", "exposure", "cell_sizes")
        }
        run.fit = replace(run.fit, members=run.members._replace(tau=mean_tau), **sums)
        run.settle()
    mean = tally(run.fit.problem, mean_tau)
    return replace(run.finish(), members=mean.members, entropy=mean.entropy)


class _Run:
    """The state that successive sweeps share."""

    def __init__(self, problem: Problem, start: Floats | Ints, soft: bool = False) -> None:
        if start.ndim == 1:
            self.k = k = int(start.max()) + 1
            tau = memberships(start.astype(int), k) if soft else np.zeros((0, k), np.float32)
            self.members = Members(tau, start.astype(np.int16))
        else:
            self.k = start.shape[1]
            self.members = Members(np.asarray(start, np.float32), np.full(len(start), -1, np.int16))
        self.marginals: Floats = np.zeros((0, 0), np.float32)  # given rows, Gibbs sweeps add to it
        self.steps = 0
        self._begin(problem)

    def _begin(self, problem: Problem) -> None:
        self.layout = problem.swept
        links, exposure, totals, sizes, entropy, _ = self._sweep(None, TALLY)
        side = (problem.cell_class & SECOND_SIDE) @ sizes > 0.5 * sizes.sum(axis=0)
        fitted = priors.fit_priors(
            links, exposure, np.zeros((2, 2)), problem.graph.directed, problem.binary
        )
        self.fit = Fit(
            problem, self.members, side.astype(int), links, exposure, totals, sizes, entropy, fitted
        )
        self.settle()

    def step(self, mode: int, uniforms: Floats = _NO_UNIFORMS, settle: bool = True) -> float:
        if (effects := self.fit.problem.effects) is not None:
            self._refit_effects(effects)
        stage(f"Fitting {self.k} blocks")
        fit = self.fit
        swept = self._sweep(_terms(fit), mode, uniforms)
        self.fit, moved = (
            Fit(fit.problem, self.members, fit.block_side, *swept[:5], fit.priors),
            swept[5],
        )
        self.steps += 1
        if self.steps % _SWEEPS_PER_PRIOR == 2:
            self._refit_priors()
        if settle:
            self.settle()
        return moved

    def settle(self) -> None:
        """The design's part of the M step."""
        problem = self.fit.problem
        if problem.design is not None:
            design = problem.design.fit(self.fit.evidence)
            self.fit = replace(self.fit, problem=replace(problem, design=design))

    def finish(self) -> Fit:
        if self.steps:
            self._refit_priors()
        return self.fit

    def _refit_priors(self) -> None:
        fit = self.fit
        fitted = priors.fit_priors(
            fit.links, fit.exposure, fit.priors, fit.problem.graph.directed, fit.problem.binary
        )
        self.fit = replace(fit, priors=fitted)

    def _refit_effects(self, effects: Effects) -> None:
        fit, problem = self.fit, self.fit.problem
        effects = effects.refitted(problem.graph, problem.layout.weight, fit.tau, fit.rates)
        self._begin(replace(problem, effects=effects))

    def _sweep(
        self, terms: Terms | None, mode: int, uniforms: Floats = _NO_UNIFORMS
    ) -> tuple[Floats, Floats, Floats, Floats, Floats, float]:
        layout, views = self.layout, len(self.layout.weight)
        (pairs, totals, sizes, entropy), moved = sweep(
            layout, terms, self.members, self.k, mode, uniforms, self.marginals
        )
        exposure = totals[0].T @ layout.base[0, 0] @ totals[-1]
        exposure += pairs[views]
        exposure += pairs[-1].T
        np.maximum(exposure, 0, out=exposure)
        return pairs[0] + pairs[views - 1].T, exposure, totals, sizes, entropy, moved


def _terms(fit: Fit) -> Terms:
    """The M step: the log-likelihood's coefficients under the best parameters for these sums."""
    problem, rates = fit.problem, fit.rates
    prior = np.log(fit.sizes + (0.1 if problem.shrunk else 1e-30))
    bias = np.where(np.arange(2)[:, None] == fit.block_side, prior, IMPOSSIBLE)
    bias_row, seen, by_node = problem.side, None, None
    if problem.design is not None:
        shaped, seen, by_node = problem.design.shaping(fit.evidence)
        rates = shaped if problem.binary else rates
    if problem.strengths is not None:
        graph = problem.graph
        means = posterior_means(fit.links, fit.strengths, fit.law, graph.directed)
        scores = node_scores(
            graph.links, problem.strengths, fit.tau, means, fit.law, graph.directed
        )
        by_node = scores if by_node is None else by_node + scores
    if by_node is not None:
        bias, bias_row = bias[bias_row] + by_node, np.arange(len(by_node), dtype=np.int32)
    if not problem.binary:
        per_link, per_pair = np.log(rates), [-rates]
    else:
        per_pair = [np.log1p(-rates)]
        per_link = np.log(rates) - per_pair[0]
        if seen is not None:
            per_pair = [per_pair[0] + np.log(seen / (1 - seen)), np.log1p(-seen)]

    def by_view(table: Floats) -> list[Floats]:
        return [table.T, table] if problem.graph.directed else [table]

    own_link = NO_DISCOUNT
    if fit.is_hard:
        share = 1 / (np.maximum(fit.links, 1, dtype=np.float32) + np.float32(fit.priors[0, 0]))
        own_link = np.array(by_view(np.log1p(-share))[::-1], order="C")
    by_pair = [by_view(table) for table in per_pair]
    return Terms(by_view(per_link), by_pair, bias, bias_row, fit.totals, own_link)
