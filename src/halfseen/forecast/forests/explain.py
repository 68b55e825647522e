"""Which inputs matter to a forest, and how: lasso selection, importance and local effects."""

import warnings

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.forecast.aggregation.rules import pinball
from halfseen.forecast.forests.forest import QuantileForest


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
    forest: QuantileForest, inputs: Floats, target: Floats, quantile: float, repeats: int
) -> Floats:
    """How much the mean pinball loss grows when each column is shuffled."""
    rng = np.random.default_rng(forest.random_state)
    width = inputs.shape[1]
    copies = np.tile(inputs, (1 + width * repeats, 1, 1))
    for index, copy in enumerate(copies[1:]):
        copy[:, index // repeats] = rng.permutation(copy[:, index // repeats])
    forecasts = forest.predict(copies.reshape(-1, width), [quantile]).reshape(len(copies), -1)
    losses = pinball(target - forecasts, quantile).mean(axis=1)
    return np.asarray(losses[1:].reshape(width, repeats).mean(axis=1) - losses[0])


def accumulated_local_effects(
    forest: QuantileForest, inputs: Floats, column: int, quantile: float, bins: int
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
