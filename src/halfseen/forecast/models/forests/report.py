"""The report of a forest: which inputs matter, and how."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from halfseen.report.charts import Chart
from halfseen.report.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 12


def forest_page(
    title: str, lead: str, importance: pl.DataFrame, curves: dict[str, pl.DataFrame]
) -> Page:
    page = Page(title, lead).section("Importance")
    page.chart(importance_chart(importance), "The rise in the loss when an input is shuffled.")
    page.section("Local effects")
    for name, curve in curves.items():
        draw = partial(_draw_curve, curve=curve, name=name)
        page.chart(Chart(name, draw), f"The accumulated local effect of {name}.")
    return page


def importance_chart(importance: pl.DataFrame) -> Chart:
    top = importance.sort("importance", maintain_order=True).tail(_MOST_BARS)

    def draw(axes: Axes) -> None:
        axes.barh(range(top.height), top["importance"], tick_label=top["input"].str.slice(0, 28))
        axes.set_xlabel("share of importance, %")

    return Chart("importance", draw)


def _draw_curve(axes: Axes, curve: pl.DataFrame, name: str) -> None:
    axes.plot(curve["value"], curve["effect"])
    axes.set(xlabel=name, ylabel="effect")
