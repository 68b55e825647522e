"""90% intervals: a forecast of the error's size, times quantiles that are tracked online."""

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.core.compiled import kernel
from halfseen.forecast.series.zone import Zone

TAIL = 0.05
_START = 2.2  # mean absolute errors in a tail's quantile, before any error is seen
_RATE = 0.06  # how fast, per day, the log of a quantile answers to misses
_PERSISTENCE = 0.85  # how much of a surprise is still there a day later


def error_sizes(zone: Zone, origin: int, errors: Floats, spread: Floats, drift: Floats) -> Floats:
    """The expected size of each error from `origin` on.

    `spread` is the experts' disagreement, and `drift` the error of one that uses no recent load.
    """
    timing, per_day = zone.timing, zone.timing.axis.per_day
    rows = np.arange(origin, origin + len(errors))
    latest = (rows - timing.lead - origin).clip(-1)

    def so_far(values: Floats, days: float) -> Floats:
        return np.take(np.append(_recent_mean(values, 1 / (days * per_day), 1), np.nan), latest)

    sizes = np.abs(errors)
    # Until an error is known, those of repeating the latest day stand in.
    before = np.arange(max(origin - timing.lead, 0) + 1)
    repeated = np.abs(
        zone.load[before] - zone.carried[timing.days_before(before, timing.lead_days)]
    )
    usual = np.nan_to_num(so_far(sizes, 60), nan=float(np.nanmean(repeated)))
    by_slot = np.append(_recent_mean(sizes, 1 / 40, per_day), np.nan)
    same_slot = by_slot[(rows - timing.lead_days * per_day - origin).clip(-1)]
    # Ten days' worth of the whole day's errors steady those of one time of day.
    trust = (rows - origin) / (rows - origin + 10 * per_day)
    shape = trust * np.where(np.isnan(same_slot), usual, same_slot) + (1 - trust) * usual
    recent = np.nan_to_num(so_far(sizes, 5) / (usual + 1e-100), nan=1)
    discord = spread / (_recent_mean(spread, 1 / 40, per_day) + 1e-100)
    unusual = np.maximum.reduce([zone.derived[name][rows] for name in ("holiday", "year_end_work")])
    size = shape * (0.4 + 0.3 * recent + 0.3 * discord.clip(0, 6)) * (1 + 0.4 * unusual)

    stale_days = zone.stale_days(origin)
    ceiling = np.fmax(so_far(np.abs(drift), 60), 1.2 * usual) / (usual + 1e-100)
    return np.asarray(size * np.sqrt(1 + (ceiling**2 - 1) * (1 - _PERSISTENCE**stale_days)))


def error_bounds(errors: Floats, sizes: Floats, per_day: int, lead: int) -> tuple[Floats, Floats]:
    """How far below and above each forecast its 5% and 95% quantiles lie."""
    ratios = errors / (sizes + 1e-100)
    rate = _RATE / per_day / max(1.0, lead / per_day) ** 0.5
    below, above = (_tracked(sign * ratios, lead, rate) for sign in (-1, 1))
    return below * sizes, above * sizes


@kernel
def _recent_mean(values: Floats, rate: float, stride: int) -> Floats:
    """A mean of every `stride`-th value that forgets at `rate`, and is a plain mean at first."""
    out, counts = values.copy(), np.zeros(stride)
    for i in range(len(values)):
        before = out[i - stride] if i >= stride else np.nan
        if np.isnan(values[i]):
            out[i] = before
            continue
        counts[i % stride] += 1
        if not np.isnan(before):
            out[i] = before + max(rate, 1 / counts[i % stride]) * (values[i] - before)
    return out


@kernel
def _tracked(ratios: Floats, lead: int, rate: float) -> Floats:
    """A bound that widens after each miss and narrows otherwise, so that misses settle at 5%."""
    out = np.full(len(ratios), _START)
    for i in range(lead, len(ratios)):
        ratio, step = ratios[i - lead], 0.0
        if not np.isnan(ratio) and ratio != 0:
            step = rate * ((ratio > out[i - lead]) - TAIL)
        out[i] = out[i - 1] * np.exp(step)
    return out
