"""The reports on missing links and on doubtful ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from halfseen.core.options import option
from halfseen.networks.drawing.overlay import Overlay
from halfseen.networks.drawing.section import add_network
from halfseen.networks.evaluation.report import Tested, add_recovery
from halfseen.networks.links.expectation import COVERAGE, Expectation
from halfseen.report.charts import Chart
from halfseen.report.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ROWS_SHOWN = 20


def links_page(
    overlay: Overlay,
    shown: pl.DataFrame,
    basis: str,
    expectation: Expectation,
    side_data: Sequence[str],
    check: Tested | None,
) -> Page:
    graph, count = overlay.graph, len(overlay.predicted.i)
    subject = "Missing links" if graph.events is None else "The next links"
    page = Page(f"{subject} in {graph.origin}", graph.describe())
    links, low, high = expectation
    figures = [
        (
            f"{links:,.1f}" if links < 10 else f"{links:,.0f}",
            f"links expected among these {count:,} pairs; "
            f"{low:,} to {high:,}, with {COVERAGE:.0%} certainty",
        )
    ]
    if check:
        ours, simple = check.table["average_precision"][:2]
        tested = "hidden pairs" if graph.events is None else "the latest links"
        text = f"average precision on {tested}; resource allocation gets {simple:#.2g}"
        figures.append((f"{ours:#.2g}", text))
    page.headline(*figures)
    if side_data:
        basis += f" Besides the links, the model draws on: {', '.join(side_data)}."
    _add_table(page.section("The likeliest links", basis), shown, count)
    add_network(page, overlay)
    if check:
        # Scores at a fixed k would read as a second, and different, expectation for the table.
        add_recovery(page, check._replace(table=check.table.select(pl.exclude("^.*_at_.*$"))))
    return page


def doubtful_page(overlay: Overlay, shown: pl.DataFrame, basis: str) -> Page:
    graph, probability = overlay.graph, overlay.doubtful.probability
    page = Page(f"Doubtful links in {graph.origin}", graph.describe())
    page.headline(
        (f"{len(probability):,}", f"of {graph.n_links:,} links have the least support"),
        (f"{probability.max():.2g}", "is the highest probability among them"),
    )
    _add_table(page.section("The most doubtful links", basis), shown, len(probability))

    def draw(axes: Axes) -> None:
        axes.plot(np.arange(1, len(probability) + 1), probability / graph.density)
        axes.set(xlabel="rank", ylabel="probability, over an average pair's", ylim=(0, None))

    page.chart(
        Chart("support by rank", draw),
        "Below 1, the rest of the network gives a link less chance than a pair drawn at random.",
    )
    add_network(page, overlay)
    return page


def _add_table(page: Page, shown: pl.DataFrame, count: int) -> None:
    page.table(shown)
    if count > shown.height:
        page.text(
            f"The first {shown.height} of {count:,}. With {option('reasons', True)}, the table "
            "explains them all."
        )
