"""Which columns hold what, and how the times are written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from halfseen.core.errors import InputError, listing
from halfseen.core.options import option
from halfseen.tables import Names, Table, as_table, cells
from halfseen.tables.times import are_dates
from halfseen.tables.zones import find_zone

__all__ = [
    "Layout",
    "Names",
    "date_columns",
    "default_time",
    "split_names",
    "table_with_index",
    "without_remarks",
]

MAX_COVARIATES = 50
_SAMPLE_ROWS = 200
_SUMMARY = r"(?i)^(grand )?(totals?|sum|summe|somme|average|mean|moyenne|min|max)\b\D*$"
_WORDS = r"^\D*$|^[^\d]{25}|^\p{L}+( \p{L}+)? ?: "


@dataclass(frozen=True)
class Layout:
    """The first table settles what is left open, so that later ones are read the same way."""

    time: Names = None
    zone: str | None = None
    target: Names = None
    temperature: Names = None
    holiday: str | None = None
    covariates: Names = None
    timezone: str | None = None
    date_order: str | None = None
    hour_ending: bool | None = None
    step: int | None = None  # seconds between readings
    categories: dict[str, list[str]] | None = None  # the values of each covariate that is text
    # Models of format 1 took "workday" for a holiday's name, and their effects rest on that.
    knows_ordinary_days: bool = False

    def settled(self, table: Table) -> "Layout":
        """With the columns that need no option filled in, and every name as the table spells it."""
        timezone = str(self.timezone) if self.timezone else None
        if timezone:
            find_zone(timezone)
        time = table.named(self.time) or default_time(table)
        if not (target := table.named(self.target) or table.named(table.find("load"))):
            raise table.lacks(
                f"no column 'load'. Name it with {option('target')}, or name several if each zone "
                "has its own."
            )
        zone = table.require(self.zone) if self.zone else table.find("zone")
        temperature = table.named(self.temperature) or table.named(table.find("temperature"))
        holiday = table.require(self.holiday) if self.holiday else table.find("holiday")
        covariates = table.named(self.covariates)
        if len(time) > 4:
            raise InputError(
                f"{option('time')} takes one column, or the date and the time of day. The date "
                "may be in three: year, month and day."
            )
        if zone and len(target) > 1:
            raise InputError(
                f"{table.name} has zones in the rows of {zone!r}, so {option('target')} takes "
                "one column."
            )
        if len(temperature) > 1 and len(temperature) != len(target):
            raise InputError(f"{option('temperature')} takes one column, or one for each load.")
        if both := set(target) & {*time, zone, *temperature, holiday, *covariates}:
            raise InputError(
                f"Column {listing(both)} is the load to forecast, so can't be an input."
            )
        if len(covariates) > MAX_COVARIATES:
            raise InputError(f"There are over {MAX_COVARIATES} covariates. Name fewer.")
        return replace(
            self,
            time=time,
            zone=zone,
            target=list(dict.fromkeys(target)),
            temperature=temperature,
            holiday=holiday,
            timezone=timezone,
            knows_ordinary_days=True,
            covariates=list(dict.fromkeys(covariates)),
        )


table_with_index = as_table


def split_names(names: Names, table: Table) -> list[str]:
    return table.named(names)


def without_remarks(table: Table, time: str, targets: Sequence[str]) -> Table:
    """Without totals, and without footers, units and repeated headers, which have no load."""
    if table.frame[time].dtype == pl.String:
        text = table.text(time).fill_null("")
        remark = text.str.contains(_WORDS).to_numpy(writable=True)
        rows = np.flatnonzero(remark)
        worded = table.take(rows)
        for target in targets if len(rows) else ():
            loads, _ = cells.parse_numbers(worded.text(target), comma_is_decimal=True)
            remark[rows] &= loads.is_null().to_numpy()
        remark[rows] |= text.gather(rows).str.contains(_SUMMARY).to_numpy()
        table = table.take(~remark) if remark.any() else table
    if not len(table):
        raise InputError(f"{table.name} has no rows with a time in column {time!r}.")
    return table


def date_columns(table: Table, names: Sequence[str]) -> list[str]:
    """Those of these columns that hold dates or times, and more than one."""

    def has_dates(name: str) -> bool:
        column = table.frame[name]
        if table.types.get(name, "time") != "time" or column.dtype.is_nested():
            return False
        if name in table.types or column.dtype in (pl.Date, pl.Datetime):
            return True
        sample = column.drop_nulls().head(_SAMPLE_ROWS).cast(pl.String, strict=False)
        return are_dates(sample, table.options.get("time_format"))

    return [name for name in names if has_dates(name) and table.frame[name].n_unique() > 1]


def default_time(table: Table) -> list[str]:
    """The column `time`, or the only one of dates, or `year`, `month` and `day`."""
    found = table.named(table.find("time")) or date_columns(table, table.columns)
    parts = table.named(filter(None, map(table.find, ("year", "month", "day"))))
    if len(found) != 1 and len(parts) != 3:
        raise table.lacks(f"no column 'time'. Name it with {option('time')}.")
    return found if len(found) == 1 else parts
