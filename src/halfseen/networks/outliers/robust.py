"""The robust low-rank model: a low-rank matrix for most nodes, and own columns for outliers."""

import warnings
from dataclasses import dataclass
from typing import Any

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.lowrank.objective import FitWarning, check_settings
from halfseen.networks.lowrank.penalised import Penalised, fit_penalised
from halfseen.networks.model import NetworkModel
from halfseen.networks.outliers.inliers import Separated, separate
from halfseen.networks.outliers.scores import score_nodes


@dataclass(kw_only=True, eq=False)
class RobustLowRank(NetworkModel):
    """Link probabilities L + S + Sᵀ, where L has a low rank and S a column for each outlier.

    With no penalty and no solver named, every node is tested, those that pass `fdr` are the
    outliers, and L is a block model fitted without them. Otherwise L and S minimise objective
    IV.7 of the thesis, and a penalty that is left out is set from the degrees.

    fdr: the share of the flagged nodes that may be false, on average.
    lambda1, lambda2, epsilon: on L's nuclear norm, S's column norms, and the squares of both.
    solver: "proximal", which "auto" means when a penalty is given, or the published "mcgd".
    tolerance: the duality gap at which to stop, as a share of the objective.
    max_rank: the highest rank of L or, with no penalty, the most blocks.
    """

    fdr: float = 0.05
    lambda1: float | None = None
    lambda2: float | None = None
    epsilon: float = 0.1
    solver: str = "auto"
    tolerance: float | None = None
    max_iterations: int | None = None
    max_rank: int | None = None

    def facts(self) -> dict[str, Any]:
        """The fit, as the summary gives it."""
        own = self.fit_.facts() if isinstance(self.fit_, Penalised) else {"fdr": self.fdr}
        return {"outliers": self.outliers_, **own, "rank": self.rank_}

    def describe(self) -> str:
        count = len(self.outliers_)
        text = f"{count:,} outlier{'s' * (count != 1)}"
        if isinstance(self.fit_, Separated):
            return f"{text} at a false discovery rate of {self.fdr:g}."
        lambda1, lambda2, _ = self.fit_.penalties
        text += f" and rank {self.rank_} at lambda1 = {lambda1:.4g}, lambda2 = {lambda2:.4g}."
        return f"{text} {self.fit_.caveat}".strip()

    def _fit(self, graph: Graph, seed: int) -> None:
        self._check()
        self.fit_: Penalised | Separated
        self.objective_: float | None = None
        self.gap_: float | None = None
        self.converged_ = True
        solver = self.solver.lower()
        if solver == "auto" and self.lambda1 is None and self.lambda2 is None:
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
            raise InputError(f"epsilon must be 0 or a positive number, not {self.epsilon}.")

    def _probabilities(self, i: Ints, j: Ints) -> Floats:
        chance = self.fit_.rates(i, j)
        return self._unrecorded(chance) if self.graph_.open_world else chance

    def _search(
        self, pairs: PairSet, count: int, per_node: int | None
    ) -> tuple[Ints, Ints, Floats]:
        return self._search_factors(self.fit_.factors, pairs, count, per_node)
