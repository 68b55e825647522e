"""Low-rank completion: softImpute and universal singular value thresholding."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.lowrank import proximal, validation
from halfseen.networks.lowrank.objective import (
    FitWarning,
    check_settings,
    emptying_lambda1,
)
from halfseen.networks.lowrank.operator import Factored, Observations
from halfseen.networks.lowrank.subspace import Subspace
from halfseen.networks.model import NetworkModel
from halfseen.networks.ranking import Factors

METHODS = ("softimpute", "usvt")
# Cross-validation fits many penalties, so it gets a lower limit than one fit does.
_MOST_CHOSEN_RANK = 128


@dataclass(kw_only=True, eq=False)
class LowRank(NetworkModel):
    """A low-rank matrix fitted to the observed pairs.

    Parameters
    ----------
    method : {"softimpute", "usvt"}
        "softimpute" shrinks the singular values and refills the gaps until they settle. "usvt"
        keeps the large ones of the matrix with zeros in the gaps, and rescales.
    penalty : float, optional
        The threshold on singular values. By default USVT takes the size of the noise, and
        softImpute cross-validates it and turns its scores into calibrated probabilities.
    max_rank : int, optional
        The highest rank. The default is 128, or 512 at a given penalty, and falls to 32 on the
        largest networks.
    tolerance : float, optional
        softImpute stops when a step changes the matrix by less than this share. The default is
        0.001, or 0.02 with a cross-validated penalty.
    max_iterations : int
        softImpute's most steps.
    missing_rate : float
        For a plain edge list, the share of all links taken to be missing from it. It sets the
        level of the probabilities, and doesn't change their order.
    random_state : int or None
        The same seed gives the same fit. None draws a new one each time.

    Attributes
    ----------
    penalty_ : float
        The threshold that was used.
    rank_ : int
        The rank of the fitted matrix.
    converged_ : bool
        Whether softImpute reached its tolerance.
    error_by_penalty_ : dict
        The mean squared error on held-out pairs, at each penalty that was tried.

    Examples
    --------
    >>> planted = hs.simulate_blocks(200, [[0.4, 0.05], [0.05, 0.4]], random_state=0)
    >>> model = hs.LowRank(method="usvt").fit(planted.graph)
    >>> model.rank_
    2
    >>> model.top(5).columns
    ['source', 'target', 'probability']
    """

    method: str = "softimpute"
    penalty: float | None = None
    max_rank: int | None = None
    tolerance: float | None = None
    max_iterations: int = 200

    def facts(self) -> dict[str, Any]:
        """Give the part of the summary that is about the fit.

        Returns
        -------
        dict
        """
        return {
            "method": self.method.lower(),
            "penalty": self.penalty_,
            "rank": self.rank_,
            "rank_capped": self.rank_capped_,
            "converged": self.converged_,
            "error_by_penalty": self.error_by_penalty_,
        }

    def describe(self) -> str:
        """Say what was fitted, in a sentence or two.

        Returns
        -------
        str
        """
        self._require_fitted()
        limit = " (the limit)" if self.rank_capped_ else ""
        doubt = "" if self.converged_ else " The fit has not converged."
        return f"Rank {self.rank_}{limit} at a penalty of {self.penalty_:.3g}.{doubt}"

    def _fit(self, graph: Graph, seed: int) -> None:
        if self.method.lower() not in METHODS:
            raise InputError(f"No method {self.method!r}. Choose from {listing(METHODS)}.")
        check_settings(
            {"penalty": self.penalty, "tolerance": self.tolerance},
            {"max_rank": self.max_rank, "max_iterations": self.max_iterations},
        )
        data, rng = Observations(graph), np.random.default_rng(seed)
        usual = data.rank_limit if self.penalty else min(data.rank_limit, _MOST_CHOSEN_RANK)
        space = Subspace(data.n, self.max_rank * data.copies if self.max_rank else usual, rng)
        self.calibration_: validation.Calibration | None = None
        self.error_by_penalty_: dict[float, float] = {}
        self.converged_ = True
        if self.method.lower() == "usvt":
            self.penalty_: float = self.penalty or _noise(graph)
            low = self._thresholded(data, space)
        else:
            low = self._imputed(graph, data, space, seed)
        if self.penalty and not low.rank:
            raise InputError(
                f"A penalty of {self.penalty:g} leaves nothing of this network. It must be below "
                f"{emptying_lambda1(data, rng):.3g}; or leave it out, to have it chosen."
            )
        self.rank_: int = -(-low.rank // data.copies)
        self.rank_capped_: bool = space.full
        self.factors_ = low.factors(graph.n_nodes)

    def _thresholded(self, data: Observations, space: Subspace) -> Factored:
        values, vectors = space.above(lambda x: sparse.multiply(data.links, x), self.penalty_, 40)
        rank = min(space.most, int((np.abs(values) > self.penalty_).sum()))
        if not self.penalty:
            rank = max(rank, data.copies)  # the leading direction is the density, never noise
        return Factored(vectors[:, :rank].copy(), values[:rank] / data.share)

    def _imputed(self, graph: Graph, data: Observations, space: Subspace, seed: int) -> Factored:
        if self.penalty:
            self.penalty_, start = self.penalty, Factored.zero(data.n)
        else:
            choice = validation.choose(graph, data, space.most, seed)
            self.penalty_, self.error_by_penalty_, self.calibration_, start = choice
            space.basis, space.wanted = start.vectors, start.rank
        tolerance = self.tolerance or (1e-3 if self.penalty else validation.TOLERANCE)
        found = proximal.complete(data, self.penalty_, start, space, tolerance, self.max_iterations)
        self.converged_ = found.converged
        if not found.converged:
            warnings.warn(
                f"softImpute has not converged: step {found.iterations} still changed the matrix "
                f"by {found.certificate:.2%}. Raise max_iterations.",
                FitWarning,
                stacklevel=4,
            )
        return found.point.trial.low

    def _probabilities(self, i: Ints, j: Ints) -> Floats:
        scores = self.factors_.scores(i, j)
        chance = self.calibration_(scores) if self.calibration_ else scores.clip(0, 1)
        return self._unrecorded(chance) if self.graph_.open_world else chance

    def _ranking_factors(self) -> Factors:
        return self.factors_


def _noise(graph: Graph) -> float:
    """Just above the spectral norm of independent noise with the matrix's variance."""
    side = graph.names.second_side
    rows = graph.n_nodes if side is None else int(side.sum())
    columns = graph.n_nodes if side is None else graph.n_nodes - rows
    ones = graph.n_links / graph.possible.size
    return float(1.005 * (rows**0.5 + columns**0.5) * (ones * (1 - ones)) ** 0.5 + 1e-3)
