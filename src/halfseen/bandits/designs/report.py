"""The report of an optimal design: what to sample, what it gains, and the proof."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats
from halfseen.report.charts import COLOURS, GREY, Chart
from halfseen.report.page import Page
from halfseen.report.text import format_cell

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLES = {"g": "G-optimal design", "c": "c-optimal design", "delta": "Δ-optimal design"}
_VALUES = {
    "g": "largest variance of a prediction, for one sample",
    "c": "variance of the estimate, for one sample",
    "delta": "regret paid for an estimate of variance 1",
}
_MOST_BARS = 20
_MOST_POINTS = 1_500


def design_page(
    summary: dict[str, Any], chosen: pl.DataFrame, scores: Floats, extra: Chart | None = None
) -> Page:
    """`chosen` has the `row` and `weight` of each candidate in use. `extra` is their map."""
    kind, value, target = summary["kind"], summary["value"], summary.get("target", "the target")
    aim = {
        "g": "predict every candidate as precisely as can be",
        "c": f"estimate {target} as precisely as can be",
        "delta": f"estimate {target} at the least regret",
    }[kind]
    page = Page(_TITLES[kind], f"How to share samples among the candidates to {aim}.")
    page.headline(
        (f"{len(chosen):,} of {summary['candidates']:,}", "candidates get samples"),
        (format_cell(value), _VALUES[kind]),
        (f"{format_cell(summary['uniform_value'] / value)}×", "as much with equal shares"),
    )
    if "samples" in summary:
        page.text(
            f"Rounded to {summary['samples']:,} whole samples, the design keeps at least "
            f"{min(summary['efficiency'], 1):.1%} of the best possible efficiency."
        )
    if summary["rank"] < len(summary.get("features", ())):
        page.text(
            f"The {len(summary['features'])} features span only {summary['rank']} dimensions, so "
            "some of their coefficients can't be told apart. Predictions are not affected."
        )
    page.section("What to sample").table(chosen, most=250)
    page.chart(
        Chart("weights", partial(_weights, chosen)), "The largest shares, before any rounding."
    )
    if extra:
        page.chart(
            extra,
            "The candidates on their first two varying features. Circles grow with the share.",
        )
    page.section(
        "Why it is optimal",
        f"No design has a value below {summary['lower_bound']:.6g}, and this one has "
        f"{value:.6g}. A candidate's score is what more weight on it would gain, relative "
        "to those in use. A design is optimal exactly when no score is above 1.",
    )
    return page.chart(
        Chart("scores", partial(_scores, scores)), "Every candidate's score, highest first."
    )


def candidate_map(actions: Floats, names: list[str], weights: Floats) -> Chart | None:
    """None unless two features vary."""
    varying = np.flatnonzero(np.ptp(actions, axis=0))[:2]
    if len(varying) < 2:
        return None
    labels = [names[feature] for feature in varying]
    return Chart("candidates", partial(_map, actions[:, varying], labels, weights))


def _weights(chosen: pl.DataFrame, axes: Axes) -> None:
    largest = chosen.sort("weight", descending=True, maintain_order=True).head(_MOST_BARS).reverse()
    axes.barh([f"row {row}" for row in largest["row"]], largest["weight"].to_numpy())
    axes.tick_params(axis="y", labelsize=8)
    axes.set_xlabel("share of the samples")


def _map(points: Floats, labels: list[str], weights: Floats, axes: Axes) -> None:
    some, used = points[:: 1 + len(points) // _MOST_POINTS], np.flatnonzero(weights)[:_MOST_POINTS]
    axes.plot(some[:, 0], some[:, 1], ".", color="#bbbbbb", markersize=4)
    areas = 15 + 250 * weights[used] / weights.max()
    axes.scatter(points[used, 0], points[used, 1], areas, COLOURS[0], alpha=0.6, zorder=3)
    axes.margins(0.1)
    axes.set(xlabel=labels[0], ylabel=labels[1])


def _scores(unsorted: Floats, axes: Axes) -> None:
    scores = np.sort(unsorted)[::-1]
    ranks = np.unique(np.linspace(0, len(scores) - 1, _MOST_POINTS).astype(np.int64))
    axes.axhline(1, color=GREY, linestyle="--")
    axes.plot(ranks + 1, scores[ranks], marker="." if len(scores) < 100 else "")
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="candidate", ylabel="score", ylim=(0, 1.1 * max(scores[0], 1)))
