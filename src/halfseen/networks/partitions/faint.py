"""Communities too faint to pay for their labels.

In a sparse network most labels are in doubt, and the evidence, which names one label for each node,
can be negative though the groups are there. Held-out links settle it: by chance alone, they fall
inside groups found without them no more often than their exposure says.
"""

from collections.abc import Iterator

import numpy as np

from halfseen.core.arrays import Ints
from halfseen.networks.graph.sparse import Rows
from halfseen.networks.partitions.evidence import Partition
from halfseen.networks.partitions.leiden import (
    LARGE,
    by_modularity,
    leiden,
    moved,
    singletons,
    size_of,
)
from halfseen.networks.partitions.moves import Prices
from halfseen.networks.partitions.network import (
    Network,
    aggregated,
    filtered,
    renumbered,
    rescaled,
    row_sums,
)
from halfseen.networks.partitions.sampling import likeliest

_HELD_OUT = 0.15  # of the links; hiding more would make the groups fainter still
_BEYOND_CHANCE = 7.0  # nats: a one-sided p of 1e-4, for each of about ten partitions tried
_HOLDING = 0.9  # just below modularity's resolution, so that merged pieces don't break away again


def by_held_out_links(network: Network, rng: np.random.Generator) -> Ints | None:
    """The labels that predict held-out links best, or None if none does better than chance."""
    key = rng.integers(2**63, size=network.n, dtype=np.uint64) * np.uint64(2) + np.uint64(1)
    seen, unseen = (_with_only(network, key, hidden) for hidden in (False, True))
    if not len(seen.links.other) or not len(unseen.links.other):
        return None
    coarse = Partition(seen, by_modularity(seen, rng))
    fine = leiden(seen, coarse.labels, Prices(coarse.resolution), rng)
    tried = [fine, coarse.labels, *with_fewer_groups(seen, coarse.labels, rng)]
    gains = np.array([Partition(unseen, labels).two_rate_gain for labels in tried])
    if gains.max() < _BEYOND_CHANCE:
        return None
    # A gain's own noise is about its root, so the fewest groups within that of the best are kept.
    return tried[int(np.flatnonzero(gains >= gains.max() - np.sqrt(gains.max()))[-1])]


def with_fewer_groups(network: Network, labels: Ints, rng: np.random.Generator) -> Iterator[Ints]:
    """Ever coarser partitions. Modularity cuts faint groups into pieces, by chance."""
    while (merged := _merged(aggregated(network, labels))[labels]).max() not in (0, labels.max()):
        before = labels
        if size_of(network) > LARGE:
            labels = moved(network, merged, Prices(_HOLDING), rng)
        else:  # sampling finds faint groups that climbing misses, at twenty times the cost
            labels = renumbered(likeliest([Partition(network, merged)])[0])
        if labels.max() >= before.max():
            return
        yield labels


def _with_only(network: Network, key: Ints, hidden: bool) -> Network:
    """The network with its held-out links alone, or without them."""

    def some(rows: Rows) -> Rows:
        # The product of its ends' keys is the same from either end of a link.
        draw = np.repeat(key, np.diff(rows.start)) * key[rows.other]
        return filtered(rows, (draw < np.uint64(_HELD_OUT * 2**64)) == hidden)

    part = network._replace(links=some(network.links), bonus=some(network.bonus))
    share = row_sums(part.links).sum() / row_sums(network.links).sum()
    return rescaled(part, np.full(network.n, np.sqrt(share)))


def _merged(groups: Network) -> Ints:
    """Labels that merge a third of the linked groups, each into one that it links to most."""
    labels, links = singletons(groups), groups.links
    owner = np.repeat(labels, np.diff(links.start))
    chance = np.einsum("ec,ec->e", (groups.mass @ groups.coupling)[owner], groups.mass[links.other])
    excess = (links.value - chance) / np.sqrt(chance + 1)
    free, left = np.ones(groups.n, bool), np.count_nonzero(np.diff(links.start)) // 3
    for at in np.argsort(-excess, kind="stable"):
        a, b = owner[at], links.other[at]
        if left and free[a] and free[b]:
            labels[b], free[a], free[b], left = a, False, False, left - 1
    return renumbered(labels)
