"""G-optimal weights. By Kiefer and Wolfowitz they are those that maximise the determinant."""

import numpy as np

from halfseen.bandits.designs.span import leverages, spread_basis
from halfseen.core.arrays import Floats
from halfseen.core.compiled import NO_HEAP, kernel, routine

_MAX_ROUNDS = 500
_MAX_REDUCED_SUPPORT = 2_000  # thinning takes time in proportion to the cube of the support


@routine
def _cross(columns: Floats, inverse: Floats, point: int, direction: Floats, out: Floats) -> None:
    """direction = V⁻¹ a, and out = its product with every point."""
    for row in range(len(direction)):
        direction[row] = 0.0
    for k in range(len(direction)):
        entry = columns[k, point]
        for row in range(len(direction)):
            direction[row] += inverse[k, row] * entry
    for other in range(len(out)):
        out[other] = 0.0
    for k in range(len(direction)):
        entry = direction[k]
        for other in range(len(out)):
            out[other] += columns[k, other] * entry


@routine
def _add(inverse: Floats, variances: Floats, direction: Floats, cross: Floats, gain: float) -> None:
    for k in range(len(direction)):
        entry = gain * direction[k]
        for row in range(len(direction)):
            inverse[k, row] -= entry * direction[row]
    for other in range(len(cross)):
        variances[other] -= gain * cross[other] * cross[other]


@kernel(**NO_HEAP)
def _exchange(
    columns: Floats,
    weights: Floats,
    inverse: Floats,
    variances: Floats,
    goal: float,
    direction: Floats,
    cross: Floats,
) -> None:
    """Move weight to the worst-predicted point, from the point that gains the determinant most."""
    for _ in range(20 * len(weights)):
        to, worst = 0, 0.0
        for point in range(len(weights)):
            if variances[point] > worst:
                to, worst = point, variances[point]
        if worst <= goal:
            return
        _cross(columns, inverse, to, direction, cross)
        source, amount, best = -1, 0.0, 0.0
        for point in range(len(weights)):
            if weights[point] > 0 and variances[point] < worst:
                slope = worst - variances[point]
                curvature = max(worst * variances[point] - cross[point] * cross[point], 1e-300)
                step = min(weights[point], slope / (2 * curvature))
                if step * (slope - step * curvature) > best:
                    source, amount, best = point, step, step * (slope - step * curvature)
        if source < 0:
            return
        weights[to] += amount
        weights[source] -= amount
        _add(inverse, variances, direction, cross, amount / (1 + amount * worst))
        _cross(columns, inverse, source, direction, cross)
        _add(inverse, variances, direction, cross, -amount / (1 - amount * variances[source]))


def g_weights(points: Floats, tolerance: float) -> Floats:
    """Weights on whitened points whose largest variance is within 1 + tolerance of the rank."""
    n, rank = points.shape
    weights = np.zeros(n)
    if rank == 0:
        return np.full(n, 1 / n)
    weights[spread_basis(points)] = 1 / rank
    for _ in range(_MAX_ROUNDS):
        variances = leverages(points, weights, points)
        gap = variances.max() / rank - 1
        if gap <= tolerance:
            break
        # Work on the support and the worst-predicted points; the others are only checked.
        working = weights > 0
        joining = min(n, 10 * rank + int(working.sum()) // 2)
        working[np.argpartition(variances, n - joining)[n - joining :]] = True
        near, shares = points[working], weights[working]
        inverse = np.linalg.inv((near.T * shares) @ near).astype(np.float64)
        goal = rank * (1 + (tolerance / 2 if working.all() else max(tolerance / 2, gap / 20)))
        scratch = np.empty(rank), np.empty(len(near))
        _exchange(near.T.copy(), shares, inverse, variances[working], goal, *scratch)
        weights[working] = shares
    return _reduced(points, weights)


def _reduced(points: Floats, weights: Floats) -> Floats:
    """The same information from at most d(d + 1)/2 points, by Carathéodory's construction."""
    rows, columns = np.triu_indices(points.shape[1])
    support = np.flatnonzero(weights)
    if len(rows) < len(support) <= _MAX_REDUCED_SUPPORT:
        moments = points[support][:, rows] * points[support][:, columns]
        idle = np.linalg.qr(moments, mode="complete")[0][:, len(rows) :].T.copy()
        shares = weights[support]
        while len(idle):
            move = idle[0] if idle[0].sum() >= 0 else -idle[0]  # never adds to the total
            room = np.divide(shares, move, out=np.full(len(move), np.inf), where=move > 1e-12)
            leaving = int(room.argmin())
            shares = (shares - room[leaving] * move).clip(0)
            shares[leaving] = 0.0
            pivot = int(np.abs(idle[:, leaving]).argmax())
            spent, idle[pivot] = idle[pivot] / idle[pivot, leaving], idle[0]
            idle = idle[1:]
            idle -= idle[:, leaving, None] * spent
            idle[:, leaving] = 0.0
        weights[support] = shares
    return weights / float(weights.sum())
