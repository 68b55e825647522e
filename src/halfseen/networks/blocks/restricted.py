"""Estimators with hard labels: restricted maximum likelihood and least squares, by local search."""

import math

import numpy as np

from halfseen.core.compiled import kernel
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.blocks.sweep import Layout
from halfseen.networks.graph import PartialGraph
from halfseen.networks.pairs import group_totals
from halfseen.networks.sparse import Floats, Ints

_RESTART_WORK = 3e6
_MOST_PASSES = 100  # with huge counts, rounding alone could keep nodes moving


def adaptive_bounds(
    graph: PartialGraph, rng: np.random.Generator
) -> tuple[PartialGraph, tuple[float, float]]:
    """The thesis's bounds (V.2.4), from n observed pairs set aside; and the graph without them."""
    n = graph.n_nodes
    i, j = graph.observed.sample(min(0.2, n / graph.observed.size), rng)
    density = max(graph.has_link(i, j).sum(), 0.5) / max(len(i), 1)
    spread = max(math.log(n), 1) ** 0.2
    return graph.hiding(i, j), (min(density / spread, 0.99), min(density * spread, 1 - 1e-6))


def block_means(graph: PartialGraph, labels: Ints, k: int) -> Floats:
    """The mean of the observed pairs between two blocks (VI.8); with none, the overall mean."""
    links, seen = group_totals(graph.links, labels, k), graph.observed.between(labels, k)
    return np.where(seen > 0, links / np.maximum(seen, 1), links.sum() / seen.sum())


def best_labels(
    graph: PartialGraph,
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
        value = _climb(problem.layout, allowed, labels, tables, *bounds, squares)
        if value > best_value + 1e-9:
            best, best_value = labels, value
    return best


@kernel
def _worth(links: float, seen: float, low: float, high: float, squares: bool) -> float:
    """One pair of blocks' share of the objective, at its best rate within the bounds."""
    rate = min(max(links / max(seen, 1e-9), low, 1e-12), high)
    if squares:
        return rate * (2 * links - seen * rate)
    return links * math.log(rate) + (seen - links) * math.log(max(1 - rate, 1e-12))


@kernel
def _place(
    tables: Floats,
    partners: Floats,
    block: int,
    sign: float,
    low: float,
    high: float,
    squares: bool,
) -> float:
    """Add a node to a block, or take it out; returns the change in the objective."""
    change = 0.0
    for other in range(tables.shape[1]):
        for view in range(2):
            a, b = (block, other) if view == 0 else (other, block)
            change -= _worth(tables[0, a, b], tables[1, a, b], low, high, squares)
            for table in range(2):
                tables[table, a, b] += sign * partners[min(view, len(partners) - 1), table, other]
            change += _worth(tables[0, a, b], tables[1, a, b], low, high, squares)
    return change


@kernel
def _climb(
    layout: Layout,
    allowed: Floats,
    labels: Ints,
    tables: Floats,
    low: float,
    high: float,
    squares: bool,
) -> float:
    """Move nodes, each to its exactly best block, until none gains. Returns the objective."""
    (n, k), views, cells = allowed.shape, len(layout.base), layout.base.shape[2]
    sizes, partners = np.zeros((cells, k)), np.zeros((views, 2, k))
    for i in range(n):
        sizes[layout.cell[i], labels[i]] += 1
    for _ in range(_MOST_PASSES):
        moved = False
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
            best, best_gain = (
                labels[i],
                -_place(tables, partners, labels[i], -1.0, low, high, squares),
            )
            for block in range(k):
                if allowed[i, block]:
                    gain = _place(tables, partners, block, 1.0, low, high, squares)
                    _place(tables, partners, block, -1.0, low, high, squares)
                    if gain > best_gain + 1e-6:
                        best, best_gain, moved = block, gain, True
            _place(tables, partners, best, 1.0, low, high, squares)
            labels[i] = best
            sizes[layout.cell[i], best] += 1
        if not moved:
            break
    total = 0.0
    for a in range(k):
        for b in range(k):
            total += _worth(tables[0, a, b], tables[1, a, b], low, high, squares)
    return total
