"""Blocks that are no groups.

A block model gives like outliers a block of their own, in which each of them looks ordinary.
"""

import numpy as np

from halfseen.networks.graph import PartialGraph
from halfseen.networks.outliers.groups import sides
from halfseen.networks.pairs import group_totals
from halfseen.networks.sparse import Floats, Ints, Mask

_SMALL = 0.4  # of the size of other blocks
_MOST = 0.15  # of the nodes


def loose_blocks(graph: PartialGraph, labels: Ints) -> Mask:
    """Which blocks are a few nodes that do not keep together, and are no mere fringe."""
    sizes = np.bincount(labels).astype(float)
    k, side = len(sizes), np.zeros(len(sizes), int)
    side[labels] = sides(graph)
    links, pairs = group_totals(graph.adjacency, labels, k), graph.observed.between(labels, k)
    links, pairs = (links + links.T) / 2, (pairs + pairs.T) / 2
    inside, outside = np.diag(links), links * (1 - np.eye(k))
    leaving = outside.sum(axis=1)
    density = (outside**2 / (pairs + 1e-9)).sum(axis=1) / (leaving + 1e-9)
    by_chance = 3 * density * np.diag(pairs) + 4
    apart = inside < np.clip(by_chance, 0.15 * leaving, 0.5 * leaving)
    # The blocks that each stands beside: its partners or, if bipartite, their other partners.
    beside = _shares(outside)
    if graph.bipartite:
        beside = _shares(beside @ beside * (1 - np.eye(k)))
    busy = links.sum(axis=1) / (pairs.sum(axis=1) + 1e-9)
    ratio = sizes / (beside @ sizes + 1e-9)
    loose = apart & (ratio < _SMALL) & (busy > 0.75 * beside @ busy)
    for own in (side == value for value in np.unique(side)):
        # Where small blocks are the rule, being small marks nothing out.
        loose[own] &= sizes[own] < _SMALL * np.median(sizes[own & ~loose])
        order = np.flatnonzero(own & (loose | (sizes < 3)))
        order = order[np.argsort(ratio[order], kind="stable")]
        loose[order] = np.cumsum(sizes[order]) <= _MOST * sizes[own].sum()
    return np.asarray(loose)


def _shares(table: Floats) -> Floats:
    return np.asarray(table / (table.sum(axis=1, keepdims=True) + 1e-12))
