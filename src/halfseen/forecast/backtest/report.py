"""The report of `halfseen forecast`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, DateFormatter
from numpy.typing import NDArray

from halfseen.forecast.aggregation.report import legend_above, stack_weights
from halfseen.forecast.backtest.effects_report import effect_charts
from halfseen.forecast.backtest.result import Forecast
from halfseen.forecast.series.hierarchy import TOTAL
from halfseen.report.charts import COLOURS, Chart
from halfseen.report.page import Page
from halfseen.report.text import format_cell


def forecast_report(result: Forecast) -> str:
    summary, total = result.summary(), result.total
    ahead = _local(result.ahead(), result)
    checked = _local(result.checked.filter(pl.col("zone") == total), result)
    relative = summary.get("mape") is not None and checked["actual"].abs().min() != 0
    page = Page("Load forecast", _lead(result, summary))
    figures = []
    if ahead.height:
        peak = ahead[ahead["forecast"].arg_max() or 0]
        when = _short(peak["time"])[0]
        figures.append((format_cell(peak["forecast"][0]), f"highest forecast, {when}"))
    if "mae" in summary:
        error = f"{summary['mape']:.2f}%" if relative else format_cell(summary["mae"])
        figures.append((error, f"mean error on the {summary['scored_on']}"))
        figures.append((f"{summary['coverage']:.0%}", "of loads inside the 90% interval"))
    page.headline(*figures)

    page.section(f"Forecast against actual: {total}")
    for chart, caption in _forecast_charts(result, checked, ahead, relative):
        page.chart(chart, caption)
    page.section("Errors by zone", "Inside: the share of loads in the 90% interval.")
    scores = result.scores().sort(pl.col("zone") != total, maintain_order=True)
    names = {"MAPE\N{NO-BREAK SPACE}%": "mape", "MAE": "mae", "RMSE": "rmse"}
    inside = pl.format("{}%", (100 * pl.col("coverage")).round().cast(int))
    page.table(scores.select("zone", **names, inside=inside), most=50)
    page.section(
        f"Effects: {total}",
        "From the latest additive model, in the load's units, averaged over the history.",
    )
    for chart, caption in effect_charts(result):
        page.chart(chart, caption)
    if ahead.height:
        page.section(f"The forecast: {total}")
        page.table(ahead.with_columns(_short(ahead["time"])).drop("zone", "actual"), most=48)
    return page.html()


def _forecast_charts(
    result: Forecast, checked: pl.DataFrame, ahead: pl.DataFrame, relative: bool
) -> Iterator[tuple[Chart, str]]:
    axis = result.axis
    shown = 90 if axis.per_day == 1 else 7 * axis.per_day
    if checked.height or ahead.height:
        latest = pl.concat([checked.tail(shown), ahead.head(2 * shown)]).sort("time")
        step = np.timedelta64(axis.step, "s")
        yield (
            Chart("latest days", partial(_draw_forecast, rows=latest, step=step)),
            "The latest days.",
        )
    if checked.height > 4 * shown or ahead.height > 2 * shown:
        days = pl.concat([checked, ahead]).group_by(pl.col("time").cast(pl.Date))
        means = days.agg(pl.col("forecast", "actual").mean()).sort("time")
        draw = partial(_draw_forecast, rows=means, step=np.timedelta64(1, "D"))
        yield Chart("whole period", draw), "The whole period, as daily means."
    if checked.height:
        draw = partial(_draw_errors, weeks=result.weekly_scores(), relative=relative)
        yield Chart("error by week", draw), "Mean error by week."
    if len(result.run.experts) > 1:
        draw = partial(_draw_weights, weights=_local(result.weights(), result))
        yield Chart("weights", draw), "The experts' weights over time."


def _lead(result: Forecast, summary: dict[str, Any]) -> str:
    count = len(result.zones) - 1
    series = f"{count:,} zone{'s' * (count > 1)} and their total" if count else result.total
    if count and result.total != TOTAL:
        series += f", {result.total}"
    return (
        f"{summary['rows']:,} forecasts for {series}, each from loads at least "
        f"{summary['lead_hours']:g} hours older."
        + " The zones add up to the total." * bool(summary["adds_up"])
        + " Errors are those of trial forecasts of the last weeks." * (not result.is_backtest)
        + f" Times are those of {result.axis.timezone}." * bool(result.axis.timezone)
    )


def _local(rows: pl.DataFrame, result: Forecast) -> pl.DataFrame:
    return rows.with_columns(result.axis.local_times(rows["time"]))


def _short(times: pl.Series) -> pl.Series:
    """With spaces that a narrow page won't break at."""
    layout = "%-d %b %Y" if times.dtype == pl.Date else "%-d %b %H:%M"
    return times.dt.strftime(layout).str.replace_all(" ", "\N{NO-BREAK SPACE}")


def _clock(times: pl.Series) -> NDArray[np.datetime64]:
    return times.to_numpy().astype("M8[m]")


def _date_ticks(axes: Axes) -> None:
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


def _draw_errors(axes: Axes, weeks: pl.DataFrame, relative: bool) -> None:
    middles = _clock(weeks["week"]) + np.timedelta64(84, "h")
    axes.vlines(middles, 0, weeks["mape" if relative else "mae"], lw=min(180 / weeks.height, 25))
    axes.set_xlim(*(middles[[0, -1]] + np.array([-4, 4], "m8[D]")))
    axes.set(ylim=(0, None), ylabel="mean absolute error" + ", %" * relative)
    _date_ticks(axes)


def _draw_weights(axes: Axes, weights: pl.DataFrame) -> None:
    stack_weights(axes, _clock(weights["time"]), weights[:, 1:].to_numpy(), weights.columns[1:])
    _date_ticks(axes)
