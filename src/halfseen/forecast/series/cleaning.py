"""Readings that can't be loads. Each is judged by those before it, never by later ones."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from halfseen.core.arrays import Floats, Mask
from halfseen.core.compiled import kernel
from halfseen.forecast.series.axis import Axis
from halfseen.forecast.series.calendar import public_holidays
from halfseen.forecast.series.filters import smoothed
from halfseen.forecast.series.jumps import FIRST_DAYS, LASTING_DAYS, follow_level
from halfseen.forecast.series.panel import Panel

_WINDOW_DAYS = 15
_STUCK_ODDS = 10_000  # against so many equal readings in a row, for a meter to count as stuck
_REPEAT_CHANCE = 0.003  # at least, where the load may be flat: it then takes three equal readings
_RAMP = 0.02  # the share of days on which the load hardly moves, at a time when it ramps
_REPEAT_MEMORY_DAYS = 30
_SELDOM = 0.3  # the share of steps at which a cause may move, and still count as a switch
_SHAPE_DAYS = 5  # whose median shape fills the steps between coarse readings
_WILD = 100  # times the usual range: what counts as a spike before a zone has any past


class Cleaned(NamedTuple):
    actual: Floats  # without false zeros
    load: Floats  # without any bad reading, and divided by `scale`
    scale: Floats
    repairs: dict[str, Mask]  # by what was done


def cleaned_zones(panel: Panel, country: str | None) -> list[Cleaned]:
    public = np.isin(panel.axis.day, public_holidays(country, panel.axis)).astype(float)
    causes = [*panel.covariates.values(), *([] if panel.holiday is None else [panel.holiday])]
    return [
        cleaned(readings, panel.axis, [public, *(values[z] for values in causes)])
        for z, readings in enumerate(panel.load)
    ]


def sound_loads(zones: list[Cleaned], stop: int) -> Floats:
    """(zone, time): the readings before a position, in their own units, without the bad ones."""
    actual = np.array([zone.actual[:stop] for zone in zones])
    is_sound = ~np.isnan([zone.load[:stop] for zone in zones]) | (actual == 0)
    return np.where(is_sound, actual, np.nan)


def cleaned(readings: Floats, axis: Axis, causes: Iterable[Floats] = ()) -> Cleaned:
    """`causes` are the holidays and covariates: a load may jump when one that seldom moves does."""
    per_day = axis.per_day
    zeros = false_zeros(readings, axis)
    actual = np.where(zeros, np.nan, readings)
    stuck, wild = _stuck(actual, per_day), _wild_at_first(actual, per_day)
    shut = _shut_down(readings, per_day)
    usable = np.where(stuck | wild | shut, np.nan, actual)
    abrupt, scale = follow_level(usable, _settings(causes, len(axis), per_day), per_day)
    load = _between_coarse_readings(np.where(abrupt, np.nan, usable) / scale, readings, per_day)
    scale = np.where(shut, 0, scale)
    repairs = {
        "Zeros among large loads, taken as missing": zeros,
        "Repeats of a stuck meter, not learnt from": stuck,
        "Outages and spikes far from recent loads, not learnt from": abrupt | wild,
        "Jumps to a new level, followed": np.diff(scale, prepend=1) != 0,
    }
    return Cleaned(actual, load, scale, repairs)


def _settings(causes: Iterable[Floats], size: int, per_day: int) -> Floats:
    """A number for each position, which changes whenever a cause that moves in steps does."""
    moves = np.zeros(size, bool)
    for values in causes:
        moved = np.diff(np.nan_to_num(smoothed(values, 0.0, 1)), prepend=0) != 0
        if moved[: 2 * FIRST_DAYS * per_day].mean() < _SELDOM:
            moves |= moved
    return np.cumsum(moves, dtype=float)


def false_zeros(load: Floats, axis: Axis) -> Mask:
    """Zeros among large loads, unless they come back every week or have lasted for one."""
    if not (zero := np.asarray(load == 0)).any():
        return zero
    others = np.where(zero, np.nan, load)
    lows, highs = _recent_extremes(others, axis)
    large = np.median(lows, axis=1) > 0.1 * np.abs(np.median(highs, axis=1))
    week, at = 7 * axis.per_day, np.arange(len(load))
    weekly = np.zeros(len(load), bool)
    weekly[2 * week :] = zero[week:-week] & zero[: -2 * week]
    lasting = _zeros_in_a_row(load) > LASTING_DAYS * axis.per_day
    # What a zone does from its first days on is its nature.
    first = np.flatnonzero(~np.isnan(load))[:week]
    native = zero[first].mean() > 0.25 and at < first[0] + 2 * week
    return np.asarray(zero & large[axis.day - axis.day[0]] & ~(weekly | lasting | native))


def _zeros_in_a_row(load: Floats) -> Floats:
    """At each position, the zeros since the last other reading."""
    count = np.cumsum(load == 0)
    is_other = (load != 0) & ~np.isnan(load)
    return np.asarray(count - np.maximum.accumulate(np.where(is_other, count, 0)))


def _shut_down(load: Floats, per_day: int) -> Mask:
    """Where a zone that had loads has read zero for over a week."""
    has_run = np.logical_or.accumulate(np.abs(load) > 0)
    return np.asarray(has_run & (_zeros_in_a_row(load) > LASTING_DAYS * per_day))


def _wild_at_first(load: Floats, per_day: int) -> Mask:
    """The first week has no past to judge it by, and no forecast reaches that far back."""
    wild = np.zeros(len(load), bool)
    first = np.flatnonzero(~np.isnan(load))[: FIRST_DAYS * per_day]
    if len(first) and (usual := np.quantile(np.abs(load[first]), 0.8, method="lower")):
        wild[first] = np.abs(load[first]) > _WILD * usual
    return wild


@kernel
def _stuck(load: Floats, per_day: int) -> Mask:
    """Runs of one value that chance can't explain, given how often the zone repeats itself."""
    out = np.zeros(len(load), np.bool_)
    repeating, creeping = np.zeros(per_day), np.zeros(per_day)  # chances, by time of day
    repeating_overall, usual_step = 0.0, 0.0
    before, odds, repeats, count = np.nan, 1.0, 0, 0
    for at in range(len(load)):
        if np.isnan(load[at]):
            continue
        slot, step = at % per_day, abs(load[at] - before) if count else 0.0
        is_repeat = load[at] == before and before != 0
        if is_repeat:
            # Where the load always climbs or falls, the first repeat is already too many.
            is_ramp = creeping[slot] < _RAMP and per_day > 1
            anywhere = repeating_overall**2 if is_ramp else max(repeating_overall, _REPEAT_CHANCE)
            chance = max(repeating[slot], anywhere)
            odds, repeats = odds / max(chance, 0.5 / _STUCK_ODDS), repeats + 1
        else:
            before, odds, repeats = load[at], 1.0, 0
        count += 1
        if count > FIRST_DAYS * per_day and odds > _STUCK_ODDS:
            out[at] = repeats <= LASTING_DAYS * per_day
            if out[at]:
                continue
        days = min(max(count / per_day, 1.0), _REPEAT_MEMORY_DAYS)
        readings = min(count, _REPEAT_MEMORY_DAYS * per_day)
        repeating[slot] += ((1.0 if is_repeat else 0.0) - repeating[slot]) / days
        creeping[slot] += ((1.0 if step <= usual_step / 2 else 0.0) - creeping[slot]) / days
        repeating_overall += ((1.0 if is_repeat else 0.0) - repeating_overall) / readings
        usual_step += (step - usual_step) / readings
    return out


def _between_coarse_readings(load: Floats, readings: Floats, per_day: int) -> Floats:
    """Where readings come at a longer interval than the axis's, the steps between are filled.

    Each goes on from the last reading as the days before did, so that no later reading is used.
    """
    read = np.flatnonzero(~np.isnan(readings))
    gaps = np.diff(read, prepend=read[:1])
    if len(read) < 4 or gaps.max() == 1:
        return load
    is_coarse = (gaps > 1) & (gaps == np.roll(gaps, 1)) & (gaps == np.roll(gaps, 2))
    is_coarse &= per_day % gaps.clip(1) == 0
    at = np.flatnonzero(np.isnan(readings))
    last = np.searchsorted(read, at) - 1
    between = (last >= 0) & is_coarse[last] & (at - read[last] < gaps[last])
    at, source = at[between], read[last[between]]
    good = np.flatnonzero(~np.isnan(load))
    if not len(at) or not len(good):
        return load
    back = per_day * np.minimum(np.arange(1, _SHAPE_DAYS + 1)[:, None], source // per_day)
    changes = np.interp(at - back, good, load[good]) - np.interp(source - back, good, load[good])
    change = np.median(changes, axis=0)
    out = load.copy()
    out[at] = load[source] + change
    return out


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
        padded = np.append(np.full(_WINDOW_DAYS, np.median(values[:FIRST_DAYS])), values)
        return np.asarray(sliding_window_view(padded, _WINDOW_DAYS)[before])

    return windows(lows[read]), windows(highs[read])
