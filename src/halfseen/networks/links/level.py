"""The common level of the probabilities, set so that they add up to what is expected.

The stack learns on parts of the network, so its features read a little differently on the whole.
On a grid they read quite differently: a hidden link leaves a hole, and the whole has none.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.links.features.table import Features
from halfseen.networks.proximity.neighbourhoods import Neighbourhoods
from halfseen.networks.proximity.non_links import plausible_pairs

_FEWEST_PAIRS = 5_000
_MOST_PAIRS = 30_000
_SECOND_SAMPLE = 60_000  # if the first leaves the sum in doubt
_GOOD_ENOUGH = 0.03  # the sum's relative standard error
_FULLEST = 0.8  # the highest mean probability that a level is sought for

Chance = Callable[[Floats], Floats]  # from log odds to probabilities


class Probe(NamedTuple):
    """A sample of the candidates. A pair of weight w stands for w like it."""

    i: Ints
    j: Ints
    weight: Floats

    @classmethod
    def draw(
        cls,
        graph: Graph,
        pairs: PairSet,
        left_out: Mask,
        seed: int,
        count: int = 0,
        near: Neighbourhoods | None = None,
    ) -> "Probe":
        count = count or int(np.clip(graph.n_links, _FEWEST_PAIRS, _MOST_PAIRS))
        rng = np.random.default_rng([seed, 3])
        i, j, weight = plausible_pairs(graph, pairs, count, rng, near)
        kept = ~left_out[i] & ~left_out[j]
        return cls(i[kept], j[kept], weight[kept])

    def shift(self, chance: Chance, log_odds: Floats, links: float, reach: float = 25) -> float:
        """What to add to the log odds for the candidates to hold this many links."""
        if not len(log_odds):
            return 0.0
        low, high, links = -reach, reach, min(links, _FULLEST * float(self.weight.sum()))
        while high - low > 1e-4:
            middle = (low + high) / 2
            if chance(log_odds + middle) @ self.weight < links:
                low = middle
            else:
                high = middle
        return (low + high) / 2

    def relative_error(self, probability: Floats) -> float:
        """The standard error of the weighted sum of these probabilities, as a share of it."""
        variance = probability**2 @ (self.weight * (self.weight - 1))
        return float(np.sqrt(max(float(variance), 0)) / (probability @ self.weight + 1e-300))


def shift_for_total(
    features: Features,
    pairs: PairSet,
    left_out: Mask,
    log_odds: Callable[[Ints, Ints], Floats],
    chance: Chance,
    links: float,
    seed: int,
) -> float:
    """What to add to the log odds for the pairs, less those of some nodes, to hold `links`."""
    for count in (0, _SECOND_SAMPLE):
        probe = Probe.draw(features.graph, pairs, left_out, seed, count, features.view)
        scores = log_odds(probe.i, probe.j)
        shift = probe.shift(chance, scores, links)
        if probe.relative_error(chance(scores + shift)) < _GOOD_ENOUGH:
            break
    return shift
