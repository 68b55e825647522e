"""Extremely randomised trees on coded columns, for what columns do together.

A tree estimates the sum of `pulls` over the sum of `weights`, which is a plain mean for weights of
one and a Newton step for the slopes and curvatures of a likelihood.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from halfseen.bandits.pool.levels import Codes
from halfseen.bandits.pool.trees import MIN_LEAF, Nodes, add_tree, grow_tree
from halfseen.core.arrays import Floats, Singles
from halfseen.core.parallel import over_ranges

_TREES = 64
_BAG_SHARE = 0.7
_MAX_BAG = 8000
_CUTS = 4  # tried in each column at each node, as far as the lanes go
_USUAL_LANES = 128


@dataclass(frozen=True)
class Forest:
    """Fitted trees, and each training row's prediction by the trees that did not see it."""

    nodes: Nodes
    values: Singles
    held_out: Floats

    def predict(self, codes: Codes, trees: int | None = None) -> Floats:
        """The mean for each row of all the trees, or of the first few."""
        total = np.zeros(codes.shape[1])

        def fill(start: int, stop: int) -> None:
            for nodes, values in zip(self.nodes[:trees], self.values[:trees], strict=True):
                add_tree(nodes, values, codes, np.arange(start, stop, dtype=np.uint32), total)

        over_ranges(fill, len(total), 8192)
        return total / len(self.nodes[:trees])


def fit_forest(
    codes: Codes,
    ordered: NDArray[np.bool_],
    pulls: Floats,
    weights: Floats,
    rng: np.random.Generator,
) -> Forest:
    """Grow the trees. `ordered` marks the columns whose codes are numbers."""
    size = len(pulls)
    bag = max(1, min(int(_BAG_SHARE * size), _MAX_BAG))
    width = len(codes)
    lanes = min(_CUTS * width, max(_USUAL_LANES, 2 * width**0.5 * _CUTS))
    lanes = 32 * int(np.ceil(lanes / 32))  # whole vectors
    columns = np.resize(rng.permutation(width), width + lanes - 1)
    by_row, ordered = np.ascontiguousarray(codes[columns].T), ordered[columns]
    nodes = np.zeros((_TREES, 2 * (bag // MIN_LEAF) + 1, 4), np.int32)
    values = np.zeros(nodes.shape[:2], np.float32)
    sums = (np.array([pulls, weights]) / weights.mean()).astype(np.float32)
    seeds = rng.integers(2**32, size=_TREES)

    def grow(start: int, stop: int) -> Floats:
        tally = np.zeros((2, size))
        for tree in range(start, stop):
            order = np.random.default_rng(seeds[tree]).permutation(size).astype(np.uint32)
            rows = np.sort(order[:bag])
            grown = nodes[tree], values[tree]
            grow_tree(codes, by_row, columns, ordered, sums, rows, lanes, seeds[tree], *grown)
            tally[1, order[bag:]] += 1
            add_tree(*grown, codes, order[bag:], tally[0])
        return tally

    total, votes = np.sum(over_ranges(grow, _TREES, 8), axis=0)
    return Forest(nodes, values, total / np.maximum(votes, 1))
