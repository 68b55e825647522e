"""A Bayesian latent-space model, for networks in which few pairs have been tested.

Its likelihood stays right however the tested pairs were chosen from earlier results. A model that
trains by hiding pairs does not: which pairs were tested next gives the hidden ones away.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.compiled import NO_HEAP, kernel, routine
from halfseen.core.lanes import Lanes, aligned, load, plus_scaled, prefetch, repeated, store, total
from halfseen.core.parallel import run_tasks
from halfseen.networks import ranking
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.model import NetworkModel

WIDTH = 8  # a node's own term, then its position
_IS_POSITION = (np.arange(WIDTH) > 0).astype(np.float32)
_CHAINS = 2
_DRAWS = 16  # from each chain
_MOMENTUM = 0.9
# A chain takes the most steps unless it would visit more than this many pairs, and then fewer.
_WORK = 6e8
_MOST_STEPS = 800
_FEWEST_STEPS = 160
# Non-links are most of the tests and each pulls weakly, so they take turns: a step visits one in
# this many, with that many times the force. Momentum spans ten steps, and evens the turns out.
_TURNS = 4
# Scoring a pair takes every draw, so past this many candidates a search is quicker.
_MOST_SCORED = 100_000
_AT_ONCE = 256  # tests; their nodes are still in the cache when the forces are added


class _Tests(NamedTuple):
    """The tested pairs that one step visits."""

    i: Ints
    j: Ints
    is_link: Floats
    weight: Floats  # how many tests each stands for


class _Nodes(NamedTuple):
    """A chain's state, with a row for each node. Column 0 is for the node's own term."""

    state: Floats
    velocity: Floats
    force: Floats
    point: Floats  # the state with a 1 in column 0, so that one sum gives all of a node's forces
    own: Floats  # with these, a pair's log odds are level + own[i] + own[j] + point[i] · point[j]
    pace: Floats


@dataclass(kw_only=True, eq=False)
class LatentSpace(NetworkModel):
    """log odds(i, j) = level + own_i + own_j + x_i·x_j - (|x_i|² + |x_j|²) / 4.

    That is halfway between a distance model and an inner-product one. Probabilities are averaged
    over posterior draws, so that little-tested nodes keep the benefit of the doubt. A directed
    network's nodes have one set of values as senders and another as receivers.
    """

    def _fit(self, graph: Graph, seed: int) -> None:
        i, j = graph.observed.members()
        is_link = graph.has_link(i, j)
        # As a receiver, node j of a directed network has row n + j.
        first_receiver = graph.n_nodes if graph.directed else 0
        chain = partial(
            _chain, i, j + first_receiver, is_link, first_receiver + graph.n_nodes, seed
        )
        self._draws = [
            draw for draws in run_tasks(chain, range(_CHAINS), "Sampling") for draw in draws
        ]

    def _most_to_score(self, per_node: int | None) -> int:
        return min(_MOST_SCORED, super()._most_to_score(per_node))

    def _factors(self, draw: Floats) -> ranking.Factors:
        n, ones = self.graph_.n_nodes, np.ones((self.graph_.n_nodes, 1), np.float32)
        return ranking.Factors(
            np.hstack([draw[:n, :1], ones, draw[:n, 1:]]), np.hstack([ones, draw[-n:]])
        )

    def _probabilities(self, i: Ints, j: Ints) -> Floats:
        return np.asarray(
            sum(expit(self._factors(draw).scores(i, j)) for draw in self._draws) / len(self._draws)
        )

    def _search(
        self, pairs: PairSet, count: int, per_node: int | None
    ) -> tuple[Ints, Ints, Floats]:
        keys = []
        for draws in np.array_split(
            np.array(self._draws), 2 * _CHAINS
        ):  # a chain turns only slowly
            mean = draws.mean(axis=0)
            mean[:, 0] += 1 - np.median(mean[:, 0])  # the search keeps only positive scores
            i, j = ranking.best_members(self._factors(mean), pairs, 4 * count, per_node, work=5e8)
            keys.append(sparse.pair_keys(i, j, pairs.n, True))
        i, j = np.divmod(sparse.distinct(np.concatenate(keys)), pairs.n)
        return i, j, self.probabilities(i, j)


def _chain(i: Ints, j: Ints, is_link: Mask, n: int, seed: int, number: int) -> list[Floats]:
    """Draws by Langevin dynamics with momentum, each as (half the pair's constant, position)."""
    rng = np.random.default_rng([seed, number])
    steps = int(np.clip(_WORK / (len(i) + 10 * n), _FEWEST_STEPS, _MOST_STEPS))
    turns = _in_turns(i, j, is_link)
    stiffness = sum(np.bincount(ends, np.where(is_link, 0.64, 0.04), n) for ends in (i, j))
    tables = aligned(4, n, WIDTH)
    tables[:] = 0
    state, velocity, force, point = tables
    state[:] = 0.3 * rng.standard_normal((n, WIDTH), np.float32)
    pace = (0.25 / np.sqrt(1 + stiffness)).astype(np.float32)
    nodes = _Nodes(state, velocity, force, point, np.empty(n, np.float32), pace)
    variance, room = np.ones(WIDTH, np.float32), np.empty(_AT_ONCE, np.float32)
    level = math.log((is_link.sum() + 1) / (len(i) + 2))
    # Momentum sums many kicks, so uniform ones serve as well as normal ones. Each step reads its
    # kicks from another place in one store, which costs far less than drawing them anew.
    kicks = rng.random(2 * state.size + 2**16, np.float32) - np.float32(0.5)
    kicks *= np.float32((12 * (1 - _MOMENTUM**2)) ** 0.5)
    draws = []
    for step, first in enumerate(rng.integers(len(kicks) - state.size, size=steps)):
        # Moving comes first, since it also fills in what the forces are computed from.
        _move(nodes, 1 / variance, _IS_POSITION, kicks[first:])
        level += _pull(turns[step % _TURNS], level, nodes, room)
        if step > steps // 5 and step % 10 == 0:  # the spreads are learned too
            squares = np.einsum("ij,ij->j", state, state)
            variance[0] = (squares[0] + 10) / (n + 10)
            variance[1:] = (squares[1:].mean() + 1.5) / (n + 1.5)
        if (steps - 1 - step) % (steps // 2 // _DRAWS) == 0 and step >= steps // 2:
            draws.append(state.copy())
            draws[-1][:, 0] += level / 2 - np.einsum("ij,ij->i", state[:, 1:], state[:, 1:]) / 4
    return draws


def _in_turns(i: Ints, j: Ints, is_link: Mask) -> list[_Tests]:
    """Every link in each turn, and each non-link in one."""
    turn = np.cumsum(~is_link) % _TURNS
    weight = np.where(is_link, 1, _TURNS).astype(np.float32)
    i, j, result = i.astype(np.uint32), j.astype(np.uint32), is_link.astype(np.float32)
    visited = (np.flatnonzero(is_link | (turn == number)) for number in range(_TURNS))
    return [_Tests(i[at], j[at], result[at], weight[at]) for at in visited]


@kernel(fastmath=True, **NO_HEAP)
def _pull(tests: _Tests, level: float, nodes: _Nodes, residual: Floats) -> float:
    """Add the likelihood's gradient to the forces. Returns a damped Newton step for the level."""
    point, force, own = nodes.point, nodes.force, nodes.own
    one, slope, curvature = np.float32(1), np.float32(0), np.float32(1)
    for first in range(0, len(tests.i), _AT_ONCE):
        i, j = tests.i[first : first + _AT_ONCE], tests.j[first : first + _AT_ONCE]
        is_link, weight = tests.is_link[first:], tests.weight[first:]
        for at in range(len(i)):
            prefetch(force, WIDTH * j[at])
            a, b = load(point, WIDTH * i[at], WIDTH), load(point, WIDTH * j[at], WIDTH)
            residual[at] = own[i[at]] + own[j[at]] + total(plus_scaled(repeated(0), a, b))
        for at in range(len(i)):
            chance = one / (one + _exp(-residual[at] - np.float32(level)))
            residual[at] = weight[at] * (is_link[at] - chance)
            slope += residual[at]
            curvature += weight[at] * chance * (one - chance)
        # A node's tests are in a row. Its own sum stays in a register until the last of them.
        pull = repeated(0)
        for at in range(len(i)):
            a, b = WIDTH * i[at], WIDTH * j[at]
            _add_to_row(force, b, residual[at], load(point, a, WIDTH))
            pull = plus_scaled(pull, residual[at], load(point, b, WIDTH))
            if at + 1 == len(i) or i[at + 1] != i[at]:
                _add_to_row(force, a, 1.0, pull)
                pull = repeated(0)
    return 0.3 * float(slope / curvature)


@routine
def _add_to_row(table: Floats, at: int, factor: float, row: Lanes) -> None:
    store(table, at, WIDTH, plus_scaled(load(table, at, WIDTH), factor, row))


@routine
def _exp(x: np.float32) -> np.float32:
    """To 0.1% between -16 and 16. Unlike the library's, it is computed for many pairs at once."""
    small = min(max(x, np.float32(-16)), np.float32(16)) * np.float32(1 / 256)
    power = np.float32(1) + small * (
        np.float32(1) + small * (np.float32(0.5) + small * np.float32(1 / 6))
    )
    for _ in range(8):
        power *= power
    return power


@kernel(fastmath=True, **NO_HEAP)
def _move(nodes: _Nodes, precision: Floats, is_position: Floats, kicks: Floats) -> None:
    """One step under the forces and the prior. The forces are then cleared."""
    zero, positions = repeated(0), load(is_position, 0, WIDTH)
    first, prior = plus_scaled(repeated(1), -1, positions), load(precision, 0, WIDTH)
    for node in range(len(nodes.own)):
        at, pace = WIDTH * node, nodes.pace[node]
        state, own_force = load(nodes.state, at, WIDTH), nodes.force[node, 0]
        # The log odds fall with a node's squared length, so its own force also draws it inwards.
        inward = plus_scaled(zero, state, plus_scaled(prior, own_force / 2, positions))
        force = plus_scaled(load(nodes.force, at, WIDTH), -1, inward)
        velocity = plus_scaled(load(kicks, at, WIDTH), _MOMENTUM, load(nodes.velocity, at, WIDTH))
        velocity = plus_scaled(velocity, pace, force)
        state = plus_scaled(state, pace, velocity)
        position = plus_scaled(zero, positions, state)
        store(nodes.velocity, at, WIDTH, velocity)
        store(nodes.state, at, WIDTH, state)
        store(nodes.force, at, WIDTH, zero)
        store(nodes.point, at, WIDTH, plus_scaled(first, 1, position))
        # Each end takes back half of the 1 that column 0 adds to the product.
        nodes.own[node] = nodes.state[node, 0] - total(plus_scaled(zero, state, position)) / 4 - 0.5
