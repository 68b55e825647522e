"""The best value that an outcome can take, such as a yield of 100%."""

import math

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.pool.outcomes import Mark, Outcomes
from halfseen.bandits.pool.sheet.columns import Columns
from halfseen.core.arrays import Floats
from halfseen.core.notes import note
from halfseen.core.options import option


def signed_ceiling(outcomes: Outcomes, columns: Columns, given: float | None) -> float:
    """The most that the outcome times its sign can be; infinite if nothing says.

    Without the option, two different candidates must tie as the best at exactly 100, or at 0 if
    lower is better. One is not enough: it may be the control that the others are scaled to.
    """
    if outcomes.binary or given in (math.inf, -math.inf):
        return math.inf
    scale = 100 if outcomes.spelling == "per cent" else 1  # such cells are read as fractions
    signed = outcomes.sign * outcomes.values
    best = float(np.nanmax(signed))
    if given is not None:
        return max(outcomes.sign * checks.number(option("best_possible"), given) / scale, best)
    usual, rows = 0 if outcomes.minimize else 100, np.flatnonzero(signed == best)
    if best != usual / scale or np.any(outcomes.marks[rows] != Mark.NONE):
        return math.inf
    if not columns.used or columns.keys(rows).n_unique() < 2:
        return math.inf
    note(
        f"{len(rows):,} rows reach exactly {usual} in {outcomes.name!r} and none goes beyond, so "
        "that is taken for the best possible. If it is not, give "
        f"{option('best_possible', math.inf)}."
    )
    return best


def capped(values: Floats, outcomes: Outcomes, ceiling: float) -> Floats:
    """Predictions of an outcome, none of them better than its signed ceiling."""
    return np.asarray(outcomes.sign * np.minimum(outcomes.sign * values, ceiling))
