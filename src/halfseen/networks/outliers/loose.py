"""Blocks that are no groups.

A block model gives like outliers a block of their own, in which each of them looks ordinary.
"""

import numpy as np
from scipy.special import xlogy

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.pairs import group_totals
from halfseen.networks.outliers.groups import sides

_SMALL = 0.4  # of the size of other blocks
_FEW = 0.05  # of the nodes
_MOST = 0.15  # of the nodes, in all loose blocks together
_AIMLESS = 0.2  # of the way from linking at random to linking as the network's other nodes do


def loose_blocks(graph: Graph, labels: Ints) -> Mask:
    """Which blocks are a few nodes that do not keep together, and are no mere fringe."""
    sizes = np.bincount(labels).astype(float)
    k, side = len(sizes), np.zeros(len(sizes), int)
    side[labels] = sides(graph)
    links, pairs = group_totals(graph.adjacency, labels, k), graph.observed.between(labels, k)
    # By direction, so that a block which only sends links, or only receives them, is no fringe.
    busy = np.array([links.sum(axis=axis) / (pairs.sum(axis=axis) + 1e-9) for axis in (0, 1)])
    links, pairs = (links + links.T) / 2, (pairs + pairs.T) / 2
    # The blocks that each stands beside: its partners or, if bipartite, their other partners.
    beside = _shares(links * (1 - np.eye(k)))
    if graph.bipartite:
        beside = _shares(beside @ beside * (1 - np.eye(k)))
    apart, ratio = _apart(links, pairs), sizes / (beside @ sizes + 1e-9)
    loose = apart & (ratio < _SMALL) & (busy > 0.75 * busy @ beside.T).any(axis=0)
    aimless = apart & _aimless(links, pairs)
    for own in (side == value for value in np.unique(side)):
        # Where small blocks are the rule, being small marks nothing out.
        loose[own] &= sizes[own] < _SMALL * np.median(sizes[own & ~loose])
        first = aimless & (sizes < _FEW * sizes[own].sum())
        order = np.flatnonzero(own & (first | loose | (sizes < 3)))
        order = order[np.lexsort((ratio[order], ~first[order]))]
        loose[order] = np.cumsum(sizes[order]) <= _MOST * sizes[own].sum()
    return np.asarray(loose)


def _apart(links: Floats, pairs: Floats) -> Mask:
    """Which blocks have few links inside, for the number that leave them."""
    outside = links - np.diag(np.diag(links))
    leaving = outside.sum(axis=1)
    density = (outside**2 / (pairs + 1e-9)).sum(axis=1) / (leaving + 1e-9)
    by_chance = 3 * density * np.diag(pairs) + 4
    return np.asarray(np.diag(links) < np.clip(by_chance, 0.15 * leaving, 0.5 * leaving))


def _aimless(links: Floats, pairs: Floats) -> Mask:
    """Which blocks link about as if they drew their partners from all nodes alike."""
    total = links.sum(axis=1)
    at_random = _shares(pairs) * total[:, None] + 1e-12
    # The log-likelihood that a block's own rates gain, less what they would gain by chance.
    gain = xlogy(links, links / at_random).sum(axis=1) - (links > 0).sum(axis=1) / 2
    return np.asarray(gain < _AIMLESS * total * gain.sum() / total.sum())


def _shares(table: Floats) -> Floats:
    return np.asarray(table / (table.sum(axis=1, keepdims=True) + 1e-12))
