"""One pass of the Leiden method (Traag, Waltman and van Eck, 2019), for any prices."""

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.notes import stage
from halfseen.networks.partitions.moves import NO_EXPOSURE, Prices, move_nodes, subgroups
from halfseen.networks.partitions.network import (
    EXPOSURE,
    LINKS,
    NODES,
    Network,
    aggregated,
    group_totals,
    renumbered,
)

LARGE = 400_000  # entries of a network past which time matters more than the last few nats
_VISITS = 30  # to a node, on average. Moves end long before, unless there is nothing to find
_VISITS_IF_LARGE = 4
_ROUGH_VISITS = 2
_STALLED = 0.9  # subgroups for each node, at which a level is no smaller than the one below
_LOOSER = 0.8  # a subgroup may be this much sparser than its group, so that subgroups grow large
_RUN = 64  # nodes visited in a row on a large network, so that their rows are read in order


def size_of(network: Network) -> int:
    """The entries that one visit to every node reads."""
    return len(network.links.other) + len(network.listed.other) // 2


def singletons(network: Network) -> Ints:
    return np.arange(network.n, dtype=np.int32)


def moved(
    network: Network, labels: Ints, prices: Prices, rng: np.random.Generator, visits: int = 0
) -> Ints:
    """The labels once no node gains by moving, or after so many visits to each on average."""
    return _moved(network, labels, prices, rng, visits)[0]


def leiden(network: Network, labels: Ints, prices: Prices, rng: np.random.Generator) -> Ints:
    """Move the nodes, then subgroups of them, then subgroups of those, and so on."""
    labels, inside = _moved(network, labels, prices, rng, 0)
    if labels.max() + 1 == network.n:
        return labels
    parts = _subgroups(network, labels, inside, prices, rng)
    return moved_together(network, labels, parts, prices, rng)


def by_modularity(network: Network, rng: np.random.Generator) -> Ints:
    labels = singletons(network)
    for _ in range(2 if size_of(network) <= LARGE else 1):
        labels = leiden(network, labels, Prices(1.0), rng)
    return labels


def louvain(network: Network, labels: Ints, prices: Prices, rng: np.random.Generator) -> Ints:
    """A rough pass: move the nodes briefly, then whole groups. It can't split a group."""
    labels = moved(network, labels, prices, rng, _ROUGH_VISITS)
    if labels.max() + 1 > _STALLED * network.n:
        return labels
    above = aggregated(network, labels)
    return louvain(above, singletons(above), prices, rng)[labels]


def moved_together(
    network: Network, labels: Ints, parts: Ints, prices: Prices, rng: np.random.Generator
) -> Ints:
    """The labels after a pass in which the nodes of each part, all of one group, move as one."""
    of_part = np.empty(parts.max() + 1, np.int32)
    of_part[parts] = labels
    return leiden(aggregated(network, parts), of_part, prices, rng)[parts]


def _moved(
    network: Network, labels: Ints, prices: Prices, rng: np.random.Generator, visits: int
) -> tuple[Ints, Floats]:
    """The new labels; and, unless the prices are modularity's, what is inside each group."""
    stage("Finding communities")
    labels, pull = labels.copy(), network.mass @ network.coupling
    # Modularity has no use for the links inside groups, so they are not counted for it.
    unused = None if prices.shape else np.zeros(network.n)
    mass, inside = group_totals(network, labels, network.n, unused)
    visits = visits or (_VISITS_IF_LARGE if size_of(network) > LARGE else _VISITS)
    order = _shuffled(network, rng)
    move_nodes(network, pull, labels, mass, inside, prices, order, visits * network.n)
    return renumbered(labels), inside[inside[:, NODES] > 0]


def _subgroups(
    network: Network, labels: Ints, inside: Floats, prices: Prices, rng: np.random.Generator
) -> Ints:
    k = int(labels.max()) + 1
    bar, per_bonus = np.full(k, prices.outside), 1.0
    if prices.shape:
        bar = _LOOSER * inside[:, LINKS] / (inside[:, EXPOSURE] + NO_EXPOSURE)
        per_bonus = 1 / np.log1p(k)  # a link inside a group is worth about log k nats
    pull, order = network.mass @ network.coupling, _shuffled(network, rng)
    parts = renumbered(subgroups(network, pull, labels, bar, per_bonus, order))
    return labels if parts.max() + 1 > _STALLED * network.n else parts


def _shuffled(network: Network, rng: np.random.Generator) -> Ints:
    run = _RUN if network.n > _RUN**2 and size_of(network) > LARGE else 1
    order = (run * rng.permutation(-(-network.n // run))[:, None] + np.arange(run)).ravel()
    return np.asarray(order[order < network.n], np.int32)
