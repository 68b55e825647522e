"""Training cases from the user's own network.

Either each fold's pairs, as the other folds show them; or, over time, the links of each of the
latest windows, as the network stood before it.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.parallel import run_tasks
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import SECOND_SIDE, Graph
from halfseen.networks.graph.history import Formed, until
from halfseen.networks.graph.negative import without_negative_ties
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.links.features.columns import Columns, Memo, joined, taken
from halfseen.networks.links.features.side import SideData
from halfseen.networks.links.features.strengths import link_weights
from halfseen.networks.links.features.table import Features
from halfseen.networks.links.stack import MEMBERS, Cases
from halfseen.networks.proximity import sampling
from halfseen.networks.proximity.folds import NO_FOLD, Fold, hides_nodes, partition, without_fold
from halfseen.networks.proximity.sides import two_sided, two_sided_pairs

LINKS_WANTED = 24_000  # more cases gain little
MOST_LINKS_AT_ONCE = 50_000  # in one window
USUAL_FOLDS = 10
_MOST_FOLDS = 20  # unless one of them alone would hold more links than are wanted
_SLIGHT_SHARE = 0.04  # of the links: without so few, the nodes' positions are all but the same
_LINKS_IN_A_SMALL_FOLD = 12_000
_NON_LINKS_PER_LINK = 8
_FEWEST_NON_LINKS = 2000

# The stacks, by how many ends of a pair are new nodes, with no links to go by.
NONE_NEW, ONE_NEW, BOTH_NEW = "none new", "one new", "both new"


class Harvest(NamedTuple):
    cases: dict[str, Cases]  # by stack
    probe_columns: Columns  # those of the probe's pairs, each as one of the folds shows it
    positions: (
        Memo  # eigenvectors, blocks and clustering, if they will serve for the whole network too
    )


def member_leaving_out(i: Ints, j: Ints) -> Ints:
    """The network that never trains on each pair, whichever fold or window it turns up in."""
    found = np.zeros(len(i), np.int64)
    low, high = np.minimum(i, j), np.maximum(i, j)
    for member in range(MEMBERS):
        share = Fold(0, 2**32 * member // MEMBERS, 2**32 * (member + 1) // MEMBERS)
        found[share.holds(low, high)] = member
    return found


def fold_features(graph: Graph, side: SideData, fold: Fold, seed: int, by_node: bool) -> Features:
    # In a plain edge list, nothing marks where the missing links are; so nor in training.
    marked = NO_FOLD if graph.open_world or by_node else fold
    return Features(without_fold(graph, fold, by_node), side, seed + fold.low, marked)


def from_folds(
    graph: Graph, side: SideData, new: Mask, probe: tuple[Ints, Ints], seed: int
) -> Harvest:
    """`new` marks the nodes that will be scored without their links."""
    # Large networks hide less, so that the folds look more like the whole.
    count = max(
        USUAL_FOLDS,
        min(graph.n_links // _LINKS_IN_A_SMALL_FOLD, _MOST_FOLDS),
        graph.n_links // LINKS_WANTED,
    )
    used = min(USUAL_FOLDS, math.ceil(LINKS_WANTED * count / graph.n_links))
    folds = partition(graph, count, np.random.default_rng(seed))[:used]
    shares = zip(folds, *(np.array_split(ends, len(folds)) for ends in probe), strict=True)
    non_links = two_sided_pairs(without_negative_ties(graph, graph.non_links))
    task = partial(_from_fold, graph, side, non_links, new, seed)
    return _together(run_tasks(task, shares, "Hiding pairs to learn from"))


def _from_fold(
    graph: Graph,
    side: SideData,
    non_links: PairSet,
    new: Mask,
    seed: int,
    share: tuple[Fold, Ints, Ints],
) -> Harvest:
    (fold, *probe), n = share, graph.n_nodes
    by_node, rng = hides_nodes(graph), np.random.default_rng([seed, fold.low])
    features = fold_features(graph, side, fold, seed, by_node)
    view = features.view

    def is_hidden(i: Ints, j: Ints) -> Mask:
        return ~view.graph.observed.contains(i, j) if by_node else fold.holds(i, j)

    # In a plain edge list a non-link looks the same outside the fold. If that is small, nearly
    # every draw would miss it, so fewer are drawn from anywhere.
    anywhere = graph.open_world and not by_node and fold.share <= _SLIGHT_SHARE
    thinning = fold.share if anywhere else 1.0
    wanted = max(_NON_LINKS_PER_LINK * graph.n_links * thinning, _FEWEST_NON_LINKS)
    keep = np.not_equal if anywhere else is_hidden
    a, b, rates = sampling.draw(view.graph.adjacency, view.net.cap, non_links, wanted, rng, keep)
    if graph.open_world:  # a node that has no link in the file can have none in a fold
        linked = graph.degrees > 0
        possible = linked[a] & linked[b % n]
        a, b = a[possible], b[possible]
    i, j, _ = sparse.entries(two_sided(graph).links, False)
    held = is_hidden(i, j)
    i, j, target = i[held], j[held] % n, np.ones(held.sum())
    if side.weights and side.weights.are_confidences:
        target = side.weights.credence(sparse.lookup(link_weights(graph), i, j))
    harvest = _harvest(features, (i, j), target, (a, b % n), rates, new, (probe[0], probe[1]))
    for cases in harvest.cases.values():
        cases.offset[:] += np.log(thinning)
    serves = fold.share <= _SLIGHT_SHARE and not by_node
    return harvest._replace(positions=features.memo) if serves else harvest


def from_windows(
    graph: Graph,
    side: SideData,
    formed: Formed,
    windows: Sequence[tuple[float, float]],
    new: Mask,
    seed: int,
) -> Harvest:
    task = partial(_from_window, graph, side, formed, new, seed)
    return _together(run_tasks(task, list(enumerate(windows)), "Learning from earlier windows"))


def _from_window(
    graph: Graph,
    side: SideData,
    formed: Formed,
    new: Mask,
    seed: int,
    numbered: tuple[int, tuple[float, float]],
) -> Harvest:
    (number, (start, end)), n = numbered, graph.n_nodes
    past, rng = until(graph, formed, start), np.random.default_rng([seed, number, 5])
    features, known = Features(past, side, seed + number), past.degrees > 0
    i, j, _ = formed.between(start, end)
    i, j = (ends[known[i] & known[j]] for ends in (i, j))
    pairs = without_negative_ties(past, past.non_links.without(past.pair_matrix(i, j)))
    pairs = two_sided_pairs(pairs)
    share = min(1.0, MOST_LINKS_AT_ONCE / max(len(i), 1))
    kept = rng.random(len(i)) < share
    a, b, rates = sampling.draw(
        features.view.graph.adjacency,
        features.view.net.cap,
        pairs,
        max(_NON_LINKS_PER_LINK * kept.sum(), _FEWEST_NON_LINKS),
        rng,
        lambda a, b: known[a % n] & known[b % n],
    )
    links, none = (i[kept], j[kept]), (i[:0], j[:0])
    harvest = _harvest(features, links, np.ones(kept.sum()), (a, b % n), rates, new, none)
    for cases in harvest.cases.values():
        cases.offset[:] += np.log(share)
    return harvest


def _harvest(
    features: Features,
    links: tuple[Ints, Ints],
    target: Floats,
    non_links: tuple[Ints, Ints],
    rates: sampling.Rates,
    new: Mask,
    probe: tuple[Ints, Ints],
) -> Harvest:
    graph = features.graph
    i, j = np.append(links[0], non_links[0]), np.append(links[1], non_links[1])
    table, rows = features.table(np.append(i, probe[0]), np.append(j, probe[1])), slice(len(i))
    target = np.append(target, np.zeros(len(non_links[0])))
    offset, left_out = -np.log(table.chance(rates)[rows]), member_leaving_out(i, j)
    cases = {NONE_NEW: Cases(taken(table.columns, rows), target, offset, left_out)}
    side = graph.observed.classes & SECOND_SIDE
    sides = np.unique(side[new])
    parts = []
    for end, other, is_source in ((i, j, True), (j, i, not graph.directed)) if new.any() else ():
        at = np.flatnonzero(np.isin(side[end], sides))
        columns = features.one_new_columns(end[at], other[at], is_source)
        parts.append(Cases(columns, target[at], offset[at], left_out[at]))
    if parts:
        cases[ONE_NEW] = joined_cases(parts)
    if new.sum() > 1 and (len(sides) > 1 or not graph.bipartite):
        cases[BOTH_NEW] = Cases(features.both_new_columns(i, j), target, offset.copy(), left_out)
    return Harvest(cases, taken(table.columns, slice(len(i), None)), Memo())


def joined_cases(parts: Sequence[Cases]) -> Cases:
    columns, *labels = zip(*parts, strict=True)
    return Cases(joined(columns), *(np.concatenate(values) for values in labels))


def _together(harvests: Sequence[Harvest]) -> Harvest:
    return Harvest(
        {name: joined_cases([each.cases[name] for each in harvests]) for name in harvests[0].cases},
        joined([each.probe_columns for each in harvests]),
        harvests[0].positions,
    )
