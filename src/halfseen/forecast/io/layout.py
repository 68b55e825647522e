"""Which columns hold what, and how the times are written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from halfseen.core.errors import InputError, listing
from halfseen.core.options import option
from halfseen.tables import Names, Table, cells
from halfseen.tables.times import are_dates
from halfseen.tables.zones import find_zone

MAX_COVARIATES = 50
MAX_STATIONS = 500
MAX_EXPERTS = 20
FORECAST = "_forecast"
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
    stations: Names = None
    experts: Names = None
    # Those that came from a table of weather. A later table of loads may hold them too.
    outside_stations: Sequence[str] = ()
    outside_covariates: Sequence[str] = ()

    def columns(self, table: Table) -> set[str]:
        """Those of a table's columns that this layout, once settled, reads."""
        inputs = [*(self.temperature or ()), *(self.covariates or ()), *(self.stations or ())]
        inputs += [*self.outside_stations, *self.outside_covariates]
        names = [self.zone, self.holiday, *(self.time or ()), *(self.target or ())]
        names += [*(self.experts or ()), *inputs, *(name + FORECAST for name in inputs)]
        return {found for name in names if name and (found := table.find(name, False))}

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
        stations, experts = table.named(self.stations), table.named(self.experts)
        if (temperature := table.named(self.temperature)) and stations:
            raise InputError(f"Give {option('temperature')} or {option('stations')}, not both.")
        if not (temperature or stations or self.outside_stations):
            usual = table.find("temperature") or forecast_column(table, "temperature")
            temperature = table.named(usual)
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
        if both := set(target) & {
            *time,
            zone,
            *temperature,
            holiday,
            *covariates,
            *stations,
            *experts,
        }:
            raise InputError(
                f"Column {listing(both)} is the load to forecast, so can't be an input."
            )
        for kind, names, most in (
            ("covariates", [*covariates, *self.outside_covariates], MAX_COVARIATES),
            ("stations", [*stations, *self.outside_stations], MAX_STATIONS),
            ("experts", experts, MAX_EXPERTS),
        ):
            if len(names) > most:
                raise InputError(f"There are over {most} {kind}. Name fewer.")
        return replace(
            self,
            time=time,
            zone=zone,
            target=list(dict.fromkeys(target)),
            temperature=temperature,
            holiday=holiday,
            timezone=timezone,
            stations=list(dict.fromkeys(stations)),
            experts=list(dict.fromkeys(experts)),
            covariates=list(dict.fromkeys(covariates)),
        )


def forecast_column(table: Table, name: str) -> str | None:
    """The column that stands in for another after the cut-off."""
    return table.find(name + FORECAST)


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
