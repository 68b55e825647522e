"""Smoothing and gap filling along time. None of it looks ahead, except `interpolated`."""

from collections.abc import Sequence

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.core.compiled import kernel


@kernel
def robustly_smoothed(values: Floats, keep: float, stride: int, limit: float) -> Floats:
    """As `smoothed`, but a value further than `limit` from the mean counts as only that far."""
    out = values.copy()
    for i in range(stride, len(values)):
        before = out[i - stride]
        if np.isnan(values[i]):
            out[i] = before
        elif not np.isnan(before):
            value = min(max(values[i], before - limit), before + limit)
            out[i] = keep * before + (1 - keep) * value
    return out


def smoothed(values: Floats, keep: float, stride: int) -> Floats:
    """Exponential smoothing of every `stride`-th value. A gap repeats the last result."""
    return robustly_smoothed(values, keep, stride, np.inf)


def carried_forward(values: Floats, per_day: int, strides: Sequence[int] = ()) -> Floats:
    """Each gap filled from an earlier week, day or reading, or by other `strides` in turn."""
    for stride in strides or (7 * per_day, per_day, 1):
        values = smoothed(values, 0.0, stride)
    return values


def trailing_mean(values: Floats, width: int) -> Floats:
    """The mean of each value and the `width - 1` before it, with zeros before the start."""
    sums = np.cumsum(values)
    sums[width:] -= sums[:-width].copy()
    return sums / width


def interpolated(values: Floats, per_day: int) -> Floats:
    """Gaps filled by straight lines: along the day if short, else from day to day."""
    known = ~np.isnan(values)
    if known.all() or not known.any():
        return np.nan_to_num(values)
    at = np.arange(len(values))
    out = np.interp(at, at[known], values[known])
    following = np.minimum.accumulate(np.where(known, at, 2 * len(at))[::-1])[::-1]
    long = following - np.maximum.accumulate(np.where(known, at, -len(at))) > per_day // 4 + 1
    long &= ~known
    for slot in np.unique(at[long] % per_day):
        times = at[slot::per_day]
        same, wanted = times[known[times]], times[long[times]]
        if len(same):
            out[wanted] = np.interp(wanted, same, values[same])
    return np.asarray(out)
