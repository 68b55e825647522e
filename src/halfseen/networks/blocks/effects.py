"""Covariate effects: a pair's rate is multiplied by exp(coefficients · terms)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.learning.regression import regress
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.covariates import Covariates
from halfseen.networks.graph.pairs import group_sums, group_totals


@dataclass(frozen=True, eq=False)
class Effects:
    cell: Ints  # nodes with like covariates
    terms: dict[str, Floats]  # each by pair of cells
    links: Floats  # by pair of cells, each link once
    coefficients: Floats

    @classmethod
    def of(cls, graph: Graph, covariates: Covariates) -> "Effects":
        cell, terms = covariates.cells(graph.n_nodes)
        links = group_totals(graph.links, cell, int(cell.max()) + 1) / _listings(graph)
        return cls(cell, terms, links, np.zeros(len(terms)))

    @cached_property
    def log_boost(self) -> Floats:
        return np.tensordot(self.coefficients, np.stack(list(self.terms.values())), 1)

    @cached_property
    def boost(self) -> Floats:
        return np.exp(self.log_boost)

    @property
    def evidence(self) -> float:
        """The effects' share of the log-likelihood, less BIC's price for them."""
        price = 0.5 * len(self.terms) * np.log(1 + self.links.sum())
        return float((self.links * self.log_boost).sum() - price)

    def refitted(self, graph: Graph, weight: Floats, tau: Floats, rates: Floats) -> "Effects":
        """Poisson regression of the links between cells on the terms, given the blocks."""
        seen, count = graph.observed, len(self.links)
        sent, received = (weight[0, :, None] * tau) @ rates, weight[-1, :, None] * tau
        finer = 4 * self.cell + seen.classes
        out, into = (
            group_sums(finer, 4 * count, x).reshape(count, 4, -1) for x in (sent, received)
        )
        expected = (
            np.einsum("ab,iak->ibk", seen.base, out).reshape(count, -1) @ into.reshape(count, -1).T
        )
        itself = np.diag(seen.base)[seen.classes] * np.einsum("ik,ik->i", sent, received)
        expected -= np.diag(np.bincount(self.cell, itself, count))
        i, j, sign = sparse.entries(seen.exceptions, True)
        listed = sign * sparse.row_products(sent, received, i, j)
        expected += np.bincount(self.cell[i] * count + self.cell[j], listed, count**2).reshape(
            count, count
        )
        used = expected > 1e-9
        columns = np.column_stack([term[used] for term in self.terms.values()])
        fit = regress(columns, self.links[used], expected[used] / _listings(graph), binary=False)
        return replace(self, coefficients=fit.slopes)


def _listings(graph: Graph) -> int:
    """How many times a table of ordered pairs counts each pair."""
    return 1 if graph.directed else 2
