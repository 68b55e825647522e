"""Which nodes are outliers and of what kind, whichever estimator flagged them."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from halfseen.core.arrays import Ints
from halfseen.networks.drawing.overlay import Overlay
from halfseen.networks.graph.base import Graph
from halfseen.networks.lowrank.penalised import Penalised
from halfseen.networks.outliers.inliers import Separated
from halfseen.networks.outliers.kinds import Portrait, portraits

# A smaller p-value would be written as 0.
_LEAST_LOG_P = -690.0


@dataclass(frozen=True, eq=False)
class Verdict:
    graph: Graph
    separated: Separated  # the tests, and the blocks without the outliers
    penalised: Penalised | None  # the thesis's estimator, if that is what flagged them
    clusters: Ints | None = None  # by k-means on that estimator's low-rank part

    @cached_property
    def portraits(self) -> list[Portrait]:
        """One for each outlier, in the order of the table."""
        return portraits(self.separated)

    @property
    def kinds(self) -> dict[str, int]:
        """How many outliers there are of each kind, the commonest first."""
        return dict(Counter(one.kind for one in self.portraits).most_common())

    @cached_property
    def order(self) -> Ints:
        """Every node's position: the outliers, and then the others from the oddest down."""
        flagged = self.separated.flagged
        usualness = -self.penalised.norms if self.penalised else self.separated.scores.log_p
        rest = np.argsort(usualness, kind="stable")
        return np.append(flagged, rest[~np.isin(rest, flagged)])

    @cached_property
    def table(self) -> pl.DataFrame:
        graph, order, count = self.graph, self.order, len(self.separated.flagged)

        def of_outliers(values: list[str]) -> pl.Series:
            return pl.Series(values, dtype=pl.String).extend_constant(None, len(order) - count)

        columns = {
            "node": graph.nodes.gather(order),
            "outlier": np.arange(len(order)) < count,
            "p_value": np.exp(self.separated.scores.log_p[order].clip(_LEAST_LOG_P)),
            "kind": of_outliers([one.kind for one in self.portraits]),
            "degree": graph.degrees[order],
            "block": self.separated.labels[order],
            "between": of_outliers(["+".join(map(str, one.between)) for one in self.portraits]),
        }
        if self.penalised:
            columns["norm"] = self.penalised.norms[order]
        if self.clusters is not None:
            columns["cluster"] = self.clusters[order]
        if (side := graph.names.second_side) is not None:
            columns["side"] = np.where(side[order], "target", "source")
        return pl.DataFrame(columns)

    def facts(self) -> dict[str, Any]:
        blocks, scores = self.separated.blocks.facts(), self.separated.scores
        return {
            "kinds": self.kinds,
            "uneven_degrees": scores.uneven,
            "null_inflation": scores.inflation,
            **{
                key: blocks[key] for key in ("k", "degree_corrected", "proportions", "connectivity")
            },
        }

    def overlay(self) -> Overlay:
        by_node = self.table.drop("node")[np.argsort(self.order)]
        return Overlay(
            self.graph,
            groups=self.separated.labels if self.clusters is None else self.clusters,
            group_title="block" if self.clusters is None else "cluster",
            outliers=self.separated.flagged,
            node_values=by_node.to_dict(),
        )
