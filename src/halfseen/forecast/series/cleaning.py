"""Readings that can't be loads. Each is judged by the days before it, never by later ones."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from halfseen.forecast.series.panel import Axis, Floats

_WINDOW_DAYS = 15
_FIRST_DAYS = 7


def false_zeros(load: Floats, axis: Axis) -> NDArray[np.bool_]:
    """Zeros among large loads, unless they come back every week or have lasted for one."""
    zero = load == 0
    if not zero.any():
        return np.zeros(len(load), bool)
    lows, highs = _recent_extremes(np.where(zero, np.nan, load), axis)
    large = np.median(lows, axis=1) > 0.1 * np.abs(np.median(highs, axis=1))
    week, at = 7 * axis.per_day, np.arange(len(load))
    weekly = np.zeros(len(load), bool)
    weekly[2 * week :] = zero[week:-week] & zero[: -2 * week]
    lasting = at - np.maximum.accumulate(np.where(np.abs(load) > 0, at, -1)) > week
    lasting &= np.append(False, zero[:-1])
    return np.asarray(zero & large[axis.day - axis.day[0]] & ~weekly & ~lasting)


def spikes(load: Floats, axis: Axis) -> NDArray[np.bool_]:
    """Readings far outside those of recent days. A real jump passes for one on its first day."""
    lows, highs = _recent_extremes(load, axis)
    low, high = lows.min(axis=1), highs.max(axis=1)
    margin = np.maximum(high - low, np.maximum(np.abs(low), np.abs(high)))
    margin[margin == 0] = np.inf
    day = axis.day - axis.day[0]
    return np.asarray((load > (high + 2 * margin)[day]) | (load < (low - 2 * margin)[day]))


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
