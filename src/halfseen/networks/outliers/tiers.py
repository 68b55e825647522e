"""Groups that degree correction hides: a core in its periphery, or senders among receivers."""

from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints, renumbered
from halfseen.networks.graph.base import Graph

_FEWEST = 5  # nodes in a tier
_CLEAR = 2.5  # times the tiers' summed spreads; a normal's two halves are 1.3 apart
_LEAST_VARIANCE = 0.01  # among a node's partners; a single partner would otherwise show none


class Trait(NamedTuple):
    """Something that may part a block's nodes. Those with a link are listed, the lowest first."""

    nodes: Ints
    values: Floats
    noise: Floats  # the spread that chance alone gives each value


def traits_of(graph: Graph, weight: Floats) -> list[Trait]:
    """The direction of the nodes' links, their degrees, and their partners' degrees."""
    # On the scale of roots, chance alone gives any degree a spread of a half.
    roots = np.sqrt(weight.astype(float) * graph.adjacency.nnz / graph.n_nodes)
    size, linked = np.linalg.norm(roots, axis=0), np.flatnonzero(graph.degrees)
    count = np.maximum(graph.degrees, 1)
    mean, square = (graph.neighbours @ np.log1p(size) ** power / count for power in (1, 2))

    def trait(values: Floats, noise: Floats) -> Trait:
        nodes = linked[np.argsort(values[linked])]
        return Trait(nodes, values[nodes], noise[nodes])

    way = [trait(np.arctan2(roots[0], roots[1]), 0.5 / (size + 1e-9))] if graph.directed else []
    partners = trait(mean, np.sqrt((square - mean**2 + _LEAST_VARIANCE) / count))
    return [*way, trait(size, np.full(len(size), 0.5)), partners]


def in_tiers(labels: Ints, traits: list[Trait]) -> Ints:
    """The labels, with a block cut in two wherever a clear gap in a trait parts its nodes."""
    for trait in traits:
        upper = trait.nodes[_in_upper_tier(labels[trait.nodes], trait)]
        labels = 2 * labels
        labels[upper] += 1
        labels = renumbered(labels)
    return labels


def _in_upper_tier(labels: Ints, trait: Trait) -> Ints:
    """Places in the trait's list."""
    order = np.argsort(labels.astype(np.int16), kind="stable")  # short keys are sorted by radix
    sizes = np.bincount(labels)
    sizes = sizes[sizes > 0]
    first, block = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    values = trait.values[order]
    values -= (np.add.reduceat(values, first) / sizes)[block]

    # 2-means, exactly: what each block's squared error falls by if it is cut after each node.
    below = np.arange(1, len(values) + 1) - first[block]
    fall = np.cumsum(values) ** 2 / (below * np.maximum(sizes[block] - below, 1))
    is_best = fall == np.maximum.reduceat(fall, first)[block]
    upper = below > np.minimum.reduceat(np.where(is_best, below, len(values)), first)[block]

    tier = 2 * block + upper
    count = np.bincount(tier, minlength=2 * len(sizes)).reshape(-1, 2)
    mean, square, noise = (
        np.bincount(tier, each, count.size).reshape(-1, 2) / np.maximum(count, 1)
        for each in (values, values**2, trait.noise[order])
    )
    spread = np.sqrt(np.maximum(square - mean**2, noise**2)).sum(axis=1)
    clear = (count.min(axis=1) >= _FEWEST) & (mean[:, 1] - mean[:, 0] > _CLEAR * spread)
    return np.asarray(order[upper & clear[block]])
