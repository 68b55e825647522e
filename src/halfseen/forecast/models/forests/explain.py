"""Which inputs matter to a forest, and how: selection, importance and local effects."""

import warnings

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.forecast.aggregation.rules import pinball
from halfseen.forecast.models.forests.forest import Forest

_BORUTA_LEVEL = 0.01  # of the test that rejects a column, before Bonferroni's correction
_BORUTA_ROUNDS = 18  # a column with no hit is rejected by round 12, and one with a few by now
_BORUTA_TREES = 30
_BORUTA_ROWS = 60  # on which a round measures importance


def lasso_selection(inputs: Floats, target: Floats, count: int) -> Ints:
    """The columns that are active where the lasso's path first has `count` of them, or the most."""
    from sklearn.linear_model import lars_path

    deviations = inputs.std(axis=0)
    varying = np.flatnonzero(deviations > 1e-12 * np.abs(inputs).max(axis=0))
    if not len(varying) or not target.std():
        return np.arange(inputs.shape[1])
    standard = (inputs - inputs.mean(axis=0))[:, varying] / deviations[varying]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about columns that repeat others, which it drops
        path = lars_path(standard, (target - target.mean()) / target.std(), method="lasso")[2]
    sizes = np.minimum(np.count_nonzero(path, axis=0), count)
    return varying[path[:, sizes.argmax()] != 0] if sizes.any() else varying


def permutation_importance(
    forest: Forest, inputs: Floats, target: Floats, quantile: float, repeats: int
) -> Floats:
    """How much the mean pinball loss grows when each column is shuffled."""
    rng = np.random.default_rng(forest.seed)
    width = inputs.shape[1]
    copies = np.tile(inputs, (1 + width * repeats, 1, 1))
    for index, copy in enumerate(copies[1:]):
        copy[:, index // repeats] = rng.permutation(copy[:, index // repeats])
    forecasts = forest.predict(copies.reshape(-1, width), [quantile]).reshape(len(copies), -1)
    losses = pinball(target - forecasts, quantile).mean(axis=1)
    return np.asarray(losses[1:].reshape(width, repeats).mean(axis=1) - losses[0])


def as_shares(importances: Floats) -> Floats:
    """Scaled to add up to 100, as in A.4.3.2."""
    positive = importances.clip(0)
    return np.asarray(100 * positive / (positive.sum() or 1))


def boruta_selection(inputs: Floats, target: Floats, seed: int) -> Ints:
    """The columns that Boruta (Kursa and Rudnicki, 2010) keeps; all, if it would keep none.

    In each round a column scores a hit if it is more important than every shuffled copy. One
    with too few hits is dropped on the way, and one that is kept has hit in most rounds.
    """
    from scipy.stats import binom

    rng = np.random.default_rng(seed)
    width = inputs.shape[1]
    kept, hits = np.arange(width), np.zeros(width)
    for done in range(1, _BORUTA_ROUNDS + 1):
        both = np.hstack([inputs[:, kept], rng.permuted(inputs, axis=0)])
        forest = Forest(both, target, seed=int(rng.integers(2**32)), trees=_BORUTA_TREES)
        rows = rng.permutation(len(target))[:_BORUTA_ROWS]
        importance = permutation_importance(forest, both[rows], target[rows], 0.5, repeats=1)
        hits[kept] += importance[: len(kept)] > importance[len(kept) :].max()
        kept = kept[binom.cdf(hits[kept], done, 0.5) >= _BORUTA_LEVEL / width]
        if not len(kept):
            break
    kept = kept[hits[kept] > _BORUTA_ROUNDS / 2]
    return kept if len(kept) else np.arange(width)


def accumulated_local_effects(
    forest: Forest, inputs: Floats, column: int, quantile: float, bins: int
) -> tuple[Floats, Floats]:
    """Values of one column, and its effect there (Apley and Zhu, 2020), centred over the rows."""
    values = inputs[:, column]
    edges = np.unique(np.quantile(values, np.linspace(0, 1, bins + 1), method="inverted_cdf"))
    if len(edges) < 2:
        return edges, np.zeros(1)
    interval = np.searchsorted(edges, values).clip(1) - 1
    moved = np.vstack([inputs, inputs])
    moved[:, column] = edges[np.append(interval, interval + 1)]
    low, high = forest.predict(moved, [quantile]).reshape(2, -1)
    effects = np.append(0, np.cumsum(np.bincount(interval, high - low) / np.bincount(interval)))
    return edges, effects - np.interp(values, edges, effects).mean()
