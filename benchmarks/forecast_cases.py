"""The real series on which forecasts issued at 08:00 are measured. Needs only polars and NumPy."""

from datetime import date, timedelta
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

ISSUE_HOUR = 8
QUANTILES = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
SAMPLED_DAYS = 30
STATIONS = [f"station_{number}" for number in range(1, 12)]
GEFCOM_YEAR = date(2007, 7, 1), date(2008, 6, 29)


class Case(NamedTuple):
    name: str
    table: pl.DataFrame  # as halfseen is given it
    first: date
    last: date
    options: dict
    total: str | None = None  # the zone that is scored, if there are several
    every_day: bool = False  # whether Chronos-2 forecasts every day, or a sample

    @property
    def days(self):
        return [self.first + timedelta(n) for n in range((self.last - self.first).days + 1)]

    def series(self):
        """The scored zone on a regular grid, with its local clock in `local`."""
        rows = self.table.filter(zone=self.total) if self.total else self.table
        step = rows["time"].diff().min()
        grid = pl.datetime_range(rows["time"][0], rows["time"][-1], step, eager=True)
        rows = grid.to_frame("time").join(rows, on="time", how="left", maintain_order="left")
        local = pl.col("time")
        if zone := self.options.get("timezone"):
            local = local.dt.convert_time_zone(zone)
        rows = rows.with_columns(local=local.dt.replace_time_zone(None))
        if rows["load"].min() >= 0:  # Britain writes a missing reading as zero
            rows = rows.with_columns(pl.col("load").replace(0, None))
        return rows.with_columns(pl.col("load").cast(float), day=pl.col("local").dt.date())

    def inputs(self):
        """Each weather column that a rival gets, as (observed, as forecast)."""
        names = ["temperature", *self.options.get("covariates", [])]
        columns = self.table.columns
        return [
            (name, f"{name}_forecast" if f"{name}_forecast" in columns else name)
            for name in names
            if name in columns
        ]

    def sampled_days(self):
        read = set(self.series().drop_nulls("load")["day"])
        days = [day for day in self.days if day in read]
        if self.every_day:
            return days
        return [days[i] for i in np.linspace(0, len(days) - 1, SAMPLED_DAYS).round().astype(int)]


def read(data, path):
    options = {"null_values": "NA", "try_parse_dates": True, "infer_schema_length": None}
    return pl.read_csv(data / "load" / path, **options)


def ieee(data):
    table = read(data, "ieee_city_hourly/load.csv.gz")
    return Case("ieee", table, date(2020, 9, 20), date(2021, 1, 17), {}, every_day=True)


def grid(data, folder, total, first, last, timezone=None):
    table = read(data, f"{folder}/load.csv.gz").filter(pl.col("time").dt.date() <= last)
    options = {"total": total} | ({"timezone": timezone} if timezone else {})
    return Case(folder, table, first, last - timedelta(1), options, total)


@cache
def gefcom_table(data):
    """A row an hour, with a column for each of the 20 zones and 11 stations."""

    def long(file, key, prefix):
        days = pl.read_csv(data / "load/gefcom2012" / file, infer_schema=False)
        days = days.with_columns(pl.col("year", "month", "day").cast(int))
        hours = days.unpivot(index=[key, "year", "month", "day"]).select(
            time=pl.datetime("year", "month", "day", pl.col("variable").str.slice(1).cast(int) - 1),
            name=pl.lit(prefix) + pl.col(key),
            value=pl.col("value").str.replace_all(",", "").cast(float),
        )
        return hours.pivot("name", index="time", values="value")

    zones = long("load_history.csv.gz", "zone_id", "zone_")
    both = zones.join(long("temperature_history.csv.gz", "station_id", "station_"), on="time")
    return both.filter(pl.col("time").dt.date() <= GEFCOM_YEAR[1]).sort("time")


def gefcom(data, number):
    """One zone, with the station whose cubic at each hour best fits its earlier loads."""
    table = gefcom_table(data).with_columns(load=f"zone_{number}")
    past = table.filter(pl.col("time").dt.date() < GEFCOM_YEAR[0]).drop_nulls("load")
    hours = past.with_columns(hour=pl.col("time").dt.hour()).partition_by("hour")

    def misfit(station):
        return sum(np.polyfit(rows[station], rows["load"], 3, full=True)[1][0] for rows in hours)

    table = table.select("time", "load", temperature=min(STATIONS, key=misfit))
    holiday = pl.col("time").dt.date().is_in(us_holidays()).cast(int)
    return Case(f"gefcom_{number}", table.with_columns(holiday=holiday), *GEFCOM_YEAR, {})


def us_holidays():
    import holidays

    return list(holidays.country_holidays("US", years=range(2004, 2009)))


def substation(data, name):
    options = {"covariates": ["radiation", "windspeed_100m"], "timezone": "Europe/Amsterdam"}
    table = read(data, f"substations/{name}.csv.gz")
    return Case(name, table, date(2021, 9, 19), date(2021, 10, 30), options)


_LOCKDOWN = date(2019, 9, 1), date(2020, 9, 18)
CASES = {
    "ieee": ieee,
    "hal": lambda data: substation(data, "hal"),
    "mnzl": lambda data: substation(data, "mnzl"),
    "owd": lambda data: substation(data, "owd"),
    "wew": lambda data: substation(data, "wew"),
    "fr_regions_20h": lambda data: grid(data, "fr_regions_20h", "France", *_LOCKDOWN),
    "fr_national_30min": lambda data: grid(
        data, "fr_national_30min", "France", *_LOCKDOWN, "Europe/Paris"
    ),
    "ercot_zones_hourly": lambda data: grid(
        data, "ercot_zones_hourly", "ERCOT", _LOCKDOWN[0], date(2020, 4, 30), "America/Chicago"
    ),
    "gb_national_30min": lambda data: grid(
        data,
        "gb_national_30min",
        "England_Wales",
        date(2016, 1, 1),
        date(2016, 12, 31),
        "Europe/London",
    ),
    "gefcom_1": lambda data: gefcom(data, 1),
    "gefcom_10": lambda data: gefcom(data, 10),
    "gefcom_18": lambda data: gefcom(data, 18),
}
