"""What is settled once, from the loads before the first forecast, and kept through updates."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError
from halfseen.core.notes import note
from halfseen.core.parallel import run_tasks
from halfseen.forecast.series import stations
from halfseen.forecast.series.calendar import check_country, find_weekend
from halfseen.forecast.series.cleaning import cleaned_zones, sound_loads
from halfseen.forecast.series.hierarchy import Hierarchy
from halfseen.forecast.series.panel import Panel
from halfseen.forecast.series.schedule import Schedule
from halfseen.forecast.series.thermometers import checked_temperatures

MIN_DAYS = 14
MOST_FILLED = 0.1  # the share of a sum whose gaps may take earlier loads
_TRIAL_WEEKS = 16
_MOST_DELAY_HOURS = 6
_DELAY_DAYS = 365  # that a delay is measured on
_CLEARLY_BETTER = 1.15  # times the squared correlation that a covariate has with no delay
_LEAST_FIT = 0.05  # the squared correlation below which a delay may be chance
_NAMED_ZONES = 3  # whose stations are named in a note


@dataclass(frozen=True)
class Plan:
    """Positions count steps from the start of the history."""

    start: int  # the first forecast that the user asked for
    origin: int  # the first trial forecast, from which the weights and intervals learn
    schedule: Schedule
    hierarchy: Hierarchy
    weekend: int
    country: str | None
    given_lags: dict[str, int]  # covariates that repeat the load of so many days before
    delays: dict[str, int]  # covariates that act on the load so many steps after their times
    station_weights: Floats | None = None  # (zone, station)

    @classmethod
    def make(
        cls,
        panel: Panel,
        start: int,
        schedule: Schedule,
        total: str | None = None,
        country: str | None = None,
        parents: Mapping[str, str] | None = None,
        seeks_delays: bool = False,
    ) -> Self:
        axis = panel.axis
        latest = int(schedule.latest(axis.spanning(0, start + 1))[start])
        zones = cleaned_zones(panel, country)
        actual = np.array([zone.actual[: max(latest + 1, 0)] for zone in zones])
        days = [np.unique(axis.day[: len(row)][~np.isnan(row)]) for row in actual]
        _check_history(panel, [len(own) for own in days], start, latest)
        load = np.array([zone.load[: latest + 1] for zone in zones])
        hierarchy = Hierarchy.find(panel.zones, sound_loads(zones, latest + 1), total, parents)
        if hierarchy.added:
            days.append(_days_of_the_total(panel, actual, hierarchy))
        if country:
            check_country(country, int(axis.day[latest]))
        largest = int(np.argmax(hierarchy.sizes[: len(zones)]))
        given_lags = _given_lags(panel, actual)
        return cls(
            start,
            start - _trial_weeks(days, axis.day[latest]) * 7 * axis.per_day,
            schedule,
            hierarchy,
            find_weekend(load[largest], axis),
            country,
            given_lags,
            _delays(panel, load, given_lags) if seeks_delays else {},
            _station_weights(panel, load) if panel.stations else None,
        )


def _check_history(panel: Panel, days: list[int], start: int, latest: int) -> None:
    hidden, worst = (start - latest - 1) // panel.axis.per_day, int(np.argmin(days))
    if days[worst] < MIN_DAYS + hidden:
        way_out = " Or leave that zone out." if max(days) >= MIN_DAYS + hidden else ""
        raise InputError(
            f"The history is too short: {panel.zones[worst]!r} has {days[worst]} days of loads old "
            f"enough for the first forecast, at {panel.axis.spanning(start, start + 1).label(0)}, "
            f"and it takes {MIN_DAYS + hidden}. Add older rows, or start the forecasts later."
            f"{way_out}"
        )


def _days_of_the_total(panel: Panel, actual: Floats, hierarchy: Hierarchy) -> Ints:
    """The days on which nearly all of the zones were read at once."""
    sums = {each.zone for each in hierarchy.sums}
    leaves = [zone for zone in range(len(actual)) if zone not in sums]
    sizes, missing = np.array(hierarchy.sizes)[leaves], np.isnan(actual[leaves])
    started = np.logical_or.accumulate(~missing, axis=1).all(axis=0)
    read = started & (sizes @ missing <= MOST_FILLED * sizes.sum())
    if len(days := np.unique(panel.axis.day[: len(read)][read])) < MIN_DAYS:
        raise InputError(
            f"The zones have loads at the same times on only {len(days)} days, and their total "
            f"takes {MIN_DAYS}. Forecast them in separate tables."
        )
    return days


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


def _delays(panel: Panel, load: Floats, given_lags: dict[str, int]) -> dict[str, int]:
    """The covariates whose changes from day to day clearly match the load's at another hour.

    Weather often comes on another clock than the load, or from some way upwind.
    """
    per_day, step = panel.axis.per_day, panel.axis.step
    reach = _MOST_DELAY_HOURS * 3600 // step
    if reach < 3:
        return {}
    changes = (load[:, per_day:] - load[:, :-per_day])[:, -_DELAY_DAYS * per_day :]
    shifts, found = np.arange(-reach, reach + 1), {}
    for name, values in panel.covariates.items():
        if name in given_lags:
            continue
        own = values[:, : load.shape[1]]
        own = (own[:, per_day:] - own[:, :-per_day])[:, -_DELAY_DAYS * per_day :]
        ours, theirs = (_standardised(part) for part in (changes, own))
        fits = [np.mean((ours * np.roll(theirs, s, axis=1)).mean(axis=1) ** 2) for s in shifts]
        best = int(np.argmax(fits))
        if fits[best] > max(_CLEARLY_BETTER * fits[reach], _LEAST_FIT):
            found[name] = int(shifts[best])
            hours, side = abs(found[name]) * step / 3600, "after" if best > reach else "before"
            note(f"The load answers to {name} {hours:g} hours {side} its times, so it is shifted.")
    return found


def _standardised(values: Floats) -> Floats:
    """Each row over its root mean square, with zeros in its gaps."""
    values = np.nan_to_num(values)
    return np.asarray(values / (np.sqrt(np.mean(values**2, axis=1, keepdims=True)) + 1e-100))


def _station_weights(panel: Panel, load: Floats) -> Floats:
    axis, names = panel.axis, list(panel.stations)
    observed = [checked_temperatures(v[0], axis.per_day).values for v in panel.stations.values()]
    temperatures = stations.completed(np.array(observed), axis.per_day)
    fit = partial(stations.station_weights, stations=temperatures, axis=axis)
    weights = np.array(run_tasks(fit, load, "Zones"))
    for zone, own in zip(panel.zones[:_NAMED_ZONES], weights, strict=False):
        shares = [f"{own[s]:.0%} {names[s]}" for s in np.argsort(-own)[:5] if own[s] >= 0.05]
        if len(names) > 1:
            note(f"The temperature of {zone} is mostly {', '.join(shares) or 'an even mix'}.")
    return weights
