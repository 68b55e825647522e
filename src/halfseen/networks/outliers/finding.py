"""Everything that `halfseen outliers` says about a network."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from halfseen.networks.blocks.model import BlockModel
from halfseen.networks.graph.base import Graph
from halfseen.networks.lowrank.penalised import Penalised
from halfseen.networks.outliers.inliers import Separated, separate
from halfseen.networks.outliers.kinds import Portrait, portraits
from halfseen.networks.outliers.robust import RobustLowRank
from halfseen.networks.outliers.scores import score_nodes

_LEAST_LOG_P = -690.0  # a smaller p-value would be written as 0


@dataclass(frozen=True, eq=False)
class Outliers:
    model: RobustLowRank
    separated: Separated

    @property
    def blocks(self) -> BlockModel:
        """The block model of the network without its outliers."""
        return self.separated.blocks

    @cached_property
    def portraits(self) -> list[Portrait]:
        """One for each outlier, in the order of the table."""
        return portraits(self.separated)

    @property
    def kinds(self) -> dict[str, int]:
        """How many outliers there are of each kind, the commonest first."""
        return dict(Counter(one.kind for one in self.portraits).most_common())

    @cached_property
    def table(self) -> pl.DataFrame:
        """`node, outlier, p_value, kind, degree, block, between` for every node, oddest first."""
        graph, fit, log_p = self.model.graph_, self.model.fit_, self.separated.scores.log_p
        rest = np.argsort(-fit.norms if isinstance(fit, Penalised) else log_p, kind="stable")
        order = np.append(fit.flagged, rest[~np.isin(rest, fit.flagged)])
        others = len(order) - len(fit.flagged)

        def of_outliers(values: list[str]) -> pl.Series:
            return pl.Series(values, dtype=pl.String).extend_constant(None, others)

        columns = {
            "node": graph.nodes.gather(order),
            "outlier": np.arange(len(order)) < len(fit.flagged),
            "p_value": np.exp(log_p[order].clip(_LEAST_LOG_P)),
            "kind": of_outliers([one.kind for one in self.portraits]),
            "degree": graph.degrees[order],
            "block": self.separated.labels[order],
            "between": of_outliers(["+".join(map(str, one.between)) for one in self.portraits]),
        }
        if isinstance(fit, Penalised):
            columns["norm"] = fit.norms[order]
        if (side := graph.names.second_side) is not None:
            columns["side"] = np.where(side[order], "target", "source")
        return pl.DataFrame(columns)

    def facts(self) -> dict[str, Any]:
        """The result, as the summary gives it."""
        blocks = self.blocks.facts()
        return {
            **self.model.facts(),
            "kinds": self.kinds,
            "uneven_degrees": self.separated.scores.uneven,
            "null_inflation": self.separated.scores.inflation,
            **{
                key: blocks[key] for key in ("k", "degree_corrected", "proportions", "connectivity")
            },
        }

    def describe(self) -> str:
        text, k = self.model.describe(), self.blocks.k_
        if kinds := ", ".join(f"{count:,} {kind}" for kind, count in self.kinds.items()):
            text += f" By kind: {kinds}."
        without = "" if self.separated.kept.all() else " without them"
        return f"{text} The network{without} has {k} block{'s' * (k > 1)}."


def find_outliers(graph: Graph, **settings: Any) -> Outliers:
    """Test, flag and describe the odd nodes. The settings are those of `RobustLowRank`."""
    model = RobustLowRank(**settings).fit(graph)
    if isinstance(model.fit_, Separated):
        return Outliers(model, model.fit_)
    graph, seed = model.graph_, model.random_state or 0
    return Outliers(model, separate(graph, score_nodes(graph, seed), model.fit_.flagged, seed))
