"""A table of experts' forecasts: which columns are experts, and which give the order of time."""

from typing import NamedTuple

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note, warn
from halfseen.core.options import option
from halfseen.forecast.io.layout import date_columns, without_remarks
from halfseen.tables import Column, Names, Table, type_columns
from halfseen.tables.cells import fold
from halfseen.tables.times import read_times
from halfseen.tables.zones import DAY

MAX_EXPERTS = 10_000
MAX_VALUE = 1e60
_TIME_TITLES = ("time", "datetime", "timestamp", "date")
# Conventional titles for a row's place, coarsest first, with the highest number that each takes.
# The title may also be an expert's, as in `week` for last week's value, so the numbers decide.
_PLACES = {
    "year": 2200,
    "quarter": 4,
    "month": 12,
    "week": 53,
    "day": 366,
    "weekday": 7,
    "hour": 25,
    "period": 300,
    "t": np.inf,
    "step": np.inf,
    "zone": np.inf,
}


class Advice(NamedTuple):
    """Arrays have a row for each row of the table, in its order."""

    names: list[str]
    forecasts: Floats
    actual: Floats
    steps: Ints  # each row's rank in time
    days: Ints | None  # each row's date, if the times have dates
    rows: Ints  # as the user counts them


def read_advice(
    data: Table, target: str, experts: Names, ignore: Names, time: Names, order: str | None
) -> Advice:
    target, names = data.require(target), list(dict.fromkeys(data.named(experts)))
    taken = {target, *names, *data.named(ignore)}
    others = [name for name in data.columns if name not in taken]
    times = data.named(time) or _time_columns(data, others)
    if times:
        data = without_remarks(data, times[0], [target, *names])
    columns = type_columns(data, [name for name in others if name not in times])
    times = times or _newest_first(columns)
    if not names:
        names = [column.name for column in columns if _is_expert(data, column)]
        if left_out := [name for name in others if name not in {*names, *times}]:
            note(f"Not taken as experts: {listing(left_out)}.")
    if target in names:
        raise InputError(f"{target!r} is the target, so it can't be an expert too.")
    if not 0 < len(names) <= MAX_EXPERTS or not len(data):
        raise InputError(
            f"{data.name} has {len(data):,} rows and {len(names):,} experts. It needs a row, and "
            f"from 1 to {MAX_EXPERTS:,} columns of forecasts beside the target."
        )
    note(f"Rows are taken in the order of {listing(times) if times else 'the table'}.")
    values = np.array([data.numbers(name) for name in (target, *names)]).T
    if (huge := np.argwhere(np.abs(values) > MAX_VALUE)).size:
        raise InputError(f"{data.where(huge[0, 0])} has a value over {MAX_VALUE:g}. Correct it.")
    try:
        return Advice(names, values[:, 1:], values[:, 0], *_steps(data, times, order), data.rows)
    except InputError as error:
        way_out = "" if time else f" To keep the table's order, give {option('ignore', times)}."
        raise InputError(f"{error}{way_out}") from None


def _is_expert(data: Table, column: Column) -> bool:
    if column.name in data.types:
        return column.kind == "number"
    names_rows = column.is_label or column.name == data.counter
    return column.kind == "number" and not names_rows and not _gives_place(column)


def _gives_place(column: Column) -> bool:
    highest = _PLACES.get(fold(column.name))
    if highest is None or column.kind != "number":
        return False
    values = np.asarray(column.values)[~column.gaps]
    return bool(
        highest == np.inf or np.all((values >= 0) & (values <= highest) & (values % 1 == 0))
    )


def _time_columns(data: Table, names: list[str]) -> list[str]:
    """The columns with conventional titles for times, or else the only one of dates."""
    dated = date_columns(data, names)
    titled = [name for name in map(data.find, _TIME_TITLES) if name and name in names]
    if len(titled) > 1 and titled[-1] in dated and titled[0] not in dated:
        return [titled[-1], titled[0]]  # a date, and a time of day
    if not titled and len(dated) > 1:
        warn(f"{listing(dated)} all hold dates. To order the rows by one, give {option('time')}.")
        return []
    # A date beside `hour` or `period` is only part of the time.
    first = titled[:1] or dated
    hours = [name for name in map(data.find, ("hour", "period")) if name and name in names]
    if first and hours and all(map(_gives_place, type_columns(data, hours[:1]))):
        return first + hours[:1]
    return first


def _newest_first(columns: list[Column]) -> list[str]:
    """Columns such as `year` and `month`, if they show that the table runs backwards."""
    places = {fold(column.name): column for column in columns if _gives_place(column)}
    found = [places[title] for title in _PLACES if title in places and title != "zone"]
    ranks = pl.DataFrame([column.values for column in found]).to_struct().rank() if found else None
    runs_back = ranks is not None and len(ranks) > 1 and (ranks.diff() < 0).all()
    return [column.name for column in found] if runs_back else []


def _steps(data: Table, names: list[str], order: str | None) -> tuple[Ints, Ints | None]:
    days = None
    if not names:
        return np.arange(len(data)), days
    if date_columns(data, names[:1]) or data.numbers_or_none(names[0]) is None:
        has_clock = len(names) > 1 and data.numbers_or_none(names[1]) is None
        times = read_times(data, names[0], names[1] if has_clock else None, order)
        # 24:00 ends the day before.
        keys, days = [times.seconds], (times.clock - (1 if times.has_24 else 0)) // DAY
        keys += [data.numbers(name) for name in names[1 + has_clock :]]
    else:
        keys = [data.numbers(name) for name in names]
    if (blank := np.isnan(keys).any(axis=0)).any():
        raise InputError(f"{data.where(int(blank.argmax()))} has no time.")
    return np.asarray(pl.DataFrame(keys).to_struct().rank("dense").to_numpy(), np.intp), days
