"""Training cases from the user's own network: each fold's pairs, seen from the other folds."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.parallel import run_tasks
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.links import sampling
from halfseen.networks.links.features import Features, hides_nodes, two_sided
from halfseen.networks.links.folds import Fold, partition

_LINKS_WANTED = 24_000
_MOST_LINKS_IN_A_FOLD = 50_000
_NON_LINKS_PER_LINK = 8
_MOST_FOLDS_USED = 10


class Cases(NamedTuple):
    columns: Floats
    cold_columns: Floats  # (end taken as new, feature, case)
    is_link: Floats
    offset: Floats
    anchor_columns: Floats  # the anchor's pairs, each as one of the folds sees it


def training_cases(graph: Graph, anchor: tuple[Ints, Ints], with_cold: bool, seed: int) -> Cases:
    # Large networks hide less, so that the folds look more like the whole.
    count = max(
        _MOST_FOLDS_USED, min(graph.n_links // 12_000, 40), graph.n_links // _MOST_LINKS_IN_A_FOLD
    )
    used = min(_MOST_FOLDS_USED, math.ceil(_LINKS_WANTED * count / graph.n_links))
    folds = partition(count, np.random.default_rng(seed))[:used]
    shares = zip(folds, *(np.array_split(ends, used) for ends in anchor), strict=True)
    cases = run_tasks(partial(_cases, graph, with_cold, seed), shares, "Hiding pairs to learn from")
    return Cases(*(np.concatenate(part, axis=-1) for part in zip(*cases, strict=True)))


def _cases(graph: Graph, with_cold: bool, seed: int, share: tuple[Fold, Ints, Ints]) -> Cases:
    fold, *anchor = share
    features, whole = Features(graph, fold, seed + fold.low), two_sided(graph)
    view, rng = features.view, np.random.default_rng([seed, fold.low])
    wanted = max(_NON_LINKS_PER_LINK * graph.n_links, 2000)

    def is_hidden(i: Ints, j: Ints) -> Mask:
        return ~view.graph.observed.contains(i, j) if hides_nodes(graph) else fold.holds(i, j)

    *non_links, rates = sampling.draw(
        view.graph.adjacency, view.net.cap, whole.non_links, wanted, rng, is_hidden
    )
    links = sparse.entries(whole.links, False)[:2]
    held = is_hidden(*links)
    i, j = (
        np.append(linked[held], not_linked)
        for linked, not_linked in zip(links, non_links, strict=True)
    )
    j = j - features.shift
    table, count = features.table(np.append(i, anchor[0]), np.append(j, anchor[1])), len(i)
    cold = np.empty(0)
    if with_cold:
        cold = np.stack([features.cold_table(i, j, True), features.cold_table(j, i, False)])
    offset = -np.log(rates.chance(table.degree_product, table.paths)[:count])
    is_link = (np.arange(count) < held.sum()) * 1.0
    return Cases(table.columns[:, :count], cold, is_link, offset, table.columns[:, count:])
