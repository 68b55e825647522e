"""The pairs whose results would say most about the blocks."""

import math

import numpy as np
from scipy.special import entr

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.blocks.em import Fit
from halfseen.networks.graph.pairs import PairSet

# Pairs weighed for each one chosen.
_CHOICES = 30
# Pairs × blocks, which bounds the memory.
_MOST_WEIGHED = 50_000_000
# The batch is chosen in this many slices, each allowing for those before it.
_SLICES = 16
# How fast a node's next test loses worth, as its planned tests use up its entropy.
_DIMINISHING = 1.5
# The share of the batch that goes at random inside blocks.
_INSIDE = 0.2
# Variational memberships are too sure of themselves, and are raised to this power.
_TEMPER = 0.8


def informative_pairs(
    pairs: PairSet, fit: Fit, count: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """`count` of the pairs, the most informative first; at random while no groups are in sight."""
    if fit.is_flat:
        return at_random(pairs, count, rng)
    graph = fit.problem.graph
    i, j = at_random(pairs, max(count, min(_CHOICES * count, _MOST_WEIGHED // fit.k)), rng)
    tau = (fit.tau + np.float32(1e-4)) ** _TEMPER
    tau /= tau.sum(axis=1, keepdims=True)
    entropy, spent = entr(tau).sum(axis=1), np.zeros(graph.n_nodes)
    gain_i, gain_j = _information(fit, tau, i, j)
    # Two groups taken for one look settled and would get no test, so some go inside blocks anyway.
    together = (fit.labels[i] == fit.labels[j]) | graph.bipartite
    inside = np.flatnonzero(together)[: int(_INSIDE * count)]
    per_slice = math.ceil((count - len(inside)) / _SLICES)
    free, chosen = np.ones(len(i), bool), []
    free[inside] = False
    for _ in range(_SLICES):
        # A node's next test says less once the tests already chosen use up its entropy.
        left = np.exp(-_DIMINISHING * spent / entropy)
        worth = (gain_i * left[i] + gain_j * left[j]) * rng.uniform(0.7, 1, len(i))
        best = np.flatnonzero(free)[np.argsort(-worth[free], kind="stable")[:per_slice]]
        free[best] = False
        chosen.append(best)
        spent += np.bincount(i[best], gain_i[best], len(spent)) + np.bincount(
            j[best], gain_j[best], len(spent)
        )
    order = np.append(np.concatenate(chosen)[: count - len(inside)], inside)
    return i[order], j[order]


def at_random(pairs: PairSet, count: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    i, j = pairs.sample(min(1.0, (2 * count + 50) / pairs.size), rng)
    order = rng.permutation(len(i))[:count]
    return i[order], j[order]


def _information(fit: Fit, tau: Floats, i: Ints, j: Ints) -> tuple[Floats, Floats]:
    """The mutual information between each pair's result and the block of either end."""
    rates, weight = fit.rates.astype(np.float32), fit.problem.layout.weight
    scale = (weight[0, i] * weight[-1, j])[:, None]
    gains = []
    for own, other, table in ((i, j, rates.T), (j, i, rates)):
        chance = (scale * (tau @ table)[other]).clip(0, 1 - 1e-6)
        mean = (tau[own] * chance).sum(axis=1)
        gains.append(
            entr(mean) + entr(1 - mean) - (tau[own] * (entr(chance) + entr(1 - chance))).sum(axis=1)
        )
    return gains[0].clip(0), gains[1].clip(0)
