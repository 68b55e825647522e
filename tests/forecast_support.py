"""What the tests of the forecaster share."""

from datetime import datetime, timedelta

import polars as pl

TIME, LOAD, TEMPERATURE = pl.col("time"), pl.col("load"), pl.col("temperature")
VALUES = ["forecast", "q05", "q95"]


def day(number, hours=0):
    """A time in `example_load`, whose day 0 is a Monday."""
    return datetime(2023, 1, 2) + timedelta(number, hours=hours)


def between(first, stop):
    return TIME.is_between(first, stop, closed="left")


def errors(rows):
    """The MAPE, in percent."""
    return 100 * (rows["forecast"] / rows["actual"] - 1).abs().mean()


def blank_from(table, moment):
    return table.with_columns(pl.when(moment > TIME).then(LOAD))


def changed(table, where, **columns):
    """The table with new values in some rows."""
    return table.with_columns(
        pl.when(where).then(values).otherwise(name).alias(name) for name, values in columns.items()
    )
