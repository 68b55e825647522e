"""A batch for when the outcomes say nothing yet: a space-filling design among the table's rows.

Each next row is at the levels that have been used least for their share of the table, as in a
Latin hypercube, and no category is used twice while another is unused. Among rows that are about
as good by that rule, it is the farthest from every row before it.
"""

import numpy as np

from halfseen.bandits.pool.models.levels import Column, Features
from halfseen.core.arrays import Floats, Ints, Singles
from halfseen.core.compiled import kernel

_USUAL_POOL = 3000  # rows to choose among
_MAX_DESIGNED = 1000  # more rows than this cover a table well enough by chance
_MAX_COLUMNS = 32
_MAX_TAKEN = 1000
_EVENING = 0.75  # a power of the strata's sizes: a row of a small one teaches a little more
_LEAST_EXPECTED = 0.25  # rows; a rarer stratum is not shunned more for being so
_FIRST_USE = 100.0  # the worth of a category not yet used: more than any balance of other columns
_DISTANCE_WORTH = 3.0  # of a unit of distance, in repeats of a level for each column


def spread_batch(
    features: Features, candidates: Ints, taken: Ints, size: int, rng: np.random.Generator
) -> Ints:
    """`size` of the candidates, which fill the space that the `taken` rows leave."""
    order = rng.permutation(candidates)
    shown = [index for index, column in enumerate(features.columns) if column.is_shown]
    if not shown:
        return order[:size]
    shown = list(rng.permutation(shown)[:_MAX_COLUMNS])
    columns, designed = [features.columns[index] for index in shown], min(size, _MAX_DESIGNED)
    in_pool = np.arange(len(order)) < max(_USUAL_POOL, 4 * designed)
    for index, column in zip(shown, columns, strict=True):
        if column.values is None and len(order) > _USUAL_POOL:  # rare categories too
            in_pool[np.unique(features.codes[index, order], return_index=True)[1][:designed]] = True
    taken = rng.permutation(taken)[:_MAX_TAKEN]
    rows = np.concatenate([taken, order[in_pool]])
    codes = features.codes[np.ix_(np.array(shown), rows)]
    strata = [_strata(column, designed + len(taken)) for column in columns]
    stratum_of = np.array([each[row] for each, row in zip(strata, codes, strict=True)], np.int32)
    positions = np.array(
        [_positions(column)[row] for column, row in zip(columns, codes, strict=True)]
    )
    is_category = np.array([column.values is None for column in columns])
    by_stratum = map(_repeat_costs, columns, strata, [designed + len(taken)] * len(columns))
    costs = np.array([each[row] for each, row in zip(by_stratum, stratum_of, strict=True)])
    places = _design(stratum_of, positions, is_category, costs, len(taken), designed)
    chosen = rows[places]
    return np.concatenate([chosen, order[~np.isin(order, chosen)][: size - designed]])


def _strata(column: Column, count: int) -> Ints:
    """The stratum of each level: itself, or for many numbers one of `count` equal shares."""
    if column.values is None or len(column.values) <= count:
        return np.arange(len(column.counts))
    return column.strata(count)


def _repeat_costs(column: Column, strata: Ints, size: int) -> Floats:
    """One over the rows that each stratum should have: this minimises Pearson's chi-squared."""
    shares = np.bincount(strata, column.counts) ** _EVENING
    shares /= shares.sum()
    return np.asarray(1 / np.maximum(size * shares, _LEAST_EXPECTED))


def _positions(column: Column) -> Singles:
    if column.values is None:
        return np.arange(len(column.counts), dtype=np.float32)
    return np.asarray(np.r_[-0.5, column.positions()], np.float32)


@kernel(fastmath=True)
def _design(
    stratum_of: Ints,
    positions: Singles,
    is_category: Ints,
    repeat_costs: Floats,
    taken: int,
    size: int,
) -> Ints:
    """Positions of `size` rows, given the first `taken`. The arrays are columns x rows."""
    width, count = stratum_of.shape
    costs, distances = repeat_costs.sum(axis=0) / 2, np.zeros(count, np.float32)
    nearest = np.full(count, np.float32(width))
    used = np.zeros((width, stratum_of.max() + 1), np.bool_)
    levels = np.array([strata.max() for strata in stratum_of])
    chosen = np.arange(taken + size)
    for step in range(taken + size):
        if step >= taken:
            least = 1e30
            for row in range(count):
                cost = costs[row] - _DISTANCE_WORTH * np.sqrt(nearest[row])
                if cost < least:
                    least, chosen[step] = cost, row
        last = chosen[step]
        distances[:] = 0
        for column in range(width):
            stratum, position = stratum_of[column, last], positions[column, last]
            repeat = repeat_costs[column, last]
            if is_category[column] and not used[column, stratum]:
                repeat += _FIRST_USE * levels[column] ** 2
            used[column, stratum] = True
            for row in range(count):
                costs[row] += repeat if stratum_of[column, row] == stratum else 0.0
                # Rows a quarter of a column apart are simply different: corners gain nothing.
                distances[row] += min(
                    np.float32(16) * (positions[column, row] - position) ** 2, np.float32(1)
                )
        for row in range(count):
            nearest[row] = min(nearest[row], distances[row])
        costs[last] = 1e31
    return chosen[taken:]
