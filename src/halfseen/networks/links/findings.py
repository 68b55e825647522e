"""Predicted links, with what it takes to trust them: reasons, a range and a test."""

from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from scipy.special import expit

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.core.options import option
from halfseen.core.parallel import serial_blas
from halfseen.networks.blocks.model import BlockModel
from halfseen.networks.drawing.overlay import NO_NODES, Overlay, Pairs, display_names
from halfseen.networks.evaluation.holdout import compare
from halfseen.networks.evaluation.report import Tested
from halfseen.networks.evaluation.splits import usual_splits
from halfseen.networks.graph import history, sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.io.pair_lists import locate_pairs
from halfseen.networks.links import check, reasons
from halfseen.networks.links.doubtful import link_log_odds
from halfseen.networks.links.expectation import Expectation
from halfseen.networks.links.fitting import Fitted
from halfseen.networks.links.report import ROWS_SHOWN, doubtful_page, links_page
from halfseen.networks.model import NetworkModel, Nodes, locate_nodes
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable, ResultTable

_MOST_BLOCKS = 40
_USUAL_TOP = 100
_USUAL_HIDE = 0.1


@dataclass(eq=False)
class Findings(Reportable):
    """Pairs that a fitted model has scored. All else is computed when it is first asked for."""

    model: NetworkModel
    i: Ints
    j: Ints
    probability: Floats
    kind: Literal["likeliest", "listed", "doubtful"] = "likeliest"
    focus: Ints = field(default_factory=lambda: NO_NODES)

    def __post_init__(self) -> None:
        # The model may be fitted again before a report is asked for.
        self.model = copy(self.model)
        if self.kind != "listed" and (side := self.graph.names.second_side) is not None:
            swap = side[self.i]
            self.i, self.j = np.where(swap, self.j, self.i), np.where(swap, self.i, self.j)

    @classmethod
    def likeliest(
        cls,
        model: NetworkModel,
        n: int | None,
        per_node: int | None = None,
        for_nodes: Nodes | None = None,
    ) -> Self:
        found = model.best_pairs(n, per_node, for_nodes)
        focus = NO_NODES if for_nodes is None else locate_nodes(model.graph_, for_nodes)
        return cls(model, *found, focus=focus)

    @classmethod
    def doubtful(cls, model: NetworkModel, n: int | None) -> Self:
        fitted: Fitted | None = getattr(model, "fitted_", None)
        if fitted is None:
            raise InputError(f"Doubtful links need a LinkPredictor, not a {type(model).__name__}.")
        if n is not None and n < 1:
            raise InputError("The number of doubtful links to return must be at least 1.")
        with serial_blas():
            graph, side, stack = fitted.timeless_parts()
            log_odds = link_log_odds(graph, side, stack, fitted.seed)
        i, j, _ = sparse.entries(graph.links, graph.directed)
        worst = np.argsort(log_odds, kind="stable")[:n]
        return cls(model, i[worst], j[worst], expit(log_odds[worst]), "doubtful")

    @property
    def graph(self) -> Graph:
        return self.model.graph_

    def result(self, with_reasons: bool = False) -> ResultTable:
        table = self.graph.names.pairs_frame(self.i, self.j)
        table = table.with_columns(probability=self.probability)
        return ResultTable(self.explained(table) if with_reasons else table, self)

    def explained(self, table: pl.DataFrame) -> pl.DataFrame:
        """The table, whose rows are these pairs, with the columns of `explain`."""
        labels = self._blocks.labels_
        return table.with_columns(
            shared_neighbours=reasons.shared_neighbours(self.graph, self.i, self.j),
            source_block=labels[self.i],
            target_block=labels[self.j],
            reason=pl.Series(self._reasons(self.i, self.j), dtype=pl.String),
        )

    @cached_property
    def basis(self) -> str:
        """What the probabilities rest on."""
        graph, fitted = self.graph, self._fitted
        if self.kind == "doubtful":
            return "Each probability is that of a link at the pair, judged without the link itself."
        if not graph.candidates.size:
            return "Every pair is already a known link, so there is none to predict."
        if fitted and fitted.horizon and graph.events is not None:
            length = history.length_text(fitted.horizon, graph.events)
            end = history.time_text(graph.events.time[-1], graph.events)
            return (
                f"Each probability is that of a link within {length} ({option('horizon')}) of the "
                f"last event, at {end}."
            )
        if graph.open_world:
            return (
                f"The probabilities assume that {100 * self.model.missing_rate:.3g}% of all links "
                f"are missing from the file ({option('missing_rate')}); the order does not."
            )
        if not graph.n_unobserved:
            return "No pair is unobserved, so these are the non-links that look most like links."
        return str(getattr(self.model, "sampling_note_", ""))

    @property
    def summary(self) -> dict[str, Any]:
        """The key facts as a dict of plain values, as the command's summary file holds them."""
        facts = self.model.summary | {"model": model_name(self.model), "rows": len(self.i)}
        if self.kind != "doubtful":
            links, low, high = Expectation.of(self.graph, self.i, self.j, self.probability)
            facts |= {"expected_links": links, "expected_links_range": [low, high]}
        if self.graph.open_world and self.graph.events is None:
            facts["missing_rate"] = self.model.missing_rate
        if vars(self).get("_check"):  # a report has run it
            facts["check"] = vars(self)["_check"].facts
        return facts

    def _page(self) -> Page:
        best = self._order[:ROWS_SHOWN]
        i, j = self.i[best], self.j[best]
        shown = pl.DataFrame(
            {
                "source": display_names(self.graph, i),
                "target": display_names(self.graph, j),
                "probability": self.probability[best],
                "reason": pl.Series(self._reasons(i, j), dtype=pl.String),
            }
        )
        if self.kind == "doubtful":
            return doubtful_page(self._overlay(), shown, self.basis)
        expectation = Expectation.of(self.graph, self.i, self.j, self.probability)
        used = self.model.facts().get("side_data_used", [])
        return links_page(self._overlay(), shown, self.basis, expectation, used, self._check)

    def _overlay(self) -> Overlay:
        pairs = Pairs(self.i[self._order], self.j[self._order], self.probability[self._order])
        overlay = replace(self.model._bare_overlay(), focus=self.focus)
        if self.kind == "doubtful":
            return replace(overlay, doubtful=pairs)
        return replace(overlay, predicted=pairs)

    @property
    def _fitted(self) -> Fitted | None:
        return getattr(self.model, "fitted_", None)

    @cached_property
    def _order(self) -> Ints:
        if self.kind == "doubtful":
            return np.arange(len(self.i))
        return np.argsort(-self.probability, kind="stable")

    @cached_property
    def _blocks(self) -> BlockModel:
        if isinstance(self.model, BlockModel):
            return self.model
        most = max(2, min(_MOST_BLOCKS, self.graph.n_nodes // 2))
        blocks = BlockModel(k=(1, most), restarts=0, random_state=self.model.random_state)
        return blocks.fit(self.graph)

    @property
    def _hide(self) -> float:
        return self.model.missing_rate if self.graph.open_world else _USUAL_HIDE

    @cached_property
    def _check(self) -> Tested | None:
        """The test that training left, or else a second fit; None if too little can be hidden."""
        graph, model, fitted = self.graph.marked or self.graph, self.model, self._fitted
        if fitted and fitted.check and self._hide <= check.MOST_HIDDEN:
            return fitted.check.tested(self.graph, self._hide)
        asked = fitted.horizon if fitted and getattr(model, "horizon", None) else None
        seed = model.random_state or 0
        for horizon in dict.fromkeys([asked, None]):  # the history may be too short for theirs
            with suppress(InputError):
                splits = usual_splits(graph, self._hide, seed, horizon=horizon)
                return compare(graph, splits, {model_name(model): model}, self._hide, seed).tested
        return None

    def _reasons(self, i: Ints, j: Ints) -> list[str]:
        graph, fitted = self.graph, self._fitted
        if not len(i):
            return []
        if self.kind == "doubtful":
            return reasons.doubts_about(graph, i, j)
        with serial_blas():
            if fitted is None:
                return reasons.reasons_for(graph, i, j, None, _block_rates(self._blocks, i, j))
            rates = fitted.ranker.features.group_rates(i, j)
            return reasons.reasons_for(graph, i, j, fitted.ranker, rates)


def _block_rates(blocks: BlockModel, i: Ints, j: Ints) -> Floats:
    weight, labels = blocks.weights_.astype(float), blocks.labels_
    sizes = np.bincount(labels, None, blocks.k_).clip(1)
    sent, received = (np.bincount(labels, each, blocks.k_) / sizes for each in weight[[0, -1]])
    return np.asarray((blocks.observed_rates_ * np.outer(sent, received))[labels[i], labels[j]])


def model_name(model: NetworkModel) -> str:
    """What the commands call this model."""
    if isinstance(model, BlockModel):
        return "dcsbm" if model.degree_corrected_ else "sbm"
    names = {"LinkPredictor": "auto", "LowRank": "lowrank", "RobustLowRank": "robust"}
    return names.get(type(model).__name__, type(model).__name__)


def find_links(
    model: NetworkModel,
    *,
    top: int | None = None,
    per_node: int | None = None,
    for_nodes: Nodes | None = None,
    pairs: Any = None,
    doubtful: int | None = None,
    reasons: bool = False,
) -> ResultTable:
    """Ask any fitted network model for links, as the `links` command does.

    Parameters
    ----------
    model : LinkPredictor, BlockModel, LowRank or RobustLowRank
        A fitted model.
    top : int, optional
        How many links to give. The default is 100, or no limit if each node's best are asked for.
    per_node : int, optional
        Give this many best links for each node.
    for_nodes : name or list of names, optional
        Give only the links of these nodes, without searching the rest.
    pairs : path, data frame or array of shape (m, 2), optional
        Score these pairs, in their order, instead of searching.
    doubtful : int, optional
        Instead of missing links, give this many known links that are likeliest to be false. Each
        is scored without itself.
    reasons : bool
        Add each link's shared neighbours, blocks and reason to the table.

    Returns
    -------
    polars.DataFrame
        The columns are `source`, `target` and `probability`. It has a `summary`, a `plot()` and a
        `report(path)` of its own.

    Examples
    --------
    >>> graph, _ = hs.networks.examples.les_miserables()
    >>> links = hs.find_links(hs.BlockModel(k=4).fit(graph), top=5, reasons=True)
    >>> links.height, links.summary["rows"]
    (5, 5)
    """
    model._require_fitted()
    check_request(top, per_node, for_nodes, pairs, doubtful)
    if doubtful is not None:
        found = Findings.doubtful(model, doubtful)
    elif pairs is None:
        count = top if per_node or top is not None else _USUAL_TOP
        found = Findings.likeliest(model, count, per_node, for_nodes)
    else:
        i, j = locate_pairs(model.graph_, pairs)
        found = Findings(model, i, j, model.probabilities(i, j), "listed")
        if (known := int(model.graph_.has_link(i, j).sum())) and model.graph_.events is None:
            note(f"{known:,} of these pairs are known links; they get the model's probability.")
    _note_what_went_unused(found)
    if found.basis:
        note(found.basis)
    return found.result(reasons)


def _note_what_went_unused(found: Findings) -> None:
    graph, model = found.graph, found.model
    if left_out := model.facts().get("side_data_left_out"):
        note(f"Left out of the model, as no better than chance here: {', '.join(left_out)}.")
    if graph.events is not None and found._fitted is None:
        note(f"The model {model_name(model)} takes no account of times. Only auto does.")
    elif graph.events is not None and graph.counts:
        note(
            f"Over time each row is one event, so the counts went unused. To use them, give their "
            f"column as {option('weights')}."
        )
    if len(lacking := found.focus[model._candidates().degrees[found.focus] == 0]):
        note(f"No pair is left to offer for {listing(graph.nodes.gather(lacking))}.")


def check_request(
    top: int | None, per_node: int | None, for_nodes: Nodes | None, pairs: Any, doubtful: int | None
) -> None:
    """Refuse options of `find_links` that don't go together."""
    searching = {"top": top, "per_node": per_node, "for_nodes": for_nodes}
    asked = searching | {"pairs": pairs, "doubtful": doubtful}
    given = [name for name, value in asked.items() if value is not None]
    if len(given) > 1 and given[-1] not in searching:
        raise InputError(f"{option(given[-1])} takes no {option(given[0])}. Give only one of them.")
    for name, count in (("top", top), ("per_node", per_node), ("doubtful", doubtful)):
        if count is not None and count < 1:
            raise InputError(f"{option(name)} must be at least 1.")


def explain(links: pl.DataFrame, model: NetworkModel) -> pl.DataFrame:
    """Add to a table of pairs the reasons for a link at each.

    Parameters
    ----------
    links : polars.DataFrame
        A table with the columns `source` and `target`, such as `top` returns.
    model : LinkPredictor or BlockModel
        A fitted model. A `LinkPredictor` names the evidence that raised its own probability most.
        Other models name whatever usual evidence speaks for the pair.

    Returns
    -------
    polars.DataFrame
        The table with `shared_neighbours`, `source_block`, `target_block` and `reason` added.

    Examples
    --------
    >>> graph, _ = hs.networks.examples.les_miserables()
    >>> model = hs.LinkPredictor().fit(graph)
    >>> "shared neighbours" in hs.explain(model.top(3), model)["reason"][0]
    True
    """
    model._require_fitted()
    i, j = locate_pairs(model.graph_, links.select("source", "target"))
    details = getattr(links, "details", None)
    doubtful = isinstance(details, Findings) and details.kind == "doubtful"
    found = Findings(model, i, j, np.zeros(len(i)), "doubtful" if doubtful else "listed")
    return found.explained(pl.DataFrame(links))
