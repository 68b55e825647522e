"""One zone's loads, with everything that is derived for the models."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.forecast.series.filters import carried_forward
from halfseen.forecast.series.timing import Timing
from halfseen.forecast.series.weather import Weather, temperature_columns


@dataclass(frozen=True)
class Zone:
    name: str
    timing: Timing
    actual: Floats  # as published, without false zeros
    load: Floats  # what the models learn from: without bad readings, and divided by `scale`
    scale: Floats  # 1 until the load jumps to another level
    is_open: Mask  # False once the zone has stopped
    temperature: Weather | None
    holiday: Floats | None
    covariates: dict[str, Weather]
    given_lags: dict[str, tuple[int, Floats]]  # covariates that repeat the load so many days later
    experts: dict[str, Floats]  # other people's forecasts of `actual`

    @property
    def inputs(self) -> dict[str, Weather]:
        return ({"temperature": self.temperature} if self.temperature else {}) | self.covariates

    @property
    def has_forecasts(self) -> bool:
        return any(weather.forecast is not None for weather in self.inputs.values())

    @cached_property
    def calendar(self) -> dict[str, Floats]:
        timing = self.timing
        return timing.calendar if self.holiday is None else timing.calendar_with(self.holiday)

    @cached_property
    def temperatures(self) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """The derived temperatures: as forecast, and as observed."""
        return temperature_columns(self.temperature, self.timing) if self.temperature else ({}, {})

    @cached_property
    def columns(self) -> dict[str, Floats]:
        """All that a formula may name, as each position's forecast knows it.

        A covariate replaces a derived column of the same name.
        """
        rows = np.arange(len(self.load))
        lags = {name: self._lag(self.carried, rows, n) for name, (n, _) in self.given_lags.items()}
        derived = self.calendar | self.temperatures[0] | self.lag_columns(self.carried, rows)
        return lags | derived | {name: given.expected for name, given in self.covariates.items()}

    @cached_property
    def observed_columns(self) -> dict[str, Floats]:
        """The same columns with the weather that came, which the models are fitted on."""
        covariates = {name: given.observed for name, given in self.covariates.items()}
        return self.columns | self.temperatures[1] | covariates

    @cached_property
    def carried(self) -> Floats:
        return np.nan_to_num(carried_forward(self.load, self.timing.axis.per_day))

    def lag_columns(self, filled: Floats, rows: Ints) -> dict[str, Floats]:
        return {
            "lag_day": self._lag(filled, rows, self.timing.lag_days[rows]),
            "lag_week": self._lag(filled, rows, 7 * self.timing.lag_weeks),
        }

    def _lag(self, filled: Floats, rows: Ints, days: int | Ints) -> Floats:
        earlier = self.timing.days_before(rows, days)
        lag = filled[earlier]
        for given_days, given in self.given_lags.values():
            usable = (given_days == days) & ~np.isnan(given[rows]) & (self.scale[earlier] == 1)
            lag = np.where(usable, given[rows], lag)
        return lag

    def stale_days(self, since: int) -> Floats:
        """For each forecast from a position on, the age of the last load at its cut-off."""
        at = np.arange(len(self.load))
        last_read = np.maximum.accumulate(np.where(np.isnan(self.load), 0, at))
        steps = (at - last_read)[self.timing.latest[since:].clip(0)]
        return np.asarray(steps / self.timing.axis.per_day)

    def days_known(self, stop: int) -> int:
        """How many days have loads before a position."""
        known = np.flatnonzero(~np.isnan(self.load[: max(stop, 0)]))
        return len(np.unique(self.timing.axis.day[known]))
