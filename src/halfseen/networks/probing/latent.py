"""A Bayesian latent-space model, for networks in which few pairs have been tested.

Its likelihood stays right however the tested pairs were chosen from earlier results. A model that
trains by hiding pairs does not: which pairs were tested next gives the hidden ones away.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel
from halfseen.core.parallel import run_tasks
from halfseen.networks import ranking
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.model import NetworkModel

WIDTH = 8  # a node's own term, then its position
_CHAINS, _DRAWS = 2, 16
_STEPS, _FEWEST_STEPS, _WORK = 800, 160, 6e8
_MOMENTUM = 0.9


@dataclass(kw_only=True, eq=False)
class LatentSpace(NetworkModel):
    """log odds(i, j) = level + own_i + own_j + x_i·x_j - (|x_i|² + |x_j|²) / 4.

    That is halfway between a distance model and an inner-product one. Probabilities are averaged
    over posterior draws, so that little-tested nodes keep the benefit of the doubt. A directed
    network's nodes have one set of values as senders and another as receivers.
    """

    def _fit(self, graph: Graph, seed: int) -> None:
        i, j = graph.observed.members()
        ends = i.astype(np.int32), (j + graph.n_nodes * graph.directed).astype(np.int32)
        chain = partial(
            _chain,
            *ends,
            graph.has_link(i, j).astype(np.float32),
            graph.n_nodes * (1 + graph.directed),
            seed,
        )
        self._draws = [
            draw for draws in run_tasks(chain, range(_CHAINS), "Sampling") for draw in draws
        ]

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


def _chain(i: Ints, j: Ints, is_link: Floats, n: int, seed: int, number: int) -> list[Floats]:
    """Draws by Langevin dynamics with momentum, each as (half the pair's constant, position)."""
    rng = np.random.default_rng([seed, number])
    steps = int(np.clip(_WORK / (len(i) + 10 * n), _FEWEST_STEPS, _STEPS))
    stiffness = sum(np.bincount(ends, 0.04 + 0.6 * is_link, n) for ends in (i, j))
    pace = (0.25 / np.sqrt(1 + stiffness)).astype(np.float32)
    state = 0.3 * rng.standard_normal((n, WIDTH), np.float32)
    velocity = np.zeros_like(state)
    level, variance, draws = (
        math.log((is_link.sum() + 1) / (len(i) + 2)),
        np.ones(WIDTH, np.float32),
        [],
    )
    for step in range(steps):
        # Momentum sums many kicks, so uniform ones serve as well as normal ones, and cost less.
        noise = (rng.random(state.shape, np.float32) - 0.5) * 12**0.5
        level += _step(i, j, is_link, level, state, velocity, pace, variance, noise)
        if step > steps // 5 and step % 10 == 0:  # the spreads are learned too
            squares = np.einsum("ij,ij->j", state, state)
            variance[0], variance[1:] = (
                (squares[0] + 10) / (n + 10),
                (squares[1:].mean() + 1.5) / (n + 1.5),
            )
        if (steps - 1 - step) % (steps // 2 // _DRAWS) == 0 and step >= steps // 2:
            draws.append(state.copy())
            draws[-1][:, 0] += level / 2 - (state[:, 1:] ** 2).sum(axis=1) / 4
    return draws


@kernel(fastmath=True)
def _step(
    i: Ints, j: Ints, is_link: Floats, level: float, state: Floats, velocity: Floats,
    pace: Floats, variance: Floats, noise: Floats,
) -> float:  # fmt: skip
    """Move every node once; returns a damped Newton step for the level."""
    # With a 1 for its own term, one product gives the log odds and one sum every force.
    place, own = state.copy(), np.empty(len(state), np.float32)
    for node in range(len(state)):
        own[node], place[node, 0] = state[node, 0] + (level - 1) / 2, 1
        for x in range(1, WIDTH):
            own[node] -= np.float32(0.25) * state[node, x] * state[node, x]
    errors, one = np.empty(len(i), np.float32), np.float32(1)
    for at in range(len(i)):
        a, b = np.uint32(i[at]), np.uint32(j[at])
        log_odds = own[a] + own[b]
        for x in range(WIDTH):
            log_odds += place[a, x] * place[b, x]
        errors[at] = log_odds
    slope, curvature = 0.0, 1.0
    for at in range(len(i)):
        chance = one / (one + np.exp(-max(errors[at], np.float32(-30))))
        errors[at] = is_link[at] - chance
        slope, curvature = slope + errors[at], curvature + chance * (one - chance)
    force = np.zeros_like(state)
    for at in range(len(i)):
        a, b, error = np.uint32(i[at]), np.uint32(j[at]), errors[at]
        for x in range(WIDTH):
            force[a, x] += error * place[b, x]
            force[b, x] += error * place[a, x]
    for node in range(len(state)):
        for x in range(WIDTH):
            pull = 1 / variance[x] + (0.5 * force[node, 0] if x else 0.0)
            push = pace[node] * (force[node, x] - pull * state[node, x])
            velocity[node, x] = (
                _MOMENTUM * velocity[node, x] + push + (1 - _MOMENTUM**2) ** 0.5 * noise[node, x]
            )
            state[node, x] += pace[node] * velocity[node, x]
    return 0.3 * slope / curvature
