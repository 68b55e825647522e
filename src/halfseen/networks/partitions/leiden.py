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
    sorted_by,
)

LARGE = 400_000  # entries of a network past which time matters more than the last few nats
_VISITS = 30  # to a node, on average. Moves end long before, unless there is nothing to find
_VISITS_IF_LARGE = 4
_ROUGH_VISITS = 2
_STALLED = 0.9  # subgroups for each node, at which a level is no smaller than the one below
_LOOSER = 0.8  # a subgroup may be this much sparser than its group, so that subgroups grow large
_FITS_IN_CACHE = 20_000  # nodes
_RUN = 64  # nodes visited in a row on a large network, so that their rows are read in order


def size_of(network: Network) -> int:
    """The entries that one visit to every node reads."""
    return len(network.links.other) + len(network.listed.other) // 2


def singletons(network: Network) -> Ints:
    return np.arange(network.n, dtype=np.int32)


def moved(network: Network, labels: Ints, prices: Prices, rng: np.random.Generator) -> Ints:
    """The labels once no node gains by moving."""
    return _moved(network, labels, prices, _order(network, labels, rng))[0]


def leiden(
    network: Network, labels: Ints, prices: Prices, rng: np.random.Generator, visits: int = 0
) -> Ints:
    """Move the nodes, then subgroups of them, then subgroups of those, and so on."""
    labels, inside = _moved(network, labels, prices, _order(network, labels, rng), visits)
    if labels.max() + 1 == network.n:
        return labels
    parts = _subgroups(network, labels, inside, prices, rng)
    return moved_together(network, labels, parts, prices, rng)


def by_modularity(network: Network, rng: np.random.Generator) -> Ints:
    labels = singletons(network)
    for _ in range(2 if size_of(network) <= LARGE else 1):
        labels = leiden(network, labels, Prices(1.0), rng)
    return labels


def roughly_by_modularity(network: Network, within: Ints) -> Ints:
    """Louvain's method, in haste, on a network with no link between the groups `within`."""
    labels = _moved(network, singletons(network), Prices(1.0), sorted_by(within), _ROUGH_VISITS)[0]
    if labels.max() + 1 > _STALLED * network.n:
        return labels
    above = aggregated(network, labels)
    return roughly_by_modularity(above, of_parts(within, labels))[labels]


def moved_together(
    network: Network, labels: Ints, parts: Ints, prices: Prices, rng: np.random.Generator
) -> Ints:
    """The labels after a pass in which the nodes of each part, all of one group, move as one."""
    return leiden(aggregated(network, parts), of_parts(labels, parts), prices, rng)[parts]


def of_parts(labels: Ints, parts: Ints) -> Ints:
    """The group of each part."""
    of_part = np.empty(parts.max() + 1, np.int32)
    of_part[parts] = labels
    return of_part


def _moved(
    network: Network, labels: Ints, prices: Prices, order: Ints, visits: int = 0
) -> tuple[Ints, Floats]:
    """The new labels; and, unless the prices are modularity's, what is inside each group.

    `visits` limits the visits to the average node; 0 stands for the usual limit.
    """
    stage("Finding communities")
    labels, pull = labels.copy(), network.mass @ network.coupling
    # Modularity has no use for the links inside groups, so they are not counted for it.
    unused = None if prices.shape else np.zeros(network.n)
    mass, inside = group_totals(network, labels, network.n, unused)
    visits = visits or (_VISITS_IF_LARGE if size_of(network) > LARGE else _VISITS)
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
    pull, order = network.mass @ network.coupling, _order(network, labels, rng)
    parts = renumbered(subgroups(network, pull, labels, bar, per_bonus, order))
    return labels if parts.max() + 1 > _STALLED * network.n else parts


def _order(network: Network, labels: Ints, rng: np.random.Generator) -> Ints:
    """In which to visit the nodes: at random, or in a way that keeps a large network in cache."""
    if network.n <= _FITS_IN_CACHE or size_of(network) <= LARGE:
        return rng.permutation(network.n).astype(np.int32)
    runs = (_RUN * rng.permutation(-(-network.n // _RUN))[:, None] + np.arange(_RUN)).ravel()
    order = runs[runs < network.n].astype(np.int32)
    return order if labels.max() > network.n // 4 else order[sorted_by(labels[order])]
