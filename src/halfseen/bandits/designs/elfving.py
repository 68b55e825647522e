"""Elfving's linear program: write c as Σ w·a at the least Σ cost·|w|.

HiGHS solves it on a few of the points. The prices of that solution show which other points would
lower the cost; those join, until the prices prove the solution optimal among them all.
"""

from typing import NamedTuple

import numpy as np

from halfseen.bandits.designs.span import spread_basis
from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError

_ALL_AT_ONCE = 200  # so few points are solved sooner in one call than in several
_JOINING = 4  # points that join in a round, for each dimension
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
    working = np.arange(n) if n <= _ALL_AT_ONCE else np.array(spread_basis(points))
    while True:
        found, prices = _solve(points[working], target / size, costs[working])
        savings = np.abs(points @ prices) - costs
        savings[working] = 0.0
        helpful = np.flatnonzero(savings > 10 * _TOLERANCE)
        if not helpful.size:
            break
        passed_over = max(len(helpful) - _JOINING * rank, 0)
        joining = helpful[np.argpartition(savings[helpful], passed_over)[passed_over:]]
        working = np.concatenate([working, joining])
    coefficients = np.zeros(n)
    is_used = np.abs(found) > 10 * _TOLERANCE * np.abs(found).max()
    coefficients[working[is_used]] = found[is_used] * size
    return Combination(coefficients, prices * dearest)


def _solve(points: Floats, target: Floats, costs: Floats) -> Combination:
    """Each w is the difference of two amounts that are at least 0."""
    from scipy.optimize import linprog

    both_signs = np.vstack([points, -points]).T
    solution = linprog(
        np.tile(costs, 2), A_eq=both_signs, b_eq=target, method="highs-ds", options=_OPTIONS
    )
    if not solution.success:
        raise InputError(
            "The design can't be solved: some features are nearly linear functions of the "
            "others. Centre and scale them, or drop one."
        )
    positive, negative = solution.x.reshape(2, -1)
    return Combination(positive - negative, solution.eqlin.marginals)
