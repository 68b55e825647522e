"""The reports on a batch of pairs to test, and on a replayed campaign."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from halfseen.networks.graph.base import Graph
from halfseen.report.charts import GREY, Chart
from halfseen.report.page import Page


def probe_report(batch: pl.DataFrame, graph: Graph, goal: str, name: str) -> str:
    expected = np.append(0, batch["probability"].to_numpy().cumsum())
    page = Page(f"Pairs to test next in {name}", graph.describe())
    page.headline(
        (
            f"{batch.height:,}",
            f"pairs, chosen to {'find links' if goal == 'links' else 'learn the blocks'}",
        ),
        (f"{expected[-1]:,.1f}", "links expected among them"),
        (
            f"{expected[-1] / batch.height:.1%}",
            "expected hit rate"
            + ("" if graph.open_world else f", against {graph.density:.1%} so far"),
        ),
    )
    page.section(
        "The batch", "Test these, add a “link” column of 1 and 0, and append the rows to the input."
    )
    page.table(batch)

    def draw(axes: Axes) -> None:
        axes.plot(expected)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlabel="pairs tested, in order", ylabel="links expected")

    page.chart(Chart("expected links", draw), "What to expect if you stop part of the way down.")
    ends = pl.concat([batch["source"], batch["target"]]).alias("node")
    busiest = ends.value_counts(name="pairs in the batch").sort(
        "pairs in the batch", "node", descending=[True, False]
    )
    page.section("The nodes that it leans on", "--per-node caps how many pairs one node is in.")
    return page.table(busiest, most=10).html()


def replay_report(rounds: pl.DataFrame, graph: Graph, goal: str, name: str) -> str:
    last = rounds.row(-1, named=True)
    measure, form = ("links found", ",") if goal == "links" else ("Rand index", ".2f")
    page = Page(f"Probing replayed on {name}", graph.describe())
    page.headline(
        (f"{last['found']:{form}}", f"{measure} by probing"),
        (f"{last['random']:{form}}", f"{measure} by random tests"),
        (f"{last['tests']:,}", f"tests, in {last['round']} rounds"),
    )

    def draw(axes: Axes) -> None:
        axes.plot(rounds["tests"], rounds["found"], ".-", label="probing")
        axes.plot(rounds["tests"], rounds["random"], ".-", color=GREY, label="random")
        axes.set(xlabel="tests after the random start", ylabel=measure)
        axes.legend()

    page.section("Round by round").chart(
        Chart("replay", draw), "Both begin from the same tested pairs."
    )
    return page.table(rounds).html()
