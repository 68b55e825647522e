"""The estimator of communities that users fit."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError
from halfseen.core.estimator import Estimator
from halfseen.core.options import option
from halfseen.core.parallel import serial_blas
from halfseen.networks.communities.found import find
from halfseen.networks.communities.report import communities_page, overlay_of
from halfseen.networks.drawing.overlay import Overlay
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.sparse import Matrix
from halfseen.networks.group_report import agreement_with_categories
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable

MAX_RESTARTS = 10_000


@dataclass(kw_only=True, eq=False)
class Communities(Estimator, Reportable):
    """Groups with more links inside them than between them, and no resolution to set.

    It fits the degree-corrected assortative block model to the observed pairs. It uses the
    network's weights, directions and sides, and finds one community if there are no more groups
    than chance gives.

    Parameters
    ----------
    restarts : int or None
        How many more times to search from a fresh start. By default small networks get up to 15
        and large ones none.
    random_state : int or None
        The same seed gives the same communities. None draws a new one each time.

    Attributes
    ----------
    labels_ : array of shape (n,)
        Each node's community, in the order of `graph_.nodes`. They count from 0, the largest first.
    confidence_ : array of shape (n,)
        The probability of that community, allowing for what differs between fits.
    k_ : int
        The number of communities.
    evidence_ : float
        The log odds of the best partition found, against no communities.
    levels_ : dict
        The labels at every nested level, from the coarsest to the finest. The keys are the
        columns of `communities()`, and `labels_` is the one called "community".
    memberships_ : scipy.sparse.csr_array of shape (n, k)
        1 at each node's community, and at any others that it also belongs to.

    Examples
    --------
    >>> graph = hs.simulate_blocks(100, [[0.5, 0.05], [0.05, 0.5]]).graph
    >>> model = hs.Communities().fit(graph)
    >>> model.k_
    2
    >>> model.communities().columns
    ['node', 'community', 'confidence']
    """

    restarts: int | None = None
    random_state: int | None = 0

    def fit(self, graph: Graph, y: Any = None) -> Self:
        """Find the communities of a network.

        Parameters
        ----------
        graph : PartialGraph
            The network.
        y : None
            Ignored; scikit-learn passes it.

        Returns
        -------
        self
        """
        if not isinstance(graph, Graph):
            kind = type(graph).__name__
            raise InputError(f"fit takes a PartialGraph, not {kind}. See read_graph.")
        if self.restarts is not None and self.restarts not in range(MAX_RESTARTS + 1):
            raise InputError(
                f"{option('restarts')} must be a whole number from 0 to {MAX_RESTARTS:,}, "
                f"not {self.restarts!r}."
            )
        graph.require_links()
        seed = self.random_state
        seed = int(np.random.default_rng().integers(2**32)) if seed is None else seed
        starts = None if self.restarts is None else 1 + int(self.restarts)
        with serial_blas():
            self._found = find(graph.for_learning(), seed, starts)
        self.graph_: Graph = self._found.graph
        self.labels_: Ints = self._found.labels
        self.confidence_: Floats = self._found.confidence
        self.k_: int = self._found.k
        self.evidence_: float = self._found.evidence
        return self

    def fit_predict(self, graph: Graph, y: Any = None) -> Ints:
        """Find the communities of a network, and give each node's.

        Parameters
        ----------
        graph : PartialGraph
            The network.
        y : None
            Ignored; scikit-learn passes it.

        Returns
        -------
        numpy.ndarray of shape (n,)
        """
        return self.fit(graph).labels_

    @property
    def levels_(self) -> dict[str, Ints]:
        """The labels at every level. The other levels are found when first asked for."""
        self._require_fitted()
        return self._found.levels

    @property
    def memberships_(self) -> Matrix:
        """A sparse matrix with a 1 at every community that each node belongs to."""
        self._require_fitted()
        return self._found.memberships

    def communities(self, overlaps: bool = False) -> pl.DataFrame:
        """List every node's community.

        Parameters
        ----------
        overlaps : bool
            Add the column `also_in`: each node's other communities as text, such as "3 7".

        Returns
        -------
        polars.DataFrame
            The columns are `node`, `community` and `confidence`; then any other levels, such as
            `coarser_1` and `finer_1`; and `side` for a bipartite network.
        """
        self._require_fitted()
        graph = self.graph_
        columns = {"node": graph.nodes, "community": self.labels_, "confidence": self.confidence_}
        table = pl.DataFrame(columns | self._found.other_levels)
        if (side := graph.names.second_side) is not None:
            table = table.with_columns(side=np.where(side, "target", "source"))
        if overlaps:
            others = self._found.others.group_by("position").agg(
                pl.col("also_in").cast(str).str.join(" ")
            )
            blank = pl.repeat(None, graph.n_nodes, dtype=pl.String, eager=True)
            table = table.with_columns(also_in=blank.scatter(others["position"], others["also_in"]))
        return table

    def overlaps(self) -> pl.DataFrame:
        """List the other communities of the nodes that belong to several.

        Returns
        -------
        polars.DataFrame
            A row for each such membership: `node`, its own `community`, the one that it is
            `also_in`, and its `links` into that one.
        """
        self._require_fitted()
        table = self._found.others
        names = self.graph_.nodes.gather(table["position"])
        return table.drop("position").insert_column(0, names.alias("node"))

    def describe(self) -> str:
        """Say what was found, in a few sentences.

        Returns
        -------
        str
        """
        self._require_fitted()
        return self._found.describe()

    @property
    def summary(self) -> dict[str, Any]:
        """The key facts of the network and of its communities, as a dict of plain values."""
        self._require_fitted()
        found = self._found
        return self.graph_.facts() | {
            "k": found.k,
            "sizes": np.bincount(found.labels).tolist(),
            "evidence": found.evidence,
            "share_inside": found.share_inside,
            "share_inside_by_chance": found.share_by_chance,
            "weight_effect": found.partition.weight_slope,
            "unlinked_nodes": self.graph_.n_nodes - len(found.linked),
            "levels": {name: int(level.max()) + 1 for name, level in found.levels.items()},
            "nodes_in_several": found.others["position"].n_unique(),
            "agreement": agreement_with_categories(self.graph_, found.labels),
        }

    def _overlay(self) -> Overlay:
        self._require_fitted()
        return overlay_of(self._found)

    def _page(self) -> Page:
        self._require_fitted()
        return communities_page(self._found)
