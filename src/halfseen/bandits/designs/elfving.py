"""Elfving's linear program: write c as Σ w·a at the least Σ cost·|w|.

Any d independent points are a feasible basis, so a plain simplex method serves, and the prices of
its last basis prove the result optimal.
"""

from typing import NamedTuple

import numpy as np

from halfseen.bandits.designs.span import spread_basis
from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import NO_HEAP, kernel

_MAX_ROUNDS = 500
_SLACK = 1e-10
_CLOSE = 1e-8


class Combination(NamedTuple):
    coefficients: Floats  # w
    prices: Floats  # y, with |a·y| <= cost for every point; then c·y is at most the least cost


@kernel(**NO_HEAP)
def _pivot(
    points: Floats,
    costs: Floats,
    basis: Ints,
    inverse: Floats,
    amounts: Floats,
    prices: Floats,
    column: Floats,
) -> None:
    """Simplex steps. Basis points are signed so that their amounts are positive."""
    rank = len(basis)
    for _ in range(50 * rank):
        entering, excess, sign = -1, _SLACK, 1.0
        for point in range(len(points)):
            value = 0.0
            for k in range(rank):
                value += points[point, k] * prices[k]
            if abs(value) - costs[point] > excess:
                entering, excess, sign = point, abs(value) - costs[point], np.sign(value)
        if entering < 0:
            return
        leaving, step = -1, np.inf
        for row in range(rank):
            value = 0.0
            for k in range(rank):
                value += inverse[row, k] * points[entering, k]
            column[row] = sign * value
            if column[row] > 1e-9 and amounts[row] < step * column[row]:
                leaving, step = row, amounts[row] / column[row]
        if leaving < 0:
            return
        for k in range(rank):
            inverse[leaving, k] /= column[leaving]
            prices[k] -= excess * inverse[leaving, k]
        for row in range(rank):
            if row != leaving:
                amounts[row] = max(amounts[row] - step * column[row], 0.0)
                for k in range(rank):
                    inverse[row, k] -= column[row] * inverse[leaving, k]
        basis[leaving], amounts[leaving] = entering, step


def cheapest_combination(points: Floats, target: Floats, costs: Floats) -> Combination:
    """The points must span the space. At most d coefficients differ from 0; costs may be 0."""
    n, rank = points.shape
    unit = float(costs.max()) or 1.0
    costs = costs / unit
    # A target nudged off every face leaves no ties, on which the simplex method could cycle.
    nudged = target / np.abs(target).max() + 1e-10 * np.sin(np.arange(1, rank + 1) ** 2)
    basis = np.array(spread_basis(points))
    proof, proved = np.zeros(rank), -np.inf
    for rounds_left in range(_MAX_ROUNDS, -1, -1):
        inverse = np.linalg.inv(points[basis].T)
        amounts, exact = inverse @ nudged, inverse @ target
        signed = np.where(amounts[:, None] < 0, -inverse, inverse)
        prices = costs[basis] @ signed
        worth = np.abs(points @ prices)
        # On a fine grid the basis ends as near neighbours, whose prices are mostly rounding error.
        feasible = prices / max((worth / np.maximum(costs, _SLACK)).max(), 1.0)
        if target @ feasible > proved:
            proof, proved = feasible, target @ feasible
        excess = worth - costs
        excess[basis] = -np.inf
        is_proved = np.abs(exact) @ costs[basis] <= proved * (1 + _CLOSE)
        if is_proved or excess.max() <= 10 * _SLACK or not rounds_left:
            break
        joining = min(n - rank, 8 * rank)
        working = np.concatenate([basis, np.argpartition(excess, n - joining)[n - joining :]])
        places, column = np.arange(rank), np.empty(rank)
        _pivot(points[working], costs[working], places, signed, np.abs(amounts), prices, column)
        basis = working[places]
    coefficients = np.zeros(n)
    coefficients[basis] = np.where(np.abs(exact) > 1e-9 * np.abs(exact).max(), exact, 0.0)
    return Combination(coefficients, proof * unit)
