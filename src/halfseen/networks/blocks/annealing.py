"""Simulated annealing of hard labels on the exact ICL, for networks small enough to hold densely.

EM sets a node against rates that its own links helped to fit, so it can't leave a small block.
Here the rates are integrated out, and each move is weighed by what it does to the ICL itself.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import NO_HEAP, kernel, routine
from halfseen.core.random import INCREMENT, mix
from halfseen.networks.blocks.em import Fit
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.blocks.strengths import Law, strength_evidence

_LINKS, _EXPOSURE, _STRENGTH = range(3)
_SPARE_BLOCKS = 3  # that one run may open
_SURE = 7.0  # nats, over the temperature, by which a node's best block leads if it may rest
_REST = 6  # sweeps that a sure node sits out
_LONGEST_REST = 30  # sweeps for which a block far behind is not weighed for a node: one a nat
_ROWS_PER_VISIT = 4  # taking a node out and putting it back cost as much as weighing this many
_BARRED = -1e30
_MOST_CLIMBS = 20  # sweeps at a temperature of 0


class Evidence(NamedTuple):
    """A pair of blocks' evidence from tables. Rows are between blocks and inside them."""

    by_links: Floats
    by_non_links: Floats  # this and the next are empty unless the model is Bernoulli
    by_pairs: Floats
    shape: tuple[float, float]
    rate: tuple[float, float]  # of the Gamma prior
    law: Law


class _State(NamedTuple):
    """The sums that follow the labels, and working space."""

    partners: Floats  # (node, view, block, 3): a node's pairs with each block
    tables: Floats  # (view, block, block, 3)
    known: Floats  # (view, block, block): the evidence of those sums
    sizes: Ints
    block_side: Ints
    k: Ints  # the blocks of each side
    on_side: Ints  # and its nodes
    hopeless_until: Ints  # (node, block): the sweep at which that move is next weighed
    due: Ints  # the sweep at which a node is next visited
    gains: Floats


@dataclass(frozen=True, eq=False)
class Annealer:
    problem: Problem
    nodes: Ints  # those of which the data say something
    pairs: Floats  # (view, node, node, 3): links, exposure and strength; outgoing, then incoming

    @classmethod
    def of(cls, problem: Problem) -> "Annealer":
        graph, weight, seen = problem.graph, problem.layout.weight, problem.graph.observed
        exposure = seen.base[np.ix_(seen.classes, seen.classes)] + seen.exceptions.toarray()
        exposure *= np.outer(weight[0], weight[-1])
        np.fill_diagonal(exposure, 0)
        if (effects := problem.effects) is not None:
            exposure *= effects.boost[np.ix_(effects.cell, effects.cell)]
        strengths = graph.links * 0 if problem.strengths is None else problem.strengths
        nodes = np.flatnonzero(~problem.uninformed)
        pairs = np.dstack([graph.links.toarray(), exposure, strengths.toarray()])[
            np.ix_(nodes, nodes)
        ]
        views = [pairs, pairs.transpose(1, 0, 2)] if graph.directed else [pairs]
        return cls(problem, nodes, np.array(views, order="C"))

    def run(
        self, start: Fit, temperatures: Floats, fewest: int, most: int, seed: int
    ) -> tuple[Floats | Ints, int]:
        """The labels after a sweep at each temperature and a climb to the top; and the steps.

        They come as memberships if the data say nothing of some node.
        """
        problem, nodes = self.problem, self.nodes
        labels, side = start.labels[nodes].astype(np.int64), problem.side[nodes].astype(np.int64)
        room = min(start.k + _SPARE_BLOCKS, max(most, start.k))
        least = np.array(problem.side_k or (1, 1))
        schedule = np.append(temperatures, np.zeros(_MOST_CLIMBS))
        state, evidence = self._state(labels, side, room), self._evidence(start)
        steps = _anneal(self.pairs, side, labels, state, fewest, least, evidence, schedule, seed)
        labels = np.unique(labels, return_inverse=True)[1]
        if len(nodes) == len(problem.side):
            return labels, steps
        # A node of which nothing is known is in each block of its side by that block's share.
        sizes = np.array([np.bincount(labels, side == each) for each in (0, 1)])
        tau = (sizes / sizes.sum(axis=1, keepdims=True).clip(1))[problem.side].astype(np.float32)
        tau[nodes] = np.eye(sizes.shape[1], dtype=np.float32)[labels]
        return tau, steps

    def _state(self, labels: Ints, side: Ints, room: int) -> _State:
        """With the sums still at 0."""
        views, n = self.pairs.shape[:2]
        sizes, block_side = np.bincount(labels, minlength=room), np.zeros(room, int)
        block_side[labels] = side
        return _State(
            partners=np.zeros((n, views, room, 3)),
            tables=np.zeros((views, room, room, 3)),
            known=np.zeros((views, room, room)),
            sizes=sizes,
            block_side=block_side,
            k=np.bincount(block_side[sizes > 0], minlength=2),
            on_side=np.bincount(side, minlength=2),
            hopeless_until=np.zeros((n, room), int),
            due=np.zeros(n, int),
            gains=np.zeros(room),
        )

    def _evidence(self, fit: Fit) -> Evidence:
        graph, (shape, mean) = self.problem.graph, fit.priors.T
        strength = shape / mean

        def rising(start: Floats, count: int) -> Floats:
            """log Γ(start + x) - log Γ(start), for x from 0 to count."""
            table = np.zeros((2, count + 1))
            np.cumsum(np.log(start[:, None] + np.arange(count)), axis=1, out=table[:, 1:])
            return table

        by_links = rising(shape, graph.n_links)
        by_non_links: Floats = np.zeros((2, 0))
        by_pairs = by_non_links
        if self.problem.binary:
            by_non_links = rising(strength - shape, graph.observed.size)
            by_pairs = rising(strength, graph.observed.size)
        else:
            by_links += (shape * np.log(strength))[:, None]
        law = fit.law if fit.law.evidence > 0 else Law()
        return Evidence(by_links, by_non_links, by_pairs, tuple(shape), tuple(strength), law)


@routine
def _worth(links: float, exposure: float, strength: float, inside: int, of: Evidence) -> float:
    count = np.uint64(links + 0.5)
    value = of.by_links[inside, count]
    if of.by_pairs.shape[1]:
        pairs = np.uint64(exposure + 0.5)
        value += of.by_non_links[inside, pairs - count] - of.by_pairs[inside, pairs]
    else:
        value -= (of.shape[inside] + links) * math.log(of.rate[inside] + exposure)
    if of.law.evidence > 0 and count:
        law = of.law
        value += strength_evidence(
            links, strength, law.noise_variance, law.mean[inside], law.spread[inside]
        )
    return float(value)


@routine
def _shift(tables: Floats, partners: Floats, block: int, sign: float) -> None:
    """Add a node to a block's sums, or take it out. `partners` holds its sums by block."""
    views = len(tables)
    for view in range(views):
        for other in range(tables.shape[1]):
            for part in range(3):
                amount = sign * partners[view, other, part]
                tables[view, block, other, part] += amount
                if views == 2 or other != block:
                    tables[views - 1 - view, other, block, part] += amount


@routine
def _weigh(
    tables: Floats, partners: Floats, block: int, sizes: Ints, of: Evidence, known: Floats,
    added: bool,
) -> float:  # fmt: skip
    """What a block's pairs gain if a node is `added`; if not, update their `known` worth."""
    views, share, gain = len(tables), 1.0 if added else 0.0, 0.0
    own = tables[0, block, block]
    links, exposure, strength = own[_LINKS], own[_EXPOSURE], own[_STRENGTH]
    for view in range(views):
        for other in range(len(sizes)):
            if other == block or (added and not sizes[other]):
                continue
            worth = _worth(
                tables[view, block, other, _LINKS] + share * partners[view, other, _LINKS],
                tables[view, block, other, _EXPOSURE] + share * partners[view, other, _EXPOSURE],
                tables[view, block, other, _STRENGTH] + share * partners[view, other, _STRENGTH],
                0,
                of,
            )
            gain += worth - known[view, block, other]
            if not added:
                known[view, block, other] = known[views - 1 - view, other, block] = worth
        links += share * partners[view, block, _LINKS]
        exposure += share * partners[view, block, _EXPOSURE]
        strength += share * partners[view, block, _STRENGTH]
    worth = _worth(links, exposure, strength, 1, of)
    gain += worth - known[0, block, block]
    if not added:
        known[0, block, block] = worth
    return float(gain)


@kernel(fastmath=True, **NO_HEAP)
def _anneal(
    pairs: Floats, side: Ints, labels: Ints, state: _State, fewest: int, least: Ints, of: Evidence,
    temperatures: Floats, seed: int,
) -> int:  # fmt: skip
    """Draw each node's block anew at each temperature, in place. Returns the entries weighed.

    There are at least `fewest` blocks, and at least `least` on each side.
    """
    partners, tables, known, sizes, block_side, k, on_side, hopeless_until, due, gains = state
    views, n, room = len(pairs), len(labels), len(sizes)
    for i in range(n):
        _shift(tables, partners[i], labels[i], 1.0)
        _spread(pairs, partners, i, labels[i], 1.0)
    for block in range(room):
        _weigh(tables, partners[0], block, sizes, of, known, False)
    stream, steps = mix(np.uint64(seed)), 0
    for sweep in range(len(temperatures)):
        temperature, moved = temperatures[sweep], False
        for i in range(n):
            old, own = labels[i], side[i]
            is_last = sizes[old] == 1 and (k[0] + k[1] <= fewest or k[own] <= least[own])
            if is_last or (temperature > 0 and due[i] > sweep):
                continue
            _shift(tables, partners[i], old, -1.0)
            _weigh(tables, partners[i], old, sizes, of, known, False)
            steps += _ROWS_PER_VISIT * views * room
            sizes[old] -= 1
            k[own] -= 1 if sizes[old] == 0 else 0
            best, may_open = old, True
            for block in range(room):
                gains[block] = _BARRED
                if block != old and temperature > 0 and hopeless_until[i, block] > sweep:
                    continue
                if sizes[block] and block_side[block] == own:
                    gains[block] = math.log(sizes[block] + 1)
                elif block == old or (not sizes[block] and sizes[old] and may_open):
                    gains[block], may_open = math.log(k[own] / (on_side[own] + k[own])), False
                else:
                    continue
                gains[block] += _weigh(tables, partners[i], block, sizes, of, known, True)
                steps += views * room
            for block in range(room):
                if gains[block] > gains[best] + 1e-6:
                    best = block
            if temperature > 0:
                top, total = gains[best], 0.0
                for block in range(room):
                    behind = (top - gains[block]) / temperature
                    if gains[block] > _BARRED and behind > _SURE:
                        hopeless_until[i, block] = sweep + min(int(behind), _LONGEST_REST)
                    gains[block] = math.exp(-min(behind, 60.0))
                    total += gains[block]
                due[i] = sweep + (_REST if total - 1 < math.exp(-_SURE) else 0)
                stream += INCREMENT
                left = total * np.float64(mix(stream) >> np.uint64(11)) / 2**53
                for block in range(room):
                    if 0 <= left < gains[block] and gains[block] > 1e-20:
                        best = block
                    left -= gains[block]
            k[own] += 1 if sizes[best] == 0 else 0
            sizes[best] += 1
            block_side[best] = own
            _shift(tables, partners[i], best, 1.0)
            _weigh(tables, partners[i], best, sizes, of, known, False)
            if best != old:
                labels[i], moved = best, True
                _spread(pairs, partners, i, old, -1.0)
                _spread(pairs, partners, i, best, 1.0)
        if temperature == 0 and not moved:
            break
    return steps


@routine
def _spread(pairs: Floats, partners: Floats, i: int, block: int, sign: float) -> None:
    """Add node i, as a member of this block, to every node's sums over its partners."""
    views = len(pairs)
    for view in range(views):
        for j in range(pairs.shape[1]):
            for part in range(3):
                partners[j, views - 1 - view, block, part] += sign * pairs[view, i, j, part]
