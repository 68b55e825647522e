"""How well hidden pairs were recovered: the report of `evaluate`, and a part of that of `links`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from halfseen.networks.evaluation.metrics import Recovery
from halfseen.networks.graph.base import Graph
from halfseen.report.charts import GREY, Chart, log_scale
from halfseen.report.page import Page
from halfseen.report.text import format_cell

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEW_LINKS = 100
_LINKS_IN_A_BIN = 12


class Tested(NamedTuple):
    description: str
    table: pl.DataFrame
    recoveries: Sequence[Recovery]  # of one repeat; the constant comes last
    hidden_links: int
    facts: dict[str, Any]  # for a summary


def evaluation_page(graph: Graph, tested: Tested) -> Page:
    best = tested.table.sort("average_precision", descending=True).row(0, named=True)
    page = Page(f"Models compared on {graph.origin}", graph.describe())
    page.headline(
        (best["model"].replace("_", " "), "ranks the hidden links best"),
        (f"{best['average_precision']:.2g}", "its average precision"),
        (f"{tested.hidden_links:,}", "links were hidden"),
    )
    add_recovery(page, tested)
    return page


def add_recovery(page: Page, tested: Tested) -> None:
    page.section("How well hidden links were recovered", tested.description)
    page.table(_readable(tested.table))
    notes = []
    if any(name.startswith("hits") for name in tested.table.columns):
        notes.append(
            "Hits at k is the share of the hidden links that rank above the k-th non-link. Recall "
            "and NDCG are those of each node's own top k."
        )
    if tested.hidden_links < _FEW_LINKS:
        notes.append("With so few hidden links, these figures move a good deal from seed to seed.")
    if notes:
        page.text(" ".join(notes))
    named = [(each.model.replace("_", " "), each) for each in tested.recoveries]

    def precision(axes: Axes) -> None:
        last = min(named[0][1].weight.sum(), max(100, 5 * named[0][1].links))
        counts = np.geomspace(min(10, last), last, 60)
        for name, recovery in named:
            axes.plot(counts, recovery.precision_at(counts), label=name)
        log_scale(axes, "x")
        axes.yaxis.set_major_formatter("{x:.0%}")
        axes.set(xlabel="pairs offered, from the top", ylabel="share that are links")
        axes.set_ylim(bottom=0)
        axes.legend()

    def calibration(axes: Axes) -> None:
        least, reach = 1.0, 0.0
        bins = int(np.clip(tested.hidden_links // _LINKS_IN_A_BIN, 3, 10))
        for name, recovery in named[:-1]:  # the constant is a single point
            said, found = recovery.calibration(bins)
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


def _readable(table: pl.DataFrame) -> pl.DataFrame:
    """Each standard error beside its mean, and names as people write them."""
    for name in [name for name in table.columns if f"{name}_se" in table.columns]:
        pairs = zip(table[name], table[f"{name}_se"], strict=True)
        texts = [f"{format_cell(mean)} ± {error:.1g}" for mean, error in pairs]
        table = table.with_columns(pl.Series(name, texts)).drop(f"{name}_se")
    table = table.with_columns(pl.col("model").str.replace_all("_", " "))
    return table.rename(lambda name: name.replace("auc", "AUC").replace("ndcg", "NDCG"))
