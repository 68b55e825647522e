"""The report of an additive model: its terms, and the curve of each."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from halfseen.report.charts import Chart
from halfseen.report.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CHARTS = 16
_MOST_LINES = 7


def additive_page(summary: dict[str, Any], curves: dict[str, pl.DataFrame], by: str | None) -> Page:
    lead = f"A sum of {len(curves)} effects on {summary['target']}, from {summary['rows']:,} rows."
    if by:
        lead += f" Each value of {by} has its own model, and the charts show their mean."
    page = Page("Additive model", lead).section("Effects")
    for term, curve in list(curves.items())[:_MOST_CHARTS]:
        variables = [name for name in curve.columns if name not in (by, "effect")]
        means = curve.group_by(variables, maintain_order=True).agg(pl.col("effect").mean())
        page.chart(Chart(term, partial(_draw_term, curve=means)), f"The effect of {term}.")
    page.section("Terms", "A term with one degree of freedom is a straight line.")
    freedom = {"term": list(summary["edf"]), "degrees of freedom": list(summary["edf"].values())}
    return page.table(pl.DataFrame(freedom), most=100)


def _draw_term(axes: Axes, curve: pl.DataFrame) -> None:
    """Along the first variable, with a line for some of the values of the others."""
    first, *others = curve.columns[:-1]
    lines = curve.partition_by(others) if others else [curve]
    for line in lines[:: -(-len(lines) // _MOST_LINES)]:
        values = [line[name][0] for name in others]
        label = ", ".join(value if isinstance(value, str) else f"{value:.3g}" for value in values)
        style = "o" if line.height < 20 else "-"
        axes.plot(line[first].to_list(), line["effect"], style, label=label)
    axes.set(xlabel=first, ylabel="effect")
    if len(lines) > 1:
        axes.legend(title=", ".join(others), fontsize=8)
