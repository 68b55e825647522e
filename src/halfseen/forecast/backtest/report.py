"""The report of `halfseen forecast`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.forecast.aggregation.report import legend_above, stack_weights
from halfseen.forecast.backtest.effects_report import effect_charts
from halfseen.forecast.models.forests.report import importance_chart
from halfseen.forecast.series.axis import Axis
from halfseen.forecast.series.hierarchy import TOTAL
from halfseen.report.charts import COLOURS, GREY, Chart
from halfseen.report.page import Page
from halfseen.report.text import format_cell

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SPACE = "\N{NO-BREAK SPACE}"


@dataclass(frozen=True)
class Findings:
    """What the page shows. Frames of times are about the total."""

    summary: dict[str, Any]
    axis: Axis
    ahead: pl.DataFrame
    checked: pl.DataFrame
    scores: dict[str, pl.DataFrame]  # by zone, week, hour and holiday
    peaks: pl.DataFrame
    repairs: pl.DataFrame
    stations: pl.DataFrame
    weights: pl.DataFrame
    inputs: pl.DataFrame
    effects: pl.DataFrame
    term_variables: list[tuple[str, ...]]
    covariates: list[str]
    importance: pl.DataFrame | None

    def local(self, rows: pl.DataFrame, column: str = "time") -> pl.DataFrame:
        return rows.with_columns(self.axis.local_times(rows[column]).alias(column))


def error_in_words(summary: dict[str, Any]) -> tuple[str, str]:
    """The headline error and its name: a percentage of each load, unless some are near zero."""
    if summary["mape"] is not None:
        return f"{summary['mape']:.2f}%", "mean error"
    if summary["scaled_error"] is not None:
        return f"{summary['scaled_error']:.2f}%", "mean error over the mean size of the load"
    return format_cell(summary["mae"]), "mean error"


def forecast_page(found: Findings) -> Page:
    summary, total, ahead = found.summary, found.summary["total"], found.local(found.ahead)
    page = Page("Load forecast", _lead(summary, found.axis))
    page.headline(*_headline(summary, ahead))
    page.section(f"Forecast against actual: {total}")
    for chart, caption in _forecast_charts(found):
        page.chart(chart, caption)
    if found.checked.height:
        _add_errors(page, found)
    page.section("Repairs", "" if found.repairs.height else "Every reading was taken as it is.")
    if found.repairs.height:
        repairs = found.local(found.repairs, "first").reverse()
        page.text("The latest come first.")
        page.table(repairs.select(_short(repairs["first"], "%Y"), "zone", "readings", "repair"), 15)
    if found.stations["station"].n_unique() > 1:
        page.section("Weather stations", "Each zone's temperature is this mix of the stations'.")
        page.table(found.stations.filter(pl.col("weight") >= 0.005), most=50)
    page.section(
        f"Effects: {total}",
        "From the latest additive model, in the load's units, averaged over the history.",
    )
    parts = found.inputs, found.effects, found.term_variables, found.covariates
    for chart, caption in effect_charts(*parts):
        page.chart(chart, caption)
    if found.importance is not None:
        page.chart(importance_chart(found.importance), "What the total's latest forests rely on.")
    if ahead.height:
        page.section(f"The forecast: {total}")
        page.table(ahead.select(_short(ahead["time"]), "forecast", "q05", "q95"), most=48)
    return page


def _lead(summary: dict[str, Any], axis: Axis) -> str:
    total, count = summary["total"], len(summary["zones"]) - 1
    series = f"{count:,} {'zones' if count > 1 else 'zone'} and their total" if count else total
    if count and total != TOTAL:
        series += f", {total}"
    sentences = [f"{summary['rows']:,} forecasts for {series}.", summary["known"]]
    if summary["adds_up"]:
        sentences.append("The zones add up to the total.")
    if summary["stopped"]:
        sentences.append(f"Stopped, and left out: {', '.join(summary['stopped'])}.")
    if summary["scored_on"] != "backtest":
        sentences.append("Errors are those of trial forecasts of the last weeks.")
    if axis.timezone:
        sentences.append(f"Times are those of {axis.timezone}.")
    return " ".join(sentences)


def _headline(summary: dict[str, Any], ahead: pl.DataFrame) -> Iterator[tuple[str, str]]:
    if ahead.height:
        peak = ahead[ahead["forecast"].arg_max() or 0]
        yield format_cell(peak["forecast"][0]), f"highest forecast, {_short(peak['time'])[0]}"
    if "mae" not in summary:
        return
    error, name = error_in_words(summary)
    yield error, f"{name}, on the {summary['scored_on']}"
    if summary["naive_mae"]:
        yield f"{summary['mae'] / summary['naive_mae']:.0%}", "of the error of repeating last week"
    yield f"{summary['coverage']:.0%}", "of loads inside the 90% interval"


def _forecast_charts(found: Findings) -> Iterator[tuple[Chart, str]]:
    axis, checked, ahead = found.axis, found.local(found.checked), found.local(found.ahead)
    shown = 90 if axis.per_day == 1 else 7 * axis.per_day
    if checked.height or ahead.height:
        latest = pl.concat([checked.tail(shown), ahead.head(2 * shown)]).sort("time")
        draw = partial(_draw_forecast, rows=latest, step=np.timedelta64(axis.step, "s"))
        yield Chart("latest days", draw), "The latest days."
    if checked.height > 4 * shown or ahead.height > 2 * shown:
        days = pl.concat([checked, ahead]).group_by(time="date")
        whole_days = pl.when(pl.col("actual").null_count() == 0).then(pl.mean("actual"))
        means = days.agg(pl.mean("forecast"), whole_days).sort("time")
        draw = partial(_draw_forecast, rows=means, step=np.timedelta64(1, "D"))
        yield Chart("whole period", draw), "The whole period, as daily means."
    if found.peaks.height and axis.per_day > 1:
        peaks = found.peaks.select(time="date", forecast="peak", actual="actual_peak").tail(90)
        scores = found.summary["peaks"]
        yield (
            Chart("peaks", partial(_draw_forecast, rows=peaks, step=np.timedelta64(1, "D"))),
            f"Each day's peak. Its mean error is {format_cell(scores['mae'])}, and on "
            f"{scores['within_an_hour']:.0%} of days it came within an hour of the forecast time.",
        )
    if found.weights.width > 2:
        draw = partial(_draw_weights, weights=found.local(found.weights))
        yield Chart("weights", draw), "The experts' weights over time."


def _add_errors(page: Page, found: Findings) -> None:
    total, scores = found.summary["total"], found.scores
    page.section(
        "Errors",
        "Bias is the mean of forecast minus actual. Naive is the MAE of repeating the week before. "
        "Inside is the share of loads in the 90% interval.",
    )
    page.chart(
        Chart("error by week", partial(_draw_by_week, weeks=scores["week"])), "Mean error by week."
    )
    if scores["hour"].height > 1:
        draw = partial(_draw_by_hour, hours=scores["hour"])
        page.chart(Chart("error by hour", draw), "Mean error and bias by hour of the day.")
    page.table(_score_table(scores["zone"].sort(pl.col("zone") != total, maintain_order=True)), 50)
    if scores["holiday"]["holiday"].any():
        days = pl.when("holiday").then(pl.lit("holidays")).otherwise(pl.lit("other days"))
        page.table(
            _score_table(scores["holiday"].select(days.alias("days"), pl.exclude("holiday")))
        )


def _score_table(scores: pl.DataFrame) -> pl.DataFrame:
    has_mape = not scores["mape"].null_count()
    relative = (
        {f"MAPE{_SPACE}%": "mape"} if has_mape else {f"MAE, % of{_SPACE}mean": "scaled_error"}
    )
    inside = pl.format("{}%", (100 * pl.col("coverage")).round().cast(int))
    others = {"MAE": "mae", "naive": "naive_mae", "bias": "bias", "pinball": "pinball"}
    return scores.select(scores.columns[0], **relative, **others, inside=inside)


def _short(times: pl.Series, year: str = "") -> pl.Series:
    """With spaces that a narrow page won't break at."""
    layout = "%-d %b %Y" if times.dtype == pl.Date else f"%-d %b {year}".strip() + " %H:%M"
    return times.dt.strftime(layout).str.replace_all(" ", _SPACE)


def _clock(times: pl.Series) -> NDArray[np.datetime64]:
    return times.to_numpy().astype("M8[m]")


def _date_ticks(axes: Axes) -> None:
    from matplotlib.dates import AutoDateLocator, DateFormatter

    axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=6))
    days = np.diff(locator()).max()
    layout = "%b %Y" if days >= 28 else "%d %b" if days >= 1 else "%d %b\n%H:%M"
    axes.xaxis.set_major_formatter(DateFormatter(layout))


def _draw_forecast(axes: Axes, rows: pl.DataFrame, step: np.timedelta64) -> None:
    times = _clock(rows["time"])
    breaks = np.flatnonzero(np.diff(times) > step + np.timedelta64(1, "h")) + 1
    times = np.insert(times, breaks, times[breaks])

    def line(name: str) -> NDArray[np.float64]:
        return np.insert(rows[name].to_numpy(), breaks, np.nan)

    if "q05" in rows:
        band = line("q05"), line("q95")
        axes.fill_between(times, *band, color=COLOURS[0], alpha=0.2, lw=0, label="90% interval")
    style = ".-" if rows.height < 100 and step >= np.timedelta64(1, "D") else "-"
    for name, colour in ("actual", "black"), ("forecast", COLOURS[0]):
        axes.plot(times, line(name), style, color=colour, linewidth=1, label=name)
    axes.set_xlim(times[0] - step, times[-1] + step)
    axes.set_ylabel("load")
    _date_ticks(axes)
    legend_above(axes)


def _draw_by_week(axes: Axes, weeks: pl.DataFrame) -> None:
    middles = _clock(weeks["week"]) + np.timedelta64(84, "h")
    axes.vlines(middles, 0, weeks["mae"], lw=min(180 / weeks.height, 25), label="forecast")
    axes.plot(middles, weeks["naive_mae"], ".-", color=GREY, lw=1, label="repeating last week")
    axes.set_xlim(*(middles[[0, -1]] + np.array([-4, 4], "m8[D]")))
    axes.set(ylim=(0, None), ylabel="mean absolute error")
    _date_ticks(axes)
    legend_above(axes)


def _draw_by_hour(axes: Axes, hours: pl.DataFrame) -> None:
    axes.bar(hours["hour"], hours["mae"], label="absolute error")
    axes.plot(hours["hour"], hours["bias"], ".-", color=COLOURS[1], label="bias")
    axes.axhline(0, color=GREY, linewidth=0.5)
    axes.set(xlabel="hour", ylabel="mean error", xticks=range(0, 24, 6))
    legend_above(axes)


def _draw_weights(axes: Axes, weights: pl.DataFrame) -> None:
    stack_weights(axes, _clock(weights["time"]), weights[:, 1:].to_numpy(), weights.columns[1:])
    _date_ticks(axes)
