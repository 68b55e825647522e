"""The report on a block model."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats
from halfseen.networks.blocks.fitted import FittedBlocks
from halfseen.networks.blocks.matrix_chart import add_matrix
from halfseen.networks.graph.pairs import group_totals
from halfseen.report.charts import GREY, Chart
from halfseen.report.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FAMILIES = {"sbm": "plain", "dcsbm": "degree-corrected"}
_EXAMPLES = 4


def blocks_page(model: FittedBlocks) -> Page:
    graph, sure = model.graph_, model.memberships_.max(axis=1) >= 0.9
    page = Page(f"Blocks in {graph.origin}", graph.describe())
    page.headline(
        (
            f"{model.k_}",
            f"blocks, {'degree-corrected' if model.degree_corrected_ else 'plain'} model",
        ),
        (f"{sure.mean():.0%}", "of nodes placed with at least 90% confidence"),
        (f"{model.proportions_.max():.0%}", "of nodes are in the largest block"),
    )
    page.table(block_table(model), most=40)
    add_structure(page, model)
    if model.effects_:
        effects = {
            "term": list(model.effects_),
            "multiplies the rate by": np.exp(list(model.effects_.values())),
        }
        page.section(
            "Covariate effects", "Beyond the blocks. Distances are in standard deviations."
        )
        page.table(pl.DataFrame(effects))
    if graph.n_unobserved:
        page.section("How the pairs were sampled", model.sampling_note_)
        if len(icls := model.icl_by_sampling_) > 1:
            behind = {
                "design": list(icls),
                "ICL, less the chosen design's": [v - model.icl_ for v in icls.values()],
            }
            page.table(pl.DataFrame(behind))
    return page


def add_structure(page: Page, model: FittedBlocks) -> None:
    page.section("The groups", model.describe())
    add_matrix(page, model)
    if any(len(curve) > 1 for curve in model.icl_by_k_.values()):

        def draw(axes: Axes) -> None:
            from matplotlib.ticker import MaxNLocator

            for family, curve in model.icl_by_k_.items():
                axes.plot(
                    list(curve),
                    np.array(list(curve.values())) - model.icl_,
                    ".-",
                    label=_FAMILIES[family],
                )
            axes.axvline(model.k_, color=GREY, linestyle=":", label=f"chosen: {model.k_}")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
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
    order = np.lexsort((-graph.degrees, labels))
    groups = np.split(order, np.cumsum(np.bincount(labels, minlength=k))[:-1])
    table = pl.DataFrame(
        {
            "block": np.arange(k),
            "nodes": [len(group) for group in groups],
            "mean degree": [graph.degrees[group].sum() / max(len(group), 1) for group in groups],
            "density inside": np.where(
                seen.diagonal() > 0, links.diagonal() / seen.diagonal().clip(1), np.nan
            ),
            "links most to block": partner,
            "best connected": [
                " · ".join(graph.nodes.gather(group[:_EXAMPLES]).cast(str)) for group in groups
            ],
        }
    ).filter(pl.col("nodes") > 0)
    return table.drop("density inside") if graph.bipartite else table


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
