"""Temperatures that can't be right: in another unit, or impossible after the ones before them."""

from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Mask
from halfseen.core.compiled import kernel

# A reading in another unit is turned back as factor * reading + shift.
_CONVERSIONS = np.array(
    [
        (1.0, 0.0),
        (1 / 1.8, -32 / 1.8),  # Fahrenheit among Celsius
        (1.8, 32.0),
        (1.0, -273.15),  # kelvins among Celsius
        (1.0, 273.15),
        (0.1, 0.0),  # tenths of a degree; last, as only a reading far out of range is tried as such
    ]
)
_WINDOW_DAYS = 21
_FIRST_DAYS = 7
_LEAST_RANGE = 12.0  # degrees: a calm spell must not make ordinary weather look impossible
_ABRUPT = 3.0  # times the largest usual step
_ABRUPT_HOURS = 3  # within which no weather crosses the whole of the recent range
_FAR = 1.5  # times the recent range
_LONGEST_DAYS = 3  # after which impossible readings are believed


class Checked(NamedTuple):
    values: Floats  # converted, and NaN where impossible
    converted: Mask
    impossible: Mask


def checked_temperatures(readings: Floats, per_day: int) -> Checked:
    """Each reading is judged by those before it, apart from the first week's."""
    first = np.flatnonzero(~np.isnan(readings))[: _FIRST_DAYS * per_day]
    if len(first) < _FIRST_DAYS:
        return Checked(readings, *np.zeros((2, len(readings)), bool))
    week = readings[first]
    low, middle, high = np.quantile(week, [0.1, 0.5, 0.9], method="nearest")
    step = np.quantile(np.abs(np.diff(week)), 0.9, method="lower")
    start = np.array([low, high, step])
    values, converted = _check(np.array(readings), per_day, start, float(middle), _CONVERSIONS)
    return Checked(values, converted, np.isnan(values) & ~np.isnan(readings))


@kernel
def _check(
    readings: Floats, per_day: int, start: Floats, last: float, conversions: Floats
) -> tuple[Floats, Mask]:
    out, converted = np.full(len(readings), np.nan), np.zeros(len(readings), np.bool_)
    days = np.empty((_WINDOW_DAYS, 3))  # each recent day's low, high and largest step
    for day in range(_WINDOW_DAYS):
        days[day, 0], days[day, 1], days[day, 2] = start[0], start[1], start[2]
    low, high, step = start[0], start[1], start[2]
    unit, last_at, today, closed, refused = 0, -1, -1, 0, 0
    for at in range(len(readings)):
        if np.isnan(readings[at]):
            continue
        waited = at - last_at if last_at >= 0 else per_day
        span = max(high - low, _LEAST_RANGE)
        value = conversions[unit, 0] * readings[at] + conversions[unit, 1]
        if abs(readings[at] - last) < abs(value - last) - step:
            unit, value = 0, readings[at]
        # Over a longer wait, the weather can do more.
        patience = np.sqrt(max(waited * 24 / per_day / _ABRUPT_HOURS, 1.0))
        move, outside = abs(value - last), max(low - value, value - high)
        is_far = outside > _FAR * span and waited <= _WINDOW_DAYS * per_day
        is_odd = outside > 0 and move > max(_ABRUPT * step, span / 2 * patience**2)
        is_bad = is_far or (outside > 0 and move > max(_ABRUPT * step, span) * patience)
        if is_odd or is_bad:
            nearest = min(move / 4, 2 * step * np.sqrt(min(waited, per_day)) + 1)
            for other in range(len(conversions) if is_far else len(conversions) - 1):
                turned = conversions[other, 0] * readings[at] + conversions[other, 1]
                if abs(turned - last) < nearest:
                    nearest = abs(turned - last)
                    # One odd reading is a glitch, whatever it happens to convert to.
                    is_bad = not refused
                    if refused:
                        unit, value, move = other, turned, nearest
        if is_bad and refused < _LONGEST_DAYS * per_day:
            refused += 1
            continue
        if at // per_day != today:
            today, closed = at // per_day, (closed + 1) % _WINDOW_DAYS
            days[closed, 0], days[closed, 1], days[closed, 2] = value, value, 0.0
            low, high, step = np.inf, -np.inf, 0.0
            for day in range(_WINDOW_DAYS):
                low, high = min(low, days[day, 0]), max(high, days[day, 1])
                step += days[day, 2] / (_WINDOW_DAYS - 1)
        low, high = min(low, value), max(high, value)
        days[closed, 0], days[closed, 1] = min(days[closed, 0], value), max(days[closed, 1], value)
        days[closed, 2] = max(days[closed, 2], move / np.sqrt(min(waited, per_day)))
        out[at], converted[at], last, last_at, refused = value, unit > 0, value, at, 0
    return out, converted
