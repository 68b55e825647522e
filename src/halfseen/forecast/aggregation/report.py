"""The report of `halfseen aggregate`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.core.arrays import Floats
from halfseen.report.charts import COLOURS, Chart
from halfseen.report.page import Page
from halfseen.report.text import format_cell

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RULES = {"mlpoly": "ML-Poly", "boa": "Bernstein online aggregation", "ewa": "Exponential weights"}
_MOST_POINTS = 400
_SHOWN_ROWS = 200


def aggregation_page(
    summary: dict[str, Any], scores: pl.DataFrame, actual: Floats, forecast: Floats, weights: Floats
) -> Page:
    """The arrays are in order of time."""
    quantile, experts = summary["quantile"], list(summary["weights"])
    loss = "square loss" if quantile is None else f"pinball loss at {quantile:g}"
    page = Page(
        "Aggregated forecast",
        f"{_RULES[summary['rule']]} mixed {len(experts):,} experts over {len(actual):,} rows under "
        f"the {loss}. Each row's weights were learnt from earlier rows only.",
    )
    # An expert that is often absent may only have met the easy rows.
    ranked = scores[2:].sort(pl.col("rows") < 0.9 * pl.col("rows").max(), "loss", nulls_last=True)
    steps = np.arange(1, len(actual) + 1)
    column, error = ("rmse", "RMSE") if quantile is None else ("loss", "pinball loss")
    if scores["rows"][0]:
        page.headline(
            (format_cell(scores[column][0]), f"{error} of the aggregate"),
            (format_cell(ranked[column][0]), f"of the best expert, {ranked['forecaster'][0]}"),
            (format_cell(scores[column][1]), "of the experts' plain mean"),
        )

    def draw_forecast(axes: Axes) -> None:
        rows, at = slice(-_SHOWN_ROWS, None), steps[-_SHOWN_ROWS:]
        axes.plot(at, actual[rows], color="black", linewidth=1, label="actual")
        axes.plot(at, forecast[rows], color=COLOURS[0], linewidth=1, label="forecast")
        axes.set_xlabel("row, oldest first")
        legend_above(axes)

    def draw_weights(axes: Axes) -> None:
        stack_weights(axes, steps, weights, experts)
        axes.set_xlabel("row, oldest first")

    page.section("Forecast and weights")
    page.chart(
        Chart("forecast", draw_forecast, (5, 4)), "The latest rows: forecast against actual."
    )
    page.chart(Chart("weights", draw_weights, (5, 4)), "Each expert's weight over time.")
    page.section("Errors", "Each expert is scored on the rows where it is present.")
    names = {error: column, "MAPE\N{NO-BREAK SPACE}%": "mape"}
    if summary["mape"] is None:
        names = {error: column, "MAE, % of\N{NO-BREAK SPACE}mean": "scaled_error"}
    if scores["rows"].n_unique() > 1:
        names["rows"] = "rows"
    return page.table(pl.concat([scores[:2], ranked]).select("forecaster", **names))


def stack_weights(axes: Axes, at: NDArray[Any], weights: Floats, names: Sequence[str]) -> None:
    """The weightiest experts as bands, averaged over runs of rows if there are many."""
    starts = np.arange(0, len(at), -(-len(at) // _MOST_POINTS))
    means = np.add.reduceat(weights, starts) / np.diff(starts, append=len(at))[:, None]
    order = np.argsort(-means.sum(axis=0), kind="stable")
    colours = [colour for colour in COLOURS if colour != "#000000"]
    shown = order if len(order) <= len(colours) else order[: len(colours) - 1]
    bands, labels = list(means[:, shown].T), [names[index][:30] for index in shown]
    if len(rest := order[len(shown) :]):
        bands.append(means[:, rest].sum(axis=1))
        labels.append(f"{len(rest):,} others")
    drawn = axes.stackplot(at[starts], *bands, colors=colours, linewidth=0)
    axes.set(ylim=(0, 1), ylabel="weight")
    axes.margins(x=0)
    legend_above(axes, drawn, labels, columns=2)


def legend_above(axes: Axes, *entries: Any, columns: int = 3) -> None:
    axes.legend(*entries, loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, fontsize=8.5)
