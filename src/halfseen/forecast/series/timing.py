"""What all zones share: the calendar, and how far back each forecast has to look."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.forecast.series.axis import Axis
from halfseen.forecast.series.calendar import days_off, seasons
from halfseen.forecast.series.schedule import Schedule


class Lags(NamedTuple):
    """For some rows, the positions of the loads that their forecasts may use.

    `day` is the same time on the latest day that the cut-off allows, and the others count from it.
    """

    latest: Ints
    day: Ints
    two_days: Ints
    three_days: Ints
    week: Ints
    week_and_day: Ints
    two_weeks: Ints


@dataclass(frozen=True)
class Timing:
    axis: Axis
    schedule: Schedule
    weekend: int
    public_holidays: Ints

    @cached_property
    def latest(self) -> Ints:
        """For each position, that of the newest load that its forecast may use; below 0 if none."""
        return self.schedule.latest(self.axis)

    @cached_property
    def lag_days(self) -> Ints:
        """For each position, how many days back the same time of day is first known."""
        axis = self.axis
        if self.schedule.issue_at is None or axis.per_day == 1:
            return -((self.latest - np.arange(len(axis))) // axis.per_day)
        return np.where(axis.local % (axis.step * axis.per_day) < self.schedule.issue_at, 1, 2)

    @cached_property
    def lag_weeks(self) -> int:
        return -(-int(self.lag_days.max()) // 7)

    @cached_property
    def day_index(self) -> Ints:
        return np.asarray(self.axis.day - self.axis.day[0])

    @cached_property
    def day_starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.day_index, prepend=-1))

    @cached_property
    def day_ends(self) -> Ints:
        """For each position, the last one of its day."""
        return np.asarray(np.append(self.day_starts[1:], len(self.axis))[self.day_index] - 1)

    @cached_property
    def weather_latest(self) -> Ints:
        """The newest observed weather that each forecast may use: one cut-off for a whole day."""
        return self.latest[self.day_starts][self.day_index]

    @cached_property
    def seasons(self) -> dict[str, Floats]:
        return seasons(self.axis)

    @cached_property
    def calendar(self) -> dict[str, Floats]:
        """The calendar's columns for zones with no holidays of their own."""
        return self.calendar_with(None)

    def calendar_with(self, marks: Floats | None) -> dict[str, Floats]:
        year_end = self.seasons["year_end"]
        return self.seasons | days_off(
            self.axis, marks, self.public_holidays, self.weekend, year_end
        )

    def days_before(self, rows: Ints, days: int | Ints) -> Ints:
        """The same time on the local clock, some days earlier, or as near as the cut-off allows."""
        axis = self.axis
        earlier = (rows - days * axis.per_day).clip(0)
        if axis.per_day > 1:
            earlier += (axis.offsets[rows] - axis.offsets[earlier]) // axis.step
        return np.asarray(np.minimum(earlier, self.latest[rows]).clip(0))

    def lags(self, rows: Ints) -> Lags:
        day, week = self.lag_days[rows], 7 * self.lag_weeks
        spans = (day, day + 1, day + 2, week, week + day, week + 7)
        return Lags(self.latest[rows].clip(0), *(self.days_before(rows, days) for days in spans))

    def seen(self, rows: Ints) -> Ints:
        """For each of some rising positions, how many of them its forecast may learn from."""
        return np.searchsorted(rows, self.latest[rows], "right")

    def by_slot(self, chosen: Mask) -> list[Ints]:
        """The chosen positions at each time of day."""
        inside = (rows[: np.searchsorted(rows, len(chosen))] for rows in self.axis.slots)
        return [rows[chosen[rows]] for rows in inside]
