"""Charts of what a forecast's additive model has learnt: the week, the weather and the year."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.report.charts import Chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_MONTH_STARTS = {"Jan": 0.0, "Apr": 0.247, "Jul": 0.496, "Oct": 0.748}
_MOST_POINTS = 400
_MOST_COVARIATES = 4


def effect_charts(
    inputs: pl.DataFrame,
    effects: pl.DataFrame,
    term_variables: list[tuple[str, ...]],
    covariates: list[str],
) -> Iterator[tuple[Chart, str]]:
    """Related terms are summed: alone, each would show an arbitrary share of their effect."""
    known = inputs["load"].is_not_null()
    inputs, effects = inputs.filter(known), effects.filter(known).drop("time")
    parts: dict[str, Any] = {}
    for variables, effect in zip(term_variables, effects[:, 1:], strict=True):
        own = [name for name in variables if name in covariates]
        if "temperature" in inputs and any(name.startswith("temp") for name in variables):
            theme = "temperature"
        else:
            theme = next(iter(own), "toy" if {"toy", "year_end"} & set(variables) else "week")
        parts[theme] = parts.get(theme, 0) + effect.to_numpy()

    parts["week"] = effects.sum_horizontal().to_numpy()

    def curve(x: NDArray[Any], theme: str, label: str, ticks: dict[str, float]) -> Chart:
        points = pl.DataFrame({"x": x, "y": parts[theme]})
        bins = np.rint((x - x.min()) / (np.ptp(x) or 1) * (_MOST_POINTS if ticks else 30))
        means = points.group_by(pl.Series("bin", bins)).mean().sort("x")

        def draw(axes: Axes) -> None:
            axes.plot(means["x"], means["y"], ".-" if means.height < 10 else "-")
            axes.set(xlabel=label, ylabel="load" if theme == "week" else "effect on load")
            if ticks:
                axes.set_xticks(list(ticks.values()), list(ticks))

        return Chart("usual week" if theme == "week" else f"effect of {label or 'season'}", draw)

    hours = inputs["hour"].to_numpy() / 24
    week = inputs["weekday"].to_numpy() + (hours if np.ptp(hours) > 0.1 else 0.5)
    days = {name: index + 0.5 for index, name in enumerate(_WEEKDAYS)}
    yield curve(week, "week", "", days), "The usual week."
    if "temperature" in parts:
        chart = curve(inputs["temperature"].to_numpy(), "temperature", "temperature", {})
        yield chart, "Temperature, with that of the hours and days before."
    if "toy" in parts:
        weeks = np.floor(inputs["toy"].to_numpy() * 52) / 52
        yield curve(weeks, "toy", "", _MONTH_STARTS), "Time of year, apart from temperature."
    drawn = [name for name in covariates if name in parts.keys() - {"toy", "week", "temperature"}]
    for name in drawn[:_MOST_COVARIATES]:
        yield curve(inputs[name].to_numpy(), name, name, {}), f"Covariate {name}."
