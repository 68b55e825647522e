"""The reports of a campaign: its status, and what other policies would have earned.

Rows are sorted in Python, since polars' own sort would hang in a forked process.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from halfseen.report.charts import COLOURS, GREY, Chart
from halfseen.report.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_INTERVALS = 20
_MOST_BANDS = 6
_MOST_ROWS = 50
_NAME_LENGTH = 26

Row = dict[str, Any]


class _Interval(NamedTuple):
    label: str
    value: float
    low: float | None
    high: float | None
    colour: str


def status_page(
    answer: str,
    caveats: list[str],
    overview: str,
    figures: list[tuple[str, str]],
    table: pl.DataFrame,
    control: str,
    periods: pl.DataFrame,
    segments: pl.DataFrame | None,
) -> Page:
    page = Page("Campaign status", answer)
    page.headline(*((_short(value), what) for value, what in figures))
    for caveat in caveats:
        page.text(caveat)
    page.section("Arms", overview)
    rows = sorted(table.to_dicts(), key=lambda row: -(row["chance_best"] or 0))
    if lifts := _of_arms(rows, "lift", "lift_low", "lift_high"):
        page.chart(
            _interval_chart("lift", lifts, f"lift over {_short(control)}", mark=0.0),
            "How much more each arm pays than the control, within the same periods. The "
            "intervals are those of the verdict, and hold however often you look.",
        )
    if means := _of_arms(rows, "estimate", "low", "high"):
        what = "worth, without the bias" if "group" in table.columns else "mean reward"
        page.chart(
            _interval_chart("intervals", means, what),
            "Each arm by itself, with a 95% interval. These may overlap where the lift is clear."
            + ("" if all(row["active"] for row in rows) else " Retired arms are grey."),
        )
    if periods.height:
        page.chart(
            Chart("traffic", partial(_draw_shares, table["arm"].to_list(), periods)),
            "Each arm's share of the decisions as the campaign went on.",
        )
    # The answer first: a phone shows only the first few columns.
    first = ["arm", "chance_best", "lift", "lift_low", "lift_high", "estimate", "low", "high"]
    page.table(
        _frame(rows, first + [name for name in table.columns if name not in first]), _MOST_ROWS
    )
    if segments is not None and segments.height:
        _add_segments(page, segments, table["arm"].to_list())
    return page


def evaluation_page(findings: list[str], table: pl.DataFrame, logged: float) -> Page:
    page = Page("What other policies would have earned", " ".join(findings))
    rows = table.to_dicts()
    intervals = [
        _Interval(row["policy"], row["estimate"], row["low"], row["high"], COLOURS[0])
        for row in sorted(rows, key=lambda row: -(row["estimate"] or 0))
        if row["estimate"] is not None
    ]
    page.section("Policies")
    if intervals:
        page.chart(
            _interval_chart("policies", intervals, "mean reward", mark=logged),
            "Doubly robust estimates with 95% intervals. The line is what the log itself earned.",
        )
    return page.table(table, _MOST_ROWS)


def _add_segments(page: Page, segments: pl.DataFrame, arms: list[str]) -> None:
    rows = sorted(segments.to_dicts(), key=lambda row: -row["low"])
    leads = [
        _Interval(
            f"{row['column']} {row['value']}: {row['leader']}",
            *(row[name] for name in ("lead", "low", "high")),
            colour=COLOURS[arms.index(row["winner"]) % _MOST_BANDS] if row["winner"] else GREY,
        )  # type: ignore[misc]
        for row in rows[: _MOST_INTERVALS * 3 // 5]
    ]
    page.section("Which arm wins for whom")
    page.chart(
        _interval_chart("segments", leads, "lead over the closest rival", mark=0.0),
        "The clearest segments and their leaders. Grey ones have no winner yet.",
    )
    page.table(_frame(rows, segments.columns), _MOST_ROWS)


def _frame(rows: list[Row], columns: list[str]) -> pl.DataFrame:
    return pl.DataFrame({name: [row[name] for row in rows] for name in columns})


def _of_arms(rows: list[Row], value: str, low: str, high: str) -> list[_Interval]:
    return [
        _Interval(
            row["arm"], row[value], row[low], row[high], COLOURS[0] if row["active"] else GREY
        )
        for row in rows
        if row[value] is not None
    ]


def _short(name: str) -> str:
    """Long names often differ only at their ends."""
    half = _NAME_LENGTH // 2
    return name if len(name) <= _NAME_LENGTH else f"{name[:half]}…{name[1 - half :]}"


def _interval_chart(
    name: str, intervals: list[_Interval], what: str, mark: float | None = None
) -> Chart:
    shown = intervals[:_MOST_INTERVALS]

    def draw(axes: Axes) -> None:
        labels, values, lows, highs, colours = zip(*shown, strict=True)
        places = -np.arange(len(shown))
        if mark is not None:
            axes.axvline(mark, color=GREY, linewidth=0.8)
        axes.hlines(places, np.array(lows, float), np.array(highs, float), colours)
        axes.scatter(values, places, c=colours, zorder=3)
        axes.set_yticks(places, [_short(label) for label in labels])
        axes.locator_params(axis="x", nbins=5)
        axes.set(xlabel=what, ylim=(0.4 - len(shown), 0.6))

    return Chart(name, draw, (5, 2.2 + 0.12 * len(shown)))


def _draw_shares(arms: list[str], periods: pl.DataFrame, axes: Axes) -> None:
    arm, start, asked = (periods[name].to_numpy() for name in ("arm", "start", "asked"))
    starts, period = np.unique(start, return_inverse=True)
    counts = np.zeros((len(arms), len(starts)))
    counts[arm, period] = asked
    order = np.argsort(-counts.sum(axis=1), kind="stable")
    largest = np.sort(order[:_MOST_BANDS])
    bands, names = list(counts[largest]), [_short(arms[number]) for number in largest]
    if len(order) > _MOST_BANDS:
        bands.append(counts[order[_MOST_BANDS:]].sum(axis=0))
        names.append("the others")
    shares = np.array(bands) / counts.sum(axis=0)
    edges = np.r_[starts - 1, starts[-1] - 1 + counts[:, -1].sum()]
    colours = [*COLOURS[:_MOST_BANDS], "#cccccc"]
    areas = axes.stackplot(edges, np.c_[shares, shares[:, -1]], step="post", colors=colours)
    axes.set(xlabel="ticket", ylabel="share of decisions", xlim=(edges[0], edges[-1]), ylim=(0, 1))
    axes.locator_params(axis="x", nbins=4, integer=True)
    axes.legend(areas, names, loc="upper left", bbox_to_anchor=(1, 1))
