"""The robust low-rank model: a low-rank matrix for most nodes, and own columns for outliers."""

import warnings
from dataclasses import dataclass
from typing import Any

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError
from halfseen.core.options import option
from halfseen.core.parallel import serial_blas
from halfseen.networks.drawing.overlay import Overlay
from halfseen.networks.graph.base import Graph
from halfseen.networks.lowrank.clustering import cluster_nodes
from halfseen.networks.lowrank.objective import FitWarning, check_settings
from halfseen.networks.lowrank.penalised import Penalised, fit_penalised
from halfseen.networks.model import NetworkModel
from halfseen.networks.outliers.inliers import Separated, separate
from halfseen.networks.outliers.report import outliers_page
from halfseen.networks.outliers.scores import score_nodes
from halfseen.networks.outliers.verdict import Verdict
from halfseen.networks.ranking import Factors
from halfseen.report.page import Page


def published_only(what: str) -> str:
    """The refusal of something that only the thesis's estimator has."""
    return (
        f"{what} belongs to the thesis's estimator, so give {option('lambda1')} and "
        f"{option('lambda2')} too. Without them, the outliers' table has each node's `block`."
    )


@dataclass(kw_only=True, eq=False)
class RobustLowRank(NetworkModel):
    """Link probabilities L + S + Sᵀ, where L has a low rank and S a column for each outlier.

    With no penalty and no solver named, every node is tested, those that pass `fdr` are the
    outliers, and L is a block model fitted without them. Otherwise L and S minimise objective
    IV.7 of the thesis, and a penalty that is left out is set from the degrees.

    Parameters
    ----------
    fdr : float
        The share of the flagged nodes that may be false, on average.
    lambda1 : float, optional
        Flag by the thesis's penalised estimator instead, with this penalty on the low-rank part.
    lambda2 : float, optional
        That estimator's penalty on outliers. A higher one flags fewer.
    epsilon : float
        That estimator's ridge penalty.
    solver : {"auto", "proximal", "mcgd"}
        That estimator's solver: proximal, or the published and slower mcgd.
    tolerance : float, optional
        The duality gap at which the solver stops, as a share of the objective. The default is
        1e-6, or 1e-4 for mcgd.
    max_iterations : int, optional
        The solver's most steps. The default is 500, or 2000 for mcgd.
    max_rank : int, optional
        The highest rank of L or, with no penalty, the most blocks.
    missing_rate : float
        For a plain edge list, the share of all links taken to be missing from it. It sets the
        level of the probabilities, and doesn't change their order.
    random_state : int or None
        The same seed gives the same fit. None draws a new one each time.

    Attributes
    ----------
    outliers_ : list
        The names of the flagged nodes, the oddest first.
    rank_ : int
        The rank of L or, with no penalty, the number of blocks.
    objective_, gap_ : float or None
        With penalties, the objective, and how far above its minimum it can at most be.
    converged_ : bool
        Whether the solver reached its tolerance.

    Examples
    --------
    >>> _, graph = hs.networks.examples.les_miserables()
    >>> hs.RobustLowRank().fit(graph).outliers_
    ['Valjean']
    """

    fdr: float = 0.05
    lambda1: float | None = None
    lambda2: float | None = None
    epsilon: float = 0.1
    solver: str = "auto"
    tolerance: float | None = None
    max_iterations: int | None = None
    max_rank: int | None = None

    def cluster(self, k: int | None = None) -> Ints:
        """Divide the nodes into groups by k-means on the k leading singular vectors of L.

        This is section IV.5.3 of the thesis, and needs a model that was given penalties.

        Parameters
        ----------
        k : int, optional
            The number of clusters. The default is the rank of L.

        Returns
        -------
        numpy.ndarray
            Each node's cluster, in the order of `graph_.nodes`. Cluster 0 is the largest.

        Examples
        --------
        >>> planted = hs.simulate_blocks(200, [[0.4, 0.05], [0.05, 0.4]], random_state=0)
        >>> clusters = hs.RobustLowRank(lambda1=14, lambda2=11.2).fit(planted.graph).cluster()
        >>> len(set(zip(clusters, planted.labels)))
        2
        """
        self._require_fitted()
        check_settings({}, {"k": k})
        if not isinstance(self.fit_, Penalised):
            raise InputError(published_only("cluster"))
        return cluster_nodes(self.graph_, self.fit_.vectors, k or self.rank_, self._seed)

    def facts(self) -> dict[str, Any]:
        """Give the part of the summary that is about the fit.

        Returns
        -------
        dict
        """
        own = self.fit_.facts() if isinstance(self.fit_, Penalised) else {"fdr": self.fdr}
        return {"outliers": self.outliers_, **own, "rank": self.rank_}

    def describe(self) -> str:
        """Say what was found, in a sentence or two.

        Returns
        -------
        str
        """
        self._require_fitted()
        count = len(self.outliers_)
        text = f"{count:,} {'outlier' if count == 1 else 'outliers'}"
        if isinstance(self.fit_, Separated):
            return f"{text} at a false discovery rate of {self.fdr:g}."
        lambda1, lambda2, _ = self.fit_.penalties
        text += f" and rank {self.rank_} at lambda1 = {lambda1:.4g}, lambda2 = {lambda2:.4g}."
        return f"{text} {self.fit_.caveat}".strip()

    def _is_penalised(self) -> bool:
        return self.solver.lower() != "auto" or self.lambda1 is not None or self.lambda2 is not None

    def _verdict(self) -> Verdict:
        """The penalised estimator needs no tests and no blocks, so they are added only here."""
        self._require_fitted()
        graph, fit, seed = self.graph_, self.fit_, self._seed
        if isinstance(fit, Separated):
            return Verdict(graph, fit, None)
        with serial_blas():
            return Verdict(graph, separate(graph, score_nodes(graph, seed), fit.flagged, seed), fit)

    def _overlay(self) -> Overlay:
        return self._verdict().overlay()

    def _page(self) -> Page:
        return outliers_page(self._verdict(), self.describe())

    def _fit(self, graph: Graph, seed: int) -> None:
        self._check()
        self.fit_: Penalised | Separated
        self.objective_: float | None = None
        self.gap_: float | None = None
        self.converged_ = True
        self._seed = seed
        solver = self.solver.lower()
        if not self._is_penalised():
            scores = score_nodes(graph, seed)
            self.fit_ = separate(graph, scores, scores.flagged(self.fdr), seed, self.max_rank)
        else:
            self.fit_ = fit_penalised(
                graph,
                seed,
                lambda1=self.lambda1,
                lambda2=self.lambda2,
                epsilon=self.epsilon,
                solver="proximal" if solver == "auto" else solver,
                tolerance=self.tolerance,
                max_iterations=self.max_iterations,
                max_rank=self.max_rank,
            )
            self.objective_, self.gap_ = self.fit_.objective, self.fit_.gap
            self.converged_ = self.fit_.converged
            if self.fit_.caveat:
                warnings.warn(self.fit_.caveat, FitWarning, stacklevel=3)
        self.rank_: int = self.fit_.rank
        self.outliers_: list[Any] = graph.nodes.gather(self.fit_.flagged).to_list()

    def _check(self) -> None:
        check_settings(
            {"lambda1": self.lambda1, "lambda2": self.lambda2, "tolerance": self.tolerance},
            {"max_rank": self.max_rank, "max_iterations": self.max_iterations},
        )
        if not 0 < self.fdr < 1:
            raise InputError(f"The false discovery rate must lie between 0 and 1, not {self.fdr}.")
        if not 0 <= self.epsilon < 1e12:
            raise InputError(
                f"{option('epsilon')} must be 0 or a positive number, not {self.epsilon}."
            )

    def _probabilities(self, i: Ints, j: Ints) -> Floats:
        chance = self.fit_.rates(i, j)
        return self._unrecorded(chance) if self.graph_.open_world else chance

    def _ranking_factors(self) -> Factors:
        return self.fit_.factors
