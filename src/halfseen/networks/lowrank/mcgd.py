"""Mixed coordinate gradient descent (Algorithm 12 of the thesis), with S kept non-negative."""

import numpy as np
from scipy.sparse import csr_array

from halfseen.core.arrays import Floats
from halfseen.core.notes import track
from halfseen.networks.graph import sparse
from halfseen.networks.graph.sparse import Matrix
from halfseen.networks.lowrank.columns import Columns, excess, row_norms
from halfseen.networks.lowrank.objective import Penalties, Point, Solution
from halfseen.networks.lowrank.operator import Factored, Observations, Trial
from halfseen.networks.lowrank.subspace import Subspace

# A duality gap costs as much as several steps.
_STEPS_BETWEEN_GAPS = 25


def solve(
    data: Observations, penalties: Penalties, space: Subspace, tolerance: float, most: int
) -> Solution:
    """A proximal step on S, then a Frank–Wolfe step on L and the bound R on its nuclear norm."""
    lambda1, lambda2, epsilon = penalties
    assert lambda2 is not None
    trial, radius = Trial(data, Factored.zero(data.n)), 0.0
    rows = csr_array((data.n, data.n), dtype=np.float32)
    for iteration in track(range(1, most + 1), "Fitting the robust model, step"):
        positive = excess(trial, lambda2)
        rows = _column_step(positive, rows, lambda2, epsilon)
        point = Point(trial, Columns(rows, positive), penalties)
        if iteration % _STEPS_BETWEEN_GAPS == 0 or iteration == most:
            gap = point.gap(space)
            if gap <= tolerance * point.value:
                break
        low = trial.low
        bound = point.value / lambda1 + radius - np.abs(low.values).sum()  # IV.26
        # Near the minimum the leading eigenvalues all gather at λ₁, so all are followed.
        values, vectors = space.above(point.times(-epsilon, 1), 0.97 * lambda1, 3)
        reach = bound if abs(values[0]) > lambda1 else 0.0  # IV.29
        vector, target = vectors[:, 0], np.copysign(reach, values[0])
        slope = (
            reach * abs(values[0]) - point.residual_products.with_low_rank + epsilon * trial.square
        )
        distance = reach**2 - 2 * target * low.values @ (vector @ low.vectors) ** 2 + trial.square
        descent = slope + lambda1 * (radius - reach)
        beta = float(np.clip(descent / ((1 + epsilon) * distance + 1e-30), 0, 1))  # IV.30
        trial = Trial(data, _blend(low, 1 - beta, vector, beta * target, space.most))
        radius += beta * (reach - radius)
    capped = point.trial.low.rank == space.most < data.n
    return Solution(point, iteration, gap <= tolerance * point.value, gap, capped)


def _column_step(positive: Matrix, rows: Matrix, lambda2: float, epsilon: float) -> Matrix:
    """IV.25 with η = 1/(2 + ε), at which the gradient step is 2η(Ω ⊙ (A − L) − Sᵀ)."""
    moved = (positive - rows.T).maximum(0)
    norms = row_norms(moved)
    scale = (2 - lambda2 / np.maximum(norms, 1e-30)).clip(0) / (2 + epsilon)
    return sparse.tidy(moved.multiply(scale[:, None]))


def _blend(low: Factored, keep: float, vector: Floats, weight: float, most: int) -> Factored:
    """keep × L + weight × vector vectorᵀ, factored again without its negligible directions."""
    basis, triangle = np.linalg.qr(np.column_stack([low.vectors, vector]).astype(float))
    values, turn = np.linalg.eigh(triangle * np.append(keep * low.values, weight) @ triangle.T)
    order = np.argsort(-np.abs(values))[:most]
    order = order[np.abs(values[order]) > 1e-7 * np.abs(values).max()]
    return Factored((basis @ turn[:, order]).astype(np.float32), values[order])
