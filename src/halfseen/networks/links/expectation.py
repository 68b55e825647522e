"""How many links to expect among some pairs, with a range."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.graph.base import Graph

COVERAGE = 0.9
# The standard deviation of an error that all the log odds share, as measured on real networks.
_LEVEL_ERROR = 0.15
_LEVEL_ERROR_BY_LINKS = 8.0  # over the root of their number, since few links teach little
_LEVEL_ERROR_OVER_TIME = 0.45  # nobody knows how busy the next stretch will be
_NODE_ERROR = 1.0
_DRAWS = 4000
_MOST_BINS = 500  # of pairs with like probabilities


class Expectation(NamedTuple):
    links: float
    low: int
    high: int

    @classmethod
    def of(cls, graph: Graph, i: Ints, j: Ints, probability: Floats) -> "Expectation":
        """The range allows for chance, and for the probabilities' being too high or too low."""
        if not len(probability):
            return cls(0.0, 0, 0)
        error = np.hypot(_LEVEL_ERROR, _LEVEL_ERROR_BY_LINKS / np.sqrt(graph.n_links))
        # The pairs of one node err together, so a list that rests on few nodes is less certain.
        shares = np.bincount(np.append(i, j)) / len(i)
        error = np.hypot(error, _NODE_ERROR * np.sqrt(shares @ shares))
        if graph.events is not None:
            error = np.hypot(error, _LEVEL_ERROR_OVER_TIME)
        rng, total = np.random.default_rng(0), float(probability.sum())
        shifts = error * rng.standard_normal(_DRAWS)
        some = np.sort(probability)
        if len(some) > _MOST_BINS:
            some = np.array([part.mean() for part in np.array_split(some, _MOST_BINS)])
        sizes = np.array([len(part) for part in np.array_split(probability, len(some))])
        chances = expit(logit(some.clip(1e-12, 1 - 1e-6)) + shifts[:, None])
        counts = rng.binomial(sizes, chances).sum(axis=1)
        low, high = np.quantile(counts, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2], method="nearest")
        return cls(total, int(min(low, total)), int(max(high, round(total))))
