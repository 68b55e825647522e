"""The report of a campaign: the arms' intervals, the bias, and where the pulls went."""

import math

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from halfseen.bandits.campaign import Status
from halfseen.report.charts import COLOURS, GREY, Chart
from halfseen.report.page import Page
from halfseen.report.text import format_cell

_MOST_INTERVALS = 20
_MOST_BANDS = 6
_NAME_LENGTH = 22


def campaign_report(status: Status) -> str:
    table = status.table.sort("estimate", descending=True, nulls_last=True, maintain_order=True)
    overview, *findings = status.findings()
    page = Page("Campaign status", " ".join(findings) or "No reward has come in yet.")
    figures = [
        (f"{table['asked'].sum():,}", "decisions"),
        (f"{table['pending'].sum():,}", "awaiting a reward"),
    ]
    if status.leader is not None:
        figures.insert(0, (_short(status.leader), "leads"))
    if (bias := status.bias) and not math.isnan(bias.high):
        favoured = bias.favoured_if_positive if bias.estimate >= 0 else bias.other
        margin = format_cell(bias.high - bias.estimate)
        figures.append(
            (format_cell(abs(bias.estimate)), f"bias in favour of {favoured}, ± {margin}")
        )
    page.headline(*figures).section("Arms", overview)
    shown = table.drop_nulls("estimate").head(_MOST_INTERVALS)
    if shown.height:
        what = "worth, without the bias" if status.bias else "mean reward"
        page.chart(
            Chart(
                "intervals",
                lambda axes: _draw_intervals(axes, shown, what),
                (5, 2.4 + 0.12 * shown.height),
            ),
            "95% intervals, made wide enough to be looked at as often as you like."
            + ("" if shown["active"].all() else " Retired arms are grey."),
        )
    if status.periods.height:
        page.chart(
            Chart("traffic", lambda axes: _draw_shares(axes, status)),
            "Each arm's share of the decisions as the campaign went on.",
        )
    # The estimates first: a phone shows only the first few columns.
    first = ["arm", "estimate", "low", "high"]
    return page.table(table.select(*first, pl.exclude(first)), most=50).html()


def _short(name: str) -> str:
    """Long names often differ only at their ends."""
    half = _NAME_LENGTH // 2
    return name if len(name) <= _NAME_LENGTH else f"{name[:half]}…{name[1 - half :]}"


def _draw_intervals(axes: Axes, table: pl.DataFrame, what: str) -> None:
    places = -np.arange(table.height)
    colours = [COLOURS[0] if active else GREY for active in table["active"]]
    axes.hlines(places, table["low"].to_numpy(), table["high"].to_numpy(), colours)
    axes.scatter(table["estimate"], places, c=colours, zorder=3)
    axes.set_yticks(places, [_short(name) for name in table["arm"]])
    axes.set(xlabel=what, ylim=(0.4 - table.height, 0.6))


def _draw_shares(axes: Axes, status: Status) -> None:
    arm, start, asked = (status.periods[name].to_numpy() for name in ("arm", "start", "asked"))
    starts, period = np.unique(start, return_inverse=True)
    counts = np.zeros((status.table.height, len(starts)))
    counts[arm, period] = asked
    order = np.argsort(-counts.sum(axis=1), kind="stable")
    bands = list(counts[order[:_MOST_BANDS]])
    names = [_short(status.table["arm"][int(number)]) for number in order[:_MOST_BANDS]]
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
