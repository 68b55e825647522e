"""Which columns hold what, and how the times are written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from halfseen.core.errors import InputError, listing
from halfseen.tables import Table, as_table, cells
from halfseen.tables.zones import find_zone

Names = str | Sequence[str] | None

MAX_COVARIATES = 50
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
        """With the columns that need no flag filled in, and every name as the table spells it."""
        timezone = str(self.timezone) if self.timezone else None
        if timezone:
            find_zone(timezone)
        time = split_names(self.time, table) or _default(table, "time", "--time COLUMN")
        hint = "--target COLUMN, or --target A,B,C if each zone has its own"
        target = split_names(self.target, table) or _default(table, "load", hint)
        zone = table.require(self.zone) if self.zone else table.find("zone")
        found = table.find("temperature")
        temperature = split_names(self.temperature, table) or ([found] if found else [])
        holiday = table.require(self.holiday) if self.holiday else table.find("holiday")
        covariates = split_names(self.covariates, table)
        if len(time) > 2:
            raise InputError("--time takes one column, or two: the date and the time of day.")
        if zone and len(target) > 1:
            raise InputError(
                f"{table.name} has zones in the rows of {zone!r}, so --target takes one column."
            )
        if len(temperature) > 1 and len(temperature) != len(target):
            raise InputError("--temperature takes one column, or one for each column of --target.")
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


def _default(table: Table, name: str, flag: str) -> list[str]:
    if column := table.find(name):
        return [column]
    raise InputError(
        f"{table.name} has no column {name!r}. Name it with {flag}. "
        f"The columns are {listing(table.columns)}."
    )
