"""A network's matrix, ordered by block, at a resolution that doesn't grow with it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.blocks.fitted import FittedBlocks
from halfseen.networks.graph.pairs import group_totals
from halfseen.report.charts import Chart
from halfseen.report.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PIXELS = 300  # about as many as a phone shows across the chart
_LABELLED_BLOCKS = 22  # as many numbers as fit along an axis
_LINK = np.array([0.031, 0.188, 0.420])
_UNOBSERVED = np.array([0.99, 0.75, 0.42])


def add_matrix(page: Page, model: FittedBlocks) -> None:
    graph, labels, n = model.graph_, model.labels_, model.graph_.n_nodes
    order = np.lexsort((-graph.degrees, labels))
    side = graph.names.second_side
    rows, columns = (order, order) if side is None else (order[~side[order]], order[side[order]])
    pixel, height, width = np.empty(n, int), min(len(rows), _PIXELS), min(len(columns), _PIXELS)
    offset = 0 if side is None else height
    pixel[rows] = np.arange(len(rows)) * height // len(rows)
    pixel[columns] = offset + np.arange(len(columns)) * width // len(columns)
    count, part = offset + width, np.s_[:height, offset:]
    links = group_totals(graph.adjacency, pixel, count)[part]
    seen, pairs = (some.between(pixel, count)[part] for some in (graph.observed, graph.possible))
    exact = max(len(rows), len(columns)) <= _PIXELS

    def draw(axes: Axes) -> None:
        extent = (0, len(columns), len(rows), 0)
        axes.imshow(
            _colours(links, seen, pairs), extent=extent, interpolation="none", aspect="auto"
        )
        for nodes, across, lines, axis in (
            (rows, columns, axes.hlines, axes.yaxis),
            (columns, rows, axes.vlines, axes.xaxis),
        ):
            blocks, middles, edges = _spans(labels[nodes])
            if len(edges) < 3 * _LABELLED_BLOCKS:
                lines(edges, 0, len(across), color="#444", linewidth=0.3)
            axis.set_ticks(middles, map(str, blocks), fontsize=8)
        axes.spines[:].set_visible(True)
        named = ("sources", "targets") if graph.directed or graph.bipartite else ("nodes", "nodes")
        axes.set(ylabel=f"{named[0]}, by block", xlabel=f"{named[1]}, by block")
        axes.fill([], [], color=tuple(_LINK), label="link" if exact else "many links")  # the key
        if graph.n_unobserved:
            axes.fill([], [], color=tuple(_UNOBSERVED), label="unobserved")
        axes.legend(ncols=2, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)

    detail = (
        "Each cell is one pair."
        if exact
        else (f"Cells pool up to {pairs.max():,.0f} pairs; darker means more links.")
    )
    page.chart(
        Chart("matrix", draw, (5, 5.1)), f"The network ordered by block, then by degree. {detail}"
    )


def _colours(links: Floats, seen: Floats, pairs: Floats) -> Floats:
    rate = links / np.maximum(seen, 1)
    strong = np.quantile(rate[rate > 0], 0.98)
    shade = np.sqrt((rate / strong).clip(0, 1))[..., None]
    gaps = ((pairs - seen) / np.maximum(pairs, 1))[..., None]
    paper = 1 - gaps * (1 - _UNOBSERVED)
    return np.asarray(paper * (1 - shade) + shade * _LINK)


def _spans(labels: Ints) -> tuple[Ints, Floats, Ints]:
    """The blocks wide enough for a label and their middles; and every boundary."""
    blocks, starts, sizes = np.unique(labels, return_index=True, return_counts=True)
    wide = sizes >= len(labels) / _LABELLED_BLOCKS
    return blocks[wide], (starts + sizes / 2)[wide], starts[1:]
