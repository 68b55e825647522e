"""The law of the ties' strengths: normal, with a mean for each pair of blocks.

The means are integrated out under two fitted priors, one inside blocks and one between them, as
the rates are. Weights that say nothing about the blocks get priors of no width, and drop out.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.core.compiled import routine
from halfseen.learning.priors import by_prior
from halfseen.networks.graph import sparse
from halfseen.networks.graph.sparse import Matrix

# However well the blocks explain the weights, one tie's weight is never worth more than a few
# nats. Without this floor, weights with two or three values would overrule the links.
_LEAST_NOISE = 0.2
_SPREADS = np.append(0, 2.0 ** np.arange(-7, 1.1, 0.5))  # the priors' variances that are tried
_COST_OF_THE_LAW = 6.0  # nats, for its five fitted numbers


class Law(NamedTuple):
    """Pairs are (between blocks, inside blocks). Strengths have mean 0 and variance 1 overall."""

    noise_variance: float = 1.0
    mean: tuple[float, float] = (0.0, 0.0)
    spread: tuple[float, float] = (0.0, 0.0)  # the variance of the blocks' means
    evidence: float = 0.0  # the log odds against strengths that ignore the blocks


@routine
def strength_evidence(ties: Any, total: Any, noise: float, mean: Any, spread: Any) -> Any:
    """The part that depends on the blocks, for ties whose strengths add up to `total`.

    Compiled loops call it on numbers, and `fit_law` on arrays.
    """
    excess, widened = total - ties * mean, 1 + ties * spread / noise
    explained = excess**2 * spread / (noise * widened) + mean * (total + excess)
    return 0.5 * (explained / noise - np.log(widened))


def fit_law(ties: Floats, totals: Floats, directed: bool) -> Law:
    """From the ties, and the sums of their strengths, by ordered pair of blocks."""
    groups = [
        (count[count > 1e-3], total[count > 1e-3])
        for count, total in zip(by_prior(ties, directed), by_prior(totals, directed), strict=True)
    ]
    count, total = (np.concatenate(column) for column in zip(*groups, strict=True))
    n, freedom = count.sum(), count.sum() - np.minimum(count, 1).sum()
    unexplained = n - (total**2 / np.maximum(count, 1)).sum()
    noise = float(np.clip((unexplained + 1) / (freedom + 1), _LEAST_NOISE, 1))
    means, spreads = [], []
    evidence = 0.5 * n * (1 - 1 / noise - math.log(noise)) - _COST_OF_THE_LAW
    for count, total in groups:
        shrunk = noise + _SPREADS[:, None] * count
        mean = (total / shrunk).sum(axis=1) / ((count / shrunk).sum(axis=1) + 1e-9)
        by_entry = strength_evidence(count, total, noise, mean[:, None], _SPREADS[:, None])
        values = by_entry.sum(axis=1)
        best = values.argmax()
        means.append(float(mean[best]))
        spreads.append(float(_SPREADS[best]))
        evidence += values[best]
    return Law(noise, (means[0], means[1]), (spreads[0], spreads[1]), float(evidence))


def node_scores(
    links: Matrix, strengths: Matrix, tau: Floats, means: Floats, law: Law, directed: bool
) -> Floats:
    """The log likelihood of each node's strengths in each block, given its partners' blocks."""
    views = [(links, strengths, means.T)]
    if directed:
        views.append((links.T, strengths.T, means))
    scores = np.zeros(tau.shape, np.float32)
    for tied, strong, table in views:
        table = table.astype(np.float32)
        scores += (strong @ tau) @ table - (tied @ tau) @ (table**2 / 2)
    return np.asarray(scores / law.noise_variance)


def posterior_means(ties: Floats, totals: Floats, law: Law, directed: bool) -> Floats:
    """The mean strength by pair of blocks."""
    inside = np.eye(len(ties), dtype=int)
    mean, spread = np.array(law.mean)[inside], np.array(law.spread)[inside]
    if not directed:
        spread = spread / (1 + inside)  # the table counts a tie inside a block twice
    shift = (totals - ties * mean) * spread / (law.noise_variance + ties * spread)
    return np.asarray(mean + shift)


def by_blocks(matrix: Matrix, tau: Floats) -> Floats:
    """A matrix of pairs, added up by ordered pair of blocks."""
    return np.asarray(tau.T @ sparse.multiply(matrix, tau), float)
