"""What recent residuals and the day's circumstances say about the next residual.

A saved network knows its inputs by these names, so a name must keep its meaning.
"""

from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.forecast.models.adaptive.baseline import Baseline, Usual
from halfseen.forecast.models.terms import YEAR_DAYS
from halfseen.forecast.series.filters import robustly_smoothed, smoothed, trailing_mean
from halfseen.forecast.series.timing import Lags
from halfseen.forecast.series.zone import Zone

Signals = dict[str, Floats]

# How much of its value each mean of residuals keeps, from one day or week to the next.
_SIMILAR_DAYS = 0.3
_STEADY = 0.6
_SAME_WEEKDAY = 0.7
_SLOW = 0.85
_VERY_SLOW = 0.97
ODD_DAY = 1.5  # usual changes: the most that one day counts for in a robust mean
_FADING = 0.5  # each missing day moves the last residual this far towards the slow mean
_GAP_MEMORY_HOURS = 12  # for how long a gap keeps the departure of the reading before it


class Memory(NamedTuple):
    """Past residuals, as the forecast of each row may know them."""

    day: Floats
    slow: Floats
    very_slow: Floats
    similar_days: Floats  # the last working days for a working day, else the last days of rest
    others: Signals

    @property
    def anchor(self) -> Floats:
        """A plain forecast of the residual, which the learners only have to correct."""
        return (self.day + self.slow) / 4 + self.similar_days / 2

    def deviations(self) -> Signals:
        anchor = self.anchor
        own = {
            "day": self.day,
            "slow": self.slow,
            "very slow": self.very_slow,
            "similar days": self.similar_days,
        }
        return {
            f"residual, {name}": values - anchor for name, values in (own | self.others).items()
        }


def remember(residual: Floats, zone: Zone, rows: Ints, lags: Lags) -> Memory:
    per_day = zone.timing.axis.per_day

    def mean(values: Floats, keep: float, stride: int = per_day) -> Floats:
        out = smoothed(values, keep, stride)
        out[np.isnan(out)] = 0
        return out

    slow, rest = mean(residual, _SLOW), zone.calendar["rest_day"][: len(residual)] > 0
    filled = _filled(residual, slow, per_day)
    resting, working = (
        mean(np.where(kind, residual, np.nan), _SIMILAR_DAYS) for kind in (rest, ~rest)
    )
    by_weekday = mean(residual - slow, _SAME_WEEKDAY, 7 * per_day)
    others = {
        "two days": filled[lags.two_days],
        "three days": filled[lags.three_days],
        "week": filled[lags.week],
        "week and day": filled[lags.week_and_day],
        "two weeks": filled[lags.two_weeks],
        "same weekday": by_weekday[lags.week] + slow[lags.day],
    }
    # An unmarked holiday should not be expected again.
    steady_rest, steady_work = (
        np.nan_to_num(
            robustly_smoothed(np.where(kind, residual, np.nan), _STEADY, per_day, ODD_DAY)
        )
        for kind in (rest, ~rest)
    )
    others["steady similar days"] = np.where(
        rest[rows], steady_rest[lags.day], steady_work[lags.day]
    )
    if per_day > 1:
        hour, quarter = max(per_day // 24, 1), max(per_day // 4, 1)
        day, hours, part = (trailing_mean(filled, max(per_day // n, 1)) for n in (1, 8, 4))
        others |= {
            "latest": filled[lags.latest],
            "an hour before latest": filled[(lags.latest - hour).clip(0)],
            "latest day": day[lags.latest],
            "day to two days": day[lags.two_days],
            "day to week and day": day[lags.week_and_day],
            "latest hours": hours[lags.latest],
            "hours to two days": hours[lags.two_days],
            "latest quarter": part[lags.latest],
            "quarter before latest": part[(lags.latest - quarter).clip(0)],
            "first quarter of latest day": part[(lags.latest - per_day + quarter).clip(0)],
        }
    if per_day > 1 and zone.timing.schedule.issue_at is not None:
        # The cut-off lies at another time of day, so its residuals need a yardstick of their own.
        others |= {
            "slow at latest": slow[(lags.latest - per_day).clip(0)],
            "hours a day before latest": hours[(lags.latest - per_day).clip(0)],
        }
    return Memory(
        filled[lags.day],
        slow[lags.day],
        mean(residual, _VERY_SLOW)[lags.day],
        np.where(rest[rows], resting[lags.day], working[lags.day]),
        others,
    )


def _filled(residual: Floats, slow: Floats, per_day: int) -> Floats:
    """A gap takes the residuals of earlier days, moved as the last reading before it was."""
    if not (missing := np.isnan(residual)).any():
        return residual
    usual = np.nan_to_num(smoothed(np.where(missing, slow, residual), 1 - _FADING, per_day))
    gaps = np.flatnonzero(missing)
    last = np.maximum.accumulate(np.where(missing, 0, np.arange(len(residual))))[gaps]
    departure = np.nan_to_num(residual[last] - usual[(last - per_day).clip(0)])
    filled = residual.copy()
    filled[gaps] = usual[gaps] + departure * np.exp(
        (last - gaps) * 24 / per_day / _GAP_MEMORY_HOURS
    )
    return filled


def model_changes(baseline: Baseline, usual: Usual, rows: Ints, lags: Lags) -> Signals:
    """How the usual load has moved since the remembered days, and where the two models differ."""
    ahead, past, unit = usual.expected, usual.observed, baseline.unit
    by_weather = ahead.weather[rows] - past.weather[lags.day]
    # The divisors bring each signal to a scale near one.
    return {
        "weather effect": baseline.standard("weather", ahead.weather[rows]),
        "weather effect since day": by_weather / (2 * unit),
        "weather effect since week": (ahead.weather[rows] - past.weather[lags.week]) / (5 * unit),
        "calendar effect since day": (ahead.load[rows] - past.load[lags.day] - by_weather)
        / (3 * unit),
        "second model": (ahead.second[rows] - ahead.load[rows]) / unit,
        "second model, day": (past.second[lags.day] - past.load[lags.day]) / unit,
    }


def circumstances(zone: Zone, baseline: Baseline, usual: Usual, rows: Ints, lags: Lags) -> Signals:
    """The calendar, the weather and the covariates, each on a scale near one."""
    out = {"usual load": baseline.standard("usual", usual.expected.load[rows])}
    out |= _calendar(zone, rows, lags, knows_seasons=baseline.days >= YEAR_DAYS)
    for name, given in zone.covariates.items():
        now = baseline.standard(f"given {name}", given.expected[rows])
        then = baseline.standard(f"given {name}", given.observed[lags.day])
        out |= {f"given {name}": now, f"change of given {name}": 2 * (now - then)}
    return out | (_temperatures(zone, baseline, rows, lags) if zone.temperature else {})


def _calendar(zone: Zone, rows: Ints, lags: Lags, knows_seasons: bool) -> Signals:
    columns, timing = zone.calendar, zone.timing
    axis, out = timing.axis, {}
    year = 2 * np.pi * columns["toy"][rows]
    day = 2 * np.pi * np.arange(axis.per_day) / axis.per_day
    for name, wave in (("sine", np.sin), ("cosine", np.cos)):
        for k in (1, 2):
            out[f"year, {name} {k}"] = wave(k * year) if knows_seasons else np.zeros(len(rows))
        for k in (1, 2, 3) if axis.per_day > 1 else ():
            out[f"day, {name} {k}"] = wave(k * day)[axis.slot[rows]]
    weekdays = columns["weekday"][rows]
    out |= {f"weekday {number}": (weekdays == number).astype(float) for number in range(7)}
    for name in "holiday", "rest_day", "year_end_work":
        out |= {name: columns[name][rows], f"{name}, day": columns[name][lags.day]}
    out["holiday, two days"] = columns["holiday"][lags.two_days]
    out |= {name: columns[name][rows] for name in ("bridge", "before_holiday", "weekend_holiday")}
    out["holiday, week"] = columns["holiday"][lags.week]
    for name, at in (("day", lags.day), ("week", lags.week)):
        out[f"clock change since {name}"] = columns["dls"][rows] - columns["dls"][at]
        out[f"gap, {name}"] = np.isnan(zone.load[at]).astype(float)
    if timing.schedule.issue_at is not None:
        out["days back"] = timing.lag_days[rows] - 1.5
        out["horizon"] = 3 * ((rows - lags.latest) / axis.per_day - 1)
        out["rest_day, latest"] = columns["rest_day"][lags.latest]
        out["holiday, latest"] = columns["holiday"][lags.latest]
    return out


def _temperatures(zone: Zone, baseline: Baseline, rows: Ints, lags: Lags) -> Signals:
    expected, observed = zone.temperatures

    def ahead(name: str) -> Floats:
        return baseline.standard("temperature", expected[name][rows])

    def past(name: str, at: Ints) -> Floats:
        return baseline.standard("temperature", observed[name][at])

    now, yesterday = ahead("temperature"), past("temperature", lags.day)
    # Changes from day to day are about a third of the spread over the year.
    return {
        "temperature": now,
        "temp_s95": ahead("temp_s95"),
        "temp_s99": ahead("temp_s99"),
        "temperature since day": 3 * (now - yesterday),
        "temperature over temp_s85": 3 * (now - ahead("temp_s85")),
        "temp_s95 since day": 3 * (ahead("temp_s95") - past("temp_s95", lags.day)),
        "temperature's last change": 3 * (yesterday - past("temperature", lags.two_days)),
        "temperature since week": now - past("temperature", lags.week),
        "temperature range": ahead("temp_max") - ahead("temp_min"),
        "temperature range, day": past("temp_max", lags.day) - past("temp_min", lags.day),
    }


def imagined_changes(zone: Zone, stop: int, rng: np.random.Generator) -> Floats:
    """Made-up changes of habits, in units of residual: sudden, slow to fade, uneven over the week.

    A history holds few real ones or none, so the network practises on these.
    """
    axis = zone.timing.axis
    day = zone.timing.day_index[:stop]
    days = np.arange(day[-1] + 1)
    working, resting, by_cosine, by_sine = shifts = np.zeros((4, len(days)))
    start = int(rng.integers(0, 15))
    while start < len(days):
        since = days[: min(len(days) - start, 1000)]
        shape = np.minimum((since + 1) / rng.integers(1, 5), 1)
        shape *= 4 * rng.standard_normal() * np.exp(-since / rng.uniform(20, 150))
        parts = [1, rng.uniform(0.3, 1.1), *rng.normal(0, 0.25, 2)]
        shifts[:, start : start + len(since)] += np.outer(parts, shape)
        start += int(rng.integers(15, 70))
    level = np.where(zone.calendar["rest_day"][:stop], resting[day], working[day])
    if axis.per_day == 1:
        return level
    hour = 2 * np.pi * np.arange(axis.per_day) / axis.per_day
    cosine, sine = (wave(hour)[axis.slot[:stop]] for wave in (np.cos, np.sin))
    return np.asarray(level + by_cosine[day] * cosine + by_sine[day] * sine)
