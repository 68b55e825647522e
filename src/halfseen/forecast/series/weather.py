"""An input as it was observed and as it was forecast, and the columns derived from temperature."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.forecast.series.filters import interpolated, smoothed, trailing_mean
from halfseen.forecast.series.kalman import kalman_forecasts
from halfseen.forecast.series.timing import Timing

# How much of its value each smoothed temperature keeps over half an hour.
_TEMPERATURE_MEMORY = {"temp_s85": 0.85, "temp_s95": 0.95, "temp_s99": 0.99, "temp_s997": 0.997}
_WEEK_MEMORY = 0.85  # kept each day, for a mean over about a week
_CORRECTION_PRIOR = 0.1  # the variance of each coefficient, before any error is seen
_CORRECTION_DRIFT = 1e-4  # and its growth each day, which lets it follow the seasons
_YEAR = 365.25
_MOST_YEARS = 10
_SCENARIOS = 15
_MOST_SHIFT_DAYS = 9  # by which a past year is moved to make more scenarios
_ANOMALY_DAYS = 3  # over which a scenario fades in from the last known weather


@dataclass(frozen=True)
class Weather:
    """A temperature or a covariate along the whole axis, with no gaps."""

    observed: Floats
    forecast: Floats | None = None  # corrected; None if the observed values stand in for it
    first_miss: int | None = None  # where a forecast first differs from what was observed
    blind_from: int | None = None  # from here on neither is known, and past years stand in

    @classmethod
    def of(cls, observed: Floats, forecast: Floats | None, timing: Timing) -> Self:
        """From values with gaps. Where there is no forecast, the observed value stands in."""
        per_day = timing.axis.per_day
        if forecast is None or not (missed := ~np.isnan(forecast) & (forecast != observed)).any():
            return cls(interpolated(observed, per_day))
        given = interpolated(np.where(np.isnan(forecast), observed, forecast), per_day)
        corrected = given + np.where(
            np.isnan(forecast) & ~np.isnan(observed),
            0,
            _expected_errors(observed - forecast, given, timing),
        )
        verified = missed & ~np.isnan(observed)
        return cls(
            np.where(np.isnan(observed), corrected, observed),
            corrected,
            int(verified.argmax()) if verified.any() else None,
        )

    @property
    def expected(self) -> Floats:
        """What each position's forecast takes the value to be."""
        return self.observed if self.forecast is None else self.forecast

    def delayed(self, steps: int, timing: Timing) -> Self:
        """As it acts on the load: so many steps later, or earlier as far as its own day goes."""
        at = np.minimum(np.arange(len(self.observed)) - steps, timing.day_ends).clip(0)
        observed = self.observed if steps >= 0 else self.expected
        forecast = None if self.forecast is None else self.forecast[at]
        return replace(self, observed=observed[at], forecast=forecast)

    def scenarios(self, per_day: int) -> Floats:
        """(scenario, time) from `blind_from` on: the same season of past years, a little moved."""
        end = self.blind_from or len(self.observed)
        years = min(int(end / per_day / _YEAR), _MOST_YEARS)
        period = round(years * _YEAR) * per_day
        shifts = np.linspace(-_MOST_SHIFT_DAYS, _MOST_SHIFT_DAYS, -(-_SCENARIOS // years))
        days = np.add.outer(np.arange(years) * _YEAR, shifts).round().astype(int).ravel()
        ahead = np.arange(-1, len(self.observed) - end)
        past = self.observed[(end - period + (ahead + days[:, None] * per_day) % period).clip(0)]
        fading = np.exp(-(ahead + 1) / (_ANOMALY_DAYS * per_day))
        found = past + (self.observed[end - 1] - past[:, :1]) * fading
        return np.asarray(found[:, 1:].clip(self.observed[:end].min(), self.observed[:end].max()))

    def ending_with(self, tail: Floats) -> Self:
        def joined(values: Floats) -> Floats:
            return np.append(values[: len(values) - len(tail)], tail)

        forecast = None if self.forecast is None else joined(self.forecast)
        return replace(self, observed=joined(self.observed), forecast=forecast)


def has_a_year(positions: int, per_day: int) -> bool:
    return positions >= _YEAR * per_day


def _expected_errors(errors: Floats, forecast: Floats, timing: Timing) -> Floats:
    """Each forecast's error, predicted from the errors known at its cut-off and from its shape.

    A Kalman filter at each time of day learns how much a forecast overstates a change, whether it
    runs early or late, and how long an error lasts.
    """
    per_day, size = timing.axis.per_day, len(errors)
    start = forecast[: 7 * per_day]
    unit = float(np.abs(start[per_day:] - start[:-per_day]).mean()) or float(start.std()) or 1.0
    errors, forecast = errors / unit, forecast / unit
    at, known, last = np.arange(size), timing.weather_latest, timing.day_ends
    same_time = at - per_day * -((known - at) // per_day)

    def past(values: Floats, positions: Ints) -> Floats:
        return np.where(positions < 0, 0, np.nan_to_num(values)[positions.clip(0)])

    bias = smoothed(np.append(np.zeros(per_day), errors), _WEEK_MEMORY, per_day)[per_day:]
    fresh = np.nan_to_num(errors - bias)
    anomaly = forecast - smoothed(forecast, _WEEK_MEMORY, per_day)[(at - per_day).clip(0)]
    quarter, base = per_day // 4, past(bias, same_time)
    signals = [
        np.ones(size),
        base,
        past(fresh, same_time),
        past(fresh, known),
        past(trailing_mean(fresh, per_day), known),
        anomaly,
        past(anomaly, known),
        trailing_mean(anomaly, per_day)[last],
        anomaly[(at - quarter).clip(0)] - anomaly,
        anomaly[np.minimum(at + quarter, last)] - anomaly,
    ]
    inputs, out = np.column_stack(signals), base.copy()
    for rows in timing.axis.slots:
        out[rows] += kalman_forecasts(
            inputs[rows],
            errors[rows] - base[rows],
            prior=_CORRECTION_PRIOR,
            drift=_CORRECTION_DRIFT,
            seen=np.searchsorted(rows, known[rows], "right"),
            clip=2,
        )
    return out * unit


def temperature_columns(
    weather: Weather, timing: Timing
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """The derived temperatures as each forecast knew them, and as they were known once observed.

    Neither holds a value observed after its own moment, unless there is no forecast at all.
    """
    axis, at = timing.axis, np.arange(len(timing.axis))
    keeps = {name: memory ** (axis.step / 1800) for name, memory in _TEMPERATURE_MEMORY.items()}

    def with_smoothed(values: Floats) -> dict[str, Floats]:
        return {"temperature": values} | {n: smoothed(values, k, 1) for n, k in keeps.items()}

    seen = with_smoothed(weather.observed)
    yesterday = (at - axis.per_day).clip(0)
    seen["temp_1d"] = weather.observed[yesterday]
    if weather.forecast is None:
        seen |= _over_the_day(seen, seen, timing)
        return seen, seen
    ahead, cut_off = with_smoothed(weather.forecast), timing.weather_latest.clip(0)
    for name, keep in keeps.items():
        # Smoothing is linear: what was observed up to the cut-off fades as the forecast comes in.
        ahead[name] += (seen[name] - ahead[name])[cut_off] * keep ** (at - cut_off)
    ahead["temp_1d"] = np.where(yesterday <= cut_off, seen["temp_1d"], weather.forecast[yesterday])
    return ahead | _over_the_day(ahead, ahead, timing), seen | _over_the_day(seen, ahead, timing)


def _over_the_day(
    so_far: dict[str, Floats], later: dict[str, Floats], timing: Timing
) -> dict[str, Floats]:
    """The day's extremes at each position, from `so_far` up to it and `later` after it."""
    day, at = timing.day_index, np.arange(len(timing.axis))
    place = at - timing.day_starts[day]
    columns = {}
    for name, source in (("temp", "temperature"), ("temp_s99", "temp_s99")):
        for end, pick in (("min", np.fmin), ("max", np.fmax)):
            if so_far is later:
                extreme = pick.reduceat(later[source], timing.day_starts)[day]
            else:
                before, after = np.full((2, day[-1] + 1, place.max() + 2), np.nan)
                before[day, place], after[day, place] = so_far[source], later[source]
                rest = pick.accumulate(after[:, ::-1], axis=1)[:, ::-1]
                extreme = pick(pick.accumulate(before, axis=1)[day, place], rest[day, place + 1])
            columns[f"{name}_{end}"] = extreme
    # A wide range and a quick rise are the only signs of sunshine that temperatures hold.
    columns["temp_range"] = columns["temp_max"] - columns["temp_min"]
    soon = np.minimum(at + timing.axis.per_day // 8, timing.day_ends)
    columns["temp_rise"] = later["temperature"][soon] - later["temperature"]
    return columns
