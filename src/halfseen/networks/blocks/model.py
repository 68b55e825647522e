"""The block model that users fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.core.options import option
from halfseen.networks.blocks import counts, restricted, saving
from halfseen.networks.blocks.choice import Request, choose
from halfseen.networks.blocks.degrees import shrunk_weights
from halfseen.networks.blocks.effects import Effects
from halfseen.networks.blocks.em import Fit, memberships, saem, tally
from halfseen.networks.blocks.fitted import FittedBlocks
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.blocks.report import blocks_page
from halfseen.networks.designs import DESIGNS, Design
from halfseen.networks.graph.base import SECOND_SIDE, Graph
from halfseen.networks.graph.covariates import Covariates
from halfseen.report.page import Page

MAX_K = 2000  # a sweep costs k² for each node
MAX_MEMBERSHIPS = 2**29  # nodes × k, which is 2 GB
DEFAULT_MOST = 200  # more roles than this can't be read, and are slow to fit
_SEARCH_COPIES = 16  # a free search holds several tables of memberships, some twice as wide
_MOST_SURVEYED = 30  # every k of a given range is fitted if it is no longer than this
ESTIMATORS = ("auto", "variational", "saem", "ml-var", "restricted", "least-squares")
_HARD = ESTIMATORS[3:]


@dataclass(kw_only=True, eq=False)
class BlockModel(FittedBlocks):
    """A stochastic block model, fitted to the observed pairs.

    A block is a set of nodes with one role: they link to the same blocks at the same rates.

    Parameters
    ----------
    k : int, (int, int) or None
        The number of blocks, or the fewest and the most. By default the ICL chooses.
    degree_corrected : bool or None
        Whether each node has a weight of its own, which multiplies its rates. By default the ICL
        chooses.
    sampling : str
        How the observed pairs were chosen: auto, dyad, covar-dyad, double-standard, block-dyad,
        node, snowball, covar-node, block-node or degree. auto lets the ICL choose.
    estimator : str
        auto is variational EM with rates shrunk by their fitted prior. variational, saem, ml-var,
        restricted and least-squares are the published estimators.
    bounds : (float, float) or None
        The lowest and the highest probability, for the restricted estimator. By default they are
        set from the data.
    covariates : sequence of str
        Columns of the node table whose effects on the rate of links are fitted.
    restarts : int or None
        The most fresh starts of the search. By default small networks get many and large ones
        none. 0 is the quickest fit.
    missing_rate : float
        For a plain edge list, the share of all links taken to be missing from it. It sets the
        level of the probabilities, and doesn't change their order.
    random_state : int or None
        The same seed gives the same fit. None draws a new one each time.

    Attributes
    ----------
    k_ : int
        The number of blocks.
    labels_ : array of shape (n,)
        Each node's block, in the order of `graph_.nodes`.
    memberships_ : array of shape (n, k)
        Each node's share in each block.
    proportions_ : array of shape (k,)
        Each block's share of the nodes.
    connectivity_ : array of shape (k, k)
        The probability of a link between two blocks, or the mean count if links have counts.
    observed_rates_ : array of shape (k, k)
        The rate of links among the observed pairs alone.
    degree_corrected_ : bool
        Whether the fitted model has a weight for each node.
    weights_ : array of shape (1, n), or (2, n) if directed
        Those weights; for a directed network, outgoing and then incoming.
    icl_, bound_ : float
        The integrated classification likelihood and the variational bound. Higher is better.
    icl_by_k_, icl_by_sampling_ : dict
        The best ICL found for each model and number of blocks, and for each sampling design.
    sampling_ : Design
        The fitted sampling design. `sampling_note_` describes it.
    effects_ : dict
        For each covariate term, the logarithm of what it multiplies the rate by.
    bounds_ : (float, float) or None
        The bounds that the restricted estimator used.

    Examples
    --------
    >>> graph = hs.simulate_blocks(100, [[0.5, 0.05], [0.05, 0.5]]).graph
    >>> model = hs.BlockModel().fit(graph)
    >>> model.describe()
    '2 blocks (plain model).'
    >>> model.blocks().columns
    ['node', 'block', 'confidence']
    """

    k: int | tuple[int, int] | range | None = None
    degree_corrected: bool | None = None
    sampling: str = "auto"
    estimator: str = "auto"
    bounds: tuple[float, float] | None = None
    covariates: Sequence[str] = ()
    restarts: int | None = None

    def resume(self, graph: Graph, labels: Ints) -> Self:
        """Fit by a short search from labels that are nearly right, without restarts.

        Parameters
        ----------
        graph : PartialGraph
            The network.
        labels : array of shape (n,)
            A whole number for each node. Nodes with the same one start in the same block.

        Returns
        -------
        self
        """
        if np.shape(labels) != (graph.n_nodes,):
            raise InputError(f"Give one label for each of the {graph.n_nodes:,} nodes.")
        sides = graph.observed.classes & SECOND_SIDE  # no block may hold both
        self._start = np.unique(2 * np.asarray(labels, int) + sides, return_inverse=True)[1]
        try:
            return self.fit(graph)
        finally:
            del self._start

    def save(self, path: str | Path) -> None:
        """Write the model and its network to one file.

        Parameters
        ----------
        path : str or Path
            The file to write, by custom ending in .npz.
        """
        self._require_fitted()
        saving.save(self, path)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open a model that this or an earlier version saved.

        Parameters
        ----------
        path : str or Path
            The file that `save` wrote.

        Returns
        -------
        BlockModel
        """
        return saving.load(cls, path)

    def _page(self) -> Page:
        self._require_fitted()
        return blocks_page(self)

    def _fit(self, graph: Graph, seed: int) -> None:
        choice = choose(self._request(graph, seed))
        fit, design, rng = choice.fit, choice.design, np.random.default_rng([seed, 2])
        if self.estimator == "saem":
            fit = saem(fit, rng)
            design = fit.problem.design or design
        problem, fit = fit.problem, _shrunk(fit)
        self.bounds_ = None
        tau, observed, connectivity = self._estimates(fit, design, rng)
        connectivity = connectivity * choice.dispersion
        if graph.counts:  # whether there is a link at all is better learned from just that
            linked = counts.presence(graph)
            fit = _shrunk(tally(Problem.of(linked, problem.degree_corrected, problem.effects), tau))
            observed = fit.rates
        sizes = tau.sum(axis=0, dtype=float)
        order = np.lexsort((-sizes, fit.block_side))
        pairs_of_blocks = np.ix_(order, order)
        possible = fit.block_side[:, None] != fit.block_side if graph.bipartite else True
        self.k_ = fit.k
        self.degree_corrected_ = problem.degree_corrected
        self.memberships_ = np.ascontiguousarray(tau[:, order])
        self.labels_ = self.memberships_.argmax(axis=1)
        self.proportions_ = sizes[order] / sizes.sum()
        self.connectivity_ = np.where(possible, connectivity, 0)[pairs_of_blocks]
        self.observed_rates_ = np.where(possible, observed, 0)[pairs_of_blocks]
        self.weights_ = fit.problem.layout.weight
        self.icl_ = choice.icl
        self.bound_ = choice.icl + choice.fit.bound - choice.fit.icl
        self.icl_by_k_ = {
            ("dcsbm" if dc else "sbm"): curve for dc, curve in choice.icl_by_k.items()
        }
        self.icl_by_sampling_ = choice.design_icls
        self.sampling_ = design.renumbered(order)
        self.sampling_note_ = f"{design.describe()} {choice.doubt}".strip()
        effects = problem.effects
        self.effects_ = (
            dict(zip(effects.terms, effects.coefficients.tolist(), strict=True)) if effects else {}
        )
        self.cells_ = effects.cell if effects else None
        self.boost_ = effects.boost if effects else None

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
        start = getattr(self, "_start", None)
        every_k = self.k is not None and most - fewest <= _MOST_SURVEYED
        return Request(graph, fewest, most, every_k, families, design, effects, seed, start)

    def _k_range(self, graph: Graph) -> tuple[int, int]:
        n, least = graph.n_nodes, 2 if graph.bipartite else 1
        limit = min(MAX_K, MAX_MEMBERSHIPS // n)
        if self.k is None:
            return least, max(
                least, min(DEFAULT_MOST, n // 2, MAX_MEMBERSHIPS // _SEARCH_COPIES // n)
            )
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
        raise InputError(
            f"{name} needs unobserved pairs, and there are none. See {option('unobserved')}."
        )
    if kind.by_node and graph.sampled is None and graph.n_unobserved:
        raise InputError(
            f"{name} is for a network sampled by node, and this one's gaps are not. Give "
            f"{option('nodes')} a table with an `observed` column."
        )
    if graph.sampled is not None and not (kind.by_node or kind.at_random):
        raise InputError(f"This network was sampled by node, so {name} can't describe it.")
    if kind.needs_covariates and not graph.covariates.names:
        raise InputError(f"{name} needs covariates. Give {option('nodes')} a table that has some.")
    return kind()
