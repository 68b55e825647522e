"""A batch for when the outcomes say nothing yet: rows unlike those tried, and unlike each other."""

import numpy as np

from halfseen.bandits.pool.levels import Features
from halfseen.core.arrays import Ints, Singles
from halfseen.core.compiled import kernel

_RIVALS = 30
_MAX_DRAWN = 60_000  # a batch too large for any rivals covers the table well enough by chance
_MAX_DIMENSIONS = 32
_MAX_NEIGHBOURS = 1024


def spread_batch(
    features: Features, candidates: Ints, taken: Ints, size: int, rng: np.random.Generator
) -> Ints:
    """Positions in `candidates`: each the farthest of a few random rows from all rows before it.

    This is Mitchell's best-candidate rule. Unlike the farthest row of all, it doesn't spend the
    batch on outliers.
    """
    rivals = min(_RIVALS, len(candidates) // size, _MAX_DRAWN // size)
    if rivals < 2 or not features.columns:
        return rng.choice(len(candidates), size, replace=False)
    drawn = rng.choice(len(candidates), size * rivals, replace=False)
    taken = rng.permutation(taken)[:_MAX_NEIGHBOURS]
    points = _embed(features, np.concatenate([taken, candidates[drawn]]), rng)
    neighbours = np.resize(points, (_MAX_NEIGHBOURS, points.shape[1]))
    return drawn[_farthest(points, neighbours, len(taken), rivals)]


def _embed(features: Features, rows: Ints, rng: np.random.Generator) -> Singles:
    """Rows as points: numbers by rank along one direction a column, categories at random spots."""
    count = len(features.columns)
    if count <= _MAX_DIMENSIONS:
        axes = np.eye(count, max(count, 8))
    else:
        axes = rng.normal(size=(count, _MAX_DIMENSIONS)) / np.sqrt(_MAX_DIMENSIONS)
    points = np.zeros((len(rows), axes.shape[1]), np.float32)
    for column, axis, codes in zip(features.columns, axes, features.of(rows), strict=True):
        spots = rng.normal(size=(len(column.counts), len(axis))) * np.sqrt(0.15 / len(axis))
        if column.values is not None:
            spots[1:] = np.outer(column.positions() - 0.5, axis)
        points += spots.astype(np.float32)[codes]
    return points


@kernel(fastmath=True)
def _farthest(points: Singles, neighbours: Singles, taken: int, rivals: int) -> Ints:
    """The winner of each run of `rivals` points after the first `taken`."""
    winners = np.zeros((len(points) - taken) // rivals, np.intp)
    for place in range(len(winners)):
        widest = -1.0
        for rival in range(place * rivals, (place + 1) * rivals):
            nearest = 1e30
            for other in range(min(taken + place, _MAX_NEIGHBOURS)):
                distance = np.float32(0)
                for axis in range(points.shape[1]):
                    distance += (points[taken + rival, axis] - neighbours[other, axis]) ** 2
                nearest = min(nearest, float(distance))
            if nearest > widest:
                widest, winners[place] = nearest, rival
        for axis in range(points.shape[1]):
            neighbours[(taken + place) % _MAX_NEIGHBOURS, axis] = points[
                taken + winners[place], axis
            ]
    return winners
