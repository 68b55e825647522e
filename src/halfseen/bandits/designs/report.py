"""The report of an optimal design: what to sample, what it gains, and the proof."""

from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from halfseen.bandits.designs.optimal import Design
from halfseen.bandits.designs.table import DesignResult
from halfseen.core.arrays import Floats
from halfseen.report.charts import COLOURS, GREY, Chart
from halfseen.report.page import Page
from halfseen.report.text import format_cell

_TITLES = {"g": "G-optimal design", "c": "c-optimal design", "delta": "Δ-optimal design"}
_VALUES = {
    "g": "largest variance of a prediction, for one sample",
    "c": "variance of the estimate, for one sample",
    "delta": "regret paid for an estimate of variance 1",
}
_MOST_BARS = 20
_MOST_POINTS = 1_500
_MOST_FEATURES = 6


def design_report(result: DesignResult) -> str:
    design, summary, chosen = result.design, result.summary, _chosen(result)
    aim = {
        "g": "predict every candidate as precisely as can be",
        "c": f"estimate {result.target} as precisely as can be",
        "delta": f"estimate {result.target} at the least regret",
    }[design.kind]
    page = Page(_TITLES[design.kind], f"How to share samples among the candidates to {aim}.")
    page.headline(
        (f"{len(chosen):,} of {summary['candidates']:,}", "candidates get samples"),
        (format_cell(design.value), _VALUES[design.kind]),
        (
            f"{format_cell(summary['uniform_value'] / design.value)}×",
            "as much with equal shares",
        ),
    )
    if result.counts is not None:
        page.text(
            f"Rounded to {summary['samples']:,} whole samples, the design keeps at least "
            f"{min(summary['efficiency'], 1):.1%} of the best possible efficiency."
        )
    if design.rank < len(summary["features"]):
        page.text(
            f"The {len(summary['features'])} features span only {design.rank} dimensions, so "
            "some of their coefficients can't be told apart. Predictions are not affected."
        )
    page.section("What to sample").table(chosen, most=250)
    page.chart(
        Chart("weights", partial(_weights, design)), "The largest shares, before any rounding."
    )
    if (np.ptp(result.candidates.actions, axis=0) > 0).sum() > 1:
        page.chart(
            Chart("candidates", partial(_map, result)),
            "The candidates on their first two varying features. Circles grow with the share.",
        )
    page.section(
        "Why it is optimal",
        f"No design has a value below {design.lower_bound:.6g}, and this one has "
        f"{design.value:.6g}. A candidate's score is what more weight on it would gain, relative "
        "to those in use. A design is optimal exactly when no score is above 1.",
    )
    page.chart(Chart("scores", partial(_scores, design)), "Every candidate's score, highest first.")
    return page.html()


def _chosen(result: DesignResult) -> pl.DataFrame:
    table, found = result.table, result.candidates
    is_chosen = (result.design.weights if result.counts is None else result.counts) > 0
    features = {
        name: _plain(found.actions[is_chosen, k])
        for k, name in enumerate(found.names[:_MOST_FEATURES])
        if name not in table.columns
    }
    chosen = table.filter(is_chosen).hstack(pl.DataFrame(features))
    order = "weight" if result.counts is None else "samples"
    return chosen.sort(order, descending=True, maintain_order=True)


def _plain(values: Floats) -> list[str]:
    """Settings to run are shown in full: 101.25 must not read as 101."""
    return [f"{value:.10g}" for value in values]


def _weights(design: Design, axes: Axes) -> None:
    rows = design.support[np.argsort(-design.weights[design.support], kind="stable")][:_MOST_BARS]
    axes.barh([f"row {row + 1}" for row in rows[::-1]], design.weights[rows[::-1]])
    axes.tick_params(axis="y", labelsize=8)
    axes.set_xlabel("share of the samples")


def _map(result: DesignResult, axes: Axes) -> None:
    actions, design = result.candidates.actions, result.design
    first, second = np.argsort(np.ptp(actions, axis=0) == 0, kind="stable")[:2]
    some, used = actions[:: 1 + len(actions) // _MOST_POINTS], design.support[:_MOST_POINTS]
    axes.plot(some[:, first], some[:, second], ".", color="#bbbbbb", markersize=4)
    areas = 15 + 250 * design.weights[used] / design.weights.max()
    axes.scatter(
        actions[used, first], actions[used, second], areas, COLOURS[0], alpha=0.6, zorder=3
    )
    axes.margins(0.1)
    axes.set(xlabel=result.candidates.names[first], ylabel=result.candidates.names[second])


def _scores(design: Design, axes: Axes) -> None:
    scores = np.sort(design.scores)[::-1]
    ranks = np.unique(np.linspace(0, len(scores) - 1, _MOST_POINTS).astype(np.int64))
    axes.axhline(1, color=GREY, linestyle="--")
    axes.plot(ranks + 1, scores[ranks], marker="." if len(scores) < 100 else "")
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="candidate", ylabel="score", ylim=(0, 1.1 * max(scores[0], 1)))
