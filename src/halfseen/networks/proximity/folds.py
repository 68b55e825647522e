"""Folds of the observed pairs. Membership is a hash, so a fold of 10¹¹ pairs needs no list."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Ints, Mask
from halfseen.core.compiled import NO_HEAP, kernel, routine
from halfseen.core.random import mix
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import UNSAMPLED, Graph
from halfseen.networks.proximity.sides import as_receivers, is_mirrored


class Fold(NamedTuple):
    """The pairs of `two_sided(graph)` whose hash, out of 2³², lies in [low, high)."""

    salt: int
    low: int
    high: int
    mirror: int = (
        0  # if not 0, node x + mirror is hashed as x: an arc and its reverse stay together
    )

    @property
    def share(self) -> float:
        return (self.high - self.low) / 2**32

    def holds(self, i: Ints, j: Ints) -> Mask:
        held = np.empty(len(i), bool)
        _holds(self, i.astype(np.int32), j.astype(np.int32), held)
        return held


NO_FOLD = Fold(0, 0, 0)


def partition(graph: Graph, count: int, rng: np.random.Generator) -> list[Fold]:
    """`count` folds that share out the graph's pairs."""
    salt, mirror = int(rng.integers(2**62)), graph.n_nodes if is_mirrored(graph) else 0
    edges = [2**32 * at // count for at in range(count + 1)]
    return [Fold(salt, edges[at], edges[at + 1], mirror) for at in range(count)]


def hides_nodes(graph: Graph) -> bool:
    """Whether folds are of nodes. Training has to leave gaps of the same shape as the real ones."""
    return graph.sampled is not None and 2 * graph.observed.exceptions.nnz < graph.n_unobserved


def without_fold(graph: Graph, fold: Fold, by_node: bool) -> Graph:
    """The graph less the fold's links, or less the answers of its nodes."""
    if by_node:
        nodes = np.arange(graph.n_nodes)
        return without_answers(graph, fold.holds(nodes, nodes))
    i, j, _ = sparse.entries(graph.links, graph.directed)
    held = fold.holds(i, as_receivers(graph, j))
    return graph.without_links(i[held], j[held])


def without_answers(graph: Graph, nodes: Mask) -> Graph:
    """A network that was sampled by node, as it would be had these nodes not been surveyed."""
    seen, n = graph.observed, graph.n_nodes
    classes = np.where(nodes, seen.classes | UNSAMPLED, seen.classes).astype(np.int32)
    i, j, sign = sparse.entries(seen.exceptions, graph.directed)
    kept = (sign > 0) | (seen.base[classes[i], classes[j]] > 0)
    keys = sparse.pair_keys(i[kept], j[kept], n, True)
    listed = sparse.from_keys(keys, n, graph.directed, sign[kept])
    return graph.seeing(replace(seen, classes=classes, exceptions=listed))


@routine
def in_fold(fold: Fold, i: int, j: int) -> bool:
    if fold.high == 0:
        return False
    low, high = np.int64(min(i, j)), np.int64(max(i, j))
    if 0 < fold.mirror <= high:
        low, high = min(low, high - fold.mirror), max(low, high - fold.mirror)
    mixed = mix(np.uint64((low << 32) + high) + np.uint64(fold.salt))
    return bool((mixed >> np.uint64(32)) - np.uint64(fold.low) < np.uint64(fold.high - fold.low))


@kernel(**NO_HEAP)
def _holds(fold: Fold, i: Ints, j: Ints, held: Mask) -> None:
    for at in range(len(i)):
        held[at] = in_fold(fold, i[at], j[at])
