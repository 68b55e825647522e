"""Extremely randomised trees on coded columns, for what columns do together.

A leaf holds the sum of its `gradients` over the sum of its `hessians`. That is a Newton step on a
log-likelihood, and a plain mean where the gradients are targets and the hessians are ones.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from halfseen.core.arrays import Floats, Singles
from halfseen.core.parallel import over_ranges
from halfseen.learning.trees.random_splits import MIN_LEAF, Codes, Nodes, add_tree, grow_tree

_TREES = 64
_BAG_SHARE = 0.7  # the other rows give each tree's held-out predictions
_MAX_BAG = 8000  # bounds the time of a fit; many trees still see most rows
_CUTS = 4  # tried in each column at each node, as far as the lanes go
_USUAL_LANES = 128  # cuts tried at a node, unless the table is very wide
_VECTOR = 32  # lanes come in multiples of the widest vector of 16-bit codes


@dataclass(frozen=True)
class ExtraTrees:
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


def fit_extra_trees(
    codes: Codes,
    ordered: NDArray[np.bool_],
    gradients: Floats,
    hessians: Floats,
    rng: np.random.Generator,
) -> ExtraTrees:
    """`codes` is columns x rows, and `ordered` marks the columns whose codes are numbers."""
    size = len(gradients)
    bag = max(1, min(int(_BAG_SHARE * size), _MAX_BAG))
    width = len(codes)
    lanes = min(_CUTS * width, max(_USUAL_LANES, 2 * width**0.5 * _CUTS))
    lanes = _VECTOR * int(np.ceil(lanes / _VECTOR))
    # Shuffled, and repeated as far as needed for a run of lanes to start at any column.
    columns = np.resize(rng.permutation(width), width + lanes - 1)
    by_row, ordered = np.ascontiguousarray(codes[columns].T), ordered[columns]
    nodes = np.zeros((_TREES, 2 * (bag // MIN_LEAF) + 1, 4), np.int32)
    values = np.zeros(nodes.shape[:2], np.float32)
    derivatives = (np.array([gradients, hessians]) / hessians.mean()).astype(np.float32)
    seeds = rng.integers(2**32, size=_TREES)

    def grow(start: int, stop: int) -> Floats:
        tally = np.zeros((2, size))
        for tree in range(start, stop):
            order = np.random.default_rng(seeds[tree]).permutation(size).astype(np.uint32)
            rows = np.sort(order[:bag])
            grown = nodes[tree], values[tree]
            grow_tree(
                codes, by_row, columns, ordered, derivatives, rows, lanes, seeds[tree], *grown
            )
            tally[1, order[bag:]] += 1
            add_tree(*grown, codes, order[bag:], tally[0])
        return tally

    total, votes = np.sum(over_ranges(grow, _TREES, 8), axis=0)
    return ExtraTrees(nodes, values, total / np.maximum(votes, 1))
