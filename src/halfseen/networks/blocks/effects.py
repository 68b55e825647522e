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

_RIDGE = 1e-2  # a term that the links say nothing of gets a standard error of 10
_LEAST_VARIANCE = 0.1  # of a link over a count's; fitted rates can pass 1


@dataclass(frozen=True, eq=False)
class Effects:
    cell: Ints  # nodes with like covariates
    terms: dict[str, Floats]  # each by pair of cells
    links: Floats  # by pair of cells, each link once
    coefficients: Floats

    @classmethod
    def of(cls, graph: Graph, covariates: Covariates) -> "Effects":
        cell, terms = covariates.cells(graph.n_nodes)
        return cls(cell, terms, np.zeros(0), np.zeros(len(terms))).with_links_of(graph)

    def with_links_of(self, graph: Graph) -> "Effects":
        totals = group_totals(graph.links, self.cell, int(self.cell.max()) + 1)
        return replace(self, links=totals / _listings(graph))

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

    def standard_errors(self, graph: Graph, weight: Floats, labels: Ints, rates: Floats) -> Floats:
        """Of the coefficients, given the labels but not the blocks' rates.

        The information is a sum over pairs weighted by their rates, which the links sample. Only
        a term's variation within a pair of blocks counts, as the rates explain the rest.
        """
        i, j, _ = sparse.entries(graph.links, graph.directed)
        cells = (self.cell[i], self.cell[j])
        terms = np.column_stack([term[cells] for term in self.terms.values()])
        keys = sparse.pair_keys(labels[i], labels[j], len(rates), graph.directed)
        _, pair, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        terms -= (group_sums(pair, len(sizes), terms) / sizes[:, None])[pair]
        rate = weight[0, i] * weight[-1, j] * rates[labels[i], labels[j]] * self.boost[cells]
        inverse = np.linalg.inv(terms.T @ terms + _RIDGE * np.eye(len(self.terms)))
        # A link is there or not, so it varies less than the Poisson count that it is fitted as.
        variance = (terms.T * (1 - rate).clip(_LEAST_VARIANCE)) @ terms + _RIDGE * np.eye(
            len(self.terms)
        )
        return np.asarray(np.sqrt(np.diag(inverse @ variance @ inverse)))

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
        fit = regress(
            columns, self.links[used], expected[used] / _listings(graph), binary=False, ridge=_RIDGE
        )
        return replace(self, coefficients=fit.slopes)


def _listings(graph: Graph) -> int:
    """How many times a table of ordered pairs counts each pair."""
    return 1 if graph.directed else 2
