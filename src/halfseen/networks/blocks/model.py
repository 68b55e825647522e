"""The block model that users fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.networks.blocks import saving
from halfseen.networks.blocks.assurance import Assurance
from halfseen.networks.blocks.choice import choose
from halfseen.networks.blocks.effects import Effects
from halfseen.networks.blocks.em import Fit
from halfseen.networks.blocks.estimators import ESTIMATORS, HARD_ESTIMATORS, estimate
from halfseen.networks.blocks.fitted import FittedBlocks
from halfseen.networks.blocks.report import blocks_page
from halfseen.networks.blocks.request import (
    MAX_K,
    Request,
    Start,
    design_for,
    range_of,
    restarts_for,
)
from halfseen.networks.blocks.search import rough_blocks
from halfseen.networks.graph.base import SECOND_SIDE, Graph
from halfseen.networks.graph.ties import ties_of
from halfseen.report.page import Page

_MOST_SURVEYED = 30  # every k of a given range is fitted if it is no longer than this


@dataclass(kw_only=True, eq=False)
class BlockModel(FittedBlocks):
    """A stochastic block model, fitted to the observed pairs.

    A block is a set of nodes with one role: they link to the same blocks at the same rates, and
    with the same counts or weights. For groups that link among themselves, see `Communities`.

    Parameters
    ----------
    k : int, (int, int), dict or None
        The number of blocks, or the fewest and the most. By default the ICL chooses. A bipartite
        network may have one for each side, as in `{"source": 3, "target": 5}`.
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
        The most fresh starts of the search, which make every seed end at the same answer. By
        default there are 12 up to 400 nodes, and none from 1,000. 0 is the quickest fit.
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
        Each node's block, in the order of `graph_.nodes`. They count from 0, the largest first.
    confidence_ : array of shape (n,)
        The probability of that block, allowing for what differs between fits.
    memberships_ : array of shape (n, k)
        Each node's share in each block.
    proportions_ : array of shape (k,)
        Each block's share of the nodes.
    connectivity_ : array of shape (k, k)
        The probability of a link between two blocks, or the mean count if links have counts.
    observed_rates_ : array of shape (k, k)
        The rate of links among the observed pairs alone.
    mean_weights_ : array of shape (k, k) or None
        The mean count or weight of a tie between two blocks, if the ties have them.
    better_communities_ : int
        The number of communities if they describe the network better than blocks do; or 0.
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
    effects_, effect_errors_ : dict
        For each covariate term, the logarithm of what it multiplies the rate by, and the standard
        error of that logarithm.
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

    k: int | tuple[int, int] | range | Mapping[str, int] | None = None
    degree_corrected: bool | None = None
    sampling: str = "auto"
    estimator: str = "auto"
    bounds: tuple[float, float] | None = None
    covariates: Sequence[str] = ()
    restarts: int | None = None

    def resume(self, graph: Graph, labels: Ints, search: bool = True) -> Self:
        """Fit by a short search from labels that are nearly right, without restarts.

        Parameters
        ----------
        graph : PartialGraph
            The network.
        labels : array of shape (n,)
            A whole number for each node. Nodes with the same one start in the same block.
        search : bool
            If False, nodes move between those blocks, but no block is split. Blocks are merged
            only if there are more than `k` allows.

        Returns
        -------
        self
        """
        if np.shape(labels) != (graph.n_nodes,):
            raise InputError(f"Give one label for each of the {graph.n_nodes:,} nodes.")
        sides = graph.observed.classes & SECOND_SIDE  # no block may hold both
        labels = np.unique(2 * np.asarray(labels, int) + sides, return_inverse=True)[1]
        if labels.max() >= MAX_K:
            raise InputError(
                f"The labels name {labels.max() + 1:,} blocks; the limit is {MAX_K:,}."
            )
        self._start = Start(labels, search)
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
        request = self._request(graph, seed)
        choice = choose(request)
        rng = np.random.default_rng([seed, 2])
        found = estimate(self.estimator, graph, choice.fit, choice.design, self.bounds, rng)
        fit, labels = found.fit, found.tau.argmax(axis=1)
        order = _largest_first(labels, fit.k)
        possible = fit.block_side[:, None] != fit.block_side if graph.bipartite else True

        def in_order(table: Floats) -> Floats:
            return np.asarray(np.where(possible, table, 0)[np.ix_(order, order)])

        self.k_ = fit.k
        self.degree_corrected_ = fit.problem.degree_corrected
        self.memberships_ = np.ascontiguousarray(found.tau[:, order])
        self.labels_ = np.argsort(order)[labels]
        self.proportions_ = self.memberships_.sum(axis=0, dtype=float) / graph.n_nodes
        self.connectivity_ = in_order(found.connectivity)
        self.observed_rates_ = in_order(found.observed_rates)
        self.mean_weights_ = None if found.mean_weights is None else in_order(found.mean_weights)
        self.weights_ = fit.problem.layout.weight
        self.bounds_ = found.bounds
        self.icl_, self.bound_ = choice.icl, choice.bound
        self.icl_by_k_ = {"dcsbm" if dc else "sbm": curve for dc, curve in choice.icl_by_k.items()}
        self.icl_by_sampling_ = choice.design_icls
        self.sampling_ = found.design.renumbered(order)
        self.sampling_note_ = f"{found.design.describe()} {choice.doubt}".strip()
        self._keep_effects(fit)
        is_open = self.k is None and not (choice.is_firm and fit.k > 2)
        self._assure(Assurance(choice.fit.problem, choice.rivals, seed, is_open))

    def _keep_effects(self, fit: Fit) -> None:
        problem, effects = fit.problem, fit.problem.effects
        self.effects_, self.effect_errors_, self.cells_, self.boost_ = {}, {}, None, None
        if effects is not None:
            weight = problem.layout.weight
            errors = effects.standard_errors(problem.graph, weight, fit.labels, fit.rates)
            self.effects_ = dict(zip(effects.terms, effects.coefficients.tolist(), strict=True))
            self.effect_errors_ = dict(zip(effects.terms, errors.tolist(), strict=True))
            self.cells_, self.boost_ = effects.cell, effects.boost

    def _request(self, graph: Graph, seed: int) -> Request:
        k = range_of(self.k, graph)
        if self.estimator not in ESTIMATORS:
            raise InputError(f"No estimator {self.estimator!r}. Choose from {listing(ESTIMATORS)}.")
        hard, sampling = self.estimator in HARD_ESTIMATORS, self.sampling.lower().replace("_", "-")
        design = None if sampling == "auto" else design_for(graph, sampling)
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
            design = design_for(graph, "dyad" if graph.sampled is None else "node")
        either = self.degree_corrected is None and not hard
        ties, effects = ties_of(graph, rough_blocks), None
        if self.covariates:
            names = [self.covariates] if isinstance(self.covariates, str) else self.covariates
            effects = Effects.of(ties.graph, graph.covariates.only(names))
        return Request(
            graph=ties.graph,
            strengths=ties.strengths,
            k=k,
            every_k=self.k is not None and k.most - k.fewest <= _MOST_SURVEYED,
            families=(False, True) if either else (bool(self.degree_corrected),),
            design=design,
            effects=effects,
            restarts=restarts_for(self.restarts, graph),
            seed=seed,
            start=getattr(self, "_start", None),
        )


def _largest_first(labels: Ints, k: int) -> Ints:
    """The blocks by falling size, and by their first nodes if equal, so that seeds agree."""
    first = np.full(k, len(labels))
    first[labels[::-1]] = np.arange(len(labels))[::-1]
    return np.lexsort((first, -np.bincount(labels, minlength=k)))
