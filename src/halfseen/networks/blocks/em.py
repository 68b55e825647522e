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
from halfseen.networks.blocks.sweep import EXACT, GIBBS, SOFT, TALLY, Terms, sweep
from halfseen.networks.designs.base import Evidence
from halfseen.networks.graph.base import SECOND_SIDE

_NO_UNIFORMS = np.zeros(1)
_IMPOSSIBLE = -1e30  # not -inf, which fast arithmetic may not meet
_STEPS_TO_CONVERGE = 1e10  # nodes × k² × sweeps, which is several seconds
_SWEEPS_PER_PRIOR = 8  # the priors drift slowly, and cost as much to fit as a small sweep


@dataclass(frozen=True, eq=False)
class Fit:
    """Memberships with their sums. Tables by pair of blocks count ordered pairs of nodes."""

    problem: Problem
    tau: Floats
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
        return np.asarray(self.tau.argmax(axis=1))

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
                for s in set(self.block_side)
            )
            + self.entropy[problem.uninformed].sum()
            + problem.constant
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


def tally(problem: Problem, tau: Floats) -> Fit:
    """The fit with exactly these memberships."""
    return _Run(problem, tau).finish()


def refine(
    problem: Problem, tau: Floats, sweeps: int = 50, mode: int = SOFT, tolerance: float = 1e-3
) -> Fit:
    """Alternate E and M steps on `tau`, in place, until under `tolerance` of the nodes move."""
    run = _Run(problem, tau)
    for _ in range(sweeps if tau.shape[1] > 1 or problem.effects else 0):
        if run.step(mode) < tolerance * len(tau):
            break
    return run.finish()


def unshrunk(start: Fit) -> Fit:
    """The published variational EM, run to its fixed point: no prior, and no share dropped."""
    problem = replace(start.problem, shrunk=False)
    sweeps = int(np.clip(_STEPS_TO_CONVERGE / start.tau.size / start.k, 100, 5000))
    return refine(problem, start.tau.copy(), sweeps, EXACT, tolerance=1e-7)


def sampled_memberships(start: Fit, sweeps: int, rng: np.random.Generator) -> Floats:
    """Each node's probability of each block by Gibbs sampling, with the rates fitted to each draw.

    Variational memberships let a node's doubt come back to it as its neighbours' support, and so
    are too sure.
    """
    run = _Run(start.problem, start.tau.copy())
    for step in range(-(sweeps // 4), sweeps):  # the first draws are still near the start
        if step == 0:
            run.marginals = np.zeros_like(run.tau)
        run.step(GIBBS, rng.random(len(run.tau)))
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
        mean_tau += np.float32(gain) * (run.tau - mean_tau)
        sums = {
            name: getattr(before, name) + gain * (getattr(run.fit, name) - getattr(before, name))
            for name in ("links", "exposure", "cell_sizes")
        }
        run.fit = replace(run.fit, tau=mean_tau, **sums)
        run.settle()
    return replace(run.finish(), entropy=tally(run.fit.problem, mean_tau).entropy)


class _Run:
    """The state that successive sweeps share."""

    def __init__(self, problem: Problem, tau: Floats) -> None:
        self.tau = tau
        self.marginals: Floats = np.zeros((0, 0), np.float32)  # given rows, Gibbs sweeps add to it
        labels = tau.argmax(axis=1)
        self.sole = np.where(tau[np.arange(len(tau)), labels] == 1, labels, -1).astype(np.int16)
        self.layout = problem.boosted(problem.effects) if problem.effects else problem.layout
        views, _, cells, _ = self.layout.base.shape
        k = tau.shape[1]
        idle = Terms(
            np.zeros((1, 1, 1)), np.zeros((1, 1, 1, 1)), np.zeros((1, 1)), self.layout.cell
        )
        links, exposure, totals, sizes, entropy, _ = self._sweep(
            idle, np.zeros((views, 1, cells, k)), TALLY
        )
        side = (problem.cell_class & SECOND_SIDE) @ sizes > 0.5 * sizes.sum(axis=0)
        fitted = priors.fit_priors(
            links, exposure, np.zeros((2, 2)), problem.graph.directed, problem.binary
        )
        self.fit = Fit(
            problem, tau, side.astype(int), links, exposure, totals, sizes, entropy, fitted
        )
        self.steps = 0
        self.settle()

    def step(self, mode: int, uniforms: Floats = _NO_UNIFORMS, settle: bool = True) -> float:
        if (effects := self.fit.problem.effects) is not None:
            self._refit_effects(effects)
        stage(f"Fitting {self.fit.k} blocks")
        terms = _terms(self.fit)
        pull = self.fit.totals[::-1, None] @ terms.per_pair
        links, exposure, totals, sizes, entropy, moved = self._sweep(terms, pull, mode, uniforms)
        self.fit = replace(
            self.fit,
            links=links,
            exposure=exposure,
            totals=totals,
            cell_sizes=sizes,
            entropy=entropy,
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
        problem = self.fit.problem
        effects = effects.refitted(problem.graph, problem.layout.weight, self.tau, self.fit.rates)
        rerun = _Run(replace(problem, effects=effects), self.tau)
        self.fit, self.layout = rerun.fit, rerun.layout

    def _sweep(
        self, terms: Terms, pull: Floats, mode: int, uniforms: Floats = _NO_UNIFORMS
    ) -> tuple[Floats, Floats, Floats, Floats, Floats, float]:
        links, listed, totals, sizes, entropy, moved = sweep(
            self.layout, terms, pull, self.tau, self.sole, mode, uniforms, self.marginals
        )
        exposure = totals[0].T @ self.layout.base[0, 0] @ totals[-1] + listed[0] + listed[-1].T
        return links[0] + links[-1].T, exposure.clip(0), totals, sizes, entropy, moved


def _terms(fit: Fit) -> Terms:
    """The M step: the log-likelihood's coefficients under the best parameters for these sums."""
    problem, rates = fit.problem, fit.rates
    prior = np.log(fit.sizes + (0.1 if problem.shrunk else 1e-30))
    bias = np.where(np.arange(2)[:, None] == fit.block_side, prior, _IMPOSSIBLE)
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
        per_link, per_pair = np.log(rates), -rates[None]
    elif seen is None:
        per_link, per_pair = np.log(rates / (1 - rates)), np.log1p(-rates)[None]
    else:
        per_link = np.log(rates / (1 - rates))
        per_pair = np.stack([np.log((1 - rates) * seen / (1 - seen)), np.log1p(-seen)])
    views = len(problem.layout.weight)
    return Terms(
        np.array([per_link.T, per_link][:views], order="C"),
        np.array([per_pair.transpose(0, 2, 1), per_pair][:views], order="C"),
        bias,
        bias_row,
    )
