"""Features from single node covariates: a number, or a category."""

import numpy as np

from halfseen.core.arrays import Ints
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.covariates import Covariates
from halfseen.networks.graph.pairs import indicator
from halfseen.networks.links.features.columns import Columns, labelled, log, quantiles


class Attributes:
    def __init__(self, graph: Graph, covariates: Covariates) -> None:
        self._degrees = graph.degrees
        self.numbers = {
            name: quantiles(values).astype(np.float32)
            for name, values in covariates.numbers.items()
        }
        self._means = {
            name: graph.neighbours @ values / np.maximum(self._degrees, 1)
            for name, values in self.numbers.items()
        }
        self.categories = {
            name: Category(graph, codes + 1) for name, codes in covariates.categories.items()
        }

    def columns(self, i: Ints, j: Ints) -> Columns:
        return (
            self.of_pair(i, j)
            | labelled(self.of_neighbours(i, j), "source")
            | labelled(self.of_neighbours(j, i), "target")
        )

    def of_pair(self, i: Ints, j: Ints) -> Columns:
        columns = {}
        for name, values in self.numbers.items():
            columns[f"number/{name}/source"] = values[i]
            columns[f"number/{name}/target"] = values[j]
            columns[f"number/{name}/distance"] = log(np.abs(values[i] - values[j]), 0.003)
        for name, category in self.categories.items():
            for detail, values in category.of_pair(i, j).items():
                columns[f"category/{name}/{detail}"] = values
        return columns

    def of_neighbours(self, node: Ints, other: Ints) -> Columns:
        """How much `other` resembles the neighbours of `node`."""
        degree, columns = self._degrees[node], {}
        for name, values in self.numbers.items():
            distance = np.abs(self._means[name][node] - values[other])
            columns[f"number/{name}/distance to neighbours"] = np.where(degree > 0, distance, 0)
        for name, category in self.categories.items():
            alike = sparse.lookup(category.company, node, category.codes[other])
            columns[f"category/{name}/share of neighbours"] = np.sqrt(alike / (degree + 1))
        return columns


class Category:
    """One categorical covariate; code 0 stands for unknown."""

    def __init__(self, graph: Graph, codes: Ints) -> None:
        members = indicator(codes, int(codes.max()) + 1)
        self.codes, self._sizes = codes, np.bincount(codes)
        self.company = sparse.tidy(graph.neighbours @ members)  # each node's neighbours, by code
        self._between = sparse.tidy(members.T @ graph.adjacency @ members)
        self._seen = (
            np.bincount(codes, graph.observed.degrees + graph.observed.reversed.degrees) / 2
        )
        self._total, self._density = self._seen.sum(), graph.density

    def of_pair(self, i: Ints, j: Ints) -> Columns:
        a, b = self.codes[i], self.codes[j]
        same = (a == b) & (a > 0)
        expected = self._density * self._seen[a] * self._seen[b] / self._total
        return {
            "same": same,
            "size if same": np.where(same, np.log(self._sizes[a]), 0),
            "affinity": np.log((sparse.lookup(self._between, a, b) + 1) / (expected + 1)),
        }
