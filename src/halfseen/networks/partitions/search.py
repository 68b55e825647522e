"""The search for the partition with the best evidence."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from halfseen.core.arrays import Ints
from halfseen.core.parallel import run_tasks
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.ties import ties_of
from halfseen.networks.partitions import faint
from halfseen.networks.partitions.evidence import Partition
from halfseen.networks.partitions.leiden import (
    LARGE,
    by_modularity,
    leiden,
    moved,
    moved_together,
    singletons,
    size_of,
)
from halfseen.networks.partitions.moves import Prices
from halfseen.networks.partitions.network import (
    Network,
    network_of,
    no_rows,
)

_WORK = 120_000  # entries × starts, which is about half a second
_MOST_STARTS = 16  # crossing more of them finds nothing better
_PASSES = 8  # the most from one start
_SETTLED = 0.002  # of the evidence, gained by a pass
_SETTLED_IF_LARGE = 0.1  # the next pass would gain a tenth of that
_LINKS_PER_STRENGTH = 0.7  # before their law is known, weak ties count as no link, strong as two
_FORMED = 20  # nodes in the average group, above which those are groups and not fragments
_RARE = 0.02  # of the nodes in small groups. Chance knots hold under 1%
_FAINT = 0.1  # nats of evidence a node, below which modularity may have cut groups up by chance


def quick(graph: Graph, seed: int = 0) -> Ints:
    """Groups to colour and lay out any network by, the largest first, from one short search.

    They are modularity's, so that even a random network gets some. Nodes with no link share the
    last one.
    """
    if not graph.n_links:
        return np.zeros(graph.n_nodes, np.int32)
    network, kept = network_of(ties_of(graph))
    rng = np.random.default_rng(seed)
    found = by_modularity(_as_start(network), rng)
    labels = np.full(graph.n_nodes, found.max() + 1, np.int32)
    labels[kept] = largest_first(found)
    return labels


def largest_first(labels: Ints) -> Ints:
    """The same groups numbered by falling size, and by their first nodes if equal."""
    _, first, group, sizes = np.unique(labels, True, True, True)
    return np.asarray(np.argsort(np.lexsort((first, -sizes)))[group], np.int32)


def search(network: Network, seed: int, starts: int | None = None) -> list[Partition]:
    """The partition from each start, the best first; or one group, if none is more than chance."""
    if starts is None:
        starts = int(np.clip(_WORK // size_of(network), 1, _MOST_STARTS))
    found = run_tasks(partial(from_one_start, network, seed), range(starts), "Finding communities")
    best, *others = sorted((Partition(network, labels) for labels in found), key=_rank)[::-1]
    rng = np.random.default_rng([seed, starts])
    for other in others:
        best = _best_of([best, _crossed(best, other, rng)])
    if best.evidence < _FAINT * network.n and size_of(network) <= LARGE:
        coarser = faint.with_fewer_groups(network, by_modularity(_as_start(network), rng), rng)
        best = _best_of([best, *(_polished(Partition(network, each), rng) for each in coarser)])
    if best.is_real:
        return _without_knots([fit for fit in (best, *others) if fit.is_real], rng)
    labels = faint.by_held_out_links(_as_start(network), rng)
    return [Partition(network, np.zeros(network.n, np.int32) if labels is None else labels)]


def _without_knots(fits: list[Partition], rng: np.random.Generator) -> list[Partition]:
    """Where small groups are rare, each must pay the full price of its labels.

    The discount is for networks that are made of them. Elsewhere it only lets chance knots stand.
    """
    if not 0 < fits[0].share_in_small_groups < _RARE:
        return fits
    strict = [_polished(replace(fit, discount=0.0), rng) for fit in fits]
    return sorted((fit for fit in strict if fit.is_real), key=_rank, reverse=True) or fits


def _rank(partition: Partition) -> tuple[bool, float]:
    return partition.is_real, partition.score


def _best_of(partitions: Iterable[Partition]) -> Partition:
    return max(partitions, key=_rank)


def from_one_start(network: Network, seed: int, start: int) -> Ints:
    """The labels from one start, whether or not they are more than chance."""
    rng = np.random.default_rng([seed, start])
    # Weights may be noise, or may be all that tells the groups apart, so starts take turns.
    plain = network._replace(bonus=no_rows(network.n)) if start % 2 else _as_start(network)
    if small := size_of(network) <= LARGE:
        labels = by_modularity(plain, rng)
    else:
        first = Partition(network, moved(plain, singletons(plain), Prices(1.0), rng))
        if first.k < network.n / _FORMED and first.is_real:
            return _polished(first, rng).labels  # groups this plain need no more of modularity
        labels = leiden(plain, first.labels, Prices(1.0), rng, visits=1)
    fine = coarse = Partition(network, labels)
    for _ in range(2 if small else 1):
        fine = Partition(network, leiden(plain, fine.labels, Prices(fine.resolution), rng))
    best = _polished(fine, rng)
    if small:
        best = _best_of([best, _polished(coarse, rng)])
    return best.labels


def _as_start(network: Network) -> Network:
    values = network.bonus.value * np.float32(_LINKS_PER_STRENGTH)
    return network._replace(bonus=network.bonus._replace(value=values))


def _polished(partition: Partition, rng: np.random.Generator) -> Partition:
    """Passes on the evidence itself, with the prior and the outside rate fitted between them."""
    network = partition.network
    for _ in range(_PASSES if partition.k > 1 else 0):
        before = partition
        after = replace(before, labels=leiden(before.weighed, before.labels, before.prices, rng))
        partition = _best_of([before, after])
        enough = abs(after.score) * (_SETTLED_IF_LARGE if size_of(network) > LARGE else _SETTLED)
        hopeless = size_of(network) > LARGE and not after.is_real
        if partition is before or after.score - before.score < enough or hopeless:
            break
    return partition


def _crossed(best: Partition, other: Partition, rng: np.random.Generator) -> Partition:
    """The better partition, once the sets of nodes that both keep together have moved as one."""
    parts = np.unique(best.labels.astype(np.int64) * other.k + other.labels, return_inverse=True)[1]
    if best.k == 1 or parts.max() + 1 == best.k == other.k:
        return best
    parts, network = parts.astype(np.int32), best.weighed
    children = (
        moved_together(network, parent.labels, parts, best.prices, rng) for parent in (best, other)
    )
    return _polished(_best_of(Partition(best.network, labels) for labels in children), rng)
