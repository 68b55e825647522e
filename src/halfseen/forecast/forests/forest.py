"""Quantile regression forests (Meinshausen, 2006)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError
from halfseen.core.estimator import Estimator
from halfseen.core.parallel import over_ranges
from halfseen.learning.trees.best_splits import BINS, Bins, grow, summarise

MAX_TREE_ROWS = 400_000_000
_LEAVES_AT_ONCE = 20_000_000
_ROWS_A_TASK = 100_000


@dataclass(kw_only=True, eq=False)
class QuantileForest(Estimator):
    """A random forest that gives any quantile. The defaults are ranger's.

    `fit` only sorts the data: each `predict` grows the branches that its rows reach, so ask for
    many rows at once.
    """

    n_estimators: int = 500
    max_features: int | None = None  # tried at each split; by default the root of their number
    min_node_size: int = 5  # a node with no more rows than this is a leaf
    random_state: int = 0

    def fit(self, inputs: ArrayLike, target: ArrayLike) -> Self:
        for name, value in self.get_params().items():
            if value is not None and (not isinstance(value, int | np.integer) or value < 0):
                raise InputError(f"{name} must be a whole number from 0, not {value!r}.")
        values, outcomes = _matrix(inputs), np.asarray(target, float)
        if outcomes.shape != (len(values),) or not len(values) or not np.isfinite(outcomes).all():
            raise InputError("A forest needs at least one row, and a number as each row's target.")
        if not 0 < self.n_estimators * len(values) <= MAX_TREE_ROWS:
            raise InputError(f"Trees times rows must be between 1 and {MAX_TREE_ROWS:,}.")
        order = np.argsort(outcomes, kind="stable")
        self.target_, values = outcomes[order], values[order]
        self.edges_ = [_edges(column) for column in np.sort(values.T, axis=1)]
        self.bins_ = self._binned(values)
        return self

    def predict(self, inputs: ArrayLike, quantiles: Sequence[float] | None = None) -> Floats:
        """Each row's mean or, with `quantiles`, a column for each."""
        self._require_fitted()
        values, levels = _matrix(inputs), np.array([] if quantiles is None else quantiles, float)
        if values.shape[1] != len(self.edges_):
            raise InputError(f"The forest has {len(self.edges_)} inputs, not {values.shape[1]}.")
        if levels.ndim != 1 or not ((levels > 0) & (levels < 1)).all():
            raise InputError("Quantiles must be a list of numbers between 0 and 1.")
        out = np.empty((len(values), len(levels) + 1))
        at_once = max(_LEAVES_AT_ONCE // self.n_estimators, 1)
        for start in range(0, len(values), at_once):
            chunk = slice(start, start + at_once)
            self._answer(self._binned(values[chunk]), np.sort(levels), out[chunk])
        return out[:, 0] if quantiles is None else out[:, 1 + levels.argsort().argsort()]

    def _binned(self, values: Floats) -> Bins:
        pairs = zip(self.edges_, values.T, strict=True)
        return np.array([edges.searchsorted(column) for edges, column in pairs], np.uint8)

    def _answer(self, queries: Bins, levels: Floats, out: Floats) -> None:
        (width, size), trees = self.bins_.shape, self.n_estimators
        tried = int(np.clip(self.max_features or np.sqrt(width), 1, width))
        keys = np.random.SeedSequence(self.random_state).generate_state(trees, np.uint64)
        draws, order = np.zeros((trees, size), np.uint8), np.empty((trees, size), np.int32)
        leaves = np.empty((trees, len(out), 2), np.int32)

        def grow_some(start: int, stop: int) -> None:
            some = slice(start, stop)
            parts = np.asarray(keys[some], np.uint64), draws[some], order[some], leaves[some]
            grow(self.bins_, self.target_, queries, tried, self.min_node_size, *parts)

        def summarise_some(start: int, stop: int) -> None:
            summarise(self.target_, draws, order, leaves, levels, start, out[start:stop])

        over_ranges(grow_some, trees, max(_ROWS_A_TASK // size, 1))
        over_ranges(summarise_some, len(out), 256)


def _matrix(inputs: ArrayLike) -> Floats:
    values = np.asarray(inputs, float)
    if values.ndim != 2 or not values.shape[1] or not np.isfinite(values).all():
        raise InputError("A forest's inputs must be rows by columns of numbers, with no gaps.")
    return values


def _edges(ordered: Floats) -> Floats:
    """Midpoints between neighbouring values: all of them, or as many as there are bins."""
    steps = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(steps) >= BINS:
        steps = steps[np.arange(1, BINS) * len(steps) // BINS]
    return np.asarray((ordered[steps] + ordered[steps + 1]) / 2)
