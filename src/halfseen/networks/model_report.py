"""The report of a network model that lays out none of its own."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from halfseen.networks.drawing.overlay import Overlay
from halfseen.networks.drawing.section import add_network
from halfseen.report.charts import Chart
from halfseen.report.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def likeliest_links_page(overlay: Overlay, model_name: str) -> Page:
    graph, (i, j, probability) = overlay.graph, overlay.predicted
    page = Page(f"{model_name} fitted to {graph.origin}", graph.describe())
    page.headline((f"{probability.sum():,.1f}", f"links expected among the top {len(i):,}"))
    links = graph.oriented_frame(i, j).with_columns(probability=probability)
    page.section("The likeliest links").table(links)

    def draw(axes: Axes) -> None:
        axes.plot(np.arange(1, len(probability) + 1), probability)
        axes.set(xlabel="rank", ylabel="probability of a link", ylim=(0, None))

    page.chart(Chart("probability by rank", draw), "How fast the probabilities fall.")
    add_network(page, overlay)
    return page
