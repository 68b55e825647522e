"""A table with a row for each day and its hours as columns, to one with a row for each reading."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import polars as pl

from halfseen.core.arrays import Mask
from halfseen.core.notes import note, warn
from halfseen.core.options import option
from halfseen.tables import Table

HOUR = "hour"
# h1, HE 02X, 13:30, 00:00-01:00, or a workbook's time of day.
_TITLE = re.compile(
    r"(?i)(?:1899-\S+ |1900-\S+ )?(\D*?)[ _]?(\d\d?:\d\d|\d{1,3}[x*]?)(?::00)?(?: ?- ?[\d:]+|h)?"
)
_PER_DAY = (24, 48, 96, 144, 288)


def hours_as_rows(table: Table) -> Table | None:
    """The table with the columns `hour` and `load`, or None if its columns are not a day's hours.

    Where there are several sets of hours, such as h1 to h24 and t1 to t24, each is named by its
    letters.
    """
    runs: dict[str, dict[str, str]] = defaultdict(dict)
    for title in table.columns:
        if match := _TITLE.fullmatch(title):
            runs[match[1] or "load"][match[2]] = title
    # A day on which the clocks go back has one more hour.
    usual = {size + extra: size for size in _PER_DAY for extra in (0, size // 24)}
    runs = {name: run for name, run in runs.items() if len(run) in usual}
    if len({len(run) for run in runs.values()}) != 1 or table.find(HOUR):
        return None
    titles = {name if len(runs) > 1 else "load": list(run.values()) for name, run in runs.items()}
    hours, first = list(next(iter(runs.values()))), next(iter(titles.values()))
    if re.fullmatch("0?0:00", hours[-1]):
        hours[-1] = "24:00"
    values = {name: np.column_stack([*map(table.numbers, run)]) for name, run in titles.items()}
    days = table.frame.drop(title for run in titles.values() for title in run)
    day = np.repeat(np.arange(len(table)), len(hours))
    frame = days.select(pl.all().gather(day)).with_columns(
        pl.Series(HOUR, hours * len(table)),
        *(pl.Series(name, cells.ravel()) for name, cells in values.items()),
    )
    (note if ":" in hours[0] else warn)(
        f"{table.name}: read {first[0]!r} to {first[-1]!r} as the hours of each row's day. If they "
        f"are zones, name them with {option('target')}."
    )
    absent = _hours_that_never_were(hours, np.isnan(next(iter(values.values()))), usual[len(hours)])
    return replace(table, frame=frame, rows=table.rows[day]).take(~absent.ravel())


def _hours_that_never_were(hours: list[str], blank: Mask, per_day: int) -> Mask:
    """The blank 25th hour of most days, and the 24th of a past day that has all the others."""
    marked = np.array([hour[-1] in "xX*" for hour in hours])
    extra = marked if marked.any() else np.arange(len(hours)) >= per_day
    absent, last_hour = blank & extra, per_day - per_day // 24
    is_short = np.asarray(blank[:, last_hour:].all(axis=1) & ~blank[:, :last_hour].any(axis=1))
    is_short[np.flatnonzero(~blank.all(axis=1))[-1:]] = False  # today's is still to come
    absent[is_short, last_hour:] = True
    return absent
