"""What recent surprises and the day's circumstances say about the next surprise."""

from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.forecast.models.adaptive.baseline import Baseline, Usual
from halfseen.forecast.models.terms import YEAR_DAYS
from halfseen.forecast.series.filters import smoothed, trailing_mean
from halfseen.forecast.series.zone import Lags, Zone

_FADING = 0.5  # each missing day moves the last surprise this far towards the slow mean


class Memory(NamedTuple):
    """Past surprises, as the forecast of each row may know them."""

    day: Floats
    slow: Floats
    very_slow: Floats
    similar_days: Floats  # the last working days for a working day, else the last days of rest
    others: list[Floats]

    @property
    def anchor(self) -> Floats:
        """A plain forecast of the surprise, which the learners only have to correct."""
        return (self.day + self.slow) / 4 + self.similar_days / 2

    def deviations(self) -> list[Floats]:
        anchor = self.anchor
        return [values - anchor for values in (*self[:4], *self.others)]


def remember(surprise: Floats, zone: Zone, rows: Ints, lags: Lags) -> Memory:
    per_day = zone.timing.axis.per_day

    def mean(values: Floats, keep: float, stride: int = per_day) -> Floats:
        out = smoothed(values, keep, stride)
        out[np.isnan(out)] = 0
        return out

    slow, rest = mean(surprise, 0.85), zone.derived["rest_day"][: len(surprise)] > 0
    missing = np.isnan(surprise)
    filled = np.where(missing, mean(np.where(missing, slow, surprise), 1 - _FADING), surprise)
    resting, working = (mean(np.where(kind, surprise, np.nan), 0.3) for kind in (rest, ~rest))
    others = [filled[lag] for lag in lags[2:]]
    others.append(mean(surprise - slow, 0.7, 7 * per_day)[lags.week] + slow[lags.day])
    if per_day > 1:
        quarter = max(per_day // 4, 1)
        day, hours, part = (trailing_mean(filled, max(per_day // n, 1)) for n in (1, 8, 4))
        others += [filled[lags.latest], filled[(lags.latest - max(per_day // 24, 1)).clip(0)]]
        others += [day[lags.latest], day[lags.two_days], day[lags.week_and_day]]
        others += [hours[lags.latest], hours[lags.two_days]]
        others += [part[(lags.latest - back).clip(0)] for back in (0, quarter, per_day - quarter)]
    return Memory(
        filled[lags.day],
        slow[lags.day],
        mean(surprise, 0.97)[lags.day],
        np.where(rest[rows], resting[lags.day], working[lags.day]),
        others,
    )


def model_changes(baseline: Baseline, usual: Usual, rows: Ints, lags: Lags) -> list[Floats]:
    """How the usual load has moved since the remembered days, and where the two models differ."""
    weather, unit = usual.weather, baseline.unit
    by_weather = weather[rows] - weather[lags.day]
    return [
        baseline.standard("weather", weather[rows]),
        by_weather / (2 * unit),
        (weather[rows] - weather[lags.week]) / (5 * unit),
        (usual.load[rows] - usual.load[lags.day] - by_weather) / (3 * unit),
        *((usual.second[at] - usual.load[at]) / unit for at in (rows, lags.day)),
    ]


def circumstances(
    zone: Zone, baseline: Baseline, usual: Usual, rows: Ints, lags: Lags
) -> list[Floats]:
    """The calendar, the weather and the covariates, each on a scale near one."""
    columns, axis = zone.derived, zone.timing.axis
    year, day = 2 * np.pi * columns["toy"][rows], 2 * np.pi * axis.slot[rows] / axis.per_day
    out = [baseline.standard("usual", usual.load[rows])]
    out += [f(k * year) * (baseline.days >= YEAR_DAYS) for k in (1, 2) for f in (np.sin, np.cos)]
    out += [f(k * day) for k in (1, 2, 3) for f in (np.sin, np.cos) if axis.per_day > 1]
    out += [1.0 * (columns["weekday"][rows] == weekday) for weekday in range(7)]
    out += [columns["holiday"][at] for at in (rows, lags.day, lags.two_days, lags.week)]
    out += [columns[name][rows] for name in ("bridge", "before_holiday", "weekend_holiday")]
    out += [columns[name][at] for name in ("rest_day", "year_end_work") for at in (rows, lags.day)]
    for at in (lags.day, lags.week):
        out += [columns["dls"][rows] - columns["dls"][at], 1.0 * np.isnan(zone.load[at])]
    for name in zone.covariates:
        now, then = (
            baseline.standard(f"given {name}", zone.columns[name][at]) for at in (rows, lags.day)
        )
        out += [now, 2 * (now - then)]
    if zone.temperature is None:
        return out

    def warmth(name: str, at: Ints = rows) -> Floats:
        return baseline.standard("temperature", columns[name][at])

    now, yesterday = warmth("temperature"), warmth("temperature", lags.day)
    return [
        *out,
        now,
        warmth("temp_s95"),
        warmth("temp_s99"),
        3 * (now - yesterday),
        3 * (now - warmth("temp_s85")),
        3 * (warmth("temp_s95") - warmth("temp_s95", lags.day)),
        3 * (yesterday - warmth("temperature", lags.two_days)),
        now - warmth("temperature", lags.week),
        *(warmth("temp_max", at) - warmth("temp_min", at) for at in (rows, lags.day)),
    ]


def imagined_changes(zone: Zone, stop: int, rng: np.random.Generator) -> Floats:
    """Made-up changes of habits, in units of surprise: sudden, slow to fade, uneven over the week.

    A history holds few real ones or none, so the network practises on these.
    """
    axis = zone.timing.axis
    day = axis.day[:stop] - axis.day[0]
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
    level = np.where(zone.derived["rest_day"][:stop], resting[day], working[day])
    hour = 2 * np.pi * np.arange(axis.per_day) / axis.per_day
    cosine, sine = (wave(hour)[axis.slot[:stop]] for wave in (np.cos, np.sin))
    return np.asarray(level + (by_cosine[day] * cosine + by_sine[day] * sine) * (axis.per_day > 1))
