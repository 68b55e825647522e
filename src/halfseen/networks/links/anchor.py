"""A last correction of the probabilities' level.

The stack learns on folds, which have fewer links than the whole network, so its features read a
little differently there. A weighted sample of the candidates shows by how much.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.networks.links import sampling
from halfseen.networks.links.features import Features

_FEWEST, _MOST = 5_000, 30_000
_LARGEST_SHIFT = 1.0


class Anchor(NamedTuple):
    i: Ints
    j: Ints
    weight: Floats
    columns: Floats  # from the whole network

    @classmethod
    def draw(cls, features: Features, cold: Mask, seed: int) -> "Anchor":
        view, n = features.view, len(cold)
        i, j, rates = sampling.draw(
            view.graph.adjacency,
            view.net.cap,
            view.graph.candidates,
            np.clip(features.graph.n_links, _FEWEST, _MOST),
            np.random.default_rng([seed, 3]),
            lambda i, j: ~cold[i % n] & ~cold[j % n] & (i % n != j % n),
        )
        table = features.table(i, j - features.shift)
        weight = 1 / rates.chance(table.degree_product, table.paths)
        return cls(i, j - features.shift, weight, table.columns)

    def shift(self, chance: Callable[[Floats], Floats], log_odds: Floats, links: float) -> float:
        """What to add to the sample's log odds for the candidates to hold this many links."""
        if not len(log_odds):
            return 0.0
        shifts = np.linspace(-_LARGEST_SHIFT, _LARGEST_SHIFT, 9)
        totals = chance(log_odds + shifts[:, None]) @ self.weight
        return float(np.interp(np.log(links), np.log(totals), shifts))
