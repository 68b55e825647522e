"""An additive model, corrected by two forests as far as they earn it."""

from dataclasses import dataclass, replace

import numpy as np

from halfseen.bandits.pool.models.additive import Additive, fit_additive
from halfseen.bandits.pool.models.levels import Codes, Features
from halfseen.core.arrays import Floats, Ints
from halfseen.learning.trees.extra_trees import ExtraTrees, fit_extra_trees

MAX_TRAINING_ROWS = 100_000
_MIN_HOPEFUL = 50_000  # rows that meet every tree
_FEW_TREES = 8  # enough to tell which rows have hope
_LEAST_SHARE = 0.2  # of the additive model's chance: the forests can't rule a row out
# The forests' weights before any evidence, and how many outcomes that opinion is worth.
_USUAL_WEIGHTS = np.array([0.7, 0.3])
_PRIOR_SAMPLE_SIZE = 10.0


@dataclass(frozen=True)
class Model:
    """One forest learns what the additive model got wrong; the other learns the target afresh."""

    additive: Additive
    forests: tuple[ExtraTrees, ExtraTrees] | None
    weights: Floats
    held_out: Floats  # each training row's expected target, had it been left out

    def predict(self, codes: Codes, batch: int) -> Floats:
        """Each row's expected target.

        Among very many rows, those with no hope of entering the batch meet only a few trees.
        """
        hopeful = max(_MIN_HOPEFUL, 20 * batch)
        if self.forests is None or codes.shape[1] < 2 * hopeful:
            return self._predict(codes, None)
        means = self._predict(codes, _FEW_TREES)
        best = np.sort(np.argpartition(-means, hopeful)[:hopeful])
        means[best] = self._predict(np.take(codes, best, axis=1), None)
        return means

    def _predict(self, codes: Codes, trees: int | None) -> Floats:
        scores = self.additive.scores(codes)
        if self.forests is None:
            return self.additive.mean(scores)
        correction, afresh = (
            forest.predict(codes, trees) if weight else scores
            for forest, weight in zip(self.forests, self.weights, strict=True)
        )
        return _combined(self.additive, self.weights, scores, correction, afresh)


def fit_model(
    features: Features, rows: Ints, target: Floats, binary: bool, rng: np.random.Generator
) -> Model:
    """Learn `target` (0 or 1 if `binary`, else standardised) from the features of `rows`."""
    if len(rows) > MAX_TRAINING_ROWS and len(features.columns) > 1:
        kept = np.sort(rng.choice(len(rows), MAX_TRAINING_ROWS, replace=False))
        model = fit_model(features, rows[kept], target[kept], binary, rng)
        held_out = model.predict(features.of(rows), 1)
        held_out[kept] = model.held_out
        return replace(model, held_out=held_out)
    codes = features.of(rows)
    additive = fit_additive(features, codes, target, binary)
    expected = additive.mean(additive.held_out)
    if len(codes) == 1:
        return Model(additive, None, np.zeros(2), expected)
    ordered = np.array([column.values is not None for column in features.columns])
    errors, ones = target - expected, np.ones(len(rows))
    variance = expected * (1 - expected) + 1e-4 if binary else ones
    corrector = fit_extra_trees(codes, ordered, errors, variance, rng)
    rival = fit_extra_trees(codes, ordered, target, ones, rng)
    offers = [additive.mean(additive.held_out + corrector.held_out), rival.held_out]
    scale = np.sqrt(variance + 0.3 * variance.mean())
    weights = _stack((np.array(offers) - expected) / scale, errors / scale)
    held_out = _combined(additive, weights, additive.held_out, corrector.held_out, rival.held_out)
    return Model(additive, (corrector, rival), weights, held_out)


def _combined(
    additive: Additive, weights: Floats, scores: Floats, correction: Floats, afresh: Floats
) -> Floats:
    plain = additive.mean(scores)
    mean = plain + weights[0] * (additive.mean(scores + correction) - plain)
    mean += weights[1] * (afresh - plain)
    if additive.binary:
        mean = mean.clip(_LEAST_SHARE * plain, 1 - _LEAST_SHARE * (1 - plain))
    return np.asarray(mean)


def _stack(changes: Floats, errors: Floats) -> Floats:
    """Ridge regression of held-out errors on the changes that the forests propose."""
    ridge = _PRIOR_SAMPLE_SIZE * np.mean(errors**2) + 1e-12
    gram = changes @ changes.T + ridge * np.eye(2)
    moments = changes @ errors + ridge * _USUAL_WEIGHTS
    weights = _USUAL_WEIGHTS.copy()
    for index in [0, 1] * 20:  # coordinate descent keeps each weight within its bounds
        step = (moments[index] - gram[index] @ weights) / gram[index, index]
        weights[index] = np.clip(weights[index] + step, 0, 1)
    return weights
