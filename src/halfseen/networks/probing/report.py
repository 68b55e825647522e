"""The reports on a batch of pairs to test, and on a replayed campaign."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from halfseen.core.options import option
from halfseen.networks.drawing.overlay import Overlay, display_names
from halfseen.networks.drawing.section import add_network
from halfseen.networks.graph.nodes import Nodes
from halfseen.report.charts import GREY, Chart
from halfseen.report.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BUSIEST_NODES = 10


def batch_page(overlay: Overlay, goal: str) -> Page:
    """The overlay's predicted pairs are the batch."""
    graph, pairs = overlay.graph, overlay.predicted
    expected, count = np.append(0, pairs.probability.cumsum()), len(pairs.i)
    aim = "find links" if goal == "links" else "learn the blocks"
    so_far = "" if graph.open_world else f", against {graph.density:.1%} so far"
    page = Page(f"Pairs to test next in {graph.origin}", graph.describe())
    page.headline(
        (f"{count:,}", f"pairs, chosen to {aim}"),
        (f"{expected[-1]:,.1f}", "links expected among them"),
        (f"{expected[-1] / count:.1%}", f"expected hit rate{so_far}"),
    )
    add_network(page, overlay)
    page.section(
        "The batch", "Test these, add a “link” column of 1 and 0, and append the rows to the input."
    )
    labelled = replace(graph, names=Nodes(display_names(graph), graph.names.second_side))
    page.table(
        labelled.oriented_frame(pairs.i, pairs.j).with_columns(probability=pairs.probability)
    )

    def draw(axes: Axes) -> None:
        axes.plot(expected)
        axes.locator_params(axis="x", integer=True)
        axes.set(xlabel="pairs tested, in order", ylabel="links expected")

    page.chart(Chart("expected links", draw), "What to expect if you stop part of the way down.")
    nodes, times = np.unique(pairs.ends, return_counts=True)
    busiest = np.argsort(-times, kind="stable")[:_BUSIEST_NODES]
    page.section(
        "The nodes that it leans on most",
        f"{option('per_node')} caps how many pairs one node is in.",
    )
    return page.table(
        pl.DataFrame(
            {"node": display_names(graph, nodes[busiest]), "pairs in the batch": times[busiest]}
        )
    )


def replay_page(rounds: pl.DataFrame, overlay: Overlay, goal: str) -> Page:
    graph, last = overlay.graph, rounds.row(-1, named=True)
    measure, form = ("links found", ",") if goal == "links" else ("Rand index", ".2f")
    page = Page(f"Probing replayed on {graph.origin}", graph.describe())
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

    page.section("Round by round")
    page.chart(Chart("replay", draw), "Both begin from the same tested pairs.").table(rounds)
    add_network(page, overlay)
    return page
