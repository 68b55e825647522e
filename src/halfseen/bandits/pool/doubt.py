"""How far the picker's estimates may be from the truth, in the outcome's own units."""

from dataclasses import dataclass

import numpy as np

from halfseen.bandits.pool.additive import Additive, inverse_root
from halfseen.bandits.pool.levels import Features
from halfseen.core.arrays import Floats, Ints, Singles


@dataclass(frozen=True)
class Doubt:
    """`slopes` is how much each row's expected outcome moves with its score."""

    additive: Additive
    features: Features
    slopes: Floats

    def of_sum(self, rows: Ints) -> float:
        """The standard deviation of the sum of these rows' outcomes, by luck and by error."""
        additive, slopes = self.additive, self.slopes[rows]
        luck = slopes.sum() if additive.binary else additive.noise * slopes @ slopes
        return float(np.sqrt(luck + additive.variance_of_sum(self.features.of(rows), slopes)))

    def draws(self, rows: Ints, count: int, rng: np.random.Generator) -> Singles:
        """Posterior draws of the error of these rows' estimates, one draw a row of the result."""
        root = inverse_root(self.additive.precision)
        tables = self.additive.tables(root @ rng.normal(size=(len(root), count)))
        scores = self.additive.project(self.features.of(rows), tables)
        return np.asarray(scores.T * self.slopes[rows], np.float32, order="C")
