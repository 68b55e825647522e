"""The report of a bias between two groups."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING

from halfseen.report.charts import GREY, Chart
from halfseen.report.page import Page
from halfseen.report.text import format_cell

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Standard errors on each side of a 95% interval. A policy stops pulling an action whose rewards
# start badly, so with the usual 1.96 as few as 87% of simulated intervals held the bias.
Z_95 = 2.5


def add_bias(page: Page, value: float, stderr: float) -> Page:
    if not math.isfinite(value + stderr):
        return page.text("The rewards so far are too few, or too alike, to reveal the bias.")
    margin = Z_95 * stderr
    page.headline((f"{format_cell(value)} ± {format_cell(margin)}", "the bias, at 95%"))
    overrated, underrated = ("+1", "-1") if value >= 0 else ("-1", "+1")
    page.text(
        f"The feedback seems to overrate group {overrated} by {format_cell(abs(value))}, and to "
        f"underrate group {underrated} by as much."
        + (" That may be chance." if abs(value) <= margin else "")
    )
    return page.chart(
        Chart("bias", partial(_intervals, value, margin), (5.0, 1.8)),
        "What the feedback adds to each group's true worth. The interval is wider than that of "
        "least squares, to allow for a policy that chose its pulls by the rewards so far.",
    )


def _intervals(value: float, margin: float, axes: Axes) -> None:
    axes.axvline(0, color=GREY, linestyle="--")
    axes.errorbar([-value, value], [0, 1], xerr=margin, fmt="o", capsize=4)
    axes.set_yticks([0, 1], ["group -1", "group +1"])
    axes.locator_params(axis="x", nbins=5)
    axes.set(xlabel="added to the feedback", ylim=(-0.6, 1.6))
