"""The block model that users fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.networks.blocks import counts, restricted, saving
from halfseen.networks.blocks.choice import Request, choose
from halfseen.networks.blocks.degrees import shrunk_weights
from halfseen.networks.blocks.effects import Effects
from halfseen.networks.blocks.em import Fit, memberships, saem, tally
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.designs import DESIGNS, Design
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.covariates import Covariates
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.model import NetworkModel, capped
from halfseen.networks.ranking import Factors

MAX_K = 2000
MAX_MEMBERSHIPS = 2**29  # nodes × k
DEFAULT_MOST = 200
ESTIMATORS = ("auto", "variational", "saem", "ml-var", "restricted", "least-squares")
_HARD = ESTIMATORS[3:]


@dataclass(kw_only=True, eq=False)
class BlockModel(NetworkModel):
    """A stochastic block model, fitted to the observed pairs.

    k: a number of blocks, a range as (fewest, most), or None to let the ICL choose.
    degree_corrected: True, False, or None to let the ICL choose.
    sampling: a design's name, or "auto" to let the ICL choose.
    estimator: "auto" is variational EM with rates shrunk by their fitted prior. "variational",
        "saem", "ml-var", "restricted" and "least-squares" are the papers' estimators.
    bounds: (low, high) on the rates for "restricted"; None for the adaptive ones.
    covariates: columns of the node table whose effects on the rates are fitted.
    """

    k: int | tuple[int, int] | range | None = None
    degree_corrected: bool | None = None
    sampling: str = "auto"
    estimator: str = "auto"
    bounds: tuple[float, float] | None = None
    covariates: Sequence[str] = ()

    def blocks(self) -> pl.DataFrame:
        """`node, block, confidence` for every node. Blocks count from 0, the largest first."""
        self._require_fitted()
        confidence = self.memberships_.max(axis=1).astype(float)
        table = pl.DataFrame(
            {"node": self.graph_.nodes, "block": self.labels_, "confidence": confidence}
        )
        side = self.graph_.names.second_side
        return (
            table if side is None else table.with_columns(side=np.where(side, "target", "source"))
        )

    def facts(self) -> dict[str, Any]:
        """The fit, as the summary gives it."""
        return {
            "k": self.k_,
            "icl": self.icl_,
            "degree_corrected": self.degree_corrected_,
            "proportions": self.proportions_,
            "connectivity": self.connectivity_,
            "sampling": self.sampling_.name,
            "sampling_parameters": self.sampling_.parameters(),
            "sampling_note": self.sampling_note_,
            "icl_by_sampling": self.icl_by_sampling_,
            "icl_by_k": self.icl_by_k_,
            "effects": self.effects_,
        }

    def describe(self) -> str:
        kind = "degree-corrected" if self.degree_corrected_ else "plain"
        text = f"{self.k_} block{'s' * (self.k_ > 1)} ({kind} model)."
        if (used := len(np.unique(self.labels_))) < self.k_:
            text += f" Only {used} of them are any node's likeliest."
        for name, size in self.effects_.items():
            text += f" The rate of links is multiplied by {np.exp(size):.3g} for {name}."
        return f"{text} {self.sampling_note_}" if self.graph_.n_unobserved else text

    def save(self, path: str | Path) -> None:
        """Write the model and its network to one npz file."""
        self._require_fitted()
        saving.save(self, path)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return saving.load(cls, path)

    def _fit(self, graph: Graph, seed: int) -> None:
        choice = choose(self._request(graph, seed))
        fit, design, rng = choice.fit, choice.design, np.random.default_rng([seed, 2])
        if self.estimator == "saem":
            fit = saem(fit, rng)
            design = fit.problem.design or design
        problem, fit = fit.problem, _shrunk(fit)
        tau, observed, connectivity = self._estimates(fit, design, rng)
        connectivity = connectivity * choice.dispersion
        if graph.counts:  # whether there is a link at all is better learned from just that
            linked = counts.presence(graph)
            fit = _shrunk(tally(Problem.of(linked, problem.degree_corrected, problem.effects), tau))
            observed = fit.rates
        sizes = tau.sum(axis=0, dtype=float)
        order = np.lexsort((-sizes, fit.block_side))
        pairs_of_blocks = np.ix_(order, order)
        possible = not graph.bipartite or fit.block_side[:, None] != fit.block_side
        self.k_: int = fit.k
        self.degree_corrected_: bool = problem.degree_corrected
        self.memberships_: Floats = np.ascontiguousarray(tau[:, order])
        self.labels_: Ints = self.memberships_.argmax(axis=1)
        self.proportions_: Floats = sizes[order] / sizes.sum()
        self.connectivity_: Floats = (connectivity * possible)[pairs_of_blocks]
        self.observed_rates_: Floats = (observed * possible)[pairs_of_blocks]
        self.weights_: Floats = fit.problem.layout.weight
        self.icl_: float = choice.icl
        self.bound_: float = choice.icl + choice.fit.bound - choice.fit.icl
        self.icl_by_k_ = {
            ("dcsbm" if dc else "sbm"): curve for dc, curve in choice.icl_by_k.items()
        }
        self.icl_by_sampling_ = choice.design_icls
        self.sampling_: Design = design.renumbered(order)
        self.sampling_note_: str = f"{design.describe()} {choice.doubt}".strip()
        effects = problem.effects
        self.effects_: dict[str, float] = (
            dict(zip(effects.terms, effects.coefficients.tolist(), strict=True)) if effects else {}
        )
        self.cells_: Ints | None = effects.cell if effects else None
        self.boost_: Floats | None = effects.boost if effects else None

    def _estimates(
        self, fit: Fit, design: Design, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        """Memberships, and rates by pair of blocks: at observed pairs, and at all pairs."""
        if self.estimator in _HARD:
            tau, rates = self._hard_estimate(fit, rng)
            return tau, rates, rates
        if self.estimator != "auto" and design.at_random:
            rates = np.where(fit.exposure > 1e-6, fit.links / (fit.exposure + 1e-12), fit.rates)
            return fit.tau, rates, rates
        evidence = fit.evidence
        observed = design.shaping(evidence).rates if fit.problem.binary else fit.rates
        return fit.tau, observed, fit.rates * design.connectivity(evidence) / evidence.rates

    def _covariates(self, graph: Graph) -> Covariates:
        return graph.covariates.only(
            [self.covariates] if isinstance(self.covariates, str) else self.covariates
        )

    def _request(self, graph: Graph, seed: int) -> Request:
        fewest, most = self._k_range(graph)
        if self.estimator not in ESTIMATORS:
            raise InputError(f"No estimator {self.estimator!r}. Choose from {listing(ESTIMATORS)}.")
        hard, sampling = self.estimator in _HARD, self.sampling.lower().replace("_", "-")
        design = None if sampling == "auto" else _design_for(graph, sampling)
        if hard and (
            self.degree_corrected or self.covariates or not (design is None or design.at_random)
        ):
            raise InputError(f"{self.estimator} is defined for the plain model sampled at random.")
        if self.estimator == "restricted" and graph.counts:
            raise InputError("restricted and graphon are defined for links, not counts.")
        if self.bounds and not (
            self.estimator == "restricted" and 0 <= self.bounds[0] <= self.bounds[1] <= 1
        ):
            raise InputError("Bounds go with the restricted estimator, as 0 ≤ low ≤ high ≤ 1.")
        if hard and design is None:
            design = _design_for(graph, "dyad" if graph.sampled is None else "node")
        families = (
            (False, True)
            if self.degree_corrected is None and not hard
            else (bool(self.degree_corrected),)
        )
        effects = Effects.of(graph, self._covariates(graph)) if self.covariates else None
        every_k = self.k is not None and most - fewest <= 30
        return Request(graph, fewest, most, every_k, families, design, effects, seed)

    def _k_range(self, graph: Graph) -> tuple[int, int]:
        n, least = graph.n_nodes, 1 + graph.bipartite
        limit = min(MAX_K, MAX_MEMBERSHIPS // n)
        if self.k is None:
            return least, max(least, min(DEFAULT_MOST, n // 2, MAX_MEMBERSHIPS // 16 // n))
        ends = [self.k] if isinstance(self.k, int | float | np.number) else list(self.k)
        if not ends or not all(isinstance(end, int | np.integer) for end in ends):
            raise InputError(f"k must be a whole number or a range of them, not {self.k!r}.")
        fewest, most = int(ends[0]), int(ends[-1])
        if fewest > n:
            raise InputError(f"k = {fewest} is more than the {n} nodes. Ask for fewer blocks.")
        if not 1 <= fewest <= most or not least <= min(most, n) <= limit:
            raise InputError(
                f"For this network k must lie between {least} and {min(n, limit)}, in rising order."
            )
        return max(fewest, least), min(most, n)

    def _hard_estimate(self, fit: Fit, rng: np.random.Generator) -> tuple[Floats, Floats]:
        graph, labels, bounds = fit.problem.graph, fit.labels, self.bounds or (0.0, np.inf)
        if self.estimator == "restricted":
            if not self.bounds:
                graph, bounds = restricted.adaptive_bounds(graph, rng)
            self.bounds_ = bounds
        if self.estimator != "ml-var":
            squares, limits = (
                self.estimator == "least-squares",
                (float(bounds[0]), float(bounds[1])),
            )
            labels = restricted.best_labels(graph, labels, fit.k, limits, squares, rng)
        return memberships(labels, fit.k), restricted.block_means(graph, labels, fit.k).clip(
            *bounds
        )

    def factors(self, tilted: bool = False) -> Factors:
        """Rates at observed pairs; `tilted` by the nodes' own factors at unobserved ones."""
        tilts = self.sampling_.node_factors() if tilted else None
        weight = self.weights_ if tilts is None else self.weights_ * tilts.astype(np.float32)
        left = self.memberships_ @ self.observed_rates_.astype(np.float32)
        left *= weight[0, :, None]
        return Factors(left, self.memberships_ * weight[-1, :, None], self.cells_, self.boost_)

    def _probabilities(self, i: Ints, j: Ints) -> Floats:
        graph, design = self.graph_, self.sampling_
        rate = self.factors().scores(i, j)
        chance = capped(rate) if self.degree_corrected_ or self.effects_ else rate.clip(0, 1)
        if graph.open_world:
            return self._unrecorded(chance)
        if design.at_random:
            return np.asarray(chance)
        factor = design.odds_factors(graph, i, j)
        return np.asarray(chance * factor / (1 - chance + chance * factor))

    def _search(
        self, pairs: PairSet, count: int, per_node: int | None
    ) -> tuple[Ints, Ints, Floats]:
        return self._search_factors(self.factors(tilted=True), pairs, count, per_node)


def _shrunk(fit: Fit) -> Fit:
    problem = fit.problem
    if not problem.degree_corrected:
        return fit
    weight = shrunk_weights(problem.graph, problem.layout.weight, fit.tau, fit.rates)[0]
    return tally(problem.with_weights(weight), fit.tau)


def _design_for(graph: Graph, name: str) -> Design:
    if name not in DESIGNS:
        raise InputError(f"No sampling design {name!r}. Choose from {listing(['auto', *DESIGNS])}.")
    kind = DESIGNS[name]
    if not graph.n_unobserved and not kind.at_random:
        raise InputError(f"{name} needs unobserved pairs, and there are none. See --unobserved.")
    if kind.by_node and graph.sampled is None and graph.n_unobserved:
        raise InputError(
            f"{name} is for a network sampled by node, and this one's gaps are not. Give --nodes "
            "a table with an `observed` column."
        )
    if graph.sampled is not None and not (kind.by_node or kind.at_random):
        raise InputError(f"This network was sampled by node, so {name} can't describe it.")
    if kind.needs_covariates and not graph.covariates.names:
        raise InputError(f"{name} needs covariates. Give --nodes a table that has some.")
    return kind()
