"""A network laid out for the sweep, under one model: plain or degree-corrected, with covariates."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.networks.blocks.degrees import degree_evidence
from halfseen.networks.blocks.effects import Effects
from halfseen.networks.blocks.sweep import Layout
from halfseen.networks.designs.base import Design
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import SECOND_SIDE, Graph
from halfseen.networks.graph.degrees import degree_weights
from halfseen.networks.graph.sparse import Matrix, Rows


@dataclass(frozen=True, eq=False)
class _Constant:
    """The part of the log-likelihood that no labelling changes. Only the ICL asks for it."""

    graph: Graph
    weight: Floats | None

    @cached_property
    def value(self) -> float:
        graph = self.graph
        value = 0.0 if self.weight is None else degree_evidence(graph, self.weight)
        if graph.counts:
            from scipy.special import gammaln

            value -= gammaln(graph.links.data.astype(float) + 1).sum() / (
                1 if graph.directed else 2
            )
        return value


@dataclass(frozen=True, eq=False)
class Problem:
    graph: Graph
    degree_corrected: bool
    layout: Layout
    cell_class: Ints  # each cell's class in the graph's pair sets
    constant: _Constant
    design: Design | None = None  # only one that is not at random, and so shapes the fit
    effects: Effects | None = None
    strengths: Matrix | None = None  # of the links, if they have counts or weights
    side_k: tuple[int, int] | None = None  # the blocks that each side must have
    shrunk: bool = True  # whether the M step leans on the priors

    @classmethod
    def of(cls, graph: Graph, degree_corrected: bool, effects: Effects | None = None) -> "Problem":
        views = 2 if graph.directed else 1
        finer = 0 if effects is None else 4 * effects.cell
        classes = graph.observed.classes + finer
        is_used = np.bincount(classes) > 0
        used, cell = np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[classes]
        weight: Floats = np.ones((views, graph.n_nodes), np.float32)
        if degree_corrected:
            weight = degree_weights(graph).astype(np.float32)
        constant = _Constant(graph, weight if degree_corrected else None)
        pick = np.ix_(used % 4, used % 4)
        base = np.stack([graph.observed.base[pick], graph.possible.base[pick]])
        layout = Layout(
            _views(graph.links, graph.directed),
            _views(graph.observed.exceptions, graph.directed),
            cell.astype(np.int32),
            np.stack([base, base.transpose(0, 2, 1)][:views]),
            weight,
        )
        return cls(graph, degree_corrected, layout, used % 4, constant, effects=effects)

    @property
    def binary(self) -> bool:
        """Whether the likelihood is Bernoulli. Weighted pairs need Poisson's, to stay sparse."""
        return not (self.degree_corrected or self.graph.counts or self.effects)

    @cached_property
    def side(self) -> Ints:
        return np.asarray(self.graph.observed.classes & SECOND_SIDE, np.int32)

    @cached_property
    def uninformed(self) -> Mask:
        """Nodes of which the data say nothing. Their labels are summed out of the ICL."""
        seen = self.graph.observed
        unseen = seen.degrees + seen.reversed.degrees == 0
        return np.asarray(unseen | (self.layout.weight.sum(axis=0) == 0))

    @cached_property
    def swept(self) -> Layout:
        """The layout with each pair's exposure times its partner's weight and covariate effect."""
        layout, n, effects = self.layout, self.graph.n_nodes, self.effects
        rows = layout.exceptions
        if not self.degree_corrected and effects is None:
            return layout
        factor = np.concatenate(
            [
                weight[rows.other[rows.start[view * n] : rows.start[view * n + n]]]
                for view, weight in enumerate(layout.weight[::-1])
            ]
        )
        if effects is not None:
            coarse = np.zeros(len(self.cell_class), int)
            coarse[layout.cell] = effects.cell
            own = np.repeat(np.arange(len(rows.start) - 1) % n, np.diff(rows.start))
            factor *= effects.boost[effects.cell[own], effects.cell[rows.other]]
            layout = layout._replace(base=layout.base * effects.boost[np.ix_(coarse, coarse)])
        factor *= rows.value
        return layout._replace(exceptions=rows._replace(value=factor))

    def with_weights(self, weight: Floats) -> "Problem":
        return replace(self, layout=self.layout._replace(weight=weight.astype(np.float32)))


def _views(matrix: Matrix, directed: bool) -> Rows:
    if not directed:
        return sparse.rows_of(matrix)
    out, into = sparse.rows_of(matrix), sparse.rows_of(matrix.T.tocsr())
    return Rows(
        np.concatenate([out.start[:-1], into.start + out.start[-1]], dtype=np.int32),
        np.concatenate([out.other, into.other], dtype=np.int32),
        np.concatenate([out.value, into.value]),
    )
