"""The report of a network model that lays out none of its own."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from halfseen.networks.graph.base import Graph
from halfseen.report.charts import Chart
from halfseen.report.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def likeliest_links_page(graph: Graph, model_name: str, links: pl.DataFrame) -> Page:
    """`links` has the columns `source, target, probability`, best first."""
    probability = links["probability"].to_numpy()
    page = Page(f"{model_name} fitted to {graph.origin}", graph.describe())
    page.headline((f"{probability.sum():,.1f}", f"links expected among the top {links.height:,}"))
    page.section("The likeliest links").table(links)

    def draw(axes: Axes) -> None:
        axes.plot(np.arange(1, len(probability) + 1), probability)
        axes.set(xlabel="rank", ylabel="probability of a link", ylim=(0, None))

    return page.chart(Chart("probability by rank", draw), "How fast the probabilities fall.")
