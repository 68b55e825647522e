"""The report on a block model."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats
from halfseen.networks.blocks.fitted import FittedBlocks, effect_interval
from halfseen.networks.blocks.matrix_chart import add_matrix
from halfseen.networks.drawing.section import add_network
from halfseen.networks.graph.pairs import group_totals
from halfseen.networks.group_report import MOST_ROWS, SURE, add_categories, best_connected
from halfseen.report.charts import GREY, Chart
from halfseen.report.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FAMILIES = {"sbm": "plain", "dcsbm": "degree-corrected"}


def blocks_page(model: FittedBlocks) -> Page:
    graph, sure = model.graph_, model.confidence_ >= SURE
    page = Page(f"Blocks in {graph.origin}", graph.describe())
    page.headline(
        (
            f"{model.k_}",
            f"blocks, {'degree-corrected' if model.degree_corrected_ else 'plain'} model",
        ),
        (f"{sure.mean():.0%}", f"of nodes placed with at least {SURE:.0%} confidence"),
        (
            f"{np.mean(model.labels_ == np.bincount(model.labels_).argmax()):.0%}",
            "of nodes are in the largest block",
        ),
    )
    page.text(model.describe())
    add_network(page, model._overlay())
    _add_charts(page.section("The blocks"), model)
    page.table(block_table(model), most=MOST_ROWS)
    add_categories(page, graph, model.labels_, "block")
    if model.effects_:
        _add_effects(page, model)
    if graph.n_unobserved:
        page.section("How the pairs were sampled", model.sampling_note_)
        if len(icls := model.icl_by_sampling_) > 1:
            behind = {
                "design": list(icls),
                "ICL, less the chosen design's": [v - model.icl_ for v in icls.values()],
            }
            page.table(pl.DataFrame(behind))
    return page


def _add_effects(page: Page, model: FittedBlocks) -> None:
    sizes, errors = model.effects_, model.effect_errors_
    table = pl.DataFrame(
        {"term": list(sizes), "multiplies the rate by": np.exp(list(sizes.values()))}
    )
    if errors:
        intervals = [effect_interval(size, errors[name]) for name, size in sizes.items()]
        table = table.with_columns(
            pl.Series("95% interval", [f"{low:.3g} to {high:.3g}" for low, high in intervals]),
            pl.Series("standard error of its log", list(errors.values())),
        )
    page.section("Covariate effects", "Beyond the blocks. Distances are in standard deviations.")
    page.table(table)


def add_structure(page: Page, model: FittedBlocks) -> None:
    page.section("The groups", model.describe())
    _add_charts(page, model)


def _add_charts(page: Page, model: FittedBlocks) -> None:
    add_matrix(page, model)
    if any(len(curve) > 1 for curve in model.icl_by_k_.values()):

        def draw(axes: Axes) -> None:
            for family, curve in model.icl_by_k_.items():
                axes.plot(
                    list(curve),
                    np.array(list(curve.values())) - model.icl_,
                    ".-",
                    label=_FAMILIES[family],
                )
            axes.axvline(model.k_, color=GREY, linestyle=":", label=f"chosen: {model.k_}")
            axes.locator_params(axis="x", integer=True)
            axes.yaxis.set_major_formatter("{x:,.0f}")
            axes.set(xlabel="number of blocks", ylabel="ICL, less the chosen model's")
            axes.legend(loc="lower right", frameon=True, edgecolor="white", framealpha=1)

        page.chart(
            Chart("number of blocks", draw, (5, 5.1)),
            "The best ICL found for each number of blocks. Higher is better.",
        )


def block_table(model: FittedBlocks) -> pl.DataFrame:
    graph, labels, k = model.graph_, model.labels_, model.k_
    links, seen = group_totals(graph.adjacency, labels, k), graph.observed.between(labels, k)
    either_way = links + links.T
    partner = either_way.argmax(axis=1)
    sizes, seen = np.bincount(labels, minlength=k), seen.diagonal()
    columns: dict[str, Any] = {"block": np.arange(k), "nodes": sizes}
    columns["mean degree"] = np.bincount(labels, graph.degrees, k) / sizes.clip(1)
    if (second := graph.names.second_side) is None:
        columns["density inside"] = np.where(seen > 0, links.diagonal() / seen.clip(1), np.nan)
    else:
        columns["side"] = np.where(np.bincount(labels, second, k) > 0, "target", "source")
    columns["links most to block"] = partner
    if model.mean_weights_ is not None:
        columns["mean weight there"] = model.mean_weights_[np.arange(k), partner]
    columns["best connected"] = best_connected(graph, labels, np.arange(k))
    return pl.DataFrame(columns).filter(pl.col("nodes") > 0)


def add_graphon(page: Page, graphon: Callable[[Floats, Floats], Floats]) -> None:
    def draw(axes: Axes) -> None:
        at = (np.arange(400) + 0.5) / 400
        image = axes.imshow(
            graphon(at[:, None], at), extent=(0, 1, 0, 1), origin="lower", interpolation="none"
        )
        axes.figure.colorbar(image, label="probability of a link", shrink=0.8)
        axes.set(xlabel="position, by rising degree", ylabel="position")

    page.section("The graphon").chart(
        Chart("graphon", draw, (5, 4.2)),
        "The estimated probability of a link between any two positions.",
    )
