"""The summary and the report of a replay."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from halfseen.bandits.pool.sheet.aims import Search
from halfseen.bandits.pool.wording import amount, sum_unit
from halfseen.report.charts import COLOURS, GREY, Chart
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable
from halfseen.report.text import format_cell

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINES = [
    ("picked", COLOURS[0], "-"),
    ("at random", GREY, "--"),
    ("best possible", COLOURS[2], ":"),
]
_SUMS = ("found", "random", "best")
_BESTS = ("best_found", "best_random", "best_possible")


@dataclass(frozen=True)
class Rehearsal(Reportable):
    """`curve` has a row for each batch, averaged over `repeats` searches."""

    curve: pl.DataFrame
    truth: Search
    repeats: int

    @property
    def summary(self) -> dict[str, Any]:
        last = self.curve.row(-1, named=True)
        settings = {"outcome": self.truth.first.name, "goal": self.truth.goal}
        return settings | {"repeats": self.repeats, "batches": last.pop("batch")} | last

    def _page(self) -> Page:
        first, last = self.truth.first, self.curve.row(-1, named=True)
        averaged = (
            f" The figures are means of {self.repeats:,} searches." if self.repeats > 1 else ""
        )
        page = Page(
            "What picking would have found",
            f"The column “{first.name}” was hidden, then revealed for the rows picked: "
            f"{last['tried']:,.0f} rows in {last['batch']:,} batches.{averaged}",
        )
        unit = sum_unit(first)
        sums = [amount(last[name], last["tried"], first.binary) for name in _SUMS]
        figures = [list(zip(sums, [f"{unit}, picked", "at random", "best possible"], strict=True))]
        charts = [
            (Chart("replay", self._draw_sums), "The best possible needs every outcome in advance.")
        ]
        if not first.binary:
            labels = [f"best {first.name[:30]}, picked", "at random", "in the whole table"]
            bests = [format_cell(last[name]) for name in _BESTS]
            band = " The band holds 80% of the searches." if self.repeats > 1 else ""
            place = 0 if self.truth.seeks_best else 1
            figures.insert(place, list(zip(bests, labels, strict=True)))
            charts.insert(
                place, (Chart("best found", self._draw_bests), f"The best outcome so far.{band}")
            )
        for row in figures:
            page.headline(*row)
        if "front_found" in last:
            page.text(f"It found {last['front_found']:.0%} of the rows on the trade-off front.")
        for chart, caption in charts:
            page.chart(chart, caption)
        shown = self.curve.drop("best_found_low", "best_found_high", "best_possible", strict=False)
        if not first.binary:
            names = dict(zip(_SUMS, ["mean_found", "mean_random", "mean_possible"], strict=True))
            shown = shown.with_columns(pl.col(*_SUMS) / pl.col("tried")).rename(names)
        return page.section("Batch by batch", "Each row counts all the tries so far.").table(shown)

    def _draw_sums(self, axes: Axes) -> None:
        tried = self.curve["tried"].to_numpy()
        for name, (label, colour, style) in zip(_SUMS, _LINES, strict=True):
            sums = self.curve[name].to_numpy()
            points = (
                (np.r_[0, tried], np.r_[0, sums])
                if self.truth.first.binary
                else (tried, sums / tried)
            )
            axes.plot(*points, style, color=colour, label=label, marker=self._marker)
        axes.set(xlabel="rows tried", ylabel=sum_unit(self.truth.first))
        axes.locator_params(axis="x", integer=True)
        axes.legend()

    def _draw_bests(self, axes: Axes) -> None:
        curve = self.curve
        for name, (label, colour, style) in zip(_BESTS, _LINES, strict=True):
            axes.plot(
                curve["tried"], curve[name], style, color=colour, label=label, marker=self._marker
            )
        if self.repeats > 1:
            ends = curve["best_found_low"], curve["best_found_high"]
            axes.fill_between(curve["tried"], *ends, color=COLOURS[0], alpha=0.15, linewidth=0)
        axes.set(xlabel="rows tried", ylabel=f"best {self.truth.first.name[:30]}")
        axes.locator_params(axis="x", integer=True)
        axes.legend()

    @property
    def _marker(self) -> str:
        return "o" if self.curve.height == 1 else ""
