"""Which columns hold what, and how the times are written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from halfseen.core.errors import InputError, listing
from halfseen.tables import Table, as_table, cells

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
        _check_timezone(timezone)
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


def table_with_index(source: Any) -> Table:
    """A pandas index counts as columns if it holds times (`time`, if unnamed) or named labels."""
    if hasattr(source, "reset_index"):
        index, taken = source.index, getattr(source, "columns", ())
        names = ["time"] if hasattr(index, "tz") and not index.name else list(index.names)
        if index.dtype.kind not in "iuf" and all(name and name not in taken for name in names):
            source = source.rename_axis(names).reset_index()
    return as_table(source)


def split_names(names: Names, table: Table) -> list[str]:
    """Columns from a list, or from text with commas; a column's own name may hold commas too."""
    if not isinstance(names, str):
        return [table.require(str(name)) for name in (() if names is None else names)]
    columns, pieces = [], names.split(",") if names else []
    while pieces:
        ends = range(len(pieces), 0, -1)
        end = next((end for end in ends if table.find(",".join(pieces[:end]))), 1)
        columns.append(table.require(",".join(pieces[:end])))
        pieces = pieces[end:]
    return columns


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


def _check_timezone(name: str | None) -> None:
    try:
        pl.Series([0], dtype=pl.Datetime).dt.replace_time_zone(name)
    except pl.exceptions.PolarsError:
        raise InputError(
            f"{name!r} is not a time zone. Use a name such as Europe/Paris or America/Chicago."
        ) from None


def _default(table: Table, name: str, flag: str) -> list[str]:
    if column := table.find(name):
        return [column]
    raise InputError(
        f"{table.name} has no column {name!r}. Name it with {flag}. "
        f"The columns are {listing(table.columns)}."
    )
