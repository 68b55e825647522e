"""Estimators with hard labels: restricted maximum likelihood and least squares, by local search."""

import math
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.blocks.sweep import Layout
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.pairs import group_totals

_RESTART_WORK = 3e6  # steps for all random starts together: a fraction of a second
_MOST_PASSES = 100  # with huge counts, rounding alone could keep nodes moving
_BLOCKS_TRIED = 4  # weighing every block exactly would take k² logarithms for each node


class Goal(NamedTuple):
    """Bounds on the rates, and least squares or else the likelihood."""

    low: float
    high: float
    squares: bool


def adaptive_bounds(graph: Graph, rng: np.random.Generator) -> tuple[Graph, tuple[float, float]]:
    """The thesis's bounds (V.2.4), from n observed pairs set aside; and the graph without them."""
    n = graph.n_nodes
    i, j = graph.observed.sample(min(0.2, n / graph.observed.size), rng)
    density = max(graph.has_link(i, j).sum(), 0.5) / max(len(i), 1)
    spread = max(math.log(n), 1) ** 0.2
    return graph.hiding(i, j), (min(density / spread, 0.99), min(density * spread, 1 - 1e-6))


def block_means(graph: Graph, labels: Ints, k: int) -> Floats:
    """The mean of the observed pairs between two blocks (VI.8); with none, the overall mean."""
    links, seen = group_totals(graph.links, labels, k), graph.observed.between(labels, k)
    return np.where(seen > 0, links / np.maximum(seen, 1), links.sum() / seen.sum())


def best_labels(
    graph: Graph,
    start: Ints,
    k: int,
    bounds: tuple[float, float],
    squares: bool,
    rng: np.random.Generator,
) -> Ints:
    """Single-node moves from `start` and, as far as time allows, from random labels too."""
    problem, n = Problem.of(graph, False), graph.n_nodes
    block_side = np.bincount(start, problem.side, k) > 0
    allowed = block_side == (problem.side > 0)[:, None]
    best, best_value = start, -np.inf
    for attempt in range(int(np.clip(_RESTART_WORK / (n * k * k + graph.n_links) / 10, 1, 300))):
        labels = (
            (rng.random((n, k)) * allowed).argmax(axis=1) if attempt else start.astype(np.int64)
        )
        tables = np.stack([group_totals(graph.links, labels, k), graph.observed.between(labels, k)])
        value = _climb(problem.layout, allowed, labels, tables, Goal(*bounds, squares))
        if value > best_value + 1e-9:
            best, best_value = labels, value
    return best


@kernel
def _slopes(links: float, seen: float, goal: Goal) -> tuple[float, float]:
    """What each link and each observed pair adds to the objective, at the best rate in bounds."""
    rate = min(max(links / max(seen, 1e-9), goal.low, 1e-12), goal.high)
    if goal.squares:
        return 2 * rate, -rate * rate
    per_pair = math.log(max(1 - rate, 1e-12))
    return math.log(rate) - per_pair, per_pair


@kernel
def _worth(tables: Floats, a: int, b: int, goal: Goal) -> float:
    """One pair of blocks' share of the objective."""
    per_link, per_pair = _slopes(tables[0, a, b], tables[1, a, b], goal)
    return float(tables[0, a, b] * per_link + tables[1, a, b] * per_pair)


@kernel
def _place(
    tables: Floats, partners: Floats, block: int, sign: float, goal: Goal, weigh: bool
) -> float:
    """Add a node to a block, or take it out; if `weigh`, return the change in the objective."""
    change = 0.0
    for other in range(tables.shape[1]):
        for view in range(2):
            a, b = (block, other) if view == 0 else (other, block)
            change -= _worth(tables, a, b, goal) if weigh else 0.0
            for table in range(2):
                tables[table, a, b] += sign * partners[min(view, len(partners) - 1), table, other]
            change += _worth(tables, a, b, goal) if weigh else 0.0
    return change


@kernel(fastmath=True)
def _promise(slopes: Floats, partners: Floats, promise: Floats) -> None:
    """A node's gain in each block if the rates stayed as they are."""
    promise[:] = 0
    for view in range(len(partners)):
        for table in range(2):
            for other in range(len(promise)):
                amount = partners[view, table, other]
                if amount != 0:
                    for block in range(len(promise)):
                        promise[block] += amount * slopes[view, table, other, block]


@kernel
def _climb(layout: Layout, allowed: Floats, labels: Ints, tables: Floats, goal: Goal) -> float:
    """Move nodes, each to the exactly best of its most promising blocks, until none gains.

    Returns the objective.
    """
    (n, k), views, cells = allowed.shape, len(layout.base), layout.base.shape[2]
    sizes, partners = np.zeros((cells, k)), np.zeros((views, 2, k))
    slopes, promise = np.zeros((2, 2, k, k)), np.zeros(k)
    for i in range(n):
        sizes[layout.cell[i], labels[i]] += 1
    for _ in range(_MOST_PASSES):
        moved = False
        for a in range(k):
            for b in range(k):
                for table, slope in enumerate(_slopes(tables[0, a, b], tables[1, a, b], goal)):
                    slopes[0, table, b, a] = slopes[1, table, a, b] = slope
        for i in range(n):
            sizes[layout.cell[i], labels[i]] -= 1
            partners[:] = 0
            for view in range(views):
                for table, rows in enumerate((layout.links, layout.exceptions)):
                    for at in range(rows.start[view * n + i], rows.start[view * n + i + 1]):
                        partners[view, table, labels[rows.other[at]]] += rows.value[at]
                for cell in range(cells):
                    for block in range(k):
                        partners[view, 1, block] += (
                            layout.base[view, 0, layout.cell[i], cell] * sizes[cell, block]
                        )
            _promise(slopes, partners, promise)
            for block in range(k):
                if block == labels[i] or not allowed[i, block]:
                    promise[block] = -np.inf
            best, best_gain = labels[i], -_place(tables, partners, labels[i], -1.0, goal, True)
            for _ in range(_BLOCKS_TRIED):
                block = int(promise.argmax())
                if promise[block] > -np.inf:
                    gain, promise[block] = _place(tables, partners, block, 1.0, goal, True), -np.inf
                    _place(tables, partners, block, -1.0, goal, False)
                    if gain > best_gain + 1e-6:
                        best, best_gain, moved = block, gain, True
            _place(tables, partners, best, 1.0, goal, False)
            labels[i] = best
            sizes[layout.cell[i], best] += 1
        if not moved:
            break
    total = 0.0
    for a in range(k):
        for b in range(k):
            total += _worth(tables, a, b, goal)
    return total
