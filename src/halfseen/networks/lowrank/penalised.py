"""The thesis's estimator: objective IV.7 minimised at given penalties, and its outliers (IV.17)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.sparse import Matrix
from halfseen.networks.lowrank import mcgd, proximal
from halfseen.networks.lowrank.columns import Columns, link_norms
from halfseen.networks.lowrank.objective import Penalties, Solution, emptying_lambda1
from halfseen.networks.lowrank.operator import Observations
from halfseen.networks.lowrank.subspace import Subspace
from halfseen.networks.ranking import Factors

# Each with its tolerance and its most steps. MCGD gains a digit for ten times the steps.
SOLVERS = {"proximal": (proximal.solve, 1e-6, 500), "mcgd": (mcgd.solve, 1e-4, 2000)}
_NEGLIGIBLE = 0.005  # of λ₂: a column of S with a smaller norm sits at the threshold


@dataclass(frozen=True, eq=False)
class Penalised:
    penalties: Penalties
    solver: str
    factors: Factors  # L
    vectors: Floats  # L's eigenvectors, the largest eigenvalue in size first
    deviations: Matrix  # S + Sᵀ
    norms: Floats  # of Lemma IV.1: above λ₂/2 at an outlier
    flagged: Ints  # the largest norm first
    rank: int
    objective: float
    gap: float
    iterations: int
    converged: bool
    caveat: str

    def rates(self, i: Ints, j: Ints) -> Floats:
        rates = self.factors.scores(i, j) + sparse.lookup(self.deviations, i, j)
        return np.asarray(rates.clip(0, 1))

    def facts(self) -> dict[str, Any]:
        return {
            **self.penalties._asdict(),
            "solver": self.solver,
            "rank": self.rank,
            "objective": self.objective,
            "duality_gap": self.gap,
            "iterations": self.iterations,
            "converged": self.converged,
        }


def fit_penalised(
    graph: Graph,
    seed: int,
    *,
    lambda1: float | None,
    lambda2: float | None,
    epsilon: float,
    solver: str,
    tolerance: float | None,
    max_iterations: int | None,
    max_rank: int | None,
) -> Penalised:
    """The settings are those of `RobustLowRank`."""
    if solver not in SOLVERS:
        raise InputError(f"No solver {solver!r}. Choose from {listing(['auto', *SOLVERS])}.")
    data, rng, n = Observations(graph), np.random.default_rng(seed), graph.n_nodes
    degrees = np.diff(data.links.indptr)
    top, noise = emptying_lambda1(data, rng), 2 * float(np.sqrt(degrees[degrees > 0].mean()))
    # L must drop the noise and keep something; S must leave 99% of the nodes alone.
    lambda1 = lambda1 or min(noise, 0.75 * top)
    lambda2 = lambda2 or max(1.5 * noise, 2 * float(np.sqrt(np.quantile(degrees, 0.99))))
    penalties = Penalties(lambda1, lambda2, epsilon)
    solve, usual_tolerance, usual_most = SOLVERS[solver]
    space = Subspace(data.n, max_rank * data.copies if max_rank else data.rank_limit, rng)
    if lambda1 < top:
        limits = tolerance or usual_tolerance, max_iterations or usual_most
        found = solve(data, penalties, space, *limits)
    if lambda1 >= top or (found.converged and not found.point.trial.low.rank):
        raise InputError(
            f"lambda1 = {lambda1:g} and lambda2 = {lambda2:g} empty the fit: nothing is left of "
            f"the low-rank part. For this network the useful range is about "
            f"{min(noise, top) / 2:.3g} to {top:.3g} for lambda1, and {0.75 * noise:.3g} to "
            f"{2 * degrees.max() ** 0.5:.3g} for lambda2. Or leave both out: they are not needed."
        )
    trial, columns = found.point.trial, found.point.columns
    assert isinstance(columns, Columns)
    norms = np.where(columns.pull > 0, columns.pull + columns.norms, link_norms(trial))
    # In a directed network a node has two columns: as a sender and as a receiver.
    norms, sizes = norms.reshape(-1, n).max(axis=0), columns.norms.reshape(-1, n).max(axis=0)
    order = np.argsort(-norms, kind="stable")
    flagged = order[sizes[order] > _NEGLIGIBLE * lambda2]
    return Penalised(
        penalties,
        solver,
        trial.low.factors(n),
        trial.low.vectors,
        sparse.tidy(columns.both[:n, -n:]),
        norms,
        flagged,
        -(-trial.low.rank // data.copies),
        found.point.value,
        found.certificate,
        found.iterations,
        found.converged,
        _caveat(found, norms, len(flagged)),
    )


def _caveat(found: Solution, norms: Floats, flagged: int) -> str:
    if not found.converged:
        way_out = (
            "Raise lambda1: the rank is at its limit"
            if found.rank_capped
            else "Allow more iterations"
        )
        return (
            f"The fit has not converged: the objective, {found.point.value:.7g}, may be "
            f"{found.certificate:.3g} above its minimum after {found.iterations:,} iterations. "
            f"{way_out}."
        )
    if 0 < flagged <= len(norms) / 2:
        return ""
    low, high = 2 * np.quantile(norms, [0.9, 1])
    text = f"At this lambda2 {'most nodes are outliers' if flagged else 'no node is an outlier'}."
    if high < 1.01 * low:
        return f"{text} No node stands out: many pass the threshold together, at {high:.3g}."
    return (
        f"{text} Its useful range is about {low:.3g} (a tenth of the nodes) to {high:.3g} "
        "(one node)."
    )
