"""Blocks that are no groups.

A block model gives like outliers a block of their own, in which each of them looks ordinary.
"""

import numpy as np
from scipy.special import xlogy

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.networks.graph.base import Graph
from halfseen.networks.outliers.groups import sides

_SMALL = 0.4  # of the size of other blocks
_FEW = 0.05  # of the nodes
_MOST = 0.15  # of the nodes, in all loose blocks together
_AIMLESS = 0.2  # of the way from linking at random to linking as the network's other nodes do
_FRINGE = 0.75  # a block with under this share of its neighbours' rate of links is their fringe
_SCRAP = 0.001  # of the nodes: even a fringe so small is only what other blocks left over
_FEWEST_NODES = 3  # a smaller block gives its nodes nothing to be compared with
# A block keeps together if it has more links inside than this many times chance's, plus a few ...
_TIMES_CHANCE = 3
_FEW_LINKS = 4
# ... but that bar is kept between these shares of the links that leave it.
_INSIDE_SHARES = 0.15, 0.5


def loose_blocks(graph: Graph, labels: Ints, links: Floats) -> Mask:
    """Which blocks are a few nodes that do not keep together, and are no mere fringe.

    `links` counts those from each block to each.
    """
    sizes = np.bincount(labels).astype(float)
    k, side = len(sizes), np.zeros(len(sizes), int)
    side[labels] = sides(graph)
    pairs = graph.observed.between(labels, k)
    # By direction, so that a block which only sends links, or only receives them, is no fringe.
    busy = np.array([links.sum(axis=axis) / (pairs.sum(axis=axis) + 1e-9) for axis in (0, 1)])
    links, pairs = (links + links.T) / 2, (pairs + pairs.T) / 2
    # The blocks that each stands beside: its partners or, if bipartite, their other partners.
    beside = _shares(links * (1 - np.eye(k)))
    if graph.bipartite:
        beside = _shares(beside @ beside * (1 - np.eye(k)))
    apart, relative_size = _apart(links, pairs), sizes / (beside @ sizes + 1e-9)
    is_fringe = (busy <= _FRINGE * busy @ beside.T).all(axis=0)
    small = apart & (relative_size < _SMALL) & ~is_fringe
    aimless = apart & _aimless(links, pairs)
    loose = np.zeros(k, bool)
    for own in (side == value for value in np.unique(side)):
        nodes = sizes[own].sum()
        # Where small blocks are the rule, being small marks nothing out.
        unusually_small = small & (sizes < _SMALL * np.median(sizes[own & ~small]))
        few_and_aimless = aimless & (sizes < _FEW * nodes)
        scrap = (sizes < _FEWEST_NODES) | (apart & (sizes < _SCRAP * nodes))
        suspects = np.flatnonzero(own & (few_and_aimless | unusually_small | scrap))
        # The aimless go first, then the smallest, until too many nodes would lose their block.
        suspects = suspects[np.lexsort((relative_size[suspects], ~few_and_aimless[suspects]))]
        loose[suspects] = np.cumsum(sizes[suspects]) <= _MOST * nodes
    return loose


def _apart(links: Floats, pairs: Floats) -> Mask:
    """Which blocks have few links inside, for the number that leave them."""
    outside = links - np.diag(np.diag(links))
    leaving = outside.sum(axis=1)
    density = (outside**2 / (pairs + 1e-9)).sum(axis=1) / (leaving + 1e-9)
    by_chance = _TIMES_CHANCE * density * np.diag(pairs) + _FEW_LINKS
    low, high = _INSIDE_SHARES
    return np.asarray(np.diag(links) < np.clip(by_chance, low * leaving, high * leaving))


def _aimless(links: Floats, pairs: Floats) -> Mask:
    """Which blocks link about as if they drew their partners from all nodes alike."""
    total = links.sum(axis=1)
    at_random = _shares(pairs) * total[:, None] + 1e-12
    # The log-likelihood that a block's own rates gain, less what they would gain by chance.
    gain = xlogy(links, links / at_random).sum(axis=1) - (links > 0).sum(axis=1) / 2
    return np.asarray(gain < _AIMLESS * total * gain.sum() / total.sum())


def _shares(table: Floats) -> Floats:
    return np.asarray(table / (table.sum(axis=1, keepdims=True) + 1e-12))
