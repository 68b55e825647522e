"""The odds of each known link, as the rest of the network gives them."""

from functools import partial

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.parallel import run_tasks
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.links.features.side import SideData
from halfseen.networks.links.features.strengths import link_weights
from halfseen.networks.links.stack import Stack
from halfseen.networks.links.training import (
    USUAL_FOLDS,
    fold_features,
    member_leaving_out,
)
from halfseen.networks.proximity.folds import Fold, partition
from halfseen.networks.proximity.sides import as_receivers

_LINKS_TO_SCORE = 60_000  # a small network is cut into folds again, which evens out their luck
_MOST_ROUNDS = 3
_AT_ONCE = 2**18


def link_log_odds(graph: Graph, side: SideData, stack: Stack, seed: int) -> Floats:
    """For `sparse.entries(graph.links)`. Neither the features nor the scorer have seen the link."""
    rng = np.random.default_rng([seed, 7])
    rounds = int(np.clip(_LINKS_TO_SCORE // graph.n_links, 1, _MOST_ROUNDS))
    folds = [fold for _ in range(rounds) for fold in partition(graph, USUAL_FOLDS, rng)]
    task = partial(_held_links, graph, side, stack, seed)
    total, count = np.zeros((2, graph.n_links))
    for rows, log_odds in run_tasks(task, folds, "Scoring each link without itself"):
        total[rows] += log_odds
        count[rows] += 1
    found = total / count
    if side.weights and side.weights.rise_with_support:
        i, j, _ = sparse.entries(graph.links, graph.directed)
        rank = side.weights.ranks(sparse.lookup(link_weights(graph), i, j))
        found += np.log(2 * rank)  # real links grow commoner up the scale, and false ones don't
    return np.asarray(found)


def _held_links(
    graph: Graph, side: SideData, stack: Stack, seed: int, fold: Fold
) -> tuple[Ints, Floats]:
    i, j, _ = sparse.entries(graph.links, graph.directed)
    rows = np.flatnonzero(fold.holds(i, as_receivers(graph, j)))
    if not len(rows):
        return rows, np.empty(0)
    features, found = fold_features(graph, side, fold, seed, by_node=False), np.empty(len(rows))
    for start in range(0, len(rows), _AT_ONCE):
        batch = slice(start, start + _AT_ONCE)
        a, b = i[rows[batch]], j[rows[batch]]
        found[batch] = stack.log_odds(features.table(a, b).columns, member_leaving_out(a, b))
    return rows, found
