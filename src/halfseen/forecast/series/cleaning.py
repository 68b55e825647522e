"""Readings that can't be loads. Each is judged by the days before it, never by later ones."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from halfseen.core.arrays import Floats, Mask
from halfseen.forecast.series.axis import Axis

_WINDOW_DAYS = 15
_FIRST_DAYS = 7
_LASTING_DAYS = 7
_NEARLY_ZERO = 20  # times below the usual daily low


def false_zeros(load: Floats, axis: Axis) -> Mask:
    """Zeros among large loads, unless they come back every week or have lasted for one."""
    return _out_of_place(np.asarray(load == 0), load, axis)


def spikes(load: Floats, axis: Axis) -> Mask:
    """Readings far outside those of recent days. A real jump passes for one on its first day."""
    day = axis.day - axis.day[0]
    lows, highs = _recent_extremes(load, axis)
    floor = np.median(lows, axis=1).clip(0) / _NEARLY_ZERO
    if (odd := _out_of_place((load < floor[day]) & (load != 0), load, axis)).any():
        lows, highs = _recent_extremes(np.where(odd, np.nan, load), axis)
    steady = lows.min(axis=1) > highs.max(axis=1) / 10
    odd |= steady[day] & (load < lows.min(axis=1)[day] / 3) & (load > 0)
    # The medians still hold when the recent days had spikes of their own.
    for low, high, reach in (
        (lows.min(axis=1), highs.max(axis=1), 2),
        (np.median(lows, axis=1), np.median(highs, axis=1), 100),
    ):
        margin = reach * np.maximum(high - low, np.maximum(np.abs(low), np.abs(high)))
        margin[margin == 0] = np.inf
        odd |= (load > (high + margin)[day]) | (load < (low - margin)[day])
    return odd


def _out_of_place(suspect: Mask, load: Floats, axis: Axis) -> Mask:
    if not suspect.any():
        return suspect
    others = np.where(suspect, np.nan, load)
    lows, highs = _recent_extremes(others, axis)
    large = np.median(lows, axis=1) > 0.1 * np.abs(np.median(highs, axis=1))
    week, at = 7 * axis.per_day, np.arange(len(load))
    weekly = np.zeros(len(load), bool)
    weekly[2 * week :] = suspect[week:-week] & suspect[: -2 * week]
    count, last_other = np.cumsum(suspect), np.where(np.isnan(others), 0, at)
    lasting = count - count[np.maximum.accumulate(last_other)] > _LASTING_DAYS * axis.per_day
    # What a zone does from its first days on is its nature.
    first = np.flatnonzero(~np.isnan(load))[: _FIRST_DAYS * axis.per_day]
    native = suspect[first].mean() > 0.25 and at < first[0] + 2 * week
    return np.asarray(suspect & large[axis.day - axis.day[0]] & ~(weekly | lasting | native))


def _recent_extremes(load: Floats, axis: Axis) -> tuple[Floats, Floats]:
    """For each day, the lowest and highest loads of the last days before it that had any."""
    starts = np.flatnonzero(np.diff(axis.day, prepend=axis.day[0] - 1))
    lows, highs = np.fmin.reduceat(load, starts), np.fmax.reduceat(load, starts)
    read = ~np.isnan(lows)
    if not read.any():
        return lows[:, None], highs[:, None]
    before = np.cumsum(read) - read

    def windows(values: Floats) -> Floats:
        # The first days have none before them, and no forecast reaches that far back.
        padded = np.append(np.full(_WINDOW_DAYS, np.median(values[:_FIRST_DAYS])), values)
        return np.asarray(sliding_window_view(padded, _WINDOW_DAYS)[before])

    return windows(lows[read]), windows(highs[read])
