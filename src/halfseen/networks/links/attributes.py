"""Features from node covariates."""

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.graph import sparse, spectral
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.pairs import indicator
from halfseen.networks.links.view import Columns, log

_MOST_NUMBERS = 12  # more are replaced by their principal components
_MOST_CATEGORIES = 12
_COMPONENTS = 48


class Attributes:
    def __init__(self, graph: Graph) -> None:
        self._degrees = graph.degrees
        numbers = list(graph.covariates.numbers.values())
        self._numbers = np.array([_ranks(values) for values in numbers], np.float32).reshape(
            -1, graph.n_nodes
        )
        self._points = None
        if len(numbers) > 2:
            self._points = _components(
                np.column_stack(list(graph.covariates.standardised().values()))
            )
            if len(numbers) > _MOST_NUMBERS:
                self._numbers = np.array(
                    [_ranks(x) for x in self._points.T[:_MOST_NUMBERS]], np.float32
                )
            self._points /= np.linalg.norm(self._points, axis=1, keepdims=True) + 1e-9
            self._company = sparse.multiply(graph.neighbours, self._points)
        self._means = (graph.neighbours @ self._numbers.T).T / np.maximum(self._degrees, 1)
        categories = list(graph.covariates.categories.values())
        if len(categories) > _MOST_CATEGORIES:  # keep those that say most about the links
            i, j, _ = sparse.entries(graph.links, graph.directed)
            categories.sort(key=lambda codes: -abs(_assortativity(codes + 1, i, j)))
        self.categories = [_Category(graph, codes + 1) for codes in categories[:_MOST_CATEGORIES]]

    def __bool__(self) -> bool:
        return bool(len(self._numbers) or self.categories)

    def columns(self, i: Ints, j: Ints) -> Columns:
        yield from self._of_pair(i, j)
        yield from self._of_neighbours(i, j)
        yield from self._of_neighbours(j, i)

    def cold_columns(self, i: Ints, j: Ints, cold: Ints, other: Ints) -> Columns:
        yield from self._of_pair(i, j)
        yield from self._of_neighbours(other, cold)

    def _of_pair(self, i: Ints, j: Ints) -> Columns:
        for values in self._numbers:
            yield from (values[i], values[j], log(np.abs(values[i] - values[j]), 0.003))
        if self._points is not None:
            yield sparse.row_products(self._points, self._points, i, j)
        for category in self.categories:
            yield from category.of_pair(i, j)

    def _of_neighbours(self, node: Ints, other: Ints) -> Columns:
        """How much `other` resembles the neighbours of `node`."""
        degree = self._degrees[node]
        for values, means in zip(self._numbers, self._means, strict=True):
            yield np.abs(means[node] - values[other]) * (degree > 0)
        if self._points is not None:
            yield sparse.row_products(self._company, self._points, node, other) / (degree + 1)
        for category in self.categories:
            yield np.sqrt(
                sparse.lookup(category.company, node, category.codes[other]) / (degree + 1)
            )


class _Category:
    """One categorical covariate; code 0 stands for unknown."""

    def __init__(self, graph: Graph, codes: Ints) -> None:
        members = indicator(codes, int(codes.max()) + 1)
        self.codes, self._sizes = codes, np.bincount(codes)
        self.company = sparse.tidy(graph.neighbours @ members)
        self._between = sparse.tidy(members.T @ graph.adjacency @ members)
        self._seen = (
            np.bincount(codes, graph.observed.degrees + graph.observed.reversed.degrees) / 2
        )
        self._total, self._density = self._seen.sum(), graph.density

    def of_pair(self, i: Ints, j: Ints) -> Columns:
        a, b = self.codes[i], self.codes[j]
        same = (a == b) & (a > 0)
        expected = self._density * self._seen[a] * self._seen[b] / self._total
        yield from (same, same * np.log(self._sizes[a]))
        yield np.log((sparse.lookup(self._between, a, b) + 1) / (expected + 1))


def _ranks(values: Floats) -> Floats:
    """Quantiles in (0, 1), equal for equal values; an unknown one is the median."""
    known = np.sort(values[~np.isnan(values)])
    ranks = (np.searchsorted(known, values) + np.searchsorted(known, values, "right")) / (
        2 * len(known)
    )
    return np.where(np.isnan(values), 0.5, ranks)


def _components(table: Floats) -> Floats:
    table = table.astype(np.float32)
    start = np.random.default_rng(0).standard_normal(
        (table.shape[1], min(table.shape[1], _COMPONENTS))
    )
    axes = spectral.leading_eigenpairs(
        lambda x: table.T @ (table @ x), start, _MOST_NUMBERS, 8, 0.01
    )[1]
    return np.asarray(table @ axes)


def _assortativity(codes: Ints, i: Ints, j: Ints) -> float:
    by_chance = ((np.bincount(codes[np.append(i, j)]) / (2 * len(i) + 1e-9)) ** 2).sum()
    return float(((codes[i] == codes[j]).sum() / (len(i) + 1e-9) - by_chance) / (1.001 - by_chance))
