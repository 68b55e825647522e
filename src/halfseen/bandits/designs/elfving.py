"""Elfving's linear program: write c as Σ w·a at the least Σ cost·|w|.

HiGHS solves it on a few of the points. The prices of that solution show which other points would
lower the cost; those join, until the prices prove the solution optimal among them all.

A point may be used with either sign. The n points as they are have the numbers 0 to n - 1, and
their negatives n to 2n - 1.
"""

from typing import NamedTuple

import numpy as np

from halfseen.bandits.designs.span import spread_basis
from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError

_ALL_AT_ONCE = 200  # so few points are solved sooner in one call than in several
_JOINING = 4  # points that join in a round, for each dimension
_STAYING = 2  # points that stay for the next round, for each dimension
_PROGRESS = 1e-6  # the least relative fall in cost after which points may leave, so as not to cycle
_TOLERANCE = 1e-10  # the tightest that HiGHS accepts; the dearest point costs 1
_OPTIONS = {
    "presolve": False,  # it finds nothing to remove from a dense matrix
    "primal_feasibility_tolerance": _TOLERANCE,
    "dual_feasibility_tolerance": _TOLERANCE,
}


class Combination(NamedTuple):
    coefficients: Floats  # w
    prices: Floats  # y, with |a·y| <= cost for every point; then c·y is at most the least cost


def cheapest_combination(points: Floats, target: Floats, costs: Floats) -> Combination:
    """The points must span the space. At most d coefficients differ from 0; costs may be 0."""
    n, rank = points.shape
    dearest, size = float(costs.max()) or 1.0, np.abs(target).max()
    costs = costs / dearest
    first = np.arange(n) if n <= _ALL_AT_ONCE else np.array(spread_basis(points))
    working, last_cost = np.concatenate([first, first + n]), np.inf
    while True:
        rows, signs = working % n, np.where(working < n, 1.0, -1.0)
        amounts, prices = _solve(points[rows] * signs[:, None], target / size, costs[rows])
        worth = points @ prices
        savings = np.concatenate([worth - costs, -worth - costs])
        # Those in use stay first, and then those that came nearest to being used.
        by_merit = np.lexsort((-savings[working], amounts <= 0))
        savings[working] = 0.0
        helpful = np.flatnonzero(savings > 10 * _TOLERANCE)
        if not helpful.size:
            break
        if (cost := amounts @ costs[rows]) < (1 - _PROGRESS) * last_cost:
            working, last_cost = working[by_merit[: _STAYING * rank]], cost
        passed_over = max(len(helpful) - _JOINING * rank, 0)
        joining = helpful[np.argpartition(savings[helpful], passed_over)[passed_over:]]
        working = np.concatenate([working, joining])
    amounts[amounts <= 10 * _TOLERANCE * amounts.max()] = 0.0
    coefficients = np.zeros(n)
    np.add.at(coefficients, rows, signs * amounts * size)
    return Combination(coefficients, prices * dearest)


def _solve(points: Floats, target: Floats, costs: Floats) -> Combination:
    """The cheapest combination whose coefficients are at least 0."""
    from scipy.optimize import linprog

    solution = linprog(costs, A_eq=points.T, b_eq=target, method="highs-ds", options=_OPTIONS)
    if not solution.success:
        raise InputError(
            "The design can't be solved: some features are nearly linear functions of the "
            "others. Centre and scale them, or drop one."
        )
    return Combination(solution.x, solution.eqlin.marginals)
