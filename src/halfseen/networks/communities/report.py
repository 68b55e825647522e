"""The report on communities."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from halfseen.networks.communities.found import Found
from halfseen.networks.drawing.overlay import Overlay, shown_names
from halfseen.networks.drawing.section import add_network
from halfseen.networks.group_report import MOST_ROWS, SURE, add_categories, best_connected
from halfseen.networks.partitions.network import inside_sums, row_sums
from halfseen.report.charts import Chart, log_scale
from halfseen.report.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BRIDGES_SHOWN = 15
_WIDE_RANGE = 30  # the largest size over the smallest, past which sizes need a logarithmic axis


def overlay_of(found: Found) -> Overlay:
    values = {"confidence": found.confidence, **found.other_levels}
    return Overlay(found.graph, groups=found.labels, group_title="community", node_values=values)


def communities_page(found: Found) -> Page:
    graph = found.graph
    page = Page(f"Communities in {graph.origin}", graph.describe())
    if found.k == 1:
        page.headline(("0", "communities beyond chance"))
    else:
        page.headline(
            (f"{found.k:,}", "communities"),
            (
                f"{found.share_inside:.0%}",
                f"of {found.link_word} are inside them; by chance, {found.share_by_chance:.0%}",
            ),
            (
                f"{np.mean(found.confidence >= SURE):.0%}",
                f"of nodes placed with at least {SURE:.0%} confidence",
            ),
        )
    page.text(found.describe())
    add_network(page, overlay_of(found))
    if found.k > 1:
        page.section("The communities").table(_community_table(found), most=MOST_ROWS)
        if found.k > MOST_ROWS:
            _add_sizes(page, found)
        add_categories(page, graph, found.labels, "community")
        _add_levels(page, found)
        _add_bridges(page, found)
    return page


def _community_table(found: Found) -> pl.DataFrame:
    links, labels = found.partition.network.links, found.partition.labels
    sizes, communities = np.bincount(labels), np.arange(found.k)
    inside = np.bincount(labels, inside_sums(links, labels)) / np.bincount(labels, row_sums(links))
    return pl.DataFrame(
        {
            "community": communities,
            "nodes": sizes,
            f"{found.link_word} kept inside": [f"{share:.0%}" for share in inside],
            "mean confidence": np.bincount(labels, found.linked_confidence) / sizes,
            "best connected": best_connected(found.graph, found.labels, communities),
        }
    )


def _add_sizes(page: Page, found: Found) -> None:
    sizes = np.bincount(found.partition.labels)
    steps = np.flatnonzero(np.diff(sizes, prepend=0))  # one point for each distinct size

    def draw(axes: Axes) -> None:
        axes.stairs(sizes[steps], np.append(steps, len(sizes)), fill=True)
        if sizes[0] > _WIDE_RANGE * sizes[-1]:
            log_scale(axes)
        axes.set(xlabel="community", ylabel="nodes")

    page.chart(Chart("sizes", draw), f"The sizes of all {found.k:,} communities.")


def _add_levels(page: Page, found: Found) -> None:
    if not found.other_levels:
        return
    sizes = {name: np.bincount(level[found.linked]) for name, level in found.levels.items()}
    page.section(
        "Other levels",
        "Each level's groups lie wholly inside those of the row above. The table of results has a "
        "column for each. The level called community explains the links best by itself.",
    )
    columns = {
        "level": list(sizes),
        "groups": [len(each) for each in sizes.values()],
        "median size": [int(np.median(each)) for each in sizes.values()],
        "largest": [int(each.max()) for each in sizes.values()],
    }
    page.table(pl.DataFrame(columns))


def _add_bridges(page: Page, found: Found) -> None:
    table = found.others
    if table.is_empty():
        return
    page.section(
        "Nodes in several communities",
        "Each has far more links into another community than chance explains, and at least half "
        "as many as a member of it has.",
    )
    strongest = table.sort("links", descending=True, maintain_order=True).head(_BRIDGES_SHOWN)
    names = shown_names(found.graph, strongest["position"].to_numpy())
    page.table(
        strongest.select(pl.Series("node", names), "community", "also_in", links_there="links")
    )
    if table.height > _BRIDGES_SHOWN:
        page.text(f"The {_BRIDGES_SHOWN} strongest of {table.height:,} such memberships.")
