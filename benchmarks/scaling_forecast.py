"""The forecasting jobs of scaling.py. Each lets another side of its table grow."""

from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import polars as pl
from scaling_job import Job

import halfseen as hs
from halfseen import forecast

DAY = pl.col("time").dt.date()
DAYS = 60
TERMS = "y ~ s(column_0) + s(column_1)"
AS_ISSUED = {"issue_at": "08:00", "quantiles": "0.1,0.5,0.9", "peaks": True}


def with_blank_day(table):
    return table.with_columns(load=pl.when(DAY.max() > DAY).then("load"))


def zones(scale):
    """1 zone, 4 loads a day"""
    table = forecast.example_load(DAYS, scale, per_day=4)
    with_blank_day(table).write_csv("zones.csv")
    names = table["zone"].unique(maintain_order=True).to_list()
    parents = {zone: f"region_{number // 5}" for number, zone in enumerate(names)}
    parents |= {f"region_{number}": f"state_{number // 4}" for number in range(-(-scale // 5))}
    pl.DataFrame({"zone": list(parents), "parent": list(parents.values())}).write_csv("sums.csv")
    return table


def saved_zones(scale):
    """1 zone, fitted"""
    table = zones(scale)
    is_new = DAY.max() - timedelta(1) <= DAY
    hs.Forecaster().fit(table.filter(~is_new)).save("forecaster.npz")
    with_blank_day(table).filter(is_new).write_csv("new.csv")


def history(scale):
    """60 days, hourly"""
    with_blank_day(forecast.example_load(DAYS * scale, 1)).write_csv("history.csv")


def backtest_days(scale):
    """3 days scored"""
    table = forecast.example_load(DAYS + 3 * scale, 1)
    noise = np.random.default_rng(0).normal(size=table.height)
    table.with_columns(temperature_forecast=pl.col("temperature") + noise).write_csv("past.csv")
    return table["time"].min().date() + timedelta(DAYS)


def stations(scale):
    """2 stations"""
    table = forecast.example_load(DAYS, 2 * scale)
    table.pivot("zone", index="time", values="temperature").write_csv("weather.csv")
    own = table.filter(zone="zone_1").select("time", "load")
    with_blank_day(own).write_csv("bare.csv")
    return ",".join(table["zone"].unique(maintain_order=True))


def rows(scale):
    """1,000 rows"""
    rng = np.random.default_rng(0)
    y = rng.normal(size=1000 * scale)
    x = y[:, None] + rng.normal(size=(len(y), 12))
    table = pl.DataFrame(x).with_columns(y=y)
    table.write_csv("experts.csv")
    return SimpleNamespace(x=x, y=y, table=table)


JOBS = [
    Job(
        "forecast",
        history,
        "forecast history.csv",
        lambda _: hs.Forecaster().forecast("history.csv"),
    ),
    Job(
        "forecast --hierarchy",
        zones,
        "forecast zones.csv --hierarchy sums.csv",
        lambda _: hs.Forecaster(hierarchy="sums.csv").forecast("zones.csv"),
    ),
    Job(
        "forecast --model",
        saved_zones,
        "forecast new.csv --model forecaster.npz",
        lambda _: hs.Forecaster.load("forecaster.npz").forecast("new.csv", resume=True),
    ),
    Job(
        "forecast --issue-at --backtest-from",
        backtest_days,
        "forecast past.csv --backtest-from {} --issue-at 08:00 --quantiles 0.1,0.5,0.9 --peaks",
        lambda start: hs.Forecaster(**AS_ISSUED).forecast("past.csv", backtest_from=start).peaks(),
    ),
    Job(
        "forecast --stations",
        stations,
        "forecast bare.csv --weather weather.csv --stations {}",
        lambda names: hs.Forecaster(weather="weather.csv", stations=names).forecast("bare.csv"),
    ),
    Job(
        "forecast --method thesis",
        zones,
        "forecast zones.csv --method thesis",
        lambda _: hs.Forecaster(method="thesis").forecast("zones.csv"),
    ),
    Job(
        "aggregate",
        rows,
        "aggregate experts.csv --target y",
        lambda _: forecast.aggregate("experts.csv", "y"),
    ),
    Job(
        "AdditiveModel",
        rows,
        None,
        lambda x: forecast.AdditiveModel(terms=TERMS).fit(x.table).predict(x.table),
    ),
    Job(
        "QuantileForest",
        rows,
        None,
        lambda x: forecast.QuantileForest().fit(x.x, x.y).predict(x.x[:24], [0.1, 0.9]),
    ),
    Job(
        "StackedForest",
        rows,
        None,
        lambda x: forecast.StackedForest(terms=TERMS).fit(x.table).predict(x.table[:24]),
    ),
    Job("kalman_forecasts", rows, None, lambda x: forecast.kalman_forecasts(x.x, x.y)),
    Job("expert_weights", rows, None, lambda x: forecast.expert_weights(x.x, x.y)),
]
