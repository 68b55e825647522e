"""The picker's belief: an additive model, corrected by two forests as far as they earn it."""

from dataclasses import dataclass

import numpy as np

from halfseen.bandits.pool.additive import Additive, fit_additive
from halfseen.bandits.pool.levels import Codes, Features
from halfseen.core.arrays import Floats, Ints
from halfseen.learning.trees.extra_trees import ExtraTrees, fit_extra_trees

MAX_TRAINING_ROWS = 100_000
_MIN_HOPEFUL = 50_000
_FEW_TREES = 8
# The forests' weights before any evidence, and how many outcomes that opinion is worth.
_USUAL_WEIGHTS = np.array([0.7, 0.3])
_OPINION = 10.0


@dataclass(frozen=True)
class Model:
    """One forest learns what the additive model got wrong; the other learns the target afresh."""

    additive: Additive
    forests: tuple[ExtraTrees, ExtraTrees] | None
    weights: Floats

    def predict(self, codes: Codes, batch: int) -> tuple[Floats, Floats]:
        """Each row's expected target, and the same as a score on the additive model's scale.

        Among very many rows, those with no hope of entering the batch meet only a few trees.
        """
        hopeful = max(_MIN_HOPEFUL, 20 * batch)
        if self.forests is None or codes.shape[1] < 2 * hopeful:
            return self._predict(codes, None)
        means, scores = self._predict(codes, _FEW_TREES)
        best = np.sort(np.argpartition(-scores, hopeful)[:hopeful])
        means[best], scores[best] = self._predict(np.take(codes, best, axis=1), None)
        return means, scores

    def _predict(self, codes: Codes, trees: int | None) -> tuple[Floats, Floats]:
        scores = self.additive.scores(codes)
        plain = self.additive.mean(scores)
        if self.forests is None:
            return plain, scores
        corrector, rival = self.forests
        mean = plain.copy()
        if self.weights[0]:
            corrected = self.additive.mean(scores + corrector.predict(codes, trees))
            mean += self.weights[0] * (corrected - plain)
        if self.weights[1]:
            mean += self.weights[1] * (rival.predict(codes, trees) - plain)
        if not self.additive.binary:
            return mean, mean
        mean = np.clip(mean, 0.2 * plain + 1e-12, 1 - 0.2 * (1 - plain) - 1e-12)
        return mean, np.log(mean / (1 - mean))


def fit_model(
    features: Features, rows: Ints, target: Floats, binary: bool, rng: np.random.Generator
) -> Model:
    """Learn `target` (0 or 1 if `binary`, else standardised) from the features of `rows`."""
    if len(rows) > MAX_TRAINING_ROWS and len(features.columns) > 1:
        kept = np.sort(rng.choice(len(rows), MAX_TRAINING_ROWS, replace=False))
        rows, target = rows[kept], target[kept]
    codes = features.of(rows)
    additive = fit_additive(features, codes, target, binary)
    if len(codes) == 1:
        return Model(additive, None, np.zeros(2))
    ordered = np.array([column.values is not None for column in features.columns])
    expected = additive.mean(additive.held_out)
    errors, ones = target - expected, np.ones(len(rows))
    variance = expected * (1 - expected) + 1e-4 if binary else ones
    corrector = fit_extra_trees(codes, ordered, errors, variance, rng)
    rival = fit_extra_trees(codes, ordered, target, ones, rng)
    offers = [additive.mean(additive.held_out + corrector.held_out), rival.held_out]
    scale = np.sqrt(variance + 0.3 * variance.mean())
    weights = _stack((np.array(offers) - expected) / scale, errors / scale)
    return Model(additive, (corrector, rival), weights)


def _stack(changes: Floats, errors: Floats) -> Floats:
    """Ridge regression of held-out errors on the changes that the forests propose."""
    ridge = _OPINION * np.mean(errors**2) + 1e-12
    gram = changes @ changes.T + ridge * np.eye(2)
    moments = changes @ errors + ridge * _USUAL_WEIGHTS
    weights = _USUAL_WEIGHTS.copy()
    for index in [0, 1] * 20:  # coordinate descent keeps each weight within its bounds
        step = (moments[index] - gram[index] @ weights) / gram[index, index]
        weights[index] = np.clip(weights[index] + step, 0, 1)
    return weights
