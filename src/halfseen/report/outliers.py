"""The report on outliers: who they are, and how each differs from a typical node."""

from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from halfseen.networks.lowrank.penalised import Penalised
from halfseen.networks.outliers.finding import Outliers
from halfseen.networks.outliers.kinds import Portrait
from halfseen.report.blocks import block_table
from halfseen.report.charts import COLOURS, GREY, chart, log_scale
from halfseen.report.page import Page

_MOST_DRAWN = 4
_MOST_LISTED = 200
_MOST_BLOCKS = 10
_MOST_POINTS = 1500
_KINDS = (
    "A hub has too many links. A mixed node divides its links between a few groups. Any other "
    "outlier links to the wrong places, with an ordinary number of links."
)


def outliers_report(found: Outliers, name: str) -> str:
    graph, table, count = found.model.graph_, found.table, len(found.portraits)
    kinds = [one.kind for one in found.portraits]
    page = Page(f"Outliers in {name}", graph.describe())
    page.headline(
        (f"{count:,}", f"of {graph.n_nodes:,} nodes flagged"),
        *(
            (f"{kinds.count(kind):,}", f"{kind}")
            for kind in ("hub", "mixed", "other")
            if kind in kinds
        ),
        (f"{found.blocks.k_}", "blocks among the other nodes"),
    )
    page.text(found.model.describe())
    if count:
        page.section("The outliers", _KINDS).table(_listed(found), most=_MOST_LISTED)
        page.section(
            "Their links, by block",
            "Beside a typical node of the block that each is most like, over the same observed "
            "pairs. Links between outliers are left out.",
        )
        for node, one in zip(table["node"][:_MOST_DRAWN], found.portraits, strict=False):
            way = "" if not graph.directed else "incoming " if one.incoming else "outgoing "
            page.chart(
                chart(partial(_links_by_block, one), (5, 2.6)),
                f"{node} ({one.kind}): {one.links.sum():,.0f} {way}links, where a typical node of "
                f"block {one.block} has {one.typical.sum():.3g}.",
            )
        page.table(_by_block(found), most=_MOST_LISTED)
    page.section("The other nodes", "These are the oddest of the nodes that were not flagged.")
    page.table(table.slice(count, 5).select("node", "p_value", "degree", "block"))
    page.chart(
        chart(partial(_overview, table)), "Every node's degree and p-value. Higher is odder."
    )
    page.section("The blocks, without the outliers").table(block_table(found.blocks), most=40)
    if isinstance(fit := found.model.fit_, Penalised):
        page.section(
            "The penalised fit",
            f"The {fit.solver} solver took {fit.iterations:,} iterations to an objective of "
            f"{fit.objective:.8g}, at most {fit.gap:.2g} above the minimum. A node is flagged when "
            "its norm passes half of lambda2. The p-values come from the test that needs no "
            "penalty, and played no part.",
        )
    return page.html()


def _listed(found: Outliers) -> pl.DataFrame:
    return found.table.head(len(found.portraits)).drop("outlier")


def _by_block(found: Outliers) -> pl.DataFrame:
    """The charts' content as text, for every outlier."""

    def line(one: Portrait) -> str:
        blocks = np.argsort(-np.maximum(one.links, one.typical), kind="stable")[:5]
        return "; ".join(
            f"block {b}: {one.links[b]:,.0f} ({one.typical[b]:,.1f})"
            for b in blocks
            if max(one.links[b], one.typical[b]) >= 0.5
        )

    lines = [line(one) for one in found.portraits]
    return pl.DataFrame({"node": found.table["node"][: len(lines)], "links (typical)": lines})


def _links_by_block(one: Portrait, axes: Axes) -> None:
    size = np.maximum(one.links, one.typical)
    shown = np.sort(np.argsort(-size, kind="stable")[:_MOST_BLOCKS])
    shown = shown[size[shown] > 1e-6]
    names = [str(block) for block in shown]
    bars = np.array([one.links[shown], one.typical[shown]])
    if (size > 1e-6).sum() > len(shown):
        rest = np.array([one.links.sum(), one.typical.sum()]) - bars.sum(axis=1)
        names, bars = [*names, "rest"], np.column_stack([bars, rest])
    at = np.arange(len(names))
    axes.bar(at - 0.2, bars[0], 0.4, color=COLOURS[1], label="this node")
    axes.bar(at + 0.2, bars[1], 0.4, color=GREY, label="typical node")
    axes.set_xticks(at, names)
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
    axes.legend(loc="upper left")
