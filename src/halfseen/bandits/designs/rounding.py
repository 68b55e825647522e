"""Ways to turn a design's shares into whole samples."""

import numpy as np

from halfseen.bandits.designs.span import spread_basis
from halfseen.core.arrays import Floats, Ints

_MOST_SWAPS = 100


def apportion(shares: Floats, samples: int) -> Ints:
    """Pukelsheim and Rieder's efficient rounding: it maximises the least count / share."""
    counts = np.ceil((samples - len(shares) / 2) * shares).astype(np.int64)
    for _ in range(samples - counts.sum()):
        counts[np.argmin(counts / shares)] += 1
    for _ in range(counts.sum() - samples):
        counts[np.argmax((counts - 1) / shares)] -= 1
    return np.asarray(counts)


def one_by_one(points: Floats, samples: int) -> Ints:
    """A basis, then always the point that is predicted worst."""
    counts = np.zeros(len(points), np.int64)
    counts[spread_basis(points)] = 1
    inverse = np.linalg.inv((points.T * counts) @ points)
    variances = np.einsum("ij,ij->i", points @ inverse, points)
    for _ in range(samples - counts.sum()):
        worst = variances.argmax()
        counts[worst] += 1
        direction = inverse @ points[worst] / np.sqrt(1 + variances[worst])
        inverse -= np.outer(direction, direction)
        variances -= (points @ direction) ** 2
    return counts


def swapped(points: Floats, start: Ints) -> Ints:
    """Fedorov's exchange: move one sample at a time, while that raises the determinant."""
    counts = start.copy()
    for _ in range(_MOST_SWAPS):
        used = np.flatnonzero(counts)
        solved = points @ np.linalg.inv((points[used].T * counts[used]) @ points[used])
        variances = np.einsum("ij,ij->i", solved, points)
        gains = np.outer(1 - variances[used], 1 + variances) + (points[used] @ solved.T) ** 2
        source, to = np.unravel_index(gains.argmax(), gains.shape)
        if gains[source, to] < 1 + 1e-9:
            break
        counts[used[source]] -= 1
        counts[to] += 1
    return counts
