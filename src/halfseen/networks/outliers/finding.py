"""Everything that `halfseen outliers` says about a network."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from halfseen.core.errors import InputError
from halfseen.core.notes import note
from halfseen.core.options import option
from halfseen.core.storage import to_json
from halfseen.networks.blocks.model import BlockModel
from halfseen.networks.drawing.overlay import Overlay
from halfseen.networks.graph.base import Graph
from halfseen.networks.lowrank.objective import check_settings
from halfseen.networks.outliers.report import outliers_page
from halfseen.networks.outliers.robust import RobustLowRank, published_only
from halfseen.networks.outliers.verdict import Verdict
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable


@dataclass(frozen=True, eq=False)
class Outliers(Reportable):
    """What `find_outliers` found.

    Attributes
    ----------
    model : RobustLowRank
        The fitted model, which also predicts links.
    table : polars.DataFrame
        `node, outlier, p_value, kind, degree, block, between` for every node, the oddest first.
    blocks : BlockModel
        The block model of the network without its outliers.
    kinds : dict
        How many outliers there are of each kind, the commonest first.
    """

    model: RobustLowRank
    _verdict: Verdict = field(repr=False)

    @property
    def table(self) -> pl.DataFrame:
        return self._verdict.table

    @property
    def blocks(self) -> BlockModel:
        return self._verdict.separated.blocks

    @property
    def kinds(self) -> dict[str, int]:
        return self._verdict.kinds

    @property
    def summary(self) -> dict[str, Any]:
        """The key facts of the network, its outliers and its blocks, as a dict of plain values."""
        return self.model.summary | dict(json.loads(to_json(self._verdict.facts())))

    def describe(self) -> str:
        """Say what was found, in a few sentences.

        Returns
        -------
        str
        """
        sentences, k = [self.model.describe()], self.blocks.k_
        if kinds := ", ".join(f"{count:,} {kind}" for kind, count in self.kinds.items()):
            sentences.append(f"By kind: {kinds}.")
        without = "" if self._verdict.separated.kept.all() else " without them"
        sentences.append(f"The network{without} has {k} {'block' if k == 1 else 'blocks'}.")
        return " ".join(sentences)

    def _overlay(self) -> Overlay:
        return self._verdict.overlay()

    def _page(self) -> Page:
        return outliers_page(self._verdict, self.model.describe())


def find_outliers(graph: Graph, *, clusters: int | None = None, **settings: Any) -> Outliers:
    """Test every node, flag those whose links fit no group, and say how each is odd.

    Parameters
    ----------
    graph : PartialGraph
        The network.
    clusters : int, optional
        With the thesis's estimator, also divide the nodes into this many clusters by k-means on
        its low-rank part. The table gains a column `cluster`.
    **settings
        The parameters of `RobustLowRank`, such as `fdr` and `random_state`. None is needed.

    Returns
    -------
    Outliers
        Its `table` has every node, the oddest first, and its `blocks` are fitted without the
        outliers. It has `summary`, `plot()` and `report(path)`.

    Examples
    --------
    >>> _, graph = hs.networks.examples.les_miserables()
    >>> hs.find_outliers(graph).table.select("node", "outlier", "kind").row(0)
    ('Valjean', True, 'hub')
    """
    model = RobustLowRank(**settings)
    check_settings({}, {"clusters": clusters})
    if clusters and not model._is_penalised():
        raise InputError(published_only(option("clusters")))
    verdict = model.fit(graph)._verdict()
    if not model._is_penalised():
        for name in ("epsilon", "max_iterations", "tolerance"):
            if getattr(model, name) != getattr(RobustLowRank, name):
                note(f"{option(name)} played no part: it goes with {option('lambda1')}.")
    elif model.fdr != RobustLowRank.fdr:
        note(f"{option('fdr')} played no part: the penalties decide which nodes are flagged.")
    if clusters:
        verdict = replace(verdict, clusters=model.cluster(clusters))
    return Outliers(model, verdict)
