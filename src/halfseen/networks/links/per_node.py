"""The search for each node's own best partners.

Several cheap rules each rank partners for a node. The model scores the head of each list, and reads
further down a list for as long as that keeps improving the node's best.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.parallel import run_wide_tasks
from halfseen.networks import ranking
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import SECOND_SIDE
from halfseen.networks.graph.pairs import PairSet, indicator
from halfseen.networks.links import proposals
from halfseen.networks.links.candidates import Pool, Score, always_worth_scoring
from halfseen.networks.links.features.table import Features
from halfseen.networks.links.features.view import View
from halfseen.networks.links.proposals import Proposals
from halfseen.networks.proximity.partners import (
    Partners,
    best_in_product,
    by_two_steps,
    look_alikes,
)

_ROUNDS = 6  # each reads twice as far down as the last
_DEPTH = 8  # of a list, in heads
_THOROUGH_BELOW = 250_000  # heads in all: lists are then twice as deep, and any gain reads on
_LEAST_HEAD = 6
_HEADS_IN_ALL = 8_000  # a few nodes can afford to read much further
_LONGEST_HEAD = 1000
_WEAK_HEAD = 4  # a factor model's first reading is this many times shorter
_YIELD = 0.15  # a list is read on if the end of its last stretch gave this share of a node's best
_HEADS_AT_ONCE = 400_000
_VOTERS = 100  # nodes like a source, whose links vote for its partners; twice that if thorough
_LIKE_PARTNERS = 25  # nodes like each of its partners
_EMPTY = np.int64(2**63 - 1)  # as a 32-bit integer it reads -1
_STRANGERS = 3  # nodes that show who is a likely partner for anyone


class Ranking(NamedTuple):
    """A rule's partners for a batch of nodes: a row for each, best first, ending in -1."""

    partners: Ints
    head: int  # how many to read first


def search(
    features: Features, pairs: PairSet, nodes: Ints, count: int, score: Score
) -> tuple[Ints, Ints, Floats]:
    """Distinct pairs among which are nearly all of these nodes' `count` best."""
    nodes = np.sort(nodes)
    head = max(count, _LEAST_HEAD, min(_HEADS_IN_ALL // len(nodes), _LONGEST_HEAD))
    rules = _Rules(features, pairs, nodes, head, score)
    batches = np.array_split(nodes, min(len(nodes), 1 + len(nodes) * head // _HEADS_AT_ONCE))
    found = run_wide_tasks(partial(_search_batch, rules, count, score), batches, "Searching nodes")
    i, j, scores = (np.concatenate(part) for part in zip(*found, strict=True))
    keys, once = np.unique(sparse.pair_keys(i, j, pairs.n, pairs.directed), return_index=True)
    return *np.divmod(keys, pairs.n), scores[once]


def _search_batch(
    rules: "_Rules", count: int, score: Score, nodes: Ints
) -> tuple[Ints, Ints, Floats]:
    n, rankings = rules.pairs.n, list(rules.rankings(nodes))
    pool = Pool(rules.pairs, score, ordered=True)
    reading = np.ones((len(rankings), len(nodes)), bool)
    certain = [(i[np.isin(i, nodes)], j[np.isin(i, nodes)]) for i, j in rules.certain]
    enough = 1 if rules.thorough else max(1, round(_YIELD * count))
    spreading = np.ones((2, len(nodes)), bool)
    for turn in range(_ROUNDS):
        stretches, tails = [], []
        for (partners, head), active in zip(rankings, reading, strict=True):
            # Any list's head does well. What lies further down shows in the second half of it.
            own, stop = partners[active, : head << turn], head << turn
            tails.append(_listed(nodes[active], own[:, stop // 2 :]))
            stretches.append(tails[-1] if turn else _listed(nodes[active], own))
        if turn:
            beyond = list(rules.beyond(Partners(*pool.ends, pool.scores), nodes, spreading, turn))
            stretches, tails = stretches + beyond, tails + beyond
        first_new = len(pool.keys)
        if not pool.add(stretches if turn else [*stretches, *certain]):
            break
        best = ranking.best_for_each(*pool.ends, pool.scores, count, False)
        entered = np.sort(pool.keys[best[best >= first_new]])
        pool.keep(best)
        short = np.bincount(pool.ends[0], minlength=n)[nodes] < count
        needs = [enough] * len(reading) + [1 if turn == 1 else enough] * len(spreading)
        for active, (i, j), need in zip([*reading, *spreading], tails, needs, strict=False):
            gains = np.bincount(
                i[sparse.among(sparse.pair_keys(i, j, n, True), entered)], minlength=n
            )
            active &= (gains[nodes] >= need) | short
    return pool.result()


def _listed(nodes: Ints, partners: Ints) -> tuple[Ints, Ints]:
    rows, place = np.nonzero(partners >= 0)
    return nodes[rows], partners[rows, place]


class _Rules:
    """What all the batches share."""

    def __init__(
        self, features: Features, pairs: PairSet, nodes: Ints, head: int, score: Score
    ) -> None:
        self.pairs, self._features, self._head = pairs, features, head
        self.thorough = len(nodes) * head <= _THOROUGH_BELOW
        effort = 2 if self.thorough else 1
        self._voters, self._depth = effort * _VOTERS, min(effort * _DEPTH * head, pairs.n)
        self.certain = list(always_worth_scoring(features, pairs))
        if not pairs.directed:
            self.certain += [(j, i) for i, j in self.certain]
        self._like_partners = []
        for view in features.views:
            partners = np.zeros(len(view.degrees), np.int64)
            partners[view.graph.adjacency[nodes].indices] = effort * _LIKE_PARTNERS
            self._like_partners.append(look_alikes(view, partners).matrix(len(partners)))
            view.searches  # noqa: B018  (built now, and not by each thread)
        for likeness in features.side.likenesses:
            likeness.partners  # noqa: B018
        members = features.view.blocks["plain"].right[: pairs.n]
        self._groups = sparse.tidy(indicator(members.argmax(axis=1), members.shape[1]))
        self._side = pairs.classes & SECOND_SIDE
        self._for_anyone = np.full((2, self._depth), -1, np.int32)
        for side in np.unique(self._side[nodes]):
            found = self._likely_for_anyone(nodes[self._side[nodes] == side], score)
            self._for_anyone[side, : len(found)] = found

    def _likely_for_anyone(self, nodes: Ints, score: Score) -> Ints:
        """The best partners of a node with no ties: the hubs, or the nodes short of a link."""
        graph = self._features.graph
        others = np.arange(graph.n_nodes)
        if graph.bipartite:
            others = others[self._side != self._side[nodes[0]]]
        worth: Floats = graph.degrees[others].astype(float)
        if len(nodes) * self._head >= _STRANGERS * len(others):  # then it costs little more
            strangers = nodes[np.argsort(graph.degrees[nodes], kind="stable")[:_STRANGERS]]
            scores = score(np.repeat(strangers, len(others)), np.tile(others, len(strangers)))
            worth = np.median(scores.reshape(len(strangers), -1), axis=0)
        return others[np.argsort(-worth, kind="stable")[: self._depth]]

    def rankings(self, nodes: Ints) -> Iterator[Ranking]:
        weak = max(1, self._head // _WEAK_HEAD)
        for view, like_partners in zip(self._features.views, self._like_partners, strict=True):
            each = np.zeros(len(view.degrees), np.int64)
            each[nodes] = self._depth
            for found in _by_paths(view, each, self._voters, like_partners):
                yield self._ranked(found, nodes, self._head)
            deep = each if self.thorough else each // _WEAK_HEAD
            for found in proposals.from_factors(view, deep):
                yield self._ranked(found, nodes, weak)
        each = np.bincount(nodes, minlength=self.pairs.n) * self._depth
        for found in proposals.from_side_data(self._features, self.pairs, each):
            yield self._ranked(found, nodes, self._head)
        for found in proposals.from_smoothed(self._features, self.pairs, each):
            yield self._ranked(found, nodes, self._head)
        yield Ranking(self._for_anyone[self._side[nodes]], weak)

    def beyond(self, best: Partners, nodes: Ints, reading: Mask, turn: int) -> Proposals:
        """What the best partners so far suggest: their neighbours; and those of a node's group.

        `reading` has a row for each of the two, and marks the nodes that still gain by it.
        """
        graph, pairs, n = self._features.graph, self.pairs, self.pairs.n
        # The first try is short: in most networks these two add little to the lists.
        length = 2 * self._head if turn > 1 else max(1, self._head // _WEAK_HEAD)
        if self.thorough:  # among near ties, a node's best may lie far down its group's list
            length = self._head << min(turn, 3)
        nearer, alike = (np.bincount(nodes[row], minlength=n) * length for row in reading)
        weight = best.score / np.sqrt(np.maximum(graph.degrees[best.j], 1))
        partners = sparse.tidy(csr_array((weight, (best.i, best.j)), shape=(n, n)))
        if graph.bipartite:  # a partner's neighbours are on the wrong side
            nearer[:] = 0
        cap = self._features.views[-1].net.cap
        yield best_in_product(partners, graph.neighbours, pairs, nearer, longest=cap)[:2]
        chosen = self._groups.T @ sparse.pattern(partners)
        favourites = sparse.tidy(chosen.multiply(chosen > 2))
        yield best_in_product(self._groups, favourites, pairs, alike)[:2]

    def _ranked(self, found: Partners, nodes: Ints, head: int) -> Ranking:
        sizes = np.bincount(found.i, minlength=self.pairs.n)[nodes]
        # Each partner is sorted with its score attached, as one integer. Empty places go last.
        keys = np.full((len(nodes), max(1, sizes.max())), _EMPTY)
        bits = np.maximum(found.score, 0, dtype=np.float32).view(np.int32).astype(np.int64)
        keys[np.arange(keys.shape[1]) < sizes[:, None]] = -bits << 32 | found.j % self.pairs.n
        keys.sort(axis=1)
        return Ranking(keys.astype(np.int32), head)


def _by_paths(
    view: View, each: Ints, most_voters: int, like_partners: sparse.Matrix
) -> Iterator[Partners]:
    links, pairs, n = view.graph.adjacency, view.graph.candidates, len(each)
    degrees = np.maximum(view.degrees, 1)
    if not view.graph.bipartite:
        yield by_two_steps(view, pairs, each)
    voters = look_alikes(view, np.where(each > 0, most_voters, 0)).matrix(n)
    for power in (0, 0.3):  # with and without a handicap for popular partners
        yield best_in_product(voters, links, pairs, each, degrees**-power)
    own = sparse.tidy(links @ diags_array(degrees**-0.5))
    yield best_in_product(own, like_partners, pairs, each, degrees**0.2)
