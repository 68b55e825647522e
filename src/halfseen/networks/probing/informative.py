"""The pairs whose results would say most about the blocks."""

import math
from functools import partial

import numpy as np
from scipy.special import entr

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.blocks.model import BlockModel
from halfseen.networks.graph.base import Graph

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
# Each block beyond the ICL's choice costs a whole fit.
_MOST_EXTRA_BLOCKS = 6
# Past this many links a fit takes seconds, so fewer blocks are tried.
_LARGE = 100_000
_MOST_BLOCKS_IF_LARGE = 32


def working_model(graph: Graph, k: int | None, seed: int) -> BlockModel:
    """While labels are in doubt the ICL gives too few blocks, so the bound may add some."""
    sampling = "dyad" if graph.sampled is None else "node"
    quick_model = partial(BlockModel, sampling=sampling, restarts=0, random_state=seed)
    if k:
        model, flat = quick_model(k=k).fit(graph), quick_model(k=_sides(graph)).fit(graph)
        return model if model.bound_ > flat.bound_ else flat
    large = graph.n_links > _LARGE
    model = quick_model(k=(1, _MOST_BLOCKS_IF_LARGE) if large else None).fit(graph)
    for _ in range(1 if large else _MOST_EXTRA_BLOCKS):
        if model.k_ >= graph.n_nodes // 2:
            break
        wider = quick_model(k=model.k_ + 1, degree_corrected=model.degree_corrected_).fit(graph)
        if wider.bound_ <= model.bound_:
            break
        model = wider
    return model


def _sides(graph: Graph) -> int:
    return 2 if graph.bipartite else 1


def informative_pairs(model: BlockModel, count: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """`count` candidates, the most informative first; at random while no groups are in sight."""
    graph = model.graph_
    if model.k_ == _sides(graph):
        return at_random(graph, count, rng)
    i, j = at_random(graph, max(count, min(_CHOICES * count, _MOST_WEIGHED // model.k_)), rng)
    tau = (model.memberships_ + np.float32(1e-4)) ** _TEMPER
    tau /= tau.sum(axis=1, keepdims=True)
    entropy, spent = entr(tau).sum(axis=1), np.zeros(graph.n_nodes)
    gain_i, gain_j = _information(model, tau, i, j)
    # Two groups taken for one look settled and would get no test, so some go inside blocks anyway.
    together = (model.labels_[i] == model.labels_[j]) | graph.bipartite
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


def at_random(graph: Graph, count: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    i, j = graph.candidates.sample(min(1.0, (2 * count + 50) / graph.candidates.size), rng)
    order = rng.permutation(len(i))[:count]
    return i[order], j[order]


def _information(model: BlockModel, tau: Floats, i: Ints, j: Ints) -> tuple[Floats, Floats]:
    """The mutual information between each pair's result and the block of either end."""
    rates, scale = (
        model.observed_rates_.astype(np.float32),
        (model.weights_[0, i] * model.weights_[-1, j])[:, None],
    )
    gains = []
    for own, other, table in ((i, j, rates.T), (j, i, rates)):
        chance = (scale * (tau @ table)[other]).clip(0, 1 - 1e-6)
        mean = (tau[own] * chance).sum(axis=1)
        gains.append(
            entr(mean) + entr(1 - mean) - (tau[own] * (entr(chance) + entr(1 - chance))).sum(axis=1)
        )
    return gains[0].clip(0), gains[1].clip(0)
