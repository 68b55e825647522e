"""What is settled once, from the loads before the first forecast, and kept through updates."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError
from halfseen.forecast.series.axis import Axis
from halfseen.forecast.series.calendar import find_weekend, public_holidays, seasons
from halfseen.forecast.series.cleaning import false_zeros, spikes
from halfseen.forecast.series.hierarchy import Hierarchy
from halfseen.forecast.series.panel import Panel
from halfseen.forecast.series.zone import Timing, Zone
from halfseen.tables.times import DAY

MIN_DAYS = 14
MAX_LEAD_DAYS = 60
_TRIAL_WEEKS = 16
_UNITS = {"m|mn|min|minute": 60, "|h|hr|hour": 3600, "d|day": DAY, "w|wk|week": 7 * DAY}


@dataclass(frozen=True)
class Plan:
    """Positions count steps from the start of the history."""

    start: int  # the first forecast that the user asked for
    origin: int  # the first trial forecast, from which the weights and intervals learn
    lead: int
    hierarchy: Hierarchy
    weekend: int
    country: str | None
    given_lags: dict[str, int]  # covariates that repeat the load of so many days before

    @classmethod
    def make(
        cls, panel: Panel, start: int, lead: int, total: str | None, country: str | None
    ) -> Self:
        axis = panel.axis
        load = _without_false_zeros(panel)[:, : max(start - lead + 1, 0)]
        days = [np.unique(axis.day[: len(row)][~np.isnan(row)]) for row in load]
        _check_history(panel, [len(own) for own in days], start, lead)
        hierarchy = Hierarchy.find(panel.zones, load, total and str(total))
        if hierarchy.total == len(load):
            summed = hierarchy.summed(load, axis.per_day)
            days.append(np.unique(axis.day[: len(summed)][~np.isnan(summed)]))
            if len(days[-1]) < MIN_DAYS:
                raise InputError(
                    f"The zones have loads at the same times on only {len(days[-1])} days, and "
                    f"their total takes {MIN_DAYS}. Forecast them in separate tables."
                )
        return cls(
            start,
            start - _trial_weeks(days, axis.day[load.shape[1] - 1]) * 7 * axis.per_day,
            lead,
            hierarchy,
            find_weekend(load[np.nanmean(np.abs(load), axis=1).argmax()], axis),
            country,
            _given_lags(panel, load),
        )

    def zones(self, panel: Panel) -> list[Zone]:
        """Every zone, the total included, ready for the models."""
        cleaned = replace(panel, load=_without_false_zeros(panel))
        axis = panel.axis
        loads = [np.where(spikes(load, axis), np.nan, load) for load in cleaned.load]
        if self.hierarchy.total == len(loads):
            loads.append(self.hierarchy.summed(np.array(loads), axis.per_day))
        panel = self.hierarchy.completed(cleaned, summed=self.given_lags)
        public = public_holidays(self.country, axis) if self.country else np.zeros(0, np.int64)
        timing = Timing(axis, self.lead, self.weekend, public, seasons(axis))
        covariates = {k: v for k, v in panel.covariates.items() if k not in self.given_lags}
        # A lag shorter than the lead would be a look ahead.
        given = {name: days for name, days in self.given_lags.items() if days >= timing.lead_days}
        return [
            Zone(
                name,
                timing,
                actual=panel.load[z],
                load=loads[z],
                temperature=None if panel.temperature is None else panel.temperature[z],
                holiday=None if panel.holiday is None else panel.holiday[z],
                covariates={name: values[z] for name, values in covariates.items()},
                given_lags={name: (n, panel.covariates[name][z]) for name, n in given.items()},
            )
            for z, name in enumerate(panel.zones)
        ]


def lead_steps(lead: str | float, axis: Axis) -> int:
    """A lead such as 24, 36h, 90min or 2d, in whole steps and rounded up."""
    text, seconds = str(lead).strip().lower(), 0.0
    for names, unit in _UNITS.items():
        if match := re.fullmatch(rf"(\d+(?:\.\d*)?)\s*(?:{names})(?:(?<=[a-z]{{2}})s)?", text):
            seconds = float(match[1]) * unit
    if not 0 < seconds <= MAX_LEAD_DAYS * DAY:
        raise InputError(
            f"--lead must be a time such as 24h, 90min or 2d, above zero and up to "
            f"{MAX_LEAD_DAYS} days, not {lead!r}."
        )
    return int(np.ceil(seconds / axis.step))


def _without_false_zeros(panel: Panel) -> Floats:
    return np.array([np.where(false_zeros(load, panel.axis), np.nan, load) for load in panel.load])


def _check_history(panel: Panel, days: list[int], start: int, lead: int) -> None:
    hidden, worst = (lead - 1) // panel.axis.per_day, int(np.argmin(days))
    if days[worst] < MIN_DAYS + hidden:
        raise InputError(
            f"The history is too short: {panel.zones[worst]!r} has {days[worst]} days of loads old "
            f"enough for the first forecast, at {panel.axis.spanning(start, start + 1).label(0)}, "
            f"and it takes {MIN_DAYS + hidden}. Add older rows, or start the forecasts later."
            + " Or leave that zone out."
            * (max(days) >= MIN_DAYS + hidden)
        )


def _trial_weeks(days: list[Ints], last_day: int) -> int:
    """Enough to hold a quarter of the days with loads, and to leave each zone half of its own."""
    read = np.unique(np.concatenate(days))
    wanted = last_day - read[-min(len(read) // 4, 7 * _TRIAL_WEEKS)] + 1
    allowed = last_day - max(own[len(own) // 2 - 1] for own in days)
    return max(int(min(wanted, allowed)) // 7, 1)


def _given_lags(panel: Panel, load: Floats) -> dict[str, int]:
    found = {}
    for name, values in panel.covariates.items():
        for days in (1, 2, 3, 7, 14):
            shift = days * panel.axis.per_day
            gaps = np.abs(values[:, shift : load.shape[1]] - load[:, :-shift])
            both = ~np.isnan(gaps)
            if both.any() and np.mean(gaps[both] < 1e-3 * np.abs(load[:, :-shift][both])) > 0.9:
                found[name] = days
    return found
