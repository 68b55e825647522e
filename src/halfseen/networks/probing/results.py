"""What stands behind the tables that `probe` and `replay_probe` return."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from halfseen.core.arrays import Ints
from halfseen.networks.drawing.overlay import Overlay, Pairs
from halfseen.networks.graph.base import Graph
from halfseen.networks.partitions.search import quick
from halfseen.networks.probing.report import batch_page, replay_page
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable


@dataclass(frozen=True, eq=False)
class Batch(Reportable):
    """The pairs to test next."""

    graph: Graph
    goal: str
    pairs: Pairs
    blocks: Ints | None = None  # each node's, if the pairs were chosen to learn them

    @cached_property
    def table(self) -> pl.DataFrame:
        i, j, probability = self.pairs
        return self.graph.oriented_frame(i, j).with_columns(probability=probability)

    @property
    def summary(self) -> dict[str, Any]:
        return self.graph.facts() | {
            "goal": self.goal,
            "batch": len(self.pairs.i),
            "expected_links": float(self.pairs.probability.sum()),
        }

    def _overlay(self) -> Overlay:
        return _overlay(self.graph, self.blocks, self.pairs, "pair to test")

    def _page(self) -> Page:
        return batch_page(self._overlay(), self.goal)


@dataclass(frozen=True, eq=False)
class Rehearsal(Reportable):
    """A campaign that was played on a known network."""

    graph: Graph
    goal: str
    table: pl.DataFrame
    found: Pairs  # the links that probing found, in order, each with the probability it was given
    blocks: Ints | None  # those of the whole network, if they were to be learned

    @property
    def summary(self) -> dict[str, Any]:
        return self.graph.facts() | {"goal": self.goal} | self.table.row(-1, named=True)

    def _overlay(self) -> Overlay:
        return _overlay(self.graph, self.blocks, self.found, "link found by probing")

    def _page(self) -> Page:
        return replay_page(self.table, self._overlay(), self.goal)


def _overlay(graph: Graph, blocks: Ints | None, pairs: Pairs, title: str) -> Overlay:
    if blocks is None:
        return Overlay(graph, quick(graph), "group", pairs, title)
    return Overlay(graph, blocks, "block", pairs, title)
