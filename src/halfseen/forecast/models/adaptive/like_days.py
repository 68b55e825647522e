"""A Kalman filter on the load's own change from recent days of the same kind.

It uses no model of the usual load, so its errors differ from those of the experts that do.
"""

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.forecast.models.adaptive.baseline import Baseline
from halfseen.forecast.models.adaptive.signals import ODD_DAY
from halfseen.forecast.series.filters import robustly_smoothed, smoothed, trailing_mean
from halfseen.forecast.series.kalman import kalman_forecasts
from halfseen.forecast.series.zone import Zone

_WINDOW_DAYS = 560
_KEEP = 0.6  # of the mean over like days, from one to the next
_SLOW_KEEP = 0.9
_PRIOR_VARIANCE = 0.1  # of each coefficient
_DRIFT = 3e-5  # the variance that it gains each day
_LARGEST_ERROR = 1.5  # in standard deviations
_WORKDAY, _FIRST_REST_DAY, _OTHER_REST_DAY = range(3)


def from_like_days(zone: Zone, baseline: Baseline, since: int, first: int, stop: int) -> Floats:
    """Forecasts from `first` to `stop`, on the baseline's scale. The season began at `since`."""
    timing, per_day = zone.timing, zone.timing.axis.per_day
    read = np.flatnonzero(~np.isnan(zone.load[: timing.latest[since] + 1]))
    start = int(read[np.searchsorted(read, read[-1] - _WINDOW_DAYS * per_day)])
    days = _LikeDays(zone, start, stop)
    load = baseline.scaled(zone.load[start:stop]) / baseline.unit
    level = days.mean(load, _KEEP)
    signals = days.load_signals(load, level) + days.calendar_signals()
    for expected, observed in _weather(zone, baseline, slice(start, stop)):
        signals += days.weather_signals(expected, observed)
    inputs, out = np.nan_to_num(np.column_stack(signals)), level.copy()
    target = load - level
    for rows in timing.by_slot(np.arange(stop) >= start):
        out[rows - start] += kalman_forecasts(
            inputs[rows - start].clip(-1e3, 1e3),
            target[rows - start],
            prior=_PRIOR_VARIANCE,
            drift=_DRIFT,
            seen=timing.seen(rows),
            clip=_LARGEST_ERROR,
        )
    return np.asarray(baseline.unit * out[first - start :])


class _LikeDays:
    """Arrays run from `start` to `stop`."""

    def __init__(self, zone: Zone, start: int, stop: int) -> None:
        timing, self.per_day = zone.timing, zone.timing.axis.per_day
        self.calendar = {name: values[start:stop] for name, values in zone.calendar.items()}
        self.rest = self.calendar["rest_day"]
        is_first = self.calendar["weekday"] == timing.weekend
        self.kind = np.where(self.rest, np.where(is_first, _FIRST_REST_DAY, _OTHER_REST_DAY), 0)
        lags = timing.lags(np.arange(start, stop))
        self.latest, self.day, self.week = (
            (lag - start).clip(0) for lag in (lags.latest, lags.day, lags.week)
        )

    def mean(
        self, values: Floats, keep: float, at: Ints | None = None, limit: float = np.inf
    ) -> Floats:
        """Over the days of each position's kind, at its time of day, as known at its cut-off."""
        at = self.day if at is None else at
        any_kind = smoothed(values, keep, self.per_day)
        any_kind = np.where(np.isnan(any_kind), smoothed(values, 0.0, 1), any_kind)
        out = any_kind[at]
        for kind in (_WORKDAY, _FIRST_REST_DAY, _OTHER_REST_DAY):
            is_kind = self.kind == kind
            own = robustly_smoothed(np.where(is_kind, values, np.nan), keep, self.per_day, limit)[
                at
            ]
            out = np.where(is_kind & ~np.isnan(own), own, out)
        return out

    def anomaly(self, values: Floats) -> Floats:
        """Each value less the mean of the like days before it. A gap repeats the last one."""
        day_before = (np.arange(len(values)) - self.per_day).clip(0)
        return np.nan_to_num(smoothed(values - self.mean(values, _KEEP, day_before), 0.0, 1))

    def load_signals(self, load: Floats, level: Floats) -> list[Floats]:
        per_day, latest, holiday = self.per_day, self.latest, self.calendar["holiday"]
        anomaly = self.anomaly(load)
        hours, morning, day = (trailing_mean(anomaly, max(per_day // n, 1)) for n in (8, 3, 1))
        return [
            self.mean(load, 0.0) - level,
            self.mean(load, _KEEP, limit=ODD_DAY) - level,
            self.mean(load, _SLOW_KEEP) - level,
            np.where(holiday + holiday[self.week], 0, load[self.week] - level),
            anomaly[self.day],
            anomaly[latest],
            hours[latest],
            morning[latest],
            day[latest],
            day[(latest - per_day).clip(0)],
            morning[(latest - 5 * per_day // 8).clip(0)],
            self.rest * anomaly[latest],
            self.rest * day[latest],
            self.rest[latest] * day[latest],
        ]

    def calendar_signals(self) -> list[Floats]:
        calendar = self.calendar
        out = [(calendar["weekday"] == number).astype(float) for number in range(7)]
        out += [3 * calendar[name] for name in ("holiday", "bridge", "year_end_work")]
        return [*out, calendar["holiday"][self.latest], calendar["after_holiday"]]

    def weather_signals(self, expected: Floats, observed: Floats) -> list[Floats]:
        anomaly = self.anomaly(observed)
        recent = trailing_mean(anomaly, max(self.per_day // 4, 1))
        return [expected - self.mean(observed, _KEEP), recent[self.latest], anomaly[self.day]]


def _weather(zone: Zone, baseline: Baseline, span: slice) -> list[tuple[Floats, Floats]]:
    """Each input as expected and as observed, on a scale where a day's change is about one."""
    pairs = []
    for name, given in zone.covariates.items():
        both = given.expected[span], given.observed[span]
        pairs.append([baseline.standard(f"given {name}", values) for values in both])
    for name in ("temp_s85", "temp_s99") if zone.temperature else ():
        expected, observed = (
            3 * baseline.standard("temperature", columns[name][span])
            for columns in zone.temperatures
        )
        # The line bends at half a standard deviation on each side, for heating and cooling.
        pairs.append([expected, observed])
        pairs += [[(sign * v - 1.5).clip(0) for v in (expected, observed)] for sign in (-1, 1)]
    return [(expected, observed) for expected, observed in pairs]
