"""The report on outliers: who they are, and how each differs from a typical node."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from halfseen.core.arrays import Ints
from halfseen.networks.blocks.report import block_table
from halfseen.networks.drawing.overlay import display_names
from halfseen.networks.drawing.section import add_network
from halfseen.networks.outliers.kinds import Portrait
from halfseen.networks.outliers.verdict import Verdict
from halfseen.report.charts import COLOURS, GREY, Chart, log_scale
from halfseen.report.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DRAWN = 4  # outliers with a chart of their own
_MOST_LISTED = 200  # outliers in the table
_NEAR_MISSES = 5  # nodes listed after them
_MOST_BLOCKS = 10  # in an outlier's chart
_MOST_TOLD = 3  # blocks in an outlier's sentence
_MOST_POINTS = 1500  # in the chart of all nodes
_KINDS = {"hub": "hub", "mixed": "mixed node", "other": "other outlier"}
_KEY = (
    "A hub has too many links for its block. A mixed node divides its links between a few blocks. "
    "Any other outlier links to the wrong places, or one way only. In brackets are the links of a "
    "typical node of the block that it is most like, over the same observed pairs. Links between "
    "outliers count only in the degree."
)


def outliers_page(verdict: Verdict, description: str) -> Page:
    graph, count = verdict.graph, len(verdict.portraits)
    table = verdict.table.with_columns(node=display_names(graph, verdict.order))
    page = Page(f"Outliers in {graph.origin}", graph.describe())
    page.headline(
        (f"{count:,}", f"of {graph.n_nodes:,} nodes flagged"),
        *((f"{n:,}", _KINDS[kind] + ("s" if n > 1 else "")) for kind, n in verdict.kinds.items()),
    )
    page.text(description)
    add_network(page, verdict.overlay())
    if count:
        listed = table.head(count).select("node", "kind", "degree", "p_value")
        differences = pl.Series("how it differs", [_told(one) for one in verdict.portraits])
        page.section("The outliers", _KEY).table(listed.with_columns(differences), _MOST_LISTED)
        page.section(
            "The oddest, beside a typical node",
            f"Each chart shows the blocks, up to {_MOST_BLOCKS}, where the two differ most.",
        )
        for node, one in zip(table["node"][:_MOST_DRAWN], verdict.portraits, strict=False):
            page.chart(
                Chart(f"links of {node}", partial(_links_by_block, one), (5, 2.6)),
                f"Node {node} ({one.kind}) has {one.links.sum():,.0f} {_ways(one)[0]}. A typical "
                f"node of block {one.block} has {one.typical.sum():,.1f}.",
            )
    thinned = " The ordinary ones are thinned out." if table.height > _MOST_POINTS else ""
    page.section("All nodes").chart(
        Chart("all nodes", partial(_overview, table)),
        f"Each node's degree and p-value. Higher is odder.{thinned}",
    )
    if count < table.height:
        page.text("These came closest to being flagged.")
        page.table(table.slice(count, _NEAR_MISSES).select("node", "block", "degree", "p_value"))
    without = "" if verdict.separated.kept.all() else ", without the outliers"
    page.section(f"The blocks{without}").table(block_table(verdict.separated.blocks), most=40)
    if fit := verdict.penalised:
        page.section(
            "The penalised fit",
            f"The {fit.solver} solver took {fit.iterations:,} iterations to an objective of "
            f"{fit.objective:.8g}, at most {fit.gap:.2g} above the minimum. A node is flagged when "
            "its norm passes half of lambda2. The p-values come from the test that needs no "
            "penalty, and played no part.",
        )
    return page


def _ways(one: Portrait) -> tuple[str, str]:
    """What to call the links that the portrait shows, and those of the other direction."""
    if one.opposite is None:
        return "links", ""
    outgoing, incoming = "outgoing links", "incoming links"
    return (incoming, outgoing) if one.incoming else (outgoing, incoming)


def _most_unlike(one: Portrait, count: int) -> Ints:
    """The blocks where the node is furthest from typical, in Poisson standard deviations."""
    blocks = np.argsort(-np.abs(np.sqrt(one.links) - np.sqrt(one.typical)), kind="stable")
    return blocks[np.maximum(one.links, one.typical)[blocks] >= 0.5][:count]


def _told(one: Portrait) -> str:
    shown, opposite = _ways(one)
    text = f"Has {one.links.sum():,.0f} {shown} ({one.typical.sum():,.1f})"
    parts = [
        f"{one.links[b]:,.0f} {'from' if one.incoming else 'to'} block {b} ({one.typical[b]:,.1f})"
        for b in _most_unlike(one, _MOST_TOLD)
    ]
    text += f", with {', '.join(parts)}." if parts else "."
    if one.opposite is not None:
        text += f" Has {one.opposite[0]:,.0f} {opposite} ({one.opposite[1]:,.1f})."
    if one.kind == "mixed":
        text += f" Joins blocks {' and '.join(map(str, one.between))}."
    return f"{text} Most like block {one.block}."


def _links_by_block(one: Portrait, axes: Axes) -> None:
    shown = np.sort(_most_unlike(one, _MOST_BLOCKS))
    at = np.arange(len(shown))
    axes.bar(at - 0.2, one.links[shown], 0.4, color=COLOURS[1], label="this node")
    axes.bar(at + 0.2, one.typical[shown], 0.4, color=GREY, label="typical node")
    axes.set_xticks(at, [str(block) for block in shown])
    axes.locator_params(axis="y", nbins=4, integer=True)
    axes.set(xlabel="block", ylabel="links")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)


def _overview(table: pl.DataFrame, axes: Axes) -> None:
    # All of the oddest nodes, and an even sample of the rest.
    head, tail = table.head(_MOST_POINTS // 3), table.slice(_MOST_POINTS // 3)
    shown = pl.concat([head, tail.gather_every(1 + tail.height // _MOST_POINTS)])
    for flagged, colour, label in ((False, GREY, "not flagged"), (True, COLOURS[1], "flagged")):
        some = shown.filter((pl.col("outlier") == flagged) & (pl.col("degree") > 0))
        if some.height:
            axes.plot(some["degree"], -some["p_value"].log10(), ".", color=colour, label=label)
    log_scale(axes, "x")
    axes.set(xlabel="degree", ylabel="−log₁₀ p")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
