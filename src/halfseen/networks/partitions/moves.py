"""The two compiled steps of the Leiden method: moving nodes, and finding subgroups."""

import math
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.compiled import NO_HEAP, kernel, routine
from halfseen.learning.priors import log_gamma
from halfseen.networks.graph.sparse import Rows
from halfseen.networks.partitions.network import (
    EXPOSURE,
    LINKS,
    NODES,
    Network,
    entries_of,
    group_at,
)

_LEAST_GAIN = 1e-5  # or rounding could move a node back and forth
_WORTH_WEIGHING = 0.3  # of a node's links to its best-linked group; a group with fewer can't win
NO_EXPOSURE = 1e-9  # what rounding leaves inside a group that has no observed pair


class Prices(NamedTuple):
    """What a group is worth: its share of the evidence or, if `shape` is 0, of the modularity."""

    outside: float  # the rate of links between groups; for modularity, the resolution
    shape: float = 0.0  # of the Gamma prior on a group's cohesion
    cohesion: float = 0.0  # that prior's mean
    exposure: float = 0.0  # of the whole network
    per_group: float = 0.0  # what one more group adds to the log probability of the labels
    discount: float = 0.0  # on each label of a very small group
    small: float = 1.0  # the size at which that discount is halved


class _Room(NamedTuple):
    """One node's sums by group, which are 0 between visits, and the groups that it links to."""

    linked: Floats
    bonus: Floats
    listed: Floats
    met: Ints
    unused: Ints


def _room(n: int) -> _Room:
    return _Room(*np.zeros((3, n), np.float32), *np.empty((2, n + 1), np.int32))


@kernel(fastmath=True)
def worth(links: float, exposure: float, nodes: float, prices: Prices) -> float:
    """A group's share of the log evidence, over that of its pairs being between groups."""
    if nodes < 0.5:
        return 0.0
    value = prices.per_group + log_gamma(nodes + 1)
    value += prices.discount * (nodes - 1) / (1 + nodes / prices.small)
    if exposure < NO_EXPOSURE:
        return value
    # The prior's scale for the rate: at a given cohesion, a smaller group is denser.
    scale = prices.cohesion / prices.shape * math.sqrt(prices.exposure / exposure)
    value += log_gamma(prices.shape + links) - log_gamma(prices.shape)
    value += links * math.log(scale / prices.outside) + prices.outside * exposure
    return value - (prices.shape + links) * math.log(1 + scale * exposure)


@routine
def gather(rows: Rows, i: int, labels: Ints, sums: Floats, met: Ints) -> int:
    """Add row i to `sums` by group. List the groups in `met`, and return their number."""
    count = 0
    for at in entries_of(rows, i):
        group = group_at(rows, at, labels)
        met[np.uint32(count)] = group
        count += 1 if sums[group] == 0 else 0
        sums[group] += rows.value[at]
    return count


@routine
def clear(rows: Rows, i: int, labels: Ints, sums: Floats) -> None:
    """Undo `gather`."""
    for at in entries_of(rows, i):
        sums[group_at(rows, at, labels)] = 0


@routine
def exposure_to(pull: Floats, i: int, mass: Floats, group: int) -> float:
    total = 0.0
    for channel in range(mass.shape[1]):
        total += pull[i, channel] * mass[group, channel]
    return total


@routine
def add_mass(mass: Floats, group: int, source: Floats, i: int, sign: float) -> None:
    for channel in range(mass.shape[1]):
        mass[group, channel] += sign * source[i, channel]


def move_nodes(
    network: Network, pull: Floats, labels: Ints, mass: Floats, inside: Floats, prices: Prices,
    queue: Ints, visits: int,
) -> None:  # fmt: skip
    """Move each node to its best group, then look again at its neighbours, for at most `visits`.

    `pull` is the nodes' mass times the coupling. `mass` and `inside` have a row for as many groups
    as there are nodes, so that a node can always start one. They change in place with `labels`.
    """
    n = len(labels)
    lists = (np.ones(n, bool), np.empty(n, np.int32), np.zeros(n))
    _move_nodes(network, pull, labels, mass, inside, prices, queue, visits, _room(n), *lists)


@kernel(fastmath=True, **NO_HEAP)
def _move_nodes(
    network: Network, pull: Floats, labels: Ints, mass: Floats, inside: Floats, prices: Prices,
    queue: Ints, visits: int, room: _Room, waiting: Mask, vacant: Ints, value: Floats,
) -> None:  # fmt: skip
    n, links, own, exact = len(labels), network.links, network.inside, prices.shape > 0
    (linked, bonus, listed, met, unused), n_vacant = room, 0
    for group in range(n):
        if inside[group, NODES] == 0:
            vacant[n_vacant] = group
            n_vacant += 1
        elif exact:
            value[group] = worth(
                inside[group, LINKS], inside[group, EXPOSURE], inside[group, NODES], prices
            )
    head, queued = 0, n
    while queued and visits:
        i = queue[head]
        head, queued, visits, waiting[i] = (
            (head + 1 if head + 1 < n else 0),
            queued - 1,
            visits - 1,
            False,
        )
        old = labels[i]
        count = gather(links, i, labels, linked, met)
        gather(network.bonus, i, labels, bonus, unused)
        gather(network.listed, i, labels, listed, unused)

        # Take the node out. Each gain is that of putting it into a group from there.
        add_mass(mass, old, network.mass, i, -1.0)
        exposure = listed[old] + exposure_to(pull, i, mass, old)
        inside[old, LINKS] -= own[i, LINKS] + linked[old]
        inside[old, EXPOSURE] -= own[i, EXPOSURE] + exposure
        inside[old, NODES] -= own[i, NODES]
        best, best_gain, alone, least = old, linked[old] - prices.outside * exposure, 0.0, 0.0
        if exact:
            left = worth(inside[old, LINKS], inside[old, EXPOSURE], inside[old, NODES], prices)
            best_gain, value[old] = value[old] - left, left
            alone = worth(own[i, LINKS], own[i, EXPOSURE], own[i, NODES], prices)
            if own[i, NODES] == 1 and not len(network.bonus.other):
                for at in range(count):
                    least = max(least, _WORTH_WEIGHING * linked[met[at]])
        best_gain += bonus[old]
        if alone > best_gain + _LEAST_GAIN and inside[old, NODES] > 0:
            best, best_gain = vacant[n_vacant - 1], alone
        for at in range(count):
            group = met[at]
            gain = linked[group] + bonus[group]
            if group == old or (linked[group] < least if exact else gain <= best_gain):
                continue
            exposure = listed[group] + exposure_to(pull, i, mass, group)
            if exact:
                gain = (
                    bonus[group]
                    - value[group]
                    + worth(
                        inside[group, LINKS] + own[i, LINKS] + linked[group],
                        inside[group, EXPOSURE] + own[i, EXPOSURE] + exposure,
                        inside[group, NODES] + own[i, NODES],
                        prices,
                    )
                )
            else:
                gain -= prices.outside * exposure
            if gain > best_gain + _LEAST_GAIN:
                best, best_gain = group, gain

        if best != old and inside[best, NODES] == 0:
            n_vacant -= 1
        inside[best, LINKS] += own[i, LINKS] + linked[best]
        inside[best, EXPOSURE] += own[i, EXPOSURE] + listed[best] + exposure_to(pull, i, mass, best)
        inside[best, NODES] += own[i, NODES]
        value[best] += best_gain - bonus[best]
        add_mass(mass, best, network.mass, i, 1.0)
        for at in range(count):
            linked[met[at]] = 0
        clear(network.bonus, i, labels, bonus)
        clear(network.listed, i, labels, listed)
        if best == old:
            continue
        labels[i] = best
        if inside[old, NODES] == 0:
            vacant[n_vacant], inside[old, LINKS], inside[old, EXPOSURE] = old, 0, 0
            n_vacant += 1
        for at in entries_of(links, i):
            j = np.uint32(links.other[at])
            if not waiting[j] and labels[j] != best:
                tail = head + queued
                queue[tail - n if tail >= n else tail], waiting[j] = j, True
                queued += 1


def subgroups(
    network: Network, pull: Floats, labels: Ints, bar: Floats, per_bonus: float, order: Ints
) -> Ints:
    """Each node that is still alone joins the best subgroup of its own group.

    It joins only if their rate of links is above the group's `bar`. A unit of bonus counts as
    `per_bonus` links.
    """
    n = len(labels)
    parts, mass, alone = np.arange(n, dtype=np.int32), network.mass.copy(), np.ones(n, bool)
    _join_subgroups(network, pull, labels, bar, per_bonus, order, _room(n), parts, mass, alone)
    return parts


@kernel(fastmath=True, **NO_HEAP)
def _join_subgroups(
    network: Network, pull: Floats, labels: Ints, bar: Floats, per_bonus: float, order: Ints,
    room: _Room, parts: Ints, mass: Floats, alone: Mask,
) -> None:  # fmt: skip
    linked, bonus, listed, met, unused = room
    for i in order:
        if not alone[i]:
            continue
        count = gather(network.links, i, parts, linked, met)
        gather(network.bonus, i, parts, bonus, unused)
        gather(network.listed, i, parts, listed, unused)
        best, best_gain = i, 0.0
        for at in range(count):
            part = met[at]  # a subgroup bears the number of its first node
            if labels[part] == labels[i]:
                exposure = listed[part] + exposure_to(pull, i, mass, part)
                gain = linked[part] + per_bonus * bonus[part] - bar[labels[i]] * exposure
                if gain > best_gain:
                    best, best_gain = part, gain
            linked[part] = 0
        clear(network.bonus, i, parts, bonus)
        clear(network.listed, i, parts, listed)
        if best != i:
            parts[i], alone[best] = best, False
            add_mass(mass, best, network.mass, i, 1.0)
