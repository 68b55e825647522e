"""The report of a live policy: where its pulls went, and what they earned."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from halfseen.report.charts import Chart
from halfseen.report.page import Page
from halfseen.report.text import format_cell

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 20


def policy_page(summary: dict[str, Any], table: pl.DataFrame) -> Page:
    """`table` has a row for each arm or bin: its number, `rewards` and `mean`."""
    unit = table.columns[0]
    page = Page(f"{summary['policy']} policy", f"What it has seen of its {len(table):,} {unit}s.")
    if not summary["rewards"]:
        return page.text("It has been told no reward yet.")
    page.headline(
        (f"{summary['rewards']:,}", "rewards told"),
        (format_cell(summary["mean_reward"]), "mean reward"),
        (f"{unit} {summary['most_pulled']}", "has had the most rewards"),
    )
    if "winner" in summary:
        winner = summary["winner"]
        page.text("It has no winner yet." if winner is None else f"Its winner is arm {winner}.")
    ranked = table.sort("rewards", descending=True, maintain_order=True)
    drawn = ranked.filter(pl.col("rewards") > 0).head(_MOST_BARS)
    page.section(f"The {unit}s", "From the most rewards to the fewest.").table(ranked)
    page.chart(
        Chart("rewards", partial(_bars, drawn, "rewards", "rewards told")),
        f"How many rewards each {unit} has had.",
    )
    page.chart(
        Chart("means", partial(_bars, drawn, "mean", "mean reward")),
        f"A policy stops pulling the {unit}s that start badly, so their means tend to be too low.",
    )
    return page


def _bars(table: pl.DataFrame, column: str, label: str, axes: Axes) -> None:
    unit = table.columns[0]
    axes.barh([f"{unit} {number}" for number in table[unit]], table[column].to_numpy())
    axes.invert_yaxis()
    axes.tick_params(axis="y", labelsize=8)
    axes.locator_params(axis="x", nbins=5)
    axes.set_xlabel(label)
