"""One zone's loads, with everything that is derived for the models."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.forecast.series.axis import Axis
from halfseen.forecast.series.calendar import days_off
from halfseen.forecast.series.filters import carried_forward, interpolated, smoothed

# How much of its value each smoothed temperature keeps over half an hour.
_TEMPERATURE_MEMORY = {"temp_s85": 0.85, "temp_s95": 0.95, "temp_s99": 0.99, "temp_s997": 0.997}


class Lags(NamedTuple):
    """For some rows, the positions of the loads that their forecasts may use."""

    latest: Ints
    day: Ints
    two_days: Ints
    three_days: Ints
    week: Ints
    week_and_day: Ints
    two_weeks: Ints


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

    @cached_property
    def calendar(self) -> dict[str, Floats]:
        """The calendar's columns for zones with no holidays of their own."""
        return self.calendar_with(None)

    def calendar_with(self, marks: Floats | None) -> dict[str, Floats]:
        year_end = self.seasons["year_end"]
        return self.seasons | days_off(
            self.axis, marks, self.public_holidays, self.weekend, year_end
        )

    def days_before(self, rows: Ints, days: int) -> Ints:
        """The same time on the local clock, some days earlier, or as near as the lead allows."""
        axis = self.axis
        earlier = (rows - days * axis.per_day).clip(0)
        earlier += (axis.offsets[rows] - axis.offsets[earlier]) // axis.step * (axis.per_day > 1)
        return np.asarray(np.minimum(earlier, rows - self.lead).clip(0))

    def lags(self, rows: Ints) -> Lags:
        day, week = self.lead_days, 7 * self.lead_weeks
        spans = (day, day + 1, day + 2, week, week + day, week + 7)
        return Lags((rows - self.lead).clip(0), *(self.days_before(rows, days) for days in spans))

    def by_slot(self, chosen: Mask) -> list[Ints]:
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
    given_lags: dict[str, tuple[int, Floats]]  # covariates that repeat the load so many days later

    @cached_property
    def derived(self) -> dict[str, Floats]:
        """The calendar and the temperatures."""
        timing, axis = self.timing, self.timing.axis
        columns = dict(
            timing.calendar if self.holiday is None else timing.calendar_with(self.holiday)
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
        per_day, rows = self.timing.axis.per_day, np.arange(len(self.load))
        lags = {name: self._lag(self.carried, rows, n) for name, (n, _) in self.given_lags.items()}
        filled = {name: interpolated(values, per_day) for name, values in self.covariates.items()}
        return lags | self.derived | self.lag_columns(self.carried, rows) | filled

    @cached_property
    def carried(self) -> Floats:
        return np.nan_to_num(carried_forward(self.load, self.timing.axis.per_day))

    def lag_columns(self, filled: Floats, rows: Ints) -> dict[str, Floats]:
        return {
            "lag_day": self._lag(filled, rows, self.timing.lead_days),
            "lag_week": self._lag(filled, rows, 7 * self.timing.lead_weeks),
        }

    def _lag(self, filled: Floats, rows: Ints, days: int) -> Floats:
        lag = filled[self.timing.days_before(rows, days)]
        for given_days, given in self.given_lags.values():
            if given_days == days:
                lag = np.where(np.isnan(given[rows]), lag, given[rows])
        return lag

    def stale_days(self, since: int) -> Floats:
        """For each forecast from a position on, the age of the last load at its cut-off."""
        at = np.arange(len(self.load))
        last_read = np.maximum.accumulate(np.where(np.isnan(self.load), 0, at))
        steps = (at - last_read)[(at[since:] - self.timing.lead).clip(0)]
        return np.asarray(steps / self.timing.axis.per_day)

    def days_known(self, stop: int) -> int:
        """How many days have loads before a position."""
        known = np.flatnonzero(~np.isnan(self.load[: max(stop, 0)]))
        return len(np.unique(self.timing.axis.day[known]))
