"""Quantiles: a forecast of the error's size, times multiples that are tracked online."""

from collections.abc import Sequence

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel
from halfseen.forecast.series.zone import Zone

# The tails that are tracked on each side, each with its first bound in mean absolute errors:
# halfway between those of a normal and a Laplace law. Other quantiles lie between them.
_TAILS = {0.3: 0.58, 0.15: 1.25, 0.05: 2.2, 0.01: 3.5}
_ANCHOR = list(_TAILS).index(0.05)  # the others give way to it where they would cross
_RATE = 0.06  # how fast, per day, the log of a bound answers to misses
_PERSISTENCE = 0.85  # how much of a residual is still there a day later
_MOST_SPEED_UP = 3  # of that rate, where a day has many readings to judge by
# The memories of the means of errors: of all, of those at one time of day, and of the latest.
_LONG_DAYS = 30
_SLOT_DAYS = 15
_RECENT_DAYS = 4
_SHARES = (0.37, 0.3, 0.33)  # of a size: fixed, as recent errors, and as the experts disagree
_MOST_DISCORD = 6
_STEADYING_DAYS = 10  # of the whole day's errors, which steady those of one time of day
_KEPT_DAYS = 3  # what the errors made with observed weather count for, once forecasts stand in
_WIDER_ON_HOLIDAYS = 0.4


def error_sizes(zone: Zone, origin: int, errors: Floats, spread: Floats, drift: Floats) -> Floats:
    """The expected size of each error from `origin` on.

    `spread` is the experts' disagreement, and `drift` the error of one that uses no recent load.
    """
    timing, per_day = zone.timing, zone.timing.axis.per_day
    rows = np.arange(origin, origin + len(errors))
    latest = (timing.latest[rows] - origin).clip(-1)
    misses = [w.first_miss - origin for w in zone.inputs.values() if w.first_miss is not None]
    restart = max(min(misses, default=0), 0)

    def so_far(values: Floats, days: int) -> Floats:
        means = _recent_mean(values, days * per_day, 1, restart, _KEPT_DAYS * per_day)
        return np.take(np.append(means, np.nan), latest)

    sizes = np.abs(errors)
    # Until an error is known, those of repeating the latest day stand in.
    before = np.arange(max(timing.latest[origin], 0) + 1)
    repeated = np.abs(zone.load[before] - zone.lag_columns(zone.carried, before)["lag_day"])
    usual = np.nan_to_num(so_far(sizes, _LONG_DAYS), nan=float(np.nanmean(repeated)))
    hourly = _recent_mean(sizes, max(per_day // 24, 1), 1, 0, 0)
    by_slot = np.append(_recent_mean(hourly, _SLOT_DAYS, per_day, restart, _KEPT_DAYS), np.nan)
    same_slot = by_slot[(timing.days_before(rows, timing.lag_days[rows]) - origin).clip(-1)]
    learnt = rows - origin - np.where(latest >= restart, restart, 0)
    trust = learnt / (learnt + _STEADYING_DAYS * per_day)
    shape = usual * np.nan_to_num(same_slot / (usual + 1e-100), nan=1).clip(0.01) ** trust
    recent = np.nan_to_num(so_far(sizes, _RECENT_DAYS) / (usual + 1e-100), nan=1)
    spread = _recent_mean(spread, max(per_day // 8, 1), 1, 0, 0)
    discord = spread / (_recent_mean(spread, _SLOT_DAYS, per_day, 0, 0) + 1e-100)
    unusual = np.maximum(zone.calendar["holiday"][rows], zone.calendar["year_end_work"][rows])
    size = shape * (_SHARES[0] + _SHARES[1] * recent + _SHARES[2] * discord.clip(0, _MOST_DISCORD))
    size *= 1 + _WIDER_ON_HOLIDAYS * unusual

    # As the last load recedes, the error grows to that of a model that uses none.
    ceiling = np.fmax(so_far(np.abs(drift), _LONG_DAYS), 1.2 * usual) / (usual + 1e-100)
    forgotten = 1 - _PERSISTENCE ** zone.stale_days(origin)
    return np.asarray(size * np.sqrt(1 + (ceiling**2 - 1) * forgotten))


def error_multiples(ratios: Floats, latest: Ints, per_day: int, levels: Sequence[float]) -> Floats:
    """(level, time): the quantiles of each error over its expected size. They never cross.

    `latest` is the newest of the ratios that each position may learn from.
    """
    days_ahead = max(1.0, float(np.median(np.arange(len(latest)) - latest)) / per_day)
    rate = _RATE * min(per_day**0.5, _MOST_SPEED_UP) / per_day / days_ahead**0.5
    odds = np.log([(1 - tail) / tail for tail in (0.5, *_TAILS)])
    sides = {}
    for sign in (-1, 1):
        bounds = np.array([_tracked(sign * ratios, latest, rate, *t) for t in _TAILS.items()])
        inner = np.minimum.accumulate(bounds[_ANCHOR::-1])[:0:-1]
        sides[sign] = np.vstack([0 * latest, inner, np.maximum.accumulate(bounds[_ANCHOR:])])
    out = np.empty((len(levels), len(ratios)))
    for row, level in zip(out, levels, strict=True):
        sign, own = (-1 if level < 0.5 else 1), abs(np.log(level / (1 - level)))
        above = int(np.clip(np.searchsorted(odds, own), 1, len(_TAILS)))
        low, high = sides[sign][above - 1 : above + 1]
        row[:] = sign * (low + (high - low) * (own - odds[above - 1]) / np.diff(odds)[above - 1])
    return out


@kernel
def _recent_mean(values: Floats, memory: int, stride: int, restart: int, kept: int) -> Floats:
    """A mean of every `stride`-th value, plain at first and then over about the last `memory`.

    At `restart`, all that came before counts for only `kept` values.
    """
    out, counts = values.copy(), np.zeros(stride)
    for i in range(len(values)):
        if i == restart:
            for slot in range(stride):
                counts[slot] = min(counts[slot], kept)
        before = out[i - stride] if i >= stride else np.nan
        if np.isnan(values[i]):
            out[i] = before
            continue
        counts[i % stride] += 1
        if not np.isnan(before):
            out[i] = before + (values[i] - before) / min(memory, counts[i % stride])
    return out


@kernel
def _tracked(ratios: Floats, latest: Ints, rate: float, tail: float, start: float) -> Floats:
    """A bound that widens after each miss and narrows otherwise, until misses settle at `tail`."""
    out, bound, done = np.empty(len(ratios)), start, 0
    wider, narrower = np.exp(rate * (1 - tail)), np.exp(-rate * tail)
    for i in range(len(ratios)):
        while done <= latest[i]:
            if not np.isnan(ratios[done]) and ratios[done] != 0:
                bound *= wider if ratios[done] > out[done] else narrower
            done += 1
        # A long bias would drive a bound towards zero, from where it could not come back.
        out[i] = bound = max(bound, start / 5)
    return out
