"""Predicted links, with what it takes to trust them: reasons, blocks and a test on hidden pairs."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from halfseen.core.errors import InputError
from halfseen.networks.blocks.model import BlockModel
from halfseen.networks.evaluation.holdout import Evaluation, evaluate
from halfseen.networks.links.reasons import explain
from halfseen.networks.model import NetworkModel

_BLOCKS_TO_SHOW = 40


@dataclass
class Findings:
    """`table` comes from the fitted `model`. The other parts are computed when first asked for."""

    model: NetworkModel
    model_name: str
    table: pl.DataFrame

    @cached_property
    def blocks(self) -> BlockModel:
        if isinstance(self.model, BlockModel):
            return self.model
        graph = self.model.graph_
        most = max(2, min(_BLOCKS_TO_SHOW, graph.n_nodes // 2))
        return BlockModel(k=(1, most), random_state=self.model.random_state).fit(graph)

    @cached_property
    def check(self) -> Evaluation | None:
        """The whole model fitted again without some pairs; None if there are too few to hide."""
        graph, model = self.model.graph_, self.model
        with suppress(InputError):
            hide = model.missing_rate if graph.open_world else 0.1
            return evaluate(
                graph, [model], hide, model.random_state or 0, told=not graph.open_world
            )
        return None

    def explained(self) -> pl.DataFrame:
        return explain(self.table, self.blocks)

    def basis(self) -> str:
        """What the probabilities rest on."""
        graph = self.model.graph_
        if not graph.candidates.size:
            return "Every pair is already a known link, so there is none to predict."
        if graph.open_world:
            return (
                f"The probabilities assume that {100 * self.model.missing_rate:.3g}% of all links "
                "are missing from the file (--missing-rate); the order does not."
            )
        if not graph.n_unobserved:
            return "No pair is unobserved, so these are the non-links that look most like links."
        return str(getattr(self.model, "sampling_note_", ""))

    def facts(self, checked: bool = False) -> dict[str, Any]:
        graph = self.model.graph_
        facts = {**graph.facts(), "model": self.model_name, **self.model.facts()}
        facts |= {"rows": self.table.height, "expected_links": self.table["probability"].sum()}
        if graph.open_world:
            facts["missing_rate"] = self.model.missing_rate
        if checked and self.check and self.table.height:
            precision = self.check.expected_precision(graph, self.table.height)
            facts["check"] = self.check.facts() | {"precision": precision}
        return facts
