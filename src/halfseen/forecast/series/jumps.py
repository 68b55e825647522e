"""Abrupt moves of a load: a glitch until it has lasted a day, and then a new level.

A reading is compared with the last good one. The move between them is abrupt if it is unlike the
moves between the same two times on recent days.
"""

import numpy as np

from halfseen.core.arrays import Floats, Mask
from halfseen.core.compiled import kernel, routine

FIRST_DAYS = 8  # of a zone's readings, which are taken as they are and show a whole week's moves
LASTING_DAYS = 7  # after which anything is a zone's new habit
_WINDOW_DAYS = 21
_FEWEST_MOVES = 5  # on recent days, to judge one by
_LEAST_MOVE = 0.15  # as a share of the load: anything smaller is left to the models
_LEAST_SLOW_MOVE = 0.25  # the same for readings many hours apart, which weather can move
_COMMON_STEP_DAYS = 4  # a step that so many recent days have had is the zone's habit
_REACH = 2.0  # how many times its size a load may lie outside the recent range
_FREE_REACH = 6.0  # the same where generation or a known cause leaves it free to move
_EXPORT_READINGS = 3  # negative and all different, in a row: generation, and no error code
_GAP_DAYS = 2  # without a reading, after which the load is free to have moved
_SAME_LEVEL = 0.1  # a level that is within this share of the old one has not jumped
_OUTAGE = 0.1  # of the usual load
_SAME_SHAPE = 0.35  # the largest mean gap, as a share, between a rescaled day and a usual one
_LOW, _HIGH, _STEP = range(3)  # the rows of the record of days


@kernel
def follow_level(readings: Floats, settings: Floats, per_day: int) -> tuple[Mask, Floats]:
    """Which readings are abrupt, and the factor by which the level has jumped at each position.

    `settings` changes wherever a known cause, such as a holiday, may move the load at once.
    """
    size = len(readings)
    abrupt, scales = np.zeros(size, np.bool_), np.ones(size)
    raw, good = np.full(size, np.nan), np.full(size, np.nan)  # both divided by the scale
    days, closed = np.zeros((3, size // per_day + 1)), 0
    low, high, step = np.inf, -np.inf, 0.0
    scale, scale_before = 1.0, 1.0
    last_read, last_good, first_bad, negatives, exports_until = -1, -1, -1, 0, -1
    for at in range(size):
        if at % per_day == 0 and at and _close_day(raw, good, at, per_day, days[:, closed]):
            closed += 1
            low, high, step = _recent(days, closed)
        scales[at] = scale
        if np.isnan(readings[at]):
            continue
        raw[at], waited, last_read = readings[at] / scale, at - last_read, at
        negatives = negatives + 1 if raw[at] < 0 and raw[at] != raw[at - 1] else 0
        if negatives >= _EXPORT_READINGS:
            exports_until = at + 365 * per_day
        if closed >= FIRST_DAYS:
            is_free = at <= exports_until or waited > _GAP_DAYS * per_day
            is_free, doubted = is_free or settings[at] != settings[last_good], first_bad >= 0
            judge = (raw, good, at, last_good, per_day, low, high, step, is_free, doubted)
            if _is_abrupt(raw[at], *judge):
                first_bad = first_bad if doubted else at
                if scale != scale_before and not _is_abrupt(readings[at] / scale_before, *judge):
                    scale = scale_before  # the last jump was a long outage, and it is over
                else:
                    factor = _new_level(raw, good, first_bad, at, per_day)
                    if np.isnan(factor):
                        abrupt[at] = True
                        continue
                    scale_before, scale = scale, scale * factor
                scales[at], raw[at] = scale, readings[at] / scale
                low, high = min(low, raw[at]), max(high, raw[at])
        good[at], last_good, first_bad = raw[at], at, -1
    return abrupt, scales


@routine
def _close_day(raw: Floats, good: Floats, end: int, per_day: int, out: Floats) -> bool:
    """Record the day's extremes and its largest step, if it had a good reading."""
    out[_LOW], out[_HIGH], out[_STEP] = np.inf, -np.inf, 0.0
    for at in range(end - per_day, end):
        if not np.isnan(good[at]):
            out[_LOW], out[_HIGH] = min(out[_LOW], good[at]), max(out[_HIGH], good[at])
        if at and abs(raw[at] - raw[at - 1]) > out[_STEP]:
            out[_STEP] = abs(raw[at] - raw[at - 1])
    return bool(out[_LOW] <= out[_HIGH])


@routine
def _recent(days: Floats, closed: int) -> tuple[float, float, float]:
    """The range of the recent days, and the largest step that several of them had."""
    first = max(closed - _WINDOW_DAYS, 0)
    low, high, step = np.inf, -np.inf, 0.0
    for day in range(first, closed):
        low, high = min(low, days[_LOW, day]), max(high, days[_HIGH, day])
        as_large = 0
        for other in range(first, closed):
            if days[_STEP, other] >= days[_STEP, day]:
                as_large += 1
        if as_large >= _COMMON_STEP_DAYS:
            step = max(step, days[_STEP, day])
    return low, high, step


@routine
def _is_abrupt(
    value: float,
    raw: Floats,
    good: Floats,
    at: int,
    last_good: int,
    per_day: int,
    low: float,
    high: float,
    step: float,
    is_free: bool,
    doubted: bool,
) -> bool:
    reach = (_FREE_REACH if is_free else _REACH) * max(high - low, abs(low), abs(high))
    if reach and not low - reach <= value <= high + reach:
        return True
    move = value - good[last_good]
    if is_free or not reach:
        return False
    least, most, moves, has_weekday = np.inf, -np.inf, 0, False
    for back in range(per_day, min(_WINDOW_DAYS * per_day, last_good) + 1, per_day):
        usual = good[at - back] - good[last_good - back]
        if not np.isnan(usual):
            least, most, moves = min(least, usual), max(most, usual), moves + 1
            has_weekday |= back % (7 * per_day) == 0
    if moves < _FEWEST_MOVES or not has_weekday:
        return doubted and not low / 2 <= value <= 2 * high
    # A glitch is only over once the load is well back, or its tail would pass for a new level.
    share = _LEAST_MOVE if per_day >= 12 else _LEAST_SLOW_MOVE
    slack = 0.25 if doubted else 0.75
    margin = max(slack * (most - least), step, share * abs(good[last_good]))
    if least - margin <= move <= most + margin:
        return False
    # What also happened on the last two days, or in the last two weeks, is a habit.
    for back in (per_day, 7 * per_day):
        if at - last_good <= back and last_good >= 2 * back:
            once = raw[at - back] - raw[last_good - back]
            twice = raw[at - 2 * back] - raw[last_good - 2 * back]
            if abs(once - move) <= abs(move) / 4 and abs(twice - move) <= abs(move) / 4:
                return False
    return True


@kernel
def _new_level(raw: Floats, good: Floats, first_bad: int, at: int, per_day: int) -> float:
    """The factor by which the last day's readings have moved; NaN while they may be a glitch."""
    if at - first_bad < per_day:
        return np.nan
    count, size, usual_size = 0, 0.0, 0.0
    pairs = np.empty((2, per_day + 1))
    for position in range(at - per_day, at + 1):
        # The same day of the week is the best likeness; failing that, the latest day will do.
        back = 7 * per_day
        if position < back or np.isnan(good[position - back]):
            back = per_day
            while position - back >= per_day and np.isnan(good[position - back]):
                back += per_day
        if position >= back and not np.isnan(raw[position] + good[position - back]):
            pairs[0, count], pairs[1, count] = raw[position], good[position - back]
            size, usual_size = size + abs(pairs[0, count]), usual_size + abs(pairs[1, count])
            count += 1
    days = (at - first_bad) // per_day
    if count < 2 or not size or not usual_size:
        return 1.0 if days >= LASTING_DAYS else np.nan
    factor, mean = size / usual_size, usual_size / count
    gap, variation = 0.0, 0.0
    for index in range(count):
        gap += abs(pairs[0, index] / factor - pairs[1, index])
        variation += abs(pairs[1, index] - mean)
    # Under a tenth, a day must keep its shape to be a change of units, and not a dead meter's hum.
    allowed = variation / 2 if factor < _OUTAGE else _SAME_SHAPE * usual_size
    if gap <= allowed:
        return factor if abs(factor - 1) > _SAME_LEVEL else 1.0
    is_moderate = _OUTAGE < factor < 1 / _OUTAGE
    if days >= LASTING_DAYS:
        return 1.0 if is_moderate else factor
    return 1.0 if is_moderate and days >= 2 else np.nan
