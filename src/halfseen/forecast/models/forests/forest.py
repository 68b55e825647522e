"""Quantile regression forests (Meinshausen, 2006)."""

from collections.abc import Sequence

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError
from halfseen.core.parallel import over_ranges
from halfseen.learning.trees.best_splits import BINS, Bins, grow, summarise

MAX_TREE_ROWS = 400_000_000
_LEAVES_AT_ONCE = 20_000_000
_ROWS_A_TASK = 100_000


class Forest:
    """Making one only sorts the data: each `predict` grows the branches that its rows reach."""

    def __init__(
        self,
        inputs: Floats,
        target: Floats,
        *,
        seed: int,
        trees: int = 500,
        max_features: int | None = None,
        min_node_size: int = 5,
    ) -> None:
        if not 0 < trees * len(inputs) <= MAX_TREE_ROWS:
            raise InputError(f"Trees times rows must be between 1 and {MAX_TREE_ROWS:,}.")
        self.seed, self.trees = seed, trees
        self.max_features, self.min_node_size = max_features, min_node_size
        order = np.argsort(target, kind="stable")
        self.target, inputs = np.asarray(target[order], float), inputs[order]
        self.edges = [_edges(column) for column in np.sort(inputs.T, axis=1)]
        self.bins = self._binned(inputs)

    def predict(self, inputs: Floats, quantiles: Sequence[float] | None = None) -> Floats:
        """Each row's mean or, with `quantiles`, a column for each."""
        levels = np.array([] if quantiles is None else quantiles, float)
        if levels.ndim != 1 or not ((levels > 0) & (levels < 1)).all():
            raise InputError("Quantiles must be a list of numbers between 0 and 1.")
        out = np.empty((len(inputs), len(levels) + 1))
        at_once = max(_LEAVES_AT_ONCE // self.trees, 1)
        for start in range(0, len(inputs), at_once):
            chunk = slice(start, start + at_once)
            self._answer(self._binned(inputs[chunk]), np.sort(levels), out[chunk])
        return out[:, 0] if quantiles is None else out[:, 1 + levels.argsort().argsort()]

    def _binned(self, values: Floats) -> Bins:
        pairs = zip(self.edges, values.T, strict=True)
        return np.array([edges.searchsorted(column) for edges, column in pairs], np.uint8)

    def _answer(self, queries: Bins, levels: Floats, out: Floats) -> None:
        (width, size), trees = self.bins.shape, self.trees
        tried = int(np.clip(self.max_features or np.sqrt(width), 1, width))
        keys = np.random.SeedSequence(self.seed).generate_state(trees, np.uint64)
        draws, order = np.zeros((trees, size), np.uint8), np.empty((trees, size), np.int32)
        leaves = np.empty((trees, len(out), 2), np.int32)

        def grow_some(start: int, stop: int) -> None:
            some = slice(start, stop)
            parts = np.asarray(keys[some], np.uint64), draws[some], order[some], leaves[some]
            grow(self.bins, self.target, queries, tried, self.min_node_size, *parts)

        def summarise_some(start: int, stop: int) -> None:
            summarise(self.target, draws, order, leaves, levels, start, out[start:stop])

        over_ranges(grow_some, trees, max(_ROWS_A_TASK // size, 1))
        over_ranges(summarise_some, len(out), 256)


def _edges(ordered: Floats) -> Floats:
    """Midpoints between neighbouring values: all of them, or as many as there are bins."""
    steps = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(steps) >= BINS:
        steps = steps[np.arange(1, BINS) * len(steps) // BINS]
    return np.asarray((ordered[steps] + ordered[steps + 1]) / 2)
