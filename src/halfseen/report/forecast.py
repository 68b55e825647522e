"""The report of `halfseen forecast`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from numpy.typing import NDArray

from halfseen.forecast.result import Forecast
from halfseen.report.aggregate import legend_above, stack_weights
from halfseen.report.charts import COLOURS, chart
from halfseen.report.page import Page
from halfseen.report.text import format_cell

_WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_MONTH_STARTS = {"Jan": 0.0, "Apr": 0.247, "Jul": 0.496, "Oct": 0.748}
_MOST_POINTS = 400
_MOST_COVARIATES = 4


def forecast_report(result: Forecast) -> str:
    summary, total = result.summary(), result.total
    relative = summary.get("mape") is not None and result.checked["actual"].abs().min() != 0
    page = Page("Load forecast", _lead(result, summary))
    ahead = result.ahead()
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
    checked = result.checked.filter(pl.col("zone") == total)
    step = np.timedelta64(summary["step_minutes"], "m")
    shown = 90 if summary["step_minutes"] == 1440 else 7 * 1440 // summary["step_minutes"]
    latest = pl.concat([checked.tail(shown), ahead]).sort("time")
    page.chart(chart(partial(_draw_forecast, rows=latest, step=step)), "The latest days.")
    if checked.height > 4 * shown:
        daily = checked.group_by(pl.col("time").cast(pl.Date), maintain_order=True)
        means = daily.agg(pl.col("forecast", "actual").mean())
        draw = partial(_draw_forecast, rows=means, step=np.timedelta64(1, "D"))
        page.chart(chart(draw), "The whole period, as daily means.")
    if checked.height:
        draw_errors = partial(_draw_errors, weeks=result.weekly_scores(), relative=relative)
        page.chart(chart(draw_errors), "Mean error by week.")
    if len(result.run.experts) > 1:
        draw_weights = partial(_draw_weights, weights=result.weights())
        page.chart(chart(draw_weights), "The experts' weights over time.")

    page.section("Errors by zone", "MAPE is in %. Coverage should be near 0.9.")
    page.table(result.scores(), most=50)
    page.section(
        f"Effects: {total}",
        "From the latest additive model, in the load's units, averaged over the history.",
    )
    for svg, caption in _effect_charts(result):
        page.chart(svg, caption)
    if ahead.height:
        page.section(f"The forecast: {total}")
        page.table(ahead.with_columns(_short(ahead["time"])).drop("zone", "actual"), most=48)
    return page.html()


def _lead(result: Forecast, summary: dict[str, Any]) -> str:
    count = len(result.zones) - 1
    series = (
        f"{result.total} and {count:,} other zone{'s' * (count > 1)}" if count else result.total
    )
    return (
        f"{summary['rows']:,} forecasts for {series}, each from loads at least "
        f"{summary['lead_hours']:g} hours older."
        + " The zones add up to the total." * bool(summary["adds_up"])
        + " Errors are those of trial forecasts of the last weeks." * (not result.is_backtest)
    )


def _short(times: pl.Series) -> pl.Series:
    """With spaces that a narrow page won't break at."""
    layout = "%-d %b %Y" if times.dtype == pl.Date else "%-d %b %H:%M"
    return times.dt.strftime(layout).str.replace_all(" ", "\N{NO-BREAK SPACE}")


def _clock(times: pl.Series) -> NDArray[np.datetime64]:
    plain = times if times.dtype == pl.Date else times.dt.replace_time_zone(None)
    return plain.to_numpy().astype("M8[m]")


def _date_ticks(axes: Axes) -> None:
    axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))


def _draw_forecast(axes: Axes, rows: pl.DataFrame, step: np.timedelta64) -> None:
    times = _clock(rows["time"])
    breaks = np.flatnonzero(np.diff(times) > step + np.timedelta64(1, "h")) + 1
    times = np.insert(times, breaks, times[breaks])

    def line(name: str) -> NDArray[np.float64]:
        return np.insert(rows[name].to_numpy(), breaks, np.nan)

    if "q05" in rows:
        band = line("q05"), line("q95")
        axes.fill_between(times, *band, color=COLOURS[0], alpha=0.2, lw=0, label="90% interval")
    axes.plot(times, line("actual"), color="black", linewidth=1, label="actual")
    lone = "." if step >= np.timedelta64(1, "D") and "q05" in rows else ""
    axes.plot(times, line("forecast"), f"{lone}-", color=COLOURS[0], linewidth=1, label="forecast")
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


def _effect_charts(result: Forecast) -> Iterator[tuple[str, str]]:
    """Related terms are summed: alone, each would show an arbitrary share of their effect."""
    inputs, effects = result.inputs(), result.effects().drop("time")
    known = inputs["load"].is_not_null()
    inputs, effects = inputs.filter(known), effects.filter(known)
    covariates = list(result.run.zones[0].covariates)
    parts: dict[str, Any] = {}
    for variables, effect in zip(result.term_variables(), effects[:, 1:], strict=True):
        own = [name for name in variables if name in covariates]
        if "temperature" in inputs and any(name.startswith("temp") for name in variables):
            theme = "temperature"
        else:
            theme = next(iter(own), "toy" if {"toy", "year_end"} & set(variables) else "week")
        parts[theme] = parts.get(theme, 0) + effect.to_numpy()

    parts["week"] = effects.sum_horizontal().to_numpy()

    def curve(x: NDArray[Any], theme: str, label: str, ticks: dict[str, float]) -> str:
        points = pl.DataFrame({"x": x, "y": parts[theme]})
        bins = np.rint((x - x.min()) / (np.ptp(x) or 1) * (_MOST_POINTS if ticks else 30))
        means = points.group_by(pl.Series("bin", bins)).mean().sort("x")

        def draw(axes: Axes) -> None:
            axes.plot(means["x"], means["y"], ".-" if means.height < 10 else "-")
            axes.set(xlabel=label, ylabel="load" if theme == "week" else "effect on load")
            if ticks:
                axes.set_xticks(list(ticks.values()), list(ticks))

        return chart(draw)

    hours = inputs["hour"].to_numpy() / 24
    week = inputs["weekday"].to_numpy() + (hours if np.ptp(hours) > 0.1 else 0.5)
    days = {name: index + 0.5 for index, name in enumerate(_WEEKDAYS)}
    yield curve(week, "week", "", days), "The usual week."
    if "temperature" in parts:
        svg = curve(inputs["temperature"].to_numpy(), "temperature", "temperature", {})
        yield svg, "Temperature, with that of the hours and days before."
    if "toy" in parts:
        weeks = np.floor(inputs["toy"].to_numpy() * 52) / 52
        yield curve(weeks, "toy", "", _MONTH_STARTS), "Time of year, apart from temperature."
    for name in [n for n in covariates if n in parts and n not in ("toy", "week", "temperature")][
        :_MOST_COVARIATES
    ]:
        yield curve(inputs[name].to_numpy(), name, name, {}), f"Covariate {name}."
