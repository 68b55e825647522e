"""One zone's loads, with everything that is derived for the models."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from halfseen.forecast.series.calendar import days_off
from halfseen.forecast.series.clock import Ints
from halfseen.forecast.series.filters import interpolated, smoothed
from halfseen.forecast.series.panel import Axis, Floats

Rows = NDArray[np.intp]

# How much of its value each smoothed temperature keeps over half an hour.
_TEMPERATURE_MEMORY = {"temp_s85": 0.85, "temp_s95": 0.95, "temp_s99": 0.99, "temp_s997": 0.997}


class Lags(NamedTuple):
    """For some rows, the positions of the loads that their forecasts may use."""

    latest: Rows
    day: Rows
    two_days: Rows
    three_days: Rows
    week: Rows
    week_and_day: Rows
    two_weeks: Rows


@dataclass(frozen=True)
class Timing:
    """What all zones share."""

    axis: Axis
    lead: int  # in steps: the forecast at t may use loads up to t - lead
    weekend: int
    public_holidays: Ints
    seasons: dict[str, Floats]

    @property
    def lead_days(self) -> int:
        return -(-self.lead // self.axis.per_day)

    @property
    def lead_weeks(self) -> int:
        return -(-self.lead_days // 7)

    def days_before(self, rows: Rows, days: int) -> Rows:
        """The same time on the local clock, some days earlier, or as near as the lead allows."""
        axis = self.axis
        earlier = (rows - days * axis.per_day).clip(0)
        earlier += (axis.offsets[rows] - axis.offsets[earlier]) // axis.step * (axis.per_day > 1)
        return np.asarray(np.minimum(earlier, rows - self.lead).clip(0))

    def lags(self, rows: Rows) -> Lags:
        day, week = self.lead_days, 7 * self.lead_weeks
        spans = (day, day + 1, day + 2, week, week + day, week + 7)
        return Lags((rows - self.lead).clip(0), *(self.days_before(rows, days) for days in spans))

    def by_slot(self, chosen: NDArray[np.bool_]) -> list[Rows]:
        """The chosen positions at each time of day."""
        inside = (rows[: np.searchsorted(rows, len(chosen))] for rows in self.axis.slots)
        return [rows[chosen[rows]] for rows in inside]


@dataclass(frozen=True)
class Zone:
    name: str
    timing: Timing
    actual: Floats  # as published, without false zeros
    load: Floats  # what the models learn from: without spikes either
    temperature: Floats | None
    holiday: Floats | None
    covariates: dict[str, Floats]
    given_lags: dict[int, Floats]  # covariates that repeat the load of so many days before

    @cached_property
    def derived(self) -> dict[str, Floats]:
        """The calendar and the temperatures."""
        timing, axis = self.timing, self.timing.axis
        columns = timing.seasons | days_off(
            axis, self.holiday, timing.public_holidays, timing.weekend, timing.seasons["year_end"]
        )
        if self.temperature is None:
            return columns
        columns["temperature"] = temperature = interpolated(self.temperature, axis.per_day)
        for name, memory in _TEMPERATURE_MEMORY.items():
            columns[name] = smoothed(temperature, memory ** (axis.step / 1800), 1)
        day = axis.day - axis.day[0]
        starts = np.flatnonzero(np.diff(day, prepend=-1))
        for name, values in (("temp", temperature), ("temp_s99", columns["temp_s99"])):
            columns[f"{name}_min"] = np.minimum.reduceat(values, starts)[day]
            columns[f"{name}_max"] = np.maximum.reduceat(values, starts)[day]
        # A wide range and a quick rise are the only signs of sunshine that the table holds.
        at, last = np.arange(len(day)), np.append(starts[1:], len(day))[day] - 1
        columns["temp_range"] = columns["temp_max"] - columns["temp_min"]
        columns["temp_rise"] = temperature[np.minimum(at + axis.per_day // 8, last)] - temperature
        columns["temp_1d"] = temperature[(at - axis.per_day).clip(0)]
        return columns

    @cached_property
    def columns(self) -> dict[str, Floats]:
        """All that a formula may name. A covariate replaces a derived column of the same name."""
        per_day = self.timing.axis.per_day
        filled = {name: interpolated(values, per_day) for name, values in self.covariates.items()}
        return self.derived | self.lag_columns(self.carried, np.arange(len(self.load))) | filled

    @cached_property
    def carried(self) -> Floats:
        """The loads, with each gap filled from an earlier week, day or reading."""
        per_day, filled = self.timing.axis.per_day, self.load
        for stride in (7 * per_day, per_day, 1):
            filled = smoothed(filled, 0.0, stride)
        return np.nan_to_num(filled)

    def lag_columns(self, filled: Floats, rows: Rows) -> dict[str, Floats]:
        columns = {}
        timing = self.timing
        for name, days in (("lag_day", timing.lead_days), ("lag_week", 7 * timing.lead_weeks)):
            columns[name] = filled[timing.days_before(rows, days)]
            if days in self.given_lags:
                given = self.given_lags[days][rows]
                columns[name] = np.where(np.isnan(given), columns[name], given)
        return columns

    def days_known(self, stop: int) -> int:
        """How many days have loads before a position."""
        known = np.flatnonzero(~np.isnan(self.load[: max(stop, 0)]))
        return len(np.unique(self.timing.axis.day[known]))
