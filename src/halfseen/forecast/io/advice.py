"""A table of experts' forecasts: which columns are experts, and which give the order of time."""

from typing import NamedTuple

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.forecast.io.layout import Names, split_names, without_remarks
from halfseen.tables import Table, cells
from halfseen.tables.table import fold
from halfseen.tables.times import read_times

MAX_EXPERTS = 10_000
MAX_VALUE = 1e60
_SAMPLE_ROWS = 1000
_TIMES = ("time", "datetime", "timestamp", "date")
_LABELS = (*_TIMES, "t", "step", "row", "index", "id", "zone", "column1", "unnamed:0", "")
# Such a name may also be an expert's, as in `week` for last week's value, so its range decides.
_CALENDAR = {
    "year": (1900, 2200),
    "quarter": (1, 4),
    "month": (1, 12),
    "week": (0, 53),
    "day": (0, 366),
    "weekday": (0, 7),
    "hour": (0, 25),
    "period": (0, 300),
}
_DATE = r"\d{4}[-/.]\d\d?[-/.]\d|\d[-/.]\d\d?[-/.]\d{4}|\d[-/]\w+[-/]\d\d|^\d{4}-\d\d$"


class Advice(NamedTuple):
    """Arrays have a row for each row of the table, in its order."""

    names: list[str]
    forecasts: Floats
    actual: Floats
    steps: Ints  # each row's rank in time


def read_advice(
    data: Table, target: str, experts: Names, ignore: Names, time: Names, order: str | None
) -> Advice:
    target, names = data.require(target), list(dict.fromkeys(split_names(experts, data)))
    taken = {target, *names, *split_names(ignore, data)}
    others = [name for name in data.columns if name not in taken]
    numeric = {name: _is_expert(data, name) for name in others}
    labels = [name for name in others if not numeric[name]]
    times = split_names(time, data) or _time_columns(data, labels)
    if not names:
        names = [name for name in others if numeric[name] and name not in times]
        if left_out := [name for name in labels if name not in times]:
            note(f"Not taken as experts: {listing(left_out)}.")
    if target in names:
        raise InputError(f"{target!r} is the target, so it can't be an expert too.")
    if not 0 < len(names) <= MAX_EXPERTS or not len(data):
        raise InputError(
            f"{data.name} has {len(data):,} rows and {len(names):,} experts. It needs a row, and "
            f"from 1 to {MAX_EXPERTS:,} columns of forecasts beside the target."
        )
    if times:
        data = without_remarks(data, times[0], [target, *names])
    note(f"Rows are taken in the order of {listing(times) if times else 'the table'}.")
    values = np.array([data.numbers(name) for name in (target, *names)]).T
    if (huge := np.argwhere(np.abs(values) > MAX_VALUE)).size:
        raise InputError(f"{data.where(huge[0, 0])} has a value over {MAX_VALUE:g}. Correct it.")
    try:
        return Advice(names, values[:, 1:], values[:, 0], _steps(data, times, order))
    except InputError as error:
        way_out = f" To keep the table's order instead, --ignore {listing(times)}." * (not time)
        raise InputError(f"{error}{way_out}") from None


def _is_expert(data: Table, name: str) -> bool:
    """Whether a column is no label and mostly numbers, so that a typo drops no expert."""
    if fold(name) in _LABELS or name not in data.variables:
        return False
    values = data.frame[name]
    if not values.dtype.is_numeric():
        text = data.text(name).drop_nulls().head(_SAMPLE_ROWS)
        values = cells.parse_numbers(text, comma_is_decimal=False)[0]
        if values.null_count() and 2 * values.count() < (~cells.is_missing(text)).sum():
            return False
    ends = _CALENDAR.get(fold(name))
    return not (ends and (values.is_between(*ends) & (values % 1 == 0)).all())


def _time_columns(data: Table, labels: list[str]) -> list[str]:
    """The column with a usual name for times, or else the only one whose dates differ."""
    found = [name for name in map(data.find, _TIMES) if name and name in labels]
    if len(found) > 1 and fold(found[-1]) == "date" and not _has_dates(data, found[0]):
        return [found[-1], found[0]]
    if found:
        return found[:1]
    dated = [name for name in labels if _has_dates(data, name) and data.frame[name].n_unique() > 1]
    return dated if len(dated) == 1 else []


def _has_dates(data: Table, name: str) -> bool:
    if data.frame[name].dtype.is_nested():
        return False
    text = data.text(name).drop_nulls().head(_SAMPLE_ROWS)
    return bool(2 * text.str.contains(_DATE).sum() > len(text))


def _steps(data: Table, names: list[str], order: str | None) -> Ints:
    if not names:
        return np.arange(len(data))
    if _has_dates(data, names[0]) or data.numbers_or_none(names[0]) is None:
        has_clock = len(names) > 1 and data.numbers_or_none(names[1]) is None
        times = read_times(data, names[0], names[1] if has_clock else None, order)
        keys = [times.clock.astype(float) - np.nan_to_num(times.offset)]
        keys += [data.numbers(name) for name in names[1 + has_clock :]]
    else:
        keys = [data.numbers(name) for name in names]
    if (blank := np.isnan(keys).any(axis=0)).any():
        raise InputError(f"{data.where(int(blank.argmax()))} has no time.")
    return np.asarray(pl.DataFrame(keys).to_struct().rank("dense").to_numpy(), np.intp)
