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
_SLACK = 0.75  # times the range of the usual moves, by which a move may lie outside it
_FADED = 0.4  # of its first departure, under which a glitch is over
# Where moves can't be compared, a steady load is doubted under this share of its recent low.
_FLOOR = 0.68
_SWITCHED_FLOOR = 1 / 3
_BOUND, _AFTER_A_GAP, _SWITCHED, _EXPORTING = range(4)  # how free the load is to have moved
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
    onset = 0.0  # the departure with which the current run of abrupt readings began
    for at in range(size):
        if at % per_day == 0 and at and _close_day(raw, good, at, per_day, days[:, closed]):
            closed += 1
            low, high, step = _recent(days, closed)
        scales[at] = scale
        if np.isnan(readings[at]):
            continue
        raw[at], before, last_read = readings[at] / scale, last_read, at
        negatives = negatives + 1 if raw[at] < 0 and raw[at] != raw[before] else 0
        if negatives >= _EXPORT_READINGS:
            exports_until = at + 365 * per_day
        if closed >= FIRST_DAYS:
            freedom = _BOUND
            if at <= exports_until:
                freedom = _EXPORTING
            elif settings[at] != settings[before] and first_bad < 0:
                freedom = _SWITCHED
            elif at - before > _GAP_DAYS * per_day:
                freedom = _AFTER_A_GAP
            # A glitch that has not stepped back goes on, unless it has all but faded.
            step_back = (raw[before] - raw[at]) * np.sign(onset)
            lasting = onset if first_bad >= 0 and step_back < abs(onset) / 3 else 0.0
            past = (raw, good, at, last_good, per_day, low, high, step, freedom)
            departure = _departure(raw[at], lasting, *past)
            if departure:
                if first_bad < 0:
                    first_bad, onset = at, departure
                if scale != scale_before and not _departure(
                    readings[at] / scale_before, 0.0, *past
                ):
                    scale = scale_before  # the last jump was a long outage, and it is over
                else:
                    factor = _new_level(raw, good, first_bad, at, per_day)
                    if np.isnan(factor):
                        abrupt[at] = True
                        continue
                    if factor != 1:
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
def _departure(
    value: float,
    lasting: float,
    raw: Floats,
    good: Floats,
    at: int,
    last_good: int,
    per_day: int,
    low: float,
    high: float,
    step: float,
    freedom: int,
) -> float:
    """How far an abrupt value lies from the expected one, or 0 if it is not abrupt."""
    move, size = value - good[last_good], max(high - low, abs(low), abs(high))
    reach = size * (_FREE_REACH if freedom in (_EXPORTING, _SWITCHED) else _REACH)
    if not size or freedom == _EXPORTING:
        return move if size and not low - reach <= value <= high + reach else 0.0
    floor = low * (_SWITCHED_FLOOR if freedom == _SWITCHED else _FLOOR)
    is_far = not low - reach <= value <= high + reach or (low > _OUTAGE * high and value < floor)
    least, most, total, moves, has_weekday = np.inf, -np.inf, 0.0, 0, False
    for back in range(per_day, min(_WINDOW_DAYS * per_day, last_good) + 1, per_day):
        usual = good[at - back] - good[last_good - back]
        if not np.isnan(usual):
            least, most, total, moves = (
                min(least, usual),
                max(most, usual),
                total + usual,
                moves + 1,
            )
            has_weekday |= back % (7 * per_day) == 0
    if freedom != _BOUND or moves < _FEWEST_MOVES or not has_weekday:
        return move if is_far else 0.0
    departure: float = move - total / moves
    share = _LEAST_MOVE if per_day >= 12 else _LEAST_SLOW_MOVE
    margin = max(_SLACK * (most - least), step, share * abs(good[last_good]))
    is_usual = least - margin <= move <= most + margin
    if is_usual and not (lasting and departure / lasting > _FADED):
        return 0.0
    if _is_a_return(value, good, at, last_good, per_day, abs(departure) / 3):
        return 0.0
    # What also happened on the last two days, or in the last two weeks, is a habit.
    for back in (per_day, 7 * per_day):
        if at - last_good <= back and last_good >= 2 * back:
            once = raw[at - back] - raw[last_good - back]
            twice = raw[at - 2 * back] - raw[last_good - 2 * back]
            near = abs(departure) / 4
            if abs(once - move) <= near and abs(twice - move) <= near:
                return 0.0
    return departure


@routine
def _is_a_return(
    value: float, good: Floats, at: int, last_good: int, per_day: int, near: float
) -> bool:
    """Whether the odd one is the last reading, which was let through, and not this one."""
    is_ordinary = False
    for back in range(per_day, min(_WINDOW_DAYS * per_day, last_good) + 1, per_day):
        if abs(good[last_good] - good[last_good - back]) <= near:
            return False
        is_ordinary |= abs(value - good[at - back]) <= near
    return is_ordinary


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
