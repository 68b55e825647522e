"""How well hidden pairs were recovered: the report of `evaluate`, and a part of that of `links`."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from halfseen.networks.evaluation.holdout import Evaluation
from halfseen.networks.graph.base import Graph
from halfseen.report.charts import GREY, Chart, log_scale
from halfseen.report.page import Page


def evaluation_report(evaluation: Evaluation, graph: Graph, name: str) -> str:
    scores = evaluation.table
    best = scores.sort("average_precision", descending=True).row(0, named=True)
    page = Page(f"Models compared on {name}", graph.describe())
    page.headline(
        (best["model"], "ranks the hidden links best"),
        (f"{best['average_precision']:.2g}", "its average precision"),
        (f"{evaluation.hidden_links:,}", "links were hidden"),
    )
    add_recovery(page, evaluation, scores["model"].to_list())
    return page.html()


def add_recovery(page: Page, evaluation: Evaluation, names: list[str]) -> None:
    names = [name.replace("_", " ") for name in names]
    page.section("How well hidden links were recovered", evaluation.describe())
    page.table(evaluation.table.with_columns(model=pl.Series(names)).rename({"auc": "AUC"}))
    if evaluation.hidden_links < 100:
        page.text("With so few hidden links, these figures move a good deal from seed to seed.")
    named = list(zip(names, evaluation.recoveries, strict=True))

    def precision(axes: Axes) -> None:
        last = min(evaluation.hidden_pairs, max(100, 5 * evaluation.hidden_links))
        counts = np.geomspace(min(10, last), last, 60)
        for name, recovery in named:
            axes.plot(counts, recovery.precision_at(counts), label=name)
        log_scale(axes, "x")
        axes.yaxis.set_major_formatter("{x:.0%}")
        axes.set(
            xlabel="pairs offered, from the top", ylabel="share that are links", ylim=(0, 1.03)
        )
        axes.legend()

    def calibration(axes: Axes) -> None:
        least, reach = 1.0, 0.0
        for name, recovery in named[:-1]:  # the constant is a single point
            said, found = recovery.calibration(int(np.clip(evaluation.hidden_links // 12, 3, 10)))
            axes.plot(said, found, "o-", label=name, markersize=4)
            least, reach = min(least, said.min()), max(reach, said.max(), found.max())
        if 0 < least < 1e-3:  # on a large network most bins would sit at 0
            log_scale(axes, "x")
            log_scale(axes, "y")
        axes.plot([least, reach], [least, reach], color=GREY, linestyle=":", label="ideal")
        axes.set(xlabel="probability given", ylabel="share that are links")
        axes.legend()

    page.chart(Chart("precision", precision), "Precision among the best-ranked hidden pairs.")
    page.chart(
        Chart("calibration", calibration),
        "Calibration: on the dotted line, a probability means what it says.",
    )
