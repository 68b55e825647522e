"""When each forecast is made, and so which loads it may use."""

import re
from dataclasses import dataclass
from datetime import time
from typing import Self

import numpy as np

from halfseen.core.arrays import Ints
from halfseen.core.errors import InputError
from halfseen.core.options import option
from halfseen.forecast.series.axis import Axis
from halfseen.tables.zones import DAY

DEFAULT_LEAD = "24h"
MAX_LEAD_DAYS = 60
_UNITS = {"m|mn|min|minute": 60, "|h|hr|hour": 3600, "d|day": DAY, "w|wk|week": 7 * DAY}
_CLOCK = re.compile(r"(\d\d?)(?:[:.h]?([0-5]\d)(?::00)?|h)?\s*(am|pm)?")


@dataclass(frozen=True)
class Schedule:
    """Either every forecast is made `lead` ahead, or each day's at `issue_at` on the day before."""

    lead: int | None = None  # in steps
    issue_at: int | None = None  # in seconds from local midnight

    @classmethod
    def parse(cls, lead: str | float, issue_at: str | int | time | None, axis: Axis) -> Self:
        steps = lead_steps(lead, axis)
        if issue_at is None:
            return cls(lead=steps)
        if steps != lead_steps(DEFAULT_LEAD, axis):
            raise InputError(
                f"{option('lead')} and {option('issue_at')} both set the cut-off. Give one."
            )
        return cls(issue_at=_seconds_of_day(issue_at))

    def latest(self, axis: Axis) -> Ints:
        """For each position, that of the newest load that its forecast may use; below 0 if none."""
        positions = np.arange(len(axis))
        if self.issue_at is None:
            return positions - (self.lead or 1)
        if axis.per_day == 1:
            # A daily row with no time of day is a whole day's load, which the morning can't know.
            is_in = 0 < axis.local[0] % DAY < self.issue_at
            return positions - (1 if is_in else 2)
        cut_offs = (axis.day - 1) * DAY + self.issue_at
        return np.searchsorted(np.maximum.accumulate(axis.local), cut_offs) - 1

    def first_forecast(self, axis: Axis, known_until: int) -> int:
        """Where the next forecast to issue starts: after the last load, or on the next day."""
        if self.issue_at is None or not known_until:
            return known_until
        ahead = axis.spanning(known_until - 1, known_until + 2 * axis.per_day)
        return known_until - 1 + int(np.searchsorted(ahead.day, ahead.day[0] + 1))

    @property
    def clock(self) -> str | None:
        if self.issue_at is None:
            return None
        return f"{self.issue_at // 3600:02}:{self.issue_at % 3600 // 60:02}"


def lead_steps(lead: str | float, axis: Axis) -> int:
    """A lead such as 24, 36h, 90min or 2d, in whole steps and rounded up."""
    text, seconds = str(lead).strip().lower(), 0.0
    for names, unit in _UNITS.items():
        if match := re.fullmatch(rf"(\d+(?:\.\d*)?)\s*(?:{names})(?:(?<=[a-z]{{2}})s)?", text):
            seconds = float(match[1]) * unit
    if not 0 < seconds <= MAX_LEAD_DAYS * DAY:
        raise InputError(
            f"{option('lead')} must be a time such as 24h, 90min or 2d, above zero and up to "
            f"{MAX_LEAD_DAYS} days, not {lead!r}."
        )
    return int(np.ceil(seconds / axis.step))


def _seconds_of_day(clock: str | int | time) -> int:
    if match := _CLOCK.fullmatch(str(clock).strip().lower()):
        hour, minute, half = int(match[1]), int(match[2] or 0), match[3]
        if half and 1 <= hour <= 12:
            return (hour % 12 + (12 if half == "pm" else 0)) * 3600 + minute * 60
        if not half and (seconds := hour * 3600 + minute * 60) <= DAY:
            return seconds
    raise InputError(f"{option('issue_at')} must be a time of day such as 08:00, not {clock!r}.")
